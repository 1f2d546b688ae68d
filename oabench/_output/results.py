"""What every result can do: show itself in a notebook as its command prints it, and perhaps as a picture."""

import os
from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING, Any, TypeAlias

from oabench._output.files import PathLike

if TYPE_CHECKING:  # Matplotlib is slow to import
    from matplotlib.axes import Axes

Target: TypeAlias = "Axes | PathLike | None"


class Result:
    """A subclass defines `__str__`."""

    __slots__ = ()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


class Picture(Result):
    """A subclass also defines `_draw`."""

    __slots__ = ()

    def _draw(self, axes: "Axes") -> None:
        raise NotImplementedError

    def plot(self, ax: Target = None) -> "Axes":
        """Draws on the Axes `ax`, on new ones, or to the PNG, SVG or PDF file of that name. Returns the Axes.

        >>> import oabench as oa
        >>> oa.Rule.from_cutoffs(oa.Problem(batches=3, packets=5), [-1, 0]).plot("rule.svg").get_xlabel()
        'batches done'
        """
        return drawn(self._draw, ax)


def drawn(draw: "Callable[[Axes], None]", target: Target) -> "Axes":
    from oabench._output.figures import figure, styled

    if isinstance(target, str | os.PathLike):
        with figure(target) as canvas:
            draw(axes := canvas.subplots())
        return axes
    with styled():
        if target is None:
            from matplotlib import pyplot

            target = pyplot.subplots(layout="constrained")[1]
        draw(target)
    return target
