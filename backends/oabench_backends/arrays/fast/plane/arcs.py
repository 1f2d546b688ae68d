"""Arcs of a curve z(r), along each of which s = r² − z² only rises or only falls, and where they meet a row.

An arc is a part of a panel, on which r is linear and z a polynomial in the place from −1 to 1.
"""

import numpy as np

from oabench_backends.arrays.primitives import Floats1, Floats2, Ints1, on_host, primitive
from oabench_backends.numerics.panels import evaluated
from oabench_backends.numerics.roots import bracketed_roots
from oabench_backends.numerics.types import Floats, Indices

# The columns of a table of arcs. The first two pairs are for their two ends; the last are z's coefficients.
PLACE, S, CENTRE, RADIUS, POWERS = 0, 2, 4, 5, 6
MOST_STEPS = 60
LAST_STEP = 1e-13


def r_and_z(arcs: Floats, places: Floats) -> tuple[Floats, Floats]:
    return arcs[:, CENTRE] + arcs[:, RADIUS] * places, evaluated(arcs.T[POWERS:], slice(None), places)


def deviations(r: Floats, z: Floats) -> Floats:
    return (r - z) * (r + z)


def half_slopes(arcs: Floats, places: Floats) -> Floats:
    """Of s, along the place."""
    r, z = r_and_z(arcs, places)
    orders = np.arange(arcs.shape[1] - POWERS)
    slope = np.vecdot(arcs[:, POWERS + 1 :] * orders[1:], places[:, None] ** orders[:-1])
    result: Floats = r * arcs[:, RADIUS] - z * slope
    return result


@on_host
def _meeting_arrays(table: Floats, arc: Indices, s: Floats, out: Floats) -> None:
    arcs = table[arc]
    start, end, before, after = arcs.T[:CENTRE]
    places = bracketed_roots(
        lambda which, at: deviations(*r_and_z(arcs[which], at)) - s[which],
        (start, end),
        (before - s, after - s),
        LAST_STEP,
    )
    out[...] = r_and_z(arcs, places)[1]


@primitive(_meeting_arrays)
def meet_rows(root: int, table: Floats2, arc: Ints1, s: Floats1, out: Floats1) -> None:
    """z where each numbered `arc` has that `s`, by Newton's method within a bracket."""
    own = table[arc[root]]
    low, high, rise = own[PLACE], own[PLACE + 1], own[S + 1] - own[S]
    place, z = low + (high - low) * (s[root] - own[S]) / rise, 0.0
    for _ in range(MOST_STEPS):
        z, slope = 0.0, 0.0
        for i in range(own.shape[0] - POWERS):
            z, slope = z * place + own[own.shape[0] - 1 - i], slope * place + z
        r = own[CENTRE] + own[RADIUS] * place
        excess = (r - z) * (r + z) - s[root]
        if excess * rise > 0:
            high = place
        else:
            low = place
        moved = place - excess / (2 * (r * own[RADIUS] - z * slope) + 1e-300)
        if min(abs(moved - place), high - low) < LAST_STEP:
            break
        place = moved if low < moved < high else (low + high) / 2
    out[root] = z
