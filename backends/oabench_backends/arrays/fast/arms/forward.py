"""The forward pass of two Gaussian arms: on each line, the density of x, split at the line's threshold.

What is above it moves to the line of one more batch on the first arm, and the rest to that of the second.
A group of points shares each density, and each line's nodes are evenly spaced from its threshold.
"""

import math
from collections.abc import Sequence

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.arms import moves
from oabench_backends.arrays.fast.line.groups import Groups
from oabench_backends.arrays.fast.line.walk import HALF, STENCIL
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.arrays.primitives import Floats1, Floats2, Ints1, Ints2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.model.two_arms import Switches, TwoArmSchedule
from oabench_backends.numerics.stencils import step_polynomials
from oabench_backends.numerics.types import Array, Floats


class ArmsForward:
    """A strand is one group on one line. It has two rows in turn: the first arm's part, and the second's."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: TwoArmSchedule,
        resolution: Resolution,
        rule: Sequence[Switches],
        alpha: Floats,
        beta: Floats,
    ) -> None:
        self.arithmetic, self.schedule = arithmetic, schedule
        t, leads_to = schedule.information, schedule.next_lines
        sds, longest = np.sqrt(schedule.batch_information), math.sqrt(schedule.share[0])
        groups = self.groups = Groups(alpha, beta, longest)
        count = len(groups.middles)
        reach = resolution.reach + groups.widest * longest
        check_memory(120.0 * len(t) * count + 2 * len(schedule) * len(alpha))
        h = moves.spacings(schedule, sds, resolution)[:, None]

        # Rows are lines and columns groups. The two parts overlap in the stencil.
        span = (groups.widest * t + resolution.reach * np.sqrt(t))[:, None] + HALF * h
        limits = groups.limits(np.array([x for stage in rule for x in stage.x]), t, span)
        below, above = (np.ceil((span + side * limits) / h).astype(np.int64) + HALF for side in (1, -1))
        above += 1
        firsts = limits - below * h
        lower_sizes = below + (HALF + 1)
        parts = (limits - (HALF - 1) * h, above + (HALF - 1)), (firsts, lower_sizes)
        firsts[0], lower_sizes[0], h[0] = 0, 1, 1  # the start is one node of unit mass
        nodes = np.stack(np.broadcast_arrays(firsts, h, t[:, None]), axis=-1).reshape(-1, 3)
        sizes = np.stack([below, below + above], axis=-1).reshape(-1, 2)

        # A line that an arm does not lead to reads nothing for it.
        places = np.zeros((len(t), count, 2, 3), np.int64)
        lengths = np.ones((len(t), count, 2, 5))
        places[..., moves.COUNT] = (below + above)[..., None]
        lengths[..., [moves.SPACING, moves.OUT_SPACING, moves.SD]] = h[..., None, None]
        rows = np.arange(len(t)) - np.take(schedule.first_lines, schedule.counts.sum(axis=0))
        for arm, (part_firsts, part_sizes) in enumerate(parts):
            lines = slice(1 - arm, leads_to.shape[1])
            to = leads_to[arm, lines]
            places[to, :, arm, moves.SOURCE] = 2 * (rows[lines, None] * count + np.arange(count)) + arm
            places[to, :, arm, moves.SIZE] = part_sizes[lines]
            lengths[to, :, arm, moves.SD] = sds[arm, lines, None]
            lengths[to, :, arm, moves.SPACING] = h[lines]
            lengths[to, :, arm, moves.START] = firsts[to] - part_firsts[lines]

        self._widths = (below + above).max(axis=1)
        self.floor = resolution.floor(len(schedule), float(np.abs(alpha).max()))
        self.memory = (
            len(schedule) * (4 * count * int(self._widths.max()) + 2 * len(alpha)) + 60 * len(t) * count
        )
        self._moves = moves.Moves(arithmetic, places.reshape(-1, 3), lengths.reshape(-1, 5), reach)
        self.work = self._moves.work + 4e-9 * float(below.sum(axis=0) @ np.diff(groups.ends))
        send = arithmetic.to_device
        self._strands = tuple(
            map(send, (nodes, sizes, step_polynomials(STENCIL)[0], groups.ends, groups.offsets))
        )

    def push(self, k: int, kept: Array | None) -> tuple[Array, Array]:
        arithmetic = self.arithmetic
        lines = self.schedule.lines(k)
        count = len(self.groups.middles)
        first = lines.start * count
        strands = (lines.stop - lines.start) * count
        points = len(self.groups.order)
        if kept is None:
            return arithmetic.zeros(2 * count, 1) + 1, arithmetic.zeros(points) + 1
        arrived, parts = (arithmetic.empty(2 * strands, int(self._widths[lines].max())) for _ in range(2))
        second = arithmetic.empty(lines.stop - lines.start, points)
        self._moves.run(2 * first, kept, arrived)
        arithmetic.run(split_paths, strands, first, *self._strands, arrived, parts, second)
        return parts, arithmetic.xp.sum(second, axis=0)

    def chances(self, tallies: Sequence[Array]) -> Floats:
        return self.groups.by_point(self.arithmetic.rows(tallies, len(self.groups.order)))


def _split_paths(
    arithmetic: Arithmetic,
    first: int,
    nodes: Array,
    sizes: Array,
    weights: Array,
    ends: Array,
    offsets: Array,
    arrived: Array,
    parts: Array,
    second: Array,
) -> None:
    xp = arithmetic.xp
    limits = arithmetic.listed(ends)
    strands = slice(first, first + parts.shape[0] // 2)
    tables = zip(arithmetic.listed(nodes[strands, :]), arithmetic.listed(sizes[strands, :]), strict=True)
    for row, ((start, spacing, t), (below, size)) in enumerate(tables):
        line, group = divmod(row, len(limits) - 1)
        low, high = below + 1 - HALF, below + 1 + HALF
        density = arrived[2 * row, :size] + arrived[2 * row + 1, :size]
        upper = xp.concat([density[low:high] * weights, density[high:]])
        density[low:high] -= upper[:STENCIL]
        parts[2 * row, : upper.shape[0]], parts[2 * row + 1, :high] = upper, density[:high]
        x = start + spacing * arithmetic.arange(high)
        for part in arithmetic.parts(limits[group + 1], high, limits[group]):
            tilts = xp.exp(arithmetic.kernels.log_tilt(x, t, offsets[part, None], 1.0))
            second[line, part] = spacing * (tilts @ density[:high])


@primitive(_split_paths)
def split_paths(
    row: int,
    first: int,
    nodes: Floats2,
    sizes: Ints2,
    weights: Floats1,
    ends: Ints1,
    offsets: Floats1,
    arrived: Floats2,
    parts: Floats2,
    second: Floats2,
) -> None:
    """Splits the sum of what `arrived` by either arm, and gives each point's chance of the second arm."""
    strand = first + row
    groups = ends.shape[0] - 1
    upper = parts[2 * row]
    lower = parts[2 * row + 1]
    low, size = sizes[strand, 0] + 1 - HALF, sizes[strand, 1]
    for i in lanes(0, size):
        lower[i] = arrived[2 * row, i] + arrived[2 * row + 1, i]
    for i in lanes(0, size - low):
        upper[i] = lower[low + i]
    for i in lanes(0, STENCIL):
        upper[i] *= weights[i]
        lower[low + i] -= upper[i]
    start, spacing, t = nodes[strand, 0], nodes[strand, 1], nodes[strand, 2]
    for point in lanes(ends[row % groups], ends[row % groups + 1]):
        total, offset = 0.0, offsets[point]
        for i in range(low + STENCIL):
            total += lower[i] * math.exp(kernels.log_tilt(start + spacing * i, t, offset, 1.0))
        second[row // groups, point] = spacing * total
