"""What a plan with a control does to any challenger: how often it ships it, and what that loses."""

import math

import numpy as np
from attrs import frozen

from oabench._decisions.control.design import EFFECTS, ControlDesign
from oabench._decisions.control.gaussian import gaussian_endings
from oabench._decisions.control.simulation import needs_runs, simulated_endings
from oabench_backends.numerics.panels import Panels
from oabench_backends.numerics.types import Floats

PANEL = 0.8  # in asinh α, of each polynomial that stands in for the loss
SCAN_RUNS = 45_000  # at most, over all effects that are scanned for the worst
FEW_LOOKS = 5  # for which more runs are simulated


@frozen
class ControlOutlook:
    """A gain is the challenger's true advantage per item over break-even.

    Gains and losses are in the outcome's units, or in its sd if the plan knows none.
    """

    gains: tuple[float, ...]  # of a worse, an equal and a better challenger: α = −6, 0 and 6
    dropped: tuple[float, ...]  # how often each is
    shipped: tuple[float, ...]
    test_items: tuple[float, ...]  # expected, over both arms, up to the stop or the ship
    worst_loss: float  # expected, over all items, beyond what no rule can avoid
    worst_gain: float  # of the challenger that brings it


def endings(plan: ControlDesign, alpha: Floats) -> tuple[Floats, Floats]:
    cutoffs = plan.continue_above_z, plan.ship_above_z
    return gaussian_endings(np.array(plan.weights) / plan.items, cutoffs, alpha)


def outlook_of(plan: ControlDesign) -> ControlOutlook:
    """Works in units of α. The loss changes more slowly as |α| grows, so it is sampled in asinh α."""
    per_item = (plan.sd or 1.0) / math.sqrt(plan.items)
    looks = np.arange(1, len(plan.sizes))
    cutoffs = [abs(z) for z in (*plan.continue_above_z, *plan.ship_above_z) if math.isfinite(z)]
    reach = (3 + max(cutoffs)) * math.sqrt(plan.items / plan.weights[0])
    ends = np.array([-reach, reach])
    is_simulated = needs_runs(plan)
    if is_simulated:
        least, most = sorted(plan.sign * (mean - plan.even_mean) / per_item for mean in plan.true_means)
        ends = np.clip(ends, least, most)

    def chances(alpha: Floats, runs: int) -> tuple[Floats, Floats, Floats]:
        """With the avoidable loss, against a rule that ends as soon as it may, and rightly."""
        if is_simulated:
            means = plan.even_mean + plan.sign * alpha * per_item
            stopped, shipped = simulated_endings(plan, means, runs * (4 if len(looks) <= FEW_LOOKS else 1))
        else:
            stopped, shipped = endings(plan, alpha)
        served = stopped @ plan.served(looks, False) + shipped @ plan.served(looks, True)
        best = np.where(alpha > 0, plan.served(plan.ship_from, True), plan.served(1, False))
        return stopped, shipped, alpha * (best - served) / plan.items

    low, high = np.arcsinh(ends)
    panels = Panels(np.linspace(low, high, math.ceil((high - low) / PANEL) + 1), 3 if is_simulated else 6)
    loss = panels.interpolant(chances(np.sinh(panels.nodes), min(SCAN_RUNS // panels.nodes.size, 1000))[2])
    places = np.linspace(low, high, 10**4)
    # The largest of many noisy losses is too large, so the worst effect gets runs of its own.
    worst = np.sinh(places[loss(places).argmax()])
    effects = np.append(np.clip(EFFECTS, *ends) if is_simulated else EFFECTS, worst)
    stopped, shipped, losses = chances(effects, 8000)
    return ControlOutlook(
        tuple((effects[:-1] * per_item).tolist()),
        tuple(stopped[:-1].sum(axis=1).tolist()),
        tuple(shipped[:-1].sum(axis=1).tolist()),
        tuple(((stopped + shipped)[:-1] @ plan.looks).tolist()),
        float(losses[-1]) * per_item * plan.items,
        float(effects[-1]) * per_item,
    )
