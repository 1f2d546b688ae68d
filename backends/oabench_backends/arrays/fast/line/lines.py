"""A walk on a mesh: the steps that every backward pass on lines is made of.

On a line, one action is better below a crossing and another above it. Each has a loss of its own, which is a
multiple of g₁ below and of g₂ above, and may have a future.
"""

from collections.abc import Sequence

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.crossing import find_crossing
from oabench_backends.arrays.fast.line.mesh import Mesh
from oabench_backends.arrays.fast.line.priors import Walk
from oabench_backends.arrays.fast.line.step import choose_and_convolve
from oabench_backends.arrays.fast.line.walk import STENCIL
from oabench_backends.numerics.stencils import lagrange, step_polynomials
from oabench_backends.numerics.types import Array, Floats


class Lines:
    """`weights[line, action]` are those of the losses, and `lasting[line]` that of either action for good."""

    def __init__(
        self, arithmetic: Arithmetic, walk: Walk, mesh: Mesh, weights: Floats, lasting: Floats
    ) -> None:
        self.arithmetic, self.walk, self.mesh = arithmetic, walk, mesh
        send = arithmetic.to_device
        parts = np.empty((len(weights), 2, 2))
        parts[:, :, 0], parts[:, :, 1] = weights, lasting[:, None]
        self._weights = send(parts)
        self._logs = walk.logs(weights)
        self._layout = send(mesh.layout)
        self._nodes = send(mesh.starts), send(mesh.spacings), send(mesh.sizes)
        self._shares = send(step_polynomials(STENCIL))
        sums = self._logs, walk.slopes, walk.good
        self._for_crossings = self._layout, self._nodes[1], *sums, send(lagrange(STENCIL))
        self._no_step = arithmetic.empty(0, 0), arithmetic.empty(0)
        self.widths = mesh.sizes.max(axis=(1, 2))

    def losses(self, lines: slice) -> Array:
        widths = self.widths[lines]
        out = self.arithmetic.empty(len(widths), 2, 2, int(widths.max()))
        self.walk.tabulate(lines.start, self._weights, self._nodes, out)
        return out

    def crossings(self, first: int, losses: Array, futures: Array) -> Array:
        """On each line from `first`: the place among the window's nodes, and the upper future at u = 0."""
        out = self.arithmetic.empty(count := losses.shape[0], 2)
        self.arithmetic.run(find_crossing, count, first, *self._for_crossings, losses, futures, out)
        return out

    def best(self, first: int, state: Sequence[Array], length: int, step: Sequence[Array] = ()) -> Array:
        """The better action's value, from crossings, losses and futures. A `step` is taps and an output."""
        crossings, losses, futures = state
        taps, out = step or self._no_step
        values = self.arithmetic.empty(count := crossings.shape[0], length)
        self.arithmetic.run(
            choose_and_convolve, count, first, self._layout, self._shares, taps,
            crossings, losses, futures, values, out,
        )  # fmt: skip
        return values

    def thresholds(self, first: int, crossings: Floats) -> Floats:
        """In u."""
        lines = slice(first, first + len(crossings))
        result: Floats = (self.mesh.first[lines] + crossings[:, 0]) * self.mesh.spacings[lines]
        return result
