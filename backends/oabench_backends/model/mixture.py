"""Atoms as arrays, grouped by variance, and the odds g₁/g₂ that they give at any state."""

from functools import cached_property

import numpy as np

from oabench_backends.host import kernels
from oabench_backends.model.priors import Points
from oabench_backends.numerics.types import Floats

ROOT_STEPS = 100
BLOCK = 2**16  # states times atoms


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
    def _coefficients(self) -> list[Floats]:
        """An atom's log stake, given the state, is linear in 1, n, t, q and x. The good atoms come first."""
        alpha, beta, widest = self.alpha, self.beta, self.variances[-1]
        by_n, by_q = (kernels.log_scale_ratio(q, n, beta, widest) for q, n in ((0, 1), (1, 0)))
        by_t, by_x = (kernels.log_tilt(x, t, alpha, beta) for x, t in ((0, 1), (1, 0)))
        table = np.column_stack([np.log(self.stakes), by_n, by_t, by_q, by_x])
        return [table[alpha > 0], table[alpha < 0]]

    def log_odds(self, t: Floats | float, n: Floats | int, q: Floats, x: Floats) -> tuple[Floats, Floats]:
        """log(g₁/g₂) and its slope in x, along one axis. Logarithms let the states lie anywhere."""
        states = np.empty((5, len(x)))
        stride = 1 + BLOCK // len(self.alpha)
        states[0], states[1], states[2], states[3], states[4] = 1, n, t, q, x
        found = np.zeros((2, len(x)))
        for start in range(0, len(x), stride):
            good, bad = (_log_sum(side, states[:, start : start + stride]) for side in self._coefficients)
            found[:, start : start + stride] = good[0] - bad[0], good[1] - bad[1]
        return found[0], found[1]

    def mean_atoms(self, t: Floats, n: Floats, q: Floats, x: Floats) -> list[Floats]:
        """α and β of the good atoms and then of the bad, averaged over their parts of g₁ and g₂."""
        states, means = np.array([np.ones(len(x)), n, t, q, x]), []
        for coefficients, side in zip(self._coefficients, (self.alpha > 0, self.alpha < 0), strict=True):
            terms, _ = _exponentials(coefficients, states)
            means.append(np.array([self.alpha, self.beta])[:, side] @ terms / terms.sum(axis=0))
        return means

    def break_even(self, t: Floats | float, n: Floats | int, q: Floats, log_odds: Floats) -> Floats:
        """The x at which log(g₁/g₂) is `log_odds`, for each q."""
        least_slope = self.slopes[self.alpha > 0].min() - self.slopes[self.alpha < 0].max()
        x = np.zeros(len(q))
        low = np.full(len(q), -np.inf)
        high = np.full(len(q), np.inf)
        for _ in range(ROOT_STEPS):
            odds, slope = self.log_odds(t, n, q, x)
            excess = odds - log_odds
            # The slope is never below `least_slope`, which brackets the root from a single point.
            farthest = x - excess / least_slope
            low = np.maximum(low, np.minimum(x, farthest))
            high = np.minimum(high, np.maximum(x, farthest))
            step = excess / slope
            moved = x - step
            if (np.abs(step) <= 1e-6 * (np.abs(x) + np.sqrt(t * self.variances[0]))).all():
                return moved
            margin = 1e-9 * np.abs(step)
            x = np.where((low - margin <= moved) & (moved <= high + margin), moved, (low + high) / 2)
        return x


def _exponentials(coefficients: Floats, states: Floats) -> tuple[Floats, Floats]:
    """Against the largest at each state; and the logarithm of that."""
    logs = coefficients @ states
    top = logs.max(axis=0)
    logs -= top
    return np.exp(np.maximum(logs, -700, out=logs), out=logs), top  # underflow is slow


def _log_sum(coefficients: Floats, states: Floats) -> tuple[Floats, Floats]:
    """The logarithm of a sum of exponentials, and its slope in the last variable."""
    terms, top = _exponentials(coefficients, states)
    total = terms.sum(axis=0)
    return top + np.log(total), coefficients[:, -1] @ terms / total
