"""What any decision holds, and what is checked on the way to one, whatever the plan's kind."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

from attrs import asdict, evolve, field, frozen

from oabench._data.batches import Batch, Rows, Summary
from oabench._data.moments import Moments
from oabench._data.reader import Found
from oabench._data.repeats import Sign
from oabench._data.tallies import Tally
from oabench._decisions.design import WIDEST_SLACK, Design
from oabench._decisions.wording import item_count, with_warnings
from oabench._errors import InputError
from oabench._output.results import Picture
from oabench._output.tables import listing

Action = Literal["continue", "stop", "ship", "wait", "complete"]
ONLY_STAND_INS = (
    "Every value is missing, and those that stand in would stop the challenger for good. "
    "If every item failed, stop it. If not, check the column and how its values are written."
)


@frozen(kw_only=True)
class Verdict(Picture):
    action: Action
    reason: str
    batch: int
    items: int
    look: int  # the latest that has been taken, or 0
    next_items: int | None  # how many more reach the next look, or the end
    warnings: tuple[str, ...]
    path: tuple[Any, ...]
    plan: Design = field(eq=False, repr=False)

    def rows(self) -> list[dict[str, Any]]:
        """The path, with a record for each batch: `pandas.DataFrame(decision.rows())`."""
        return list(map(asdict, self.path))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self, filter=lambda attribute, _: attribute.name != "plan")

    def _draw(self, axes: Any) -> None:
        self.plan._draw(axes, self)

    def __str__(self) -> str:
        return with_warnings([f"{self.action}: {self.reason}"], self.warnings)


AnyVerdict = TypeVar("AnyVerdict", bound=Verdict)


def either_way(
    judge: Callable[[bool], AnyVerdict], cumulative: bool | None, sign: Sign | None, warnings: Sequence[str]
) -> AnyVerdict:
    """`judge(cumulative)` decides. If there is a `sign` of running totals, both readings are tried."""
    if sign is None:
        decision = judge(bool(cumulative))
        return evolve(decision, warnings=(*warnings, *decision.warnings))
    question = InputError(
        f"{sign.words} Give --cumulative if each batch holds the ones before it, and --per-batch if not."
    )
    decision = judge(sign.is_clear)
    try:
        other = judge(not sign.is_clear)
    except InputError:
        raise question from None
    # A stop need not wait for the answer, if either answer gives it. Nor does a doubt hold up going on.
    actions = {decision.action, other.action}
    is_harmless = not sign.is_clear and (actions <= {"wait", "continue"} or actions == {"ship"})
    if actions != {"stop"} and not is_harmless:
        raise question
    way = "read so; --per-batch" if sign.is_clear else "added up; --cumulative"
    doubt = f"{sign.words} They were {way} gives {other.action}."
    return evolve(decision, warnings=(*warnings, doubt, *decision.warnings))


def is_blank(batch: Batch) -> bool:
    return isinstance(batch, Rows) and batch.is_blank


def after(batch: int, label: str | None) -> str:
    return f"After batch {batch}" + (f" ({label})" if label else "")


def handing_over(left: int, arm: str) -> str:
    return f"Give the remaining {item_count(left)} to the {arm}." if left > 0 else f"Keep the {arm}."


def clear_words(plan: Design, look: int, n: int) -> str:
    """For a look that did not wait."""
    count = plan.looks[look - 1]
    return f" That is too clear to wait for the look at {item_count(count)}." * (n < plan.due[look - 1])


def overshoot_words(plan: Design, look: int, counts: Sequence[int]) -> str:
    """Before a look that is the first chance to end the test, given the items so far after each batch."""
    before, now = [0, 0, *counts][-2:]
    excess = 2 * now - before - plan.looks[look - 1]
    if now >= plan.looks[look - 1] or excess <= WIDEST_SLACK * plan.sizes[look - 1]:
        return ""
    return (
        f" Another batch like the last would pass that look by {item_count(excess)}, "
        "whose cost is not in the plan's worst loss."
    )


def finality_notes(given: int, stopped_at: int) -> list[str]:
    return [f"What came after batch {stopped_at} was not counted: a stop is final."] * (given > stopped_at)


def batch_notes(found: Sequence[Found], ends: Sequence[Tally], name: str = "batch") -> list[str]:
    numbers = defaultdict(list)  # of the batches that each note is on
    seen: dict[Moments, int] = {}
    for number, (part, end) in enumerate(zip(found, ends, strict=True), start=1):
        is_repeat = end.batch.spread and seen.setdefault(end.batch, number) != number
        if is_blank(part.batch):
            numbers["Every value is missing in {} {}."].append(number)
        elif not end.batch.n:
            numbers["There are no items in {} {}."].append(number)
        elif is_repeat and not Summary.of(end.batch).binary:
            numbers["An earlier batch has the size, mean and sd of {} {}. Is it a copy?"].append(number)
    return [note.format(name, listing(batches)) for note, batches in numbers.items()]
