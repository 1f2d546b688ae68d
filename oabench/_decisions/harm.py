"""How much harm is overwhelming. That stops a challenger at any time: no look has to be due."""

import math
from statistics import NormalDist

from oabench._data.tallies import Item, Tally
from oabench._decisions.design import Design
from oabench._decisions.wording import shown

LEVEL = 1e-6  # the chance that one check finds it in a challenger that breaks even
# A batch is also checked alone, for a challenger that breaks after a good start. Days differ more than
# their items suggest, so that takes more.
BATCH_LEVEL = 1e-12
SURELY_NOT = 3  # standard errors, below which no tail is as small as LEVEL
CATASTROPHE = 180  # sds on the bad side, of one item
BEYOND_HISTORY = 5  # times as far as the history's worst, which may show that such items are normal


def standard_errors(level: float) -> float:
    return -NormalDist().inv_cdf(level)


def least_shortfall(n: int, level: float) -> float:
    """In sds, as a few items have no Gaussian mean.

    By Cantelli's inequality, whatever their distribution, n of them are all k sds worse with a chance of at
    most (1 + k²)⁻ⁿ.
    """
    return math.sqrt(level ** (-1 / n) - 1)


def worst_item(plan: Design, earlier: Item | None, tally: Tally) -> Item | None:
    """Of the worst so far and the latest batch's items."""
    items = [earlier, *tally.extremes] if earlier else tally.extremes
    return min(items, key=lambda item: plan.sign * item.value, default=None)


def catastrophic_shortfall(plan: Design, mean: float, n: int, sd: float) -> float:
    """How far on the bad side of `mean` one item has to be, beside n items with this sd."""
    # Among very many items a long tail reaches far, and moves the mean by less than a standard error.
    by_spread = max(CATASTROPHE, math.sqrt(n)) * sd
    in_history = max(plan.sign * (mean - past) for past in plan.shape.values) if plan.shape else 0
    return max(by_spread, BEYOND_HISTORY * in_history)


def catastrophe(item: Item) -> str:
    return f"one item ({item.name()}) is {shown(item.value)}, over {CATASTROPHE} sds on the bad side."
