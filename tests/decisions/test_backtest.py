import math

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats

import oabench as oa

PLAN = oa.Plan(
    kind="default", better="higher", sizes=(20, 80, 300), baseline=1, break_even=1, sd=1, cutoffs=(-1.2, -0.1)
)


@pytest.mark.parametrize("distinct", [2, 300], ids=["drawn as counts", "drawn one by one"])
def test_resamples_agree_with_decide_and_with_scipy(distinct):
    rng = np.random.default_rng(3)
    values = np.resize(rng.exponential(size=distinct), 600)
    values = 0.92 + 1.3 * (values - values.mean()) / values.std()
    result, runs = PLAN.backtest(values, resamples=20_000), 3000
    draws = rng.choice(values, (runs, 400))
    by_plan = [PLAN.decide(np.split(draw, PLAN.looks)).items for draw in draws]
    first, second = (
        stats.ttest_1samp(draws[:, :n], 1, axis=1, alternative="less").pvalue < 0.05 for n in PLAN.looks
    )
    for name, items in [("plan", np.array(by_plan)), ("t-test", np.select([first, second], PLAN.looks, 400))]:
        strategy = result[name]
        assert strategy.dropped_at_look == pytest.approx(
            [np.mean(items == n) for n in PLAN.looks], abs=2 / runs**0.5
        )
        assert strategy.dropped == pytest.approx(sum(strategy.dropped_at_look))
        assert strategy.loss == pytest.approx(
            0.08 * items.mean(), abs=4 * 0.08 * items.std() / math.sqrt(runs)
        )
    assert (result["always switch"].loss, result["never switch"].loss) == pytest.approx((0.08 * 400, 0))


def test_the_replay_in_order_follows_the_rows():
    values = np.concatenate([np.tile([0.0, 2.0], 10), np.tile([0.0, 1.5], 40), np.full(400, 5.0)])
    result = PLAN.backtest(values)
    assert result.in_order == PLAN.decide([values[:20], values[20:100]])
    assert (result.in_order.action, result["plan"].in_order_items, result["plan"].in_order_gain) == (
        "stop",
        100,
        -20,
    )
    assert (result["always switch"].in_order_gain, result["never switch"].in_order_gain) == (1180, 0)
    assert result["never switch"].loss == pytest.approx(400 * (values.mean() - 1))


def test_a_table_is_measured_as_the_plan_says():
    frame = pd.DataFrame({"user": np.arange(800) % 400, "clicks": np.arange(800) % 5, "views": 2})
    result = evolve(PLAN, column="clicks", unit="user", per="views", cap=6).backtest(frame, resamples=10)
    assert (result.outcomes, result.mean) == (400, pytest.approx((0 + 2 + 4 + 6 + 6) / 5 / 4))
    assert result.in_order.mean == pytest.approx(result.mean)


def test_too_few_rows_end_the_replay_early():
    result = PLAN.backtest(np.tile([1.0, 2.0], 25))
    assert (result.in_order.action, result.in_order.batch, result["plan"].in_order_items) == (
        "continue",
        1,
        50,
    )
    assert "50 rows" in result.warnings[0]


def test_the_seed_fixes_the_resamples_and_a_mirror_keeps_them():
    values = np.random.default_rng(0).normal(1.1, 1, 400)
    result = PLAN.backtest(values, seed=5)
    assert result == PLAN.backtest(values, seed=5)
    assert result["plan"] != PLAN.backtest(values, seed=6)["plan"]
    mirror = evolve(PLAN, better="lower", baseline=-1, break_even=-1).backtest(-values, seed=5)
    assert mirror.strategies == result.strategies


@pytest.mark.parametrize("outcomes", [[], [1], oa.Summary(10, 1, 1)])
def test_a_backtest_needs_rows(outcomes):
    with pytest.raises(oa.InputError, match="row by row"):
        PLAN.backtest(outcomes)
