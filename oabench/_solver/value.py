"""The value of each action at a state: the Bayes risk of the batches that remain."""

import math
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from oabench._arrays import broadcast
from oabench._checks import whole
from oabench._errors import InputError
from oabench._output.results import Result
from oabench._output.tables import record_table, records
from oabench._problem.problem import Problem
from oabench._problem.settings import Solver
from oabench._solver.posterior import State
from oabench._solver.remainder import remainder
from oabench_backends.capabilities import Feature
from oabench_backends.host import kernels
from oabench_backends.model.priors import Effects, Prior
from oabench_backends.model.two_arms import TwoArmSchedule
from oabench_backends.numerics.types import Floats

MOST_STATES = 1_000_000


@frozen(eq=False)
class Value(Result):
    """At each state (`k`, `x`, `s`), the expected regret still to come after `stop`, `go` or `ship`.

    These arrays are in the problem's units, and `error` covers them all. Only a concurrent control has
    `ship`, which is infinite where it is not allowed. With two unknown arms, the first has had `count`
    batches: `go` plays it next, and `stop` plays the second. In the paper's model, if s was given,
    `log_evidence` is log P̃(x, s) in invariant units. The paper's `r` is the least value times P̃, and `R` is
    the same in usual units. Both pass the largest float after about 300 packets, and are then infinite.

    >>> problem = oa.Problem(batches=12, packets=5, prior=oa.Atoms([(3.5, 1, 0.16), (-5, 1, 0.84)]))
    >>> float(oa.solve(problem).value(k=0, x=0, s=0).r)
    0.46721...
    """

    k: Floats
    count: Floats | None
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
            {name: getattr(self, name) for name in ("k", "count", "x", "s", "stop", "go", "ship", "r", "R")}
        )

    def __str__(self) -> str:
        return f"{record_table(self.rows())}\nValues are within {self.error:.1e}."


def value(
    problem: Problem,
    prior: Prior,
    solver: Solver,
    k: ArrayLike,
    x: ArrayLike,
    s: ArrayLike | None,
    count: ArrayLike | None,
) -> Value:
    if isinstance(prior, Effects):
        raise InputError("value is not offered for atoms of effects. Give atoms with a mean and a variance.")
    if solver.digits or (solver.backend == "mpmath" and isinstance(problem.schedule, TwoArmSchedule)):
        raise InputError("value is not offered to many digits. Give a tolerance, on the backend 'numpy'.")
    stage, first, *state = broadcast(k=k, count=0 if count is None else count, x=x, s=0.0 if s is None else s)
    whole("The number of states", stage.size, 1, MOST_STATES)
    with_evidence = problem.schedule.model is Feature.ONE_ARM and s is not None
    found, error = np.empty((*stage.shape, 4)), 0.0
    for j, own_count in np.unique(np.column_stack([stage.ravel(), first.ravel()]), axis=0).tolist():
        now = (stage == j) & (first == own_count)
        given = None if count is None else own_count
        points = np.column_stack([column[now] for column in state])
        for corner in points.min(axis=0), points.max(axis=0):
            State.of(problem, j, corner[0], None if s is None else corner[1], given)
        found[now], own = remainder(problem)(problem, prior, solver, int(j), given).at(points, with_evidence)
        error = max(error, own)
    income = float(problem.units.income)
    stop, go, ship, log_evidence = np.moveaxis(found, -1, 0)
    papers = (
        _in_the_paper(problem, stage, np.minimum(stop, go), log_evidence) if with_evidence else (None,) * 3
    )
    ship = np.where(stage < problem.ship_from, np.inf, ship * income) if problem.ship_from else None
    squares = None if s is None else state[1]
    return Value(
        stage.astype(int),
        None if count is None else first.astype(int),
        state[0],
        squares,
        stop * income,
        go * income,
        ship,
        error * income,
        *papers,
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
