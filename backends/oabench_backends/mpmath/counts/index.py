"""Bernoulli indices: the Newton step of `fast`, over all counts and in 30 digits."""

from typing import Any

import numpy as np

from oabench_backends.model.counts import IndexSchedule
from oabench_backends.model.priors import Betas
from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.context import mp
from oabench_backends.numerics.types import Floats


class RateIndices:
    """Values are gains and times, by arm."""

    floor = 1e-15

    def __init__(self, schedule: IndexSchedule, prior: Betas, rates: Floats) -> None:
        self.schedule, self.rates = schedule, rates
        self.arms = list(zip(prior.a, prior.b, strict=True))

    def _means(self, k: int) -> Any:
        return np.array([[kernels.rate_mean(s, k, a, b) for s in range(k + 1)] for a, b in self.arms])

    def _play(self, k: int, stake: float) -> Any:
        with mp.workdps(30):
            gaps = self._means(k) - self.rates[:, None]
            return stake * np.array([gaps, np.ones_like(gaps)])

    def losses(self, k: int) -> tuple[None, Any]:
        go = self._play(k, self.schedule.stake[k])
        if k == len(self.schedule) - 1:
            go += self.pull(k + 1, None, None, self._play(k + 1, self.schedule.beyond))
        return None, go

    def crossing(self, k: int, stop: None, go: Any) -> None:
        """Each count chooses in `pull`."""

    def pull(self, k: int, crossing: None, stop: None, go: Any) -> Any:
        best = np.where(go[0] > 0, go, 0)
        with mp.workdps(30):
            return np.frompyfunc(kernels.play_mean, 3, 1)(self._means(k - 1), best[..., 1:], best[..., :-1])

    def risk(self, values: Any) -> Floats:
        if values is None:
            return self.rates
        gains, times = values[:, :, 0]
        result: Floats = (self.rates + gains / times).astype(float)
        return result
