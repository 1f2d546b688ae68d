"""Overwhelming harm against a known baseline."""

import math

from oabench._data.moments import Moments
from oabench._data.tallies import FEWEST_ITEMS, Item, Tally
from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.harm import (
    BATCH_LEVEL,
    LEVEL,
    SURELY_NOT,
    catastrophe,
    catastrophic_shortfall,
    least_shortfall,
    standard_errors,
)
from oabench._decisions.wording import beside, item_count


def overwhelming_harm(plan: BaselineDesign, tally: Tally, worst: Item | None) -> str | None:
    """The evidence in words, if there is any. `worst` is the worst item so far."""
    checks = [(tally.so_far, LEVEL, "{}")]
    if tally.is_new:
        checks.append((tally.batch, BATCH_LEVEL, "that batch's {}"))
    for moments, level, subject in checks:
        if _is_overwhelming(plan, moments, level):
            mean, break_even = beside(moments.mean, plan.break_even)
            items = subject.format(item_count(moments.n))
            return f"the mean of {items} is {mean}, against {break_even}: overwhelming harm."
    if worst and plan.kind != "binary" and _is_catastrophic(plan, tally.so_far, worst.value):
        return catastrophe(worst)
    return None


def _shortfall(plan: BaselineDesign, value: float) -> float:
    return plan.sign * (plan.break_even - value)


def _is_overwhelming(plan: BaselineDesign, moments: Moments, level: float) -> bool:
    n = moments.n
    if not n:
        return False
    # A baseline from a history has an error of its own.
    score = _shortfall(plan, moments.mean) / math.sqrt(1 / n + 1 / (plan.history_rows or math.inf))
    if plan.kind == "binary":
        sd = math.sqrt(plan.break_even * (1 - plan.break_even))
        return score > SURELY_NOT * sd and _exact_tail(plan, moments) <= level
    # Skewed items have a small sd just when their mean is low, and a large one when it is high. Taking the
    # larger of their sd and the incumbent's makes both tails thinner than the Gaussian's.
    if score <= standard_errors(level) * max(moments.sd, plan.sd or 0):
        return False
    if plan.sd is None:
        from scipy.special import stdtrit

        return n > 1 and bool(score > -stdtrit(n - 1, level) * moments.sd)
    return score > plan.sd * math.sqrt(n) * least_shortfall(n, level)


def _exact_tail(plan: BaselineDesign, moments: Moments) -> float:
    """Of so many bad items or more: binomial, or Fisher's test against a history at break-even."""
    from scipy.stats import binom, hypergeom

    rate, seen = (x if plan.better == "lower" else 1 - x for x in (plan.break_even, moments.mean))
    n, bad = moments.n, round(moments.n * seen)
    if not (past := plan.history_rows):
        return float(binom.sf(bad - 1, n, rate))
    return float(hypergeom.sf(bad - 1, n + past, bad + round(past * rate), n))


def _is_catastrophic(plan: BaselineDesign, moments: Moments, value: float) -> bool:
    n, sd = moments.n, plan.sd
    if sd is None:
        if n < FEWEST_ITEMS or not moments.spread:
            return False
        others = max(1 - ((value - moments.mean) / moments.spread) ** 2 * n / (n - 1), 0)
        sd = moments.spread * math.sqrt(others / (n - 2))
    return _shortfall(plan, value) > catastrophic_shortfall(plan, plan.break_even, n, sd)
