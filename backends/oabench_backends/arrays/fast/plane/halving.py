"""Panels in s are halved until polynomials on them resolve some test functions, where the paths have mass."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from oabench_backends.arrays.fast.plane.reference import Reference, weigh
from oabench_backends.arrays.fast.plane.rows import DEGREE, NODES, Rows
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.errors import ToleranceError
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Flags, Floats, Indices

# A panel's error, in tails. The first pass is only compared with, and the second must be far better than it.
ROUGH, ALLOWED, TIGHTENING = 1000.0, 10.0, 10.0
MOST_HALVINGS = 45
MOST_PANELS = 1000  # at one stage. Each kink of a rule takes about ten.


@cache
def _to_legendre() -> Floats:
    return np.linalg.inv(legendre.legvander(NODES, DEGREE)).astype(np.float64)


class Spans(NamedTuple):
    """Panels of any stages, in order."""

    stage: Indices
    low: Floats
    high: Floats

    @classmethod
    def joined(cls, *parts: "Spans") -> "Spans":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def finest(cls, *meshes: "Spans") -> "Spans":
        """All came by halving the same panels, so of those with one start the shortest is wanted."""
        every = cls.joined(*meshes)
        stage, low, _ = every = every.some(np.lexsort(every[::-1]))
        return every.some(np.append(True, (stage[1:] != stage[:-1]) | (low[1:] != low[:-1])))

    def some(self, own: slice | Indices | Flags) -> "Spans":
        return Spans(self.stage[own], self.low[own], self.high[own])

    def at(self, k: int) -> slice:
        return slice(*self.stage.searchsorted([k, k + 1]))

    def halves(self) -> "Spans":
        edges = np.array([self.low, (self.low + self.high) / 2, self.high]).T
        return Spans(self.stage.repeat(2), edges[:, :2].ravel(), edges[:, 1:].ravel())

    def rows(self) -> Rows:
        return Rows.apart(self.low, self.high)


class Tested(NamedTuple):
    """`values` are by panel, node and test function."""

    spans: Spans
    values: Floats

    def of_stage(self, k: int) -> "Tested":
        own = self.spans.at(k)
        return Tested(self.spans.some(own), self.values[own])


class Halving:
    def __init__(self, schedule: Schedule, resolution: Resolution, reference: Reference) -> None:
        self._reference, self._dofs = reference, np.array(schedule.used) - 1.0
        single = np.array(schedule.packets) == 1
        self._single = single | np.roll(single, 1)
        refinement = resolution.refinement
        self._allowed = resolution.tail * (ALLOWED / TIGHTENING ** (refinement - 1) if refinement else ROUGH)

    def resolved(self, spans: Spans, tests: Callable[[Spans], Floats]) -> Tested:
        settled, found, counts = [], [], np.zeros(len(self._dofs))
        for halvings in range(MOST_HALVINGS + 1):
            values, is_divisible = tests(spans), spans.high - spans.low > 1e-13 * spans.high
            rough = (self._errors(spans, values) > self._allowed) & is_divisible & (halvings < MOST_HALVINGS)
            settled.append(spans.some(~rough))
            found.append(values[~rough])
            counts += np.bincount(spans.stage[rough], minlength=len(counts))
            if counts.max() > MOST_PANELS:
                raise ToleranceError(
                    "The rule changes too often with s. Smooth it, or ask for a looser tolerance."
                )
            if not rough.any():
                break
            spans = spans.some(rough).halves()
        spans = Spans.joined(*settled)
        order = np.lexsort((spans.low, spans.stage))
        return Tested(spans.some(order), np.concatenate(found)[order])

    def _errors(self, spans: Spans, values: Floats) -> Floats:
        """Against a smooth density, the error is the Legendre term of about twice the degree.

        Beside a batch of one packet there is no u to smooth the density, and the last term counts in full.
        """
        (stage, low, high), reference = spans, self._reference
        terms = np.abs(_to_legendre() @ values).sum(axis=2)
        middle, later, last = (terms[:, DEGREE - 5 :: 2] + terms[:, DEGREE - 4 :: 2]).T + 1e-300
        # A step near an end has terms that wave, and the last two may fall in a trough.
        last = np.maximum(last, later * np.minimum(later / middle, 1))
        errors = last * np.where(self._single[stage], 1, np.clip((last / middle) ** 2, 0.003, 1))
        states = np.concatenate([low, (low + high) / 2, high]), np.tile(self._dofs[stage], 3)
        mass = reference.mass(*states, weigh(reference.law, *states)[1]).reshape(3, -1).max(axis=0)
        sds = (np.sqrt(high) - np.sqrt(low)) / reference.sds[0]
        result: Floats = errors * np.minimum(mass / reference.shares.min(), 1) * np.minimum(sds, 1)
        return result
