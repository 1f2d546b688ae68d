"""Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."""

# fmt: off
# ruff: noqa: E501, RUF100

import numpy as np

from oabench_backends.numerics.types import Array


def ucb1(mean: Array, weight: Array, log_n: Array) -> Array:
    """UCB1's index."""
    return mean + weight * np.sqrt(2 * log_n)


def ucb1_tuned(mean: Array, variance: Array, weight: Array, log_n: Array) -> Array:
    """UCB1-TUNED's index."""
    ceiling = variance + weight * np.sqrt(2 * log_n)
    return mean + weight * np.sqrt(log_n * np.minimum(1 / 4, ceiling))


def ucb2(mean: Array, weight: Array, log_plays: Array, log_n: Array, alpha: Array) -> Array:
    """UCB2's index between epochs, when plays = τ(r)."""
    return mean + weight * np.sqrt((alpha + 1) * (log_n + 1 - log_plays) / 2)


def ucb1_normal(mean: Array, variance: Array, plays: Array, log_n: Array) -> Array:
    """UCB1-NORMAL's index at play n + 1."""
    return mean + np.sqrt(16 * log_n * variance / (plays - 1))


def ucb1_normal_quota(n: Array) -> Array:
    """At play n, UCB1-NORMAL plays an arm with fewer plays than this."""
    return 8 * np.log(n)


def greedy_exploration(n: Array, arms: Array, c: Array, d: Array) -> Array:
    """The chance that εₙ-GREEDY picks an arm at random at play n."""
    return np.minimum(1, arms * c / (n * d**2))


def bernoulli_entropy(mean: Array) -> Array:
    """The entropy of a mean strictly between 0 and 1, for `divergence`."""
    return -mean * np.log(mean) - (1 - mean) * np.log(1 - mean)


def divergence(mean: Array, entropy: Array, log_q: Array, log_rest: Array) -> Array:
    """KL-UCB's kl(mean, q), from the entropy of the mean, log q and log(1 − q)."""
    return -entropy - log_q * mean - log_rest * (1 - mean)


def ucb1_bound(n: Array, gap: Array) -> Array:
    """Theorem 1: one worse arm's part of the bound on UCB1's regret."""
    return gap * (1 + np.pi**2 / 3) + 8 * np.log(n) / gap


def ucb2_constant(alpha: Array) -> Array:
    """c_α in Theorem 2."""
    e = np.exp(1)
    ratio = (alpha + 1) / alpha
    return ratio ** (alpha + 1) * (1 + 11 * ratio / (5 * alpha * np.log1p(alpha))) + 1 + e * ratio / alpha


def ucb2_bound(n: Array, gap: Array, alpha: Array, constant: Array) -> Array:
    """Theorem 2: one worse arm's part of the bound on UCB2's regret, given c_α."""
    return constant / gap + (alpha + 1) * (4 * alpha + 1) * (np.log(2 * n * gap**2) + 1) / (2 * gap)


def greedy_bound(n: Array, arms: Array, c: Array, d: Array) -> Array:
    """Theorem 3, as published: a bound on the chance that εₙ-GREEDY's play n is of a given worse arm."""
    e = np.exp(1)
    ratio = c / d**2
    z = (n - 1) * np.sqrt(e) / (arms * ratio)
    return 2 * ratio * np.log(z) * z ** (-ratio / 5) + ratio / n + 4 * e * z ** (-c / 2) / d**2


def ucb1_normal_bound(n: Array, gap: Array, variance: Array) -> Array:
    """Theorem 4: one worse arm's part of the bound on UCB1-NORMAL's regret."""
    return gap * (8 * np.log(n) + 1 + np.pi**2 / 2) + 256 * variance * np.log(n) / gap
