"""The atoms that join a prior after a round: where its rule is worse than the level that is aimed at."""

import numpy as np

from oabench._minimax.bracket import LIGHT
from oabench._minimax.iterate import NEIGHBOURHOOD, SAME_PLACE, peak_widths
from oabench._minimax.oracle import Oracle
from oabench._minimax.prior import Prior
from oabench._minimax.worst_case import WorstCase

LEAST_EXCESS = 0.01  # of the largest
SCANNED_EXCESS = 1e-3  # more, for a ridge, whose height is only that of a scan
APART = 0.5  # in widths of a peak: a new atom does the work of any that would be closer
FIRST_WEIGHT = 0.001  # of a new atom, times its relative excess
FIRST_WIDTHS = 5  # its weight on the full state, where it has states to itself, in relative widths


def with_new_atoms(oracle: Oracle, prior: Prior, worst: WorstCase, level: float, width: float) -> Prior:
    """The peaks come first. An atom on one only moves it along its ridge in β, so the ridges follow."""
    region, old = worst.region, len(prior)
    least = level + LEAST_EXCESS * max(worst.heights[0] - level, 0)
    peaks = np.array([worst.alpha, worst.beta, worst.heights]).T[worst.heights > least]
    ridges = (
        []
        if region.has_one_variance
        else [top for top in worst.ridges().T if top[2] > least + SCANNED_EXCESS]
    )
    for i, (alpha, beta, height) in enumerate([*peaks, *ridges]):
        places = region.places(np.append(prior.alpha, alpha), np.append(prior.beta, beta))
        distances = (np.abs(places[:-1] - places[-1]) / peak_widths(oracle, region, places[-1])).max(axis=1)
        if distances.min() > (SAME_PLACE if i < len(peaks) else APART) and (distances[old:] > APART).all():
            weight = FIRST_WEIGHT * (1 - level / height)
            if not region.has_one_variance:
                weight = min(FIRST_WIDTHS * width / level, FIRST_WEIGHT)
            weights, nearest = np.append(prior.weights, weight), distances.argmin()
            # Beside an atom, a peak needs more weight to count. Taking it from there keeps the balance.
            if distances[nearest] < 2 * NEIGHBOURHOOD:
                weights[-1] = min(weights[nearest] / 2, LIGHT)
                weights[nearest] -= weights[-1]
            prior = Prior(np.append(prior.alpha, alpha), np.append(prior.beta, beta), weights / weights.sum())
    return prior
