"""Continuous piecewise polynomials, given by their values at Gauss–Lobatto nodes."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from oabench_backends.numerics.types import Floats, Indices


@cache
def gauss(count: int) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@cache
def lobatto(degree: int) -> tuple[Floats, Floats]:
    """The nodes on [−1, 1], and the matrix that takes values there to coefficients of powers."""
    inner = legendre.Legendre.basis(degree).deriv().roots().real
    nodes = np.concatenate([[-1.0], inner, [1.0]])
    return nodes, np.linalg.inv(np.vander(nodes, increasing=True)).astype(np.float64)


def powers(base: Floats, degree: int, factor: Floats | float = 1.0) -> Floats:
    """`factor` times the powers 0 to `degree` of `base`, along a new first axis."""
    table = np.empty((degree + 1, *base.shape))
    table[0] = factor
    for power in range(degree):
        np.multiply(table[power], base, out=table[power + 1, ...])
    return table


@cache
def _fine_rule(degree: int) -> tuple[Floats, Floats]:
    nodes, weights = gauss(2 * degree + 4)
    places = 2 * nodes - 1
    return places, (2 * weights * powers(places, degree)).T @ lobatto(degree)[1]


class Panels:
    """Polynomials of one degree between `edges`. Beyond the edges they keep their last value."""

    def __init__(self, edges: Floats, degree: int) -> None:
        self.edges, self.degree = edges, degree
        self.centres, self.radii = (edges[1:] + edges[:-1]) / 2, (edges[1:] - edges[:-1]) / 2
        unit_nodes, self.to_powers = lobatto(degree)
        inner = self.centres[:, None] + self.radii[:, None] * unit_nodes[:-1]
        self.nodes = np.concatenate([inner.ravel(), edges[-1:]])
        self.nodes[::degree] = edges

    def integrals(self, density: Callable[[Floats], Floats]) -> Floats:
        """The integral of `density` against each node's basis function."""
        places, weighted_basis = _fine_rule(self.degree)
        radii = self.radii[:, None]
        parts = (density(self.centres[:, None] + radii * places) * radii) @ weighted_basis
        total = np.append(parts[:, :-1], 0.0)
        total[self.degree :: self.degree] += parts[:, -1]
        return total

    def locate(self, points: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Each point's panel, and its place there on [−1, 1]."""
        panel = self.edges[1:-1].searchsorted(points)
        place = np.minimum(np.maximum((points - self.centres[panel]) / self.radii[panel], -1), 1)
        return panel, place

    def coefficients(self, values: Floats) -> Floats:
        """One column of coefficients of powers for each panel."""
        nodes = np.arange(self.degree + 1)[:, None] + self.degree * np.arange(len(self.radii))
        result: Floats = self.to_powers @ values[nodes]
        return result

    def interpolant(self, values: Floats) -> Callable[[Floats], Floats]:
        return partial(self._evaluate, self.coefficients(values))

    def _evaluate(self, coefficients: Floats, points: Floats) -> Floats:
        return evaluated(coefficients, *self.locate(points))


def evaluated(coefficients: Floats, panel: Indices | slice, place: Floats) -> Floats:
    """Polynomials, a column of `coefficients` for each panel, at places from −1 to 1."""
    result = np.zeros(np.shape(place))
    for row in coefficients[::-1]:
        result *= place
        result += row[panel]
    return result
