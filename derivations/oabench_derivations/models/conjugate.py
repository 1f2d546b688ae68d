"""The normal-inverse-gamma posterior, its ratio w, and thresholds on w as cones in (x, q)."""

from sympy import Expr, diff, expand_log, log, solve, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import chi_squared, joint, normal
from oabench_derivations.kernel import Kernel
from oabench_derivations.models.factored import deviations
from oabench_derivations.special import radical
from oabench_derivations.symbols import alpha, beta, dof, kappa, mean, n, q, s, scale, shape, t, x

w, slope, x_offset, statistic = symbols("w slope x_offset statistic", real=True)
q_offset = symbols("q_offset", positive=True)

posterior_kappa = Kernel("posterior_kappa", "The posterior's kappa.", (kappa, t), kappa + t)
posterior_dof = Kernel("posterior_dof", "Twice the posterior's shape.", (shape, n), 2 * shape + n)
weighted_dof = Kernel(
    "weighted_dof",
    "Twice the shape of the posterior, once it is weighted by √β.",
    (shape, n),
    2 * shape + n - 1,
)
prior_income = Kernel("prior_income", "What the prior adds to x.", (mean, kappa), kappa * mean)
prior_squares = Kernel(
    "prior_squares", "What the prior adds to q.", (mean, kappa, scale), 2 * scale + kappa * mean**2
)
conjugate_ratio = Kernel(
    "conjugate_ratio",
    "The state w of a conjugate prior or posterior.",
    (mean, scale),
    mean / radical(2 * scale),
)
cone_threshold = Kernel(
    "cone_threshold",
    "The x at which a cone passes q.",
    (q, slope, x_offset, q_offset),
    slope * sqrt(q + q_offset) - x_offset,
)
cone_slope = Kernel(
    "cone_slope",
    "The slope of the cone on which a posterior with this kappa has the ratio w.",
    (w, kappa),
    w * kappa / sqrt(1 + w**2 * kappa),
)
statistic_slope = Kernel(
    "statistic_slope",
    "The slope of the cone on which the t statistic has this value.",
    (statistic, t, n),
    statistic * radical(t / (dof + statistic**2)),
    {dof: n - 1},
)
cone_statistic = Kernel(
    "cone_statistic",
    "The t statistic on a cone without offsets, whose slope is less than √t in size.",
    (slope, t, n),
    slope * radical((n - 1) / (t - slope**2)),
)

KERNELS = (
    posterior_kappa,
    posterior_dof,
    weighted_dof,
    prior_income,
    prior_squares,
    conjugate_ratio,
    cone_threshold,
    cone_slope,
    statistic_slope,
    cone_statistic,
)


def density(mean: Expr, kappa: Expr, dof: Expr, squares: Expr) -> Expr:
    """Of α and β, if squares/β is χ²(dof)."""
    return normal(alpha, mean, beta / kappa) * chi_squared(squares / beta, dof) * squares / beta**2


def parameters(product: Expr) -> tuple[Expr, ...]:
    """The mean, kappa, dof and squares at which `density` has the logarithmic slopes of `product`."""
    unknowns = symbols("found_mean found_kappa found_dof found_squares", positive=True)
    gap = expand_log(log(product), force=True) - expand_log(log(density(*unknowns)), force=True)
    terms = (beta**2 * diff(gap, beta)).expand().as_poly(alpha, beta).coeffs()
    (found,) = solve(terms, unknowns, check=False)
    return tuple(part.factor() for part in found)


def posterior(weight: Expr = 1) -> tuple[Expr, ...]:
    """By Bayes's rule, at the state (x, q)."""
    likelihood = joint(x, s, n, alpha, beta, share=t)
    found = parameters(weight * likelihood * density(mean, kappa, 2 * shape, 2 * scale))
    return tuple(part.subs(s, deviations(x, q, t)).factor() for part in found)


def on_the_cone() -> tuple[Expr, Expr]:
    """On the emitted cone: the square of the posterior's ratio, and its mean over w, which is positive."""
    location, _, _, squares = posterior()
    root = symbols("root", positive=True)
    state = {x: cone.subs(q, root**2 - offsets[1]), q: root**2 - offsets[1]}
    return (location**2 / squares).subs(state).factor(), (location.subs(state) / (w * root)).factor()


def t_statistic(income: Expr, spread: Expr) -> Expr:
    """The mean over its standard error."""
    return (income / t) / sqrt(spread / (n - 1) / t)


offsets = prior_income(mean, kappa), prior_squares(mean, kappa, scale)
cone = cone_threshold(q, cone_slope(w, posterior_kappa(kappa, t)), *offsets)
total, more = x + offsets[0], symbols("more", positive=True)
ONE_MORE = {n: 1 + more}  # tells sympy that n − 1 is positive

CHECKS = (
    Check("posterior_kappa", "by Bayes's rule", lambda: posterior()[1], posterior_kappa(kappa, t)),
    Check("posterior_dof", "by Bayes's rule", lambda: posterior()[2], posterior_dof(shape, n)),
    Check(
        "weighted_dof",
        "weighting by √β takes one degree of freedom, and changes nothing else",
        lambda: (posterior(sqrt(beta))[2], *(posterior(sqrt(beta))[i] / posterior()[i] for i in (0, 1, 3))),
        (weighted_dof(shape, n), 1, 1, 1),
    ),
    Check("prior_income", "the posterior mean", lambda: posterior()[0], total / posterior_kappa(kappa, t)),
    Check(
        "prior_squares",
        "twice the posterior's scale",
        lambda: posterior()[3],
        deviations(total, q + offsets[1], posterior_kappa(kappa, t)),
    ),
    Check(
        "conjugate_ratio",
        "the mean over the root of the sum of squares",
        lambda: mean / sqrt(parameters(density(mean, kappa, 2 * shape, 2 * scale))[3]),
        conjugate_ratio(mean, scale),
    ),
    Check(
        "cone_slope",
        "on the cone, the posterior's ratio is w",
        on_the_cone,
        (w**2, 1 / sqrt(1 + w**2 * (kappa + t))),
    ),
    Check(
        "cone_threshold",
        "where x/√q, with the offsets, is the slope",
        lambda: solve((x + x_offset) / sqrt(q + q_offset) - slope, x)[0],
        cone_threshold(q, slope, x_offset, q_offset),
    ),
    Check(
        "statistic_slope",
        "x/√q, from the t statistic",
        lambda: x / sqrt(s + x**2 / t),
        statistic_slope(t_statistic(x, s), t, n).subs(ONE_MORE),
    ),
    Check(
        "cone_statistic",
        "the t statistic, from x/√q",
        lambda: t_statistic(x, s).subs(ONE_MORE),
        cone_statistic(x / sqrt(s + x**2 / t), t, n).subs(ONE_MORE),
    ),
)
