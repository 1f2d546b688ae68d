"""The backward pass on the ratio: rₖ(w) = min(stopₖ(w), batchₖ(w) + E rₖ₊₁(w after a batch)).

The future is a piecewise polynomial around the later threshold. Once the stage's own is found, the lesser
loss is sampled on panels that meet there, so that the step integrates no kink.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.ratio.chain import Mesh
from oabench_backends.arrays.fast.ratio.crossing import find_crossing, lesser_loss
from oabench_backends.arrays.fast.ratio.likelihood import inexactness
from oabench_backends.arrays.fast.ratio.panels import FUTURE_AT_0, LOG_UNIT, NODES, THRESHOLD, value_at
from oabench_backends.arrays.fast.ratio.priors import Model
from oabench_backends.arrays.fast.ratio.step import pull_series
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.contract import Pass
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Array, Floats

Terms: TypeAlias = tuple[Array, ...]  # a sum, kept apart: a stage's loss as its weights, and then the future
KINK = 1.0  # the order of the singularity at a Bayes threshold


class Future(NamedTuple):
    edges: Array
    coefficients: Array
    crossing: Array  # the later stage's, which has the unit
    singularities: Array


class RatioBackward:
    def __init__(
        self, arithmetic: Arithmetic, schedule: Schedule, model: Model, resolution: Resolution, _: Pass | None
    ) -> None:
        self.arithmetic, self.schedule, self.model = arithmetic, schedule, model
        mesh = self.mesh = Mesh(arithmetic, model.chain, resolution)
        self.floor = resolution.floor(len(schedule), model.loss)
        self.floor += model.loss * inexactness(model.remainders[1:])
        self.memory = mesh.memory
        self.work = mesh.work + 6e-5 * model.z.size
        send = arithmetic.to_device
        self._z, self._remainders, self._stop, self._batch = map(
            send, (model.z, model.remainders, *model.weights)
        )
        edges, crossing = send(np.array([-1, 1, math.inf])), send(np.array([0, math.inf, 0, 0]))
        self._no_future = Future(edges, arithmetic.zeros(1, NODES), crossing, mesh.no_singularities())

    def losses(self, k: int) -> tuple[Terms, Terms]:
        no_future = (self._no_future,) if k == len(self.schedule) - 1 else ()
        return (self._stop[k, :],), (self._batch[k, :], *no_future)

    def _effects(self, k: int) -> tuple[float, Array, Array]:
        return float(self.schedule.used[k]), self._z[k, :], self._remainders[k, :]

    def crossing(self, k: int, stop: Terms, go: Terms) -> Array:
        (batch, future), out = go, self.arithmetic.empty(4)
        grading = self.mesh.gradings[k, 0, :]
        self.arithmetic.run(find_crossing, 1, grading, *self._effects(k), *stop, batch, *future[:3], out)
        return out

    def pull(self, k: int, crossing: Array, stop: Terms, go: Terms) -> Terms:
        mesh, (batch, future) = self.mesh, go
        edges = mesh.own_edges(k, crossing, future.singularities)
        values = self.arithmetic.empty(mesh.capacity, NODES)
        losses = *self._effects(k), crossing, *stop, batch, *future[:3]
        self.arithmetic.run(lesser_loss, mesh.capacity, mesh.rules, *losses, edges, values)
        targets, singularities = mesh.edges_before(k, crossing, future.singularities, KINK)
        values = self._mean(mesh.means[k - 1, :], edges, values, targets)
        if mesh.chain.has_deviations[k - 1]:
            values = self._mean(mesh.deviations[k - 1, :], targets, values, targets)
        return (Future(targets, values, crossing, singularities),)

    def _mean(self, step: Array, edges: Array, values: Array, targets: Array) -> Array:
        out = self.arithmetic.empty(self.mesh.capacity, NODES)
        self.arithmetic.run(pull_series, out.shape[0], step, self.mesh.rules, edges, values, targets, out)
        return out

    def risk(self, values: Terms) -> float:
        (weights, *futures), ahead = values, 0.0
        for future in futures:
            edges, coefficients, crossing = map(self.arithmetic.to_host, future[:3])
            ahead += value_at(edges, coefficients, self.model.chain.start) * math.exp(crossing[LOG_UNIT])
        return self.model.risk(self.arithmetic.to_host(weights), float(ahead))

    def boundaries(self, crossings: Sequence[Array]) -> list[Boundary]:
        thresholds = self.arithmetic.rows(crossings, 4)[:, THRESHOLD].tolist()
        return [self.model.boundary(k, w) for k, w in enumerate(thresholds, start=1)]

    def stage_risks(self, crossings: Sequence[Array]) -> Floats:
        """The future at w = 0, for about the share of the paths that are within one batch of there."""
        near = np.sqrt(np.divide(self.schedule.share[:-1], self.schedule.elapsed[1:]))
        risks: Floats = self.arithmetic.rows(crossings, 4)[:, FUTURE_AT_0] * self.model.unit * near
        return risks[:, None]
