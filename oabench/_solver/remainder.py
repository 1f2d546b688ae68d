"""The batches after a state, as a problem of their own under the posterior.

They have a share 1 − t of the items. So effects and risks in their invariant units are √(1 − t) and
1/√(1 − t) times those of the whole. Values are smooth in the state, and many states share the solves at the
nodes of an interpolant.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve

from oabench._errors import InputError
from oabench._problem.problem import Problem
from oabench._problem.settings import Solver
from oabench._solver.bayes import risks
from oabench._solver.posterior import State, reads_s, updated
from oabench_backends.model.control import ControlSchedule
from oabench_backends.model.counts import TwoCountSchedule
from oabench_backends.model.priors import Betas, Conjugate, Continuous, Gaussian, Points, Prior, Rates
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import TwoArmSchedule
from oabench_backends.numerics.surrogate import at_points
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

FAINT = 1e-60  # a weight that adds nothing to a risk, and does not underflow
EVIDENCE_TOLERANCE = 1e-9  # relative
INTERPOLATION_GAIN = 3  # the most by which it multiplies the solves' errors
SOLVE_SHARE = 0.2  # of the tolerance. Interpolation has what their errors leave.


class Remainder:
    """The batches after stage k."""

    def __init__(self, problem: Problem, prior: Prior, solver: Solver, k: int, count: int | None) -> None:
        self.problem, self.prior, self.solver, self.k, self.count = problem, prior, solver, k, count
        self.tolerance, self.left = solver.tolerance, problem.batches - k
        self.is_gaussian = problem.outcome == "gaussian"
        self.scale = math.sqrt(sum(problem.sizes[k:]) / sum(problem.sizes)) if self.is_gaussian else 1.0
        self.error = 0.0  # the largest of any solve so far

    @cached_property
    def schedule(self) -> Schedule:
        sizes = self.problem.sizes[self.k :]
        if isinstance(schedule := self.problem.schedule, ControlSchedule):
            # The last batch has no split, and to run it is to ship.
            split = schedule.split[self.k : -1]
            ship_from = max(schedule.ship_from - self.k, 1)
            return ControlSchedule.split_by(sizes, split, ship_from) if split else Schedule.of(sizes)
        return evolve(self.problem, batches=len(sizes), packets=sizes).schedule

    def _posteriors(self, points: Floats) -> Iterator[tuple[Prior, float]]:
        for x, s in tracked(points.tolist(), "States"):
            yield updated(self.prior, State.of(self.problem, self.k, x, s, self.count))

    def _solved(self, points: Floats) -> Floats:
        return np.array(
            [
                self._actions(posterior) if self.left else [0.0] * 3
                for posterior, _ in self._posteriors(points)
            ]
        )

    def _risks(self, schedule: Schedule, prior: Prior, scale: float) -> tuple[float, float]:
        """Of stopping and of going on. The `prior` is in the schedule's units, and they are not."""
        solver = evolve(self.solver, tolerance=SOLVE_SHARE * self.tolerance / scale)
        found = risks(solver, schedule, prior, forced=True)
        self.error = max(self.error, scale * (found.error or 0))
        return scale * float(found.values[0]), scale * float(found.values[1])

    def _actions(self, posterior: Prior) -> list[float]:
        stop, go = self._risks(self.schedule, _scaled(posterior, self.scale), self.scale)
        return [stop, go, stop - self.scale**2 * _mean_effect(posterior)]

    def _log_evidence(self, points: Floats) -> Floats:
        """Its power of s is not smooth, and is kept out of the interpolants."""
        if (n := sum(self.problem.sizes[: self.k])) == 1:  # s has no density
            return np.full(len(points), np.nan)
        power = (n - 3) / 2 * bool(n)

        def rough(points: Floats) -> Floats:
            s: Floats = np.maximum(points[:, 1:] / float(self.problem.units.squares), 1e-300)
            return power * np.log(s)

        def smooth(points: Floats) -> Floats:
            logs: Floats = np.array([[log] for _, log in self._posteriors(points)])
            return logs - rough(points)

        return at_points(smooth, points, EVIDENCE_TOLERANCE)[0] + rough(points)

    def at(self, points: Floats, with_evidence: bool) -> tuple[Floats, float]:
        """Columns for the three actions and log P̃, and the actions' error."""
        distinct, copies = np.unique(points * [1, reads_s(self.problem)], axis=0, return_inverse=True)
        if self.is_gaussian:
            values, added = at_points(
                self._solved, distinct, (1 - INTERPOLATION_GAIN * SOLVE_SHARE) * self.tolerance
            )
        else:
            values, added = self._solved(distinct), 0.0
        logs = self._log_evidence(points) if with_evidence else 0 * copies
        solves = 1 if self.count is None else 2  # whose errors add in one value
        error = added + (INTERPOLATION_GAIN if added else solves) * self.error
        return np.column_stack([np.abs(values)[copies], logs]), error


