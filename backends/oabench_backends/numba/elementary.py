"""Elementary functions without branches or calls. A loop vectorises with these, and not with the C library's.

They are right to a few units in the last place, but `exp` gives 0 below 1e-307.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

inlined: Callable[[Callable[..., Any]], Any] = cast(Any, numba.njit)(
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    error_model="numpy",
    fastmath={"contract"},
)

LOG_2, LOG_2_HEAD, LOG_2_TAIL = (
    math.log(2),
    0.693359375,
    -2.1219444005469058277e-4,
)  # the head times n is exact
ROUNDER = 1.5 * 2.0**52  # a sum with it is whole, and ends in the bits of the other term
LEAST, MOST = -707.0, 709.782712893384
ROOT_HALF = int(np.array(math.sqrt(0.5)).view(np.int64))


def _economised(taylor: list[float], low: float, high: float, terms: int) -> tuple[float, ...]:
    """As accurate between `low` and `high` with fewer terms, the highest first."""
    dropped = Polynomial([0] * terms + taylor[terms:]).convert((low, high), Chebyshev)
    return tuple(np.add(taylor[:terms], dropped.truncate(terms).convert(kind=Polynomial).coef)[::-1].tolist())


EXP_SERIES = _economised([1 / math.factorial(power) for power in range(2, 16)], -LOG_2 / 2, LOG_2 / 2, 10)
LOG_SERIES = _economised([2 / power for power in range(3, 27, 2)], 0, (3 - math.sqrt(8)) ** 2, 8)


@intrinsic
def _recast(_: Any, number: Any) -> Any:
    """The integer with a float's bits, or the reverse."""
    other = types.int64 if number == types.float64 else types.float64
    return other(number), lambda context, builder, _, given: builder.bitcast(
        given[0], context.get_value_type(other)
    )


recast: Any = _recast


@inlined
def _series(coefficients: tuple[float, ...], x: float) -> float:
    """Two terms at a time, which halves the chain of steps that wait for each other."""
    total = coefficients[0] * x + coefficients[1]
    for i in range(2, len(coefficients), 2):
        total = total * (x * x) + (coefficients[i] * x + coefficients[i + 1])
    return total


@inlined
def _exp_less(x: float, less: float) -> float:
    """exp(x) − less, as 2ⁿ·exp(r) with |r| ≤ log(2)/2."""
    rounded = x * (1 / LOG_2) + ROUNDER
    n = rounded - ROUNDER
    r = (x - n * LOG_2_HEAD) - n * LOG_2_TAIL
    half_power = recast((recast(rounded) + 1022) << 52)
    result: float = 2 * (half_power * (r + r * r * _series(EXP_SERIES, r)) + (half_power - less / 2))
    result = 0.0 - less if x < LEAST else result
    return math.inf if x > MOST else result


@inlined
def exp(x: float) -> Any:
    return _exp_less(float(x), 0.0)


@inlined
def expm1(x: float) -> Any:
    return _exp_less(float(x), 1.0)


@inlined
def sinh(x: float) -> Any:
    rise = expm1(abs(x))
    return math.copysign(rise * (1 + 1 / (rise + 1)) / 2, x)


@inlined
def cosh(x: float) -> Any:
    rise = expm1(abs(x))
    return (rise + 1 + 1 / (rise + 1)) / 2


@inlined
def log(x: float) -> float:
    """As n·log(2) + 2·atanh(s), where (1 + s)/(1 − s) is within a factor √2 of 1."""
    subnormal = x < 2.0**-1022
    bits = recast(x * (2.0**54 if subnormal else 1.0))
    exponent = (bits - ROOT_HALF) >> 52
    mantissa = recast(bits - (exponent << 52))
    n = float(np.int32(exponent)) - (54.0 if subnormal else 0.0)
    s = (mantissa - 1) / (mantissa + 1)
    result: float = n * LOG_2 + s * (2 + s * s * _series(LOG_SERIES, s * s))
    result = result if x < math.inf else x
    result = math.nan if x < 0 else result
    return -math.inf if x == 0 else result


@inlined
def log1p(x: float) -> Any:
    rounded = 1.0 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + (lost if abs(lost) < 1 else 0.0)


@inlined
def asinh(x: float) -> Any:
    size = abs(x)
    rise = size + size * size / (1 + math.sqrt(1 + size * size))
    huge = size > 1e150
    return math.copysign(log1p(size if huge else rise) + (LOG_2 if huge else 0.0), x)


REPLACEMENTS = {
    getattr(library, function.__name__): function
    for function in (exp, expm1, sinh, cosh, log, log1p, asinh)
    for library in (math, np)
}
