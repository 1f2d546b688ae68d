"""Gaussian steps between the lines of two stages, each line on a lattice of its own.

A batch on the arm that has had more of them teaches little, so it is a short step, and its line needs a fine
lattice. Spacings are powers of two apart, which makes most steps convolutions.
"""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.mesh import TAPS_AT_ONCE
from oabench_backends.arrays.fast.line.walk import NODES_PER_SD, RELAY_NODES_PER_SD, sum_gaussians
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats2, Ints2, lanes, primitive, scratch
from oabench_backends.model.two_arms import TwoArmSchedule
from oabench_backends.numerics.types import Array, Floats, Indices

# The columns of a move's places: the row that it reads (−1 for its own), its size, and that of the output.
SOURCE, SIZE, COUNT = range(3)
# And of its lengths. The output's first node is at START, where the source's is at 0.
SPACING, START, OUT_SPACING, SD, FACTOR = range(5)


def spacings(schedule: TwoArmSchedule, sds: Floats, resolution: Resolution) -> Floats:
    """For each line, one that suits the steps to it and from it."""
    last_stage = np.full(len(schedule.information) - sds.shape[1], sds.max(initial=1))  # no step leaves it
    needed = np.append(sds.min(axis=0), last_stage)
    for arm in range(2):
        np.minimum.at(needed, schedule.next_lines[arm], sds[arm])
    least = needed.min()
    result: Floats = least / (NODES_PER_SD * resolution.fineness) * 2 ** np.floor(np.log2(needed / least))
    return result


class Moves:
    """Those of all stages, from tables with a row for each. Their `work` is in seconds on NumPy.

    A long step between fine lattices is cheaper as two halves, through a coarse one. So there are three
    tables: of the whole steps and of either half. A move has no output in those that it does not use.
    """

    def __init__(self, arithmetic: Arithmetic, places: Indices, lengths: Floats, reach: float) -> None:
        self.arithmetic, self.reach = arithmetic, reach
        spacing, start, out_spacing, sd, factor = lengths.T
        coarse = sd / RELAY_NODES_PER_SD
        half = sd / math.sqrt(2)
        count = places[:, COUNT]
        relayed = np.maximum(spacing, out_spacing) * np.where(spacing == out_spacing, 4, 1.5) < coarse
        self._relay_sizes = (
            np.ceil((count * out_spacing + 2 * reach * half) / coarse).astype(np.int64) * relayed
        )
        tables = [
            (np.column_stack([places[:, :COUNT], count * ~relayed]), lengths),
            (
                np.column_stack([places[:, :COUNT], self._relay_sizes]),
                np.column_stack([spacing, start - reach * half, coarse, half, factor]),
            ),
            (
                np.column_stack([0 * count - 1, self._relay_sizes, count * relayed]),
                np.column_stack([coarse, reach * half, out_spacing, half, 1 + 0 * sd]),
            ),
        ]
        self.work = sum(map(self._work, *zip(*tables, strict=True)))
        self._whole, self._to_relay, self._from_relay = (
            tuple(map(arithmetic.to_device, pair)) for pair in tables
        )

    def _work(self, places: Indices, lengths: Floats) -> float:
        taps = 2 * self.reach * lengths[:, SD] / lengths[:, SPACING]
        each = np.where(lengths[:, SPACING] == lengths[:, OUT_SPACING], 2e-10, 4e-9)
        return float((3e-5 * (places[:, COUNT] > 0) + places[:, COUNT] * taps * each).sum())

    def run(self, first: int, values: Array, out: Array) -> None:
        arithmetic, rows = self.arithmetic, out.shape[0]
        arithmetic.run(move, rows, first, *self._whole, self.reach, values, out)
        if width := int(self._relay_sizes[first : first + rows].max()):
            relay = arithmetic.empty(rows, width)
            arithmetic.run(move, rows, first, *self._to_relay, self.reach, values, relay)
            arithmetic.run(move, rows, first, *self._from_relay, self.reach, relay, out)


def _move(
    arithmetic: Arithmetic, first: int, places: Array, lengths: Array, reach: float, values: Array, out: Array
) -> None:
    moves = slice(first, first + out.shape[0])
    tables = zip(arithmetic.listed(places[moves, :]), arithmetic.listed(lengths[moves, :]), strict=True)
    for row, ((source, size, count), (spacing, start, out_spacing, sd, factor)) in enumerate(tables):
        if count:
            read = values[row if source < 0 else source, :size]
            out[row, :count] = factor * sum_gaussians(
                arithmetic, read, count, spacing, start, out_spacing, sd, reach
            )


@primitive(_move)
def move(
    row: int, first: int, places: Ints2, lengths: Floats2, reach: float, values: Floats2, out: Floats2
) -> None:
    """`out[row]` is FACTOR times the mean after a step, of a row of `values` with zeros beyond its ends."""
    place, length = places[first + row], lengths[first + row]
    source = values[row if place[SOURCE] < 0 else place[SOURCE]]
    size = place[SIZE]
    count = place[COUNT]
    sums = out[row]
    spacing = length[SPACING]
    start = length[START] / length[SPACING]
    stride = length[OUT_SPACING] / length[SPACING]
    radius = math.ceil(reach * length[SD] / spacing)
    rate = -((spacing / length[SD]) ** 2) / 2
    weight = length[FACTOR] * spacing / length[SD] / math.sqrt(2 * math.pi)
    for i in lanes(0, count):
        sums[i] = 0.0
    if stride == 1 and count:
        end = math.floor(start) + 1 + radius
        for node in range(end - 2 * radius, end, TAPS_AT_ONCE):
            taps = scratch(TAPS_AT_ONCE)
            for tap in lanes(0, TAPS_AT_ONCE):
                taps[tap] = weight * math.exp((node + tap - start) ** 2 * rate) if node + tap < end else 0.0
            low = min(max(-node, 0), count)
            high = max(min(size - node - TAPS_AT_ONCE + 1, count), low)
            for i in lanes(low, high):
                total = sums[i]
                for tap in range(TAPS_AT_ONCE):
                    total += taps[tap] * source[node + i + tap]
                sums[i] = total
            # Near the source's ends, only some of the taps meet it.
            for side in range(2):
                near = high if side else max(low - TAPS_AT_ONCE, 0)
                for i in lanes(near, min(high + TAPS_AT_ONCE, count) if side else low):
                    for tap in range(max(-node - i, 0), min(size - node - i, TAPS_AT_ONCE)):
                        sums[i] += taps[tap] * source[node + i + tap]
    else:
        for i in lanes(0, count):
            at, total = start + stride * i, 0.0
            for node in range(max(math.floor(at) + 1 - radius, 0), min(math.floor(at) + 1 + radius, size)):
                total += math.exp((node - at) ** 2 * rate) * source[node]
            sums[i] = weight * total
