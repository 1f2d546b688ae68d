"""Bernoulli indices, for many arms at once: the most, over stopping rules, of successes for each play.

A pass finds the best rule against a known rate, with its gain and its time, which is its discounted number of
plays. That rule's own rate is higher by gain/time: Newton's step on a convex function.
Each arm keeps the counts within `half` of the known rate's mean. At the ends it is kept or left for good.
"""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.two_counts.layer import Layer
from oabench_backends.arrays.primitives import Floats2, Floats3, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.model.counts import Counting, IndexSchedule
from oabench_backends.model.priors import Betas
from oabench_backends.numerics.types import Array, Floats

A, B, RATE = range(3)
GAIN, TIME = range(2)


def _play_arrays(
    arithmetic: Arithmetic, k: int, stake: float, left: float, arms: Array, later: Array, values: Array
) -> None:
    xp, width = arithmetic.xp, values.shape[2]
    a, b, rate = (arms[:, column : column + 1] for column in range(3))
    successes = xp.floor(k * rate) + (arithmetic.arange(width) - width // 2)
    mean = xp.minimum(xp.maximum(kernels.rate_mean(successes, k, a, b), 0.0), 1.0)
    moves = xp.floor((k + 1) * rate) > xp.floor(k * rate)
    now = xp.stack([mean - rate, xp.ones_like(mean)])
    after = xp.where(moves, later[..., :-1], later[..., 1:])
    values[...] = left * now
    if stake:
        values[..., 1:-1] = stake * now[..., 1:-1] + kernels.play_mean(
            mean[:, 1:-1], after[..., 1:], after[..., :-1]
        )
    if k:
        values[...] = xp.where(values[GAIN, ...] > 0, values, 0.0)


@primitive(_play_arrays)
def play(arm: int, k: int, stake: float, left: float, arms: Floats2, later: Floats3, values: Floats3) -> None:
    """The play after k others, which counts for `stake` of what is `left`. With no stake, it is for good."""
    a, b, rate, width = arms[arm, A], arms[arm, B], arms[arm, RATE], values.shape[2]
    first = math.floor(k * rate) - width // 2
    shift = int(math.floor((k + 1) * rate) > math.floor(k * rate))
    for i in range(0, width, width - 1 if stake > 0 else 1):
        gap = min(max(kernels.rate_mean(first + i, k, a, b), 0.0), 1.0) - rate
        time = left if gap > 0 or k == 0 else 0.0
        values[GAIN, arm, i], values[TIME, arm, i] = time * gap, time
    for i in lanes(1, width - 1 if stake > 0 else 1):
        mean = min(1.0, max(0.0, kernels.rate_mean(first + i, k, a, b)))
        j = i - shift
        gain = stake * (mean - rate) + kernels.play_mean(mean, later[GAIN, arm, j + 1], later[GAIN, arm, j])
        plays = stake + kernels.play_mean(mean, later[TIME, arm, j + 1], later[TIME, arm, j])
        goes = gain > (0.0 if k > 0 else -math.inf)
        values[GAIN, arm, i], values[TIME, arm, i] = gain if goes else 0.0, plays if goes else 0.0


class IndexBackward(Counting):
    """Its risk is an array: the rate of each arm's best rule against `rates`."""

    exact = False

    def __init__(
        self, arithmetic: Arithmetic, schedule: IndexSchedule, prior: Betas, rates: Floats, tolerance: float
    ) -> None:
        self.arithmetic, self.schedule, self.rates = arithmetic, schedule, rates
        self.arms = arithmetic.to_device(np.array([prior.a, prior.b, rates], dtype=float).T.copy())
        # By Hoeffding's bound, paths that reach the ends are too few to cost a tenth of the tolerance.
        plays = np.arange(1, len(schedule) + 1)
        depths = np.log(20 * len(schedule) * np.array(schedule.remaining) / tolerance)
        self.half = min(math.ceil(math.sqrt(max((plays * depths).max(), 0) / 2)), len(schedule)) + 2
        self.floor = tolerance / 10 * (self.half < len(schedule) + 2) + 1e-15
        self.memory = 20.0 * len(rates) * self.half
        self.work = len(schedule) * (3e-5 + 3e-8 * len(rates) * self.half)

    def _played(self, k: int, stake: float, left: float, later: Layer) -> Layer:
        self.arithmetic.run(play, len(self.rates), k, stake, left, self.arms, later.values, later.spare)
        return Layer(later.spare, later.values)

    def losses(self, k: int) -> tuple[None, Layer | int]:
        if k < len(self.schedule) - 1:
            return None, 0
        blank = Layer(*(self.arithmetic.zeros(2, len(self.rates), 2 * self.half + 1) for _ in range(2)))
        return None, self.pull(k + 1, None, None, self._played(k + 1, 0.0, self.schedule.beyond, blank))

    def crossing(self, k: int, stop: None, go: Layer) -> None:
        """Each count has chosen already."""

    def pull(self, k: int, crossing: None, stop: None, go: Layer) -> Layer:
        return self._played(k - 1, self.schedule.stake[k - 1], self.schedule.remaining[k - 1], go)

    def risk(self, values: Layer | None) -> Floats:
        if values is None:
            return self.rates
        gain, time = self.arithmetic.to_host(values.values[..., self.half])
        result: Floats = self.rates + gain / time
        return result
