"""A banded matrix times values, which are moved along their lattice on the way:

    out[r, i] = Σ_b matrix[line + r, b]·values[b, start + i],

and 0 where there is no such value. It is one loop because a GPU's library is slow to start small products.
"""

from oabench_backends.arrays.arithmetic import WIDEST_TILE, Arithmetic
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive, scratch
from oabench_backends.numerics.types import Array


def _mix_arrays(
    arithmetic: Arithmetic, line: int, start: int, _tile: int, matrix: Array, values: Array, out: Array
) -> None:
    (height, size), (sources, given) = out.shape, values.shape
    low, high = max(start, 0), min(start + size, given)
    out[...] = 0.0
    if low < high:
        out[:, low - start : high - start] = matrix[line : line + height, :sources] @ values[:, low:high]


def _weight(weights: Floats1, source: int, last: int) -> float:
    return float(weights[min(source, last)] * (source <= last))


def combine(weights: Floats1, values: Floats2, at: int, size: int, total: Floats1) -> None:
    """`size` nodes of one row of the product, from the node `at`. It takes four sources at a time."""
    last = values.shape[0] - 1
    for i in lanes(0, size):
        total[i] = 0.0
    for source in range(0, last + 1, 4):
        a, b = weights[source], _weight(weights, source + 1, last)
        c, d = _weight(weights, source + 2, last), _weight(weights, source + 3, last)
        if a == b == c == d == 0:
            continue
        one, two = values[source], values[min(source + 1, last)]
        three, four = values[min(source + 2, last)], values[min(source + 3, last)]
        for i in lanes(max(-at, 0), min(size, values.shape[1] - at)):
            total[i] += a * one[at + i] + b * two[at + i] + c * three[at + i] + d * four[at + i]


@primitive(_mix_arrays)
def mix(block: int, line: int, start: int, tile: int, matrix: Floats2, values: Floats2, out: Floats2) -> None:
    """A block is a tile of one row."""
    tiles = (out.shape[1] + tile - 1) // tile
    row, left = block // tiles, tile * (block % tiles)
    size = min(tile, out.shape[1] - left)
    total = scratch(WIDEST_TILE)
    combine(matrix[line + row], values, start + left, size, total)
    for i in lanes(0, size):
        out[row, left + i] = total[i]


def mixed(
    arithmetic: Arithmetic, matrix: Array, line: int, values: Array, start: int, height: int, size: int
) -> Array:
    out, tile = arithmetic.empty(height, size), arithmetic.tile
    arithmetic.run(mix, height * -(-size // tile), line, start, tile, matrix, values, out)
    return out
