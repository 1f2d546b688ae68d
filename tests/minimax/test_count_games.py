"""Minimax rules on counts, and the best whole limits."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import oabench as oa
from oabench._minimax.counts.limits import best_limits, stop_chances

RATES = np.linspace(0, 1, 1001)
CRITERIA = [{}, {"first_batch": "forced"}, {"criterion": "avoidable"}]
small_sizes = st.lists(st.integers(1, 7), min_size=2, max_size=3)
baselines = st.sampled_from([0.02, 0.3, 0.5, 0.85])


def counts(sizes, baseline, **keys):
    return oa.Problem(packets=sizes, outcome="bernoulli", baseline=baseline, **keys)


def all_regrets(sizes, baseline):
    """Of every rule with whole limits, at `RATES`, by plain sums and without the first batch's cost."""
    found, left = {}, sum(sizes) - np.cumsum(sizes)
    steps = [stats.binom.pmf(np.arange(size + 1)[:, None], size, RATES) for size in sizes]
    for limits in product(*(range(-1, n + 1) for n in np.cumsum(sizes)[:-1])):
        alive, withheld = np.ones((1, len(RATES))), 0
        for step, limit, items in zip(steps, limits, left, strict=False):
            alive = sum(np.pad(alive * row, ((j, len(step) - 1 - j), (0, 0))) for j, row in enumerate(step))
            withheld += items * alive[: limit + 1].sum(axis=0)
            alive[: limit + 1] = 0
        found[limits] = (RATES - baseline) * (withheld - left[0] * (baseline > RATES))
    return found


def criterion(game, rates):
    problem = game.rule.problem
    unavoidable = problem.sizes[0] * np.maximum(problem.baseline - rates, 0)
    return oa.regret(game.rule, rates) - unavoidable * (problem.criterion == "avoidable")


def test_games_by_hand():
    """With one look after one item, the loss at the rate 3/4 is (1/4)·(1/4). One batch alone needs a coin."""
    game = oa.minimax(counts([1, 1], 0.5, criterion="avoidable"))
    assert game.lower <= 1 / 16 <= game.upper
    game = oa.minimax(counts([5], 0.3))
    assert game.lower <= 5 * 0.3 * 0.7 <= game.upper
    assert game.rule.skip_probability == pytest.approx(0.3)


@settings(max_examples=10)
@given(small_sizes, baselines, st.sampled_from(CRITERIA))
def test_the_value_is_that_of_a_linear_program_over_all_rules(sizes, baseline, keys):
    game, table = oa.minimax(counts(sizes, baseline, **keys)), list(all_regrets(sizes, baseline).values())
    if "criterion" not in keys:
        table = [row + sizes[0] * np.maximum(baseline - RATES, 0) for row in table]
        table += [sum(sizes) * np.maximum(RATES - baseline, 0)] * (not keys)
    costs = np.append(np.zeros(len(table)), 1)
    rows = np.column_stack([*table, -np.ones(len(RATES))])
    value = optimize.linprog(costs, rows, np.zeros(len(RATES)), [1 - costs], [1]).fun
    assert game.lower - 2e-5 <= value <= game.upper + 1e-7  # the rates are a thousandth apart
    assert criterion(game, RATES).max() <= game.upper <= game.lower + 1e-6


@pytest.mark.parametrize(
    "problem",
    [
        counts([10, 40, 200, 750], 0.5),
        counts([1] * 60, 0.2, criterion="avoidable"),
        counts([10**6] * 10, 0.02, criterion="avoidable"),
        counts([100] * 10, 0.3, parameters=oa.Parameters(rate=(0.25, 0.4))),
        counts([3, 11_801], 6e-5, first_batch="forced"),
        counts([3, 553_192], 0.9999982, criterion="avoidable"),
        counts([100, 10**5, 10**8, 5 * 10**9], 0.5, criterion="avoidable"),
    ],
)
def test_both_bounds_hold(problem):
    game = oa.minimax(problem)
    slack, unit = 1e-6 * problem.units.accuracy, problem.schedule.sd / problem.items
    assert 0 <= game.upper - game.lower <= slack
    low, high = problem.parameters.rate if problem.parameters else (0, 1)
    rates = np.clip(problem.baseline + unit * np.sinh(np.linspace(-14, 14, 1500)), low, high)
    assert game.lower * 0.999 <= criterion(game, rates).max() <= game.upper
    bayes = oa.solve(
        counts(problem.sizes, problem.baseline, first_batch=problem.first_batch, prior=game.worst_prior)
    )
    first = sum(
        problem.sizes[0] * max(problem.baseline - rate, 0) * weight for rate, weight in game.worst_prior
    )
    assert bayes.risk - first * (problem.criterion == "avoidable") == pytest.approx(game.lower, abs=slack)


def test_the_minimax_rule_randomises_and_beats_all_whole_limits(tmp_path):
    game = oa.minimax(counts([2, 3, 9], 0.3, criterion="avoidable"))
    assert any(limit % 1 for limit in game.rule.continue_above_x)
    assert game.upper < 0.99 * min(row.max() for row in all_regrets([2, 3, 9], 0.3).values())
    game.rule.save(tmp_path / "rule.json")
    assert oa.load_rule(tmp_path / "rule.json") == game.rule


