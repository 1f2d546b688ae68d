"""Where the better action changes along each row.

Along a row of fixed s there may be several crossings, and two may share a cell, at the tip of a region.
A parabola through each cell finds them, and Newton's method on the log ratio of the losses places them.
"""

import math
from functools import cache

import numpy as np

from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, on_host, scratch
from oabench_backends.numerics.stencils import lagrange
from oabench_backends.numerics.types import Floats

ROOT_STENCIL = 8
BEFORE = ROOT_STENCIL // 2 - 1  # nodes of that stencil before the cell
NEWTON_STEPS = 3
RUN = 509  # cells that a loop rules out at a time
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


def go_loss(stake: float, loss: Floats1, later: Floats1, node: int) -> float:
    return float(stake * loss[node] + max(later[node], 0.0))


def _bend(leads: Floats1, i: int) -> float:
    """Of the parabola in the cell between the next two nodes."""
    return float((leads[i] - leads[i + 1] - leads[i + 2] + leads[i + 3]) / 4 + TINY)


def _next_in_doubt(leads: Floats1, lesser: Floats1, least: float, start: int, cells: int) -> int:
    """The first cell from `start` that may have a crossing which counts, or else `cells`."""
    found = cells
    for i in lanes(start, cells):
        low, high = leads[i + 1], leads[i + 2]
        may_cross = (low * high <= 0) | (min(abs(low), abs(high)) <= abs(_bend(leads, i)) / 4)
        found = min(found, i if may_cross & (lesser[i + 1] + lesser[i + 2] > least) else cells)
    return found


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
    stop = scratch(ROOT_STENCIL)
    go = scratch(ROOT_STENCIL)
    bad = scratch(ROOT_STENCIL)
    for node in lanes(0, ROOT_STENCIL):
        i = cell - BEFORE + node
        stop[node] = math.log(remaining * gain[i] + TINY)
        go[node] = math.log(go_loss(stake, loss, later, i) + TINY)
        bad[node] = math.log(loss[i] + TINY)
    for power in lanes(0, ROOT_STENCIL):
        lead, odds = 0.0, 0.0
        for node in range(ROOT_STENCIL):
            lead += to_powers[power, node] * (stop[node] - go[node])
            odds += to_powers[power, node] * (go[node] - bad[node])
        advantage[power], bar[power] = lead, odds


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
def crossing_arrays(
    remaining: float, least: float, stop: Floats, go: Floats, loss: Floats, table: Floats
) -> None:
    """Rows are laid end to end."""
    size = stop.shape[1]
    stop, go, loss = stop.ravel(), go.ravel(), loss.ravel()
    table[...] = 0.0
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
    counted = np.minimum(stop, go)[:, BEFORE : BEFORE + 2].sum(axis=1) > least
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


def find_crossings(
    remaining: float,
    stake: float,
    least: float,
    gain: Floats1,
    loss: Floats1,
    later: Floats1,
    to_powers: Floats2,
    slots: Floats2,
) -> None:
    """Of one row. Crossings where either action costs less than `least` are left out."""
    advantage = scratch(ROOT_STENCIL)
    bar = scratch(ROOT_STENCIL)
    leads = scratch(RUN_NODES)
    lesser = scratch(RUN_NODES)
    for j in lanes(0, slots.shape[0] * ENTRIES):
        slots[j // ENTRIES, j % ENTRIES] = 0.0
    slot, end = 0, len(later) - BEFORE - 1
    for first in range(BEFORE, end, RUN):
        cells, i = min(RUN, end - first), -1
        for j in lanes(0, cells + 3):
            stop, go = remaining * gain[first - 1 + j], go_loss(stake, loss, later, first - 1 + j)
            leads[j], lesser[j] = _lead(stop, go), min(stop, go)
        while slot < slots.shape[0]:
            i = _next_in_doubt(leads, lesser, least, i + 1, cells)
            if i == cells:
                break
            cell, low, high, bend = first + i, leads[i + 1], leads[i + 2], _bend(leads, i)
            slope, single = high - low - bend, (low > 0) != (high > 0)
            room = slope * slope - 4 * bend * low
            pair = not single and room > 0 and bend * low > 0 and abs(slope + bend) < abs(bend)
            if not (single or pair):
                continue
            _fit(remaining, stake, gain, loss, later, cell, to_powers, advantage, bar)
            for kind in range(min(1 + pair, slots.shape[0] - slot)):
                sign = 1.0 - 2 * kind if pair else (1.0 if high > 0 else -1.0)
                place = -2 * low / (slope + sign * math.sqrt(abs(room)) + TINY)
                place = min(max(place, 0.0), 1.0)
                for _ in range(NEWTON_STEPS * single):
                    rate = _polynomial(advantage, place, True)
                    if sign * rate > 0:
                        place = min(max(place - _polynomial(advantage, place, False) / rate, 0.0), 1.0)
                slots[slot, SIGN], slots[slot, PLACE] = sign, cell + place
                slots[slot, BAR] = _polynomial(bar, place, False) - math.log(remaining)
                slots[slot, LOSS] = min(
                    go_loss(stake, loss, later, cell), go_loss(stake, loss, later, cell + 1)
                )
                slot += 1
