"""P̃ of (10) under the conjugate prior."""

from sympy import Expr, exp, log, loggamma, symbols

from oabench_derivations.check import Check
from oabench_derivations.kernel import Kernel
from oabench_derivations.models.conjugate import density
from oabench_derivations.models.unequal import log_deviations_likelihood, log_income_likelihood
from oabench_derivations.special import log1p
from oabench_derivations.symbols import alpha, beta, kappa, mean, n, s, scale, shape, t, x

squares, later = symbols("squares later", positive=True)

log_conjugate_evidence = Kernel(
    "log_conjugate_evidence",
    "log P̃ under the normal-inverse-gamma prior, where `squares` is twice the posterior's scale.",
    (s, n, t, kappa, shape, scale, squares),
    (n - 3) * log(s) / 2
    - log1p(t / kappa) / 2
    + loggamma(later)
    - loggamma(shape)
    + shape * log(scale)
    - later * log(squares / 2),
    {later: shape + n / 2},
)

SPECIAL_KERNELS = (log_conjugate_evidence,)
SQUARES = 2 * scale + s + kappa * (x - mean * t) ** 2 / (t * (kappa + t))


def evidence() -> Expr:
    """By Bayes's rule, it is the likelihood times the prior over the posterior, at any α and β."""
    likelihood = exp(log_income_likelihood(x, t, alpha, beta) + log_deviations_likelihood(s, n, beta))
    posterior = density((x + kappa * mean) / (kappa + t), kappa + t, 2 * shape + n, squares)
    ratio = likelihood * density(mean, kappa, 2 * shape, 2 * scale) / posterior
    # That is 1 where `squares` is the posterior's, and spares sympy the substitution.
    return ratio * exp((SQUARES - squares) / (2 * beta))


CHECKS = (
    Check(
        "log_conjugate_evidence",
        "by Bayes's rule",
        evidence,
        exp(log_conjugate_evidence(s, n, t, kappa, shape, scale, squares)),
    ),
)
