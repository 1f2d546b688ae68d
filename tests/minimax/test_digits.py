"""Games to many digits."""

import json
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from attrs import evolve

import oabench as oa
from oabench._minimax.equations import Equations, Unknowns
from oabench._problem.settings import Settings, Solver
from oabench._problem.units import Units
from oabench_backends.numerics.types import exact

mp = mpmath.MPContext()
mp.dps = 50


def game_to(digits, packets, ranges, **more):
    game = oa.minimax(
        oa.Problem(packets=packets, parameters=oa.Parameters(**ranges), **more),
        backend="mpmath",
        digits=digits,
    )
    assert 0 <= game.upper - game.lower <= game.upper * 10.0**-digits / 2
    assert (game.backend, game.quadrature) == ("mpmath", "precise")
    return game


def test_one_look_has_a_closed_form():
    """The avoidable regret of stopping below 0 is (1 − t)·|α|·Φ(−|α|√t), whose peak is found here."""
    t = mp.mpf(2) / 11
    z = mp.findroot(lambda z: mp.ncdf(-z) - z * mp.npdf(z), 0.75)
    game = game_to(25, [2, 9], {"beta": (0.7, 1)}, criterion="avoidable")
    assert game.lower <= (1 - t) * z / mp.sqrt(t) * mp.ncdf(-z) <= game.upper
    assert [abs(abs(atom.alpha) * mp.sqrt(t) - z) < 1e-11 for atom in game.worst_prior] == [True, True]


@pytest.mark.parametrize(
    ("packets", "alpha", "first_batch", "value"),
    [
        ([5], (-5, 0.3), "optional", (15, 53)),
        ([5, 10], (-0.7, 0.1), "forced", (7, 30)),
        ([5, 5], (1, 3), "optional", (0, 1)),
        ([2, 3, 9], (-60, 60), "forced", (60, 7)),
    ],
)
def test_games_that_the_data_hardly_enter(packets, alpha, first_batch, value):
    game = game_to(18, packets, {"alpha": alpha, "beta": 1}, first_batch=first_batch)
    assert game.lower <= mp.mpf(value[0]) / value[1] <= game.upper


@pytest.mark.parametrize(
    ("packets", "ranges", "more"),
    [
        ([12, 184], {"alpha": (-13, 4.2), "beta": (0.8, 1)}, {}),
        ([10, 90], {}, {"incumbent": "concurrent", "split": 0.3, "criterion": "avoidable"}),
        pytest.param([3, 5, 40], {"alpha": (-9, 20)}, {"incumbent": "concurrent"}, marks=pytest.mark.slow),
        pytest.param([1] * 4, {"alpha": (-3, 2)}, {"incumbent": "unknown"}, marks=pytest.mark.slow),
        ([2, 9], {"effect": (-4, 4), "variance": (2, 3)}, {"packet_size": 7}),
        ([25, 54], {"alpha": (-12.4, 31), "beta": 1}, {"first_batch": "forced"}),
    ],
)
def test_the_bracket_is_the_worst_priors_risk_and_the_rules_worst_regret(packets, ranges, more):
    game = game_to(13, packets, ranges, **more)
    problem, close = game.rule.problem, game.upper * 1e-13
    rough = oa.minimax(problem)
    assert rough.lower <= game.upper
    assert game.lower <= rough.upper
    mean, variance, weight = np.array(game.worst_prior.atoms, dtype=object).T
    unavoidable = problem.schedule.unavoidable(mean.astype(float)) * (problem.criterion == "avoidable")
    risk = oa.solve(evolve(problem, prior=game.worst_prior), backend="mpmath", digits=14).risk
    assert abs(risk - weight @ unavoidable - game.lower) <= close
    regrets = oa.regret(game.rule, mean, variance, backend="mpmath", digits=14)
    assert abs(max(regrets - unavoidable) - game.upper) <= close


@pytest.mark.slow
def test_the_papers_game():
    game = game_to(15, [5] * 12, {"alpha": (-5, 5), "beta": (0.7, 1)})
    assert abs(game.lower - 0.47926539) < 2e-8
    assert game.rule.skip_probability == pytest.approx(0.038, abs=5e-4)


@pytest.mark.parametrize(
    ("ranges", "words"),
    [
        ({"alpha": (-0.42, 0.66), "beta": (0.8, 1)}, "largest variance"),
        ({"effect": (-3, 3)}, "range of variances"),
    ],
)
def test_games_beyond_one_variance_are_refused(ranges, words):
    with pytest.raises(oa.BackendError, match=words):
        game_to(10, [3, 35, 9], ranges)


def test_a_game_has_more_digits_than_its_stored_rule():
    game = game_to(22, [2, 9], {"alpha": (-1, 2), "beta": 1}, first_batch="forced")
    regrets = oa.regret(game.rule, [atom.alpha for atom in game.worst_prior], 1, backend="mpmath", digits=22)
    assert game.upper < max(regrets) < game.upper + 1e-15


def test_a_peak_beside_an_atom_is_in_the_upper_bound():
    problem = oa.Problem(packets=[2, 9], criterion="avoidable", parameters=oa.Parameters(beta=1))
    solver = Solver.of(Settings(tolerance=1e-10), Units())
    equations = Equations(solver, problem.schedule, True, True, (-9, 9), 1, 1e-15, 2e-4)
    found = equations.at(Unknowns(np.array([0.5, 0.5]), np.array([-1.7, 1.7]), 0))
    assert found.lower < oa.minimax(problem).upper < max(found.peaks) < found.lower + 1e-3


def test_the_ends_of_a_range_are_taken_exactly():
    ranges = {"alpha": (-mp.pi, mp.e), "beta": Fraction(1, 3)}
    game = game_to(30, [5], ranges)
    assert game.lower <= mp.pi * mp.e / (mp.pi + mp.e) <= game.upper
    assert exact(pickle.loads(pickle.dumps(evolve(oa.Parameters(**ranges)))).beta[0]) == Fraction(1, 3)
    assert oa.Rule.from_dict(json.loads(json.dumps(game.rule.to_dict()))).problem.parameters.alpha == (
        -math.pi,
        math.e,
    )
