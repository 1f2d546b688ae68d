"""The distribution of a history's items, in few enough values to store in a plan and to sample quickly."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import count
from typing import Self

import numpy as np
from attrs import field, frozen

from oabench._checks import finite
from oabench._data.moments import Moments
from oabench._errors import InputError
from oabench_backends.numerics.types import Floats

BIN = 0.125  # in asinh of the z score: an eighth of an sd in the middle, and 13% of the distance in the tails
DRAWS, FEWEST_DRAWS = 4, 500  # batches: for each path, over all sizes; and more for each size


def _numbers(numbers: Iterable[float]) -> tuple[float, ...]:
    return tuple(finite("A number in the history's shape", number) for number in numbers)


@frozen
class Shape:
    values: tuple[float, ...] = field(converter=_numbers)
    counts: tuple[float, ...] = field(converter=_numbers)

    def __attrs_post_init__(self) -> None:
        if len(self.values) != len(self.counts) or len(set(self.values)) < 2 or min(self.counts) <= 0:
            raise InputError("A history's shape needs two values or more, and a count above 0 for each.")

    @classmethod
    def of(cls, items: Floats) -> Self:
        """The mean and the count of each bin. Zeros have their own, as a batch may hold nothing else."""
        moments = Moments.of(items)
        bins = np.floor(np.arcsinh((items - moments.mean) / moments.sd) / BIN).astype(int)
        bins = np.where(items == 0, 0, bins - bins.min() + 1)
        counts, sums = np.bincount(bins), np.bincount(bins, items)
        return cls(sums[counts > 0] / counts[counts > 0], counts[counts > 0].tolist())

    @cached_property
    def _shares(self) -> Floats:
        return np.divide(self.counts, sum(self.counts))

    @cached_property
    def mean(self) -> float:
        return float(self._shares @ self.values)

    @cached_property
    def sd(self) -> float:
        return math.hypot(*np.sqrt(self._shares) * (np.array(self.values) - self.mean))

    def batches(self, sizes: Sequence[int], paths: int) -> Iterator[Moments]:
        """For each size in turn, a batch of such items on each of the `paths`."""
        rng = np.random.default_rng(0)
        draws = min(paths, DRAWS * paths // len(set(sizes)) + FEWEST_DRAWS)

        @cache
        def pool(size: int) -> tuple[Moments, Floats]:
            """In the order of their means, with their weights so far."""
            _, means, spreads = Moments.of(np.array(self.values), rng.multinomial(size, self._shares, draws))
            order = means.argsort()
            # Most of the sampling error is in the means' own mean, which is known. The weights restore it.
            scores = (means[order] - self.mean) / self.sd
            tilt = scores.mean() * (scores - scores.mean()) / (scores.var() + 1e-30)
            weights = np.maximum(1 - tilt, 0).cumsum()
            return Moments(size, means[order], spreads[order]), weights / weights[-1]

        for size, quantiles in zip(sizes, even_quantiles(paths), strict=False):
            drawn, weights = pool(size)
            picks = weights.searchsorted(quantiles)
            yield Moments(size, drawn.mean[picks], drawn.spread[picks])


def even_quantiles(paths: int) -> Iterator[Floats]:
    """Multiples of the roots of primes fill the unit cube evenly. SciPy's sequences are slow to import."""
    rng = np.random.default_rng(0)
    for prime in (p for p in count(2) if all(p % q for q in range(2, math.isqrt(p) + 1))):
        yield (np.arange(paths) * math.sqrt(prime) + rng.random()) % 1
