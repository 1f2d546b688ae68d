"""Tables with a row for each outcome."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from attrs import evolve

from oabench._data.batches import NOT_BINARY, Digest, Metric, Outcomes
from oabench._data.cells import Missing, Number
from oabench._data.labels import folded
from oabench._data.moments import Moments
from oabench._data.origin import Origin
from oabench._data.scan import scan
from oabench._data.selection import Group, Selection
from oabench._data.table import Table
from oabench._errors import InputError


def read_digests(
    selection: Selection, metric: Metric, missing: Missing, binary: bool
) -> Iterator[tuple[Group, Digest]]:
    """Each batch, with one of its groups. The selection's numbers are filled in here."""
    place = _position(selection.table, metric.column, selection.labelled)
    value = Number("x", place, missing, metric.cap, "x in (0, 1)" if binary else "true", NOT_BINARY)
    selection = evolve(selection, numbers=[value])
    cap = math.inf if metric.cap is None else metric.cap
    for groups in _batches(selection, scan(selection).chosen):
        filled = [group for group in groups if group.n]
        digest = Digest(
            moments=reduce(Moments.pooled, (group.moments for group in groups)),
            low=min([cap, *(group.low for group in filled)]),
            high=min(max((group.high for group in filled), default=-math.inf), cap),
            **_provenance(selection, groups),
        )
        yield groups[0], digest


def read_items(selection: Selection, metric: Metric, missing: Missing) -> Iterator[tuple[Group, Outcomes]]:
    """The same, with the values themselves, and not capped."""
    table = selection.table
    unit, per = (table.position(name) if name else None for name in (metric.unit, metric.per))
    place = _position(table, metric.column, [*selection.labelled, unit, per])
    numbers = [Number("x", place, missing)]
    if per is not None:
        denominator = Number(
            "per",
            per,
            missing if missing in ("drop", 0) else None,
            allowed="per >= 0",
            otherwise="is a negative denominator.",
            remedy="Mend it, or give --missing drop or --missing 0.",
        )
        numbers.append(denominator)
    selection = evolve(selection, numbers=numbers, unit=unit)
    metric = evolve(metric, column=table.header[place].strip() or None, cap=None)
    also = {"per": per, "unit": unit, "key": selection.arm if selection.by is None else selection.by}
    found = scan(selection, ["x", *(name for name, column in also.items() if column is not None)])
    keys = found.columns.pop("key", None)
    order = None if keys is None else keys.argsort(kind="stable")
    for groups in _batches(selection, found.chosen):
        rows: Any = slice(None)
        if keys is not None and order is not None:
            wanted = np.array([group.key for group in groups], np.uint64)
            ends = (keys.searchsorted(wanted, side, order) for side in ("left", "right"))
            rows = np.sort(np.concatenate([order[start:end] for start, end in zip(*ends, strict=True)]))
        columns = {name: np.asarray(column)[rows] for name, column in found.columns.items()}
        outcomes = Outcomes(
            values=columns["x"],
            per=columns.get("per"),
            units=columns.get("unit"),
            metric=metric,
            **_provenance(selection, groups),
        )
        yield groups[0], Outcomes.joined([outcomes])


def _batches(selection: Selection, chosen: list[Group]) -> list[list[Group]]:
    if selection.by is not None:
        return [[group] for group in chosen]
    if selection.arm is None:
        return [chosen]
    arms = defaultdict(list)
    for group in chosen:
        arms[folded(group.labels[selection.arm])].append(group)
    return list(arms.values())


def _provenance(selection: Selection, groups: Sequence[Group]) -> dict[str, Any]:
    missing = selection.numbers[0].missing
    mended = sum(group.mended for group in groups)
    return {
        "source": selection.table.name,
        "missing": missing,
        "mended": mended,
        "is_blank": sum(group.n for group in groups) == (0 if missing == "drop" else mended),
        "origins": (Origin(selection, [group.key for group in groups]),),
    }


def _position(table: Table, column: str | None, taken: Sequence[int | None]) -> int:
    if table.header == ("",):
        return 0
    if column:
        return table.position(column)
    left = [place for place, name in enumerate(table.header) if name.strip() and place not in taken]
    if len(left) != 1:
        names = ", ".join(filter(None, map(str.strip, table.header)))
        raise InputError(
            f"Say which one column of {table.name} holds the outcomes: --column, one of {names}."
            + " If each column is a batch, give them as a list." * bool(table.frame)
        )
    return left[0]
