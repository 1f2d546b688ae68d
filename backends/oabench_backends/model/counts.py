"""Bernoulli outcomes. Stakes count items, so risks are in successes. A point of a regret is two rates."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import field, frozen

from oabench_backends.capabilities import Feature
from oabench_backends.model.schedule import Course, Schedule
from oabench_backends.numerics.types import Floats, Indices, Real

LIMITS = np.dtype("<u2")


@frozen
class ItemSchedule(Schedule):
    @classmethod
    def in_items(cls, packets: Sequence[int], *more: Any) -> Self:
        plain, total = Schedule.of(packets), sum(packets)
        stake = tuple(map(float, packets))
        remaining = tuple(float(total - n) for n in plain.used)
        return cls(plain.packets, plain.used, plain.share, plain.elapsed, stake, remaining, *more)

    def effects(self, first: Floats, second: Floats) -> Floats:
        return first - second


class Counting:
    """What backward passes on counts share: a crossing is the rule's boundary, and stages have no risks."""

    def boundaries(self, crossings: Sequence[Any]) -> list[Any]:
        return list(crossings)

    def stage_risks(self, crossings: Sequence[Any]) -> Floats:
        return np.empty((0, 0))


@frozen
class CountSchedule(ItemSchedule):
    """One arm against a known rate. The state is the number of successes, and a batch is a binomial step.

    `allowed` has the least and the greatest limit that a Bayes rule may take at each stage from 1, if any.
    """

    baseline: Real
    allowed: Indices | None = field(default=None, eq=False)

    model = Feature.COUNTS
    rounding = 1e-13

    @property
    def sd(self) -> float:
        """Of the successes in all items, at the baseline."""
        return math.sqrt(self.remaining[0] * self.baseline * (1 - self.baseline))

    @property
    def standard_error(self) -> float:
        """Of their rate."""
        return self.sd / self.remaining[0]

    @property
    def accuracy(self) -> float:
        """A tolerance is in successes, times this: in huge trials it grows as the risks do."""
        return max(1, self.sd / 100)


@frozen
class Limit:
    """Goes on above `x` successes, and so always if it is −1. A fraction randomises at the count above it."""

    x: float

    def chance(self, successes: Floats) -> Floats:
        return np.clip(successes - self.x, 0, 1)

    def threshold(self, q: Floats) -> Floats:
        return np.full(np.shape(q), self.x)


@frozen
class IndexSchedule(ItemSchedule):
    """Single plays of each arm in the prior, against the known rates `start`, which are below their indices.

    After the last stage's play, an arm is kept or left for good, and that counts for `beyond`.
    """

    beyond: float
    start: Floats = field(eq=False)

    model = Feature.RATE_INDEX


@frozen
class TwoCountSchedule(ItemSchedule):
    """Two unknown arms, one play at a time.

    The states after k plays lie in rows. Along a row run the successes of the major arm, which has had more
    plays. A row fixes the minor arm's plays and successes, and its half says which arm is the major. With
    equal plays both halves hold the state. Where the arms are alike, one half stands for both.
    """

    halves: int

    model = Feature.TWO_COUNTS

    def course(self, alpha: Floats, chances: Floats) -> Course:
        """`chances` has one row: the second arm's share of all plays, which stands for each play's."""
        return Course(np.where(alpha > 0, chances, 1 - chances).T.repeat(len(self), axis=1))


def row_of(plays: Any, successes: Any, half: Any, halves: int) -> Any:
    """Of the minor arm. A row keeps its number from one stage to the next."""
    return (plays * (plays + 1) // 2 + successes) * halves + half


def row_count(k: int, halves: int) -> int:
    return int(row_of(k // 2 + 1, 0, 0, halves))


def row_table(k: int, halves: int) -> Indices:
    """Each row's half, and the minor arm's plays and successes, after k plays."""
    plays, successes = np.tril_indices(k // 2 + 1)
    return np.array([np.tile(np.arange(halves), len(plays)), plays.repeat(halves), successes.repeat(halves)])


@frozen
class Choices:
    """The next play, after `k`. On each row the major arm has it from half of the row's limit in successes.

    An odd limit is a tie, which a fair coin settles. The first stage also has the `opening`: the chance that
    the very first play is of the first arm.
    """

    k: int
    opening: float | None
    packed: bytes = field(repr=False)

    @property
    def limits(self) -> Any:
        return np.frombuffer(self.packed, LIMITS)

    @property
    def halves(self) -> int:
        return len(self.limits) // row_count(self.k, 1)

    def chance(self, plays: Indices, successes: Indices, other_successes: Indices) -> Floats:
        """That it goes to the first arm, which has had these plays and successes."""
        swapped, halves = 2 * plays < self.k, self.halves
        major, minor = np.where(swapped, (other_successes, successes), (successes, other_successes))
        row = row_of(np.minimum(plays, self.k - plays), minor, swapped * (halves - 1), halves)
        stays = np.clip(major + 1 - self.limits[row] / 2, 0, 1)
        result: Floats = np.where(swapped, 1 - stays, stays)
        return result
