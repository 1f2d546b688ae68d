"""Each heuristic, adapted to one known arm, to batches and to unbounded rewards.

The known arm's index is its mean, 0. Rewards in [0, 1] have an sd of at most 1/2, so a policy made for them
sees rewards divided by twice the sd.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from oabench._bandits.comparison.batched import Chooser, Seen
from oabench._bandits.comparison.rivals import Rival, rounded
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule
from oabench.policies import UCB2, Index
from oabench_backends.host import bandit_kernels as formulas
from oabench_backends.model.boundaries import Cone, Level
from oabench_backends.numerics.types import Array

SCALES = np.geomspace(1 / 64, 4, 63)
UCB2_ALPHA = UCB2().alpha


def heuristics(problem: Problem) -> list[Rival]:
    def scaled(name: str, chooser: Callable[[float, Seen], Array]) -> Rival:
        return Rival(name, lambda scale: partial(chooser, scale), "scale", 1, rounded(SCALES))

    batches, first = problem.batches, problem.sizes[0]
    levels = rounded(special.ndtr(np.linspace(1, -3, 63)))
    return [
        Rival.fixed("greedy", lambda: Rule(problem, 0, [Level(0)] * (batches - 1))),
        Rival("explore-then-commit", partial(_commit, problem), "batches", None, range(1, max(2, batches))),
        Rival("t-test", partial(_futility, problem), "level", 0.05, levels),
        Rival("epsilon-greedy", lambda c: partial(_epsilon_greedy, c), "c/d²", None, rounded(first * SCALES)),
        scaled("ucb1", _ucb1),
        scaled("ucb1-tuned", _ucb1_tuned),
        scaled("ucb2", _ucb2),
        scaled("ucb1-normal", _ucb1_normal),
        # Between Gaussians kl is the squared gap over 2σ², which halves UCB1's bonus. Tuned, they are one.
        Rival.fixed("kl-ucb", lambda: partial(_ucb1, 1 / 2)),
        scaled("thompson", _thompson),
    ]


def index_chooser(policy: Index) -> Chooser:
    """A user's index sees what the built-in ones for [0, 1] do."""
    from oabench._play.user_index import on_arrays

    index = on_arrays(policy.function, policy.opening)

    def chooser(seen: Seen) -> Array:
        unit = 2 * seen.sd
        return index(seen.mean / unit, seen.variance / unit**2, seen.plays, seen.n) > 0

    return chooser


def _commit(problem: Problem, explored: float) -> Rule:
    return Rule(problem, 0, [Level(0 if k == explored else -math.inf) for k in range(1, problem.batches)])


def _futility(problem: Problem, level: float) -> Rule:
    """Stops when a one-sided t test finds the challenger worse, which takes two packets."""
    looks = zip(problem.schedule.elapsed[1:], problem.schedule.used[1:], strict=True)
    bars = ((float(special.stdtrit(n - 1, level)) if n > 1 else -math.inf, t, n) for t, n in looks)
    return Rule(problem, 0, [Cone.at_t_statistic(*bar) for bar in bars])


def _epsilon_greedy(c: float, seen: Seen) -> Array:
    """The known arm needs no exploring, so K = 1."""
    return (seen.mean > 0) | (seen.uniform() < formulas.greedy_exploration(seen.n + 1, 1, c, 1))


def _ucb1(scale: float, seen: Seen) -> Array:
    return formulas.ucb1(seen.mean, 2 * scale * seen.sd * seen.weight, seen.log_n) > 0


def _ucb1_tuned(scale: float, seen: Seen) -> Array:
    bonus = formulas.ucb1_tuned(0, seen.variance / (2 * seen.sd) ** 2, seen.weight, seen.log_n)
    return seen.mean + 2 * scale * seen.sd * bonus > 0


def _ucb2(scale: float, seen: Seen) -> Array:
    """The batches are its epochs."""
    weight = 2 * scale * seen.sd * seen.weight
    return formulas.ucb2(seen.mean, weight, np.log(seen.plays), seen.log_n, UCB2_ALPHA) > 0


def _ucb1_normal(scale: float, seen: Seen) -> Array:
    """The scale acts as if on √(ln n), so on the forced plays too."""
    index = formulas.ucb1_normal(seen.mean, seen.variance, np.maximum(seen.plays, 2), scale**2 * seen.log_n)
    return (index > 0) | (seen.plays < max(2, scale**2 * float(formulas.ucb1_normal_quota(seen.n + 1))))


def _thompson(scale: float, seen: Seen) -> Array:
    # Box and Muller's normal draw, or Bailey's (1994) Student t: each point has its own degrees of freedom.
    square = -2 * np.log1p(-seen.uniform())
    angle = np.pi * seen.uniform()
    if seen.largest_sd is None:
        square = (seen.plays - 1) * np.expm1(square / (seen.plays - 1))
    return seen.mean + scale * seen.sd * seen.weight * (np.sqrt(square) * np.cos(angle)) > 0
