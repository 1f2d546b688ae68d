"""The exchange method: solve the game on a few atoms, add the peaks where its rule is worse, and repeat.

This is the conditional gradient method on the concave Bayes risk, whose gap is the bracket's width. Letting
atoms move between exchanges only raises the risk, and closes the gap in a few rounds. docs/minimax.md names
the sources.
"""

import math

import numpy as np
from attrs import evolve, frozen

from oabench._minimax.background import Background
from oabench._minimax.bracket import LIGHT, LOWER_SHARE, UPPER_SHARE, Bracket, Candidate
from oabench._minimax.curvature import Curvature
from oabench._minimax.iterate import Strategies
from oabench._minimax.new_atoms import with_new_atoms
from oabench._minimax.newton import Newton
from oabench._minimax.oracle import Oracle
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region

MOST_ROUNDS = 60
PATIENCE = 10  # rounds, to halve the gap
# Light weights fall with the width that is aimed at. A longer step lets too many peaks come back at once.
NARROWING = 25
ROUGH_WIDTH = 1e-3  # of a first look at a game, over its value


@frozen(eq=False)
class Guess:
    """Where Newton's method starts or ends."""

    prior: Prior
    skip: float = 0.0
    curvature: Curvature | None = None
    risk: float = 0.0  # of the prior, under the rule that was found with it


def equalised(
    oracle: Oracle, region: Region, guess: Guess, width: float, loose: int | None = None
) -> tuple[Guess, Candidate]:
    """The game on the guess's atoms. Half of the `width` is left for the errors of the bounds."""
    oracle = oracle.at(UPPER_SHARE * width, checked=oracle.checked)
    start = Strategies.of(region, guess.prior, guess.skip)
    found, curvature = Newton(oracle, region, width / 2, loose).solve(start, guess.curvature)
    skip, response = found.strategies.skip, found.response
    guess = Guess(found.strategies.prior(region), skip, curvature, found.bayes_risk)
    return guess, Candidate(skip, response.boundaries, response)


def exchange(bracket: Bracket, guess: Guess, aim: float, background: Background | None = None) -> Guess:
    """It `aim`s at so wide a bracket, and at less if that stays open with no atom missing.

    On the full state it first aims at wider ones, whose heavy barriers make for cheap and safe steps.
    The `background` joins each prior, with as much weight as the round's width can spare.
    """
    oracle, rough = bracket.oracle, 0.0 if bracket.region.has_one_variance else ROUGH_WIDTH * bracket.lower
    width = aim * NARROWING ** round(math.log(max(rough / aim, 1), NARROWING))
    gaps: list[float] = []
    loose, before_adding = None, 0
    for _ in range(MOST_ROUNDS):
        if background:
            value = bracket.lower or float(guess.prior.weights @ np.abs(guess.prior.alpha))
            oracle = evolve(oracle, background=(background, min(LOWER_SHARE * width / value, LIGHT)))
        guess, rule = equalised(oracle, bracket.region, guess, width, loose)
        bracket.offer_prior(guess.prior, width)
        worst = bracket.offer_rule(rule, width)
        gaps.append(worst.heights[0] - bracket.lower)
        stalled = min(gaps[-PATIENCE:]) > min(gaps[:-PATIENCE], default=math.inf) / 2
        if bracket.closed or stalled:
            break
        if not loose and len(guess.prior) <= before_adding and gaps[-1] > gaps[-2] / 2:
            loose = len(guess.prior)  # the new atoms slid into old ones, and their peaks came back
        # The background lifts the level above the lower bound, and no atom would bring that down.
        level = max(bracket.lower, guess.risk) + width / 2
        joined = with_new_atoms(oracle, guess.prior, worst, level, width)
        before_adding = len(guess.prior) if len(joined) > len(guess.prior) else 0
        if before_adding:
            guess = evolve(guess, prior=joined)
        elif width > aim:
            width = aim * round(width / aim / NARROWING)
        else:  # the passes were too rough. On the full state it is far cheaper to try a finer first one.
            oracle = evolve(oracle, checked=bracket.region.has_one_variance or width < aim)
            width = max(width / 2, aim / 4)
    return guess
