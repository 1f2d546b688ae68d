"""The set Θ as a box, in coordinates where peaks of regret have like widths.

A place is (u, v). v is log β. u runs from −1 to 1 over the effects at that β, evenly in asinh(α/√β) on each
side of u = 0, which is the effect nearest to 0. The regret has its one kink there.
"""

import math
from itertools import pairwise
from typing import Self

import numpy as np
from attrs import evolve, frozen

from oabench._problem.parameters import Parameters
from oabench._problem.problem import Problem
from oabench_backends.numerics.types import Flags, Floats


@frozen
class Region:
    """`effects` bound α, or α/√β if `per_sd`. If `unbounded`, they only say how far to look."""

    effects: tuple[float, float]
    variances: tuple[float, float] = (1.0, 1.0)
    per_sd: bool = False
    unbounded: bool = False

    @classmethod
    def of(cls, problem: Problem, reach: float) -> Self:
        """In invariant units. Unbounded effects end at `reach` standard errors of the first batch."""
        ranges = (problem.parameters or Parameters()).in_invariant(problem.units)
        variances = ranges.beta or (1.0, 1.0)
        if effects := ranges.alpha or ranges.effect:
            return cls(effects, variances, per_sd=not ranges.alpha)
        end = reach * math.sqrt(variances[1] / np.append(problem.schedule.information, 1)[1])
        return cls((-end, end), variances, unbounded=True)

    @property
    def has_one_variance(self) -> bool:
        return self.variances[0] == self.variances[1]

    @property
    def box(self) -> Floats:
        """The lowest place and the highest."""
        return np.array([[-1.0, math.log(self.variances[0])], [1.0, math.log(self.variances[1])]])

    @property
    def alpha_range(self) -> tuple[float, float]:
        """At the largest variance."""
        sd = math.sqrt(self.variances[1]) if self.per_sd else 1.0
        return self.effects[0] * sd, self.effects[1] * sd

    def at_largest_variance(self) -> Self:
        return evolve(self, variances=(self.variances[1],) * 2)

    def widened(self) -> Self:
        return evolve(self, effects=(2 * self.effects[0], 2 * self.effects[1]))

    def points(self, places: Floats) -> tuple[Floats, Floats]:
        """α and β."""
        u, beta = places[..., 0], np.exp(places[..., 1])
        start, length = self._side(u < 0, beta)
        return np.sqrt(beta) * np.sinh(start + u * length), beta

    def places(self, alpha: Floats, beta: Floats) -> Floats:
        """Of the nearest points in a region that has effects of both signs."""
        u = np.arcsinh(alpha / np.sqrt(beta)) / self._side(alpha < 0, beta)[1]
        result: Floats = np.clip(np.column_stack([u, np.log(beta)]), *self.box)
        return result

    def widths(self, places: Floats) -> Floats:
        """About the width of a peak along each axis: 1 in asinh(α/√β) or the whole side, and 1 in log β."""
        result = np.ones(places.shape)
        result[..., 0] /= np.maximum(self._side(places[..., 0] < 0, np.exp(places[..., 1]))[1], 1)
        return result

    def room(self, places: Floats) -> Floats:
        """The longest moves down and up each axis. An effect goes at most half way to 0."""
        room = self.box[:, None] - places
        room[(places[:, 0] < 0).astype(int), np.arange(len(places)), 0] = -places[:, 0] / 2
        return room

    def cover(self, size: tuple[float, float]) -> Floats:
        """Boxes that tile the region, about `size` widths long. None has the kink inside it."""
        low, high = self.box[:, 1]
        # The regret falls as √β does, so its contending peaks crowd at the largest variances.
        depths = np.linspace(1, 0, 1 + max(math.ceil((high - low) / size[1]), 1)) ** 2
        rows = low * depths + high * (1 - depths) if low < high else np.array([low, high])
        sides = np.stack(np.meshgrid([-1.0, 1.0], rows[:-1]), axis=-1)
        counts = np.ceil(1 / (size[0] * self.widths(sides)[..., 0])).astype(int).tolist()
        return np.array(
            [
                [[(side + i / count), bottom], [(side + (i + 1) / count), top]]
                for (bottom, top), row in zip(pairwise(rows.tolist()), counts, strict=True)
                for side, count in zip((-1, 0), row, strict=True)
                for i in range(count)
            ]
        )

    def _side(self, negative: Flags, beta: Floats) -> tuple[Floats, Floats]:
        """Where a side starts in asinh(α/√β), and its length."""
        low, high = self.effects
        unit = 1.0 if self.per_sd else np.sqrt(beta)
        start = np.arcsinh(min(max(low, 0), high) / unit)
        return start, np.abs(np.arcsinh(np.where(negative, low, high) / unit) - start)


def is_scale_free(problem: Problem) -> bool:
    """With no range of variances, the criterion is per √β, and one variance stands for all."""
    ranges = problem.parameters
    return not problem.model.one_variance and not (ranges and (ranges.beta or ranges.variance))
