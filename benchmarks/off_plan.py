"""Binary plans whose looks come off plan, against the best whole limits.

python -m benchmarks.off_plan
"""

from collections.abc import Sequence

import numpy as np

import oabench as oa
from oabench._decisions.baseline.off_plan import OffPlanLimits
from oabench._minimax.counts.limits import best_limits
from oabench._output.tables import table

SCHEDULES = ["1%,5%,25%", "10%", "5%,20%,50%", "20%,40%,60%,80%", "2%,10%", "1%,2%,5%,10%,20%,35%,50%"]
LATENESS = (0.03, 0.2)  # at most, as a share of a look's count


def excess(plan: oa.Plan, counts: Sequence[int], given: int) -> float:
    """Of the run's worst loss over the best for these counts, which keeps the first `given` limits."""
    run = OffPlanLimits(plan)
    limits = [run.limit(look, n) for look, n in enumerate(counts, start=1)]
    sizes = np.diff([0, *counts, plan.items]).tolist()
    higher = plan.better == "higher"
    own, best = (best_limits(sizes, plan.break_even, higher, fixed) for fixed in (limits, limits[:given]))
    return own.worst_loss / best.worst_loss - 1


def report(plans: int = 60, seed: int = 1) -> str:
    rng = np.random.default_rng(seed)
    found: dict[float, list[tuple[float, float]]] = {most: [] for most in LATENESS}
    for _ in range(plans):
        items = round(10 ** rng.uniform(3, 6))
        rate = 10 ** rng.uniform(np.log10(10 / items), -0.3)
        better, looks = (str(rng.choice(choices)) for choices in (["higher", "lower"], SCHEDULES))
        plan = oa.plan(items=items, looks=looks, better=better, baseline=rate, binary=True)
        for most, pairs in found.items():
            late = [round(n * rng.uniform(1, 1 + most)) for n in plan.looks]
            past = int(rng.integers(len(late)))
            so_far = [*late[: past + 1], *plan.looks[past + 1 :]]
            pairs.append((excess(plan, so_far, past), excess(plan, late, 0)))
    rows = [
        [f"{most:.0%}", name, *(f"{x:.1%}" for x in np.quantile(column, [0.5, 0.9, 1]))]
        for most, pairs in found.items()
        for name, column in zip(["what a look knows", "hindsight"], np.transpose(pairs), strict=True)
    ]
    return table(["late by up to", "against", "median", "9 in 10", "most"], rows)


if __name__ == "__main__":
    print(report())
