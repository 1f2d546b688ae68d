"""A plan against a known baseline, with all that can be done with it."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from attrs import frozen

from oabench._decisions.baseline.deciding import decide
from oabench._decisions.baseline.decision import Decision
from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.intake import Arrival, sources_in, take_in
from oabench._output.files import PathLike

if TYPE_CHECKING:  # these are slow to import, and a decision needs none
    from matplotlib.axes import Axes

    from oabench._decisions.baseline.backtesting import Backtest
    from oabench._decisions.baseline.outlook import Outlook


@frozen(kw_only=True)
class Plan(BaselineDesign):
    """What `plan` returns for a known incumbent: batch `sizes`, and `cutoffs` in standard errors or a `rule`.

    `kind` names the rule, `better` is "higher" or "lower", and `warnings` are printed with it. The incumbent
    has the mean `baseline` and the `sd`, from `history_rows` items of that `shape` if there was a history.
    `column`, `where`, `unit`, `per`, `cap` and `cap_quantile` say how that was read, and `decide` reads so
    too. `thresholds`, the mean that is `break_even` and `max_harm` are in the outcome's units. If `exact`,
    a binary plan's cutoffs stand for its whole `limits`; if `adaptive`, `decide` chooses them afresh once a
    look is off plan.

    >>> plan = oa.plan(items=20_000, looks=[0.01, 0.05, 0.25], better="higher", baseline=12, sd=28)
    >>> plan.decide([oa.Summary(n=200, mean=12.5, sd=29)]).action
    'continue'
    """

    @cached_property
    def outlook(self) -> "Outlook":
        """The figures that the plan prints: its chances of stopping, and its worst loss."""
        from oabench._decisions.baseline.outlook import outlook_of

        return outlook_of(self)

    def decide(self, batches: Iterable[Any] | PathLike, **options: Unpack[Arrival]) -> Decision:
        """What to do, given all data so far: a list of batches in order, or one table to cut `by` a column.

        A batch is an array, a column, a `Summary`, a pandas or Polars frame, or a file. The options are
        those of `oabench decide`; `cumulative` says whether each batch holds the ones before it.
        """
        plan, found, warnings = take_in(self, sources_in(batches, options), options)
        return decide(plan, found, options.get("cumulative"), warnings)

    def backtest(
        self, outcomes: Any, *, resamples: int = 2000, seed: int = 0, **options: Unpack[Arrival]
    ) -> "Backtest":
        """Replays a challenger's past `outcomes`, in their order and over `resamples` from the `seed`."""
        from oabench._decisions.baseline.backtesting import backtest

        return backtest(self, [outcomes], resamples, seed, options)

    def rows(self) -> list[dict[str, Any]]:
        """A record for each look: `pandas.DataFrame(plan.rows())`."""
        unknown = [None] * len(self.looks)
        columns = zip(
            self.sizes, self.looks, self.safe_cutoffs or unknown, self.thresholds or unknown, strict=False
        )
        return [
            {"look": look, "size": size, "items": items, "cutoff": cutoff, "threshold": threshold}
            | ({"limit": self.limits[look - 1]} if self.limits else {})
            for look, (size, items, cutoff, threshold) in enumerate(columns, start=1)
        ]

    def _draw(self, axes: "Axes", decision: Decision | None = None) -> None:
        from oabench._decisions.baseline.drawing import draw

        draw(self, decision, axes)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        return BaselineDesign.to_dict(self) | {"rule": self.rule and self.rule.to_dict()}

    def __str__(self) -> str:
        from oabench._decisions.baseline.description import describe

        return describe(self, self.outlook)
