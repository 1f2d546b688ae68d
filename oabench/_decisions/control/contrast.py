"""The challenger against the control, within strata: sets of items that were randomised at one split.

A stratum with n₁ and n₀ items weighs w = n₁n₀/(n₁ + n₀). The difference is Σw·(mean₁ − mean₀)/Σw, so a
stratum's own level cancels. All that a look needs is a sum of terms, one for each stratum.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from oabench._data.moments import Moments
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.design import FEWEST_EVENTS, SLOPES
from oabench_backends.numerics.types import Floats

_HUGE = 1e100  # whose square stays finite


class Terms(NamedTuple):
    """Arrays. A stratum is thin if an arm has one item there, which shows no variance."""

    weight: Any
    difference: Any  # times w, as is the next
    level: Any  # the control's mean
    challenger_items: Any
    challenger_variance: Any  # of w·mean, as is the next
    control_variance: Any
    pooled_variance: Any  # of an item, times w, as is the next
    floor: Any  # the control's variance
    floor_weight: Any
    freedom: Any
    thin: Any
    thin_0: Any  # w² times powers of the difference
    thin_1: Any
    thin_2: Any
    control_sum: Any
    control_squares: Any
    not_binary: Any
    second: Any  # cumulants of w times the difference, for 0s and 1s at break-even
    third: Any


def terms(plan: ControlDesign, challenger: Moments, control: Moments, scale: float) -> Floats:
    """A row for each of `Terms`, in units of `scale`. They are 0 for a stratum that lacks an arm."""
    has_both = (challenger.n > 0) & (control.n > 0)
    n1, n0 = (np.maximum(arm.n, 1.0) for arm in (challenger, control))
    with np.errstate(over="ignore"):
        m1, m0, s1, s0 = (
            np.clip(figure / scale, -_HUGE, _HUGE)
            for figure in (challenger.mean, control.mean, challenger.spread, control.spread)
        )
    n, d, is_thin = n1 + n0, m1 - m0, np.minimum(n1, n0) == 1
    w = n1 * n0 / n
    v1 = s1**2 / np.maximum(n1 - 1, 1)
    v0 = s0**2 / np.maximum(n0 - 1, 1)
    second, third = _cumulants(plan, n1, n0, np.clip(challenger.mean, 0, 1), np.clip(control.mean, 0, 1))
    found = Terms(
        weight=w,
        difference=w * d,
        level=w * m0,
        challenger_items=n1,
        challenger_variance=~is_thin * w**2 * v1 / n1,
        control_variance=~is_thin * w**2 * v0 / n0,
        pooled_variance=w * (s1**2 + s0**2) / np.maximum(n - 2, 1),
        floor=w * v0,
        floor_weight=w * (n0 > 1),
        freedom=np.minimum(n - 2, 2 * (n0 - 1)),
        thin=is_thin,
        thin_0=is_thin * w**2,
        thin_1=is_thin * w**2 * d,
        thin_2=is_thin * w**2 * d**2,
        control_sum=n0 * m0,
        control_squares=s0**2 + n0 * m0**2,
        not_binary=~(_is_binary(challenger) & _is_binary(control) & (scale >= 1)) & (plan.kind != "binary"),
        second=second,
        third=third,
    )
    result: Floats = np.array(np.broadcast_arrays(*found)) * has_both
    return result


def _is_binary(arm: Moments) -> Any:
    """Whether 0s and 1s give these moments, with either divisor of the variance."""
    rate = np.clip(arm.mean, 0, 1)
    squares = np.minimum(arm.spread, _HUGE) ** 2
    ones, variance = arm.n * rate, rate * (1 - rate)
    is_whole = (abs(arm.mean - rate) < 1e-12) & (abs(ones - np.rint(ones)) < 1e-6 + 1e-12 * ones)
    return is_whole & (abs(squares - arm.n * variance) <= variance * (1.01 + 1e-9 * arm.n) + 1e-9)


def _cumulants(plan: ControlDesign, n1: Any, n0: Any, rate1: Any, rate0: Any) -> tuple[Any, Any]:
    """At the two rates that break even and have the stratum's count of 1s."""
    shift = plan.sign * plan.margin
    factor = 1 + plan.sign * plan.relative_margin
    n = n1 + n0
    q0 = np.clip((n1 * (rate1 - shift) + n0 * rate0) / (n1 * max(factor, 0) + n0), 0, 1)
    q1 = np.clip(factor * q0 + shift, 0, 1)
    arms = [(n1, q1, n0 / n), (n0, q0, -factor * n1 / n)]
    return (
        sum(count * weight**2 * q * (1 - q) for count, q, weight in arms) * n / (n - 1),
        sum(count * weight**3 * q * (1 - q) * (1 - 2 * q) for count, q, weight in arms),
    )


def _over(top: Any, bottom: Any) -> Any:
    return np.where(bottom > 0, top, 0) / np.where(bottom > 0, bottom, 1)


