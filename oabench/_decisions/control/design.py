"""What a plan with a control fixes: a split for each batch of the test, and two cutoffs at each look."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import field, frozen

from oabench._checks import finite, one_of
from oabench._decisions.design import Design
from oabench._errors import InputError

EFFECTS = (-6.0, 0.0, 6.0)  # printed: three standard errors of a test that splits all items in half
TIE_STOPS_FROM = 1.0  # a cutoff from here on is meant to turn a tie down
# A day keeps its split to its end, so each step of a ramp runs late and the test learns less than planned.
# Steps that are due this share of their batch early make up for that.
STEP_SLACK = 0.1


def _splits(splits: Iterable[float]) -> tuple[float, ...]:
    found = tuple(finite("A split", split) for split in splits)
    if not all(0 < split < 1 for split in found):
        raise InputError("A split is the challenger's share of a batch, above 0% and below 100%.")
    return found


def _lower(cutoffs: Iterable[float]) -> tuple[float, ...]:
    return tuple(z if z == -math.inf else finite("A cutoff", z) for z in cutoffs)


def _upper(cutoffs: Iterable[float | None]) -> tuple[float, ...]:
    """JSON has no infinity, so a look that may not ship is stored as null."""
    return tuple(math.inf if z in (None, math.inf) else finite("A cutoff", z) for z in cutoffs)


@frozen(kw_only=True)
class ControlDesign(Design):
    """The baseline and the sd, if there are any, only give the figures their units."""

    kind: str = "default"
    splits: tuple[float, ...] = field(converter=_splits)
    continue_above_z: tuple[float, ...] = field(converter=_lower)
    ship_above_z: tuple[float, ...] = field(converter=_upper)
    margin: float = 0.0  # by which the challenger has to be better; below 0, by which it may be worse
    relative_margin: float = 0.0  # the same, as a share of the control's mean

    def __attrs_post_init__(self) -> None:
        Design.__attrs_post_init__(self)
        one_of("kind", self.kind, ("default", "binary"))
        finite("margin", self.margin)
        finite("relative_margin", self.relative_margin)
        stops, ships = self.continue_above_z, self.ship_above_z
        if not 0 < len(self.looks) == len(self.splits) == len(stops) == len(ships):
            raise InputError("A plan needs two batches or more, and a split and two cutoffs for each look.")
        if stops[-1] != ships[-1] or any(stop > ship for stop, ship in zip(stops, ships, strict=True)):
            raise InputError("The cutoffs to stop and to ship cannot cross, and must meet at the last look.")

    @cached_property
    def ship_from(self) -> int:
        """The first look that may ship."""
        return 1 + [math.isfinite(cutoff) for cutoff in self.ship_above_z].index(True)

    def _slack(self, look: int) -> float:
        is_step = look < self.ship_from and self.splits[look] > self.splits[look - 1]
        return STEP_SLACK * self.sizes[look - 1] if is_step else Design._slack(self, look)

    @cached_property
    def challenger_items(self) -> tuple[float, ...]:
        # So far, at each look.
        return tuple(accumulate(size * split for size, split in zip(self.sizes, self.splits, strict=False)))

    @cached_property
    def weights(self) -> tuple[float, ...]:
        # At each look, the variance of an item over that of the difference.
        return tuple(accumulate(n * p * (1 - p) for n, p in zip(self.sizes, self.splits, strict=False)))

    @cached_property
    def arm_sizes(self) -> tuple[tuple[int, int], ...]:
        # The challenger's items and the control's in each batch of the test, as whole numbers.
        news = (min(max(round(n * p), 1), n - 1) for n, p in zip(self.sizes, self.splits, strict=False))
        return tuple((new, n - new) for new, n in zip(news, self.sizes, strict=False))

    @property
    def even_mean(self) -> float:
        baseline = self.baseline or 0.0
        return baseline + self.sign * (self.margin + self.relative_margin * abs(baseline))

    def served(self, look: Any, ships: Any) -> Any:
        # The challenger's items in all, if the test ends at this look. Arrays broadcast.
        tested = np.array(self.looks)[look - 1]
        return np.array(self.challenger_items)[look - 1] + ships * (self.items - tested)

    def split_after(self, items: int) -> float:
        # The challenger's share of what follows so many items, while the test goes on.
        return self.splits[min(self.latest_look(items), len(self.splits) - 1)]

    def cutoffs(self, look: int, n: int) -> tuple[float, float]:
        # To stop and to ship, for a look that is taken at n items.
        clearance = self.clearance(look, n)
        return self.continue_above_z[look - 1] - clearance, self.ship_above_z[look - 1] + clearance

    def turn(self, look: int, z: Any, n: int | None = None) -> Any:
        # −1 to stop, 0 to continue and 1 to ship, for each z. A tie goes on, or ships at the last look.
        low, high = self.cutoffs(look, n or self.looks[look - 1])
        stops = (z < low) & ((z != 0) | (low >= TIE_STOPS_FROM))
        return np.where(stops, -1, (z > high) | (look == len(self.looks) and low == high))
