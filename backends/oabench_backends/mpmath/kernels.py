"""Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."""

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


def mean_step_sd(kappa: Any, epsilon: Any) -> Any:
    """The standard deviation, per √β, of the posterior mean's move in one batch."""
    kappa, epsilon = map(mp.convert, (kappa, epsilon))
    return mp.sqrt(epsilon / (kappa * (epsilon + kappa)))
