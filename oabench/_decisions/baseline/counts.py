"""Binary plans: the best whole limits, as cutoffs that give a whole limit at any other count too."""

import math
from collections.abc import Sequence

import numpy as np

from oabench._decisions.baseline.design import TIE_COST, BaselineDesign
from oabench._minimax.counts.limits import NEAR_BEST, best_limits, stop_chances
from oabench_backends.numerics.types import Floats

# A cutoff lies this far, in successes, from the two counts that it parts: a slightly other count of items
# then keeps the limit.
CLEARANCE = 0.3


def exact_cutoffs(sizes: Sequence[int], rate: float, higher: bool, gaussian: Sequence[float]) -> list[float]:
    """Of all cutoffs on z that give the best limits, those nearest to the `gaussian` game's."""
    looks = np.cumsum(sizes[:-1])
    best = best_limits(sizes, rate, higher)
    even = looks * (rate if higher else 1 - rate)  # the good outcomes that break even
    errors = np.sqrt(looks * rate * (1 - rate))
    fewest = np.array(best.limits) if higher else looks - best.limits  # and those that go on
    can_tie = abs(even - np.rint(even)) < 1e-6
    lenient = np.where(can_tie, np.minimum(fewest, np.rint(even).astype(int)), fewest)
    if (lenient != fewest).any():
        limits = (lenient if higher else looks - lenient).tolist()
        if best_limits(sizes, rate, higher, limits).worst_loss <= min(
            TIE_COST * best.worst_loss, NEAR_BEST * best.least
        ):
            fewest = lenient
    lowest = np.where(fewest > 0, fewest - 1 + CLEARANCE - even, -np.inf)
    cutoffs = np.clip(gaussian, lowest / errors, (fewest - CLEARANCE - even) / errors)
    # Where 0 gives the same limit, it lets a tie go on at other counts.
    return list(np.where((cutoffs > 0) & (fewest - 1 < even - 1e-6), 0, cutoffs).tolist())


def binary_chances(plan: BaselineDesign, alpha: Floats) -> Floats:
    """Of stopping at each look, with a row for each α."""
    assert plan.limits is not None
    rates = plan.break_even + plan.sign * alpha * (plan.sd or 1.0) / math.sqrt(plan.items)
    return stop_chances(plan.sizes, plan.break_even, plan.sign > 0, plan.limits, np.clip(rates, 0, 1))
