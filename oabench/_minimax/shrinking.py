"""The largest variance's rule, made safe at smaller ones.

A rule that ignores s fails at a small β only because its thresholds b are then too far from 0. They become

    b·√(c² + (1 − c²)·(1 + (s₀/s)^p)^(−1/p)),

which is b where s fits the largest variance, and falls to c·b where s rules it out. The risk is stationary in
a Bayes rule's thresholds, so at the largest variance it rises only with the square of the shrinking, and
hardly at all where paths seldom meet b. Each s₀ is as high as its stage's share of a cost allows. After one
packet s is 0, and so is s₀.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen

from oabench._minimax.prior import Prior
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Boundary, Level, Shrunk
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

NODES = np.linspace(-1, 0.6, 65)  # in log s from its mode, per its reach below
CELLS = 32  # from a threshold to 0
HALVINGS = 16
TELLING = 30  # degrees of freedom, from which a small s is so rare that it is cheap to act on
NOISE_ROOM = 1.08  # even a little noise stops some of the paths that only just pass a threshold
FAVOUR = 0.6  # of the cost, that goes to the stages at fault for a peak


@frozen(eq=False)
class Shrinking:
    """Arrays have a row for each stage. The `shares` of the cost sum to 1."""

    thresholds: Floats
    t: Floats
    dof: Floats
    variance: float
    prices: Floats
    least: Floats
    shares: Floats

    @classmethod
    def of(
        cls, schedule: Schedule, prior: Prior, rule: Sequence[Boundary], value: float, avoidable: bool
    ) -> Self:
        """For the prior's own `rule`, whose criterion is to stay below `value`."""
        b = np.array([[each.x if isinstance(each, Level) and abs(each.x) < math.inf else 0] for each in rule])
        t, step, used = np.array(
            [schedule.elapsed[1 : len(schedule)], schedule.share[1:], schedule.used[1:]]
        )[..., None]
        # Without noise, a harm that only just passes a negative threshold loses it, and one more batch.
        safe, dof = NOISE_ROOM * value * t / (t + step - avoidable * t[0]), used - 1
        least = (safe / (1 + dof / TELLING) / (1e-300 - b)).clip(0, 1)
        shares = (least < 1) * (dof > 0) * (np.maximum(dof, 1) ** -2 + TELLING**-2) + 1e-30
        return cls(b, t, dof, prior.beta[0], _prices(prior, b, t, step), least, shares / shares.sum())

    def table(self, cost: float) -> Floats:
        """s₀, p and c, that add about `cost` to the risk."""
        dof, allowed = np.maximum(self.dof, 1), cost * self.shares
        # A transition as wide as the sd of log s gives the most slope along β for its cost.
        power, depth = np.sqrt(dof / 2), np.log(10 + 10 * self.prices.max() / allowed)
        # Below its mode, the density of log s falls as a Gaussian and then as an exponential.
        reach = np.sqrt(2 * depth) / power + depth / power**2
        logs = reach * NODES
        s, density = np.exp(logs), np.exp(dof / 2 * (logs - np.expm1(logs)))
        start = -4 * reach
        for halving in range(HALVINGS):
            trial = start + 2 * reach / 2**halving
            cuts = 1 - Shrunk.factor(s, np.exp(trial), power, self.least)
            cells = (cuts * CELLS).astype(int).clip(max=CELLS - 1)
            costs = cuts**2 * np.take_along_axis(self.prices, cells, axis=1)
            start = np.where((density * (costs - allowed)).sum(axis=1, keepdims=True) < 0, trial, start)
        return np.hstack([self.variance * self.dof * np.exp(start) * (self.least < 1), power, self.least])

    def against(self, alpha: float, beta: float, table: Floats) -> Self:
        """With more of the cost where the `table`, if shrunk further, would change the fate of such paths."""
        start, power, least = table.T[..., None]
        factors = np.array([Shrunk.factor(beta * self.dof, start + 1e-300, power, least), least])
        z = (self.thresholds * factors - alpha * self.t) / np.sqrt(2 * beta * self.t)
        passing, at_least = np.vectorize(math.erfc)(z) / 2
        reaching = np.minimum.accumulate(np.vstack([1, passing[:-1]]))
        blame = reaching * np.abs(passing - at_least) * (start > 0) + 1e-30 * self.shares
        return evolve(self, shares=(1 - FAVOUR) * self.shares + FAVOUR * blame / blame.sum())


def _prices(prior: Prior, b: Floats, t: Floats, step: Floats) -> Floats:
    """What it costs to cut each threshold by 1, 2, … cells, over the square of the share that is cut.

    The paths in between take the worse action for all later items. The atoms for that action offset those
    against it, wholly at the threshold. Paths that meet a threshold would mostly meet its neighbours too, so
    a stage is charged only the next batch's part of the data.
    """
    cuts = np.arange(CELLS + 1) / CELLS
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
        Shrunk(b.x, start, power, t, least)
        if start and isinstance(b, Level) and 0 < abs(b.x) < math.inf
        else b
        for b, (start, power, least), t in zip(thresholds, table.tolist(), schedule.elapsed[1:], strict=True)
    ]
