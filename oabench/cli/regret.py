"""`oabench regret`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import oabench as oa
from oabench.cli.options import BackendName, Digits, QuadratureName, Tolerance, numbers, spare
from oabench.cli.output import AsJson, CsvPath, PlotPath, note, print_json, write_records

if TYPE_CHECKING:
    from oabench import Profile


def regret(
    rule: Annotated[Path, typer.Argument(metavar="RULE", help="A rule saved by solve or minimax.")],
    alpha: Annotated[
        str | None,
        typer.Option("--alpha", "--mean", "--rate", help="Effects or rates, as -2,0,2 or LOW:HIGH:COUNT."),
    ] = None,
    beta: Annotated[
        str | None,
        typer.Option(
            "--beta", "--variance", "--second-rate", help="Variances, or a second arm's rates, likewise."
        ),
    ] = None,
    backend: BackendName = None,
    quadrature: QuadratureName = None,
    tolerance: Tolerance = None,
    digits: Digits = None,
    grid: Annotated[
        str | None, typer.Option(help="For the quadrature paper: X_MAX,X_STEP,S_MAX,S_STEP.")
    ] = None,
    csv: CsvPath = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """A rule's regret, chances of stopping and use of the challenger, over effects and variances."""
    import numpy as np

    from oabench._solver.profile import shown_ranges

    spare(rule, csv, plot)
    loaded = oa.load_rule(rule)
    effects, variances = shown_ranges(loaded)
    alphas = numbers("--alpha", alpha or f"{effects[0]}:{effects[1]}:{201 if plot else 21}")
    count = 4 if variances[0] < variances[1] else 1
    betas = numbers("--beta", beta or f"{variances[0]}:{variances[1]}:{count}")
    found = oa.profile(
        loaded,
        [alphas],
        np.array(betas)[:, None] if beta or not loaded.problem.baseline else None,
        backend=backend,
        quadrature=quadrature,
        tolerance=tolerance,
        digits=digits,
        grid=_grid(grid) if grid else None,
    )
    if csv:
        write_records(csv, found.rows())
    if plot:
        _draw(found, plot)
    if as_json:
        print_json(found)
    else:
        print(found.summary if csv or plot else found)


def _draw(found: "Profile", path: Path) -> None:
    from oabench._output.figures import figure
    from oabench._solver.plots import draw_values

    share = found.challenger_share
    with figure(path, width=6 if share is None else 11) as canvas:
        first, *others = canvas.subplots(1, 1 + (share is not None), squeeze=False)[0]
        found.plot(first)
        if share is not None:
            draw_values(
                others[0],
                found.names,
                found.alpha,
                found.beta,
                share,
                "the challenger's share of the items",
                peak=False,
            )
    note(f"Wrote {path}")


def _grid(text: str) -> dict[str, float]:
    keys, steps = ("x_max", "x_step", "s_max", "s_step"), numbers("--grid", text)
    if len(steps) != len(keys):
        raise oa.InputError(f"--grid needs four numbers: {','.join(keys).upper()}.")
    return dict(zip(keys, steps, strict=True))
