"""Batches of one packet, which show no variance of their own."""

import numpy as np
import pytest
from scipy import stats

import oabench as oa
from reference import PRIORS

EFFECTS = oa.Atoms([{"effect": 2, "weight": 0.4}, {"effect": -2.5, "weight": 0.6}])


@pytest.mark.parametrize("packets", [[1, 1], [1, 1, 1], [1, 3, 1], [2, 1, 1]])
def test_a_conjugate_prior_agrees_with_mpmath(packets):
    problem = oa.Problem(packets=packets, prior=PRIORS["NIG2"], first_batch="forced", tolerance=1e-9)
    assert oa.cross_check(oa.solve(problem), "mpmath", digits=8).digits >= 8


@pytest.mark.parametrize("packets", [[1, 1], pytest.param([1, 1, 1], marks=pytest.mark.slow)])
def test_two_variances_agree_with_mpmath(packets):
    solution = oa.solve(oa.Problem(packets=packets, prior=PRIORS["B"], first_batch="forced"))
    check = oa.cross_check(solution, "mpmath", digits=5)
    assert abs(check.risk - solution.risk) <= solution.error + check.error


def test_a_rule_on_the_t_statistic_sees_only_the_first_packets_sign():
    solution = oa.solve(oa.Problem(packets=[1, 1], prior=EFFECTS, first_batch="forced"), tolerance=1e-8)
    wrong = stats.norm.cdf(-np.array([2, 2.5]) / 2**0.5)
    assert solution.risk == pytest.approx((0.6 * 2.5 + wrong @ [0.8, 1.5]) / 2, abs=1e-8)
    assert solution.rule.continues(1, [-0.01, 0.01], 0).tolist() == [False, True]


@pytest.mark.parametrize("prior", [EFFECTS, PRIORS["B"], PRIORS["paper"]])
def test_the_rules_mean_regret_is_the_risk(prior):
    solution = oa.solve(oa.Problem(batches=6, packets=1, prior=prior, first_batch="forced"), tolerance=1e-5)
    alpha, *beta, weight = np.array(prior.atoms).T
    regrets = oa.regret(solution.rule, alpha, beta[0] if beta else 1, tolerance=1e-5)
    assert regrets @ weight == pytest.approx(solution.risk, abs=2e-5)


def test_a_game_closes():
    ranges = oa.Parameters(beta=(0.7, 1))
    game = oa.minimax(oa.Problem(batches=5, packets=1, criterion="avoidable", parameters=ranges))
    alpha = np.linspace(-6, 6, 241)
    assert (oa.regret(game.rule, alpha, 1) - np.maximum(-alpha, 0) / 5).max() == pytest.approx(
        game.upper, abs=1e-3
    )


def test_what_needs_two_packets_says_so():
    with pytest.raises(oa.InputError, match="needs a t statistic"):
        oa.minimax(oa.Problem(batches=3, packets=1, criterion="avoidable"))
    with pytest.raises(oa.BackendError, match="does not offer batches of one packet"):
        oa.solve(oa.Problem(batches=3, packets=1, prior=PRIORS["B"]), quadrature="paper")