@frozen(eq=False)
class Contrast:
    """Arrays over sums of terms. They are in the outcome's units, and 0 where nothing was compared."""

    plan: ControlDesign
    sums: Terms
    scale: float
    has_both_signs: Any = False  # whether the control is known to have items on either side of 0

    @cached_property
    def difference(self) -> Any:
        return self.scale * _over(self.sums.difference, self.sums.weight)

    @cached_property
    def level(self) -> Any:
        return self.scale * _over(self.sums.level, self.sums.weight)

    @cached_property
    def is_binary(self) -> Any:
        return self.sums.not_binary == 0

    @cached_property
    def freedom(self) -> Any:
        """The degrees of freedom of the standard error. With none, there is no look."""
        freedom = self.sums.freedom + np.maximum(self.sums.thin - 1, 0)
        return np.where(self.is_binary & (self.sums.weight > 0), np.inf, freedom)

    @cached_property
    def control_sd(self) -> Any:
        return self.scale * np.sqrt(np.maximum(_over(self.sums.floor, self.sums.floor_weight), 0))

    @cached_property
    def gain(self) -> Any:
        """Per item, over break-even. A tie is exactly 0, however the means were rounded on their way here."""
        plan = self.plan
        gain = plan.sign * self.difference - plan.margin - plan.relative_margin * abs(self.level)
        rounding = 4 * np.spacing(abs(self.level)) + 1e-10 * self._per_error(self.control_sd)
        return np.where((abs(gain) > rounding) & (self.sums.weight > 0), gain, 0.0)

    @cached_property
    def standard_error(self) -> Any:
        """Welch's, but no less than the control's sd or the pooled sd implies.

        Skewed items have a small sd just when their mean is low, so the smaller arm's own would mislead.
        """
        sums, mean = self.sums, self.difference / self.scale
        factor = 1 + self.plan.sign * self.plan.relative_margin * np.sign(self.level)
        residuals = sums.thin_2 - 2 * mean * sums.thin_1 + mean**2 * sums.thin_0
        welch = sums.challenger_variance + factor**2 * sums.control_variance
        welch = welch + residuals * np.maximum(_over(sums.thin, sums.thin - 1), 1)
        sd = self.scale * np.sqrt(_over(np.maximum(np.maximum(welch, sums.pooled_variance), 0), sums.weight))
        error = self._per_error(np.maximum(sd, self.control_sd))
        # Where neither arm has any spread, the gap between them is all the spread that there is.
        error = np.where(error > 0, error, _over(abs(self.difference), np.sqrt(self.freedom + 1)))
        return np.where(self.is_binary, _over(np.sqrt(np.maximum(sums.second, 0)), sums.weight), error)

    @cached_property
    def ratio(self) -> Any:
        """Of the gain to its standard error."""
        return np.where(self.standard_error > 0, _over(self.gain, self.standard_error), self._certain)

    @cached_property
    def evidence(self) -> Any:
        """That ratio, on the Gaussian's scale."""
        return self._normal(self.ratio)

    @cached_property
    def z(self) -> Any:
        """What the cutoffs apply to: the evidence, but for a spread that cannot excuse a bad challenger.

        It is below c just where gain < c·e₀ + max(c, −0.9)·(e − e₀), for the standard error e and its floor
        e₀. That needs a control whose sd is more than the luck of a few events.
        """
        sums, floor = self.sums, self._per_error(self.control_sd)
        events = _over(sums.control_sum**2, sums.control_squares)
        is_sparse = (events > 0.99) & (events < FEWEST_EVENTS) & np.logical_not(self.has_both_signs)
        applies = (self.ratio < SLOPES[0]) & (floor > 0) & ~is_sparse & ~self.is_binary
        strict = _over(self.gain - SLOPES[0] * (self.standard_error - floor), floor)
        # Past every cutoff, it would only make z a strange figure to read.
        enough = min(cutoff for cutoff in self.plan.continue_above_z if cutoff > -np.inf) - 0.5
        return np.where(
            applies, np.minimum(np.maximum(self._normal(strict), enough), self.evidence), self.evidence
        )

    @property
    def _certain(self) -> Any:
        """Two arms of one and the same value differ only by the margin."""
        return np.sign(self.gain) * np.sqrt(self.sums.weight)

    def _per_error(self, sd: Any) -> Any:
        return _over(sd, np.sqrt(self.sums.weight))

    def _normal(self, ratio: Any) -> Any:
        """From Student's t by Wallace's bound, and from counts by a Poisson likelihood with their skew."""
        sums, ratio = self.sums, np.clip(ratio, -_HUGE, _HUGE)
        freedom = np.clip(self.freedom, 1, 1e15)
        student = np.sign(ratio) * np.sqrt((freedom - 0.5) * np.log1p(ratio**2 / freedom))
        skewness = self.plan.sign * _over(sums.third, np.maximum(sums.second, 0) ** 1.5)
        u = np.clip(ratio * skewness, 1e-12 - 1, _HUGE)
        factor = np.where(abs(u) < 1e-4, 1 - u / 3, _over(2 * ((1 + u) * np.log1p(u) - u), u**2))
        return np.where(self.is_binary, ratio * np.sqrt(np.maximum(factor, 0)), student)
