"""A plan's boundary, and the challenger's path so far."""

import numpy as np
from matplotlib.axes import Axes

from oabench._decisions.baseline.decision import Decision
from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.drawing import NEUTRAL, PATH, STOP, finish, lay_out_items, mark_looks, measure, shade


def draw(plan: BaselineDesign, decision: Decision | None, axes: Axes) -> None:
    steps = [step for step in decision.path if step.mean is not None] if decision else []
    sd = (steps[-1].sd if steps else None) or plan.sd
    # Without any sd, the axis counts in the challenger's.
    origin = 0.0 if sd else plan.break_even
    judged = {step.look: (step.items, step.threshold) for step in steps if step.look}
    looks, thresholds = np.array(
        [
            judged.get(look) or (n, plan.threshold(look, n, sd or 1) - origin)
            for look, n in enumerate(plan.looks, 1)
        ]
    ).T
    axes.axhline(plan.baseline if sd else 0, color=NEUTRAL, lw=1, label="baseline" if sd else "break-even")
    if sd and plan.break_even != plan.baseline:
        axes.axhline(plan.break_even, color=NEUTRAL, lw=1, ls="--", label="break-even")
    mark_looks(axes, looks, thresholds, STOP, f"stop {plan.worse_side}")
    items = [step.items for step in steps]
    if steps:
        means = np.array([step.mean for step in steps]) - origin
        axes.plot(items, means, "o-", color=PATH, label="challenger so far")
    axes.margins(y=0.2)
    shade(axes, looks, thresholds, STOP, below=plan.better == "higher")
    lay_out_items(axes, plan, looks, items, plan.items)
    axes.set_xlabel("items given to the challenger")
    axes.set_ylabel(measure(plan) + " minus break-even, in the challenger's sd" * (not sd))
    finish(axes, plan, decision if steps else None, "When to stop")
