"""The order in which rules are tried, the cheapest first. It ends as soon as the bracket closes.

1. The game at the largest variance, whose rule needs no s. Its lower bound holds for the whole region.
2. That rule at all variances: as it stands, and then shrunk.
3. The scale-free rule, which seldom closes the bracket but is never far off.
4. The game on the full state.
"""

import math

import numpy as np
from attrs import evolve

from oabench._minimax.background import Background, Copies, every_effect
from oabench._minimax.bracket import Bracket, Candidate
from oabench._minimax.exchange import ROUGH_WIDTH, Guess, exchange
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench._minimax.shrunk_rules import offer_shrunk_rules
from oabench_backends.capabilities import Feature
from oabench_backends.model.schedule import Schedule

TYPICAL = Prior(np.array([-2.5, 1.7]), np.ones(2), np.array([0.6, 0.4]))  # the worst prior of many batches
ORDINARY_EFFECT = 10.0  # the largest α/√β that later batches have a say in
WIDE = 20  # times that: a range in which the peaks of huge effects would take several rounds
FAINT = 1e-4  # a weight that the barrier may give to an atom that is not needed
FINE_WIDTH = 1e-6  # a width w fixes thresholds only to about √w, so cheap games aim at this at least


def search(bracket: Bracket) -> None:
    if bracket.closed:
        return
    if bracket.oracle.scale_free:
        # Passes with a known variance are far cheaper, and find nearly the same atoms.
        known = Bracket(evolve(bracket.oracle, scale_free=False), bracket.region, bracket.tolerance)
        known.tolerance = max(known.tolerance, ROUGH_WIDTH * min(known.upper, 1))
        _on_one_axis(bracket, exchange(known, Guess(_start(known)), known.tolerance))
    elif bracket.region.has_one_variance:
        _on_one_axis(bracket, Guess(_start(bracket)))
    else:
        _on_both_axes(bracket)
    bracket.drop_stray_atoms()


def rough_search(bracket: Bracket, share: float) -> None:
    """At one known variance, only to this `share` of the value, if that is more than the tolerance."""
    start = _typical(bracket)
    bracket.offer_prior(start, bracket.tolerance)
    bracket.tolerance = max(bracket.tolerance, share * bracket.lower)
    _on_one_axis(bracket, Guess(start), fine_width=math.inf)


def _on_one_axis(bracket: Bracket, start: Guess, fine_width: float = FINE_WIDTH) -> Guess:
    width = min(bracket.tolerance, fine_width * math.sqrt(bracket.region.variances[1]))
    # A prior has no say in thresholds that only effects of another scale would meet.
    is_narrow = max(map(abs, bracket.region.alpha_range)) < WIDE * _ordinary(bracket)
    background = None if is_narrow and _has_ordinary_effects(start.prior, bracket) else _every_effect(bracket)
    found = exchange(bracket, start, width, background)
    if bracket.closed and not (background or _has_ordinary_effects(found.prior, bracket)):
        tied = Bracket(bracket.oracle, bracket.region, bracket.tolerance)
        tied.keep_prior(bracket.lower, bracket.prior)
        exchange(
            tied,
            Guess(found.prior.only(np.flatnonzero(found.prior.weights > FAINT)), found.skip),
            width,
            _every_effect(bracket),
        )
        if tied.upper - bracket.lower <= bracket.tolerance:
            bracket.upper, bracket.rule = tied.upper, tied.rule
    return found


def _on_both_axes(bracket: Bracket) -> None:
    largest = Bracket(bracket.oracle, bracket.region.at_largest_variance(), bracket.tolerance)
    try:
        found = _on_one_axis(largest, Guess(_start(largest)))
    finally:
        bracket.keep_prior(largest.lower, largest.prior)
    bracket.offer_rule(largest.rule, bracket.tolerance)
    if not bracket.closed:
        offer_shrunk_rules(bracket, largest, found, min(bracket.tolerance, ROUGH_WIDTH * largest.lower))
    if not bracket.closed and bracket.oracle.schedule.packets[0] > 1:  # one packet has no t statistic
        bracket.offer_rule(_scale_free_rule(largest, found), bracket.tolerance)
    if bracket.closed:
        return
    copies = Copies(found.prior, _anchor(found.prior, largest), bracket.region.variances[0])
    background = evolve(_every_effect(largest), copies=copies)
    exchange(bracket, Guess(found.prior, found.skip), bracket.tolerance, background)


def _anchor(prior: Prior, bracket: Bracket) -> Prior:
    """The heaviest atom of each sign. Huge effects have no say at later stages, so others join them."""
    pair = prior.only(np.array([(prior.weights * (sign * prior.alpha > 0)).argmax() for sign in (-1, 1)]))
    return pair if _has_ordinary_effects(pair, bracket) else pair.mixed(_typical(bracket), 0.5)


def _scale_free_rule(largest: Bracket, found: Guess) -> Candidate:
    oracle, region, variance = largest.oracle, largest.region, found.prior.beta[0]
    sd, (low, high) = math.sqrt(variance), region.alpha_range
    effects = Region((low / sd, high / sd), unbounded=region.unbounded)
    scale_free = Bracket(evolve(oracle, scale_free=True), effects, largest.tolerance / sd)
    _on_one_axis(scale_free, Guess(found.prior.scaled(1 / variance), found.skip))
    return scale_free.rule


def _typical(bracket: Bracket) -> Prior:
    """`TYPICAL` at the largest variance and within the effects, with the same stakes."""
    typical = TYPICAL.scaled(bracket.region.variances[1])
    alpha = (typical.alpha * _dearest_scale(bracket.oracle.schedule)).clip(*bracket.region.alpha_range)
    weights = typical.weights * typical.alpha / alpha
    return Prior(alpha, typical.beta, weights / weights.sum())


def _start(bracket: Bracket) -> Prior:
    """Where the first batch alone can lose about as much as is typical, nature takes the most harm."""
    typical, oracle, (low, high) = _typical(bracket), bracket.oracle, bracket.region.alpha_range
    incumbent, challenger = oracle.schedule.forced_shares
    (harm, gain), loss = typical.alpha, -low * float(challenger)
    if incumbent or oracle.avoidable or low >= harm or loss < typical.weights[1] * gain / 2:
        return typical
    gain = min(gain * low / harm, high)
    return Prior(np.array([low, gain]), typical.beta, np.array([gain, loss]) / (gain + loss))


def _dearest_scale(schedule: Schedule) -> float:
    """Of effects. A look that stakes a large batch on little information can cost more than all others."""
    if schedule.model is Feature.TWO_ARMS or len(schedule) < 2:
        return schedule.effect_scale
    errors = 1 / np.sqrt(schedule.information[1 : len(schedule)])
    stakes = errors * schedule.share[1:]
    return max(schedule.effect_scale, errors[stakes.argmax()] / 2 * (stakes.max() > schedule.effect_scale))


def _every_effect(bracket: Bracket) -> Background:
    return Background(every_effect(bracket.oracle.schedule, bracket.region))


def _ordinary(bracket: Bracket) -> float:
    return ORDINARY_EFFECT * math.sqrt(bracket.region.variances[1]) * bracket.oracle.schedule.effect_scale


def _has_ordinary_effects(prior: Prior, bracket: Bracket) -> bool:
    effects = prior.alpha[(np.abs(prior.alpha) < _ordinary(bracket)) & (prior.weights > FAINT)]
    return len(set(np.sign(effects))) == 2
