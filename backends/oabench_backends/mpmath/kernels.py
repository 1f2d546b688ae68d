"""Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."""

# fmt: off
# ruff: noqa: E501, RUF100

from typing import Any

from oabench_backends.mpmath.context import mp


def deviation_step(x: Any, t: Any, y: Any, epsilon: Any) -> Any:
    """δ in (25): what a batch adds to s, besides u."""
    x, t, y, epsilon = map(mp.convert, (x, t, y, epsilon))
    return (epsilon * x - t * y) ** 2 / (epsilon * t * (epsilon + t))


def log_kernel(s: Any, u: Any, delta: Any, n: Any, packets: Any) -> Any:
    """log(h/c) in (24), for a batch of `packets` packets after n of them."""
    s, u, delta, n, packets = map(mp.convert, (s, u, delta, n, packets))
    over_s = mp.log1p((delta + u) / s)
    over_u = mp.log1p((delta + s) / u)
    return over_s * (3 - n) / 2 + over_u * (3 - packets) / 2 - 3 * mp.log(delta + s + u) / 2


def log_income_likelihood(x: Any, t: Any, alpha: Any, beta: Any) -> Any:
    """The log of the factor of f̃ in (23) that depends on x."""
    x, t, alpha, beta = map(mp.convert, (x, t, alpha, beta))
    return -((x - alpha * t) ** 2) / (2 * beta * t)


def log_deviations_likelihood(s: Any, n: Any, beta: Any) -> Any:
    """The log of the rest of f̃ in (23)."""
    s, n, beta = map(mp.convert, (s, n, beta))
    return (n - 3) * mp.log(s / beta) / 2 - 3 * mp.log(beta) / 2 - s / (2 * beta)


def add_cell(total: Any, low_weight: Any, low: Any, high_weight: Any, high: Any) -> Any:
    """One more term of the sum over y in (22), where s + δ falls between two nodes."""
    total, low_weight, low, high_weight, high = map(mp.convert, (total, low_weight, low, high_weight, high))
    return high * high_weight + low * low_weight + total


def sum_of_squares(x: Any, s: Any, t: Any) -> Any:
    """q, from the squared deviations s."""
    x, s, t = map(mp.convert, (x, s, t))
    return s + x**2 / t


def deviations(x: Any, q: Any, t: Any) -> Any:
    """s, from the sum of squares q."""
    x, q, t = map(mp.convert, (x, q, t))
    return q - x**2 / t


def square_step(y: Any, epsilon: Any) -> Any:
    """What a batch adds to q, besides u: (25) in terms of q."""
    y, epsilon = map(mp.convert, (y, epsilon))
    return y**2 / epsilon


def log_tilt(x: Any, t: Any, alpha: Any, beta: Any) -> Any:
    """The log likelihood ratio of α against 0."""
    x, t, alpha, beta = map(mp.convert, (x, t, alpha, beta))
    slope = alpha / beta
    return slope * (x - alpha * t / 2)


def log_scale_ratio(q: Any, n: Any, beta: Any, reference: Any) -> Any:
    """The log likelihood ratio of β against `reference`, at α = 0."""
    q, n, beta, reference = map(mp.convert, (q, n, beta, reference))
    change = beta - reference
    product = beta * reference
    rate = change / (2 * product)
    return q * rate - n * mp.asinh(change / (2 * mp.sqrt(product)))


def log_normal_step(y: Any, epsilon: Any, beta: Any) -> Any:
    """The log density of a batch's income y, at α = 0."""
    y, epsilon, beta = map(mp.convert, (y, epsilon, beta))
    variance = beta * epsilon
    rate = -1 / (2 * variance)
    return rate * y**2 - mp.log(2 * mp.pi * variance) / 2


