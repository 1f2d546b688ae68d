"""A rule's boundary as a curve, and where it meets rows of fixed s.

At fixed q = s + x²/t a rule has one threshold. So with r = √q and z = x/√t its boundary is a curve z(r),
however it winds in s = r² − z². The curve is tabulated once, as polynomials on panels, and cut into arcs at
its folds, where s turns back. A row then meets an arc once at most, and no root can hide.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.arcs import (
    LAST_STEP,
    PLACE,
    S,
    deviations,
    half_slopes,
    meet_rows,
    r_and_z,
)
from oabench_backends.arrays.fast.plane.reference import chi_quantile
from oabench_backends.arrays.fast.plane.rows import parts
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.model.boundaries import Boundary, Curve, Function, Odds, thresholds
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.roots import bracketed_roots
from oabench_backends.numerics.types import Flags, Floats, Indices
from oabench_backends.progress import tracked

DEGREE = 10
NODES = np.sin(np.linspace(-1, 1, DEGREE + 1) * np.pi / 2)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))
TO_POWERS = np.linalg.inv(np.vander(NODES, increasing=True))
PARTS = 3  # that a rough panel is cut into
MOST_CUTS = 30
ROUNDING = 1e-14


class Pieces(NamedTuple):
    """Panels of any stages, with r and z at their nodes."""

    stage: Indices
    r: Floats
    z: Floats

    def some(self, own: Indices | Flags) -> "Pieces":
        return Pieces(self.stage[own], self.r[own], self.z[own])


class Roots(NamedTuple):
    """By rows. A `sign` is 1 where going on begins, as the mean rises, and −1 where it ends."""

    row: Indices
    sign: Floats
    z: Floats


class Outline:
    """As far as the data of these points reach. A stage whose rule is a function has no arcs.

    Arcs are in the order of stages and of q. `s` and `z` have a line for their starts and one for their ends.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        rule: Sequence[Boundary],
        resolution: Resolution,
        alpha: Floats,
        beta: Floats,
    ) -> None:
        stage, r, z = _tabulated(schedule, rule, resolution, float(np.abs(alpha).max()), np.sqrt(beta))
        ends, centre = np.ones(len(stage)), (r[:, 0] + r[:, -1]) / 2
        whole = np.column_stack(
            [-ends, ends, deviations(r, z)[:, [0, -1]], centre, r[:, -1] - centre, z @ TO_POWERS.T]
        )
        before, after = half_slopes(whole, -ends), half_slopes(whole, ends)
        (folded,) = np.nonzero(before * after < 0)
        places = bracketed_roots(
            lambda which, at: half_slopes(whole[folded[which]], at),
            (-ends[folded], ends[folded]),
            (before[folded], after[folded]),
            LAST_STEP,
        )
        at_folds = r_and_z(whole[folded], places)
        panel = np.insert(np.arange(len(stage)), folded, folded)
        arcs, self.stage, self.z = whole[panel], stage[panel], z[panel][:, [0, -1]].T
        # A fold ends one arc, and starts the next.
        first = folded + np.arange(len(folded))
        for arc, end in ((first, 1), (first + 1, 0)):
            arcs[arc, PLACE + end], arcs[arc, S + end] = places, deviations(*at_folds)
            self.z[end, arc] = at_folds[1]
        self.arithmetic, self.s, self._arcs = arithmetic, arcs.T[S : S + 2], arithmetic.to_device(arcs)

    def starts_on(self, k: Indices, s: Floats) -> Flags:
        """Whether each row goes on at its lowest means."""
        last = self.stage.searchsorted(k, "right") - 1
        result: Flags = (self.z[1, last] < 0) & (self.s[1, last] <= s)
        return result

    def roots(self, k: Indices, s: Floats) -> Roots:
        """The rows are in the order of stages, and then of s."""
        arithmetic, (first, end) = self.arithmetic, self.stage.searchsorted([k[0], k[-1] + 1])
        # Complex numbers sort by their real part first.
        met = (k + 1j * s).searchsorted(self.stage[first:end] + 1j * self.s[:, first:end])
        arc, within = parts(np.abs(met[1] - met[0]))
        row = met.min(axis=0)[arc] + within
        by_rows = row.argsort(kind="stable")
        row, arc = row[by_rows], first + arc[by_rows]
        z = arithmetic.empty(len(row))
        arithmetic.run(meet_rows, len(row), self._arcs, *map(arithmetic.to_device, (arc, s[row])), z)
        return Roots(row, np.sign(self.s[1, arc] - self.s[0, arc]), arithmetic.to_host(z))


