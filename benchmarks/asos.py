"""Plans with a control against what teams use, on the online experiments that ASOS.com published.

    python -m benchmarks.asos asos_experiments.csv

The file has running totals, in the columns experiment_id, variant_id, metric_id, time_since_start, and count,
mean and variance with _c for the control and _t for the treatment. Higher is taken to be better.
"""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from attrs import evolve

import oabench as oa
from oabench._decisions.control.planning import problem_of
from oabench._decisions.control.rivals import rivals
from oabench._decisions.sizes import sizes_at
from oabench._output.tables import table

LOOKS = 20
HORIZONS, REPLAYED = (1.05, 4, 10), 4  # all items, over those of the test
CLEAR = 3  # standard errors
TEST = 10**6  # items, where only their shares matter

Series = list[tuple[oa.Summary, oa.Summary]]  # the treatment's totals and the control's


def read(path: Path) -> list[Series]:
    """One for each experiment, treatment and metric, less the rows that lack a variance."""
    found = defaultdict(list)
    with path.open(newline="") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: float(row["time_since_start"])):
            arms = [
                [float(row[f"{key}_{arm}"] or "nan") for key in ("count", "mean", "variance")] for arm in "tc"
            ]
            if np.isfinite(arms).all():
                new, old = (oa.Summary(n, mean, math.sqrt(variance)) for n, mean, variance in arms)
                found[row["experiment_id"], row["variant_id"], row["metric_id"]].append((new, old))
    return list(found.values())


def final_z(series: Series) -> float:
    new, old = series[-1]
    return (new.mean - old.mean) / math.sqrt(new.sd**2 / new.n + old.sd**2 / old.n)


def true_effects(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Effects in standard errors, and their posterior for each z, under their likeliest distribution."""
    effects = np.arange(math.floor(z.min()), math.ceil(z.max()) + 0.1, 0.1)
    likelihood = np.exp(-0.5 * (z[:, None] - effects) ** 2)
    weights = np.ones(len(effects))
    for _ in range(5000):  # expectation-maximisation
        posterior = likelihood * weights / (likelihood @ weights)[:, None]
        weights = posterior.mean(axis=0)
    return effects[weights > 1e-9], posterior[:, weights > 1e-9]


def rules(horizon: float, alpha: np.ndarray, weights: np.ndarray) -> dict[str, oa.ControlPlan]:
    """Test & Roll is told the effects' true root mean square."""
    looks = [TEST * k // LOOKS for k in range(1, LOOKS + 1)]
    plan = oa.plan(items=round(horizon * TEST), looks=looks, better="higher", control=True)
    return {"the plan": plan, **rivals(plan, math.sqrt(weights @ alpha**2))}


def profile_of(plan: oa.ControlPlan, alpha: np.ndarray) -> oa.Profile:
    """By the solver, as a rival's cutoffs may lie anywhere."""
    problem = problem_of(plan.sizes, plan.splits, plan.ship_from)
    cutoffs = {"continue_above_z": plan.continue_above_z, "ship_above_z": plan.ship_above_z}
    return oa.profile(oa.Rule.from_cutoffs(problem, **cutoffs), alpha, tolerance=1e-4)


def mean_regrets(effects: np.ndarray, weights: np.ndarray, horizon: float) -> dict[str, float]:
    """In units of sd·√N. In units of α, the test's standard error is 2√horizon."""
    alpha = 2 * math.sqrt(horizon) * effects
    plans = rules(horizon, alpha, weights)
    found = {name: float(profile_of(plan, alpha).regret @ weights) for name, plan in plans.items()}
    plan = plans["the plan"]
    prior = oa.Atoms([(a, 1, w / weights.sum()) for a, w in zip(alpha, weights, strict=True)])
    bayes = oa.solve(evolve(problem_of(plan.sizes, plan.splits, 1), prior=prior))
    return found | {"the Bayes rule for these effects": float(bayes.risk)}


def replay(plan: oa.ControlPlan, series: Series) -> tuple[bool, float]:
    """Whether `decide` ships, and the share of all items that the challenger gets."""
    items = REPLAYED * sum(arm.n for arm in series[-1])
    scaled = evolve(plan, sizes=sizes_at(items, [n / plan.items for n in plan.looks]))
    new, old = zip(*series, strict=True)
    decision = scaled.decide(new, control=old, cumulative=True)
    ships = {"ship": True, "stop": False}[decision.action]
    return ships, (new[decision.batch - 1].n + ships * (items - decision.items)) / items


def report(experiments: list[Series]) -> str:
    z = np.array(list(map(final_z, experiments)))
    effects, posterior = true_effects(z)
    weights = posterior.mean(axis=0)
    alpha = 2 * math.sqrt(REPLAYED) * effects
    columns = {f"horizon {h:g}": mean_regrets(z, np.full(len(z), 1 / len(z)), h) for h in HORIZONS}
    columns[f"{REPLAYED}, less noise"] = mean_regrets(effects, weights, REPLAYED)
    replayed, counts = columns.setdefault(f"{REPLAYED}, replayed", {}), {}
    for name, plan in rules(REPLAYED, alpha, weights).items():
        ships, shares = np.array([replay(plan, series) for series in experiments]).T
        replayed[name] = np.mean(posterior @ np.maximum(alpha, 0) - shares * (posterior @ alpha))
        counts[name] = [f"{ships[side].sum():.0f} of {side.sum()}" for side in (z > CLEAR, z < -CLEAR)]
    rows = [
        [
            name,
            *(f"{each[name] / each['the plan']:.2f}" if name in each else "" for each in columns.values()),
            *counts.get(name, ["", ""]),
        ]
        for name in next(iter(columns.values()))
    ]
    own = ", ".join(f"{each['the plan']:.3f}" for each in columns.values())
    return "\n".join(
        [
            f"Mean regret on {len(z)} series, over the plan's, which is {own} times sd·√N:",
            table(["rule", *columns, "clear winners shipped", "clear losers shipped"], rows),
        ]
    )


if __name__ == "__main__":
    print(report(read(Path(sys.argv[1]))))