class GaussianArms(Remainder):
    """A solve starts with a batch on each arm. One stands for the past, and one is the action."""

    def _actions(self, posterior: Prior) -> list[float]:
        if not 0 < (count := int(self.count or 0)) < self.k:
            raise InputError("Two Gaussian arms have values once each has had a batch. Give 0 < count < k.")
        batches, values = self.left + 1, []
        scale = math.sqrt(batches / self.problem.batches)
        plain = TwoArmSchedule.of((1,) * batches)
        for sign, (own, other) in (1, (count, self.k - count)), (-1, (self.k - count, count)):
            schedule = evolve(plain, earlier=(own - 1, other))
            keep, go = self._risks(schedule, _scaled(posterior, sign * scale), scale)
            values.append(go - (keep - sign * scale**2 * _mean_effect(posterior)) / batches)
        return [*values, 0.0]


class BernoulliArms(Remainder):
    """A play's own loss, and the mean risk of the states that it leads to."""

    def _after(self, plays: int, a: Floats, b: Floats) -> float:
        schedule = TwoCountSchedule.in_items((1,) * plays, 2)
        return self._risks(schedule, Betas(a.tolist(), b.tolist()), 1.0)[1] if plays else 0.0

    def _actions(self, posterior: Prior) -> list[float]:
        assert isinstance(posterior, Betas)
        a, b = np.array([posterior.a, posterior.b], dtype=float)
        means = a / (a + b)
        larger = self._after(1, a, b) + means.max()
        first, second = (
            larger
            - mean
            + mean * self._after(self.left - 1, a + play, b)
            + (1 - mean) * self._after(self.left - 1, a, b + play)
            for mean, play in zip(means, np.eye(2), strict=True)
        )
        return [second, first, 0.0]


def remainder(problem: Problem) -> type[Remainder]:
    if problem.incumbent != "unknown":
        return Remainder
    return GaussianArms if problem.outcome == "gaussian" else BernoulliArms


def _scaled(prior: Prior, scale: float) -> Prior:
    """With its effects times `scale`."""
    match prior:
        case Points(alpha, beta, weight):
            return Points([scale * effect for effect in alpha], beta, [max(own, FAINT) for own in weight])
        case Rates(rate, weight):
            return Rates(rate, [max(own, FAINT) for own in weight])
        case Continuous(points):
            return Continuous(lambda fineness: cast(Points, _scaled(points(fineness), scale)))
        case Gaussian(mean, sd):
            return Gaussian(scale * mean, abs(scale) * sd)
        case Conjugate():
            return evolve(prior, mean=scale * prior.mean, kappa=prior.kappa / scale**2)
    return prior


def _mean_effect(prior: Prior) -> float:
    """Shipping loses this much less than stopping does. Only models with two arms need it."""
    if isinstance(prior, Points):
        return math.fsum(alpha * weight for alpha, weight in zip(prior.alpha, prior.weight, strict=True))
    return float(prior.mean) if isinstance(prior, Gaussian) else 0.0
