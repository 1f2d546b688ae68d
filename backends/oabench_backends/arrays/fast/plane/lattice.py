"""Evenly spaced values of the mean, and the move of a function from one such lattice to another.

Smooth values are interpolated. Values with corrected kinks mean something only in integrals against smooth
functions, so they go to a coarser lattice by the transpose of interpolation, which keeps those integrals.
"""

import math
from typing import NamedTuple

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats2, lanes, on_host, primitive
from oabench_backends.numerics.types import Array, Floats

STENCIL = 16
HALF = STENCIL // 2
STEPS_PER_OCTAVE = 4
OFF_NODE = 1e-7  # where a stencil ends on a node, rounding must not choose its start
DENSE = 128  # nodes in one product of the array form
NEAREST = 1e-30  # a distance that is as good as 0, and can be divided by
PAIRS = (np.arange(HALF) * np.arange(1.0, HALF + 1))[:, None, None]


class Lattice(NamedTuple):
    spacing: float
    first: int
    size: int

    @classmethod
    def over(cls, low: float, high: float, spacing: float) -> "Lattice":
        first = math.floor(low / spacing)
        return cls(spacing, first, math.ceil(high / spacing) - first + 1)

    @property
    def low(self) -> float:
        return self.first * self.spacing

    @property
    def high(self) -> float:
        return (self.first + self.size - 1) * self.spacing

    def widened(self, nodes: int) -> "Lattice":
        return Lattice(self.spacing, self.first - nodes, self.size + 2 * nodes)

    def means(self) -> Floats:
        return np.arange(self.first, self.first + self.size, dtype=np.float64) * self.spacing


def rounded(spacing: Floats, unit: float) -> Floats:
    """Down to a ladder, so that runs of stages share a lattice and values need not be moved."""
    result: Floats = unit * 2 ** (
        np.floor(np.log2(spacing / unit) * STEPS_PER_OCTAVE + 1e-9) / STEPS_PER_OCTAVE
    )
    return result


def moved(
    arithmetic: Arithmetic, cardinal: Array, values: Array, source: Lattice, target: Lattice, smooth: bool
) -> Array:
    """`cardinal` is `lagrange(STENCIL)` on the device. Values are 0 beyond `source`."""
    if source == target:
        return values
    ratio = target.spacing / source.spacing
    if ratio < 1 and not smooth:
        # Interpolation keeps those integrals only if it divides the cells evenly.
        spacing = source.spacing / math.ceil(1 / ratio - OFF_NODE)
        if spacing < target.spacing * (1 - OFF_NODE):
            finer = Lattice.over(source.low, source.high, spacing).widened(
                HALF * round(source.spacing / spacing)
            )
            values = moved(arithmetic, cardinal, values, source, finer, smooth=True)
            source = finer
            ratio = target.spacing / spacing
    out = arithmetic.empty(values.shape[0], target.size)
    if ratio == 1:
        arithmetic.run(shift, out.shape[0], target.first - source.first, values, out)
    else:
        stretch = 1.0 if smooth else max(ratio, 1.0)
        weights = arithmetic.empty(target.size, min(math.ceil(STENCIL * stretch), source.size))
        places = target.first * ratio - source.first, ratio, stretch
        arithmetic.run(stencils, target.size, *places, source.size, cardinal, weights)
        arithmetic.run(resample, out.shape[0], *places, weights, values, out)
    return out


@on_host
def _shift_arrays(start: int, values: Floats, out: Floats) -> None:
    out[...] = 0.0
    low = max(start, 0)
    high = min(start + out.shape[1], values.shape[1])
    if low < high:
        out[:, low - start : high - start] = values[:, low:high]


@primitive(_shift_arrays)
def shift(row: int, start: int, values: Floats2, out: Floats2) -> None:
    for i in lanes(0, out.shape[1]):
        out[row, i] = 0.0
    for i in lanes(max(start, 0), min(start + out.shape[1], values.shape[1])):
        out[row, i - start] = values[row, i]


def _first_read(place: float, stretch: float, width: int, size: int) -> int:
    return min(max(math.floor(place - HALF * stretch + OFF_NODE) + 1, 0), size - width)


def _firsts_read(
    start: float, ratio: float, stretch: float, shape: tuple[int, ...], size: int
) -> tuple[Floats, Floats]:
    """The target's nodes, as places on the source's lattice, and `_first_read` at each."""
    place = start + ratio * np.arange(1.0 * shape[0])
    return place, np.minimum(
        np.maximum(np.floor(place - HALF * stretch + OFF_NODE) + 1, 0.0), size - shape[1]
    )


@on_host
def _stencil_arrays(
    start: float, ratio: float, stretch: float, size: int, cardinal: Floats, out: Floats
) -> None:
    place, first = _firsts_read(start, ratio, stretch, out.shape, size)
    distance = np.abs((first - place)[:, None] + np.arange(1.0 * out.shape[1])) / stretch
    distance = np.minimum(np.maximum(distance, NEAREST), HALF - 1e-15)
    cell = np.floor(distance)
    within = distance - cell
    np.prod(within * (within - 1) - PAIRS, axis=0, out=out)
    out *= (cardinal[-1, HALF - 1 :: -1] / stretch).take(cell.astype(np.intp)) / distance


@primitive(_stencil_arrays)
def stencils(
    node: int, start: float, ratio: float, stretch: float, size: int, cardinal: Floats2, out: Floats2
) -> None:
    """The basis function of the coarser lattice, at the nodes of the source that one of the target reads.

    It is in barycentric form, with the factors for the nodes −m and m + 1 in pairs.
    """
    place, scale = start + ratio * node, 1 / stretch
    first = _first_read(place, stretch, out.shape[1], size)
    for j in lanes(0, out.shape[1]):
        distance = min(max(abs(first + j - place) * scale, NEAREST), HALF - 1e-15)
        cell = int(distance)
        pair = (distance - cell) * (distance - cell - 1)
        weight = cardinal[STENCIL - 1, HALF - 1 - cell] * scale / distance
        for m in range(HALF):
            weight *= pair - m * (m + 1)
        out[node, j] = weight


@on_host
def _resample_arrays(
    start: float, ratio: float, stretch: float, weights: Floats, values: Floats, out: Floats
) -> None:
    """Products with dense pieces of the banded matrix."""
    first = _firsts_read(start, ratio, stretch, weights.shape, values.shape[1])[1].astype(np.intp)
    for low in range(0, len(first), DENSE):
        own = slice(low, low + DENSE)
        read = first[low : low + DENSE] - first[low]
        width = read[-1] + weights.shape[1]
        dense = np.zeros((len(read), width))
        dense.reshape(-1)[(read + np.arange(0, dense.size, width))[:, None] + np.arange(weights.shape[1])] = (
            weights[own]
        )
        out[:, own] = values[:, first[low] : first[low] + width] @ dense.T


@primitive(_resample_arrays)
def resample(
    row: int, start: float, ratio: float, stretch: float, weights: Floats2, values: Floats2, out: Floats2
) -> None:
    for i in lanes(0, out.shape[1]):
        first = _first_read(start + ratio * i, stretch, weights.shape[1], values.shape[1])
        total = 0.0
        for j in range(weights.shape[1]):
            total += weights[i, j] * values[row, first + j]
        out[row, i] = total
