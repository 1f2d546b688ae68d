"""Lists, arrays, and pandas or Polars columns, as outcomes."""

import math
import re
from typing import Any

import numpy as np

from oabench._data.batches import Outcomes
from oabench._data.cells import LARGEST, Missing, dressed_number
from oabench._errors import InputError
from oabench_backends.numerics.types import Floats

_DESCRIBED = ("count", "mean", "std")
_DRESSED = re.compile(dressed_number(r"\d", r"[^\W\d_]"))
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)


def is_described(given: Any) -> bool:
    """Whether it is what pandas' `describe` makes of a column: a summary, and not eight items."""
    return hasattr(given, "to_frame") and all(key in getattr(given, "index", ()) for key in _DESCRIBED)


def as_outcomes(given: Any, source: str, missing: Missing) -> Outcomes:
    try:
        values = _floats(given)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    usable = np.abs(values) < LARGEST
    if mended := int((~usable).sum()):
        if missing is None:
            raise InputError(
                f"{source}: Item {usable.argmin() + 1} is not a finite number. "
                "Mend it, or give missing='drop' or a value."
            )
        values = values[usable] if missing == "drop" else np.where(usable, values, missing)
    is_blank = 0 < mended == len(usable)
    return Outcomes(values=values, source=source, mended=mended, missing=missing, is_blank=is_blank)


def _floats(given: Any) -> Floats:
    values = np.asanyarray(given) if not isinstance(given, list | tuple) else np.array(given, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or values.dtype.kind not in "biufOUT":
        raise InputError(
            f"Expected one column of numbers, a Summary, a frame or a file that exists, not {given!r:.60}. "
            "Batches go in a list, even a single one."
        )
    try:
        return np.asarray(np.ma.filled(values.astype(float, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError):
        return np.array([_float(value) for value in values], dtype=float)


def _float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        text = str(value).strip()
    if isinstance(value, str) and _DRESSED.fullmatch(text):
        raise InputError(f"{value!r} is not a plain number. Convert the column to numbers.")
    return _TRUTHS.get(text.lower(), math.nan)
