"""A policy's regret on two Bernoulli arms by simulation: at given rates, under a prior, and at its worst."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import special

from oabench_backends.numerics.types import Floats

Sampler: TypeAlias = Callable[[Floats, Sequence[int]], Floats]
"""`sample(rates, seed)` is the regret of each of `BLOCK` runs, for each row of two rates."""

BLOCK = 64
MOST_BLOCKS = 2**14  # at a time
GAPS, LEVELS = 32, 17  # of the grid that the worst rates are sought on
LEAST_GAP = 0.25  # over √plays; no smaller one can cost as much as some larger one must
THINNING = 3  # a round of the race keeps one pair in so many


def regret_at(sample: Sampler, rates: Floats, runs: int, seed: Sequence[int]) -> tuple[Floats, Floats]:
    """The mean regret at each pair of rates, and its standard error."""
    blocks = -(-runs // BLOCK)
    owners = np.repeat(np.arange(len(rates)), blocks)
    sums = np.zeros((2, len(rates)))
    for start in range(0, len(owners), MOST_BLOCKS):
        own = owners[start : start + MOST_BLOCKS]
        regrets = sample(rates[own], (*seed, start))
        sums += [np.bincount(own, (regrets**power).mean(axis=1), len(rates)) for power in (1, 2)]
    mean, square = sums / blocks
    return mean, np.sqrt(np.maximum(square - mean**2, 0) / (blocks * BLOCK - 1))


def bayes_risk(sample: Sampler, shapes: Floats, runs: int, seed: Sequence[int]) -> tuple[float, float]:
    """Under Beta(*shapes[j]) on arm j. Each of many equally likely cells gives two draws."""
    side = math.ceil(math.sqrt(runs / BLOCK / 2))
    cells = np.tile(np.indices((side, side)).reshape(2, -1).T, (2, 1))
    levels = (cells + np.random.default_rng(seed).random(cells.shape)) / side
    rates = np.asarray(special.betaincinv(shapes[:, 0], shapes[:, 1], levels), float)
    first, second = regret_at(sample, rates, BLOCK, seed)[0].reshape(2, -1)
    return float((first + second).mean() / 2), float(np.linalg.norm(first - second) / (2 * side**2))


def grid(plays: int, span: tuple[float, float], symmetric: bool) -> Floats:
    """Pairs of rates within `span`: gaps in a geometric series, and levels that crowd to the ends."""
    low, high = span
    share = np.sin(np.linspace(0, math.pi / 2, LEVELS)) ** 2
    gaps = (high - low) * np.geomspace(LEAST_GAP / math.sqrt(plays), 1, GAPS)[:, None]
    worse = low + (high - low - gaps) * share
    pairs = np.unique(np.stack([np.minimum(worse + gaps, high), worse], axis=-1).reshape(-1, 2), axis=0)
    return pairs if symmetric else np.vstack([pairs, pairs[:, ::-1]])


def race(
    sample: Sampler, rates: Floats, runs: int, seed: Sequence[int], places: int = 1
) -> tuple[Floats, float]:
    """The `places` pairs of most regret, and about the most. Each round gives the leaders more runs."""
    totals, used = np.zeros(len(rates)), 0
    while len(rates) > places or not used:
        each = BLOCK * math.ceil(runs / BLOCK / len(rates))
        totals += each * regret_at(sample, rates, each, (*seed, len(rates)))[0]
        used += each
        leaders = np.argsort(-totals)[: max(places, len(rates) // THINNING)]
        rates, totals = rates[leaders], totals[leaders]
    return rates, float(totals[0] / used)


def with_nearby_gaps(rates: Floats, span: tuple[float, float]) -> Floats:
    """Each pair, and others about its midpoint that fill in the grid's gaps."""
    middle = rates.mean(axis=1, keepdims=True)
    factors = np.exp(np.linspace(-0.2, 0.2, 7))[:, None, None]
    near: Floats = np.clip(middle + factors * (rates - middle), *span).reshape(-1, 2)
    return near
