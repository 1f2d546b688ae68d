"""The forward pass of a concurrent control."""

import numpy as np

import oabench as oa
from oabench._solver.recursion import forward
from oabench_backends import numpy
from oabench_backends.contract import Job
from oabench_backends.model.priors import Points


def test_a_pass_that_drops_settled_effects_can_be_run_again():
    problem = oa.Problem(packets=[10, 10, 30, 50, 100], incumbent="concurrent", prior=oa.Normal(0, 3))
    effects = np.array([-400.0, -60, -2, 1, 70, 500])
    points = Points(effects.tolist(), [1.0] * 6, [1.0] * 6)
    job = Job(problem.schedule, points, 1e-6, oa.solve(problem).rule.boundaries)
    steps = next(numpy.backend().quadratures["fast"].forward(job))
    first, again = (forward(steps, problem.schedule, effects) for _ in range(2))
    assert np.array_equal(first.astray, again.astray)
    assert np.allclose(first.stopped_by[[0, -1], -1], [1, 0])
