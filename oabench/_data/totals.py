"""A spreadsheet's rows of totals, which must not pass for items.

Looking at a row takes another pass, so only a labelled last row and a value of a total's size are looked at.
"""

import math
import re
from collections.abc import Sequence

from oabench._data.engine import double
from oabench._data.selection import Group, Selection
from oabench._errors import InputError

FEWEST_TERMS = 5  # of a sum that is no coincidence
MOST_FOOTERS = 5  # rows below a total, such as the average and the count
LEAST_SHARE = 0.01  # of the column's sum, that a subtotal has
_SUM = r"((grand|sub)[ -]?)?(totals?|sum):?"
_FOOTER = rf"{_SUM}|(average|mean):?"


def refuse_totals(selection: Selection, chosen: Sequence[Group]) -> None:
    table, number = selection.table, selection.numbers[0]
    within = selection.within([group.key for group in chosen])
    n = sum(group.n for group in chosen)
    if table.lines and re.search(rf"\b({_FOOTER})\b", table.lines.tail, re.IGNORECASE):
        [(last, is_chosen)] = table.query(
            f"select row, {within} from {selection.rows()} order by row desc limit 1"
        )
        if is_chosen:
            _refuse_labelled(selection, last, _FOOTER)
    total = sum(group.uncapped_sum or 0 for group in chosen)
    value = max((end or 0 for group in chosen for end in (group.low, group.high)), key=abs, default=0.0)
    is_sum = n > 1 and _is_close(value, total - value)
    if not (value and (is_sum or abs(value) > max(3 / (n + 9), LEAST_SHARE) * abs(total))):
        return
    x, rows = number.uncapped, f"{selection.rows()} where {within}"
    [(row, first, last, terms, ending)] = table.query(
        f"""select max(if({x} = {double(value)}, row, null)), min(row), max(row), count_if({x} <> 0) - 1,
        arg_max({x}, row, {MOST_FOOTERS}) from {rows}"""
    )
    _refuse_labelled(selection, row, _SUM + "|all|overall" * is_sum)
    footers = ending[: ending.index(value)] if value in ending else []
    if not (is_sum or _is_close(value, total - value - sum(footers))):
        return
    cells = table.cells(row)
    neighbour = table.cells(row - 1 or 2)
    differs = [_form(cell) < _form(other) for cell, other in zip(cells, neighbour, strict=False)]
    is_set_off = any(differs) and (not cells[0] or (row in (first, last) and terms > 1))
    is_long = terms - len(footers) >= FEWEST_TERMS and number.name != "n"  # batches may well double in size
    if is_set_off or (is_long and (row == first or value in ending)):
        raise InputError(
            f"{table.place(row)}: {value:g} is the sum of the other values. "
            "Delete this row of totals, or if it is an item, fill it in and move it among the others."
        )


def _is_close(value: float, terms: float) -> bool:
    """A total may be saved with fewer figures."""
    return math.isclose(value, terms, rel_tol=2e-4)


def _form(cell: str) -> int:
    """A total has a blank where an item has something, or a word where an item has a number or a date."""
    return bool(cell) + any(map(str.isdigit, cell))


def _refuse_labelled(selection: Selection, row: int, pattern: str) -> None:
    """Unless the table's first or second row has the same label."""
    table = selection.table
    for place, cell in enumerate(table.cells(row)):
        if re.fullmatch(pattern, cell, re.IGNORECASE):
            usual = table.cells(1 if row > 1 else 2)
            if usual and usual[place] != cell:
                raise InputError(
                    f"{table.place(row)}: {cell!r} marks a row of totals, not an item. Delete it."
                )
