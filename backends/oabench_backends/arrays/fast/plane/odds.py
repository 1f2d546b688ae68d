"""The Bayes rule from its trace: the bar on log(g₁/g₂), as piecewise polynomials in √q.

A piece runs between edges of the rows' panels. It passes through its end points, and fits those between by
least squares, with a penalty on high degrees that keeps it calm where points are few or faint. Where the
trace has a gap, straight pieces join estimates from `unseen`, which `probes` correct.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from oabench_backends.arrays.fast.plane.bands import Layout
from oabench_backends.arrays.fast.plane.marks import ESTIMATED, NOISE, Marks, seen
from oabench_backends.arrays.fast.plane.one_packet import with_own_bars
from oabench_backends.arrays.fast.plane.probes import Probes, corrected
from oabench_backends.arrays.fast.plane.rows import DEGREE, NODES, bounds, parts
from oabench_backends.arrays.fast.plane.trace import Trace
from oabench_backends.arrays.fast.plane.unseen import across_gaps
from oabench_backends.model.boundaries import Boundary, Odds
from oabench_backends.numerics.panels import powers
from oabench_backends.numerics.types import Array, Flags, Floats

SWING = 0.01  # of a piece, beyond the marks on either side
LIKELY_SIZES = 0.3 * 0.4 ** np.arange(DEGREE - 1)  # of a piece's terms of degree 2 and up


def rule(trace: Trace, probes: Probes, futures: Array) -> list[Boundary]:
    layout, schedule, shown = trace.layout, trace.layout.schedule, seen(trace)
    if schedule.used[1] == 1 and len(schedule) > 2:
        shown = with_own_bars(shown, probes, futures)
    marks = shown.merged(*_unseen(layout, shown))
    marks = corrected(layout, marks.some(~np.isnan(marks.bar)), _gaps(layout, shown), probes, futures)
    # Of marks at one place the first stays, and it ends a piece if any of them does.
    (distinct,) = np.nonzero(np.abs(marks.place - np.append(0, marks.place[:-1])) > 1e-9 * marks.place.imag)
    marks = marks.some(distinct)._replace(inner=np.logical_and.reduceat(marks.inner, distinct))

    values, is_inner = _fitted(marks)
    ends = marks.place[~is_inner]
    roots, bars = ends.imag.tolist(), values[~is_inner].ravel().tolist()
    starts = ends.real.searchsorted(np.arange(1, len(schedule) + 1)).tolist()
    boundaries: list[Boundary] = []
    for k, (start, end) in enumerate(pairwise(starts), start=1):
        if end - start > 1:
            table = roots[start:end], bars[DEGREE * start : DEGREE * (end - 1) + 1]
        else:  # with one batch left, the bar is 0
            table = [0.0, 1.0], [bars[DEGREE * start] if end > start else 0.0] * 2
        boundaries.append(Odds.at(layout.mixture, schedule, k, *table))
    return boundaries


def _gaps(layout: Layout, marks: Marks) -> Any:
    """Where each starts and ends. Before the first crossing too, the boundary may run just below s = 0."""
    reaches_zero = np.zeros(len(layout.schedule), bool)
    reaches_zero[layout.stage[(layout.mesh.rows.s == 0) & (layout.weights > layout.resolution.tail)]] = True
    stage = marks.place.real.astype(np.intp)
    is_open = ~marks.covered | (marks.place.imag == 0) & reaches_zero[stage]
    (gaps,) = np.nonzero(is_open[:-1] & (stage[1:] == stage[:-1]))
    return marks.place[np.array([gaps, gaps + 1])]


def _unseen(layout: Layout, marks: Marks) -> Iterator[Marks]:
    (gaps,) = np.nonzero(~marks.covered[:-1] & (np.diff(marks.place.imag) > layout.reference.sds[0]))
    if len(gaps):
        k = marks.place.real[gaps].astype(np.intp)
        both = np.array([gaps, gaps + 1])
        known = np.where(marks.noise < ESTIMATED, marks.bar, np.nan)[both]
        q, bars = across_gaps(layout.mixture, layout.schedule, k, marks.place.imag[both] ** 2, known)
        changes = np.abs(np.diff(bars)) > NOISE * 100
        wanted = changes[:, 1:] | changes[:, :-1]
        wanted[:, [0, -1]] |= np.isnan(known).T
        yield Marks.lone((k[:, None] + 1j * np.sqrt(q))[:, 1:-1][wanted], bars[:, 1:-1][wanted], True)


def _fitted(marks: Marks) -> tuple[Floats, Flags]:
    """For each mark that starts a piece, the bar at its nodes but the last; and which marks stay inner."""
    is_inner = marks.inner.copy()
    (first,), (inner,) = np.nonzero(~is_inner), np.nonzero(is_inner)
    root, bar = marks.place.imag[first], marks.bar[first]
    rise = np.concatenate([bar[1:], bar[-1:]]) - bar
    values = np.empty((len(marks.bar), DEGREE))
    values[first] = bar[:, None] + rise[:, None] * ((NODES[:-1] + 1) / 2)
    if not len(inner):
        return values, is_inner
    piece, noise = first.searchsorted(inner) - 1, marks.noise[inner]
    share = (marks.place.imag[inner] - root[piece]) / (root[piece + 1] - root[piece])
    starts = bounds(piece)[:-1]
    residuals = (marks.bar[inner] - bar[piece] - share * rise[piece]) / noise
    design = _bubbles() @ powers(2 * share - 1, DEGREE, 1 / noise)
    *normal, sums = (np.add.reduceat(design * line, starts, axis=1) for line in (*design, residuals))
    terms = np.linalg.solve(np.array(normal).T + np.eye(DEGREE - 1), sums.T[..., None])[..., 0]
    curved = piece[starts]
    values[first[curved]] += terms @ (_bubbles() @ powers(NODES[:-1], DEGREE))

    # A piece that swings out between two of its marks is cut in two, at a mark that is then no longer inner.
    nodes = root[curved, None] + np.diff(root)[curved, None] * ((NODES[1:-1] + 1) / 2)
    after = marks.place.searchsorted(marks.place.real[first[curved], None] + 1j * nodes)
    around, inside = marks.bar[np.array([after - 1, after])], values[first[curved], 1:]
    wild = curved[np.abs(inside - inside.clip(around.min(axis=0), around.max(axis=0))).max(axis=1) > SWING]
    if len(wild):
        is_inner[(first[wild] + first[wild + 1]) // 2] = False
        piece, within = parts(first[wild + 1] + 1 - first[wild])
        own = first[wild][piece] + within
        again, is_inner[own] = _fitted(marks._replace(inner=is_inner).some(own))
        is_last = own == first[wild + 1][piece]
        values[own[~is_last]] = again[~is_last]
    return values, is_inner


@cache
def _bubbles() -> Floats:
    """The coefficients of powers in Pⱼ − Pⱼ₋₂, which vanish at both ends, at their likely sizes."""
    series = (np.eye(DEGREE + 1)[2:] - np.eye(DEGREE + 1)[:-2]) * LIKELY_SIZES[:, None]
    return np.array([np.pad(legendre.leg2poly(one), (0, DEGREE - 2 - j)) for j, one in enumerate(series)])
