"""What a cell can run. A job checks its keys at once, and returns the work, which gives the cell's rows."""

from collections.abc import Callable, Collection, Mapping
from time import process_time
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from attrs import fields

import oabench as oa
from oabench._checks import known_keys, one_of, positive, whole
from oabench._errors import InputError, ToleranceError
from oabench._problem.file import problem_from_dict
from oabench._sweep.version import UNRECORDED, this_version
from oabench.policies import NAMED, Policy

if TYPE_CHECKING:
    from oabench import Game

Row = dict[str, Any]
Work = Callable[[], list[Row]]

# The least problem that can hold a Bernoulli arm's prior, so that it is read as a problem file's is.
ONE_RATE = {"batches": 1, "packets": 1, "outcome": "bernoulli", "baseline": 0.5}
DEATH = "The worker died each time it ran this cell. It may have run out of memory."


class Outcome(NamedTuple):
    rows: list[Row]
    failure: str | None
    seconds: float | None
    oabench: str = UNRECORDED

    @classmethod
    def failed(cls, message: str) -> Self:
        return cls([], message, None, this_version())


def run_cell(job: str, settings: dict[str, Any]) -> Outcome:
    start, rows, failure = process_time(), [], None
    try:
        rows = JOBS[job](settings)()
    except (InputError, ToleranceError) as error:
        failure = str(error)
        if isinstance(error, oa.BracketError):
            rows = _game_rows(error.game)
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"
    return Outcome(rows, failure, round(process_time() - start, 4), this_version())


def _solve(settings: dict[str, Any]) -> Work:
    problem = problem_from_dict(settings)
    if problem.prior is None:
        raise InputError('job = "solve" needs a prior. Add [prior], or use "minimax", which needs none.')

    def work() -> list[Row]:
        solution = oa.solve(problem)
        risk = float(solution.risk) if isinstance(solution.risk, float) else str(solution.risk)
        error = None if solution.error is None else float(solution.error)
        return [{"risk": risk, "error": error, "skip_probability": float(solution.rule.skip_probability)}]

    return work


def _minimax(settings: dict[str, Any]) -> Work:
    keys = dict(settings)
    time_limit = positive("time_limit", keys.pop("time_limit")) if "time_limit" in keys else None
    problem = problem_from_dict(keys)
    return lambda: _game_rows(oa.minimax(problem, time_limit=time_limit))


def _game_rows(game: "Game") -> list[Row]:
    numbers = {"lower": game.lower, "upper": game.upper, "skip_probability": game.rule.skip_probability}
    atoms = [list(map(float, atom)) for atom in game.worst_prior]
    return [{key: float(value) for key, value in numbers.items()} | {"worst_prior": atoms}]


def _index(settings: dict[str, Any]) -> Work:
    if "prior" in settings:
        needed, optional = ["prior"], ["successes", "failures"]
    else:
        needed, optional = ["observed"], ["known_variance"]
    _check_keys("index", settings, needed, [*optional, "horizon", "discount", "tolerance", "backend"])
    arguments = dict(settings)
    if "prior" in settings:
        arguments["prior"] = problem_from_dict(ONE_RATE | {"prior": settings["prior"]}).prior
        for key in settings.keys() & optional:
            whole(key, settings[key], 0)

    def work() -> list[Row]:
        index = oa.index(**arguments)
        return [{"value": float(index.value), "error": float(index.error)}]

    return work


def _simulate(settings: dict[str, Any]) -> Work:
    optional = ["runs", "seed", "sds", "batches", "checkpoints", "quantiles"]
    horizon = "batches" if "plays" not in settings and "batches" in settings else "plays"
    _check_keys("simulate", settings, ["arms", "policy", horizon], optional)
    # A drawn seed would make a resumed table differ from an unbroken one.
    arguments = {"checkpoints": [], "seed": 0, **settings, "policy": _policy(settings["policy"])}

    def work() -> list[Row]:
        rows = oa.simulate(**arguments, threads=1).rows()
        if "checkpoints" in settings:
            return [{"checkpoint": row["plays"]} | row | {"plays": rows[-1]["plays"]} for row in rows]
        return rows

    return work


def _policy(given: Any) -> Policy:
    table = dict(given) if isinstance(given, Mapping) else {"name": given}
    kind = NAMED[one_of("policy's name", table.pop("name", None), NAMED)]
    needed = kind._needed()
    optional = ["name", *(own.name for own in fields(kind) if own.name not in needed)]
    _check_keys(f'policy = {{ name = "{kind.NAME}" }}', table, needed, optional)
    return kind(**table)


def _check_keys(where: str, keys: Collection[str], needed: list[str], optional: list[str]) -> None:
    known_keys(where, keys, needed + optional)
    if missing := [key for key in needed if key not in keys]:
        raise InputError(f"{where} needs {' and '.join(missing)}.")


JOBS: dict[str, Callable[[dict[str, Any]], Work]] = {
    "solve": _solve,
    "minimax": _minimax,
    "index": _index,
    "simulate": _simulate,
}
