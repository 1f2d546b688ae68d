"""Minimax rules and their brackets."""

import numpy as np
import pytest
from attrs import evolve
from games import PAPER, assert_brackets, criterion_of, first_batch_cost, game_of
from hypothesis import given
from hypothesis import strategies as st

import oabench as oa
import raw_packets
from reference import MINIMAX, OTHER_GAMES


@pytest.mark.parametrize(("batches", "first_batch", "value", "within", "skip", "atoms"), MINIMAX)
def test_the_papers_set(batches, first_batch, value, within, skip, atoms):
    game = oa.minimax(evolve(PAPER, batches=batches, packets=5, first_batch=first_batch))
    assert_brackets(game, value, within)
    assert game.rule.skip_probability == pytest.approx(skip, abs=1e-3)
    expected = [(alpha, 1, weight) for alpha, weight in atoms]
    assert np.array(game.worst_prior.atoms) == pytest.approx(np.array(expected), abs=0.01)


@pytest.mark.parametrize(("packets", "criterion", "ranges", "value", "within", "thresholds"), OTHER_GAMES)
def test_scale_free_and_avoidable_games(packets, criterion, ranges, value, within, thresholds):
    game = oa.minimax(game_of(packets, criterion, "forced", **ranges))
    assert_brackets(game, value, within)
    found = game.rule.continue_above_z if "beta" in ranges else game.rule.continue_above_t
    assert len(found) == len(packets) - 1
    assert thresholds is None or found == pytest.approx(thresholds, abs=2e-3)


GAMES = {
    "the paper's": PAPER,
    "the paper's first set": game_of([4] * 6, effect=(-4, 4), beta=(0.5, 1)),
    "asymmetric": game_of([3] * 8, first_batch="forced", alpha=(-2, 7), beta=(1, 2)),
    "shrinking batches": game_of([20, 8, 4, 2], alpha=(-3, 3), beta=1),
    "scale-free": game_of([3] * 6, effect=(-3, 5)),
    "avoidable, with ranges": game_of([4] * 5, "avoidable", alpha=(-9, 2), beta=(0.6, 1)),
    "a steep ramp": game_of([2, 18, 180], "avoidable", beta=1),
    "a steep scale-free ramp": game_of([3, 17, 80, 100], "avoidable"),
}


@pytest.mark.parametrize("name", GAMES)
def test_no_point_exceeds_the_upper_bound(name):
    """Neither on a fine grid, by the recursion, nor at its peaks and the worst prior, on raw packets."""
    stated, ranges = GAMES[name], GAMES[name].parameters
    game = oa.minimax(stated)
    assert game.upper - game.lower <= 1e-6
    beta = np.linspace(*ranges.beta or (0.2, 9), 3)[:, None]
    ends = np.arcsinh(ranges.alpha or ranges.effect or (-300, 300))
    alpha = np.sinh(np.linspace(*ends, 401)) * (1 if ranges.alpha else np.sqrt(beta))
    alpha, beta = np.broadcast_arrays(alpha, beta)
    cost = first_batch_cost(stated, alpha)
    unit = np.ones_like(beta) if ranges.beta else np.sqrt(beta)
    criterion = (oa.regret(game.rule, alpha, beta, tolerance=1e-7) - cost) / unit
    assert game.lower - 1e-3 < criterion.max() < game.upper + 3e-7
    for part in np.array_split(np.arange(401), 6):
        for row in (0, 2):
            at = row, part[criterion[row, part].argmax()]
            mean, standard_error = raw_packets.regret(game.rule, alpha[at], beta[at], runs=10_000)
            assert (mean - cost[at] - 4 * standard_error) / unit[at] <= game.upper


def test_the_lower_bound_is_the_worst_priors_risk():
    game = oa.minimax(PAPER)
    solution = oa.solve(evolve(PAPER, prior=game.worst_prior), tolerance=1e-10)
    assert game.lower <= solution.risk <= game.upper


def test_usual_units_only_rescale():
    ranges = oa.Parameters(mean=(-0.125, 0.125), variance=(6.3, 9))
    game = oa.minimax(evolve(PAPER, packet_size=240, parameters=ranges))
    assert_brackets(game, 360 * 0.47926539, 360 * 2e-8, 360e-6)
    assert game.worst_prior.atoms[0][:2] == (-0.125, 9)


def test_one_batch_is_a_coin_toss():
    game = oa.minimax(game_of([5], alpha=(-1, 3), beta=1))
    assert_brackets(game, 0.75, 1e-15)
    assert game.rule.skip_probability == pytest.approx(0.25, abs=1e-6)


