"""The passes on counts. Those that sum over every count are exact, and are yielded twice to say so."""

from collections.abc import Generator
from typing import Any

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.resolution import MOST_MEMORY, MOST_WORK
from oabench_backends.contract import Job
from oabench_backends.errors import InputError
from oabench_backends.model.counts import Choices, CountSchedule, IndexSchedule, Limit, TwoCountSchedule
from oabench_backends.model.priors import Betas, Points, Rates

FINENESSES = (4, 8, 16, 32)  # nodes in a batch's standard deviation; the first is right to about 1e-9
MOST_NEWTON_STEPS = 100
TOO_LARGE = "The problem is too large. Use fewer batches, batches of less different sizes, or fewer rates."


def refinements(arithmetic: Arithmetic, job: Job) -> Generator[Any, Any, None]:
    if isinstance(job.schedule, IndexSchedule):
        yield from _newton_steps(arithmetic, job, job.schedule)
        return
    for fineness in FINENESSES:
        steps = (
            _one_arm(arithmetic, job, fineness)
            if isinstance(job.schedule, CountSchedule)
            else _two_arms(arithmetic, job)
        )
        first = fineness == FINENESSES[0]
        if steps.memory > MOST_MEMORY or steps.work * (4 if first and not steps.exact else 1) > MOST_WORK:
            if first:
                raise InputError(TOO_LARGE)
            return
        yield steps
        if steps.exact:
            yield steps
            return


def _newton_steps(arithmetic: Arithmetic, job: Job, schedule: IndexSchedule) -> Generator[Any, Any, None]:
    from oabench_backends.arrays.fast.counts.index import IndexBackward

    assert isinstance(job.prior, Betas)
    rates = schedule.start
    for _ in range(MOST_NEWTON_STEPS):
        steps = IndexBackward(arithmetic, schedule, job.prior, rates, job.tolerance)
        arithmetic.expect(steps.work, 2 * steps.work)
        rates = (yield steps).go


def _one_arm(arithmetic: Arithmetic, job: Job, fineness: float) -> Any:
    from oabench_backends.arrays.fast.counts.backward import CountBackward
    from oabench_backends.arrays.fast.counts.forward import CountForward

    assert isinstance(job.schedule, CountSchedule)
    if isinstance(job.prior, Betas | Rates):
        return CountBackward(arithmetic, job.schedule, job.prior, fineness)
    assert isinstance(job.prior, Points)
    limits = np.array([limit.x for limit in job.boundaries or () if isinstance(limit, Limit)])
    return CountForward(arithmetic, job.schedule, limits, np.array(job.prior.alpha, dtype=float), fineness)


def _two_arms(arithmetic: Arithmetic, job: Job) -> Any:
    from oabench_backends.arrays.fast.two_counts.backward import TwoCountBackward
    from oabench_backends.arrays.fast.two_counts.forward import TwoCountForward

    assert isinstance(job.schedule, TwoCountSchedule)
    if isinstance(job.prior, Betas):
        return TwoCountBackward(arithmetic, job.schedule, job.prior)
    assert isinstance(job.prior, Points)
    rule = [choices for choices in job.boundaries or () if isinstance(choices, Choices)]
    return TwoCountForward(arithmetic, rule, np.array([job.prior.alpha, job.prior.beta], dtype=float))
