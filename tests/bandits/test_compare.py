"""Heuristics on the one-armed problem."""

import csv
import json
import math

import numpy as np
import pytest
from scipy import optimize, stats

import oabench as oa
from oabench._bandits.comparison.batched import simulated_regret
from oabench._bandits.comparison.heuristics import heuristics
from oabench.policies import Index, Tunable
from oabench_backends.model.boundaries import Level

SIZES = (3, 4, 8, 15)
PAPER = oa.Problem(batches=12, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=(0.7, 1)))


def literal_choice(name, value, packets, n, sigma, rng):
    """Whether the challenger gets the next batch, as the manual words it. `sigma` is None if unknown."""
    plays, mean, log_n = len(packets), packets.mean(), math.log(n)
    sd = sigma or packets.std(ddof=1)
    unit = packets / (2 * sd)
    match name:
        case "epsilon-greedy":
            return mean > 0 or rng.random() < value / (n + 1)
        case "ucb1":
            return unit.mean() + value * math.sqrt(2 * log_n / plays) > 0
        case "ucb1-tuned":
            ceiling = min(1 / 4, unit.var() + math.sqrt(2 * log_n / plays))
            return unit.mean() + value * math.sqrt(log_n / plays * ceiling) > 0
        case "ucb2":
            return unit.mean() + value * math.sqrt(1.001 * math.log(math.e * n / plays) / (2 * plays)) > 0
        case "ucb1-normal":
            bonus = value * math.sqrt(16 * packets.var(ddof=1) * log_n / plays)
            return plays < 8 * value**2 * math.log(n + 1) or mean + bonus > 0
        case "kl-ucb":
            return mean > 0 or plays * mean**2 / (2 * sd**2) < log_n
        case "thompson":
            return (
                mean + value * sd / math.sqrt(plays) * (rng.normal() if sigma else rng.standard_t(plays - 1))
                > 0
            )
    raise AssertionError(name)


def made(name, value, problem):
    return next(heuristic for heuristic in heuristics(problem) if heuristic.name == name).make(value)


@pytest.mark.parametrize("largest_beta", [2.0, None])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epsilon-greedy", 2),
        ("ucb1", 0.3),
        ("ucb1-tuned", 1),
        ("ucb2", 1),
        ("ucb1-normal", 0.4),
        ("kl-ucb", 0),
        ("thompson", 2),
    ],
)
def test_a_simulated_policy_agrees_with_one_played_packet_by_packet(name, value, largest_beta):
    alpha, beta, total, rng, regrets = -4.0, 0.5, sum(SIZES), np.random.default_rng(1), []
    for _ in range(1500):
        packets, n = np.empty(0), 0
        for size in SIZES:
            if not n or literal_choice(name, value, packets, n, largest_beta and largest_beta**0.5, rng):
                packets = np.append(packets, rng.normal(alpha / total**0.5, beta**0.5, size))
            n += size
        regrets.append(-alpha * (len(packets) - SIZES[0]) / total)
    chooser = made(name, value, oa.Problem(packets=SIZES))
    mean, error = simulated_regret(
        chooser, SIZES, np.array([alpha]), np.array([beta]), largest_beta, 50_000, [0]
    )
    assert mean[0] == pytest.approx(np.mean(regrets), abs=4 * math.hypot(stats.sem(regrets), error[0]))
    assert error[0] * 50_000**0.5 == pytest.approx(np.std(regrets), rel=0.2)


def test_simulating_a_stopping_rule_gives_its_exact_regret():
    def t_test(seen):
        statistic = seen.mean / (seen.sd * seen.weight)
        return (seen.plays == seen.n) & (statistic > stats.t.ppf(0.2, seen.n - 1))

    alpha = np.array([-3.0, -1, 0, 2])
    mean, error = simulated_regret(t_test, SIZES, alpha, np.full(4, 0.8), None, 100_000, [0])
    exact = oa.regret(made("t-test", 0.2, oa.Problem(packets=SIZES)), alpha, 0.8)
    assert (abs(mean + 0.1 * np.maximum(-alpha, 0) - exact) <= 4 * error + 1e-6).all()


