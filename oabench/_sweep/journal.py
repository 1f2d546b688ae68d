"""Results on disk as they come: a line of JSON that describes the sweep, then a line for each cell."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oabench._checks import whole
from oabench._errors import InputError
from oabench._output.documents import MOST_JSON_BYTES, parse_json
from oabench._output.files import PathLike, write_text
from oabench._output.stored import Format
from oabench._sweep.cells import Cells
from oabench._sweep.jobs import Outcome

FORMAT = Format("oabench sweep", versions=(1,))


@contextmanager
def open_journal(
    given: PathLike | None, cells: Cells, restart: bool
) -> Iterator[tuple[dict[int, Outcome], Callable[[int, Outcome], None]]]:
    """The saved outcomes by cell, and a function that saves another. Nobody else may write meanwhile."""
    if given is None:
        yield {}, lambda *_: None
        return
    path, identity = Path(given), cells.identity
    with ExitStack() as stack:
        with _explained(path):
            real = path.resolve()
            stack.enter_context(FileLock(real.with_name(f".{real.name}.lock"), timeout=0))
            # Even a restart reads the first line, so as to replace nothing but a journal.
            header = _header(path) if path.exists() else None
            if restart or header is None:
                header = FORMAT.header | {"sweep": identity}
                write_text(path, json.dumps(header) + "\n")
            _check(path, header, identity)
            saved = _recover(path, len(cells))

        def save(number: int, outcome: Outcome) -> None:
            with _explained(path), path.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"cell": number, **outcome._asdict()}) + "\n")
                file.flush()
                os.fsync(file.fileno())

        yield saved, save


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"Another sweep is writing to {path}. Wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _parsed(line: bytes) -> Any:
    return parse_json(line.decode("utf-8-sig"), "The line", "a record")


def _header(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            header = _parsed(file.readline(MOST_JSON_BYTES))
    except ValueError:
        header = None
    if not (isinstance(header, dict) and FORMAT.describes(header)):
        raise InputError(f"{path} exists and is not a sweep's journal. Move it, or choose another name.")
    return header


def _check(path: Path, header: dict[str, Any], identity: dict[str, Any]) -> None:
    remedy = "Choose another output name, or discard its results with --restart."
    old = FORMAT.body(header, str(path), remedy).get("sweep")
    old = old if isinstance(old, dict) else {}
    if changed := [key for key in identity | old if identity.get(key) != old.get(key)]:
        raise InputError(f"{path} belongs to a different sweep (changed: {', '.join(changed)}). {remedy}")


def _recover(path: Path, cells: int) -> dict[int, Outcome]:
    """A later line for a cell replaces an earlier one. A last line that a kill cut short is removed."""
    saved = {}
    with path.open("r+b") as file:
        file.readline()
        for count, line in enumerate(file, start=2):
            if not line.endswith(b"\n"):
                file.truncate(file.tell() - len(line))
                break
            try:
                if line.strip():
                    number, outcome = _record(_parsed(line), cells)
                    saved[number] = outcome
            except (ValueError, KeyError, TypeError):
                raise InputError(f"Line {count} of {path} is damaged. Delete it, and run again.") from None
    return saved


def _record(record: Any, cells: int) -> tuple[int, Outcome]:
    number = whole("cell", record["cell"], 0, cells - 1)
    outcome = Outcome(**{key: record[key] for key in Outcome._fields if key in record})
    match outcome:
        case (list(rows), str() | None, _, str()) if all(isinstance(row, dict) for row in rows):
            return number, outcome
    raise TypeError
