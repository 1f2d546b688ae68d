"""A rule's regret at any rates, in one pass.

Given each arm's plays and successes, all orders of its outcomes are equally likely, whatever the rates. The
pass carries the share of those orders with which the rule reaches a state. At the end, a state's chance is
that share times two binomial terms. Counts that are unlikely at all of the rates are left out.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.resolution import MOST_MEMORY
from oabench_backends.arrays.fast.two_counts.layer import (
    END,
    HALF,
    ORIGIN,
    PLAYS,
    START,
    SUCCESSES,
    USUAL_WIDTH,
    Layer,
    fetch_ahead,
    read,
    read_row,
    read_rows,
    states,
)
from oabench_backends.arrays.primitives import Floats1, Ints2, lanes, primitive
from oabench_backends.errors import InputError
from oabench_backends.model.binomial import binomial, likely_counts
from oabench_backends.model.counts import Choices, row_count, row_of, row_table
from oabench_backends.numerics.types import Array, Floats

DEPTH = 36.0
RATES_AT_ONCE = 1024


def _spread_arrays(
    arithmetic: Arithmetic,
    k: int,
    halves: int,
    rows: Array,
    before: Array,
    shares: Array,
    limits: Array,
    windows: Array,
    values: Array,
) -> None:
    xp, last = arithmetic.xp, before.shape[1] - 1

    def flow(row: Array, s: Array, stays: bool) -> Array:
        row = xp.minimum(xp.maximum(row, 0), last)
        chance = xp.minimum(xp.maximum(xp.astype(s, xp.float64) + 1 - xp.take(limits, row), 0.0), 1.0)
        return read_rows(arithmetic, shares, before, row, s) * (chance if stays else 1 - chance)

    for part in arithmetic.parts(windows.shape[1], USUAL_WIDTH):
        row, s, places = states(arithmetic, windows, part)
        half, minor, hits = (xp.take(rows[field, :], row) for field in range(3))
        count, fewer, others = (xp.astype(whole, xp.float64) for whole in (s, minor, hits))
        lost, level = row - halves * minor, 2 * minor == k
        mirror = lost + halves - 1 - 2 * half + (s - hits) * halves
        own = [
            xp.where(level, flow(mirror - won * halves, hits, False), flow(row, s - won, True))
            for won in (1, 0)
        ]
        other = others * flow(lost - halves, s, False) + (fewer - others) * flow(lost, s, False)
        by_major = (count * own[0] + (k - fewer - count) * own[1]) / (k - fewer)
        values[places] = by_major + other / xp.maximum(fewer, 1.0)


def staying(s: int, limit: float) -> float:
    return min(1.0, max(0.0, s + 1 - limit))


@primitive(_spread_arrays)
def spread(
    row: int,
    k: int,
    halves: int,
    rows: Ints2,
    before: Ints2,
    shares: Floats1,
    limits: Floats1,
    windows: Ints2,
    values: Floats1,
) -> None:
    """The shares after k plays. An arm's last play was a success in successes/plays of its orders."""
    minor, hits, origin = rows[PLAYS, row], rows[SUCCESSES, row], windows[ORIGIN, row]
    major, lost = k - minor, row - halves * minor
    up, down = max(lost - halves, 0), min(lost, len(limits) - 1)
    by_win = hits / max(minor, 1)
    by_loss = (minor - hits) / max(minor, 1)
    own = min(row, len(limits) - 1)
    own_start, own_end, own_origin = before[START, own], before[END, own], before[ORIGIN, own]
    up_start, up_end, up_origin = before[START, up], before[END, up], before[ORIGIN, up]
    down_start, down_end, down_origin = before[START, down], before[END, down], before[ORIGIN, down]
    own_limit, up_limit, down_limit = limits[own], limits[up], limits[down]
    fetch_ahead(shares, own_origin, values, origin, windows[START, row], windows[END, row])
    part = 1 / major if major > minor else 0.0
    for s in lanes(windows[START, row], windows[END, row]):
        total = s * read(shares, own_start, own_end, own_origin, s - 1) * staying(s - 1, own_limit)
        total += (major - s) * read(shares, own_start, own_end, own_origin, s) * staying(s, own_limit)
        other = by_win * read(shares, up_start, up_end, up_origin, s) * (1 - staying(s, up_limit))
        other += by_loss * read(shares, down_start, down_end, down_origin, s) * (1 - staying(s, down_limit))
        values[origin + s] = part * total + other
    if major == minor:  # before its last play, this row's major arm was the other half's minor one
        for s in lanes(windows[START, row], windows[END, row]):
            mirror = lost + halves - 1 - 2 * rows[HALF, row] + (s - hits) * halves
            won = max(mirror - halves, 0)
            missed = min(mirror, len(limits) - 1)
            total = s * read_row(shares, before, won, hits) * (1 - staying(hits, limits[won]))
            total += (
                (major - s) * read_row(shares, before, missed, hits) * (1 - staying(hits, limits[missed]))
            )
            values[origin + s] += total / major


