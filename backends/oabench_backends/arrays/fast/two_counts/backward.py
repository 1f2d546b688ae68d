"""The Bayes pass. Its risk is N·E max(p₁, p₂) less the best mean successes."""

import math
from typing import Any

import numpy as np
from scipy import special

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.resolution import MOST_MEMORY
from oabench_backends.arrays.fast.two_counts.layer import END, ORIGIN, START, Layer
from oabench_backends.arrays.fast.two_counts.step import (
    FIELDS,
    LIMIT,
    NEGLIGIBLE,
    ROWS_AT_ONCE,
    choose,
    widen,
)
from oabench_backends.errors import InputError
from oabench_backends.host import kernels
from oabench_backends.model.counts import LIMITS, Choices, Counting, TwoCountSchedule, row_count, row_table
from oabench_backends.model.priors import Betas
from oabench_backends.numerics.panels import gauss
from oabench_backends.numerics.types import Floats

WIDTH = 2.5  # of the mean window in the largest layer, in units of √N
LOGIT_REACH = 42  # beyond it a rate is 0 or 1, but for rounding


class TwoCountBackward(Counting):
    exact, work = True, 0.0  # memory runs out first

    def __init__(self, arithmetic: Arithmetic, schedule: TwoCountSchedule, prior: Betas) -> None:
        plays = len(schedule)
        self.arms = np.array([prior.a, prior.b], dtype=float).T
        self.arithmetic, self.plays, self.halves = arithmetic, plays, schedule.halves
        self.memory = _memory(plays, self.halves)
        if self.memory > MOST_MEMORY:
            most = next(n for n in range(plays, 0, -1) if _memory(n, self.halves) <= MOST_MEMORY)
            raise InputError(
                f"{plays:,} plays of two Bernoulli arms need about {8e-9 * self.memory:.2g} GB of memory. "
                f"With these priors, the most is {most:,} plays."
            )
        arithmetic.expect(plays * 1e-4 + 8e-8 * plays * _room(plays, self.halves) / 2, 0.0)
        self.floor = plays * (NEGLIGIBLE + 1e-15)
        self.priors = arithmetic.to_device(np.ascontiguousarray(self.arms[: self.halves]))
        self.rows = arithmetic.to_device(row_table(plays, self.halves))

    def _after_the_last_play(self) -> Layer:
        """Nothing is left to learn. Each window holds zeros, about the count where the means are equal."""
        on = self.arithmetic
        half, minor, hits = row_table(self.plays, self.halves)
        (a, b), major = self.arms[half].T, self.plays - minor
        even = kernels.rate_mean(hits, minor, *self.arms[1 - half].T) * (a + b + major) - a
        start = np.clip(even, 0, major).astype(np.int64)
        room = _room(self.plays, self.halves)
        windows = np.array([start, start + 1, -start, start, start, 2 * start])
        return Layer(on.zeros(room), on.empty(room), on.to_device(windows))

    def _layer(self, k: int, later: Layer) -> Layer:
        on, xp, count = self.arithmetic, self.arithmetic.xp, row_count(k, self.halves)
        windows = xp.empty((FIELDS, count), dtype=xp.int64, device=on.device)
        known = self.priors, self.rows, later.windows
        on.run(widen, -(-count // ROWS_AT_ONCE), k, *known, windows)
        ends = xp.cumulative_sum(windows[ORIGIN, :])
        size = int(ends[-1]) + _level_room(k, self.halves)
        values = later.spare if size <= later.spare.shape[0] else on.empty(size + size // 4)
        on.run(choose, count, k, self.plays - k, *known, later.values, ends, windows, values)
        return Layer(values, later.values, windows)

    def losses(self, k: int) -> tuple[None, Layer | int]:
        return None, self._layer(k, self._after_the_last_play()) if k == self.plays - 1 else 0

    def crossing(self, k: int, stop: None, go: Layer) -> Choices:
        opening = 1 - int(self._layer(0, go).windows[LIMIT, 0]) / 2 if k == 1 else None
        return Choices(k, opening, self.arithmetic.to_host(go.windows[LIMIT, :]).astype(LIMITS).tobytes())

    def pull(self, k: int, crossing: Any, stop: None, go: Layer) -> Layer:
        return self._layer(k - 1, go)

    def risk(self, values: Layer | None) -> float:
        """Without values, that of keeping to the second arm."""
        if values is None:
            first, second = kernels.rate_mean(0, 0, *self.arms.T).tolist()
            worth = self.plays * min(second - first, 0.0)
        else:
            window = self.arithmetic.listed(values.windows[:, 0])
            worth = float(values.values[window[ORIGIN]]) if window[START] < window[END] else 0.0
        return max(self.plays * _missed(self.arms) - worth, 0.0)


def _level_room(k: int, halves: int) -> int:
    return halves * (k // 2 + 1) ** 2


def _room(plays: int, halves: int) -> int:
    return math.ceil(WIDTH * math.sqrt(plays) * row_count(plays, halves)) + _level_room(plays, halves)


def _memory(plays: int, halves: int) -> float:
    """In numbers of eight bytes: two layers with their tables, and the rule."""
    return 2.0 * _room(plays, halves) + (18 + plays / 3 * LIMITS.itemsize / 8) * row_count(plays, halves)


def _missed(arms: Floats) -> float:
    """E max(p₁, p₂) less the larger mean: the integral of the chance that a level lies between the two rates.

    In the logit of the level, the integrand is smooth on the scale of 1 and of each prior's own spread.
    """
    (a, b), (c, d) = arms[np.argsort(arms[:, 0] / arms.sum(axis=1))]
    centres = special.digamma(arms) @ [1, -1]
    sds = np.sqrt(special.polygamma(1, arms).sum(axis=1))
    own = np.clip(centres + sds * np.arange(-12, 13)[:, None], -LOGIT_REACH, LOGIT_REACH)
    edges = np.union1d(own, np.arange(-LOGIT_REACH, LOGIT_REACH + 1))
    nodes, weights = gauss(16)
    logits = edges[:-1, None] + np.diff(edges)[:, None] * nodes
    level, rest = special.expit(logits), special.expit(-logits)
    between = special.betainc(b, a, rest) * special.betainc(c, d, level)
    return float(np.diff(edges) @ (between * level * rest) @ weights)
