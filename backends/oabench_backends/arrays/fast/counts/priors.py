"""g₁ and g₂, the posterior means of (p − p₀)⁺ and (p₀ − p)⁺, times the likelihood ratio against `reference`.

The boundary drifts at the reference rate, so it stays among the counts that are likely there.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from oabench_backends.host import kernels
from oabench_backends.model.binomial import LEAST_RATIO, log_binomial, log_ratio
from oabench_backends.model.priors import Betas, Rates
from oabench_backends.numerics.types import Floats

NOTHING = -1e300  # stands for log 0
RARE = 0.005  # below it, 1 − rate rounds too much; SciPy's own complement takes five times as long
BLOCK = 2**16  # states times atoms


class BetaLosses:
    cost = 5e-7  # seconds a state

    def __init__(self, prior: Betas, baseline: float) -> None:
        self.a, self.b, self.reference = float(prior.a[0]), float(prior.b[0]), baseline
        self._log_density = self._terms(np.array([self.a]), np.array([self.b]))[0]

    def _terms(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The log density at the baseline, but for a constant; and the binomial term that it has."""
        log_term = log_binomial(a, b, self.reference)
        return log_term + np.log(a * b / (a + b)), np.exp(log_term)

    def logs(self, successes: Floats, trials: Any) -> tuple[Floats, Floats]:
        a = self.a + successes
        b = self.b + (trials - successes)
        baseline = self.reference
        log_density, term = self._terms(a, b)
        mean, rest = a / (a + b), b / (a + b)
        gap = mean - baseline if baseline < 0.5 else 1 - baseline - rest
        good, tail = gap > 0, np.empty(len(a))
        tail[good] = special.betainc(a[good], b[good], baseline)
        if baseline > RARE:
            tail[~good] = special.betainc(b[~good], a[~good], 1 - baseline)
        else:
            tail[~good] = special.betaincc(a[~good], b[~good], baseline)
        less = np.maximum(kernels.beta_excess(np.minimum(mean, rest), -np.abs(gap), tail, term), 1e-300)
        ratio = self._log_density - log_density
        return ratio + np.log(less + gap * good), ratio + np.log(less - gap * ~good)


class AtomLosses:
    def __init__(self, prior: Rates, baseline: float) -> None:
        rates, weights = np.array([prior.rate, prior.weight], dtype=float)
        stakes = weights / weights.sum() * (rates - baseline)
        self._sides = [(rates[side], np.log(np.abs(stakes[side]))) for side in (stakes > 0, stakes < 0)]
        self.reference = baseline
        self.cost = 5e-8 + 1e-8 * len(rates)
        (good, _), (bad, _) = self._sides
        if len(good) and len(bad):  # where the two nearest atoms are equally likely
            low = max(bad.max(), baseline * LEAST_RATIO)
            high = min(good.min(), 1 - LEAST_RATIO)
            by_failure = math.log1p((high - low) / (1 - high))
            self.reference = by_failure / (by_failure + math.log1p((high - low) / low))

    def logs(self, successes: Floats, trials: Any) -> tuple[Floats, Floats]:
        found = np.full((2, len(successes)), NOTHING)
        trials = np.broadcast_to(trials, successes.shape)
        for row, (rates, stakes) in zip(found, self._sides, strict=True):
            if not len(rates):
                continue
            width = BLOCK // (len(rates) + 1)
            for start in range(0, len(successes), width):
                part = slice(start, start + width)
                ratios = log_ratio(successes[part], trials[part], rates[:, None], self.reference)
                terms = stakes[:, None] + ratios
                terms[np.ix_(rates == 0, successes[part] > 0)] = NOTHING
                terms[np.ix_(rates == 1, successes[part] < trials[part])] = NOTHING
                top = terms.max(axis=0)
                row[part] = top + np.log(np.exp(np.maximum(terms - top, -700)).sum(axis=0))
        return found[0], found[1]
