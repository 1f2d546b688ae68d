"""Arguments that several commands share."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from oabench._errors import InputError

MOST_VALUES = 100_000

ProblemPath = Annotated[Path, typer.Argument(metavar="PROBLEM", help="A problem file in TOML.")]
RulePath = Annotated[
    Path | None, typer.Option("--output", "-o", dir_okay=False, help="Save the rule to this JSON file.")
]
BackendName = Annotated[
    str | None, typer.Option("--backend", help="auto (default: numpy or numba), mpmath, cupy, or a plug-in.")
]
QuadratureName = Annotated[str | None, typer.Option("--quadrature", help="fast, paper or precise.")]
Tolerance = Annotated[float | None, typer.Option(help="The absolute error allowed; 1e-6 by default.")]
Digits = Annotated[int | None, typer.Option(help="Correct digits, on the backend mpmath.")]
Check = Annotated[str | None, typer.Option(help="Solve on this backend too, and compare.")]


def own_digits(digits: int | None, check: str | None, backend: object) -> int | None:
    """With a check, digits are asked of the backend that checks."""
    return None if check and backend != "mpmath" else digits


def numbers(key: str, text: str) -> list[float]:
    """`1,2,5`, or `LOW:HIGH:COUNT` evenly spaced, or `LOW:HIGH` in steps of 1."""
    try:
        if text.strip() and ":" not in text:
            return [float(part) for part in text.split("," if "," in text else None)]
        low, high, *rest = map(float, text.split(":"))
        (count,) = rest or [high - low + 1]
    except ValueError:
        count = math.nan
    if not (1 <= count <= MOST_VALUES and count.is_integer() and math.isfinite(low + high)):
        raise InputError(
            f"{key} cannot be {text!r}. Give numbers with commas between them, "
            f"or LOW:HIGH:COUNT for at most {MOST_VALUES:,}."
        )
    first = Fraction(str(low))
    step = (Fraction(str(high)) - Fraction(str(low))) / max(int(count) - 1, 1)
    return [float(first + i * step) for i in range(int(count))]


def spare(source: Path | None, *outputs: Path | None) -> None:
    for output in filter(None, outputs):
        if source and output.resolve() == source.resolve():
            raise InputError(f"{output} is an input, and would be overwritten. Choose another name.")