@pytest.mark.parametrize(
    ("alpha", "first_batch", "value", "skip", "goes_on"),
    [((0, 5), "optional", 0, 0, True), ((-4, 0), "optional", 0, 1, False), ((-4, -1), "forced", 1, 0, False)],
)
def test_a_set_of_one_sign_has_a_trivial_rule(alpha, first_batch, value, skip, goes_on):
    game = oa.minimax(game_of([5] * 4, first_batch=first_batch, alpha=alpha, beta=(0.5, 1)))
    assert_brackets(game, value, 0)
    assert game.rule.skip_probability == skip
    assert game.rule.continues(1, [-1e9, 1e9], 4).tolist() == [goes_on] * 2


def test_a_decisive_first_batch_is_pointed_out():
    (note,) = oa.minimax(game_of([5] * 4, alpha=(-50, 50), beta=1)).notes
    assert "avoidable" in note
    assert "smaller first batch" in note
    assert not oa.minimax(game_of([5] * 12, alpha=(-1, 1), beta=1)).notes


def test_the_worst_prior_has_no_stray_atoms():
    stated = game_of([2, 8, 20, 30], alpha=(-5, 5), beta=1)
    game = oa.minimax(stated)
    assert len(game.worst_prior) == 3
    assert game.lower <= oa.solve(evolve(stated, prior=game.worst_prior), tolerance=1e-9).risk <= game.upper


def test_thresholds_that_the_value_leaves_free_serve_ordinary_effects():
    """The first batch at α = −50 is the whole value, so any later thresholds are minimax."""
    game = oa.minimax(game_of([5] * 12, first_batch="forced", alpha=(-50, 50), beta=1))
    assert_brackets(game, 50 / 12, 0)
    assert max(map(abs, game.rule.continue_above_z[2:])) < 2


def test_a_second_peak_close_to_an_atom_gets_its_own():
    assert_brackets(
        oa.minimax(game_of([7] * 27, first_batch="forced", alpha=(-3.11, 2.08), beta=1)), 0.388783, 1e-6
    )


def test_a_scale_free_game_with_two_packets_a_batch():
    assert_brackets(oa.minimax(game_of([2] * 41, effect=(-8.4, 7))), 0.4090326, 2e-7)


@given(
    packets=st.lists(st.integers(2, 300), min_size=2, max_size=6),
    ends=st.tuples(st.floats(0.1, 60), st.floats(0.1, 60)),
    scale_free=st.booleans(),
    kind=st.sampled_from([("regret", "optional"), ("regret", "forced"), ("avoidable", "forced")]),
)
def test_any_game_on_one_axis_closes_and_its_bracket_holds(packets, ends, scale_free, kind):
    effects = -ends[0], ends[1]
    stated = game_of(packets, *kind, **({"effect": effects} if scale_free else {"alpha": effects, "beta": 1}))
    game = oa.minimax(stated)
    alpha = np.sinh(np.linspace(*np.arcsinh(effects), 2001))
    assert game.lower - 1e-4 < criterion_of(game.rule, alpha, 1, 1e-8).max() <= game.upper + 1e-8
    risk = oa.solve(evolve(stated, prior=game.worst_prior), tolerance=1e-8).risk
    unavoidable = sum(first_batch_cost(stated, atom[0]) * atom.weight for atom in game.worst_prior)
    assert game.lower - 1e-8 <= risk - unavoidable <= game.upper + 1e-8


@pytest.mark.parametrize(
    ("stated", "settings", "message"),
    [
        (game_of([5] * 3), {}, "range of effects"),
        (game_of([5] * 3, beta=1), {}, "range of effects"),
        (PAPER, {"quadrature": "paper"}, "quadrature 'fast'"),
        (PAPER, {"time_limit": 0}, "time_limit must be above 0"),
        ("paper.toml", {}, "read_problem"),
    ],
)
def test_refusals(stated, settings, message):
    with pytest.raises(oa.InputError, match=message):
        oa.minimax(stated, **settings)


@pytest.mark.parametrize("incumbent", ["known", "concurrent"])
@pytest.mark.parametrize("sizes", [[10, *[5000] * 5], [100, 4900, 20_000, 25_000, 50_000]])
def test_after_a_very_early_look_the_last_still_picks_the_leader(sizes, incumbent):
    keys = {"incumbent": incumbent, "criterion": "avoidable", "parameters": oa.Parameters(beta=1)}
    assert oa.minimax(oa.Problem(packets=sizes, **keys)).rule.continue_above_z[-1] == pytest.approx(
        0, abs=0.1
    )
