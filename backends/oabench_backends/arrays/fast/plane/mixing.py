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


@primitive(_mix_arrays)
def mix(block: int, line: int, start: int, tile: int, matrix: Floats2, values: Floats2, out: Floats2) -> None:
    """A block is a tile of one row. It takes four sources at a time."""
    row, left, last = block % out.shape[0], tile * (block // out.shape[0]), values.shape[0] - 1
    size, at, weights = min(tile, out.shape[1] - left), start + left, matrix[line + row]
    total = scratch(WIDEST_TILE)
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
    for i in lanes(0, size):
        out[row, left + i] = total[i]


def mixed(
    arithmetic: Arithmetic, matrix: Array, line: int, values: Array, start: int, height: int, size: int
) -> Array:
    out, tile = arithmetic.empty(height, size), arithmetic.tile
    arithmetic.run(mix, height * -(-size // tile), line, start, tile, matrix, values, out)
    return out
