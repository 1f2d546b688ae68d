"""The Gittins index of a Bernoulli arm under a beta prior, or a table of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from oabench._arrays import broadcast
from oabench._errors import InputError
from oabench._output.results import Result
from oabench._output.tables import record_table, records
from oabench._problem.priors import Beta
from oabench._problem.settings import Solver
from oabench._solver.recursion import Outcome, backward, refine
from oabench_backends.contract import Backward, Job, Pass
from oabench_backends.host import kernels
from oabench_backends.model.counts import IndexSchedule
from oabench_backends.model.priors import Betas
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

TOLERANCE = 1e-9  # by default
ROUGH_TOLERANCES = (1e-2, 1e-5)  # Newton's first steps need fewer plays and fewer counts
ARMS_AT_ONCE = 512
MOST_COUNT = 10**12
MOST_WORK = 1e11  # arms times plays^1.5: about ten minutes


@frozen(kw_only=True, eq=False)
class RateIndex(Result):
    """`value` is the known rate at which trying a Bernoulli arm just breaks even, to within `error`.

    The arm has the beta `prior`, and since then `successes` and `failures`. In a table, these and `value` are
    arrays of one shape. `horizon` and `discount` are as given to `index`, and `backend` made the result.

    >>> import oabench as oa
    >>> round(oa.index(prior=oa.Beta(1, 1), successes=2, failures=1, horizon=10).value, 6)
    0.702198
    """

    value: Any
    error: float
    prior: Beta
    successes: Any
    failures: Any
    horizon: int | None
    discount: float | None
    backend: str

    def rows(self) -> list[dict[str, Any]]:
        """A record for each index, as for a data frame."""
        given = {
            key: getattr(self, key)
            for key in ("horizon", "discount", "successes", "failures", "value", "error")
        }
        return records(
            {key: np.broadcast_to(one, np.shape(self.value)) for key, one in given.items() if one is not None}
        )

    def __str__(self) -> str:
        return index_table(self.rows())


def index_table(rows: Sequence[Mapping[str, Any]]) -> str:
    def shown(row: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **row,
            "value": f"{row['value']:.9g}".replace("inf", "infinite"),
            "error": f"{row['error']:.1e}",
        }

    return record_table(list(map(shown, rows)))


def rate_index(
    solver: Solver,
    prior: Beta,
    successes: ArrayLike,
    failures: ArrayLike,
    horizon: int | None,
    discount: float | None,
) -> RateIndex:
    counts = np.array(broadcast(successes=successes, failures=failures))
    if ((counts < 0) | (counts > MOST_COUNT) | (counts % 1 != 0)).any():
        raise InputError(f"successes and failures must be whole numbers from 0 to {MOST_COUNT:,}.")
    a, b = counts.reshape(2, -1) + np.array([[float(prior.a)], [float(prior.b)]])
    tolerances = [*(rough for rough in ROUGH_TOLERANCES if rough > solver.tolerance), solver.tolerance]
    schedules = [
        _schedule(horizon, 1.0 if discount is None else discount, tolerance) for tolerance in tolerances
    ]
    if len(a) * len(schedules[-1]) ** 1.5 > MOST_WORK:
        most = int(MOST_WORK / len(schedules[-1]) ** 1.5)
        raise InputError(
            f"A table of {len(a):,} indices is too large. With so many plays, the most is {most:,}."
        )
    rates, error = kernels.rate_mean(0, 0, a, b), 0.0
    for start in tracked(range(0, len(a), ARMS_AT_ONCE), "Indices"):
        part = slice(start, start + ARMS_AT_ONCE)
        arms = Betas(a[part].tolist(), b[part].tolist())
        jobs = [
            Job(each, arms, 0.9 * tolerance) for each, tolerance in zip(schedules, tolerances, strict=True)
        ]
        next(solver.backward(_started(jobs[-1], rates[part])))  # a refusal comes before the rough jobs run
        for job in jobs:
            rates[part], last_error = _converged(solver, _started(job, rates[part]))
        error = max(error, last_error + solver.tolerance / 10 * bool(schedules[-1].beyond))
    values = rates.reshape(counts.shape[1:])
    successes, failures = counts.astype(int)
    if not values.ndim:
        values, successes, failures = (number.item() for number in (values, successes, failures))
    return RateIndex(
        value=values,
        error=error,
        prior=prior,
        successes=successes,
        failures=failures,
        horizon=horizon,
        discount=discount,
        backend=solver.backend,
    )


def _schedule(horizon: int | None, discount: float, tolerance: float) -> IndexSchedule:
    """What later plays would teach is worth under a tenth of the tolerance, as a rate's sd is at most ½."""
    plays = horizon or math.inf
    if discount < 1:
        needed = math.log(min(tolerance, 1) * (1 - discount) / 5) / math.log(max(discount, 1e-300))
        plays = min(plays, max(math.ceil(needed), 1))
    stakes = discount ** np.arange(int(plays) + 1, dtype=float)
    beyond = 0.0 if plays == horizon else (stakes[-1] - discount ** (horizon or math.inf)) / (1 - discount)
    remaining = np.cumsum(stakes[-2::-1])[::-1] + beyond
    schedule = IndexSchedule.in_items([1] * int(plays), float(beyond), np.zeros(0))
    return evolve(schedule, stake=tuple(stakes[:-1].tolist()), remaining=tuple(remaining.tolist()))


def _started(job: Job, rates: Floats) -> Job:
    assert isinstance(job.schedule, IndexSchedule)
    return evolve(job, schedule=evolve(job.schedule, start=rates.copy()))


def _converged(solver: Solver, job: Job) -> tuple[Floats, float]:
    def evaluate(steps: Backward) -> Outcome[Pass]:
        found = backward(steps, len(job.schedule))
        return Outcome(found.go, np.empty((0, 0)), found)

    best = refine(job, solver.backward(job), evaluate)
    return np.array(best.values), best.error or 0.0
