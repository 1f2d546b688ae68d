"""`oabench reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

import oabench as oa
from oabench.cli.options import BackendName
from oabench.cli.output import AsJson, print_result


def reproduce(
    out: Annotated[Path, typer.Option(help="The folder for the figures.")] = Path("oabench-figures"),
    backend: BackendName = None,
    as_json: AsJson = False,
) -> None:
    """Solve the paper's example, and draw its figure."""
    print_result(oa.reproduce(out, backend), as_json)
