"""Where the better action changes along each row, and the lesser loss with its kinks corrected.

A plain sum over min(r₁, r₂) is of second order. Here each node near a crossing gets the integral, on the
side that goes on, of its Lagrange basis function, which keeps the order of the interpolation.

Along a row of fixed s there may be several crossings, and two may share a cell, at the tip of a region.
A parabola through each cell finds them, and Newton's method on the log ratio of the losses places them.
"""

import math
from functools import cache

import numpy as np

from oabench_backends.arrays.fast.plane.lattice import HALF, STENCIL
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, lanes, on_host, primitive, scratch
from oabench_backends.numerics.stencils import lagrange, step_polynomials
from oabench_backends.numerics.types import Floats, Indices

ROOT_STENCIL = 8
BEFORE = ROOT_STENCIL // 2 - 1  # nodes of that stencil before the cell
NEWTON_STEPS = 3
RUN = 61  # cells that a loop rules out at a time
RUN_NODES = RUN + 3
POWERS = np.arange(1.0 * ROOT_STENCIL)
AROUND = np.arange(ROOT_STENCIL) + 1 - BEFORE  # the stencil, from the node before a cell
TINY = 1e-300
# A table has a line for each row, and in it a slot for each crossing, with these entries.
# The sign is 1 where going on starts, −1 where it ends, and 0 in an empty slot. The place counts nodes, and
# the bar is log(g₁/g₂) there.
SIGN, PLACE, BAR, LOSS = range(ENTRIES := 4)


def _lead(stop: float, go: float) -> float:
    """By how much going on is better, from −1 to 1."""
    return (stop - go) / (stop + go + TINY)


def _go(stake: float, loss: Floats1, later: Floats1, node: int) -> float:
    return float(stake * loss[node] + max(later[node], 0.0))


def _bend(leads: Floats1, i: int) -> float:
    """Of the parabola in the cell between the next two nodes."""
    return float((leads[i] - leads[i + 1] - leads[i + 2] + leads[i + 3]) / 4 + TINY)


def _may_cross(leads: Floats1, i: int) -> int:
    low, high = leads[i + 1], leads[i + 2]
    return int(low * high <= 0 or min(abs(low), abs(high)) <= abs(_bend(leads, i)) / 4)


def _fit(
    remaining: float,
    stake: float,
    gain: Floats1,
    loss: Floats1,
    later: Floats1,
    cell: int,
    to_powers: Floats2,
    advantage: Floats1,
    bar: Floats1,
) -> None:
    """Fills the last two with the polynomials of the log ratio of the losses, and of the bar."""
    for power in range(ROOT_STENCIL):
        advantage[power], bar[power] = 0.0, 0.0
    for node in range(ROOT_STENCIL):
        i = cell - BEFORE + node
        go = math.log(_go(stake, loss, later, i) + TINY)
        stop = math.log(remaining * gain[i] + TINY)
        bad = math.log(loss[i] + TINY)
        for power in range(ROOT_STENCIL):
            advantage[power] += to_powers[power, node] * (stop - go)
            bar[power] += to_powers[power, node] * (go - bad)


def _polynomial(coefficients: Floats1, place: float, derivative: bool) -> float:
    total, slope = 0.0, 0.0
    for power in range(ROOT_STENCIL):
        total, slope = total * place + coefficients[ROOT_STENCIL - 1 - power], slope * place + total
    return slope if derivative else total


@cache
def _to_polynomials() -> Floats:
    """From the logs of r₁, r₂ and g₂ on a stencil, to the advantage, its slope and the bar."""
    plain = lagrange(ROOT_STENCIL).T
    slope = plain @ np.diag(np.arange(1.0, ROOT_STENCIL), -1)
    return np.block([[plain, slope, 0 * plain], [-plain, -slope, plain], [0 * plain, 0 * plain, -plain]])


