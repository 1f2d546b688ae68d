"""The regret of any rule on the full state: the transpose of the step in `backward`.

The pass carries the density of the paths still going on, under the reference. As the state is sufficient,
a chance at any (α, β) is the integral of that density against the point's likelihood ratio.

Only the chance that costs regret is needed: of stopping where α > 0, and of going on elsewhere. So the
lattice covers just the means at which the rule can err, however far off the effects lie.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.chances import bump_sums, going_on
from oabench_backends.arrays.fast.plane.convolution import convolved
from oabench_backends.arrays.fast.plane.jumps import Jumps
from oabench_backends.arrays.fast.plane.lattice import HALF, Lattice, moved, rounded
from oabench_backends.arrays.fast.plane.reference import Reference, chi_quantile, weigh
from oabench_backends.arrays.fast.plane.rule_mesh import RuleMesh
from oabench_backends.arrays.fast.plane.step import (
    ROUGH_BLOCK,
    Batches,
    Deviations,
    Matrices,
    Scale,
    precisions,
    refinement,
)
from oabench_backends.arrays.fast.resolution import GROWTH, Resolution, check_memory
from oabench_backends.model.schedule import ROUGH_PACKETS, Schedule
from oabench_backends.numerics.types import Array, Floats, Indices

NODES_PER_SD = 2.0
ROUGHNESS = 3e-6
KINK_NODES = 12.0  # more for each sd, were a batch of few packets all the data
SMOOTHING_PACKETS = 3  # at fineness 1. With more, u smooths a jump enough for the trapezoidal rule in Δ.
WIDEST_GROUP = 2.5  # the ratio of variances in one pass
MOST_SDS_OF_S = 14  # between them, after all the packets. A step costs the square of its rows.
MOST_VARIANCES = 2048  # in one pass


class Kept(NamedTuple):
    """What goes on in one group, and its latest matrices."""

    masses: Array
    matrices: Matrices | None


class PlaneForward:
    """One pass for each group of points, side by side. A point in none cannot meet an error of the rule."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        resolution: Resolution,
        jumps: Jumps,
        alpha: Floats,
        beta: Floats,
    ) -> None:
        self.arithmetic, self.count = arithmetic, len(alpha)
        self.floor = resolution.floor(len(schedule), float(np.abs(alpha).max()))
        self.groups = []
        self.work = self.memory = 0.0
        for alike in _alike_variances(beta, schedule.used[-1]):
            extent = _extent(schedule, resolution, jumps, beta[alike])
            for near in extent.clusters(alpha[alike]):
                members = alike[near]
                group = _Group(arithmetic, schedule, resolution, jumps, extent, alpha[members], beta[members])
                self.groups.append((members, group))
                self.work, self.memory = self.work + group.work, self.memory + group.memory
                check_memory(self.memory)

    def push(self, k: int, kept: list[Kept] | None) -> tuple[list[Kept], list[Array]]:
        pushed = [group.push(k, kept[i] if kept else None) for i, (_, group) in enumerate(self.groups)]
        return [values for values, _ in pushed], [chances for _, chances in pushed]

    def chances(self, tallies: Sequence[list[Array]]) -> Floats:
        chances = np.zeros((len(tallies), self.count))
        for i, (members, _) in enumerate(self.groups):
            chances[:, members] = self.arithmetic.to_host(
                self.arithmetic.xp.stack([tally[i] for tally in tallies])
            )
        return chances


def _alike_variances(beta: Floats, packets: int) -> Iterator[Indices]:
    order = np.argsort(beta, kind="stable")
    logs, start = np.log(beta[order]), 0
    width = min(math.log(WIDEST_GROUP), MOST_SDS_OF_S * math.sqrt(2 / packets))
    rank = np.cumsum(np.diff(logs, prepend=0) > 0)
    while start < len(logs):
        end = min(
            logs.searchsorted(logs[start] + width, "right"), rank.searchsorted(rank[start] + MOST_VARIANCES)
        )
        yield order[start:end]
        start = int(end)


