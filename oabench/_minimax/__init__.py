"""The minimax rule, with a bracket on its value."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Unpack

from attrs import evolve

from oabench._checks import positive
from oabench._errors import BackendError, InputError, ToleranceError
from oabench._minimax.bracket import Bracket
from oabench._minimax.game import BracketError, Game, SearchInterrupt, game_of
from oabench._minimax.oracle import Oracle
from oabench._minimax.region import Region, is_scale_free
from oabench._minimax.search import search
from oabench._problem.problem import Problem
from oabench._problem.settings import Overrides, Settings, Solver
from oabench_backends.capabilities import Feature
from oabench_backends.progress import watched

if TYPE_CHECKING:
    from oabench._minimax.counts.bracket import CountBracket

__all__ = ["BracketError", "Game", "SearchInterrupt", "minimax"]

FIRST_REACH = 9.0  # of unbounded effects, in standard errors of the first batch


def minimax(problem: Problem, *, time_limit: float | None = None, **settings: Unpack[Overrides]) -> Game:
    """The rule whose worst criterion over `problem.parameters` is least. Takes the settings of `solve`.

    After `time_limit` seconds it raises `BracketError`, whose `game` has the bracket and the rule so far.
    So has the `game` of the `KeyboardInterrupt` that Ctrl-C raises.

    >>> parameters = oa.Parameters(alpha=(-5, 5), beta=(0.7, 1))
    >>> oa.minimax(oa.Problem(batches=12, packets=5, parameters=parameters)).upper
    0.479265...
    """
    if not isinstance(problem, Problem):
        raise InputError("minimax takes a Problem. Read one from a file with read_problem.")
    seconds = math.inf if time_limit is None else positive("time_limit", time_limit)
    solver = Solver.of(problem.settings.overridden(settings), problem.units)
    solver.require(problem.schedule.model, Feature.MINIMAX, *[Feature.DIGITS] * bool(solver.digits))
    long = solver if solver.quadrature == "precise" else None
    if long:  # it starts from the game in doubles
        solver = evolve(Solver.of(Settings(backend="auto"), problem.units), tolerance=long.tolerance)
    bracket, close, game_so_far, income = (_on_counts if problem.outcome == "bernoulli" else _gaussian)(
        problem, solver
    )
    try:
        with watched(
            lambda: f"Bracket [{bracket.lower * income:.9g}, {bracket.upper * income:.9g}]", seconds
        ):
            if long:
                return _to_many_digits(problem, bracket, long)
            reason = close()
    except KeyboardInterrupt:
        raise SearchInterrupt(game_so_far()) from None
    except TimeoutError:
        reason = f"The time limit of {seconds:g} s ran out. Use its rule, or allow more time."
    game = game_so_far()
    if not bracket.upper - bracket.lower <= solver.tolerance:
        raise BracketError(game, f" to the tolerance {solver.tolerance:g}. {reason}")
    return game


class _Search(NamedTuple):
    bracket: "Bracket | CountBracket"
    close: Callable[[], str]
    game: Callable[[], Game]
    income: float


def _gaussian(problem: Problem, solver: Solver) -> _Search:
    region = Region.of(problem, FIRST_REACH)
    avoidable = problem.criterion == "avoidable"
    if region.unbounded and not avoidable:
        raise InputError(
            'Without a range of effects regret is unbounded. Give [parameters], or criterion = "avoidable".'
        )
    if is_scale_free(problem) and problem.schedule.used[1:2] == (1,):
        raise InputError(
            "A scale-free game needs a t statistic, so its first batch needs two packets. Or give beta."
        )
    oracle = Oracle(solver, problem.schedule, problem.forced, avoidable, is_scale_free(problem))
    bracket = Bracket(oracle, region, solver.tolerance)
    income = 1.0 if oracle.scale_free else float(problem.units.income)
    return _Search(bracket, partial(_close, bracket), partial(game_of, problem, bracket, income), income)


def _on_counts(problem: Problem, solver: Solver) -> _Search:
    from oabench._minimax.counts.bracket import CountBracket

    if problem.incumbent == "unknown":
        raise InputError(
            f"The model of {problem.model.name} does not offer {Feature.MINIMAX.value}. Use solve."
        )
    bracket = CountBracket(problem, solver)
    return _Search(bracket, bracket.close, bracket.game, 1.0)


def _to_many_digits(problem: Problem, bracket: "Bracket | CountBracket", solver: Solver) -> Game:
    from oabench._minimax.digits import to_many_digits

    if not isinstance(bracket, Bracket):
        raise BackendError(
            f"The backend {solver.backend!r} does not offer minimax rules on counts. Use 'numpy'."
        )
    return evolve(to_many_digits(problem, bracket, solver), digits=solver.digits)


def _close(bracket: Bracket) -> str:
    """Gives the reason, should the bracket stay open. Where passes fall short, it aims less high."""
    while True:
        try:
            search(bracket)
        except ToleranceError:
            if bracket.tolerance > max(map(abs, bracket.region.alpha_range)):
                raise
            bracket.tolerance *= 10
        except InputError as error:
            if isinstance(error, BackendError) or bracket.rule.response is None:
                raise
            return f"Use its rule, as a better one is out of reach. {error}"
        else:
            reason = "The passes are not that accurate" if bracket.closed else "The search stalled"
            enough = max(bracket.tolerance, 2 * (bracket.upper - bracket.lower) * (not bracket.closed))
            return f"{reason}. Use its rule, or ask for a tolerance of {enough:.1g}."
