"""Kolnogorov's formulas, transcribed as printed, misprints included. Nothing here is derived."""

from sympy import Eq, Expr, Max, Piecewise, Rational, Symbol, exp, gamma, pi, sqrt

from oabench_derivations.symbols import M1, M2, D, D_max, K, M, N, alpha, beta, epsilon, k, m, t

m_prime, D_prime = M1 * m, M1 * D
UNDEFINED = Symbol("undefined")


def f(x: Expr, mean: Expr, variance: Expr) -> Expr:
    return (2 * pi * variance) ** Rational(-1, 2) * exp(-((x - mean) ** 2) / (2 * variance))


def chi_squared(x: Expr, k: Expr) -> Expr:
    return (2 ** (k / 2) * gamma(k / 2)) ** -1 * x ** (k / 2 - 1) * exp(-x / 2)


def regret(expected_income: Expr) -> Expr:
    """(1), which is also what stands on the left of (29) and (32)."""
    return N * Max(0, m) - expected_income


def prior_regret(*regrets: Expr) -> Expr:
    """(2), for a prior on as many points as there are regrets."""
    return sum(regrets)


def update(X: Expr, S: Expr, Y: Expr, U: Expr) -> tuple[Expr, Expr]:
    """(5)"""
    return X + Y, S + U + M1 * Delta(X, Y)[1]


def Delta(X: Expr, Y: Expr) -> tuple[Expr, Expr]:
    """(6), in both of its forms."""
    return (M2 * X - k * M2 * Y) ** 2 / (M1 * M2**3 * k * (k + 1)), (X - k * Y) ** 2 / (M * k * (k + 1))


def first_shift(Y: Expr) -> Expr:
    """After (5), and before (25): the first batch's Δ and δ are given at an income of 0 alone."""
    return Piecewise((0, Eq(Y, 0)), (UNDEFINED, True))


def F(X: Expr, S: Expr) -> Expr:
    """(7)"""
    return f(X, M2 * m_prime, M2 * D_prime) * D_prime**-1 * chi_squared(S / D_prime, M2 - 1)


def F_tilde(X: Expr, S: Expr, k: Expr) -> Expr:
    """(8), with (9) corrected."""
    income = f_tilde_corrected(X, k * M2 * m_prime, k * M2 * D_prime)
    return D_prime ** Rational(-3, 2) * income * psi_tilde(S / D_prime, k)


def f_tilde(x: Expr, mean: Expr, variance: Expr) -> Expr:
    """(9). It never uses its `mean`."""
    return exp(-((x - m_prime) ** 2) / (2 * variance))


def f_tilde_corrected(x: Expr, mean: Expr, variance: Expr) -> Expr:
    return exp(-((x - mean) ** 2) / (2 * variance))


def psi_tilde(s: Expr, k: Expr) -> Expr:
    """(9)"""
    return s ** ((k * M2 - 1) / 2 - 1) * exp(-s / 2)


def stage_losses(X: Expr, S: Expr) -> tuple[Expr, Expr]:
    """(15) with (16): what multiplies λ in R₁, and in the first term of R₂."""
    return (K - k) * M * G(X, S)[0], M * G(X, S)[1]


def G(X: Expr, S: Expr) -> tuple[Expr, Expr]:
    """(16): what multiplies λ in G₁ and G₂."""
    return Max(m, 0) * F_tilde(X, S, k), Max(-m, 0) * F_tilde(X, S, k)


C = (2**M2 * M2 * pi) ** Rational(-1, 2) / gamma((M2 - 1) / 2)


def H(X: Expr, S: Expr, Y: Expr, U: Expr) -> Expr:
    """(17)"""
    above = S ** ((k * M2 - 1) / 2 - 1) * U ** ((M2 - 1) / 2 - 1)
    return C * above / (S + U + M1 * Delta(X, Y)[1]) ** (((k + 1) * M2 - 1) / 2 - 1)


def H_as_ratio(X: Expr, S: Expr, Y: Expr, U: Expr) -> Expr:
    """(19)"""
    return F_tilde(X, S, k) * F(Y, U) / F_tilde(X + Y, S + U + M1 * Delta(X, Y)[1], k + 1)


# (20), and the line before it: λ/ϱ, and R/r at k = 0 and at k ≥ 1.
prior_scale = sqrt(N / D_max**3)
first_risk_scale = sqrt(D_max * N)
risk_scale = sqrt(D_max * N) * (D_max * M1) ** Rational(-3, 2)


def f_bold_tilde(x: Expr, s: Expr) -> Expr:
    """After (23)."""
    return beta ** Rational(-3, 2) * f_tilde_corrected(x, t * alpha, t * beta) * psi_tilde(s / beta, k)


def invariant_losses(x: Expr, s: Expr) -> tuple[Expr, Expr]:
    """(22) with (23): what multiplies ϱ in r₁, and in the first term of r₂."""
    return (1 - t) * g(x, s)[0], epsilon * g(x, s)[1]


def g(x: Expr, s: Expr) -> tuple[Expr, Expr]:
    """(23): what multiplies ϱ in g₁ and g₂."""
    return Max(alpha, 0) * f_bold_tilde(x, s), Max(-alpha, 0) * f_bold_tilde(x, s)


c = (2**M2 * pi * epsilon) ** Rational(-1, 2) / gamma((M2 - 1) / 2)


def h(x: Expr, s: Expr, y: Expr, u: Expr) -> Expr:
    """(24)"""
    above = s ** ((k * M2 - 1) / 2 - 1) * u ** ((M2 - 1) / 2 - 1)
    return c * above / (s + u + delta(x, y)) ** (((k + 1) * M2 - 1) / 2 - 1)


def delta(x: Expr, y: Expr) -> Expr:
    """(25)"""
    return (epsilon * x - t * y) ** 2 / (epsilon * t * (t + epsilon))


regret_scale = sqrt(D_max * N)  # (32)
grid_step, grid_mass = 1, 1  # section 2: "there is no need to provide a small increment in S"