@pytest.fixture(scope="module")
def paper():
    return oa.compare(PAPER, runs=2000)


def test_nothing_beats_the_minimax_rule(paper):
    best, *others = paper.entries
    assert paper.minimax_value == pytest.approx(0.47926539, abs=1e-5)
    assert best.multiple == pytest.approx(1, abs=3e-4)
    assert all(entry.worst_regret + 3 * entry.worst_error > paper.minimax_value for entry in others)
    assert {entry.policy for entry in others if entry.exact} == {"greedy", "explore-then-commit", "t-test"}
    assert all(entry.exact == (entry.worst_error == 0) for entry in others)


def test_tuning_helps_and_comes_close(paper):
    usual = {entry.policy: entry.multiple for entry in paper.entries if not entry.tuned}
    tuned = {entry.policy: entry.multiple for entry in paper.entries if entry.tuned}
    assert all(tuned[name] < min(usual[name], 1.2) for name in usual.keys() & tuned.keys())


def test_explore_then_commit_has_its_closed_form(paper):
    def regret(alpha):
        return abs(alpha) * ((alpha < 0) / 12 + 11 / 12 * stats.norm.cdf(-abs(alpha) / 12**0.5))

    (entry,) = (entry for entry in paper.entries if entry.policy == "explore-then-commit")
    worst = optimize.minimize_scalar(lambda alpha: -regret(alpha), bounds=(-5, 0))
    assert entry.setting == "batches=1"
    assert entry.regret == pytest.approx(regret(paper.alpha), abs=1e-4)
    assert (entry.worst_regret, entry.worst_beta) == pytest.approx((-worst.fun, 1), abs=1e-4)


def test_usual_units_only_rescale():
    invariant = oa.Problem(packets=SIZES, parameters=oa.Parameters(alpha=(-4, 4), beta=1))
    usual = oa.Problem(packets=SIZES, packet_size=30, parameters=oa.Parameters(mean=(-0.4, 0.4), variance=9))
    first, second = (oa.compare(problem, runs=200) for problem in (invariant, usual))
    assert second.alpha == pytest.approx(first.alpha / 10)
    assert [entry.worst_regret for entry in second.entries] == pytest.approx(
        [90 * entry.worst_regret for entry in first.entries], rel=1e-3
    )


def test_an_unbounded_effect_leaves_forced_exploration_no_worst_regret():
    problem = oa.Problem(packets=SIZES, criterion="avoidable")
    found = oa.compare(problem, runs=1000, rules={"stubborn": made("explore-then-commit", 2, problem)})
    endless = {entry.policy for entry in found.entries if math.isinf(entry.worst_regret)}
    assert endless == {"stubborn", "epsilon-greedy", "ucb1-normal"}
    assert found.entries[0].multiple == pytest.approx(1, abs=1e-3)


def test_one_packet_a_batch_is_compared():
    found = oa.compare(oa.Problem(batches=6, packets=1, parameters=oa.Parameters(alpha=(-5, 5), beta=1)), 500)
    assert all(0.95 < entry.multiple < 7 for entry in found.entries)


def test_a_narrow_peak_is_not_missed():
    """UCB1 comes back for a huge last batch only in a thin band of effects."""
    problem = oa.Problem(
        packets=[10**5, 10**6, 10**8], criterion="avoidable", parameters=oa.Parameters(beta=1)
    )
    entry = next(entry for entry in oa.compare(problem, 1000).entries if entry.label == "ucb1 (scale=1)")
    alpha = np.linspace(-450, -250, 101)
    dense, _ = simulated_regret(made("ucb1", 1, problem), problem.sizes, alpha, np.ones(101), 1, 20_000, [9])
    assert entry.worst_regret == pytest.approx(dense.max(), abs=6 * entry.worst_error)


def own_ucb1(mean, variance, plays, n):
    return mean + math.sqrt(2 * math.log(n) / plays)


def own_normal(scale):
    return lambda mean, variance, plays, n: mean + scale * math.sqrt(variance / (plays - 1) * math.log(n))


