"""Binary plans whose looks come off plan, against the best whole limits for the counts that really came.

python -m benchmarks.late_looks
"""

import numpy as np
from attrs import evolve

import oabench as oa
from oabench._minimax.counts.limits import best_limits
from oabench._output.tables import table

SCHEDULES = ["1%,5%,25%", "10%", "5%,20%,50%", "20%,40%,60%,80%", "2%,10%"]
LATENESS = (0, 0.03, 0.2)  # at most, as a share of a look's count


def excess(plan: oa.Plan, counts: list[int]) -> float:
    sizes, higher = np.diff([0, *counts, plan.items]).tolist(), plan.better == "higher"
    own, best = (
        best_limits(sizes, plan.break_even, higher, fixed) for fixed in (evolve(plan, sizes=sizes).limits, ())
    )
    return own.worst_loss / best.worst_loss - 1


def report(plans: int = 40) -> str:
    rng, found = np.random.default_rng(1), []
    for _ in range(plans):
        items = round(10 ** rng.uniform(3, 6))
        rate = 10 ** rng.uniform(np.log10(10 / items), -0.3)
        better, looks = (str(rng.choice(choices)) for choices in (["higher", "lower"], SCHEDULES))
        plan = oa.plan(items=items, looks=looks, better=better, baseline=rate, binary=True)
        late = [[round(n * rng.uniform(1, 1 + most)) for n in plan.looks] for most in LATENESS]
        found.append([excess(plan, counts) for counts in late])
    rows = zip(LATENESS, np.quantile(found, [0.5, 0.9, 1], axis=0).T, strict=True)
    return table(
        ["late by up to", "median", "9 in 10", "most"],
        [[f"{most:.0%}", *(f"{x:.1%}" for x in row)] for most, row in rows],
    )


if __name__ == "__main__":
    print(report())
