"""From what a user knows to a plan: N, a schedule, a direction, and the incumbent or a control."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, Literal, Unpack, overload

from attrs import evolve

from oabench._checks import finite, known_keys, one_of, positive, whole
from oabench._decisions.baseline.embedded import Embedded
from oabench._decisions.baseline.plan import Plan
from oabench._decisions.control.plan import ControlPlan
from oabench._decisions.control.planning import control_problem, cutoffs_of
from oabench._decisions.design import FEWEST_EVENTS, MOST_ITEMS
from oabench._decisions.games import baseline_problem, minimax_cutoffs, minimax_rule, sizes_for_harm
from oabench._decisions.incumbent import Incumbent, observed, stated
from oabench._decisions.intake import Reading
from oabench._decisions.sizes import equal_sizes, sizes_at
from oabench._decisions.wording import typed_number
from oabench._errors import InputError
from oabench._output.text import counted
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule

Amount = float | str | None
Shares = float | str | Iterable[float | str] | None
_EXCLUSIVE = [
    ("binary", "gaussian"),
    ("gaussian", "rule"),
    ("batches", "looks"),
    ("tolerate", "require"),
    ("max_harm", "looks"),
    ("max_harm", "rule"),
    ("history", "baseline"),
    ("history", "sd"),
    ("sd", "binary"),
    ("control", "gaussian"),
    ("rule", "split"),
    ("rule", "ship_from"),
]


class Options(Reading, total=False):
    items: float | None
    batches: int | None
    looks: Shares
    max_harm: Amount
    split: Shares
    ship_from: int | None
    history: Any
    baseline: float | None
    sd: float | None
    binary: bool
    gaussian: bool
    rule: Rule | None
    tolerate: Amount
    require: Amount


@overload
def plan(*, better: str, control: Literal[False] = False, **options: Unpack[Options]) -> Plan: ...
@overload
def plan(*, better: str, control: Literal[True], **options: Unpack[Options]) -> ControlPlan: ...
@overload
def plan(*, better: str, control: bool, **options: Unpack[Options]) -> Plan | ControlPlan: ...
def plan(*, better: str, control: bool = False, **options: Unpack[Options]) -> Plan | ControlPlan:
    """When to stop or to ship a challenger, over `items` items on which "higher" or "lower" is `better`.

    The schedule is `batches` of equal size, `batches` sized for `max_harm` (the largest plausible loss per
    item), or cumulative `looks`. A challenger may be worse by `tolerate`, or has to be better by `require`.
    These two and `max_harm` are in the outcome's units, or shares of the incumbent's mean such as "2%".

    With `control`, the incumbent runs beside the challenger, and `items` and `looks` count both arms. `split`
    is the challenger's share of a batch: half, or one share, or one for each look. Shipping is allowed from
    the look `ship_from`: the first at the largest split. What is given of the incumbent only sets the
    figures' units.

    Without, the incumbent is a `history`, or a `baseline` with one of `sd`, `binary`, `gaussian` and `rule`.
    A history is an array, a column, a `Summary`, a frame or a file, read with the options of `read_outcomes`.
    `cap` limits each item, at a number or at a quantile of the history such as "99%".

    >>> oa.plan(items=1_000_000, looks=[0.05, 0.1, 0.2], better="higher", control=True).splits
    (0.5, 0.5, 0.5)
    """
    known_keys("the options", options, list(Options.__annotations__))
    one_of("better", better, ("higher", "lower"))
    if not isinstance(control, bool):
        raise InputError("control is True or False here. The control's batches go to decide.")
    given: dict[str, Any] = {
        key: value for key, value in options.items() if value is not None and value is not False
    }
    if control:
        given["control"] = True
    for keys in _EXCLUSIVE:
        _at_most_one(given, *keys)
    if not control and (named := [key for key in ("split", "ship_from") if key in given]):
        raise InputError(f"{named[0]} is for a plan with a control. Give --control too.")
    if "items" in given:
        given["items"] = whole("items", given["items"], 4, MOST_ITEMS)
    if (rule := given.get("rule")) is not None:
        _check_rule(rule, control)
    binary = bool(given.get("binary"))
    if "history" in given:
        may_be_binary = control or not given.keys() & {"gaussian", "rule"}
        incumbent = observed(given["history"], binary, options, detect=may_be_binary)
    else:
        incumbent = stated(given.get("baseline"), given.get("sd"), binary, options)
    return _with_control(better, incumbent, given) if control else _against_baseline(better, incumbent, given)


def _at_most_one(given: dict[str, Any], first: str, second: str) -> None:
    if first in given and second in given:
        raise InputError(f"Give {first} or {second}, not both.")


def _check_rule(rule: Rule, control: bool) -> None:
    if not isinstance(rule, Rule):
        raise InputError("rule must be a Rule, such as minimax(problem).rule or load_rule(path).")
    model = rule.problem.incumbent, rule.problem.outcome
    if model != (wanted := ("concurrent" if control else "known", "gaussian")):
        raise InputError(
            f"A plan with{'out' * (not control)} --control takes a rule for incumbent = {wanted[0]!r} and "
            f"outcome = {wanted[1]!r}, and this one is for {model[0]!r} and {model[1]!r}."
        )


def _against_baseline(better: str, incumbent: Incumbent, given: dict[str, Any]) -> Plan:
    _at_most_one(given, "binary", "rule")
    if (mean := incumbent.mean) is None:
        raise InputError(
            "Describe the incumbent: give a history, or its mean as baseline. Or run it as a --control."
        )
    if incumbent.sd is None and not (incumbent.binary or given.keys() & {"gaussian", "rule"}):
        raise InputError(
            "With a baseline, give the incumbent's sd, or binary for a rate, or gaussian, or a rule."
        )
    margin = _per_item("require", given, mean) - _per_item("tolerate", given, mean)
    break_even = mean + (margin if better == "higher" else -margin)
    sd = _rate_sd(mean, break_even) if incumbent.binary else incumbent.sd
    harm = _harm(given, mean)
    notes = []
    if (rule := given.get("rule")) is None:
        sizes = _sizes(given, harm, sd, baseline_problem)
        cutoffs = minimax_cutoffs(sizes, scale_free="gaussian" in given)
        kind = "gaussian" if "gaussian" in given else "binary" if incumbent.binary else "default"
        if kind == "binary":
            from oabench._decisions.baseline.counts import exact_cutoffs  # which is slow to import

            cutoffs = exact_cutoffs(sizes, break_even, better == "higher", cutoffs)
    else:
        embedded = Embedded.checked(rule, given.get("items"), sd)
        kind, cutoffs = "rule", []
        sizes, sd = _own_sizes(embedded.sizes, given), embedded.sd
        if rule.skip_probability:
            notes.append(
                f"The rule skips the challenger altogether with probability {rule.skip_probability:.3g}. "
                "The plan always runs the first batch."
            )
    event_rate = min(break_even, 1 - break_even) if incumbent.binary else incumbent.event_rate
    made = Plan(
        **incumbent.fields([*notes, *_few_events(event_rate, sizes[0])]),
        kind=kind, better=better, sizes=sizes, break_even=break_even, sd=sd, max_harm=harm, cutoffs=cutoffs,
        exact=kind == "binary", adaptive=kind == "binary", rule=rule,
    )  # fmt: skip
    return evolve(made, cutoffs=made.safe_cutoffs)


def _with_control(better: str, incumbent: Incumbent, given: dict[str, Any]) -> ControlPlan:
    rate = incumbent.mean if incumbent.binary else None
    sd = incumbent.sd if rate is None else math.sqrt(rate * (1 - rate)) or None
    if (rule := given.get("rule")) is None:
        problem = partial(control_problem, split=given.get("split"), ship_from=given.get("ship_from"))
        sizes = _sizes(given, _harm(given, incumbent.mean), sd, problem)
        sized = problem(sizes)
        fields = cutoffs_of(minimax_rule(sized), sized)
    else:
        sizes = _own_sizes(Embedded.checked(rule, given.get("items"), 1.0).sizes, given)
        fields = cutoffs_of(rule, rule.problem)
    key = "tolerate" if "tolerate" in given else "require"
    amount, is_relative = _amount(key, given)
    fields["relative_margin" if is_relative else "margin"] = -amount if key == "tolerate" else amount
    event_rate = incumbent.event_rate if rate is None else min(rate, 1 - rate)
    smaller = min(fields["splits"][0], 1 - fields["splits"][0])
    made = ControlPlan(
        **incumbent.fields(_few_events(event_rate, sizes[0], smaller)), **fields,
        kind="binary" if incumbent.binary else "default", better=better, sizes=sizes, sd=sd,
    )  # fmt: skip
    if rate is not None and not 0 <= made.even_mean <= 1:
        raise _outside_rates(made.even_mean)
    return made


def _rate_sd(rate: float, break_even: float) -> float:
    """That of a challenger at break-even, which is where the looks have to tell better from worse."""
    if rate in (0, 1) and not 0 < break_even < 1:
        raise InputError(
            f"The incumbent's rate is {rate:g}, so it has no spread, and a plan has to break even at a rate "
            "above 0 and below 1. Say how much worse a challenger may be, as --tolerate 0.001 does, "
            "or how much better it must be, with --require."
        )
    if not 0 < break_even < 1:
        raise _outside_rates(break_even)
    return math.sqrt(break_even * (1 - break_even))


def _outside_rates(break_even: float) -> InputError:
    return InputError(f"The margin moves the rate to {break_even:g}, outside 0 to 1. Take a smaller one.")


def _amount(key: str, given: dict[str, Any]) -> tuple[float, bool]:
    """A number, and whether it is a share of the incumbent's mean."""
    amount, is_relative = given.get(key, 0), False
    if isinstance(amount, str):
        refusal = f"{key} must be a number such as 0.5, or a percentage such as 2%, not {amount!r}."
        amount, is_relative = typed_number(amount, refusal)
    if finite(key, amount) < 0:
        raise InputError(f"{key} must be at least 0, not {amount:g}: `better` gives the direction.")
    return amount / 100 if is_relative else float(amount), is_relative


