"""Both arms' batches, worked up to all that is known after each. Batches are numbered from 0 here."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from attrs import frozen

from oabench._data.arms import Arms
from oabench._data.batches import Batch, Outcomes
from oabench._data.moments import Moments
from oabench._data.tallies import Tally, tallies
from oabench._decisions.control.allocation import Allocation, allocations, changes_of_split
from oabench._decisions.control.contrast import Contrast
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.control.strata import SPREADS, Strata, stretches
from oabench._decisions.decision import is_blank
from oabench._errors import InputError

_NOTHING = Outcomes(values=np.empty(0), source="")


@frozen(eq=False)
class Trial:
    plan: ControlDesign
    arms: Arms
    cumulative: bool

    def __len__(self) -> int:
        return len(self.arms.challenger)

    @cached_property
    def batches(self) -> tuple[list[Batch], list[Batch]]:
        """Values that stand in for all of a control's would speak for the challenger, and are left out."""
        control = [_NOTHING if is_blank(part.batch) else part.batch for part in self.arms.control]
        return [part.batch for part in self.arms.challenger], control

    @cached_property
    def tallies(self) -> tuple[list[Tally], list[Tally]]:
        plan = self.plan
        new, old = (tallies(arm, plan.cap, plan.kind == "binary", self.cumulative) for arm in self.batches)
        return new, old

    @cached_property
    def has_both(self) -> list[bool]:
        return [bool(new.batch.n and old.batch.n) for new, old in zip(*self.tallies, strict=True)]

    @cached_property
    def totals(self) -> list[tuple[Moments, Moments]]:
        """Running totals of different days do not compare, so a day that lacks one changes neither."""
        found = [(Moments(), Moments())]
        for has_both, new, old in zip(self.has_both, *self.tallies, strict=True):
            found.append((new.so_far, old.so_far) if has_both or not self.cumulative else found[-1])
        return found[1:]

    @cached_property
    def allocations(self) -> list[Allocation]:
        return list(allocations(self.plan, [(new.n, old.n) for new, old in self.totals]))

    @cached_property
    def units(self) -> list[list[np.ndarray]]:
        """For each arm, those of each batch that has any."""
        return [
            [batch.units for batch in arm if isinstance(batch, Outcomes) and batch.units is not None]
            for arm in self.batches
        ]

    @property
    def shared_units(self) -> int:
        """How many have rows in both arms."""
        if not all(self.units):
            return 0
        new, old = (np.unique_counts(np.hstack(arm)).values for arm in self.units)
        return len(np.intersect1d(new, old, assume_unique=True))

    @cached_property
    def strata(self) -> Strata:
        if self.cumulative:
            records = stretches(self.totals, changes_of_split(self.allocations))
            return Strata.of(self.plan, records, len(self))
        if any(self.units):
            arms = zip(self.tallies, self.units, strict=True)
            if any(ends[-1].so_far.n and not units for ends, units in arms):
                raise InputError("Read both arms the same way: with the same unit, and neither as a summary.")
            return Strata.by_entry(self.plan, self.batches)
        pairs = enumerate(zip(*self.tallies, strict=True))
        return Strata.of(self.plan, ((k, k, new.batch, old.batch) for k, (new, old) in pairs), len(self))

    @cached_property
    def has_both_signs(self) -> list[bool]:
        ends = [[0, *(item.value for item in tally.extremes)] for tally in self.tallies[1]]
        lows, highs = accumulate(map(min, ends), min), accumulate(map(max, ends), max)
        return [low < 0 < high for low, high in zip(lows, highs, strict=True)]

    @cached_property
    def so_far(self) -> Contrast:
        return self.strata.so_far(np.array(self.has_both_signs, bool))

    @cached_property
    def alone(self) -> Contrast:
        return self.strata.alone()

    @cached_property
    def own(self) -> tuple[list[Moments], list[Moments]]:
        """Each arm's batches by themselves, or what they added to running totals."""
        new, old = (_added(arm) if self.cumulative else [end.batch for end in arm] for arm in self.tallies)
        return new, old

    def is_possible(self, batch: int) -> bool:
        """Whether any items could have been added to running totals to give these."""
        return not self.cumulative or bool((self.strata.records[SPREADS, batch] >= 0).all())


def _added(totals: Sequence[Tally]) -> list[Moments]:
    steps = (now.less(before) for before, now in pairwise([Moments(), *(end.so_far for end in totals)]))
    return [step._replace(spread=abs(step.spread)) for step in steps]
