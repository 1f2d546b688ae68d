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
        self._weights, self._logs, self._layout = send(parts), walk.logs(weights), send(mesh.layout)
        self._nodes = send(mesh.starts), send(mesh.spacings), send(mesh.sizes)
        self._lagrange, self._shares = send(lagrange(STENCIL)), send(step_polynomials(STENCIL))
        self._no_step = arithmetic.empty(0, 0), arithmetic.empty(0)
        self.widths = mesh.sizes.max(axis=(1, 2))

    def losses(self, lines: slice) -> Array:
        widths = self.widths[lines]
        out = self.arithmetic.empty(len(widths), 2, 2, int(widths.max()))
        self.walk.tabulate(lines.start, self._weights, self._nodes, out)
        return out

    def crossings(self, first: int, losses: Array, futures: Array) -> Array:
        """On each line from `first`: the place among the window's nodes, and the upper future at u = 0."""
        walk, out = self.walk, self.arithmetic.empty(losses.shape[0], 2)
        lines = first, self._layout, self._nodes[1], self._logs, walk.slopes, walk.good
        self.arithmetic.run(find_crossing, out.shape[0], *lines, self._lagrange, losses, futures, out)
        return out

    def best(self, first: int, state: Sequence[Array], length: int, *step: Array) -> Array:
        """The better action's value, from crossings, losses and futures. A `step` is taps and an output."""
        values = self.arithmetic.empty(state[0].shape[0], length)
        taps, out = step or self._no_step
        lines = first, self._layout, self._shares, taps
        self.arithmetic.run(choose_and_convolve, values.shape[0], *lines, *state, values, out)
        return values

    def thresholds(self, first: int, crossings: Floats) -> Floats:
        """In u."""
        lines = slice(first, first + len(crossings))
        result: Floats = (self.mesh.first[lines] + crossings[:, 0]) * self.mesh.spacings[lines]
        return result
