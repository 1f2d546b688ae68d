"""One step of `newton`: the saddle point of its quadratic model, within a box around the iterate.

Arrays have a row for each atom: the relative change of its weight, and then its move in widths of a peak.
"""

import math

import numpy as np
from attrs import frozen

from oabench._minimax.box_solver import solve_in_box
from oabench._minimax.bracket import LIGHT
from oabench._minimax.curvature import Curvature
from oabench._minimax.iterate import HEAVY, Iterate
from oabench_backends.numerics.types import Flags, Floats

# The trust region at radius 1.
LONGEST_MOVE = 0.7
LEAST_FACTOR, MOST_FACTOR = 0.01, 4.0  # by which a weight may change
FIRST_GROWTH = 0.01  # the weight that a lighter atom may reach at once

IDLE = 0.9  # of the risk: an atom where the criterion is lower needs no exact weight
CENTRED = 0.3  # of the barrier's slack: nor does a light one on the full state with more


@frozen(eq=False)
class Step:
    change: Floats
    skip: float
    gain: float  # that the model predicts
    length: float  # the radius of the least trust region that holds it


def gradient(now: Iterate, skip: float, barrier: float) -> Floats:
    weights, criterion = now.strategies.weights, now.criterion(skip)
    criterion[:, 0] += barrier / weights - weights @ criterion[:, 0] - barrier * len(weights)
    return criterion * weights[:, None]


def free_unknowns(now: Iterate, barrier: float, loose: int | None) -> Flags:
    """Those that a step may change. The heaviest weight is the unit of the others."""
    weights = now.strategies.weights[:, None]
    criterion = now.criterion(now.strategies.skip)
    risk = now.risk(now.strategies.skip)
    slack, barrier_slack = risk - criterion[:, :1], barrier / weights
    centred = (slack > CENTRED * barrier_slack) & (weights < LIGHT) & now.on_full_state
    idle = ((criterion[:, :1] < IDLE * risk) | centred) & (slack < 2 * barrier_slack)
    # A light atom is there to hold the criterion down. It stays while it does, or it would never return.
    allowed = slack if now.on_full_state else np.maximum(slack, barrier_slack)
    moves = ((weights > HEAVY) | (now.rises[:, None] > allowed)) & now.movable(loose)[:, None]
    idle &= ~(moves & now.on_full_state)
    pinned = np.abs(np.where(criterion[:, 1:] > 0, now.room[1], now.room[0])) < 1e-9
    free = np.concatenate([~idle, moves & ~pinned], axis=1)
    free[weights.argmax(), 0] = False
    return free


def best_step(
    now: Iterate, curvature: Curvature, free: Flags, barrier: float, radius: float, may_skip: bool
) -> Step:
    weights, skip = now.strategies.weights, now.strategies.skip
    size = int(free.sum())
    roots = np.sqrt(weights)[:, None]
    risk = now.risk(skip)
    atoms = np.arange(len(weights))
    own = np.zeros(free.shape * 2)
    own[atoms, 1:, atoms, 1:] = now.hessians
    # The barrier's curvature in its primal-dual form, by which an unneeded atom loses its weight at once.
    own[atoms, 0, atoms, 0] = np.minimum(now.criterion(skip)[:, 0] - risk, 0)
    hessian = ((1 - skip) * curvature.matrix + own.reshape(free.size, -1))[free.ravel()][:, free.ravel()]
    slopes = (gradient(now, skip, barrier) / roots)[free]
    by_skip = now.skipping - now.trying
    excess = weights @ by_skip[:, 0]
    by_skip[:, 0] -= excess
    coupling = (roots * by_skip)[free]

    # Skipping is the rule's move, so its row has the other sign.
    matrix = -1e-12 * risk * np.eye(size + 1)
    matrix[:size, :size] += hessian
    matrix[:size, size], matrix[size, :size] = coupling, -coupling
    extents = _extents(now)
    low, high = (_limits(now, extents, radius) * roots)[:, free]
    more_skip = may_skip * (1 - 1 / MOST_FACTOR) * (1 - skip)
    solved = solve_in_box(
        matrix, np.append(slopes, -excess), np.append(low, -skip), np.append(high, more_skip)
    )

    change, z = np.zeros(free.shape), solved[:size]
    change[free] = z
    change /= roots
    reach = np.concatenate([np.log1p(change[:, :1]), change[:, 1:]], axis=1)
    gain = z @ (slopes + coupling * solved[size] + hessian @ z / 2)
    return Step(change, skip + float(solved[size]), float(gain), float((reach / extents).max()))


def _extents(now: Iterate) -> Floats:
    """The low and high sides of the trust region at radius 1, with weights in logarithms."""
    extents = np.empty((2, *now.trying.shape))
    extents[0], extents[1] = -LONGEST_MOVE, LONGEST_MOVE
    extents[0, :, 0] = math.log(LEAST_FACTOR)
    # On the full state a light atom has states to itself, so its model holds for small factors only.
    at_once = 0.0 if now.on_full_state else FIRST_GROWTH
    extents[1, :, 0] = np.log(np.maximum(MOST_FACTOR, at_once / now.strategies.weights))
    return extents


def _limits(now: Iterate, extents: Floats, radius: float) -> Floats:
    limits = radius * extents
    limits[..., 0] = np.expm1(limits[..., 0])
    limits[..., 1:] = now.room.clip(-radius * LONGEST_MOVE, radius * LONGEST_MOVE)
    return limits
