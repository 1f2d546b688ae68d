"""The counts that a pass keeps at each stage, and the binomial step between two stages.

Values are weighted by their likelihood ratio against one reference rate. A step is then a convolution with
the binomial at that rate, and only counts that are likely there matter. Where the batches on both sides of a
stage are large, every sum is of a smooth function, and one count in `stride` stands for the rest. Otherwise
the sums are exact.
"""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.model.binomial import binomial, likely_counts
from oabench_backends.model.counts import CountSchedule
from oabench_backends.numerics.stencils import lagrange
from oabench_backends.numerics.types import Floats

TAIL_DEPTH = 45.0  # a chance of e^−45 is lost in rounding, even over 10⁴ stages
STENCIL = 16
BELOW = STENCIL // 2 - 1  # its nodes before the cell
ROUNDING = 4e-15


@cache
def cell_basis(stride: int) -> Floats:
    """Takes a stencil's values to those at the counts in its middle cell."""
    return np.vander(np.arange(stride) / stride, STENCIL, increasing=True) @ lagrange(STENCIL)


@cache
def _shares_from(stride: int) -> Floats:
    """The stencil's weights in a sum over all counts from each one in the cell, and from the next cell."""
    within = np.cumsum(cell_basis(stride)[::-1], axis=0)[::-1] / stride
    shares: Floats = np.vstack([within, np.zeros(STENCIL)]) + (np.cumsum(within[0]) - within[0])
    return shares


class Lattice:
    """It reaches to `depth`, with at least `fineness` nodes in the standard deviation of a batch."""

    def __init__(
        self, arithmetic: Arithmetic, schedule: CountSchedule, rate: float, depth: float, fineness: float
    ) -> None:
        self.arithmetic, self.schedule, self.rate = arithmetic, schedule, rate
        stages, packets = len(schedule), np.array(schedule.packets)
        around = np.minimum(packets[:-1], np.append(packets[1:-1], packets[-2:-1]))  # the last adds no step
        strides = np.exp2(np.floor(np.log2(np.maximum(np.sqrt(around * rate * (1 - rate)) / fineness, 1))))
        strides = np.append(strides[:1] if stages > 1 else 1, strides).astype(int)
        low, high = likely_counts(schedule.used, rate, depth)
        firsts, reach = -(-low // strides), likely_counts(packets, rate, TAIL_DEPTH)
        sizes = high // strides + 1 - firsts
        self.strides, self.firsts, self.sizes = strides.tolist(), firsts.tolist(), sizes.tolist()
        self.reach = reach.T.tolist()
        self.nodes = int(sizes.sum())
        self.exact = bool(strides.max() == 1)
        self.products = float((reach[1] - reach[0] + 1)[:-1] / strides[1:] @ sizes[:-1])
        self._taps: dict[tuple[int, ...], tuple[int, Floats]] = {}

    @property
    def floor(self) -> float:
        """The rounding in the passes."""
        return ROUNDING * (8 + len(self.schedule) + self.schedule.sd) * (1 + self.schedule.sd)

    def counts(self, k: int) -> Floats:
        return (np.arange(self.sizes[k], dtype=float) + int(self.firsts[k])) * int(self.strides[k])

    def going(self, k: int, limit: float) -> Floats:
        """Each node's weight in a sum over the counts that go on above `limit`."""
        stride, size = self.strides[k], self.sizes[k]
        cell, place = divmod(math.floor(limit) + 1, stride)
        low, high = _shares_from(stride)[place : place + 2]
        start = cell - self.firsts[k] - BELOW
        weights = np.zeros(size)
        weights[max(start, 0) :] = 1
        if -STENCIL < start < size:
            shares = low + limit % 1 * (high - low)
            weights[max(start, 0) : start + STENCIL] = shares[max(-start, 0) : size - start]
        return weights

    def step(self, values: Floats, source: int, target: int) -> Floats:
        """Means after a batch, from the later of two stages; or chances, from the earlier."""
        stride, size = self.strides[source], self.sizes[target]
        finest = min(stride, self.strides[target])
        phases, skip = stride // finest, self.strides[target] // finest
        offset, taps = self._taps_for(min(source, target), source - target, stride, phases)
        # Each source node heads a cell, which reaches down over `phases` target nodes.
        first = self.firsts[target] * skip
        cell = -(-first // phases)
        last_cell = -(-(first + (size - 1) * skip) // phases)
        start = self.firsts[source] - cell - offset
        padded = np.zeros(last_cell - cell + len(taps))
        if -len(values) < start < len(padded):
            padded[max(start, 0) : start + len(values)] = values[max(-start, 0) : len(padded) - start]
        if phases == skip:
            on = self.arithmetic
            return on.to_host(on.correlate(on.to_device(padded), on.to_device(taps[:, 0])))
        sums: Floats = (sliding_window_view(padded, len(taps))[::skip] @ taps)[:, ::-1].ravel()
        return sums[(first - 1) % phases :][:size]

    def _taps_for(self, k: int, sign: int, stride: int, phases: int) -> tuple[int, Floats]:
        """The first cell that a target reads, counted from its own; and weights, by cell and by phase."""
        if (key := (self.schedule.packets[k], sign, stride, phases)) not in self._taps:
            low, high = sorted(sign * end // stride for end in self.reach[k])
            gaps = np.arange(low * phases, (high + 1) * phases) * (stride // phases)
            self._taps[key] = low, stride * binomial(sign * gaps, key[0], self.rate).reshape(-1, phases)
        return self._taps[key]
