"""A concurrent control: each batch is split between the arms, until a look stops or ships the challenger.

Only differences within a batch count. The state is their score x, a Gaussian walk with drift α on the clock
τ of the information, which runs slower than that of the items.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from attrs import asdict, frozen

from oabench_backends.capabilities import Feature
from oabench_backends.host import kernels
from oabench_backends.model.schedule import Course, Schedule
from oabench_backends.numerics.types import Floats, Real, exact


@frozen
class ControlSchedule(Schedule):
    """What the incumbent gets before shipping is allowed is in no weight: all actions lose it alike.

    Until then, to keep the challenger is to run on, and to ship at the first chance.
    """

    split: tuple[Real, ...]  # p, of the next batch. The last is 1: to run it is to ship.
    ship_from: int  # the first stage that may ship

    model = Feature.CONTROL

    @classmethod
    def split_by(cls, packets: Sequence[int], split: Sequence[Real], ship_from: int) -> Self:
        return cls(**asdict(Schedule.of(packets), recurse=False), split=(*split, 1), ship_from=ship_from)

    @cached_property
    def _batch(self) -> Floats:
        """What the next batch loses for g₁ and for g₂: the incumbent's items and the challenger's."""
        share, split = np.array(self.share), np.array(self.split, dtype=float)
        return np.array([kernels.split_loss(share, split, *unit) for unit in np.eye(2)])

    @cached_property
    def batch_information(self) -> Floats:
        result: Floats = kernels.pair_information(*self._batch)
        return result

    @cached_property
    def information(self) -> Floats:
        return np.append(0, np.cumsum(self.batch_information[:-1]))

    @cached_property
    def lasting_weights(self) -> Floats:
        at_stake = np.where(np.arange(len(self)) < self.ship_from, self._batch[1], self.share)
        return np.cumsum(at_stake[::-1])[::-1]

    @cached_property
    def loss_weights(self) -> Floats:
        """Both less what the batch loses for g₁."""
        challenger = self._batch[1]
        return np.column_stack([challenger + np.append(self.lasting_weights[1:], 0), challenger])

    @cached_property
    def ship_weights(self) -> Floats:
        """What one more batch loses for g₁, and shipping for g₂, both less what the batch loses for g₂."""
        incumbent = self._batch[0]
        return np.column_stack([incumbent, incumbent + np.append(self.lasting_weights[1:], 0)])

    @cached_property
    def forced_shares(self) -> tuple[Fraction, Fraction]:
        waiting = zip(self.packets[: self.ship_from], map(exact, self.split), strict=False)
        total = sum(self.packets)
        incumbent = sum(packets * (1 - split) for packets, split in waiting)
        return Fraction(incumbent, total), self.packets[0] * exact(self.split[0]) / total

    def course(self, alpha: Floats, chances: Floats) -> Course:
        """A stage has two rows of `chances`: of stopping there, and of running the next batch."""
        start = np.outer([0, 1], np.ones(len(alpha)))
        stopping, running = np.vstack([start, chances]).reshape(len(self), 2, -1).transpose(1, 2, 0)
        stopped_by = np.cumsum(stopping, axis=1)
        withheld = stopped_by + running * (1 - np.array(self.split, dtype=float))
        astray = np.where(alpha[:, None] > 0, withheld, 1 - withheld)
        return Course(astray, stopped_by, 1 - stopped_by - running)


@frozen
class Band:
    """It stops at x up to `low`, ships above `high`, and runs a batch between. Either may be infinite."""

    low: float
    high: float

    def threshold(self, q: Floats) -> Floats:
        return np.full(np.shape(q), self.low)
