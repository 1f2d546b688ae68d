"""The nodes of every line of the backward pass, and those that each step reads."""

import math
from copy import copy

import numpy as np

from oabench_backends.arrays.fast.line.walk import HALF, WHOLE_GAUSSIAN, spacings
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.numerics.types import Floats

# The columns of a layout. The window has SIZE nodes from number FIRST. The steps to the stage before read
# LENGTH nodes: BELOW of them below the window, then the window's FROM to TO, and the rest above it.
FIRST, SIZE, BELOW, FROM, TO, LENGTH = range(6)
TAPS_AT_ONCE = 8


class Mesh:
    """Node i of a line is at u = i·its spacing. Floats count nodes until these are known to be few."""

    def __init__(self, spacings: Floats, low: Floats, high: Floats) -> None:
        """A window holds [low, high], and a stencil at each end. The start has one node."""
        self.spacings, self._layout = spacings, np.zeros((len(spacings), 6))
        self.first, self.size = self._layout[:, FIRST], self._layout[:, SIZE]
        self.first[1:] = np.floor(low[1:] / spacings[1:]) - HALF
        self.size[0] = 1
        self.size[1:] = np.ceil(high[1:] / spacings[1:]) + (HALF + 1) - self.first[1:]

    def windows(self) -> "Mesh":
        """The same windows, where nothing else is read."""
        other = copy(self)
        other._layout = self._layout.copy()
        other.lay_out(self.first[1:], self.size[1:])
        return other

    def lay_out(self, start: Floats, length: Floats) -> None:
        """Of each line but the first, steps read `length` nodes from number `start`."""
        layout, first, size, h = self._layout, self.first, self.size, self.spacings
        entry = start - first[1:]
        layout[1:, LENGTH] = length
        layout[1:, BELOW] = np.minimum(np.maximum(-entry, 0), length)
        layout[1:, FROM] = np.minimum(np.maximum(entry, 0), size[1:])
        layout[1:, TO] = np.minimum(np.maximum(entry + length, 0), size[1:])
        check_memory(float(layout[:, 1:].max()))
        self.layout = layout.astype(np.int64)

        # Where g₁ and g₂ are needed: in the window, and beyond it on the side where each is the smaller.
        self.sizes = np.empty((len(h), 2, 2), np.int64)
        self.starts = np.zeros((len(h), 2, 2))
        above = layout[:, LENGTH] - layout[:, BELOW] - layout[:, TO] + layout[:, FROM]
        self.sizes[:, :, 0], self.sizes[:, 0, 1], self.sizes[:, 1, 1] = size[:, None], layout[:, BELOW], above
        self.starts[:, :, 0] = (first * h)[:, None]
        self.starts[1:, 0, 1] = start * h[1:]
        self.starts[1:, 1, 1] = (start + (length - above[1:])) * h[1:]


class Chain(Mesh):
    """A line for each stage. A step is a `convolution` between like stages, all with one `radius`.

    The first node of the stage before lies `leads` nodes above the first that the step reads. Arrays over
    steps have none for stage 0.
    """

    def __init__(
        self, resolution: Resolution, sds: Floats, centres: Floats, low: Floats, high: Floats
    ) -> None:
        h = spacings(sds, resolution) if len(sds) else np.ones(1)
        super().__init__(h, low, high)
        nodes_per_sd, stride = sds / h[1:], h[:-1] / h[1:]
        self.convolution = (stride == 1) & (nodes_per_sd <= 2 * nodes_per_sd.min(initial=math.inf))
        taps = 2 * resolution.reach * nodes_per_sd[self.convolution].max(initial=0)
        self.radius = math.ceil(taps / TAPS_AT_ONCE) * TAPS_AT_ONCE // 2
        radii = np.where(self.convolution, self.radius, np.ceil(WHOLE_GAUSSIAN * nodes_per_sd))
        feet = self.first[:-1] * stride + (centres[:-1] - centres[1:]) / h[1:]
        start = np.floor(feet + 1e-9)  # a foot is often on a node, and rounding must not choose its taps
        self.fractions = feet - start
        self.leads = self.fractions + (radii - 1)
        self.lay_out(start - (radii - 1), np.ceil((self.size[:-1] - 1) * stride) + 2 * radii)
