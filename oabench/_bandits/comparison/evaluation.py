"""A policy's criterion over the problem's set Θ, in invariant units."""

import math
from typing import Self

import numpy as np
from attrs import evolve, frozen

from oabench._bandits.comparison.batched import Chooser, simulated_regret
from oabench._minimax.patches import NOISE_GAIN
from oabench._minimax.region import Region, is_scale_free
from oabench._minimax.worst_case import FIRST_SIZE, WorstCase, worst_case
from oabench._problem.problem import Problem
from oabench._solver.regret import regret
from oabench._solver.rule import Rule
from oabench_backends.numerics.types import Floats

TOLERANCE = 1e-4
STEP = 0.1  # between the effects of the curves, in asinh(α/√β)
MOST_VARIANCES = 5  # for tuning
# Of the first boxes: a simulation is dear, and its noise hides detail along β.
SIMULATED_SIZE = FIRST_SIZE[0], 5.0
# An unbounded range is searched to this many standard errors of the first batch, and probed far beyond.
REACH, FAR = 30, 1e12


@frozen(eq=False)
class Evaluation:
    """`alpha` and `beta` are a grid over the region, with a row for each variance, the largest first."""

    problem: Problem
    region: Region
    alpha: Floats
    beta: Floats
    scale_free: bool

    @classmethod
    def of(cls, problem: Problem) -> Self:
        region = Region.of(problem, REACH)
        least, most = region.variances
        root = math.sqrt(most)
        beta = np.geomspace(most, least, min(MOST_VARIANCES, 1 + math.ceil(math.log2(most / least))))[:, None]
        low, high = (end / root for end in region.alpha_range)
        start, stop = math.asinh(low), math.asinh(high)
        effects = np.sinh(np.linspace(start, stop, _count(stop - start)))
        effects[[0, -1]] = low, high
        fixed_alpha = not (region.per_sd or region.unbounded)
        alpha, beta = np.broadcast_arrays(effects * (root if fixed_alpha else np.sqrt(beta)), beta)
        return cls(problem, region, alpha, beta, is_scale_free(problem))

    def criterion(
        self, policy: Rule | Chooser, alpha: Floats, beta: Floats, runs: int, seed: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        """The values and their errors: standard errors, or 0 for a stopping rule, which meets `TOLERANCE`."""
        problem = self.problem
        first_cost = problem.schedule.share[0] * np.maximum(-alpha, 0)
        if isinstance(policy, Rule):
            values = self._exact(policy, alpha, beta) - first_cost
            errors = np.zeros(alpha.shape)
        else:
            told = None if self.scale_free else float(self.beta.max())
            pair = simulated_regret(policy, problem.sizes, alpha.ravel(), beta.ravel(), told, runs, seed)
            values, errors = (part.reshape(alpha.shape) for part in pair)
        if problem.criterion == "avoidable":
            return np.maximum(values, 0), errors
        return values + first_cost, errors

    def worst_case(self, policy: Rule | Chooser, runs: int, seed: tuple[int, int], noise: float) -> WorstCase:
        """`noise` is about the standard error of a value."""
        tolerance = TOLERANCE * math.sqrt(self.region.variances[1])

        def criterion(alpha: Floats, beta: Floats, _: float) -> tuple[Floats, float]:
            values, errors = self.criterion(policy, alpha, beta, runs, seed)
            return values, max(float(errors.max()), tolerance)

        region = evolve(self.region, unbounded=False)
        size = FIRST_SIZE if isinstance(policy, Rule) else SIMULATED_SIZE
        return worst_case(criterion, region, max(tolerance, NOISE_GAIN * noise), first_size=size)

    def _exact(self, rule: Rule, alpha: Floats, beta: Floats) -> Floats:
        units = self.problem.units
        tolerance = TOLERANCE * math.sqrt(self.beta.max())
        means, variances = alpha * float(units.mean), beta * float(units.variance)
        found: Floats = regret(rule, means, variances, backend="auto", tolerance=tolerance)
        return found / float(units.income)

    def endless_side(self, policy: Rule | Chooser, runs: int, seed: tuple[int, int]) -> int:
        """The sign of an open end where the policy goes on erring, and so has no worst regret; or 0."""
        if not self.region.unbounded:
            return 0
        for side in (-1, 1):
            if isinstance(policy, Rule):
                units, stages = policy.units, np.arange(1, self.problem.batches)
                going = policy.continues(stages, side * FAR * float(units.income), float(units.squares))
                errs = going[:1].any() if side < 0 else policy.skip_probability or (going < 1).any()
            else:
                errs = self.criterion(policy, np.array([side * FAR]), self.beta[0, :1], runs, seed)[0][0] > 0
            if errs:
                return side
        return 0


def _count(span: float) -> int:
    """Odd, so that every other point still has both ends."""
    return 1 + 2 * min(100, max(10, math.ceil(span / STEP / 2))) if span else 1
