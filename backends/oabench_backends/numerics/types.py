"""The kinds of numbers and arrays."""

from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = Any  # lives wherever the backend keeps its numbers
Real: TypeAlias = float | Fraction


class Rounded(float):
    """A double that keeps the number it was rounded from, for the few that need all of its digits."""

    def __init__(self, source: Real) -> None:
        self.source = exact(source)


def exact(number: Real) -> Fraction:
    """A float stands for the decimal that it prints as, so 0.16 is 16/100. An `mpf` stands for itself."""
    if isinstance(number, Rounded):
        return number.source
    if hasattr(number, "_mpf_"):
        negative, mantissa, exponent, _ = number._mpf_
        return Fraction(-int(mantissa) if negative else int(mantissa)) * Fraction(2) ** int(exponent)
    return Fraction(str(number)) if isinstance(number, float) else Fraction(number)
