"""Checks of users' values, with messages that name the key."""

import difflib
import math
import reprlib
from collections.abc import Collection, Iterable, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

from oabench._errors import InputError

MOST_SIZE = 1e50  # of an effect, a variance or its inverse, so that their products stay finite
MOST_DIGITS = 1_000  # of a number when it is written out, so that exact arithmetic on it stays quick
OVERLONG = 10**MOST_DIGITS


def is_overlong(value: object) -> bool:
    if isinstance(value, Decimal):
        _, digits, exponent = value.as_tuple()
        return isinstance(exponent, int) and max(len(digits), abs(exponent)) > MOST_DIGITS
    return isinstance(value, int | Fraction) and max(abs(value.numerator), value.denominator) >= OVERLONG


def quoted(value: object) -> str:
    """A user's value for a message, cut short if it is long or deep."""
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 100
    try:
        return brief.repr(value)
    except ValueError:  # Python refuses to print a huge integer
        return "a value with thousands of digits"


def finite(key: str, value: object) -> float:
    if type(value) is float and abs(value) < 1e300:
        return value
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise InputError(f"{key} must be a number, not {quoted(value)}.")
    if is_overlong(value):
        raise InputError(f"{key} must be a finite number, of no more than {MOST_DIGITS:,} digits in full.")
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.inf
    if not abs(number) < 1e300:
        raise InputError(f"{key} must be a finite number, not {value}.")
    return number


def positive(key: str, value: object) -> float:
    number = finite(key, value)
    if number <= 0:
        raise InputError(f"{key} must be above 0, not {value}.")
    return number


def moderate(key: str, value: object, above_zero: bool = False) -> None:
    number, least = (positive(key, value), 1 / MOST_SIZE) if above_zero else (finite(key, value), -MOST_SIZE)
    if not least <= number <= MOST_SIZE:
        raise InputError(
            f"{key} must be from {least:.0e} to {MOST_SIZE:.0e}, not {number:g}. Change the units."
        )


def listed(value: object) -> list[Any] | None:
    """The entries of a list, an array or the like. Text has none, nor has anything without an order."""
    if isinstance(value, str | Mapping | Set) or not isinstance(value, Iterable):
        return None
    return list(value) if getattr(value, "ndim", 1) else None


def whole(key: str, value: object, least: int, most: float = math.inf) -> int:
    number = finite(key, value)
    if not number.is_integer():
        raise InputError(f"{key} must be a whole number, not {value}.")
    if not least <= number <= most:
        span = f"at least {least:,}" if most == math.inf else f"from {least:,} to {int(most):,}"
        raise InputError(f"{key} must be {span}, not {int(number):,}.")
    return int(value) if isinstance(value, int) else int(number)


def suggestion(word: object, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches((word if isinstance(word, str) else quoted(word)).lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def one_of(key: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise InputError(f"{key} cannot be {quoted(value)}. {suggestion(value, known)}")
    return value


def known_keys(where: str, keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise InputError(f"Unknown key {quoted(key)} in {where}. {suggestion(key, known)}")


def exact_number(key: str, value: Any) -> float | Fraction:
    """A float where that prints as the same decimal, and otherwise a fraction, so that no digit is lost."""
    number = finite(key, value)
    if hasattr(value, "_mpf_") and number:
        from oabench_backends.numerics.types import exact  # which would load NumPy at start-up

        value = exact(value)
    if isinstance(value, int | Decimal | Fraction) and Fraction(value) != Fraction(repr(number)):
        return Fraction(value)
    return number


def interval(key: str, value: object) -> tuple[float, float]:
    """A range [low, high]. One number stands for both ends."""
    ends = listed(value) or [value, value]
    if len(ends) != 2:
        raise InputError(f"{key} must be a range of two numbers, [low, high].")
    from oabench_backends.numerics.types import Rounded

    numbers = (end if isinstance(end, Rounded) else exact_number(key, end) for end in ends)
    low, high = (Rounded(end) if isinstance(end, Fraction) else end for end in numbers)
    if low > high:
        raise InputError(f"{key} runs from {low:g} down to {high:g}. Put the lower end first.")
    return low, high