@pytest.mark.parametrize("problem", [PAPER, oa.Problem(packets=SIZES, criterion="avoidable")])
def test_a_users_index_fares_as_the_built_in_one(problem):
    found = oa.compare(problem, runs=500, rules={"own": own_ucb1}, rivals=["ucb1"])
    entries = {entry.label: entry for entry in found.entries if not entry.tuned}
    assert entries.keys() == {"minimax", "own", "ucb1 (scale=1)"}
    assert entries["own"].regret == pytest.approx(entries["ucb1 (scale=1)"].regret, abs=1e-3)


def test_a_users_index_is_tuned_and_keeps_its_opening():
    rules = {"own": Tunable(own_normal, [8, 0.5, 3], "scale"), "slow": Index(own_normal(0), opening=60)}
    found = {entry.label: entry for entry in oa.compare(PAPER, 500, rules=rules, rivals=[]).entries}
    assert found["own (scale=0.5)"].tuned
    assert found["slow"].worst_regret == pytest.approx(5)


def test_a_users_rule_is_tuned_over_choices_in_any_order():
    def cutoff(level):
        return oa.Rule.from_function(PAPER, lambda k, x, s: x > level) if level > 0 else levelled(level)

    def levelled(level):
        return oa.Rule(PAPER, 0, [Level(level)] * 11)

    choices, alpha = [-0.6, -0.18, 0.1, -0.17, -0.4, -0.16, 0], np.linspace(-5, 5, 501)
    worst = {level: oa.regret(levelled(level), alpha, 1).max() for level in choices}
    rules = {"cutoff": Tunable(cutoff, np.array(choices), "level", usual=0)}
    _, tuned, usual = oa.compare(PAPER, rules=rules, rivals=[]).entries
    assert (tuned.setting, usual.setting) == (f"level={min(worst, key=worst.get)}", "level=0")
    assert (tuned.worst_regret, usual.worst_regret) == pytest.approx(
        (min(worst.values()), worst[0]), abs=3e-4
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rivals": ["thomson"]}, "Did you mean 'thompson'"),
        ({"rivals": 3}, "rivals must list"),
        ({"rules": [own_ucb1]}, "must map names"),
        ({"rules": {"a": "ucb1"}}, "named in rivals"),
        ({"rules": {"a": lambda k, x, s: x > 0}}, "An index must be a function of"),
        ({"rules": {"a": Tunable(lambda _: 3, [1])}}, "a must be a Rule"),
    ],
)
def test_bad_entries_are_named(arguments, message):
    with pytest.raises(oa.InputError, match=message):
        oa.compare(PAPER, **arguments)


def test_a_rule_for_other_batches_is_refused():
    with pytest.raises(oa.InputError, match="other must be a Rule with the problem's batches"):
        oa.compare(PAPER, rules={"other": made("greedy", 0, oa.Problem(packets=SIZES))})


def test_the_command(oabench, tmp_path):
    (tmp_path / "p.toml").write_text(
        "batches = 4\npackets = 5\n[parameters]\nalpha = [-3, 3]\nbeta = [1, 1]\n"
    )
    made("greedy", 0, oa.Problem(batches=4, packets=5)).save(tmp_path / "$a$.json")
    options = ["--runs", 200, "--rule", "$a$.json", "--csv", "t.csv", "--plot", "p.svg", "--json"]
    entries = json.loads(oabench("compare", "p.toml", *options).stdout)["entries"]
    multiples = {entry["policy"]: entry["multiple"] for entry in entries}
    assert multiples["$a$.json"] == multiples["greedy"] > 1
    rows = csv.DictReader((tmp_path / "t.csv").read_text(encoding="utf-8").splitlines())
    assert [float(row["multiple"]) for row in rows] == [entry["multiple"] for entry in entries]
    assert "$a$.json" in (tmp_path / "p.svg").read_text(encoding="utf-8")


def test_the_table_never_overwrites_the_problem(oabench, tmp_path):
    problem = tmp_path / "game.toml"
    problem.write_text(text := 'packets = [4, 6]\ncriterion = "avoidable"')
    assert oabench("compare", problem, "--runs", 100, "--csv", "game.toml").returncode == 2
    assert problem.read_text() == text
