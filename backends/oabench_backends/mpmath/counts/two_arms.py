"""Two Bernoulli arms, in rational numbers."""

from fractions import Fraction
from typing import Any

import numpy as np

from oabench_backends.contract import Job
from oabench_backends.errors import InputError
from oabench_backends.model.counts import LIMITS, Choices, TwoCountSchedule, row_table
from oabench_backends.model.priors import Betas, Points
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.counts.rational import Rational, beta_below, sequence_chances
from oabench_backends.mpmath.space import ArmValues
from oabench_backends.numerics.types import exact


class TwoArms(Rational):
    """Values are arrays by both arms' successes. They double at each stage, so a tie's halves stay whole."""

    def __init__(self, job: Job, digits: int) -> None:
        assert isinstance(job.schedule, TwoCountSchedule)
        self.halves, prior = job.schedule.halves, job.prior
        if isinstance(prior, Points):
            known = max(exact(prior.alpha[0]), exact(prior.beta[0]))
        else:
            assert isinstance(prior, Betas)
            with mp.workdps(digits + 10):
                known = _mean_of_larger(*(mp.convert(exact(number)) for number in (*prior.a, *prior.b)))
        super().__init__(job, digits, known)
        self.first, self.second = (sequence_chances(prior, arm, self.plays) for arm in range(2))

    def losses(self, k: int) -> tuple[None, ArmValues]:
        first, second = self.first, self.second
        unit = -(2 ** (self.plays - 1 - k))
        return None, ArmValues(
            [
                (
                    np.outer(unit * first[n + 1][1:], second[k - n]),
                    np.outer(unit * first[n], second[k - n + 1][1:]),
                )
                for n in range(k + 1)
            ]
        )

    def _doubled_chances(self, k: int, go: ArmValues) -> list[Any]:
        """Of playing the first arm."""
        if (rule := self.job.boundaries) is None:
            return [1 * (first < second) + (first <= second) for first, second in go.pairs]
        choices = rule[max(k - 1, 0)]
        assert isinstance(choices, Choices)
        states = (np.indices((n + 1, k - n + 1)) for n in range(k + 1))
        chances: Any = (
            [choices.chance(np.array(n), *own) for n, own in enumerate(states)]
            if k
            else [[[choices.opening]]]
        )
        return [np.multiply(chance, 2).astype(int) for chance in chances]

    def _best(self, k: int, go: ArmValues) -> list[Any]:
        pairs = zip(self._doubled_chances(k, go), go.pairs, strict=True)
        return [chance * first + (2 - chance) * second for chance, (first, second) in pairs]

    def crossing(self, k: int, stop: None, go: ArmValues) -> Choices:
        chances = self._doubled_chances(k, go)
        limits = [
            chances[minor][hits].sum() if half else (2 - chances[k - minor][:, hits]).sum()
            for half, minor, hits in row_table(k, self.halves).T
        ]
        opening = None
        if k == 1:
            start = self.losses(0)[1] + self.pull(1, None, None, go)
            opening = self._doubled_chances(0, start)[0].item() / 2
        return Choices(k, opening, np.array(limits, LIMITS).tobytes())

    def pull(self, k: int, crossing: Any, stop: None, go: ArmValues) -> ArmValues:
        best = self._best(k, go)
        return ArmValues(
            [(best[n + 1][1:] + best[n + 1][:-1], best[n][:, 1:] + best[n][:, :-1]) for n in range(k)]
        )

    def risk(self, values: ArmValues | None) -> Any:
        """Without values, that of keeping to the second arm."""
        if values is None:
            return self._risk(-self.plays * Fraction(self.second[1][1], self.second[0][0]))
        return self._risk(
            Fraction(self._best(0, values)[0][0, 0], 2**self.plays * self.first[0][0] * self.second[0][0])
        )


def _mean_of_larger(a: Any, c: Any, b: Any, d: Any) -> Any:
    """Of Beta(a, b) and Beta(c, d)."""
    peaks = sorted({mp.zero, a / (a + b), c / (c + d), mp.one})
    value, error = mp.quad(
        lambda level: beta_below(a, b, level) * beta_below(c, d, level), peaks, error=True, maxdegree=10
    )
    if error > 1e9 * mp.eps:
        raise InputError("These priors are too narrow for mpmath to integrate. Use the backend 'numpy'.")
    return 1 - value
