"""Rules on counts: the rates and the counts that a user asks them about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oabench._arrays import broadcast
from oabench._errors import InputError
from oabench._problem.problem import Problem
from oabench_backends.model.counts import Choices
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
