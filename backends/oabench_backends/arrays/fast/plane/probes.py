"""States of the lattices, about two to a standard deviation, at which a Bayes rule's bar is checked.

Where no crossing shows the bar, it is estimated. A state with mass still bounds it. Its own bar,
log(go/((1 − t)·g₂)), rises with x, so the true one is below it if the state goes on, and above it if not.
An estimate that breaks such a bound gives way to it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oabench_backends.arrays.fast.plane.bands import Bands, Layout
from oabench_backends.arrays.fast.plane.losses import Losses
from oabench_backends.arrays.fast.plane.marks import ESTIMATED, FAINTEST, NOISE, Marks
from oabench_backends.arrays.fast.plane.rows import LAST, LOW, bounds
from oabench_backends.numerics.types import Array, Flags, Floats, Indices

SPACING = 0.5  # in standard deviations
MOST_PROBES = 256  # on a row, as those of all stages are kept
ROWS_ACROSS = 12  # that are probed in a constant panel
SLACK = 0.03  # in a bound, which is about the error of a good estimate
BETWEEN = np.linspace(-1, 1, 16)  # states around a probe at s = 0, in its spacings
MOST_ROUNDS = 12  # each halves the stretches that are still wrong


class Doubts(NamedTuple):
    """Probes whose action matters and is not certain."""

    place: Any
    log_odds: Floats
    bar: Floats  # their own
    slack: Floats  # that its error calls for
    sd: Floats
    edge_spacing: Floats  # in √q, to the next probes, if s is 0; and otherwise 0
    side: Floats  # the sign of x

    @classmethod
    def joined(cls, *parts: "Doubts") -> "Doubts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def some(self, own: Indices | Flags) -> "Doubts":
        return Doubts(*(part[own] for part in self))


class Probes:
    """A band's are `strides` apart. A pass lays their futures end to end, each band's from `starts`."""

    def __init__(self, layout: Layout, losses: Losses) -> None:
        self.layout, self.losses, table = layout, losses, layout.table
        usual = (SPACING * layout.nodes_per_spread[table.stage]).astype(np.intp)
        self.strides = np.maximum(usual, -(-table.size // MOST_PROBES))
        if layout.used[1] == 1:  # `one_packet` interpolates the first row's futures
            self.strides[0] = 1
        self.bands = table._replace(spacing=table.spacing * self.strides, size=-(-table.size // self.strides))
        self.starts = np.append(0, np.cumsum(table.heights * self.bands.size))

    def in_doubt(self, futures: Array, ends: Any) -> Iterator[Doubts]:
        """Among those that may lie before the last of each stage's `ends`."""
        if not len(ends):
            return
        layout, ends = self.layout, ends[bounds(ends.real)[1:] - 1]
        panels, limits = layout.mesh.rows.panels, np.zeros(len(layout.schedule), np.intp)
        last = (layout.mesh.stage + 1 + 1j * panels[:, LOW]).searchsorted(ends.real + 1j * ends.imag**2) - 1
        limits[ends.real.astype(np.intp)] = panels[np.maximum(last, 0), LAST] + 1
        bands = self.bands._replace(bottom=np.minimum(self.bands.bottom, limits[self.bands.stage]))
        (own,) = np.nonzero(bands.heights > 0)
        bands, futures = bands.some(own), self.losses.arithmetic.to_host(futures)
        for block in dict.fromkeys(self.losses.blocks(bands.size, bands.heights)):
            (band, row, node), gain, loss = self._uncertain(bands, block)
            future = futures[self.starts[own[band]] + row * bands.size[band] + node]
            row, spacing = bands.top[band] + row, bands.spacing[band]
            yield _that_matter(layout, row, bands.low[band] + node * spacing, spacing, gain, loss, future)

    def _uncertain(self, bands: Bands, block: range) -> tuple[Indices, Floats, Floats]:
        """The band, row and node of those where neither action is certain; and g₁ and g₂ there."""
        arithmetic = self.losses.arithmetic
        losses, least = (
            self.losses.on(bands, block),
            1 / self.layout.schedule.batches_left[bands.stage[block]],
        )
        gain, loss = losses[:, 0, ...], losses[:, 1, ...]
        uncertain = (gain < loss) & (gain > arithmetic.to_device(least[:, None, None]) * loss)
        band, row, node = np.nonzero(arithmetic.to_host(uncertain))
        band += block.start
        inside = (row < bands.heights[band]) & (node < bands.size[band])
        gain, loss = (arithmetic.to_host(own[uncertain])[inside] for own in (gain, loss))
        return np.array([band, row, node])[:, inside], gain, loss


def per_error(layout: Layout, row: Indices) -> Floats:
    """On each row, a loss counts if this times it is above 1."""
    sd = layout.sds(layout.mesh.rows.panel[row]) / np.sqrt(layout.elapsed[layout.stage[row]])
    result: Floats = FAINTEST * layout.weights[row] * sd / layout.mixture.loss / layout.resolution.tail
    return result