def log_root_density(v: Any, dof: Any, beta: Any) -> Any:
    """The log density of v = √u > 0, where u ~ β·χ²(dof), up to a constant that depends on dof alone."""
    v, dof, beta = map(mp.convert, (v, dof, beta))
    w = v / mp.sqrt(beta * dof)
    return (dof - 1) * mp.log(w) - dof * (w + 1) * (w - 1) / 2 - mp.log(beta) / 2


def ratio_step(w: Any, sd: Any, eta: Any) -> Any:
    """The step of location/√(sum of squares), when the sum of squares grows by the factor cosh²η."""
    w, sd, eta = map(mp.convert, (w, sd, eta))
    return (sd * mp.sinh(eta) + w) / mp.cosh(eta)


def log_angle_density(eta: Any, dof: Any, extra: Any) -> Any:
    """The log density of η > 0, where sinh²η = χ²(extra)/χ²(dof), up to a constant."""
    eta, dof, extra = map(mp.convert, (eta, dof, extra))
    rise = mp.sinh(eta) ** 2
    return (1 - extra) * mp.log1p(1 / rise) / 2 - dof * mp.log1p(rise) / 2


def log_laplace_tilt(z: Any, n: Any) -> Any:
    """log E exp(2z√n·χₙ) by Laplace's method in log χₙ, less its value at z = 0."""
    z, n = map(mp.convert, (z, n))
    angle = mp.asinh(z)
    return n * (angle + z * mp.exp(angle)) - angle / 2 - mp.log1p(z**2) / 4


def laplace_argument(w: Any, n: Any, effect: Any) -> Any:
    """The z for which an effect's likelihood ratio at w = x/√q is E exp(2z√n·χₙ) times its tilt at 0."""
    w, n, effect = map(mp.convert, (w, n, effect))
    return effect * w / (2 * mp.sqrt(n))


def log_laplace_remainder(d: Any, n: Any, place: Any) -> Any:
    """Laplace's method leaves the factor ∫ exp(this) over d > −1, up to a constant; place = z/√(1 + z²)."""
    d, n, place = map(mp.convert, (d, n, place))
    return mp.log1p(d) * (n - 1) - n * d**2 * (place + 1) / (2 - 2 * place) - d * n - mp.log1p(-place) / 2


def mean_step_sd(kappa: Any, epsilon: Any) -> Any:
    """The standard deviation, per √β, of the posterior mean's move in one batch."""
    kappa, epsilon = map(mp.convert, (kappa, epsilon))
    return mp.sqrt(epsilon / (kappa * (epsilon + kappa)))


def stop_loss(alpha: Any, share: Any) -> Any:
    """The regret of giving this share of the items to the incumbent: r₁ in (22), at one point."""
    alpha, share = map(mp.convert, (alpha, share))
    return share * max(0, alpha)


def batch_loss(alpha: Any, share: Any) -> Any:
    """The regret of giving this share of the items to the challenger: ε·g₂ in (22), at one point."""
    alpha, share = map(mp.convert, (alpha, share))
    return share * max(0, -alpha)


def relative_loss(alpha: Any, share: Any) -> Any:
    """What a batch loses with the challenger, less what it loses with the incumbent."""
    alpha, share = map(mp.convert, (alpha, share))
    return -alpha * share


def rule_regret(alpha: Any, skip: Any, misplaced: Any) -> Any:
    """(1), from the incumbent's mean share of the items given a first batch, less 1 unless α > 0."""
    alpha, skip, misplaced = map(mp.convert, (alpha, skip, misplaced))
    return alpha * misplaced * (1 - skip) + skip * max(0, alpha)


def income_unit_squared(variance: Any, items: Any) -> Any:
    """(20): the square of the unit of x, of the risk and of the regret."""
    variance, items = map(mp.convert, (variance, items))
    return items * variance


def squares_unit(variance: Any, packet_size: Any) -> Any:
    """The unit of s."""
    variance, packet_size = map(mp.convert, (variance, packet_size))
    return packet_size * variance


