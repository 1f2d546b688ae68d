"""Rules on counts: the checks of their arguments, and their stored form."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oabench._arrays import broadcast
from oabench._checks import finite, listed
from oabench._errors import InputError
from oabench._output.text import counted
from oabench._problem.problem import Problem
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.counts import LIMITS, Choices, CountSchedule, Limit, TwoCountSchedule, row_count
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats


def second_rates(problem: Problem, first: ArrayLike, second: ArrayLike | None) -> Any:
    """For a regret's points: the baseline, or the second arm's rates."""
    if problem.baseline is not None and second is not None:
        raise InputError("Against a known rate, give the challenger's rates alone: regret(rule, rates).")
    if problem.baseline is None and second is None:
        raise InputError("Give the rates of both arms: regret(rule, rate_1, rate_2).")
    found: Any = problem.baseline if second is None else second
    for rates in broadcast(rate=first, second_rate=found):
        if (outside := (rates < 0) | (rates > 1)).any():
            raise InputError(f"A rate must be from 0 to 1, not {rates[outside][0]:g}.")
    return found


def limits_for(problem: Problem, given: Iterable[float]) -> list[Limit]:
    if not (isinstance(problem, Problem) and isinstance(problem.schedule, CountSchedule)):
        raise InputError('Limits need a Problem with outcome = "bernoulli" and a baseline.')
    values = listed(given)
    if values is None or len(values) != problem.batches - 1:
        raise InputError(
            f"continue_above must list {counted(problem.batches - 1, 'limit')}: one for each look."
        )
    return [
        Limit(
            min(max(value if value in (-np.inf, np.inf) else finite("continue_above", value), -1.0), float(n))
        )
        for value, n in zip(values, problem.schedule.used[1:], strict=True)
    ]


def check_counts(successes: Floats, plays: Floats | int) -> None:
    if ((successes < 0) | (successes > plays) | (successes % 1 != 0) | (plays % 1 != 0)).any():
        raise InputError(
            "Successes must be whole numbers, from 0 to the number of items that the arm has had."
        )


def chance_of_first(rule: Sequence[Choices], *counts: ArrayLike) -> Floats:
    names = ("successes_1", "plays_1", "successes_2", "plays_2")
    first, plays, second, others = broadcast(**dict(zip(names, counts, strict=True)))
    check_counts(first, plays)
    check_counts(second, others)
    stage, found = plays + others, np.full(plays.shape, rule[0].opening)
    if (stage > len(rule)).any():
        raise InputError(
            f"The rule has {len(rule) + 1:,} plays, so the arms may have had {len(rule):,} at most."
        )
    for k in np.unique(stage[stage > 0]).astype(int):
        now = stage == k
        found[now] = rule[k - 1].chance(*(column[now].astype(int) for column in (plays, first, second)))
    return found[()]


def limit_gap(schedule: Schedule, one: Sequence[Boundary], other: Sequence[Boundary], reach: float) -> float:
    """Between two rules, in standard deviations of the successes; for one arm, within `reach` of those."""
    gaps, rate = [0.0], float(schedule.baseline) if isinstance(schedule, CountSchedule) else 0.5
    for n, *pair in zip(schedule.used[1:], one, other, strict=True):
        sd = np.sqrt(n * rate * (1 - rate))
        match pair:
            case Limit(first), Limit(second):
                gaps.append(
                    np.ptp(np.clip(np.array([first, second]) - n * rate, -reach * sd, reach * sd)) / sd
                )
            case Choices() as first, Choices() as second:
                gaps.append(np.abs(first.limits / 2 - second.limits / 2).max() / sd)
    return float(max(gaps))


def choices_to_dict(choices: Choices) -> dict[str, Any]:
    """A limit differs little from the one before it, so their differences pack well."""
    by_half = choices.limits.reshape(-1, choices.halves).T
    steps = np.ascontiguousarray(np.diff(by_half, prepend=LIMITS.type(0)), LIMITS)
    packed = zlib.compress(steps.view(np.uint8).reshape(-1, LIMITS.itemsize).T.tobytes(), 4)
    opening = {} if choices.opening is None else {"opening": choices.opening}
    return {"kind": "choices", **opening, "limits": base64.b64encode(packed).decode()}


def choices_from_dict(stored: dict[Any, Any], schedule: TwoCountSchedule, k: int) -> Choices | None:
    """None if it is damaged."""
    size, unpacker = row_count(k, schedule.halves) * LIMITS.itemsize, zlib.decompressobj()
    try:
        planes = unpacker.decompress(base64.b64decode(stored["limits"], validate=True), size + 1)
    except (KeyError, TypeError, ValueError, zlib.error):
        return None
    openings = [None] if k > 1 else [0.5] if schedule.halves == 1 else [0, 0.5, 1]
    if (
        not (unpacker.eof and len(planes) == size and len(stored) == 1 + (k == 1))
        or stored.get("opening") not in openings
    ):
        return None
    steps = np.frombuffer(planes, np.uint8).reshape(LIMITS.itemsize, -1).T.copy().view(LIMITS)
    limits = np.cumsum(steps.reshape(schedule.halves, -1), axis=1).astype(LIMITS)
    return Choices(k, stored.get("opening"), limits.T.tobytes())
