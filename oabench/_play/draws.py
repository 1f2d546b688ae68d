"""Exact draws from Thompson sampling's posteriors, without branches, so that loops over lanes vectorise.

Each is a function of a key and a count, and uses the uniform draws from that count to `STRIDE` past it.
"""

import math

import numpy as np
from numpy.random import Generator

from oabench._play.engine import inlined, uniform
from oabench_backends.numba import elementary

STRIDE = 3
UNSURE = -1.0
SINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(13, 0, -2))


@inlined
def _on_circle(key: np.uint64, count: int) -> tuple[float, float]:
    """The cosine of a uniform angle, and a number with its sine's sign: one within ±π/4, doubled twice."""
    angle = (uniform(key, count) - 0.5) * (math.pi / 2)
    sine = 0.0
    for i in range(len(SINE_SERIES)):
        sine = sine * (angle * angle) + SINE_SERIES[i]
    square = (sine * angle) ** 2
    return 1 - 8 * square * (1 - square), angle


@inlined
def _steps(a: float, b: float, key: np.uint64, count: int) -> tuple[float, float]:
    """Box and Muller's two normal draws, over 3√a and 3√b."""
    ninth = elementary.log(1 - uniform(key, count)) * (-2 / 9)
    cosine, sign = _on_circle(key, count + 1)
    return cosine * math.sqrt(ninth / a), math.copysign(math.sqrt(ninth * abs(1 - cosine * cosine) / b), sign)


@inlined
def _ratio(a: float, b: float, v: float, w: float) -> float:
    first, second = a * (1 + v) ** 3, b * (1 + w) ** 3
    return first / (first + second)


@inlined
def quick_beta(a: float, b: float, key: np.uint64, count: int) -> float:
    """A draw from Beta(a, b), for a and b of at least 1, or else `UNSURE`, which `settled_beta` resolves.

    It is a ratio of gamma draws d·(1 + w)³, with d = a − 1/3, after Marsaglia and Tsang (2000). One stands
    with the chance exp(3d·(log(1 + w) − w + w²/2 − w³/3)), which is at least 1 − (3d/4)·w⁴/min(1, 1 + w).
    """
    a, b = a - 1 / 3, b - 1 / 3
    v, w = _steps(a, b, key, count)
    room = 1 + min(min(v, w), 0.0)
    stands = 0.75 * (a * v**4 + b * w**4) < room * uniform(key, count + 2)
    return _ratio(a, b, v, w) if stands else UNSURE


@inlined
def _log_chance(d: float, w: float) -> float:
    return 3 * d * (math.log1p(w) - w + w * w / 2 - w**3 / 3) if w > -1 else -math.inf


@inlined
def settled_beta(a: float, b: float, key: np.uint64, count: int, rng: Generator) -> float:
    """The same proposal under the full test, and a fresh draw if it fails."""
    c, d = a - 1 / 3, b - 1 / 3
    v, w = _steps(c, d, key, count)
    if math.log(1 - uniform(key, count + 2)) < _log_chance(c, v) + _log_chance(d, w):
        return float(_ratio(c, d, v, w))
    return rng.beta(a, b)


@inlined
def student(dof: float, key: np.uint64, count: int) -> float:
    """Bailey's (1994) polar draw of Student's t."""
    square = dof * elementary.expm1(elementary.log(1 - uniform(key, count)) * (-2 / dof))
    return math.sqrt(square) * float(_on_circle(key, count + 1)[0])
