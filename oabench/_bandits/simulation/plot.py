"""The share of best-arm plays and the regret, against the number of plays."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from oabench._errors import InputError
from oabench._output.figures import colours, figure
from oabench._output.files import PathLike
from oabench._output.text import counted, printable


def plot_simulations(runs: Sequence[Any], path: PathLike, bounds: bool = True) -> None:
    """Draws the best arm's share and the regret of simulations on the same arms, side by side.

    Args:
        runs: The results of `simulate`. For their regrets alone, call each one's `plot(ax)`.
        path: A PNG, SVG or PDF file.
        bounds: Whether to draw the theorems' bounds, where they say something.

    >>> import oabench as oa
    >>> oa.plot_simulations([oa.simulate([0.9, 0.6], name, 100) for name in ("ucb1", "kl-ucb")], "both.png")
    """
    if not (isinstance(runs, Sequence) and runs):
        raise InputError("runs must list the simulations to draw, such as [simulate(...)].")
    with figure(path, width=11) as canvas:
        left, right = canvas.subplots(1, 2)
        for run in runs:
            colour = draw_regret(right, run, bounds)
            _draw_band(left, run.plays, 100 * run.best_share, 100 * run.best_share_error, color=colour)
        left.set(ylim=(0, 101), ylabel="plays of the best arm (%)")
        canvas.suptitle(f"{_describe(runs[0])}; {counted(runs[0].runs, 'run')}, ± 2 standard errors")


def draw_regret(axes: Axes, run: Any, bounds: bool = True) -> Any:
    """Gives its colour, which no earlier curve on `axes` has."""
    colour, label = _unused_colour(axes), printable(run.policy)
    _draw_band(axes, run.plays, run.mean_regret, run.standard_error, color=colour, label=label)
    if bounds and run.bound and run.bound.of == "mean_regret":
        telling = np.where(run.bound.vacuous, np.nan, run.bound.values)
        if np.isfinite(telling).any():
            label = f"Theorem {run.bound.theorem}'s bound on {label}"
            axes.plot(run.plays, telling, ".--", color=_unused_colour(axes), label=label)
    axes.set_ylabel("mean regret")
    axes.set_ylim(0, 1.05 * axes.dataLim.ymax or 1)
    # Named in full, as Matplotlib would drop a label that begins with an underscore.
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    axes.legend(lines, [str(line.get_label()) for line in lines], loc="upper left")
    return colour


def _draw_band(axes: Axes, plays: Any, mean: Any, error: Any, **style: Any) -> None:
    axes.plot(plays, mean, marker=".", markersize=4, **style)
    axes.fill_between(plays, mean - 2 * error, mean + 2 * error, color=style["color"], alpha=0.15, lw=0)
    axes.set(xscale="log", xlabel="plays")
    axes.xaxis.set_major_formatter("{x:,.7g}")
    axes.tick_params(which="minor", labelbottom=False)


def _unused_colour(axes: Axes) -> Any:
    used = {to_hex(line.get_color()) for line in axes.lines}
    offered = (colour for size in (10, 13, 25, 49, 230) for colour in colours(size))
    return next((colour for colour in offered if to_hex(colour) not in used), "black")


def _describe(run: Any) -> str:
    kind = "Gaussian" if run.sds else "Bernoulli"
    groups = [(mean, len(list(same))) for mean, same in groupby(run.arms)]
    if len(groups) > 8:
        return f"{len(run.arms):,} {kind} arms"
    return f"{kind} arms " + ", ".join(f"{mean:g}" + f" × {times}" * (times > 1) for mean, times in groups)
