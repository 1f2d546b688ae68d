"""The game of a plan with a control, solved only as well as the plan needs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oabench._decisions.control.gaussian import gaussian_endings
from oabench._decisions.control.stand_ins import padded, thinned
from oabench._minimax import FIRST_REACH
from oabench._minimax.background import Background, every_effect
from oabench._minimax.bracket import LOWER_SHARE, Bracket
from oabench._minimax.exchange import Guess, exchange
from oabench._minimax.game import Game, game_of
from oabench._minimax.oracle import Oracle
from oabench._minimax.region import Region
from oabench._minimax.search import rough_search
from oabench._problem.problem import Problem
from oabench._problem.settings import Settings, Solver
from oabench_backends.numerics.types import Floats

WIDTH, RELATIVE_WIDTH = 5e-4, 0.002  # of a bracket that is narrow enough
FEW_LOOKS, NARROWER = 10, 0.02  # their games are cheap, and their brackets so many times as wide
FAINT = 1e-7  # a weight that no bracket notices
FEW_BATCHES = 40  # whose game is over before Numba would have started


class _Oracle(Oracle):
    """It follows a rule as the plan's figures do, at a cost that the batches' ratios cannot raise."""

    def criterion(self, boundaries: Sequence[Any], alpha: Floats, beta: Floats) -> tuple[Floats, float]:
        schedule, effects, information = self.schedule, alpha.ravel(), self.schedule.information[1:]
        cutoffs = np.transpose([(band.low, band.high) for band in boundaries]) / np.sqrt(information)
        stopped, shipped = gaussian_endings(information, cutoffs, effects)
        chances = np.dstack([stopped, 1 - np.cumsum(stopped + shipped, axis=1)]).reshape(len(effects), -1)
        regret = schedule.regret(effects, schedule.course(effects, chances.T))
        return regret.reshape(alpha.shape) - self.unavoidable(alpha), 0.0


def control_game(problem: Problem) -> Game:
    """Most rounds are played on a thinned schedule. The last have all looks, and bracket the rule itself."""
    narrowing = NARROWER if problem.batches - 1 <= FEW_LOOKS else 1
    problem = padded(problem)
    rough = _bracket(thinned(problem), WIDTH * narrowing, FAINT)
    rough_search(rough, RELATIVE_WIDTH * narrowing)
    width = narrowing * max(WIDTH, RELATIVE_WIDTH * rough.lower)
    bracket = _bracket(problem, width, LOWER_SHARE * width / max(rough.lower, WIDTH / RELATIVE_WIDTH))
    # The worst prior lacks the atoms that only break ties.
    start = rough.rule.response.foreground if rough.rule.response else rough.prior
    exchange(bracket, Guess(start), width)
    return game_of(problem, bracket, income=1.0)


def _bracket(problem: Problem, width: float, weight: float) -> Bracket:
    """Effects of every size join each prior, with this weight.

    Without them a rule is loose where its prior has no atom, and an early look may go on for thousands of
    standard errors, all of which need nodes.
    """
    schedule = problem.schedule
    backend = "numpy" if problem.batches <= FEW_BATCHES else "auto"
    solver = Solver.of(Settings(backend=backend, tolerance=width), problem.units)
    reach = FIRST_REACH / math.sqrt(schedule.information[1])
    region = Region((-reach, reach))
    light = Background(every_effect(schedule, region)), weight
    oracle = _Oracle(solver, schedule, forced=True, avoidable=True, scale_free=False, background=light)
    return Bracket(oracle, region, width)
