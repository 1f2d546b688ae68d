"""The minimax games behind a plan: its cutoffs, and the batch sizes for a largest harm."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from oabench._decisions.control.game import WIDTH, control_game
from oabench._errors import ToleranceError
from oabench._minimax import BracketError, Game, minimax
from oabench._minimax.background import REACH, every_effect
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench._minimax.sizes import best_sizes
from oabench._output.tables import listing
from oabench._problem.parameters import Parameters
from oabench._problem.priors import Atoms
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule
from oabench._solver.solution import solve

TOLERANCE = 1e-4
NEAR_ENOUGH = 1.01  # times the minimax value; a plan's figures are those of the rule that it holds
BACKGROUND = 1e-4  # of the worst prior's stakes


def minimax_rule(problem: Problem) -> Rule:
    """One that is also sensible for effects that the game leaves out, if the variance is known.

    With a control, its own problem is a stand-in with the same looks.
    """
    failure = ToleranceError(
        f"No minimax rule was found for batches of {listing(problem.sizes)}. Take a larger first batch."
    )
    try:
        game = _game(problem)
    except ToleranceError as error:  # whose remedies are not a plan's options
        raise failure from error
    if not game.upper <= NEAR_ENOUGH * game.lower + WIDTH:
        raise failure
    if problem.incumbent == "concurrent" or game.rule.continue_above_z is None:
        return game.rule
    prior = _with_every_effect(game.rule_prior or game.worst_prior, problem)
    return solve(evolve(problem, prior=prior), backend="auto", tolerance=TOLERANCE).rule


def _with_every_effect(atoms: Atoms, problem: Problem) -> Atoms:
    """A plan can spare far more weight for a background than a game's bracket can."""
    prior = Prior(*np.array(atoms.atoms, dtype=float).T)
    light = every_effect(problem.schedule, Region.of(problem, REACH), rung=0.5)
    own, other = (float(part.weights @ np.abs(part.alpha)) for part in (prior, light))
    joined = prior.mixed(light, BACKGROUND * own / (other + BACKGROUND * own))
    return Atoms(np.column_stack([joined.alpha, joined.beta, joined.weights]).tolist())


def minimax_cutoffs(sizes: Sequence[int], scale_free: bool) -> list[float]:
    """Against a known baseline: on the t statistic if `scale_free`, and otherwise on z."""
    rule = minimax_rule(baseline_problem(sizes, scale_free))
    cutoffs = rule.continue_above_t if scale_free else rule.continue_above_z
    assert cutoffs is not None
    return [round(cutoff, 6) for cutoff in cutoffs]


def baseline_problem(sizes: Sequence[int], scale_free: bool = False) -> Problem:
    parameters = None if scale_free else Parameters(beta=(1, 1))
    return Problem(packets=tuple(sizes), criterion="avoidable", parameters=parameters)


def _game(problem: Problem) -> Game:
    if problem.incumbent == "concurrent":
        return control_game(problem)
    try:
        return minimax(problem, backend="auto", tolerance=TOLERANCE)
    except BracketError as error:
        return error.game


def sizes_for_harm(problem: Problem, harm: float) -> list[int]:
    """They minimise the first batch's cost at `harm`, in units of α, plus the minimax avoidable regret.

    A plan may ship only from a later look, but its sizes are those for shipping at any.
    """
    if problem.incumbent == "concurrent":
        problem = evolve(problem, ship_from=1)
    return list(best_sizes(problem, max_harm=harm, backend="auto", tolerance=TOLERANCE).packets)
