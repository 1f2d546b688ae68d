"""A rule's boundary as a curve, and where it meets rows of fixed s.

At fixed q = s + x²/t a rule has one threshold. So with r = √q and z = x/√t its boundary is a curve z(r),
however it winds in s = r² − z². The curve is tabulated once, as polynomials on panels, and cut into arcs at
its folds, where s turns back. A row then meets an arc once at most, and no root can hide.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from attrs import frozen
from numpy.polynomial import chebyshev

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

    @property
    def s(self) -> Floats:
        return (self.r - self.z) * (self.r + self.z)

    def some(self, own: Indices | Flags) -> "Pieces":
        return Pieces(self.stage[own], self.r[own], self.z[own])


class Roots(NamedTuple):
    """By rows. A `sign` is 1 where going on begins, as the mean rises, and −1 where it ends."""

    row: Indices
    sign: Floats
    z: Floats


@frozen(eq=False)
class Outline:
    """Arcs in the order of stages and of q. Arrays of their two ends have those along the first axis."""

    stage: Indices
    powers: Floats  # of r and of z, along the place in the arc's panel
    places: Floats
    s: Floats
    z: Floats

    @classmethod
    def of(
        cls, schedule: Schedule, rule: Sequence[Boundary], resolution: Resolution, alpha: Floats, beta: Floats
    ) -> Self:
        """As far as the data of these points reach. A stage whose rule is a function has no arcs."""
        pieces = _tabulated(schedule, rule, resolution, float(np.abs(alpha).max()), np.sqrt(beta))
        powers = np.array([TO_POWERS @ pieces.r.T, TO_POWERS @ pieces.z.T]).swapaxes(0, 1)
        ends = np.tile([[-1.0], [1.0]], len(pieces.stage))
        before, after = (_half_slope(powers, end) for end in ends)
        (folded,) = np.nonzero(before * after < 0)
        folds = bracketed_roots(
            lambda which, at: _half_slope(powers[..., folded[which]], at),
            tuple(ends[:, folded]),
            (before[folded], after[folded]),
            ROUNDING,
        )
        r, z = _evaluated(powers[..., folded], folds)

        def cut(at_ends: Floats, at_folds: Floats) -> Floats:
            return np.array(
                [np.insert(at_ends[0], folded + 1, at_folds), np.insert(at_ends[1], folded, at_folds)]
            )

        panel = np.insert(np.arange(len(pieces.stage)), folded, folded)
        s = cut(pieces.s.T[[0, -1]], (r - z) * (r + z))
        return cls(pieces.stage[panel], powers[..., panel], cut(ends, folds), s, cut(pieces.z.T[[0, -1]], z))

    def starts_on(self, k: Indices, s: Floats) -> Flags:
        """Whether each row goes on at its lowest means."""
        last = self.stage.searchsorted(k, "right") - 1
        result: Flags = (self.z[1, last] < 0) & (self.s[1, last] <= s)
        return result

    def roots(self, k: Indices, s: Floats, tolerance: float) -> Roots:
        """Of rows in any order."""
        # Complex numbers sort by their real part first.
        order = (rows := k + 1j * s).argsort(kind="stable")
        arcs = np.arange(*self.stage.searchsorted([k.min(), k.max() + 1]))
        met = rows[order].searchsorted(self.stage[arcs] + 1j * self.s[:, arcs])
        arc, within = parts(np.abs(met[1] - met[0]))
        row = order[met.min(axis=0)[arc] + within]
        by_rows = row.argsort(kind="stable")
        row, arc = row[by_rows], arcs[arc[by_rows]]
        powers, levels = self.powers[..., arc], s[row]

        def excess(which: Indices, places: Floats) -> Floats:
            r, z = _evaluated(powers[..., which], places)
            result: Floats = (r - z) * (r + z) - levels[which]
            return result

        start, end = self.s[:, arc] - levels
        places = bracketed_roots(excess, tuple(self.places[:, arc]), (start, end), tolerance)
        return Roots(row, np.sign(end - start), _evaluated(powers, places)[1])


def _evaluated(powers: Floats, places: Floats) -> Floats:
    total: Floats = powers[-1].copy()
    for coefficients in powers[-2::-1]:
        total *= places
        total += coefficients
    return total


def _half_slope(powers: Floats, places: Floats) -> Floats:
    """Of s."""
    r, z = _evaluated(powers, places) * _evaluated(
        powers[1:] * np.arange(1, DEGREE + 1)[:, None, None], places
    )
    result: Floats = r - z
    return result


def _tabulated(
    schedule: Schedule, rule: Sequence[Boundary], resolution: Resolution, effect: float, sds: Floats
) -> Pieces:
    """Panels are cut until each is accurate, and has one fold at most."""
    root_t, used, reach = np.sqrt(schedule.elapsed), np.array(schedule.used), resolution.reach + 1
    deviations = chi_quantile(used, reach)
    least = sds.min() * chi_quantile(np.maximum(used - 1, 0), -reach)
    most = np.hypot(sds.max() * deviations, effect * root_t + reach * sds.max())
    stage, edges = _first_edges(rule, least, most)
    threshold, settled = thresholds(rule), []
    for cuts_left in tracked(range(MOST_CUTS, -1, -1), "Meshes"):
        r = _between(edges, (1 + NODES) / 2)
        x = threshold(stage.repeat(DEGREE + 1), r.ravel() ** 2).reshape(r.shape)
        far = 2 * most[stage, None]
        pieces = Pieces(stage, r, np.clip(x / root_t[stage, None], -far, far))
        # Data of a variance far below s/n do not come here.
        sd = np.maximum(np.sqrt(np.maximum(pieces.s.min(axis=1), 0)) / deviations[stage], sds.min())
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
    s = ((r - z) @ finer) * ((r + z) @ finer)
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
