"""Which items are compared with which, however the data come.

A stratum is a batch. With units it is those that entered in one batch, whose outcomes may grow later. Running
totals are one stratum for as long as the split stays, since their differences are no batches if outcomes
grow.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from oabench._data.batches import Batch, Outcomes
from oabench._data.ledger import Ledger
from oabench._data.moments import Moments
from oabench._decisions.control.contrast import Contrast, Terms, terms
from oabench._decisions.control.design import ControlDesign
from oabench_backends.numerics.types import Floats

ROUNDING = 0.15  # of a total's spread: 2% of its sum of squares
# The rows of a record: its batch, its stratum's first batch, and the moments of each arm.
BATCH, START, CHALLENGER, CONTROL = 0, 1, slice(2, 5), slice(5, 8)
COUNTS, MEANS, SPREADS = [2, 5], [3, 6], [4, 7]  # of both arms


@frozen(eq=False)
class Strata:
    """A column of `records` for each change to a stratum, in the order of the batches."""

    plan: ControlDesign
    records: Floats
    batches: int

    @classmethod
    def of(
        cls, plan: ControlDesign, records: Iterable[tuple[int, int, Moments, Moments]], batches: int
    ) -> Self:
        rows = [(batch, first, *new, *old) for batch, first, new, old in records]
        return cls(plan, np.array(rows, float).reshape(-1, 8).T, batches)

    @classmethod
    def by_entry(cls, plan: ControlDesign, arms: Sequence[Sequence[Batch]]) -> Self:
        count = len(arms[0])
        state, records = np.zeros((2, 3, count)), []
        for number, changes in enumerate(zip(*(_cohorts(arm, plan.cap) for arm in arms), strict=True)):
            for arm, (cohorts, moments) in zip(state, changes, strict=True):
                arm[:, cohorts] = moments
            changed = np.union1d(*(cohorts for cohorts, _ in changes))
            records.append(np.vstack([np.full(len(changed), number), changed, *state[..., changed]]))
        return cls(plan, np.hstack(records), count)

    def since(self, batch: int) -> Self:
        """Those that began with this batch or later."""
        return evolve(self, records=self.records[:, self.records[START] >= batch])

    def starts(self, count: int) -> NDArray[np.int64]:
        """The batches at which the strata of the first `count` records began."""
        return np.unique(self.records[START, :count]).astype(np.int64)

    def at(self, batch: int) -> Floats:
        """The latest record of each."""
        latest_first = self.records[:, self.records[BATCH] <= batch][:, ::-1]
        result: Floats = latest_first[:, np.unique(latest_first[START], return_index=True)[1]]
        return result

    def so_far(self, has_both_signs: Any = False) -> Contrast:
        """After each batch. A record takes the place of its stratum's last."""
        found = self._terms
        order = np.argsort(self.records[START], kind="stable")
        [follows] = np.nonzero(np.diff(self.records[START, order]) == 0)
        steps = found.copy()
        steps[:, order[follows + 1]] -= found[:, order[follows]]
        return Contrast(self.plan, Terms(*self._by_batch(steps).cumsum(axis=1)), self._scale, has_both_signs)

    def alone(self) -> Contrast:
        """For each batch, the stratum that began with it, as it was then."""
        begins = self.records[BATCH] == self.records[START]
        return Contrast(self.plan, Terms(*self._by_batch(self._terms * begins)), self._scale)

    @cached_property
    def _scale(self) -> float:
        """From the first items that are not all 0, so that no later batch changes an earlier figure."""
        sizes = abs(self.records[MEANS + SPREADS]).max(axis=0)
        return math.ldexp(1, math.frexp(next(filter(None, sizes), 1))[1])

    @cached_property
    def _terms(self) -> Floats:
        return terms(
            self.plan, Moments(*self.records[CHALLENGER]), Moments(*self.records[CONTROL]), self._scale
        )

    def _by_batch(self, columns: Floats) -> Floats:
        return np.array(
            [np.bincount(self.records[BATCH].astype(int), row, self.batches) for row in columns], float
        )


def _cohorts(batches: Sequence[Batch], cap: float | None) -> Iterable[tuple[Any, Moments]]:
    outcomes = [batch for batch in batches if isinstance(batch, Outcomes)]
    if any(map(len, outcomes)):
        return Ledger(outcomes, cap).cohorts()
    return [(np.zeros(0, int), Moments(*np.zeros((3, 0))))] * len(batches)


def stretches(
    totals: Sequence[tuple[Moments, Moments]], changes: Iterable[bool]
) -> Iterator[tuple[int, int, Moments, Moments]]:
    """Records of running totals, less those up to the last change of split."""
    first, base = 0, (Moments(), Moments())
    for number, (now, is_change) in enumerate(zip(totals, changes, strict=True)):
        if is_change:
            first, base = number, totals[number - 1]
        new, old = map(_since, now, base)
        yield number, first, new, old


def _since(total: Moments, base: Moments) -> Moments:
    """A few more items have a spread that is lost in the totals' rounding. Beyond that it stays negative."""
    rest = total.less(base)
    if -ROUNDING * total.spread < rest.spread < 0:
        is_zero = rest.spread >= -1e-6 * total.spread
        return rest._replace(spread=0.0 if is_zero else total.sd * math.sqrt(rest.n - 1))
    return rest
