"""The forward pass on the line: the chances that x first falls below a `Level` at each stage.

A group of points shares the density of the paths still going on. Each stage's nodes are evenly spaced from
its threshold.
"""

import math
from collections.abc import Sequence

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line import walk
from oabench_backends.arrays.fast.line.groups import Groups
from oabench_backends.arrays.fast.line.walk import HALF, STENCIL, Nodes
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.arrays.primitives import Floats1, Floats2, Ints1, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.stencils import step_polynomials
from oabench_backends.numerics.types import Array, Floats


class LineForward:
    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        resolution: Resolution,
        thresholds: Floats,
        alpha: Floats,
        beta: Floats,
        tops: Floats | float = math.inf,
    ) -> None:
        """Paths need not be followed above the `tops`."""
        self.arithmetic = arithmetic
        self.t = schedule.information.tolist()
        self.good = alpha > 0
        self.floor = resolution.floor(len(schedule), float(np.abs(alpha).max()))
        # A single batch has no stage to plan for. One is made up, and never run.
        t = np.array(self.t[1:] or [1.0])
        thresholds = thresholds if len(thresholds) else np.zeros(1)
        sds = np.sqrt(schedule.batch_information[: len(t)])
        groups = Groups(alpha, beta, sds.max())
        h = walk.spacings(sds, resolution)[1:]
        self._groups, middles, widest = groups, groups.middles, groups.widest
        reaches = resolution.reach + widest * sds

        # Rows are stages and columns groups.
        span = (widest * t + resolution.reach * np.sqrt(t) + HALF * h)[:, None]
        limits = groups.limits(thresholds, t, span)
        ceilings = groups.limits(tops + 0 * t, t, span)
        self._widths = (ceilings - limits) / h[:, None]
        before = np.vstack([np.zeros_like(middles), limits[:-1]])
        lowest = np.maximum(before - (reaches * sds + HALF * np.append(0, h[:-1]))[:, None], -span)
        # Paths above this never come down to a threshold.
        left = (t[-1] - t)[:, None]
        met = np.where(np.reshape(tops, (-1, 1)) < math.inf, ceilings, limits)
        highest = np.maximum.accumulate(met[::-1])[::-1] + widest * left + resolution.reach * np.sqrt(left)
        below = np.maximum(np.ceil((limits - lowest).max(axis=1) / h), HALF)
        above = np.maximum(np.ceil((np.minimum(highest, ceilings) - limits).max(axis=1) / h), 0) + HALF + 1
        size = below + above
        self.memory = 4 * len(middles) * float(size.max()) + 3 * len(alpha) * len(t)
        check_memory(self.memory)
        self.work = 4e-5 * len(t) + 4e-9 * (
            60 * len(middles) * float(size.sum()) + len(alpha) * float(below.sum())
        )

        firsts = limits - (below * h)[:, None]
        starts = firsts - np.vstack([np.zeros_like(middles), (limits - ((HALF - 1) * h)[:, None])[:-1]])
        send = arithmetic.to_device
        self._firsts, self._starts, self._offsets, self._ends = map(
            send, (firsts, starts, groups.offsets, groups.ends)
        )
        self._weights = send(step_polynomials(STENCIL)[0])
        # The walk starts as one node of unit mass.
        spacings = [1.0, *h[:-1].tolist()]
        kept = (above + HALF - 1).astype(int).tolist()
        targets = map(Nodes, h.tolist(), size.astype(int).tolist())
        self._stages = list(zip(spacings, targets, sds.tolist(), reaches.tolist(), kept, strict=True))
        self._followed = [slice(0, len(middles))] * len(t)  # the groups, at each stage from 1

    def push(self, k: int, kept: Array | None) -> tuple[Array, Array]:
        return self._stop(k, self._arrive(k, kept))

    def _arrive(self, k: int, kept: Array | None) -> Array:
        spacing, target, sd, reach, _ = self._stages[k - 1]
        starts = self._starts[k - 1, self._followed[k - 1]]
        kept = self.arithmetic.zeros(starts.shape[0], 1) + 1 if kept is None else kept
        return walk.step(self.arithmetic, kept, spacing, starts, target, sd, reach)

    def _nodes(self, k: int) -> tuple[Array, float, float]:
        return self._firsts[k - 1, self._followed[k - 1]], self._stages[k - 1][1].spacing, self.t[k]

    def _points(self, k: int) -> tuple[Array, Array]:
        groups = self._followed[k - 1]
        return self._ends[groups.start : groups.stop + 1], self._offsets

    def _room(self, k: int) -> tuple[Array, Array]:
        """For the paths that go on, and for a chance at each point."""
        empty, groups = self.arithmetic.empty, self._followed[k - 1]
        return empty(groups.stop - groups.start, self._stages[k - 1][-1]), empty(len(self.good))

    def _stop(self, k: int, arrived: Array) -> tuple[Array, Array]:
        found, points = self._room(k), (self._weights, *self._points(k))
        self.arithmetic.run(stop_paths, arrived.shape[0], *self._nodes(k), *points, arrived, *found)
        return found

    def _by_point(self, tallies: Sequence[Array]) -> Floats:
        return self._groups.by_point(self.arithmetic.rows(tallies, len(self.good)))

    def chances(self, tallies: Sequence[Array]) -> Floats:
        stopping = self._by_point(tallies)
        return np.where(self.good, stopping, 1 - np.cumsum(stopping, axis=0))


def _stop_paths(
    arithmetic: Arithmetic,
    firsts: Array,
    spacing: float,
    t: float,
    weights: Array,
    ends: Array,
    offsets: Array,
    arrived: Array,
    kept: Array,
    stopped: Array,
) -> None:
    xp, low = arithmetic.xp, arrived.shape[1] - kept.shape[1]
    kept[...] = arrived[:, low:]
    kept[:, :STENCIL] *= weights
    arrived[:, low : low + STENCIL] -= kept[:, :STENCIL]
    x = firsts[:, None] + spacing * arithmetic.arange(low + STENCIL)
    limits = arithmetic.listed(ends)
    for group in range(len(limits) - 1):
        masses = spacing * arrived[group, : low + STENCIL]
        for part in arithmetic.parts(limits[group + 1], low + STENCIL, limits[group]):
            stopped[part] = (
                xp.exp(arithmetic.kernels.log_tilt(x[group, :], t, offsets[part, None], 1.0)) @ masses
            )


@primitive(_stop_paths)
def stop_paths(
    group: int,
    firsts: Floats1,
    spacing: float,
    t: float,
    weights: Floats1,
    ends: Ints1,
    offsets: Floats1,
    arrived: Floats2,
    kept: Floats2,
    stopped: Floats1,
) -> None:
    """Moves what goes on from `arrived` to `kept`, and gives each point's chance of stopping."""
    low = arrived.shape[1] - kept.shape[1]
    for i in lanes(0, kept.shape[1]):
        kept[group, i] = arrived[group, low + i]
    for i in lanes(0, STENCIL):
        kept[group, i] *= weights[i]
        arrived[group, low + i] -= kept[group, i]
    for point in lanes(ends[group], ends[group + 1]):
        total, first, offset = 0.0, firsts[group], offsets[point]
        for i in range(low + STENCIL):
            total += arrived[group, i] * math.exp(kernels.log_tilt(first + spacing * i, t, offset, 1.0))
        stopped[point] = spacing * total
