"""`oabench verify`."""

from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from typing import TypedDict

import typer

from oabench.cli.output import AsJson, note, print_json


class Row(TypedDict):
    equation: str
    subject: str
    verdict: str
    correction: str | None


def verify(as_json: AsJson = False) -> None:
    """Derive the paper's equations and the solvers' kernels with sympy, and compare."""
    rows = []
    for row in _rows():
        rows.append(row)
        if not as_json:
            remedy = f": {row['correction']}" if row["correction"] else ""
            print(f"{row['equation']:26}  {row['verdict']:8}  {row['subject']}{remedy}", flush=True)
    count = Counter(row["verdict"] for row in rows)
    if as_json:
        print_json({"passed": not count["fails"], "checks": rows})
    note(f"{len(rows)} checks: {count['holds']} hold, {count['misprint']} misprints, {count['fails']} fail.")
    if count["fails"]:
        raise typer.Exit(3)


def _rows() -> Iterator[Row]:
    from oabench_derivations.registry import CHECKS, FILES

    for check in CHECKS:
        verdict = check.verdict()
        correction = check.misprint.correction if check.misprint and verdict == "misprint" else None
        yield Row(equation=check.equation, subject=check.subject, verdict=verdict, correction=correction)
    for file in FILES:
        installed = files("oabench_backends").joinpath(file.path)
        stale = file.stale(installed.read_text("utf-8") if installed.is_file() else "")
        yield Row(
            equation=file.path,
            subject="the installed kernels are the emitted ones",
            verdict="fails" if stale else "holds",
            correction=f"it differs in {stale}. Reinstall oabench, or in a checkout emit them again"
            if stale
            else None,
        )
