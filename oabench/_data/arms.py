"""Two arms' batches, side by side. A batch that an arm lacks is an empty one."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from oabench._data.batches import Outcomes
from oabench._data.labels import folded
from oabench._data.reader import Found, Reader, refuse_twice
from oabench._errors import InputError


class Arms(NamedTuple):
    challenger: list[Found]
    control: list[Found]
    notes: Sequence[str] = ()


def read_apart(reader: Reader, challenger: Sequence[Any], control: Sequence[Any]) -> Arms:
    """From each arm's own sources. Without a column to cut by, they pair off in their order."""
    # One file may hold both arms' rows only if a column tells them apart.
    refuse_twice([*challenger, *control])
    named = zip((challenger, control), ("Batch {}", "The control's batch {}"), strict=True)
    new, old = ([part for parts in reader.parts(*each) for part in parts] for each in named)
    return _paired(reader, [(new, old)])


def read_labelled(reader: Reader, sources: Sequence[Any], challenger: object, control: object) -> Arms:
    """From tables with the column `reader.arm`. Of two labels there, one tells the other."""
    tables = reader.parts(sources)
    present = {folded(part.arm): part.arm for parts in tables for part in parts if part.arm is not None}
    labels, notes = _labels(present, str(reader.arm), challenger, control)

    def of_arm(parts: list[Found], label: str | None) -> list[Found]:
        return [part for part in parts if part.arm is None or folded(part.arm) == label]

    pairs = [(of_arm(parts, labels[0]), of_arm(parts, labels[1])) for parts in tables]
    return _paired(reader, pairs)._replace(notes=notes)


def _labels(
    present: dict[str, str], column: str, challenger: object, control: object
) -> tuple[list[str | None], list[str]]:
    given = [None if label is None else folded(str(label)) for label in (challenger, control)]
    shown = ", ".join(map(repr, sorted(present.values())[:8]))
    if given[0] == given[1]:
        raise InputError(
            "Say which label is the challenger's, with --challenger LABEL, and not the same as the control's."
            + f" The column {column} has {shown}." * bool(present)
        )
    others = [label for label in present if label not in given]
    notes = [
        f"No row has {column}={text}. That column has {shown}."
        for text, label in zip((challenger, control), given, strict=True)
        if label and present and label not in present
    ]
    if notes and len(others) > given.count(None):
        raise InputError(notes[0])
    if None in given and len(others) > 1:
        raise InputError(
            f"The column {column} has more than two arms: {shown}. Choose two, with --challenger and "
            "--control."
        )
    if others and None not in given:
        notes.append(
            f"Rows of other arms were left out: {', '.join(repr(present[each]) for each in others[:8])}."
        )
    return [label or next(iter(others), None) for label in given], notes


def _paired(reader: Reader, groups: Sequence[tuple[list[Found], list[Found]]]) -> Arms:
    pairs: list[Sequence[Found | None]]
    if reader.by:
        challenger, control = ([part for group in groups for part in group[arm]] for arm in (0, 1))
        pairs = list(reader.aligned(challenger, control))
    elif any(map(any, groups)):
        pairs = [pair for group in groups for pair in list(zip_longest(*group)) or [(None, None)]]
    else:
        pairs = []
    for new, old in pairs:
        if new and old and new.time and old.time and folded(new.time.label) != folded(old.time.label):
            raise InputError(
                f"The challenger's {new.time.column} {new.time.label} would be paired with the control's "
                f"{old.time.label}. Give --by {new.time.column}, so that each batch is compared with its "
                "own."
            )
    return Arms([new or _nothing(old) for new, old in pairs], [old or _nothing(new) for new, old in pairs])


def _nothing(other: Found | None) -> Found:
    return Found(Outcomes(values=np.empty(0), source=""), other.label if other else None)
