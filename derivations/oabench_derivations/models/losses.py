"""What actions lose, in invariant units, from (1); and the units themselves, from (20)."""

from sympy import Expr, Max, S, solve, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import joint, pooled
from oabench_derivations.kernel import Kernel
from oabench_derivations.models.unequal import deviation_step
from oabench_derivations.paper import invariant, regret
from oabench_derivations.symbols import M1, D_max, K, M, N, alpha, beta, m, n, packets, s, t, u, x

share, skip, variance, items, packet_size, income = symbols(
    "share skip variance items packet_size income", positive=True
)
misplaced, mean, change = symbols("misplaced mean change", real=True)

stop_loss = Kernel(
    "stop_loss",
    "The regret of giving this share of the items to the incumbent: r₁ in (22), at one point.",
    (alpha, share),
    share * Max(alpha, 0),
)
batch_loss = Kernel(
    "batch_loss",
    "The regret of giving this share of the items to the challenger: ε·g₂ in (22), at one point.",
    (alpha, share),
    share * Max(-alpha, 0),
)
relative_loss = Kernel(
    "relative_loss",
    "What a batch loses with the challenger, less what it loses with the incumbent.",
    (alpha, share),
    -share * alpha,
)
rule_regret = Kernel(
    "rule_regret",
    "(1), from the incumbent's mean share of the items given a first batch, less 1 unless α > 0.",
    (alpha, skip, misplaced),
    skip * Max(alpha, 0) + (1 - skip) * alpha * misplaced,
)
income_unit_squared = Kernel(
    "income_unit_squared",
    "(20): the square of the unit of x, of the risk and of the regret.",
    (variance, items),
    variance * items,
)
squares_unit = Kernel("squares_unit", "The unit of s.", (variance, packet_size), variance * packet_size)
mean_unit = Kernel("mean_unit", "The unit of α, from that of x.", (income, items), income / items)
pooled_mean = Kernel(
    "pooled_mean",
    "(5) for the mean of n items, when `packets` more have a mean that is higher by `change`.",
    (mean, change, n, packets),
    mean + change * share,
    {share: packets / (n + packets)},
)

KERNELS = (
    stop_loss,
    batch_loss,
    relative_loss,
    rule_regret,
    income_unit_squared,
    squares_unit,
    mean_unit,
    pooled_mean,
)


def invariant_regret(batches: Expr, challenger: Expr) -> Expr:
    """(1) over so many batches, of which the challenger gets this share on average."""
    usual = regret.regret(batches, S.One, (challenger * batches - 1) * M * m)
    return invariant.changed(usual) / invariant.first_risk_scale()


def regrets_of_a_rule() -> tuple[Expr, Expr]:
    """At a positive α and at a negative one, if the incumbent gets `share` of the items given a batch."""
    found = invariant_regret(K, (1 - skip) * (1 - share))
    return found.subs(alpha, beta), found.subs(alpha, -beta)


def density_in_units() -> Expr:
    """That of X and S in usual units, after n packets that are a share t of the items, changed to these."""
    income = sqrt(income_unit_squared(D_max, n * M1 / t))
    squares = squares_unit(D_max, M1)
    m = alpha * mean_unit(income, n * M1 / t)
    return joint(x * income, s * squares, n, M1 * m, M1 * beta * D_max, share=n) * income * squares


def pooled_sample() -> tuple[Expr, Expr]:
    old = (n * mean, s, n)
    new = (packets * (mean + change), u, packets)
    return (old[0] + new[0]) / (n + packets), pooled(old, new) - s - u


CHECKS = (
    Check(
        "stop_loss", "returning, from (1)", lambda: invariant_regret(share * K, 0), stop_loss(alpha, share)
    ),
    Check(
        "batch_loss", "one batch, from (1)", lambda: invariant_regret(share * K, 1), batch_loss(alpha, share)
    ),
    Check(
        "relative_loss",
        "the difference of the two",
        lambda: invariant_regret(share * K, 1) - invariant_regret(share * K, 0),
        relative_loss(alpha, share),
    ),
    Check(
        "rule_regret",
        "the regret from the chances of stopping, for either sign of α",
        regrets_of_a_rule,
        (rule_regret(beta, skip, share), rule_regret(-beta, skip, share - 1)),
    ),
    Check(
        "income_unit_squared",
        "the scale of the risk in (20) and (26)",
        lambda: invariant.first_risk_scale() ** 2,
        income_unit_squared(D_max, N),
    ),
    Check(
        "squares_unit",
        "in these units, the density of x and s is free of the number of items",
        lambda: joint(x, s, n, alpha, beta, share=t),
        density_in_units(),
    ),
    Check(
        "mean_unit",
        "in this unit, all items bring a mean income of α",
        lambda: solve(N * mean - income, mean)[0],
        mean_unit(income, N),
    ),
    Check(
        "pooled_mean",
        "the update (5), as a mean and its step",
        pooled_sample,
        (pooled_mean(mean, change, n, packets), change**2 * deviation_step(0, n, packets, packets)),
    ),
)
