"""`oabench compare`: heuristics beside the optimal rule."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import oabench as oa
from oabench.cli.options import numbers, spare
from oabench.cli.output import (
    AsJson,
    CsvPath,
    PlotPath,
    print_result,
    write_plot,
    write_records,
)


def compare(
    problem: Annotated[Path, Argument(help="A problem file, for `minimax`, or for `solve` on two arms.")],
    rule: Annotated[list[Path] | None, Option(help="A stored rule to rank too. May be repeated.")] = None,
    rivals: Annotated[
        str | None, Option(metavar="LIST", help="Such as ucb1,thompson, or none; all by default.")
    ] = None,
    rates: Annotated[
        list[str] | None,
        Option(metavar="PAIR", help="For two Bernoulli arms, such as 0.9,0.8. May be repeated."),
    ] = None,
    runs: Annotated[float, Option(metavar="N", help="Runs at each point, for simulated policies.")] = 10_000,
    seed: Annotated[int, Option(help="For simulated policies.")] = 0,
    csv: CsvPath = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """Rank UCB, greedy, Thompson and other heuristics against the optimal rule."""
    for source in (problem, *(rule or ())):
        spare(source, csv)
    rules = {str(path): oa.load_rule(path) for path in rule or ()}
    names = None if rivals is None else [name.strip().lower() for name in rivals.split(",")]
    names = [] if names == ["none"] else names
    pairs = [numbers("--rates", pair) for pair in rates] if rates else None
    found = oa.compare(oa.read_problem(problem), runs, seed, rules, rivals=names, rates=pairs)  # type: ignore[arg-type]
    print_result(found, as_json)
    if csv:
        write_records(csv, found.rows())
    if plot:
        write_plot(plot, found)
