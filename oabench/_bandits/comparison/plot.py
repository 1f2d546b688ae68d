"""A comparison's regrets against the effect."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from oabench._bandits.comparison.line import Line
from oabench._output.figures import colours
from oabench._output.text import printable
from oabench_backends.numerics.types import Floats

MOST_MULTIPLE = 12  # of the minimax value


def draw_curves(
    axes: Axes, alpha: Floats, value: float, entries: Sequence[Line], shown: Sequence[Line]
) -> None:
    """The first of `entries` in black, and those `shown`. A policy keeps its colour whichever they are."""
    best, most = entries[0], Counter[str]()
    for tuned in (False, True):
        most |= Counter(entry.policy for entry in entries[1:] if entry.tuned == tuned)
    names = sorted(most.elements())
    palette = list(zip(names, colours(len(names)), strict=True))
    lines = axes.plot(alpha, best.regret, color="black", linewidth=2.5, zorder=3)
    for entry in shown:
        _, colour = palette.pop([name for name, _ in palette].index(entry.policy))
        margin = 2 * entry.standard_error
        lines += axes.plot(alpha, entry.regret, "-" if entry.exact else "--", color=colour)
        axes.fill_between(alpha, entry.regret - margin, entry.regret + margin, color=colour, alpha=0.15, lw=0)
    # A far worse regret would flatten every other curve.
    top = max(entry.regret.max() for entry in (best, *shown) if math.isfinite(entry.worst_regret))
    axes.set_ylim(0, 1.08 * (np.clip(top, value, MOST_MULTIPLE * value) or top) or None)
    axes.axhline(value, color="0.25", linewidth=0.8, linestyle=":")
    finest = np.diff(alpha).min(initial=math.inf)
    if np.ptp(alpha) > 400 * finest:
        axes.set_xscale("symlog", linthresh=10.0 ** round(math.log10(10 * finest)), linscale=0.5)
        axes.xaxis.set_major_formatter("{x:g}")
    labels = [printable(entry.label) for entry in (best, *shown)]
    axes.legend(lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, fontsize="small")
