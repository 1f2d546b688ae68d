"""Policies against the optimum on two Bernoulli arms."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import oabench as oa
from oabench.policies import UCB2, EpsilonGreedy, Tunable

PLAYS = 60
PROBLEM = oa.Problem(batches=PLAYS, packets=1, outcome="bernoulli", incumbent="unknown", prior=oa.Beta(1, 1))
LOPSIDED = evolve(PROBLEM, batches=30, prior=[oa.Beta(6, 2), oa.Beta(1, 1)])


@pytest.fixture(scope="module")
def ranking():
    return oa.compare(PROBLEM, runs=3000, rates=[(0.3, 0.5)])


def test_nothing_beats_the_optimum_in_bayes_risk(ranking):
    best, *others = ranking.entries
    assert best.bayes_risk == pytest.approx(2 * PLAYS / 3 - 38.562343246635564)  # Jacko's BinaryBandit
    assert {entry.policy for entry in others} == set(oa.policies.NAMED)
    assert all(entry.bayes_risk - 4 * entry.bayes_error > best.bayes_risk for entry in others)
    assert [entry.multiple for entry in others] == sorted(entry.multiple for entry in others)
    assert all(
        entry.worst_regret > max(entry.bayes_risk, entry.regret[0] - 0.05) for entry in ranking.entries
    )


def test_a_policys_figures_are_what_the_simulator_gives(ranking):
    entry = next(entry for entry in ranking.entries if entry.policy == "ucb1")
    run = oa.simulate([0.3, 0.5], "ucb1", PLAYS, 6000, seed=5)
    assert entry.regret[0] == pytest.approx(run.mean_regret[-1], abs=6 * run.standard_error[-1])
    rates = np.linspace(0, 1, 11)
    grid = [
        oa.simulate([p, q], "ucb1", PLAYS, 2000, 1).mean_regret[-1] for p in rates for q in rates if q < p
    ]
    assert entry.worst_regret == pytest.approx(max(grid), rel=0.03)


@pytest.mark.parametrize("problem", [PROBLEM, LOPSIDED])
def test_a_rule_gets_its_exact_figures(problem):
    rule, rates = oa.solve(problem).rule, np.linspace(0, 1, 41)
    best, again = oa.compare(problem, rules={"again": rule}, rivals=[]).entries
    assert again.bayes_risk == pytest.approx(best.bayes_risk, abs=4 * again.bayes_error)
    assert again.bayes_error < 0.01 * best.bayes_risk
    assert best.worst_regret == pytest.approx(oa.regret(rule, *best.worst_rates))
    assert best.worst_regret == pytest.approx(oa.regret(rule, rates[:, None], rates).max(), rel=3e-3)


def test_play_at_random_has_its_closed_form():
    problem = evolve(PROBLEM, parameters=oa.Parameters(rate=(0.2, 0.7)))
    _, entry = oa.compare(problem, rules={"coin": EpsilonGreedy(100, 0.5)}, rivals=[], rates=[(1, 0)]).entries
    assert entry.bayes_risk == pytest.approx(PLAYS / 6, abs=4 * entry.bayes_error)
    assert entry.worst_regret == pytest.approx(PLAYS / 4, abs=4 * entry.worst_error)
    assert entry.worst_rates == pytest.approx((0.7, 0.2))


def test_a_users_setting_is_tuned():
    rules = {"own": Tunable(lambda c: EpsilonGreedy(c, 0.5), [100, 0.2, 10], "c"), "wide": UCB2(0.5)}
    labels = {entry.label for entry in oa.compare(PROBLEM, 1000, rules=rules, rivals=[]).entries}
    assert labels == {"optimum", "own (c=0.2)", "wide"}


@pytest.mark.parametrize(
    ("problem", "arguments", "message"),
    [
        (evolve(PROBLEM, prior=None), {}, "under a prior"),
        (PROBLEM, {"rates": [0.9, 0.8]}, "pairs of rates"),
        (PROBLEM, {"rates": [(90, 80)]}, "from 0 to 1"),
        (PROBLEM, {"rules": {"a": oa.Rule.from_cutoffs(oa.Problem(batches=2, packets=2), [0])}}, "a must be"),
        (oa.Problem(batches=2, packets=2), {"rates": [(0.9, 0.8)]}, "rates is for two"),
        (oa.Problem(batches=2, packets=2, incumbent="concurrent"), {}, "does not offer compare"),
    ],
)
def test_bad_input_is_named(problem, arguments, message):
    with pytest.raises(oa.InputError, match=message):
        oa.compare(problem, **arguments)


def test_the_command(oabench, tmp_path):
    keys = 'batches = 20\npackets = 1\noutcome = "bernoulli"\nincumbent = "unknown"\nprior.beta = [1, 1]'
    (tmp_path / "p.toml").write_text(keys)
    line = "compare p.toml --rivals ucb1,thompson --rates 0.9,0.6 --runs 500 --csv t.csv --json"
    entries = json.loads(oabench(*line.split()).stdout)["entries"]
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [float(row["regret_at_0.9_0.6"]) for row in rows] == [entry["regret"][0] for entry in entries]
    assert len(rows) == 3


@pytest.mark.slow
def test_the_manuals_table_for_auers_experiments():
    page = (Path(__file__).parents[2] / "docs" / "policies.md").read_text(encoding="utf-8")
    shown = dict(re.findall(r"^\| `(\S+)` \| ([\d. |]+) \|$", page, re.MULTILINE))
    found = oa.compare(evolve(PROBLEM, batches=1000), rates=[(0.9, 0.6), (0.9, 0.8), (0.55, 0.45)])
    assert list(shown) == [entry.policy for entry in found.entries]
    for entry in found.entries:
        figures = [entry.bayes_risk, entry.multiple, entry.worst_regret, *entry.regret]
        assert figures == pytest.approx(list(map(float, shown[entry.policy].split("|"))), rel=5e-3)
