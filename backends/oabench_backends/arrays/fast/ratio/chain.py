"""The ratio as a Markov chain: the steps of each batch, and how the panels of each stage are graded."""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.ratio import panels
from oabench_backends.arrays.fast.ratio.step import NO_DOF, STRAIGHT, Angles, rules
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Array, Floats


class Chain:
    """Before the batch that follows stage k the sum of squares has `dof[k]` degrees of freedom. The batch
    moves the location by `sd[k]` times the data's scale.

    Each stage has two `gradings`: for its own values, and for those between the two steps that follow it.
    """

    def __init__(self, schedule: Schedule, tail: float, dof: Floats, sd: Floats, start: float = 0.0) -> None:
        self.start, self.sd = start, sd
        extra = np.array(schedule.packets) - 1.0  # degrees of freedom, in the deviations of each batch
        self.limit = np.sqrt(start**2 + np.cumsum(np.append(0, sd[:-1] ** 2)))
        # With no data yet, or one packet a batch, there are no deviations.
        self.has_deviations = ((dof > 0) & (extra > 0) & (self.limit > 0)).tolist()
        self.dof_between = np.maximum(dof + extra, NO_DOF)
        # A threshold weighs one batch against all that remain, so a small batch needs more of the tails.
        tails = tail * np.minimum(len(schedule) / schedule.batches_left, 1)
        self.deviations = Angles(0 * sd, np.where(dof > 0, dof, 1), np.maximum(extra, 1), tails, signed=False)
        self.means = Angles(sd, self.dof_between, np.ones(len(sd)), tails, signed=True)

        self.gradings = np.empty((len(sd), 2, 7))
        self.gradings[...] = panels.PLAIN_GRADING
        own, between = self.gradings.swapaxes(0, 1)
        own[:, panels.LIMIT] = between[:, panels.LIMIT] = self.limit
        own[:, panels.FINEST] = sd / np.sqrt(dof + 1)
        between[:, panels.FINEST] = sd / np.sqrt(dof + extra + 1)
        own[:, panels.SMOOTHING] = extra / 2

    def make_linear(self, tail: float, dof: Floats) -> None:
        """Grades the panels only where values bend: they are 0 if all paths stop, and linear if none."""
        own, between = self.gradings.swapaxes(0, 1)
        eta, shrinking = np.minimum([self.means.high, self.deviations.high], STRAIGHT)
        own[:, panels.DROP] = 0
        between[:, panels.STRETCH] = np.cosh(eta) * np.cosh(shrinking)
        between[:, panels.DROP] = self.sd * np.sinh(eta) * np.cosh(shrinking)
        # All later batches together move the location as one would, by a Student variable.
        travel = np.sqrt(np.cumsum(np.append(0, self.sd[-2::-1] ** 2)))[::-1]
        quantile = np.sqrt(np.expm1(np.minimum(-2 * math.log(tail) / np.maximum(dof - 1, 1e-9), STRAIGHT)))
        own[:, panels.TOP] = between[:, panels.TOP] = travel * quantile


class Mesh:
    """A chain at one resolution, on the device."""

    def __init__(self, arithmetic: Arithmetic, chain: Chain, resolution: Resolution) -> None:
        self.arithmetic, self.chain = arithmetic, chain
        send = arithmetic.to_device
        self.fineness, self.least = resolution.fineness, panels.negligible(resolution)
        self.capacity = panels.capacity(resolution)
        self.rules = send(rules())
        self.gradings = send(chain.gradings)
        self.deviations, self.means = (
            send(part.steps(self.fineness)) for part in (chain.deviations, chain.means)
        )
        self.work = (
            4e-4 * len(chain.sd) * self.fineness * (1 + 20 * float(np.mean(1 / (1 + chain.dof_between))))
        )
        self.memory = 1e6 * self.fineness**2

    def no_singularities(self) -> Array:
        return self.arithmetic.zeros(3 * panels.MOST_SINGULARITIES)

    def own_edges(self, k: int, crossing: Array, singularities: Array) -> Array:
        return self._edges(self.gradings[k, 0, :], crossing, singularities)

    def edges_before(
        self, k: int, crossing: Array, singularities: Array, order: float
    ) -> tuple[Array, Array]:
        """Those between the two steps to stage k, and their singularities. `order` is the threshold's."""
        sd, dof = float(self.chain.sd[k - 1]), float(self.chain.dof_between[k - 1])
        carried = self.arithmetic.empty(singularities.shape[0])
        stage = self.gradings[k, 0, :], crossing, singularities
        self.arithmetic.run(panels.carry_singularities, 1, sd, dof, order, self.least, *stage, carried)
        return self._edges(self.gradings[k - 1, 1, :], crossing, carried), carried

    def _edges(self, grading: Array, crossing: Array, singularities: Array) -> Array:
        edges = self.arithmetic.empty(self.capacity + 2)
        self.arithmetic.run(
            panels.lay_out, 1, self.fineness, self.least, grading, crossing, singularities, edges
        )
        return edges
