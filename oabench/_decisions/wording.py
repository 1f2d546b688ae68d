"""Numbers as people read them, and as they type them."""

import math
from collections.abc import Iterable

from oabench._errors import InputError
from oabench._output.text import counted, printable


def shown(value: float, step: float | None = None, figures: int = 4) -> str:
    """To so many figures, or to more if it takes them to see two figures of `step`."""
    if value and step and math.isfinite(step) and math.isfinite(value / step):
        places = math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(step)))
        figures = min(max(figures, places + 2), 15)
    rounded = float(f"{value:.{figures}g}")
    return f"{rounded:,.15g}"


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + shown(value + 0, figures=3)


def beside(first: float, second: float, figures: int = 4) -> tuple[str, str]:
    """With figures enough to tell the two apart."""
    step = 0 if math.isclose(first, second, rel_tol=1e-14) else first - second
    return shown(first, step, figures), shown(second, step, figures)


def item_count(items: int) -> str:
    return counted(items, "item")


def percent(chance: float) -> str:
    return f"{chance:.1%}"


def share(part: float) -> str:
    return f"{shown(100 * part, figures=3)}%"


def with_warnings(lines: Iterable[str], warnings: Iterable[str]) -> str:
    """Users' names and labels are among them, and must not steer a terminal."""
    return printable("\n".join([*lines, *(f"Warning: {warning}" for warning in warnings)]))


def typed_number(text: str, refusal: str) -> tuple[float, bool]:
    """The number in "0.5" or "2%", and whether it is a percentage."""
    try:
        return float(text.strip().removesuffix("%")), "%" in text
    except ValueError:
        raise InputError(refusal) from None
