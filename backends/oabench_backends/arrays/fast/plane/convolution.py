"""A symmetric convolution whose taps are banded matrices: nearly all the work of a large solve.

    out[r, i] = Σ_j Σ_b T_j[r, b]·(values[b, i + j] + values[b, i − j]),

wherever all terms exist. The forward pass transposes each T_j. `taps[r, j]` holds the run of entries in that
line of T_j which are not 0, and then the column of the first. That column never falls as r or j rises.
"""

import numpy as np

from oabench_backends.arrays.arithmetic import WIDEST_TILE, Arithmetic
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, lanes, on_host, primitive, scratch
from oabench_backends.numerics.types import Array, Floats

# The loop takes three sources for three rows in one term, and sets out the taps of many terms at a time.
OFFSETS, TRIPLES = 32, 5
SOURCE, TERM = 9, 10  # a term is its taps and then its first source, or −1 if they are all 0
TERMS_ROOM = OFFSETS * TRIPLES * TERM
BAND = 24  # rows of the result in one product of the array form
LARGEST_PRODUCT = 2**16  # numbers in either factor: they stay in a CPU's cache


def _convolve_arrays(
    arithmetic: Arithmetic, transposed: bool, line: int, _tile: int, taps: Array, values: Array, out: Array
) -> None:
    lines = (values if transposed else out).shape[0]
    _banded_products(arithmetic, transposed, taps[line : line + lines, ...], values, out)


@on_host
def _banded_products(transposed: bool, taps: Floats, values: Floats, out: Floats) -> None:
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


def _start(taps: Floats3, line: int, offset: int) -> int:
    return int(taps[line, offset, taps.shape[2] - 1])


def _first_starting_after(taps: Floats3, line: int, lines: int, offset: int, column: int) -> int:
    low, high = 0, lines
    while low < high:
        middle = (low + high) // 2
        if _start(taps, line + middle, offset) > column:
            high = middle
        else:
            low = middle + 1
    return low


def _tap(taps: Floats3, line: int, offset: int, column: int) -> float:
    column -= _start(taps, line, offset)
    return float(taps[line, offset, column]) if 0 <= column < taps.shape[2] - 1 else 0.0


def _set_out(
    taps: Floats3,
    transposed: bool,
    line: int,
    top: int,
    bottom: int,
    sources: int,
    offset: int,
    done: int,
    terms: Floats1,
) -> int:
    """An offset's terms for the rows from `top`, past the sources that are `done`. Counts its sources."""
    if transposed:
        first = _first_starting_after(taps, line, sources, offset, top - taps.shape[2] + 1)
        end = _first_starting_after(taps, line, sources, offset, bottom - 1)
    else:
        first = _start(taps, line + top, offset)
        end = min(_start(taps, line + bottom - 1, offset) + taps.shape[2] - 1, sources)
    for triple in range(TRIPLES):
        at, source, largest = TERM * (TRIPLES * (offset % OFFSETS) + triple), first + done + 3 * triple, 0.0
        for j in range(9 if source < end else 0):
            row, read, tap = top + j // 3, source + j % 3, 0.0
            if row < bottom and read < end:
                tap = (
                    _tap(taps, line + read, offset, row)
                    if transposed
                    else _tap(taps, line + row, offset, read)
                )
            terms[at + j], largest = tap, max(largest, abs(tap))
        terms[at + SOURCE] = source if largest > 0 else -1
    return end - first


@primitive(_convolve_arrays)
def convolve(
    block: int, transposed: bool, line: int, tile: int, taps: Floats3, values: Floats2, out: Floats2
) -> None:
    """A block is a tile of three rows, which share each pair of values. The taps start at that `line`."""
    sources, radius = values.shape[0], (values.shape[1] - out.shape[1]) // 2
    tiles = (out.shape[1] + tile - 1) // tile
    top, left = 3 * (block // tiles), tile * (block % tiles)
    bottom, size = min(top + 3, out.shape[0]), min(tile, out.shape[1] - left)
    upper = scratch(WIDEST_TILE)
    middle = scratch(WIDEST_TILE)
    lower = scratch(WIDEST_TILE)
    terms = scratch(TERMS_ROOM)
    for i in lanes(0, size):
        upper[i], middle[i], lower[i] = 0.0, 0.0, 0.0
    for first in range(0, radius + 1, OFFSETS):
        end, done, most = min(first + OFFSETS, radius + 1), 0, 1
        while done < most:
            for j in lanes(first, end):
                most = max(most, _set_out(taps, transposed, line, top, bottom, sources, j, done, terms))
            done += 3 * TRIPLES
            for term in range(TRIPLES * (end - first)):
                at, offset = TERM * term, first + term // TRIPLES
                source, up, down = int(terms[at + SOURCE]), left + radius + offset, left + radius - offset
                if source < 0:
                    continue
                one = values[source]
                two = values[min(source + 1, sources - 1)]
                three = values[min(source + 2, sources - 1)]
                for i in lanes(0, size):
                    a = one[up + i] + one[down + i]
                    b = two[up + i] + two[down + i]
                    c = three[up + i] + three[down + i]
                    upper[i] += terms[at] * a + terms[at + 1] * b + terms[at + 2] * c
                    middle[i] += terms[at + 3] * a + terms[at + 4] * b + terms[at + 5] * c
                    lower[i] += terms[at + 6] * a + terms[at + 7] * b + terms[at + 8] * c
    for row in range(top, bottom):
        for i in lanes(0, size):
            out[row, left + i] = upper[i] if row == top else middle[i] if row == top + 1 else lower[i]


def convolved(
    arithmetic: Arithmetic, transposed: bool, taps: Array, line: int, values: Array, height: int, radius: int
) -> Array:
    """Each end loses the `radius`. When `transposed`, `taps` and `values` may be just some of the rows."""
    size, tile = values.shape[1] - 2 * radius, arithmetic.tile
    out = arithmetic.empty(height, size)
    arithmetic.run(convolve, -(-height // 3) * -(-size // tile), transposed, line, tile, taps, values, out)
    return out
