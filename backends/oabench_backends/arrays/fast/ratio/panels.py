"""A function of w, as a Chebyshev series on each of some panels.

The panels widen geometrically away from a threshold, and close in on singularities. They are laid out on the
device, in an array of edges that ends in infinities, so a pass never waits to learn how many there are.

A batch takes w no further than √(w² + sd²). So a place p with |p| > sd is reached only from beyond
±√(p² − sd²), and a kink or a singularity at p leaves there a singularity whose order is higher by ½.
"""

import math
from functools import cache

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats1, Floats2, serial
from oabench_backends.numerics.types import Array, Floats

NODES = 16  # in a panel
FIRST_WIDTH = 6.0  # at fineness 1, in widths of the finest feature
WIDENING = 3.0  # at fineness 1, what a panel's width gains with its distance from the threshold
NARROWING = 0.25  # from one panel to the next, towards a singularity
HIDDEN = 1e4  # about how much less than its own size a singularity costs in the panel that ends at it
MOST_PANELS = 160  # at fineness 1
MOST_SINGULARITIES = 12  # the oldest, which are the mildest, give way

# A grading. Panels are graded from STRETCH·threshold − DROP up to TOP, and cover ±LIMIT. The step from the
# later stage has raised the order of its singularities by SMOOTHING.
LIMIT, FINEST, BROADEST, STRETCH, DROP, TOP, SMOOTHING = range(7)
PLAIN_GRADING = 0, 0, math.inf, 1, math.inf, math.inf, 0  # graded all the way, with no widest panel
# A crossing. Values are in units of exp(LOG_UNIT), and change over the distance SCALE at the threshold.
THRESHOLD, SCALE, LOG_UNIT, FUTURE_AT_0 = range(4)
# Singularities are triples, up to the first of weight 0: weight·(distance from place, away from 0)^order.
PLACE, ORDER, WEIGHT = range(3)


@cache
def chebyshev(count: int) -> tuple[Floats, Floats]:
    """Rising nodes in (−1, 1), and the matrix that takes a row of values there to coefficients."""
    angles = np.pi * (np.arange(count, 0, -1) - 0.5) / count
    transform = np.cos(np.outer(angles, np.arange(count))) * (2 / count)
    transform[:, 0] /= 2
    return np.cos(angles), transform


def series(coefficients: Floats1, count: int, x: float) -> float:
    """By Clenshaw's recurrence. Outside a loop, x and each coefficient may be arrays."""
    twice, later, last = 2 * x, 0.0, 0.0
    for degree in range(count - 1, 0, -1):
        later, last = coefficients[degree] - last + twice * later, later
    return coefficients[0] - last + x * later  # type: ignore[no-any-return]


def panel_at(edges: Floats1, w: float) -> int:
    panel = 0
    while edges[panel + 1] < w and edges[panel + 2] < math.inf:
        panel += 1
    return panel


def value_at(edges: Floats1, coefficients: Floats2, w: float) -> float:
    """Beyond the panels, the last value holds."""
    panel = panel_at(edges, w)
    low, high = edges[panel], edges[panel + 1]
    return series(
        coefficients[panel], NODES, min(max((2 * w - low - high) / (high - low + 1e-300), -1.0), 1.0)
    )


def used(arithmetic: Arithmetic, edges: Array) -> Array:
    return edges[: int(arithmetic.xp.count_nonzero(edges < math.inf))]


def nodes_of(edges: Array, nodes: Array) -> Array:
    return edges[..., :-1, None] + (edges[..., 1:] - edges[..., :-1])[..., None] * ((nodes + 1) / 2)


def places_in(arithmetic: Arithmetic, edges: Array, w: Array, middles: Array) -> tuple[Array, Array]:
    """The panel of each of `middles`, and the places in it of the same column of `w`."""
    xp = arithmetic.xp
    panel = xp.searchsorted(edges[1:-1], middles)
    centres = (edges[1:] + edges[:-1]) / 2
    scales = 2 / (edges[1:] - edges[:-1] + 1e-300)
    return panel, xp.minimum(xp.maximum((w - xp.take(centres, panel)) * xp.take(scales, panel), -1.0), 1.0)


