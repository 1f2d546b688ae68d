"""What a comparison found, in the problem's units."""

import os
from typing import TYPE_CHECKING, Any

from attrs import asdict, frozen

from oabench._bandits.comparison.line import Line
from oabench._output.results import Result, Target, drawn
from oabench._output.tables import table
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TITLES = "As usually set", "Tuned to this problem"
KEY = "Solid: exact. Dashed: simulated, ± 2 standard errors. Dotted: the minimax value."


@frozen(eq=False, kw_only=True)
class Entry(Line):
    """`multiple` is the worst regret in Θ over the minimax value, and `regret` runs over `alpha`."""

    worst_alpha: float
    worst_beta: float


@frozen(eq=False, repr=False)
class Comparison(Result):
    """`entries` has the minimax rule first, then the rest from best to worst, from `runs` runs and a `seed`.

    Curves run over `alpha`, at `beta`, the largest variance; in `usual_units` these are means and a variance.
    Every regret, like the `minimax_value`, is the problem's `criterion`: less the first batch's cost if
    avoidable, and per √β if `scale_free`.

    >>> import oabench as oa
    >>> problem = oa.Problem(batches=4, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=1))
    >>> [row["policy"] for row in oa.compare(problem, rivals=["greedy"]).rows()]
    ['minimax', 'greedy']
    """

    minimax_value: float
    criterion: str
    scale_free: bool
    usual_units: bool
    runs: int
    seed: int
    alpha: Floats
    beta: float
    entries: tuple[Entry, ...]

    @property
    def measure(self) -> str:
        """What the regrets are, in words."""
        return "avoidable " * (self.criterion == "avoidable") + "regret" + " per √β" * self.scale_free

    @property
    def names(self) -> tuple[str, str]:
        """Of `alpha` and `beta`, in the problem's units."""
        return ("mean", "variance") if self.usual_units else ("alpha", "beta")

    def __repr__(self) -> str:
        header = ["policy", "setting", f"worst {self.measure}", "error", "× minimax", f"at {self.names[0]}"]
        rows = (
            [
                *entry._heading,
                f"{entry.worst_regret:.4g}",
                "exact" if entry.exact else f"{entry.worst_error:.2g}",
                f"{entry.multiple:.2f}",
                f"{entry.worst_alpha:.3g}",
                f"{entry.worst_beta:.3g}",
            ]
            for entry in self.entries
        )
        return table([*header, self.names[1]], rows)

    def rows(self) -> list[dict[str, Any]]:
        """A flat record for each entry, as for a data frame."""
        return [asdict(entry, filter=lambda own, _: bool(own.repr)) for entry in self.entries]

    def plot(self, ax: Target = None, tuned: bool = True) -> "Axes":
        """Draws the regret against α on the Axes `ax`, or on new ones, and returns them.

        Each policy is at its best setting if `tuned`, and otherwise at its usual one. A PNG, SVG or PDF file
        in place of `ax` gets both, side by side.
        """
        usual, best = ([entry for entry in self.entries[1:] if entry.tuned == own] for own in (False, True))
        if not (isinstance(ax, str | os.PathLike) and best):
            tunable = {entry.policy for entry in best}
            shown = best + [entry for entry in usual if entry.policy not in tunable] if tuned else usual
            return drawn(lambda axes: self._draw(axes, shown), ax)
        from oabench._output.figures import figure

        with figure(ax, width=12, height=6) as canvas:
            panels: list[Axes] = [canvas.add_subplot(1, 2, number) for number in (1, 2)]
            for axes, shown, title in zip(panels, (usual, best), TITLES, strict=True):
                self._draw(axes, shown)
                axes.set_title(title)
            canvas.suptitle(KEY, size=10)
        return panels[tuned]

    def _draw(self, axes: "Axes", shown: list[Entry]) -> None:
        from oabench._bandits.comparison.plot import draw_curves

        draw_curves(axes, self.alpha, self.minimax_value, self.entries, shown)
        axes.set(xlabel="{}, at {} = {:g}".format(*self.names, self.beta), ylabel=self.measure)
