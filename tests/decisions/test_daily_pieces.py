"""What a plan loses when its items come by the day, against the worst loss that it prints."""

import json
import math
from functools import cache

import numpy as np
import pytest

import oabench as oa

ITEMS, RUNS = 20_000, 40_000
SCHEDULES = [
    "1%,5%,25%",
    "1%,10%",
    "5%,20%,50%",
    "10%",
    "50%",
    "25%,50%,75%",
    ",".join(f"{k}0%" for k in range(1, 10)),
]


@cache
def planned(schedule):
    return oa.plan(items=ITEMS, looks=schedule, better="higher", baseline=0, sd=1)


def excess(plan, pieces):
    """The worst loss over the printed one. Only the planned first batch is left out, as it is there.

    A gain shifts every mean of a run alike, so a run shows the gains at which each check stops it. Harm is
    checked only just before the first look, which can only overstate what a worse challenger costs.
    """
    path = plan.decide([oa.Summary(n, 9, 1) for n in pieces], cumulative=False).path
    checks = {step.items: step.threshold for step in path if step.look and step.items < ITEMS}
    early = [step.items for step in path if step.items < min(checks)][-1:]
    checks = {n: -4.76 / math.sqrt(n) for n in early} | checks
    ends, noise = np.array(list(checks)), np.random.default_rng(0).normal(size=(RUNS, len(checks)))
    means = (np.vstack([noise, -noise]) * np.sqrt(np.diff(ends, prepend=0))).cumsum(axis=1) / ends
    edges = np.maximum.accumulate(list(checks.values()) - means, axis=1)
    gains = np.sinh(np.linspace(-6, 5, 221)) / math.sqrt(ITEMS)
    going = np.array([np.sort(edge).searchsorted(gains) / len(edge) for edge in edges.T])
    served = ends[0] + np.diff(ends, append=ITEMS) @ going
    losses = gains * (np.where(gains > 0, ITEMS, plan.sizes[0]) - served)
    return losses.max() / plan.outlook.worst_loss


def even(daily):
    return [daily] * math.ceil(ITEMS / daily)


@pytest.mark.parametrize("daily", [20, 55, 96, 126, 190, 200])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_days_of_at_most_a_hundredth_of_the_items_cost_at_most_a_twentieth_more(schedule, daily):
    assert excess(planned(schedule), even(daily)) <= 1.05


@pytest.mark.parametrize("daily", [333, 650, 1900, 2857, 7000])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_so_do_days_of_any_size_that_end_at_next_items(schedule, daily):
    plan, pieces = planned(schedule), []
    while wanted := plan.decide([oa.Summary(n, 9, 1) for n in pieces], cumulative=False).next_items:
        pieces.append(min(daily, wanted))
    assert excess(plan, pieces) <= 1.05


@pytest.mark.parametrize("share", [0.197, 0.167, 0.13, 0.09])
@pytest.mark.parametrize("schedule", [*SCHEDULES, "20%,29%", "25%,30%", "30%,35%,40%", "70%"])
def test_so_do_days_of_up_to_a_fifth_of_the_first_batch(schedule, share):
    plan = planned(schedule)
    assert excess(plan, even(int(share * plan.sizes[0]))) <= 1.05


def test_a_large_first_batch_may_end_early_with_a_more_lenient_cutoff_unless_stored_without(tmp_path):
    plan = planned("50%")
    stored = {key: value for key, value in plan.to_dict().items() if key not in ("slack", "leniency")}
    (tmp_path / "plan.json").write_text(json.dumps(stored))
    early, on_time = oa.Summary(8000, -0.002, 1), oa.Summary(10_000, -0.002, 1)
    assert [plan.decide([batch]).action for batch in (early, on_time)] == ["continue", "stop"]
    assert plan.decide([oa.Summary(7999, 0, 1)]).action == "wait"
    assert oa.load_plan(tmp_path / "plan.json").decide([early]).action == "wait"


@pytest.mark.parametrize(("daily", "ratio"), [(666, 1.0), (950, 1.7)])
def test_a_long_day_that_ends_just_short_of_the_first_look_costs_more(daily, ratio):
    assert excess(planned("5%,20%,50%"), even(daily)) == pytest.approx(ratio, abs=0.05)
