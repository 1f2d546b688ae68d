"""The count, mean and spread of items, in a form that pools without cancelling."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oabench_backends.host import kernels
from oabench_backends.numerics.types import Floats


class Moments(NamedTuple):
    """A count, a mean and the root of the summed squared deviations. They may be arrays."""

    n: Any = 0
    mean: Any = 0.0
    spread: Any = 0.0

    @classmethod
    def of(cls, values: Floats, counts: NDArray[np.int64] | None = None) -> "Moments":
        """Along the last axis. Each row of `counts` says how often each value occurs in one sample."""
        if not values.size:
            return cls()
        n = values.shape[-1] if counts is None else int(counts[0].sum())
        centre = values.mean(axis=-1)
        deviations = values - centre[..., None]
        # A power of two divides exactly, and keeps the squares from overflowing or vanishing.
        scale = 2.0 ** math.frexp(max(deviations.max(), -deviations.min()))[1]
        deviations /= scale
        shift = (deviations.sum(axis=-1) if counts is None else counts @ deviations) / n
        deviations = deviations - shift[..., None]
        squares = np.vecdot(deviations, deviations if counts is None else counts * deviations)
        return cls(n, centre + scale * shift, scale * np.sqrt(squares))

    def pooled(self, other: "Moments") -> "Moments":
        """The update (5), which does not cancel."""
        if not (self.n and other.n):
            return self if self.n else other
        n, step = self.n + other.n, other.mean - self.mean
        counts = float(self.n), float(other.n)
        between = step * math.sqrt(kernels.deviation_step(0, *counts, other.n))
        return Moments(
            n,
            kernels.pooled_mean(self.mean, step, *counts),
            np.hypot(np.hypot(self.spread, other.spread), between),
        )

    def less(self, part: "Moments") -> "Moments":
        """What `part` was pooled with. The spread is negative, by that root, if no items could give these."""
        if not part.n or (n := self.n - part.n) <= 0:
            return Moments() if part.n else self
        mean = self.mean + (self.mean - part.mean) * (part.n / n)
        held = math.hypot(part.spread, (mean - part.mean) * math.sqrt(n * part.n / self.n))
        spread = math.sqrt(abs(self.spread - held)) * math.sqrt(self.spread + held)
        return Moments(n, mean, math.copysign(spread, self.spread - held))

    @property
    def sd(self) -> Any:
        """With divisor n − 1, and 0 for a single item."""
        return self.spread / math.sqrt(max(self.n - 1, 1))


def packet_means(values: Floats, size: int) -> Floats:
    """Of consecutive items along the last axis, leaving out a last packet that is not full."""
    count = values.shape[-1] // size
    means: Floats = values[..., : count * size].reshape(*values.shape[:-1], count, size).mean(axis=-1)
    return means
