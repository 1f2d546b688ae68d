"""Two Gaussian arms, both unknown: each of the equal batches goes whole to either, the first two to one each.

α is the first arm's mean less the second's. Their common level has a flat prior. The state is the number of
batches that the first arm has had, and a score x: a Gaussian walk with drift α on the information's clock.
"""

from fractions import Fraction
from functools import cached_property

import numpy as np
from attrs import frozen

from oabench_backends.capabilities import Feature
from oabench_backends.host import kernels
from oabench_backends.model.schedule import Course, Schedule
from oabench_backends.numerics.types import Floats, Indices


@frozen
class TwoArmSchedule(Schedule):
    """Stage k has a line of states for each count from 1 to k − 1, and stage 1 has one.

    The arms may have had `earlier` batches. Then the prior holds what those and the first batch have told.
    """

    earlier: tuple[int, int] = (0, 0)

    model = Feature.TWO_ARMS

    @cached_property
    def first_lines(self) -> list[int]:
        """Of each stage, and last the number of lines."""
        return [0, 0, *(1 + (k - 1) * (k - 2) // 2 for k in range(2, len(self) + 1))]

    def lines(self, k: int) -> slice:
        return slice(self.first_lines[k], self.first_lines[k + 1])

    @cached_property
    def counts(self) -> Indices:
        """On each line, the batches that the first arm has had, and in a second row the other's."""
        sizes = np.diff(self.first_lines)
        first = 1 + np.arange(self.first_lines[-1]) - np.repeat(self.first_lines[:-1], sizes)
        return np.array([first, np.repeat(np.arange(len(self)), sizes) - first])

    @cached_property
    def _shares(self) -> Floats:
        result: Floats = (self.counts + np.array(self.earlier)[:, None]) / len(self)
        return result

    @cached_property
    def information(self) -> Floats:
        """On each line."""
        totals: Floats = kernels.pair_information(*self._shares)
        result: Floats = totals - totals[0]
        return result

    @cached_property
    def batch_information(self) -> Floats:
        """What a batch on either arm adds, a row for each, on the lines before the last stage."""
        shares = self._shares[:, : self.first_lines[-2]]
        gains: Floats = kernels.information_gain(shares, shares[::-1], 1 / len(self))
        gains[0, :1] = gains[1, :1]  # the second batch has no choice
        return gains

    @cached_property
    def next_lines(self) -> Indices:
        """Where that batch leads, likewise."""
        before = self.first_lines[-2]
        second = np.arange(before) + np.maximum(self.counts[:, :before].sum(axis=0) - 1, 1)
        return np.array([second + (second > 1), second])

    @cached_property
    def forced_shares(self) -> tuple[Fraction, Fraction]:
        return (Fraction(1, len(self)),) * 2

    def course(self, alpha: Floats, chances: Floats) -> Course:
        """`chances` are those that the next batch goes to the second arm."""
        second = np.vstack([np.zeros(len(alpha)), chances]).T
        return Course(np.where(alpha[:, None] > 0, second, 1 - second))


@frozen
class Switches:
    """The next batch goes to the first arm above `x[count − 1]`, where it has had `count` batches."""

    x: tuple[float, ...]
