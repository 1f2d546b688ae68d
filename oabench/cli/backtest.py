"""`oabench backtest`."""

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


def backtest(
    plan_path: PlanPath,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="A past experiment's rows, in their order.")
    ],
    arm: Arm = None,
    challenger: Challenger = None,
    control: Control = None,
    by: By = None,
    dates: Dates = None,
    column: Column = None,
    where: Where = None,
    unit: Unit = None,
    per: Per = None,
    cap: Cap = None,
    missing: MissingText = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    as_given: AsGiven = False,
    resamples: Annotated[int, typer.Option(help="How many times to redraw the experiment.")] = 2000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same resamples.")] = 0,
    effect_sd: Annotated[
        float | None,
        typer.Option(metavar="S", help="With a control: Test & Roll's prior sd of the difference."),
    ] = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """Replay a past experiment through a plan, and through the tests that people use in its place."""
    from oabench._decisions.baseline import backtesting as against_baseline
    from oabench._decisions.baseline.plan import Plan
    from oabench._decisions.control import backtesting as with_control
    from oabench._decisions.intake import Arrival
    from oabench._decisions.plans import load_plan

    plan = load_plan(plan_path)
    options = Arrival(
        arm=arm,
        challenger=challenger,
        control=control_given(control, arm),
        by=by,
        dates=dates,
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
    if isinstance(plan, Plan) and effect_sd is not None:
        raise InputError("--effect-sd is for a plan made with --control.")
    result = (
        against_baseline.backtest(plan, files, resamples, seed, options)
        if isinstance(plan, Plan)
        else with_control.backtest(plan, files, resamples, seed, options, effect_sd)
    )
    if plot:
        write_plot(plot, result.in_order)
    print_result(result, as_json)
