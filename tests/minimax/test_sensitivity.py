"""The simulated curvature of the Bayes risk, against differences of exact passes."""

import numpy as np
import pytest

import oabench as oa
from oabench._minimax.curvature import Curvature
from oabench._minimax.iterate import Iterate, Strategies
from oabench._minimax.oracle import Oracle
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench._problem.settings import Settings, Solver

REGION = Region((-20, 20), (0.01, 1))
PRIOR = Prior(np.array([-2.5, 1.7, -2.0]), np.array([0.95, 0.9, 0.5]), np.array([0.59, 0.4, 0.01]))


def oracle_of(packets):
    problem = oa.Problem(packets=packets)
    solver = Solver.of(Settings(tolerance=1e-7), problem.units)
    return Oracle(solver, problem.schedule, forced=True, avoidable=False, scale_free=False)


@pytest.mark.parametrize("packets", [[3] * 10, [4, 10, 25, 60]], ids=["equal batches", "a ramp"])
def test_simulated_paths_foresee_how_the_rule_shifts(packets):
    oracle = oracle_of(packets)
    now = Iterate.of(oracle, REGION, Strategies.of(REGION, PRIOR, 0.0), 1e-7, None)
    matrix, roots = Curvature.simulated(now, oracle.schedule).matrix, np.sqrt(PRIOR.weights)[:, None]
    for unknown in np.ndindex(now.trying.shape):
        change = np.zeros(now.trying.shape)
        change[unknown] = 0.003
        measured = roots * Iterate.of(oracle, REGION, now.moved(change, 0.0), 1e-7, now).shift
        foreseen = (matrix @ (roots * change).ravel()).reshape(change.shape)
        assert 0.5 < foreseen[unknown] / measured[unknown] < 2
        assert np.vdot(measured, foreseen) > 0.9 * np.linalg.norm(measured) * np.linalg.norm(foreseen)


def test_a_secant_holds_in_absolute_weights_after_they_have_changed():
    oracle, change = oracle_of([4, 10, 25]), np.outer([0, 0, 1], [0.1, 0, 0])
    now = Iterate.of(oracle, REGION, Strategies.of(REGION, PRIOR, 0.0), 1e-7, None)
    later = Iterate.of(oracle, REGION, now.moved(change, 0.0), 1e-7, now)
    learnt = Curvature.simulated(now, oracle.schedule).updated(now, change, later.shift)
    matrix, roots = (
        Curvature.simulated(later, oracle.schedule, learnt).matrix,
        np.sqrt(later.strategies.weights),
    )
    foreseen = matrix @ (change * (PRIOR.weights / roots)[:, None]).ravel()
    assert foreseen == pytest.approx((later.shift * roots[:, None]).ravel())
