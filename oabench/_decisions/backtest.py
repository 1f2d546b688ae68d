"""What a backtest gives, whatever the plan's kind: how the plan and its rivals fared."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import asdict, frozen

from oabench._checks import one_of, whole
from oabench._data.batches import Outcomes
from oabench._data.reader import Found
from oabench._data.repeats import Sign
from oabench._decisions.decision import Verdict
from oabench._decisions.wording import shown, with_warnings
from oabench._errors import InputError
from oabench._output.results import Picture
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RESAMPLES = 10**6


@frozen(kw_only=True)
class Strategy:
    """How one way of deciding fared. A loss is against giving all items to the truly better side."""

    name: str
    dropped: float  # the share of resamples
    dropped_at_look: tuple[float, ...]
    challenger_items: float
    loss: float
    standard_error: float  # of the loss

    @property
    def loss_text(self) -> str:
        return shown(self.loss) + f" ± {shown(self.standard_error, figures=2)}" * bool(self.standard_error)


def strategy_fields(items: int, gain: float, served: Floats, dropped_at: Any, looks: int) -> dict[str, Any]:
    """From each run's items `served` to the challenger, and its look: 0 is the start, and looks + 1 never."""
    lost = items - served if gain > 0 else served
    shares = np.bincount(dropped_at, minlength=looks + 2) / len(served)
    return {
        "dropped": float(np.mean(dropped_at <= looks)),
        "dropped_at_look": tuple(shares[1:-1].tolist()),
        "challenger_items": float(served.mean()),
        "loss": abs(gain) * float(lost.mean()),
        "standard_error": abs(gain) * float(lost.std(ddof=1)) / math.sqrt(len(served)),
    }


@frozen(kw_only=True)
class Replay(Picture):
    outcomes: int  # how many there were
    items: int
    gain: float  # per item, over break-even
    resamples: int
    seed: int
    in_order: Verdict
    strategies: tuple[Any, ...]
    warnings: tuple[str, ...]

    def __getitem__(self, name: str) -> Any:
        by_name = {strategy.name: strategy for strategy in self.strategies}
        return by_name[one_of("A strategy's name", name, by_name)]

    def rows(self) -> list[dict[str, Any]]:
        """A record for each strategy: `pandas.DataFrame(backtest.rows())`."""
        return list(map(asdict, self.strategies))

    def _report(self, opening: str, in_order: str, resampled: str, notes: Sequence[str]) -> str:
        """Around a table of the replay in order, and one of the resamples."""
        lines = [
            opening,
            "",
            f"In the rows' order, the plan says {self.in_order}",
            in_order,
            "",
            f"Over {self.resamples:,} resamples of {self.items:,} items (seed {self.seed}):",
            resampled,
            "The loss is against giving every item to the better side; ± is one standard error.",
            *notes,
        ]
        return with_warnings(lines, self.warnings)

    def _draw(self, axes: "Axes") -> None:
        from oabench._decisions.drawing import draw_losses

        draw_losses(axes, self.rows(), f"The challenger is {self.verdict}")

    @property
    def verdict(self) -> str:
        # The gain, in words.
        side = "better" if self.gain > 0 else "worse"
        return f"{side} by {shown(abs(self.gain))} an item" if self.gain else "level with break-even"


def checked_resampling(resamples: int, seed: int) -> tuple[int, int]:
    return whole("resamples", resamples, 2, MOST_RESAMPLES), whole("seed", seed, 0)


def all_outcomes(found: Sequence[Found], arm: str) -> Outcomes:
    parts = [part.batch for part in found if isinstance(part.batch, Outcomes) and len(part.batch)]
    if sum(map(len, parts)) < 2:
        raise InputError(f"A backtest needs the {arm}'s outcomes row by row, and at least two of them.")
    if (outcomes := Outcomes.joined(parts)).is_blank:
        raise InputError(f"{outcomes.source}: every value is missing.")
    return outcomes


def refuse_running_totals(sign: Sign | None, cumulative: bool | None) -> None:
    if cumulative or (sign and cumulative is None):
        raise InputError(
            f"{sign.words if sign else 'A backtest needs each row once.'} Give only the last file."
        )


def shortage_notes(rows: int, needed: int) -> list[str]:
    if rows >= needed:
        return []
    return [
        f"There are {rows:,} rows for a plan of {needed:,} items: "
        "the replay in order ends with the rows, and resamples repeat them."
    ]
