"""A decision against a known baseline, and the steps that led to it."""

from attrs import frozen

from oabench._decisions.decision import Verdict


@frozen
class Step:
    """All items up to and including one batch. There is a threshold only where a look is taken."""

    batch: int
    items: int
    mean: float | None
    sd: float | None
    threshold: float | None = None
    look: int | None = None
    label: str | None = None  # the batch's value in the column that cut the table


@frozen(kw_only=True)
class Decision(Verdict):
    """What `Plan.decide` returns: the `action`, its `reason`, any `warnings`, and the `plan` as it applied.

    The figures are those of the `batch` that decided: the latest, or the one that stopped the challenger. The
    `mean` and `sd` of the `items` so far, and the `threshold` if that batch met a look, are in the outcome's
    units. `look` is the latest taken, and `next_items` more reach the next, or the end. `path` has each
    batch.

    >>> plan = oa.plan(items=1000, looks=[4, 100], better="higher", baseline=10, sd=2)
    >>> decision = plan.decide([[9, 12, 10, 13]])
    >>> decision.action, decision.mean, decision.next_items
    ('continue', 11.0, 96)
    """

    mean: float | None
    sd: float | None
    threshold: float | None  # on the mean, if a look was taken at this batch
    path: tuple[Step, ...]
