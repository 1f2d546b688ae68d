"""What teams use in place of a plan, each as cutoffs on z. A test that ends undecided keeps the incumbent."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve
from scipy.special import ndtri

from oabench._decisions.control.design import ControlDesign
from oabench._decisions.control.outlook import endings
from oabench._decisions.sizes import sizes_at
from oabench_backends.numerics.types import Floats

LEVEL = 0.05  # two-sided, but for the chance to win


def rivals(plan: ControlDesign, effect_sd: float) -> dict[str, ControlDesign]:
    """At the plan's looks and splits, but for Test & Roll, whose prior on α has the sd `effect_sd`."""
    count, winning = len(plan.looks), -ndtri(LEVEL)
    looks = np.array(plan.looks)
    return {
        "t-test at the end": _either_side(plan, [*[math.inf] * (count - 1), -ndtri(LEVEL / 2)]),
        "O'Brien-Fleming": _either_side(plan, obrien_fleming(plan)),
        "always-valid interval": _either_side(plan, always_valid(looks, tuning=looks[-1])),
        "95% chance to win": _either_side(plan, [winning] * count),
        "95%, else ship if ahead": _either_side(plan, [*[winning] * (count - 1), 0]),
        "Test & Roll": evolve(
            plan,
            sizes=sizes_at(plan.items, roll_share(effect_sd)),
            splits=[0.5],
            continue_above_z=[0],
            ship_above_z=[0],
        ),
    }


def _either_side(plan: ControlDesign, cutoffs: Floats | Sequence[float], ship_from: int = 0) -> ControlDesign:
    first = (ship_from or plan.ship_from) - 1
    return evolve(
        plan,
        continue_above_z=[*(-cutoff for cutoff in cutoffs[:-1]), cutoffs[-1]],
        ship_above_z=[*[math.inf] * first, *cutoffs[first:]],
    )


def obrien_fleming(plan: ControlDesign) -> Floats:
    """Level on the score, at the height that an equal challenger passes on either side at the level."""
    from scipy.optimize import brentq

    shape: Floats = np.sqrt(plan.weights[-1] / np.array(plan.weights))

    def excess(last: float) -> float:
        shipped = endings(_either_side(plan, last * shape, ship_from=1), np.zeros(1))[1]
        return float(shipped.sum()) - LEVEL / 2

    return brentq(excess, 1.9, 2.3, xtol=1e-4) * shape


def always_valid(items: Floats, tuning: float) -> Floats:
    """The asymptotic confidence sequence as GrowthBook has it, tightest near `tuning` items."""
    tail = -2 * math.log(LEVEL)
    spread = items * (tail + math.log1p(tail)) / tuning
    result: Floats = np.sqrt((1 + 1 / spread) * (np.log1p(spread) + tail))
    return result


def roll_share(effect_sd: float) -> float:
    """Of all items, in the one test that is best under a normal prior on α: Feit and Berman's Test & Roll."""
    return 2 / (3 + math.sqrt(9 + 2 * effect_sd**2))