@pytest.mark.parametrize(
    ("rate", "keys", "value"), [((0.3, 0.9), {}, 0), ((0.1, 0.2), {}, 0), (0.1, {"first_batch": "forced"}, 2)]
)
def test_rates_on_one_side_leave_nothing_to_learn(rate, keys, value):
    game = oa.minimax(counts([10, 10, 10], 0.3, parameters=oa.Parameters(rate=rate), **keys))
    assert (game.lower, game.upper) == pytest.approx((value, value), abs=1e-9)


def test_a_search_that_runs_out_of_time_leaves_a_true_bracket():
    problem = counts([5] * 40, 0.3, criterion="avoidable")
    with pytest.raises(oa.BracketError, match="time limit") as unfinished:
        oa.minimax(problem, time_limit=1e-9)
    assert unfinished.value.lower <= oa.minimax(problem).lower <= unfinished.value.upper


def test_a_tolerance_out_of_reach_leaves_a_true_bracket():
    with pytest.raises(oa.BracketError) as unfinished:
        oa.minimax(counts([1, 1], 0.5, criterion="avoidable"), tolerance=1e-16)
    assert 1 / 16 - 1e-9 < unfinished.value.lower <= 1 / 16 <= unfinished.value.upper


def test_a_huge_forced_batch_decides_the_value_and_the_result_says_so():
    game = oa.minimax(counts([3 * 10**9] * 3, 0.99999, first_batch="forced"))
    assert game.lower <= 3 * 10**9 * 0.99999 <= game.upper <= game.lower * (1 + 1e-12)
    assert "first batch's cost" in game.notes[0]


def test_mpmath_plays_no_game_on_counts():
    with pytest.raises(oa.InputError, match="minimax"):
        oa.minimax(counts([2, 2], 0.3), backend="mpmath")


@pytest.mark.parametrize(
    ("sizes", "baseline", "limits", "loss"),
    [
        ([200, 800, 4000, 15_000], 0.001, (0, 1, 4), 2.296),
        ([100, 900, 9000, 90_000], 0.001, (0, 1, 10), 7.347),
        ([20, 80, 400, 1500], 0.05, (2, 5, 25), 5.150),
    ],
)
def test_known_limits_for_rare_errors(sizes, baseline, limits, loss):
    found = best_limits(sizes, baseline, higher=False)
    assert (found.limits, found.worst_loss) == (limits, pytest.approx(loss, abs=5e-4))


@given(small_sizes, baselines)
def test_the_limits_are_within_two_percent_of_the_best(sizes, baseline):
    found = best_limits(sizes, baseline, higher=True)
    worst = {limits: row.max() for limits, row in all_regrets(sizes, baseline).items()}
    assert worst[tuple(limit - 1 for limit in found.limits)] == pytest.approx(found.worst_loss, rel=1e-3)
    assert found.lower * 0.999 <= min(worst.values())
    assert found.worst_loss <= 1.02 * found.lower


@pytest.mark.parametrize(
    ("sizes", "baseline"),
    [
        ([500] * 200, 1e-4),
        ([5 * 10**7] * 200, 0.3),
        ([100, 10**6, 10**9, 8 * 10**9], 0.02),
        ([47, 333], 0.977),
    ],
)
def test_large_plans_are_as_close_and_their_limits_never_fall(sizes, baseline):
    found = best_limits(sizes, baseline, higher=False)
    assert found.lower <= found.worst_loss <= 1.02 * found.lower
    assert (np.diff(found.limits) >= 0).all()


def test_a_limit_falls_where_that_gains_over_two_percent():
    """By sums over all limits. The best that never fall, (1, 1, 1), lose 1.5078."""
    found = best_limits([55_421, 65_587, 46_917, 649_040], 11.093928 / 816_965, higher=False)
    assert found.limits[1] > found.limits[2]
    assert found.worst_loss == pytest.approx(1.4608, rel=3e-3)


def test_an_early_look_stops_a_clearly_bad_challenger():
    (first, _) = best_limits([10**4, 10**6, 10**9], 0.5, higher=True).limits
    assert 5000 - 6 * 50 < first < 5000


def test_the_limits_already_used_are_kept():
    found = best_limits([5, 6, 20], 0.3, higher=True, fixed=[3])
    rivals = [row.max() for limits, row in all_regrets([5, 6, 20], 0.3).items() if limits[0] == 2]
    assert (found.limits[0], found.worst_loss) == (3, pytest.approx(min(rivals), rel=0.02))


def test_the_chances_of_stopping_when_lower_is_better():
    first, second = stop_chances([200, 800, 9000], 0.001, False, [0, 1], 0.002)
    assert first == pytest.approx(stats.binom.sf(0, 200, 0.002), 1e-10)
    assert second == pytest.approx((1 - first) * stats.binom.sf(1, 800, 0.002), 1e-10)


def test_a_worst_rate_just_above_zero_is_found():
    game = oa.minimax(oa.Problem(packets=[3, 38, 25, 12, 31, 8], outcome="bernoulli", baseline=0.051))
    assert 1.7443585 < game.lower <= game.upper < 1.7443595
