"""The action, from a plan with a control and both arms' batches so far."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import asdict, evolve, frozen

from oabench._data.arms import Arms
from oabench._data.batches import Summary
from oabench._data.repeats import Sign, sign_of_running_totals
from oabench._data.tallies import dominance_notes
from oabench._decisions.control.allocation import check_one_split, mismatch_notes
from oabench._decisions.control.contrast import Contrast
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.control.harm import Levels, catastrophes, is_overwhelming
from oabench._decisions.control.trial import Trial
from oabench._decisions.decision import (
    ONLY_STAND_INS,
    Action,
    Verdict,
    after,
    batch_notes,
    either_way,
    finality_notes,
    handing_over,
    is_blank,
)
from oabench._decisions.harm import BATCH_LEVEL, LEVEL
from oabench._decisions.wording import beside, counted, share, shown, signed
from oabench._errors import InputError
from oabench._output.tables import listing

ACTIONS: dict[int, Action] = {-1: "stop", 0: "continue", 1: "ship"}


@frozen(kw_only=True)
class Standing:
    """All items up to and including one batch. There are cutoffs only where a look is taken."""

    batch: int
    items: int  # of both arms
    mean: float | None = None  # the challenger's, with batches weighted as in the difference
    control_mean: float | None = None
    difference: float | None = None  # the challenger's mean less the control's
    standard_error: float | None = None
    z: float | None = None  # above 0 if the challenger is better than break-even
    continue_above_z: float | None = None
    ship_above_z: float | None = None
    look: int | None = None
    label: str | None = None  # the batch's value in the column that cut the table


@frozen(kw_only=True)
class ControlDecision(Verdict):
    """What `ControlPlan.decide` returns: the `action`, its `reason`, `warnings`, and the `plan` used.

    The figures are those of the `batch` that decided, over the `items` of both arms so far. The challenger's
    `mean`, the `control_mean`, their `difference` and its `standard_error` are in the outcome's units. `z` is
    above 0 if the challenger is better than break-even; `continue_above_z` and `ship_above_z` are its cutoffs
    if that batch met a look. `look` is the latest taken, and `next_items` more reach the next: the challenger
    gets the share `split` of them. `path` has each batch.

    >>> plan = oa.plan(items=100_000, looks=[0.05, 0.1, 0.2], better="higher", control=True)
    >>> decision = plan.decide([oa.Summary(2500, 10.5, 20)], control=[oa.Summary(2500, 10, 20)])
    >>> decision.action, decision.difference, decision.next_items
    ('continue', 0.5, 5000)
    """

    mean: float | None
    control_mean: float | None
    difference: float | None
    standard_error: float | None
    z: float | None
    continue_above_z: float | None
    ship_above_z: float | None
    split: float
    path: tuple[Standing, ...]


class _End(NamedTuple):
    action: Action
    words: str = ""


def decide(plan: ControlDesign, arms: Arms, cumulative: bool | None, warnings: list[str]) -> ControlDecision:
    sign = running_totals(plan, arms) if cumulative is None else None
    return either_way(partial(judge, plan, arms), cumulative, sign, warnings)


def running_totals(plan: ControlDesign, arms: Arms) -> Sign | None:
    """On a ramp one arm's counts rise anyway, so summaries are judged by those of both."""
    pairs = [
        (new, old) for new, old in zip(arms.challenger, arms.control, strict=True) if old.batch.moments.n
    ]
    if all(isinstance(part.batch, Summary) for pair in pairs for part in pair):
        pooled = [
            new._replace(batch=Summary.of(new.batch.moments.pooled(old.batch.moments))) for new, old in pairs
        ]
        return sign_of_running_totals(pooled, plan.sizes)
    shares = np.array([*plan.splits, plan.splits[-1]])
    sizes = [np.ceil(part * plan.sizes).tolist() for part in (1 - shares, shares)]
    return next(filter(None, map(sign_of_running_totals, (arms.control, arms.challenger), sizes)), None)


