"""The chances of stopping at each look, for a challenger with the history's shape, or else a Gaussian one.

A rule on one statistic of Gaussian items goes to the solver. The rest are sampled: the solver would take
minutes over a rule that reads the mean and the sd apart, at effects as large as a plan has to cover.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve
from scipy.special import ndtri

from oabench._data.moments import Moments
from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.shape import Shape, even_quantiles
from oabench._problem.problem import Problem
from oabench._solver.regret import profile
from oabench._solver.rule import Rule
from oabench_backends.model.boundaries import Cone
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

TOLERANCE = 1e-3
MANY_LOOKS = 16  # with more, a quarter of the paths are taken


def continuous_chances(plan: BaselineDesign, alpha: Floats) -> Floats:
    """A row for each α."""
    if plan.shape:
        return _by_trial(plan, alpha, 1 << 15)
    if plan.kind == "gaussian":
        looks = zip(plan.safe_cutoffs, plan.looks, strict=True)
        cones = [Cone.at_t_statistic(cutoff, n / plan.items, n) for cutoff, n in looks]
        return _solved(Rule(Problem(packets=plan.sizes), 0.0, cones), alpha, 1.0)
    if plan.embedded is None:
        return _by_edges(plan, alpha)
    rule = evolve(plan.embedded.rule, skip_probability=0.0)
    if rule.continue_above_x or rule.continue_above_t:
        return _solved(rule, alpha, (plan.sd or 1.0) / plan.embedded.unit)
    return _by_trial(plan, alpha, 1 << 14)


def _solved(rule: Rule, alpha: Floats, sd: float) -> Floats:
    mean = sd * float(rule.units.mean)
    variance = sd**2 * float(rule.units.variance)
    chances = profile(rule, alpha * mean, variance, backend="auto", tolerance=TOLERANCE).stop_chance
    assert chances is not None
    return chances[:, 1:]


def _by_edges(plan: BaselineDesign, alpha: Floats) -> Floats:
    """A gain moves a path's mean and not its sd, so the default rule stops it for every α below an edge."""
    edges, stopped_by, unit = np.array(-np.inf), [], plan.sd or 1.0
    for look, (n, mean, sd) in enumerate(_paths(plan, 1 << 17), start=1):
        least_mean = plan.least_score(look, unit * sd) / unit / math.sqrt(n)
        edges = np.maximum(edges, (least_mean - mean) * math.sqrt(plan.items))
        stopped_by.append(1 - np.sort(edges).searchsorted(alpha) / len(edges))
    return np.diff(stopped_by, axis=0, prepend=0).T


def _by_trial(plan: BaselineDesign, alpha: Floats, paths: int) -> Floats:
    """A Bayes rule may stop on any set, and a multiple of the incumbent has its own sd: each α is tried."""
    unit = plan.sd or 1.0
    true_means = plan.break_even + plan.sign * alpha * unit / math.sqrt(plan.items)
    true_sds = unit * (np.maximum(true_means, 0) / plan.baseline if plan.scales else np.ones(len(alpha)))
    alive = [slice(None)] * len(alpha)
    chances = np.zeros((len(alpha), len(plan.looks)))
    for look, (n, mean, sd) in enumerate(_paths(plan, paths), start=1):
        numbers = np.arange(len(mean))
        for k, (true_mean, true_sd) in enumerate(zip(true_means, true_sds, strict=True)):
            going = numbers[alive[k]]
            stops = plan.stops(look, n, true_mean + true_sd * mean[going], true_sd * sd[going])
            alive[k] = going[~stops]
            chances[k, look - 1] = stops.sum() / len(mean)
    return chances


def _paths(plan: BaselineDesign, paths: int) -> Iterator[tuple[int, Floats, Floats]]:
    """At each look: n, and the mean and the sd that the rule sees, of items with mean 0 and sd 1."""
    so_far, packet, shape = Moments(), plan.packet_size, plan.shape
    sizes = [size // packet for size in plan.sizes[:-1]]
    paths //= 4 if len(sizes) > MANY_LOOKS else 1
    if shape and packet > 1:
        shape = Shape.of(next(shape.batches([packet], paths)).mean)
    batches = shape.batches(sizes, paths) if shape else _gaussian_batches(sizes, paths)
    mean, sd = (shape.mean, shape.sd) if shape else (0, 1)
    for _, batch in zip(tracked(sizes, "Looks"), batches, strict=True):
        so_far = so_far.pooled(batch)
        yield so_far.n * packet, (so_far.mean - mean) / sd / math.sqrt(packet), so_far.sd / sd


def _gaussian_batches(sizes: Sequence[int], paths: int) -> Iterator[Moments]:
    rng = np.random.default_rng(0)
    for size, quantiles in zip(sizes, even_quantiles(paths), strict=False):
        yield Moments(size, ndtri(quantiles) / math.sqrt(size), np.sqrt(rng.chisquare(size - 1, paths)))
