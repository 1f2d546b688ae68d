"""Evenly spaced values of the mean, and the move of a function from one such lattice to another.

Smooth values are interpolated. Values with corrected kinks mean something only in integrals against smooth
functions, so they go to a coarser lattice by the transpose of interpolation, which keeps those integrals.
"""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats2, lanes, on_host, primitive
from oabench_backends.numerics.stencils import lagrange
from oabench_backends.numerics.types import Array, Floats

STENCIL = 16
HALF = STENCIL // 2
RUNGS = 8  # a unit has 4, 5, 6 or 7 nodes, times a power of 2
LONGEST_MOVE = 64  # as a ratio of spacings, which the size of its stencils grows with
ROUNDING = 1e-9
DENSE = 128  # nodes in one product of the array form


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
    """Down to a ladder, so that runs of stages share a lattice, and any two are in a simple ratio."""
    mantissa, exponent = np.frexp(unit / spacing * (1 - ROUNDING))
    result: Floats = unit / np.ldexp(np.ceil(mantissa * RUNGS) / RUNGS, exponent)
    return result


def moved(arithmetic: Arithmetic, values: Array, source: Lattice, target: Lattice, smooth: bool) -> Array:
    """Values are 0 beyond `source`. Both spacings are `rounded` to one ladder."""
    if source == target:
        return values
    if relay := _relay(source, target, smooth):
        return moved(arithmetic, moved(arithmetic, values, source, relay, smooth), relay, target, smooth)
    ratio = target.spacing / source.spacing
    out = arithmetic.empty(values.shape[0], target.size)
    if ratio == 1:
        arithmetic.run(shift, out.shape[0], target.first - source.first, values, out)
    else:
        step, weights = _stencils(ratio, 1.0 if smooth else max(ratio, 1.0))
        cell, phase = divmod(target.first * step, len(weights))
        start = cell + 1 - weights.shape[1] // 2 - source.first
        blocks = -(-out.shape[0] // 4)
        arithmetic.run(resample, blocks, start, phase, step, arithmetic.to_device(weights), values, out)
    return out


def _relay(source: Lattice, target: Lattice, smooth: bool) -> Lattice | None:
    """A lattice on the way, where one move will not do."""
    ratio = target.spacing / source.spacing
    if ratio * LONGEST_MOVE < 1 - ROUNDING:
        return Lattice.over(target.low, target.high, source.spacing / LONGEST_MOVE).widened(2 * HALF)
    if ratio > LONGEST_MOVE + ROUNDING and not smooth:
        # It is so much finer than the target that it spreads values by less than a cell of that.
        return Lattice.over(source.low, source.high, source.spacing * LONGEST_MOVE / HALF).widened(HALF)
    # Interpolation keeps those integrals only if it divides the cells evenly.
    if ratio < 1 and not smooth and ratio * (parts := math.ceil(1 / ratio - ROUNDING)) > 1 + ROUNDING:
        return Lattice.over(source.low, source.high, source.spacing / parts).widened(HALF * parts)
    return None


@lru_cache(256)
def _stencils(ratio: float, stretch: float) -> tuple[int, Floats]:
    """The target's nodes fall on a few phases of the source's cells, so many phases apart.

    For each phase, this gives the basis function of a lattice `stretch` times as coarse, at the nodes around.
    """
    step, phases = Fraction(ratio).limit_denominator(RUNGS * LONGEST_MOVE).as_integer_ratio()
    assert math.isclose(step / phases, ratio)
    half = math.ceil(HALF * stretch - ROUNDING)
    distance = np.abs(np.arange(1 - half, 1 + half) - np.arange(phases)[:, None] / phases) / stretch
    cell, within = np.divmod(np.minimum(distance, HALF), 1)
    basis = np.column_stack([lagrange(STENCIL)[:, HALF - 1 :: -1], np.zeros(STENCIL)])
    return step, polyval(within, basis[:, cell.astype(np.intp)], tensor=False) / stretch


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


@on_host
def _resample_arrays(start: int, phase: int, step: int, weights: Floats, values: Floats, out: Floats) -> None:
    """Products with dense pieces of the banded matrix."""
    (period, width), size = weights.shape, out.shape[1]
    for low in range(0, size, DENSE):
        skipped, own = divmod(phase + step * low, period)
        cells, phases = np.divmod(np.arange(own, own + step * min(DENSE, size - low), step), period)
        dense = np.zeros((len(cells), cells[-1] + width))
        dense[np.arange(len(cells))[:, None], cells[:, None] + np.arange(width)] = weights[phases]
        first = start + skipped
        read = values[:, max(first, 0) : max(first + dense.shape[1], 0)]
        out[:, low : low + DENSE] = read @ dense[:, max(-first, 0) :][:, : read.shape[1]].T


@primitive(_resample_arrays)
def resample(
    block: int, start: int, phase: int, step: int, weights: Floats2, values: Floats2, out: Floats2
) -> None:
    """A block is four rows. The first node is at that `phase`, and reads from `start`."""
    one, last = 4 * block, out.shape[0] - 1
    two, three, four = min(one + 1, last), min(one + 2, last), min(one + 3, last)
    per_phase = 1 / weights.shape[0]  # a division of integers is slow
    for i in lanes(0, out.shape[1]):
        cell = int((phase + step * i + 0.5) * per_phase)
        first, own = start + cell, phase + step * i - cell * weights.shape[0]
        a, b, c, d = 0.0, 0.0, 0.0, 0.0
        for j in range(max(first, 0), min(first + weights.shape[1], values.shape[1])):
            weight = weights[own, j - first]
            a += weight * values[one, j]
            b += weight * values[two, j]
            c += weight * values[three, j]
            d += weight * values[four, j]
        out[one, i], out[two, i], out[three, i], out[four, i] = a, b, c, d
