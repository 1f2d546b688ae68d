"""The largest variance's rule, made safe at smaller ones.

A rule that ignores s fails at a small β only because its thresholds b are then too far from 0. They become

    b·(1 + (sₖ/s)^pₖ)^(−1/(2pₖ)),

which is b where s fits the largest variance, and a threshold on the t statistic where s rules it out. The
risk is stationary in a Bayes rule's thresholds, so at the largest variance it rises only by about the mean
square of the shrinking. Each sₖ is as high as that cost allows. After one packet s is 0, and so is sₖ.
"""

import math
from collections.abc import Sequence

import numpy as np

from oabench_backends.model.boundaries import Boundary, Level, Shrunk
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

NODES = np.linspace(-1, 0.6, 65)  # in log s from its mode, per its reach below
HALVINGS = 16


def shrinking(schedule: Schedule, variance: float, cost: float) -> Floats:
    """sₖ and pₖ, a row a stage, at which the mean square of the shrinking at `variance` is `cost`."""
    seen = np.array(schedule.used[1:])[:, None] - 1.0
    dof = np.maximum(seen, 1)
    # A transition as wide as the sd of log s gives the most slope along β for its cost.
    power, depth = np.sqrt(dof / 2), -math.log(cost / 10)
    # Below its mode, the density of log s falls as a Gaussian and then as an exponential.
    reach = math.sqrt(2 * depth) / power + depth / power**2
    logs = reach * NODES
    s = np.exp(logs)
    density = np.exp(dof / 2 * (logs - np.expm1(logs)))
    start = -4 * reach
    for halving in range(HALVINGS):
        trial = start + 2 * reach / 2**halving
        squares = (1 - Shrunk.factor(s, np.exp(trial), power)) ** 2
        start = np.where((density * (squares - cost)).sum(axis=1, keepdims=True) < 0, trial, start)
    return np.hstack([variance * seen * np.exp(start), power])


def shrunk(thresholds: Sequence[Boundary], schedule: Schedule, table: Floats) -> list[Boundary]:
    return [
        Shrunk(b.x, start, power, t) if start and isinstance(b, Level) and 0 < abs(b.x) < math.inf else b
        for b, (start, power), t in zip(thresholds, table.tolist(), schedule.elapsed[1:], strict=True)
    ]
