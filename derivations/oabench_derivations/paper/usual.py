"""Theorems 1 and 3, in usual units: equations (1) to (19), and (27) to (29)."""

from collections.abc import Callable

from sympy import Dummy, Eq, Expr, Piecewise, Rational, cancel, diff, exp, factor, limit, symbols

from oabench_derivations.check import Check, Misprint
from oabench_derivations.densities import (
    chi_squared,
    joint,
    joint_from_packets,
    normal,
    pooled,
    without_constants,
)
from oabench_derivations.paper import printed
from oabench_derivations.paper.regret import (
    OTHER,
    Recursion,
    averaged,
    chance,
    later,
    losses,
    other_weight,
    regret,
    regret_after,
    weight,
)
from oabench_derivations.symbols import M1, M2, D, K, M, S, U, X, Y, k, m, s, x

step = symbols("step", positive=True)


def shift() -> Expr:
    """What pooling adds to S + U."""
    return factor(pooled((X, S, k * M2), (Y, U, M2)) - S - U)


def first_shift() -> Expr:
    """The same after no packets at all, whose total is 0."""
    return cancel(shift().subs(X, 0)).subs(k, 0)


def density(income: Expr, spread: Expr, batches: Expr) -> Expr:
    return joint(income, spread, batches * M2, M1 * m, M1 * D, share=batches * M2)


def likelihood(income: Expr, spread: Expr, batches: Expr) -> Expr:
    """The density without its constant factors, in the variance of a packet."""
    variance, a, b, size = Dummy(positive=True), Dummy(real=True), Dummy(positive=True), Dummy(positive=True)
    bare = without_constants(joint(a, b, size, M1 * m, variance, share=size), a, b, variance)
    return bare.xreplace({a: income, b: spread, size: batches * M2, variance: M1 * D})


def kernel() -> Expr:
    """The likelihood now, times the density of a batch, over the likelihood after it."""
    return likelihood(X, S, k) * density(Y, U, 1) / likelihood(X + Y, S + U + shift(), k + 1)


def first_kernel() -> Expr:
    return density(Y, U, 1) / likelihood(Y, U, 1)


def stage_losses() -> tuple[Expr, ...]:
    """What each action loses by (1), times the likelihood: (12) times P̃."""
    return tuple(loss * likelihood(X, S, k) for loss in losses(K - k))


def by_recursion() -> Expr:
    after = printed.F_tilde(*printed.update(X, S, Y, U), k + 1)
    parts = printed.H(X, S, Y, U), printed.F_tilde(X, S, k), after, density(Y, U, 1)
    return averaged(Recursion(*printed.stage_losses(X, S), *parts).step(regret_after(K - k)))


def first_by_recursion() -> Expr:
    """At k = 0 the likelihood is 1."""
    stop, batch = (cancel(loss / printed.F_tilde(X, S, k)).subs(k, 0) for loss in printed.stage_losses(X, S))
    parts = printed.C, 1, printed.F_tilde(Y, U, 1), density(Y, U, 1)
    return averaged(Recursion(stop, batch, *parts).step(regret_after(K)))


def mass_on_the_grid() -> Expr:
    """Of U at M2 = 5, by the midpoint rule: the sum of (j + ½)·rʲ is the slope of a geometric series."""
    j, ratio = Dummy(integer=True, nonnegative=True), Dummy(positive=True)
    terms = step * chi_squared((j + Rational(1, 2)) * step, Rational(4))
    factor = (terms / ((j + Rational(1, 2)) * exp(-j * step / 2))).simplify()
    return factor * (ratio * diff(1 / (1 - ratio), ratio) + 1 / (2 * (1 - ratio))).subs(ratio, exp(-step / 2))


def at_no_income(income: Expr) -> Callable[[Expr], Expr]:
    return lambda shift: Piecewise((shift, Eq(income, 0)), (printed.UNDEFINED, True))


def at_one_point(formula: Expr) -> Expr:
    return formula.xreplace({weight: 1, other_weight: 0})


