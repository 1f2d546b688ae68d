"""The unit Y: the CPU time of the paper's example by the paper's own scheme, compiled.

This is recursion (14)–(18) on the grid of section 2, with a double sum over Y and U at every state. It shares
no code with oabench, so that Y stays put when oabench changes.
"""

import math
from time import process_time

import numba
import numpy as np

BATCHES, PACKETS = 12, 5
ITEMS = BATCHES * PACKETS
PRIOR = ((3.5, 0.16), (-5.0, 0.84))  # α and its weight; D = 1
X_STEP = 0.15
INCOMES = X_STEP * np.arange(-120, 121)
SQUARES = np.arange(0.5, 121)
CONSTANT = 1 / (math.sqrt(2**PACKETS * PACKETS * math.pi) * math.gamma((PACKETS - 1) / 2))  # C(M2) in (17)


def losses(k: int) -> list[np.ndarray]:
    """G1 and G2 of (16), by X and S."""
    n, x = k * PACKETS, INCOMES[:, None]
    spread = SQUARES ** ((n - 1) / 2 - 1) * np.exp(-SQUARES / 2)
    means = ((alpha / math.sqrt(ITEMS), weight) for alpha, weight in PRIOR)
    return [weight * abs(m) * np.exp(-((x - n * m) ** 2) / (2 * n)) * spread for m, weight in means]


@numba.njit(fastmath=True)
def integrate(later: np.ndarray, k: int) -> np.ndarray:
    """The integral in (15), of the risks after batch k + 1. S + U + Δ is rounded to the nearest node."""
    rows, columns = later.shape
    middle, power = rows // 2, ((k + 1) * PACKETS - 1) / 2 - 1
    u_factor = SQUARES ** ((PACKETS - 1) / 2 - 1)
    # Δ of (6) depends on |X − kY| alone, which is a whole number of steps, so its powers are tabulated.
    deltas = (np.arange((k + 1) * middle + 1) * X_STEP) ** 2 / (PACKETS * k * (k + 1))
    divisors = (deltas[deltas < columns][:, None] + np.arange(1, columns)) ** -power
    sums = np.zeros_like(later)
    for row, s in np.ndindex(rows, columns):
        for reached in range(max(0, row - middle), min(rows, row + middle + 1)):
            gap = abs(row - middle - k * (reached - row))
            first = s + int(deltas[gap]) + 1
            if first < columns:
                risks, divisor, total = later[reached, first:], divisors[gap, s:], 0.0
                for u in range(len(risks)):
                    total += risks[u] * u_factor[u] * divisor[u]
                sums[row, s] += total
    return sums * (CONSTANT * X_STEP * SQUARES ** ((k * PACKETS - 1) / 2 - 1))


def risk() -> float:
    """The normalised Bayes risk, which the paper gives as about 0.47."""
    future = np.zeros((len(INCOMES), len(SQUARES)))
    for k in range(BATCHES - 1, 0, -1):
        missed, harm = losses(k)
        risks = np.minimum((BATCHES - k) * PACKETS * missed, PACKETS * harm + future)
        if k > 1:
            future = integrate(risks, k - 1)
    missed, harm = (weight * abs(alpha) / math.sqrt(ITEMS) for alpha, weight in PRIOR)
    return min(ITEMS * missed, PACKETS * harm + CONSTANT * X_STEP * risks.sum()) / math.sqrt(ITEMS)


def seconds() -> float:
    """One solve, compilation excluded."""
    integrate.compile((numba.float64[:, ::1], numba.int64))
    start = process_time()
    risk()
    return process_time() - start
