"""A dear, smooth function at many points, from Chebyshev interpolants on boxes that hold them."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from oabench_backends.numerics.types import Floats

NODES = 17  # along each axis of a box


def at_points(function: Callable[[Floats], Floats], points: Floats, tolerance: float) -> tuple[Floats, float]:
    """`function` maps rows of coordinates to rows of values, with errors well below the `tolerance`.

    A box is halved until its last coefficients are within that, or until it has so few points that they are
    cheaper than its nodes. The second result is the largest error that interpolation added.
    """
    low, high = (points.min(axis=0), points.max(axis=0))
    unit = chebpts2(NODES)
    axes = np.flatnonzero(low < high)
    if len(points) <= 2 * NODES ** len(axes):
        return function(points), 0.0
    places = (2 * points - low - high)[:, axes] / (high - low)[axes]
    nodes = np.tile(low, (NODES ** len(axes), 1))
    grid = np.reshape(np.meshgrid(*[unit + 1] * len(axes), indexing="ij"), (len(axes), -1)).T / 2
    nodes[:, axes] += (high - low)[axes] * grid
    transform = reduce(np.kron, [np.linalg.inv(chebvander(unit, NODES - 1))] * len(axes))
    coefficients = (transform @ function(nodes)).reshape(*[NODES] * len(axes), -1)
    tails = [
        float(np.abs(coefficients.take([-2, -1], axis)).sum(tuple(range(len(axes)))).max())
        for axis in range(len(axes))
    ]
    if (error := 2 * sum(tails)) <= tolerance:
        values = np.tensordot(chebvander(places[:, 0], NODES - 1), coefficients, 1)
        for place in places.T[1:]:
            values = np.einsum("pi,pi...->p...", chebvander(place, NODES - 1), values)
        return values, error
    below = places[:, np.argmax(tails)] < 0
    values = np.empty((len(points), coefficients.shape[-1]))
    (values[below], one), (values[~below], other) = (
        at_points(function, points[half], tolerance) for half in (below, ~below)
    )
    return values, max(one, other)
