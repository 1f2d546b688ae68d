"""The binomial distribution, without the rounding of large factorials. Counts need not be whole."""

import math
from typing import Any

import numpy as np

from oabench_backends.host import kernels
from oabench_backends.numerics.types import Floats, Indices

TINY = 1e-200
LEAST_RATE = 1e-100
LEAST_RATIO = 2.0**-52  # that `log1p` can tell from 0
STIRLING_FROM = 40.0  # where its series is right to rounding
NEWTON_STEPS = 5


def depth(successes: Any, failures: Any, rate: Any) -> Floats:
    """How much likelier the counts are at their own rate, as a logarithm. It bounds a tail by e^−depth."""
    trials, total = successes + failures, np.zeros(())
    for count, share in ((successes, rate), (failures, 1 - rate)):
        expected = np.maximum(trials * share, TINY)
        total = total + kernels.deviance(np.maximum(count, expected * LEAST_RATIO), expected)
    return total


def log_binomial(successes: Any, failures: Any, rate: Any) -> Floats:
    ways = _stirling_rest(successes + failures) - _stirling_rest(successes) - _stirling_rest(failures)
    return ways - depth(successes, failures, rate)


def binomial(successes: Any, trials: Any, rate: Any) -> Floats:
    """0 beyond the possible counts."""
    possible = np.minimum(np.maximum(successes, 0), trials)
    result: Floats = np.exp(log_binomial(possible, trials - possible, rate)) * (possible == successes)
    return result


def log_ratio(successes: Any, trials: Any, rate: Any, reference: float) -> Floats:
    """The log likelihood ratio of `rate` against `reference`. It stays finite at the rates 0 and 1."""
    inside = np.clip(rate, LEAST_RATE, 1 - LEAST_RATIO / 2)
    result: Floats = kernels.log_rate_ratio(successes, trials - successes, inside, reference)
    return result


def likely_counts(trials: Any, rate: float, most_depth: float) -> Indices:
    """Rows of the least and the greatest count that lie no deeper, for each number of trials."""
    trials = np.asarray(trials, dtype=float)
    rate = min(max(rate, TINY), 1 - 16 * LEAST_RATIO)
    n = np.maximum(trials, 1)
    # From Bernstein's bound, Newton's steps on the convex depth stay outside the root.
    reach = np.sqrt(2 * most_depth * n * rate * (1 - rate)) + most_depth
    low = min(n.min() * rate, 1) / 8
    high = n - np.maximum(np.minimum(n * (1 - rate), 1) / 8, n * LEAST_RATIO)
    ends = np.clip(n * rate + [-reach, reach], low, high)
    for _ in range(NEWTON_STEPS):
        slope = np.log(ends / (n - ends)) - np.log(rate / (1 - rate))
        ends = np.clip(ends - (depth(ends, n - ends, rate) - most_depth) / slope, low, high)
    counts: Indices = np.minimum([np.floor(ends[0]), np.ceil(ends[1])], trials).astype(np.intp)
    return counts


def _stirling_rest(x: Any) -> Floats:
    """log x! − x·log x + x. It does without SciPy, which `decide` has no time to import."""
    far, near = np.maximum(x, STIRLING_FROM), np.less(x, STIRLING_FROM)
    square = far**-2.0
    series = (1 / 12 - (1 / 360 - (1 / 1260 - square / 1680) * square) * square) / far
    rest: Floats = np.asarray(np.log(2 * np.pi * far) / 2 + series)
    rest[near] = [math.lgamma(y + 1) - y * math.log(y or 1) + y for y in np.asarray(x)[near].tolist()]
    return rest
