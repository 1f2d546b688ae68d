"""A symmetric convolution whose taps are banded matrices: nearly all the work of a large solve.

    out[r, i] = Σ_j Σ_b T_j[r, b]·(values[b, i + j] + values[b, i − j]),

wherever all terms exist. The forward pass transposes each T_j. `taps[r, j]` holds the run of entries in that
line of T_j which are not 0, and then the column of the first. That column never falls as r or j rises.
"""

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats2, Floats3, lanes, on_host, primitive, scratch
from oabench_backends.numerics.types import Array, Floats

TILE = 512  # columns of the result in one block of the loop: they stay in the nearest cache
BAND = 24  # rows of the result in one product of the array form
LARGEST_PRODUCT = 2**16  # numbers in either factor: they stay in a CPU's cache


@on_host
def _convolve_arrays(transposed: bool, taps: Floats, values: Floats, out: Floats) -> None:
    """Products of a band of dense taps with the pairs that it reads, for many offsets at once."""
    height, size = out.shape
    sources = len(values)
    width = taps.shape[2] - 1
    radius = (values.shape[1] - size) // 2
    bands = -(-height // BAND)
    shifted = np.ndarray(
        (sources, 2 * radius + 1, size), float, values, 0, (*values.strides, values.itemsize)
    )
    up, down = shifted[:, radius:], shifted[:, radius::-1]
    at_once = max(1, LARGEST_PRODUCT // (max(size, height) * sources))
    out[...] = 0.0
    for first in range(0, radius + 1, at_once):
        own = slice(first, min(first + at_once, radius + 1))
        dense = _dense(taps[:, own], height + width)[:, :height]
        pairs = up[:, own] + down[:, own]
        dense = dense.transpose(1, 0, 2) if transposed else dense
        starts, ends = taps[:, first, width], taps[:, own.stop - 1, width] + width
        for part in range(bands):
            top = part * height // bands
            bottom = (part + 1) * height // bands
            if transposed:
                read = slice(ends.searchsorted(top, "right"), starts.searchsorted(bottom))
            else:
                read = slice(int(starts[top]), int(ends[bottom - 1]))
            out[top:bottom] += dense[top:bottom, read].reshape(bottom - top, -1) @ pairs[read].reshape(
                -1, size
            )


def _dense(taps: Floats, columns: int) -> Floats:
    """By row, column and offset."""
    lines, offsets, width = len(taps), taps.shape[1], taps.shape[2] - 1
    dense = np.zeros((lines, columns, offsets))
    # Each entry of this view is the run of `width` columns from one.
    runs = np.ndarray(
        (lines, columns - width + 1, offsets, width), float, dense, 0, (*dense.strides, dense.strides[1])
    )
    runs[np.arange(lines)[:, None], taps[..., width].astype(np.intp), np.arange(offsets)] = taps[..., :width]
    return dense


def _start(taps: Floats3, row: int, offset: int) -> int:
    return int(taps[row, offset, taps.shape[2] - 1])


def _first_starting_after(taps: Floats3, offset: int, column: int) -> int:
    low, high = 0, taps.shape[0]
    while low < high:
        middle = (low + high) // 2
        if _start(taps, middle, offset) > column:
            high = middle
        else:
            low = middle + 1
    return low


def _tap(taps: Floats3, transposed: bool, row: int, offset: int, source: int) -> float:
    line, column = source if transposed else row, row if transposed else source
    if line >= taps.shape[0]:
        return 0.0
    column -= _start(taps, line, offset)
    return float(taps[line, offset, column]) if 0 <= column < taps.shape[2] - 1 else 0.0


@primitive(_convolve_arrays)
def convolve(block: int, transposed: bool, taps: Floats3, values: Floats2, out: Floats2) -> None:
    """A block is a tile of three rows. They take three sources at a time, and share each pair of values."""
    last = values.shape[0] - 1
    radius = (values.shape[1] - out.shape[1]) // 2
    width = taps.shape[2] - 1
    tiles = (out.shape[1] + TILE - 1) // TILE
    top, left = 3 * (block // tiles), TILE * (block % tiles)
    bottom, size = min(top + 3, out.shape[0]), min(TILE, out.shape[1] - left)
    upper = scratch(TILE)
    middle = scratch(TILE)
    lower = scratch(TILE)
    tap = scratch(9)
    for i in lanes(0, size):
        upper[i], middle[i], lower[i] = 0.0, 0.0, 0.0
    for offset in range(radius + 1):
        up, down = left + radius + offset, left + radius - offset
        if transposed:
            first = _first_starting_after(taps, offset, top - width)
            end = _first_starting_after(taps, offset, bottom - 1)
        else:
            first = _start(taps, top, offset)
            end = min(_start(taps, bottom - 1, offset) + width, last + 1)
        for source in range(first, end, 3):
            largest = 0.0
            for j in lanes(0, 9):
                tap[j] = _tap(taps, transposed, top + j // 3, offset, source + j % 3) * (source + j % 3 < end)
                largest = max(largest, abs(tap[j]))
            if largest == 0:
                continue
            one = values[source]
            two = values[min(source + 1, last)]
            three = values[min(source + 2, last)]
            for i in lanes(0, size):
                a = one[up + i] + one[down + i]
                b = two[up + i] + two[down + i]
                c = three[up + i] + three[down + i]
                upper[i] += tap[0] * a + tap[1] * b + tap[2] * c
                middle[i] += tap[3] * a + tap[4] * b + tap[5] * c
                lower[i] += tap[6] * a + tap[7] * b + tap[8] * c
    for row in range(top, bottom):
        for i in lanes(0, size):
            out[row, left + i] = upper[i] if row == top else middle[i] if row == top + 1 else lower[i]


def convolved(
    arithmetic: Arithmetic, transposed: bool, taps: Array, values: Array, height: int, radius: int
) -> Array:
    """Each end loses the `radius`. When `transposed`, `taps` and `values` may be just some of the rows."""
    size = values.shape[1] - 2 * radius
    out = arithmetic.empty(height, size)
    arithmetic.run(convolve, -(-height // 3) * -(-size // TILE), transposed, taps, values, out)
    return out
