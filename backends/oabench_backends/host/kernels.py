"""Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."""

# fmt: off
# ruff: noqa: E501, RUF100

import numpy as np

from oabench_backends.numerics.types import Array


def deviation_step(x: Array, t: Array, y: Array, epsilon: Array) -> Array:
    """δ in (25): what a batch adds to s, besides u."""
    return (epsilon * x - t * y) ** 2 / (epsilon * t * (epsilon + t))


def log_kernel(s: Array, u: Array, delta: Array, n: Array, packets: Array) -> Array:
    """log(h/c) in (24), for a batch of `packets` packets after n of them."""
    over_s = np.log1p((delta + u) / s)
    over_u = np.log1p((delta + s) / u)
    return over_s * (3 - n) / 2 + over_u * (3 - packets) / 2 - 3 * np.log(delta + s + u) / 2


def log_income_likelihood(x: Array, t: Array, alpha: Array, beta: Array) -> Array:
    """The log of the factor of f̃ in (23) that depends on x."""
    return -((x - alpha * t) ** 2) / (2 * beta * t)


def log_deviations_likelihood(s: Array, n: Array, beta: Array) -> Array:
    """The log of the rest of f̃ in (23)."""
    return (n - 3) * np.log(s / beta) / 2 - 3 * np.log(beta) / 2 - s / (2 * beta)


def add_cell(total: Array, low_weight: Array, low: Array, high_weight: Array, high: Array) -> Array:
    """One more term of the sum over y in (22), where s + δ falls between two nodes."""
    return high * high_weight + low * low_weight + total


def sum_of_squares(x: Array, s: Array, t: Array) -> Array:
    """q, from the squared deviations s."""
    return s + x**2 / t


def deviations(x: Array, q: Array, t: Array) -> Array:
    """s, from the sum of squares q."""
    return q - x**2 / t


def square_step(y: Array, epsilon: Array) -> Array:
    """What a batch adds to q, besides u: (25) in terms of q."""
    return y**2 / epsilon


def log_tilt(x: Array, t: Array, alpha: Array, beta: Array) -> Array:
    """The log likelihood ratio of α against 0."""
    slope = alpha / beta
    return slope * (x - alpha * t / 2)


def log_scale_ratio(q: Array, n: Array, beta: Array, reference: Array) -> Array:
    """The log likelihood ratio of β against `reference`, at α = 0."""
    change = beta - reference
    product = beta * reference
    rate = change / (2 * product)
    return q * rate - n * np.asinh(change / (2 * np.sqrt(product)))


def log_normal_step(y: Array, epsilon: Array, beta: Array) -> Array:
    """The log density of a batch's income y, at α = 0."""
    variance = beta * epsilon
    rate = -1 / (2 * variance)
    return rate * y**2 - np.log(2 * np.pi * variance) / 2


def log_root_density(v: Array, dof: Array, beta: Array) -> Array:
    """The log density of v = √u > 0, where u ~ β·χ²(dof), up to a constant that depends on dof alone."""
    w = v / np.sqrt(beta * dof)
    return (dof - 1) * np.log(w) - dof * (w + 1) * (w - 1) / 2 - np.log(beta) / 2


def ratio_step(w: Array, sd: Array, eta: Array) -> Array:
    """The step of location/√(sum of squares), when the sum of squares grows by the factor cosh²η."""
    return (sd * np.sinh(eta) + w) / np.cosh(eta)


def log_angle_density(eta: Array, dof: Array, extra: Array) -> Array:
    """The log density of η > 0, where sinh²η = χ²(extra)/χ²(dof), up to a constant."""
    rise = np.sinh(eta) ** 2
    return (1 - extra) * np.log1p(1 / rise) / 2 - dof * np.log1p(rise) / 2


def log_laplace_tilt(z: Array, n: Array) -> Array:
    """log E exp(2z√n·χₙ) by Laplace's method in log χₙ, less its value at z = 0."""
    angle = np.asinh(z)
    return n * (angle + z * np.exp(angle)) - angle / 2 - np.log1p(z**2) / 4


