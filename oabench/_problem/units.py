"""The change between the paper's usual units and invariant ones: (20) and (26)."""

import math
from fractions import Fraction
from typing import Self

from attrs import frozen

from oabench_backends.contract import Number
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Real, exact

ROOT_DIGITS = 220  # beyond any request for digits


@frozen
class Units:
    """What one invariant unit of each quantity is worth in the problem's units."""

    income: Real = 1.0  # x, risk and regret
    squares: Real = 1.0  # s
    mean: Real = 1.0  # α
    variance: Real = 1.0  # β
    accuracy: float = 1.0  # what a tolerance is multiplied by

    @classmethod
    def of(cls, largest_variance: Real | None, items: int, packet_size: int) -> Self:
        if largest_variance is None:
            return cls()
        variance = exact(largest_variance)
        square = kernels.income_unit_squared(variance, items)
        root = math.isqrt(square.numerator * square.denominator * 100**ROOT_DIGITS)
        income = Fraction(root, square.denominator * 10**ROOT_DIGITS)
        return cls(
            income, kernels.squares_unit(variance, packet_size), kernels.mean_unit(income, items), variance
        )

    def in_income(self, value: Number) -> Number:
        if isinstance(value, float) or self.income == 1:
            return value * float(self.income)
        return value * exact(self.income).numerator / exact(self.income).denominator


def invariant(value: Real, unit: Real) -> Real:
    return value if unit == 1 else exact(value) / exact(unit)