def mean_unit(income: Any, items: Any) -> Any:
    """The unit of α, from that of x."""
    income, items = map(mp.convert, (income, items))
    return income / items


def pooled_mean(mean: Any, change: Any, n: Any, packets: Any) -> Any:
    """(5) for the mean of n items, when `packets` more have a mean that is higher by `change`."""
    mean, change, n, packets = map(mp.convert, (mean, change, n, packets))
    share = packets / (n + packets)
    return change * share + mean


def posterior_kappa(kappa: Any, t: Any) -> Any:
    """The posterior's kappa."""
    kappa, t = map(mp.convert, (kappa, t))
    return kappa + t


def posterior_dof(shape: Any, n: Any) -> Any:
    """Twice the posterior's shape."""
    shape, n = map(mp.convert, (shape, n))
    return n + 2 * shape


def weighted_dof(shape: Any, n: Any) -> Any:
    """Twice the shape of the posterior, once it is weighted by √β."""
    shape, n = map(mp.convert, (shape, n))
    return n + 2 * shape - 1


def prior_income(mean: Any, kappa: Any) -> Any:
    """What the prior adds to x."""
    mean, kappa = map(mp.convert, (mean, kappa))
    return kappa * mean


def prior_squares(mean: Any, kappa: Any, scale: Any) -> Any:
    """What the prior adds to q."""
    mean, kappa, scale = map(mp.convert, (mean, kappa, scale))
    return kappa * mean**2 + 2 * scale


def conjugate_ratio(mean: Any, scale: Any) -> Any:
    """The state w of a conjugate prior or posterior."""
    mean, scale = map(mp.convert, (mean, scale))
    return mean / mp.sqrt(2 * scale)


def cone_threshold(q: Any, slope: Any, x_offset: Any, q_offset: Any) -> Any:
    """The x at which a cone passes q."""
    q, slope, x_offset, q_offset = map(mp.convert, (q, slope, x_offset, q_offset))
    return slope * mp.sqrt(q + q_offset) - x_offset


def cone_slope(w: Any, kappa: Any) -> Any:
    """The slope of the cone on which a posterior with this kappa has the ratio w."""
    w, kappa = map(mp.convert, (w, kappa))
    return kappa * w / mp.sqrt(kappa * w**2 + 1)


def statistic_slope(statistic: Any, t: Any, n: Any) -> Any:
    """The slope of the cone on which the t statistic has this value."""
    statistic, t, n = map(mp.convert, (statistic, t, n))
    dof = n - 1
    return statistic * mp.sqrt(t / (dof + statistic**2))


def cone_statistic(slope: Any, t: Any, n: Any) -> Any:
    """The t statistic on a cone without offsets, whose slope is less than √t in size."""
    slope, t, n = map(mp.convert, (slope, t, n))
    return slope * mp.sqrt((n - 1) / (t - slope**2))


def root_after(q: Any, rho: Any, sd: Any) -> Any:
    """√q after a batch with z² + v² = ρ², at the standard deviation sd = √β."""
    q, rho, sd = map(mp.convert, (q, rho, sd))
    return mp.sqrt(q + rho**2 * sd**2)


def deviations_to(r: Any, q: Any, z: Any, beta: Any) -> Any:
    """The v² with which a batch of this z takes √q to r."""
    r, q, z, beta = map(mp.convert, (r, q, z, beta))
    return (r**2 - q) / beta - z**2


def polar_density(rho: Any, normal: Any, chi: Any) -> Any:
    """The density of a batch in ρ and the angle of (v, z), from those of z and v."""
    rho, normal, chi = map(mp.convert, (rho, normal, chi))
    return chi * normal * rho


def border_element(beyond: Any, normal: Any, slope: Any, sd: Any) -> Any:
    """What a unit of r along a border adds to the chance below it, from P(V > v), z's density and b′(r)."""
    beyond, normal, slope, sd = map(mp.convert, (beyond, normal, slope, sd))
    return beyond * normal * slope / sd


