"""Light atoms that join a prior, so that its Bayes rule is sensible where the prior itself has no weight."""

import math
from typing import Self

import numpy as np
from attrs import frozen

from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

FIRST_RUNG, LONGEST_RUNG = 0.2, 1.4  # in log β
# These two are times the background's share.
OUTWEIGHING = 30  # far more than the barrier gives to an atom that is not needed
EFFECTS_SHARE = 0.25
MOST_SHARE = 0.01
REACH = 10  # standard errors of the first look


@frozen(eq=False)
class Background:
    """Copies of `model`, a prior on one variance, at `scales` times that variance."""

    model: Prior
    scales: Floats
    anchor: Prior | None = None  # on the model's variance, for those of a prior
    effects: Prior | None = None  # of every size, on the model's variance alone

    @classmethod
    def of_effects(cls, schedule: Schedule, region: Region, rung: float = 1.0) -> Self:
        """Equal stakes, a `rung` apart in log α, from 1 to many standard errors of the first look."""
        first = next(filter(None, schedule.information.tolist()), 1.0)
        variance = region.variances[1]
        logs = np.arange(0, math.log(REACH / math.sqrt(first)), rung)
        alpha = np.outer([-1, 1], math.sqrt(variance) * np.exp(logs)).ravel().clip(*region.alpha_range)
        weights = 1 / np.abs(alpha)
        return cls(Prior(alpha, np.full(len(alpha), variance), weights / weights.sum()), np.ones(1))

    @classmethod
    def of_variances(cls, model: Prior, least_variance: float, anchor: Prior, effects: Prior) -> Self:
        """Rungs lengthen downwards, as the regret falls with √β and leaves room for a cruder rule."""
        depths, rung, span = [0.0], FIRST_RUNG, math.log(model.beta[0] / least_variance)
        while depths[-1] < span:
            depths.append(min(depths[-1] + rung, span))
            rung = min(2 * rung, LONGEST_RUNG)
        return cls(model, np.exp(-np.array(depths[1:])), anchor, effects)

    def joined(self, prior: Prior, share: float) -> Prior:
        """Each smaller variance of `prior` gets a copy too, of the anchor.

        Many packets tell variances apart, and an atom alone at its own would decide whatever x is.
        """
        model, ratios = self.model, np.unique(prior.beta) / self.model.beta[0]
        joined = prior.mixed(Prior.mean_of([model.scaled(scale) for scale in self.scales]), share)
        if self.effects:
            joined = joined.mixed(self.effects, EFFECTS_SHARE * share)
        if self.anchor:
            for ratio in ratios[ratios < 1 - 1e-9]:
                joined = joined.mixed(self.anchor.scaled(ratio), min(OUTWEIGHING * share, MOST_SHARE))
        return joined