def _per_item(key: str, given: dict[str, Any], baseline: float | None) -> float:
    amount, is_relative = _amount(key, given)
    if is_relative and not baseline:
        raise InputError(
            f"{key} cannot be a percentage of a baseline of 0, or of none. Give it in the outcome's units."
        )
    return amount * abs(baseline or 0) if is_relative else amount


def _harm(given: dict[str, Any], baseline: float | None) -> float | None:
    return positive("max_harm", _per_item("max_harm", given, baseline)) if "max_harm" in given else None


def _sizes(
    given: dict[str, Any], harm: float | None, sd: float | None, problem: Callable[[Sequence[int]], Problem]
) -> list[int]:
    if (items := given.get("items")) is None:
        raise InputError("Give items, the number to process in all.")
    if "looks" in given:
        return sizes_at(items, given["looks"])
    if "batches" not in given:
        raise InputError("Give a schedule: the number of batches, or looks such as 1%,5%,25%.")
    sizes = equal_sizes(items, given["batches"])
    if harm is None:
        return sizes
    if sd is None:
        raise InputError("Sizing batches for max_harm needs the spread. Give sd or a history, or give looks.")
    return sizes_for_harm(problem(sizes), harm * math.sqrt(items) / sd)


def _own_sizes(sizes: list[int], given: dict[str, Any]) -> list[int]:
    """A rule's, which a schedule may only repeat."""
    if given.get("batches", len(sizes)) != len(sizes) or (
        "looks" in given and sizes_at(sum(sizes), given["looks"]) != sizes
    ):
        ends = ",".join(map(str, accumulate(sizes[:-1])))
        raise InputError(
            f"The rule has its own {len(sizes)} batches, with looks at {ends}. Give no schedule."
        )
    return sizes


def _few_events(rate: float | None, first_size: int, share: float = 1.0) -> Sequence[str]:
    """In the `share` of the first batch that the smaller arm gets. With no rate, every item is an event."""
    is_split = share < 1
    events = (rate or 1) * share  # for each item of the batch
    needed = math.ceil(round(FEWEST_EVENTS / events, 6))
    if first_size >= needed or not (rate or is_split):
        return []
    expected = counted(float(f"{events * first_size:.3g}"), "event" if rate else "item").replace(".0 ", " ")
    where = " in its smaller arm" if is_split else ""
    return [
        f"The first batch expects {expected}{where}, fewer than five, so its look tells little. "
        f"It would take {needed:,} items to expect five."
    ]
