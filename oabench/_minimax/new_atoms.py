"""The atoms that join a prior after a round: where its rule is worse than the level that is aimed at."""

import numpy as np

from oabench._minimax.bracket import LIGHT, Candidate
from oabench._minimax.iterate import NEIGHBOURHOOD, ROUGHEST, SAME_PLACE, peak_widths
from oabench._minimax.oracle import Oracle
from oabench._minimax.prior import Prior
from oabench._minimax.worst_case import WorstCase
from oabench_backends.numerics.types import Floats

LEAST_EXCESS = 0.01  # of the largest
FIRST_WEIGHT = 0.001  # of a new atom, times its relative excess
FULL_WIDTH = 2e-4  # on the full state its weight ends near the width, and falls with that below this one
APART = 0.5  # in widths of a peak: a new atom does the work of any that would be closer
# In standard deviations of the first batch's mean: an effect beyond which that batch singles out an atom,
# and about how far the atom then holds the criterion down.
SINGLED_OUT, HOLD = 5.0, 3.0
FLANK_STEPS = 10  # of that length, beyond the outermost peaks


def with_new_atoms(
    oracle: Oracle, prior: Prior, rule: Candidate, worst: WorstCase, level: float, width: float
) -> Prior:
    """The peaks come first, then their flanks, and then the ridges that run from them along β."""
    region, old = worst.region, len(prior)
    least = level + LEAST_EXCESS * max(worst.heights[0] - level, 0)
    points = np.hstack([[worst.alpha, worst.beta, worst.heights], _flanks(oracle, rule, worst, least)])
    points = points.T[points[2] > least]
    ridges = worst.ridges.T[(worst.ridges[2] > least + 10 * ROUGHEST) & (not region.has_one_variance)]
    for i, (alpha, beta, height) in enumerate([*points, *ridges]):
        places = region.places(np.append(prior.alpha, alpha), np.append(prior.beta, beta))
        distances = (np.abs(places[:-1] - places[-1]) / peak_widths(oracle, region, places[-1])).max(axis=1)
        if distances.min() > (SAME_PLACE if i < len(points) else APART) and (distances[old:] > APART).all():
            share = 1 - level / height if region.has_one_variance else min(width / level / FULL_WIDTH, 1)
            weights = np.append(prior.weights, FIRST_WEIGHT * share)
            # Beside an atom, a peak needs more weight to count. Taking it from there keeps the balance.
            nearest = distances.argmin()
            if distances[nearest] < 2 * NEIGHBOURHOOD:
                weights[-1] = min(weights[nearest] / 2, LIGHT)
                weights[nearest] -= weights[-1]
            prior = Prior(np.append(prior.alpha, alpha), np.append(prior.beta, beta), weights / weights.sum())
    return prior


def _flanks(oracle: Oracle, rule: Candidate, worst: WorstCase, least: float) -> Floats:
    """α, β and the criterion around the peaks above `least` that a rule on the full state can single out.

    An atom on such a peak only moves it aside, so the whole flank needs atoms. It is highest at small β.
    """
    sds = np.sqrt(worst.beta / oracle.schedule.share[0])
    narrow = (np.abs(worst.alpha) > SINGLED_OUT * sds) & (worst.heights > least + 10 * ROUGHEST)
    if worst.region.has_one_variance or not narrow.any():
        return np.empty((3, 0))
    variance, step = worst.beta[narrow].min(), HOLD * sds[narrow].min()
    around = worst.alpha[narrow, None] / step + np.arange(-FLANK_STEPS, FLANK_STEPS + 1)
    alpha = np.unique(around.round()) * step
    alpha = alpha[worst.region.holds(alpha, variance)]
    beta = np.full(len(alpha), variance)
    values, _ = oracle.at(ROUGHEST, checked=False).criterion(rule.boundaries, alpha, beta)
    return np.array([alpha, beta, rule.with_skipping(alpha, values)])
