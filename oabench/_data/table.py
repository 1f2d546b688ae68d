"""A user's table as SQL sees it, whatever it came from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from oabench._checks import suggestion
from oabench._data.engine import Scratch, session
from oabench._data.labels import folded
from oabench._errors import InputError


def cell_text(place: int) -> str:
    """In SQL: a cell as text, trimmed, and empty if it is null."""
    return f"trim(coalesce(c{place}::varchar, ''))"


@frozen
class Lines:
    """The copy of a text file that is parsed, and how its rows lie on the lines of the original."""

    path: Path
    first: int = 1  # the line at which the copy starts
    has_header: bool = False
    blank_is_row: bool = False
    separator: str = ""
    tail: str = ""  # the last line


@frozen(eq=False)
class Table:
    """`relation` has the columns c0, c1, … of the header, and maybe spare ones for rows that are too long."""

    name: str
    header: tuple[str, ...]  # ("",) for one column with no header, and () for an empty file
    relation: str
    numeric: frozenset[int] = frozenset()  # the columns that hold numbers and not their text
    ragged: str = "false"  # whether a row has too few or too many cells
    unclosed: str = "false"  # whether a quotation mark in it has swallowed the rest of the file
    empty: str = "false"  # whether it is only a gap between rows
    lines: Lines | None = None
    frame: Callable[[], Any] | None = None  # gives the object that `relation` calls frame
    scratch: Scratch | None = None
    categories: Mapping[int, Sequence[str]] = Factory(dict)  # of the columns that have an order of their own

    @property
    def rows(self) -> str:
        return f"(select *, row_number() over () as row from {self.relation})"

    @property
    def columns(self) -> list[str]:
        return [f"c{place}" for place in range(len(self.header))]

    @property
    def has_rows(self) -> bool:
        return bool(self.header and self.query(f"select 1 from {self.rows} where not ({self.empty}) limit 1"))

    @contextmanager
    def session(self) -> Iterator[Any]:
        """A frame can be read once in a session."""
        with session(self.name, self.lines.first if self.lines else 1, len(self.header)) as cursor:
            if self.frame:
                cursor.register("frame", self.frame())
            yield cursor

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with self.session() as cursor:
            return list(cursor.execute(sql).fetchall())

    def cells(self, row: int) -> list[str]:
        """As text. The list is empty if there is no such row."""
        texts = ", ".join(map(cell_text, range(len(self.header))))
        return list(*self.query(f"select {texts} from {self.rows} where row = {row} limit 1"))

    def place(self, row: int) -> str:
        """Where a row is in the user's file. Rows count from 1."""
        if not (lines := self.lines):
            return f"{self.name}, row {row}"
        breaks = 0  # within the cells of the rows above
        if lines.separator:
            text = f"concat_ws(' ', {', '.join(self.columns)})"
            pattern = "\n" if lines.blank_is_row else "\n+"
            [(breaks,)] = self.query(
                f"select coalesce(sum(len(regexp_extract_all({text}, '{pattern}'))), 0) "
                f"from (from {self.relation} limit {row - 1}) where contains({text}, '\n')"
            )
        header_lines = 1 + "".join(self.header).count("\n") if lines.has_header else 0
        with lines.path.open("rb") as file:
            numbered = islice(enumerate(file, lines.first), header_lines, None)
            counted = (number for number, line in numbered if lines.blank_is_row or line != b"\n")
            return f"{self.name}, line {next(islice(counted, row - 1 + breaks, None))}"

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.header)

    def position(self, name: str) -> int:
        found = [place for place, label in enumerate(self.header) if folded(label) == folded(name)]
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns named {name!r}. Rename all but one.")
        if not found:
            names = [label for label in self.header if label]
            remedy = suggestion(name, names) if names else "It has no header row."
            raise InputError(f"{self.name} has no column {name!r}. {remedy}")
        return found[0]
