"""Signs that each batch holds the ones before it. Adding such batches up would count items twice."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from oabench._data.batches import Outcomes, Summary
from oabench._data.origin import TOP_ROWS
from oabench._data.reader import Found
from oabench._output.tables import listing

LONG = 5  # rises of a count: so many do not come in a row by chance
MOST_SEARCHED = 1_000_000  # rows of one table, for repeats in another order
MANY = 20  # distinct rows or values: so many do not recur by chance
FEW = 3  # rows unlike the commonest: with fewer, any two batches may start alike


class Sign(NamedTuple):
    words: str
    is_clear: bool = True  # or else such batches are as likely to be separate


def sign_of_running_totals(found: Sequence[Found], expected: Sequence[int]) -> Sign | None:
    """`expected` are the sizes that the batches were meant to have."""
    filled = [part for part in found if _count(part)]
    if len(filled) < 2:
        return None
    counts = list(map(_count, filled))
    in_table = any(part.selection for part in filled)
    summaries = [part.batch for part in filled if isinstance(part.batch, Summary)]
    if len(summaries) < len(filled):
        return _sign_in_rows(filled, counts, expected, in_table)
    as_given = _as_totals(summaries, expected, in_table)
    # A table may have its latest row first.
    if as_given or (in_table and _as_totals(summaries[::-1], expected, in_table)):
        return Sign(f"The counts {listing(counts)} look like running totals.")
    if as_given is None:
        return Sign(f"The counts {listing(counts)} could be running totals.", is_clear=False)
    return None


def _sign_in_rows(
    filled: list[Found], counts: list[int], expected: Sequence[int], in_table: bool
) -> Sign | None:
    as_totals = _grow_as_totals(counts, expected, in_table)
    as_expected = not as_totals and _misfit(counts, expected) < 1
    pairs = [(earlier, later) for earlier, later in pairwise(filled) if _count(earlier) < _count(later)]
    if is_one_table := filled[0].label is not None:  # a search may read all of it, so it needs a cause
        pairs = pairs[:1] if counts == sorted(counts) else []
    any_order = not (as_expected or (is_one_table and sum(counts) > MOST_SEARCHED))
    for earlier, later in pairs:
        if _repeats(earlier, later, as_totals, as_expected, any_order):
            return Sign(f"{_name(later)} repeats the rows of {_name(earlier)}, as a running total would.")
    return None


def _as_totals(summaries: list[Summary], expected: Sequence[int], in_table: bool) -> bool | None:
    """Whether they are like running totals, or None if that is in doubt."""
    counts = [summary.n for summary in summaries]
    rows = [same for same, _ in groupby(summaries)]  # a day with no news repeats the last
    rises = [later.n > earlier.n for earlier, later in pairwise(rows)]
    # Real totals are revised now and then, and a unit's outcome may change after it came in.
    if len(rises) >= LONG and np.mean(rises) >= 0.9 and _misfit(counts, expected) >= 1:
        return True
    # Otherwise, a running total's spread never falls, but for rounding.
    if any(later.moments.spread < 0.98 * earlier.moments.spread for earlier, later in pairwise(rows)):
        return False
    if _grow_as_totals(counts, expected, in_table):
        return True
    fills_look = any(abs(sum(counts) / end - 1) < 0.01 for end in accumulate(expected))
    if not (in_table and all(rises)) or fills_look or _misfit(counts, expected) < 1:
        return False
    growth = counts[-1] / counts[0]
    if growth > 1.5 and len(rows) == len(counts) > 2:
        return True
    return None if growth > 1.25 or len(rows) > 3 else False


def _count(found: Found) -> int:
    return len(found.batch) if isinstance(found.batch, Outcomes) else found.batch.moments.n


def _name(found: Found) -> str:
    return found.label or getattr(found.batch, "source", "")


def _misfit(counts: Sequence[int], expected: Sequence[int]) -> float:
    """Below 1 if the counts are all within a tenth of those expected, or nearly in proportion to them."""
    if len(counts) > len(expected):
        return np.inf
    logs = np.log(np.divide(counts, expected[: len(counts)]))
    return float(min(np.abs(logs).max() / 0.1, logs.std() / 0.04))


def _grow_as_totals(counts: list[int], expected: Sequence[int], in_table: bool) -> bool:
    """Whether they follow the expected totals, or rise by even steps, or rise for too long to be chance."""
    distinct = sorted(set(counts))
    if counts != sorted(counts) or len(distinct) < min(len(counts), 4):
        return False
    as_sizes = _misfit(counts, expected)
    as_totals = _misfit(counts, list(accumulate(expected)))
    if min(as_sizes, as_totals) < 1:
        return as_totals < (as_sizes / 2 if as_sizes < 1 else 1)
    # A program that lists its batches is more likely to mean it than an export is, so that takes more.
    surplus = len(distinct) - (2 if in_table else 3)
    unevenness = np.log(np.diff(distinct, prepend=0)).std()
    if surplus >= 2:
        return bool(np.log(distinct).std() > 0.15)
    return bool(surplus >= 0 and unevenness < (0.25 if surplus else 0.1))


def _repeats(earlier: Found, later: Found, as_totals: bool, as_expected: bool, any_order: bool) -> bool:
    top, later_top = _top(earlier), _top(later)
    if not (top and later_top):
        return False
    rows, telling, values = zip(*top, strict=True)
    # Batches of the expected sizes are given the benefit of any doubt, and those of a total's sizes none.
    if as_expected:
        is_telling = len(set(values)) >= MANY
    else:
        is_telling = as_totals or len(top) - max(Counter(telling).values()) >= FEW
    if not is_telling:
        return False
    if list(rows) == [row for row, *_ in later_top[: len(top)]]:
        return True
    # In another order, the rows are all there. With a changed column or a few revised, most values are.
    return any_order and (_recur(rows, later, whole=True) or _recur(values, later, whole=False))


def _recur(keys: Sequence[Any], later: Found, whole: bool) -> bool:
    """Whether the rare rows, or values, are there about once each. By chance, they would be there more."""
    rare = [key for key, times in Counter(keys).items() if times == 1]
    if len(rare) < MANY:
        return False
    if origins := getattr(later.batch, "origins", ()):
        matches, distinct = origins[0].count(rare, whole)
    else:
        values = np.asarray(later.batch)
        matches, distinct = np.isin(values, rare).sum(), np.isin(rare, values).sum()
    return bool(distinct >= (1 if whole else 0.9) * len(rare) and matches <= 1.5 * distinct)


def _top(found: Found) -> list[tuple[object, object, float]]:
    if isinstance(batch := found.batch, Summary):
        return []
    if batch.origins:
        return list(batch.origins[0].top())
    return [(x, x, x) for x in batch.values[:TOP_ROWS].tolist()] if isinstance(batch, Outcomes) else []
