"""Runs of a plan on items like the incumbent's, for when those are skewed or their sd follows the mean."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oabench._data.moments import Moments
from oabench._decisions.control.contrast import Contrast, Terms, terms
from oabench._decisions.control.design import EFFECTS, ControlDesign
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

MOST_SKEWNESS = 0.1  # of the smaller arm's mean at the last look; the worst loss is then about 5% off
MOST_WIDENING = 0.03  # of a better challenger's sd over the control's; it then ships half a point less often


def needs_runs(plan: ControlDesign) -> bool:
    """Whether the incumbent's items are known, and are too few to stand in for Gaussian ones of one sd."""
    if plan.baseline is None or not plan.sd or not (plan.shape or plan.kind == "binary"):
        return False
    values, counts = (
        (plan.shape.values, plan.shape.counts) if plan.shape else ((0, 1), (1 - plan.baseline, plan.baseline))
    )
    skewness = abs(np.average(((np.array(values) - plan.baseline) / plan.sd) ** 3, weights=counts))
    fewest = min(plan.challenger_items[-1], plan.looks[-1] - plan.challenger_items[-1])
    # How fast the sd changes with the mean: for 0s and 1s, for a multiple of the items, and for a shift.
    slope = skewness / 2 if not plan.shape else plan.sd / plan.baseline if plan.scales else 0
    widening = slope * max(EFFECTS) / math.sqrt(plan.items)
    return bool(skewness > MOST_SKEWNESS * math.sqrt(fewest) or widening > MOST_WIDENING)


def simulated_endings(plan: ControlDesign, means: Floats, runs: int) -> tuple[Floats, Floats]:
    """The chances of stopping and of shipping, with a row for each true mean and a column for each look."""
    draw = _drawing(plan, runs)
    has_both_signs = bool(plan.shape and min(plan.shape.values) < 0 < max(plan.shape.values))
    which, run = np.divmod(np.arange(len(means) * runs), runs)
    chances = np.zeros((2, len(means), len(plan.looks)))
    sums = np.zeros(())
    scale = 1.0 if plan.kind == "binary" else plan.sd or 1.0
    for look, (new, old) in enumerate(tracked(plan.arm_sizes, "Looks"), start=1):
        sums = sums + terms(plan, draw(new, run, means[which]), draw(old, run, plan.baseline), scale)
        turns = plan.turn(look, Contrast(plan, Terms(*sums), scale, has_both_signs).z)
        chances[..., look - 1] = [np.bincount(which, turns == turn, len(means)) / runs for turn in (-1, 1)]
        which, run, sums = (each.compress(turns == 0, axis=-1) for each in (which, run, sums))
    return chances[0], chances[1]


def _drawing(plan: ControlDesign, runs: int) -> Callable[[int, Any, Any], Moments]:
    """Each arm's batches in turn, for these runs and means. A run has the same history at any mean."""
    rng = np.random.default_rng(0)

    def binary(size: int, run: Any, mean: Any) -> Moments:
        rates = rng.binomial(size, np.clip(mean, 0, 1), len(run)) / size
        return Moments(size, rates, np.sqrt(size * rates * (1 - rates)))

    if not plan.shape:
        return binary
    batches = plan.shape.batches([size for pair in plan.arm_sizes for size in pair], runs)

    def like_history(size: int, run: Any, mean: Any) -> Moments:
        _, means, spreads = next(batches)
        factor, shift = (mean / plan.baseline, 0) if plan.scales else (1, mean - plan.baseline)
        return Moments(size, factor * means[run] + shift, abs(factor) * spreads[run])

    return like_history