def judge(plan: ControlDesign, arms: Arms, cumulative: bool) -> ControlDecision:
    trial = Trial(plan, arms, cumulative)
    items = catastrophes(plan, *trial.tallies)
    steps, end = _test(trial, items)
    warnings, tested = _notes(trial, len(steps)), len(steps)
    if end and end.action == "ship" and (harm := _harm_after_ship(trial, tested, items)):
        end = _End("stop", harm[1])
        for batch in range(tested, harm[0] + 1):
            count = sum(trial.allocations[batch][:2])
            steps.append(evolve(_standing(trial, batch), items=steps[-1].items + count))
    last = steps[-1] if steps else Standing(batch=0, items=0)
    look, next_items = max((step.look or 0 for step in steps), default=0), None
    if end:
        action, split = end.action, float(end.action == "ship")
        arm = "challenger" if split else "incumbent"
        reason = f"{after(last.batch, last.label)}, {end.words} {handing_over(plan.items - last.items, arm)}"
        if split:
            reason += " This is no test of significance."
            reason += " What came later shows no overwhelming harm." * (len(trial) > tested)
            warnings += _unwatched_notes(trial, tested)
        else:
            warnings += finality_notes(len(trial), last.batch)
    else:
        split, lacking = plan.split_after(last.items), _lacking(trial)
        action = "continue" if look and not lacking else "wait"
        next_items = next((n - last.items for n in plan.looks[look:] if n > last.items), None)
        reason = lacking or f"{after(last.batch, last.label)}, {_figures(last)}{_between(last)}"
        if next_items:
            reason += f" Give the challenger {share(split)} of the next {counted(next_items)}"
            reason += "." if look else ", to reach the first look."
    figures = asdict(last, filter=lambda field, _: field.name not in ("look", "label"))
    return ControlDecision(
        **figures, action=action, reason=reason, look=look, next_items=next_items, split=split,
        warnings=tuple(warnings), path=tuple(steps), plan=plan,
    )  # fmt: skip


def _test(trial: Trial, items: Iterator[str]) -> tuple[list[Standing], _End | None]:
    """The steps up to a stop or a ship. Values that only stand in for missing ones never ship."""
    plan, steps, taken = trial.plan, list[Standing](), 0
    for batch, allocation in enumerate(trial.allocations):
        name = f"Batch {batch + 1}" + (f" ({label})" if (label := trial.arms.challenger[batch].label) else "")
        check_one_split(plan, allocation, name)
        if not trial.is_possible(batch):
            raise InputError(
                f"{name} starts another split, and no items could have been added to the running totals "
                "before it to give its own. If outcomes keep growing, give the rows with --unit, or a "
                "summary for each batch of the items that entered in it."
            )
        step, end = _standing(trial, batch), None
        if (look := plan.latest_look(step.items)) > taken and step.z is not None and trial.has_both[batch]:
            action = ACTIONS[int(plan.turn(look, step.z))]
            if action == "stop" or not is_blank(trial.batches[0][batch]):
                cutoffs = plan.continue_above_z[look - 1], plan.ship_above_z[look - 1]
                step, taken = (
                    evolve(step, look=look, continue_above_z=cutoffs[0], ship_above_z=cutoffs[1]),
                    look,
                )
                end = None if action == "continue" else _End(action, _figures(step) + _beyond(step, action))
        steps.append(step)
        if (harm := _harm(trial, batch, next(items))) and not (end and end.action == "stop"):
            end = _End("stop", harm)
        if end:
            if all(is_blank(new) or not new.moments.n for new in trial.batches[0]):
                raise InputError(ONLY_STAND_INS)
            return steps, end
    return steps, None


def _harm(trial: Trial, batch: int, item: str) -> str:
    if is_overwhelming(trial.so_far, trial.strata, batch, LEVEL):
        return f"{_compared(trial.so_far, batch)}: overwhelming harm."
    if is_overwhelming(trial.alone, trial.strata, batch, BATCH_LEVEL, alone=True):
        return f"in that batch alone {_compared(trial.alone, batch)}: overwhelming harm."
    return item


def _harm_after_ship(trial: Trial, start: int, items: Iterator[str]) -> tuple[int, str] | None:
    """The first batch that shows any. A good start must not hide it, so later ones are also read apart."""
    if start == len(trial):
        return None
    later, (new, old) = trial.strata.since(start), trial.own
    since, levels = later.so_far(), Levels(trial.plan, old[:start], trial.has_both_signs[start - 1])
    for batch, item in enumerate(items, start):
        if not trial.is_possible(batch):
            continue
        if harm := _harm(trial, batch, item):
            return batch, harm
        if is_overwhelming(since, later, batch, LEVEL):
            return batch, f"since the ship {_compared(since, batch)}: overwhelming harm."
        # Totals that change with no more items are those of outcomes that grow, and their steps are no
        # batches.
        grows = trial.cumulative and trial.totals[batch][1] != trial.totals[batch - 1][1]
        if new[batch].n and not (old[batch].n or grows) and levels.is_break(new[batch]):
            return batch, levels.words(new[batch])
        levels.add(old[batch] if old[batch].n else new[batch])
    return None


