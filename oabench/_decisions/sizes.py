"""Whole batch sizes that sum to N: equal, or from looks."""

from collections.abc import Iterable
from itertools import pairwise

from oabench._checks import finite, whole
from oabench._decisions.wording import typed_number
from oabench._errors import InputError
from oabench._minimax.sizes import whole_sizes

LEAST_SIZE = 2
MOST_BATCHES = 500


def equal_sizes(items: int, batches: int) -> list[int]:
    _check_count(items, whole("batches", batches, 2, MOST_BATCHES))
    size, extra = divmod(items, int(batches))
    return [size + (number >= batches - extra) for number in range(int(batches))]


def sizes_at(items: int, looks: float | str | Iterable[float | str]) -> list[int]:
    """From cumulative shares or counts. A last look at 100% only says where the plan ends."""
    if not isinstance(looks, Iterable):
        looks = [looks]
    given = looks.split(",") if isinstance(looks, str) else list(looks)
    ends = [_look(items, look) for look in given]
    if ends and ends[-1] == items:
        ends.pop()
    if not ends or not all(earlier < later for earlier, later in pairwise([0, *ends, items])):
        raise InputError(
            f"looks must rise from 0 to the {items:,} items, and {','.join(map(str, given))} do not. "
            "They are cumulative: shares such as 1%,5%,25%, or counts such as 100,500,2500."
        )
    _check_count(items, whole("The number of batches", len(ends) + 1, 2, MOST_BATCHES))
    return list(whole_sizes(items, ends, LEAST_SIZE))


def _look(items: int, look: float | str) -> float:
    if isinstance(look, str):
        refusal = f"A look is a share such as 5% or 0.05, or a count, and {look!r} is neither."
        look, is_percentage = typed_number(look, refusal)
        if is_percentage:
            return finite("A look", look) * items / 100
    if finite("A look", look) <= 1:
        return float(look) * items
    return whole("A look above 1 is a count, and", look, LEAST_SIZE)


def _check_count(items: int, batches: int) -> None:
    if items < LEAST_SIZE * batches:
        raise InputError(
            f"{items:,} items cannot fill {batches} batches of at least {LEAST_SIZE}. Take fewer batches."
        )