class _Extent(NamedTuple):
    """For each stage from 1: the least mean that goes on, the greatest that stops, and the data's reach."""

    least_on: Floats
    most_off: Floats
    reach: Floats

    def clusters(self, alpha: Floats) -> list[Indices]:
        """Of the effects at which the rule can err, split where their data never overlap."""
        errs = np.where(
            alpha > 0, alpha < (self.most_off + self.reach).max(), alpha > self.least_on[0] - self.reach[0]
        )
        order = np.flatnonzero(errs)[np.argsort(alpha[errs], kind="stable")]
        return (
            np.split(order, np.flatnonzero(np.diff(alpha[order]) > 2 * self.reach[0]) + 1)
            if len(order)
            else []
        )

    def windows(self, alpha: Floats) -> tuple[Floats, Floats]:
        good, bad = alpha[alpha > 0], alpha[alpha <= 0]
        still_off = np.maximum.accumulate(self.most_off[::-1])[::-1]
        low = np.minimum(
            good.min(initial=np.inf) - self.reach,
            np.maximum(bad.min(initial=np.inf) - self.reach, self.least_on),
        )
        high = (
            np.maximum(bad.max(initial=-np.inf), np.minimum(good.max(initial=-np.inf), still_off))
            + self.reach
        )
        return np.where(low < high, low, 0), np.where(low < high, high, 0)


def _extent(schedule: Schedule, resolution: Resolution, jumps: Jumps, beta: Floats) -> _Extent:
    narrowest, widest = math.sqrt(beta.min()), math.sqrt(beta.max())
    per_sd, dof = 1 / np.sqrt(schedule.elapsed[1 : len(schedule)]), np.array(schedule.used[1:]) - 1.0
    low = narrowest * chi_quantile(dof, -resolution.reach)
    high = widest * chi_quantile(dof + 1, resolution.reach)
    least_on, most_off = jumps.extremes(low**2, high**2)
    # One sd to spare, for what lies between the points that were seen.
    return _Extent(
        *(z * per_sd for z in (least_on - narrowest, most_off + narrowest, resolution.reach * widest))
    )


