"""What a plan loses when its items come by the day, against the worst loss that it prints."""

import json
import math
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import oabench as oa

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "daily_pieces.py"))
ITEMS = 20_000
TENTHS = ",".join(f"{k}0%" for k in range(1, 10))
KINDS = {
    "default": {"baseline": 0, "sd": 1},
    "gaussian": {"baseline": 0, "sd": 1, "gaussian": True},
    "binary": {"baseline": 0.03, "binary": True},
    "control": {"control": True},
}


@cache
def planned(schedule, kind="default"):
    if kind == "rule":
        parameters = oa.Parameters(beta=(1, 1))
        problem = oa.Problem(packets=planned(schedule).sizes, criterion="avoidable", parameters=parameters)
        return oa.plan(better="higher", baseline=0, sd=1, rule=oa.minimax(problem, tolerance=1e-3).rule)
    return oa.plan(items=ITEMS, looks=schedule, better="higher", **KINDS[kind])


def days(size, week=(1,)):
    return np.rint(size * np.resize(week, 2 * ITEMS // int(size))).astype(int).tolist()


def excess(plan, size, week=(1,)):
    return BENCHMARK["excess"](plan, days(size, week))


@pytest.mark.parametrize("kind", [*KINDS, "rule"])
@pytest.mark.parametrize("schedule", ["1%,5%,25%", "5%,20%,50%", "10%", "50%", "20%,29%", TENTHS])
def test_short_days_cost_at_most_a_twentieth_more(schedule, kind):
    plan = planned(schedule, kind)
    for share, week in [(0.197, (1,)), (0.14, BENCHMARK["WEEK"])]:
        assert excess(plan, max(share * min(plan.sizes[:-1]), 39), week)[0] <= 1.05


@pytest.mark.parametrize("kind", ["default", "binary"])
@pytest.mark.parametrize("count", [7, 10, 14, 21, 30, 45, 60, 90, 100])
def test_so_do_days_of_any_size_on_a_usual_ramp(count, kind):
    for week in [(1,), BENCHMARK["WEEK"]]:
        assert excess(planned("1%,5%,25%", kind), ITEMS / count, week)[0] <= 1.05


@pytest.mark.parametrize("kind", ["default", "rule", "binary", "control"])
@pytest.mark.parametrize("daily", [410, 480, 666, 820, 950, 1300, 2857])
def test_so_do_long_days_unless_the_first_look_is_passed_from_afar(daily, kind):
    strict, less_lateness = excess(planned("5%,20%,50%", kind), daily)
    assert (less_lateness if daily == 666 else strict) <= 1.05


def test_no_rule_that_waits_for_the_first_look_could_do_better_on_the_worst_days():
    """A worse challenger that shows no overwhelming harm in 790 items gets 580 more than planned."""
    plan, shortfalls = planned("5%,20%,50%"), np.linspace(0, 0.3, 301)
    least = (580 * shortfalls * norm.cdf(norm.isf(1e-6) - shortfalls * math.sqrt(790))).max()
    assert least / plan.outlook.worst_loss == pytest.approx(1.22, abs=0.01)
    assert excess(plan, 790)[0] < 1.02 * least / plan.outlook.worst_loss
    assert "pass that look by 580 items" in plan.decide([oa.Summary(790, 0, 1)]).reason
    assert "pass that look" not in plan.decide([oa.Summary(550, 0, 1)]).reason


def test_a_small_split_with_a_late_look_is_slow_to_end_early():
    plan = oa.plan(items=ITEMS, batches=2, split="5%", better="higher", control=True)
    assert max(excess(plan, daily)[0] for daily in (200, 280, 580)) <= 1.05


def test_a_ramp_keeps_its_figure_on_days_that_are_short_beside_its_steps():
    plan = oa.plan(items=ITEMS, looks="5%,10%,15%,20%", split="1%,5%,25%,50%", better="higher", control=True)
    assert max(excess(plan, daily)[0] for daily in (77, 130, 160, 190)) <= 1.05
    decision = plan.decide([oa.Summary(15, 0, 1)], control=[oa.Summary(1485, 0, 1)])
    assert "pass that look by 1,000 items" in decision.reason


@pytest.mark.parametrize(("ship_from", "items"), [(2, 900), (1, 970)])
def test_a_step_of_a_ramp_is_due_a_tenth_early_unless_it_may_ship(ship_from, items):
    ramp = {"looks": "5%,10%", "split": "10%,50%", "ship_from": ship_from}
    plan = oa.plan(items=ITEMS, better="higher", control=True, **ramp)
    before, at = (
        plan.decide([oa.Summary(90, 0, 1)], control=[oa.Summary(n - 90, 0, 1)]) for n in (items - 1, items)
    )
    assert [(each.action, each.split) for each in (before, at)] == [("wait", 0.1), ("continue", 0.5)]


@pytest.mark.parametrize("kind", ["default", "binary", "control"])
def test_decide_applies_the_cutoffs_that_are_measured(kind):
    """Days of 950 meet two looks before they are due, one late, and some none."""
    plan, sizes = planned("5%,20%,50%", kind), days(950)
    met = BENCHMARK["checks"](plan, sizes)
    assert [(end.look, end.is_due) for end in met[:5]] == [(1, 0), (1, 1), (0, 0), (2, 0), (2, 1)]
    limits = list(BENCHMARK["limits_met"](plan, met)) if kind == "binary" else None

    def action(day, past):
        """With all days but the last a little better than break-even, and the total just `past` a cutoff."""
        n, look, _ = met[day]
        if limits:
            ones = [29] * day + [limits[day] - (past > 0) - 29 * day]
            return plan.decide([oa.Summary(950, successes=k) for k in ones], cumulative=False).action
        if kind == "default":
            means = [0.001] * day + [(plan.threshold(look, n, 1) - past / 1000) * (day + 1) - 0.001 * day]
            return plan.decide([oa.Summary(950, mean, 1) for mean in means], cumulative=False).action
        last = (plan.cutoffs(look, n)[0] - past / 50) * 2 / math.sqrt(n) * (day + 1)
        new = [oa.Summary(475, mean, 1) for mean in [0] * day + [last]]
        return plan.decide(new, control=[oa.Summary(475, 0, 1)] * (day + 1), cumulative=False).action

    for day, going in [(0, "wait"), (1, "continue"), (3, "continue"), (4, "continue")]:
        assert [action(day, past) for past in (-1, 1)] == [going, "stop"]


@pytest.mark.parametrize("runs", [200, pytest.param(4000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("schedule", "daily"), [("1%,5%,25%", 170), ("5%,20%,50%", 950)])
@pytest.mark.parametrize("side", [-1, 1])
def test_skewed_items_by_the_day_lose_no_more_through_decide(schedule, daily, side, runs):
    rng = np.random.default_rng(0)
    history = (rng.random(400_000) < 0.2) * rng.lognormal(3, 0.8, 400_000)
    plan = oa.plan(items=ITEMS, looks=schedule, better="higher", history=history)
    gain, count = side * abs(plan.outlook.worst_gain), plan.looks[-1] // daily + 1
    served = []
    for _ in range(runs):
        items = rng.choice(history, (count, daily)) * (1 + gain / plan.baseline)
        batches = map(oa.Summary, [daily] * count, items.mean(axis=1), items.std(axis=1, ddof=1))
        decision = plan.decide(list(batches), cumulative=False)
        served.append(decision.items if decision.action == "stop" else ITEMS)
    losses = gain * ((ITEMS if side > 0 else plan.sizes[0]) - np.array(served)) / plan.outlook.worst_loss
    assert losses.mean() <= 1.05 + 2 * losses.std() / math.sqrt(runs)


def test_a_clear_result_does_not_wait_for_the_last_fifth_of_a_batch():
    plan, control = planned("5%,20%,50%"), planned("5%,20%,50%", "control")
    assert [plan.decide([oa.Summary(n, -0.1, 1)]).action for n in (799, 800)] == ["wait", "stop"]
    decision = control.decide([oa.Summary(400, 0.3, 1)], control=[oa.Summary(400, 0, 1)])
    assert (decision.action, decision.look) == ("ship", 1)
    assert "too clear to wait for the look at 1,000 items" in decision.reason


@pytest.mark.parametrize("kind", ["default", "binary"])
def test_totals_that_stall_or_fall_do_not_take_a_look_again(kind):
    plan = planned("5%,20%,50%", kind)
    counts = [500, 975, 965, 3500, 3500, 3480, 4100]
    totals = [oa.Summary(n, successes=n // 20) for n in counts]
    assert [step.look for step in plan.decide(totals, cumulative=True).path] == [None, 1, *[None] * 4, 2]
    assert plan.look_at(965, taken=1) == 0


def test_a_rules_looks_that_never_stop_or_always_do_hold_at_any_count():
    rule = oa.Rule.from_cutoffs(oa.Problem(packets=[5, 1, 4]), [-math.inf, math.inf])
    plan = oa.plan(items=1000, better="higher", baseline=0, sd=1, rule=rule)
    decisions = [plan.decide([oa.Summary(n, -0.1, 1)]) for n in (420, 500, 560, 600, 700)]
    assert [decision.action for decision in decisions] == ["continue"] * 3 + ["stop"] * 2


def test_the_last_look_with_a_control_does_not_end_an_unclear_test_early():
    plan = planned("10%", "control")
    actions = [plan.decide([oa.Summary(n, 0, 1)], control=[oa.Summary(n, 0, 1)]).action for n in (900, 970)]
    assert actions == ["wait", "ship"]


def test_a_large_first_batch_may_end_early_with_a_more_lenient_cutoff():
    plan = planned("50%")
    batches = oa.Summary(7999, -0.001, 1), oa.Summary(8000, -0.001, 1), oa.Summary(10_000, -0.001, 1)
    assert [plan.decide([batch]).action for batch in batches] == ["wait", "continue", "stop"]


def test_a_plan_stored_with_a_slack_of_its_own_opens(tmp_path):
    plan = planned("50%")
    (tmp_path / "plan.json").write_text(json.dumps(plan.to_dict() | {"slack": 2000, "leniency": 2.5}))
    assert oa.load_plan(tmp_path / "plan.json") == plan
