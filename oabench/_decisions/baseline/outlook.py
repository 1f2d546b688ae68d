"""What a plan does to challengers of every quality: how often it drops them, and what that loses."""

import math

import numpy as np
from attrs import frozen
from scipy.special import ndtri

from oabench._decisions.baseline.continuous import continuous_chances
from oabench._decisions.baseline.design import BaselineDesign
from oabench_backends.numerics.panels import Panels
from oabench_backends.numerics.types import Floats

EFFECTS = (-3.0, 0.0, 3.0)
ERROR_QUANTILES = 2000


@frozen
class Outlook:
    """A gain is the challenger's true advantage per item over break-even.

    Gains and losses are in the outcome's units, or in the challenger's sd if the plan knows no sd.
    """

    gains: tuple[float, ...]  # of a worse, an equal and a better challenger: α = −3, 0 and 3
    dropped: tuple[float, ...]  # how often each is
    worst_loss: float  # expected, over all items, beyond the first batch's cost
    worst_gain: float  # of the challenger that brings it


def _chances(plan: BaselineDesign, alpha: Floats) -> Floats:
    if plan.kind != "binary":
        return continuous_chances(plan, alpha)
    from oabench._decisions.baseline.counts import binary_chances  # which is slow to import

    return binary_chances(plan, alpha)


def outlook_of(plan: BaselineDesign) -> Outlook:
    """Works in units of α. Chances change more slowly as |α| grows, so they are sampled in asinh α."""
    per_item = (plan.sd or 1.0) / math.sqrt(plan.items)
    errors = np.zeros(1)
    if plan.history_rows:
        quantiles = (np.arange(ERROR_QUANTILES) + 0.5) / ERROR_QUANTILES
        errors = math.sqrt(plan.items / plan.history_rows) * ndtri(quantiles)
    reach = 10 * (2 + max(map(abs, plan.cutoffs), default=4)) * math.sqrt(plan.items / plan.sizes[0])
    possible = sorted(plan.sign * (mean - plan.break_even) / per_item for mean in plan.true_means)

    def spaced(reach: float, step: float) -> Floats:
        low, high = np.arcsinh(np.clip(possible, -reach, reach)).tolist()
        return np.linspace(low, high, math.ceil((high - low) / step) + 1)

    # A history with many equal items makes the chances jump, and a polynomial would overshoot there.
    panels = Panels(spaced(reach, 0.03), 1) if plan.shape else Panels(spaced(reach, 0.8), 6)

    def averaged(values: Floats, alpha: Floats) -> Floats:
        result: Floats = panels.interpolant(values)(np.arcsinh(alpha[:, None] + errors)).mean(axis=1)
        return result

    chances = _chances(plan, np.sinh(panels.nodes))
    withheld = chances @ (1 - np.array(plan.looks) / plan.items)  # the share of the items
    avoidable = 1 - plan.sizes[0] / plan.items

    def loss(alpha: Floats) -> Floats:
        return alpha * (averaged(withheld, alpha) - avoidable * (alpha < 0))

    places = spaced(reach + 2 * errors[-1], 0.05)
    best = int(loss(np.sinh(places)).argmax())
    near = np.sinh(np.linspace(places[max(best - 1, 0)], places[: best + 2][-1], 21))
    losses = loss(near)
    unbounded = best in (0, len(places) - 1) and math.isinf(possible[0])
    effects = np.clip(EFFECTS, possible[0], possible[1])
    return Outlook(
        tuple((effects * per_item).tolist()),
        tuple(np.clip(averaged(chances.sum(axis=1), effects), 0, 1).tolist()),
        math.inf if unbounded else float(losses.max()) * per_item * plan.items,
        float(near[losses.argmax()]) * per_item,
    )
