"""What the texts of both kinds of plan share."""

import math
from collections.abc import Iterable

from oabench._decisions.design import SLACK, WIDEST_SLACK, Design
from oabench._decisions.wording import shown, with_warnings


def timing(plan: Design) -> str:
    slack = max((n - due) / size for n, due, size in zip(plan.looks, plan.due, plan.sizes, strict=False))
    early = f"A look may come up to {max(slack, SLACK):.0%} of its batch early"
    if round(slack, 2) < WIDEST_SLACK:
        early += f", or {WIDEST_SLACK:.0%} if its result is clear"
    return f"{early}. Overwhelming harm stops at any time."


def document(plan: Design, paragraphs: Iterable[Iterable[str]]) -> str:
    lines = [line for paragraph in paragraphs for line in (*paragraph, "")]
    return with_warnings(lines, plan.warnings).rstrip()


def as_mean(plan: Design, value: float) -> str:
    step = plan.sd / math.sqrt(plan.items) if plan.sd else value * 1e-6
    return shown(value if abs(value) > 1e-9 * abs(step) else 0, step)


def incumbent_lines(plan: Design) -> list[str]:
    """What is known of the incumbent, and what an item is."""
    lines, known = [], []
    if plan.baseline is not None:
        known.append(f"{'rate' if plan.kind == 'binary' else 'mean'} is {as_mean(plan, plan.baseline)}")
    if plan.sd and plan.kind != "binary":
        known.append(f"{'its sd' if known else 'sd is'} {shown(plan.sd)}")
    if incumbent := " and ".join(known):
        if plan.history_rows:
            incumbent += f", from {plan.history_rows:,} {'items' if plan.unit else 'rows'} of history"
        if plan.where:
            incumbent += " with " + " and ".join(f"{column}={label}" for column, label in plan.where.items())
        lines.append(f"The incumbent's {incumbent}.")
    if plan.unit:
        lines.append(f"An item is all rows with the same {plan.unit}, added up.")
    if plan.per:
        lines.append(f"The mean is the sum of {plan.column or 'the outcomes'} over the sum of {plan.per}.")
    if plan.cap is not None:
        quantile = f", the history's {plan.cap_quantile * 100:g}% quantile" if plan.cap_quantile else ""
        lines.append(f"Each item counts for at most {shown(plan.cap)}{quantile}.")
    return lines


def origin_of_items(plan: Design) -> str | None:
    """Where the figures come from, if the plan knows what its items are like."""
    if plan.kind == "binary":
        return "come from the binomial distribution, with the spread that each rate implies"
    if plan.scales:
        top = as_mean(plan, plan.true_means[1])
        return f"come from the history's items, multiplied to give the challenger any mean up to {top}"
    return "come from the history's items, shifted to give the challenger its mean" if plan.shape else None