def values_in(arithmetic: Arithmetic, coefficients: Array, panel: Array, places: Array) -> Array:
    columns = arithmetic.xp.take(coefficients[: int(arithmetic.xp.max(panel)) + 1, :].T, panel, axis=1)
    return series([columns[degree, :] for degree in range(NODES)], NODES, places)


def capacity(resolution: Resolution) -> int:
    return math.ceil(MOST_PANELS * resolution.fineness)


def negligible(resolution: Resolution) -> float:
    """The size of a singularity that needs no panel of its own."""
    return HIDDEN * resolution.tail / resolution.fineness**4


def _layers(order: float, weight: float, least: float) -> int:
    """How many ever narrower panels hide a singularity."""
    return math.floor(math.log(max(weight / least, 1.0)) / ((order + 1) * -math.log(NARROWING)))


def _insert(edges: Floats1, count: int, edge: float) -> int:
    """Gives the new count. An edge that is outside, or there already, or finds no room, is left out."""
    at = count
    while at > 0 and edges[at - 1] > edge:
        at -= 1
    if at == 0 or at == count or edges[at - 1] == edge or count + 1 == len(edges):
        return count
    for moved in range(count, at, -1):
        edges[moved] = edges[moved - 1]
    edges[at] = edge
    return count + 1


@serial
def lay_out(
    _: int,
    fineness: float,
    least: float,
    grading: Floats1,
    crossing: Floats1,
    singularities: Floats1,
    edges: Floats1,
) -> None:
    limit, finest = grading[LIMIT], min(grading[FINEST], crossing[SCALE])
    centre = min(max(crossing[THRESHOLD], -limit), limit)
    broadest = min(grading[BROADEST], 2 * limit)
    edges[0], edges[1] = -limit, limit
    count = _insert(edges, 2, centre)
    for side in range(-1, 2, 2):
        end = min(grading[TOP], limit) if side > 0 else max(centre * grading[STRETCH] - grading[DROP], -limit)
        distance = 0.0
        while distance < side * (end - centre) and count + 1 < len(edges):
            distance += min(FIRST_WIDTH * finest + WIDENING * distance, broadest) / fineness
            count = _insert(edges, count, centre + side * distance)
    for at in range(0, len(singularities), 3):
        if singularities[at + WEIGHT] == 0:
            break
        place = singularities[at + PLACE]
        width = FIRST_WIDTH * finest / 2
        layers = _layers(singularities[at + ORDER] + grading[SMOOTHING], singularities[at + WEIGHT], least)
        room = limit - abs(place)
        outwards = math.copysign(1.0, place)
        if room > 0 and layers > 0:
            count = _insert(edges, count, place)
            for layer in range(1, layers):
                count = _insert(edges, count, place + outwards * min(width, room) * NARROWING**layer)
            while room < width:  # near the limit, features shrink with the room that is left
                count = _insert(edges, count, place - outwards * room)
                room /= NARROWING
    for unused in range(count, len(edges)):
        edges[unused] = math.inf


@serial
def carry_singularities(
    _: int,
    sd: float,
    dof: float,
    order: float,
    least: float,
    grading: Floats1,
    crossing: Floats1,
    later: Floats1,
    out: Floats1,
) -> None:
    """What the mean's step leaves of a stage's singularities, and of one of this `order` at its threshold."""
    count, threshold = 0, crossing[THRESHOLD]
    for at in range(-3, len(later), 3):
        place, power = threshold, order
        weight = 1.0 if abs(threshold) < grading[LIMIT] else 0.0
        if at >= 0:
            if later[at + WEIGHT] == 0:
                break
            place = later[at + PLACE]
            power = later[at + ORDER] + grading[SMOOTHING]
            weight = later[at + WEIGHT] if place > threshold else 0.0
        if abs(place) > sd and weight > 0 and count < len(out):
            cosine = math.sqrt(1 - (sd / place) ** 2)
            weight *= cosine ** (dof - 1)
            if _layers(power + 0.5, weight, least) > 0:
                out[count + PLACE] = place * cosine
                out[count + ORDER] = power + 0.5
                out[count + WEIGHT] = weight
                count += 3
    for unused in range(count, len(out)):
        out[unused] = 0.0
