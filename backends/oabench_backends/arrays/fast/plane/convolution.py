"""A symmetric convolution whose taps are banded matrices: nearly all the work of a large solve.

    out[r, i] = Σ_j Σ_b T_j[r, b]·(values[b, i + j] + values[b, i − j]),

wherever all terms exist. The forward pass transposes each T_j. `taps[r, j]` holds the run of entries in that
line of T_j which are not 0, and then the column of the first. That column never falls as r or j rises.
"""

import numpy as np

from oabench_backends.arrays.primitives import Floats2, Floats3, lanes, on_host, primitive
from oabench_backends.numerics.types import Floats

BAND = 24  # rows of the result in one product of the array form
LARGEST_PRODUCT = 2**17  # numbers in either factor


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


def _tap(taps: Floats3, transposed: bool, row: int, offset: int, source: int, end: int) -> float:
    if source >= end:
        return 0.0
    if transposed:
        return float(taps[source, offset, row - _start(taps, source, offset)])
    return float(taps[row, offset, source - _start(taps, row, offset)])


@primitive(_convolve_arrays)
def convolve(row: int, transposed: bool, taps: Floats3, values: Floats2, out: Floats2) -> None:
    """When `transposed`, `taps` and `values` may be just some of the rows."""
    last = values.shape[0] - 1
    radius = (values.shape[1] - out.shape[1]) // 2
    width = taps.shape[2] - 1
    for i in lanes(0, out.shape[1]):
        out[row, i] = 0.0
    for offset in range(radius + 1):
        up, down = radius + offset, radius - offset
        if transposed:
            first = _first_starting_after(taps, offset, row - width)
            end = _first_starting_after(taps, offset, row)
        else:
            first = _start(taps, row, offset)
            end = min(first + width, last + 1)
        # Three rows at a time, so that `out` is read and written less often.
        for source in range(first, end, 3):
            a = _tap(taps, transposed, row, offset, source, end)
            b = _tap(taps, transposed, row, offset, source + 1, end)
            c = _tap(taps, transposed, row, offset, source + 2, end)
            if a == 0 and b == 0 and c == 0:
                continue
            one = values[source]
            two = values[min(source + 1, last)]
            three = values[min(source + 2, last)]
            for i in lanes(0, out.shape[1]):
                out[row, i] += (
                    a * (one[up + i] + one[down + i])
                    + b * (two[up + i] + two[down + i])
                    + c * (three[up + i] + three[down + i])
                )
