"""Atoms as arrays, grouped by variance, and the odds g₁/g₂ that they give at any state."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oabench_backends.host import kernels
from oabench_backends.model.priors import Points
from oabench_backends.numerics.types import Flags, Floats

ROOT_STEPS = 100
LAST_EXCESS = 1e-7  # of the log odds, before a step that squares it
BLOCK = 2**16  # states times atoms


class Side(NamedTuple):
    """g₁ or g₂ at some states: the sum over atoms, a line for each, of exp(`logs` + slope·x)."""

    logs: Floats
    slopes: Floats

    def terms(self, x: Floats) -> tuple[Floats, Floats]:
        """Against the largest at each state; and the logarithm of that."""
        logs = self.slopes[:, None] * x
        logs += self.logs
        top = logs.max(axis=0)
        logs -= top
        return np.exp(np.maximum(logs, -700, out=logs), out=logs), top  # underflow is slow

    def log_sum(self, x: Floats) -> tuple[Floats, Floats]:
        """And its slope."""
        terms, top = self.terms(x)
        total = terms.sum(axis=0)
        return top + np.log(total), self.slopes @ terms / total


class Mixture:
    """An atom's stake is |α| times its weight. They sum to `loss`, and `shares` of it go to `variances`."""

    def __init__(self, points: Points) -> None:
        alpha, beta, weight = np.array([points.alpha, points.beta, points.weight], dtype=float)
        stakes = kernels.stop_loss(alpha, weight) + kernels.batch_loss(alpha, weight)
        counted = stakes > 0
        self.alpha, self.beta, self.weight, self.stakes = (
            part[counted] for part in (alpha, beta, weight, stakes)
        )
        self.variances = np.array(sorted(set(self.beta.tolist())))
        self.group = self.variances.searchsorted(self.beta)
        self.slopes = self.alpha / self.beta
        self.loss = float(self.stakes.sum())
        self.shares = np.bincount(self.group, self.stakes) / self.loss

    @cached_property
    def atoms(self) -> tuple[tuple[float, ...], ...]:
        return tuple(zip(self.alpha.tolist(), self.beta.tolist(), self.weight.tolist(), strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mixture) and self.atoms == other.atoms

    def __hash__(self) -> int:
        return hash(self.atoms)

    @cached_property
    def _sides(self) -> list[Flags]:
        return [self.alpha > 0, self.alpha < 0]

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        """An atom's log stake at x = 0 is linear in n and q, through its variance; and in 1 and t."""
        variances = self.variances
        scale = [kernels.log_scale_ratio(q, n, variances, variances[-1]) for q, n in ((0, 1), (1, 0))]
        tilt = kernels.log_tilt(0, 1, self.alpha, self.beta)
        return np.column_stack(scale), np.column_stack([np.log(self.stakes), tilt])

    def _blocks(self, t: Floats | float, n: Floats | int, q: Floats) -> Iterator[tuple[slice, list[Side]]]:
        """The good atoms and the bad, at so many states at a time."""
        states, stride = np.ones((4, len(q))), 1 + BLOCK // len(self.alpha)
        states[0], states[1], states[3] = n, q, t
        by_variance, by_atom = self._coefficients
        for start in range(0, len(q), stride):
            own = slice(start, start + stride)
            # After many packets these are huge. Taking off the largest keeps the other terms' digits.
            scales = by_variance @ states[:2, own]
            logs = (scales - scales.max(axis=0))[self.group] + by_atom @ states[2:, own]
            yield own, [Side(logs[side], self.slopes[side]) for side in self._sides]

    def log_odds(self, t: Floats | float, n: Floats | int, q: Floats, x: Floats) -> Floats:
        """log(g₁/g₂), along one axis. Logarithms let the states lie anywhere."""
        found = np.empty(len(x))
        for own, (good, bad) in self._blocks(t, n, q):
            found[own] = good.log_sum(x[own])[0] - bad.log_sum(x[own])[0]
        return found

    def mean_atoms(self, t: Floats, n: Floats, q: Floats, x: Floats) -> Floats:
        """α and β of the good atoms and then of the bad, averaged over their parts of g₁ and g₂."""
        means = np.empty((2, 2, len(x)))
        for own, sides in self._blocks(t, n, q):
            for mean, side, atoms in zip(means, sides, self._sides, strict=True):
                terms, _ = side.terms(x[own])
                mean[:, own] = np.array([self.alpha, self.beta])[:, atoms] @ terms / terms.sum(axis=0)
        return means

    def break_even(self, t: Floats | float, n: Floats | int, q: Floats, log_odds: Floats) -> Floats:
        """The x at which log(g₁/g₂) is `log_odds`, for each q."""
        found = np.empty(len(q))
        for own, (good, bad) in self._blocks(t, n, q):
            found[own] = _level(good, Side(bad.logs + log_odds[own], bad.slopes))
        return found


def _level(good: Side, bad: Side) -> Floats:
    """The x at which the two sums are equal, by Newton's method within a bracket."""
    least_slope = good.slopes.min() - bad.slopes.max()
    found = np.zeros(good.logs.shape[1])
    which, x, low, high = np.arange(len(found)), found, found - np.inf, found + np.inf
    for _ in range(ROOT_STEPS):
        (up, rise), (down, fall) = good.log_sum(x), bad.log_sum(x)
        excess = up - down
        # The slope is never below `least_slope`, which brackets the root from a single point.
        farthest = x - excess / least_slope
        low = np.maximum(low, np.minimum(x, farthest))
        high = np.minimum(high, np.maximum(x, farthest))
        step = excess / (rise - fall)
        moved, margin = x - step, 1e-9 * np.abs(step)
        found[which] = x = np.where(
            (low - margin <= moved) & (moved <= high + margin), moved, (low + high) / 2
        )
        (going,) = np.nonzero(np.abs(excess) > LAST_EXCESS + 1e-14 * (np.abs(up) + np.abs(x) * (rise - fall)))
        if not len(going):
            break
        if 2 * len(going) < len(x):
            which, x, low, high = which[going], x[going], low[going], high[going]
            good, bad = (Side(side.logs[:, going], side.slopes) for side in (good, bad))
    return found
