"""Users' data, read as the plan's history was, or as the user says."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from attrs import evolve

from oabench._checks import finite, known_keys
from oabench._data.arms import Arms, read_apart, read_labelled
from oabench._data.batches import Metric, Outcomes, Rows, Summary, mending_notes
from oabench._data.cells import Missing
from oabench._data.labels import folded
from oabench._data.moments import Moments
from oabench._data.reader import Found, Reader
from oabench._data.selection import ANY, Selection
from oabench._data.sources import is_file, is_frame
from oabench._decisions.design import Design
from oabench._decisions.wording import shown
from oabench._errors import InputError


class Reading(TypedDict, total=False):
    """How to read any table."""

    column: str | None
    where: Mapping[str, object] | None
    unit: str | None
    per: str | None
    cap: float | str | None
    missing: Missing | str
    decimal: str | None
    sheet: str | None


class Arrival(Reading, total=False):
    """And how its batches come."""

    by: str | None
    dates: str | None
    as_given: bool
    summaries: bool | None
    cumulative: bool | None
    arm: str | None
    challenger: object
    control: Any


AnyDesign = TypeVar("AnyDesign", bound=Design)


def cap_given(cap: float | str | None) -> tuple[float | None, float | None]:
    """As a number, or else as a quantile: 99% and p99 are 0.99."""
    if not isinstance(cap, str):
        return None if cap is None else finite("cap", cap), None
    text = cap.strip().lower()
    try:
        number = float(bare := text.removeprefix("p").removesuffix("%"))
    except ValueError:
        raise InputError(
            f"cap must be a number such as 500, or a quantile such as 99%, not {cap!r}."
        ) from None
    if bare == text:
        return finite("cap", number), None
    if not 0 < number <= 100:
        raise InputError(f"A cap's quantile is above 0% and at most 100%, not {cap}.")
    return None, number / 100


def sources_in(given: Any, options: Arrival) -> list[Any]:
    _check_types(options)
    # Text that names no file is still a path, if the options speak of a table.
    is_lost_file = isinstance(given, str) and (options.get("by") or options.get("arm"))
    if is_frame(given) or is_file(given) or is_lost_file:
        return [given]
    # Iterating over one batch would make a batch of each item.
    is_one = isinstance(given, str | Mapping | Rows | Summary) or getattr(given, "shape", ())[1:] == (1,)
    if is_one or not isinstance(given, Iterable):
        raise InputError(
            "Give a frame, a file that exists, or the batches as a list, even a single one: "
            "decide([first, second])."
        )
    return list(given)


def _check_types(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if key in ("by", "arm") and not isinstance(value, str | int | None):
            raise InputError(f"{key} is the name of one column, not a {type(value).__name__}.")
        if key in ("as_given", "summaries", "cumulative") and isinstance(value, str):  # "no" would be true
            raise InputError(f"{key} is True or False, not {value!r}.")


def take_in(
    plan: AnyDesign, sources: Sequence[Any], options: Arrival, needs_items: bool = False
) -> tuple[AnyDesign, list[Found], list[str]]:
    """One arm: the plan with the metric that applies, the batches, and warnings."""
    if named := [key for key in ("arm", "challenger", "control") if options.get(key) is not None]:
        raise InputError(
            f"--{named[0]} is for a plan made with --control, and this one is against a known baseline. "
            "Choose the challenger's rows with --where COLUMN=LABEL."
        )
    applied, reader = _prepared(plan, sources, options, needs_items)
    found = reader.read(sources)
    return applied, found, _checked(plan, applied, found, has_baseline=True) + _pooling_notes(found, options)


def take_in_arms(
    plan: AnyDesign, sources: Sequence[Any], options: Arrival, needs_items: bool = False
) -> tuple[AnyDesign, Arms, list[str]]:
    """The same for both arms. `control` is a label if there is an `arm` column, and otherwise its batches."""
    control, challenger, arm = options.get("control"), options.get("challenger"), options.get("arm")
    if arm and (is_frame(control) or isinstance(control, list | tuple)):
        raise InputError(
            "With arm, control is the control's label. Give its batches or a column of arms, not both."
        )
    if not arm and (challenger is not None or (control is None and sources)):
        raise InputError(
            "This plan has a control, so it needs both arms. Give the column that tells them apart, with "
            "--arm COLUMN --challenger LABEL, or the control's own batches with --control."
        )
    others = [] if arm or control is None else sources_in(control, options)
    applied, reader = _prepared(plan, [*sources, *others], options, needs_items)
    arms = read_labelled(reader, sources, challenger, control) if arm else read_apart(reader, sources, others)
    notes = _checked(plan, applied, both := arms.challenger + arms.control, has_baseline=False)
    return applied, arms, [*arms.notes, *notes, *_pooling_notes(both, options)]


def _prepared(
    plan: AnyDesign, sources: Sequence[Any], options: Arrival, needs_items: bool
) -> tuple[AnyDesign, Reader]:
    known_keys("the options", options, list(Arrival.__annotations__))
    get: Callable[..., Any] = options.get
    _check_types(options)
    cap, quantile = cap_given(get("cap"))
    if quantile not in (None, plan.cap_quantile):
        raise InputError("A cap at a quantile is one of the history. Give it to plan, or give a number here.")
    is_ratio = get("per") or any(source.metric.per for source in sources if isinstance(source, Outcomes))
    plan = evolve(
        plan,
        kind="default" if is_ratio and plan.kind == "binary" else plan.kind,
        unit=get("unit") or plan.unit,
        per=get("per") or plan.per,
        cap=plan.cap if cap is None else cap,
    )
    metric = Metric(column=get("column"), where=get("where"), unit=plan.unit, per=plan.per, cap=plan.cap)
    passed: dict[str, Any] = {
        key: get(key) for key in ("missing", "decimal", "sheet", "by", "arm", "dates", "summaries")
    }
    return plan, Reader(
        metric,
        plan.column,
        as_given=get("as_given", False),
        binary=plan.kind == "binary",
        needs_items=needs_items or plan.packet_size > 1,
        **passed,
    )


def _checked(planned: Design, plan: Design, found: Sequence[Found], has_baseline: bool) -> list[str]:
    """Refuses batches that are not measured as the plan's items are, and gives warnings."""
    batches = [part.batch for part in found]
    selections = [part.selection for part in found if part.selection]
    for batch in batches:
        if isinstance(batch, Outcomes) and len(batch):
            check_metric(plan.unit, plan.per, batch)
            selections += [origin.selection for origin in batch.origins]
    for selection in {selection.table: selection for selection in selections}.values():
        _check_filter(plan, selection)
    summarised = (part.selection for part in found if isinstance(part.batch, Summary))
    for table in dict.fromkeys(selection.table for selection in summarised if selection):
        if not table.has("mean"):
            _check_rate(plan, table.name)
    has_summaries = any(isinstance(batch, Summary) for batch in batches)
    notes = _metric_notes(planned, plan, has_summaries)
    return mending_notes(batches) + notes * (has_baseline or has_summaries)


