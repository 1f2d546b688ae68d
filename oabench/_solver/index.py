"""Gittins indices. That of a Gaussian arm is the first boundary of its bandit under a flat prior."""

import math
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from oabench._checks import finite, whole
from oabench._errors import InputError
from oabench._output.results import Result
from oabench._problem.priors import Beta
from oabench._problem.settings import Settings, Solver
from oabench._problem.units import Units
from oabench._solver.rate_index import TOLERANCE, RateIndex, index_table, rate_index
from oabench._solver.recursion import Outcome, backward, refine
from oabench_backends.contract import Backend, Backward, Job, Pass
from oabench_backends.model.boundaries import Cone, Level
from oabench_backends.model.priors import Flat
from oabench_backends.model.schedule import Schedule

MOST_PLAYS = 20_000
MOST_OBSERVED = 10**9
MOST_DISCOUNT = 0.999


@frozen(kw_only=True)
class Index(Result):
    """`value` is (index − sample mean)/sd, to within `error`. It is infinite with too few observations.

    `observed`, `horizon`, `discount` and `known_variance` are as given to `index`. `backend` made the result.

    >>> import oabench as oa
    >>> oa.index(observed=0, discount=0.9).value
    inf
    """

    value: float
    error: float
    observed: int
    horizon: int | None
    discount: float | None
    known_variance: bool
    backend: str

    def rows(self) -> list[dict[str, Any]]:
        """One record, as for a data frame."""
        given = {key: getattr(self, key) for key in ("horizon", "discount", "observed", "value", "error")}
        return [{key: one for key, one in given.items() if one is not None}]

    def __str__(self) -> str:
        return index_table(self.rows())


class _Plays(TypedDict, total=False):
    horizon: int | None
    discount: float | None
    backend: str | Backend | None
    tolerance: float | None


@overload
def index(*, observed: int, known_variance: bool = True, **plays: Unpack[_Plays]) -> Index: ...
@overload
def index(
    *,
    prior: Beta,
    successes: ArrayLike | None = None,
    failures: ArrayLike | None = None,
    **plays: Unpack[_Plays],
) -> RateIndex: ...


def index(
    *,
    observed: int | None = None,
    prior: Beta | None = None,
    successes: ArrayLike | None = None,
    failures: ArrayLike | None = None,
    horizon: int | None = None,
    discount: float | None = None,
    known_variance: bool = True,
    backend: str | Backend | None = None,
    tolerance: float | None = None,
) -> Index | RateIndex:
    """The known mean at which trying an unknown arm just breaks even.

    There are `horizon` plays left, or each play counts `discount` times the one before, or both.

    A Gaussian arm has `observed` rewards. Without a `known_variance` the prior is 1/σ, and the sd is the
    sample's, with divisor `observed` − 1. A Bernoulli arm has a beta `prior`, and since then `successes` and
    `failures`, which are 0 by default. Arrays of those broadcast to a table.

    The `tolerance` is 1e-6 of the sd, or 1e-9 in the rate, by default. `backend` is as for `solve`.

    >>> import oabench as oa
    >>> round(oa.index(observed=1, horizon=12).value, 4)
    0.8011
    >>> oa.index(prior=oa.Beta(1, 1), successes=[0, 1, 2], discount=0.9).value.round(4).tolist()
    [0.7029, 0.8001, 0.8452]
    """
    if horizon is None and discount is None:
        raise InputError("Give a horizon, a discount, or both.")
    if horizon is not None:
        horizon = whole("horizon", horizon, 1, MOST_PLAYS)
    discount = None if discount is None else finite("discount", discount)
    if discount is not None and not 0 <= discount <= (1 if horizon else MOST_DISCOUNT):
        raise InputError(
            f"discount must be from 0 to {MOST_DISCOUNT}, or to 1 with a horizon, not {discount}."
        )
    if observed is None:
        if not isinstance(prior, Beta) or known_variance is not True:
            raise InputError(
                "Give observed, for a Gaussian arm. For a Bernoulli arm, give a prior such as Beta(1, 1) "
                "and any successes and failures. It has no variance of its own."
            )
        solver = Solver.of(
            Settings(backend=backend, tolerance=TOLERANCE if tolerance is None else tolerance), Units()
        )
        wins, losses = (0 if given is None else given for given in (successes, failures))
        return rate_index(solver, prior, wins, losses, horizon, discount)
    if any(given is not None for given in (prior, successes, failures)):
        raise InputError(
            "observed is for a Gaussian arm. A Bernoulli arm takes prior, successes and failures instead."
        )
    observed = whole("observed", observed, 0, MOST_OBSERVED)
    if not isinstance(known_variance, bool):
        raise InputError(f"known_variance must be true or false, not {known_variance!r}.")
    solver = Solver.of(Settings(backend=backend, tolerance=tolerance), Units())
    if horizon == 1 or discount == 0:
        value, error = 0.0, 0.0
    elif observed < (1 if known_variance else 3):
        value, error = math.inf, 0.0  # the next reward has no mean
    else:
        schedule = _schedule(observed, horizon, discount, solver.tolerance)
        value, error = _first_boundary(
            evolve(solver, tolerance=0.9 * solver.tolerance), schedule, known_variance
        )
        if len(schedule) - 1 != horizon:  # later plays were cut off
            error += solver.tolerance / 10
    return Index(
        value=value,
        error=error,
        observed=observed,
        horizon=horizon,
        discount=discount,
        known_variance=known_variance,
        backend=solver.backend,
    )


def _schedule(observed: int, horizon: int | None, discount: float | None, tolerance: float) -> Schedule:
    """What was observed is the first batch, and each play another."""
    if discount is None or discount == 1:
        assert horizon
        return Schedule.of([observed] + [1] * horizon)
    # The last stage stands for all later plays. What they would teach is worth under tolerance/10.
    plays = min(2 + math.ceil(math.log(min(tolerance, 0.01) / 10) / math.log(discount)), horizon or math.inf)
    if plays > MOST_PLAYS:
        raise InputError("This discount needs too many plays at this tolerance. Ask for a looser tolerance.")
    stakes = [discount**play for play in range(int(plays))]
    remaining = [(stake - discount ** (horizon or math.inf)) / (1 - discount) for stake in stakes]
    schedule = Schedule.of([observed] + [1] * len(stakes))
    return evolve(schedule, stake=(0.0, *stakes[:-1], remaining[-1]), remaining=(0.0, *remaining))


def _first_boundary(solver: Solver, schedule: Schedule, known_variance: bool) -> tuple[float, float]:
    n, t = schedule.used[1], schedule.elapsed[1]

    def evaluate(steps: Backward) -> Outcome[Pass]:
        found = backward(steps, len(schedule))
        (first,) = steps.boundaries(found.crossings[:1])
        assert isinstance(first, Level | Cone)
        statistic = first.x / math.sqrt(t) if isinstance(first, Level) else first.t_statistic(t, n)
        return Outcome([-statistic / math.sqrt(n)], np.empty((0, 0)), found)

    job = Job(schedule, Flat(known_variance), solver.tolerance)
    best = refine(job, solver.backward(job), evaluate)
    return float(best.values[0]), best.error or 0.0
