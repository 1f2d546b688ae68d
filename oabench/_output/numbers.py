"""Results' numbers as text."""

from typing import Any


def to_digits(value: Any, digits: int) -> str:
    """A long number without its guard digits, which may be wrong."""
    from mpmath import nstr

    return str(nstr(value, digits, strip_zeros=False))


def with_error(value: Any, error: float | None, digits: int | None) -> str:
    if digits:
        return f"{to_digits(value, digits)}, to {digits} digits"
    if error is None:
        return f"{value:.6g}, with no error estimate: a finer grid would be too large"
    shown = f"{value:.12g}" if isinstance(value, float) else value
    return f"{shown} ± {error:.1e}"
