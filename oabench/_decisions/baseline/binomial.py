"""The chances of stopping at each look on 0/1 outcomes, from the binomial distribution itself."""

import math

import numpy as np
from numpy import fft
from scipy import special

from oabench._decisions.baseline.design import BaselineDesign
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked


def binary_chances(plan: BaselineDesign, alpha: Floats) -> Floats:
    """A row for each α."""
    rates = plan.break_even + plan.sign * alpha * (plan.sd or 1.0) / math.sqrt(plan.items)
    return np.array([_at_rate(plan, rate) for rate in tracked(rates, "Rates")])


def _at_rate(plan: BaselineDesign, rate: float) -> Floats:
    chances = np.zeros(len(plan.looks))
    least, alive = 0, np.ones(1)  # the chance of having gone on so far with least, least + 1, … successes
    for index, (size, n) in enumerate(zip(plan.sizes, plan.looks, strict=False)):
        offset, step = _binomial(size, rate)
        counts = least + offset + np.arange(len(alive) + len(step) - 1)
        padded = 1 << len(counts).bit_length()
        alive = fft.irfft(fft.rfft(alive, padded) * fft.rfft(step, padded))[: len(counts)]
        stops = plan.stops(index + 1, n, counts / n, 0.0)
        chances[index] = alive[stops].sum()
        alive[stops] = 0
        kept = np.flatnonzero(alive > 1e-13)
        if not kept.size:
            break
        least, alive = int(counts[kept[0]]), alive[kept[0] : kept[-1] + 1]
    return chances


def _binomial(n: int, rate: float) -> tuple[int, Floats]:
    """The least count that matters, and the probabilities from there on."""
    rate = min(max(rate, 0), 1)
    reach = 6.5 * math.sqrt(n * rate * (1 - rate)) + 12
    counts = np.arange(max(0, int(n * rate - reach)), min(n, int(n * rate + reach)) + 1)
    logs = special.xlogy(counts, rate) + special.xlog1py(n - counts, -rate)
    return int(counts[0]), special.softmax(logs - special.betaln(counts + 1, n - counts + 1))
