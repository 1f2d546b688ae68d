"""Games over a range of variances, whose rules use s."""

import mpmath
import numpy as np
import pytest
from attrs import evolve
from games import PAPER, assert_brackets, criterion_of, first_batch_cost, game_of

import oabench as oa
import raw_packets
from oabench._minimax.prior import Prior
from oabench._minimax.search import TYPICAL
from oabench._minimax.shrinking import Shrinking, shrunk
from oabench._problem.settings import Settings, Solver
from oabench._solver.regret import regrets
from oabench_backends.model.boundaries import Level, Shrunk
from oabench_backends.model.schedule import Schedule
from oabench_backends.mpmath import borders

slow = pytest.mark.slow


def rebuilt(game):
    """Whether to go on, as the manual says to work it out from the result."""
    problem = evolve(game.rule.problem, prior=game.rule_prior, first_batch="forced")
    bayes = oa.solve(problem, tolerance=1e-7).rule
    if game.shrinking is None:
        return bayes.continues

    def continues(k, x, s):
        start, power, c = game.shrinking[k - 1]
        factor = np.sqrt(c**2 + (1 - c**2) * (1 + (start / s) ** power) ** (-1 / power))
        return x > bayes.continue_above_x[k - 1] * factor

    return continues


def assert_can_be_rebuilt(game):
    """On states drawn from every variance of the region."""
    problem, rng, continues = game.rule.problem, np.random.default_rng(0), rebuilt(game)
    ranges, units = problem.parameters.in_invariant(problem.units), problem.units
    beta = np.geomspace(*ranges.beta, 4000)
    for k in range(1, problem.batches):
        t, n = problem.schedule.elapsed[k], problem.schedule.used[k]
        x = rng.normal(0, 2 * np.sqrt(t * beta)) * float(units.income)
        s = beta * rng.chisquare(n - 1, len(beta)) * float(units.squares)
        assert np.mean(continues(k, x, s) != game.rule.continues(k, x, s)) <= 1e-3


def assert_upper_bound_holds(game, tolerance):
    """On a fine grid, by the recursion; and at its highest point for some variances, on raw packets."""
    problem, ranges = game.rule.problem, game.rule.problem.parameters
    beta = np.geomspace(*ranges.beta, 13)[:, None]
    alpha = np.sinh(np.linspace(*np.arcsinh(np.array(ranges.alpha or (-200, 200)) * 10), 401)) / 10
    surface = criterion_of(game.rule, alpha, beta, tolerance)
    assert game.lower - 1e-3 <= surface.max() <= game.upper + tolerance
    for row in (0, 4, 8, 12):
        worst = alpha[surface[row].argmax()]
        mean, standard_error = raw_packets.regret(game.rule, worst, beta[row, 0], runs=10_000)
        assert mean - first_batch_cost(problem, worst) - 4 * standard_error <= game.upper


def test_the_papers_rule_is_the_bayes_rule_of_its_worst_prior():
    game = oa.minimax(PAPER)
    assert (game.rule_prior, game.shrinking) == (game.worst_prior, None)
    assert "Bayes rule for the worst prior" in game.derivation
    assert_can_be_rebuilt(game)


@pytest.mark.parametrize(
    ("batches", "least", "value"),
    [
        (12, 0.01, 0.47926539),
        (12, 0.001, 0.47926539),
        pytest.param(25, 0.001, 0.39186083, marks=slow),
        (50, 0.01, 0.3811246),
        pytest.param(200, 0.1, 0.3752808, marks=slow),
        pytest.param(200, 0.001, 0.3752808, marks=slow),
    ],
)
def test_shrinking_keeps_the_largest_variances_value(batches, least, value):
    game = oa.minimax(game_of([5] * batches, alpha=(-5, 5), beta=(least, 1)))
    assert_brackets(game, value, 1e-7)
    assert {atom.beta for atom in game.worst_prior} == {1}
    assert "shrinking" in game.derivation
    assert_can_be_rebuilt(game)
    assert_upper_bound_holds(game, 1e-4)


def test_a_shrunk_rule_in_usual_units_is_saved_and_described(tmp_path):
    ranges = oa.Parameters(mean=(-0.125, 0.125), variance=(0.09, 9))
    game = oa.minimax(evolve(PAPER, packet_size=240, parameters=ranges))
    assert_brackets(game, 360 * 0.47926539, 360 * 2e-8, 360e-6)
    assert_can_be_rebuilt(game)
    game.rule.save(tmp_path / "rule.json")
    assert oa.load_rule(tmp_path / "rule.json") == game.rule


