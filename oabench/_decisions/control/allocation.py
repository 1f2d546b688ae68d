"""How items were shared between the arms, against how the plan shares them. Only counts matter here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oabench._decisions.control.design import ControlDesign
from oabench._decisions.harm import LEVEL, standard_errors
from oabench._decisions.wording import share
from oabench._errors import InputError

MISMATCH_LEVEL = 1e-3  # two-sided, as is usual for a sample ratio mismatch
MOSTLY = 0.8  # of a planned batch
SAME_SPLIT = 0.1  # in log odds: 50% and 52.5%


class Allocation(NamedTuple):
    """The items that came in with one batch."""

    challenger: int
    control: int
    split: float = 0.0  # as planned
    start: int = 0  # the items before it that count towards looks
    counted: int = 0  # of its own

    @property
    def size(self) -> int:
        return self.challenger + self.control

    @property
    def end(self) -> int:
        return self.start + self.counted

    def log_likelihood(self, split: float) -> float:
        arms = (self.challenger, split), (self.control, 1 - split)
        return sum(count * math.log(chance) if chance else -math.inf for count, chance in arms if count)

    def surprise(self, split: float) -> float:
        """In standard errors, by the likelihood ratio."""
        own = self.challenger / max(self.size, 1)
        return math.sqrt(max(2 * (self.log_likelihood(own) - self.log_likelihood(split)), 0))


def allocations(plan: ControlDesign, totals: Sequence[tuple[int, int]]) -> Iterator[Allocation]:
    """From both arms' items so far. A batch of one arm tells nothing, and counts only if that is chance."""
    items = 0
    for new, old in np.diff(np.maximum.accumulate([(0, 0), *totals]), axis=0).tolist():
        found = Allocation(new, old, plan.split_after(items), items, new + old)
        if not (new and old) and found.log_likelihood(found.split) < math.log(MISMATCH_LEVEL):
            found = found._replace(counted=0)
        items = found.end
        yield found


def changes_of_split(found: Sequence[Allocation]) -> Iterator[bool]:
    """Whether each batch starts another split: because the plan says so, or its counts leave no doubt."""
    new = old = 0  # each arm's items since the last change
    for earlier, batch in pairwise([*found[:1], *found]):
        changes = batch.split != earlier.split or _differ(Allocation(new, old), batch)
        if changes:
            new = old = 0
        new, old = new + batch.challenger, old + batch.control
        yield changes


def _differ(first: Allocation, second: Allocation) -> bool:
    """Whether their splits do, beyond doubt and by enough to matter."""
    if not (first.size and second.size):
        return False
    pooled = (first.challenger + second.challenger) / (first.size + second.size)
    surprise = math.hypot(second.surprise(pooled), first.surprise(pooled))
    odds = [(each.challenger + 0.5) / (each.control + 0.5) for each in (first, second)]
    return surprise > standard_errors(LEVEL / 2) and abs(math.log(odds[1] / odds[0])) > SAME_SPLIT


def check_one_split(plan: ControlDesign, batch: Allocation, name: str) -> None:
    """A batch may run past a look at the split that it began with, but must not follow the ramp on."""
    first = plan.latest_look(batch.start)
    last = min(plan.latest_look(batch.end), len(plan.splits) - 1)
    edges = [batch.start, *plan.looks[first:last], math.inf]
    spanned = [
        (plan.splits[k], size, size >= MOSTLY * plan.sizes[k])
        for k, (start, end) in zip(range(first, last + 1), pairwise(edges), strict=False)
        if (size := min(end, batch.end) - start) > 0
    ]
    if len(splits := dict.fromkeys(split for split, *_ in spanned)) < 2:
        return
    mixed = sum(split * size for split, size, _ in spanned) / batch.counted
    # The batch before may have ended short of its look, but no planned batch can have been left out.
    skippable = next((k for k, (*_, is_whole) in enumerate(spanned) if is_whole), len(spanned))
    best = max(batch.log_likelihood(split) for split, *_ in spanned[: skippable + 1])
    is_long = len({split for split, _, is_whole in spanned if is_whole}) > 1
    if batch.log_likelihood(mixed) - best > (0 if is_long else -math.log(MISMATCH_LEVEL)):
        raise InputError(
            f"{name} is one lump of {batch.counted:,} items that spans the plan's splits "
            f"{', '.join(map(share, splits))}, and {share(batch.challenger / batch.counted)} of them are the "
            "challenger's. Pooled, a drifting baseline would pass for a difference. Cut it where the split "
            "changes: give --by and a column such as the stage or the hour, or a file or a summary for "
            "each split."
        )


def mismatch_notes(found: Sequence[Allocation]) -> Iterator[str]:
    by_split = defaultdict[float, list[Allocation]](list)
    for batch in found:
        by_split[batch.split] += [batch] * bool(batch.counted)
    for split, batches in by_split.items():
        new, old = sum(batch.challenger for batch in batches), sum(batch.control for batch in batches)
        if Allocation(new, old).surprise(split) > standard_errors(MISMATCH_LEVEL / 2):
            yield (
                f"Split mismatch: the challenger has {new:,} of {new + old:,} items, or "
                f"{share(new / (new + old))}, where the plan gives it {share(split)}. That is too far to be "
                "chance. Check how items are assigned and logged: if one arm loses some, the difference is "
                "biased."
            )
