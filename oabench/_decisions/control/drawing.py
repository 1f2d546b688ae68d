"""A plan's two boundaries, and the path of z between them."""

import numpy as np
from matplotlib.axes import Axes

from oabench._decisions.control.decision import ControlDecision
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.drawing import (
    NEUTRAL,
    PATH,
    SHIP,
    STOP,
    finish,
    lay_out_items,
    mark_looks,
    measure,
    shade,
)

MOST_Z = 8  # beyond which a path would squeeze the boundaries together


def draw(plan: ControlDesign, decision: ControlDecision | None, axes: Axes) -> None:
    steps = [step for step in decision.path if step.z is not None] if decision else []
    taken = {step.look: step.items for step in steps}
    looks = np.array([taken.get(look, n) for look, n in enumerate(plan.looks, start=1)])
    items = [step.items for step in steps]
    z = np.array([step.z for step in steps], float)
    ships = looks[plan.ship_from - 1 :], plan.ship_above_z[plan.ship_from - 1 :]
    axes.axhline(0, color=NEUTRAL, lw=1, label="break-even")
    mark_looks(axes, *ships, SHIP, "ship above")
    mark_looks(axes, looks, plan.continue_above_z, STOP, "stop below")
    if steps:
        shown = np.clip(z, -MOST_Z, MOST_Z)
        axes.plot(items, shown, "o-", color=PATH, ms=min(6, 200 / len(steps)), label="challenger so far")
        if z[-1] != shown[-1]:
            axes.annotate(
                f"z = {z[-1]:.3g}", (items[-1], shown[-1]), (-8, 0), textcoords="offset points", ha="right"
            )
    axes.update_datalim([(looks[0], -2), (looks[0], 2)])
    axes.margins(y=0.15)
    shade(axes, *ships, SHIP, below=False)
    shade(axes, looks, plan.continue_above_z, STOP, below=True)
    lay_out_items(axes, plan, looks.tolist(), items, plan.looks[-1])
    axes.set_xlabel("items of both arms")
    axes.set_ylabel(f"z: gain in {measure(plan)}, in standard errors")
    finish(axes, plan, decision if steps else None, "When to stop or ship")
