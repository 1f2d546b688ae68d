"""The backward pass of a concurrent control: rₖ(u) = min(stopₖ(u), batchₖ(u) + E rₖ₊₁(u + a step), shipₖ(u)).

Another batch is best in a band around u = 0. So the choice is two of the line's: between a batch and
shipping, at the band's top; and between stopping and a batch, at its foot. Their kink corrections add,
however narrow the band is.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.backward import LineBackward, Terms
from oabench_backends.arrays.fast.line.lines import Lines
from oabench_backends.arrays.fast.line.priors import Walk
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.contract import Pass
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.control import Band, ControlSchedule
from oabench_backends.numerics.types import Array, Floats

Ends: TypeAlias = tuple[Array, ...]  # the foot's crossing; then, where there is a choice to ship, the top's


class BandBackward(LineBackward):
    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: ControlSchedule,
        walk: Walk,
        resolution: Resolution,
        coarser: Pass | None,
    ) -> None:
        # The last batch is not split, so the last look has one threshold.
        self._choices = range(schedule.ship_from, len(schedule) - 1)
        self._weights = np.ones((len(schedule), 2))
        self._weights[self._choices] = schedule.ship_weights[self._choices]
        super().__init__(arithmetic, schedule, walk, resolution, coarser)
        self._top = Lines(arithmetic, walk, self.mesh.windows(), self._weights, schedule.lasting_weights)
        self.work *= 3

    def _window_tops(self) -> Floats:
        batch, ship = self._weights.T
        tops = self.walk.deepest(1, ship / batch)
        waiting = slice(self._choices.start)
        tops[waiting] = tops[-1] = 0
        tops[waiting] = self.walk.farthest(1, tops)[waiting]
        return tops

    def losses(self, k: int) -> tuple[Terms, Terms]:
        """Those of the choice between a batch and shipping, where there is one, stand as `stop`."""
        stop, batch = super().losses(k)
        return (self._top.losses(slice(k, k + 1)),) if k in self._choices else stop, batch

    def _shipping(self, stop: Terms, go: Terms) -> Terms:
        """That choice's losses and futures."""
        (_, future), xp = go, self.arithmetic.xp
        return *stop, xp.concat([xp.zeros_like(future), future], axis=1)

    def crossing(self, k: int, stop: Terms, go: Terms) -> Ends:
        foot = super().crossing(k, stop, go)
        return (foot, self._top.crossings(k, *self._shipping(stop, go))) if k in self._choices else (foot,)

    def pull(self, k: int, crossing: Ends, stop: Terms, go: Terms) -> Terms:
        (foot, *top), (losses, future) = crossing, go
        if top:
            onward = self._top.best(k, (*top, *self._shipping(stop, go)), self._sizes[k])[None, ...]
            future = self.arithmetic.xp.concat([onward, onward - future], axis=1)
        return super().pull(k, foot, stop, (losses, future))

    def _thresholds(self, crossings: Sequence[Ends]) -> Floats:
        return super()._thresholds([ends[0] for ends in crossings])

    def boundaries(self, crossings: Sequence[Ends]) -> list[Boundary]:
        stages = slice(1, len(crossings) + 1)
        tops = [ends[-1] for ends in crossings]
        low, high = (
            self.walk.scores(stages, u) for u in (self._thresholds(crossings), super()._thresholds(tops))
        )
        high[: self._choices.start - 1] = np.inf
        return list(map(Band, low.tolist(), np.maximum(low, high).tolist()))

    def stage_risks(self, crossings: Sequence[Ends]) -> Floats:
        return super().stage_risks([ends[0] for ends in crossings])
