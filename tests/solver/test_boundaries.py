"""The rules that users act on, held as tightly as the risks."""

import math

import numpy as np
import pytest
from attrs import astuple, evolve
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import oabench as oa
import strategies
from oabench_backends.arrays.fast.plane.unseen import _of_two_atoms
from oabench_backends.model.boundaries import Cone, Curve
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.priors import Points
from reference import PRIORS

B, C = PRIORS["B"], PRIORS["C"]


def advantage(problem, k, x, s):
    """log(loss of returning / loss of going on), by a fresh solve from the posterior."""
    alpha, beta, weight = np.array(problem.prior.atoms).T
    t, n = problem.schedule.elapsed[k], problem.schedule.used[k]
    weight = special.softmax(
        np.log(weight) - n / 2 * np.log(beta) - (s + (x - alpha * t) ** 2 / t) / (2 * beta)
    )
    alpha = alpha * math.sqrt(1 - t)
    stop, prior = weight @ np.maximum(alpha, 0), oa.Atoms(zip(alpha, beta, weight, strict=True))
    rest = oa.Problem(packets=problem.sizes[k:], prior=prior, first_batch="forced")
    return math.log(stop / oa.solve(rest, tolerance=1e-6 * stop).risk)


def test_a_curve_goes_on_in_straight_lines():
    curve = Curve((1.0, 2.0), 2, (0.2, -0.05, -0.4), (-0.3, -0.1))
    assert curve.threshold(np.array([0, 1, 2.25, 4, 14])) == pytest.approx(
        [0.5, 0.2, -0.05, -0.4, -1.4], abs=1e-15
    )


@given(
    st.one_of(strategies.problems(model, 2, 5) for model in ("several variances", "conjugate", "scale-free"))
)
def test_a_threshold_separates_the_actions(problem):
    rule, schedule = oa.solve(problem, tolerance=1e-4).rule, problem.schedule
    for k in range(1, problem.batches):
        t, q = schedule.elapsed[k], schedule.used[k] * np.geomspace(0.03, 30, 25)
        x = rule.threshold(k, q)
        possible = np.abs(x) < 0.999 * np.sqrt(t * q)
        beside = x[possible] + np.outer([-1e-8, 1e-8], np.sqrt(t * q[possible]))
        below, above = rule.continues(k, beside, q[possible] - beside**2 / t)
        assert above.all()
        assert not below.any()


@pytest.mark.parametrize(("stored", "held"), [(5.0, 0.0), (-5.0, -math.log(3))])
def test_a_bar_is_held_between_the_certain_actions(stored, held):
    odds, q = oa.solve(oa.Problem(batches=4, packets=3, prior=C)).rule.boundaries[0], np.array([0.5, 2, 9])
    x = evolve(odds, log_odds=(stored,) * len(odds.log_odds)).threshold(q)
    assert odds.mixture.log_odds(odds.t, odds.n, q, x) == pytest.approx(held, abs=1e-9)


@pytest.mark.parametrize(
    ("prior", "packets", "k", "tolerance", "within"),
    [
        (B, [5] * 5, 2, 1e-8, 2e-5),
        (C, [3] * 6, 2, 1e-8, 2e-5),
        (B, [4, 2, 30], 1, 1e-8, 2e-5),
        (B, [5] * 5, 2, 1e-4, 2e-4),
    ],
)
def test_the_bar_is_where_a_fresh_solve_puts_it(prior, packets, k, tolerance, within):
    problem = oa.Problem(packets=packets, prior=prior)
    rule, t = oa.solve(problem, tolerance=tolerance).rule, problem.schedule.elapsed[k]
    q = problem.schedule.used[k] * np.linspace(0.45, 1.1, 7)
    x = rule.threshold(k, q)
    found = [advantage(problem, k, *state) for state in zip(x, q - x**2 / t, strict=True) if state[1] > 0]
    assert len(found) > 3
    assert found == pytest.approx([0] * len(found), abs=within)


@pytest.mark.parametrize(
    ("prior", "packets"), [(C, [2, 3, 60]), (oa.Atoms([(0.5, 0.3, 0.3), (-0.5, 1, 0.7)]), [2, 3, 60])]
)
def test_states_with_no_deviations_take_the_better_action(prior, packets):
    """With two packets they are likely, and the boundary runs just below them."""
    problem = oa.Problem(packets=packets, prior=prior)
    x = np.linspace(-2.5, 2.5, 21) * math.sqrt(problem.schedule.elapsed[1])
    leads = np.array([advantage(problem, 1, income, 0) for income in x])
    clear = np.abs(leads) > 0.01
    assert (oa.solve(problem).rule.continues(1, x, 0) == (leads > 0))[clear].all()


def test_a_cone_far_from_the_prior_mean_is_the_same_on_mpmath():
    """Few packets and a vague prior put it where its slope is far from linear in the ratio."""
    problem = oa.Problem(
        packets=[2, 2, 30], prior=oa.NormalInverseGamma(mean=0.5, kappa=0.05, shape=1, scale=2)
    )
    fast, precise = (
        oa.solve(problem, backend=backend, tolerance=1e-6).rule.boundaries[0]
        for backend in ("numpy", "mpmath")
    )
    assert astuple(fast) == pytest.approx(astuple(precise), rel=1e-5)


@pytest.mark.parametrize("lead", [-1e-6, 1e-6])
def test_counts_that_are_nearly_tied_take_the_better_action(lead):
    """After one success in two plays the posterior mean is ½, and one play is left."""
    problem = oa.Problem(packets=[2, 1], outcome="bernoulli", baseline=0.5 - lead, prior=oa.Beta(1, 1))
    assert oa.solve(problem).rule.continues(1, 1) == (lead > 0)


@pytest.mark.parametrize("batches", [3, 6, 40])
@pytest.mark.parametrize("effect", [0.3, 2, 10])
def test_the_estimate_for_unseen_states_is_as_close_as_it_claims(batches, effect):
    atoms = [(effect, 1, 0.5), (-effect, 1, 0.5)]
    problem = oa.Problem(batches=batches, packets=4, prior=oa.Atoms(atoms))
    bars = 2 * effect * np.array(oa.solve(problem).rule.continue_above_x)
    mixture, k = Mixture(Points(*zip(*atoms, strict=True))), np.arange(1, batches)
    assert _of_two_atoms(mixture, problem.schedule, k, 4.0 * k) == pytest.approx(bars, abs=0.07)


def test_a_cone_after_one_packet_keeps_its_side():
    assert Cone.at_t_statistic(0.0, 0.25, 1) == Cone(0.0)
    assert Cone.at_t_statistic(-1e-9, 0.25, 1).slope == pytest.approx(-0.5)
    assert Cone(-0.3).no_deeper_than(18, 0.25, 1) == Cone(-0.3)
