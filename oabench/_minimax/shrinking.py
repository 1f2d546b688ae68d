"""The largest variance's rule, made safe at smaller ones.

A rule that ignores s fails at a small β only because its thresholds b are then too far from 0. They become

    b·(1 + (sₖ/s)^pₖ)^(−1/(2pₖ)),

which is b where s fits the largest variance, and a threshold on the t statistic where s rules it out. The
risk is stationary in a Bayes rule's thresholds, so at the largest variance it rises only with the square of
the shrinking, and hardly at all where paths seldom meet b. Each sₖ is as high as its stage's share of a cost
allows. After one packet s is 0, and so is sₖ.
"""

import math
from collections.abc import Sequence

import numpy as np

from oabench._minimax.prior import Prior
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Boundary, Level, Shrunk
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

NODES = np.linspace(-1, 0.6, 65)  # in log s from its mode, per its reach below
CELLS = 32  # from a threshold to 0
HALVINGS = 16


def shrinking(schedule: Schedule, prior: Prior, thresholds: Sequence[Boundary], cost: float) -> Floats:
    """sₖ and pₖ, a row a stage, that add about `cost` to the risk of the prior's own `thresholds`."""
    seen = np.array(schedule.used[1:])[:, None] - 1.0
    dof, prices = np.maximum(seen, 1), _prices(schedule, prior, thresholds)
    # The fewer the packets, the less a small s says, and the dearer it is to act on.
    allowed = cost / dof / (1 / dof).sum()
    # A transition as wide as the sd of log s gives the most slope along β for its cost.
    power, depth = np.sqrt(dof / 2), np.log(10 + 10 * prices.max() / allowed)
    # Below its mode, the density of log s falls as a Gaussian and then as an exponential.
    reach = np.sqrt(2 * depth) / power + depth / power**2
    logs = reach * NODES
    s = np.exp(logs)
    density = np.exp(dof / 2 * (logs - np.expm1(logs)))
    start = -4 * reach
    for halving in range(HALVINGS):
        trial = start + 2 * reach / 2**halving
        cuts = 1 - Shrunk.factor(s, np.exp(trial), power)
        costs = cuts**2 * np.take_along_axis(prices, (cuts * CELLS).astype(int).clip(max=CELLS - 1), axis=1)
        start = np.where((density * (costs - allowed)).sum(axis=1, keepdims=True) < 0, trial, start)
    return np.hstack([prior.beta[0] * seen * np.exp(start), power])


def _prices(schedule: Schedule, prior: Prior, thresholds: Sequence[Boundary]) -> Floats:
    """What it costs to cut each threshold by 1, 2, … cells, over the square of the share that is cut.

    The paths in between take the worse action for all later items. The atoms for that action offset those
    against it, wholly at the threshold. Paths that meet a threshold would mostly meet its neighbours too, so
    a stage is charged only the next batch's part of the data.
    """
    b = np.array(
        [[each.x if isinstance(each, Level) and abs(each.x) < math.inf else 0] for each in thresholds]
    )
    t, cuts = np.array(schedule.elapsed[1 : len(schedule)])[:, None], np.arange(CELLS + 1) / CELLS
    step = np.array(schedule.share[1:])[:, None]
    alpha, x = prior.alpha[:, None, None], b * (1 - cuts)
    logs = kernels.log_normal_step(x - alpha * t, t, prior.beta[0])
    logs += np.log(prior.weights[:, None, None] * np.abs(alpha) + 1e-300)
    against, backing = (np.logaddexp.reduce(np.where(sign * alpha * b > 0, logs, -1e9)) for sign in (-1, 1))
    odds = against - backing
    losses = (1 - t) * step / (t + step) * np.exp(against) * -np.expm1(np.minimum(odds[:, :1] - odds, 0))
    result: Floats = (
        np.cumsum(losses[:, 1:] + losses[:, :-1], axis=1) * np.abs(b) / (2 * CELLS) / cuts[1:] ** 2
    )
    return result


def shrunk(thresholds: Sequence[Boundary], schedule: Schedule, table: Floats) -> list[Boundary]:
    return [
        Shrunk(b.x, start, power, t) if start and isinstance(b, Level) and 0 < abs(b.x) < math.inf else b
        for b, (start, power), t in zip(thresholds, table.tolist(), schedule.elapsed[1:], strict=True)
    ]
