"""From what a user gives to batches in their order. Anything doubtful is refused with its cause."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from oabench._checks import one_of
from oabench._data.batches import Batch, Metric, Outcomes, Summary
from oabench._data.cells import Missing, check_missing
from oabench._data.columns import as_outcomes, is_described
from oabench._data.labels import BLANKS, folded
from oabench._data.moments import Moments
from oabench._data.order import DATE_ORDERS, check_numbered_order, in_order
from oabench._data.rows import read_digests, read_items
from oabench._data.selection import Group, Selection
from oabench._data.sources import STANDARD_INPUT, is_file, is_frame, open_table
from oabench._data.summaries import COLUMNS, Time, holds_summaries, read_summaries
from oabench._errors import InputError


def read_outcomes(
    path: Any,
    column: str | None = None,
    *,
    where: Mapping[str, object] | None = None,
    missing: Missing = None,
    decimal: str | None = None,
    unit: str | None = None,
    per: str | None = None,
    sheet: str | None = None,
) -> Outcomes:
    """One `column` of the file at `path`, or of a frame, from the rows whose labels match `where`.

    A blank, NaN, infinite or non-numeric value is refused, unless `missing` is "drop" or a number to put
    in its place. `decimal` is "." or ",", and is needed only where the file leaves it open. Rows with the
    same `unit` add up to one item, and `per` is the column of a ratio's denominators. `sheet` is a
    workbook's.

    >>> _ = Path("log.csv").write_text("arm,amount\\nold,3\\nnew,5\\nnew,8\\n")
    >>> oa.read_outcomes("log.csv", "amount", where={"arm": "new"}).values
    array([5., 8.])
    """
    metric = Metric(column=column, where=where, unit=unit, per=per)
    reader = Reader(metric, missing=missing, decimal=decimal, sheet=sheet, summaries=False)
    [found] = reader.read([path if is_frame(path) else Path(path)], "The frame")
    assert isinstance(found.batch, Outcomes)
    return found.batch


class Found(NamedTuple):
    """A batch, with its value in the column that cut it, and the table that it is from."""

    batch: Batch
    label: str | None = None
    selection: Selection | None = None
    arm: str | None = None
    time: Time | None = None
    pooled: tuple[Moments, ...] = ()  # the rows of summaries that share the label, if there are several


@frozen
class Reader:
    metric: Metric
    usual_column: str | None = None  # serves where the metric names none and the table has it
    missing: Missing = field(default=None, converter=check_missing)
    decimal: str | None = None
    sheet: str | None = None
    by: str | None = None
    arm: str | None = None  # the column that tells a challenger's rows from a control's
    dates: str | None = None
    as_given: bool = False  # whether files may come out of their numbered order
    summaries: bool | None = None  # whether tables hold them, or None to go by their headers
    binary: bool = False
    needs_items: bool = True  # or else digests will do

    def __attrs_post_init__(self) -> None:
        if self.decimal is not None:
            one_of("decimal", self.decimal, (".", ","))
        if self.dates is not None:
            one_of("dates", self.dates, DATE_ORDERS)
        if self.binary and self.missing not in (None, "drop", 0, 1):
            raise InputError(f"In a binary plan, missing must be 'drop', 0 or 1, not {self.missing}.")

    def read(self, sources: Sequence[Any], name: str = "Batch {}") -> list[Found]:
        """Files, frames, columns and summaries. `name`, with its number, is for a source that has none."""
        found = [part for parts in self.parts(sources, name) for part in parts]
        return [part for [part] in self.aligned(found) if part] if self.by else found

    def parts(self, sources: Sequence[Any], name: str = "Batch {}") -> list[list[Found]]:
        """What each source holds, in no order if it is cut `by` a column."""
        refuse_twice(sources)
        if not (self.as_given or self.by):
            files = [str(source) for source in sources if is_file(source)]
            check_numbered_order(list(filter(os.path.isfile, files)), self.dates)
        if self.by:  # a frame is then no batch
            name = name.replace("Batch", "Frame").replace("batch", "frame")
        return [self._parts(source, name.format(k)) for k, source in enumerate(sources, 1)]

    def aligned(self, *series: list[Found]) -> Iterator[list[Found | None]]:
        """For each label, in the labels' order, the batch that each series has for it."""
        by_label = [defaultdict[str, list[Found]](list) for _ in series]
        for parts, found in zip(series, by_label, strict=True):
            for part in parts:
                found[str(part.label)].append(part)
        for spellings in _ordered([part for parts in series for part in parts], str(self.by), self.dates):
            alike = ([part for label in spellings for part in found[label]] for found in by_label)
            yield [_joined(parts, str(self.by)) if parts else None for parts in alike]

    def _parts(self, source: Any, name: str) -> list[Found]:
        if is_file(source) or is_frame(source):
            return self._table(source, name)
        if self.by or self.arm or self.metric.where:
            raise InputError(
                f"For by, arm and where, give a table: a frame, or a file that exists. Not {source!r:.60}."
            )
        if is_described(source):
            return [Found(Summary(source["count"], *source[["mean", "std"]].fillna(0)))]
        is_read = isinstance(source, Outcomes | Summary)
        return [Found(source if is_read else as_outcomes(source, name, self.missing))]

    def _table(self, source: Any, name: str) -> list[Found]:
        metric = self.metric
        summaries = False if metric.column else self.summaries
        names = [
            metric.column or self.usual_column,
            *metric.where,
            metric.unit,
            metric.per,
            self.by,
            self.arm,
        ]
        if summaries is not False:
            names += COLUMNS
        table = open_table(source, name, list(filter(None, names)), self.decimal, self.sheet)
        if not table.has_rows:
            nothing = Outcomes(values=np.empty(0), source=table.name)
            return [] if self.by or summaries else [Found(nothing)]
        if not metric.column and self.usual_column and table.has(self.usual_column):
            metric = evolve(metric, column=self.usual_column)
        where = {table.position(column): label for column, label in metric.where.items()}
        by, arm = (table.position(name) if name else None for name in (self.by, self.arm))
        selection = Selection(table, (), self.decimal, where, by, arm)

        def found(group: Group, batch: Batch, time: Time | None = None) -> Found:
            return Found(batch, _label(selection, group, by), selection, _label(selection, group, arm), time)

        if summaries or (summaries is None and not metric.column and holds_summaries(table)):
            return list(starmap(found, read_summaries(selection, self.binary)))
        if self.needs_items or metric.unit or metric.per:
            return list(starmap(found, read_items(selection, metric, self.missing)))
        return list(starmap(found, read_digests(selection, metric, self.missing, self.binary)))


