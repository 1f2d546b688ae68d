"""The options of every command that reads users' data."""

from pathlib import Path
from typing import Annotated

import typer

from oabench._errors import InputError

PlanPath = Annotated[Path, typer.Argument(metavar="PLAN", help="The file that `oabench plan` wrote.")]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="The column that holds the outcomes.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=LABEL", help="Read only these rows. May be repeated.")
]
MissingText = Annotated[
    str | None,
    typer.Option(metavar="drop|VALUE", help="What to do with blank, NaN, infinite or non-numeric values."),
]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, where a file leaves it open.")
]
Unit = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Add rows up to one item for each user or cluster.")
]
Per = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Measure the outcomes' sum over this column's sum.")
]
Cap = Annotated[
    str | None,
    typer.Option(metavar="VALUE|99%", help="Limit each item to this number, or quantile of the history."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, if a workbook has several.")]
By = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Cut the table into batches by a date, wave or label.")
]
Dates = Annotated[str | None, typer.Option(metavar="day-first|month-first", help="How to read 01/02/2024.")]
Arm = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="With a control: the column that names the arm.")
]
Challenger = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The challenger's label in that column.")
]
Control = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL|FILE",
        help="The control's label among several arms. Without --arm, a file of its data; may be repeated.",
    ),
]
AsGiven = Annotated[bool, typer.Option("--as-given", help="Take files out of their numbered order.")]


def where_given(where: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in where or ():
        column, equals, label = text.partition("=")
        if not equals or column in found:
            raise InputError(
                f"--where takes COLUMN=LABEL, such as arm=match, once for a column; not {text!r}."
            )
        found[column] = label
    return found


def control_given(control: list[str] | None, arm: str | None) -> str | list[Path] | None:
    if not control:
        return None
    if not arm:
        return list(map(Path, control))
    if len(control) > 1:
        raise InputError("With --arm, give --control once: it is the control's label.")
    return control[0]