def test_the_command_says_how_the_rule_was_made(oabench, tmp_path):
    (tmp_path / "p.toml").write_text(
        "batches = 12\npackets = 5\n[parameters]\nalpha = [-5, 5]\nbeta = [0.01, 1]"
    )
    done = oabench("minimax", "p.toml")
    assert "multiplied by √(c² + (1 − c²)·(1 + (s0/s)^p)^(−1/p))" in done.stdout
    assert len(done.stdout.partition("shrinking:\n")[2].partition("\n\n")[0].splitlines()) == 1 + 11


@pytest.mark.parametrize(
    "stated",
    [
        game_of([2, 25], first_batch="forced", alpha=(-2.58, 1.06), beta=(0.5, 2)),
        game_of([5] * 12, alpha=(-0.1, 50), beta=(0.5, 1)),
        # The smaller variances add only 5e-7 here.
        evolve(game_of([41] * 3, first_batch="forced", alpha=(-2.65, 3.29), beta=(0.03, 1)), tolerance=2e-7),
    ],
    ids=["two batches", "lopsided", "positive thresholds"],
)
def test_a_smaller_variance_can_be_in_the_worst_prior(stated):
    largest = stated.parameters.beta[1]
    at_largest = oa.minimax(evolve(stated, parameters=evolve(stated.parameters, beta=largest)))
    game = oa.minimax(stated)
    assert at_largest.upper < game.lower <= game.upper <= game.lower + 1e-6
    assert min(atom.beta for atom in game.worst_prior) < largest
    assert game.lower <= oa.solve(evolve(stated, prior=game.worst_prior), tolerance=1e-8).risk + 1e-8
    assert_can_be_rebuilt(game)
    assert_upper_bound_holds(game, 1e-7)


def test_thresholds_that_the_worst_prior_seldom_meets_are_shrunk_the_more():
    ranges = oa.Parameters(alpha=(-25, 10.6), beta=(0.0771, 1))
    game = oa.minimax(oa.Problem(batches=56, packets=3, parameters=ranges))
    assert game.shrinking
    assert game.lower == pytest.approx(0.4356851, abs=1e-6)


@pytest.mark.parametrize(
    ("stated", "value"),
    [
        (game_of([2] * 17, alpha=(-34.16, 3.23), beta=(0.0134, 1)), 1.2387702),
        (game_of([4, 11, 31, 88, 246, 689, 1929, 5401], "avoidable", beta=(0.0016, 1)), 0.4510167),
        pytest.param(game_of([2] * 55, alpha=(-36.22, 4.17), beta=(0.0029, 1)), 0.5735071, marks=slow),
    ],
    ids=["only as far as needed", "a ramp's second try", "an early stage's second try"],
)
def test_shrinking_closes_games_whose_first_batches_say_little_of_the_variance(stated, value):
    """The values are from rules on the full state."""
    game = oa.minimax(stated)
    assert game.shrinking
    assert game.lower == pytest.approx(value, abs=1e-6)
    assert_can_be_rebuilt(game)
    assert_upper_bound_holds(game, 1e-6)


def test_a_flat_ridge_just_above_the_lower_bound_draws_no_atoms():
    """The most harm loses the first batch whatever the variance."""
    game = oa.minimax(game_of([20, 58, 167], alpha=(-29.87, 1.22), beta=(0.006, 1)))
    assert_brackets(game, 0.81368598, 5e-8)


def test_a_rule_is_shrunk_with_the_light_atoms_that_huge_effects_call_for():
    game = oa.minimax(game_of([8] * 20, alpha=(-17.89, 7.64), beta=(0.414, 1)))
    assert game.shrinking
    assert_brackets(game, 0.8037843, 2e-7)
    assert_can_be_rebuilt(game)


@pytest.mark.parametrize("packets", [[30] * 3, [5, 12, 30, 74], [20] * 12, [5] * 80])
def test_shrinking_costs_about_what_it_is_allowed(packets):
    stated = game_of(packets, "avoidable", beta=1)
    game, schedule, cost = oa.minimax(stated), stated.schedule, 1e-5
    prior = Prior(*np.array([(atom.alpha, atom.beta, atom.weight) for atom in game.worst_prior]).T)
    levels = [Level(x) for x in game.rule.continue_above_x]
    solver = Solver.of(Settings(tolerance=1e-7), stated.units)
    table = Shrinking.of(schedule, prior, levels, 0.0, avoidable=True).table(cost)
    plain, safe = (
        regrets(solver, schedule, each, prior.alpha.tolist(), prior.beta.tolist()).values
        for each in (levels, shrunk(levels, schedule, table))
    )
    assert cost / 2 < prior.weights @ np.subtract(safe, plain) < 2 * cost


