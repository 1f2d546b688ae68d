"""What makes a table unfit to read. Each refusal names the file, the line and the remedy."""

import math
from collections.abc import Iterable, Sequence

from oabench._data.cells import Check
from oabench._data.selection import Group, Selection
from oabench._data.table import Table
from oabench._errors import InputError

_UNCLOSED = "a cell runs on over the lines below. Is a quotation mark left open?"


def quick_checks(selection: Selection) -> tuple[Check, Check]:
    """Whether a row is broken, and whether it needs a closer look if it is chosen."""
    table = selection.table
    units = [check.condition for check in selection.unnamed_units]
    unusual = [selection.mended, *(f"not ({number.allowed})" for number in selection.numbers), *units]
    return Check(f"{table.unclosed} or {table.ragged}"), Check(" or ".join(unusual))


def all_checks(selection: Selection) -> list[Check]:
    marks = [check for checks in _marks(selection) for check in checks]
    return [*_broken_rows(selection.table), *_bad_cells(selection), *marks]


def refuse_faults(selection: Selection, groups: Sequence[Group], chosen: Sequence[Group]) -> None:
    """Of what `all_checks` found, the earliest fault."""
    table = selection.table
    faults = [(_first(check, groups), check) for check in _broken_rows(table)]
    faults += [(_first(check, chosen), check) for check in _bad_cells(selection)]
    row, check = min(faults, key=lambda fault: fault[0] or math.inf)
    if row and check.place is not None:
        cell = table.cells(row)[check.place]
        raise InputError(f"{table.place(row)}: {repr(cell[:60]) if cell else 'a blank cell'} {check.fault}")
    if row:
        raise InputError(f"{table.place(row)}: {check.fault or _raggedness(table, row)}")
    for checks in _marks(selection):
        _refuse_unclear_marks(selection, checks[0].place or 0, *(_first(check, chosen) for check in checks))


def no_match(selection: Selection, groups: Sequence[Group]) -> InputError:
    def described(labels: dict[int, str]) -> str:
        return " and ".join(f"{selection.table.header[place]}={labels[place]}" for place in selection.where)

    seen = sorted({described(group.labels) for group in groups})
    return InputError(
        f"No row of {selection.table.name} has {described(dict(selection.where))}. "
        f"It has, for example: {'; '.join(seen[:8])}."
    )


def _broken_rows(table: Table) -> list[Check]:
    return [Check(table.unclosed, fault=_UNCLOSED), Check(table.ragged)]


def _bad_cells(selection: Selection) -> list[Check]:
    return [*(check for number in selection.numbers for check in number.faults()), *selection.unnamed_units]


def _marks(selection: Selection) -> list[list[Check]]:
    unusual, typed = selection.unusual_mark, selection.table.numeric
    return [number.marks(unusual) for number in selection.numbers if unusual and number.place not in typed]


def _first(check: Check, groups: Iterable[Group]) -> int | None:
    return min((group.found[check] for group in groups if check in group.found), default=None)


def _raggedness(table: Table, row: int) -> str:
    [(*cells, _)] = table.query(f"from {table.rows} where row = {row} limit 1")
    found = len(cells) - cells.count(None)
    expected = len(table.header)
    remedy = (
        "Quote any cell that holds the separator, as 1,5 does" if found > expected else "Mend or delete it"
    )
    count = f"{found}{' or more' * (found == len(cells))} cell{'s' * (found > 1)}"
    return f"this row has {count} where the table has {expected}. {remedy}."


def _refuse_unclear_marks(
    selection: Selection, place: int, point: int | None, comma: int | None, sure: int | None
) -> None:
    table, unusual = selection.table, selection.unusual_mark
    if point and comma:
        earlier, later = (table.cells(row)[place] for row in sorted([point, comma]))
        raise InputError(
            f"{table.place(max(point, comma))}: {later!r} follows {earlier!r}, mixing commas and points. "
            "Use one decimal mark, and give it as --decimal if the other marks thousands."
        )
    if (row := point if unusual == "." else comma) and not sure:
        raise InputError(
            f"{table.place(row)}: in {table.cells(row)[place]!r}, {unusual!r} could mark "
            "decimals or thousands. Give the decimal mark: --decimal '.' or --decimal ','."
        )
