"""A plan with a control, in plain words and in the user's units."""

import math

from oabench._decisions.control.design import ControlDesign
from oabench._decisions.control.outlook import ControlOutlook
from oabench._decisions.control.simulation import needs_runs
from oabench._decisions.description import document, incumbent_lines, origin_of_items, timing
from oabench._decisions.wording import item_count, percent, share, shown, signed
from oabench._output.tables import table


def describe(plan: ControlDesign, outlook: ControlOutlook) -> str:
    caveat = [
        f'"Ship" is no test of significance: an equal challenger ships {outlook.shipped[1]:.0%} of the time. '
        "It says that more testing would cost more than it is worth."
    ]
    return document(plan, [_setting(plan), _boundaries(plan), _figures(plan, outlook), caveat])


def _setting(plan: ControlDesign) -> list[str]:
    lines = [
        f"{plan.items:,} items in {len(plan.sizes)} batches, with the incumbent as a control; "
        f"{plan.better} is better.",
        *incumbent_lines(plan),
    ]
    if margin := plan.margin or plan.relative_margin:
        amount = shown(abs(margin)) if plan.margin else f"{share(abs(margin))} of the control's mean"
        lines.append(
            f"A challenger breaks even if it is {'better' if margin > 0 else 'worse'} by {amount}. "
            "Better, worse and losses count from there."
        )
    return lines


def _gain(plan: ControlDesign, gain: float) -> str:
    return signed(gain) + " * sd" * (gain != 0 and not plan.sd)


def _boundaries(plan: ControlDesign) -> list[str]:
    def cutoff(z: float, weight: float) -> str:
        if math.isinf(z):
            return "(cannot ship)"
        return f"{z:z.2f}" + (f" ({_gain(plan, z * plan.sd / math.sqrt(weight))})" if plan.sd else "")

    looks = zip(plan.sizes, plan.looks, plan.splits, plan.weights, strict=False)
    rows = [
        (
            k + 1,
            f"{size:,}",
            f"{n:,}",
            share(split),
            cutoff(plan.continue_above_z[k], weight),
            cutoff(plan.ship_above_z[k], weight),
        )
        for k, (size, n, split, weight) in enumerate(looks)
    ]
    rows.append((len(plan.sizes), f"{plan.sizes[-1]:,}", f"{plan.items:,}", "all or none", "", ""))
    return [
        table(
            ["batch", "items", "so far", "to the challenger", "stop if z is below", "ship if z is above"],
            rows,
        ),
        "z is the challenger's gain per item over the control, within batches, in standard errors.",
        *["In brackets is that gain at the incumbent's sd; decide measures the sd itself."] * bool(plan.sd),
        timing(plan),
    ]


def _figures(plan: ControlDesign, outlook: ControlOutlook) -> list[str]:
    rows = zip(
        ("worse", "equal", "better"),
        (_gain(plan, gain) for gain in outlook.gains),
        map(percent, outlook.dropped),
        map(percent, outlook.shipped),
        (f"{items:,.0f}" for items in outlook.test_items),
        strict=True,
    )
    first = round(plan.challenger_items[0])
    waiting = plan.looks[plan.ship_from - 1] - plan.challenger_items[plan.ship_from - 1]
    return [
        table(["challenger", "true gain", "stopped", "shipped", "expected items in the test"], rows),
        f"The worst expected loss is {shown(outlook.worst_loss)}{' * sd' * (not plan.sd)} over all items, "
        f"if the true gain is {_gain(plan, outlook.worst_gain)}.",
        f"A worse challenger also costs its shortfall on {item_count(first)} of the first batch, "
        f"and a better one its gain on the control's {round(waiting):,} before it may ship.",
        f"These figures {origin_of_items(plan)}. They are simulated, and good to a few percent."
        if needs_runs(plan)
        else "These figures take each arm's mean for Gaussian, with one sd per item in both.",
    ]
