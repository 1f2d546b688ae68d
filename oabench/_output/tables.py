"""Tables as text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oabench._output.text import printable


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns that are never wrapped or cut, with floats to six figures."""
    cells = [
        [f"{cell:.6g}" if isinstance(cell, float) else printable(str(cell)) for cell in row] for row in rows
    ]
    header = list(map(printable, header))
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *cells))


def record_table(records: Sequence[Mapping[str, Any]]) -> str:
    """The same, from a result's `rows()`."""
    return table(list(records[0]), (list(record.values()) for record in records)) if records else ""


def listing(counts: Sequence[int]) -> str:
    """The first few, for a message."""
    return ", ".join([*(f"{count:,}" for count in counts[:5]), *["…"] * (len(counts) > 5)])


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """From arrays of one shape. Those that are None are left out."""
    given = {name: column.ravel().tolist() for name, column in columns.items() if column is not None}
    return [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
