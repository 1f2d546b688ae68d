"""A decision beside a control in words: its figures, and its warnings."""

import math

from oabench._data.tallies import dominance_notes
from oabench._decisions.control.allocation import mismatch_notes
from oabench._decisions.control.contrast import Contrast
from oabench._decisions.control.decision import ControlStep
from oabench._decisions.control.trial import Trial
from oabench._decisions.decision import batch_notes, is_blank
from oabench._decisions.wording import beside, item_count, shown, signed
from oabench._output.tables import listing

FEW_BATCHES = 5
LARGER_BATCHES = "Arms are compared within batches: give --by a column such as the day, not a time or an id."


def _difference(level: float, difference: float, error: float) -> str:
    mean, control = beside(level + difference, level)
    rounded = f"{signed(difference)} ± {shown(error, figures=2)}"
    return f"the challenger's mean is {mean} and the control's {control}, a difference of {rounded}"


def compared(contrast: Contrast, batch: int) -> str:
    return _difference(contrast.level[batch], contrast.difference[batch], contrast.standard_error[batch])


def figures_of(step: ControlStep) -> str:
    if step.control_mean is None or step.difference is None or step.standard_error is None:
        return "there are too few items in an arm to compare."
    difference = _difference(step.control_mean, step.difference, step.standard_error)
    return f"{difference} over {item_count(step.items)}."


def beyond_cutoff(step: ControlStep, action: str) -> str:
    side, cutoff = ("below", step.continue_above_z) if action == "stop" else ("above", step.ship_above_z)
    assert step.z is not None
    assert cutoff is not None
    if action == "ship" and step.z <= cutoff:
        return " At the last look, a tie goes to the challenger."
    z, limit = beside(step.z, cutoff, figures=3)
    return f" z is {z}, {side} the cutoff {limit}."


def between_cutoffs(step: ControlStep) -> str:
    if step.z is None:
        return ""
    if step.continue_above_z is None or step.ship_above_z is None:
        return " No look is due."
    z, low, high = (shown(value, figures=3) for value in (step.z, step.continue_above_z, step.ship_above_z))
    if math.isinf(step.ship_above_z):
        return f" z is {z}; this look stops below {low}, and may not ship."
    return f" z is {z}; this look stops below {low} and ships above {high}."


def lacking_arms(trial: Trial) -> str:
    if not len(trial):
        return "There are no data yet."
    arms = zip(("the challenger", "the control"), trial.tallies, trial.batches, strict=True)
    absent = [name for name, ends, batches in arms if not ends[-1].batch.n or is_blank(batches[-1])]
    return f"Batch {len(trial)} has no data for {' or '.join(absent)} yet." if absent else ""


def notes_on_test(trial: Trial, count: int) -> list[str]:
    """On the first `count` batches, which were the test."""
    notes = list(mismatch_notes(trial.allocations[:count]))
    for name, found, ends in zip(("challenger", "control"), trial.arms[:2], trial.tallies, strict=True):
        notes += batch_notes(found[:count], ends[:count], f"the {name}'s batch")
        if count and not trial.so_far.is_binary[count - 1]:
            notes += dominance_notes(ends[:count])
    numbered = enumerate(trial.allocations[:count], start=1)
    if lone := [number for number, batch in numbered if batch.size > batch.counted]:
        notes.append(f"Batch {listing(lone)} holds one arm only, and was not counted.")
    if count - sum(trial.has_both[:count]) > max(count / 2, FEW_BATCHES) and not trial.cumulative:
        notes.append(f"Most batches lack an arm, so their items tell nothing. {LARGER_BATCHES}")
    if trial.cumulative and (changes := trial.strata.starts(count)[1:] + 1).size:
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


def notes_after_ship(trial: Trial, start: int) -> list[str]:
    if all(old.n or not new.n for new, old in zip(*(arm[start:] for arm in trial.own), strict=True)):
        return []
    return ["With no control after the ship, only a sudden break can be told from drift. Keep a small one."]
