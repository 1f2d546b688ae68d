"""r(λ) ≤ the game's value ≤ max L(rule, θ), for any prior λ and any rule. This keeps the best of each."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from oabench._errors import ToleranceError
from oabench._minimax.oracle import Oracle, Response
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench._minimax.worst_case import WorstCase, worst_case
from oabench_backends.model.boundaries import Boundary, Cone, certain_rule
from oabench_backends.numerics.types import Floats

# Of the width aimed at, for the tolerance of a pass. Its error is mostly far less.
LOWER_SHARE, UPPER_SHARE = 1 / 6, 1 / 3
# A scan of a region only finds the peaks. These are its tolerance and assumed error, over the value.
SCAN_TOLERANCE, SCAN_ERROR = 1e-3, 5e-3
LIGHT = 0.01  # a weight that may belong to a stray atom
ROUNDING = 1e-15


@frozen(eq=False)
class Candidate:
    """A rule, and the best response that it comes from unless it ignores the data."""

    skip: float
    boundaries: Sequence[Boundary]
    response: Response | None = None

    def with_skipping(self, alpha: Floats, trying: Floats) -> Floats:
        """The criterion, from that of `trying` the challenger."""
        return self.skip * np.maximum(alpha, 0) + (1 - self.skip) * trying


class Bracket:
    """It starts from what can be done without looking at the data, so it holds at every moment."""

    def __init__(self, oracle: Oracle, region: Region, tolerance: float) -> None:
        self.oracle, self.region, self.tolerance = oracle, region, tolerance
        (self.lower, self.prior), (self.upper, self.rule) = _without_data(oracle, region)

    @property
    def closed(self) -> bool:
        return self.upper - self.lower <= self.tolerance

    def keep_prior(self, lower: float, prior: Prior) -> None:
        if lower > self.lower:
            self.lower, self.prior = lower, prior

    def offer_prior(self, prior: Prior, width: float) -> None:
        """Its risk is found accurately enough for a bracket of `width`."""
        self.keep_prior(self._risk(prior, width), prior)

    def offer_rule(self, rule: Candidate, width: float) -> WorstCase:
        """So is its worst case, unless that is far above the lower bound."""
        scale = max(self.lower, self.tolerance)

        def criterion(alpha: Floats, beta: Floats, tolerance: float) -> tuple[Floats, float]:
            scan = math.isinf(tolerance)
            oracle = self.oracle.at(SCAN_TOLERANCE * scale if scan else tolerance, checked=not scan)
            values, error = oracle.criterion(rule.boundaries, alpha, beta)
            return rule.with_skipping(alpha, values), SCAN_ERROR * scale if scan else error

        is_dear = bool(rule.response and np.ptp(rule.response.prior.beta))
        worst = worst_case(
            criterion, self.region, UPPER_SHARE * width, (self.lower, self.upper), is_dear=is_dear
        )
        self.region = worst.region
        if worst.upper < self.upper:
            self.upper, self.rule = worst.upper, rule
        return worst

    def drop_stray_atoms(self) -> None:
        """As many of the lightest as the lower bound can spare, by bisection."""
        prior, needed = self.prior, min(self.lower, self.upper - self.tolerance)
        by_weight, spared = np.argsort(prior.weights), 0
        count = most = int(np.count_nonzero(prior.weights < LIGHT))
        while spared < most:
            fewer = prior.only(by_weight[count:])
            if (lower := self._risk(fewer, self.upper - needed)) >= needed:
                self.lower, self.prior, spared = lower, fewer, count
            else:
                most = count - 1
            count = (spared + most + 1) // 2

    def _risk(self, prior: Prior, width: float) -> float:
        try:
            found = self.oracle.at(LOWER_SHARE * width, checked=True).best_response(prior)
        except ToleranceError:  # the other errors may leave room for a larger one
            found = self.oracle.at(width / 2, checked=True).best_response(prior)
        return (found.go if self.oracle.forced else min(found.go, found.stop)) - found.error


def _without_data(oracle: Oracle, region: Region) -> tuple[tuple[float, Prior], tuple[float, Candidate]]:
    """Nature's better end of the effects, and the best of returning at once and never returning.

    They meet if all effects have one sign, or if one forced batch is all there is.
    """
    (low, high), schedule = region.alpha_range, oracle.schedule
    sizes = np.array([max(0.0, high), max(0.0, -low)])
    forced = np.array(schedule.forced_shares, dtype=float)
    gain, harm = sizes.tolist()
    costs = sizes * forced * (oracle.forced and not oracle.avoidable)
    if oracle.forced:
        later = float(1 - sum(schedule.forced_shares))
        returning, keeping = np.maximum(
            costs[::-1], costs + sizes * (math.inf if region.unbounded and later else later)
        )
        returns = harm > 0 and returning <= keeping
        skip, upper = 0.0, float(returning if returns else keeping)
    else:
        returns = harm > 0 and not gain
        skip = harm and harm / (harm + gain)
        upper = skip * gain
    boundaries = certain_rule(schedule, not returns)
    if oracle.scale_free:
        boundaries = [Cone(math.inf if returns else -math.inf)] * len(boundaries)
    worst = low if harm and costs[1] >= costs[0] else high
    prior = Prior(np.array([worst]), np.array(region.variances[1:]), np.ones(1))
    return (float(costs.max()) * (1 - ROUNDING), prior), (upper * (1 + ROUNDING), Candidate(skip, boundaries))
