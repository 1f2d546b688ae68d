"""The sweep file: a job, the keys that stay fixed, and under [sweep] the keys that vary."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from numbers import Real
from typing import Any

from attrs import frozen

from oabench._checks import exact_number, finite, known_keys, one_of, positive, quoted
from oabench._errors import InputError
from oabench._output.documents import check_nesting, read_toml
from oabench._output.files import PathLike
from oabench._problem.priors import Beta, BetaPair
from oabench._sweep.jobs import JOBS

MOST_CELLS = 100_000
RANGE_KEYS = ("from", "to", "step")


@frozen
class Cells:
    """Every combination of the values in `axes`, numbered with the last axis running fastest."""

    job: str
    fixed: dict[str, Any]
    axes: dict[str, list[Any]]

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def point(self, number: int) -> dict[str, Any]:
        point = dict.fromkeys(self.axes)
        for key, values in reversed(self.axes.items()):
            number, place = divmod(number, len(values))
            point[key] = values[place]
        return point

    def labels(self, number: int) -> dict[str, Any]:
        """The swept values, in JSON's types."""
        labels: dict[str, Any] = json.loads(json.dumps(self.point(number), default=float))
        return labels

    def settings(self, number: int) -> dict[str, Any]:
        settings = self.fixed
        for key, value in self.point(number).items():
            settings = _with(settings, key, value)
        return settings

    @property
    def identity(self) -> dict[str, Any]:
        """What the results depend on, in JSON's types."""
        keys = {"job": self.job, **self.fixed, "sweep": list(self.axes.items())}
        identity: dict[str, Any] = json.loads(json.dumps(keys, default=str))
        return identity


def read_cells(source: PathLike | Mapping[str, Any]) -> Cells:
    if isinstance(source, Mapping):
        check_nesting(source, "The sweep")
        return _cells(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("sweep takes the path of a sweep file, or a mapping with the same keys.")
    table = read_toml(source)
    try:
        return _cells(table)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _cells(table: Mapping[str, Any]) -> Cells:
    keys = dict(table)
    job, swept = keys.pop("job", None), keys.pop("sweep", None)
    if job is None:
        raise InputError(f'Begin with the job, such as job = "solve". Choose from: {", ".join(JOBS)}.')
    if not (isinstance(swept, Mapping) and (axes := dict(_axes(swept)))):
        raise InputError("Add a table [sweep] with the keys to vary, such as batches = [5, 12, 25].")
    fixed = {key: _tidy(key, value) for key, value in keys.items()}
    job = one_of("job", job, JOBS)
    if (backend := os.environ.get("OABENCH_BACKEND")) and job != "simulate":
        # Read here, so that the journal and every worker agree on it.
        fixed.setdefault("backend", backend)
    if (count := math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise InputError(f"[sweep] has {count:,} cells, and the limit is {MOST_CELLS:,}. Split it up.")
    cells = Cells(job, fixed, axes)
    _refuse_if_hopeless(cells)
    return cells


def _axes(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, given in table.items():
        key = f"{prefix}{name}"
        if isinstance(given, Mapping) and given.keys().isdisjoint(RANGE_KEYS):
            yield from _axes(given, f"{key}.")
            continue
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError(
                f"{key} in [sweep] must be a list, or a range such as {{ from = 2, to = 10 }}. "
                "If it does not vary, move it to the top of the file."
            )
        values = list(islice(_range(key, given) if isinstance(given, Mapping) else given, MOST_CELLS + 1))
        if not 1 <= len(values) <= MOST_CELLS:
            raise InputError(f"{key} in [sweep] must have from 1 to {MOST_CELLS:,} values.")
        yield key, [_tidy(key, value) for value in values]


def _range(key: str, given: Mapping[str, Any]) -> Iterator[Fraction]:
    known_keys(f"the range of {key}", given, RANGE_KEYS)
    if not given.keys() >= {"from", "to"}:
        raise InputError(f"The range of {key} needs both from and to.")
    low, high = (Fraction(repr(finite(f"{key}.{end}", given[end]))) for end in ("from", "to"))
    step = Fraction(repr(positive(f"{key}.step", given.get("step", 1))))
    if low > high:
        raise InputError(f"{key} runs from {given['from']} down to {given['to']}. Put the lower end first.")
    return (low + place * step for place in range((high - low) // step + 1))


def _tidy(key: str, value: Any) -> Any:
    """Plain data with one spelling for each number, so that a sweep is the same however it is typed."""
    match value:
        case [Beta() as first, Beta() as second]:
            value = BetaPair(first, second)
    for method in ("to_dict", "tolist"):
        if hasattr(value, method):
            value = getattr(value, method)()
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Real | Decimal):
        number = exact_number(key, value)
        return int(number) if number % 1 == 0 and -(2**53) < number < 2**53 else number
    if isinstance(value, Mapping):
        return {name: _tidy(f"{key}.{name}", item) for name, item in value.items()}
    if isinstance(value, Iterable):
        return [_tidy(key, item) for item in value]
    raise InputError(f"{key} cannot be {quoted(value)}. A sweep takes numbers, text, lists and tables.")


def _with(table: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """A copy of `table` with a dotted key set."""
    name, _, rest = key.partition(".")
    inner = table.get(name, {})
    if rest and not isinstance(inner, dict):
        raise InputError(f"{key} in [sweep] needs {name} to be a table. Sweep {name} whole instead.")
    return table | {name: _with(inner, rest, value) if rest else value}


def _refuse_if_hopeless(cells: Cells) -> None:
    """One bad cell is a row of the table. If all are bad, the fault is the file's."""
    first = None
    for number in range(len(cells)):
        try:
            JOBS[cells.job](cells.settings(number))
        except InputError as error:
            first = first or error
        else:
            return
    assert first
    raise first
