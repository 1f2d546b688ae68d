"""A layer of states, of which each row keeps a window. Outside it, values are 0.

A column of `windows` has a row's first count of successes, their end, and its origin: the place in the
layer's values that the count 0 would have. `rows` is the model's `row_table`.
"""

from attrs import frozen

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.primitives import Floats1, Ints2, prefetch
from oabench_backends.numerics.types import Array

START, END, ORIGIN = range(3)
HALF, PLAYS, SUCCESSES = range(3)
VECTOR = 8  # numbers, and a cache line; a loop over whole vectors leaves no slow remainder
AHEAD = 768  # numbers
USUAL_WIDTH = 32  # of a window, for array forms to choose how many rows to take at once


@frozen(eq=False)
class Layer:
    """`spare` is room for the next layer's values. `limits` are those of a given rule, on its rows."""

    values: Array
    spare: Array
    windows: Array = None
    limits: Array = None

    def __radd__(self, _: int) -> "Layer":
        """A play's loss is added within the step."""
        return self


def read(values: Floats1, start: int, end: int, origin: int, s: int) -> float:
    return values[origin + s] if (start <= s) & (s < end) else 0.0


def read_row(values: Floats1, windows: Ints2, row: int, s: int) -> float:
    return read(values, windows[START, row], windows[END, row], windows[ORIGIN, row], s)


def fetch_ahead(source: Floats1, there: int, target: Floats1, here: int, start: int, end: int) -> None:
    """For the rows to come, given this one's origins. A CPU does not foresee reads that are conditional."""
    for s in range(start + AHEAD, end + AHEAD, VECTOR):
        prefetch(source, there + s)
        prefetch(target, here + s)


def read_rows(arithmetic: Arithmetic, values: Array, windows: Array, row: Array, s: Array) -> Array:
    xp = arithmetic.xp
    start, end, origin = (xp.take(windows[field, :], row) for field in range(3))
    inside = (start <= s) & (s < end)
    return xp.where(inside, xp.take(values, xp.where(inside, origin + s, 0)), 0.0)


def states(arithmetic: Arithmetic, windows: Array, part: slice) -> tuple[Array, Array, slice]:
    """The row and the count of each state in these rows, and where their values lie."""
    xp = arithmetic.xp
    start, end, origin = (windows[field, part] for field in range(3))
    places = slice(int(origin[0] + start[0]), int(origin[-1] + end[-1]))
    row = xp.repeat(xp.arange(part.start, part.stop, device=arithmetic.device), end - start)
    counts = xp.arange(places.start, places.stop, device=arithmetic.device) - xp.repeat(origin, end - start)
    return row, counts, places
