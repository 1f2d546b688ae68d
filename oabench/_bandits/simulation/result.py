"""What a simulation found."""

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from oabench._bandits.simulation.bounds import Bound
from oabench._output.results import Picture
from oabench._output.tables import table
from oabench._output.text import counted, printable
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@frozen(eq=False, repr=False)
class Simulation(Picture):
    """The `runs` runs of a `policy` from one `seed`, on `arms` with those means and `sds`.

    Arrays run over the checkpoints in `plays`. The regret of a run is Σ Δⱼ·nⱼ, in the units of the rewards.
    It has a `mean_regret`, a `standard_error`, and `regret_quantiles` by their level. So has the share of the
    plays that went to a best arm: `best_share`, `best_share_error` and `best_share_quantiles`.

    `worse_arm_chance` is the chance that the checkpoint's own play was of a given worse arm, averaged over
    those arms. `arm_plays` is each arm's mean number of plays at the horizon. `bound` is a theorem's, if one
    applies. `batches` is their number, or None if every play was chosen. `plot` draws the regret.

    >>> import oabench as oa
    >>> [row["plays"] for row in oa.simulate([0.9, 0.6], "ucb1", plays=10).rows()]
    [1, 2, 5, 10]
    """

    policy: str
    arms: tuple[float, ...]
    sds: tuple[float, ...] | None
    runs: int
    seed: int
    plays: NDArray[np.int64]
    mean_regret: Floats
    standard_error: Floats
    regret_quantiles: dict[float, Floats]
    best_share: Floats
    best_share_error: Floats
    best_share_quantiles: dict[float, Floats]
    worse_arm_chance: Floats
    arm_plays: Floats
    bound: Bound | None
    batches: int | None

    def __repr__(self) -> str:
        return (
            f"Simulation({self.policy}: regret {self.mean_regret[-1]:.6g} ± {self.standard_error[-1]:.2g}, "
            f"best share {self.best_share[-1]:.4f} at {counted(int(self.plays[-1]), 'play')}; "
            f"runs={self.runs}, seed={self.seed})"
        )

    def __str__(self) -> str:
        title = f"{printable(self.policy)}: {counted(self.runs, 'run')}, seed {self.seed}"
        if self.batches:
            title += f", in {counted(self.batches, 'batch')}"
        if self.bound:
            title += f"; the bound is Theorem {self.bound.theorem}'s, on {self.bound.of}"
        return f"{title}\n{table(self._header(), map(self._cells, range(len(self.plays))))}"

    def rows(self) -> list[dict[str, Any]]:
        """A flat record for each checkpoint, as for a data frame. What does not apply is None."""
        columns: dict[str, NDArray[Any]] = {
            "plays": self.plays,
            "mean_regret": self.mean_regret,
            "standard_error": self.standard_error,
            **{f"regret_q{100 * level:g}": values for level, values in self.regret_quantiles.items()},
            "best_share": self.best_share,
            "best_share_error": self.best_share_error,
            **{f"best_share_q{100 * level:g}": values for level, values in self.best_share_quantiles.items()},
            "worse_arm_chance": self.worse_arm_chance,
        }
        return [
            {"policy": self.policy, "runs": self.runs, "seed": self.seed}
            | {key: None if np.isnan(values[at]) else values[at].item() for key, values in columns.items()}
            | dict(zip(("bound", "bound_of", "vacuous"), self._bound_at(at), strict=True))
            for at in range(len(self.plays))
        ]

    def _draw(self, axes: "Axes") -> None:
        from oabench._bandits.simulation.plot import draw_regret

        draw_regret(axes, self)

    def _bound_at(self, at: int) -> tuple[float, str, bool] | tuple[None, None, None]:
        if not self.bound or np.isnan(self.bound.values[at]):
            return None, None, None
        return float(self.bound.values[at]), self.bound.of, bool(self.bound.vacuous[at])

    def _header(self) -> list[str]:
        levels = [f"{100 * level:g}%" for level in self.regret_quantiles]
        return ["plays", "regret", "s.e.", *levels, "best share", "s.e.", "bound"]

    def _cells(self, at: int) -> list[str]:
        value, of, vacuous = self._bound_at(at)
        bound = "-" if value is None else f"{value:.6g}" + " (vacuous)" * bool(vacuous)
        if of == "worse_arm_chance":
            bound += f" as published; simulated chance {self.worse_arm_chance[at]:.3g}"
        return [
            f"{self.plays[at]:,}",
            f"{self.mean_regret[at]:.6g}",
            f"{self.standard_error[at]:.3g}",
            *(f"{values[at]:.6g}" for values in self.regret_quantiles.values()),
            f"{self.best_share[at]:.4f}",
            f"{self.best_share_error[at]:.2g}",
            bound,
        ]
