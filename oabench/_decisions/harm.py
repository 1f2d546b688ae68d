"""How much harm is overwhelming. That stops a challenger at any time: no look has to be due."""

import math
from statistics import NormalDist

from oabench._data.tallies import Item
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


def catastrophic_shortfall(n: int, sd: float) -> float:
    """Among very many items a long tail reaches far, and moves the mean by less than a standard error."""
    return max(CATASTROPHE, math.sqrt(n)) * sd


def catastrophe(item: Item) -> str:
    return f"one item ({item.name()}) is {shown(item.value)}, over {CATASTROPHE} sds on the bad side."
