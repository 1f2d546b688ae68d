"""Simulates a policy that may come back to the challenger, deciding once per batch."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from attrs import frozen

from oabench_backends.numerics.types import Array, Floats

SINGLE = np.float32  # far finer than the sampling error
CELLS = 2**15  # arrays of this many stay in the processor's cache


@frozen(slots=False)
class Seen:
    """What a policy knows before a batch, as arrays over points and runs. A play is a packet.

    Rewards are in true standard deviations above the known arm's mean. Sums are of the noise alone, so that
    a large effect cancels nothing.
    """

    n: int  # plays of both arms
    plays: Array
    effect: Array
    total: Array
    squares: Array
    largest_sd: Array | None  # as the problem states it, if it does
    rng: np.random.Generator

    @property
    def log_n(self) -> Array:
        return SINGLE(np.log(self.n))

    @property
    def mean(self) -> Array:
        return self.effect + self.total / self.plays

    @cached_property
    def weight(self) -> Array:
        return 1 / np.sqrt(self.plays)

    @cached_property
    def variance(self) -> Array:
        """With divisor `plays`, and above 0 despite rounding."""
        return np.maximum((self.squares - self.total**2 / self.plays) / self.plays, 1e-12)

    @cached_property
    def sd(self) -> Array:
        if self.largest_sd is None:
            return np.sqrt(self.variance * self.plays / (self.plays - 1))
        return self.largest_sd

    def uniform(self) -> Array:
        """One draw for each run, which all points share."""
        return self.rng.random(self.plays.shape[1], SINGLE)


Chooser: TypeAlias = Callable[[Seen], Array]
"""Whether the next batch goes to the challenger."""


def simulated_regret(
    chooser: Chooser,
    sizes: Sequence[int],
    alpha: Floats,
    beta: Floats,
    largest_beta: float | None,
    runs: int,
    seed: Sequence[int],
) -> tuple[Floats, Floats]:
    """The regret beyond the first batch's cost and its standard error, at each point, in invariant units."""
    world, rng = np.random.default_rng(seed).spawn(2)
    effect = (alpha / np.sqrt(beta * sum(sizes))).astype(SINGLE)[:, None]
    sd = None if largest_beta is None else np.sqrt(largest_beta / beta).astype(SINGLE)[:, None]
    moments = np.zeros((2, len(alpha)))
    step = max(1, CELLS // len(alpha))
    for start in range(0, runs, step):
        width, n = min(step, runs - start), 0
        plays, total, squares, mistakes = np.zeros((4, len(alpha), width), SINGLE)
        for packets in sizes:
            # Without a stated variance, a policy needs two plays to have a scale.
            is_free = n >= (2 if sd is None else 1)
            chosen = chooser(Seen(n, plays, effect, total, squares, sd, rng)) if is_free else np.True_
            taken, z = chosen.astype(SINGLE), world.standard_normal(width, SINGLE)
            plays += taken * packets
            total += taken * (z * packets**0.5)
            squares += taken * (z**2 + 2 * world.standard_gamma((packets - 1) / 2, width, SINGLE))
            if n:
                mistakes += (chosen != (effect > 0)) * SINGLE(packets)
            n += packets
        shares = mistakes.astype(float) / n
        moments += shares.sum(axis=1), np.vecdot(shares, shares)
    mean, square = moments / runs
    return abs(alpha) * mean, abs(alpha) * np.sqrt(np.maximum(square - mean**2, 0) / (runs - 1))
