"""Light atoms that join a prior, so that its Bayes rule is sensible where the prior itself has no weight."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench_backends.model.schedule import Schedule

FIRST_RUNG, LONGEST_RUNG = 0.3, 1.4  # in log β
LOSS = 0.02  # of the value: what a rule loses to the best one at a variance that is 1 smaller in log β
MOST_SHARE = 0.01
FEW = 3  # anchors. More split the cost of so many.
REACH = 10  # standard errors of the first look


def every_effect(schedule: Schedule, region: Region, rung: float = 1.0) -> Prior:
    """Equal stakes, a `rung` apart in log α, from 1 to many standard errors of the first look."""
    first = next(filter(None, schedule.information.tolist()), 1.0)
    variance = region.variances[1]
    logs = np.arange(0, math.log(REACH / math.sqrt(first)), rung)
    alpha = np.outer([-1, 1], math.sqrt(variance) * np.exp(logs)).ravel().clip(*region.alpha_range)
    weights = 1 / np.abs(alpha)
    return Prior(alpha, np.full(len(alpha), variance), weights / weights.sum())


class Copies(NamedTuple):
    """Of priors on the largest variance: `model` on a ladder of smaller ones, and `anchor` at a prior's own.

    Many packets tell variances apart, and an atom alone at its own would decide whatever x is.
    """

    model: Prior
    anchor: Prior
    least_variance: float

    def weighed(self, prior: Prior, share: float) -> Iterator[tuple[Prior, float]]:
        """The ladder may cost the `share` of the value, and so may each of a few anchors."""
        largest = self.model.beta[0]
        ladder = _ladder(math.log(largest / self.least_variance))
        own = np.log(largest / np.unique(prior.beta))
        copies = [(self.model, depth, share / len(ladder)) for depth in ladder]
        copies += [(self.anchor, depth, share * min(FEW / len(own), 1)) for depth in own[own > 1e-9]]
        for copy, depth, cost in copies:
            # A copy costs at most its weight times what the prior's rule loses there, of second order.
            weight = cost / (LOSS * min(max(depth, FIRST_RUNG), 1) ** 2)
            yield copy.scaled(math.exp(-depth)), min(weight, MOST_SHARE)


def _ladder(deepest: float) -> list[float]:
    """Rungs lengthen downwards, as the regret falls with √β and leaves room for a cruder rule."""
    depths, rung = [0.0], FIRST_RUNG
    while depths[-1] < deepest:
        depths.append(min(depths[-1] + rung, deepest))
        rung = min(2 * rung, LONGEST_RUNG)
    return depths[1:]


@frozen(eq=False)
class Background:
    effects: Prior  # of every size, at the largest variance
    copies: Copies | None = None

    def joined(self, prior: Prior, share: float) -> Prior:
        joined = prior.mixed(self.effects, share)
        for copy, weight in self.copies.weighed(prior, share) if self.copies else ():
            joined = joined.mixed(copy, weight)
        return joined
