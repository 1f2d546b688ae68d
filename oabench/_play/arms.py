"""The arms of a simulation."""

from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from attrs import frozen

from oabench._checks import finite, positive, quoted
from oabench._errors import InputError
from oabench._output.text import counted
from oabench_backends.numerics.types import Floats

MOST_ARMS = 100_000
# Squares of rewards, summed over any number of plays, must not overflow.
LARGEST = 1e100


@frozen(eq=False)
class Arms:
    """Bernoulli arms have sds of 0."""

    means: Floats
    sds: Floats

    @classmethod
    def of(cls, arms: Iterable[float], sds: float | Iterable[float] | None) -> Self:
        if isinstance(arms, str | Mapping) or not isinstance(arms, Iterable):
            raise InputError(f"arms must list the arms' means, such as [0.9, 0.8], not {quoted(arms)}.")
        means = np.array([finite("Each of arms", mean) for mean in arms])
        if not 1 <= len(means) <= MOST_ARMS:
            raise InputError(f"arms must list from 1 to {MOST_ARMS:,} means, not {len(means):,}.")
        if sds is None:
            if means.min() < 0 or means.max() > 1:
                raise InputError("Bernoulli arms have means in [0, 1]. For Gaussian arms, give sds too.")
            return cls(means, np.zeros_like(means))
        listed = sds if isinstance(sds, Iterable) and not isinstance(sds, str) else [sds]
        spreads = np.array([positive("Each of sds", sd) for sd in listed])
        if len(spreads) not in (1, len(means)):
            raise InputError(
                f"sds has {len(spreads)} values for {counted(len(means), 'arm')}. Give one, or one for each."
            )
        if max(abs(means).max(), spreads.max(), 1 / spreads.min()) > LARGEST:
            raise InputError(f"arms must be within ±{LARGEST}, and sds from {1 / LARGEST} to {LARGEST}.")
        return cls(means, np.resize(spreads, len(means)))

    @property
    def gaussian(self) -> bool:
        return bool(self.sds[0] > 0)

    @property
    def gaps(self) -> Floats:
        gaps: Floats = self.means.max() - self.means
        return gaps
