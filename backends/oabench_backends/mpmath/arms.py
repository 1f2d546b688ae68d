"""Two Gaussian arms: r(n₁, n₂, x) is the less of either arm's loss and mean future, on a line for each n₁."""

import math

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.two_arms import Switches
from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.calculus import Long
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.line import Line
from oabench_backends.mpmath.space import ArmValues, Lazy, long


class Arms(Line):
    description = "with two arms"

    @staticmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        return Line.seconds(job, stages, digits) * stages * math.sqrt(stages) / 2

    def _shares(self, k: int) -> list[tuple[Long, Long]]:
        """Of the two arms, on each line."""
        return [(count * self.share[0], (k - count) * self.share[0]) for count in range(1, max(k, 2))]

    def _informations(self, k: int) -> list[Long]:
        return [kernels.pair_information(*shares) for shares in self._shares(k)] if k else [mp.zero]

    def losses(self, k: int) -> tuple[Lazy, ArmValues]:
        """The first is that of keeping to the second arm, which only the start reads."""
        lines = [
            (self.loss(t, self.share[0], 1), self.loss(t, self.share[0], 0)) for t in self._informations(k)
        ]
        return self.loss(mp.zero, mp.one, 0), ArmValues(lines)

    def crossing(self, k: int, stop: Lazy, go: ArmValues) -> list[Long]:
        def threshold(t: Long, first: Lazy, second: Lazy) -> Long:
            even = self.root(k, t, -1, None, mp.one)
            if k == len(self.share) - 1:
                return even
            side = -1 if abs(even) > self.reach[k] or second.at(even) > first.at(even) else 1
            return self.root(
                k, t, side, lambda x: side * (first.at(x) - second.at(x)), self.share[0] / self.remaining[k]
            )

        if k == 1:
            return [mp.inf]
        return [threshold(t, *line) for t, line in zip(self._informations(k), go.pairs, strict=True)]

    def given(self, k: int, boundary: Boundary) -> list[Long]:
        assert isinstance(boundary, Switches)
        return [long(x) - self.drift * t for x, t in zip(boundary.x, self._informations(k), strict=True)]

    def boundary(self, k: int, crossing: list[Long]) -> Switches:
        return Switches(tuple(map(float, crossing)))

    def pull(self, k: int, crossing: list[Long], stop: Lazy, go: ArmValues) -> ArmValues:
        if k == 1:  # the first batch tells nothing alone, and the second has no choice
            return ArmValues([(go.pairs[0][1],) * 2])
        lines = zip(self._informations(k), crossing, go.pairs, strict=True)
        means = [self.mean(k, t, self.sd[0] / 2, [x], pair[::-1]) for t, x, pair in lines]

        def after(line: int, own: Long, other: Long) -> Lazy:
            sd = mp.sqrt(self.beta * kernels.information_gain(own, other, self.share[0]))
            return means[min(line, len(means) - 1)](sd)

        return ArmValues(
            [(after(i + 1, *pair), after(i, *pair[::-1])) for i, pair in enumerate(self._shares(k - 1))]
        )

    def risk(self, values: Lazy | ArmValues) -> Long:
        return super().risk(values.pairs[0][0] if isinstance(values, ArmValues) else values)
