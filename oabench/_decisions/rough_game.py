"""The game of a control with many looks, solved only as well as a plan needs its worst prior."""

import numpy as np
from attrs import evolve

from oabench._minimax import FIRST_REACH
from oabench._minimax.bracket import Bracket
from oabench._minimax.game import Game, game_of
from oabench._minimax.oracle import Oracle
from oabench._minimax.region import Region
from oabench._minimax.search import rough_search
from oabench._problem.problem import Problem
from oabench._problem.settings import Settings, Solver
from oabench_backends.numerics.types import Floats

WIDTH, RELATIVE_WIDTH = 5e-4, 0.002  # of a bracket that is narrow enough
SLIVERS = 0.15  # the most that all slivers together add to the items and to the information
SLIGHT_STAKES = 0.01  # of the largest


def rough_game(problem: Problem, backend: str) -> Game:
    """Its rule may lack some of the problem's looks."""
    problem = _without_slivers(problem)
    solver = Solver.of(Settings(backend=backend, tolerance=WIDTH), problem.units)
    reach = _reach(problem)
    oracle = Oracle(solver, problem.schedule, forced=True, avoidable=True, scale_free=False)
    rough_search(bracket := Bracket(oracle, Region((-reach, reach)), WIDTH), RELATIVE_WIDTH)
    return game_of(problem, bracket, income=1.0)


def _splits(problem: Problem) -> Floats:
    return np.broadcast_to(np.array(problem.split, dtype=float), problem.batches - 1)


def _without_slivers(problem: Problem) -> Problem:
    """Batches that add next to nothing hardly move the worst prior, and need the finest nodes."""
    sizes, splits = np.array(problem.sizes[:-1]), _splits(problem)
    added = np.array([sizes, sizes * splits * (1 - splits)])
    kept = (added > SLIVERS / len(sizes) * added.cumsum(axis=1)).any(axis=0)
    return evolve(
        problem,
        batches=int(kept.sum()) + 1,
        packets=(*sizes[kept].tolist(), sum(problem.sizes) - int(sizes[kept].sum())),
        split=tuple(splits[kept].tolist()),
        ship_from=int(kept[: problem.ship_from].sum()),
    )


def _reach(problem: Problem) -> float:
    """Of the effects that matter. A look stakes the next batch on an effect of about its standard error."""
    errors = 1 / np.sqrt(problem.schedule.information[1:])
    may_ship = np.arange(1, problem.batches) >= (problem.ship_from or 1)
    stakes = errors * problem.schedule.share[1:] * np.where(may_ship, 1, np.append(_splits(problem)[1:], 1))
    return float(FIRST_REACH * errors[(stakes > SLIGHT_STAKES * stakes.max()).argmax()])
