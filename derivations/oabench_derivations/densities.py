"""First principles: two densities and the definition of a sum of squares. Nothing here is the paper's."""

from functools import cache

from sympy import (
    Dummy,
    Expr,
    IndexedBase,
    Sum,
    Wild,
    collect,
    diff,
    exp,
    expand,
    expand_log,
    factor_terms,
    gamma,
    integrate,
    log,
    oo,
    pi,
    solve,
    sqrt,
)

total, squares, count = Dummy("total", real=True), Dummy("squares", real=True), Dummy("count", positive=True)


def normal(value: Expr, mean: Expr, variance: Expr) -> Expr:
    return exp(-((value - mean) ** 2) / (2 * variance)) / sqrt(2 * pi * variance)


def chi_squared(value: Expr, dof: Expr, scale: Expr = 1) -> Expr:
    """The density of scale·χ²(dof)."""
    return value ** (dof / 2 - 1) * exp(-value / (2 * scale)) / ((2 * scale) ** (dof / 2) * gamma(dof / 2))


def joint(income: Expr, spread: Expr, packets: Expr, mean: Expr, variance: Expr, share: Expr) -> Expr:
    """The density of a total income and its squared deviations. The income has `share` times the mean and
    variance: the number of packets in usual units, and the share of the items in invariant ones."""
    return normal(income, share * mean, share * variance) * chi_squared(spread, packets - 1, variance)


@cache
def _about(centre: Expr) -> Expr:
    """Σ(xᵢ − centre)², in terms of Σxᵢ, Σxᵢ² and their number."""
    values = IndexedBase("values")
    i = Dummy("i", integer=True)
    size = Dummy("size", integer=True)
    over = (i, 1, size)
    terms = factor_terms(expand(Sum((values[i] - centre) ** 2, over)))
    sums = {Sum(values[i], over): total, Sum(values[i] ** 2, over): squares, Sum(1, over): count}
    return expand(terms.xreplace(sums))


def sum_of_squares(income: Expr, spread: Expr, packets: Expr, centre: Expr = 0) -> Expr:
    """Σ(xᵢ − centre)² of packets whose total is `income` and whose squared deviations are `spread`."""
    given = Dummy("spread")
    (plain,) = solve(_about(total / count) - given, squares)
    return _about(centre).xreplace({squares: plain}).xreplace({total: income, count: packets, given: spread})


def squared_deviations(income: Expr, plain: Expr, packets: Expr) -> Expr:
    """Σ(xᵢ − their mean)², from Σxᵢ and Σxᵢ²."""
    return _about(total / count).xreplace({total: income, squares: plain, count: packets})


def pooled(old: tuple[Expr, Expr, Expr], new: tuple[Expr, Expr, Expr]) -> Expr:
    """The squared deviations of two samples taken together, each given as (income, spread, packets)."""
    return squared_deviations(old[0] + new[0], sum_of_squares(*old) + sum_of_squares(*new), old[2] + new[2])


def joint_from_packets(income: Expr, spread: Expr, packets: Expr, mean: Expr, variance: Expr) -> Expr:
    """`joint`, from the Gaussian density alone.

    The packets' density is constant where the two statistics are. That set is a sphere of radius √spread
    in the plane at distance income/√packets from the origin.
    """
    distance = sum_of_squares(income, spread, packets, centre=mean)
    density = normal(0, 0, variance) ** packets * exp(-distance / (2 * variance))
    ball = (pi * spread) ** ((packets - 1) / 2) / gamma((packets + 1) / 2)
    return density * diff(ball, spread) * diff(income / sqrt(packets), income)


def half_line(integrand: Expr, variable: Expr) -> Expr:
    """∫ from 0 to ∞ of a·zᵖ·exp(−bz): Euler's integral, for p > −1 and b > 0."""
    power, rate = (Wild(name, exclude=[variable]) for name in ("power", "rate"))
    slope = expand(diff(expand_log(log(integrand)), variable))
    found = collect(slope, variable).match(power / variable - rate)
    power, rate = found[power], found[rate]
    return integrand.subs(variable, 1) * exp(rate) * gamma(power + 1) / rate ** (power + 1)


def positive_part_conditions(density: Expr, value: Expr, mean: Expr) -> tuple[Expr, Expr, Expr]:
    """What fixes E value⁺: its second derivative in the mean, and its value and slope at a mean of 0."""
    centred = density.subs(mean, 0)
    at_zero, slope = (integrate(weight * centred, (value, 0, oo)) for weight in (value, 1))
    return density.subs(value, 0), at_zero, slope


def without_constants(density: Expr, *variables: Expr) -> Expr:
    """The factors of `density` that depend on `variables`."""
    return density.expand(mul=False, multinomial=False, power_exp=False).as_independent(*variables)[1]
