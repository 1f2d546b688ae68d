"""The simulator plays the solver's rules, and agrees with their exact regrets."""

import json

import numpy as np
import pytest

import oabench as oa

RUNS = 70_000
TWO_VARIANCES = oa.Atoms([(2, 1, 0.5), (-2, 0.2, 0.5)])
USUAL = oa.Atoms([{"mean": 0.3, "variance": 9, "weight": 0.4}, {"mean": -0.2, "variance": 9, "weight": 0.6}])
USUAL_TWO = oa.Atoms(
    [{"mean": 0.3, "variance": 9, "weight": 0.5}, {"mean": -0.3, "variance": 2, "weight": 0.5}]
)
LOPSIDED = oa.Atoms([(4, 0.3), (-2, 0.5), (-6, 0.2)])
RAMP = {"incumbent": "concurrent", "packets": [3, 5, 4, 9], "split": [0.1, 0.3, 0.6], "ship_from": 2}


def bayes(**keys):
    return oa.solve(oa.Problem(**keys), tolerance=1e-4).rule


def minimax(**keys):
    return oa.minimax(oa.Problem(**keys), tolerance=1e-4).rule


GAUSSIAN = {
    "skipping": lambda: minimax(batches=4, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=1)),
    "t statistic": lambda: minimax(packets=[3, 4, 8, 15], criterion="avoidable"),
    "x and s": lambda: bayes(packets=[2, 3, 6, 9], packet_size=7, prior=TWO_VARIANCES),
    "x and s, usual units": lambda: bayes(packets=[2, 3, 6, 9], packet_size=20, prior=USUAL_TWO),
    "randomised": lambda: oa.Rule.from_function(
        oa.Problem(batches=3, packets=4), lambda k, x, s: 1 / (1 + np.exp(-3 * np.clip(x, -50, 50)))
    ),
    "control": lambda: bayes(**RAMP, prior=LOPSIDED),
    "control, usual units": lambda: bayes(**RAMP, packet_size=20, prior=USUAL),
    "two arms": lambda: bayes(incumbent="unknown", batches=12, packets=2, prior=LOPSIDED),
    "two arms, usual units": lambda: bayes(incumbent="unknown", batches=6, packets=70, prior=USUAL),
}


def assert_agrees(run, exact):
    assert run.mean_regret[-1] == pytest.approx(exact, abs=4 * run.standard_error[-1])
    assert run.standard_error[-1] < 0.015 * exact


@pytest.mark.parametrize("case", GAUSSIAN)
def test_a_gaussian_rule_has_its_exact_regret(case):
    rule = GAUSSIAN[case]()
    problem, variance = rule.problem, float(rule.largest_variance or 1)
    for seed, alpha in enumerate((-3, 1.5)):
        beta = 0.6 if problem.incumbent == "known" else 1
        mean, sd = alpha * np.sqrt(variance / problem.items), np.sqrt(beta * variance)
        arms = [7 + mean, 7] if problem.incumbent == "unknown" else [7, 7 + mean]
        if rule.largest_variance:
            exact = oa.regret(rule, mean, sd**2, tolerance=1e-4)
        else:
            exact = np.sqrt(problem.items) * oa.regret(rule, alpha, beta, tolerance=1e-4)
        assert_agrees(oa.simulate(arms, rule, runs=RUNS, seed=seed, sds=sd), exact)


ONE_RATE = {"outcome": "bernoulli", "baseline": 0.3, "packets": [4, 10, 30, 100]}
TWO_RATES = {"outcome": "bernoulli", "incumbent": "unknown", "batches": 60, "packets": 1}
BERNOULLI = {
    "Bayes": lambda: bayes(**ONE_RATE, prior=oa.Beta(2, 4)),
    "minimax": lambda: minimax(**ONE_RATE),
    "randomised": lambda: oa.Rule(
        (problem := oa.Problem(**ONE_RATE)), 0.2, oa.Rule.from_limits(problem, [0.5, 3.25, 12]).boundaries
    ),
    "two arms": lambda: bayes(**TWO_RATES, prior=oa.Beta(1, 1)),
    "two arms, two priors": lambda: bayes(**TWO_RATES, prior=[oa.Beta(2, 5), oa.Beta(1, 2)]),
}


@pytest.mark.parametrize("case", BERNOULLI)
def test_a_bernoulli_rule_has_its_exact_regret(case):
    rule = BERNOULLI[case]()
    for seed, rate in enumerate((0.2, 0.45)):
        exact = oa.regret(rule, 0.3, rate) if "two" in case else oa.regret(rule, rate)
        assert_agrees(oa.simulate([0.3, rate], rule, runs=RUNS, seed=seed), exact)


def test_checkpoints_follow_a_rule_through_its_batches():
    rule = oa.Rule.from_cutoffs(oa.Problem(packets=[2, 3, 5], packet_size=10), [-np.inf, np.inf])
    run = oa.simulate([1, 0.5], rule, 100, runs=3, seed=0, sds=1, checkpoints=[5, 50, 51])
    assert run.mean_regret.tolist() == [2.5, 25, 25, 25]
    assert run.best_share.tolist() == pytest.approx([0, 0, 1 / 51, 0.5])
    assert (run.worse_arm_chance.tolist(), run.arm_plays.tolist()) == ([1, 1, 0, 0], [50, 50])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": [0, 1, 2]}, "the incumbent, then the challenger"),
        ({"sds": None}, "Give sds"),
        ({"plays": 21}, "for 20 plays, not 21"),
        ({"batches": 5}, "its own batches"),
    ],
)
def test_arguments_that_do_not_fit_the_rule_are_refused(change, message):
    rule = oa.Rule.from_cutoffs(oa.Problem(batches=2, packets=10), [0])
    with pytest.raises(oa.InputError, match=message):
        oa.simulate(**{"arms": [0, 1], "policy": rule, "sds": 1, **change})


def test_the_command_plays_a_rule_beside_a_policy(oabench, tmp_path):
    (rule := GAUSSIAN["two arms"]()).save(tmp_path / "best.json")
    line = "simulate --arms 0,0.4 --sds 1 --rule best.json --policy thompson --batches 12 --seed 1 --json"
    best, other = json.loads(oabench(*line.split()).stdout)["simulations"]
    assert best["mean_regret"] == oa.simulate([0, 0.4], rule, sds=1, seed=1).mean_regret.tolist()
    assert (best["policy"], other["plays"][-1], other["batches"]) == ("best.json", 24, 12)
