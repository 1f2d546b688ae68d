"""Functions of one variable, tabulated as piecewise Chebyshev series.

Tables are read in the innermost loops, so they compute in fixed point, on integers.
"""

from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import ceil
from operator import mul
from typing import Any, Self

from attrs import evolve, frozen

from oabench_backends.mpmath.calculus import Long, Map, digits_of
from oabench_backends.mpmath.context import mp
from oabench_backends.progress import tracked

ROUNDING = 1 << 16  # in the last place of a coefficient; no panel can do better
SPARE_BITS = 32  # for places in panels far narrower than their table


@lru_cache(maxsize=64)
def _chebyshev(degree: int, context: Any) -> tuple[list[Long], list[list[int]]]:
    """The extrema on [−1, 1], and the matrix that takes values there to coefficients, highest first."""
    cosines = [mp.cospi(mp.mpf(i) / degree) for i in range(2 * degree)]
    halves, bits = [2, *[1] * (degree - 1), 2], context.prec
    matrix = [
        [(2 * cosines[i * j % (2 * degree)] / (degree * a * b)).to_fixed(bits) for j, b in enumerate(halves)]
        for i, a in enumerate(halves)
    ]
    return cosines[: degree + 1], matrix[::-1]


@frozen
class Series:
    """Σ cₙTₙ on [−1, 1], where the cₙ are `terms`, highest first, times 2**−shift."""

    terms: list[int]
    shift: int

    @classmethod
    def through(cls, f: Map, low: Long, high: Long, degree: int) -> Self:
        nodes, matrix = _chebyshev(degree, mp.context)
        values = [mp.convert(f((low * (1 - node) + high * (1 + node)) / 2)) for node in nodes]
        shift = mp.prec - mp.mag(max(map(abs, values)) or 1)
        fixed = [value.to_fixed(shift) for value in values]
        return cls([int(sum(map(mul, row, fixed))) >> mp.prec for row in matrix], shift)

    @property
    def tail(self) -> Long:
        return mp.ldexp(max(sum(map(abs, self.terms[:3])) - ROUNDING, 0), -self.shift)

    def trimmed(self, tolerance: Long) -> Self:
        """Without its negligible terms. They move to T₀ and T₁, so that neighbours still meet exactly."""
        limit, terms = tolerance.to_fixed(self.shift), self.terms.copy()
        while len(terms) > 2 and abs(terms[0]) <= limit:
            dropped = terms.pop(0)
            terms[-1 - len(terms) % 2] += dropped
        return evolve(self, terms=terms)

    def times(self, factor: Long) -> Self:
        size = mp.mag(factor)
        fixed = int(factor.to_fixed(mp.prec - size))
        return evolve(self, terms=[term * fixed >> mp.prec for term in self.terms], shift=self.shift - size)

    def derivative(self) -> Self:
        terms = [0, 0]
        for degree, term in zip(range(len(self.terms) - 1, 0, -1), self.terms, strict=False):
            terms.append(terms[-2] + 2 * degree * term)
        return evolve(self, terms=[*terms[2:-1], terms[-1] // 2])

    def integral(self, start: Long) -> Self:
        """From the value `start` at −1."""
        padded, top = [0, 0, *self.terms[:-1], 2 * self.terms[-1]], len(self.terms)
        terms = [(padded[i + 2] - padded[i]) // (2 * (top - i)) for i in range(top)]
        at_start = sum(term * (-1) ** (top - i) for i, term in enumerate(terms))
        return evolve(self, terms=[*terms, int(start.to_fixed(self.shift)) - at_start])


class Table:
    def __init__(self, edges: list[Long], panels: list[Series]) -> None:
        self.edges, self.panels = edges, panels
        self._bits = mp.prec
        self._shift = mp.prec + SPARE_BITS - mp.mag(max(map(abs, edges)) or 1)
        self._edges = [int(edge.to_fixed(self._shift)) for edge in edges]

    @classmethod
    def of(cls, f: Map, edges: Sequence[Long], tolerance: Long, unit: Long, degree: int = 0) -> Self:
        """f from the first edge to the last. Panels are halved until they are within the tolerance.

        One narrower than `unit` weighs less in an integral, and may be off by that much more. This also ends
        the halving at a singularity, or on noise.
        """
        degree = degree or ceil(1.7 * digits_of(tolerance)) + 6
        kept, panels = [edges[0]], []
        for ends in tracked(list(pairwise(edges)), "Panels"):
            pending = [ends]
            while pending:
                low, high = pending.pop()
                panel = Series.through(f, low, high, degree)
                if panel.tail * min(1, (high - low) / unit) <= tolerance:
                    kept.append(high)
                    panels.append(panel.trimmed(tolerance / 100))
                else:
                    pending += [((low + high) / 2, high), (low, (low + high) / 2)]
        return cls(kept, panels)

    def __call__(self, x: Long) -> Long:
        """Clenshaw's recurrence."""
        fixed, bits = int(x.to_fixed(self._shift)), self._bits
        index = bisect(self._edges, fixed, 1, len(self.panels))
        low = self._edges[index - 1]
        high = self._edges[index]
        panel = self.panels[index - 1]
        twice = (2 * fixed - low - high << bits + 1) // (high - low)
        last = before = 0
        for term in panel.terms:
            last, before = term + (twice * last >> bits) - before, last
        return mp.mpf((last - (twice * before >> bits + 1), -panel.shift))

    def times(self, factor: Long) -> "Table":
        return Table(self.edges, [panel.times(factor) for panel in self.panels])

    def derivative(self) -> "Table":
        pieces = zip(self.panels, pairwise(self.edges), strict=True)
        return Table(self.edges, [panel.derivative().times(2 / (b - a)) for panel, (a, b) in pieces])

    def integral(self) -> "Table":
        """From the first edge."""
        panels, total = [], mp.zero
        for panel, (a, b) in zip(self.panels, pairwise(self.edges), strict=True):
            panels.append(panel.times((b - a) / 2).integral(total))
            total = mp.ldexp(sum(panels[-1].terms), -panels[-1].shift)
        return Table(self.edges, panels)
