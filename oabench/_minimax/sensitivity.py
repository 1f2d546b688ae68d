"""How the best response on the full state moves with the prior, estimated from simulated paths.

A change of the prior tilts the log odds Z = log(g₁/g₂) − bar at each state, and so changes the action near
Z = 0. To second order the Bayes risk then falls by

    ½·Σₖ ∫ δ(Z)·√(r₁·ε·g₂)·(change of Z)²,

over the states that paths reach. The root is what each side has at stake on the boundary: there a good
challenger is kept with some chance p, and a bad one lasts about 1/p batches (Spitzer). This takes no pass, is
mostly right within a factor 2, and shows which atoms do each other's work.
"""

import numpy as np

from oabench._minimax.iterate import Iterate
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Odds
from oabench_backends.model.overshoot import chance_kept
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

PATHS = 12_000  # from all atoms together
BANDWIDTH = 0.25  # of the triangle that stands for δ(Z)
FAINTEST = -300.0  # the log of a likelihood ratio that is as good as 0


def sensitivity(now: Iterate, schedule: Schedule) -> Floats:
    """Twice that quadratic form, in each atom's log weight and its moves."""
    prior, count = now.response.prior, len(now.trying)
    rng, each, total = np.random.default_rng(0), PATHS // count, np.zeros((now.trying.size,) * 2)
    sides = np.maximum(np.outer([1, -1], prior.alpha * prior.weights), 0)
    alpha, beta = (part[:count].repeat(each) for part in (prior.alpha, prior.beta))
    x, q = np.zeros((2, len(alpha)))
    for k, boundary in enumerate(tracked(now.response.boundaries, "Stages"), start=1):
        share, packets = schedule.share[k - 1], schedule.packets[k - 1]
        income = rng.normal(alpha * share, np.sqrt(beta * share))
        x, q = x + income, q + income**2 / share + rng.gamma((packets - 1) / 2, 2 * beta)
        states = np.array([np.ones(len(x)), x, q])
        logs = _log_likelihoods(schedule, k, prior.alpha, prior.beta).T @ states
        logs -= logs.max(axis=0)
        likelihoods = np.exp(np.maximum(logs, FAINTEST, out=logs), out=logs)
        gain, loss = sides @ likelihoods
        margin = np.log(gain / loss) - (boundary.bar(q) if isinstance(boundary, Odds) else 0)

        (near,) = np.nonzero(np.abs(margin) < BANDWIDTH)
        at_stake = np.sqrt(schedule.loss_weights[k].prod() * gain[near] * loss[near])
        delta = (1 - np.abs(margin[near]) / BANDWIDTH) / BANDWIDTH
        drawn = each * likelihoods[:count, near].sum(axis=0)
        tilts = _tilts(now, schedule, k, states[:, near], likelihoods[:, near])
        total += (tilts * (at_stake * delta / drawn)) @ tilts.T
        x, q, alpha, beta = (part[margin > 0] for part in (x, q, alpha, beta))
    return total


def _tilts(now: Iterate, schedule: Schedule, k: int, states: Floats, likelihoods: Floats) -> Floats:
    """The change of Z at each state, a line for each unknown: its atom's share of a side, times its score."""
    prior, stencil, (count, unknowns) = now.response.prior, now.stencil, now.trying.shape
    good = (prior.alpha > 0)[:, None]
    stakes = prior.weights * np.exp(_log_stakes(schedule, k, prior.alpha, prior.beta))
    stakes = stakes[:, None] * likelihoods
    shares = stakes / np.where(good, (stakes * good).sum(axis=0), -(stakes * ~good).sum(axis=0))
    around = _log_likelihoods(schedule, k, stencil.alpha, stencil.beta)
    around[0] += _log_stakes(schedule, k, stencil.alpha, stencil.beta)
    scores = stencil.terms(around)[..., :unknowns].transpose(1, 2, 0) @ states
    scores[:, 0] = 1.0
    result: Floats = (shares[:count, None] * scores).reshape(now.trying.size, states.shape[1])
    return result


def _log_likelihoods(schedule: Schedule, k: int, alpha: Floats, beta: Floats) -> Floats:
    """They are linear in the state. These are their coefficients of 1, x and q."""
    t, n = schedule.elapsed[k], schedule.used[k]
    constant = kernels.log_tilt(0, t, alpha, beta) + kernels.log_scale_ratio(0, n, beta, 1)
    return np.array([constant, kernels.log_tilt(1, 0, alpha, beta), kernels.log_scale_ratio(1, 0, beta, 1)])


def _log_stakes(schedule: Schedule, k: int, alpha: Floats, beta: Floats) -> Floats:
    """|α| times p or 1/p. With R batches left, p is at least 1/√R."""
    for_good = chance_kept(2 * np.abs(alpha) * np.sqrt(schedule.share[k] / beta)) ** 2
    squares = for_good + (1 - for_good) / schedule.batches_left[k]
    result: Floats = np.log(np.abs(alpha)) + np.sign(alpha) * np.log(squares) / 2
    return result