@on_host
def _crossing_arrays(remaining: float, stake: float, least: float, *arrays: Floats) -> None:
    """Rows are laid end to end."""
    losses, future, _to_powers, table = arrays
    (gain, loss), size = losses.reshape(2, -1), future.shape[1]
    table[...] = 0.0
    stop = remaining * gain
    go = stake * loss + np.maximum(future.ravel(), 0)
    lead = (stop - go) / (stop + go + TINY)
    low, high = lead[1:-2], lead[2:-1]
    bend = (lead[:-3] - low - high + lead[3:]) / 4
    distance = np.abs(lead)
    (node,) = ((np.minimum(distance[1:-2], distance[2:-1]) <= np.abs(bend) / 4) | (low * high <= 0)).nonzero()
    node = node[(node + (1 - BEFORE)) % size <= size - ROOT_STENCIL]
    low, high = low[node], high[node]
    bend = bend[node] + TINY
    near = node[:, None] + AROUND
    stop, go = stop[near], go[near]
    slope, rises = high - low - bend, high > 0
    single = (low > 0) != rises
    room = slope * slope - 4 * bend * low
    pair = ~single & (bend * low > 0) & (room > 0) & (np.abs(slope + bend) < np.abs(bend))
    counted = np.minimum(stop[:, BEFORE] + stop[:, BEFORE + 1], go[:, BEFORE] + go[:, BEFORE + 1]) > least
    found, kind = (np.array([pair | single & rises, pair | single & ~rises]) & counted).T.nonzero()
    sign = 1.0 - 2 * kind
    logs = np.log(np.concatenate([stop, go, loss[near]], axis=1)[found] + TINY)
    polynomials = (logs @ _to_polynomials()).reshape(-1, 3, ROOT_STENCIL).transpose(1, 0, 2)
    place = -2 * low[found] / (slope[found] + sign * np.sqrt(np.abs(room[found])) + TINY)
    place = np.minimum(np.maximum(place, 0.0), 1.0)
    signed = polynomials[:2] * (sign * single[found])[:, None]
    for _step in range(NEWTON_STEPS):
        value, rate = np.vecdot(signed, place[:, None] ** POWERS)
        rate[rate <= 0] = np.inf
        place = np.minimum(np.maximum(place - value / rate, 0.0), 1.0)
    bar = np.vecdot(polynomials[2], place[:, None] ** POWERS) - math.log(remaining)
    row, cell = np.divmod(node[found] + 1, size)
    slot = np.arange(len(row)) - row.searchsorted(row)
    lesser = np.minimum(go[:, BEFORE], go[:, BEFORE + 1])
    entries = np.array([sign, cell + place, bar, lesser[found]])
    fits = slot < table.shape[1]
    table[row[fits], slot[fits]] = entries.T[fits]


