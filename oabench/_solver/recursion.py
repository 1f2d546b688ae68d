"""The three loops behind every result. A backend supplies only the steps."""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from attrs import frozen

from oabench._errors import ToleranceError
from oabench_backends.contract import Backward, Forward, Job, Number, Pass
from oabench_backends.errors import memory_explained
from oabench_backends.model.schedule import Course, Schedule
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

Extra = TypeVar("Extra")
Steps = TypeVar("Steps", bound=Backward | Forward)
SAFETY = 3  # times the change between two refinements, for an error
FASTEST_FALL = 4  # that is believed of an erratic error, from one refinement to the next


@memory_explained()
def backward(steps: Backward, stages: int) -> Pass:
    """Theorems 1 and 2, (21) and (22); in the job of a regret, Theorems 3 and 4, (30) and (31)."""
    crossings = []
    stop, go = steps.losses(stages - 1)
    for k in tracked(range(stages - 1, 0, -1), "Stages"):
        crossings.append(steps.crossing(k, stop, go))
        future = steps.pull(k, crossings[-1], stop, go)
        stop, batch = steps.losses(k - 1)
        go = batch + future
    return Pass(steps, steps.risk(stop), steps.risk(go), crossings[::-1])


@memory_explained()
def forward(steps: Forward, schedule: Schedule, effects: Floats) -> Course:
    """The transpose of (31): how the job's rule fares at each of its points, which have these `effects`."""
    kept, tallies = None, []
    for k in tracked(range(1, len(schedule)), "Stages"):
        kept, tally = steps.push(k, kept)
        tallies.append(tally)
    return schedule.course(effects, steps.chances(tallies) if tallies else np.empty((0, len(effects))))


@frozen(eq=False)
class Outcome(Generic[Extra]):
    """Of one pass. `by_stage` has more numbers to compare, a row a stage. `extra` guides the next pass."""

    values: Sequence[Number] | Floats
    by_stage: Floats
    extra: Extra

    @staticmethod
    def of(found: Pass, values: Sequence[Number]) -> "Outcome[Pass]":
        return Outcome(values, found.steps.stage_risks(found.crossings), found)


@frozen
class Estimate(Generic[Extra]):
    values: Sequence[Number] | Floats
    error: float | None  # of each value; None on a user's grid that could not be made finer
    extra: Extra


def refine(
    job: Job,
    refinements: Generator[Steps, Any, None],
    evaluate: Callable[[Steps], Outcome[Extra]],
    erratic: bool = False,
) -> Estimate[Extra]:
    """Evaluates ever finer steps until two agree within the tolerance. A user's grid is only compared.

    If errors are `erratic`, two may agree by luck, so the change before theirs counts too.
    """
    coarse, error, before, change = None, None, None, math.inf
    while steps := _finer(refinements, coarse):
        fine = coarse if coarse and steps is before else evaluate(steps)
        values, before = fine.values, steps
        allowed = job.tolerance
        if job.digits:  # they are relative to the risk that counts
            allowed *= float(values[-1] if job.forced else min(values)) / 2
        if not (job.grid or job.digits) and steps.floor > allowed:
            error = steps.floor
            break
        if coarse is not None:
            earlier, change = change, _error(coarse, fine)
            if job.grid:
                return Estimate(coarse.values, change + float(steps.floor), coarse.extra)
            error = max(change, earlier / FASTEST_FALL if erratic else 0) + float(steps.floor)
            if error <= allowed:
                # No tolerance could hold the rounding of a huge result, but the error must.
                size = float(np.abs(values).max()) if isinstance(values[0], float) else 0.0
                return Estimate(values, error + job.schedule.rounding * size, fine.extra)
        coarse = fine
    if job.grid and coarse:
        return Estimate(coarse.values, None, coarse.extra)
    reached = f"be brought to {error:.1e} only" if error and error < math.inf else "not be estimated"
    remedy = (
        "fewer digits" if job.digits else "a looser tolerance, or use the backend 'mpmath' on few batches"
    )
    raise ToleranceError(
        f"The tolerance {job.tolerance:.1e} was not met. The error could {reached}. Ask for {remedy}."
    )


def _finer(refinements: Generator[Steps, Any, None], coarse: Outcome[Any] | None) -> Steps | None:
    try:
        return refinements.send(coarse.extra if coarse else None)
    except StopIteration:
        return None


def _error(coarse: Outcome[Any], fine: Outcome[Any]) -> float:
    changes = np.subtract(fine.values, coarse.values), fine.by_stage - coarse.by_stage
    return SAFETY * float(np.max([float(np.abs(change).max(initial=0)) for change in changes]))
