"""A plan with a control beside the tests that teams use."""

import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats

import oabench as oa
from oabench._decisions.control.rivals import always_valid, obrien_fleming, rivals, roll_share

ASOS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "asos.py"))
profile_of = ASOS["profile_of"]
PLAN = oa.ControlPlan(
    better="higher", sizes=(400, 400, 800, 6400), splits=(0.5,) * 3,
    continue_above_z=(-2, -1, 0), ship_above_z=(2, 1, 0),
)  # fmt: skip


def gaussian(n, mean, seed):
    return np.random.default_rng(seed).permutation(mean + stats.norm.ppf((np.arange(n) + 0.5) / n))


@pytest.mark.parametrize(("looks", "last"), [(1, 1.960), (2, 1.977), (5, 2.040), (20, 2.126)])
def test_obrien_flemings_constants(looks, last):
    plan = oa.plan(items=2100, looks=np.arange(1, looks + 1) * 100, better="higher", control=True)
    assert obrien_fleming(plan) == pytest.approx(last * np.sqrt(looks / np.arange(1, looks + 1)), rel=5e-4)


@pytest.mark.parametrize(
    ("items", "tuning", "z"),
    [(1000, 5000, 3.3638877258), (20_000, 20_000, 3.0352089904), (10**6, 5000, 3.6565364662)],
)
def test_the_always_valid_interval_is_as_wide_as_that_of_gbstats_0_8(items, tuning, z):
    assert always_valid(np.array(items), tuning) == pytest.approx(z, abs=1e-9)


def test_test_and_roll_has_its_published_size_and_conversions():
    """Feit and Berman's Table 1: each arm's rate is N(0.68, 0.03²), for 100,000 items."""
    unit = math.sqrt(0.68 * 0.32 * 100_000)
    effect_sd = 0.03 * math.sqrt(2) * 100_000 / unit
    assert round(roll_share(effect_sd) * 50_000) == 2284
    roll = rivals(evolve(PLAN, sizes=(400, 400, 800, 98_400)), effect_sd)["Test & Roll"]
    alpha = np.linspace(-6, 6, 4001) * effect_sd
    gains = np.maximum(alpha, 0) - profile_of(roll, alpha).regret
    assert 68_000 + unit * np.average(gains, weights=stats.norm.pdf(alpha / effect_sd)) == pytest.approx(
        69_536, abs=0.5
    )


@pytest.mark.parametrize("gain", [-0.06, 0.1])
def test_resamples_of_gaussian_rows_agree_with_the_solver(gain):
    result = PLAN.backtest(
        gaussian(5000, 3 + gain, 0), control=gaussian(4000, 3, 1), resamples=4000, effect_sd=0.1
    )
    alpha = np.array([gain * math.sqrt(8000)])
    assert (result.difference, result.outcomes) == (pytest.approx(gain), 9000)
    for name, design in {"plan": PLAN, **rivals(PLAN, 0.1 * math.sqrt(8000))}.items():
        exact, strategy = profile_of(design, alpha), result[name]
        assert strategy.shipped == pytest.approx(exact.ship_chance.sum(), abs=0.03)
        assert strategy.shipped + strategy.dropped == pytest.approx(1)
        assert strategy.loss == pytest.approx(
            exact.regret[0] * math.sqrt(8000), abs=4 * strategy.standard_error + 1e-6
        )


def test_the_replay_in_order_is_decide_and_a_t_test():
    new, old = gaussian(800, 0.12, 2), gaussian(800, 0, 3)
    result = PLAN.backtest(new, control=old, resamples=2)
    expected = PLAN.decide(np.split(new, [200, 400]), control=np.split(old, [200, 400]))
    assert evolve(result.in_order, warnings=()) == evolve(expected, warnings=())
    assert stats.ttest_ind(new, old).pvalue < 0.05
    assert (result["t-test at the end"].in_order_action, result["t-test at the end"].in_order_items) == (
        "ship",
        1600,
    )
    assert result["always-valid interval"].in_order_action == "stop"
    assert PLAN.backtest(new[:100], control=old, resamples=2)["plan"].in_order_action == "wait"


@pytest.mark.parametrize("splits", [(0.5,) * 3, (0.1, 0.25, 0.5)])
def test_a_log_with_a_ramp_and_drift_does_not_mislead(splits):
    """Pooled, the challenger would look far better, as most of its items came late."""
    sizes = [(200, 1800), (1000, 1000)]
    table = pd.concat(
        pd.DataFrame({"day": day, "arm": arm, "y": gaussian(n, 2 * day - 0.3 * (arm == "b"), n)})
        for day, pair in enumerate(sizes)
        for arm, n in zip("ba", pair, strict=True)
    )
    result = evolve(PLAN, splits=splits).backtest(table, by="day", arm="arm", challenger="b", resamples=500)
    assert (result.difference, result.in_order.action) == (pytest.approx(-0.3), "stop")
    assert result["plan"].dropped > 0.98


def test_a_log_at_the_plans_splits_is_replayed_day_by_day():
    table = pd.DataFrame({"day": np.arange(1800) // 300, "arm": ["a", "b"] * 900, "y": gaussian(1800, 0, 5)})
    options = {"by": "day", "arm": "arm", "challenger": "b"}
    replayed, decided = PLAN.backtest(table, resamples=2, **options).in_order, PLAN.decide(table, **options)
    assert (replayed.action, replayed.items, replayed.z) == (
        decided.action,
        decided.items,
        pytest.approx(decided.z),
    )


@pytest.mark.parametrize(
    ("new", "old", "cause"),
    [
        ([1, 2], [1], "control's outcomes row by row"),
        (oa.Summary(9, 1, 1), [1, 2], "row by row"),
        ([1, 1], [1, 1], "outcomes that differ"),
    ],
)
def test_a_backtest_needs_rows_of_both_arms(new, old, cause):
    with pytest.raises(oa.InputError, match=cause):
        PLAN.backtest(new, control=old)


def test_the_benchmark_on_running_totals_finds_clear_effects(tmp_path):
    rows = [
        f"e{k},1,1,{day},{1000 * day},{1000 * day},{5 + day},{5 + day + gain},4,{4 if day > 1 else ''}"
        for k, gain in enumerate([-0.5, 0.001, 0.5])
        for day in range(1, 11)
    ]
    header = "experiment_id,variant_id,metric_id,time_since_start,"
    header += "count_c,count_t,mean_c,mean_t,variance_c,variance_t"
    (tmp_path / "totals.csv").write_text("\n".join([header, *rows]))
    experiments = ASOS["read"](tmp_path / "totals.csv")
    plan = ASOS["rules"](4, np.array([5.0]), np.ones(1))["the plan"]
    assert [ASOS["replay"](plan, series) for series in experiments] == [
        (False, 0.025),
        (True, 0.875),
        (True, 0.975),
    ]
