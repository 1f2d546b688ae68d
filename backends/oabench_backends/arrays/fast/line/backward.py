"""The backward pass on the line: rₖ(u) = min(stopₖ(u), batchₖ(u) + E rₖ₊₁(u + a Gaussian step)).

Each stage has evenly spaced nodes over the window where its decision is in doubt, and closed forms beyond.
The error of a step is a small part of g₁ + g₂ at every state. At the threshold these are within a factor K
of the value, so it is as accurate far in the tails as in the middle.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.lines import Lines
from oabench_backends.arrays.fast.line.mesh import LENGTH, SIZE, Chain
from oabench_backends.arrays.fast.line.priors import Walk
from oabench_backends.arrays.fast.line.walk import WHOLE_GAUSSIAN, Nodes, step
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.contract import Pass
from oabench_backends.model.boundaries import Boundary, Level
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Array, Floats

# Stopping has no terms of its own: going on has the losses of both actions, and then its future.
Terms: TypeAlias = tuple[Array, ...]
BLOCKS_IN_A_CHUNK = 16  # of the losses, which are tabulated for many stages at once


class LineBackward:
    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        walk: Walk,
        resolution: Resolution,
        coarser: Pass | None,
    ) -> None:
        self.arithmetic, self.schedule, self.walk = arithmetic, schedule, walk
        sds = self._sds = walk.sds(schedule.batch_information[:-1])
        if coarser and isinstance(guide := coarser.steps, LineBackward):
            # A coarser threshold is right to a small part of a node.
            low = np.append(0, np.minimum(guide._thresholds(coarser.crossings) - guide.mesh.spacings[1:], 0))
            self._high: Floats = guide._high if guide.walk is walk else self._window_tops()
        else:
            low, self._high = -walk.deepest(-1, schedule.batches_left), self._window_tops()
        self.mesh: Chain = Chain(resolution, sds, walk.centres, low, self._high)
        mesh, stages, atoms = self.mesh, len(schedule), 1 + walk.slopes.shape[0]
        self.lines = Lines(arithmetic, walk, mesh, schedule.loss_weights, schedule.lasting_weights)
        self.floor = resolution.floor(stages, walk.size)
        self.memory = 4 * atoms * int(self.lines.widths.max())
        self.work = 2e-5 * stages + 1e-8 * atoms * float(self.lines.widths.sum())
        self._at_once = max(BLOCKS_IN_A_CHUNK * arithmetic.block // self.memory, 1)
        self._latest_chunk: dict[int, Array] = {}

        self._sizes, self._lengths = mesh.layout[:, SIZE].tolist(), mesh.layout[:, LENGTH].tolist()
        self._spacings, self._convolution = mesh.spacings.tolist(), mesh.convolution.tolist()
        xp, send = arithmetic.xp, arithmetic.to_device
        self._even_odds = send(np.array([[-mesh.first[-1], 0.0]]))  # the last crossing, which has no future
        self._unit_ratios = np.exp(np.minimum(walk.log_units[1:] - walk.log_units[:-1], 0))
        offsets = arithmetic.arange(2 * mesh.radius) - send((mesh.fractions + (mesh.radius - 1))[:, None])
        taps = xp.exp(xp.square(offsets) * send((mesh.spacings[1:] / sds)[:, None] ** 2 / -2))
        # Taps that sum to 1 carry a constant exactly, and under tiny effects the losses are nearly constant.
        self._taps = taps * (send(self._unit_ratios) / xp.maximum(xp.sum(taps, axis=1), 1.0))[:, None]

    def _window_tops(self) -> Floats:
        return self.walk.farthest(1, 0.0)

    def losses(self, k: int) -> tuple[Terms, Terms]:
        chunk, row = divmod(k, self._at_once)
        if chunk not in self._latest_chunk:
            self._latest_chunk = {chunk: self.lines.losses(slice(k - row, k - row + self._at_once))}
        losses = self._latest_chunk[chunk][row : row + 1, ...]
        no_future = (self.arithmetic.zeros(1, 1, self._sizes[k]),) if k == len(self._sizes) - 1 else ()
        return (losses,), (losses, *no_future)

    def crossing(self, k: int, stop: Terms, go: Terms) -> Array:
        return self._even_odds if k == len(self._sizes) - 1 else self.lines.crossings(k, *go)

    def pull(self, k: int, crossing: Array, stop: Terms, go: Terms) -> Terms:
        arithmetic, size = self.arithmetic, self._sizes[k - 1]
        if self._convolution[k - 1]:
            out = arithmetic.empty(size)
            self.lines.best(k, (crossing, *go), self._lengths[k], (self._taps, out))
            return (out[None, None, :],)
        values = self.lines.best(k, (crossing, *go), self._lengths[k])
        spacing = self._spacings[k]
        start = arithmetic.zeros(1) + float(self.mesh.leads[k - 1]) * spacing
        target = Nodes(self._spacings[k - 1], size)
        sd = float(self._sds[k - 1])
        moved = step(arithmetic, values, spacing, start, target, sd, WHOLE_GAUSSIAN)
        return (moved[None, ...] * float(self._unit_ratios[k - 1]),)

    def risk(self, values: Terms) -> float:
        (losses, *future), walk, schedule = values, self.walk, self.schedule
        value = sum((float(term[0, 0, 0]) for term in future), float(losses[0, len(future), 0, 0]))
        shared = schedule.remaining[0] - schedule.lasting_weights[0]
        return walk.loss * value + (walk.shift or float(shared) * walk.gain)

    def _thresholds(self, crossings: Sequence[Array]) -> Floats:
        return self.lines.thresholds(1, self.arithmetic.rows(crossings, 2))

    def boundaries(self, crossings: Sequence[Array]) -> list[Boundary]:
        x = self.walk.scores(slice(1, len(crossings) + 1), self._thresholds(crossings))
        return list(map(Level, x.tolist()))

    def stage_risks(self, crossings: Sequence[Array]) -> Floats:
        """About what the future at u = 0 adds to the risk."""
        return self.arithmetic.rows(crossings, 2)[:, 1:] * (self.walk.densities[1:] * self._sds)[:, None]
