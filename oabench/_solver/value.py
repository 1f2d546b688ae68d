"""The value of each action at a state: the Bayes risk of the batches that remain, under the posterior.

These are a problem of their own, with a share 1 − t of the items. So effects and risks in its invariant units
are √(1 − t) and 1/√(1 − t) times those of the whole. Values are smooth in the state, and many states share
the solves at the nodes of an interpolant.
"""

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from oabench._arrays import broadcast
from oabench._checks import whole
from oabench._errors import InputError
from oabench._output.results import Result
from oabench._output.tables import record_table, records
from oabench._problem.problem import Problem
from oabench._problem.settings import Solver
from oabench._solver.bayes import risks
from oabench._solver.posterior import State, reads_s, updated
from oabench_backends.capabilities import Feature
from oabench_backends.host import kernels
from oabench_backends.model.control import ControlSchedule
from oabench_backends.model.priors import Conjugate, Continuous, Effects, Gaussian, Points, Prior, Rates
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.surrogate import at_points
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

FAINT = 1e-60  # a weight that adds nothing to a risk, and does not underflow
EVIDENCE_TOLERANCE = 1e-9  # relative
MOST_STATES = 1_000_000
SOLVE_SHARE = 0.2  # of the tolerance. Interpolation can triple the solves' errors, and has the rest.


@frozen(eq=False)
class Value(Result):
    """At each state (`k`, `x`, `s`), the expected regret still to come after `stop`, `go` or `ship`.

    These arrays are in the problem's units, and `error` covers them all. Only a concurrent control has
    `ship`, which is infinite where it is not allowed. In the paper's model, if s was given, `log_evidence` is
    log P̃(x, s) in invariant units. The paper's `r` is the least value times P̃, and `R` is the same in usual
    units. Both pass the largest float after about 300 packets, and are then infinite.

    >>> problem = oa.Problem(batches=12, packets=5, prior=oa.Atoms([(3.5, 1, 0.16), (-5, 1, 0.84)]))
    >>> float(oa.solve(problem).value(k=0, x=0, s=0).r)
    0.46721...
    """

    k: Floats
    x: Floats
    s: Floats | None
    stop: Floats
    go: Floats
    ship: Floats | None
    error: float
    log_evidence: Floats | None
    r: Floats | None
    R: Floats | None

    def rows(self) -> list[dict[str, Any]]:
        """A record for each state."""
        return records(
            {name: getattr(self, name) for name in ("k", "x", "s", "stop", "go", "ship", "r", "R")}
        )

    def __str__(self) -> str:
        return f"{record_table(self.rows())}\nValues are within {self.error:.1e}."


def value(
    problem: Problem, prior: Prior, solver: Solver, k: ArrayLike, x: ArrayLike, s: ArrayLike | None
) -> Value:
    if problem.incumbent == "unknown" or isinstance(prior, Effects) or solver.digits:
        raise InputError(
            "value is not offered for two unknown arms, for atoms of effects, or to many digits."
        )
    stage, *state = broadcast(k=k, x=x, s=0.0 if s is None else s)
    whole("The number of states", stage.size, 1, MOST_STATES)
    with_evidence = problem.schedule.model is Feature.ONE_ARM and s is not None
    found, error = np.empty((*stage.shape, 4)), 0.0
    for j in np.unique(stage).tolist():
        now = stage == j
        points = np.column_stack([column[now] for column in state])
        for corner in points.min(axis=0), points.max(axis=0):
            State.of(problem, j, corner[0], None if s is None else corner[1])
        found[now], own = Remainder(problem, prior, solver, int(j)).at(points, with_evidence)
        error = max(error, own)
    income, (stop, go, ship, log_evidence) = float(problem.units.income), np.moveaxis(found, -1, 0)
    papers = (
        _in_the_paper(problem, stage, np.minimum(stop, go), log_evidence) if with_evidence else (None,) * 3
    )
    ship = np.where(stage < problem.ship_from, np.inf, ship * income) if problem.ship_from else None
    squares = None if s is None else state[1]
    return Value(
        stage.astype(int), state[0], squares, stop * income, go * income, ship, error * income, *papers
    )


def _in_the_paper(
    problem: Problem, k: Floats, least: Floats, log_evidence: Floats
) -> tuple[Floats, Floats, Floats]:
    """log P̃, r, and R by (20)."""
    variance = float(problem.largest_variance or 1)
    squares = np.where(k > 0, kernels.squares_unit(variance, problem.packet_size), 1)
    with np.errstate(divide="ignore", over="ignore"):
        r = np.exp(np.log(least) + log_evidence)
        return (
            log_evidence,
            r,
            r * math.sqrt(kernels.income_unit_squared(variance, problem.items)) * squares**-1.5,
        )


class Remainder:
    """The batches after stage k."""

    def __init__(self, problem: Problem, prior: Prior, solver: Solver, k: int) -> None:
        self.problem, self.prior, self.k, self.tolerance = problem, prior, k, solver.tolerance
        self.is_gaussian, self.error = problem.outcome == "gaussian", 0.0
        self.scale = math.sqrt(sum(problem.sizes[k:]) / sum(problem.sizes)) if self.is_gaussian else 1.0
        self.solver = evolve(solver, tolerance=SOLVE_SHARE * solver.tolerance / (self.scale or 1))
        self.schedule = _after(problem, k)

    def _posteriors(self, points: Floats) -> Iterator[tuple[Prior, float]]:
        for x, s in tracked(points.tolist(), "States"):
            yield updated(self.prior, State.of(self.problem, self.k, x, s))

    def _solved(self, points: Floats) -> Floats:
        return np.array([self._risks(posterior) for posterior, _ in self._posteriors(points)])

    def _risks(self, posterior: Prior) -> list[float]:
        if self.schedule is None:
            return [0.0] * 3
        posterior = _scaled(posterior, self.scale)
        found = risks(self.solver, self.schedule, posterior, forced=True)
        self.error = max(self.error, self.scale * (found.error or 0))
        stop, go = map(float, found.values)
        return [self.scale * abs(risk) for risk in (stop, go, stop - _mean_effect(posterior))]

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
            values, added = at_points(self._solved, distinct, (1 - 3 * SOLVE_SHARE) * self.tolerance)
        else:
            values, added = self._solved(distinct), 0.0
        logs = self._log_evidence(points) if with_evidence else 0 * copies
        return np.column_stack([np.abs(values)[copies], logs]), added + (3 if added else 1) * self.error


def _after(problem: Problem, k: int) -> Schedule | None:
    if not (sizes := problem.sizes[k:]):
        return None
    if isinstance(schedule := problem.schedule, ControlSchedule):
        # The last batch has no split, and to run it is to ship.
        split, ship_from = schedule.split[k:-1], max(schedule.ship_from - k, 1)
        return ControlSchedule.split_by(sizes, split, ship_from) if split else Schedule.of(sizes)
    return evolve(problem, batches=len(sizes), packets=sizes).schedule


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
            return Gaussian(scale * mean, scale * sd)
        case Conjugate():
            return evolve(prior, mean=scale * prior.mean, kappa=prior.kappa / scale**2)
    return prior


def _mean_effect(prior: Prior) -> float:
    """Shipping loses this much less than stopping does. Only a control's priors need it."""
    if isinstance(prior, Points):
        return math.fsum(alpha * weight for alpha, weight in zip(prior.alpha, prior.weight, strict=True))
    return float(prior.mean) if isinstance(prior, Gaussian) else 0.0
