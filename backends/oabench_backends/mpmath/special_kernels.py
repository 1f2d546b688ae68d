"""Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."""

# fmt: off
# ruff: noqa: E501, RUF100

from typing import Any

from oabench_backends.mpmath.context import mp


def _half_rise(a: Any) -> Any:
    return mp.rf(a, mp.mpf(1) / 2)


def _stdtr(dof: Any, z: Any) -> Any:
    tail = mp.betainc(dof / 2, mp.mpf(1) / 2, 0, dof / (dof + z**2), regularized=True) / 2
    return tail if z < 0 else 1 - tail


def log_constant(epsilon: Any, packets: Any) -> Any:
    """log c in (24). At (t, n), it is what turns the likelihood f̃ into a density."""
    epsilon, packets = map(mp.convert, (epsilon, packets))
    return -packets * mp.log(2) / 2 - mp.log(epsilon * mp.pi) / 2 - mp.loggamma(packets / 2 - mp.mpf(1) / 2)


def mean_root_variance(squares: Any, dof: Any) -> Any:
    """E√β, for β ~ InverseGamma(dof/2, squares/2)."""
    squares, dof = map(mp.convert, (squares, dof))
    return mp.sqrt(squares / 2) / _half_rise(dof / 2 - mp.mpf(1) / 2)


def conjugate_gain(mean: Any, kappa: Any, shape: Any, scale: Any) -> Any:
    """E α⁺, under the normal-inverse-gamma prior."""
    mean, kappa, shape, scale = map(mp.convert, (mean, kappa, shape, scale))
    z = mean * mp.sqrt(kappa * shape / scale)
    root = mp.sqrt(scale) / _half_rise(shape - mp.mpf(1) / 2)
    decay = mp.exp((mp.mpf(1) / 2 - shape) * mp.log1p(z**2 / (2 * shape)))
    return decay * root / mp.sqrt(2 * kappa * mp.pi) + mean * _stdtr(2 * shape, z)


def normal_gain(mean: Any, sd: Any) -> Any:
    """E α⁺, under a normal prior."""
    mean, sd = map(mp.convert, (mean, sd))
    z = -mean / (sd * mp.sqrt(2))
    return mean * mp.erfc(z) / 2 + sd * mp.exp(-(z**2)) / mp.sqrt(2 * mp.pi)


def log_conjugate_evidence(s: Any, n: Any, t: Any, kappa: Any, shape: Any, scale: Any, squares: Any) -> Any:
    """log P̃ under the normal-inverse-gamma prior, where `squares` is twice the posterior's scale."""
    s, n, t, kappa, shape, scale, squares = map(mp.convert, (s, n, t, kappa, shape, scale, squares))
    later = n / 2 + shape
    return shape * mp.log(scale) + mp.log(s) * (n - 3) / 2 + mp.loggamma(later) - later * mp.log(squares / 2) - mp.log1p(t / kappa) / 2 - mp.loggamma(shape)
