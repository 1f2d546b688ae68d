"""Bernoulli arms in rational numbers, with no windows and no nodes.

A value is the mean successes to come, negated, times the prior chance of one sequence of outcomes that leads
to the state. Those chances share a denominator, so a pass only adds integers. The risk adds the successes of
one who knows the rates. Under a beta prior that is an integral. Nothing else is rounded but the result.
"""

import math
from collections.abc import Generator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import frozen

from oabench_backends.contract import Job, Pass
from oabench_backends.errors import InputError
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.counts import (
    LIMITS,
    Choices,
    CountSchedule,
    IndexSchedule,
    Limit,
    TwoCountSchedule,
    row_table,
)
from oabench_backends.model.priors import Betas, Points, Prior, Rates
from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.context import lasting, mp
from oabench_backends.numerics.types import Floats, exact

MOST_ITEMS, MOST_PLAYS, MOST_INDEX_STATES = 1000, 150, 10**5
MOST_PRIOR_COUNT = 2000
GUARD_DIGITS, MOST_DIGITS = 20, 290
Chances = list[Any]  # for each number of plays, an array of integers by successes


def refinements(job: Job) -> Generator[Any, Pass, None]:
    schedule = job.schedule
    if isinstance(schedule, IndexSchedule):
        assert isinstance(job.prior, Betas)
        _check_size(len(schedule) ** 2 * len(job.prior.a) // 2, MOST_INDEX_STATES, "states of indices")
        rates = schedule.start
        while True:
            rates = (yield Indices(schedule, job.prior, rates)).go
    one = isinstance(schedule, CountSchedule)
    _check_size(sum(schedule.packets), *((MOST_ITEMS, "items") if one else (MOST_PLAYS, "plays")))
    if isinstance(job.prior, Betas):
        _check_size(math.ceil(max(*job.prior.a, *job.prior.b)), MOST_PRIOR_COUNT, "outcomes in a beta prior")
    digits = GUARD_DIGITS + math.ceil(max(-math.log10(job.tolerance), 0))
    for working in sorted({min(digits * 4**attempt, MOST_DIGITS) for attempt in range(3)}):
        steps = (OneArm if one else TwoArms)(job, working)
        yield steps
        yield steps


def _check_size(size: int, most: int, unit: str) -> None:
    if size > most:
        raise InputError(
            f"{size:,} {unit} are out of reach for mpmath, which takes {most:,}. Use the backend 'numpy'."
        )


def _chances(prior: Prior, arm: int, plays: int) -> Chances:
    terms: list[Any]
    if isinstance(prior, Betas):
        a, b = exact(prior.a[arm]), exact(prior.b[arm])
        unit = math.lcm(a.denominator, b.denominator)
        terms = [(1, *([int((start + n) * unit) for n in range(plays)] for start in (a, b)))]
    else:
        assert isinstance(prior, Points | Rates)
        rates = prior.rate if isinstance(prior, Rates) else (prior.alpha, prior.beta)[arm]
        unit = math.lcm(*(exact(number).denominator for number in (*rates, *prior.weight)))
        terms = [
            (
                int(exact(weight) * unit),
                [int(exact(rate) * unit)] * plays,
                [int((1 - exact(rate)) * unit)] * plays,
            )
            for rate, weight in zip(rates, prior.weight, strict=True)
        ]
    table: Chances = [
        sum(weight * _products(wins) * _products(losses)[::-1] for weight, wins, losses in terms)
    ]
    while len(table) <= plays:
        table.append(table[-1][1:] + table[-1][:-1])
    return table[::-1]


def _products(factors: list[int]) -> Any:
    return np.array(list(accumulate(factors, int.__mul__, initial=1)), dtype=object)


class Rational:
    """`known` is the mean of the larger rate, to `digits` places."""

    def __init__(self, job: Job, digits: int, known: Any) -> None:
        self.job, self.digits, self.plays = job, digits, sum(job.schedule.packets)
        self.floor = self.plays * 10.0 ** (GUARD_DIGITS // 2 - digits)  # for the rounding of the result
        self.known = exact(known)

    def _risk(self, value: Any) -> Any:
        return lasting(max(self.plays * self.known + value, 0), self.digits - GUARD_DIGITS // 2)

    def stage_risks(self, crossings: Sequence[Any]) -> Floats:
        return np.empty((0, 0))


class OneArm(Rational):
    def __init__(self, job: Job, digits: int) -> None:
        assert isinstance(job.schedule, CountSchedule)
        self.baseline, prior = exact(job.schedule.baseline), job.prior
        if isinstance(prior, Betas):
            with mp.workdps(digits + 10):
                a, b, level = (
                    mp.convert(exact(number)) for number in (prior.a[0], prior.b[0], self.baseline)
                )
                known = level * _below(a, b, level) + a / (a + b) * _below(b, a + 1, 1 - level)
        else:
            assert isinstance(prior, Points | Rates)
            weights = list(map(exact, prior.weight))
            rates = map(exact, prior.rate if isinstance(prior, Rates) else prior.alpha)
            known = sum(w * max(rate, self.baseline) for rate, w in zip(rates, weights, strict=True)) / sum(
                weights
            )
        super().__init__(job, digits, known)
        self.chances = _chances(prior, 0, self.plays)

    def losses(self, k: int) -> tuple[Any, Any]:
        n, batch, (top, bottom) = (
            self.job.schedule.used[k],
            self.job.schedule.packets[k],
            self.baseline.as_integer_ratio(),
        )
        return (n - self.plays) * top * self.chances[n], -batch * bottom * self.chances[n + 1][1:]

    def crossing(self, k: int, stop: Any, go: Any) -> Any:
        if self.job.boundaries is None:
            return int(np.count_nonzero(go >= stop)) - 1
        limit = self.job.boundaries[k - 1]
        assert isinstance(limit, Limit)
        return exact(limit.x)

    def pull(self, k: int, crossing: Any, stop: Any, go: Any) -> Any:
        values = stop + np.array([min(max(s - crossing, 0), 1) for s in range(len(go))], dtype=object) * (
            go - stop
        )
        for _ in range(self.job.schedule.packets[k - 1]):
            values = values[1:] + values[:-1]
        return values

    def risk(self, values: Any) -> Any:
        return self._risk(Fraction(values[0], self.chances[0][0] * self.baseline.denominator))

    def boundaries(self, crossings: Sequence[int]) -> list[Boundary]:
        return [Limit(float(limit)) for limit in crossings]


@frozen
class Blocks:
    """For each number of the first arm's plays, the values of playing either arm, by both arms' successes."""

    values: list[tuple[Any, Any]]

    def __add__(self, other: "Blocks") -> "Blocks":
        return Blocks([(a + c, b + d) for (a, b), (c, d) in zip(self.values, other.values, strict=True)])


class TwoArms(Rational):
    """Values are doubled at each stage, so that a tie's halves stay whole."""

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
        self.first, self.second = (_chances(prior, arm, self.plays) for arm in range(2))

    def losses(self, k: int) -> tuple[None, Blocks]:
        first, second, unit = self.first, self.second, -(2 ** (self.plays - 1 - k))
        return None, Blocks(
            [
                (
                    np.outer(unit * first[n + 1][1:], second[k - n]),
                    np.outer(unit * first[n], second[k - n + 1][1:]),
                )
                for n in range(k + 1)
            ]
        )

    def _doubled_chances(self, k: int, go: Blocks) -> list[Any]:
        """Of playing the first arm."""
        if (rule := self.job.boundaries) is None:
            return [1 * (first < second) + (first <= second) for first, second in go.values]
        choices = rule[max(k - 1, 0)]
        assert isinstance(choices, Choices)
        states = (np.indices((n + 1, k - n + 1)) for n in range(k + 1))
        chances: Any = (
            [choices.chance(np.array(n), *own) for n, own in enumerate(states)]
            if k
            else [[[choices.opening]]]
        )
        return [np.multiply(chance, 2).astype(int) for chance in chances]

    def _best(self, k: int, go: Blocks) -> list[Any]:
        pairs = zip(self._doubled_chances(k, go), go.values, strict=True)
        return [chance * first + (2 - chance) * second for chance, (first, second) in pairs]

    def crossing(self, k: int, stop: None, go: Blocks) -> Choices:
        chances = self._doubled_chances(k, go)
        limits = [
            chances[minor][hits].sum() if half else (2 - chances[k - minor][:, hits]).sum()
            for half, minor, hits in row_table(k, self.halves).T
        ]
        opening = (
            self._doubled_chances(0, self.losses(0)[1] + self.pull(1, None, None, go))[0].item() / 2
            if k == 1
            else None
        )
        return Choices(k, opening, np.array(limits, LIMITS).tobytes())

    def pull(self, k: int, crossing: Any, stop: None, go: Blocks) -> Blocks:
        best = self._best(k, go)
        return Blocks(
            [(best[n + 1][1:] + best[n + 1][:-1], best[n][:, 1:] + best[n][:, :-1]) for n in range(k)]
        )

    def risk(self, values: Blocks | None) -> Any:
        """Without values, that of keeping the second arm."""
        if values is None:
            return self._risk(-self.plays * Fraction(self.second[1][1], self.second[0][0]))
        return self._risk(
            Fraction(self._best(0, values)[0][0, 0], 2**self.plays * self.first[0][0] * self.second[0][0])
        )

    def boundaries(self, crossings: Sequence[Choices]) -> list[Boundary]:
        return list(crossings)


def _below(a: Any, b: Any, level: Any) -> Any:
    return mp.betainc(a, b, 0, level, regularized=True)


def _mean_of_larger(a: Any, c: Any, b: Any, d: Any) -> Any:
    """Of Beta(a, b) and Beta(c, d)."""
    peaks = sorted({mp.zero, a / (a + b), c / (c + d), mp.one})
    value, error = mp.quad(
        lambda level: _below(a, b, level) * _below(c, d, level), peaks, error=True, maxdegree=10
    )
    if error > 1e9 * mp.eps:
        raise InputError("These priors are too narrow for mpmath to integrate. Use the backend 'numpy'.")
    return 1 - value


class Indices:
    """The Newton step of `fast`, over all counts and in 30 digits. Values are gains and times, by arm."""

    floor = 1e-15

    def __init__(self, schedule: IndexSchedule, prior: Betas, rates: Floats) -> None:
        self.schedule, self.arms, self.rates = (
            schedule,
            list(zip(prior.a, prior.b, rates, strict=True)),
            rates,
        )

    def _means(self, k: int) -> Any:
        return np.array([[kernels.rate_mean(s, k, a, b) for s in range(k + 1)] for a, b, _ in self.arms])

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
        return (
            self.rates if values is None else (self.rates + values[0, :, 0] / values[1, :, 0]).astype(float)
        )
