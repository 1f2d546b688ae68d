"""The rule on a grid: along each of some curves of constant q, the last change from stopping to going on."""

import math

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array

THRESHOLD, STOPS, GOES_ON = range(3)  # the rows of a crossing; the last two say whether any node does


def _find_crossings(
    arithmetic: Arithmetic,
    t: float,
    s_step: float,
    roots: Array,
    x: Array,
    stop: Array,
    go: Array,
    out: Array,
) -> None:
    xp, (along, across) = arithmetic.xp, stop.shape
    flat = xp.reshape((stop - go) / (stop + go + 1e-300), (-1,))
    nodes = xp.arange(across, device=arithmetic.device)
    place = xp.clip(arithmetic.kernels.deviations(x, roots[:, None] ** 2, t) / s_step - 0.5, 0.0, along - 1.0)
    below, above = (
        xp.reshape(xp.take(flat, xp.reshape(xp.astype(row, xp.int64) * across + nodes, (-1,))), place.shape)
        for row in (xp.floor(place), xp.ceil(place))
    )
    edges = roots * math.sqrt(t)
    leads = xp.where(xp.abs(x) <= edges[:, None], below + (place - xp.floor(place)) * (above - below), 0.0)
    last = xp.max(xp.where(leads < 0, nodes, -1), axis=1)
    after = xp.min(xp.where((leads > 0) & (nodes > last[:, None]), nodes, across), axis=1)
    ends = xp.stack([xp.maximum(last, 0), xp.minimum(after, across - 1)], axis=1)
    lead = xp.take_along_axis(leads, ends, axis=1)
    left = xp.take(x, ends[:, 0])
    right = xp.take(x, ends[:, 1])
    between = left + (right - left) * -lead[:, 0] / xp.maximum(lead[:, 1] - lead[:, 0], 1e-300)
    out[THRESHOLD, :] = xp.where(last < 0, -edges, xp.where(after == across, edges, between))
    out[STOPS, :], out[GOES_ON, :] = (
        xp.astype(xp.any(side, axis=1), xp.float64) for side in (leads < 0, leads > 0)
    )


def _lead(t: float, s_step: float, root: float, x: Floats1, stop: Floats2, go: Floats2, i: int) -> float:
    """By how much going on is better at node i, from −1 to 1. It is 0 where there is no such state."""
    if abs(x[i]) > root * math.sqrt(t):
        return 0.0
    place = min(max(kernels.deviations(x[i], root**2, t) / s_step - 0.5, 0.0), stop.shape[0] - 1.0)
    low, high = math.floor(place), math.ceil(place)
    below = (stop[low, i] - go[low, i]) / (stop[low, i] + go[low, i] + 1e-300)
    above = (stop[high, i] - go[high, i]) / (stop[high, i] + go[high, i] + 1e-300)
    return float(below + (place - low) * (above - below))


@primitive(_find_crossings)
def find_crossings(
    knot: int, t: float, s_step: float, roots: Floats1, x: Floats1, stop: Floats2, go: Floats2, out: Floats2
) -> None:
    """At q = `roots`². Where the action never changes, the threshold is at an end of those states."""
    root, last, first, after = roots[knot], -1, len(x), len(x)
    for i in lanes(0, len(x)):
        lead = _lead(t, s_step, root, x, stop, go, i)
        last = max(last, i if lead < 0 else -1)
        first = min(first, i if lead > 0 else len(x))
    for i in lanes(last + 1, len(x)):
        after = min(after, i if _lead(t, s_step, root, x, stop, go, i) > 0 else len(x))
    threshold = root * math.sqrt(t) * (-1 if last < 0 else 1)
    if last >= 0 and after < len(x):
        below, above = _lead(t, s_step, root, x, stop, go, last), _lead(t, s_step, root, x, stop, go, after)
        threshold = x[last] + (x[after] - x[last]) * below / (below - above)
    out[THRESHOLD, knot] = threshold
    out[STOPS, knot] = 1.0 if last >= 0 else 0.0
    out[GOES_ON, knot] = 1.0 if first < len(x) else 0.0
