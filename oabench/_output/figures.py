"""The canvas that every plot is drawn on."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from oabench._output.files import PathLike, check_figure_name, replacing
from oabench._output.text import printable

STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "text.parse_math": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


def styled() -> AbstractContextManager[Any]:
    """Within it, dollar signs in labels stay text."""
    return rc_context(STYLE)


def colours(count: int, ordered: bool = False) -> list[Any]:
    """All different. Those of `ordered` curves run from dark to light, which also shows in grey."""
    if count <= colormaps["tab10"].N and not ordered:
        return list(colormaps["tab10"](np.arange(count)))
    table = colormaps["viridis" if ordered else "turbo"](np.linspace(0, 0.9, 230))
    places = np.linspace(0, len(table) - 1, count)
    return list(np.transpose([np.interp(places, np.arange(len(table)), part) for part in table.T]))


@contextmanager
def figure(path: PathLike, width: float = 7.0, height: float = 4.5) -> Iterator[Figure]:
    """A figure that is saved to `path` on leaving."""
    check_figure_name(path)
    with styled():
        canvas = Figure(figsize=(width, height), layout="constrained")
        saved = io.BytesIO()
        yield canvas
        for text in canvas.findobj(Text):
            text.set_text(printable(text.get_text()))
        # Matplotlib hides a failed write behind an error of its own.
        canvas.savefig(saved, format=Path(path).suffix[1:].lower(), dpi=140)
    with replacing(path) as draft:
        draft.write_bytes(saved.getvalue())
