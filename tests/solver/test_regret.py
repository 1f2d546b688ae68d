"""The regret of stored rules and of users' functions."""

import math
import re

import numpy as np
import pytest
from attrs import evolve
from scipy import special, stats

import oabench as oa
import raw_packets
from oabench_backends.arrays.fast import resolution
from oabench_backends.arrays.fast.plane import halving
from reference import GSDESIGN, PAPER_ALPHA, PAPER_REGRETS, PRIORS, problem

SMALL = oa.Problem(packets=[3, 4, 6])


@pytest.fixture(scope="module")
def paper_rule():
    return oa.solve(problem("paper"), tolerance=1e-9).rule


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize("beta", PAPER_REGRETS)
def test_the_papers_curves(paper_rule, beta, reduce):
    found = oa.regret(paper_rule, PAPER_ALPHA, beta, reduce=reduce)
    assert found == pytest.approx(PAPER_REGRETS[beta], abs=1e-6)


def test_the_papers_worst_regret(paper_rule):
    found = oa.profile(paper_rule, np.linspace(-5, 5, 10_001), [[0.7], [0.85], [1]])
    worst = found.regret.argmax()
    assert found.regret.max() == pytest.approx(0.488962, abs=1e-6)
    assert (found.alpha.flat[worst], found.beta.flat[worst]) == pytest.approx((2.0186, 1), abs=1e-3)


def test_a_futility_boundary_as_in_gsdesign():
    rule = oa.Rule.from_function(problem(None), lambda k, x, s: x / math.sqrt(k / 12) >= -1)
    assert oa.regret(rule, list(GSDESIGN), 1) == pytest.approx(list(GSDESIGN.values()), abs=2e-6)


RULES = {
    "two variances": lambda: oa.solve(problem("B")).rule,
    "a steep boundary": lambda: oa.solve(problem("C", 5), tolerance=1e-4).rule,
    "conjugate": lambda: oa.solve(problem("NIG2", None, [2, 5, 20])).rule,
    "randomised": lambda: oa.Rule.from_function(SMALL, lambda k, x, s: special.expit(4 * x + k - s / 4), 0.3),
    "for single numbers": lambda: oa.Rule.from_function(SMALL, lambda k, x, s: abs(x) < 0.4 or s > 4 * k),
}


@pytest.mark.parametrize("name", RULES)
def test_rules_that_use_s_against_raw_packets(name):
    rule, points = RULES[name](), [(-2, 0.5), (1, 0.4), (1.5, 1)]
    found = oa.profile(rule, *zip(*points, strict=True), tolerance=1e-3)
    for (alpha, beta), regret, chances in zip(points, found.regret, found.stop_chance, strict=True):
        mean, standard_error = raw_packets.regret(rule, alpha, beta, runs=30_000)
        assert abs(regret - mean) < 4 * standard_error + found.error
        counts = np.bincount(raw_packets.play(rule, alpha, beta, runs=10_000), minlength=len(chances))
        expected = [rule.skip_probability, *(1 - rule.skip_probability) * counts[1 : len(chances)] / 10_000]
        assert chances == pytest.approx(expected, abs=0.02)


def test_a_t_test_follows_the_noncentral_t():
    t, alpha, beta = 0.25, np.array([-3, -0.5, 2]), np.array([1, 0.3, 4])
    rule = oa.Rule.from_function(oa.Problem(packets=[4, 12]), lambda k, x, s: x > -0.7 * np.sqrt(t * s / 3))
    share = t + (1 - t) * stats.nct.sf(-0.7, 3, alpha * np.sqrt(t / beta))
    found = oa.profile(rule, alpha, beta)
    assert found.error <= 1e-6
    assert found.regret == pytest.approx(np.maximum(alpha, 0) - alpha * share, abs=found.error)
    assert found.challenger_share == pytest.approx(share, abs=found.error)


def test_a_coin_has_a_closed_form():
    rule = oa.Rule.from_function(oa.Problem(batches=4, packets=3), lambda k, x, s: 0.5, skip_probability=0.2)
    share = 0.8 * (1 + 1 / 2 + 1 / 4 + 1 / 8) / 4
    assert oa.regret(rule, [2, -3], 1) == pytest.approx([2 * (1 - share), 3 * share], abs=1e-6)


