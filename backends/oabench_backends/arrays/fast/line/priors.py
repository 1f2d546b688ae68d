"""What a prior makes of the line: the walk, where its decisions are in doubt, and the losses along it.

On each line of states, u is the walk's distance above the state where g₁ = g₂. Thresholds lie near there.
Far above, no path that matters ever comes down to one, and likewise far below. So outside a window the value
is known in closed form. A `side` is 1 for above, and −1 for below.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.numerics.types import Array, Floats


class Walk(Protocol):
    """Arrays run over the lines, of which the first is the start."""

    centres: Floats  # where u = 0
    log_units: Floats  # values are in these units, which keeps them from underflowing
    densities: Floats  # of the walk at u = 0, in those units
    size: float  # of an item's loss
    loss: float  # the unit of values at the start
    gain: float  # E α⁺
    shift: float  # what all values at the start lack
    good: int
    slopes: Array  # of the atoms, the good first

    def sds(self, gained: Floats) -> Floats:
        """Of the steps from the first lines, that add this much information."""

    def scores(self, lines: slice, u: Floats) -> Floats:
        """x."""

    def deepest(self, side: int, odds: Floats) -> Floats:
        """How far out a threshold may lie, if the choice there costs 1/`odds` of all that is at stake."""

    def farthest(self, side: int, deepest: Floats | float) -> Floats:
        """Beyond this, no path that matters meets a threshold again, if these lie out to `deepest`."""

    def logs(self, weights: Floats) -> Array:
        """Of each atom's part of the losses at u = 0, with these weights on g₁ and g₂."""

    def tabulate(self, first: int, weights: Array, nodes: Sequence[Array], out: Array) -> None:
        """From the line `first` on, `weights[line, g, part]` times g₁ and g₂, as `out[line, g, part, node]`.

        The nodes are a mesh's starts, spacings and sizes.
        """


def deepest_without_drift(odds: Floats, travel: Floats) -> Floats:
    """How far from even odds one batch costs more than all later ones can gain, if nothing drifts."""
    result: Floats = (np.sqrt(2 * np.log(odds)) + 0.5) * travel
    return result


def like_lines(
    arithmetic: Arithmetic, first: int, sizes: Array, out: Array, terms: int
) -> Iterator[tuple[slice, slice, int]]:
    """Rows of `out`, a block at a time, with their lines and their width, which may be far below its own."""
    parts = arithmetic.parts(out.shape[0], terms * out.shape[3])
    for rows in parts:
        lines = slice(first + rows.start, first + rows.stop)
        yield rows, lines, int(arithmetic.xp.max(sizes[lines, ...])) if len(parts) > 1 else out.shape[3]
