"""`oabench index`."""

import math
from itertools import product
from typing import Annotated, Any

import typer

import oabench as oa
from oabench._checks import whole
from oabench.cli.options import MOST_VALUES, BackendName, Tolerance, numbers
from oabench.cli.output import AsJson, CsvPath, note, plain, print_json, write_records
from oabench_backends.progress import tracked


def index(
    observed: Annotated[
        str | None, typer.Option(help="Gaussian rewards so far. A list such as 1,2,5 or 1:10 gives a table.")
    ] = None,
    prior: Annotated[
        str | None, typer.Option("--prior", "--beta", metavar="A,B", help="A Bernoulli arm's beta prior.")
    ] = None,
    successes: Annotated[str | None, typer.Option(help="Since that prior, or a list.")] = None,
    failures: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    horizon: Annotated[str | None, typer.Option(help="Plays left, or a list.")] = None,
    discount: Annotated[
        str | None, typer.Option(help="What a play counts for beside the last, or a list.")
    ] = None,
    known_variance: Annotated[bool, typer.Option("--known-variance/--unknown-variance")] = True,
    backend: BackendName = None,
    tolerance: Tolerance = None,
    csv: CsvPath = None,
    as_json: AsJson = False,
) -> None:
    """The Gittins index of a Gaussian arm, as (index - sample mean)/sd, or of a Bernoulli arm, as a rate."""
    from oabench._solver.rate_index import index_table

    given = {
        "horizon": horizon,
        "discount": discount,
        "observed": observed,
        "successes": successes,
        "failures": failures,
    }
    axes = {key: numbers(f"--{key}", text) for key, text in given.items() if text is not None}
    whole("The number of indices", math.prod(map(len, axes.values())), 1, MOST_VALUES)
    header = [*axes, "value", "error"]
    # One call serves all counts of a Bernoulli arm.
    counts = {key: axes.pop(key) for key in ("successes", "failures") if key in axes}
    shared: dict[str, Any] = dict(zip(counts, zip(*product(*counts.values()), strict=True), strict=True))
    shared |= {"known_variance": known_variance, "backend": backend, "tolerance": tolerance}
    shared["prior"] = None if prior is None else _beta(prior)
    entries: list[dict[str, Any]] = []
    for cell in tracked(list(product(*axes.values())), "Indices"):
        shared |= zip(axes, cell, strict=True)
        found = oa.index(**shared)
        fields = plain(found)
        entries += [fields | row for row in found.rows()]
    rows = [{key: entry[key] for key in header} for entry in entries]
    if csv:
        write_records(csv, rows)
    if as_json:
        print_json(entries[0] if len(entries) == 1 else {"indices": entries})
    elif not csv:
        print(index_table(rows))
    if any(row["value"] == math.inf for row in rows):
        note(
            f"The index is infinite with too few observations: it needs {1 if known_variance else 3} or more."
        )


def _beta(text: str) -> "oa.Beta":
    if len(parameters := numbers("--prior", text)) != 2 or ":" in text:
        raise oa.InputError(f"--prior needs the two numbers of a beta prior, such as 1,1, not {text!r}.")
    return oa.Beta(*parameters)
