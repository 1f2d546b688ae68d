"""Solves, games, indices or simulations over a grid of settings, gathered in one table."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from attrs import field, frozen

from oabench._checks import whole
from oabench._errors import InputError
from oabench._output.files import PathLike
from oabench._output.results import Result
from oabench._output.tables import table
from oabench._output.text import counted
from oabench._sweep.cells import Cells, read_cells
from oabench._sweep.cluster import on_cluster
from oabench._sweep.jobs import Outcome
from oabench._sweep.journal import open_journal
from oabench._sweep.local import on_cores
from oabench._sweep.version import this_version
from oabench_backends.progress import tracked

MOST_WORKERS = 1_024
SHOWN_ROWS = 40


class Rows(list[dict[str, Any]]):
    """A list that may also be called, as other results' `rows()` are."""

    def __call__(self) -> list[dict[str, Any]]:
        return list(self)


@frozen(repr=False)
class Sweep(Result):
    """`rows()` are in the grid's order, and each has every column: swept keys, results, status and message.

    Of the `cells`, `resumed` were found in the journal, and `failed` have a message.

    >>> result = sweep({"job": "index", "horizon": 5, "sweep": {"observed": [1, 2]}}, workers=1)
    >>> [row["status"] for row in result.rows()]
    ['ok', 'ok']
    """

    rows: Rows = field(converter=Rows)
    cells: int
    resumed: int
    failed: int

    @property
    def columns(self) -> list[str]:
        """The keys of each row."""
        return list(self.rows[0])

    def __repr__(self) -> str:
        return f"Sweep(cells={self.cells}, resumed={self.resumed}, failed={self.failed})"

    def __str__(self) -> str:
        hidden = len(self.rows) - SHOWN_ROWS
        rows = self.rows if hidden <= 0 else self.rows[: SHOWN_ROWS // 2] + self.rows[-SHOWN_ROWS // 2 :]
        header = [key for key in self.columns if key != "worst_prior"]
        cells = [["-" if row[key] is None else row[key] for key in header] for row in rows]
        lines = table(header, cells).split("\n")
        if hidden > 0:
            lines.insert(1 + SHOWN_ROWS // 2, f"({counted(hidden, 'more row')})")
        return "\n".join(lines)


def sweep(
    source: PathLike | Mapping[str, Any],
    journal: PathLike | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
    restart: bool = False,
) -> Sweep:
    """Runs every cell of a sweep file, or of a mapping with the same keys, on local cores or a Dask cluster.

    Args:
        source: The file's path, or the mapping.
        journal: Where each result is saved as it comes, and a later call resumes from. That of NAME.toml is
            NAME.journal by default; a mapping has none unless it is given one.
        workers: The number of local processes; one for each core by default.
        scheduler: The address of a Dask scheduler, in place of local workers.
        retry_failed: Whether to run the journal's failed cells again.
        restart: Whether to discard the journal's results.

    >>> sweep({"job": "index", "horizon": 5, "sweep": {"observed": [1, 2]}}, workers=1)
    Sweep(cells=2, resumed=0, failed=0)
    """
    if scheduler is not None and workers is not None:
        raise InputError("A cluster has its own workers. Give workers or scheduler, not both.")
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(f"scheduler must be an address such as 'tcp://127.0.0.1:8786', not {scheduler!r}.")
    workers = None if workers is None else whole("workers", workers, 1, MOST_WORKERS)
    cells = read_cells(source)
    if journal is None and not isinstance(source, Mapping):
        journal = Path(source).with_suffix(".journal")
    with open_journal(journal, cells, restart) as (saved, save):
        done = {number: found for number, found in saved.items() if not (retry_failed and found.failure)}
        resumed = len(done)
        _warn_of_other_versions(done.values(), journal)
        if numbers := [number for number in range(len(cells)) if number not in done]:
            run = (
                on_cores(cells, numbers, workers)
                if scheduler is None
                else on_cluster(cells, numbers, scheduler)
            )
            with closing(run):
                for _ in tracked(numbers, cells.job):
                    number, outcome = next(run)
                    save(number, outcome)
                    done[number] = outcome
    failed = sum(bool(outcome.failure) for outcome in done.values())
    return Sweep(_rows(cells, [done[number] for number in range(len(cells))]), len(cells), resumed, failed)


def _warn_of_other_versions(saved: Iterable[Outcome], journal: PathLike | None) -> None:
    for version, count in Counter(outcome.oabench for outcome in saved).items():
        if version != this_version():
            warnings.warn(
                f"{journal} has {counted(count, 'cell')} from oabench {version}, and this is "
                f"{this_version()}. Saved results are used as they are; --restart computes them again.",
                stacklevel=3,
            )


def _rows(cells: Cells, outcomes: list[Outcome]) -> list[dict[str, Any]]:
    blank = dict.fromkeys([*cells.axes, *(key for found in outcomes for row in found.rows for key in row)])
    return [
        blank | cells.labels(number) | row | {"status": "failed" if failure else "ok", "message": failure}
        for number, (rows, failure, *_) in enumerate(outcomes)
        for row in rows or [{}]
    ]
