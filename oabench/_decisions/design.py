"""What every plan fixes: batch sizes, which way is better, and what an item is."""

import json
import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from attrs import asdict, field, frozen
from attrs.converters import optional

from oabench._checks import finite, one_of, positive, whole
from oabench._data.batches import filters
from oabench._decisions.shape import Shape
from oabench._output.files import PathLike, write_text
from oabench._output.results import Picture, Target, drawn
from oabench._output.stored import Format

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = Format("oabench plan", versions=(1, 2))
MOST_ITEMS = 10**10
# A look does not wait for this share of its batch, up to that share of all items. An early look costs a good
# challenger: with two batches, each 1% of the first adds 1.6% to the worst loss.
SLACK, MOST_SLACK = 0.03, 0.01
# Nor for this share, if z is past its cutoff by so many standard deviations of what the missing items add.
# They would hardly ever turn it, and the next batch may end far past the look.
WIDEST_SLACK, CLEAR = 0.2, 1.65
CUTOFF_ERROR = 2e-3  # of a game's solution
# One item moves the sd by at most as much as it moves √n·mean. A slope of −1 on the sd would cancel a
# catastrophic item, and −0.9 leaves a tenth of it to stop the challenger. Past +1, a great item could.
SLOPES = (-0.9, 1 - 1e-12)
FEWEST_EVENTS = 5  # that tell a rate, or the spread of items that are mostly 0


def _sizes(sizes: Iterable[int]) -> tuple[int, ...]:
    return tuple(whole("A batch's size", size, 2, MOST_ITEMS) for size in sizes)


def _texts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str, texts))


@frozen(kw_only=True)
class Design(Picture):
    """Looks are numbered from 1."""

    kind: str
    better: str
    sizes: tuple[int, ...] = field(converter=_sizes)
    baseline: float | None = None
    sd: float | None = None  # the incumbent's
    history_rows: int | None = None
    column: str | None = field(default=None, converter=optional(str))
    unit: str | None = field(default=None, converter=optional(str))
    per: str | None = field(default=None, converter=optional(str))
    cap: float | None = None
    cap_quantile: float | None = None  # of the history, if the cap was given so
    where: dict[str, str] = field(default=None, converter=filters, hash=False)  # the history's filter
    shape: Shape | None = field(default=None, repr=False)  # of the history's items
    warnings: tuple[str, ...] = field(default=(), converter=_texts)

    def __attrs_post_init__(self) -> None:
        one_of("better", self.better, ("higher", "lower"))
        for key, check in (("baseline", finite), ("sd", positive), ("cap", finite)):
            if (value := getattr(self, key)) is not None:
                check(key, value)
        if self.history_rows is not None:
            whole("history_rows", self.history_rows, 2)

    @property
    def items(self) -> int:
        """N, over all batches."""
        return sum(self.sizes)

    @cached_property
    def looks(self) -> tuple[int, ...]:
        """The items so far, at each look."""
        return tuple(accumulate(self.sizes[:-1]))

    @cached_property
    def due(self) -> tuple[int, ...]:
        # The fewest items at which each look is taken, whatever its result.
        return tuple(n - int(self._slack(look)) for look, n in enumerate(self.looks, start=1))

    def _slack(self, look: int) -> float:
        return min(SLACK * self.sizes[look - 1], MOST_SLACK * self.items)

    def latest_look(self, n: int) -> int:
        # The last that n items reach, or 0.
        return bisect_right(self.due, n)

    def look_at(self, n: int, taken: int) -> int:
        # The look that n items meet after those `taken`, or 0. One that is not due needs a clear result.
        if (look := self.latest_look(n)) > taken:
            return look
        is_near = taken == look < len(self.looks) and n >= self.looks[look] - WIDEST_SLACK * self.sizes[look]
        return (look + 1) * is_near

    def clearance(self, look: int, n: int) -> float:
        # By which z has to be past a cutoff at n items. It is more where the look itself has less at stake.
        if n >= self.due[look - 1]:
            return 0.0
        count = self.looks[look - 1]
        return CLEAR * math.sqrt(count / n - 1) / math.pow(1 - count / self.items, 0.75)

    @property
    def sign(self) -> int:
        # 1 if higher is better, and −1 if lower is.
        return 1 if self.better == "higher" else -1

    @property
    def packet_size(self) -> int:
        # The sd that a look reads is that of means of so many items, scaled back to one item.
        return 1

    @property
    def even_mean(self) -> float:
        # That of a challenger that breaks even with the baseline.
        raise NotImplementedError

    @property
    def scales(self) -> bool:
        # Whether the figures take a challenger for a multiple of the incumbent, not for a shift of it.
        return self.shape is not None and min(self.shape.values) >= 0 and self.even_mean > 0

    @property
    def true_means(self) -> tuple[float, float]:
        # The range of challengers that figures from the incumbent's items cover.
        # Multiples of the incumbent need an end: a batch of nothing but zeros stops even the largest.
        if self.kind == "binary":
            return 0, 1
        if self.scales:
            far_above = self.even_mean + 5 * (self.sd or 0) / math.sqrt(self.items)
            return 0, max(2 * (self.baseline or 0), far_above)
        return -math.inf, math.inf

    def _draw(self, axes: "Axes", decision: Any = None) -> None:
        raise NotImplementedError

    def plot(self, ax: Target = None, decision: Any = None) -> "Axes":
        """Draws the boundaries, and the path that led to `decision`. Returns the Axes.

        `ax` is the Axes to draw on, None for new ones, or the name of a PNG, SVG or PDF file to write.
        """
        return drawn(partial(self._draw, decision=decision), ax)

    def to_dict(self) -> dict[str, Any]:
        return FORMAT.header | asdict(self, recurse=False) | {"shape": self.shape and asdict(self.shape)}

    def save(self, path: PathLike) -> None:
        """Writes readable JSON to `path`, for `load_plan` and `oabench decide`."""
        write_text(path, json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")
