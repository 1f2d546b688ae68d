"""A plan in plain words and in the user's units."""

import math

from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.baseline.outlook import Outlook
from oabench._decisions.description import as_mean, document, incumbent_lines, origin_of_items, timing
from oabench._decisions.wording import percent, shown
from oabench._output.tables import table

CAVEAT = '"Continue" is no proof that the challenger is better: only that one more batch is worth its risk.'


def describe(plan: BaselineDesign, outlook: Outlook) -> str:
    return document(plan, [_setting(plan), _boundary(plan), _figures(plan, outlook), [CAVEAT]])


def _setting(plan: BaselineDesign) -> list[str]:
    lines = [
        f"{plan.items:,} items in {len(plan.sizes)} batches; {plan.better} is better.",
        *incumbent_lines(plan),
    ]
    if plan.break_even != plan.baseline:
        lines.append(
            f"With the margin, a challenger breaks even at {as_mean(plan, plan.break_even)}. "
            "Better, worse and losses count from there."
        )
    return lines


def _boundary(plan: BaselineDesign) -> list[str]:
    side, notes = plan.worse_side, []
    if plan.kind == "gaussian" or plan.thresholds is None:
        # Rules that need no sd of the incumbent are linear in the challenger's.
        slopes = [
            plan.sign * plan.least_score(look, 1.0) / math.sqrt(n) for look, n in enumerate(plan.looks, 1)
        ]
        thresholds = [_sds_from_break_even(plan, slope) for slope in slopes]
        notes.append("Here sd is that of the challenger's items so far.")
    else:
        if plan.limits:
            looks = zip(plan.thresholds, plan.limits, plan.looks, strict=True)
            thresholds = [_limit(plan, *look) for look in looks]
        else:
            thresholds = [_threshold(plan, value) for value in plan.thresholds]
        if plan.kind == "default" or plan.reads_spread:
            notes.append(
                f"These hold at an sd of {shown(plan.sd or 0)}; decide allows for the challenger's own."
            )
    if plan.packet_size > 1:
        notes.append(f"The rule measures that sd between packets of {plan.packet_size:,} consecutive rows.")
    rows = zip(
        range(1, len(plan.sizes) + 1), plan.sizes, (*plan.looks, plan.items), [*thresholds, ""], strict=True
    )
    header = ["batch", "items", "so far", f"stop if the mean so far is {side}"]
    return [
        table(header, [(k, f"{size:,}", f"{n:,}", text) for k, size, n, text in rows]),
        *notes,
        timing(plan),
    ]


def _threshold(plan: BaselineDesign, value: float) -> str:
    if math.isinf(value):
        return "(always stops)" if plan.sign * value > 0 else "(cannot stop)"
    return as_mean(plan, value)


def _limit(plan: BaselineDesign, threshold: float, limit: int, n: int) -> str:
    if not 0 <= limit <= n:
        return "(always stops)"
    if limit == (0 if plan.better == "higher" else n):
        return "(cannot stop)"
    return f"{as_mean(plan, threshold)} ({limit:,} of {n:,})"


def _sds_from_break_even(plan: BaselineDesign, sds: float) -> str:
    return as_mean(plan, plan.break_even) + (
        f" {'-' if sds < 0 else '+'} {shown(abs(sds))} * sd" if sds else ""
    )


def _figures(plan: BaselineDesign, outlook: Outlook) -> list[str]:
    unit = "" if plan.sd else " * sd"

    def challenger(gain: float) -> str:
        offset = plan.sign * gain
        return as_mean(plan, plan.break_even + offset) if plan.sd else _sds_from_break_even(plan, offset)

    rows = zip(
        ("worse", "equal", "better"),
        map(challenger, outlook.gains),
        map(percent, outlook.dropped),
        strict=True,
    )
    lines = [table(["challenger", "true mean", "dropped"], rows)]
    if math.isinf(outlook.worst_loss):
        lines.append("The expected loss has no bound: this rule fails to tell some large differences.")
    else:
        lines.append(
            f"The worst expected loss is {shown(outlook.worst_loss)}{unit} over all items, "
            f"if the true mean is {challenger(outlook.worst_gain)}."
        )
    first = f"A worse challenger also costs its shortfall on each of the first {plan.sizes[0]:,} items"
    if plan.max_harm:
        first += f": up to {shown(plan.max_harm * plan.sizes[0])} at the largest harm"
    lines.append(f"{first}.")
    spread = "with the incumbent's spread" if plan.sd else "of any spread, the incumbent's included"
    lines.append(f"These figures {origin_of_items(plan) or f'are for a Gaussian challenger {spread}'}.")
    if plan.history_rows:
        lines.append(f"They are averaged over the error of a baseline from {plan.history_rows:,} items.")
    return lines
