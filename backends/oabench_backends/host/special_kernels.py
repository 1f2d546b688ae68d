"""Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."""

# fmt: off
# ruff: noqa: E501, RUF100

import numpy as np
from scipy import special

from oabench_backends.numerics.types import Array


def _half_rise(a: Array) -> Array:
    """Γ(a + ½)/Γ(a), by Stirling's series at a + 16. SciPy's `poch` loses five digits near a = 10,000."""
    steps, far = np.add.outer(a, np.arange(16.0)), a + 16
    series = np.polyval([691 / 180224, -31 / 18432, 17 / 14336, -1 / 640, 1 / 192, -1 / 8], far**-2.0)
    return np.sqrt(far) * np.exp(series / far) * np.prod(steps / (steps + 0.5), axis=-1)


def log_constant(epsilon: Array, packets: Array) -> Array:
    """log c in (24). At (t, n), it is what turns the likelihood f̃ into a density."""
    return -packets * np.log(2) / 2 - np.log(epsilon * np.pi) / 2 - special.gammaln(packets / 2 - 1 / 2)


def mean_root_variance(squares: Array, dof: Array) -> Array:
    """E√β, for β ~ InverseGamma(dof/2, squares/2)."""
    return np.sqrt(squares / 2) / _half_rise(dof / 2 - 1 / 2)


def conjugate_gain(mean: Array, kappa: Array, shape: Array, scale: Array) -> Array:
    """E α⁺, under the normal-inverse-gamma prior."""
    z = mean * np.sqrt(kappa * shape / scale)
    root = np.sqrt(scale) / _half_rise(shape - 1 / 2)
    decay = np.exp((1 / 2 - shape) * np.log1p(z**2 / (2 * shape)))
    return decay * root / np.sqrt(2 * kappa * np.pi) + mean * special.stdtr(2 * shape, z)


def normal_gain(mean: Array, sd: Array) -> Array:
    """E α⁺, under a normal prior."""
    z = -mean / (sd * np.sqrt(2))
    return mean * special.erfc(z) / 2 + sd * np.exp(-(z**2)) / np.sqrt(2 * np.pi)


def log_conjugate_evidence(s: Array, n: Array, t: Array, kappa: Array, shape: Array, scale: Array, squares: Array) -> Array:
    """log P̃ under the normal-inverse-gamma prior, where `squares` is twice the posterior's scale."""
    later = n / 2 + shape
    return shape * np.log(scale) + np.log(s) * (n - 3) / 2 + special.gammaln(later) - later * np.log(squares / 2) - np.log1p(t / kappa) / 2 - special.gammaln(shape)
