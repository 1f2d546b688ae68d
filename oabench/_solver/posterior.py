"""The posterior at a state: λ(θ | x, s) = f̃(x, s | θ)·λ(θ)/P̃(x, s), as in (10)."""

import math
from typing import Any, NamedTuple, Self, cast

import numpy as np

from oabench._checks import finite, whole
from oabench._errors import InputError
from oabench._problem import priors
from oabench._problem.problem import Problem
from oabench_backends.host import kernels
from oabench_backends.model.priors import (
    Betas,
    Conjugate,
    Continuous,
    Effects,
    Gaussian,
    Points,
    Prior,
    Rates,
)
from oabench_backends.numerics.types import Floats

DENSITY_FINENESS = 1.5  # of the atoms that give a density's P̃


class State(NamedTuple):
    """In invariant units. `t` is the information. With two Bernoulli arms, s is the second's successes."""

    t: float
    n: int
    x: float
    s: float
    first: int = 0  # the first arm's batches, if there are two unknown arms

    @classmethod
    def of(cls, problem: Problem, k: int, x: float, s: float | None, count: int | None = None) -> Self:
        k, units = whole("k", k, 0, problem.batches), problem.units
        if s is None and k and reads_s(problem):
            raise InputError("This posterior depends on s too. Give it.")
        if count is None and problem.incumbent == "unknown":
            raise InputError("With two unknown arms, give count: the number of the first arm's batches.")
        if count is not None and problem.incumbent != "unknown":
            raise InputError("count is only for two unknown arms.")
        n, count = sum(problem.sizes[:k]), whole("count", count or 0, 0, k)
        x, s = finite("x", x) / float(units.income), finite("s", s or 0) / float(units.squares)
        if s < 0 or (not k and (x or s)):
            raise InputError("s cannot be negative, and before the first batch x and s are 0.")
        if problem.outcome == "bernoulli":
            plays = count if problem.incumbent == "unknown" else n
            return cls(0.0, n, whole("x, the successes,", x, 0, plays), whole("s", s, 0, n - plays), count)
        if problem.incumbent == "unknown":
            return cls(k and kernels.pair_information(count, k - count) / problem.batches, n, x, s)
        return cls(float(problem.schedule.batch_information[:k].sum()), n, x, s)

    @property
    def q(self) -> float:
        return float(self.t and kernels.sum_of_squares(self.x, self.s, self.t))

    def log_likelihood(self, alpha: Any, beta: Any, reference: float) -> Floats:
        """Against α = 0 at the variance `reference`."""
        by_variance = kernels.log_scale_ratio(self.q, self.n, beta, reference)
        result: Floats = by_variance + kernels.log_tilt(self.x, self.t, alpha, beta)
        return result

    def log_null(self, beta: float) -> float:
        """log f̃ at α = 0."""
        if not self.t:
            return 0.0
        deviations = kernels.log_deviations_likelihood(max(self.s, 1e-300), self.n, beta)
        return float(kernels.log_income_likelihood(self.x, self.t, 0.0, beta) + deviations)


def reads_s(problem: Problem) -> bool:
    if problem.outcome == "bernoulli":
        return problem.incumbent == "unknown"
    return len(set(problem.variances or ())) != 1


def updated(prior: Prior, state: State) -> tuple[Prior, float]:
    """The posterior, and log P̃ where the paper defines it."""
    t, n, x, s, count = state
    match prior:
        case Points(alpha, beta, weight):
            alpha_, beta_ = np.array([alpha, beta], dtype=float)
            weights, log_sum = _reweighted(weight, state.log_likelihood(alpha_, beta_, beta_[0]))
            return Points(alpha, beta, weights), log_sum + state.log_null(beta_[0])
        case Continuous(points):
            finer = Continuous(lambda fineness: cast(Points, updated(points(fineness), state)[0]))
            return finer, updated(points(DENSITY_FINENESS), state)[1]
        case Gaussian():
            given = float(prior.mean), float(prior.sd)
            found = Gaussian(float(kernels.normal_mean(x, t, *given)), float(kernels.normal_sd(t, given[1])))
            return found, float(kernels.log_normal_tilt(x, t, *given)) + state.log_null(1.0)
        case Conjugate():
            return _conjugate(prior, state)
        case Effects(effect, weight):
            weights, _ = _reweighted(weight, _t_likelihoods(np.array(effect, dtype=float), state))
            return Effects(effect, weights), math.nan
        case Rates(rate, weight):
            from scipy.stats import binom

            weights, _ = _reweighted(weight, binom.logpmf(x, n, np.array(rate, dtype=float)))
            return Rates(rate, weights), math.nan
    assert isinstance(prior, Betas)
    seen = [(x, n - x)] if len(prior.a) == 1 else [(x, count - x), (s, n - count - s)]
    a, b = np.array([prior.a, prior.b], dtype=float) + np.transpose(seen)
    return Betas(a.tolist(), b.tolist()), math.nan


