"""Raw items through `decide`, on a ramp with a drifting baseline, against the figures that the plan prints.

python -m benchmarks.raw_items [RUNS]
"""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import oabench as oa
from oabench._output.tables import table

DRIFT = 0.3  # from the first batch to the last of the test, as a share of the mean
HISTORY = 4_000_000  # items


class Outcome(NamedTuple):
    """Items have this mean halfway through the drift. `draw(rng, mean, n)` gives n with any mean."""

    better: str
    mean: float
    draw: Callable[[np.random.Generator, float, int], np.ndarray]
    sd: float | None = None  # if it does not follow the mean; otherwise the plan is given a history


def _revenue(rng: np.random.Generator, mean: float, n: int) -> np.ndarray:
    values, buyers = np.zeros(n), rng.binomial(n, 0.05)
    values[:buyers] = rng.lognormal(math.log(mean / 0.05) - 0.5, 1, buyers)
    return values


OUTCOMES = {
    "Gaussian": Outcome("higher", 10, lambda rng, mean, n: rng.normal(mean, 2, n), sd=2),
    "binary, 10%": Outcome("higher", 0.1, lambda rng, mean, n: rng.random(n) < mean),
    "errors, 0.5%": Outcome("lower", 0.005, lambda rng, mean, n: rng.random(n) < mean),
    "lognormal latency": Outcome("lower", 1, lambda rng, mean, n: rng.lognormal(math.log(mean) - 0.5, 1, n)),
    "revenue, 95% zeros": Outcome("higher", 1, _revenue),
}


def ramp(outcome: Outcome, items: int = 100_000) -> oa.ControlPlan:
    history = None if outcome.sd else outcome.draw(np.random.default_rng(1), outcome.mean, HISTORY)
    return oa.plan(
        items=items, looks="5%,10%,15%,20%,30%", split="5%,10%,25%,50%,50%", control=True,
        better=outcome.better, sd=outcome.sd, history=history,
    )  # fmt: skip


def simulate(
    plan: oa.ControlPlan, outcome: Outcome, gain: float, runs: int, drift: float = DRIFT
) -> np.ndarray:
    """A column for each run: whether it ships, the items in its test, and its avoidable loss."""
    rng, found = np.random.default_rng(0), []
    levels = outcome.mean * (1 + drift * np.linspace(-0.5, 0.5, len(plan.looks)))
    first = plan.ship_from - 1
    best = (
        plan.challenger_items[first] + plan.items - plan.looks[first]
        if gain > 0
        else plan.challenger_items[0]
    )
    for _ in range(runs):
        counts = rng.binomial(plan.sizes[:-1], plan.splits)
        batches = zip(levels, plan.sizes, counts, strict=False)
        pairs = [
            (outcome.draw(rng, level + plan.sign * gain, n), outcome.draw(rng, level, size - n))
            for level, size, n in batches
        ]
        new, old = zip(*pairs, strict=True)
        decision = plan.decide(new, control=old, cumulative=False)
        ships = decision.action == "ship"
        served = counts[: decision.batch].sum() + ships * (plan.items - decision.items)
        found.append((ships, decision.items, gain * (best - served)))
    return np.array(found, float).T


def report(runs: int) -> str:
    rows = []
    for name, outcome in OUTCOMES.items():
        plan = ramp(outcome)
        outlook = plan.outlook
        printed = zip(outlook.shipped, outlook.test_items, strict=True)
        rows.append([f"{name}: printed", *(f"{ships:.1%}; {items:,.0f}" for ships, items in printed), "1"])
        cells = [simulate(plan, outcome, gain, runs).mean(axis=1) for gain in outlook.gains]
        losses = simulate(plan, outcome, outlook.worst_gain, runs)[2] / outlook.worst_loss
        loss = f"{losses.mean():.2f} ± {losses.std() / math.sqrt(runs):.2f}"
        rows.append(["through decide", *(f"{ships:.1%}; {items:,.0f}" for ships, items, _ in cells), loss])
    return table(["shipped, and items in the test", "worse", "equal", "better", "worst loss"], rows)


if __name__ == "__main__":
    print(report(int(sys.argv[1]) if sys.argv[1:] else 4000))