def _tabulated(
    schedule: Schedule, rule: Sequence[Boundary], resolution: Resolution, effect: float, sds: Floats
) -> Pieces:
    """Panels are cut until each is accurate, and has one fold at most."""
    root_t, used, reach = np.sqrt(schedule.elapsed), np.array(schedule.used), resolution.reach + 1
    most_chi = chi_quantile(used, reach)
    least = sds.min() * chi_quantile(np.maximum(used - 1, 0), -reach)
    most = np.hypot(sds.max() * most_chi, effect * root_t + reach * sds.max())
    stage, edges = _first_edges(rule, least, most)
    threshold, settled = thresholds(rule), []
    for cuts_left in tracked(range(MOST_CUTS, -1, -1), "Meshes"):
        r = _between(edges, (1 + NODES) / 2)
        x = threshold(stage.repeat(DEGREE + 1), r.ravel() ** 2).reshape(r.shape)
        far = 2 * most[stage, None]
        pieces = Pieces(stage, r, np.clip(x / root_t[stage, None], -far, far))
        # Data of a variance far below s/n do not come here.
        sd = np.maximum(
            np.sqrt(np.maximum(deviations(r, pieces.z).min(axis=1), 0)) / most_chi[stage], sds.min()
        )
        rough = _is_rough(pieces, sd, resolution.tail) & (cuts_left > 0)
        settled.append(pieces.some(~rough))
        if not rough.any():
            break
        check_memory(100 * DEGREE * PARTS * rough.sum())
        cuts = _between(edges[rough], np.linspace(0, 1, PARTS + 1))
        stage, edges = (
            stage[rough].repeat(PARTS),
            np.column_stack([cuts[:, :-1].ravel(), cuts[:, 1:].ravel()]),
        )
    pieces = Pieces(*map(np.concatenate, zip(*settled, strict=True)))
    pieces = pieces.some(np.lexsort((pieces.r[:, 0], pieces.stage)))
    # Neighbours must agree to the last digit, or a row could slip between them.
    (joined,) = np.nonzero(pieces.stage[1:] == pieces.stage[:-1])
    pieces.z[joined + 1, 0] = pieces.z[joined, -1]
    return pieces


def _between(edges: Floats, shares: Floats) -> Floats:
    return edges[:, :1] * (1 - shares) + edges[:, 1:] * shares


def _first_edges(rule: Sequence[Boundary], least: Floats, most: Floats) -> tuple[Indices, Floats]:
    """Each panel's stage and its two edges. A table's thresholds may bend at its own."""
    marks = [
        (k, r)
        for k, boundary in enumerate(rule, start=1)
        if not isinstance(boundary, Function)
        for r in (0.0, *(boundary.edges if isinstance(boundary, Curve | Odds) else ()), np.inf)
    ]
    stage, r = np.reshape(marks, (-1, 2)).T
    stage = stage.astype(np.intp)
    r = r.clip(least[stage], most[stage])
    (panel,) = np.nonzero((stage[1:] == stage[:-1]) & (r[1:] > r[:-1]))
    return stage[panel], np.column_stack([r[panel], r[panel + 1]])


def _is_rough(pieces: Pieces, sd: Floats, tail: float) -> Flags:
    _, r, z = pieces
    width, rise = r[:, -1] - r[:, 0], np.ptp(z, axis=1)
    series = np.abs(z @ TO_SERIES.T)
    error = series[:, -2:].sum(axis=1)
    rounding = ROUNDING * (series[:, 0] + r[:, -1] * (1 + rise / width))
    is_inaccurate = (error - rounding) * np.minimum(width / sd, 1) > tail * sd
    finer, to_series = _derivatives()
    s = deviations(r @ finer, z @ finer)
    level, slope, bend = (_least(own) for own in s @ to_series)
    may_hide_folds = (np.maximum(slope, bend) <= 0) & (
        (np.ptp(s, axis=1) - rounding * r[:, -1]) * rise > tail * sd**3
    )
    is_unreachable = (s[:, 0] < 0) & (level > 2 * DEGREE * error * np.abs(z).max(axis=1))
    result: Flags = (is_inaccurate | may_hide_folds) & ~is_unreachable
    return result


def _least(series: Floats) -> Floats:
    """A bound on the size of each Chebyshev series from below."""
    result: Floats = np.abs(series[:, 0]) - np.abs(series[:, 1:]).sum(axis=1)
    return result


@cache
def _derivatives() -> tuple[Floats, Floats]:
    """Matrices: to values on nodes enough for s; and from those to its series, and two derivatives'."""
    nodes = chebyshev.chebpts2(2 * DEGREE + 1)
    series = np.linalg.inv(chebyshev.chebvander(nodes, 2 * DEGREE))
    orders = [np.pad(chebyshev.chebder(series, order), ((0, order), (0, 0))).T for order in range(3)]
    return (chebyshev.chebvander(nodes, DEGREE) @ TO_SERIES).T, np.array(orders)
