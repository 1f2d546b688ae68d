"""Overwhelming harm beside a control, and after a ship that leaves none."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from oabench._data.moments import Moments
from oabench._data.tallies import FEWEST_ITEMS, Tally, share_of_variance
from oabench._decisions.control.contrast import Contrast
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.control.strata import COUNTS, MEANS, Strata
from oabench._decisions.harm import (
    BATCH_LEVEL,
    SURELY_NOT,
    catastrophe,
    catastrophic_shortfall,
    least_shortfall,
    standard_errors,
    worst_item,
)
from oabench._decisions.wording import beside, item_count
from oabench_backends.numerics.types import Floats

MANY_EVENTS = 100  # the variance of a count, from which its corrected z is as good as the exact tail
# Times as far as the control's farthest item: about 180 sds if it is Gaussian, and more with a long tail.
BEYOND_CONTROL = 50
DRIFT = 2  # times the range of the levels seen; and the factor by which a positive level may change


def is_overwhelming(
    contrast: Contrast, strata: Strata, batch: int, level: float, alone: bool = False
) -> bool:
    """`contrast` is over the batches of `strata`, either `alone` or so far."""
    plan, evidence = contrast.plan, contrast.evidence[batch]
    if evidence > -SURELY_NOT or not contrast.freedom[batch]:
        return False
    if not contrast.is_binary[batch]:
        least = least_shortfall(contrast.sums.challenger_items[batch], level) * contrast.control_sd[batch]
        return bool(evidence < -standard_errors(level) and -contrast.gain[batch] > least)
    if plan.margin or plan.relative_margin or contrast.sums.second[batch] > MANY_EVENTS:
        return bool(evidence < -standard_errors(level))
    return _exact_tail(plan, (strata.since(batch) if alone else strata).at(batch)) <= level


def _exact_tail(plan: ControlDesign, records: Floats) -> float:
    """Of so many bad items or more for the challenger, given each stratum's: Fisher's test, stratified."""
    sizes, rates = records[COUNTS], records[MEANS]
    bad = np.rint(sizes * (rates if plan.better == "lower" else 1 - rates))
    matters = sizes.all(axis=0) & (bad.sum(axis=0) > 0) & (bad.sum(axis=0) < sizes.sum(axis=0))
    least, chances = 0, np.ones(1)
    for n1, n0, count in zip(*sizes[:, matters], bad.sum(axis=0)[matters], strict=True):
        mean = count * n1 / (n1 + n0)
        reach = 15 * math.sqrt(MANY_EVENTS)
        k = np.arange(max(0, count - n0, math.floor(mean - reach)), min(count, n1, mean + reach))
        logs = np.cumsum([0, *np.log((count - k) * (n1 - k) / ((k + 1) * (n0 - count + k + 1)))])
        chances = np.convolve(chances, np.exp(logs - logs.max()))
        kept = np.flatnonzero(chances > 1e-30 * chances.max())
        least = least + int(k[0] + kept[0])
        chances = chances[kept[0] : kept[-1] + 1] / chances.sum()
    return float(chances[max(int(bad[0, matters].sum()) - least, 0) :].sum())


def catastrophes(plan: ControlDesign, challenger: Sequence[Tally], control: Sequence[Tally]) -> Iterator[str]:
    """After each batch, the evidence of one item far beyond the control's, or else nothing."""
    worst = None
    ends: list[float] = []  # the control's least and greatest items so far
    for new, old in zip(challenger, control, strict=True):
        worst = worst_item(plan, worst, new)
        if values := [*ends, *(item.value for item in old.extremes)]:
            ends = [min(values), max(values)]
        if worst and ends and _is_catastrophic(plan, worst.value, new.so_far.n, old.so_far, ends):
            yield catastrophe(worst)
        else:
            yield ""


def _is_catastrophic(
    plan: ControlDesign, value: float, items: int, control: Moments, ends: list[float]
) -> bool:
    """`value` is the worst of the challenger's `items`."""
    n, mean, spread = control
    if plan.kind == "binary" or n < FEWEST_ITEMS:
        return False
    # The sd of a control that has met one event, or none, says nothing of the next event's size.
    if not spread or any(share_of_variance(end, control) for end in ends):
        return False
    farthest = max(mean - ends[0], ends[1] - mean) * math.sqrt(max(items / n, 1))
    least = max(catastrophic_shortfall(plan, mean, n, control.sd), BEYOND_CONTROL * farthest)
    return bool(plan.sign * (mean - value) > least)


class Levels:
    """The levels that batches have shown, to judge a challenger by when no control runs beside it.

    Any baseline drifts, so only a sudden break counts: one past the worst level, by more than drift explains.
    """

    def __init__(self, plan: ControlDesign, control: Sequence[Moments], has_both_signs: bool) -> None:
        self.plan = plan
        self.all = reduce(Moments.pooled, control)
        freedom = sum(batch.n - 1 for batch in control if batch.n)
        self.sd = reduce(math.hypot, (batch.spread for batch in control)) / math.sqrt(max(freedom, 1))
        self.is_positive = not has_both_signs and self.all.mean > 5 * self.sd / math.sqrt(self.all.n)
        self.worst = self.best = plan.sign * self.all.mean
        for batch in control:
            self.add(batch)

    def add(self, batch: Moments) -> None:
        if batch.n:
            level = self.plan.sign * batch.mean
            noise = 2 * max(self.sd, batch.sd) / math.sqrt(batch.n)
            self.worst = min(self.worst, level + noise)
            self.best = max(self.best, level - noise)

    def is_break(self, batch: Moments) -> bool:
        plan, level, allowed = self.plan, abs(self.worst), self.sd
        if self.is_positive:
            allowed = min(allowed, level * (DRIFT - 1 if plan.better == "lower" else 1 - 1 / DRIFT))
        tolerated = max(-plan.margin - plan.relative_margin * level, 0)
        allowed = max(allowed, DRIFT * (self.best - self.worst)) + tolerated
        shortfall = self.worst - plan.sign * batch.mean
        error = max(self.sd, batch.sd) * math.sqrt(1 / batch.n + 1 / self.all.n)
        least = max(
            standard_errors(BATCH_LEVEL) * error + tolerated, least_shortfall(batch.n, BATCH_LEVEL) * self.sd
        )
        return bool(shortfall > max(allowed, least))

    def words(self, batch: Moments) -> str:
        mean, level = beside(batch.mean, self.all.mean)
        return (
            f"the mean of that batch's {item_count(batch.n)} is {mean}, "
            f"against the control's earlier {level}: overwhelming harm, beyond any drift seen."
        )
