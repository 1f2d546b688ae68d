"""A concurrent control: rₖ(x) = min(stopₖ(x), batchₖ(x) + E rₖ₊₁(x + a step), shipₖ(x)), on the line.

The losses that no action can avoid would grow with x, so they are kept out until the end.
"""

from typing import Any

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.control import Band, ControlSchedule
from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.calculus import Long
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.line import Line
from oabench_backends.mpmath.space import Lazy, long


class Bands(Line):
    description = "with a concurrent control"

    @staticmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        return 1.5 * Line.seconds(job, stages, digits)

    def _gained(self, job: Job) -> list[Long]:
        schedule = job.schedule
        assert isinstance(schedule, ControlSchedule)
        self.split, self.ship_from = list(map(long, schedule.split)), schedule.ship_from
        self.tried = [share * split for share, split in zip(self.share, self.split, strict=True)]
        self.waited = [
            (share - tried) * (k < self.ship_from)
            for k, (share, tried) in enumerate(zip(self.share, self.tried, strict=True))
        ]
        return [
            kernels.pair_information(tried, share - tried)
            for share, tried in zip(self.share, self.tried, strict=True)
        ]

    def losses(self, k: int) -> tuple[Lazy, Lazy]:
        t, at_stake = self.information[k], self.share[k] - self.waited[k]
        stop = self.loss(t, self.remaining[k] - mp.fsum(self.waited[k:]), 0)
        return stop, self.loss(t, at_stake, self.tried[k] / at_stake)

    def _ship(self, k: int) -> Lazy:
        return self.loss(self.information[k], self.remaining[k], 1)

    def crossing(self, k: int, stop: Lazy, go: Lazy) -> tuple[Long, Long]:
        t, left, ship = self.information[k], self.remaining[k], self._ship(k)
        if k == len(self.share) - 1:
            return (self.root(k, t, -1, None, mp.one),) * 2
        low = self.root(k, t, -1, lambda x: stop.at(x) - go.at(x), self.tried[k] / left)
        if k < self.ship_from:
            return low, mp.inf
        high = self.root(k, t, 1, lambda x: ship.at(x) - go.at(x), (self.share[k] - self.tried[k]) / left)
        return low, max(low, high)

    def given(self, k: int, boundary: Boundary) -> tuple[Long, Long]:
        assert isinstance(boundary, Band)
        drift = self.drift * self.information[k]
        return long(boundary.low) - drift, long(boundary.high) - drift

    def boundary(self, k: int, crossing: tuple[Long, Long]) -> Band:
        return Band(*map(float, crossing))

    def pull(self, k: int, crossing: Any, stop: Lazy, go: Lazy) -> Lazy:
        pieces = [stop, go, self._ship(k)]
        return self.mean(k, self.information[k], max(self.sd[k - 1 : k + 1]), crossing, pieces)(
            self.sd[k - 1]
        )

    def risk(self, values: Lazy) -> Long:
        return super().risk(values + self.loss(mp.zero, mp.fsum(self.waited), 0))
