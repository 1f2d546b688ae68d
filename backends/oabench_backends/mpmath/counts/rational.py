"""Bernoulli arms in rational numbers, with no windows and no nodes.

A value is the mean successes to come, negated, times the prior chance of one sequence of outcomes that leads
to the state. Those chances share a denominator, so a pass only adds integers. The risk adds the successes of
one who knows the rates. Under a beta prior that is an integral. Nothing else is rounded but the result.
"""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from oabench_backends.contract import Job
from oabench_backends.model.counts import Counting
from oabench_backends.model.priors import Betas, Points, Prior, Rates
from oabench_backends.mpmath.context import lasting, mp
from oabench_backends.numerics.types import exact

GUARD_DIGITS = 20
Chances = list[Any]  # for each number of plays, an array of integers by successes


def sequence_chances(prior: Prior, arm: int, plays: int) -> Chances:
    if isinstance(prior, Betas):
        a, b = exact(prior.a[arm]), exact(prior.b[arm])
        unit = math.lcm(a.denominator, b.denominator)
        wins, losses = ([int((start + n) * unit) for n in range(plays)] for start in (a, b))
        terms = [(1, wins, losses)]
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


class Rational(Counting):
    """`known` is the mean of the larger rate, to `digits` places."""

    def __init__(self, job: Job, digits: int, known: Any) -> None:
        self.job, self.digits, self.plays = job, digits, sum(job.schedule.packets)
        self.floor = self.plays * 10.0 ** (GUARD_DIGITS // 2 - digits)  # for the rounding of the result
        self.known = exact(known)

    def _risk(self, value: Any) -> Any:
        return lasting(max(self.plays * self.known + value, 0), self.digits - GUARD_DIGITS // 2)


def beta_below(a: Any, b: Any, level: Any) -> Any:
    return mp.betainc(a, b, 0, level, regularized=True)
