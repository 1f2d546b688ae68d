"""δ, h and the likelihood for batches of any sizes, in logarithms. The `paper` quadrature runs on these."""

from sympy import Expr, exp, factor, interpolate, log, loggamma, pi, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import joint, pooled, without_constants
from oabench_derivations.kernel import Kernel
from oabench_derivations.paper import printed
from oabench_derivations.special import log1p
from oabench_derivations.symbols import M2, alpha, beta, epsilon, k, n, packets, s, t, u, x, y

delta, over_s, over_u = symbols("delta over_s over_u", positive=True)
total, low_weight, low, high_weight, high = symbols("total low_weight low high_weight high", real=True)

deviation_step = Kernel(
    "deviation_step",
    "δ in (25): what a batch adds to s, besides u.",
    (x, t, y, epsilon),
    (epsilon * x - t * y) ** 2 / (epsilon * t * (t + epsilon)),
)
log_kernel = Kernel(
    "log_kernel",
    "log(h/c) in (24), for a batch of `packets` packets after n of them.",
    (s, u, delta, n, packets),
    (3 - n) * over_s / 2 + (3 - packets) * over_u / 2 - 3 * log(s + u + delta) / 2,
    {over_s: log1p((u + delta) / s), over_u: log1p((s + delta) / u)},
)
log_income_likelihood = Kernel(
    "log_income_likelihood",
    "The log of the factor of f̃ in (23) that depends on x.",
    (x, t, alpha, beta),
    -((x - t * alpha) ** 2) / (2 * t * beta),
)
log_deviations_likelihood = Kernel(
    "log_deviations_likelihood",
    "The log of the rest of f̃ in (23).",
    (s, n, beta),
    (n - 3) * log(s / beta) / 2 - s / (2 * beta) - 3 * log(beta) / 2,
)
log_constant = Kernel(
    "log_constant",
    "log c in (24). At (t, n), it is what turns the likelihood f̃ into a density.",
    (epsilon, packets),
    -packets * log(2) / 2 - log(pi * epsilon) / 2 - loggamma((packets - 1) / 2),
)

add_cell = Kernel(
    "add_cell",
    "One more term of the sum over y in (22), where s + δ falls between two nodes.",
    (total, low_weight, low, high_weight, high),
    total + low_weight * low + high_weight * high,
)

KERNELS = (deviation_step, log_kernel, log_income_likelihood, log_deviations_likelihood, add_cell)
SPECIAL_KERNELS = (log_constant,)


def shift() -> Expr:
    """What pooling adds to s + u. In units of one packet, x is √(n/t) times larger."""
    unit = sqrt(n / t)
    old = (x * unit, s, n)
    new = (y * unit, u, epsilon * unit**2)
    return factor(pooled(old, new) - s - u)


def density(income: Expr, spread: Expr, count: Expr, share: Expr) -> Expr:
    return joint(income, spread, count, alpha, beta, share)


def likelihood(income: Expr, spread: Expr, count: Expr, share: Expr) -> Expr:
    general = without_constants(density(x, s, n, t), x, s, beta)
    return general.xreplace({x: income, s: spread, n: count, t: share})


def kernel() -> Expr:
    after = likelihood(x + y, s + u + shift(), n + packets, t + epsilon)
    return likelihood(x, s, n, t) * density(y, u, packets, epsilon) / after


emitted_h = exp(
    log_constant(epsilon, packets) + log_kernel(s, u, deviation_step(x, t, y, epsilon), n, packets)
)
emitted_likelihood = exp(log_income_likelihood(x, t, alpha, beta) + log_deviations_likelihood(s, n, beta))
EQUAL_BATCHES = {n: k * M2, packets: M2}

CHECKS = (
    Check(
        "deviation_step",
        "δ for any two shares; it is (25)",
        lambda: (shift(), printed.delta(x, y)),
        (deviation_step(x, t, y, epsilon),) * 2,
    ),
    Check("log_kernel", "h for any two numbers of packets", kernel, emitted_h),
    Check(
        "log_kernel",
        "with equal batches it is (24)",
        lambda: emitted_h.xreplace(EQUAL_BATCHES),
        printed.h(x, s, y, u),
    ),
    Check(
        "log_income_likelihood",
        "the likelihood's factor in x",
        lambda: without_constants(likelihood(x, s, n, t), x),
        exp(log_income_likelihood(x, t, alpha, beta)),
    ),
    Check(
        "log_deviations_likelihood",
        "the rest of the likelihood; with equal batches the whole is that of (23)",
        lambda: (likelihood(x, s, n, t), printed.f_bold_tilde(x, s)),
        (emitted_likelihood, emitted_likelihood.xreplace(EQUAL_BATCHES)),
    ),
    Check(
        "log_constant",
        "the density over the likelihood; with equal batches it is c(M2)",
        lambda: (density(x, s, n, t) / likelihood(x, s, n, t), printed.c),
        (exp(log_constant(t, n)), exp(log_constant(epsilon, M2))),
    ),
    Check(
        "add_cell",
        "the line through two nodes",
        lambda: total + interpolate([(0, low), (1, high)], delta),
        add_cell(total, 1 - delta, low, delta, high),
    ),
)