# (1) for a rule that takes the first batch with some chance, and then earns `later`.
whole_regret = printed.regret(chance * (M * m + later))
prior_regret = printed.prior_regret(whole_regret, whole_regret.xreplace(OTHER))
grid_mass = step**2 * exp(-step / 4) * (1 + exp(-step / 2)) / (8 * (1 - exp(-step / 2)) ** 2)

CHECKS = (
    Check("(1)", "the regret, with the mean income integrated", lambda: regret(K), whole_regret),
    Check(
        "(2)",
        "the regret under a prior",
        lambda: averaged(regret(K)),
        averaged(whole_regret),
        Misprint(
            prior_regret,
            lambda formula: formula.xreplace({weight: 1, other_weight: 1}),
            "λ(θ) belongs under the integral",
        ),
    ),
    Check(
        "(5)",
        "the update of X and S",
        lambda: (X + Y, pooled((X, S, k * M2), (Y, U, M2))),
        printed.update(X, S, Y, U),
    ),
    Check(
        "after (5)",
        "Δ for the first batch",
        lambda: first_shift() / M1,
        0,
        Misprint(printed.first_shift(Y), at_no_income(Y), "Δ(0, 0, Y) = 0 for every Y, not for Y = 0 alone"),
    ),
    Check("(6)", "Δ, in both forms", lambda: (shift() / M1,) * 2, printed.Delta(X, Y)),
    Check(
        "(7)",
        "the density of X and S, from Gaussian packets",
        lambda: (joint_from_packets(X, S, M2, M1 * m, M1 * D), density(X, S, 1)),
        (printed.F(X, S),) * 2,
    ),
    Check("(8)", "the likelihood, with (9) corrected", lambda: likelihood(X, S, k), printed.F_tilde(X, S, k)),
    Check(
        "(9)",
        "the likelihood's factor f̃",
        lambda: without_constants(normal(x, m, D), x),
        printed.f_tilde_corrected(x, m, D),
        Misprint(
            printed.f_tilde(x, m, D), lambda f: f.xreplace({m: printed.m_prime}), "m, not m′, in the exponent"
        ),
    ),
    Check(
        "(9)",
        "the likelihood's factor ψ̃",
        lambda: without_constants(chi_squared(s, k * M2 - 1), s),
        printed.psi_tilde(s, k),
    ),
    Check(
        "(10)",
        "the posterior odds of any two points, with (9) corrected",
        lambda: density(X, S, k) / density(X, S, k).xreplace(OTHER),
        printed.F_tilde(X, S, k) / printed.F_tilde(X, S, k).xreplace(OTHER),
    ),
    Check("(15), (16)", "the losses of a stage, from (1)", stage_losses, printed.stage_losses(X, S)),
    Check("(17)", "the kernel H", kernel, printed.H(X, S, Y, U)),
    Check("(17)", "the constant C(M2), which is H at k = 0", first_kernel, printed.C),
    Check("(19)", "H as a ratio of likelihoods", kernel, printed.H_as_ratio(X, S, Y, U)),
)
REGRET = (
    Check(
        "(27), (28)",
        "a step of the recursion keeps the likelihood times the regret to come, for any K",
        by_recursion,
        averaged(likelihood(X, S, k) * regret(K - k)),
    ),
    Check(
        "(29)",
        "the last step gives the regret under the prior",
        first_by_recursion,
        averaged(regret(K)),
        Misprint(whole_regret, at_one_point, "L(σ, λ), not L(σ, θ), on the left"),
    ),
)
GRID = Check(
    "section 2",
    "the mass of U on a grid",
    mass_on_the_grid,
    grid_mass,
    Misprint(
        printed.grid_mass,
        lambda mass: limit(mass, step, 0),
        f"the kernel's mass is 1 only as the step goes to 0; a step of {printed.grid_step} gives "
        f"{float(grid_mass.subs(step, printed.grid_step)):.2f} at each stage",
    ),
)