def _standing(trial: Trial, batch: int) -> Standing:
    found, label = trial.so_far, trial.arms.challenger[batch].label
    step = Standing(batch=batch + 1, items=trial.allocations[batch].end, label=label)
    if not found.freedom[batch]:
        return step
    level, difference = float(found.level[batch]), float(found.difference[batch])
    error, z = float(found.standard_error[batch]), float(found.z[batch])
    return evolve(
        step, mean=level + difference, control_mean=level, difference=difference, standard_error=error, z=z
    )


def _difference(level: float, difference: float, error: float) -> str:
    mean, control = beside(level + difference, level)
    rounded = f"{signed(difference)} ± {shown(error, figures=2)}"
    return f"the challenger's mean is {mean} and the control's {control}, a difference of {rounded}"


def _compared(contrast: Contrast, batch: int) -> str:
    return _difference(contrast.level[batch], contrast.difference[batch], contrast.standard_error[batch])


def _figures(step: Standing) -> str:
    if step.control_mean is None or step.difference is None or step.standard_error is None:
        return "there are too few items in an arm to compare."
    return (
        f"{_difference(step.control_mean, step.difference, step.standard_error)} over {counted(step.items)}."
    )


def _beyond(step: Standing, action: str) -> str:
    side, cutoff = ("below", step.continue_above_z) if action == "stop" else ("above", step.ship_above_z)
    assert step.z is not None
    assert cutoff is not None
    if action == "ship" and step.z <= cutoff:
        return " At the last look, a tie goes to the challenger."
    z, limit = beside(step.z, cutoff, figures=3)
    return f" z is {z}, {side} the cutoff {limit}."


def _between(step: Standing) -> str:
    if step.z is None:
        return ""
    if step.continue_above_z is None or step.ship_above_z is None:
        return " No look is due."
    z, low, high = (shown(value, figures=3) for value in (step.z, step.continue_above_z, step.ship_above_z))
    if math.isinf(step.ship_above_z):
        return f" z is {z}; this look stops below {low}, and may not ship."
    return f" z is {z}; this look stops below {low} and ships above {high}."


def _lacking(trial: Trial) -> str:
    if not len(trial):
        return "There are no data yet."
    arms = zip(("the challenger", "the control"), trial.tallies, trial.batches, strict=True)
    absent = [name for name, ends, batches in arms if not ends[-1].batch.n or is_blank(batches[-1])]
    return f"Batch {len(trial)} has no data for {' or '.join(absent)} yet." if absent else ""


def _notes(trial: Trial, count: int) -> list[str]:
    """On the first `count` batches, which were the test."""
    notes = list(mismatch_notes(trial.allocations[:count]))
    for name, found, ends in zip(("challenger", "control"), trial.arms[:2], trial.tallies, strict=True):
        notes += batch_notes(found[:count], ends[:count], f"the {name}'s batch")
        if count and not trial.so_far.is_binary[count - 1]:
            notes += dominance_notes(ends[:count])
    numbered = enumerate(trial.allocations[:count], start=1)
    if lone := [number for number, batch in numbered if batch.challenger + batch.control > batch.counted]:
        notes.append(f"Batch {listing(lone)} holds one arm only, and was not counted.")
    if trial.cumulative and (changes := np.unique(trial.strata.records[1, :count]).astype(int)[1:] + 1).size:
        notes.append(
            f"The split changes at batch {listing(changes.tolist())}, so the running totals were taken apart "
            "there. That holds only if no item's outcome changes once it is counted."
        )
    if both := trial.shared_units:
        notes.append(
            f"Both arms have rows of the same {trial.plan.unit}, for {both:,} of them. "
            "Each counts as an item of both, which blurs the difference."
        )
    return notes


def _unwatched_notes(trial: Trial, start: int) -> list[str]:
    if all(old.n or not new.n for new, old in zip(*(arm[start:] for arm in trial.own), strict=True)):
        return []
    return ["With no control after the ship, only a sudden break can be told from drift. Keep a small one."]
