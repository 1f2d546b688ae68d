"""A past experiment with a control, replayed through a plan and through what teams use in its place."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from oabench._checks import positive
from oabench._data.arms import Arms
from oabench._data.batches import Outcomes
from oabench._data.reader import Found
from oabench._data.tallies import dominance_notes
from oabench._decisions.backtest import (
    Replay,
    Strategy,
    all_outcomes,
    checked_resampling,
    refuse_running_totals,
    shortage_notes,
    strategy_fields,
)
from oabench._decisions.control.allocation import mismatch_notes
from oabench._decisions.control.contrast import Contrast, Terms, terms
from oabench._decisions.control.deciding import judge, running_totals
from oabench._decisions.control.decision import ControlDecision
from oabench._decisions.control.design import EFFECTS, ControlDesign
from oabench._decisions.control.reasons import LARGER_BATCHES
from oabench._decisions.control.rivals import rivals
from oabench._decisions.control.trial import Trial
from oabench._decisions.intake import Arrival, take_in_arms
from oabench._decisions.resampling import Sample, sampler
from oabench._decisions.wording import percent, shown
from oabench._errors import InputError
from oabench._output.tables import table
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

Pair = tuple[Floats, Floats]  # the challenger's items and the control's


@frozen(kw_only=True)
class ControlStrategy(Strategy):
    shipped: float
    test_items: float  # of both arms, up to the stop or the ship
    in_order_action: str  # with the rows in their own order; "continue" if they ran out
    in_order_items: int


@frozen(kw_only=True)
class ControlBacktest(Replay):
    """What `ControlPlan.backtest` returns. `backtest[name]` is one of its `strategies`, such as "plan".

    `in_order` is the decision on the `outcomes` in their own order, with `warnings`. The `resamples`, of
    `items` each, are drawn with replacement from the `seed`, so the outcomes' `difference` is the true one in
    them. It, its `standard_error`, the `gain` per item over break-even, Test & Roll's `effect_sd` and each
    strategy's `loss` are in the outcome's units.

    >>> plan = oa.plan(items=100_000, looks=[0.05, 0.1, 0.2], better="higher", control=True)
    >>> plan.backtest([0, 1] * 500, control=[0, 0, 1] * 500)["plan"].shipped
    1.0
    """

    difference: float
    standard_error: float
    effect_sd: float  # of Test & Roll's prior
    in_order: ControlDecision
    strategies: tuple[ControlStrategy, ...]

    def __str__(self) -> str:
        in_order = [(s.name, s.in_order_action, f"{s.in_order_items:,}") for s in self.strategies]
        resampled = [
            (s.name, percent(s.dropped), percent(s.shipped), f"{s.test_items:,.0f}", s.loss_text)
            for s in self.strategies
        ]
        notes = [
            "The tests are two-sided at 5%, take the plan's looks, and keep the incumbent if they end "
            "undecided.",
            "Test & Roll has one look, sized for differences with an sd of "
            f"{shown(self.effect_sd, figures=3)}.",
            "One experiment favours whichever rule suits its effect; the plan's aim is the worst case.",
        ]
        return self._report(
            f"In {self.outcomes:,} rows the challenger is {self.verdict}, "
            f"with a standard error of {shown(self.standard_error, figures=2)}.",
            table(["strategy", "action", "items in the test"], in_order),
            table(["strategy", "stopped", "shipped", "items in the test", "expected loss"], resampled),
            notes,
        )


def backtest(
    plan: ControlDesign,
    sources: Sequence[Any],
    resamples: int,
    seed: int,
    options: Arrival,
    effect_sd: float | None,
) -> ControlBacktest:
    resamples, seed = checked_resampling(resamples, seed)
    plan, arms, warnings = take_in_arms(plan, sources, {**options, "summaries": False}, needs_items=True)
    outcomes = all_outcomes(arms.challenger, "challenger"), all_outcomes(arms.control, "control")
    refuse_running_totals(running_totals(plan, arms), options.get("cumulative"))
    trial = Trial(plan, arms, cumulative=False)
    batches = _logged(trial, outcomes)
    plan = evolve(plan, unit=None, per=None, cap=None)  # the items are measured by now
    whole = Trial(plan, _as_arms(batches), cumulative=False)
    if not batches or not whole.so_far.standard_error[-1]:
        remedy = f" {LARGER_BATCHES}" * (len(trial) > 1 and not batches)
        raise InputError(f"A backtest needs batches that hold both arms, with outcomes that differ.{remedy}")
    truth = whole.so_far
    rows = sum(len(arm) for batch in batches for arm in batch)
    gain, error = float(truth.gain[-1]), float(truth.standard_error[-1])
    if not truth.is_binary[-1]:
        warnings += [note for arm in trial.tallies for note in dominance_notes(arm)]
    per_effect = error * math.sqrt(truth.sums.weight[-1] / plan.items)  # the gain at α = 1
    effect_sd = EFFECTS[-1] * per_effect if effect_sd is None else positive("effect_sd", effect_sd)
    designs = {"plan": plan, **rivals(plan, effect_sd / per_effect)}
    draws = _samplers(batches, resamples, np.random.default_rng(seed))
    decision = evolve(judge(plan, _replayed(plan, batches).arms, cumulative=False), warnings=())
    strategies = []
    for sizes, splits in dict.fromkeys((design.sizes, design.splits) for design in designs.values()):
        alike = {name: each for name, each in designs.items() if (each.sizes, each.splits) == (sizes, splits)}
        first = next(iter(alike.values()))
        replayed = _replayed(first, batches)
        for name, ends in _resampled(alike, draws, truth.scale, whole.has_both_signs[-1]).items():
            in_order = (
                (decision.action, decision.items) if name == "plan" else _in_order(alike[name], replayed)
            )
            strategies.append(_strategy(name, alike[name], gain, ends, in_order))
    return ControlBacktest(
        outcomes=rows, items=plan.items, gain=gain, difference=float(truth.difference[-1]),
        standard_error=error, effect_sd=effect_sd, resamples=resamples, seed=seed, in_order=decision,
        strategies=tuple(strategies),
        warnings=(*warnings, *shortage_notes(rows, plan.looks[-1])),
    )  # fmt: skip


def _logged(trial: Trial, outcomes: Sequence[Outcomes]) -> list[Pair]:
    """The items that entered in each batch that has both arms."""
    new, old = (
        np.split(arm.items(trial.plan.cap), [end.so_far.n for end in ends[:-1]])
        for arm, ends in zip(outcomes, trial.tallies, strict=True)
    )
    return [pair for pair in zip(new, old, strict=True) if all(map(len, pair))]


def _as_arms(batches: Sequence[Pair]) -> Arms:
    return Arms(
        [Found(Outcomes(values=new, source="The challenger")) for new, _ in batches],
        [Found(Outcomes(values=old, source="The control")) for _, old in batches],
    )


def _replayed(plan: ControlDesign, batches: Sequence[Pair]) -> Trial:
    """The log's own batches, if it has several at the plan's splits, and otherwise the plan's."""
    logged = Trial(plan, _as_arms(batches), cumulative=False)
    if len(batches) > 1 and not any(mismatch_notes(logged.allocations)):
        return logged
    return Trial(plan, _as_arms(list(_cut(plan, batches))), cumulative=False)


