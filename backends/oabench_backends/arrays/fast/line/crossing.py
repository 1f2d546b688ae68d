"""Where two actions cost the same: Σ exp(aᵢ + αᵢu) over good atoms + f₁(u) = the same over bad ones + f₂(u).

The sums are exact at any u, however steep. Only the futures f are interpolated, in their logarithms. The
root of the log ratio, which is nearly straight, is found by Newton's method within a bracket.
"""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.mesh import FIRST, SIZE
from oabench_backends.arrays.fast.line.walk import HALF, STENCIL, inner_cell
from oabench_backends.arrays.primitives import (
    Floats1,
    Floats2,
    Floats3,
    Floats4,
    Ints2,
    lanes,
    on_host,
    primitive,
    scratch,
)
from oabench_backends.numerics.types import Array, Floats, Indices

MOST_STEPS = 100
BOTH_STENCILS = 2 * STENCIL
LAST_STEP = 1e-4  # of a cell: Newton's method leaves about its square
NEGLIGIBLE = 1e-30  # beside losses of 1 where they break even


def _newton_step(
    logs: Floats1,
    slopes: Floats1,
    good: int,
    count: int,
    u: float,
    f1: float,
    d1: float,
    f2: float,
    d2: float,
) -> float:
    """For log(gain/cost) at u. `f1` and `f2` are the futures' logarithms, and `d1` and `d2` their slopes."""
    top_gain, top_cost = f1, f2
    for atom in range(good):
        log = logs[atom] + slopes[atom] * u
        top_gain = log if log > top_gain else top_gain
    for atom in range(good, count):
        log = logs[atom] + slopes[atom] * u
        top_cost = log if log > top_cost else top_cost
    gain, cost = math.exp(f1 - top_gain), math.exp(f2 - top_cost)
    rise, fall = gain * d1, cost * d2
    for atom in range(good):
        term = math.exp(logs[atom] + slopes[atom] * u - top_gain)
        gain, rise = gain + term, rise + term * slopes[atom]
    for atom in range(good, count):
        term = math.exp(logs[atom] + slopes[atom] * u - top_cost)
        cost, fall = cost + term, fall + term * slopes[atom]
    return float((top_gain - top_cost + math.log(gain / cost)) / max(rise / gain - fall / cost, 1e-300))


def _root_in_cell(
    logs: Floats1,
    slopes: Floats1,
    good: int,
    count: int,
    cell: int,
    spacing: float,
    powers: Floats1,
    sides: int,
    guess: float,
) -> float:
    """`powers` give log f in the cell, for so many sides. Without atoms, they give the saving."""
    place, low, high = guess, 0.0, 1.0
    for _ in range(MOST_STEPS):
        f1, d1, f2, d2 = 0.0 if sides > 1 else -math.inf, 0.0, 0.0, 0.0
        for power in range(STENCIL - 1, -1, -1):
            d2 = d2 * place + f2
            f2 = f2 * place + powers[power]
        for power in range(STENCIL * sides - 1, STENCIL - 1, -1):
            d1 = d1 * place + f1
            f1 = f1 * place + powers[power]
        if count:
            u = (cell + place) * spacing
            change = _newton_step(logs, slopes, good, count, u, f1, d1 / spacing, f2, d2 / spacing) / spacing
        else:
            change = f2 / max(d2, 1e-300)
        if abs(change) < LAST_STEP:
            return place - change
        low, high = (low if change > 0 else place), (place if change > 0 else high)
        place = place - change if low < place - change < high else (low + high) / 2
    return place


def _guess(below: float, above: float) -> float:
    return min(max(below / (below - above), 0.0), 1.0) if below < above else 0.5


