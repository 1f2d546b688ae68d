"""The action, from a plan and all batches so far. Nothing is solved, and nothing is remembered."""

import math
from collections.abc import Sequence
from functools import partial

from attrs import evolve

from oabench._data.reader import Found
from oabench._data.repeats import sign_of_running_totals
from oabench._data.tallies import Tally, dominance_notes, tallies
from oabench._decisions.baseline.decision import Decision, Step
from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.baseline.harm import overwhelming_harm
from oabench._decisions.decision import (
    ONLY_STAND_INS,
    Action,
    after,
    batch_notes,
    clear_words,
    either_way,
    finality_notes,
    handing_over,
    is_blank,
    overshoot_words,
)
from oabench._decisions.harm import worst_item
from oabench._decisions.wording import beside, item_count
from oabench._errors import InputError


def decide(
    plan: BaselineDesign, found: Sequence[Found], cumulative: bool | None, warnings: list[str]
) -> Decision:
    sign = sign_of_running_totals(found, plan.sizes) if cumulative is None else None
    return either_way(partial(judge, plan, found), cumulative, sign, warnings)


def judge(plan: BaselineDesign, found: Sequence[Found], cumulative: bool) -> Decision:
    batches = [part.batch for part in found]
    ends = tallies(batches, plan.cap, plan.kind == "binary", cumulative, plan.packet_size)
    # Values that stand in for missing ones are no data: a batch of nothing else can only stop a challenger,
    # and only one that has real values too.
    has_data = [end.batch.n > 0 and not is_blank(batch) for end, batch in zip(ends, batches, strict=True)]
    steps, evidence = _path(plan, found, ends)
    if not any(has_data):
        if evidence:
            raise InputError(ONLY_STAND_INS)
        steps = []
    last = steps[-1] if steps else Step(len(found), 0, None, None)
    look = max((step.look or 0 for step in steps), default=0)
    action: Action = "continue" if look and has_data[-1] else "wait"
    next_items = None
    warnings = batch_notes(found, ends) + outlier_notes(plan, ends[: len(steps)])
    when = after(last.batch, last.label)
    if evidence:
        action = "stop"
        reason = f"{when}, {evidence} {handing_over(plan.items - last.items, 'incumbent')}"
        warnings += finality_notes(len(found), last.batch)
    elif any(is_real and step.items >= plan.items for is_real, step in zip(has_data, steps, strict=False)):
        action = "complete"
        mean, baseline = beside(last.mean or 0, plan.baseline)
        reason = f"All {last.items:,} items are in. Their mean is {mean}, and the baseline is {baseline}."
        if last.items > plan.items:
            warnings.append(f"Overrun: {last.items:,} items came, and the plan was for {plan.items:,}.")
    elif steps and not has_data[-1]:
        reason = f"There are no data for batch {last.batch} yet."
    else:
        next_items = next(n for n in (*plan.looks[look:], plan.items) if n > last.items) - last.items
        reason = f"{when}, {_standing(plan, last)}" if steps else "There are no data yet."
        reason += f" Give the next {item_count(next_items)} to the challenger"
        reason += ". This is no proof that it is better." if look else ", to reach the first look."
        reason += "" if look else overshoot_words(plan, 1, [step.items for step in steps])
    return Decision(
        action=action, reason=reason, batch=last.batch, items=last.items, mean=last.mean, sd=last.sd,
        threshold=last.threshold, look=look, next_items=next_items, warnings=tuple(warnings),
        path=tuple(steps), plan=plan,
    )  # fmt: skip


def _path(
    plan: BaselineDesign, found: Sequence[Found], ends: Sequence[Tally]
) -> tuple[list[Step], str | None]:
    """The steps up to a stop, and the evidence for that if there is one."""
    steps: list[Step] = []
    taken, worst, limits = 0, None, None
    if plan.adaptive and plan.counts_exactly:
        from oabench._decisions.baseline.off_plan import OffPlanLimits  # which few plans need

        limits = OffPlanLimits(plan)
    for number, (part, end) in enumerate(zip(found, ends, strict=True), start=1):
        n, mean, _ = total = end.so_far
        step = Step(
            number, n, float(mean) if n else None, float(total.sd) if n > 1 else None, label=part.label
        )
        steps.append(step)
        look, packets = plan.look_at(n, taken), end.packets or total
        # With no items left to save, a look has nothing to say against a challenger that is not behind.
        is_moot = n >= plan.items and plan.sign * (mean - plan.break_even) >= 0
        lacks_spread = plan.reads_spread and packets.n < 2
        if look and not (is_moot or lacks_spread):
            is_due = n >= plan.due[look - 1]
            sd = packets.sd * math.sqrt(plan.packet_size)
            threshold, stops = plan.threshold(look, n, sd), plan.stops(look, n, mean, sd)
            if limits:
                limit = limits.limit(look, n)
                threshold = limit / n
                stops = plan.sign * (round(mean * n) - limit) < 0
            if is_due or stops:
                taken, steps[-1] = look, evolve(step, look=look, threshold=threshold)
            if stops:
                return steps, _standing(plan, steps[-1], stops=True) + clear_words(plan, look, n)
        worst = worst_item(plan, worst, end)
        if harm := overwhelming_harm(plan, end, worst):
            return steps, harm
    return steps, None


def _standing(plan: BaselineDesign, step: Step, stops: bool = False) -> str:
    assert step.mean is not None
    items = f"the mean of {item_count(step.items)}"
    if step.threshold is None:
        return f"{items} is {beside(step.mean, plan.break_even)[0]}, and no look is due."
    mean, threshold = beside(step.mean, step.threshold)
    if math.isinf(step.threshold) or (plan.sign * (step.mean - step.threshold) < 0) != stops:
        why = "at this spread the plan's rule is no plain threshold" if plan.rule else "a tie goes on"
        return f"{items} is {mean}, and {why}."
    return f"{items} is {mean}, {'' if stops else 'not '}{plan.worse_side} the threshold {threshold}."


def outlier_notes(plan: BaselineDesign, ends: Sequence[Tally]) -> list[str]:
    """Among 0s and 1s, a lone event carries the variance and is no outlier."""
    return [] if plan.kind == "binary" else dominance_notes(ends)
