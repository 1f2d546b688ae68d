"""The Bayes rule from its trace: the bar on log(g₁/g₂), as piecewise polynomials in √q.

A piece runs between edges of the rows' panels. It passes through its end points, and fits those between by
least squares, with a penalty on high degrees that keeps it calm where points are few or faint. Where the
trace has a gap, straight pieces join estimates from `unseen`.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from oabench_backends.arrays.fast.plane.bands import RULE_REACH, Layout
from oabench_backends.arrays.fast.plane.crossings import TINY
from oabench_backends.arrays.fast.plane.rows import DEGREE, FIRST, NODES, bounds
from oabench_backends.arrays.fast.plane.trace import Trace
from oabench_backends.arrays.fast.plane.unseen import across_gaps
from oabench_backends.model.boundaries import Boundary, Odds
from oabench_backends.numerics.panels import powers
from oabench_backends.numerics.types import Flags, Floats, Indices

FAINTEST = 0.03  # a point counts if the cut tails leave out less of its loss than this
NEAR = 1.0  # the log ratio of the losses, at a state that the boundary nearly reaches
FARTHEST = 10  # times the root of the largest q that an atom makes likely
NOISE = 1e-5  # of the bar, where the loss is large
SHORTEST_PIECE = 1.5  # in q, per β. On a shorter one the bar changes little, and noise would wrinkle it.
LIKELY_SIZES = 0.3 * 0.4 ** np.arange(DEGREE - 1)  # of a piece's terms of degree 2 and up


class Marks(NamedTuple):
    """Values of the bar. A place is k + i·√q, since complex numbers sort by their real part first."""

    place: Any
    bar: Floats
    noise: Floats
    inner: Flags  # whether it lies within a piece
    covered: Flags  # whether the boundary is known from it to the next

    @classmethod
    def lone(cls, place: Any, bar: Floats, covered: Flags | bool) -> "Marks":
        """Marks that are no crossings. Their noise is 1."""
        return cls(place, bar, np.ones(len(bar)), np.zeros(len(bar), bool), np.full(len(bar), covered))

    def some(self, own: Indices | Flags) -> "Marks":
        return Marks(self.place[own], self.bar[own], self.noise[own], self.inner[own], self.covered[own])

    def merged(self, *others: "Marks") -> "Marks":
        marks = Marks(*map(np.concatenate, zip(self, *others, strict=True)))
        return marks.some(marks.place.argsort(kind="stable"))


def rule(trace: Trace, bottoms: Mapping[int, Floats]) -> list[Boundary]:
    """`bottoms` has, for some stages, g₁, g₂ and the future along s = 0."""
    layout, schedule = trace.layout, trace.layout.schedule
    marks = _seen(trace)
    along = [_along_bottom(layout, k, *losses) for k, losses in bottoms.items()]
    # Before a stage's first crossing too, the boundary may run just below s = 0 while the bar changes.
    is_open = ~marks.covered | (marks.place.imag == 0)
    marks = marks.merged(
        *(each.some(is_open[marks.place.searchsorted(each.place, "right") - 1]) for each in along)
    )
    marks = marks.merged(*_unseen(layout, marks))
    marks = marks.some(~np.isnan(marks.bar))
    # Of marks at one place the first stays, and it ends a piece if any of them does.
    (distinct,) = np.nonzero(np.abs(marks.place - np.append(0, marks.place[:-1])) > 1e-9 * marks.place.imag)
    marks = marks.some(distinct)._replace(inner=np.logical_and.reduceat(marks.inner, distinct))

    ends, values = marks.some(~marks.inner), _fitted(marks)
    roots, bars = ends.place.imag.tolist(), ends.bar.tolist()
    starts = ends.place.real.searchsorted(np.arange(1, len(schedule) + 1)).tolist()
    boundaries: list[Boundary] = []
    for k, (start, end) in enumerate(pairwise(starts), start=1):
        if end - start > 1:
            table = roots[start:end], [*values[start : end - 1].ravel().tolist(), bars[end - 1]]
        else:  # with one batch left, the bar is 0
            table = [0.0, 1.0], [bars[start] if end > start else 0.0] * 2
        boundaries.append(Odds.at(layout.mixture, schedule, k, *table))
    return boundaries


def _seen(trace: Trace) -> Marks:
    """The crossings that can be trusted, between marks without a bar at both ends of each stage."""
    layout, rows = trace.layout, trace.layout.mesh.rows
    stages = np.arange(1, len(trace.layout.schedule) - 1)
    cut = _cut(layout, trace.row, trace.size)
    (seen,) = np.nonzero((cut < FAINTEST) & (trace.stage <= len(stages)))
    stage, row, panel = trace.stage[seen], trace.row[seen], trace.panel[seen]
    q = (trace.s + trace.z**2)[seen]
    ends = bounds(stage)
    s = rows.s[row]
    covered, inner = np.zeros((2, len(seen)), bool)
    first, last = ends[:-1], ends[1:] - 1
    # Between two points it may run through faint states, or below s = 0 if both are there.
    in_a_row = (np.diff(stage) == 0) & (np.diff(seen) == 1)
    covered[:-1] = in_a_row & (np.abs(np.diff(row)) <= 1) & (s[1:] + s[:-1] > 0)
    curved = covered & trace.joined[seen]
    inner[1:] = curved[1:] & curved[:-1]
    (edges,) = np.nonzero(~inner | (rows.panels[panel, FIRST:] == row[:, None]).any(axis=1))
    stretch = np.floor(q[edges] / (SHORTEST_PIECE * layout.sds(panel[edges]) ** 2))
    inner[edges[bounds(stretch)[:-1]]] = False

    # Nothing changes below a stage's first row, or above its last.
    covered[last] = layout.stage.searchsorted(stage[last], "right") == row[last] + 1
    from_first_row = np.zeros(len(stages), bool)
    from_first_row[stage[first] - 1] = layout.stage.searchsorted(stage[first]) == row[first]
    largest = np.abs(layout.mixture.alpha).max() + layout.reference.sds[-1] * np.sqrt(layout.used[stages])
    unknown = np.full(len(stages), np.nan)
    return Marks(stage + 1j * np.sqrt(q), trace.bar[seen], NOISE + cut[seen] / 10, inner, covered).merged(
        Marks.lone(stages + 0j, unknown, from_first_row),
        Marks.lone(stages + 1j * FARTHEST * largest, unknown, True),
    )


def _unseen(layout: Layout, marks: Marks) -> Iterator[Marks]:
    (gaps,) = np.nonzero(~marks.covered[:-1] & (np.diff(marks.place.imag) > layout.reference.sds[0]))
    if len(gaps):
        k = marks.place.real[gaps].astype(np.intp)
        both = np.array([gaps, gaps + 1])
        known = np.where(marks.noise < 1, marks.bar, np.nan)[both]
        q, bars = across_gaps(layout.mixture, layout.schedule, k, marks.place.imag[both] ** 2, known)
        changes = np.abs(np.diff(bars)) > NOISE * 100
        wanted = changes[:, 1:] | changes[:, :-1]
        wanted[:, [0, -1]] |= np.isnan(known).T
        yield Marks.lone((k[:, None] + 1j * np.sqrt(q))[:, 1:-1][wanted], bars[:, 1:-1][wanted], True)


def _cut(layout: Layout, row: Indices | int, size: Floats) -> Floats:
    """What the cut tails leave out of the future, against a loss of that `size`."""
    left_out = np.minimum(layout.resolution.tail / layout.weights[row], math.exp(-(RULE_REACH**2) / 2))
    result: Floats = left_out / (size + TINY)
    return result


def _along_bottom(layout: Layout, k: int, gain: Floats, loss: Floats, future: Floats) -> Marks:
    """Bars that give the right actions along s = 0, for where the boundary runs just below it."""
    (top, _, lattice), (remaining, stake) = layout.bands[k][0], layout.schedule.loss_weights[k]
    root_t = math.sqrt(layout.elapsed[k])
    go = stake * loss + np.maximum(future, 0) + TINY
    stop = remaining * gain + TINY
    nodes = np.abs(lattice.first + np.arange(lattice.size))
    size = np.minimum(stop, go) * layout.reference.sds[0] / root_t / layout.mixture.loss
    distance = np.abs(np.log(stop) - np.log(go))
    (near,) = np.nonzero((distance < NEAR) & (_cut(layout, top, size) < FAINTEST))
    # Of x and −x, which share a q, the nearer to the boundary.
    near = near[distance[near].argsort()]
    near = near[np.unique(nodes[near], return_index=True)[1]]
    bar = np.log(go[near] / (remaining * loss[near] + TINY))
    marks = Marks.lone(
        k + 1j * nodes[near] * lattice.spacing * root_t, bar, np.arange(len(bar)) < len(bar) - 1
    )
    # Between two that are kept, the bar changes too little to change an action.
    travel = np.zeros(len(bar))
    travel[1:] = np.cumsum(2 * np.abs(bar[1:] - bar[:-1]) / (distance[near[1:]] + 1e-3))
    steps = np.floor(np.concatenate([[-1], travel, [np.inf]]))
    return marks.some((steps[1:-1] > steps[:-2]) | (steps[2:] > steps[1:-1] + 1))


def _fitted(marks: Marks) -> Floats:
    """For each mark that starts a piece, the bar at its nodes but the last."""
    (first,), (inner,) = np.nonzero(~marks.inner), np.nonzero(marks.inner)
    root, bar = marks.place.imag[first], marks.bar[first]
    rise = np.concatenate([bar[1:], bar[-1:]]) - bar
    values: Floats = bar[:, None] + rise[:, None] * ((NODES[:-1] + 1) / 2)
    if not len(inner):
        return values
    piece, noise = first.searchsorted(inner) - 1, marks.noise[inner]
    share = (marks.place.imag[inner] - root[piece]) / (root[piece + 1] - root[piece])
    starts = bounds(piece)[:-1]
    residuals = (marks.bar[inner] - bar[piece] - share * rise[piece]) / noise
    design = _bubbles() @ powers(2 * share - 1, DEGREE, 1 / noise)
    *normal, sums = (np.add.reduceat(design * line, starts, axis=1) for line in (*design, residuals))
    terms = np.linalg.solve(np.array(normal).T + np.eye(DEGREE - 1), sums.T[..., None])[..., 0]
    values[piece[starts]] += terms @ (_bubbles() @ powers(NODES[:-1], DEGREE))
    return values


@cache
def _bubbles() -> Floats:
    """The coefficients of powers in Pⱼ − Pⱼ₋₂, which vanish at both ends, at their likely sizes."""
    series = (np.eye(DEGREE + 1)[2:] - np.eye(DEGREE + 1)[:-2]) * LIKELY_SIZES[:, None]
    return np.array([np.pad(legendre.leg2poly(one), (0, DEGREE - 2 - j)) for j, one in enumerate(series)])
