"""What a prior makes of the ratio: its chain, its losses, and the way back to a risk and a rule."""

import math
from typing import Protocol

import numpy as np

from oabench_backends.arrays.fast.ratio.chain import Chain
from oabench_backends.arrays.fast.ratio.likelihood import remainder
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Cone
from oabench_backends.model.priors import Conjugate, Effects
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

FLAT = Conjugate(mean=0.0, kappa=0.0, shape=-0.5, scale=0.0)


class Model(Protocol):
    """Tables have a row for each stage, and are read as `crossing` says."""

    chain: Chain
    z: Floats
    remainders: Floats
    weights: tuple[Floats, Floats]  # of returning, and of one more batch
    loss: float  # the size of an item's loss
    unit: float  # of values, in risk

    def risk(self, weights: Floats, future: float) -> float: ...

    def boundary(self, k: int, w: float) -> Cone: ...


def null_chain(schedule: Schedule, tail: float) -> Chain:
    """Of w = x/√q at α = 0."""
    return Chain(schedule, tail, np.array(schedule.used, dtype=float), np.sqrt(schedule.share))


def likelihoods(schedule: Schedule, effects: Floats) -> tuple[Floats, Floats, Floats]:
    """For each stage: z for each unit of w and the tilt at x = 0, for each effect; and the remainder."""
    n, t = np.array([2, *schedule.used[1:]]), np.array(schedule.elapsed)
    tilts = kernels.log_tilt(0.0, t[:, None], effects, 1.0)
    return (
        kernels.laplace_argument(1.0, n[:, None], effects),
        tilts,
        np.array(list(map(remainder, n.tolist()))),
    )


class EffectModel:
    """The least risk, per √β, among rules on the t statistic. Values are relative to the density at α = 0."""

    unit = 1.0

    def __init__(self, schedule: Schedule, tail: float, prior: Effects) -> None:
        atoms = [
            (float(effect), float(weight)) for effect, weight in zip(prior.effect, prior.weight, strict=True)
        ]
        effects, weights = np.array(sorted((atom for atom in atoms if atom[0] * atom[1]), reverse=True)).T
        stakes = kernels.stop_loss(effects, weights) + kernels.batch_loss(effects, weights)
        good = int(np.count_nonzero(effects > 0))
        self.chain = null_chain(schedule, tail)
        self.loss = float(stakes.sum())
        self.z, tilts, self.remainders = likelihoods(schedule, effects)
        logs = np.log(stakes) + tilts
        factors = np.log(schedule.loss_weights)
        self.weights = logs[:, :good] + factors[:, :1], logs[:, good:] + factors[:, 1:]

    def risk(self, weights: Floats, future: float) -> float:
        return float(np.exp(weights).sum()) + future

    def boundary(self, k: int, w: float) -> Cone:
        return Cone(w if abs(w) < self.chain.limit[k] else math.copysign(math.inf, w))


class ConjugateModel:
    """w is the posterior mean over √(2·scale). Values are per E√β, less the loss of returning.

    Weighing paths by √β costs each step one degree of freedom.
    """

    def __init__(self, schedule: Schedule, tail: float, prior: Conjugate) -> None:
        # It needs SciPy, which takes longer to import than most solves take.
        from oabench_backends.host import special_kernels

        mean, kappa, shape, scale = map(float, (prior.mean, prior.kappa, prior.shape, prior.scale))
        used = np.array(schedule.used)
        dof = np.maximum(kernels.weighted_dof(shape, used), 0)
        self._kappas = kernels.posterior_kappa(kappa, np.array(schedule.elapsed))
        self._offsets = kernels.prior_income(mean, kappa), kernels.prior_squares(mean, kappa, scale)
        self._stopping, self.unit, self.loss, start = 0.0, 1.0, 1.0, 0.0
        if scale:
            self._stopping = float(special_kernels.conjugate_gain(mean, kappa, shape, scale))
            self.unit = float(special_kernels.mean_root_variance(2 * scale, kernels.posterior_dof(shape, 0)))
            self.loss = 2 * self._stopping - mean
            start = float(kernels.conjugate_ratio(mean, scale))
        else:  # a flat prior has no stage 0 to speak of; a long first step lets the panels cover its boundary
            self._kappas[0] = schedule.share[0] / (1 + 16 * len(schedule))
        self.chain = Chain(
            schedule, tail, dof, kernels.mean_step_sd(self._kappas, np.array(schedule.share)), start
        )
        self.chain.make_linear(tail, dof)
        # The posterior mean, per E√β and per unit of w.
        means = 1 / special_kernels.mean_root_variance(
            1.0, np.maximum(kernels.posterior_dof(shape, used), 1 + 1e-9)
        )
        self.z = self.remainders = np.empty((len(schedule), 0))
        self.weights = self.z, kernels.relative_loss(means, schedule.loss_weights[:, 1])[:, None]

    def risk(self, weights: Floats, future: float) -> float:
        return self._stopping + self.unit * (float(weights.sum()) * self.chain.start + future)

    def boundary(self, k: int, w: float) -> Cone:
        return Cone(float(kernels.cone_slope(w, self._kappas[k])), *self._offsets)
