"""The search for the best batch sizes."""

import math
from itertools import product

import pytest
from attrs import evolve

import oabench as oa
from reference import PRIORS


@pytest.mark.parametrize("prior", [oa.Normal(0, 5), PRIORS["B"]])
def test_no_other_sizes_have_a_smaller_risk(prior):
    problem = oa.Problem(batches=3, packets=6, prior=prior, first_batch="forced")
    others = [(a, b, 18 - a - b) for a, b in product(range(2, 8), repeat=2)]
    risks = {sizes: oa.solve(evolve(problem, packets=sizes)).risk for sizes in others}
    found = oa.best_sizes(problem)
    assert found.packets == min(risks, key=risks.get)
    assert (found.value, found.given) == pytest.approx((min(risks.values()), risks[6, 6, 6]), abs=1e-6)
    assert [row["so far"] for row in found.rows()][-1] == 18


def test_the_size_of_test_and_roll():
    """Feit and Berman (2019), Table 1: 2,284 for each arm."""
    prior = oa.Normal(0, math.sqrt(2 * 100_000 / (0.68 * 0.32)) * 0.03)
    problem = oa.Problem(packets=[50_000, 50_000], incumbent="concurrent", prior=prior)
    assert oa.best_sizes(problem, tolerance=1e-8).packets[0] == pytest.approx(2 * 2284, abs=2)


def test_a_games_sizes_beat_their_neighbours_in_any_units():
    parameters = oa.Parameters(mean=(-1, 1), variance=4)
    found = oa.best_sizes(oa.Problem(batches=3, packets=40, parameters=parameters))
    assert oa.minimax(found.problem).upper == pytest.approx(found.value, abs=1e-4)
    first, second, last = found.packets
    for sizes in [
        (first + 2, second, last - 2),
        (first - 2, second + 2, last),
        (first, second - 3, last + 3),
    ]:
        assert oa.minimax(evolve(found.problem, packets=sizes)).lower > found.value


@pytest.mark.parametrize(("harm", "least"), [(5, 0.5197), (30, 0.5976)])
def test_an_avoidable_game_counts_its_first_batch_at_the_largest_harm(harm, least):
    problem = oa.Problem(batches=4, packets=2500, criterion="avoidable", parameters=oa.Parameters(beta=1))
    assert oa.best_sizes(problem, max_harm=harm, tolerance=1e-4).value == pytest.approx(least, abs=2e-4)
    with pytest.raises(oa.InputError, match="max_harm"):
        oa.best_sizes(problem)


def test_a_bounded_range_gives_the_largest_harm():
    ranges = oa.Parameters(alpha=(-5, 8), beta=1)
    problem = oa.Problem(batches=2, packets=20, criterion="avoidable", parameters=ranges)
    assert oa.best_sizes(problem) == oa.best_sizes(problem, max_harm=5)


@pytest.mark.parametrize(
    ("keys", "harm", "first_cost"),
    [
        ({"outcome": "bernoulli", "baseline": 0.3}, 0.1, 1),
        ({"parameters": oa.Parameters(beta=1)}, 3, 0.3),
        ({"parameters": oa.Parameters(variance=4)}, 0.5, 5),
    ],
)
def test_an_avoidable_value_is_the_games_and_the_first_batchs_harm(keys, harm, first_cost):
    problem = oa.Problem(packets=[10, 90], criterion="avoidable", **keys)
    found = oa.best_sizes(problem, max_harm=harm)
    assert found.given == pytest.approx(oa.minimax(problem).upper + first_cost, abs=1e-4)
    assert found.value == pytest.approx(
        oa.minimax(found.problem).upper + first_cost * found.packets[0] / 10, abs=1e-4
    )


@pytest.mark.parametrize(("ship_from", "waiting"), [(1, 0.095), (2, 0.285)])
def test_a_small_split_counts_the_wait_of_a_better_challenger(ship_from, waiting):
    control = {"incumbent": "concurrent", "split": 0.05, "ship_from": ship_from}
    problem = oa.Problem(packets=[100, 200, 700], criterion="avoidable", tolerance=1e-4, **control)
    found = oa.best_sizes(problem, max_harm=20)
    assert found.given == pytest.approx(oa.minimax(problem).upper + 20 * waiting, abs=1e-3)
    assert found.packets[-1] > 500
