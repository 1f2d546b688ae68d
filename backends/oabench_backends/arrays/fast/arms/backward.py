"""The backward pass of two Gaussian arms, after n₁ and n₂ batches:

    r(n₁, n₂, u) = min(ε·g₂(u) + E r(n₁ + 1, n₂, u + a step), ε·g₁(u) + E r(n₁, n₂ + 1, u + another)).

The order of two batches does not matter, so the first arm's advantage is the mean of its positive part after
a batch on that arm, less that of its negative part after one on the other. By induction it rises with u, and
each line has one crossing. All else is as on a single line.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.arms import moves
from oabench_backends.arrays.fast.line.lines import Lines
from oabench_backends.arrays.fast.line.mesh import LENGTH, SIZE, Mesh
from oabench_backends.arrays.fast.line.priors import Walk
from oabench_backends.arrays.fast.line.walk import WHOLE_GAUSSIAN
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.contract import Pass
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.two_arms import Switches, TwoArmSchedule
from oabench_backends.numerics.types import Array, Floats

Terms: TypeAlias = tuple[Array, ...]  # the losses of both arms, and then their futures


class ArmsBackward:
    """The first two batches have no choice, so stage 1 is the start."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: TwoArmSchedule,
        walk: Walk,
        resolution: Resolution,
        coarser: Pass | None,
    ) -> None:
        self.arithmetic, self.schedule, self.walk = arithmetic, schedule, walk
        stages, leads_to = len(schedule), schedule.next_lines
        before = slice(leads_to.shape[1])
        left = stages - schedule.counts.sum(axis=0)
        self._sds = sds = walk.sds(schedule.batch_information)
        low, high = (side * walk.farthest(side, walk.deepest(side, left)) for side in (-1, 1))
        h = moves.spacings(schedule, sds, resolution)
        mesh = Mesh(h, low, high)

        # Where the ends of each window lead, in nodes of the next line.
        foot = (walk.centres[before] - walk.centres[leads_to] + (mesh.first * h)[before]) / h[leads_to]
        top = foot + ((mesh.size - 1) * h)[before] / h[leads_to]
        radii = WHOLE_GAUSSIAN * sds / h[leads_to] + 1
        start, end = np.full(len(h), np.inf), np.full(len(h), -np.inf)
        np.minimum.at(start, leads_to.ravel(), np.floor(foot - radii).ravel())
        np.maximum.at(end, leads_to.ravel(), np.ceil(top + radii).ravel())
        mesh.lay_out(start[1:], (end - start)[1:] + 1)
        self.lines = Lines(arithmetic, walk, mesh, np.full((len(h), 2), 1 / stages), left / stages)

        source = leads_to - np.take(schedule.first_lines, stages + 1 - left[before])
        places = _by_move(source, mesh.layout[leads_to, LENGTH], mesh.layout[before, SIZE])
        factors = np.exp(np.minimum(walk.log_units[leads_to] - walk.log_units[before], 0))
        lengths = _by_move(h[leads_to], (foot - start[leads_to]) * h[leads_to], h[before], sds, factors)
        self._moves = moves.Moves(arithmetic, places, lengths, WHOLE_GAUSSIAN)
        atoms = 1 + walk.slopes.shape[0]
        self.floor = resolution.floor(stages, walk.size)
        self.memory = (8 * stages + 4 * atoms) * int(self.lines.widths.max()) + 120 * len(h)
        self.work = self._moves.work + 1e-8 * atoms * float(self.lines.widths.sum())

    def _most(self, k: int, column: int) -> int:
        return int(self.lines.mesh.layout[self.schedule.lines(k), column].max())

    def losses(self, k: int) -> tuple[Terms, Terms]:
        if k == 0:
            return (), ()
        losses = self.lines.losses(self.schedule.lines(k))
        if k < len(self.schedule) - 1:
            return (), (losses,)
        return (), (losses, self.arithmetic.zeros(losses.shape[0], 2, self._most(k, SIZE)))

    def crossing(self, k: int, stop: Terms, go: Terms) -> Array:
        return self.lines.crossings(self.schedule.lines(k).start, *go) if k > 1 else None

    def pull(self, k: int, crossing: Array, stop: Terms, go: Terms) -> Terms:
        if k == 1:
            return go
        arithmetic, lines = self.arithmetic, self.schedule.lines(k - 1)
        values = self.lines.best(self.schedule.lines(k).start, (crossing, *go), self._most(k, LENGTH))
        out = arithmetic.empty(2 * (lines.stop - lines.start), self._most(k - 1, SIZE))
        self._moves.run(2 * lines.start, values, out)
        return (arithmetic.xp.reshape(out, (-1, 2, out.shape[1])),)

    def risk(self, values: Terms) -> float:
        if not values:  # to keep to the second arm
            return self.walk.gain
        losses, futures = values
        value = float(losses[0, 0, 0, 0] + losses[0, 1, 0, 0] + futures[0, 1, 0])
        return self.walk.loss * value + self.walk.shift

    def _found(self, crossings: Sequence[Array]) -> Floats:
        return self.arithmetic.rows(crossings[1:], 2)

    def boundaries(self, crossings: Sequence[Array]) -> list[Boundary]:
        u = self.lines.thresholds(1, self._found(crossings))
        x = [np.inf, *self.walk.scores(slice(1, 1 + len(u)), u).tolist()]
        return [Switches(tuple(x[self.schedule.lines(k)])) for k in range(1, len(crossings) + 1)]

    def stage_risks(self, crossings: Sequence[Array]) -> Floats:
        """About what each line's future at u = 0 would add to the risk, if all paths came to that line."""
        deciding = slice(1, self._sds.shape[1])
        futures = self._found(crossings)[: deciding.stop - 1, 1]
        risks: Floats = futures * self.walk.densities[deciding] * self._sds[:, deciding].min(axis=0)
        return risks[:, None]


def _by_move(*columns: Array) -> Array:
    """A table with a row for each line and arm in turn, from columns that have a row for each arm."""
    return np.ascontiguousarray(np.stack(np.broadcast_arrays(*columns)).T.reshape(-1, len(columns)))
