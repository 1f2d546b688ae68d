"""A game's criterion over its set of parameters, with the worst prior."""

import numpy as np
from matplotlib.axes import Axes

from oabench._problem.priors import Atoms
from oabench._solver.plots import draw_values, is_map, legend
from oabench._solver.profile import shown_ranges
from oabench._solver.regret import profile
from oabench._solver.rule import Rule

EFFECTS, VARIANCES = 201, 16
BEYOND_ATOMS = 1.5  # how far unbounded effects are shown
TOLERANCE = 1e-4  # that the eye cannot see


def draw_game(axes: Axes, rule: Rule, worst_prior: Atoms) -> None:
    problem, units = rule.problem, rule.units
    atoms = np.array(worst_prior.atoms, dtype=float)
    (low, high), (least, most) = shown_ranges(rule)
    even = float(problem.baseline or 0)
    if not (problem.ranges and problem.ranges.to_dict().keys() - {"beta", "variance"}):
        ends = [low, high, *(even + BEYOND_ATOMS * (atoms[:, 0] - even))]
        low, high = np.clip([min(ends), max(ends)], *((0, 1) if even else (-np.inf, np.inf))).tolist()
    first = np.union1d(np.linspace(low, high, EFFECTS), [*atoms[:, 0], min(max(even, low), high)])
    second = np.unique(np.linspace(least, most, VARIANCES))
    found = profile(rule, first, None if problem.baseline else second[:, None], tolerance=TOLERANCE)
    values, avoidable = found.regret, problem.criterion == "avoidable"
    if avoidable:
        effects = problem.schedule.effects(found.alpha, found.beta) / float(units.mean)
        values = values - problem.schedule.unavoidable(effects) * float(units.income)
    draw_values(axes, found.names, found.alpha, found.beta, values, "avoidable " * avoidable + "regret")
    heights = (
        atoms[:, 1]
        if is_map(first, second)
        else values.reshape(-1, len(first))[-1, first.searchsorted(atoms[:, 0])]
    )
    axes.scatter(
        atoms[:, 0],
        heights,
        30 + 400 * atoms[:, -1],
        "none",
        edgecolors="black",
        clip_on=False,
        zorder=3,
        label="worst prior, by weight",
    )
    legend(axes)
