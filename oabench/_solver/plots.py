"""Values at points of the two parameters: as a curve for each variance, or as a map if there are many."""

import numpy as np
from matplotlib.axes import Axes

from oabench._output.figures import colours
from oabench_backends.numerics.types import Floats

MOST_CURVES = 8
SYMBOLS = {"alpha": "α", "beta": "β", "second_rate": "second rate"}
MARK = "crimson"


def is_map(first: Floats, second: Floats) -> bool:
    return min(len(np.unique(first)), len(np.unique(second))) > MOST_CURVES


def draw_values(
    axes: Axes,
    names: tuple[str, str],
    first: Floats,
    second: Floats,
    values: Floats,
    label: str,
    peak: bool = True,
) -> None:
    across, down = (SYMBOLS.get(name, name) for name in names)
    x, y, values = first.ravel(), second.ravel(), values.ravel()
    if is_map(x, y):
        (columns, column), (rows, row) = np.unique(x, return_inverse=True), np.unique(y, return_inverse=True)
        if len(rows) * len(columns) <= len(values):
            grid = np.full((len(rows), len(columns)), np.nan)
            grid[row, column] = values
            axes.figure.colorbar(axes.contourf(columns, rows, grid, 14), ax=axes, label=label)
        else:
            axes.figure.colorbar(axes.scatter(x, y, c=values, s=12), ax=axes, label=label)
        axes.set(xlabel=across, ylabel=down)
        axes.grid(False)
        heights = y
    else:
        if len(np.unique(y)) > MOST_CURVES:
            x, y, across, down = y, x, down, across
        for level, colour in zip(levels := np.unique(y), colours(len(levels), ordered=True), strict=True):
            own = np.flatnonzero(y == level)[x[y == level].argsort()]
            axes.plot(
                x[own], values[own], color=colour, marker="." * (len(own) < 30), label=f"{down} = {level:.4g}"
            )
        axes.set(xlabel=across, ylabel=label, ylim=(0, None))
        heights = values
    if peak:
        at = values.argmax()
        axes.scatter(
            x[at],
            heights[at],
            110,
            MARK,
            marker="*",
            edgecolors="white",
            clip_on=False,
            zorder=4,
            label=f"largest: {values[at]:.4g}",
        )
    legend(axes)


def legend(axes: Axes) -> None:
    """Above the Axes, where it hides nothing."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1.01), ncols=3, fontsize="small")
