"""`oabench sweep`: one job over a grid of settings."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import oabench as oa
from oabench._errors import InputError, ToleranceError
from oabench._output.text import counted
from oabench.cli.options import spare
from oabench.cli.output import AsJson, note, print_result, write_csv


def sweep(
    file: Annotated[Path, Argument(metavar="SWEEP", help="A sweep file in TOML.")],
    output: Annotated[
        Path | None, Option("--output", "-o", "--csv", help="The table's CSV file; NAME.csv for NAME.toml.")
    ] = None,
    workers: Annotated[int | None, Option(help="Local processes; one for each core by default.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run the failed cells again.")] = False,
    restart: Annotated[bool, Option("--restart", help="Discard the saved results.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run solves, games, indices or simulations over a grid of settings, resuming if stopped."""
    output = output or file.parent / f"{file.stem}.csv"
    if output.suffix.lower() != ".csv":
        raise InputError(f"The table is a CSV file, so {output} must end in .csv.")
    journal = output.with_suffix(".journal")
    spare(file, output, journal)
    if output.exists() and not (journal.exists() or restart):
        raise InputError(
            f"{output} exists, and no {journal} shows that it is this sweep's. "
            "Choose another name with -o, or replace it with --restart."
        )
    try:
        result = oa.sweep(
            file, journal, workers=workers, scheduler=scheduler, retry_failed=retry_failed, restart=restart
        )
    except KeyboardInterrupt:
        again = "run it again without --restart" if restart else "run it again"
        note(f"Stopped. The finished cells are in {journal}. To resume, {again}.")
        sys.exit(130)
    if result.resumed:
        note(f"Took {result.resumed:,} of {counted(result.cells, 'cell')} from {journal}")
    write_csv(output, result.columns, (list(map(_flat, row.values())) for row in result.rows))
    print_result(result, as_json)
    if result.failed:
        raise ToleranceError(
            f"{result.failed:,} of {counted(result.cells, 'cell')} failed; the column `message` says why. "
            "--retry-failed runs them again."
        )


def _flat(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict | bool) else value
