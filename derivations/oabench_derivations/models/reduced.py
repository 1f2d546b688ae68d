"""The forms with the scale removed: conjugate priors, and rules on the t statistic."""

import sympy as sp
from sympy import Expr, S, cosh, diff, exp, log, pi, sinh, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import chi_squared, half_line, joint, normal, positive_part_conditions
from oabench_derivations.kernel import Kernel
from oabench_derivations.models.factored import deviations, log_tilt
from oabench_derivations.special import defined, half_rise, log1p, radical, stdtr
from oabench_derivations.symbols import alpha, beta, dof, epsilon, kappa, mean, n, q, scale, shape, t, y

w, z, angle, effect, d, place = symbols("w z angle effect d place", real=True)
eta, sd, extra, squares, root, decay, rise = symbols("eta sd extra squares root decay rise", positive=True)
further = symbols("further", positive=True)  # 1 + d

ratio_step = Kernel(
    "ratio_step",
    "The step of location/√(sum of squares), when the sum of squares grows by the factor cosh²η.",
    (w, sd, eta),
    (w + sd * sinh(eta)) / cosh(eta),
)
log_angle_density = Kernel(
    "log_angle_density",
    "The log density of η > 0, where sinh²η = χ²(extra)/χ²(dof), up to a constant.",
    (eta, dof, extra),
    (1 - extra) * log1p(1 / rise) / 2 - dof * log1p(rise) / 2,
    {rise: sinh(eta) ** 2},
)
log_laplace_tilt = Kernel(
    "log_laplace_tilt",
    "log E exp(2z√n·χₙ) by Laplace's method in log χₙ, less its value at z = 0.",
    (z, n),
    n * (angle + z * exp(angle)) - angle / 2 - log1p(z**2) / 4,
    {angle: sp.asinh(z)},
)
laplace_argument = Kernel(
    "laplace_argument",
    "The z for which an effect's likelihood ratio at w = x/√q is E exp(2z√n·χₙ) times its tilt at 0.",
    (w, n, effect),
    effect * w / (2 * sqrt(n)),
)
log_laplace_remainder = Kernel(
    "log_laplace_remainder",
    "Laplace's method leaves the factor ∫ exp(this) over d > −1, up to a constant; place = z/√(1 + z²).",
    (d, n, place),
    (n - 1) * log1p(d) - n * d - n * (1 + place) * d**2 / (2 * (1 - place)) - log1p(-place) / 2,
)
mean_step_sd = Kernel(
    "mean_step_sd",
    "The standard deviation, per √β, of the posterior mean's move in one batch.",
    (kappa, epsilon),
    radical(epsilon / (kappa * (kappa + epsilon))),
)
mean_root_variance = Kernel(
    "mean_root_variance",
    "E√β, for β ~ InverseGamma(dof/2, squares/2).",
    (squares, dof),
    radical(squares / 2) / half_rise((dof - 1) / 2),
)
conjugate_gain = Kernel(
    "conjugate_gain",
    "E α⁺, under the normal-inverse-gamma prior.",
    (mean, kappa, shape, scale),
    mean * stdtr(2 * shape, z) + root * decay / radical(2 * pi * kappa),
    {
        z: mean * radical(kappa * shape / scale),
        root: sqrt(scale) / half_rise(shape - S.Half),
        decay: exp((S.Half - shape) * log1p(z**2 / (2 * shape))),
    },
)

KERNELS = (
    ratio_step,
    log_angle_density,
    log_laplace_tilt,
    laplace_argument,
    log_laplace_remainder,
    mean_step_sd,
)
SPECIAL_KERNELS = (mean_root_variance, conjugate_gain)


def over_variance(formula: Expr, squares: Expr, dof: Expr) -> Expr:
    """The expectation of `formula` when squares/β is χ²(dof)."""
    ratio = sp.Dummy("ratio", positive=True)
    return half_line(formula.subs(beta, squares / ratio) * chi_squared(ratio, dof), ratio)


def moved_ratio() -> Expr:
    """The location moves by `sd` times an innovation, whose square joins the sum of squares."""
    innovation = sqrt(squares) * sinh(eta)
    return (w * sqrt(squares) + sd * innovation) / sqrt(squares + innovation**2)


def angle_density(at: Expr) -> Expr:
    """The joint density of χ²(dof) and η, with the first integrated out."""
    above = squares * sinh(eta) ** 2
    both = chi_squared(squares, dof) * chi_squared(above, extra) * diff(above, eta)
    return half_line(both, squares).subs(eta, at)


