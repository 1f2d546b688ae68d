"""Items that rows of several batches add up to, and ratios. No later batch changes an earlier figure.

An item with the value y and the denominator d is the vector (1, y − r·d, d), where r is a rough ratio that
keeps products from cancelling. The sums of those products over any set of items give its moments.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oabench._data.batches import Outcomes
from oabench._data.moments import Moments
from oabench_backends.numerics.types import Floats


class Entry(NamedTuple):
    """The items that a batch touches, with a column for each one's vector. That of a new item was 0."""

    items: NDArray[np.intp]
    before: Floats
    after: Floats


class Ledger:
    def __init__(self, batches: Sequence[Outcomes], cap: float | None) -> None:
        model = next(filter(len, batches))
        units = [batch.units for batch in batches if batch.units is not None]
        self.batches = batches
        self.cap = math.inf if cap is None else cap
        # With counts, NumPy sorts, which is several times quicker here than its hash table.
        self.known = np.unique(np.concatenate(units), return_counts=True)[0] if units else None
        count = sum(map(len, batches)) if self.known is None else len(self.known)
        self.values, self.seen = np.zeros(count), np.zeros(count, bool)
        self.pers = np.zeros(count) if model.per is not None else np.ones(count)
        first = np.minimum(model.values, self.cap)
        self.rough = first.mean() if model.per is None else first.sum() / (model.per.sum() or math.inf)
        self.scale = 2.0 ** math.frexp(max(np.abs(batch.values).max(initial=0) for batch in batches))[1]

    def entries(self) -> Iterator[Entry]:
        """Enters each batch in turn."""
        start = 0
        for batch in self.batches:
            items = np.arange(start, start + len(batch))
            start += len(batch)
            if self.known is not None and batch.units is not None:
                items = self.known.searchsorted(batch.units)
            before = self._vectors(items)
            self.values[items] += batch.values
            self.seen[items] = True
            if batch.per is not None:
                self.pers[items] += batch.per
            yield Entry(items, before, self._vectors(items))

    def capped(self, items: NDArray[np.intp]) -> Floats:
        return np.minimum(self.values[items], self.cap)

    def moments(self, sums: Floats) -> Moments:
        """From 3 × 3 sums of products, with any further axes last. No denominator makes no items."""
        n, excess, denominator = sums[0]
        has_ratio = denominator > 0
        inverse = has_ratio / np.where(has_ratio, denominator, 1)
        shift = excess * inverse
        squares = sums[1, 1] - 2 * shift * sums[1, 2] + shift**2 * sums[2, 2]
        return Moments(
            np.rint(n * has_ratio).astype(int),
            (self.rough + self.scale * shift) * has_ratio,
            self.scale * np.sqrt(np.maximum(squares, 0)) * n * inverse,
        )

    def cohorts(self) -> Iterator[tuple[NDArray[np.intp], Moments]]:
        """After each batch, the cohorts that it changed and their moments. A cohort entered in one batch."""
        entered, sums = np.zeros(len(self.seen), np.intp), np.zeros((3, 3, len(self.batches)))
        for number, (items, before, after) in enumerate(self.entries()):
            entered[items[before[0] == 0]] = number
            changed, places = np.unique(entered[items], return_inverse=True)
            for row, column in zip(*np.triu_indices(3), strict=True):
                products = after[row] * after[column] - before[row] * before[column]
                sums[row, column, changed] += np.bincount(places, products)
            yield changed, self.moments(sums[..., changed])

    def _vectors(self, items: NDArray[np.intp]) -> Floats:
        seen, pers = self.seen[items], self.pers[items]
        return np.array([seen, seen * (self.capped(items) - self.rough * pers) / self.scale, seen * pers])