def test_a_peak_draws_the_cost_to_the_stages_that_could_stop_its_paths():
    even = Shrinking.of(Schedule.of([2] * 10), TYPICAL, [Level(-0.5)] * 9, 0.4, avoidable=False)
    # x is about −0.16, −0.33 and −0.49 after the first batches. No threshold rises above −0.2.
    drawn = even.against(-1.63, 1e-3, even.table(1e-12))
    assert np.flatnonzero(drawn.shares > even.shares).tolist() == [1, 2]
    assert drawn.shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("least", [-0.1, 1, "0.5", None])
def test_a_stored_least_factor_is_checked(least):
    rule = oa.Rule(oa.Problem(batches=2, packets=5), 0.0, [Shrunk(-0.4, 2.0, 1.5, 0.5, 0.8)])
    stored = rule.to_dict()
    assert oa.Rule.from_dict(stored) == rule
    stored["boundaries"][0]["least"] = least
    with pytest.raises(oa.InputError, match=r"damaged|least"):
        oa.Rule.from_dict(stored)
    del stored["boundaries"][0]["least"]
    assert oa.Rule.from_dict(stored).boundaries == (Shrunk(-0.4, 2.0, 1.5, 0.5, 0.0),)


def test_a_first_batch_of_one_packet_is_not_shrunk():
    table = Shrinking.of(Schedule.of([1] * 4), TYPICAL, [Level(-0.3)] * 3, 0.2, avoidable=False).table(1e-6)
    first, *later = shrunk([Level(-0.3)] * 3, Schedule.of([1] * 4), table)
    assert first == Level(-0.3)
    assert all(isinstance(boundary, Shrunk) and boundary.s_start > 0 for boundary in later)


def test_a_steep_ramp_does_better_than_the_scale_free_rule():
    game = oa.minimax(game_of([5, 12, 27, 64, 147, 342], "avoidable", beta=(0.014, 1)))
    assert 0.4230887 < game.lower <= game.upper < min(0.42485, game.lower + 1e-6)
    assert_upper_bound_holds(game, 1e-6)


def test_little_harm_on_many_packets_moves_its_atom_just_inside_and_needs_no_other():
    game = oa.minimax(game_of([104] * 44, alpha=(-0.66, 0.66), beta=(0.3, 1)))
    assert_brackets(game, 0.2442676, 5e-7)
    harm, gain = sorted(game.worst_prior)
    assert 0.999 < harm.beta < gain.beta == 1
    assert sum(atom.beta < 0.99 for atom in game.rule_prior) == 6  # the ladder's three copies


def test_after_one_packet_a_sliver_of_stopping_holds_the_least_variance_down():
    game = oa.minimax(game_of([1, 4, 11], "avoidable", beta=(0.0052, 1)))
    assert_brackets(game, 0.40004673, 1e-8)
    assert np.count_nonzero(np.diff(game.rule.continues(1, np.linspace(-0.3, 0, 3001), 0))) == 3
    alpha, beta = np.linspace(-2.6, -1.2, 141), np.geomspace(0.0052, 0.1, 7)[:, None]
    assert criterion_of(game.rule, alpha, beta, 1e-6).max() <= game.upper + 1e-6


@slow
@pytest.mark.parametrize(
    ("packets", "alpha", "least"),
    [([2, 636, 9], (-1.78, 2.19), 0.0118), ([4, 370, 9, 7], (-1.28, 8.2), 0.025)],
)
def test_a_large_batch_after_a_small_one_spreads_an_atom_over_the_variances(packets, alpha, least):
    game = oa.minimax(game_of(packets, alpha=alpha, beta=(least, 1)))
    assert game.upper - game.lower <= 1e-6
    assert criterion_of(game.rule, alpha[0], np.geomspace(least, 1, 400), 1e-7).max() <= game.upper + 1e-7


@slow
def test_a_first_batch_of_two_packets():
    game = oa.minimax(game_of([2, 5, 12, 28, 64], "avoidable", beta=(0.0105, 1)))
    assert_brackets(game, 0.4137444, 1e-6)
    alpha, beta = np.linspace(-14, -8, 61), np.geomspace(0.0105, 0.06, 12)[:, None]
    assert criterion_of(game.rule, alpha, beta, 1e-5).max() <= game.upper + 1e-5


