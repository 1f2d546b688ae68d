"""Bayes risks and rules."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

import oabench as oa
import raw_packets
from reference import BAYES, PAPER_THRESHOLDS, PRIORS, problem

PAPER_RISK = BAYES[0][4]


def opposed(effect, good_variance=1, bad_variance=1):
    return oa.Atoms([(effect, good_variance, 0.5), (-effect, bad_variance, 0.5)])


def assert_meets(stated, risk, within=1e-15, tolerance=1e-6, **settings):
    solution = oa.solve(stated, tolerance=tolerance, **settings)
    assert abs(solution.risk - risk) <= solution.error + within
    assert solution.error <= tolerance * stated.units.income
    return solution


@pytest.mark.parametrize(("prior", "batches", "packets", "first_batch", "risk", "within"), BAYES)
def test_reference_risks(prior, batches, packets, first_batch, risk, within):
    stated = problem(prior, batches, packets, first_batch=first_batch)
    for tolerance in (1e-3, max(1e-6, within), *([] if prior in "BC" else [1e-9])):
        assert_meets(stated, risk, within + 2e-16, tolerance)


def test_a_long_conjugate_problem_against_its_rule_played_out():
    """The losses are averaged over the posterior, which cuts the noise to a third."""
    solution = oa.solve(problem("NIG1", 100, 50), tolerance=1e-8)
    rng, runs = np.random.default_rng(0), 30_000
    beta = 2 / rng.gamma(3, size=runs)
    alpha, going = rng.normal(0, np.sqrt(beta / 0.25)), np.arange(runs)
    x, q, losses = np.zeros((3, runs))
    for k in range(100):
        kappa, dof = 0.25 + k / 100, 6 + 50 * k
        mean, sd = x / kappa, np.sqrt((4 + q - x**2 / kappa) / dof / kappa)
        z = mean / sd
        gain = mean * special.stdtr(dof, z) + sd * (dof + z**2) / (dof - 1) * stats.t.pdf(z, dof)
        on = solution.rule.continues(k, x, q - x**2 * 100 / k) if k else np.ones(runs, dtype=bool)
        losses[going] += np.where(on, (gain - mean) / 100, gain * (1 - k / 100))
        going, alpha, beta, x, q = going[on], alpha[on], beta[on], x[on], q[on]
        y = rng.normal(alpha / 100, np.sqrt(beta / 100))
        x, q = x + y, q + 100 * y**2 + beta * rng.chisquare(49, len(beta))
    assert abs(solution.risk - losses.mean()) < 4 * losses.std() / math.sqrt(runs) < 0.004
    assert solution.risk < 0.2562917505  # of 50 batches of 10, which this schedule can imitate
    assert solution.risk == pytest.approx(0.2537994727, abs=solution.error + 1e-10)  # oabench's own figure


def test_the_papers_thresholds():
    rule = oa.solve(problem("paper"), tolerance=1e-9).rule
    assert rule.continue_above_x == pytest.approx(PAPER_THRESHOLDS, abs=1e-6)
    assert rule.skip_probability == 0


def test_the_full_state_reproduces_the_papers_example():
    rule = assert_meets(problem("paper", reduce=False), PAPER_RISK).rule
    for k, x in enumerate(PAPER_THRESHOLDS, start=1):
        assert rule.continues(k, [x - 1e-3, x + 1e-3], 5 * k).tolist() == [False, True]


def test_usual_units_give_risks_and_thresholds_in_income():
    atoms = [{"mean": 0.0875, "variance": 9, "weight": 0.16}, {"mean": -0.125, "variance": 9, "weight": 0.84}]
    stated = problem(oa.Atoms(atoms), packet_size=240)
    rule = assert_meets(stated, 360 * PAPER_RISK, 1e-12, 1e-9).rule
    assert rule.continue_above_x == pytest.approx(360 * np.array(PAPER_THRESHOLDS), abs=360e-6)


@pytest.mark.parametrize(("first_batch", "skip"), [("optional", 1), ("forced", 0)])
def test_a_poor_challenger_is_tried_only_if_forced(first_batch, skip):
    assert oa.solve(problem("paper", 3, first_batch=first_batch)).rule.skip_probability == skip


@pytest.mark.parametrize(
    ("prior", "stop", "go"), [("paper", 0.56, 4.2), ("B", 0.7, 1.5), ("NIG1", 0.75, 0.75)]
)
def test_one_batch_teaches_nothing(prior, stop, go):
    assert_meets(problem(prior, 1), stop)
    assert assert_meets(problem(prior, 1, first_batch="forced"), go).rule.boundaries == ()


@pytest.mark.parametrize("packets", [[2, 2], [3, 997], [10**6, 2], [2, 10**8]])
@pytest.mark.parametrize("effect", [1e-6, 1, 30])
def test_two_batches_have_a_closed_form(packets, effect):
    t = packets[0] / sum(packets)
    risk = effect * (t / 2 + (1 - t) * special.ndtr(-effect * math.sqrt(t)))
    assert_meets(problem(opposed(effect), None, packets, first_batch="forced"), risk, 1e-14, 1e-9)


@pytest.mark.parametrize(
    ("atoms", "first_batch", "risk", "goes_on"),
    [
        ([(1, 1, 0.5), (2, 0.5, 0.5)], "optional", 0, True),
        ([(0, 1, 0.5), (2, 0.5, 0.5), (-1, 1, 0)], "optional", 0, True),
        ([(-1, 1, 0.5), (-2, 0.5, 0.5)], "optional", 0, False),
        ([(-1, 1, 0.5), (-2, 0.5, 0.5)], "forced", 1.5 / 12, False),
        ([(0, 1, 1)], "forced", 0, False),
    ],
)
def test_priors_of_one_sign(atoms, first_batch, risk, goes_on):
    rule = assert_meets(problem(oa.Atoms(atoms), first_batch=first_batch), risk).rule
    assert rule.continues(3, [-1e9, 1e9], 10).tolist() == [goes_on] * 2


def test_an_atom_of_no_effect_only_dilutes_the_risk():
    halved = [(alpha, beta, weight / 2) for alpha, beta, weight in PRIORS["B"]]
    assert_meets(problem(oa.Atoms([*halved, (0, 3, 0.5)])), 0.345314475 / 2, 3e-9)


def test_a_risk_is_never_negative():
    assert 0 <= oa.solve(problem(oa.Atoms([(-2, 1, 1e-30), (1, 0.5, 1)]))).risk < 1e-29


@pytest.mark.parametrize("scale", [1e-20, 1e-6, 1e3, 1e20])
def test_the_risk_scales_with_the_sd(scale):
    atoms = oa.Atoms([(alpha * scale, beta * scale**2, weight) for alpha, beta, weight in PRIORS["B"]])
    assert_meets(problem(atoms), 0.345314475 * scale, 3e-9 * scale, 1e-6 * scale)


@pytest.mark.parametrize(
    ("prior", "packets", "effect"),
    [
        (opposed(1e3), 5, 1e3),
        (opposed(1e3, 1, 0.5), 5, 1e3),
        (opposed(1, 1e-50, 2e-50), 5, 1),
        ("C", 2000, 1.5),
    ],
)
def test_when_the_first_batch_reveals_all_only_it_costs(prior, packets, effect):
    assert_meets(problem(prior, 12, packets), effect / 24, 1e-13)


def test_a_hundred_million_packets_reveal_the_variance():
    risk = 0
    for variance in (1, 0.5):
        known = [(alpha, beta, 2 * weight) for alpha, beta, weight in PRIORS["B"] if beta == variance]
        risk += oa.solve(problem(oa.Atoms(known), 10, first_batch="forced"), tolerance=1e-11).risk / 2
    assert_meets(problem("B", 10, 10**7), risk, 1e-11)


@pytest.mark.parametrize(
    "prior", ["limit", *(pytest.param(name, marks=pytest.mark.slow) for name in ("B", "NIG1"))]
)
def test_two_thousand_batches_gain_a_little_on_two_hundred(prior):
    coarse, fine = oa.solve(problem(prior, 200, 20)), oa.solve(problem(prior, 2000, 2))
    assert 1e-4 < coarse.risk - fine.risk < 5e-3


@pytest.mark.parametrize("packets", [[20, 8, 4, 2], [2, 30, 2, 30, 2], [2, 3, 60]])
@pytest.mark.parametrize("prior", ["B", "C", "NIG2"])
def test_uneven_schedules_against_raw_packets(prior, packets):
    solution = oa.solve(problem(prior, None, packets, first_batch="forced"), tolerance=1e-5)
    rng, runs = np.random.default_rng(1), 40_000
    if prior == "NIG2":
        beta = 4 / rng.gamma(5, size=runs)
        alpha = rng.normal(-0.5, np.sqrt(beta / 0.1))
    else:
        atoms = np.array(PRIORS[prior].atoms)
        alpha, beta, _ = rng.choice(atoms, runs, p=atoms[:, 2]).T
    mean, standard_error = raw_packets.regret(solution.rule, alpha, beta, runs=runs)
    assert abs(solution.risk - mean) < 4 * standard_error


@pytest.mark.parametrize(
    "numbers", [(0, 1, 0.51, 1), (0.3, 1, 1, 1), (0, 1e-8, 3, 2), (0, 1e8, 3, 2), (-50, 1, 3, 2)], ids=str
)
def test_the_error_covers_extreme_conjugate_priors(numbers):
    stated = problem(oa.NormalInverseGamma(*numbers), 6, 2, first_batch="forced")
    close = oa.solve(stated, tolerance=1e-9)
    assert_meets(stated, close.risk, close.error, 1e-5)


def test_a_tolerance_out_of_reach_is_an_error():
    with pytest.raises(oa.ToleranceError, match=r"1\.0e-18 was not met.*looser"):
        oa.solve(problem("paper"), tolerance=1e-18)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ("paper.toml", "read_problem"),
        (problem(None), "needs a prior"),
        (problem("NIG1", reduce=False), "reduce = false"),
        (
            problem(oa.Atoms([(a, 1 + a / 9, 1 / 4000) for a in np.linspace(-4, 4, 4000)]), 100, 10**6),
            "too large",
        ),
    ],
)
def test_refusals(stated, message):
    with pytest.raises(oa.InputError, match=message):
        oa.solve(stated)


def test_a_small_solve_imports_nothing_heavy():
    code = (
        "import sys, oabench as oa\n"
        "oa.solve(oa.Problem(batches=3, packets=3, prior=oa.Atoms([(1, 1, 0.5), (-1, 2, 0.5)])))\n"
        "assert not {'sympy', 'oabench_derivations', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
