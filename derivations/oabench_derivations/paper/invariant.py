"""Theorems 2 and 4: the change to invariant units. Equations (20) to (26), and (30) to (32)."""

from sympy import Expr, Integer, Matrix, Max, cancel, solve, sqrt, symbols

from oabench_derivations.check import Check, Misprint
from oabench_derivations.densities import joint
from oabench_derivations.paper import printed, regret, usual
from oabench_derivations.symbols import (
    M1,
    M2,
    D,
    D_max,
    K,
    N,
    S,
    U,
    X,
    Y,
    alpha,
    beta,
    epsilon,
    k,
    m,
    s,
    t,
    u,
    x,
    y,
)

other_alpha, other_beta = symbols("other_alpha", real=True), symbols("other_beta", positive=True)
CHANGE = {
    X: x * sqrt(D_max * N),
    Y: y * sqrt(D_max * N),
    S: s * D_max * M1,
    U: u * D_max * M1,
    m: alpha * sqrt(D_max / N),
    D: beta * D_max,
    regret.later: regret.later * sqrt(D_max * N),
}


def in_stages(*formulas: Expr) -> tuple[Expr, ...]:
    """With t and ε written in k and K, as they are on the derived side."""
    return tuple(formula.xreplace({t: k / K, epsilon: 1 / K}) for formula in formulas)


def changed(formula: Expr) -> Expr:
    return formula.xreplace(CHANGE)


def jacobian(old: tuple[Expr, Expr], new: tuple[Expr, Expr]) -> Expr:
    return changed(Matrix(old)).jacobian(new).det()


def first_risk_scale() -> Expr:
    """At k = 0 the likelihood is 1, so R₁ = N·E m⁺ and r₁ = E α⁺."""
    return changed(N * m) / alpha


def likelihood_scale() -> Expr:
    """The factor by which the likelihood exceeds that of a problem whose units are all 1."""
    bare = usual.likelihood(X, S, k)
    return (changed(bare) / changed(bare).xreplace({D_max: 1, M1: 1})).simplify()


def risk_scale() -> Expr:
    return first_risk_scale() * likelihood_scale()


def kernel() -> Expr:
    """R has the same scale on both sides of (15), which leaves H and the Jacobian of (Y, U)."""
    return changed(usual.kernel()) * jacobian((Y, U), (y, u))


def first_kernel() -> Expr:
    return changed(usual.first_kernel()) * jacobian((Y, U), (y, u)) * risk_scale() / first_risk_scale()


bound = symbols("c", positive=True)


def regret_in_units(batches: Expr) -> Expr:
    return changed(regret.regret(batches)) / first_risk_scale()


def over_prior(formula: Expr) -> Expr:
    return regret.averaged(formula, {alpha: other_alpha, beta: other_beta, regret.later: regret.other_later})


def by_recursion() -> Expr:
    before = printed.f_bold_tilde(x, s)
    after = before.xreplace({x: x + y, s: s + u + printed.delta(x, y), t: t + epsilon, k: k + 1})
    parts = in_stages(*printed.invariant_losses(x, s), printed.h(x, s, y, u), before, after, batch_density)
    return over_prior(regret.Recursion(*parts).step(changed(regret.regret_after(K - k)) / first_risk_scale()))


def first_by_recursion() -> Expr:
    """At t = 0 the likelihood is 1."""
    first = (cancel(loss / printed.f_bold_tilde(x, s)).subs(t, 0) for loss in printed.invariant_losses(x, s))
    after = printed.f_bold_tilde(y, u).xreplace({t: epsilon, k: 1})
    parts = in_stages(*first, printed.c, Integer(1), after, batch_density)
    return over_prior(regret.Recursion(*parts).step(changed(regret.regret_after(K)) / first_risk_scale()))


whole_regret = printed.regret_scale * (Max(alpha, 0) - regret.chance * (alpha / K + regret.later))  # L(σ, θ)
batch_density = joint(y, u, M2, alpha, beta, share=epsilon)

CHECKS = (
    Check(
        "before (20)",
        "the bound on α in section 1; section 2 takes |α| ≤ 5 instead",
        lambda: solve(changed(m - bound * sqrt(D / N)), alpha)[0],
        bound * sqrt(beta),
    ),
    Check(
        "before (20)",
        "the prior's Jacobian",
        lambda: 1 / jacobian((m, D), (alpha, beta)),
        printed.prior_scale,
    ),
    Check("(20)", "the scale of the risk at k ≥ 1", risk_scale, printed.risk_scale),
    Check(
        "(22), (23)",
        "the losses of a stage",
        lambda: tuple(changed(loss) / risk_scale() for loss in usual.stage_losses()),
        in_stages(*printed.invariant_losses(x, s)),
    ),
    Check(
        "(23)",
        "the likelihood",
        lambda: changed(usual.likelihood(X, S, k)) / likelihood_scale(),
        in_stages(printed.f_bold_tilde(x, s)),
    ),
    Check("(24)", "the kernel h", kernel, in_stages(printed.h(x, s, y, u))),
    Check("(24)", "the constant c(M2), which is h at t = 0", first_kernel, in_stages(printed.c)),
    Check(
        "before (25)",
        "δ for the first batch",
        lambda: changed(usual.first_shift()) / CHANGE[S].diff(s),
        0,
        Misprint(
            printed.first_shift(y), usual.at_no_income(y), "δ(0, 0, y) = 0 for every y, not for y = 0 alone"
        ),
    ),
    Check("(25)", "δ", lambda: changed(usual.shift()) / CHANGE[S].diff(s), in_stages(printed.delta(x, y))),
    Check("(26)", "the scale of the Bayes risk", first_risk_scale, printed.first_risk_scale),
    *usual.REGRET,
    Check(
        "(30), (31)",
        "a step of the recursion keeps the likelihood times the regret to come, for any K",
        by_recursion,
        over_prior(in_stages(printed.f_bold_tilde(x, s))[0] * regret_in_units(K - k)),
    ),
    Check(
        "(32)",
        "the last step, times its scale, gives the regret under the prior",
        lambda: printed.regret_scale * first_by_recursion(),
        over_prior(changed(regret.regret(K))),
        Misprint(whole_regret, usual.at_one_point, "L(σ, λ), not L(σ, θ), on the left"),
    ),
    usual.GRID,
)
