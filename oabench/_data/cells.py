"""In SQL: the number that a cell spells, and what can be wrong with it."""

from typing import Literal, NamedTuple, TypeAlias

from oabench._checks import finite
from oabench._data.engine import double, literal
from oabench._data.table import Table
from oabench._errors import InputError

Missing: TypeAlias = Literal["drop"] | float | None
LARGEST = 1e300


def dressed_number(digit: str, letter: str) -> str:
    """The pattern of a real number in a spreadsheet's dress, such as $5.

    Dropping those as missing would drop, say, just the large ones. SQL and Python each have their own
    way to write a `digit` and a `letter`.
    """
    before, after = "[-+−－($€£¥ ]*|(USD|EUR|GBP|CHF|JPY) ?", f"[-)%$€£¥]|{letter}{{1,3}}"
    return f"({before}){digit}[{digit}.．,'’ \u00a0\u202f]*({after})?"


_DRESSED = r"\s*" + dressed_number(r"\pN", r"\pL") + r"\s*"


def check_missing(missing: object) -> Missing:
    if isinstance(missing, str):
        if missing.lower() == "drop":
            return "drop"
        try:
            missing = float(missing)
        except ValueError:
            raise InputError(f"missing must be 'drop' or a number, not {missing!r}.") from None
    return None if missing is None else finite("missing", missing)


class Check(NamedTuple):
    """Rows to look out for, and what to say of such a row, or of its cell at `place`."""

    condition: str
    place: int | None = None
    fault: str = ""


class Number(NamedTuple):
    """A column to read as numbers, which SQL calls `name`."""

    name: str
    place: int
    missing: Missing = None
    cap: float | None = None
    allowed: str = "true"  # a condition on the value
    otherwise: str = ""
    optional: str = "false"  # where it may be missing in any case
    remedy: str = "Mend it, or give --missing drop or --missing VALUE."

    def read(self, table: Table, decimal: str | None, careful: bool) -> str:
        """NULL if it is none. Only a `careful` reading takes a comma for decimal unasked."""
        if self.place in table.numeric:
            return f"c{self.place}::double"
        cell = text = f"c{self.place}::varchar"
        if decimal:
            other = ".,".replace(decimal, "")
            fits = f"regexp_full_match({cell}, '\\s*{_grouped(other)}([{decimal}]\\d*)?\\s*')"
            text = (
                f"if(contains({cell}, '{other}'), if({fits}, replace({cell}, '{other}', ''), null), {cell})"
            )
        if decimal == "," or (careful and not decimal):
            text = f"replace({text}, ',', '.')"
        word = f"trim({cell}, ' .\t')" if careful else cell
        return f"coalesce(try_cast({text} as double), try_cast({word} as boolean)::double)"

    @property
    def usable(self) -> str:
        return f"coalesce(abs({self.name}_read) < {LARGEST}, false)"

    @property
    def uncapped(self) -> str:
        filler = "null" if self.missing is None or self.missing == "drop" else double(self.missing)
        return f"if({self.usable}, {self.name}_read, {filler})"

    @property
    def value(self) -> str:
        value = self.uncapped
        return value if self.cap is None else f"if({value} > {double(self.cap)}, {double(self.cap)}, {value})"

    def faults(self) -> list[Check]:
        dressed = f"regexp_full_match(c{self.place}::varchar, {literal(_DRESSED)})"
        remedy = "Format the column as plain numbers, or give --decimal if it marks thousands."
        unmended = f"{self.name} is null and not ({self.optional})" if self.missing is None else "false"
        return [
            Check(
                f"if({self.name}_read is null, {dressed}, false)",
                self.place,
                f"is not a plain number. {remedy}",
            ),
            Check(unmended, self.place, f"is not a finite number. {self.remedy}"),
            Check(f"not ({self.allowed})", self.place, self.otherwise),
        ]

    def marks(self, unusual: str) -> list[Check]:
        """Cells with a point, with a comma, and with the `unusual` of those where it is surely decimal."""
        cell = f"c{self.place}::varchar"
        held = {mark: f"contains({cell}, '{mark}') and {self.usable}" for mark in ".,"}
        sure = f"if({held[unusual]}, not regexp_full_match({cell}, '\\s*{_grouped(unusual)}\\s*'), false)"
        return [Check(condition, self.place) for condition in (*held.values(), sure)]


def _grouped(mark: str) -> str:
    """The pattern of a whole number with `mark` between its thousands."""
    return rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"
