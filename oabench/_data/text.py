"""CSV and its kin, as a table of text cells."""

from collections.abc import Collection
from pathlib import Path
from typing import IO

from oabench._data.engine import Scratch, literal, session
from oabench._data.layout import NO_SEPARATOR, SEPARATORS, find_layout
from oabench._data.table import Lines, Table
from oabench._errors import InputError

BLOCK = 1 << 17  # characters
SPARE_COLUMNS = 2  # in which the cells of a row that is too long show up
# These end the copy, so a cell that ends in them has swallowed the rest of the file.
_LAST_LINES = "\n" * 8


def text_table(file: IO[str], name: str, columns: Collection[str], decimal: str | None) -> Table:
    """DuckDB reads a copy from the header on, with one encoding and one kind of line end."""
    top = file.read(BLOCK) + file.readline(BLOCK)
    scratch = Scratch()
    if "\0" in top.partition("\n")[0]:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV in UTF-8.")
    start, header_cells, separator = find_layout(top, name, columns, decimal, scratch.folder)
    if start == len(top):
        return Table(name, (), "")
    path, one_cell = scratch.folder / "table", separator == NO_SEPARATOR
    tail, has_quotes = _copy(top[start:], file, path, "\n" if one_cell else f"\n{_LAST_LINES}\n")

    # In one column a blank line is a null. Among more, no cell is, so a null is a cell that its row lacks.
    null = "" if one_cell else "\x01"

    def relation(width: int, skip: bool) -> str:
        return f"""read_csv({literal(path)}, auto_detect = false, header = false, skip = {skip:d},
            columns = { ({f"c{place}": "varchar" for place in range(width)}) }, delim = {literal(separator)},
            quote = '"', escape = '"', nullstr = '{null}', null_padding = true, strict_mode = false,
            parallel = false, buffer_size = 4000000, max_line_size = 2000000)"""

    header, first = [""], top.count("\n", 0, start) + 1
    if has_header := header_cells > 0:
        with session(name, first, header_cells) as cursor:
            [names] = cursor.execute(f"from {relation(header_cells, False)} limit 1").fetchall()
        header = [cell or "" for cell in names]
        while len(header) > 1 and not header[-1].strip():
            header.pop()
    width = len(header) + SPARE_COLUMNS * (not one_cell)
    cells = [f"c{place}" for place in range(width)]
    last, spare = cells[len(header) - 1], cells[len(header) :]
    unclosed = f"suffix({last}, '{_LAST_LINES}')" if spare else "contains(c0, '\n')"
    return Table(
        name,
        tuple(header),
        relation(width, has_header),
        ragged=" or ".join([f"{last} is null", *(f"trim({c}) <> ''" for c in spare)]) if spare else "false",
        unclosed=unclosed if has_quotes else "false",
        empty=f"trim(concat({', '.join(cells)}), ' \t') = ''" if len(header) > 1 else "false",
        lines=Lines(path, first, has_header, one_cell, separator, tail),
        scratch=scratch,
    )


def _copy(block: str, file: IO[str], path: Path, ending: str) -> tuple[str, bool]:
    """Copies `block` and the rest of `file`, less the empty rows at its end.

    Returns the last line, and whether there is a quotation mark anywhere.
    """
    gap, tail, has_quotes = "", "", False
    with path.open("w", encoding="utf-8", newline="") as copy:
        while block:
            has_quotes |= '"' in block
            if filled := block.rstrip(f" \n{SEPARATORS}"):
                copy.writelines([gap, filled])
                gap, tail = "", (tail + gap + filled[-1000:]).rpartition("\n")[2][-1000:]
            gap, block = gap + block[len(filled) :], file.read(BLOCK)
        copy.write(gap.partition("\n")[0] + ending)
    return tail, has_quotes
