"""A plan with a concurrent control, with all that can be done with it."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from attrs import frozen

from oabench._decisions.control.deciding import decide
from oabench._decisions.control.decision import ControlDecision
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.intake import Arrival, sources_in, take_in_arms
from oabench._output.files import PathLike

if TYPE_CHECKING:  # these are slow to import, and a decision needs none
    from matplotlib.axes import Axes

    from oabench._decisions.control.backtesting import ControlBacktest
    from oabench._decisions.control.outlook import ControlOutlook


@frozen(kw_only=True)
class ControlPlan(ControlDesign):
    """What `plan` returns with a control: batch `sizes` of both arms, and the challenger's `splits` of them.

    A look stops below `continue_above_z` and ships above `ship_above_z`, in standard errors of the
    challenger's gain. That counts from a `margin` in the outcome's units, or a `relative_margin` of the
    control's mean.

    `kind` names the rule, `better` is "higher" or "lower", and `warnings` are printed with it. The incumbent
    has the mean `baseline` and the `sd`, from `history_rows` items of that `shape` if there was a history.
    `column`, `where`, `unit`, `per`, `cap` and `cap_quantile` say how that was read, and `decide` reads so
    too.

    >>> plan = oa.plan(items=100_000, looks=[0.05, 0.1, 0.2], better="higher", control=True)
    >>> plan.decide([oa.Summary(2500, successes=330)], control=[oa.Summary(2500, successes=250)]).action
    'ship'
    """

    @cached_property
    def outlook(self) -> "ControlOutlook":
        """The figures that the plan prints: its chances, the length of its test, and its worst loss."""
        from oabench._decisions.control.outlook import outlook_of

        return outlook_of(self)

    def decide(self, batches: Iterable[Any] | PathLike, **options: Unpack[Arrival]) -> ControlDecision:
        """What to do, given all data so far: the challenger's `batches`, and the `control`'s likewise.

        Or `batches` hold both arms: `arm` names the column that tells them apart, `challenger` its label
        there, and `control` the control's, if there are more than two. The rest is as in `Plan.decide`.
        """
        plan, arms, warnings = take_in_arms(self, sources_in(batches, options), options)
        return decide(plan, arms, options.get("cumulative"), warnings)

    def backtest(
        self,
        outcomes: Any,
        *,
        resamples: int = 2000,
        seed: int = 0,
        effect_sd: float | None = None,
        **options: Unpack[Arrival],
    ) -> "ControlBacktest":
        """Replays a past experiment's rows through the plan and its rivals, in order and over resamples.

        `outcomes` are the challenger's and `control` the control's, or one table holds both, as in `decide`.
        The same `seed` gives the same `resamples`. `effect_sd` is Test & Roll's prior sd of the difference,
        in the outcome's units.
        """
        from oabench._decisions.control.backtesting import backtest

        if options.get("control") is not None and not options.get("arm"):
            options["control"] = [options["control"]]
        return backtest(self, [outcomes], resamples, seed, options, effect_sd)

    def rows(self) -> list[dict[str, Any]]:
        """A record for each look: `pandas.DataFrame(plan.rows())`."""
        keys = ("size", "items", "split", "continue_above_z", "ship_above_z")
        columns = zip(
            self.sizes, self.looks, self.splits, self.continue_above_z, self.ship_above_z, strict=False
        )
        return [
            {"look": look, **dict(zip(keys, row, strict=True))} for look, row in enumerate(columns, start=1)
        ]

    def _draw(self, axes: "Axes", decision: ControlDecision | None = None) -> None:
        from oabench._decisions.control.drawing import draw

        draw(self, decision, axes)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        ships = [cutoff if math.isfinite(cutoff) else None for cutoff in self.ship_above_z]
        return ControlDesign.to_dict(self) | {"ship_above_z": ships, "control": True}

    def __str__(self) -> str:
        from oabench._decisions.control.description import describe

        return describe(self, self.outlook)
