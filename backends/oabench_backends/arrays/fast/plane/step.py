"""Batches under one scale of variances: the matrices of `transitions`, applied by `convolution`.

A scale is a run of variances that are near enough to share a lattice. Matrices do not depend on the values
that they move, so those of many batches are built at once.
"""

import math
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.blocks import blocks
from oabench_backends.arrays.fast.plane.convolution import convolved
from oabench_backends.arrays.fast.plane.lattice import STENCIL
from oabench_backends.arrays.fast.plane.mixing import mixed
from oabench_backends.arrays.fast.plane.reference import Reference, chi_quantile
from oabench_backends.arrays.fast.plane.rows import TO_POWERS, Rows, Runs, parts
from oabench_backends.arrays.fast.plane.transitions import (
    CELL_NODES,
    GAUSS,
    NODES,
    deviation_step,
    mean_step,
    rough_mean_step,
)
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.host import kernels
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.panels import gauss
from oabench_backends.numerics.stencils import lagrange
from oabench_backends.numerics.types import Array, Floats, Indices
from oabench_backends.progress import tracked

SPAN = 7.0  # of one Gauss rule in √u at fineness 1, per √β
ROUGH_BLOCK = 2**21  # rough taps at a time. Their number is the square of the rows times the radius


def precisions(schedule: Schedule) -> Floats:
    """c at each stage: what a move of the mean by 1 adds to s. It is 0 at the start."""
    t, share = np.array(schedule.elapsed[1:]), np.array(schedule.share[1:])
    return np.append(0.0, kernels.deviation_step(0.0, t, t + share, share))


def refinement(resolution: Resolution, order: Floats | float, size: float) -> Floats:
    """Nodes for each standard deviation, where an error of `size` falls only as the step to the `order`.

    That is so after few packets, when the density is like s^((n − 3)/2) at s = 0.
    """
    result: Floats = (size / resolution.tail * resolution.fineness**4) ** (1 / order)
    return result


class Batches(NamedTuple):
    """Each field has an entry for each batch."""

    before: Runs
    after: Runs
    seen: Indices  # the degrees of freedom of s before it
    dof: Indices  # of u
    step: Floats  # of √c·Δ
    radius: Indices  # the most steps that Δ takes

    def seconds(self, sizes: Indices) -> Floats:
        """What each takes on NumPy, with so many means."""
        result: Floats = 5e-4 + 2e-9 * (self.before.heights * self.radius).astype(np.float64) * (sizes + 50)
        return result

    def numbers(self, sizes: Indices) -> Floats:
        """What each holds at once."""
        result: Floats = (
            4 * self.before.heights.astype(np.float64) * (sizes + 12 * self.radius + self.after.heights)
        )
        return result


class Deviations:
    """Matrices that take values on some rows to their means at s + u, where u ~ β·χ²(dof)."""

    def __init__(
        self, arithmetic: Arithmetic, resolution: Resolution, reference: Reference, rows: Rows, dofs: Indices
    ) -> None:
        """u has one of the `dofs`."""
        self.arithmetic = arithmetic
        self._dofs = np.array(sorted(set(dofs.tolist())))
        ends = chi_quantile(self._dofs[:, None], np.array([-resolution.reach, resolution.reach])).tolist()
        # After one packet u is 0, which any law on so short a span comes to.
        point = [(0.0, 1e-20 * float(reference.sds[0]))]
        spans = [_spans(reference, low, high, resolution) if high else point for low, high in ends]
        most = max(map(len, spans), default=1)
        padded = np.reshape([own + [(0.0, 0.0)] * (most - len(own)) for own in spans], (-1, most, 2))
        tables = reference.law, padded, _gauss_rule(GAUSS), rows.panels, TO_POWERS
        self.law, *_, self.panels, self.to_powers = self._tables = list(map(arithmetic.to_device, tables))

    def origins(self, s: Floats, batch: Indices, seen: Indices, dof: Indices, after: Runs) -> Array:
        """Each s takes the numbered `batch`. The other arguments have an entry for each of those."""
        laws = np.maximum(dof, 1), self._dofs.searchsorted(dof)
        columns = np.array([seen, seen, after.start, after.end, *laws], float)
        table = columns.T[batch]
        table[:, 0] = s
        return self.arithmetic.to_device(table)

    def matrix(self, origins: Array, width: int) -> Array:
        out = self.arithmetic.empty(origins.shape[0], width)
        self.arithmetic.run(deviation_step, out.shape[0], origins, *self._tables, out)
        return out

    def masses(self, dofs: Indices, runs: Runs) -> Array:
        """For each run, a line of weights that give a mean over s ~ β·χ²(dof)."""
        origins = self.origins(np.zeros(len(dofs)), np.arange(len(dofs)), 0 * dofs, dofs, runs)
        return self.matrix(origins, int(runs.heights.max()))


