"""How early a look may come, so that feeding a plan by the day costs little.

A late look hands a worse challenger items for nothing, which is dear if the first batch is a large share of
all. An early look knows less, but spares those items, and that pays for a more lenient cutoff.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from oabench._decisions.baseline.design import LOWEST_CUTOFF, BaselineDesign
from oabench._decisions.design import WIDEST_SLACK
from oabench._decisions.games import baseline_problem
from oabench._solver.regret import regret
from oabench._solver.rule import Rule

ENOUGH = 1.03  # times the worst loss on plan, with looks at their earliest or their latest
EFFECTS = np.sinh(np.linspace(-4, 4, 81))


def daily_slack(plan: BaselineDesign) -> dict[str, Any]:
    """The least slack that is enough for days of a fifth of the first batch, or else the best."""
    day = int(WIDEST_SLACK * plan.sizes[0])
    enough = ENOUGH * _worst_loss(plan, plan.looks)

    def loss(trial: BaselineDesign) -> float:
        return max(_worst_loss(trial, counts) for counts in _extremes(trial, day))

    best, least = plan, loss(plan)
    for quarters in (2, 3, 4):
        if least <= enough:
            break
        trial = _balanced(evolve(plan, slack=day * quarters // 4))
        if (found := loss(trial)) < least:
            best, least = trial, found
    return {"slack": best.slack, "leniency": best.leniency}


def _balanced(plan: BaselineDesign) -> BaselineDesign:
    """For short days, which make every look early. Halving steps find the least loss, as it has one dip."""
    for step in (4, 2, 1, 0.5, 0.25, 0.125):
        trials = (evolve(plan, leniency=max(plan.leniency + side * step, 0)) for side in (0, 1, -1))
        plan = min(trials, key=lambda trial: _worst_loss(trial, trial.due))
    return plan


def _extremes(plan: BaselineDesign, day: int) -> set[tuple[int, ...]]:
    """Counts at the looks, where the first, the second and the rest each come at once or a day later."""
    numbers, found = np.arange(len(plan.due)), set()
    for delays in ((0, 0, 0), (day, day, day), (day, 0, 0), (day, 0, day)):
        counts = plan.due + np.take(delays, numbers, mode="clip")
        rising = np.minimum(np.maximum.accumulate(counts - numbers), plan.items - len(numbers)) + numbers
        found.add(tuple(rising.tolist()))
    return found


def _worst_loss(plan: BaselineDesign, counts: Sequence[int]) -> float:
    """Of Gaussian items with looks at these counts, beyond what the planned first batch costs."""
    cutoffs = {n: plan.cutoff(look, n) for look, n in enumerate(counts, start=1)}
    if counts[0] > plan.due[0]:  # the day before it ended just short, and was checked for harm
        cutoffs = {plan.due[0] - 1: LOWEST_CUTOFF} | cutoffs
    problem = baseline_problem(np.diff([0, *cutoffs, plan.items]).tolist())
    regrets = regret(
        Rule.from_cutoffs(problem, list(cutoffs.values())), EFFECTS, 1, backend="numpy", tolerance=1e-3
    )
    return float((regrets + np.minimum(EFFECTS, 0) * plan.sizes[0] / plan.items).max())
