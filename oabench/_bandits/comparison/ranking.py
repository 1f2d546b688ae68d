"""What a comparison on two Bernoulli arms found, in successes."""

from typing import TYPE_CHECKING, Any

from attrs import frozen

from oabench._bandits.comparison.line import Line
from oabench._output.results import Picture
from oabench._output.tables import table
from oabench._output.text import counted, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@frozen(eq=False, kw_only=True)
class Standing(Line):
    """`multiple` is the Bayes risk over the optimum's, and `regret` runs over the ranking's `rates`."""

    bayes_risk: float
    bayes_error: float
    worst_rates: tuple[float, ...]


@frozen(eq=False, repr=False)
class Ranking(Picture):
    """`entries` has the Bayes rule for so many `plays` first, then the rest by Bayes risk, in successes.

    `runs`, `seed` and `rates` are those given to `compare`. `plot` sets the risk against the worst regret.

    >>> import oabench as oa
    >>> model = {"outcome": "bernoulli", "incumbent": "unknown", "prior": oa.Beta(1, 1)}
    >>> problem = oa.Problem(batches=9, packets=1, **model)
    >>> [row["policy"] for row in oa.compare(problem, rivals=["ucb1"]).rows()]
    ['optimum', 'ucb1']
    """

    plays: int
    runs: int
    seed: int
    rates: tuple[tuple[float, ...], ...]
    entries: tuple[Standing, ...]

    def __repr__(self) -> str:
        header = ["policy", "setting", "Bayes risk", "× optimum", "worst regret", "at rates"]
        rows = (
            [
                *entry._heading,
                _estimate(entry.bayes_risk, entry.bayes_error),
                f"{entry.multiple:.2f}",
                _estimate(entry.worst_regret, entry.worst_error),
                "{:.3f}, {:.3f}".format(*entry.worst_rates),
                *map(_estimate, entry.regret, entry.standard_error),
            ]
            for entry in self.entries
        )
        return table([*header, *("at {:g}, {:g}".format(*pair) for pair in self.rates)], rows)

    def rows(self) -> list[dict[str, Any]]:
        """A flat record for each entry, as for a data frame."""
        plain = ("policy", "setting", "tuned", "exact", "bayes_risk", "bayes_error", "multiple")
        return [
            {key: getattr(entry, key) for key in (*plain, "worst_regret", "worst_error")}
            | dict(zip(("worst_rate_1", "worst_rate_2"), entry.worst_rates, strict=True))
            | {
                f"{key}_at_{first}_{second}": float(getattr(entry, key)[at])
                for at, (first, second) in enumerate(self.rates)
                for key in ("regret", "standard_error")
            }
            for entry in self.entries
        ]

    def _draw(self, axes: "Axes") -> None:
        from matplotlib.ticker import LogLocator

        from oabench._output.figures import colours

        marks = []
        for entry, colour in zip(self.entries, ["black", *colours(len(self.entries) - 1)], strict=True):
            errors = 2 * entry.worst_error, 2 * entry.bayes_error
            marks.append(axes.errorbar(entry.bayes_risk, entry.worst_regret, *errors, "o", color=colour))
        axes.set(xscale="log", yscale="log", xlabel="Bayes risk", ylabel="worst regret")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
            axis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.set_title(f"Two Bernoulli arms, {counted(self.plays, 'play')}; ± 2 standard errors")
        labels = [printable(entry.label) for entry in self.entries]
        axes.legend(marks, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=True)


def _estimate(value: float, error: float) -> str:
    return f"{value:.4g} ± {error:.1g}" if error else f"{value:.4g}"
