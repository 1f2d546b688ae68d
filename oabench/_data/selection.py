"""In SQL: the part of a table that is asked for, as numbers and labels."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import Factory, frozen

from oabench._data.cells import Check, Number
from oabench._data.labels import BLANKS, folded
from oabench._data.moments import Moments
from oabench._data.table import Table, cell_text

ANY = "*"  # as a label to filter by


class Group(NamedTuple):
    """The rows with the same labels. The figures are those of the first column of numbers."""

    key: int
    labels: dict[int, str]  # by their place in the header
    found: dict[Check, int]  # the first row that meets each check, if any does
    mended: int
    n: int
    mean: float
    variance: float
    low: float  # this and the next two are of the values before any cap
    high: float
    uncapped_sum: float

    @property
    def moments(self) -> Moments:
        return Moments(self.n, self.mean, math.sqrt(self.variance * self.n)) if self.n else Moments()


@frozen(eq=False)
class Selection:
    """`where`, `by`, `arm` and `unit` name columns by their place in the header."""

    table: Table
    numbers: Sequence[Number]
    decimal: str | None = None
    where: Mapping[int, str] = Factory(dict)
    by: int | None = None
    arm: int | None = None
    unit: int | None = None

    def rows(self, careful: bool = True) -> str:
        """The table with more columns: each number, a `key` for the labels, and one for the `unit`."""
        read = [f"{n.read(self.table, self.decimal, careful)} as {n.name}_read" for n in self.numbers]
        added = [f"{self.key} as key", *(f"{number.value} as {number.name}" for number in self.numbers)]
        if self.unit is not None:
            label = f"trim(c{self.unit}::varchar)"  # pandas writes 7 as 7.0 once its column has had a gap
            added.append(
                f"hash(nfc_normalize(if(suffix({label}, '.0'), left({label}, -2), {label}))) as unit"
            )
        filled = f"{self.table.rows} where not ({self.table.empty})" if careful else self.table.rows
        return f"(select *, {', '.join(added)} from (select {', '.join(['*', *read])} from {filled}))"

    @property
    def labelled(self) -> list[int]:
        return [place for place in dict.fromkeys([*self.where, self.by, self.arm]) if place is not None]

    @property
    def key(self) -> str:
        return f"hash({', '.join(f'c{place}' for place in self.labelled) or 0})"

    def chooses(self, labels: Mapping[int, str]) -> bool:
        return all(
            label == ANY or folded(labels[place]) == folded(label) for place, label in self.where.items()
        )

    def within(self, keys: Sequence[int] | None) -> str:
        """The condition that a row is in one of these groups, or in any if None, and is not dropped."""
        conditions = [f"{number.name} is not null" for number in self.numbers if number.missing == "drop"]
        if self.labelled and keys is not None:
            conditions.append(f"key in (select unnest({list(keys)}::ubigint[]))")
        return " and ".join(conditions) or "true"

    def labels_at(self, place: int) -> list[str]:
        """Those that the chosen rows have in another column."""
        places = [*self.where, place]
        cells = ", ".join(map(cell_text, places))
        rows = self.table.query(
            f"select distinct {cells} from {self.table.rows} where not ({self.table.empty})"
        )
        found = (row[-1] for row in rows if self.chooses(dict(zip(places, row, strict=True))))
        return sorted({folded(label): label for label in found}.values())

    def labels_as_met(self) -> list[str]:
        """The labels in the column `by`, in the order of their first rows."""
        query = f"select c{self.by}::varchar from {self.table.rows} group by all order by min(row)"
        return [(label or "").strip() for (label,) in self.table.query(query)]

    @property
    def mended(self) -> str:
        return " or ".join(f"not {number.usable}" for number in self.numbers)

    @property
    def unnamed_units(self) -> list[Check]:
        if self.unit is None:
            return []
        return [Check(f"lower({cell_text(self.unit)}) in {BLANKS}", self.unit, "names no unit. Mend it.")]

    @property
    def unusual_mark(self) -> str | None:
        """The mark that may well separate thousands in such a file. None if the decimal mark is given."""
        if self.decimal:
            return None
        return "." if self.table.lines and self.table.lines.separator == ";" else ","