def refuse_twice(sources: Sequence[Any]) -> None:
    files = [str(source) for source in sources if is_file(source)]
    seen: dict[object, int] = {}
    for number, file in enumerate(files):
        exists = file != STANDARD_INPUT and os.path.exists(file)
        identity = os.stat(file)[1:3] if exists else file  # the inode and the device
        if (first := seen.setdefault(identity, number)) != number:
            raise InputError(f"{file} is the same file as {files[first]}, given twice. Give each batch once.")


def _label(selection: Selection, group: Group, place: int | None) -> str | None:
    if place is None:
        return None
    # An arm may well be called none: the one that got no offer.
    blanks = BLANKS if place == selection.by else set(BLANKS) - {"none"}
    if folded(label := group.labels[place]) in blanks:
        table = selection.table
        [(row,)] = table.query(f"select row from {selection.rows()} where key = {group.key} limit 1")
        raise InputError(f"{table.place(row)}: this row has no {table.header[place]}. Mend or delete it.")
    return label


def _ordered(parts: list[Found], by: str, dates: str | None) -> list[list[str]]:
    """The labels in their order, with the spellings of each in one list."""
    by_label = dict.fromkeys(str(part.label) for part in parts)
    selections = list(dict.fromkeys(part.selection for part in parts if part.selection))

    def as_met() -> list[str]:
        return [label for selection in selections for label in selection.labels_as_met() if label in by_label]

    # A frame's ordered categories are an order of their own.
    own = next((each.table.categories.get(each.by or 0, ()) for each in selections), ())
    try:
        labels = [[label] for label in own if label in by_label]
        if len(labels) < len(by_label):
            labels = in_order(by_label, dates, as_met)
    except InputError as error:
        raise InputError(
            f"{', '.join(each.table.name for each in selections)}, column {by}: {error}"
        ) from None
    return labels


def _joined(parts: list[Found], by: str) -> Found:
    first = parts[0]
    tables = dict.fromkeys(part.selection.table for part in parts if part.selection)
    if len(tables) > 1:
        raise InputError(
            f"{' and '.join(table.name for table in tables)} have the same {by}, {first.label}, so rows "
            "might count twice. Give only the latest export, or join the files into one."
        )
    if len(parts) == 1:
        return first
    batches: list[Any] = [part.batch for part in parts]
    if isinstance(first.batch, Summary):
        rows = tuple(batch.moments for batch in batches)
        return first._replace(batch=Summary.of(reduce(Moments.pooled, rows)), pooled=rows)
    return first._replace(batch=first.batch.joined(batches))
