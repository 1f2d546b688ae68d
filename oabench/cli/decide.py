"""`oabench decide`."""

from pathlib import Path
from typing import Annotated

import typer

from oabench._errors import InputError
from oabench.cli.data_options import (
    Arm,
    AsGiven,
    By,
    Cap,
    Challenger,
    Column,
    Control,
    Dates,
    Decimal,
    MissingText,
    Per,
    PlanPath,
    Sheet,
    Unit,
    Where,
    control_given,
    where_given,
)
from oabench.cli.output import AsJson, PlotPath, print_result, write_plot

EXIT_CODES = {"continue": 0, "complete": 0, "stop": 10, "wait": 11, "ship": 12}


def decide(
    plan_path: PlanPath,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="A file for each batch so far, or one table with --by. - is standard input.",
        ),
    ] = None,
    summaries: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One row for each batch: n,mean,sd or n,successes.")
    ] = None,
    arm: Arm = None,
    challenger: Challenger = None,
    control: Control = None,
    by: By = None,
    dates: Dates = None,
    cumulative: Annotated[
        bool | None,
        typer.Option(
            "--cumulative/--per-batch",
            help="Whether each batch holds the ones before it.",
            show_default=False,
        ),
    ] = None,
    as_given: AsGiven = False,
    column: Column = None,
    where: Where = None,
    unit: Unit = None,
    per: Per = None,
    cap: Cap = None,
    missing: MissingText = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """Say what to do, given all batches so far. Exits with 0 to go on, 10 to stop, 11 to wait, 12 to ship."""
    from oabench._decisions.plans import load_plan

    if summaries and (files or column or missing):
        raise InputError("--summaries stands for all batches: give it no batch files, --column or --missing.")
    plan = load_plan(plan_path)
    decision = plan.decide(
        [summaries] if summaries else files or [],
        summaries=bool(summaries) or None,
        arm=arm,
        challenger=challenger,
        control=control_given(control, arm),
        by=by,
        dates=dates,
        cumulative=cumulative,
        as_given=as_given,
        column=column,
        where=where_given(where),
        unit=unit,
        per=per,
        cap=cap,
        missing=missing,
        decimal=decimal,
        sheet=sheet,
    )
    if plot:
        write_plot(plot, decision)
    print_result(decision, as_json)
    raise typer.Exit(EXIT_CODES[decision.action])
