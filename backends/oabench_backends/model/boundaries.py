"""Where a rule goes on after a batch. At fixed q, every Bayes rule goes on above a threshold in x."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from attrs import frozen

from oabench_backends.host import kernels
from oabench_backends.model.control import Band, ControlSchedule
from oabench_backends.model.counts import Choices, Limit
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import Switches, TwoArmSchedule
from oabench_backends.numerics.panels import Panels, evaluated
from oabench_backends.numerics.roots import MOST_STEPS
from oabench_backends.numerics.types import Floats, Indices


@frozen
class Level:
    """A threshold that ignores q. It may be infinite."""

    x: float

    def threshold(self, q: Floats) -> Floats:
        return np.full(np.shape(q), self.x)


@frozen
class Cone:
    """The threshold slope·√(q + q_offset) − x_offset. Without offsets, it bounds the t statistic."""

    slope: float
    x_offset: float = 0.0
    q_offset: float = 0.0

    def threshold(self, q: Floats) -> Floats:
        if np.isinf(self.slope):
            return np.full(np.shape(q), self.slope)
        result: Floats = kernels.cone_threshold(q, self.slope, self.x_offset, self.q_offset)
        return result

    @classmethod
    def at_t_statistic(cls, value: float, t: float, n: int) -> Self:
        return cls(value if math.isinf(value) or not value else float(kernels.statistic_slope(value, t, n)))

    @property
    def is_scale_free(self) -> bool:
        return not (self.x_offset or self.q_offset)

    def is_certain(self, t: float) -> bool:
        """Whether all states lie on one side, but for rounding, if it is scale-free."""
        return self.slope**2 > t * (1 - 1e-14)

    def depth(self, t: float, n: int) -> float:
        """About −log of the chance of passing it at α = 0, if it is scale-free; 0 if nothing can."""
        return 0.0 if self.is_certain(t) else -(n - 1) / 2 * math.log1p(-(self.slope**2) / t)

    def no_deeper_than(self, depth: float, t: float, n: int) -> "Cone":
        if self.is_certain(t):
            return Cone(math.copysign(math.inf, self.slope))
        if n == 1:  # a lone packet shows only its sign
            return self
        steepest = math.sqrt(-t * math.expm1(-2 * depth / (n - 1)))
        return Cone(min(max(self.slope, -steepest), steepest))

    def t_statistic(self, t: float, n: int) -> float:
        """The threshold on x/√(t·s/(n − 1)), if it is scale-free."""
        return float(kernels.cone_statistic(self.slope, t, n) if self.slope**2 < t else self.slope * math.inf)


@frozen
class Shrunk:
    """Goes on above x times a `factor` of s, which is near 1 above `s_start` and falls to `least` below.

    If `least` is 0, it ends in a cone.
    """

    x: float
    s_start: float
    power: float
    t: float
    least: float = 0.0

    @staticmethod
    def factor(
        s: Floats, s_start: Floats | float, power: Floats | float, least: Floats | float = 0.0
    ) -> Floats:
        """√(least² + (1 − least²)·(1 + (s_start/s)^power)^(−1/power))."""
        depth = np.log(s_start) - np.log(np.maximum(s, 1e-300))
        result: Floats = np.sqrt(least**2 + (1 - least**2) * np.exp(-np.logaddexp(0, power * depth) / power))
        return result

    def margin(self, x: Floats, q: Floats) -> Floats:
        return x - self.x * self.factor(
            kernels.deviations(x, q, self.t), self.s_start, self.power, self.least
        )

    def threshold(self, q: Floats) -> Floats:
        """Along the boundary q is concave in s, so Newton's method rises from below to the s of each q."""
        whole, kept = self.x**2 / self.t, self.least**2
        level, q = whole * (1 - kept), np.maximum(q - whole * kept, 1e-200)
        s = np.maximum(q - level, q / (1 + level / self.s_start))
        for _ in range(MOST_STEPS):
            factor = self.factor(s, self.s_start, self.power)
            mean_part = level * factor**2
            lacking = q - s - mean_part
            s = s + np.maximum(lacking, 0) / (1 + mean_part / s * (1 - factor ** (2 * self.power)))
            if (lacking <= 1e-12 * q).all():
                break
        return self.x * self.factor(s, self.s_start, self.power, self.least)


@frozen
class Curve:
    """Thresholds `x` at the nodes of `Panels(edges, degree)` in √q.

    Below and above the panels they go on in straight lines in q, with the two `slopes`.
    """

    edges: tuple[float, ...]
    degree: int
    x: tuple[float, ...]
    slopes: tuple[float, float] = (0.0, 0.0)

    @cached_property
    def _inside(self) -> Callable[[Floats], Floats]:
        return Panels(np.array(self.edges), self.degree).interpolant(np.array(self.x))

    def threshold(self, q: Floats) -> Floats:
        inside = self._inside(np.sqrt(np.maximum(q, 0)))
        below = np.minimum(q - self.edges[0] ** 2, 0)
        above = np.maximum(q - self.edges[-1] ** 2, 0)
        result: Floats = inside + self.slopes[0] * below + self.slopes[1] * above
        return result


