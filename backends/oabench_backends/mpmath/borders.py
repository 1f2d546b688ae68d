"""Thresholds in x as functions of r = √q, to and from the floats that rules store."""

from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from attrs import astuple, frozen

from oabench_backends.model.boundaries import Cone, Curve, Level, Odds, Shrunk, Threshold
from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.calculus import Long, Map, roots, scan, split, zero
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.space import long
from oabench_backends.mpmath.tables import Table
from oabench_backends.numerics.panels import Panels

STORED_DEGREE = 10
STORED_TOLERANCE = 1e-10


@frozen
class Border:
    """A threshold, which is smooth between the edges of its table; its slope; and where it turns."""

    x: Table
    slope: Table
    turns: Sequence[Long]

    @classmethod
    def of(cls, x: Table) -> "Border":
        slope = x.derivative()
        return cls(x, slope, roots(slope, scan(x.edges, 8), mp.sqrt(mp.eps) * x.edges[-1]))

    def stored(self, tolerance: Long, unit: Long) -> Curve:
        """In floats, for a rule. The tolerance is per `unit` of x."""
        coarse = Table.of(self.x, self.x.edges, max(tolerance, STORED_TOLERANCE) * unit, unit, STORED_DEGREE)
        edges = tuple(sorted(set(map(float, coarse.edges))))
        nodes = list(map(mp.mpf, Panels(np.array(edges), STORED_DEGREE).nodes))
        return Curve(edges, STORED_DEGREE, tuple(float(self.x(r)) for r in nodes))


def read(boundary: Threshold) -> tuple[Map, list[Long]]:
    """The threshold that the stored decimals stand for, and its kinks."""
    match boundary:
        case Level():
            level = long(boundary.x)
            return lambda r: level, []
        case Cone():
            slope, *offsets = map(long, (boundary.slope, boundary.x_offset, boundary.q_offset))
            return lambda r: slope if mp.isinf(slope) else kernels.cone_threshold(r * r, slope, *offsets), []
        case Shrunk():
            return _read_shrunk(boundary), []
        case Curve():
            return _read_curve(boundary)
        case Odds():
            return _read_odds(boundary)


def _read_shrunk(shrunk: Shrunk) -> Map:
    level, start, power, t, least = map(long, astuple(shrunk))

    def factor(s: Long) -> Long:
        return (
            mp.sqrt(least**2 + (1 - least**2) * (1 + (start / s) ** power) ** (-1 / power))
            if s > 0
            else least
        )

    return lambda r: (
        level * zero(lambda f: f - factor(kernels.deviations(level * f, r * r, t)), mp.zero, mp.one, mp.eps)
    )


def _read_odds(odds: Odds) -> tuple[Map, list[Long]]:
    bar, kinks = _read_curve(Curve(odds.edges, odds.degree, odds.log_odds))
    atoms = [tuple(map(long, atom)) for atom in odds.mixture.atoms]
    t = long(odds.t)
    least = long(odds.least)

    def threshold(r: Long) -> Long:
        stakes = [a * w * mp.exp(kernels.log_scale_ratio(r * r, odds.n, b, atoms[0][1])) for a, b, w in atoms]
        level = min(max(bar(r), least), 0)

        def excess(x: Long) -> Long:
            terms = [
                each * mp.exp(kernels.log_tilt(x, t, a, b))
                for each, (a, b, _) in zip(stakes, atoms, strict=True)
            ]
            gain, harm = (mp.fsum(max(side * term, 0) for term in terms) for side in (1, -1))
            return mp.log(gain / harm) - level

        near = mp.mpf(float(odds.threshold(np.array(float(r * r)))))
        return mp.findroot(excess, (near, near + 1e-9 * (abs(near) + r * mp.sqrt(t) + t)), verify=False)

    return threshold, kinks


def _read_curve(curve: Curve) -> tuple[Map, list[Long]]:
    degree = curve.degree
    edges = list(map(long, curve.edges))
    x = list(map(long, curve.x))
    slopes = list(map(long, curve.slopes))
    # The inner Lobatto nodes are the zeros of a Jacobi polynomial.
    unit = [-1, *(mp.gauss_quadrature(degree - 1, "jacobi", 1, 1)[0] if degree > 1 else ()), 1]
    nodes = [*(a + (b - a) * (z + 1) / 2 for a, b in pairwise(edges) for z in unit[:-1]), edges[-1]]
    weights = [1 / mp.fprod(z - other for other in unit if other != z) for z in unit]

    def threshold(r: Long) -> Long:
        if not edges[0] < r < edges[-1]:
            end = 0 if r <= edges[0] else -1
            return x[end] + slopes[end] * (r * r - edges[end] ** 2)
        first = (bisect(edges, r) - 1) * degree
        gaps = [r - node for node in nodes[first : first + degree + 1]]
        if not all(gaps):
            return x[first + gaps.index(0)]
        terms = [weight / gap for weight, gap in zip(weights, gaps, strict=True)]
        return mp.fdot(terms, x[first : first + degree + 1]) / mp.fsum(terms)

    return threshold, edges


def tabulate(boundary: Threshold, low: Long, high: Long, tolerance: Long, unit: Long) -> Border:
    """A stored threshold, for r from `low` to `high`."""
    threshold, kinks = read(boundary)

    def finite(r: Long) -> Long:
        x = threshold(r)
        return x if mp.isfinite(x) else mp.sign(x) * 100 * high  # as good as infinite, since |x| ≤ r

    return Border.of(Table.of(finite, split(low, high, kinks), tolerance * unit, unit))
