"""`oabench plan`."""

from pathlib import Path
from typing import Annotated

import typer

from oabench.cli.data_options import Cap, Column, Decimal, MissingText, Per, Sheet, Unit, Where, where_given
from oabench.cli.options import spare
from oabench.cli.output import AsJson, PlotPath, note, print_json, write_plot


def plan(
    better: Annotated[str, typer.Option(metavar="higher|lower", help="Which way outcomes are better.")],
    items: Annotated[float | None, typer.Option(metavar="N", help="How many items there are in all.")] = None,
    batches: Annotated[
        int | None, typer.Option(metavar="K", help="Equal batches, unless --max-harm.")
    ] = None,
    looks: Annotated[
        str | None, typer.Option(metavar="1%,5%,25%", help="Cumulative shares or counts.")
    ] = None,
    control: Annotated[
        bool, typer.Option("--control", help="Run the incumbent beside the challenger; needs no baseline.")
    ] = False,
    split: Annotated[
        str | None,
        typer.Option(metavar="50%|1%,5%,25%", help="The challenger's share of all batches, or of each."),
    ] = None,
    ship_from: Annotated[
        int | None,
        typer.Option(
            metavar="LOOK", help="The first look that may ship; else the first at the largest split."
        ),
    ] = None,
    max_harm: Annotated[
        str | None,
        typer.Option(metavar="AMOUNT", help="Size the batches for this largest plausible loss per item."),
    ] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The incumbent's past outcomes.")
    ] = None,
    column: Column = None,
    where: Where = None,
    unit: Unit = None,
    per: Per = None,
    cap: Cap = None,
    missing: MissingText = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    baseline: Annotated[
        float | None, typer.Option(metavar="MEAN", help="The incumbent's mean or rate.")
    ] = None,
    sd: Annotated[float | None, typer.Option(metavar="S", help="The incumbent's sd, per item.")] = None,
    binary: Annotated[bool, typer.Option("--binary", help="Outcomes are 0 or 1.")] = False,
    gaussian: Annotated[bool, typer.Option("--gaussian", help="Outcomes are Gaussian; needs no sd.")] = False,
    rule: Annotated[Path | None, typer.Option(metavar="FILE", help="A rule from solve or minimax.")] = None,
    tolerate: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="The challenger may be worse by this much, or by 2%.")
    ] = None,
    require: Annotated[
        str | None,
        typer.Option(metavar="AMOUNT", help="The challenger must be better by this much, or by 2%."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PLAN", help="Save the plan here.")
    ] = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """Plan when to stop a challenger against a known baseline, or to stop or ship it beside a --control."""
    import oabench as oa

    for source in (history, rule):
        spare(source, output)
    made = oa.plan(
        items=items,
        better=better,
        batches=batches,
        looks=looks,
        control=control,
        split=split,
        ship_from=ship_from,
        max_harm=max_harm,
        history=history,
        baseline=baseline,
        sd=sd,
        binary=binary,
        gaussian=gaussian,
        rule=oa.load_rule(rule) if rule else None,
        tolerate=tolerate,
        require=require,
        column=column,
        where=where_given(where),
        unit=unit,
        per=per,
        cap=cap,
        missing=missing,
        decimal=decimal,
        sheet=sheet,
    )
    keys = ("items", "looks", *(["ship_from"] if control else ["thresholds", "limits"]), "outlook")
    derived = {key: getattr(made, key) for key in keys}
    if plot:
        write_plot(plot, made)
    if output:
        made.save(output)
    if as_json:
        print_json(made.to_dict() | derived)
    else:
        print(made)
    note(f"Wrote {output}" if output else "The plan was not saved: give -o PLAN to keep it for decide.")
