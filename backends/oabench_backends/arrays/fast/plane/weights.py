"""Weights on a lattice that integrate over the states that go on, a line for each row.

They change only near the rule's boundary, which is a small part of a long lattice. Only that part is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oabench_backends.numerics.types import Floats, Indices


class Weights(NamedTuple):
    """`core` begins at the node `start`. Beyond its ends, each line stays level."""

    start: int
    core: Floats

    @classmethod
    def trimmed(cls, lines: Floats) -> "Weights":
        (changes,) = np.nonzero((np.abs(np.diff(lines)) > 1e-14).any(axis=0))
        start, end = (int(changes[0]), int(changes[-1]) + 2) if len(changes) else (0, 1)
        return cls(start, lines[:, start:end].copy())

    @classmethod
    def rising(cls, first: Floats, row: Indices, nodes: Indices, rises: Floats, size: int) -> "Weights":
        """Lines that begin at `first` and rise at `nodes`, which are from 0 to the lattice's `size`."""
        start = max(int(nodes.min(initial=size)) - 1, 0)
        width = int(nodes.max(initial=start)) + 1 - start
        cells = row[:, None] * width + nodes - start
        table = np.bincount(cells.ravel(), rises.ravel(), len(first) * width).reshape(-1, width)
        return cls(start, np.cumsum(table[:, : size - start], axis=1) + first[:, None])

    @staticmethod
    def span(parts: Sequence["Weights"]) -> range:
        return range(min(part.start for part in parts), max(part.end for part in parts))

    @classmethod
    def stacked(cls, parts: Sequence["Weights"]) -> "Weights":
        span = cls.span(parts)
        nodes = np.arange(span.start, span.stop)
        lines = [part.core.take(nodes - part.start, axis=1, mode="clip") for part in parts]
        return cls(span.start, np.concatenate(lines))

    @property
    def end(self) -> int:
        return self.start + len(self.core.T)

    def split(self, height: int) -> list["Weights"]:
        return [Weights(self.start, lines) for lines in self.core.reshape(-1, height, self.core.shape[1])]

    def integrals(self, functions: Floats) -> Floats:
        """`functions` have a line for each node."""
        folded = np.add.reduceat(functions, np.append(0, np.arange(self.start + 1, self.end)))
        result: Floats = self.core @ folded
        return result
