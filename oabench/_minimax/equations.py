"""What holds at the solution of a game with one variance, as equations in any arithmetic.

Each atom of the worst prior sits at a peak of the criterion L, and the peaks are level. A rule that only
sometimes tries the challenger is indifferent to that. An unknown that is pushed against its bound drops its
equation.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from oabench._problem.settings import Solver
from oabench._solver.bayes import best_pass
from oabench._solver.regret import regrets
from oabench_backends.contract import Job, Number, Pass
from oabench_backends.model.boundaries import Boundary, Level
from oabench_backends.model.control import Band
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import Switches
from oabench_backends.numerics.types import Flags, Floats

Longs = NDArray[Any]
LONGEST_MOVE = 0.3  # of an atom, over its distance from 0
LONGEST_REWEIGHTING = 3.0  # in the logarithm


@frozen(eq=False)
class Unknowns:
    """Long numbers, with a heavy atom first. A change lists log weights, relative moves, and the chance."""

    weights: Longs
    alpha: Longs
    skip: Number


@frozen(eq=False)
class Evaluation:
    """`pushes` are 0 at the solution, and `peaks` are the highest values of L near the atoms."""

    unknowns: Unknowns
    boundaries: Sequence[Boundary]
    pushes: Floats
    peaks: Longs
    lower: Number

    @property
    def gap(self) -> float:
        return float(max(self.peaks) - self.lower)


@frozen(eq=False)
class Equations:
    """`number` converts for the solver. `spacing` is that of central differences, relative to an atom's α."""

    solver: Solver
    schedule: Schedule
    forced: bool
    avoidable: bool
    effects: tuple[Number, Number]
    beta: Number
    least_weight: float
    spacing: float
    number: Callable[[Number], Number] = float

    def at(self, unknowns: Unknowns, sloped: Flags | None = None) -> Evaluation:
        """Only the `sloped` atoms are looked around. The others must sit at an end, where L is highest."""
        alpha, count = unknowns.alpha, len(unknowns.alpha)
        sloped = np.ones(count, dtype=bool) if sloped is None else sloped
        (stop, go), risk_error, response = self._best_response(unknowns)
        boundaries = response.boundaries()
        exact = boundaries if self.number is float else list(map(_unrounded, boundaries, response.crossings))
        beside = [alpha[sloped] * side * self.spacing + alpha[sloped] for side in (-1, 1)]
        values, error = self.criterion(exact, np.concatenate([alpha, *beside]), unknowns.skip)
        heights = values[:count]
        inner, outer = values[count:].reshape(2, -1)
        slopes, rises = np.zeros(count), np.zeros(count)
        slopes[sloped] = (outer - inner) / (2 * self.spacing)
        curvatures = ((2 * heights[sloped] - inner - outer) / self.spacing**2).astype(float)
        moves = slopes[sloped] / np.maximum(curvatures, np.abs(slopes[sloped]) / LONGEST_MOVE + 1e-300)
        # Twice what a parabola promises.
        rises[sloped] = slopes[sloped] * np.minimum(moves, self._room(alpha)[sloped])
        pushes = np.array([*(heights - heights[0]), *slopes, go - stop], dtype=float)
        lower = (go if self.forced else min(stop, go)) - risk_error
        return Evaluation(unknowns, boundaries, pushes, heights + rises + error, lower)

    def _best_response(self, unknowns: Unknowns) -> tuple[Sequence[Number], float, Pass]:
        alpha, weights = (list(map(self.number, part)) for part in (unknowns.alpha, unknowns.weights))
        prior = Points(alpha, [self.number(self.beta)] * len(alpha), weights)
        best = best_pass(self.solver, Job(self.schedule, prior, self.solver.tolerance))
        stop, go = best.values
        go = go - unknowns.weights @ self._unavoidable(unknowns.alpha)
        return (stop, go), best.error or 0.0, best.extra

    def criterion(self, boundaries: Sequence[Boundary], alpha: Longs, skip: Number) -> tuple[Longs, float]:
        points = list(map(self.number, alpha)), [self.number(self.beta)] * len(alpha)
        found = regrets(self.solver, self.schedule, boundaries, *points)
        trying = -self._unavoidable(alpha) + found.values
        return trying + (np.maximum(alpha, 0) - trying) * skip, found.error or 0.0

    def _unavoidable(self, alpha: Longs) -> Longs:
        result: Longs = abs(alpha) * [self.avoidable * self.schedule.forced_shares[int(a < 0)] for a in alpha]
        return result

    def _room(self, alpha: Longs) -> Floats:
        """To move away from 0."""
        return np.array([self.effects[int(a > 0)] / a - 1 for a in alpha], dtype=float)

    def free(self, found: Evaluation) -> Flags:
        """The unknowns that no bound holds."""
        unknowns, count = found.unknowns, len(found.peaks)
        lowest = [*(unknowns.weights < 2 * self.least_weight), *[False] * count, unknowns.skip == 0]
        highest = [*[False] * count, *(self._room(unknowns.alpha) <= 0), self.forced or unknowns.skip == 1]
        result: Flags = ~np.where(found.pushes < 0, lowest, highest)
        return result

    def jacobian(self, unknowns: Unknowns, step: float) -> Floats:
        """By central differences, which may pass the bounds."""
        changes = step * np.eye(2 * len(unknowns.alpha) + 1)
        columns = (
            self.at(_changed(unknowns, one)).pushes - self.at(_changed(unknowns, -one)).pushes
            for one in changes
        )
        return np.column_stack(list(columns)) / (2 * step)

    def newton_step(self, found: Evaluation, jacobian: Floats) -> Unknowns:
        free, count = self.free(found), len(found.peaks)
        free[0] = False  # the other weights and heights count against this one
        change = np.zeros(len(free))
        longest = np.repeat([LONGEST_REWEIGHTING, LONGEST_MOVE, 1], [count, count, 1])
        # Where L is flat, an unknown then follows its push. This term vanishes at the solution.
        damped = jacobian - np.diag(np.abs(found.pushes) / longest)
        change[free] = np.linalg.lstsq(damped[np.ix_(free, free)], -found.pushes[free])[0]
        moved = _changed(found.unknowns, change.clip(-longest, longest))
        weights = np.maximum(moved.weights, moved.weights * 0 + self.least_weight)
        return Unknowns(weights / weights.sum(), moved.alpha.clip(*self.effects), min(max(moved.skip, 0), 1))

    def on(self, solver: Solver, spacing: float) -> Self:
        """With long numbers."""
        return evolve(self, solver=solver, spacing=spacing, number=lambda long: long)


def _unrounded(boundary: Boundary, crossing: Any) -> Boundary:
    """L is of first order in the thresholds, so it needs all the digits that mpmath found."""
    match boundary:
        case Band():
            return Band(*crossing)
        case Switches():
            return Switches(tuple(crossing))
    return Level(crossing)


def _changed(unknowns: Unknowns, change: Floats) -> Unknowns:
    reweighting, moves = change[:-1].reshape(2, -1)
    one = unknowns.weights[0] ** 0  # makes the chance a long number
    weights = unknowns.weights + unknowns.weights * np.expm1(reweighting)
    return Unknowns(
        weights / weights.sum(), unknowns.alpha + unknowns.alpha * moves, one * change[-1] + unknowns.skip
    )
