"""Bernoulli arms, over every state: the passes that a job needs, and their limits."""

import math
from collections.abc import Generator
from typing import Any

from oabench_backends.contract import Job, Pass
from oabench_backends.errors import InputError
from oabench_backends.model.counts import CountSchedule, IndexSchedule
from oabench_backends.model.priors import Betas
from oabench_backends.mpmath.counts.index import RateIndices
from oabench_backends.mpmath.counts.one_arm import OneArm
from oabench_backends.mpmath.counts.rational import GUARD_DIGITS
from oabench_backends.mpmath.counts.two_arms import TwoArms

MOST_ITEMS, MOST_PLAYS, MOST_INDEX_STATES = 1000, 150, 10**5
MOST_PRIOR_COUNT = 2000
MOST_DIGITS = 290


def refinements(job: Job) -> Generator[Any, Pass, None]:
    schedule = job.schedule
    if isinstance(schedule, IndexSchedule):
        assert isinstance(job.prior, Betas)
        _check_size(len(schedule) ** 2 * len(job.prior.a) // 2, MOST_INDEX_STATES, "states of indices")
        rates = schedule.start
        while True:
            rates = (yield RateIndices(schedule, job.prior, rates)).go
    if one_arm := isinstance(schedule, CountSchedule):
        _check_size(sum(schedule.packets), MOST_ITEMS, "items")
    else:
        _check_size(sum(schedule.packets), MOST_PLAYS, "plays")
    if isinstance(job.prior, Betas):
        _check_size(math.ceil(max(*job.prior.a, *job.prior.b)), MOST_PRIOR_COUNT, "outcomes in a beta prior")
    digits = GUARD_DIGITS + math.ceil(max(-math.log10(job.tolerance), 0))
    for working in sorted({min(digits * 4**attempt, MOST_DIGITS) for attempt in range(3)}):
        steps = (OneArm if one_arm else TwoArms)(job, working)
        yield steps
        yield steps  # again, to say that its error is its floor


def _check_size(size: int, most: int, unit: str) -> None:
    if size > most:
        raise InputError(
            f"{size:,} {unit} are out of reach for mpmath, which takes {most:,}. Use the backend 'numpy'."
        )
