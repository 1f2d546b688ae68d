"""A look at another count than its own.

A late look hands a worse challenger items for nothing, but it knows more and has fewer items left to withhold
from a better one. Its cutoff rises until that challenger loses as much as on plan, and an early look's falls.
So a look that has few items left to save does well to come early.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from oabench._decisions.design import MOST_SLACK, WIDEST_SLACK, Design

# The α at which a better challenger loses most: about 2, or 0.8 standard errors of a large first batch.
DEAREST, DEAREST_AT_FIRST_LOOK = 2.0, 0.8
WIDENING = (0.1, 0.45)  # the first batch's shares of all items, over which the slack widens
CLOSE = 2.5  # times a look's count. With the next look further off, a late one learns more than it costs.


def slack(plan: Design) -> float:
    """Of each look, as a share of its batch."""
    return float(np.interp(plan.sizes[0] / plan.items, WIDENING, (0, WIDEST_SLACK)))


def shift(plan: Design, look: int, n: int, cutoffs: Sequence[float]) -> float:
    """Of the look's cutoff on z. `cutoffs` are its own and the next look's, past which it does not rise."""
    planned = plan.looks[look - 1] / plan.items
    off = min(n, plan.items - 1) / plan.items - planned
    is_close = plan.sizes[look] <= (CLOSE - 1) * plan.looks[look - 1]
    if abs(off) <= MOST_SLACK or not (is_close or off < 0) or math.isinf(cutoffs[0]):
        return 0.0
    real, normal = planned + off, NormalDist()
    alpha = min(DEAREST, DEAREST_AT_FIRST_LOOK * math.sqrt(plan.items / plan.sizes[0]))
    edge = min(max(cutoffs[0] - alpha * math.sqrt(planned), -6), 6)
    chance = min(normal.cdf(edge) * (1 - planned) / (1 - real), normal.cdf(6))
    moved = normal.inv_cdf(chance) - edge + alpha * (math.sqrt(real) - math.sqrt(planned))
    return min(moved, max(cutoffs) - cutoffs[0])