@on_host
def _find_crossing(
    first: int,
    layout: Indices,
    spacings: Floats,
    logs: Floats,
    slopes: Floats,
    good: int,
    lagrange: Floats,
    losses: Floats,
    futures: Floats,
    out: Floats,
) -> None:
    rates, count, sides = slopes.tolist(), len(slopes), futures.shape[1]
    for row in range(len(out)):
        line, future = first + row, futures[row, 0]
        start, size = layout.item(line, FIRST), layout.item(line, SIZE)
        saving = losses[row, 0, 0, :size] - losses[row, 1, 0, :size] - future[:size]
        if sides > 1:
            saving += futures[row, 1, :size]
        cell = inner_cell(int(np.count_nonzero(saving < 0)) - 1, size)
        near = slice(cell + 1 - HALF, cell + 1 + HALF)
        tabulated = sides if count else 1
        powers = []
        for side in range(tabulated):
            values = np.log(np.maximum(futures[row, side, near], NEGLIGIBLE)) if count else saving[near]
            powers += lagrange.dot(values).tolist()
        atoms, spacing = logs[line].tolist(), spacings.item(line)
        guess = _guess(saving.item(cell), saving.item(cell + 1))
        place = _root_in_cell(atoms, rates, good, count, start + cell, spacing, powers, tabulated, guess)
        out[row, 0], out[row, 1] = cell + place, future[-start]


def _saving(losses: Floats3, futures: Floats2, sides: int, i: int) -> float:
    return float(losses[0, 0, i] - losses[1, 0, i] - futures[0, i] + (sides - 1) * futures[sides - 1, i])


@primitive(_find_crossing)
def find_crossing(
    row: int,
    first: int,
    layout: Ints2,
    spacings: Floats1,
    logs: Floats2,
    slopes: Floats1,
    good: int,
    lagrange: Floats2,
    losses: Floats4,
    futures: Floats3,
    out: Floats2,
) -> None:
    """Gives the crossing's place among the nodes, and the first future at u = 0.

    `losses[row]` has the lower action's and the upper's. `futures[row]` has the upper's, and may have the
    lower's.
    """
    line, count, sides, lower = first + row, slopes.shape[0], futures.shape[1], 0
    start, size, own, future = layout[line, FIRST], layout[line, SIZE], losses[row], futures[row]
    for i in lanes(0, size):
        lower += _saving(own, future, sides, i) < 0
    cell = inner_cell(lower - 1, size)
    tabulated = sides if count else 1
    near = scratch(BOTH_STENCILS)
    powers = scratch(BOTH_STENCILS)
    for i in lanes(0, tabulated * STENCIL):
        at = cell + 1 - HALF + i % STENCIL
        near[i] = (
            math.log(max(future[i // STENCIL, at], NEGLIGIBLE)) if count else _saving(own, future, sides, at)
        )
    for power in lanes(0, tabulated * STENCIL):
        total = 0.0
        for i in range(STENCIL):
            total += lagrange[power % STENCIL, i] * near[power - power % STENCIL + i]
        powers[power] = total
    guess = _guess(_saving(own, future, sides, cell), _saving(own, future, sides, cell + 1))
    out[row, 0] = cell + _root_in_cell(
        logs[line], slopes, good, count, start + cell, spacings[line], powers, tabulated, guess
    )
    out[row, 1] = future[0, -start]


def _even_point(logs: Floats1, slopes: Floats1, good: int, count: int) -> float:
    """Slopes fall from the first atom to the last, and the log ratio's is between these two."""
    least, most = slopes[good - 1] - slopes[good], slopes[0] - slopes[count - 1]
    u, low, high = 0.0, -math.inf, math.inf
    for _ in range(MOST_STEPS):
        change = _newton_step(logs, slopes, good, count, u, -math.inf, 0.0, -math.inf, 0.0)
        if least == most or abs(change) <= 1e-8 / most + 1e-15 * abs(u):
            return u - change
        farthest = u - 2 * change * most / least
        low = max(low, min(u, farthest))
        high = min(high, max(u, farthest))
        u = u - change if low < u - change < high else (low + high) / 2
    return u


def _break_even(arithmetic: Arithmetic, logs: Array, slopes: Array, good: int, out: Array) -> None:
    listed = arithmetic.listed(slopes)
    out[...] = arithmetic.to_device(
        [_even_point(row, listed, good, len(listed)) for row in arithmetic.listed(logs)]
    )


@primitive(_break_even)
def break_even(k: int, logs: Floats2, slopes: Floats1, good: int, out: Floats1) -> None:
    """The root with no future, for each row of `logs`."""
    out[k] = _even_point(logs[k], slopes, good, slopes.shape[0])