def _cut(plan: ControlDesign, batches: Sequence[Pair]) -> Iterator[Pair]:
    """The plan's batches, from the same stretch of time in both arms. One with items to spare is thinned."""
    left = list(reversed(batches))
    for size, split in zip(plan.sizes, plan.splits, strict=False):
        while size > 0 and left:
            pair, shares = left.pop(), (split, 1 - split)
            room = min(len(arm) / share for arm, share in zip(pair, shares, strict=True))
            counts = [max(round(min(size, room) * share), 1) for share in shares]
            ends = [
                max(round(min(size / room, 1) * len(arm)), n) for arm, n in zip(pair, counts, strict=True)
            ]
            new, old = (arm[np.arange(n) * end // n] for arm, n, end in zip(pair, counts, ends, strict=True))
            yield new, old
            size -= sum(counts)
            rest = pair[0][ends[0] :], pair[1][ends[1] :]
            if all(map(len, rest)):
                left.append(rest)


def _samplers(batches: Sequence[Pair], runs: int, rng: np.random.Generator) -> list[Callable[[int], Sample]]:
    """Both arms draw each batch as often as it weighs in the difference, so that drift cancels here too."""
    sizes = np.array([list(map(len, pair)) for pair in batches]).T
    weights = sizes.prod(axis=0) / sizes.sum(axis=0)
    return [
        sampler(np.concatenate(arm), 1, runs, rng, np.repeat(weights / n, n) if len(batches) > 1 else None)
        for arm, n in zip(zip(*batches, strict=True), sizes, strict=True)
    ]


def _resampled(
    designs: dict[str, ControlDesign],
    draws: Sequence[Callable[[int], Sample]],
    scale: float,
    has_both_signs: bool,
) -> dict[str, Any]:
    """For designs with the same batches, and each run: the look that ships, or minus the look that stops."""
    first = next(iter(designs.values()))
    sums = np.zeros(())
    ends = dict.fromkeys(designs, np.zeros(1, int))
    for look, sizes in enumerate(tracked(first.arm_sizes, "Looks"), start=1):
        arms = [draw(size).items for draw, size in zip(draws, sizes, strict=True)]
        sums = sums + terms(first, arms[0], arms[1], scale)
        contrast = Contrast(first, Terms(*sums), scale, has_both_signs)
        for name, design in designs.items():
            turn = design.turn(look, contrast.z if name == "plan" else contrast.ratio)
            ends[name] = np.where(ends[name], ends[name], look * turn)
    return ends


def _in_order(rival: ControlDesign, trial: Trial) -> tuple[str, int]:
    taken = 0
    for batch, ratio in zip(trial.allocations, trial.so_far.ratio, strict=True):
        look = rival.latest_look(batch.end)
        if look > taken and (turn := rival.turn(look, ratio)):
            return "ship" if turn > 0 else "stop", batch.end
        taken = look
    return "continue", trial.allocations[-1].end


def _strategy(
    name: str, plan: ControlDesign, gain: float, ends: Any, in_order: tuple[str, int]
) -> ControlStrategy:
    tested = np.array(plan.looks)[abs(ends) - 1]
    served = plan.served(abs(ends), ends > 0)
    return ControlStrategy(
        name=name,
        **strategy_fields(
            plan.items, gain, served, np.where(ends < 0, -ends, len(plan.sizes)), len(plan.looks)
        ),
        shipped=float(np.mean(ends > 0)),
        test_items=float(tested.mean()),
        in_order_action=in_order[0],
        in_order_items=in_order[1],
    )
