"""Tables with a row for each batch: its count, and its mean and sd or its successes."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from oabench._data.batches import Summary
from oabench._data.cells import Number
from oabench._data.labels import folded
from oabench._data.order import first_fall
from oabench._data.scan import scan
from oabench._data.selection import Group, Selection
from oabench._data.table import Table, cell_text
from oabench._errors import InputError

NAMES = {"n": ("n", "count"), "mean": ("mean",), "sd": ("sd", "std"), "successes": ("successes",)}
COLUMNS = [name for names in NAMES.values() for name in names]
# pandas leaves these blank where they are not defined.
_OPTIONAL = {"mean": "n = 0", "sd": "n <= 1"}
_TIMES = r"(.* )?date|ds|dt|(day|week|month|timestamp|wave|batch)( id| no| number)?"
_ROUNDING = 0.0051  # of a mean given to two places


class Time(NamedTuple):
    """When a summary's batch ran, by a column that was not asked for."""

    column: str
    label: str


def holds_summaries(table: Table) -> bool:
    keys = _places(table).keys()
    return keys >= {"n", "mean", "sd"} or keys >= {"n", "successes"}


def read_summaries(selection: Selection, binary: bool) -> Iterator[tuple[Group, Summary, Time | None]]:
    """Each chosen row with its group. The selection's numbers are filled in here."""
    table, places = selection.table, _places(selection.table)
    if not holds_summaries(table):
        raise InputError(f"{table.name} needs a header with the columns n,mean,sd or n,successes.")
    numbers = [
        Number(key, place, optional=_OPTIONAL.get(key, "false"), remedy="Mend it.")
        for key, place in places.items()
        if key in _used(set(places), binary)
    ]
    found = scan(evolve(selection, numbers=numbers), ["row", "key", *(number.name for number in numbers)])
    groups = {group.key: group for group in found.chosen}
    records = list(zip(*(np.ma.filled(column, 0).tolist() for column in found.columns.values()), strict=True))
    rows_by_arm = defaultdict(list)
    for row, key, *_ in records:
        rows_by_arm[None if selection.arm is None else folded(groups[key].labels[selection.arm])].append(row)
    times = _times(table, rows_by_arm.values()) if selection.by is None else {}
    for row, key, *values in records:
        try:
            summary = _summary({n.name: value for n, value in zip(numbers, values, strict=True)}, binary)
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from None
        yield groups[key], summary, times.get(row)


def _times(table: Table, series: Collection[list[int]]) -> dict[int, Time]:
    """By row, if a column has them. Each series has to rise, and a dashboard may put the latest day first."""
    times: dict[int, Time] = {}
    for place, name in enumerate(table.header):
        if re.fullmatch(_TIMES, folded(name)):
            cells = dict(table.query(f"select row, {cell_text(place)} from {table.rows}"))
            for rows in series:
                if fall := first_fall([cells[row] for row in rows]):
                    raise InputError(
                        f"{table.name} has the {name} {fall[0]} above {fall[1]}. Give --by {name} to sort "
                        "the batches, or rename that column if they ran in this order."
                    )
            times = times or {row: Time(name, cell) for row, cell in cells.items()}
    return times


def _places(table: Table) -> dict[str, int]:
    found = {key: next(filter(table.has, names), None) for key, names in NAMES.items()}
    return {key: table.position(name) for key, name in found.items() if name}


def _used(keys: set[str], binary: bool) -> set[str]:
    """Beside a mean and an sd, successes count something else, unless the outcomes are 0 or 1."""
    if binary and "successes" in keys:
        return keys - {"sd"}
    return {"n", "mean", "sd"} if keys >= {"mean", "sd"} else keys - {"sd"}


def _summary(row: dict[str, Any], binary: bool) -> Summary:
    n = row["n"]
    if "successes" not in row:
        summary = Summary(n, row["mean"], row["sd"])
        if binary:
            summary.check_binary()
        return summary
    summary = Summary(n, successes=row["successes"])
    mean = row.get("mean", summary.mean)
    # In a binary plan, a mean that is no rate is that of something else.
    if not math.isclose(mean, summary.mean, abs_tol=_ROUNDING) and (0 <= mean <= 1 or not binary):
        remedy = "Delete one of the two" if binary else "Add a column sd, or delete one of the two"
        raise InputError(f"the mean is not the share of successes. {remedy}.")
    return summary