@pytest.mark.parametrize("prior", ["paper", "B", "NIG1"])
def test_effects_and_variances_far_from_the_prior(prior):
    rule = oa.solve(problem(prior)).rule
    assert oa.regret(rule, [0, 1e3, -1e3], 1) == pytest.approx([0, 0, 1e3 / 12], abs=1e-6)
    for alpha, beta in [(-1, 1e-3), (1, 1e4)]:
        mean, standard_error = raw_packets.regret(rule, alpha, beta, runs=10_000)
        assert abs(oa.regret(rule, alpha, beta, tolerance=1e-4) - mean) < 4 * standard_error + 1e-4


def test_arguments_broadcast(paper_rule):
    found = oa.profile(paper_rule, [-1, 0, 1], [[0.7], [1]])
    assert (found.regret.shape, found.stop_chance.shape) == ((2, 3), (2, 3, 12))
    assert oa.regret(paper_rule, 1, 0.7).shape == ()
    assert oa.regret(paper_rule, 1, 0.7) == pytest.approx(found.regret[0, 2], abs=2e-6)


def test_one_batch():
    rule = oa.solve(problem("paper", 1, first_batch="forced")).rule
    assert oa.regret(rule, [2, -3], 1).tolist() == [0, 3]


def test_a_function_sees_usual_units():
    usual = evolve(SMALL, packet_size=100, parameters=oa.Parameters(variance=(1, 4)))
    income = math.sqrt(4 * 1300)
    ours = oa.Rule.from_function(usual, lambda k, x, s: x / income > -0.1 * np.sqrt(s / 400))
    plain = oa.Rule.from_function(SMALL, lambda k, x, s: x > -0.1 * np.sqrt(s))
    found = oa.regret(ours, 1.5 * income / 1300, 3, tolerance=1e-5)
    assert found == pytest.approx(income * oa.regret(plain, 1.5, 0.75, tolerance=1e-5), abs=2e-5 * income)


def test_a_rule_that_changes_too_often_is_refused():
    rule = oa.Rule.from_function(oa.Problem(batches=2, packets=5), lambda k, x, s: np.sin(1e5 * s) > 0)
    with pytest.raises(oa.ToleranceError, match="changes too often"):
        oa.regret(rule, 1, 1)


@pytest.mark.parametrize(
    ("module", "limit", "most"), [(halving, "MOST_PANELS", 60), (resolution, "MOST_MEMORY", 8e6)]
)
def test_a_mesh_past_a_limit_names_the_error_that_coarser_ones_reached(monkeypatch, module, limit, most):
    prior = oa.Atoms([(6.92, 0.522, 0.69), (-3.42, 1, 0.31)])
    rule = oa.solve(oa.Problem(packets=[30, 2, 200], prior=prior, first_batch="forced")).rule
    monkeypatch.setattr(module, limit, most)
    with pytest.raises(oa.ToleranceError, match="could be brought to") as refusal:
        oa.profile(rule, 3.5, 0.96, tolerance=1e-7)
    assert 1e-7 < float(re.search(r"brought to (\S+)", str(refusal.value))[1]) < 1e-3


def test_a_tolerance_out_of_reach_is_an_error(paper_rule):
    with pytest.raises(oa.ToleranceError):
        oa.regret(paper_rule, 1, 1, tolerance=1e-18)


@pytest.mark.parametrize(
    ("alpha", "beta", "message"),
    [
        (1, 0, "beta must be above 0"),
        (math.nan, 1, "alpha must be finite"),
        (1, math.inf, "beta must be finite"),
        ("big", 1, "must be numbers"),
        ([1, 2], [1, 2, 3], "broadcast"),
        ([], 1, "number of points"),
        (np.zeros((2000, 1)), np.ones(2000), "number of points"),
    ],
)
def test_bad_points(paper_rule, alpha, beta, message):
    with pytest.raises(oa.InputError, match=message):
        oa.regret(paper_rule, alpha, beta)


@pytest.mark.parametrize("answer", [2, -0.1, math.nan, None, "go", [1, 0]], ids=str)
def test_a_function_must_return_a_chance(answer):
    with pytest.raises(oa.InputError, match=r"chance from 0 to 1|one number"):
        oa.regret(oa.Rule.from_function(SMALL, lambda k, x, s: answer), 1, 1)


def test_a_solution_is_not_a_rule():
    with pytest.raises(oa.InputError, match=r"\.rule"):
        oa.regret(oa.solve(problem(PRIORS["paper"])), 1, 1)


def test_chances_are_accurate_where_no_effect_is_at_stake():
    rule = oa.Rule.from_cutoffs(oa.Problem(batches=3, packets=5), [0, 0])
    assert oa.profile(rule, 0, 1, tolerance=1e-10).stop_chance == pytest.approx([0, 1 / 2, 1 / 8], abs=1e-10)