class Matrices(NamedTuple):
    """Those of some batches, one below the other from the line `top` of a scale's."""

    batches: range
    top: int
    deviations: Array
    taps: Array


class Scale:
    """The `batches` under one part of the reference, whose `chances` are given at each row."""

    def __init__(self, deviations: Deviations, rows: Rows, batches: Batches, chances: Floats) -> None:
        self.arithmetic, self._deviations = deviations.arithmetic, deviations
        before, after, seen, dof, step, radius = batches
        batch, row = parts(before.heights)
        row += before.top[batch]
        self._by_deviations = deviations.origins(rows.s[row], batch, seen + 1, dof, after)
        table = np.array([seen, seen, before.start, before.end, step, radius, step]).T[batch]
        table[:, 0], table[:, -1] = rows.s[row], chances[row]
        self._by_mean = self.arithmetic.to_device(table)
        self._tops = [0, *np.cumsum(before.heights).tolist()]
        self._widths, self._radii = after.heights.tolist(), radius.tolist()
        # The array forms need room for a Gauss rule under each variance.
        widths = after.heights + (NODES + 1) * radius + GAUSS * deviations.law.shape[0]
        self._blocks = blocks(before.heights, widths, self.arithmetic.block)

    def matrices(self, batch: int, held: Matrices | None) -> Matrices:
        """Those that include the `batch`. A pass hands back what it `held` for the one before."""
        if held and batch in held.batches:
            return held
        block, shared = self._blocks[batch], self._deviations
        own = slice(block.start, block.stop)
        top, bottom = self._tops[block.start], self._tops[block.stop]
        taps = self.arithmetic.empty(bottom - top, max(self._radii[own]) + 1, NODES + 1)
        tables = shared.law, shared.panels, shared.to_powers
        self.arithmetic.run(mean_step, bottom - top, self._by_mean[top:bottom, :], *tables, taps)
        deviations = shared.matrix(self._by_deviations[top:bottom, :], max(self._widths[own]))
        return Matrices(block, top, deviations, taps)

    def pulled(self, batch: int, matrices: Matrices, values: Array, start: int, size: int) -> Array:
        """The mean after the batch, at the rows before it, on `size` nodes from `start` less the radius."""
        line, height = self._tops[batch] - matrices.top, self._tops[batch + 1] - self._tops[batch]
        between = mixed(self.arithmetic, matrices.deviations, line, values, start, height, size)
        return convolved(self.arithmetic, False, matrices.taps, line, between, height, self._radii[batch])

    def pushed(self, batch: int, matrices: Matrices, values: Array, rough: bool) -> Array:
        """The transpose of `pulled`. It is `rough` if what the masses meet next is so in s."""
        top = self._tops[batch] - matrices.top
        bottom = self._tops[batch + 1] - matrices.top
        taps = matrices.taps[top:bottom, ...]
        between = self._roughly(batch, values) if rough else self._spread(batch, taps, values, bottom - top)
        return matrices.deviations[top:bottom, : self._widths[batch]].T @ between

    def _spread(self, batch: int, taps: Array, values: Array, height: int) -> Array:
        return convolved(self.arithmetic, True, taps, 0, values, height, self._radii[batch])

    def _roughly(self, batch: int, values: Array) -> Array:
        arithmetic, shared, height = self.arithmetic, self._deviations, values.shape[0]
        rule, cardinal = map(arithmetic.to_device, (_gauss_rule(CELL_NODES), lagrange(STENCIL)))
        tables = shared.law, rule, shared.panels, shared.to_powers, cardinal
        origins = self._by_mean[self._tops[batch] : self._tops[batch + 1], :]
        count = self._radii[batch] + 1
        total, stride = 0.0, 1 + ROUGH_BLOCK // (count * height)
        for top in tracked(range(0, height, stride), "Rows"):
            bottom = min(top + stride, height)
            taps = arithmetic.empty(bottom - top, count, height + 1)
            arithmetic.run(rough_mean_step, bottom - top, origins[top:bottom, :], *tables, taps)
            total += self._spread(batch, taps, values[top:bottom, :], height)
        return total


@cache
def _gauss_rule(count: int) -> Floats:
    return np.array(gauss(count))


def _spans(
    reference: Reference, low: float, high: float, resolution: Resolution
) -> list[tuple[float, float]]:
    """Intervals that cover √(u/β) from `low` to `high` at each β, each short enough for a Gauss rule."""
    sds, edges = reference.sds.tolist(), []
    firsts = [i for i, sd in enumerate(sds) if i == 0 or sd * low > sds[i - 1] * high]
    for first, end in pairwise([*firsts, len(sds)]):
        start = sds[first] * low
        length = sds[end - 1] * high - sds[first] * low
        count = math.ceil(length * math.sqrt(resolution.fineness) / (SPAN * sds[first]))
        edges += [(start + length * i / count, start + length * (i + 1) / count) for i in range(count)]
    return edges
