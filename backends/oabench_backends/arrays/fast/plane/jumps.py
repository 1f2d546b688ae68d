"""Where a given rule goes on, along rows of fixed s, as weights that integrate over those states.

A rule with thresholds has a smooth margin, whose roots are bracketed by probes and then solved for. A
function may jump anywhere, and is integrated by bisection.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from oabench_backends.arrays.fast.plane.crossings import weights_around
from oabench_backends.arrays.fast.plane.lattice import HALF, Lattice
from oabench_backends.arrays.fast.plane.sampling import sampled_weights
from oabench_backends.arrays.fast.plane.weights import Weights
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Boundary, Function, Margin, Odds, margins, tabulated
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.roots import bracketed_roots, summits
from oabench_backends.numerics.types import Floats, Indices

PROBES_PER_SD = 2.0
AROUND_ATOM = np.arange(-24, 25)  # probes, where an atom's variance is less than the data's


class Shape(NamedTuple):
    """What all passes over one rule share."""

    boundaries: Sequence[Boundary]
    t: Floats
    used: Sequence[int]
    margins: Margin
    turns: list[Floats]  # at each stage, the mean and q of nodes where s turns back along the boundary

    @classmethod
    def of(cls, schedule: Schedule, boundaries: Sequence[Boundary]) -> "Shape":
        turns = []
        for (q, x), t in zip(tabulated(boundaries), schedule.elapsed[1:], strict=True):
            s = kernels.deviations(x, q, t)
            (i,) = np.nonzero((np.diff(s[:-1]) * np.diff(s[1:]) < 0) & (s[1:-1] > -q[1:-1]))
            turns.append(np.array([x / t, q])[:, np.concatenate([i, i + 1, i + 2])])
        return cls(boundaries, np.array(schedule.elapsed), schedule.used, margins(boundaries), turns)


class Jumps:
    """For data whose variances are `variance` or more."""

    def __init__(self, rule: Shape, variance: float, tail: float) -> None:
        self.boundaries, self.t, self.used, self.margins, self.turns = rule
        self.sd, self.tail = math.sqrt(variance), tail

    def is_sampled(self, k: int) -> bool:
        return isinstance(self.boundaries[k - 1], Function)

    def margin(self, k: Indices, s: Floats, mean: Floats) -> Floats:
        """`k` must not fall."""
        t = self.t[k]
        return self.margins(k, mean * t, kernels.sum_of_squares(mean * t, s, t))

    def probes(self, k: int, lattice: Lattice, s: Floats) -> Floats:
        """Rising means, with a line for each s."""
        low, high = lattice.low - HALF * lattice.spacing, lattice.high + HALF * lattice.spacing
        count = math.ceil((high - low) * math.sqrt(self.t[k]) / self.sd * PROBES_PER_SD) + 1
        even = low + (high - low) / count * np.arange(count + 1)
        marks = self.landmarks(k, s[0])
        mean, q = self.turns[k - 1]
        if not len(marks):
            return np.tile(even, (len(s), 1))
        # From the q of one turn to that of the next, a row crosses the boundary once at most.
        marks = marks[(low < marks) & (marks < high)]
        at_turns = np.copysign(np.sqrt(np.maximum(q - s[:, None], 0) / self.t[k]), mean)
        lines = np.hstack([np.tile(np.append(even, marks), (len(s), 1)), at_turns])
        return np.sort(np.clip(lines, low, high))

    def landmarks(self, k: int, least_s: float) -> Floats:
        """Means near which the rule may change more quickly than the data spread, at `least_s` or above."""
        boundary, t, n = self.boundaries[k - 1], self.t[k], self.used[k]
        turns: Floats = self.turns[k - 1][0]
        if not isinstance(boundary, Odds) or 2 * boundary.mixture.variances[0] > self.sd**2:
            return turns
        alpha, beta = boundary.mixture.alpha, boundary.mixture.beta
        ratio = np.minimum(beta / self.sd**2, 1)
        # Beyond that s, the data's own variance is far the more likely.
        counts = (2 * ratio <= 1) & (
            least_s * (1 - ratio) < beta * (-n * np.log(ratio) - 4 * math.log(self.tail))
        )
        spacing = 2 ** np.floor(np.log2(np.sqrt(beta[counts, None] / t) / PROBES_PER_SD * 1.4))
        return np.union1d(turns, (np.round(alpha[counts, None] / spacing) + AROUND_ATOM) * spacing)

    def weights(self, rows: Mapping[int, Floats], lattices: Mapping[int, Lattice]) -> dict[int, Weights]:
        """For each stage k, in order, a line of weights on its lattice for each s in `rows[k]`."""
        found = {
            k: Weights.trimmed(sampled_weights(partial(self._chance, k), lattices[k].means(), s, self.tail).T)
            for k, s in rows.items()
            if self.is_sampled(k)
        }
        rest = [k for k in rows if k not in found]
        return found | self._at_roots(rest, rows, lattices) if rest else found

    def _at_roots(
        self, stages: list[int], rows: Mapping[int, Floats], lattices: Mapping[int, Lattice]
    ) -> dict[int, Weights]:
        probes = [self.probes(k, lattices[k], rows[k]) for k in stages]
        starts_on, row, sign, mean = self._roots(stages, [rows[k] for k in stages], probes)
        heights = [len(rows[k]) for k in stages]
        spacing, first, _ = np.repeat([lattices[k] for k in stages], heights, axis=0)[row].T
        nodes, above = weights_around(mean / spacing - first)
        # The rise of the weights from each node to the next.
        nodes = np.column_stack([nodes, nodes[:, -1] + 1])
        rises = np.diff(above, prepend=0, append=1) * sign[:, None]
        tops = np.cumsum([0, *heights])
        bounds, found = row.searchsorted(tops).tolist(), {}
        for k, top, height, start, end in zip(
            stages, tops.tolist(), heights, bounds, bounds[1:], strict=False
        ):
            size, own = lattices[k].size, slice(start, end)
            inside = np.clip(nodes[own], 0, size)
            found[k] = Weights.rising(starts_on[top : top + height], row[own] - top, inside, rises[own], size)
        return found

    def _chance(self, k: int, mean: Floats, s: Floats) -> Floats:
        boundary = self.boundaries[k - 1]
        assert isinstance(boundary, Function)
        return boundary.chance(*np.broadcast_arrays(mean * self.t[k], s))

    def _roots(
        self, stages: Sequence[int], rows: Sequence[Floats], probes: Sequence[Floats]
    ) -> tuple[Floats, Indices, Floats, Floats]:
        """Whether each row starts by going on; and each root's row, sign as in `crossings`, and mean."""
        heights = [len(s) for s in rows]
        k, s = np.repeat(stages, heights), np.concatenate(rows)
        row = np.arange(len(s)).repeat(np.repeat([lines.shape[1] for lines in probes], heights))
        mean = np.concatenate([lines.ravel() for lines in probes])
        distinct = np.append(True, mean[1:] != mean[:-1])
        row, mean = row[distinct], mean[distinct]
        value = np.clip(self.margin(k[row], s[row], mean), -1e100, 1e100)
        starts_on = 1.0 * (value[row.searchsorted(np.arange(len(s)))] > 0)

        # Two roots may hide between probes, where the margin comes near 0 and turns back.
        size = np.abs(value)
        (i,) = np.nonzero((size[1:-1] < size[:-2]) & (size[1:-1] <= size[2:]) & (row[:-2] == row[2:]))
        i = i[(value[i] * value[i + 1] > 0) & (value[i + 1] * value[i + 2] > 0)]
        left = mean[i + 1] - mean[i]
        right = mean[i + 2] - mean[i + 1]
        bend = ((size[i] - size[i + 1]) / left + (size[i + 2] - size[i + 1]) / right) / (left + right)
        if len(i := i[size[i + 1] < 2 * bend * np.maximum(left, right) ** 2]):
            three = i + np.arange(3)[:, None]
            side = -np.sign(value[i])
            own = row[i]
            place, height = summits(
                lambda at: side * self.margin(k[own], s[own], at), mean[three], -size[three]
            )
            after = i + 1 + (place > mean[i + 1])
            row, mean, value = (
                np.insert(a, after, b) for a, b in ((row, own), (mean, place), (value, side * height))
            )

        (i,) = np.nonzero(((value[1:] > 0) != (value[:-1] > 0)) & (row[1:] == row[:-1]))
        own = row[i]
        roots = bracketed_roots(
            lambda which, at: self.margin(k[own[which]], s[own[which]], at),
            (mean[i], mean[i + 1]),
            (value[i], value[i + 1]),
            self.tail,
        )
        return starts_on, own, np.where(value[i] > 0, -1.0, 1.0), roots
