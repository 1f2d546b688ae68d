"""Rules: what they answer, and how they are stored."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import oabench as oa
from reference import PRIORS, problem

# odds.json is of version 2, and the rest of 1. Never write them again.
STORED = Path(__file__).parent / "rules"
USUAL = oa.Atoms([{"mean": 0.1, "variance": 9, "weight": 0.5}, {"mean": -0.2, "variance": 4, "weight": 0.5}])
EFFECTS = oa.Atoms([{"effect": 2, "weight": 0.5}, {"effect": -2, "weight": 0.5}])
KINDS = {**PRIORS, "usual": USUAL, "scale-free": EFFECTS, "certain": oa.Atoms([(1, 1, 1)])}
FAR = np.array([0, *np.logspace(-300, 308, 39), *np.logspace(-2, 4, 61)])


@pytest.fixture(scope="module", params=KINDS)
def rule(request):
    return oa.solve(problem(KINDS[request.param], 4, 3, packet_size=50), tolerance=1e-4).rule


def test_a_saved_rule_makes_the_same_decisions(rule, tmp_path):
    rule.save(tmp_path / "new" / "rule.json")
    loaded = oa.load_rule(tmp_path / "new" / "rule.json")
    states = np.arange(1, 5)[:, None, None], np.concatenate([-FAR, FAR])[:, None], FAR
    assert loaded == rule
    assert (loaded.continues(*states) == rule.continues(*states)).all()


def test_it_answers_far_outside_the_grid(rule):
    assert rule.continues([[1], [2], [3]], 1e308, FAR[:10]).all()
    assert not rule.continues(4, FAR, 1).any()


def test_the_last_decision_follows_the_posterior_mean_everywhere():
    rule, x, s = oa.solve(problem("C", 3, 4)).rule, np.linspace(-30, 30, 601)[:, None], np.logspace(-3, 4, 57)

    def log_likelihood(alpha, beta):
        return -4 * math.log(beta) - (s + (x - alpha * 2 / 3) ** 2 / (2 / 3)) / (2 * beta)

    odds = log_likelihood(1.5, 1) - log_likelihood(-1.5, 0.25)
    clear = np.abs(odds) > 1e-2
    assert (rule.continues(2, x, s) == (odds > 0))[clear].all()


@pytest.mark.parametrize(
    ("kind", "s", "stops", "goes_on", "point", "regret"),
    [
        ("level", 4, [-15.42], [-15.40], (-0.1, 9), 59.12645),
        ("cone", 4, [-0.1181], [-0.1180], (-1, 1), 0.4048111),
        ("cone", 500, [-1.046], [-1.044], (1, 1), 0.2637805),
        ("curve", 1, [-2.34, -0.158], [-2.35, -0.157], (-1, 1), 0.7458361),
    ],
)
def test_rules_of_version_1_keep_opening(kind, s, stops, goes_on, point, regret):
    stored = oa.load_rule(STORED / f"{kind}.json")
    assert stored.to_dict()["boundaries"][0]["kind"] == kind
    assert stored.continues(1, stops + goes_on, s).tolist() == [False] * len(stops) + [True] * len(goes_on)
    assert oa.regret(stored, *point, tolerance=1e-7) == pytest.approx(regret, rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("level", lambda rule: rule.update(version=3), "version 3. Upgrade"),
        ("level", lambda rule: rule.update(format="oabench plan"), "not a rule"),
        ("level", lambda rule: rule.pop("skip_probability"), "incomplete"),
        ("level", lambda rule: rule.update(skip_probability=1.5), "from 0 to 1"),
        ("level", lambda rule: rule.update(largest_variance=0), "largest_variance"),
        ("level", lambda rule: rule.update(problem=None), "must be a table"),
        ("level", lambda rule: rule["problem"].update(packets=0), "packets"),
        ("level", lambda rule: rule["boundaries"].pop(), "needs 2 boundaries"),
        ("level", lambda rule: rule["boundaries"][0].update(x=math.nan), "finite"),
        ("cone", lambda rule: rule["boundaries"][0].pop("slope"), "damaged"),
        ("curve", lambda rule: rule["boundaries"][0]["x"].pop(), "damaged"),
        ("curve", lambda rule: rule["boundaries"][0]["edges"].reverse(), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, kind, change, message):
    stored = json.loads((STORED / f"{kind}.json").read_text())
    change(stored)
    (tmp_path / "rule.json").write_text(json.dumps(stored))
    with pytest.raises(oa.InputError, match=rf"rule\.json.*{message}"):
        oa.load_rule(tmp_path / "rule.json")


def test_a_function_may_give_chances_and_cannot_be_saved(tmp_path):
    rule = oa.Rule.from_function(problem(None), lambda k, x, s: 1 / k if x > 0 else 0)
    assert rule.continues([[1], [4]], [-1, 1], 3).tolist() == [[0, 1], [0, 0.25]]
    with pytest.raises(oa.InputError, match="cannot be saved"):
        rule.save(tmp_path / "rule.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, min), "Give a Problem"),
        ((problem(None), 0.5), "function of k, x and s"),
        ((problem(None, first_batch="forced"), min, 0.5), "forced"),
    ],
)
def test_bad_rules_from_functions(arguments, message):
    with pytest.raises(oa.InputError, match=message):
        oa.Rule.from_function(*arguments)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ((0, 0, 1), "skip_probability"),
        (("4", 0, 1), "from 1 to 3"),
        ((1.5, 0, 1), "whole number"),
        ((1, math.nan, 1), "x must be finite"),
        ((1, 0, -1), "cannot be negative"),
        ((1, [0, 1], [1, 2, 3]), "broadcast"),
    ],
)
def test_bad_states(state, message):
    with pytest.raises(oa.InputError, match=message):
        oa.load_rule(STORED / "level.json").continues(*state)


@pytest.mark.parametrize(
    "change",
    [
        lambda rule: rule.pop("priors"),
        lambda rule: rule.update(priors=7),
        lambda rule: rule["priors"][0][0].pop(),
        lambda rule: rule.update(priors=[[[1, 1, 0.5], [2, 1, 0.5]]]),
        lambda rule: rule.update(priors=[[[1, -1, 0.5], [-2, 1, 0.5]]]),
        lambda rule: rule["boundaries"][0].update(prior=1),
        lambda rule: rule["boundaries"][0]["log_odds"].pop(),
    ],
)
def test_damaged_odds_are_refused(change):
    stored = json.loads((STORED / "odds.json").read_text())
    change(stored)
    with pytest.raises(oa.InputError, match="damaged"):
        oa.Rule.from_dict(stored)


def test_a_rule_of_version_2_keeps_opening():
    stored = oa.load_rule(STORED / "odds.json")
    assert stored.continues(1, [-0.190, -0.187], 4).tolist() == [False, True]
    assert oa.regret(stored, [2, -3, 1, -1.5], [1, 0.5, 0.5, 1]) @ [0.3, 0.4, 0.1, 0.2] == pytest.approx(
        0.5886133664, abs=1e-6
    )
