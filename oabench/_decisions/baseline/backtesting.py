"""A past experiment, replayed through a plan and through what people do without one."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import evolve, frozen
from scipy.special import stdtrit

from oabench._data.batches import Outcomes
from oabench._data.moments import Moments
from oabench._data.reader import Found
from oabench._data.repeats import sign_of_running_totals
from oabench._data.tallies import tallies
from oabench._decisions.backtest import (
    Replay,
    Strategy,
    all_outcomes,
    checked_resampling,
    refuse_running_totals,
    shortage_notes,
    strategy_fields,
)
from oabench._decisions.baseline.deciding import judge, outlier_notes
from oabench._decisions.baseline.decision import Decision
from oabench._decisions.baseline.design import BaselineDesign
from oabench._decisions.intake import Arrival, take_in
from oabench._decisions.resampling import Sample, sample_of, sampler
from oabench._decisions.wording import percent, shown
from oabench._output.tables import table
from oabench_backends.progress import tracked

LEVEL = 0.05


@frozen(kw_only=True)
class BaselineStrategy(Strategy):
    in_order_items: int  # that the challenger got with the rows in their own order
    in_order_gain: float  # of those items, over break-even


@frozen(kw_only=True)
class Backtest(Replay):
    """What `Plan.backtest` returns. `backtest[name]` is one of its `strategies`, such as "plan".

    `in_order` is the decision on the `outcomes` in their own order, with `warnings`. The `resamples`, of
    `items` each, are drawn with replacement from the `seed`, so the outcomes' `mean` is the true one in them.
    It, the `gain` per item over break-even and each strategy's `loss` are in the outcome's units.

    >>> plan = oa.plan(items=1000, looks=[4, 100], better="higher", baseline=10, sd=2)
    >>> plan.backtest([5, 7, 6, 8] * 250)["plan"].dropped
    1.0
    """

    mean: float
    in_order: Decision
    strategies: tuple[BaselineStrategy, ...]

    def __str__(self) -> str:
        in_order = [(s.name, f"{s.in_order_items:,}", shown(s.in_order_gain)) for s in self.strategies]
        header = ["strategy", "dropped", "at the first look", "challenger's items", "expected loss"]
        return self._report(
            f"The challenger's {self.outcomes:,} rows have mean {shown(self.mean, self.gain)}: "
            f"{self.verdict}.",
            table(["strategy", "challenger's items", "gain"], in_order),
            table(header, map(_resampled, self.strategies)),
            ["The t-test stops at any look that finds the challenger worse at the one-sided 5% level."],
        )


def backtest(
    plan: BaselineDesign, sources: Sequence[Any], resamples: int, seed: int, options: Arrival
) -> Backtest:
    resamples, seed = checked_resampling(resamples, seed)
    plan, found, warnings = take_in(plan, sources, {**options, "summaries": False}, needs_items=True)
    outcomes = all_outcomes(found, "challenger")
    refuse_running_totals(sign_of_running_totals(found, plan.sizes), options.get("cumulative"))
    warnings += outlier_notes(plan, tallies([outcomes], plan.cap, plan.kind == "binary"))
    values = outcomes.items(plan.cap)
    warnings += shortage_notes(len(values), plan.items)
    mean = float(Moments.of(values).mean)
    gain = plan.sign * (mean - plan.break_even)
    # A look that the rows do not reach is not taken.
    waves = np.split(values, [n for n in plan.looks if n <= len(values)])[:-1]
    in_order = _stopping_looks(plan, (sample_of(wave, plan.packet_size) for wave in waves), 1)
    decision = _replayed(plan, outcomes)
    in_order["plan"][0] = decision.batch if decision.action == "stop" else len(plan.sizes)
    draw = sampler(values, plan.packet_size, resamples, np.random.default_rng(seed))
    resampled = _stopping_looks(plan, map(draw, tracked(plan.sizes[:-1], "Looks")), resamples)
    items_by_look = np.array([0, *plan.looks, plan.items])
    strategies = []
    for name, looks in resampled.items():
        served = values[: items_by_look[in_order[name][0]]]
        strategies.append(
            BaselineStrategy(
                name=name,
                **strategy_fields(plan.items, gain, items_by_look[looks], looks, len(plan.looks)),
                in_order_items=len(served),
                in_order_gain=float((plan.sign * (served - plan.break_even)).sum()),
            )
        )
    return Backtest(
        outcomes=len(values), items=plan.items, mean=mean, gain=gain, resamples=resamples, seed=seed,
        in_order=decision, strategies=tuple(strategies), warnings=tuple(warnings),
    )  # fmt: skip


def _replayed(plan: BaselineDesign, outcomes: Outcomes) -> Decision:
    ends = [n for n in plan.looks if n <= len(outcomes)]
    if len(ends) == len(plan.looks) and len(outcomes) > ends[-1]:
        ends.append(plan.items)
    waves = [
        Found(evolve(outcomes[start:end], source=f"Batch {number}"))
        for number, (start, end) in enumerate(pairwise([0, *ends]), start=1)
    ]
    return evolve(judge(plan, waves, cumulative=False), warnings=())


def _stopping_looks(plan: BaselineDesign, batches: Iterator[Sample], runs: int) -> dict[str, Any]:
    """For each strategy and run, the look that drops the challenger: 0 is at the start, and K is never."""
    never = len(plan.sizes)
    by_plan, by_test = np.full(runs, never), np.full(runs, never)
    so_far = Sample(Moments(), Moments())
    for look, batch in enumerate(batches, start=1):
        items, packets = so_far = so_far.pooled(batch)
        stops = plan.stops(look, items.n, items.mean, packets.sd * math.sqrt(plan.packet_size))
        by_plan[stops & (by_plan == never)] = look
        score = plan.sign * (items.mean - plan.break_even) * math.sqrt(items.n)
        by_test[(score < stdtrit(items.n - 1, LEVEL) * items.sd) & (by_test == never)] = look
    return {
        "plan": by_plan,
        "t-test": by_test,
        "always switch": np.full(runs, never),
        "never switch": np.zeros(runs, int),
    }


def _resampled(strategy: Strategy) -> tuple[str, ...]:
    at_first = percent(strategy.dropped_at_look[0]) if strategy.challenger_items else ""
    return (
        strategy.name,
        percent(strategy.dropped),
        at_first,
        f"{strategy.challenger_items:,.0f}",
        strategy.loss_text,
    )
