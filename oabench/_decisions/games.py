"""The minimax games behind a plan: its cutoffs, and the batch sizes for a largest harm."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from oabench._errors import ToleranceError
from oabench._minimax import FIRST_REACH, BracketError, Game, minimax
from oabench._minimax.background import REACH, Background
from oabench._minimax.bracket import Bracket
from oabench._minimax.game import game_of
from oabench._minimax.oracle import Oracle
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench._minimax.search import rough_search
from oabench._minimax.sizes import best_sizes
from oabench._output.tables import listing
from oabench._problem.parameters import Parameters
from oabench._problem.priors import Atoms
from oabench._problem.problem import Problem
from oabench._problem.settings import Settings, Solver
from oabench._solver.rule import Rule
from oabench._solver.solution import solve

TOLERANCE = 1e-4
ROUGH_TOLERANCE, ROUGH_FROM = 5e-4, 12  # of a control's game, from so many batches on
NEAR_ENOUGH = 1.01  # times the minimax value; a plan's figures are those of the rule that it holds
FEW_BATCHES = 40
SLIVERS = 0.15  # the most that all slivers together add to the items and to the information
BACKGROUND = 1e-4  # of the worst prior's stakes


def backend_for(problem: Problem) -> str:
    """A control's game of few batches is over before Numba would have started."""
    return "numpy" if problem.incumbent == "concurrent" and problem.batches <= FEW_BATCHES else "auto"


def minimax_rule(problem: Problem) -> Rule:
    """One that is also sensible for effects that the game leaves out, if the variance is known."""
    failure = ToleranceError(
        f"No minimax rule was found for batches of {listing(problem.sizes)}. Take a larger first batch."
    )
    try:
        is_long = problem.incumbent == "concurrent" and problem.batches >= ROUGH_FROM
        game = _rough_game(_without_slivers(problem)) if is_long else _game(problem)
    except ToleranceError as error:  # whose remedies are not a plan's options
        raise failure from error
    if not game.upper <= NEAR_ENOUGH * game.lower + ROUGH_TOLERANCE:
        raise failure
    if game.rule.continue_above_z is None:
        return game.rule
    prior = _with_every_effect(game.rule_prior or game.worst_prior, problem)
    return solve(evolve(problem, prior=prior), backend=backend_for(problem), tolerance=TOLERANCE).rule


def _without_slivers(problem: Problem) -> Problem:
    """A control's game with all but the same worst prior, less the batches that add next to nothing.

    The nodes of a pass are spaced for the batch that it crosses, so those would take most of the time.
    """
    sizes = np.array(problem.sizes[:-1])
    splits = np.broadcast_to(np.array(problem.split, dtype=float), sizes.shape)
    added = np.array([sizes, sizes * splits * (1 - splits)])
    kept = (added > SLIVERS / len(sizes) * added.cumsum(axis=1)).any(axis=0)
    assert problem.ship_from
    return evolve(
        problem,
        batches=int(kept.sum()) + 1,
        packets=(*sizes[kept].tolist(), sum(problem.sizes) - int(sizes[kept].sum())),
        split=tuple(splits[kept].tolist()),
        ship_from=int(kept[: problem.ship_from].sum()),
    )


def _with_every_effect(atoms: Atoms, problem: Problem) -> Atoms:
    """A plan can spare far more weight for a background than a game's bracket can."""
    prior = Prior(*np.array(atoms.atoms, dtype=float).T)
    light = Background.of_effects(problem.schedule, Region.of(problem, REACH), rung=0.5).model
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
    try:
        return minimax(problem, backend=backend_for(problem), tolerance=TOLERANCE)
    except BracketError as error:
        return error.game


def _rough_game(problem: Problem) -> Game:
    solver = Solver.of(Settings(backend=backend_for(problem), tolerance=TOLERANCE), problem.units)
    oracle = Oracle(solver, problem.schedule, forced=True, avoidable=True, scale_free=False)
    rough_search(bracket := Bracket(oracle, Region.of(problem, FIRST_REACH), ROUGH_TOLERANCE))
    return game_of(problem, bracket, income=1.0)


def sizes_for_harm(problem: Problem, harm: float) -> list[int]:
    """They minimise the first batch's cost at `harm`, in units of α, plus the minimax avoidable regret."""
    return list(best_sizes(problem, max_harm=harm, backend="auto", tolerance=TOLERANCE).packets)
