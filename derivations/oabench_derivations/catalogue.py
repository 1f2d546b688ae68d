"""The formulas that `oabench derive` shows: the paper's under its own names, and then every kernel."""

from collections.abc import Callable
from functools import partial

from attrs import frozen
from sympy import Expr, Max

from oabench_derivations import symbols
from oabench_derivations.densities import chi_squared, normal, without_constants
from oabench_derivations.models import unequal
from oabench_derivations.paper import invariant, printed, regret, usual
from oabench_derivations.registry import CHECKS, FILES
from oabench_derivations.simplest import simplest
from oabench_derivations.symbols import M1, M2, D, K, M, S, U, X, Y, epsilon, k, m, n, s, t, u, x, y

PAPER_SYMBOLS = "X Y S U k K M1 M2 M N m D D_max x y s u t epsilon alpha beta"
ABBREVIATIONS = {name: getattr(symbols, name) for name in PAPER_SYMBOLS.split()} | {
    "m_prime": printed.m_prime,
    "D_prime": printed.D_prime,
    "n": k * M2,
    "C": printed.C,
    "c": printed.c,
    "Delta": printed.Delta(X, Y)[1],
    "delta": printed.delta(x, y),
}
RELATED = {t: k / K, epsilon: 1 / K}
LATER = "The rule takes the next batch with the chance sigma, and then earns `later` on average."


@frozen
class Entry:
    name: str
    equations: tuple[int, ...]
    summary: str
    derive: Callable[[], Expr]
    printed: Expr | None = None

    @property
    def correction(self) -> str | None:
        """From the check that has this printed formula as its misprint."""
        checks = (check for check in CHECKS if self.equations and check.equation == f"({self.equations[0]})")
        misprints = (check.misprint for check in checks if check.misprint)
        return next((one.correction for one in misprints if one.printed == self.printed), None)


def equal_batches(formula: Expr) -> Expr:
    return formula.xreplace(unequal.EQUAL_BATCHES)


def invariant_loss(action: int) -> Expr:
    """What an action loses by (1), times the likelihood."""
    loss = invariant.changed(regret.losses((1 - t) * K)[action]) / invariant.first_risk_scale()
    return (loss * equal_batches(unequal.likelihood(x, s, n, t))).subs(K, 1 / epsilon)


def by_point(formula: Expr) -> Expr:
    """With one term for each point of the prior."""
    plain = simplest(formula).replace(
        Max, lambda _, z: z + Max(0, -z) if z.could_extract_minus_sign() else Max(0, z)
    )
    return plain.expand().collect(
        [regret.weight, regret.other_weight], lambda part: part.collect(regret.chance)
    )


def two_points(formula: Expr) -> Expr:
    return formula / formula.xreplace(regret.OTHER)


R1, R2 = printed.stage_losses(X, S)
G1, G2 = printed.G(X, S)
r1, r2 = printed.invariant_losses(x, s)
g1, g2 = printed.g(x, s)
PAPER = (
    Entry("L", (1,), f"The regret. {LATER}", lambda: regret.regret(K), usual.whole_regret),
    Entry(
        "L_prior",
        (2,),
        "The regret under a prior on two points.",
        lambda: regret.averaged(regret.regret(K)),
        usual.prior_regret,
    ),
    Entry("S_new", (5,), "S after a batch.", lambda: S + U + usual.shift(), printed.update(X, S, Y, U)[1]),
    Entry("Delta", (6,), "Δ, for k ≥ 1.", lambda: usual.shift() / M1, printed.Delta(X, Y)[1]),
    Entry(
        "F",
        (7,),
        "The density of a batch's X and S.",
        lambda: usual.density(X, S, 1),
        printed.F(X, S),
    ),
    Entry(
        "F_tilde",
        (8,),
        "The likelihood. The paper's is shown with (9) corrected.",
        lambda: usual.likelihood(X, S, k),
        printed.F_tilde(X, S, k),
    ),
    Entry(
        "f_tilde",
        (9,),
        "The likelihood's factor in x.",
        lambda: without_constants(normal(x, m, D), x),
        printed.f_tilde(x, m, D),
    ),
    Entry(
        "psi_tilde",
        (9,),
        "The likelihood's factor in s.",
        lambda: without_constants(chi_squared(s, k * M2 - 1), s),
        printed.psi_tilde(s, k),
    ),
    Entry(
        "odds",
        (10,),
        "The posterior odds of two points, over their prior odds.",
        lambda: two_points(usual.density(X, S, k)),
        two_points(printed.F_tilde(X, S, k)),
    ),
    Entry(
        "R1",
        (15, 12),
        "The loss of returning, as an integrand against the prior.",
        lambda: usual.stage_losses()[0],
        R1,
    ),
    Entry(
        "R2",
        (15, 12),
        "The loss of one more batch, as an integrand against the prior.",
        lambda: usual.stage_losses()[1],
        R2,
    ),
    Entry("G1", (16,), "The integrand of G₁.", lambda: usual.stage_losses()[0] / ((K - k) * M), G1),
    Entry("G2", (16,), "The integrand of G₂.", lambda: usual.stage_losses()[1] / M, G2),
    Entry("H", (17, 19), "The kernel of the recursion, for k ≥ 1.", usual.kernel, printed.H(X, S, Y, U)),
    Entry("C", (17,), "The kernel at k = 0.", usual.first_kernel, printed.C),
    Entry("R_scale", (20,), "R/r, for k ≥ 1.", invariant.risk_scale, printed.risk_scale),
    Entry("r1", (22,), "R1 in invariant units.", partial(invariant_loss, 0), r1),
    Entry("r2", (22,), "R2 in invariant units.", partial(invariant_loss, 1), r2),
    Entry("g1", (23,), "The integrand of g₁.", lambda: invariant_loss(0) / (1 - t), g1),
    Entry("g2", (23,), "The integrand of g₂.", lambda: invariant_loss(1) / epsilon, g2),
    Entry(
        "f",
        (23,),
        "The likelihood in invariant units.",
        lambda: equal_batches(unequal.likelihood(x, s, n, t)),
        printed.f_bold_tilde(x, s),
    ),
    Entry(
        "h",
        (24,),
        "The kernel in invariant units, for t ≥ ε.",
        lambda: equal_batches(unequal.kernel()),
        printed.h(x, s, y, u),
    ),
    Entry(
        "c", (24,), "That kernel at t = 0.", lambda: invariant.first_kernel().subs(K, 1 / epsilon), printed.c
    ),
    Entry("delta", (25,), "δ, for t ≥ ε.", unequal.shift, printed.delta(x, y)),
    Entry("risk_scale", (26,), "R/r at k = 0.", invariant.first_risk_scale, printed.first_risk_scale),
    Entry(
        "L_0",
        (29, 27, 28),
        "L(0, 0, 0), under a prior on two points.",
        lambda: by_point(usual.first_by_recursion()),
        usual.whole_regret,
    ),
    Entry(
        "l_0",
        (32, 30, 31),
        "l(0, 0, 0) times its scale, under a prior on two points.",
        lambda: printed.regret_scale * by_point(invariant.first_by_recursion()),
        invariant.whole_regret,
    ),
)


KERNELS = (
    Entry(one.name, (), one.summary, partial(one, *one.arguments)) for file in FILES for one in file.kernels
)
ENTRIES = {entry.name: entry for entry in (*PAPER, *KERNELS)}
