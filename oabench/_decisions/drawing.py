"""What the pictures of both kinds of plan share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from oabench._decisions.decision import Verdict
from oabench._decisions.design import Design
from oabench._output.text import printable

STOP, SHIP, PATH, NEUTRAL = "#c0392b", "#1e8449", "#1f5fa8", "0.35"


def mark_looks(axes: Axes, looks: ArrayLike, cutoffs: ArrayLike, colour: str, label: str) -> None:
    width = min(14, 300 / np.size(looks))
    axes.plot(looks, cutoffs, "_", color=colour, ms=width, mew=2.5, label=label)


def shade(axes: Axes, looks: ArrayLike, cutoffs: ArrayLike, colour: str, below: bool) -> None:
    """A rule acts at the looks only, so the region beyond its cutoffs is a bar at each."""
    low, high = axes.get_ylim()
    width = min(14, 200 / np.size(looks))
    axes.vlines(
        looks, np.clip(cutoffs, low, high), low if below else high, color=colour, alpha=0.25, lw=width
    )
    axes.set_ylim(low, high)


def lay_out_items(axes: Axes, plan: Design, looks: Sequence[float], steps: Sequence[int], end: int) -> None:
    """The axis of items so far, which runs at least to `end`."""
    first, last = min([*looks, *steps]), max([end, *looks, *steps])
    shows_all = end == plan.items  # or else only the test
    if plan.sizes[-1 if shows_all else -2] > 3 * plan.sizes[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(first / math.sqrt(2), last * 1.2)
    else:
        axes.set_xlim(0, last * 1.04)
    if len(looks) <= 6:
        axes.set_xticks([*looks, end] if shows_all else looks)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def measure(plan: Design) -> str:
    return printable(" ".join(filter(None, ["mean", plan.column, plan.per and f"per {plan.per}"])))


def finish(axes: Axes, plan: Design, decision: Verdict | None, purpose: str) -> None:
    title = f"After batch {decision.batch}: {decision.action}" if decision else purpose
    axes.set_title(f"{title} ({plan.better} is better)", loc="left")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4)


def draw_losses(axes: Axes, rows: Sequence[Mapping[str, Any]], title: str) -> None:
    """A bar for each strategy of a backtest."""
    names, losses, errors = ([row[key] for row in rows] for key in ("name", "loss", "standard_error"))
    axes.barh(names, losses, xerr=errors, color=[PATH if name == "plan" else "0.7" for name in names])
    axes.yaxis.set_inverted(True)
    axes.grid(visible=False, axis="y")
    axes.set_xlabel("expected loss over all items")
    axes.set_title(title, loc="left")
