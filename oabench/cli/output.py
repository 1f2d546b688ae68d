"""How commands print: tables for people, strict JSON and CSV for programs."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from oabench._output.files import check_figure_name, replacing
from oabench._output.tables import table


def _figure_path(path: Path | None) -> Path | None:
    """Refuses a wrong ending before the work, not after it."""
    if path:
        check_figure_name(path)
    return path


AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
CsvPath = Annotated[
    Path | None, typer.Option("--csv", dir_okay=False, help="Write the table to this CSV file.")
]
PlotPath = Annotated[
    Path | None,
    typer.Option("--plot", dir_okay=False, callback=_figure_path, help="Draw to this PNG, SVG or PDF file."),
]


def plain(value: Any) -> Any:
    """`value` in JSON's types. NaN becomes null; infinities and long numbers become strings."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if hasattr(value, "__attrs_attrs__"):
        value = {field.name: getattr(value, field.name) for field in value.__attrs_attrs__}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), allow_nan=False))


def print_result(result: object, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(result)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(table(header, rows))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file).writerows(map(_inert, row) for row in (header, *rows))
    note(f"Wrote {path}")


def write_records(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    write_csv(path, list(records[0]), (list(record.values()) for record in records))


def write_plot(path: Path, result: Any) -> None:
    result.plot(path)
    note(f"Wrote {path}")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def note(message: str) -> None:
    print(message, file=sys.stderr)
