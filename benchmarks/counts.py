"""Bernoulli arms: risks, regrets, games, limits and indices."""

from functools import partial
from typing import Any

import numpy as np

import oabench as oa
from benchmarks.case import Case
from oabench._minimax.counts.limits import best_limits

UNIFORM = oa.Beta(1, 1)
UNLIKE = UNIFORM, oa.Beta(2, 3)
RATES = np.linspace(0, 1, 41)


def two_arms(plays: int, prior: Any = UNIFORM) -> oa.Solution:
    keys = {"outcome": "bernoulli", "incumbent": "unknown", "backend": "numba"}
    return oa.solve(oa.Problem(batches=plays, packets=1, prior=prior, **keys))


def one_arm(baseline: float, **keys: Any) -> oa.Problem:
    return oa.Problem(outcome="bernoulli", baseline=baseline, **keys)


def regrets(first: Any, second: Any) -> object:
    return oa.regret(oa.load_rule("rule.json"), first, second, backend="numba")


def save_rule() -> None:
    two_arms(400).rule.save("rule.json")


def index(name: str, discount: float, size: int) -> Case:
    counts = {"successes": np.arange(size)[:, None], "failures": np.arange(size)}
    return Case(name, partial(oa.index, prior=UNIFORM, discount=discount, backend="numba", **counts))


CASES = [
    Case("two arms, 400 plays", partial(two_arms, 400), 0.37),
    Case("two arms, 400 plays, unlike priors", partial(two_arms, 400, UNLIKE), 0.37),
    Case("two arms, 600 plays", partial(two_arms, 600), 1.8),
    Case("two arms, 600 plays, unlike priors", partial(two_arms, 600, UNLIKE), 1.8),
    Case("two arms, 1,000 plays", partial(two_arms, 1000), megabytes=1000),
    Case("two arms, 1,000 plays, unlike priors", partial(two_arms, 1000, UNLIKE), megabytes=1000),
    Case("two arms, 400 plays, one regret", partial(regrets, 0.55, 0.45), prepare=save_rule),
    Case("two arms, 400 plays, 41 × 41 regrets", partial(regrets, RATES, RATES[:, None]), prepare=save_rule),
    Case(
        "one arm, 1,000 plays", partial(oa.solve, one_arm(0.1, batches=1000, packets=1, prior=oa.Beta(2, 18)))
    ),
    Case(
        "one arm, 10 batches of 10⁶",
        partial(oa.solve, one_arm(0.5, batches=10, packets=10**6, prior=UNIFORM)),
    ),
    Case(
        "a game, 10 batches of 10⁶",
        partial(oa.minimax, one_arm(0.02, batches=10, packets=10**6, criterion="avoidable")),
    ),
    Case("a game, 100 plays", partial(oa.minimax, one_arm(0.5, batches=100, packets=1))),
    Case("limits, 3 looks at 20,000 items", partial(best_limits, [200, 800, 4000, 15_000], 0.001, False)),
    Case("limits, 200 looks at 10¹⁰ items", partial(best_limits, [5 * 10**7] * 200, 0.3, False)),
    Case("limits, 200 looks at 10 events", partial(best_limits, [500] * 200, 1e-4, False)),
    index("an index at 0.99", 0.99, 1),
    index("50 × 50 indices at 0.9", 0.9, 50),
    index("50 × 50 indices at 0.99", 0.99, 50),
    Case("index --prior", ("index", "--prior", "1,1", "--discount", "0.9")),
]