def laplace_argument(w: Array, n: Array, effect: Array) -> Array:
    """The z for which an effect's likelihood ratio at w = x/√q is E exp(2z√n·χₙ) times its tilt at 0."""
    return effect * w / (2 * np.sqrt(n))


def log_laplace_remainder(d: Array, n: Array, place: Array) -> Array:
    """Laplace's method leaves the factor ∫ exp(this) over d > −1, up to a constant; place = z/√(1 + z²)."""
    return np.log1p(d) * (n - 1) - n * d**2 * (place + 1) / (2 - 2 * place) - d * n - np.log1p(-place) / 2


def mean_step_sd(kappa: Array, epsilon: Array) -> Array:
    """The standard deviation, per √β, of the posterior mean's move in one batch."""
    return np.sqrt(epsilon / (kappa * (epsilon + kappa)))


def stop_loss(alpha: Array, share: Array) -> Array:
    """The regret of giving this share of the items to the incumbent: r₁ in (22), at one point."""
    return share * np.maximum(0, alpha)


def batch_loss(alpha: Array, share: Array) -> Array:
    """The regret of giving this share of the items to the challenger: ε·g₂ in (22), at one point."""
    return share * np.maximum(0, -alpha)


def relative_loss(alpha: Array, share: Array) -> Array:
    """What a batch loses with the challenger, less what it loses with the incumbent."""
    return -alpha * share


def rule_regret(alpha: Array, skip: Array, misplaced: Array) -> Array:
    """(1), from the incumbent's mean share of the items given a first batch, less 1 unless α > 0."""
    return alpha * misplaced * (1 - skip) + skip * np.maximum(0, alpha)


def income_unit_squared(variance: Array, items: Array) -> Array:
    """(20): the square of the unit of x, of the risk and of the regret."""
    return items * variance


def squares_unit(variance: Array, packet_size: Array) -> Array:
    """The unit of s."""
    return packet_size * variance


def mean_unit(income: Array, items: Array) -> Array:
    """The unit of α, from that of x."""
    return income / items


def pooled_mean(mean: Array, change: Array, n: Array, packets: Array) -> Array:
    """(5) for the mean of n items, when `packets` more have a mean that is higher by `change`."""
    share = packets / (n + packets)
    return change * share + mean


def posterior_kappa(kappa: Array, t: Array) -> Array:
    """The posterior's kappa."""
    return kappa + t


def posterior_dof(shape: Array, n: Array) -> Array:
    """Twice the posterior's shape."""
    return n + 2 * shape


def weighted_dof(shape: Array, n: Array) -> Array:
    """Twice the shape of the posterior, once it is weighted by √β."""
    return n + 2 * shape - 1


def prior_income(mean: Array, kappa: Array) -> Array:
    """What the prior adds to x."""
    return kappa * mean


def prior_squares(mean: Array, kappa: Array, scale: Array) -> Array:
    """What the prior adds to q."""
    return kappa * mean**2 + 2 * scale


def conjugate_ratio(mean: Array, scale: Array) -> Array:
    """The state w of a conjugate prior or posterior."""
    return mean / np.sqrt(2 * scale)


def cone_threshold(q: Array, slope: Array, x_offset: Array, q_offset: Array) -> Array:
    """The x at which a cone passes q."""
    return slope * np.sqrt(q + q_offset) - x_offset


def cone_slope(w: Array, kappa: Array) -> Array:
    """The slope of the cone on which a posterior with this kappa has the ratio w."""
    return kappa * w / np.sqrt(kappa * w**2 + 1)


def statistic_slope(statistic: Array, t: Array, n: Array) -> Array:
    """The slope of the cone on which the t statistic has this value."""
    dof = n - 1
    return statistic * np.sqrt(t / (dof + statistic**2))


