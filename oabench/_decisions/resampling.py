"""Batches drawn with replacement from past outcomes, for many runs at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oabench._data.moments import Moments, packet_means
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

DRAWS_AT_ONCE = 1 << 17


class Sample(NamedTuple):
    items: Moments
    packets: Moments

    def pooled(self, other: "Sample") -> "Sample":
        return Sample(self.items.pooled(other.items), self.packets.pooled(other.packets))


def sample_of(values: Floats, packet_size: int) -> Sample:
    items = Moments.of(values)
    return Sample(items, Moments.of(packet_means(values, packet_size)) if packet_size > 1 else items)


def sampler(
    values: Floats, packet_size: int, runs: int, rng: np.random.Generator, weights: Floats | None = None
) -> Callable[[int], Sample]:
    """A function that draws a batch of a given size for every run. Weights are those of the values."""
    distinct, places = np.unique(values, return_inverse=True)
    counts = np.bincount(places, weights)
    if weights is not None:  # a search for each pick would be slow, so values recur as often as they weigh
        ends = np.cumsum(weights) * (max(8 * len(values), 1 << 20) / weights.sum())
        values = np.repeat(values, np.diff(np.rint(ends).astype(int), prepend=0))

    def by_counts(size: int, rows: int) -> Sample:
        moments = Moments.of(distinct, rng.multinomial(size, counts / counts.sum(), rows))
        return Sample(moments, moments)

    def by_items(size: int, rows: int) -> Sample:
        piece = max(DRAWS_AT_ONCE // packet_size, 1) * packet_size
        sample = Sample(Moments(), Moments())
        for start in range(0, size, piece):
            picks = rng.integers(len(values), size=(rows, min(piece, size - start)))
            sample = sample.pooled(sample_of(values[picks], packet_size))
        return sample

    def draw(size: int) -> Sample:
        # Counting how often each value comes up is quicker where the values are few.
        counted = packet_size == 1 and 8 * len(distinct) < size
        rows = max(DRAWS_AT_ONCE // (len(distinct) if counted else size), 1)
        parts = [
            (by_counts if counted else by_items)(size, min(rows, runs - start))
            for start in tracked(range(0, runs, rows), "Resamples")
        ]
        return Sample(*map(_joined, zip(*parts, strict=True)))

    return draw


def _joined(parts: tuple[Moments, ...]) -> Moments:
    n, means, spreads = zip(*parts, strict=True)
    return Moments(n[0], np.concatenate(means), np.concatenate(spreads))