@primitive(_crossing_arrays)
def find_crossings(
    row: int,
    remaining: float,
    stake: float,
    least: float,
    losses: Floats3,
    future: Floats2,
    to_powers: Floats2,
    table: Floats3,
) -> None:
    """`losses` are g₁ and g₂. Crossings where either action costs less than `least` are left out."""
    gain, loss, later = losses[0, row], losses[1, row], future[row]
    advantage = scratch(ROOT_STENCIL)
    bar = scratch(ROOT_STENCIL)
    leads = scratch(RUN_NODES)
    for slot in range(table.shape[1]):
        for entry in range(table.shape[2]):
            table[row, slot, entry] = 0.0
    slot, end = 0, later.shape[0] - BEFORE - 1
    for first in range(BEFORE, end, RUN):
        cells, doubtful = min(RUN, end - first), 0
        for i in lanes(0, cells + 3):
            node = first - 1 + i
            leads[i] = _lead(remaining * gain[node], _go(stake, loss, later, node))
        for i in lanes(0, cells):
            doubtful += _may_cross(leads, i)
        for i in range(cells if doubtful else 0):
            if not _may_cross(leads, i):
                continue
            cell, low, high, bend = first + i, leads[i + 1], leads[i + 2], _bend(leads, i)
            slope, single = high - low - bend, (low > 0) != (high > 0)
            room = slope * slope - 4 * bend * low
            pair = not single and room > 0 and bend * low > 0 and abs(slope + bend) < abs(bend)
            left = _go(stake, loss, later, cell)
            right = _go(stake, loss, later, cell + 1)
            if not (single or pair) or min(remaining * (gain[cell] + gain[cell + 1]), left + right) <= least:
                continue
            _fit(remaining, stake, gain, loss, later, cell, to_powers, advantage, bar)
            for kind in range(1 + pair):
                sign = 1.0 - 2 * kind if pair else (1.0 if high > 0 else -1.0)
                place = -2 * low / (slope + sign * math.sqrt(abs(room)) + TINY)
                place = min(max(place, 0.0), 1.0)
                for _ in range(NEWTON_STEPS * single):
                    rate = _polynomial(advantage, place, True)
                    if sign * rate > 0:
                        place = min(max(place - _polynomial(advantage, place, False) / rate, 0.0), 1.0)
                if slot < table.shape[1]:
                    table[row, slot, SIGN], table[row, slot, PLACE] = sign, cell + place
                    table[row, slot, BAR] = _polynomial(bar, place, False) - math.log(remaining)
                    table[row, slot, LOSS] = min(left, right)
                    slot += 1


def weight_above(steps: Floats2, place: float, node: int) -> float:
    """A node's weight in the integral from `place` upwards. `steps` is `step_polynomials(STENCIL)`."""
    cell = math.floor(place)
    near, weight = node - cell + HALF - 1, 0.0
    if not 0 <= near < STENCIL:
        return 1.0 * (near > 0)
    for power in range(STENCIL + 1):
        weight = weight * (place - cell) + steps[STENCIL - power, near]
    return weight


def weights_around(place: Floats) -> tuple[Indices, Floats]:
    """The stencil around each place, and `weight_above` there."""
    cell = np.floor(place)[:, None]
    terms = (place[:, None] - cell) ** np.arange(STENCIL + 1.0)
    return cell.astype(np.intp) + np.arange(1 - HALF, 1 + HALF), terms @ step_polynomials(STENCIL)


@on_host
def _lesser_arrays(remaining: float, stake: float, *arrays: Floats) -> None:
    (gain, loss), future, table, _steps, out = arrays
    stop = remaining * gain
    go = stake * loss + np.maximum(future, 0)
    row, _slot = found = table[..., SIGN].nonzero()
    sign, place = table[found].T[:BAR]
    nodes, weights = weights_around(place)
    inside = (nodes >= 0) & (nodes < out.shape[1])
    cells = (row[:, None] * out.shape[1] + nodes)[inside]
    weights = (sign[:, None] * (weights - (nodes > place[:, None])))[inside]
    np.add.at(np.minimum(stop, go, out=out).reshape(-1), cells, weights * (go - stop).take(cells))


@primitive(_lesser_arrays)
def lesser_loss(
    row: int,
    remaining: float,
    stake: float,
    losses: Floats3,
    future: Floats2,
    table: Floats3,
    steps: Floats2,
    out: Floats2,
) -> None:
    """Values whose plain sum along a row integrates the lesser of the two losses."""
    gain, loss, later = losses[0, row], losses[1, row], future[row]
    for i in lanes(0, out.shape[1]):
        out[row, i] = min(remaining * gain[i], _go(stake, loss, later, i))
    for slot in range(table.shape[1]):
        sign, place = table[row, slot, SIGN], table[row, slot, PLACE]
        if sign == 0:
            break
        for i in lanes(max(int(place) + 1 - HALF, 0), min(int(place) + 1 + HALF, out.shape[1])):
            excess = _go(stake, loss, later, i) - remaining * gain[i]
            out[row, i] += sign * (weight_above(steps, place, i) - (i > place)) * excess