def _that_matter(
    layout: Layout, row: Indices, mean: Floats, spacing: Floats, gain: Floats, loss: Floats, future: Floats
) -> Doubts:
    k, rows = layout.stage[row], layout.mesh.rows
    panel = rows.panel[row]
    sd, (remaining, stake) = layout.sds(panel), layout.schedule.loss_weights[k].T
    stop, go, root_t = remaining * gain, stake * loss + np.maximum(future, 0), np.sqrt(layout.elapsed[k])
    unit = per_error(layout, row)
    (own,) = np.nonzero(np.abs(stop - go) * unit > 1)
    # The one row of a constant panel stands for all of it.
    low, high, first, last = rows.panels[panel[own]].T
    level = first == last
    across = np.linspace(np.sqrt(low[level]), np.sqrt(high[level]), ROWS_ACROSS, axis=1).ravel() ** 2
    s, own = np.append(rows.s[row[own]], across), np.append(own, own[level].repeat(ROWS_ACROSS))
    place = k[own] + 1j * np.sqrt(s + (mean * root_t)[own] ** 2)
    bar, slack = np.log(go[own] / (remaining * loss)[own]), SLACK + 1 / (go * unit)[own]
    edge_spacing = (spacing * root_t)[own] * (s == 0)
    return Doubts(
        place, np.log(gain[own] / loss[own]), bar, slack, sd[own], edge_spacing, np.copysign(1, mean[own])
    )


def _along_the_edge(layout: Layout, probes: Doubts, ends: Any) -> Doubts:
    """States at s = 0 around these probes, within their gaps' `ends`, which share their actions.

    Where the boundary runs just below s = 0, an estimate could cut a sliver out between two probes.
    """
    places = probes.place[:, None] + 1j * probes.edge_spacing[:, None] * BETWEEN
    inside = (ends[0, :, None] < places) & (places < ends[1, :, None])
    near, place = probes.some(inside.nonzero()[0]), places[inside]
    k, root = place.real.astype(np.intp), place.imag
    t = layout.elapsed[k]
    log_odds = layout.mixture.log_odds(t, layout.used[k], root**2, near.side * root * np.sqrt(t))
    bar = log_odds - (near.log_odds - near.bar).clip(-SLACK, SLACK)
    near = near._replace(place=place, log_odds=log_odds, bar=bar, slack=np.full(len(k), np.inf))
    return near.some((log_odds < 0) & (log_odds > -np.log(layout.schedule.batches_left[k])))


def corrected(layout: Layout, marks: Marks, gaps: Any, probes: Probes, futures: Array) -> Marks:
    """`gaps` has the places at which each starts, and those at which it ends."""
    if not (found := list(probes.in_doubt(futures, gaps[1]))):
        return marks
    doubts = Doubts.joined(*found)
    doubts = doubts.some(gaps[0].searchsorted(doubts.place) > gaps[1].searchsorted(doubts.place))
    if doubts.edge_spacing.any():
        edge = doubts.some(doubts.edge_spacing > 0)
        ends = gaps[:, gaps[1].searchsorted(edge.place)]
        doubts = Doubts.joined(doubts, _along_the_edge(layout, edge, ends))
    (place, log_odds, bar, slack, sd, *_), gap = doubts, gaps[1].searchsorted(doubts.place)
    length = 2 * (np.append(marks.place, place).imag.max() + layout.reference.sds[-1])

    def end_to_end(place: Any) -> Any:
        return place.real * length + place.imag

    at, goes_on, margin = end_to_end(place), np.sign(log_odds - bar), np.abs(log_odds - bar) + 100 * NOISE
    for _ in range(MOST_ROUNDS):
        knots, is_shown = end_to_end(marks.place), marks.noise < ESTIMATED
        beyond = goes_on * (np.interp(at, knots, marks.bar) - bar)
        errors = beyond - np.minimum(slack, margin)
        (wrong,) = np.nonzero(errors > 0)
        if not len(wrong):
            break
        # Where an estimate gives a wrong action, the others of its gap are not trusted among the probes.
        failed = np.isin(gap, gap[beyond > margin])
        starts, ends = (np.sort((at + side * sd)[failed]) for side in (-1, 1))
        kept = marks.some(is_shown | (starts.searchsorted(knots) == ends.searchsorted(knots)))
        stretch = knots[is_shown].searchsorted(at[wrong]) + gap[wrong]
        order = np.lexsort((-errors[wrong], stretch))
        worst = wrong[order[bounds(stretch[order])[:-1]]]
        marks = kept.merged(Marks.lone(place[worst], bar[worst], True, NOISE))
    return marks