def _pooling_notes(found: Sequence[Found], options: Arrival) -> list[str]:
    """Summaries with one label are added up. That is right for segments, but not for copies or snapshots."""
    if options.get("cumulative"):
        doubtful = [part for part in found if part.pooled]
        doubt = "That holds for the running totals of segments. Of several snapshots, keep only the latest."
    else:
        doubtful = [part for part in found if _has_copies(part.pooled)]
        doubt = "Two have the same size, mean and sd. Is one a copy?"
    return [f"Several summaries for {part.label} were added up. {doubt}" for part in doubtful[:1]]


def _has_copies(rows: Sequence[Moments]) -> bool:
    """Counts of 0s and 1s may agree by chance."""
    measured = [row for row in rows if row.spread and not Summary.of(row).binary]
    return len(set(measured)) < len(measured)


def _check_rate(plan: Design, name: str) -> None:
    if not 0 <= (plan.baseline or 0) <= 1:
        raise InputError(
            f"{name} counts successes, but the plan's baseline, {plan.baseline:g}, is no rate. "
            "Give the columns n,mean,sd."
        )


def _check_filter(plan: Design, selection: Selection) -> None:
    """Where the history was one of several kinds of row, to pool several kinds is a mistake."""
    table = selection.table
    for column, label in plan.where.items():
        if label == ANY or not table.has(column) or table.position(column) in selection.labelled:
            continue
        if len(found := selection.labels_at(table.position(column))) > 1:
            raise InputError(
                f"The plan's history was read with --where {column}={label}, and {table.name} mixes "
                f"{', '.join(found[:6])}. Choose the challenger's rows with --where {column}=LABEL, "
                f"or take them all with --where '{column}={ANY}'."
            )


def check_metric(unit: str | None, per: str | None, batch: Outcomes) -> None:
    """A bare column may hold units that are added up already, but cannot hold a ratio."""
    lacks_unit = unit and batch.units is None and batch.origins
    if lacks_unit or (per and batch.per is None):
        key, column = ("unit", unit) if lacks_unit else ("per", per)
        raise InputError(
            f"{batch.source} was not read with {key}={column!r}, as the plan's items are. "
            "Give the frame or the file itself, or read it so."
        )


def _metric_notes(planned: Design, plan: Design, has_summaries: bool) -> list[str]:
    settings = {key: (getattr(plan, key), getattr(planned, key)) for key in ("unit", "per", "cap")}
    changed = [key for key, (now, before) in settings.items() if folded(str(now)) != folded(str(before))]
    if has_summaries and changed:
        raise InputError(f"--{changed[0]} needs the rows: it cannot be applied to a summary.")
    if has_summaries:
        return [
            f"The summaries are taken to be of items with --{key} {_typed(now)}, as the plan's are."
            for key, (now, _) in settings.items()
            if now is not None
        ]
    return [
        f"The plan's baseline was not measured with --{key} {_typed(settings[key][0])}, "
        "so the two may not compare."
        for key in changed
        if planned.history_rows or settings[key][1] is not None
    ]


def _typed(setting: str | float | None) -> str:
    return shown(setting, figures=6) if isinstance(setting, float) else str(setting)
