"""Where things stand at the end of each batch: the items so far, and the farthest of the latest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from oabench._data.batches import NOT_BINARY, Batch, Digest, Outcomes, Summary, is_binary
from oabench._data.ledger import Ledger
from oabench._data.moments import Moments, packet_means
from oabench._errors import InputError
from oabench._output.text import counted
from oabench_backends.numerics.types import Floats

FEWEST_ITEMS = 5  # of which it is news that one carries most of the variance
MOST_NAMED = 3
REVISION = 0.02  # the share by which a real running total may fall, as when bots are taken out


class Item(NamedTuple):
    value: float
    name: Callable[[], str]  # may read the table again


class Tally(NamedTuple):
    """For a ratio, the mean is the ratio of sums, and the spread is by the delta method."""

    so_far: Moments
    batch: Moments  # of the items that this batch holds
    is_new: bool  # whether no earlier batch held any of them
    extremes: tuple[Item, ...] = ()  # the least and the greatest of them, if they are known
    packets: Moments | None = None  # of the means of packets so far, if they hold more than one item


def tallies(
    batches: Sequence[Batch], cap: float | None, binary: bool, cumulative: bool = False, packet_size: int = 1
) -> list[Tally]:
    """If `cumulative`, each batch holds those before it, and is read as it stands."""
    if cumulative:
        totals = [tallies([batch], cap, binary, False, packet_size)[0] for batch in batches]
        return list(_as_running_totals(totals))
    outcomes = [batch for batch in batches if isinstance(batch, Outcomes)]
    forms = {_form(batch) for batch in batches if not isinstance(batch, Outcomes) or len(batch)}
    if len(forms) > 1:
        raise InputError("Read all batches the same way: with the same unit and per, and none as a summary.")
    is_linked = any(map(any, forms))
    found = list(_linked(outcomes, cap, binary) if is_linked else _added(batches, cap, binary))
    if packet_size == 1:
        return found
    if len(outcomes) < len(batches):
        raise InputError(
            f"This plan's rule reads the spread between packets of {packet_size:,} items, "
            "which a summary does not hold. Give the rows themselves."
        )
    filled = [batch for batch in outcomes if len(batch)]
    means = packet_means(Outcomes.joined(filled).items(cap) if filled else np.empty(0), packet_size)
    packets = Moments()
    for place, tally in enumerate(found):
        packets = packets.pooled(Moments.of(means[packets.n : tally.so_far.n // packet_size]))
        found[place] = tally._replace(packets=packets)
    return found


def dominance_notes(found: Sequence[Tally]) -> list[str]:
    """Names the items that carry most of the variance of their batch, or of all items so far."""
    dominant = {}
    for tally in found:
        for item in tally.extremes:
            for whole, moments in (("its batch", tally.batch), ("all items", found[-1].so_far)):
                if share := share_of_variance(item.value, moments):
                    dominant[item.value] = (abs(item.value - moments.mean), item, share, whole)
    farthest = sorted(dominant.values(), key=lambda entry: -entry[0])[:MOST_NAMED]
    return [
        f"{item.name()}: this one item, {item.value:,.6g}, carries {share:.0%} of the variance of {whole}. "
        "Check it, or limit it with --cap."
        for _, item, share, whole in farthest
    ]


def share_of_variance(value: float, moments: Moments) -> float:
    """Of the variance that goes if the item does, or 0 unless it is most and the item is far out."""
    n = moments.n
    if n < FEWEST_ITEMS or not moments.spread:
        return 0.0
    share = min(((value - moments.mean) / moments.spread) ** 2 * n / (n - 1), 1.0)
    # A few Gaussian items often have one with most of their variance, but not five of the others' sds away.
    return float(share) if share > 0.5 and share * (n - 2) >= 25 * (1 - share) else 0.0


def _form(batch: Batch) -> tuple[bool, bool]:
    """Whether it has units, and whether it is a ratio."""
    if isinstance(batch, Outcomes):
        return batch.units is not None, batch.per is not None
    return False, False


def _as_running_totals(totals: list[Tally]) -> Iterator[Tally]:
    """An empty batch leaves the totals where they stood."""
    last = Tally(Moments(), Moments(), False)
    first = most = 0
    for number, total in enumerate(totals, start=1):
        n = total.so_far.n
        first, most = first or n, max(most, n)
        if 0 < n < max(first, (1 - REVISION) * most):
            raise InputError(
                f"Running totals cannot fall, but batch {number} has {counted(n, 'item')} after "
                f"{most:,}. Put them in order, or give --per-batch."
            )
        last = total._replace(is_new=False) if n else last._replace(batch=Moments(), extremes=())
        yield last


def _added(batches: Sequence[Batch], cap: float | None, binary: bool) -> Iterator[Tally]:
    so_far, extremes = Moments(), tuple[Item, ...]()
    for number, batch in enumerate(batches, start=1):
        if isinstance(batch, Outcomes):
            values = batch.items(cap)
            if binary:
                _check_binary(batch, values)
            moments, extremes = Moments.of(values), _extremes(batch, values)
        elif isinstance(batch, Digest):
            moments = batch.moments
            extremes = tuple(
                Item(x, partial(batch.name_value, x)) for x in (batch.low, batch.high) if moments.n
            )
        else:
            moments, extremes = _summarised(batch, number, binary), ()
        so_far = so_far.pooled(moments)
        yield Tally(so_far, moments, True, extremes)


def _summarised(summary: Summary, number: int, binary: bool) -> Moments:
    try:
        if binary:
            summary.check_binary()
    except InputError as error:
        raise InputError(f"Batch {number}: {error}") from None
    return summary.moments


def _linked(batches: Sequence[Outcomes], cap: float | None, binary: bool) -> Iterator[Tally]:
    """Units whose sums grow from batch to batch, and ratios. A unit takes out what it added before."""
    ledger, sums = Ledger(batches, cap), np.zeros((3, 3))

    def moments(sums: Floats) -> Moments:
        return Moments(*(figure.item() for figure in ledger.moments(sums)))

    for batch, (items, before, after) in zip(batches, ledger.entries(), strict=True):
        own = after @ after.T
        sums -= before @ before.T
        sums += own
        so_far, capped = moments(sums), ledger.capped(items)
        if binary:
            _check_binary(batch, capped)
        if batch.per is not None and so_far.n:
            capped = so_far.mean + (capped - so_far.mean * after[2]) * (so_far.n / sums[0, 2])
        yield Tally(so_far, moments(own), not before[0].any(), _extremes(batch, capped) if so_far.n else ())


def _extremes(batch: Outcomes, values: Floats) -> tuple[Item, ...]:
    places = (int(values.argmin()), int(values.argmax())) if values.size else ()
    return tuple(Item(float(values[place]), partial(batch.name_item, place)) for place in places)


def _check_binary(batch: Outcomes, values: Floats) -> None:
    if not (fits := is_binary(values)).all():
        remedy = " Give --cap 1 to count a unit once." * (batch.units is not None)
        raise InputError(
            f"{batch.name_item(int(fits.argmin()))}: {values[fits.argmin()]:g} {NOT_BINARY}{remedy}"
        )