class _Group:
    """Points with one scale of variances, and effects whose data overlap."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        resolution: Resolution,
        jumps: Jumps,
        extent: _Extent,
        alpha: Floats,
        beta: Floats,
    ) -> None:
        self.arithmetic, self.schedule, send = arithmetic, schedule, arithmetic.to_device
        variances, line = np.unique(beta, return_inverse=True)
        reference = Reference.between(variances[0], variances[-1], schedule.used[-1])
        self.lattices = self._lattices(resolution, float(reference.sds[0]), *extent.windows(alpha))
        check_memory(100 * sum(lattice.size for lattice in self.lattices.values()))
        mesh = RuleMesh(
            arithmetic, schedule, resolution, reference, jumps, self.lattices, (alpha.min(), alpha.max())
        )
        self.runs, self.batch_runs, self._interpolation = mesh.runs, mesh.batch_runs, send(mesh.interpolation)
        rough_after = {k for k in mesh.rough if jumps.is_rough(k + 1, resolution.refinement)}
        batches, self._between, self._rough = self._batches(resolution, reference, rough_after)
        first = np.array(schedule.packets[:1]) - 1
        dofs = np.repeat(schedule.used[1:], mesh.runs.heights) - 1.0
        deviations = Deviations(arithmetic, resolution, reference, mesh.rows, np.append(first, batches.dof))
        self._masses = deviations.masses(first, mesh.runs.some(slice(1))).T
        self.scale = Scale(deviations, mesh.rows, batches, np.ones(len(mesh.rows.s)))
        self._radii = batches.radius.tolist()
        states = mesh.rows.s[: len(dofs)], dofs
        logs = weigh(reference.law, *states)[1]
        self._ratios = reference.likelihood_ratios(arithmetic, variances, *states, logs)
        self._weights = {k: (start, send(core)) for k, (start, core) in mesh.weights.items()}
        self._points = send(np.array([alpha, beta, line]))

        sizes, between = (
            np.array([on.size for on in own], np.intp) for own in (self.lattices.values(), self._between)
        )
        # A rough tap reaches the rows of every panel within a stencil, and not only those of one.
        reached = np.where(self._rough, 10 + batches.before.heights / 30, 1)
        self.work = float(
            batches.seconds(between) @ reached + 8e-9 * (len(alpha) + mesh.runs.heights) @ sizes
        )
        numbers = batches.numbers(between) + 2 * ROUGH_BLOCK * np.array(self._rough)
        self.memory = mesh.memory + numbers.max(initial=(8.0 * mesh.runs.heights * sizes).max())

    def _lattices(self, resolution: Resolution, sd: float, lows: Floats, highs: Floats) -> dict[int, Lattice]:
        schedule, c = self.schedule, precisions(self.schedule)
        finest = np.maximum(c[:-1], np.append(c[1:-1], schedule.elapsed[-1]))
        spacings = _spacings(schedule, resolution, sd, finest, np.arange(1, len(schedule)))
        return {
            k: Lattice.over(*ends).widened(HALF)
            for k, ends in enumerate(np.array([lows, highs, spacings]).T.tolist(), start=1)
        }

    def _batches(
        self, resolution: Resolution, reference: Reference, rough_after: set[int]
    ) -> tuple[Batches, list[Lattice], list[bool]]:
        """With the lattice that each is convolved on, and whether it is rough."""
        c, used = precisions(self.schedule)[1:-1], np.array(self.schedule.used)
        k, packets = np.arange(1, len(c) + 1), np.diff(used)[1:]
        spacings = _spacings(self.schedule, resolution, reference.sds[0], c, k + 1)
        rough = np.isin(k, list(rough_after)) & (packets < SMOOTHING_PACKETS * resolution.fineness)
        step = spacings * np.sqrt(c)
        radius = np.ceil(resolution.reach * reference.sds[-1] / step).astype(np.intp) + HALF * rough
        between = [
            own if spacing == own.spacing else Lattice.over(own.low, own.high, spacing).widened(HALF)
            for own, spacing in zip(self.lattices.values(), spacings.tolist(), strict=False)
        ]
        before, after = self.batch_runs.some(k - 1), self.runs.some(k)
        batches = Batches(before, after, used[k] - 1, packets - 1, step, radius)
        return batches, between, rough.tolist()

    def push(self, k: int, kept: Kept | None) -> tuple[Kept, Array]:
        arithmetic, lattice, matrices = self.arithmetic, self.lattices[k], None
        top, bottom = int(self.runs.top[k - 1]), int(self.runs.bottom[k - 1])
        if kept is None:
            arrived = self._masses + arithmetic.zeros(bottom - top, lattice.size)
        else:
            batch, radius = k - 2, self._radii[k - 2]
            between = self._between[batch].widened(radius)
            matrices = self.scale.matrices(batch, kept.matrices)
            masses = self._gathered(batch, kept.masses)
            padded = moved(arithmetic, masses, self.lattices[k - 1], between.widened(radius), smooth=False)
            spread = self.scale.pushed(batch, matrices, padded, self._rough[batch])
            arrived = moved(arithmetic, spread, between, lattice, smooth=True)
        sides = arithmetic.empty(2, *arrived.shape)
        chances = arithmetic.empty(self._points.shape[1])
        arithmetic.run(going_on, bottom - top, *self._weights[k], arrived, sides)
        arguments = self.schedule.elapsed[k], lattice.low, lattice.spacing, self._points
        arithmetic.run(
            bump_sums, chances.shape[0], *arguments, self._ratios[top:bottom, :].T @ sides, chances
        )
        return Kept(sides[0, ...], matrices), chances

    def _gathered(self, batch: int, masses: Array) -> Array:
        """Onto the rows of the batch, by the transpose of interpolation."""
        top, height = (
            int(self.runs.top[batch]),
            int(self.batch_runs.bottom[batch] - self.batch_runs.top[batch]),
        )
        if height == masses.shape[0]:
            return masses
        return convolved(self.arithmetic, True, self._interpolation, top, masses, height, radius=0)


def _spacings(schedule: Schedule, resolution: Resolution, sd: float, precision: Floats, k: Indices) -> Floats:
    """`k` is the stage whose density is to be resolved. The first is smooth, and has the second's."""
    usual, k = NODES_PER_SD * resolution.fineness, np.clip(k, 2, len(schedule) - 1)
    nodes = np.full(len(k), usual)
    if len(schedule) > 2:
        used, packets = np.array(schedule.used)[k], np.array(schedule.packets)[k - 1]
        # Two refinements whose lattices are nearly alike would share their errors.
        growth = GROWTH**resolution.refinement
        first = evolve(resolution, fineness=resolution.fineness / growth)
        nodes = np.maximum(nodes, refinement(first, used / 2 + 3, ROUGHNESS) * growth)
        # Few packets hardly smooth the cut before them. That kink is large while they are much of the data.
        nodes += KINK_NODES * resolution.fineness * (packets <= ROUGH_PACKETS) * (packets / used) ** 1.5
    return rounded(sd / np.sqrt(precision) / nodes, sd / usual)