def _reweighted(weight: Any, log_likelihood: Any) -> tuple[list[float], float]:
    logs = np.log(np.array(weight, dtype=float)) + log_likelihood
    if not math.isfinite(total := float(np.logaddexp.reduce(logs))):
        raise InputError("The prior gives this state no chance, so it has no posterior.")
    weights = np.exp(logs - logs.max())
    return (weights / weights.sum()).tolist(), total


def _conjugate(prior: Conjugate, state: State) -> tuple[Conjugate, float]:
    from oabench_backends.host.special_kernels import log_conjugate_evidence

    t, n, x, s, _ = state
    mean, kappa, shape, scale = map(float, (prior.mean, prior.kappa, prior.shape, prior.scale))
    if not t:
        return prior, 0.0
    precision = kernels.posterior_kappa(kappa, t)
    # The prior counts as an earlier batch, so its mean and the data's add to the deviations as in (25).
    squares = 2 * scale + s + kernels.deviation_step(kernels.prior_income(mean, kappa), kappa, x, t)
    location = (x + kernels.prior_income(mean, kappa)) / precision
    found = Conjugate(location, precision, kernels.posterior_dof(shape, n) / 2, squares / 2)
    return found, float(log_conjugate_evidence(max(s, 1e-300), n, t, kappa, shape, scale, squares))


def _t_likelihoods(effects: Floats, state: State) -> Floats:
    from oabench_backends.arrays.fast.ratio.likelihood import log_mean_tilts, remainder
    from oabench_backends.numpy import ARITHMETIC

    if not state.q:
        return 0 * effects
    z = kernels.laplace_argument(state.x / math.sqrt(state.q), state.n, effects)
    at_zero = kernels.log_tilt(0.0, state.t, effects, 1.0)
    result: Floats = at_zero + log_mean_tilts(ARITHMETIC, z, state.n, remainder(state.n))
    return result


def posterior(problem: Problem, prior: Prior, state: State) -> priors.Prior:
    """Of the problem's own kind of prior, of which `prior` is the invariant form."""
    given = problem.prior
    found, log_evidence = updated(prior, state)
    match given, found:
        case priors.Atoms(), Points() | Effects() | Rates():
            weights = iter(found.weight)
            return priors.Atoms(atom._replace(weight=atom.weight and next(weights)) for atom in given)
        case priors.Density(), _:
            return _density(given, problem, state, log_evidence)
        case _, Gaussian(mean, sd):
            return priors.Normal(mean, sd)
        case _, Conjugate(mean, kappa, shape, scale):
            return priors.NormalInverseGamma(mean, kappa, shape, scale)
    assert isinstance(found, Betas)
    first, *second = map(priors.Beta, found.a, found.b)
    return priors.BetaPair(first, *second) if second else first


def _density(prior: priors.Density, problem: Problem, state: State, log_evidence: float) -> priors.Density:
    mean_unit, variance_unit = float(problem.units.mean), float(problem.units.variance)

    def pdf(mean: Any, variance: Any) -> Any:
        logs = state.log_likelihood(mean / mean_unit, variance / variance_unit, 1.0) + state.log_null(1.0)
        return prior.pdf(mean, variance) * np.exp(np.minimum(logs - log_evidence, 700))

    return priors.Density(pdf, **prior.support.to_dict())
