"""One Bernoulli arm against a known rate, in rational numbers."""

from fractions import Fraction
from typing import Any

import numpy as np

from oabench_backends.contract import Job
from oabench_backends.model.counts import CountSchedule, Limit
from oabench_backends.model.priors import Betas, Points, Rates
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.counts.rational import Rational, beta_below, sequence_chances
from oabench_backends.numerics.types import exact


class OneArm(Rational):
    def __init__(self, job: Job, digits: int) -> None:
        assert isinstance(job.schedule, CountSchedule)
        self.baseline, prior = exact(job.schedule.baseline), job.prior
        if isinstance(prior, Betas):
            with mp.workdps(digits + 10):
                a, b, level = (
                    mp.convert(exact(number)) for number in (prior.a[0], prior.b[0], self.baseline)
                )
                known = level * beta_below(a, b, level) + a / (a + b) * beta_below(b, a + 1, 1 - level)
        else:
            assert isinstance(prior, Points | Rates)
            weights = list(map(exact, prior.weight))
            rates = map(exact, prior.rate if isinstance(prior, Rates) else prior.alpha)
            known = sum(w * max(rate, self.baseline) for rate, w in zip(rates, weights, strict=True))
            known /= sum(weights)
        super().__init__(job, digits, known)
        self.chances = sequence_chances(prior, 0, self.plays)

    def losses(self, k: int) -> tuple[Any, Any]:
        n, batch = self.job.schedule.used[k], self.job.schedule.packets[k]
        top, bottom = self.baseline.as_integer_ratio()
        return (n - self.plays) * top * self.chances[n], -batch * bottom * self.chances[n + 1][1:]

    def crossing(self, k: int, stop: Any, go: Any) -> Any:
        given = self.job.boundaries
        return Limit(float(np.count_nonzero(go >= stop) - 1)) if given is None else given[k - 1]

    def pull(self, k: int, crossing: Any, stop: Any, go: Any) -> Any:
        limit = int(crossing.x) if crossing.x % 1 == 0 else exact(crossing.x)
        going = np.array([min(max(s - limit, 0), 1) for s in range(len(go))], dtype=object)
        values = stop + going * (go - stop)
        for _ in range(self.job.schedule.packets[k - 1]):
            values = values[1:] + values[:-1]
        return values

    def risk(self, values: Any) -> Any:
        return self._risk(Fraction(values[0], self.chances[0][0] * self.baseline.denominator))
