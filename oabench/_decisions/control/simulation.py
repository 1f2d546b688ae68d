"""Runs of a plan on items like the incumbent's, for when their means are far from Gaussian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oabench._data.moments import Moments
from oabench._decisions.control.contrast import Contrast, Terms, terms
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.resampling import sampler
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

MOST_SKEWNESS = 0.1  # of the smaller arm's mean at the last look; the worst loss is then about 5% off


def needs_runs(plan: ControlDesign) -> bool:
    """Whether the incumbent's items are known, and too skewed for so few of them."""
    if plan.baseline is None or not plan.sd or not (plan.shape or plan.kind == "binary"):
        return False
    values, counts = (
        (plan.shape.values, plan.shape.counts) if plan.shape else ((0, 1), (1 - plan.baseline, plan.baseline))
    )
    skewness = np.average(((np.array(values) - plan.baseline) / plan.sd) ** 3, weights=counts)
    fewest = min(plan.challenger_items[-1], plan.looks[-1] - plan.challenger_items[-1])
    return bool(abs(skewness) > MOST_SKEWNESS * math.sqrt(fewest))


def simulated_endings(plan: ControlDesign, means: Floats, runs: int) -> tuple[Floats, Floats]:
    """The chances of stopping and of shipping, with a row for each true mean and a column for each look."""
    draw = _drawing(plan, runs)
    has_both_signs = bool(plan.shape and min(plan.shape.values) < 0 < max(plan.shape.values))
    which, run = np.divmod(np.arange(len(means) * runs), runs)
    chances, sums = np.zeros((2, len(means), len(plan.looks))), np.zeros(())
    scale = 1.0 if plan.kind == "binary" else plan.sd or 1.0
    for look, (new, old) in enumerate(tracked(plan.arm_sizes, "Looks"), start=1):
        sums = sums + terms(plan, draw(new, run, means[which]), draw(old, run, plan.baseline), scale)
        turns = plan.turn(look, Contrast(plan, Terms(*sums), scale, has_both_signs).z)
        chances[..., look - 1] = [np.bincount(which, turns == turn, len(means)) / runs for turn in (-1, 1)]
        which, run, sums = which[turns == 0], run[turns == 0], sums[:, turns == 0]
    return chances[0], chances[1]


def _drawing(plan: ControlDesign, runs: int) -> Callable[[int, Any, Any], Moments]:
    """For a size, these runs and their true means. A history's items are the same in a run at any mean."""
    rng = np.random.default_rng(0)

    def binary(size: int, run: Any, mean: Any) -> Moments:
        rates = rng.binomial(size, np.clip(mean, 0, 1), len(run)) / size
        return Moments(size, rates, np.sqrt(size * rates * (1 - rates)))

    if not plan.shape:
        return binary
    draw = sampler(np.array(plan.shape.values), 1, runs, rng, np.array(plan.shape.counts))

    def like_history(size: int, run: Any, mean: Any) -> Moments:
        _, means, spreads = draw(size).items
        factor, shift = (mean / plan.baseline, 0) if plan.scales else (1, mean - plan.baseline)
        return Moments(size, factor * means[run] + shift, abs(factor) * spreads[run])

    return like_history
