import numpy as np
import pytest
from attrs import evolve
from scipy import stats

import oabench as oa

LATENCY = oa.Plan(
    kind="default",
    better="lower",
    sizes=(1000, 4000, 15_000),
    baseline=100,
    break_even=100,
    sd=20,
    cutoffs=(-2, 0),
)
ERRORS = evolve(LATENCY, kind="binary", baseline=0.01, break_even=0.01, sd=0.0099**0.5)
LEVEL_SO_FAR = [oa.Summary(1000, 100, 20), oa.Summary(4000, 100, 20)]


@pytest.mark.parametrize("earlier", [0, 1, 2], ids=["before the first look", "between looks", "last batch"])
def test_five_standard_errors_stop_at_any_time_and_four_do_not(earlier):
    n = sum(LATENCY.sizes[:earlier]) + 500
    totals = [oa.Summary(look, 100, 20) for look in LATENCY.looks[:earlier]]
    for errors, stops in [(4.5, False), (5, True)]:
        decision = LATENCY.decide([*totals, oa.Summary(n, 100 + errors * 20 / n**0.5, 20)], cumulative=True)
        assert (decision.action == "stop", "overwhelming" in decision.reason) == (stops, stops)


def test_the_planned_items_do_not_complete_a_harmful_trial():
    assert LATENCY.decide([*LEVEL_SO_FAR, oa.Summary(15_000, 102, 20)]).action == "stop"
    assert LATENCY.decide([*LEVEL_SO_FAR, oa.Summary(15_000, 100.5, 20)]).action == "complete"


def test_a_challenger_that_breaks_after_a_good_start_stops():
    decision = ERRORS.decide([oa.Summary(5000, successes=10), oa.Summary(40, successes=20)])
    assert (decision.action, decision.mean < 0.01) == ("stop", True)


@pytest.mark.parametrize("n", [3, 5, 50, 790])
@pytest.mark.parametrize("history", [None, 2000])
def test_counts_stop_at_their_exact_tail(n, history):
    plan = evolve(ERRORS, baseline=0.005, break_even=0.005, history_rows=history)
    mirror = evolve(plan, better="higher", baseline=0.995, break_even=0.995)
    for k in range(min(n, 40) + 1):
        tail = stats.binomtest(k, n, 0.005, "greater").pvalue
        if history:
            tail = stats.fisher_exact([[k, n - k], [10, 1990]], "greater").pvalue
        action = "stop" if tail <= 1e-6 else "wait"
        assert plan.decide([oa.Summary(n, successes=k)]).action == action
        assert mirror.decide([oa.Summary(n, successes=n - k)]).action == action


def test_a_short_history_is_allowed_its_own_error():
    batches = [*LEVEL_SO_FAR, oa.Summary(10_000, 103, 20)]
    assert [evolve(LATENCY, history_rows=rows).decide(batches).action for rows in (100, 10**5)] == [
        "continue",
        "stop",
    ]


def test_a_plan_without_an_sd_uses_students_tail():
    plan, bar = evolve(LATENCY, kind="gaussian", sd=None), stats.t.isf(1e-6, 9)
    assert [plan.decide([oa.Summary(10, 100 + t / 10**0.5, 1)]).action for t in (bar - 0.1, bar + 0.1)] == [
        "wait",
        "stop",
    ]


@pytest.mark.parametrize(
    "plan", [LATENCY, evolve(LATENCY, kind="gaussian", sd=None)], ids=["default", "gaussian"]
)
@pytest.mark.parametrize("sizes", [[10], [1000], [1000, 500], [1000, 4000, 500]])
def test_one_catastrophic_item_stops(plan, sizes):
    batches = [np.resize([80.0, 120], size) for size in sizes]
    batches[-1][0] = 100 + 200 * 20
    assert plan.decide(batches, cumulative=False).action == "stop"


def test_a_catastrophic_item_stops_a_challenger_that_is_ahead_unless_the_items_are_very_many():
    plan = evolve(LATENCY, sizes=(1000, 4000, 10**6))
    batches = [np.append(np.resize([70.0, 110], n), 100 + 200 * 20) for n in (900, 50_000)]
    assert [plan.decide([batch]).action for batch in batches] == ["stop", "continue"]


def test_an_item_like_the_historys_own_is_no_catastrophe():
    history = np.append(np.resize([0.0, 2], 10**5), 500)
    plan = oa.plan(items=10_000, looks=[5000], better="lower", history=history)
    assert [plan.decide([np.append(history[:99], item)]).action for item in (500, 5000)] == ["wait", "stop"]


@pytest.mark.parametrize("better", ["lower", "higher"])
@pytest.mark.parametrize("share", [1, 0.02], ids=["lognormal", "mostly zeros"])
def test_skewed_items_seldom_raise_a_false_alarm(better, share):
    rng, mean = np.random.default_rng(0), share * np.exp(1.5**2 / 2)
    sd = (share * np.exp(2 * 1.5**2) - mean**2) ** 0.5
    plan = evolve(LATENCY, better=better, baseline=mean, break_even=mean, sd=sd)
    runs = rng.lognormal(0, 1.5, (400, 900)) * (rng.random((400, 900)) < share)
    actions = [
        plan.decide(np.split(run, [1, 3, 6, 12, 30, 100, 400]), cumulative=False).action for run in runs
    ]
    assert actions.count("stop") / len(runs) < 0.01
