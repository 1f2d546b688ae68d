"""The splits of a plan with a control, and cutoffs that are safe at both boundaries."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from oabench._checks import finite, listed, whole
from oabench._decisions.design import CUTOFF_ERROR
from oabench._decisions.wording import typed_number
from oabench._errors import InputError
from oabench._output.text import counted
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule

# A game's worst prior has no huge effects, so it leaves early cutoffs loose. Holding both to this decides
# wrongly three times in a million a look. Five standard errors pass it from 50 items on.
WIDEST_CUTOFF = 4.5


def problem_of(sizes: Sequence[int], splits: Sequence[float], ship_from: int) -> Problem:
    return Problem(
        packets=tuple(sizes),
        incumbent="concurrent",
        split=tuple(splits),
        ship_from=ship_from,
        criterion="avoidable",
    )


def control_problem(sizes: Sequence[int], split: Any, ship_from: int | None) -> Problem:
    splits = _splits(0.5 if split is None else split, len(sizes) - 1)
    if ship_from is None:
        return problem_of(sizes, splits, splits.index(max(splits)) + 1)
    return problem_of(sizes, splits, whole("ship_from", ship_from, 1, len(splits)))


def cutoffs_of(rule: Rule, problem: Problem) -> dict[str, Any]:
    """With the problem's splits, as a plan's fields."""

    def safe(cutoff: float) -> float:
        if abs(cutoff) < CUTOFF_ERROR:
            return 0.0
        return round(min(max(cutoff, -WIDEST_CUTOFF), WIDEST_CUTOFF), 6)

    split, first = problem.split, problem.ship_from
    assert rule.continue_above_z
    assert rule.ship_above_z
    assert first
    return {
        "splits": listed(split) or [split] * len(rule.boundaries),
        "continue_above_z": list(map(safe, rule.continue_above_z)),
        "ship_above_z": [*[math.inf] * (first - 1), *map(safe, rule.ship_above_z[first - 1 :])],
    }


def _splits(given: float | str | Iterable[float | str], looks: int) -> list[float]:
    """One for all looks, or one for each. A last split of 100% only says what shipping does."""
    splits = list(map(_split, given.split(",") if isinstance(given, str) else listed(given) or [given]))
    if len(splits) == looks + 1 and splits[-1] == 1:
        splits.pop()
    if not all(0 < split < 1 for split in splits):
        raise InputError(
            "A split is the challenger's share of a batch, above 0% and below 100%, such as 50% or 0.5; "
            f"not {given}."
        )
    if len(splits) not in (1, looks):
        raise InputError(
            f"There are {len(splits)} splits for {counted(looks, 'look')}. Give one split, or one for the "
            "batch before each look: the last batch goes whole to one arm."
        )
    return splits * (looks // len(splits))


def _split(given: Any) -> float:
    if not isinstance(given, str):
        return finite("A split", given)
    refusal = f"A split is the challenger's share, such as 50% or 0.5, and {given!r} is not."
    number, is_percentage = typed_number(given, refusal)
    return number / 100 if is_percentage else number
