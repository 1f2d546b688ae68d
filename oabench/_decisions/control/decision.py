"""A decision beside a control, and the steps that led to it."""

from attrs import frozen

from oabench._decisions.decision import Verdict


@frozen(kw_only=True)
class ControlStep:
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
    path: tuple[ControlStep, ...]