def laplace_slope() -> Expr:
    """In z, of the log integrand over log χₙ at its peak, less half the log of its curvature there."""
    exponent = sp.expand_log(log(chi_squared(root**2, n) * root**2)) + 2 * z * sqrt(n) * root
    slope = sp.expand(root * diff(exponent, root))
    peak = max(sp.solve(slope, root), key=lambda found: found.subs({z: 0, n: 1}))
    return diff((exponent - log(-root * diff(slope, root)) / 2).subs(root, peak), z)


def ratio_likelihood() -> tuple[Expr, Expr]:
    """At β = 1, the density of w and q against that at no effect; and there, that of q given w against χ²ₙ.

    The second is free of q, so the likelihood ratio of w alone is the mean of the first over q ~ χ²ₙ.
    """
    rest = sp.Dummy(positive=True)  # 1 − w²/t

    def density(mean: Expr) -> Expr:
        return joint(w * sqrt(q), q * rest, n, mean, 1, share=t) * diff(w * sqrt(q), w)

    slope = diff(sp.expand_log(log(density(0) / chi_squared(q, n)), force=True), q)
    return density(effect) / density(0), slope.subs(rest, deviations(w, 1, t))


def factored_log(inner: Expr) -> Expr:
    return sp.expand_log(log(sp.factor(inner)))


def laplace_remainder() -> Expr:
    """The log integrand over d, where χₙ is 1 + d times its peak, less Laplace's value; 0 at z = d = 0."""
    at = sqrt(n) * root * further
    tilt = 2 * z * sqrt(n) * at - log_laplace_tilt(z, n)
    logs = sp.expand_log(log(chi_squared(at**2, n) * at * root)) + defined(tilt)
    logs = logs.subs(sp.asinh(z), log(root)).subs(z, (root - 1 / root) / 2)
    return (logs - logs.subs({root: 1, further: 1})).replace(log, factored_log)


def posterior_step_sd() -> Expr:
    """The posterior is Gaussian, so its mean is its mode, which is linear in y = εα + noise."""
    posterior = normal(alpha, mean, beta / kappa) * normal(y, epsilon * alpha, epsilon * beta)
    (mode,) = sp.solve(diff(sp.expand_log(log(posterior)), alpha), alpha)
    return sqrt(sp.factor(diff(mode, y) ** 2 * (epsilon**2 * beta / kappa + epsilon * beta) / beta))


def gain_conditions() -> tuple[Expr, ...]:
    given_variance = positive_part_conditions(normal(alpha, mean, beta / kappa), alpha, mean)
    return tuple(over_variance(part, 2 * scale, 2 * shape) for part in given_variance)


gain = defined(conjugate_gain(mean, kappa, shape, scale))

CHECKS = (
    Check("ratio_step", "the step of the reduced state", moved_ratio, ratio_step(w, sd, eta)),
    Check(
        "log_angle_density",
        "the density of η, as a ratio at any two points",
        lambda: angle_density(eta) / angle_density(root),
        exp(log_angle_density(eta, dof, extra) - log_angle_density(root, dof, extra)),
    ),
    Check(
        "log_laplace_tilt",
        "Laplace's approximation, by its value at 0 and the slope of its logarithm",
        lambda: (S.One, laplace_slope()),
        (exp(log_laplace_tilt(S.Zero, n)), diff(defined(log_laplace_tilt(z, n)), z).rewrite(log)),
    ),
    Check(
        "laplace_argument",
        "the likelihood ratio of the t statistic",
        ratio_likelihood,
        (exp(log_tilt(0, t, effect, 1) + 2 * laplace_argument(w, n, effect) * sqrt(n * q)), 0),
    ),
    Check(
        "log_laplace_remainder",
        "what Laplace's method leaves, at z = sinh log(root)",
        laplace_remainder,
        defined(log_laplace_remainder(further - 1, n, (root**2 - 1) / (root**2 + 1))).replace(
            log, factored_log
        ),
    ),
    Check(
        "mean_step_sd",
        "the move of the posterior mean",
        posterior_step_sd,
        mean_step_sd(kappa, epsilon),
    ),
    Check(
        "mean_root_variance",
        "E√β",
        lambda: over_variance(sqrt(beta), squares, dof),
        mean_root_variance(squares, dof),
    ),
    Check(
        "conjugate_gain",
        "E α⁺ under the conjugate prior",
        gain_conditions,
        (diff(gain, mean, 2), gain.subs(mean, 0), diff(gain, mean).subs(mean, 0)),
    ),
)
