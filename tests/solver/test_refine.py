"""The loop that refines, on passes whose errors are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from oabench._solver.recursion import Outcome, refine
from oabench_backends.contract import Job
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import Schedule

JOB = Job(Schedule.of([2, 2]), Points([1], [1], [1]), tolerance=1e-3)


def refined(value, at_a_stage=lambda level: 0.0, floor=0.0):
    """The true value is 0."""
    levels = (SimpleNamespace(level=level, floor=floor) for level in range(99))
    return refine(
        JOB, levels, lambda one: Outcome([value(one.level)], np.array([[at_a_stage(one.level)]]), None)
    )


@pytest.mark.parametrize("ratio", [0.1, 0.5, 0.74])
def test_an_error_that_falls_slowly_is_covered(ratio):
    found = refined(lambda level: ratio**level)
    assert found.values[0] <= found.error <= JOB.tolerance


def test_an_error_that_no_refinement_shows_is_covered_by_the_floor():
    found = refined(lambda level: 4e-4 + 0.01**level, floor=4e-4)
    assert found.values[0] <= found.error <= JOB.tolerance


def test_errors_that_cancel_in_the_risk_are_seen_in_the_stages():
    found = refined(lambda level: 0.5 ** max(level, 1), at_a_stage=lambda level: 0.5**level)
    assert found.values[0] <= found.error <= JOB.tolerance