@frozen
class Odds:
    """A Bayes rule: it goes on where log(g₁/g₂) under `mixture` is above a bar that depends on q.

    The bar is `log_odds` at the nodes of `Panels(edges, degree)` in √q, and stays level beyond them. It
    changes slowly however steep the threshold is, and it is held from `least` to 0: above 0 going on is
    certainly right, and below `least`, the log of ε/(1 − t), stopping is.
    """

    mixture: Mixture
    t: float
    n: int
    least: float
    edges: tuple[float, ...]
    degree: int
    log_odds: tuple[float, ...]

    @classmethod
    def at(
        cls, mixture: Mixture, schedule: Schedule, k: int, edges: Sequence[float], log_odds: Sequence[float]
    ) -> Self:
        least = math.log(schedule.stake[k] / schedule.remaining[k])
        degree = (len(log_odds) - 1) // (len(edges) - 1)
        return cls(
            mixture, schedule.elapsed[k], schedule.used[k], least, tuple(edges), degree, tuple(log_odds)
        )

    @classmethod
    def through(cls, curve: Curve, mixture: Mixture, schedule: Schedule, k: int) -> Self:
        """With the thresholds of `curve` at its nodes."""
        q = Panels(np.array(curve.edges), curve.degree).nodes ** 2
        log_odds = mixture.log_odds(schedule.elapsed[k], schedule.used[k], q, np.array(curve.x))
        held = np.clip(log_odds, -math.log(schedule.batches_left[k]), 0)
        return cls.at(mixture, schedule, k, curve.edges, held.tolist())

    @cached_property
    def _inside(self) -> Callable[[Floats], Floats]:
        return Panels(np.array(self.edges), self.degree).interpolant(np.array(self.log_odds))

    def bar(self, q: Floats) -> Floats:
        return np.minimum(np.maximum(self._inside(np.sqrt(np.maximum(q, 0))), self.least), 0)

    def threshold(self, q: Floats) -> Floats:
        flat = np.ravel(q)
        return self.mixture.break_even(self.t, self.n, flat, self.bar(flat)).reshape(np.shape(q))


@frozen
class Function:
    """Any rule: the chance of going on at arrays (x, s)."""

    chance: Callable[[Floats, Floats], Floats]


Threshold: TypeAlias = Level | Cone | Shrunk | Curve | Odds
Boundary: TypeAlias = Threshold | Function | Band | Switches | Limit | Choices


def certain_rule(schedule: Schedule, better: bool) -> list[Boundary]:
    """That of one who knows whether the challenger is better."""
    x = -math.inf if better else math.inf
    stages = range(1, len(schedule))
    if isinstance(schedule, ControlSchedule):
        return [Band(x, x if k >= schedule.ship_from else math.inf) for k in stages]
    if isinstance(schedule, TwoArmSchedule):
        return [Switches((x,) * (k - 1) or (math.inf,)) for k in stages]
    return [Level(x) for _ in stages]


def margin(boundary: Threshold, x: Floats, q: Floats) -> Floats:
    """It is positive where the rule goes on."""
    if isinstance(boundary, Odds):
        return boundary.mixture.log_odds(boundary.t, boundary.n, q, x) - boundary.bar(q)
    return boundary.margin(x, q) if isinstance(boundary, Shrunk) else x - boundary.threshold(q)


def thresholds(rule: Sequence[Boundary]) -> Callable[[Indices, Floats], Floats]:
    """A function of k, which must never fall, and q."""
    odds = [b for b in rule if isinstance(b, Odds)]
    if odds and len(odds) == len(rule) and all(b.mixture is odds[0].mixture for b in odds):
        return _of_one_prior(odds)

    def stage_by_stage(k: Indices, q: Floats) -> Floats:
        found = np.empty(len(k))
        bounds = k.searchsorted(np.arange(1, len(rule) + 2)).tolist()
        for boundary, own in zip(rule, map(slice, bounds, bounds[1:]), strict=True):
            if own.start < own.stop and isinstance(boundary, Threshold):
                found[own] = boundary.threshold(q[own])
        return found

    return stage_by_stage


def _of_one_prior(rule: Sequence[Odds]) -> Callable[[Indices, Floats], Floats]:
    """One call serves all the stages."""
    t, n, least, low, high = np.array([(b.t, b.n, b.least, b.edges[0], b.edges[-1]) for b in rule]).T
    degree, starts, widths, coefficients = max(b.degree for b in rule), [], [], []
    for stage, b in enumerate(rule):
        panels = Panels(edges := np.array(b.edges), degree)
        starts.append(stage + 1j * edges[:-1])  # complex numbers sort by their real part first
        widths.append(edges[1:] - edges[:-1])
        values = np.array(b.log_odds) if b.degree == degree else b.bar(panels.nodes**2)
        coefficients.append(panels.coefficients(values))
    start, width, powers = map(np.hstack, (starts, widths, coefficients))

    def together(k: Indices, q: Floats) -> Floats:
        i = k - 1
        root = np.minimum(np.maximum(np.sqrt(q), low[i]), high[i])
        panel = start.searchsorted(i + 1j * root, "right") - 1
        bar = evaluated(powers, panel, 2 * (root - start.imag[panel]) / width[panel] - 1)
        return rule[0].mixture.break_even(t[i], n[i], q, np.minimum(np.maximum(bar, least[i]), 0))

    return together
