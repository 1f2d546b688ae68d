"""The Bayes risk and boundaries, in invariant units."""

import math
from collections.abc import Callable
from fractions import Fraction

from oabench._errors import InputError
from oabench._problem.priors import Beta, BetaPair, Density, EffectAtom, Normal, NormalInverseGamma, RateAtom
from oabench._problem.problem import Problem
from oabench._problem.settings import Solver
from oabench._problem.units import invariant
from oabench._solver.recursion import Estimate, Outcome, backward, refine
from oabench_backends.contract import Backward, Job, Pass
from oabench_backends.model.boundaries import Boundary, Cone, Curve, Odds, certain_rule
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.priors import (
    SKETCH,
    Betas,
    Conjugate,
    Continuous,
    Effects,
    Gaussian,
    Points,
    Prior,
    Rates,
)
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import exact


def bayes(solver: Solver, schedule: Schedule, prior: Prior, forced: bool = False) -> Estimate[list[Boundary]]:
    """The risks of never trying the challenger and of trying it, with the best boundaries for the latter."""
    found = risks(solver, schedule, prior, forced)
    return Estimate(found.values, found.error, found.extra())


def risks(
    solver: Solver, schedule: Schedule, prior: Prior, forced: bool
) -> Estimate[Callable[[], list[Boundary]]]:
    """The same, with the boundaries on demand."""
    solver.require(schedule.model)
    if certain := _without_doubt(schedule, prior, solver.digits):
        return Estimate(certain.values, certain.error, lambda: certain.extra)
    job = Job(schedule, prior, solver.tolerance, None, solver.digits, solver.grid, solver.reduce, forced)
    best = best_pass(solver, job)
    return Estimate(best.values, best.error, lambda: _by_odds(best.extra.boundaries(), schedule, prior))


def best_pass(solver: Solver, job: Job) -> Estimate[Pass]:
    """The two risks, and the backward pass that met the tolerance."""

    def evaluate(steps: Backward) -> Outcome[Pass]:
        found = backward(steps, len(job.schedule))
        return Outcome.of(found, [found.stop, found.go])

    return refine(job, solver.backward(job), evaluate)


def _by_odds(rule: list[Boundary], schedule: Schedule, prior: Prior) -> list[Boundary]:
    """A table of thresholds is right only where it has nodes. Their odds carry over to all other states."""
    if not (isinstance(prior, Points | Continuous) and any(isinstance(b, Curve) for b in rule)):
        return rule
    mixture = Mixture(prior if isinstance(prior, Points) else prior.points(1.0))
    return [
        Odds.through(b, mixture, schedule, k) if isinstance(b, Curve) else b for k, b in enumerate(rule, 1)
    ]


def invariant_prior(problem: Problem, tolerance: float) -> Prior:
    prior, units = problem.prior, problem.units
    if prior is None:
        raise InputError("solve needs a prior. Add [prior], or use minimax, which needs none.")
    if isinstance(prior, NormalInverseGamma):
        return Conjugate(prior.mean, prior.kappa, prior.shape, prior.scale)
    if isinstance(prior, Normal):
        return Gaussian(prior.mean, prior.sd)
    if isinstance(prior, Beta):
        arms = 2 if problem.incumbent == "unknown" else 1
        return Betas([prior.a] * arms, [prior.b] * arms)
    if isinstance(prior, BetaPair):
        return Betas([prior.first.a, prior.second.a], [prior.first.b, prior.second.b])
    if isinstance(prior, Density):
        from oabench._problem.density import discretise

        return discretise(prior, units, sum(problem.sizes), tolerance)
    columns = list(zip(*(atom for atom in prior if atom.weight), strict=True))
    if isinstance(prior.atoms[0], EffectAtom):
        return Effects(*columns)
    if isinstance(prior.atoms[0], RateAtom):
        return Rates(*columns)
    means, variances, weights = columns
    alpha, beta = [invariant(m, units.mean) for m in means], [invariant(d, units.variance) for d in variances]
    return Points(alpha, beta, weights)


def _without_doubt(schedule: Schedule, prior: Prior, digits: int | None) -> Estimate[list[Boundary]] | None:
    """The answer when all effects have one sign, so that there is nothing to learn."""
    if isinstance(prior, Continuous) and min(signs := prior.points(SKETCH).alpha) < 0 < max(signs):
        return None
    atoms = prior.points(1.0) if isinstance(prior, Continuous) else prior
    if not isinstance(atoms, Points | Effects):
        return None
    effects = atoms.alpha if isinstance(atoms, Points) else atoms.effect
    if min(effects) < 0 < max(effects):
        return None
    mean = Fraction(
        sum(exact(effect) * exact(weight) for effect, weight in zip(effects, atoms.weight, strict=True))
    )
    losses = [max(mean, Fraction(0)), abs(mean) * schedule.forced_shares[mean < 0]]
    rule = certain_rule(schedule, mean > 0)
    if isinstance(atoms, Effects):
        rule = [Cone(-math.inf if mean > 0 else math.inf)] * len(rule)
    if digits:
        from oabench_backends.mpmath.context import lasting

        values = [lasting(risk, digits + 5) for risk in losses]
        rounding = 10.0 ** -(digits + 5)
    else:
        values = list(map(float, losses))
        rounding = 1e-9 if isinstance(prior, Continuous) else 4e-16
    return Estimate(values, rounding * float(abs(mean)), rule)