def pair_information(own: Any, other: Any) -> Any:
    """The information on α from these shares of the items. Times the means' difference, it is the score."""
    own, other = map(mp.convert, (own, other))
    return other * own / (other + own)


def information_gain(own: Any, other: Any, epsilon: Any) -> Any:
    """What one more batch on the arm with the share `own` adds to that, with the same level as before."""
    own, other, epsilon = map(mp.convert, (own, other, epsilon))
    return epsilon * other**2 / ((other + own) * (epsilon + other + own))


def split_loss(epsilon: Any, split: Any, gain: Any, harm: Any) -> Any:
    """The regret of a batch whose part `split` goes to the challenger. `gain` is α⁺, and `harm` α⁻."""
    epsilon, split, gain, harm = map(mp.convert, (epsilon, split, gain, harm))
    return epsilon * (gain * (1 - split) + harm * split)


def normal_mean(x: Any, t: Any, mean: Any, sd: Any) -> Any:
    """The posterior mean of α under a normal prior, given the score x and the information t."""
    x, t, mean, sd = map(mp.convert, (x, t, mean, sd))
    return (mean + x * sd**2) / (t * sd**2 + 1)


def normal_sd(t: Any, sd: Any) -> Any:
    """Its posterior standard deviation."""
    t, sd = map(mp.convert, (t, sd))
    return sd / mp.sqrt(t * sd**2 + 1)


def log_normal_tilt(x: Any, t: Any, mean: Any, sd: Any) -> Any:
    """The log likelihood ratio of that prior against α = 0."""
    x, t, mean, sd = map(mp.convert, (x, t, mean, sd))
    growth = t * sd**2
    return (mean * (2 * x - mean * t) + sd**2 * x**2) / (2 * growth + 2) - mp.log1p(growth) / 2


def rate_mean(successes: Any, plays: Any, a: Any, b: Any) -> Any:
    """The posterior mean of a rate under Beta(a, b): the chance that the next play succeeds."""
    successes, plays, a, b = map(mp.convert, (successes, plays, a, b))
    return (a + successes) / (a + b + plays)


def play_mean(chance: Any, won: Any, lost: Any) -> Any:
    """The mean of a value that is `won` with this chance, and otherwise `lost`."""
    chance, won, lost = map(mp.convert, (chance, won, lost))
    return chance * (won - lost) + lost


def lead_on_success(chance: Any, gap: Any, step: Any) -> Any:
    """`chance` times an arm's lead in mean after a success, from `gap`. step = 1/(a + b + plays + 1)."""
    chance, gap, step = map(mp.convert, (chance, gap, step))
    return chance * (gap + step * (1 - chance))


def log_rate_ratio(successes: Any, failures: Any, rate: Any, baseline: Any) -> Any:
    """The log likelihood ratio of `rate` against `baseline`."""
    successes, failures, rate, baseline = map(mp.convert, (successes, failures, rate, baseline))
    change = rate - baseline
    by_success = 2 * mp.asinh(change / (2 * mp.sqrt(baseline * rate)))
    by_failure = 2 * mp.asinh(change / (2 * mp.sqrt((1 - baseline) * (1 - rate))))
    return by_success * successes - by_failure * failures


def deviance(successes: Any, expected: Any) -> Any:
    """The successes' part of a binomial's log likelihood ratio of their own share against the true rate."""
    successes, expected = map(mp.convert, (successes, expected))
    change = successes - expected
    return successes * mp.log1p(change / expected) - change


def beta_excess(chance: Any, gap: Any, tail: Any, term: Any) -> Any:
    """E(p − p₀)⁺ under Beta(a, b), of mean `chance` = p₀ + gap. `term` is C(a + b, a)·p₀ᵃ·(1 − p₀)ᵇ."""
    chance, gap, tail, term = map(mp.convert, (chance, gap, tail, term))
    return chance * term * (1 - chance) + gap * tail
