"""How a test with cutoffs on z ends, if each arm's mean is Gaussian.

The solver follows any rule to any tolerance, at a cost that grows with the ratios of the batches. A plan's
cutoffs are a few standard errors from 0, so the paths of an equal challenger cover all that is in doubt, and
any other effect only weighs them by its likelihood ratio. That bounds the cost of a look.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from oabench_backends.numerics.panels import gauss
from oabench_backends.numerics.types import Floats

FARTHEST = 8.0  # standard deviations, that a path or a step may stray
NODES, PANEL = 10, 6.0  # in a panel, and its width in standard deviations of the steps to and from its look
MOST_PANELS = 100


def gaussian_endings(information: Floats, cutoffs: ArrayLike, alpha: Floats) -> tuple[Floats, Floats]:
    """The chances of stopping and of shipping, with a row for each α and a column for each look.

    `cutoffs` has a row for each of the two. Until shipping is allowed, paths far above count as shipped then.
    """
    cutoffs = np.asarray(cutoffs)
    lows, highs = cutoffs.clip(-FARTHEST, FARTHEST) * np.sqrt(information)
    sds = _steps(information, (highs - lows) / (MOST_PANELS * PANEL))
    x, masses, running = np.zeros(1), np.ones(1), np.ones(len(alpha))
    stopped, shipped = np.zeros((2, len(alpha), len(sds)))
    for look, (low, high, sd) in enumerate(zip(lows, highs, sds, strict=True)):
        logs = np.outer(alpha, x) + np.log(masses + 1e-300)
        paths = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -300))  # underflow is slow
        centres = (x + sd**2 * alpha[:, None]) / sd
        ends = np.array([low / sd - centres, centres - high / sd])
        chances, in_doubt = 1.0 * (ends > 0), np.abs(ends) < FARTHEST
        chances[in_doubt] = ndtr(ends[in_doubt])
        beyond = np.vecdot(paths, chances) / paths.sum(axis=1)
        stopped[:, look], shipped[:, look] = running * beyond
        running = running * np.maximum(1 - beyond.sum(axis=0), 0)
        nodes, weights = _nodes(low, high, sds[look : look + 2].min())
        x, masses = nodes, weights / sd * _spread(masses / (masses.sum() or 1), x / sd, nodes / sd)
    first = np.isfinite(cutoffs[1]).argmax()
    shipped[:, first] += shipped[:, :first].sum(axis=1)
    shipped[:, :first] = 0
    return stopped, shipped


def _steps(information: Floats, finest: Floats) -> Floats:
    """Their standard deviations. One too short for the nodes on either side borrows from the next."""
    variances, so_far = [], 0.0
    for due, least in zip(information, np.maximum(finest, np.append(0, finest[:-1])), strict=True):
        variances.append(max(due - so_far, least**2, 1e-12 * due))
        so_far += variances[-1]
    return np.sqrt(variances)


def _nodes(low: float, high: float, sd: float) -> tuple[Floats, Floats]:
    places, weights = gauss(NODES)
    count = max(math.ceil((high - low) / (PANEL * sd)), 1)
    width = (high - low) / count
    return low + width * np.add.outer(range(count), places).ravel(), width * np.tile(weights, count)


def _spread(masses: Floats, sources: Floats, targets: Floats) -> Floats:
    """In proportion to the density at the targets, after a step with an sd of 1."""
    first, last = sources.searchsorted([targets - FARTHEST, targets + FARTHEST])
    taps = (last - first).max()
    near = np.minimum(first, len(sources) - taps)[:, None] + np.arange(taps)
    result: Floats = np.vecdot(np.exp(np.square(sources[near] - targets[:, None]) / -2), masses[near])
    return result
