"""A rule's boundaries as a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import TickedStroke
from matplotlib.ticker import MaxNLocator

from oabench._output.figures import colours
from oabench._solver.rule.actions import Actions
from oabench._solver.rule.table import by_batch, likely_squares, likely_variances
from oabench_backends.model.boundaries import Threshold
from oabench_backends.model.counts import Choices
from oabench_backends.model.two_arms import Switches
from oabench_backends.numerics.types import Flags, Floats

MOST_IN_A_LEGEND, MOST_CURVES = 12, 60
POINTS = 400
REACH = 3.5  # standard deviations of x


def draw_rule(axes: Axes, rule: Actions) -> None:
    if by_batch(rule) or not rule.boundaries:
        _by_batch(axes, rule)
        return
    stages = np.unique(np.linspace(1, len(rule.boundaries), MOST_CURVES).round().astype(int)).tolist()
    match rule.boundaries[0]:
        case Switches():
            _switches(axes, rule, stages[1:])
        case Choices():
            _choices(axes, rule)
        case _:
            _in_the_plane(axes, rule, stages)


def _by_batch(axes: Axes, rule: Actions) -> None:
    columns, batches = by_batch(rule), np.arange(1, rule.problem.batches)
    if "ship_above_z" in columns:
        unit = "z"
        curves = {"stop at or below": columns["continue_above_z"], "ship above": columns["ship_above_z"]}
    else:
        name = next(iter(columns), "continue_above_x")
        income = "total income x" if rule.problem.outcome == "gaussian" else "successes"
        unit = "t statistic" if name == "continue_above_t" else income
        curves = {"go on above": columns.get(name, ())}
    for label, values in curves.items():
        axes.plot(
            batches,
            np.where(np.isfinite(values), values, np.nan),
            marker="o" * (len(batches) < 40),
            ms=4,
            label=label,
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="batches done", ylabel=unit)
    axes.legend()


def _in_the_plane(axes: Axes, rule: Actions, stages: Sequence[int]) -> None:
    """Each stage's boundary, where its states are likely."""
    sds = np.sqrt(likely_variances(rule)[1] * rule.problem.schedule.information)
    reach = REACH * float(rule.units.income) * sds
    for k, colour in zip(stages, shades := colours(len(stages), ordered=True), strict=True):
        squares = likely_squares(rule, k, POINTS)
        if isinstance(rule.boundaries[k - 1], Threshold):
            x = np.clip(rule.threshold(k, squares), -2 * reach[k], 2 * reach[k])
            s = rule.deviations(k, x, squares)
            is_shown = (s >= 0) & (np.abs(x) < reach[k])
            axes.plot(np.where(is_shown, x, np.nan), s, color=colour, label=str(k))
            if k == stages[-1] or len(stages) <= MOST_IN_A_LEGEND:
                _tick(axes, np.column_stack([x, s]), is_shown, colour)
            axes.set_title("The rule goes on where the ticks point", fontsize="medium")
        else:
            x = np.linspace(-reach[k], reach[k], POINTS)
            axes.contour(x, squares, 1.0 * rule.continues(k, x, squares[:, None]), [0.5], colors=[colour])
    axes.set(xlabel="total income x", ylabel="squared deviations s", ylim=(0, None))
    _key(axes, stages, shades)


def _tick(axes: Axes, points: Floats, is_shown: Flags, colour: Any) -> None:
    """As q rises along a curve, the states that go on are to its right."""
    ticks = TickedStroke(angle=-90, length=0.25, spacing=12, linewidth=0.7)
    for piece in np.split(np.arange(len(points)), np.flatnonzero(np.diff(is_shown)) + 1):
        if len(piece) > 1 and is_shown[piece[0]]:
            axes.add_artist(PathPatch(Path(points[piece]), fill=False, color=colour, path_effects=[ticks]))


def _switches(axes: Axes, rule: Actions, stages: Sequence[int]) -> None:
    for k, colour in zip(stages, shades := colours(len(stages), ordered=True), strict=True):
        switches = rule.boundaries[k - 1]
        assert isinstance(switches, Switches)
        x: Floats = float(rule.units.income) * np.where(np.isfinite(switches.x), switches.x, np.nan)
        axes.plot(
            np.arange(1, k),
            x,
            color=colour,
            marker="o" * (len(stages) <= MOST_IN_A_LEGEND),
            ms=3,
            label=str(k),
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="batches of the first arm", ylabel="score x")
    axes.set_title("The first arm is next above each curve", fontsize="medium")
    _key(axes, stages, shades)


def _choices(axes: Axes, rule: Actions) -> None:
    """Half way through, for a few ways to have shared the plays."""
    k = (len(rule.boundaries) + 1) // 2 + 1
    shares = sorted({min(max(round(k * part), 1), k - 1) for part in (0.1, 0.3, 0.5, 0.7, 0.9)})
    drawn = shares if k <= len(rule.boundaries) else []  # two plays leave no choice after one of each arm
    for plays, colour in zip(drawn, colours(len(shares), ordered=True), strict=False):
        first = np.arange(plays + 1)
        second = np.arange(k - plays + 1)
        refusals = (1 - rule.chance_of_first(first[:, None], plays, second, k - plays)).sum(axis=0)
        axes.plot(
            second / (k - plays), (refusals - 0.5) / plays, color=colour, label=f"{plays} and {k - plays}"
        )
    axes.set(xlabel="the second arm's share of successes", ylabel="the first arm's", xlim=(0, 1), ylim=(0, 1))
    axes.set_title("The first arm is next above each curve", fontsize="medium")
    if axes.lines:
        axes.legend(title="plays so far")


def _key(axes: Axes, stages: Sequence[int], shades: list[Any]) -> None:
    if len(stages) > MOST_IN_A_LEGEND:
        scale = ScalarMappable(Normalize(stages[0], stages[-1]), ListedColormap(shades))
        axes.figure.colorbar(scale, ax=axes, label="after batch")
    elif stages:
        handles = [Line2D([], [], color=shade) for shade in shades]
        axes.legend(
            handles, list(map(str, stages)), title="after batch", loc="center left", bbox_to_anchor=(1, 0.5)
        )
