"""What a plan with a control does to any challenger: how often it ships it, and what that loses."""

import math

import numpy as np
from attrs import frozen

from oabench._decisions.control.design import EFFECTS, ControlDesign
from oabench._decisions.control.planning import problem_of
from oabench._decisions.control.simulation import needs_runs, simulated_endings
from oabench._decisions.games import backend_for
from oabench._solver.profile import Profile
from oabench._solver.regret import profile
from oabench._solver.rule import Rule
from oabench_backends.numerics.types import Floats

TOLERANCE = 1e-4
STEP = 0.15  # in asinh α, between the effects that are scanned for the worst; twice that if simulated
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


def profile_of(plan: ControlDesign, alpha: Floats) -> Profile:
    problem = problem_of(plan.sizes, plan.splits, plan.ship_from)
    rule = Rule.from_cutoffs(problem, continue_above_z=plan.continue_above_z, ship_above_z=plan.ship_above_z)
    return profile(rule, alpha, backend=backend_for(problem), tolerance=TOLERANCE)


def endings(found: Profile) -> tuple[Floats, Floats]:
    """The chances of stopping and of shipping, with a column for each look."""
    assert found.stop_chance is not None
    assert found.ship_chance is not None
    return found.stop_chance[..., 1:], found.ship_chance[..., 1:]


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
            stopped, shipped = endings(profile_of(plan, alpha))
        served = stopped @ plan.served(looks, False) + shipped @ plan.served(looks, True)
        best = np.where(alpha > 0, plan.served(plan.ship_from, True), plan.served(1, False))
        return stopped, shipped, alpha * (best - served) / plan.items

    low, high = np.arcsinh(ends)
    places = np.linspace(low, high, math.ceil((high - low) / STEP / (1 + is_simulated)) + 1)
    # The largest of many noisy losses is too large, so the worst effect gets runs of its own.
    worst = np.sinh(_highest(places, chances(np.sinh(places), 1000)[2]))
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


def _highest(places: Floats, losses: Floats) -> float:
    """The place of the maximum, by a parabola in the log of the loss around each local one."""
    logs = np.log(np.maximum(losses, 1e-3 * losses.max() + 1e-300))
    before = np.append(logs[0], logs[:-1])
    here = logs
    after = np.append(logs[1:], logs[-1])
    is_peak = (here > before) & (here > after)
    moves = np.where(is_peak, (after - before) / 2, 0) / np.where(is_peak, 2 * here - before - after, 1)
    best = (here + moves * (after - before) / 4).argmax()
    return float(places[best] + moves[best] * (places[1] - places[0]))
