"""`oabench regret`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import oabench as oa
from oabench.cli.options import BackendName, Digits, QuadratureName, Tolerance, numbers, spare
from oabench.cli.output import AsJson, CsvPath, PlotPath, note, print_json, print_table, to_digits, write_csv

if TYPE_CHECKING:
    from oabench import Rule

SHOWN_STAGES = 12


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

    spare(rule, csv, plot)
    loaded = oa.load_rule(rule)
    on_counts, known = loaded.problem.outcome == "bernoulli", loaded.problem.baseline
    effects, variances = _rate_ranges(loaded) if on_counts else _ranges(loaded)
    alphas = numbers("--alpha", alpha or f"{effects[0]}:{effects[1]}:{201 if plot else 21}")
    betas = numbers(
        "--beta", beta or f"{variances[0]}:{variances[1]}:{1 + 3 * (variances[0] < variances[1])}"
    )
    found = oa.profile(
        loaded,
        [alphas],
        np.array(betas)[:, None] if beta or not known else None,
        backend=backend,
        quadrature=quadrature,
        tolerance=tolerance,
        digits=digits,
        grid=_grid(grid) if grid else None,
    )
    usual = loaded.largest_variance is not None
    header = ["mean", "variance", "regret"] if usual else ["alpha", "beta", "regret"]
    if on_counts:
        header[:2] = "rate", "baseline" if known else "second_rate"
    columns = [found.alpha, found.beta, found.regret]
    if found.challenger_share is not None:
        header, columns = [*header, "challenger_share"], [*columns, found.challenger_share]
    if found.stop_chance is not None:
        header += [f"stop_after_{k}" for k in range(loaded.problem.batches)]
        columns += [*np.moveaxis(found.stop_chance, -1, 0)]
    rows = list(zip(*(column.ravel().tolist() for column in columns), strict=True))
    if csv:
        write_csv(csv, header, rows)
    if plot:
        from oabench._solver.plots import plot_profile

        plot_profile(plot, found, usual)
        note(f"Wrote {plot}")
    if as_json:
        print_json(found)
        return
    if not (csv or plot):
        names = [name.replace("stop_after_", "stop ") for name in header[: 4 + SHOWN_STAGES]]
        shown = [
            [
                *row[:2],
                to_digits(row[2], digits) if digits else row[2],
                *(f"{p:.4f}" for p in row[3 : len(names)]),
            ]
            for row in rows
        ]
        print_table(names, shown)
        if len(names) < len(header):
            note("For the chances of stopping after later batches, use --csv or --json.")
    worst = max(rows, key=lambda row: row[2])
    print(
        f"Largest here: {float(worst[2]):.6g}, at {header[0]} = {worst[0]:g} and {header[1]} = {worst[1]:g}."
    )


def _grid(text: str) -> dict[str, float]:
    keys, steps = ("x_max", "x_step", "s_max", "s_step"), numbers("--grid", text)
    if len(steps) != len(keys):
        raise oa.InputError(f"--grid needs four numbers: {','.join(keys).upper()}.")
    return dict(zip(keys, steps, strict=True))


def _rate_ranges(rule: "Rule") -> tuple[tuple[float, float], tuple[float, float]]:
    """The problem's own, or else five standard errors about the baseline; for a second arm, inner rates."""
    problem = rule.problem
    given = problem.parameters and problem.parameters.rate
    if problem.baseline is None:
        return given or (0, 1), given or (0.2, 0.8)
    rate = float(problem.baseline)
    reach = 5 * (rate * (1 - rate) / problem.items) ** 0.5
    return given or (max(rate - reach, 0), min(rate + reach, 1)), (rate, rate)


def _ranges(rule: "Rule") -> tuple[tuple[float, float], tuple[float, float]]:
    """The problem's set of parameters, or else the variances of its atoms and five standard errors."""
    given, units = rule.problem.ranges or oa.Parameters(), rule.units
    atoms = [float(atom[1]) for atom in getattr(rule.problem.prior, "atoms", ()) if len(atom) == 3]
    own = atoms or [float(units.variance)]
    variances = given.beta or given.variance or (min(own), max(own))
    low, high = given.effect or (-5, 5)
    unit = float(units.mean) * (variances[1] / float(units.variance)) ** 0.5
    return given.alpha or given.mean or (low * unit, high * unit), variances
