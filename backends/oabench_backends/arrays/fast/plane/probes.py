"""States of the lattices, about two to a standard deviation, at which a Bayes rule's bar is checked.

Where no crossing shows the bar, it is estimated. A state with mass still bounds it, as the bar must give that
state's better action. Where it does not, the bar becomes the state's own: log(go/((1 − t)·g₂)).
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oabench_backends.arrays.fast.plane.bands import Layout
from oabench_backends.arrays.fast.plane.marks import ESTIMATED, FAINTEST, NOISE, Marks
from oabench_backends.arrays.fast.plane.rows import LAST, LOW, bounds
from oabench_backends.numerics.types import Floats, Indices

SPACING = 0.5  # in standard deviations
MOST_PROBES = 256  # on a row, as those of all stages are kept
ROWS_ACROSS = 12  # that are probed in a constant panel
BLOCK = 64  # bands at a time
MOST_ROUNDS = 12  # each halves the stretches that are still wrong


class Probes(NamedTuple):
    row: Indices
    z: Floats
    gain: Floats  # g₁
    loss: Floats  # g₂
    future: Floats


Probing: TypeAlias = Callable[[int, int], Iterator[Probes]]
"""Those of a stage, band by band, on the rows before a given one."""


def stride(layout: Layout, k: int, size: int) -> int:
    """From one probe to the next, on a lattice of so many nodes."""
    return max(int(SPACING * layout.nodes_per_spread[k]), math.ceil(size / MOST_PROBES))


def corrected(layout: Layout, marks: Marks, gaps: Any, probing: Probing) -> Marks:
    """`gaps` has the places at which each starts, and those at which it ends."""
    bands, found = _below(layout, gaps[1], probing), []
    while block := list(islice(bands, BLOCK)):
        found.append(_in_doubt(layout, Probes(*map(np.concatenate, zip(*block, strict=True)))))
    if not found:
        return marks
    place, log_odds, bar, sd = map(np.concatenate, zip(*found, strict=True))
    gap = gaps[1].searchsorted(place)
    (inside,) = np.nonzero(gaps[0].searchsorted(place) > gap)
    place, log_odds, bar, sd, gap = (own[inside] for own in (place, log_odds, bar, sd, gap))
    length = 2 * (np.append(marks.place, place).imag.max() + layout.reference.sds[-1])

    def end_to_end(place: Any) -> Any:
        return place.real * length + place.imag

    at, goes_on = end_to_end(place), np.sign(log_odds - bar)
    for _ in range(MOST_ROUNDS):
        knots, is_shown = end_to_end(marks.place), marks.noise < ESTIMATED
        errors = goes_on * (np.interp(at, knots, marks.bar) - log_odds)
        (wrong,) = np.nonzero(errors > 100 * NOISE)
        if not len(wrong):
            break
        # Where an estimate fails, the others of its gap are not trusted among the probes.
        failed = np.isin(gap, gap[wrong])
        starts, ends = (np.sort((at + side * sd)[failed]) for side in (-1, 1))
        kept = marks.some(is_shown | (starts.searchsorted(knots) == ends.searchsorted(knots)))
        stretch = knots[is_shown].searchsorted(at[wrong]) + gap[wrong]
        order = np.lexsort((-errors[wrong], stretch))
        worst = wrong[order[bounds(stretch[order])[:-1]]]
        marks = kept.merged(Marks.lone(place[worst], bar[worst], True, NOISE))
    return marks


def _below(layout: Layout, ends: Any, probing: Probing) -> Iterator[Probes]:
    """Those that may lie before the last of each stage's `ends`."""
    ends, panels = ends[bounds(ends.real)[1:] - 1], layout.mesh.rows.panels
    last = (layout.mesh.stage + 1 + 1j * panels[:, LOW]).searchsorted(ends.real + 1j * ends.imag**2) - 1
    for k, row in zip(ends.real.tolist(), panels[np.maximum(last, 0), LAST].tolist(), strict=True):
        yield from probing(int(k), int(row) + 1)


def _in_doubt(layout: Layout, probes: Probes) -> tuple[Any, Floats, Floats, Floats]:
    """The place, log odds, own bar and sd of those whose action matters and is not certain."""
    row, z, gain, loss, future = probes
    k, rows = layout.stage[row], layout.mesh.rows
    panel = rows.panels[:, LAST].searchsorted(row)
    sd, (remaining, stake) = layout.sds(panel), layout.schedule.loss_weights[k].T
    stop, go = remaining * gain, stake * loss + np.maximum(future, 0)
    stakes = np.abs(stop - go) * layout.weights[row] * sd / np.sqrt(layout.elapsed[k]) / layout.mixture.loss
    (own,) = np.nonzero((FAINTEST * stakes > layout.resolution.tail) & (gain < loss) & (stop > stake * loss))
    # The one row of a constant panel stands for all of it.
    low, high, first, last = rows.panels[panel[own]].T
    level = first == last
    across = np.linspace(np.sqrt(low[level]), np.sqrt(high[level]), ROWS_ACROSS, axis=1).ravel() ** 2
    s, own = np.append(rows.s[row[own]], across), np.append(own, own[level].repeat(ROWS_ACROSS))
    place = k[own] + 1j * np.sqrt(s + z[own] ** 2)
    return place, np.log(gain[own] / loss[own]), np.log(go[own] / (remaining * loss)[own]), sd[own]
