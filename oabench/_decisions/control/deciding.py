"""The action, from a plan with a control and both arms' batches so far."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import asdict, evolve

from oabench._data.arms import Arms
from oabench._data.batches import Summary
from oabench._data.repeats import Sign, sign_of_running_totals
from oabench._decisions.control.allocation import check_one_split
from oabench._decisions.control.decision import ControlDecision, ControlStep
from oabench._decisions.control.design import ControlDesign
from oabench._decisions.control.harm import Levels, catastrophes, is_overwhelming
from oabench._decisions.control.reasons import (
    between_cutoffs,
    beyond_cutoff,
    compared,
    figures_of,
    lacking_arms,
    notes_after_ship,
    notes_on_test,
)
from oabench._decisions.control.trial import Trial
from oabench._decisions.decision import (
    ONLY_STAND_INS,
    Action,
    after,
    clear_words,
    either_way,
    finality_notes,
    handing_over,
    is_blank,
    overshoot_words,
)
from oabench._decisions.harm import BATCH_LEVEL, LEVEL
from oabench._decisions.wording import item_count, share
from oabench._errors import InputError

ACTIONS: dict[int, Action] = {-1: "stop", 0: "continue", 1: "ship"}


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
    catastrophic = catastrophes(plan, *trial.tallies)
    steps, end = _test(trial, catastrophic)
    tested = len(steps)
    warnings = notes_on_test(trial, tested)
    if end and end.action == "ship" and (harm := _harm_after_ship(trial, tested, catastrophic)):
        harmful, evidence = harm
        end = _End("stop", evidence)
        for batch in range(tested, harmful + 1):
            steps.append(evolve(_step(trial, batch), items=steps[-1].items + trial.allocations[batch].size))
    last = steps[-1] if steps else ControlStep(batch=0, items=0)
    look = max((step.look or 0 for step in steps), default=0)
    next_items = None
    if end:
        action = end.action
        arm, split = ("challenger", 1.0) if action == "ship" else ("incumbent", 0.0)
        reason = f"{after(last.batch, last.label)}, {end.words} {handing_over(plan.items - last.items, arm)}"
        if action == "ship":
            reason += " This is no test of significance."
            reason += " What came later shows no overwhelming harm." * (len(trial) > tested)
            warnings += notes_after_ship(trial, tested)
        else:
            warnings += finality_notes(len(trial), last.batch)
    else:
        split = plan.split_after(last.items)
        lacking = lacking_arms(trial)
        action = "continue" if look and not lacking else "wait"
        next_items = next((n - last.items for n in plan.looks[look:] if n > last.items), None)
        reason = lacking or f"{after(last.batch, last.label)}, {figures_of(last)}{between_cutoffs(last)}"
        if next_items:
            reason += f" Give the challenger {share(split)} of the next {item_count(next_items)}"
            reason += "." if look else ", to reach the first look."
            if look < plan.ship_from:
                reason += overshoot_words(plan, look + 1, [step.items for step in steps])
    figures = asdict(last, filter=lambda field, _: field.name not in ("look", "label"))
    return ControlDecision(
        **figures, action=action, reason=reason, look=look, next_items=next_items, split=split,
        warnings=tuple(warnings), path=tuple(steps), plan=plan,
    )  # fmt: skip


def _test(trial: Trial, catastrophic: Iterator[str]) -> tuple[list[ControlStep], _End | None]:
    """The steps up to a stop or a ship. Values that only stand in for missing ones never ship."""
    plan, taken = trial.plan, 0
    steps: list[ControlStep] = []
    for batch in range(len(trial)):
        _check_split(trial, batch)
        step, end = _step(trial, batch), None
        look = plan.look_at(step.items, taken)
        if look and step.z is not None and trial.has_both[batch]:
            action = ACTIONS[int(plan.turn(look, step.z, step.items))]
            is_taken = action == "ship" or step.items >= plan.due[look - 1]
            if action == "stop" or (is_taken and not is_blank(trial.batches[0][batch])):
                taken, (low, high) = look, plan.cutoffs(look, step.items)
                step = evolve(step, look=look, continue_above_z=low, ship_above_z=high)
                if action != "continue":
                    words = figures_of(step) + beyond_cutoff(step, action)
                    end = _End(action, words + clear_words(plan, look, step.items))
        steps.append(step)
        if (harm := _harm(trial, batch, next(catastrophic))) and not (end and end.action == "stop"):
            end = _End("stop", harm)
        if end:
            if all(is_blank(new) or not new.moments.n for new in trial.batches[0]):
                raise InputError(ONLY_STAND_INS)
            return steps, end
    return steps, None


def _check_split(trial: Trial, batch: int) -> None:
    label = trial.arms.challenger[batch].label
    name = f"Batch {batch + 1}" + (f" ({label})" if label else "")
    check_one_split(trial.plan, trial.allocations[batch], name)
    if not trial.is_possible(batch):
        raise InputError(
            f"{name} starts another split, and no items could have been added to the running totals "
            "before it to give its own. If outcomes keep growing, give the rows with --unit, or a "
            "summary for each batch of the items that entered in it."
        )


def _harm(trial: Trial, batch: int, catastrophe: str) -> str:
    if is_overwhelming(trial.so_far, trial.strata, batch, LEVEL):
        return f"{compared(trial.so_far, batch)}: overwhelming harm."
    if is_overwhelming(trial.alone, trial.strata, batch, BATCH_LEVEL, alone=True):
        return f"in that batch alone {compared(trial.alone, batch)}: overwhelming harm."
    return catastrophe


def _harm_after_ship(trial: Trial, start: int, catastrophic: Iterator[str]) -> tuple[int, str] | None:
    """The first batch that shows any. A good start must not hide it, so later ones are also read apart."""
    if start == len(trial):
        return None
    new, old = trial.own
    later = trial.strata.since(start)
    since = later.so_far()
    levels = Levels(trial.plan, old[:start], trial.has_both_signs[start - 1])
    for batch, catastrophe in enumerate(catastrophic, start):
        if not trial.is_possible(batch):
            continue
        if harm := _harm(trial, batch, catastrophe):
            return batch, harm
        if is_overwhelming(since, later, batch, LEVEL):
            return batch, f"since the ship {compared(since, batch)}: overwhelming harm."
        # If totals change with no more items, outcomes are growing, and the totals' steps are no batches.
        grows = trial.cumulative and trial.totals[batch][1] != trial.totals[batch - 1][1]
        if new[batch].n and not (old[batch].n or grows) and levels.is_break(new[batch]):
            return batch, levels.words(new[batch])
        levels.add(old[batch] if old[batch].n else new[batch])
    return None


def _step(trial: Trial, batch: int) -> ControlStep:
    found, label = trial.so_far, trial.arms.challenger[batch].label
    step = ControlStep(batch=batch + 1, items=trial.allocations[batch].end, label=label)
    if not found.freedom[batch]:
        return step
    level, difference = float(found.level[batch]), float(found.difference[batch])
    error, z = float(found.standard_error[batch]), float(found.z[batch])
    return evolve(
        step, mean=level + difference, control_mean=level, difference=difference, standard_error=error, z=z
    )
