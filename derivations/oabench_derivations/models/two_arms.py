"""Two Gaussian arms with a common level that is unknown, and the normal prior on their difference α."""

import sympy as sp
from sympy import Expr, S, diff, exp, log, pi, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import normal, positive_part_conditions
from oabench_derivations.kernel import Kernel
from oabench_derivations.special import defined, log1p, radical
from oabench_derivations.symbols import alpha, epsilon, mean, t, x

split, own, other, sd, gain, harm, growth = symbols("split own other sd gain harm growth", positive=True)
level, first, second, z = symbols("level first second z", real=True)

pair_information = Kernel(
    "pair_information",
    "The information on α from these shares of the items. Times the means' difference, it is the score.",
    (own, other),
    own * other / (own + other),
)
information_gain = Kernel(
    "information_gain",
    "What one more batch on the arm with the share `own` adds to that, with the same level as before.",
    (own, other, epsilon),
    epsilon * other**2 / ((own + other) * (own + other + epsilon)),
)
split_loss = Kernel(
    "split_loss",
    "The regret of a batch whose part `split` goes to the challenger. `gain` is α⁺, and `harm` α⁻.",
    (epsilon, split, gain, harm),
    epsilon * ((1 - split) * gain + split * harm),
)
normal_mean = Kernel(
    "normal_mean",
    "The posterior mean of α under a normal prior, given the score x and the information t.",
    (x, t, mean, sd),
    (mean + sd**2 * x) / (1 + sd**2 * t),
)
normal_sd = Kernel("normal_sd", "Its posterior standard deviation.", (t, sd), sd / radical(1 + sd**2 * t))
log_normal_tilt = Kernel(
    "log_normal_tilt",
    "The log likelihood ratio of that prior against α = 0.",
    (x, t, mean, sd),
    (sd**2 * x**2 + mean * (2 * x - mean * t)) / (2 * (1 + growth)) - log1p(growth) / 2,
    {growth: sd**2 * t},
)
normal_gain = Kernel(
    "normal_gain",
    "E α⁺, under a normal prior.",
    (mean, sd),
    mean * sp.erfc(z) / 2 + sd * exp(-(z**2)) / radical(2 * pi),
    {z: -mean / (sd * radical(S(2)))},
)

KERNELS = (pair_information, information_gain, split_loss, normal_mean, normal_sd, log_normal_tilt)
SPECIAL_KERNELS = (normal_gain,)


def _log(density: Expr) -> Expr:
    return sp.expand_log(log(density), force=True)


def log_likelihood() -> Expr:
    """Of the two arms' means, at the level's best value. A flat prior on the level gives the same in α."""
    both = _log(normal(first, level + alpha, 1 / own) * normal(second, level, 1 / other))
    (best,) = sp.solve(diff(both, level), level)
    return both.subs(level, best)


def information(own_share: Expr, other_share: Expr) -> Expr:
    return sp.factor(-diff(log_likelihood(), alpha, 2)).subs({own: own_share, other: other_share})


def score() -> Expr:
    return sp.factor(diff(log_likelihood(), alpha).subs(alpha, 0))


def score_step() -> tuple[Expr, Expr, Expr]:
    """The mean and variance of the score's step, and its covariance with the score before it."""
    noises = symbols("noise_1:4", real=True)
    means = {first: level + alpha + noises[0] / sqrt(own), second: level + noises[1] / sqrt(other)}
    batch = level + alpha + noises[2] / sqrt(epsilon)
    pooled = {first: (own * first + epsilon * batch) / (own + epsilon), own: own + epsilon}
    before = score().subs(means)
    after = score().subs(pooled, simultaneous=True).subs(means)

    def covariance(one: Expr, another: Expr) -> Expr:
        return sp.factor(sum(diff(one, noise) * diff(another, noise) for noise in noises))

    step = after - before
    return sp.factor(step.subs(dict.fromkeys(noises, 0))), covariance(step, step), covariance(step, before)


def split_regret() -> tuple[Expr, ...]:
    """The better arm's income less the batch's, for a challenger that is better and for one that is worse."""
    regret = epsilon * (level + sp.Max(alpha, 0)) - epsilon * (split * (level + alpha) + (1 - split) * level)
    return tuple(sp.expand(regret.subs(alpha, effect)) for effect in (gain, -harm))


def normal_posterior() -> tuple[Expr, Expr, Expr]:
    """The prior times the likelihood ratio is a multiple of a normal density: its mean, sd and log factor."""
    joint = _log(normal(alpha, mean, sd**2) * normal(x, alpha * t, t) / normal(x, 0, t))
    (mode,) = sp.solve(diff(joint, alpha), alpha)
    variance = sp.factor(-1 / diff(joint, alpha, 2))
    return mode, sqrt(variance), sp.expand(joint.subs(alpha, mode) + _log(2 * pi * variance) / 2)


rise = information_gain(own, other, epsilon)
stated_gain = defined(normal_gain(mean, sd))

CHECKS = (
    Check(
        "pair_information",
        "the information and the score of two arms with an unknown level",
        lambda: (information(own, other), score()),
        (pair_information(own, other), pair_information(own, other) * (first - second)),
    ),
    Check(
        "information_gain",
        "the score is a Gaussian walk with drift α on the clock of the information",
        lambda: (information(own + epsilon, other) - information(own, other), *score_step()),
        (rise, alpha * rise, rise, S.Zero),
    ),
    Check(
        "split_loss",
        "the regret of a split batch; to stop or to ship is a split of 0 or 1",
        split_regret,
        (split_loss(epsilon, split, gain, S.Zero), split_loss(epsilon, split, S.Zero, harm)),
    ),
    Check("normal_mean", "the posterior mean", lambda: normal_posterior()[0], normal_mean(x, t, mean, sd)),
    Check("normal_sd", "the posterior sd", lambda: normal_posterior()[1], normal_sd(t, sd)),
    Check(
        "log_normal_tilt",
        "the evidence for a normal prior",
        lambda: normal_posterior()[2],
        log_normal_tilt(x, t, mean, sd),
    ),
    Check(
        "normal_gain",
        "E α⁺ under a normal prior",
        lambda: positive_part_conditions(normal(alpha, mean, sd**2), alpha, mean),
        (diff(stated_gain, mean, 2), stated_gain.subs(mean, 0), diff(stated_gain, mean).subs(mean, 0)),
    ),
)
