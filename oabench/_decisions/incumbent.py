"""What a plan knows of the incumbent: what the user states, or what a history shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import asdict, evolve, frozen

from oabench._checks import finite, positive
from oabench._data.batches import Metric, Outcomes, Summary, is_binary, mending_notes
from oabench._data.reader import Reader
from oabench._data.tallies import dominance_notes, tallies
from oabench._decisions.intake import Reading, cap_given, check_metric
from oabench._decisions.shape import Shape
from oabench._errors import InputError

_FILE_OPTIONS = ("missing", "decimal", "sheet")


@frozen
class Incumbent:
    mean: float | None
    sd: float | None
    binary: bool
    metric: Metric
    rows: int | None = None
    cap_quantile: float | None = None
    shape: Shape | None = None
    notes: Sequence[str] = ()
    event_rate: float | None = None  # of values other than 0, if most are 0

    def fields(self, warnings: Sequence[str]) -> dict[str, Any]:
        """Those of a plan that come from here."""
        return asdict(self.metric) | {
            "baseline": self.mean,
            "history_rows": self.rows,
            "cap_quantile": self.cap_quantile,
            "shape": self.shape,
            "warnings": (*self.notes, *warnings),
        }


def stated(baseline: float | None, sd: float | None, binary: bool, reading: Reading) -> Incumbent:
    mean = None if baseline is None else finite("baseline", baseline)
    metric, quantile = _metric(reading, binary)
    if quantile or metric.where or any(reading.get(key) is not None for key in _FILE_OPTIONS):
        raise InputError("--where, --missing, --decimal, --sheet and a cap at a quantile need a --history.")
    if binary and mean is not None and not 0 <= mean <= 1:
        raise InputError(f"A binary baseline is a rate from 0 to 1, such as 0.02 for 2%, not {mean:g}.")
    return Incumbent(mean, None if sd is None else positive("sd", sd), binary, metric)


def observed(history: Any, binary: bool, reading: Reading, detect: bool) -> Incumbent:
    """A history of 0s and 1s is taken for binary if `detect` is set."""
    metric, quantile = _metric(reading, binary)
    passed: dict[str, Any] = {key: reading.get(key) for key in _FILE_OPTIONS}
    parts = Reader(metric, binary=binary, **passed).read([history], "The history")
    batch, *others = (part.batch for part in parts)
    if others or (isinstance(batch, Summary) and (quantile or metric.cap is not None)):
        raise InputError("Give the history's rows, or one summary of them all and no cap.")
    if isinstance(batch, Outcomes):
        if batch.is_blank or not len(batch):
            raise InputError("The history is empty, or all its values are missing.")
        check_metric(metric.unit, metric.per, batch)
        cap = float(np.quantile(batch.values, quantile)) if quantile else metric.cap
        metric = evolve(batch.metric if batch.origins or batch.column else metric, cap=cap)
        items = batch.items(cap)
        binary |= detect and batch.per is None and bool(is_binary(items).all() and cap != 0)
    else:
        binary |= detect and isinstance(batch, Summary) and batch.binary
    [tally] = tallies([batch], metric.cap, binary)
    n, mean, sd = tally.so_far.n, float(tally.so_far.mean), float(tally.so_far.sd)
    if n < 2 or not (binary or sd > 1e-14 * abs(mean)):
        raise InputError(
            f"The history has no spread: {f'every value is {mean:g}' if n else 'it is empty'}. "
            f"Give {'a longer one' if metric.cap is None else 'a higher cap'}, or a baseline and sd."
        )
    notes = mending_notes([batch])
    if binary:
        return Incumbent(round(n * mean) / n, None, True, metric, n, quantile, notes=notes)
    found = Incumbent(mean, sd, False, metric, n, quantile, notes=notes + dominance_notes([tally]))
    if not isinstance(batch, Outcomes):
        return found
    events = float((batch.values != 0).mean())
    return evolve(found, shape=Shape.of(items), event_rate=events if events < 0.5 else None)


def _metric(reading: Reading, binary: bool) -> tuple[Metric, float | None]:
    """With the quantile, if the cap is one."""
    cap, quantile = cap_given(reading.get("cap"))
    if binary and reading.get("per"):
        raise InputError("A ratio is not binary. Give its history, or its baseline and sd.")
    given: dict[str, Any] = {key: reading.get(key) for key in ("column", "where", "unit", "per")}
    return Metric(**given, cap=cap), quantile
