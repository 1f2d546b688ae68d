"""Where two actions cost the same: Σ exp(aᵢ + αᵢu) over good atoms + f₁(u) = the same over bad ones + f₂(u).

The sums are exact at any u, however steep. Only the futures f are interpolated, in their logarithms. The
root of the log ratio, which is nearly straight, is found by Newton's method within a bracket.
"""

import math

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
    primitive,
    scratch,
)
from oabench_backends.numerics.types import Array

MOST_STEPS = 100
BOTH_STENCILS = 2 * STENCIL
LAST_STEP = 1e-4  # of a cell: Newton's method leaves about its square
NEGLIGIBLE = 1e-30  # beside losses of 1 where they break even


def _newton_step(logs: Floats1, slopes: Floats1, good: int, count: int, u: float, futures: Floats1) -> float:
    """For log(gain/cost) at u. `futures` has a log and a slope for the cost's f, and for the gain's."""
    top_gain, top_cost = futures[2], futures[0]
    for atom in range(good):
        top_gain = max(top_gain, logs[atom] + slopes[atom] * u)
    for atom in range(good, count):
        top_cost = max(top_cost, logs[atom] + slopes[atom] * u)
    gain, cost = math.exp(futures[2] - top_gain), math.exp(futures[0] - top_cost)
    rise, fall = gain * futures[3], cost * futures[1]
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
    futures = scratch(4)
    futures[2], futures[3] = -math.inf, 0.0
    for _ in range(MOST_STEPS):
        for side in range(sides):
            value, slope = 0.0, 0.0
            for power in range(STENCIL * (side + 1) - 1, STENCIL * side - 1, -1):
                slope = slope * place + value
                value = value * place + powers[power]
            futures[2 * side], futures[2 * side + 1] = value, slope / spacing
        if count:
            change = _newton_step(logs, slopes, good, count, (cell + place) * spacing, futures) / spacing
        else:
            change = futures[0] / max(futures[1] * spacing, 1e-300)
        if abs(change) < LAST_STEP:
            return place - change
        low, high = (low if change > 0 else place), (place if change > 0 else high)
        place = place - change if low < place - change < high else (low + high) / 2
    return place


def _guess(below: float, above: float) -> float:
    return min(max(below / (below - above), 0.0), 1.0) if below < above else 0.5


def _find_crossing(
    arithmetic: Arithmetic,
    first: int,
    layout: Array,
    spacings: Array,
    logs: Array,
    slopes: Array,
    good: int,
    lagrange: Array,
    losses: Array,
    futures: Array,
    out: Array,
) -> None:
    xp, listed, count, sides = arithmetic.xp, arithmetic.listed, slopes.shape[0], futures.shape[1]
    for row in range(out.shape[0]):
        start, size = listed(layout[first + row, :2])
        saving = losses[row, 0, 0, :size] - losses[row, 1, 0, :size] - futures[row, 0, :size]
        saving = saving + futures[row, 1, :size] if sides > 1 else saving
        cell = inner_cell(int(xp.count_nonzero(saving < 0)) - 1, size)
        near = slice(cell + 1 - HALF, cell + 1 + HALF)
        tabulated = xp.log(xp.maximum(futures[row, :, near], NEGLIGIBLE)) if count else saving[None, near]
        powers = [power for side in listed(tabulated @ lagrange.T) for power in side]
        atoms, spacing = listed(logs[first + row, :]), float(spacings[first + row])
        guess, tables = _guess(*listed(saving[cell : cell + 2])), tabulated.shape[0]
        place = _root_in_cell(
            atoms, listed(slopes), good, count, start + cell, spacing, powers, tables, guess
        )
        out[row, 0], out[row, 1] = cell + place, futures[row, 0, -start]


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
    cell, tabulated = inner_cell(lower - 1, size), sides if count else 1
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
    none = scratch(4)
    none[0], none[1], none[2], none[3] = -math.inf, 0.0, -math.inf, 0.0
    for _ in range(MOST_STEPS):
        change = _newton_step(logs, slopes, good, count, u, none)
        if least == most or abs(change) <= 1e-8 / most + 1e-15 * abs(u):
            return u - change
        farthest = u - 2 * change * most / least
        low, high = max(low, min(u, farthest)), min(high, max(u, farthest))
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