class TwoCountForward:
    """`rates` has a row for each arm, and a column for each point."""

    exact = True

    def __init__(self, arithmetic: Arithmetic, rule: Sequence[Choices], rates: Floats) -> None:
        self.arithmetic, self.rule, self.rates = arithmetic, rule, rates
        self.plays, self.halves = plays, halves = len(rule) + 1, rule[0].halves
        trials = np.arange(plays + 1)
        self.low, self.end = np.array(
            [
                (likely_counts(trials, own.min(), DEPTH)[0], likely_counts(trials, own.max(), DEPTH)[1] + 1)
                for own in rates.reshape(halves, -1)
            ]
        ).transpose(1, 0, 2)
        self.table = row_table(plays, halves)
        half, minor, hits = self.table
        other = halves - 1 - half
        self.likely = (self.low[other, minor] <= hits) & (hits < self.end[other, minor])
        self.room = int(self._windows(plays)[1].sum()) + 2 * row_count(plays, halves)
        self.memory, self.floor = 2.0 * self.room, 2e-15 * plays**2
        self.work = 1e-10 * self.room * len(np.unique(rates))
        if self.memory > MOST_MEMORY:
            raise InputError(
                f"A regret at {plays:,} plays and these rates needs about {8e-9 * self.memory:.2g} GB. "
                "Ask for rates that lie closer together, or for fewer plays."
            )
        arithmetic.expect(plays * (2e-4 + 1e-7 * self.room / 4), 0.0)
        self.rows = arithmetic.to_device(self.table)

    def _windows(self, k: int) -> tuple[Array, Array]:
        """After k plays, and their widths."""
        half, minor, _ = self.table[:, : row_count(k, self.halves)]
        start = self.low[half, k - minor]
        widths = (self.end[half, k - minor] - start) * self.likely[: len(half)]
        return np.array([start, start + widths, np.cumsum(widths) - widths - start]), widths

    def _layer(self, k: int, before: Layer) -> Layer:
        on, windows = self.arithmetic, self.arithmetic.to_device(self._windows(k)[0])
        known = self.rows, before.windows, before.values, before.limits
        on.run(spread, windows.shape[1], k, self.halves, *known, windows, before.spare)
        limits = on.to_device(self.rule[k - 1].limits / 2) if k < self.plays else None
        return Layer(before.spare, before.values, windows, limits)

    def push(self, k: int, kept: Layer | None) -> tuple[Layer, Layer | None]:
        if kept is None:
            on, opening = self.arithmetic, self.rule[0].opening or 0.0
            start = on.empty(self.room)
            limits = np.array([1 - opening, opening][: self.halves])
            start[: self.halves] = 1.0
            kept = Layer(start, on.empty(self.room), on.to_device(self._windows(0)[0]), on.to_device(limits))
        kept = self._layer(k, kept)
        return kept, self._layer(k + 1, kept) if k + 1 == self.plays else None

    def chances(self, tallies: Sequence[Layer]) -> Floats:
        shares, count = self.arithmetic.to_host(tallies[-1].values), self.rates.shape[1]
        size = count if max(len(np.unique(own)) for own in self.rates) <= RATES_AT_ONCE else RATES_AT_ONCE
        parts = (self.rates[:, start : start + size] for start in range(0, count, size))
        return np.concatenate([self._second_share(shares, part) for part in parts])[None]

    def _second_share(self, shares: Floats, points: Floats) -> Floats:
        """It is found for every pair of a first and a second rate, by products of matrices."""
        rates, places = zip(*(np.unique(own, return_inverse=True) for own in points), strict=True)
        origins, halves = self._windows(self.plays)[0][ORIGIN], self.halves
        plays = np.zeros(tuple(map(len, rates)))
        for minor, arm in product(range(self.plays // 2 + 1), range(2)):
            major, half = self.plays - minor, arm % halves
            counts = np.arange(self.low[half, major], self.end[half, major])
            hits = np.arange(self.low[half - 1, minor], self.end[half - 1, minor])
            block = shares[origins[row_of(minor, hits, half, halves), None] + counts]
            chance = (
                binomial(counts, major, rates[arm][:, None])
                @ block.T
                @ binomial(hits[:, None], minor, rates[1 - arm])
            )
            plays += (major * chance.T if arm else minor * chance) / (2 if major == minor else 1)
        result: Floats = plays[places] / self.plays
        return result
