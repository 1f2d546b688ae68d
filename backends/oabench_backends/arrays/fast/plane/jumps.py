"""Where a given rule goes on, along rows of fixed s, as weights that integrate over those states.

Thresholds change the action where a row meets their outline. A function may jump anywhere, and is integrated
by bisection.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from oabench_backends.arrays.fast.plane.choice import weights_around
from oabench_backends.arrays.fast.plane.lattice import HALF, Lattice
from oabench_backends.arrays.fast.plane.outline import Outline
from oabench_backends.arrays.fast.plane.sampling import sampled_weights
from oabench_backends.arrays.fast.plane.weights import Weights
from oabench_backends.model.boundaries import Boundary, Curve, Function, Odds
from oabench_backends.model.schedule import ROUGH_PACKETS, Schedule
from oabench_backends.numerics.types import Floats

ROWS_SCANNED = 12


class Jumps:
    """As far as the `outline` reaches. All passes over the rule share it."""

    def __init__(self, schedule: Schedule, rule: Sequence[Boundary], outline: Outline, tail: float) -> None:
        self.t, self.outline, self.tail = np.array(schedule.elapsed), outline, tail
        self.functions = {k: b for k, b in enumerate(rule, start=1) if isinstance(b, Function)}
        self._used, self._may_fold = schedule.used, any(isinstance(b, Curve | Odds) for b in rule)

    def is_rough(self, k: int, refinement: int) -> bool:
        """Whether plain taps will not do for the move to stage k, if its rows are uneven.

        Any rule may be rough at s = 0, which paths soon leave. Elsewhere plain taps serve a first pass over
        thresholds, which do not jump; and every pass over cones and shrunk ones, which do not even fold.
        """
        return bool(self.functions or self._used[k] < ROUGH_PACKETS or (refinement and self._may_fold))

    def extremes(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """At each stage, with s from `low` to `high`: the least z that goes on, and the most that stops."""
        if self.functions:
            return np.full(len(low), -np.inf), np.full(len(low), np.inf)
        outline, count = self.outline, len(low)
        k, s = np.arange(1, count + 1).repeat(ROWS_SCANNED), np.linspace(low, high, ROWS_SCANNED).T.ravel()
        row, sign, z = outline.roots(k, s)
        starts_on = outline.starts_on(k, s)
        ends_on = starts_on + np.bincount(row, sign, len(s)) > 0
        # Between the rows, the ends of arcs show how far the boundary goes.
        own = outline.stage - 1
        inside = (low[own] <= outline.s[0]) & (outline.s[0] <= high[own])
        stage, z = np.append(k[row] - 1, own[inside]), np.append(z, outline.z[0, inside])
        least = np.where(starts_on.reshape(count, -1).any(axis=1), -np.inf, np.inf)
        most = np.where(ends_on.reshape(count, -1).all(axis=1), -np.inf, np.inf)
        np.minimum.at(least, stage, z)
        np.maximum.at(most, stage, z)
        return least, most

    def weights(self, rows: Mapping[int, Floats], lattices: Mapping[int, Lattice]) -> dict[int, Weights]:
        """For each stage k, in order, a line of weights on its lattice for each of the rising `rows[k]`."""
        found = {
            k: Weights.trimmed(sampled_weights(partial(self._chance, k), lattices[k].means(), s, self.tail).T)
            for k, s in rows.items()
            if k in self.functions
        }
        rest = [k for k in rows if k not in found]
        return found | self._at_roots(rest, rows, lattices) if rest else found

    def _at_roots(
        self, stages: list[int], rows: Mapping[int, Floats], lattices: Mapping[int, Lattice]
    ) -> dict[int, Weights]:
        heights = [len(rows[k]) for k in stages]
        stage, s = np.repeat(stages, heights), np.concatenate([rows[k] for k in stages])
        row, sign, z = self.outline.roots(stage, s)
        spacing, first, sizes = np.repeat([lattices[k] for k in stages], heights, axis=0)[row].T
        place = z / np.sqrt(self.t[stage[row]]) / spacing - first
        starts_on = 1.0 * self.outline.starts_on(stage, s) + np.bincount(row, sign * (place <= -HALF), len(s))
        inside = (place > -HALF) & (place < sizes + HALF)
        row, sign = row[inside], sign[inside]
        nodes, above = weights_around(place[inside])
        # The rise of the weights from each node to the next.
        nodes = np.column_stack([nodes, nodes[:, -1] + 1])
        rises = np.diff(above, prepend=0, append=1) * sign[:, None]
        tops = np.cumsum([0, *heights])
        bounds, found = row.searchsorted(tops).tolist(), {}
        for k, top, height, start, end in zip(
            stages, tops.tolist(), heights, bounds, bounds[1:], strict=False
        ):
            size, own = lattices[k].size, slice(start, end)
            near = np.clip(nodes[own], 0, size)
            found[k] = Weights.rising(starts_on[top : top + height], row[own] - top, near, rises[own], size)
        return found

    def _chance(self, k: int, mean: Floats, s: Floats) -> Floats:
        return self.functions[k].chance(*np.broadcast_arrays(mean * self.t[k], s))
