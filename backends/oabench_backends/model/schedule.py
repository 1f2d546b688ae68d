"""The batches, and what each action loses. Other models than the paper's have a subclass each."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, Self

import numpy as np
from attrs import frozen

from oabench_backends.capabilities import Feature
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Floats

ROUGH_PACKETS = 4  # up to so many, the density of a batch's deviations is rough at 0


@frozen(eq=False)
class Course:
    """How a rule's trial goes, given a first batch. Rows are points, and columns stages."""

    astray: Floats  # the expected part of the next batch that goes to the worse arm
    stopped_by: Floats | None = None  # the chance of having returned to the incumbent for good
    shipped_by: Floats | None = None


@frozen
class Schedule:
    """Stage k is the moment after k batches, for k = 0, …, K − 1. Every tuple is indexed by it."""

    packets: tuple[int, ...]  # m, in the next batch
    used: tuple[int, ...]  # n
    share: tuple[float, ...]  # ε, of the next batch
    elapsed: tuple[float, ...]  # t
    stake: tuple[float, ...]  # what the next batch counts for: ε, unless it is discounted
    remaining: tuple[float, ...]  # what all batches to come count for: 1 − t, unless they are discounted

    model: ClassVar[Feature] = Feature.ONE_ARM
    rounding: ClassVar[float] = 0.0  # of a result in doubles, over its size, beyond what the passes own to

    @classmethod
    def of(cls, packets: Sequence[int]) -> Self:
        *used, total = accumulate(packets, initial=0)
        share = tuple(m / total for m in packets)
        elapsed = tuple(n / total for n in used)
        return cls(
            tuple(packets), tuple(used), share, elapsed, share, tuple((total - n) / total for n in used)
        )

    def __len__(self) -> int:
        return len(self.packets)

    def lines(self, k: int) -> slice:
        """Those of stage k. Arrays over the states run over lines, and most models have one a stage."""
        return slice(k, k + 1)

    @cached_property
    def information(self) -> Floats:
        """The variance of x at β = 1."""
        return np.array(self.elapsed)

    @cached_property
    def batch_information(self) -> Floats:
        """What the next batch adds to that."""
        return np.array(self.share)

    @cached_property
    def loss_weights(self) -> Floats:
        """A row for each stage: what returning loses for each unit of g₁, and one more batch for g₂."""
        returning, batch = np.array([self.remaining, self.stake])
        return np.array([kernels.stop_loss(1.0, returning), kernels.batch_loss(-1.0, batch)]).T

    @cached_property
    def lasting_weights(self) -> Floats:
        """What returning for good loses for each unit of g₁, and keeping the challenger for good for g₂."""
        return np.array(self.remaining)

    @cached_property
    def batches_left(self) -> Floats:
        """How many batches like the next one all that remain count for. A Bayes rule stops at worse odds."""
        rest, batch = self.loss_weights.T
        result: Floats = np.divide(rest, batch, out=np.ones(len(self)), where=batch > 0)
        return result

    def effects(self, first: Floats, second: Floats) -> Floats:
        """The challenger's gain for each unit of `stake`, at points of the model's two parameters."""
        return first

    @cached_property
    def forced_shares(self) -> tuple[Fraction, Fraction]:
        """Of all items, what the incumbent gets and what the challenger gets, whatever the rule."""
        return Fraction(0), Fraction(self.packets[0], sum(self.packets))

    @cached_property
    def effect_scale(self) -> float:
        """How many times as large as in the paper's model an effect must be, to be as easy to tell."""
        return math.sqrt(self.elapsed[-1] / most) if (most := self.information.max()) else 1.0

    def unavoidable(self, alpha: Floats) -> Floats:
        """The regret that is left even when the effect's sign is known."""
        incumbent, challenger = map(float, self.forced_shares)
        losses: Floats = kernels.stop_loss(alpha, incumbent) + kernels.batch_loss(alpha, challenger)
        return losses * self.remaining[0]

    def course(self, alpha: Floats, chances: Floats) -> Course:
        """The `chances` are those of stopping at each stage where α > 0, and of going on elsewhere."""
        good = alpha > 0
        chances = np.vstack([~good, chances])
        astray = np.where(good, np.cumsum(chances, axis=0), chances).T
        return Course(astray, np.where(good[:, None], astray, 1 - astray))

    def regret(self, alpha: Floats, course: Course, skip: float = 0.0) -> Floats:
        """Each item with the worse arm costs |α|. With the chance `skip`, the challenger is never tried."""
        misplaced = np.sign(alpha) * (course.astray @ self.stake) / self.remaining[0]
        result: Floats = self.remaining[0] * kernels.rule_regret(alpha, skip, misplaced)
        return result