def cone_statistic(slope: Array, t: Array, n: Array) -> Array:
    """The t statistic on a cone without offsets, whose slope is less than √t in size."""
    return slope * np.sqrt((n - 1) / (t - slope**2))


def root_after(q: Array, rho: Array, sd: Array) -> Array:
    """√q after a batch with z² + v² = ρ², at the standard deviation sd = √β."""
    return np.sqrt(q + rho**2 * sd**2)


def deviations_to(r: Array, q: Array, z: Array, beta: Array) -> Array:
    """The v² with which a batch of this z takes √q to r."""
    return (r**2 - q) / beta - z**2


def polar_density(rho: Array, normal: Array, chi: Array) -> Array:
    """The density of a batch in ρ and the angle of (v, z), from those of z and v."""
    return chi * normal * rho


def border_element(beyond: Array, normal: Array, slope: Array, sd: Array) -> Array:
    """What a unit of r along a border adds to the chance below it, from P(V > v), z's density and b′(r)."""
    return beyond * normal * slope / sd


def pair_information(own: Array, other: Array) -> Array:
    """The information on α from these shares of the items. Times the means' difference, it is the score."""
    return other * own / (other + own)


def information_gain(own: Array, other: Array, epsilon: Array) -> Array:
    """What one more batch on the arm with the share `own` adds to that, with the same level as before."""
    return epsilon * other**2 / ((other + own) * (epsilon + other + own))


def split_loss(epsilon: Array, split: Array, gain: Array, harm: Array) -> Array:
    """The regret of a batch whose part `split` goes to the challenger. `gain` is α⁺, and `harm` α⁻."""
    return epsilon * (gain * (1 - split) + harm * split)


def normal_mean(x: Array, t: Array, mean: Array, sd: Array) -> Array:
    """The posterior mean of α under a normal prior, given the score x and the information t."""
    return (mean + x * sd**2) / (t * sd**2 + 1)


def normal_sd(t: Array, sd: Array) -> Array:
    """Its posterior standard deviation."""
    return sd / np.sqrt(t * sd**2 + 1)


def log_normal_tilt(x: Array, t: Array, mean: Array, sd: Array) -> Array:
    """The log likelihood ratio of that prior against α = 0."""
    growth = t * sd**2
    return (mean * (2 * x - mean * t) + sd**2 * x**2) / (2 * growth + 2) - np.log1p(growth) / 2


def rate_mean(successes: Array, plays: Array, a: Array, b: Array) -> Array:
    """The posterior mean of a rate under Beta(a, b): the chance that the next play succeeds."""
    return (a + successes) / (a + b + plays)


def play_mean(chance: Array, won: Array, lost: Array) -> Array:
    """The mean of a value that is `won` with this chance, and otherwise `lost`."""
    return chance * (won - lost) + lost


def lead_on_success(chance: Array, gap: Array, step: Array) -> Array:
    """`chance` times an arm's lead in mean after a success, from `gap`. step = 1/(a + b + plays + 1)."""
    return chance * (gap + step * (1 - chance))


def log_rate_ratio(successes: Array, failures: Array, rate: Array, baseline: Array) -> Array:
    """The log likelihood ratio of `rate` against `baseline`."""
    change = rate - baseline
    by_success = 2 * np.asinh(change / (2 * np.sqrt(baseline * rate)))
    by_failure = 2 * np.asinh(change / (2 * np.sqrt((1 - baseline) * (1 - rate))))
    return by_success * successes - by_failure * failures


def deviance(successes: Array, expected: Array) -> Array:
    """The successes' part of a binomial's log likelihood ratio of their own share against the true rate."""
    change = successes - expected
    return successes * np.log1p(change / expected) - change


def beta_excess(chance: Array, gap: Array, tail: Array, term: Array) -> Array:
    """E(p − p₀)⁺ under Beta(a, b), of mean `chance` = p₀ + gap. `term` is C(a + b, a)·p₀ᵃ·(1 − p₀)ᵇ."""
    return chance * term * (1 - chance) + gap * tail
