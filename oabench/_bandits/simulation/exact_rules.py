"""The solver's rules as policies. A play is an item, and a rule is asked only through its public methods.

Each model is a generator of the part of each batch that each run gives to the second arm.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator, SeedSequence
from numpy.typing import NDArray

from oabench._bandits.simulation.tallies import Tallies
from oabench._checks import listed, whole
from oabench._errors import InputError
from oabench._output.text import counted
from oabench._play.arms import Arms
from oabench._solver.rule import Rule
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import progress

Parts: TypeAlias = Iterator[NDArray[Any]]
RUNS_AT_ONCE = 2**15


def batch_sizes(rule: Rule) -> list[int]:
    return [packets * rule.problem.packet_size for packets in rule.problem.sizes]


def checked_sizes(rule: Rule, arms: Arms, plays: object, batches: object) -> list[int]:
    """The rule's batches, if the other arguments of `simulate` agree with it."""
    problem, sizes = rule.problem, batch_sizes(rule)
    if plays is not None and (asked := whole("plays", plays, 1)) != problem.items:
        raise InputError(f"This rule is for {counted(problem.items, 'play')}, not {asked:,}. Drop plays.")
    if (listed(batches) or batches) not in (None, sizes, problem.batches):
        raise InputError("A rule has its own batches. Drop batches.")
    if len(arms.means) != 2:
        order = "" if problem.incumbent == "unknown" else ": the incumbent, then the challenger"
        raise InputError(f"A rule plays two arms{order}. arms lists {len(arms.means):,}.")
    if arms.gaussian != (problem.outcome == "gaussian"):
        remedy = "Drop sds" if arms.gaussian else "Give sds too"
        raise InputError(f"This rule is for {problem.outcome.title()} outcomes. {remedy}.")
    return sizes


def play_rule(
    rule: Rule, arms: Arms, checkpoints: NDArray[np.int64], runs: int, seed: int | Sequence[int]
) -> Tallies:
    """`arms.means` may have a row for each run."""
    sizes, means = batch_sizes(rule), np.broadcast_to(arms.means, (runs, 2))
    model = MODELS[rule.problem.incumbent, rule.problem.outcome]
    starts = range(0, runs, RUNS_AT_ONCE)
    regret, best_plays = np.empty((2, len(checkpoints), runs))
    mistakes, second_plays = np.zeros(len(checkpoints)), 0.0
    with progress(lambda: "rule", len(starts) * len(sizes)) as report:
        for block, start in enumerate(starts):
            own = slice(start, start + RUNS_AT_ONCE)
            rng = np.random.default_rng(SeedSequence(seed, spawn_key=[block]))
            lead = means[own, 1] - means[own, 0]
            second, n, point = np.zeros(len(lead)), 0, 0
            parts = model(rule, means[own].T, arms.sds, rng)
            for k, (size, part) in enumerate(zip(sizes, parts, strict=False)):
                while point < len(checkpoints) and (plays := int(checkpoints[point])) <= n + size:
                    worse = _to_worse(lead, second + part * (plays - n), plays)
                    regret[point, own] = abs(lead) * worse
                    best_plays[point, own] = plays - worse
                    mistakes[point] += _to_worse(lead, part, 1).sum()
                    point += 1
                second, n = second + part * size, n + size
                report(block * len(sizes) + k)
            second_plays += second.sum()
    return Tallies(regret, best_plays, mistakes, np.array([runs * float(n) - second_plays, second_plays]))


def _to_worse(lead: Floats, second: Floats, plays: int) -> Floats:
    return np.where(lead > 0, plays - second, second * (lead < 0))


def _income_unit(rule: Rule) -> float:
    """A rule in invariant units takes the largest variance of an item to be 1."""
    return 1.0 if rule.largest_variance else math.sqrt(rule.problem.items)


def _known_gaussian(rule: Rule, means: Floats, sds: Floats, rng: Generator) -> Parts:
    """The incumbent's mean is known, and is taken off the challenger's rewards."""
    runs, size = means.shape[1], rule.problem.packet_size
    effect = size * (means[1] - means[0])
    sd = sds[1] * math.sqrt(size)
    going = np.greater_equal(rng.random(runs), rule.skip_probability)
    (noise, squares), used = np.zeros((2, runs)), 0
    for k, packets in enumerate(rule.problem.sizes, start=1):
        yield going
        step = sd * rng.standard_normal(runs) / math.sqrt(packets) - noise
        squares += 2 * sd**2 * rng.standard_gamma((packets - 1) / 2, runs)
        squares += step**2 * (used * packets / (used + packets))
        used += packets
        noise += step * (packets / used)
        x = used * (effect + noise) / _income_unit(rule)
        s = squares if rule.largest_variance else squares / size
        going = going & (rng.random(runs) < rule.continues(k, x, s))


def _concurrent(rule: Rule, means: Floats, sds: Floats, rng: Generator) -> Parts:
    runs, problem = means.shape[1], rule.problem
    going, shipped = np.ones(runs, bool), np.zeros(runs, bool)
    score = np.zeros(runs)
    splits = np.broadcast_to(np.array(problem.split, float), problem.batches - 1)
    for k, (size, split) in enumerate(zip(batch_sizes(rule), splits, strict=False), start=1):
        yield np.where(going, split, shipped)
        spread = math.sqrt((sds[0] ** 2 / (1 - split) + sds[1] ** 2 / split) / size)
        difference = means[1] - means[0] + spread * rng.standard_normal(runs)
        score += size * split * (1 - split) * difference / _income_unit(rule)
        shipped |= going & rule.ships(k, score)
        going &= rule.continues(k, score, 0)
    yield shipped


def _two_gaussian(rule: Rule, means: Floats, sds: Floats, rng: Generator) -> Parts:
    runs, size = means.shape[1], batch_sizes(rule)[0]
    counts, noise = np.zeros((2, 2, runs))
    first = np.ones(runs, bool)
    for k in range(1, rule.problem.batches + 1):
        yield ~first
        played = np.stack([first, ~first])
        counts += played
        noise += played * (sds[:, None] / math.sqrt(size) * rng.standard_normal(runs))
        errors = noise / np.maximum(counts, 1)
        score = size * (means[0] - means[1] + errors[0] - errors[1]) * counts[0] * counts[1] / k
        first = rule.plays_first(k, counts[0], score / _income_unit(rule))


def _known_rate(rule: Rule, rates: Floats, _: Floats, rng: Generator) -> Parts:
    runs = rates.shape[1]
    going = np.greater_equal(rng.random(runs), rule.skip_probability)
    successes = np.zeros(runs)
    for k, size in enumerate(rule.problem.sizes, start=1):
        yield going
        successes += rng.binomial(size, rates[1])
        going = going & (rng.random(runs) < rule.continues(k, successes, 0))


def _two_rates(rule: Rule, rates: Floats, _: Floats, rng: Generator) -> Parts:
    runs = rates.shape[1]
    wins, plays, other_wins = np.zeros((3, runs), int)
    for n in range(rule.problem.batches):
        coin, luck = rng.random((2, runs))
        first = coin < rule.chance_of_first(wins, plays, other_wins, n - plays)
        yield ~first
        plays += first
        wins += first & (luck < rates[0])
        other_wins += ~first & (luck < rates[1])


MODELS: dict[tuple[str, str], Callable[[Rule, Floats, Floats, Generator], Parts]] = {
    ("known", "gaussian"): _known_gaussian,
    ("concurrent", "gaussian"): _concurrent,
    ("unknown", "gaussian"): _two_gaussian,
    ("known", "bernoulli"): _known_rate,
    ("unknown", "bernoulli"): _two_rates,
}
