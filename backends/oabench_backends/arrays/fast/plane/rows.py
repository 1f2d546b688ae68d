"""The nodes in s: polynomials on panels, by their values at Gauss–Lobatto nodes.

Neighbouring panels share a node unless they are set apart. A constant panel has one node.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from oabench_backends.numerics.panels import lobatto
from oabench_backends.numerics.types import Floats, Indices

DEGREE = 8
NODES, TO_POWERS = lobatto(DEGREE)
# The columns of `Rows.panels`.
LOW, HIGH, FIRST, LAST = range(4)


@frozen(eq=False)
class Rows:
    """Beyond the panels of a stage, values stay as they are at its ends."""

    panels: Floats  # a line for each: its ends, and its first and last rows
    s: Floats

    @classmethod
    def of(cls, lows: Floats, highs: Floats, apart: Indices, constant_at: Floats) -> Self:
        """`apart` panels share no node with the one before. `constant_at` is NaN for a polynomial."""
        varies = np.isnan(constant_at)
        unshared = ~varies
        unshared[1:] |= ~varies[:-1]
        unshared[apart] = True
        last = (DEGREE * varies + unshared).cumsum() - 1
        first = last - DEGREE * varies
        s = np.empty(last[-1] + 1)
        s[first[varies, None] + np.arange(DEGREE + 1)] = panel_nodes(lows[varies], highs[varies])
        s[first[~varies]] = constant_at[~varies]
        return cls(np.array([lows, highs, first, last]).T.copy(), s)

    @cached_property
    def panel(self) -> Indices:
        """The first that has each row."""
        starts = np.zeros(len(self.s), np.intp)
        starts[self.panels[:-1, LAST].astype(np.intp) + 1] = 1
        return starts.cumsum()

    @classmethod
    def apart(cls, lows: Floats, highs: Floats) -> Self:
        first = (DEGREE + 1.0) * np.arange(len(lows))
        return cls(np.column_stack([lows, highs, first, first + DEGREE]), panel_nodes(lows, highs).ravel())


class Runs(NamedTuple):
    """Each is the panels from `start` up to `end`, which have the rows from `top` up to `bottom`."""

    start: Indices
    end: Indices
    top: Indices
    bottom: Indices

    @classmethod
    def of(cls, rows: Rows, start: Indices, end: Indices) -> "Runs":
        top, last = rows.panels[start, FIRST], rows.panels[end - 1, LAST]
        return cls(start, end, top.astype(np.intp), last.astype(np.intp) + 1)

    @property
    def heights(self) -> Indices:
        return self.bottom - self.top

    def some(self, own: Indices | slice) -> "Runs":
        return Runs(self.start[own], self.end[own], self.top[own], self.bottom[own])


def panel_nodes(lows: Floats, highs: Floats) -> Floats:
    """In a form that gives the ends exactly, so that the rows of a stage never fall."""
    result: Floats = lows[:, None] * ((1 - NODES) / 2) + highs[:, None] * ((1 + NODES) / 2)
    return result


def parts(counts: Indices) -> tuple[Indices, Indices]:
    """For stretches that are cut into `counts` panels: each panel's stretch, and its number within that."""
    stretch = np.arange(len(counts)).repeat(counts)
    return stretch, np.arange(len(stretch)) - (counts.cumsum() - counts)[stretch]


def bounds(*labels: NDArray[Any]) -> Indices:
    """Where each run starts in which all the labels stay the same, and then their length."""
    changes = np.zeros(len(labels[0]) + 1, bool)
    changes[0] = changes[-1] = len(labels[0]) > 0
    for own in labels:
        changes[1:-1] |= own[1:] != own[:-1]
    return changes.nonzero()[0]


def places(panels: Floats, panel: Indices, s: Floats) -> Floats:
    """Of each s in its panel, from −1 to 1."""
    low, high = panels[:, LOW].take(panel), panels[:, HIGH].take(panel)
    place: Floats = (2 * s - (low + high)) / (high - low)
    return place.clip(-1.0, 1.0, out=place)


def matrix(panels: Floats, panel: Indices, sums: Floats, starts: Indices, shape: tuple[int, ...]) -> Floats:
    """The matrix that takes values at the rows to weighted sums, from their `sums` of powers in each panel.

    Each adds to the line whose entry for row 0 would be at one of `starts`, were the matrix flat.
    """
    first, last = panels[panel, FIRST:].T.astype(np.intp) + starts
    cells = np.minimum(first + np.arange(DEGREE + 1)[:, None], last)
    weights = TO_POWERS.T @ sums
    return (
        np.bincount(cells.ravel(), weights.ravel(), math.prod(shape)).reshape(shape).astype(float, copy=False)
    )
