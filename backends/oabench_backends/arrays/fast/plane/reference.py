"""The mixture of variances that values are relative to, and what s says about them."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from attrs import frozen

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.rows import bounds
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array, Floats, Indices

BIN = 1.0  # in log β, per 1/√packets
ROUNDING = 4e-15  # of a variance: well above what the law's own rounding can hide
NO_DOF = 1e-30  # keeps formulas at their limits after a single packet, when s is 0
FAINTEST = -200.0  # the log of a number that is as good as 0, and still quick to work with
# The columns of a law. A log likelihood, against the largest variance's, is linear in s and in its degrees
# of freedom, with the first two as its slopes.
RATE, PER_DOF, LOG_SHARE, VARIANCE = range(4)
UNITS = np.eye(2)


@frozen(eq=False)
class Reference:
    """`variances` rise. Results have one of them along the first axis."""

    variances: Floats
    shares: Floats

    @classmethod
    def of(cls, variances: Floats, shares: Floats, packets: int) -> Self:
        """Many variances that all the packets cannot tell apart give their shares to the two at their ends.

        A likelihood is log-convex in 1/β, so those two bound the ones between. Any that differ only by
        rounding count as one, as their likelihoods may come out equal.
        """
        (starts,) = np.nonzero(np.append(True, variances[1:] > variances[:-1] * (1 + ROUNDING)))
        variances, shares = variances[starts], np.add.reduceat(shares, starts)
        bins = np.floor(np.log(variances / variances[0]) * math.sqrt(packets) / BIN)
        ends = bounds(bins)
        kept = sorted({*ends[:-1].tolist(), *(ends[1:] - 1).tolist()})
        if 2 * len(kept) > len(variances):
            return cls(variances, shares)
        place = np.interp(variances, variances[kept], np.arange(len(kept)))
        below = np.minimum(place.astype(np.intp), len(kept) - 2)
        parts = np.append(shares * (below + 1 - place), shares * (place - below))
        return cls(variances[kept], np.bincount(np.append(below, below + 1), parts).astype(np.float64))

    @classmethod
    def between(cls, least: float, most: float, packets: int) -> Self:
        """Evenly in log β, about as far apart as all the packets can tell."""
        count = 1 + math.ceil(math.log(most / least) * math.sqrt(packets / 2))
        return cls(np.geomspace(least, most, count), np.full(count, 1 / count))

    def part(self, own: slice) -> "Reference":
        whole = len(self.variances[own]) == len(self.variances)
        return self if whole else Reference(self.variances[own], self.shares[own])

    @cached_property
    def sds(self) -> Floats:
        return np.sqrt(self.variances)

    @cached_property
    def law(self) -> Floats:
        """A line for each variance."""
        return np.array([*self.slopes(self.variances).T, np.log(self.shares), self.variances]).T.copy()

    def slopes(self, variances: Floats) -> Floats:
        """The first two columns of the law, for any `variances`."""
        result: Floats = kernels.log_scale_ratio(UNITS[0], UNITS[1], variances[:, None], self.variances[-1])
        return result

    def likelihood_ratios(
        self, arithmetic: Arithmetic, variances: Floats, s: Floats, dof: Floats, log_likelihood: Floats
    ) -> Array:
        """Of any `variances` within its range, against the mixture. It has a line for each s."""
        states = arithmetic.to_device(np.array([s, dof, log_likelihood])).T
        slopes = arithmetic.to_device(np.array([*self.slopes(variances).T, -np.ones(len(variances))]))
        return arithmetic.xp.exp(arithmetic.xp.maximum(states @ slopes, FAINTEST))

    def mass(self, s: Floats, dof: Floats | float, log_likelihood: Floats) -> Floats:
        """About the chance of being as far from the bulk of some variance as `s` is, by Chernoff's bound.

        A node at s = 0 stands for what lies beside it, so its mass is not 0.
        """
        beside = self.variances[0] / 2
        exponent = surprise((s + beside) / self.variances[-1], dof) - beside / self.variances[-1] / 2
        result: Floats = np.exp(np.minimum(log_likelihood - exponent, 0))
        return result

    def scales(self, widest: float) -> Indices:
        """Where each run of variances starts that are within the ratio `widest`, and then their count."""
        starts = [0]
        while starts[-1] < len(self.variances):
            starts.append(int(self.variances.searchsorted(widest * self.variances[starts[-1]], "right")))
        return np.array(starts)


def weigh(law: Floats, s: Floats, dof: Floats | float) -> tuple[Floats, Floats]:
    """The posterior; and the log likelihood of the mixture, against the largest variance's."""
    states = np.ones((3, len(s)))
    states[0], states[1] = s, dof
    logs = law[:, :VARIANCE] @ states
    top = logs.max(axis=0)
    logs -= top
    odds = np.exp(np.maximum(logs, FAINTEST, out=logs), out=logs)
    total = odds.sum(axis=0)
    odds /= total
    return odds, top + np.log(total)


def surprise(chi_squared: Floats, dof: Floats | float) -> Floats:
    """Chernoff's exponent for that value of χ²(dof)."""
    result: Floats = (chi_squared - dof - dof * np.log(chi_squared / (dof + NO_DOF) + 1e-300)) / 2
    return result


def chi_quantile(dof: Floats | float, z: Floats | float) -> Floats:
    """√χ²(dof) at z standard deviations, by the cube-root approximation, which errs on the wide side."""
    variance = 2 / (9 * dof + NO_DOF)
    result: Floats = np.sqrt(dof * np.maximum(1 - variance + z * np.sqrt(variance), 0) ** 3)
    return result
