"""The likelihood ratio of an effect a = α/√β against 0, given only w = x/√q: exp(−a²t/2)·E exp(a·w·χₙ).

Laplace's method gives the mean in closed form, in z = a·w/2√n. What that leaves of its logarithm is a
Chebyshev series in z/√(1 + z²), the same for all effects.
"""

import math
from functools import lru_cache

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.ratio.panels import chebyshev, series
from oabench_backends.arrays.primitives import Floats1
from oabench_backends.host import kernels
from oabench_backends.numerics.panels import gauss
from oabench_backends.numerics.types import Array, Floats

TERMS = 64
ROUNDING = 1e-14  # of a term
GAUSSIAN_REACH, EXPONENTIAL_REACH = 8.7, 38.0  # that leave only rounding outside


@lru_cache(maxsize=1024)
def remainder(n: int) -> Floats:
    """The series, from Gauss rules over d, the distance of χₙ from the integrand's peak as a share of it."""
    places, transform = chebyshev(TERMS)
    place = np.append(0, places)[:, None]  # the first is for z = 0
    gaussian = (1 + place) / 2  # the part of the curvature at the peak that comes from exp(−χ²/2)
    sd = np.sqrt((1 - gaussian) / n)
    nodes, weights = gauss(64)
    low = np.maximum(-GAUSSIAN_REACH * sd, -1)
    high = np.minimum(GAUSSIAN_REACH * sd / np.sqrt(gaussian), GAUSSIAN_REACH * sd + EXPONENTIAL_REACH / n)
    d = low + (high - low) * nodes
    terms = np.exp(kernels.log_laplace_remainder(d, n, place))
    logs = np.log((terms * (high - low) * math.sqrt(n)) @ weights)
    result: Floats = (logs[1:] - logs[0]) @ transform
    result[np.maximum.accumulate(np.abs(result[::-1]))[::-1] < ROUNDING] = 0
    return result


def inexactness(remainders: Floats) -> float:
    """The relative error of likelihood ratios, which no refinement reveals. The last terms show it."""
    return 4 * float(np.abs(remainders[:, -4:]).max(initial=0))


def terms_of(remainder: Floats1) -> int:
    """Those up to the last that is not 0. A vectorised loop takes all of them, to have a constant count."""
    terms = len(remainder)
    while terms > 1 and remainder[terms - 1] == 0:
        terms -= 1
    return terms


def log_mean_tilt(z: float, n: float, remainder: Floats1, terms: int) -> float:
    return kernels.log_laplace_tilt(z, n) + series(remainder, terms, z / math.sqrt(1 + z * z))  # type: ignore[no-any-return]


def log_mean_tilts(arithmetic: Arithmetic, z: Array, n: float, remainder: Array) -> Array:
    """The same for an array."""
    terms = arithmetic.listed(remainder)
    place = z / arithmetic.xp.sqrt(1 + z * z)
    return arithmetic.kernels.log_laplace_tilt(z, n) + series(terms, terms_of(terms), place)