@slow
def test_the_flanks_of_narrow_peaks_at_the_least_variance_are_held_down():
    game = oa.minimax(game_of([2, 5, 12, 28, 67, 156, 367], "avoidable", beta=(0.0014, 1)))
    assert_brackets(game, 0.4311506, 1e-6)
    alpha, beta = -np.geomspace(2, 150, 1500), np.geomspace(0.0014, 0.1, 5)[:, None]
    assert criterion_of(game.rule, alpha, beta, 1e-4).max() <= game.upper + 1e-4


@slow
def test_ridges_that_cross_a_thousandfold_range_of_variances_are_held_down():
    game = oa.minimax(game_of([2] * 50, alpha=(-32.85, 4.89), beta=(0.001, 1)))
    assert_brackets(game, 0.5836465, 2e-7)
    alpha, beta = np.linspace(-14, -4, 201), np.geomspace(0.001, 1, 22)[:, None]
    assert criterion_of(game.rule, alpha, beta, 1e-4).max() <= game.upper + 1e-4


@slow
def test_a_peak_that_comes_back_when_its_atom_slides_away_is_held_down():
    ranges = oa.Parameters(alpha=(-9.4, 16.76), beta=(0.011, 1))
    game = oa.minimax(oa.Problem(packets=[110, 1218, 13501, 149575], parameters=ranges, first_batch="forced"))
    assert_brackets(game, 0.6570832, 1e-6)
    assert criterion_of(game.rule, -9.4, np.linspace(0.7, 1, 301), 1e-7).max() <= game.upper + 1e-7


@slow
def test_many_packets_that_tell_nearby_variances_apart():
    game = oa.minimax(game_of([2, 20, 176, 1535, 13344], alpha=(-0.566, 11.7), beta=(0.001, 1)))
    assert_brackets(game, 0.322817, 1e-6)
    alpha, beta = np.linspace(-0.566, 11.7, 201), np.linspace(0.5, 1, 101)[:, None]
    assert criterion_of(game.rule, alpha, beta, 1e-5).max() <= game.upper + 1e-5


@slow
@pytest.mark.parametrize(
    ("packets", "alpha", "least"),
    [([48] * 47, (-23.5, 7.7), 0.3739), ([3] * 53, (-12, 1.3), 0.0013)],
    ids=["huge effects decide", "light atoms far below"],
)
def test_the_full_state_keeps_the_largest_variances_value(packets, alpha, least):
    value = oa.minimax(game_of(packets, alpha=alpha, beta=1), tolerance=1e-7).upper
    assert_brackets(oa.minimax(game_of(packets, alpha=alpha, beta=(least, 1))), value, 1e-6)


@slow
@pytest.mark.parametrize("tolerance", [1e-4, 1e-6])
def test_a_thousand_batches(tolerance):
    game = oa.minimax(game_of([5] * 1000, alpha=(-5, 5), beta=(0.1, 1)), tolerance=tolerance)
    assert_brackets(game, 0.373861, 2e-7, tolerance)


@pytest.mark.parametrize("start", [1e-20, 1e-6, 1.0, 1e4])
@pytest.mark.parametrize("power", [0.7, 5.0, 300.0])
def test_a_shrunk_threshold_is_found_however_its_bend_lies(start, power):
    boundary, s = Shrunk(-0.4, start, power, 0.01), start * np.geomspace(1e-8, 1e8, 101)
    x = -0.4 * Shrunk.factor(s, start, power)
    assert boundary.threshold(s + x**2 / 0.01) == pytest.approx(x, rel=1e-12, abs=0)


@pytest.mark.parametrize("least", [0, 0.3, 0.97])
def test_a_shrunk_boundary_is_the_same_in_q_as_in_s(least):
    boundary, s = Shrunk(-0.4, 2.0, 1.5, 0.25, least), np.geomspace(1e-6, 1e3, 50)
    x = -0.4 * np.sqrt(least**2 + (1 - least**2) * (1 + (2 / s) ** 1.5) ** (-2 / 3))
    q = s + x**2 / 0.25
    assert boundary.threshold(q) == pytest.approx(x, rel=1e-9)
    threshold, _ = borders.read(boundary)
    assert [float(threshold(mpmath.sqrt(each))) for each in q] == pytest.approx(x, rel=1e-9)
