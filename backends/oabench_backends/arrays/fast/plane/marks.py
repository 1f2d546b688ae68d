"""Values of a Bayes rule's bar on log(g₁/g₂), and those that its trace shows."""

import math
from typing import Any, NamedTuple

import numpy as np

from oabench_backends.arrays.fast.plane.bands import RULE_REACH
from oabench_backends.arrays.fast.plane.crossings import TINY
from oabench_backends.arrays.fast.plane.rows import FIRST, bounds
from oabench_backends.arrays.fast.plane.trace import Trace
from oabench_backends.numerics.types import Flags, Floats, Indices

FAINTEST = 0.03  # a loss counts if the cut tails leave out less of it than this
FARTHEST = 10  # times the root of the largest q that an atom makes likely
NOISE = 1e-5  # of the bar, where the loss is large
ESTIMATED = 1.0  # the noise of a mark that no lattice shows
SHORTEST_PIECE = 1.5  # in q, per β. On a shorter one the bar changes little, and noise would wrinkle it.


class Marks(NamedTuple):
    """A place is k + i·√q, since complex numbers sort by their real part first."""

    place: Any
    bar: Floats
    noise: Floats
    inner: Flags  # whether it lies within a piece
    covered: Flags  # whether the boundary is known from it to the next

    @classmethod
    def lone(cls, place: Any, bar: Floats, covered: Flags | bool, noise: float = ESTIMATED) -> "Marks":
        """Marks that are no crossings."""
        count = len(bar)
        return cls(place, bar, np.full(count, noise), np.zeros(count, bool), np.full(count, covered))

    def some(self, own: Indices | Flags) -> "Marks":
        return Marks(self.place[own], self.bar[own], self.noise[own], self.inner[own], self.covered[own])

    def merged(self, *others: "Marks") -> "Marks":
        marks = Marks(*map(np.concatenate, zip(self, *others, strict=True)))
        return marks.some(marks.place.argsort(kind="stable"))


def seen(trace: Trace) -> Marks:
    """The crossings that can be trusted, between marks without a bar at both ends of each stage."""
    layout, rows = trace.layout, trace.layout.mesh.rows
    stages = np.arange(1, len(trace.layout.schedule) - 1)
    left_out = layout.resolution.tail / layout.weights[trace.row] / (trace.size + TINY)
    cut = np.minimum(left_out, math.exp(-(RULE_REACH**2) / 2) / (trace.size + TINY))
    # A row without mass may have false crossings, where those with mass show that the boundary is elsewhere.
    (heavy,) = np.nonzero(left_out < FAINTEST)
    is_stray = np.append(False, _run_on(trace, heavy))[heavy.searchsorted(np.arange(len(cut)))]
    is_stray[heavy] = False
    (trusted,) = np.nonzero((cut < FAINTEST) & ~is_stray & (trace.stage <= len(stages)))
    stage, row, panel = trace.stage[trusted], trace.row[trusted], trace.panel[trusted]
    q = (trace.s + trace.z**2)[trusted]
    ends = bounds(stage)
    first, last = ends[:-1], ends[1:] - 1
    covered, inner = _run_on(trace, trusted), np.zeros(len(trusted), bool)
    curved = covered & trace.joined[trusted]
    inner[1:] = curved[1:] & curved[:-1]
    (edges,) = np.nonzero(~inner | (rows.panels[panel, FIRST:] == row[:, None]).any(axis=1))
    stretch = np.floor(q[edges] / (SHORTEST_PIECE * layout.sds(panel[edges]) ** 2))
    inner[edges[bounds(stretch)[:-1]]] = False

    # Nothing changes below a stage's first row, or above its last.
    covered[last] = layout.stage.searchsorted(stage[last], "right") == row[last] + 1
    from_first_row = np.zeros(len(stages), bool)
    from_first_row[stage[first] - 1] = layout.stage.searchsorted(stage[first]) == row[first]
    largest = np.abs(layout.mixture.alpha).max() + layout.reference.sds[-1] * np.sqrt(layout.used[stages])
    unknown, noise = np.full(len(stages), np.nan), NOISE + cut[trusted] / 10
    return Marks(stage + 1j * np.sqrt(q), trace.bar[trusted], noise, inner, covered).merged(
        Marks.lone(stages + 0j, unknown, from_first_row),
        Marks.lone(stages + 1j * FARTHEST * largest, unknown, True),
    )


def _run_on(trace: Trace, points: Indices) -> Flags:
    """Whether the boundary goes straight from each of these points to the next.

    It may instead lead off through the points that were left out, or run below s = 0 if both are there. But
    a crossing in a constant panel holds from one end to the other, whatever else seems to lie between.
    """
    one, other, s = points[:-1], points[1:], trace.layout.mesh.rows.s[trace.row[points]]
    leads_on = np.abs(np.diff(trace.row)) <= 1
    leads_off = (other > one + 1) & (leads_on[one] | leads_on[other - 1])
    leads_off &= (trace.row[one] != trace.row[other]) | (trace.z[one] != trace.z[other])
    are_near = (trace.stage[one] == trace.stage[other]) & (np.abs(trace.row[other] - trace.row[one]) <= 1)
    straight = np.zeros(len(points), bool)
    straight[:-1] = are_near & ~leads_off & (s[1:] + s[:-1] > 0)
    return straight
