"""The search among shrunk rules. Each peak that spoils one tells the next where to spend its cost."""

import math

from attrs import evolve

from oabench._minimax.bracket import UPPER_SHARE, Bracket
from oabench._minimax.exchange import Guess, equalised
from oabench._minimax.oracle import Oracle, Response
from oabench._minimax.shrinking import Shrinking, shrunk
from oabench_backends.numerics.types import Floats

COST_SHARE = 0.65  # of the width. Levelling the atoms and the passes' errors take the rest.
MOST_TRIES = 4
PROGRESS = 0.8  # of the last gap, below which a try must come for another to follow
MISPRICING = 3  # the most that the prices of shrinking are off by


def offer_shrunk_rules(bracket: Bracket, largest: Bracket, found: Guess, width: float) -> None:
    """`largest` is the game at the largest variance, whose solution was `found`."""
    skip, gap, cost = largest.rule.skip, math.inf, COST_SHARE * width
    plain = largest.rule.response or largest.oracle.best_response(found.prior)
    oracle = evolve(largest.oracle, background=plain.background).at(UPPER_SHARE * width / 2, checked=False)
    guess = found if plain.background is None else Guess(plain.foreground, skip)
    value = largest.lower / (1 - skip)
    shrinking = Shrinking.of(oracle.schedule, plain.prior, plain.boundaries, value, oracle.avoidable)
    for _ in range(MOST_TRIES):
        table = _costing(oracle, plain, shrinking, cost / (1 - skip))
        # Shrinking tilts the criterion a little, so the atoms are levelled again.
        guess, rule = equalised(evolve(oracle, shrinking=table), largest.region, guess, bracket.tolerance / 2)
        worst = bracket.offer_rule(rule, bracket.tolerance / 2)
        earlier, gap = gap, worst.heights[0] - bracket.lower
        if bracket.closed or gap > PROGRESS * earlier:
            return
        if math.isclose(worst.beta[0], shrinking.variance):  # the cost itself is the peak
            cost /= 2
        else:
            shrinking = shrinking.against(worst.alpha[0], worst.beta[0], table)


def _costing(oracle: Oracle, plain: Response, shrinking: Shrinking, cost: float) -> Floats:
    """The table for a `cost`, with the prices corrected by what a first one adds to the risk."""
    atoms, first = plain.foreground, shrunk(plain.boundaries, oracle.schedule, shrinking.table(cost))
    before, after = (oracle.criterion(rule, atoms.alpha, atoms.beta)[0] for rule in (plain.boundaries, first))
    ratio = float(atoms.weights @ (after - before)) / cost
    return shrinking.table(cost / min(max(ratio, 1 / MISPRICING), MISPRICING))
