"""What plans lose when their items come by the day, as a multiple of the worst loss that they print.

    python -m benchmarks.daily_pieces [PLANS OF EACH KIND] [SEED]

The plan gives the cutoffs that `decide` applies at the end of each day, and the solver the loss of that rule.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

import oabench as oa
from oabench._decisions.baseline.off_plan import OffPlanLimits
from oabench._decisions.control.planning import problem_of
from oabench._decisions.games import baseline_problem
from oabench._decisions.harm import LEVEL, standard_errors
from oabench._minimax.counts.limits import stop_chances
from oabench._output.tables import table

Plan = oa.Plan | oa.ControlPlan
HARM = -standard_errors(LEVEL)
EFFECTS = np.sinh(np.linspace(-6, 6, 161))
WEEK = (1.15, 1.2, 1.15, 1.1, 1, 0.7, 0.7)
KINDS = ("default", "gaussian", "rule", "binary", "control", "control on a ramp")


class Check(NamedTuple):
    """The end of a day: the items so far, the look that it meets or 0, and whether that is due."""

    items: int
    look: int
    is_due: bool


def checks(plan: Plan, days: Iterable[int]) -> list[Check]:
    """Up to the last look."""
    found, taken = [], 0
    for n in accumulate(days):
        look = plan.look_at(n := min(n, plan.items - 1), taken)
        found.append(Check(n, look, look > 0 and n >= plan.due[look - 1]))
        taken = look if found[-1].is_due else taken
        if taken == len(plan.looks):
            return found
    raise ValueError("The days end before the last look.")


def excess(plan: Plan, days: Iterable[int]) -> tuple[float, float]:
    """The worst loss over the printed one, which leaves out the planned first batch or a longer first day.

    And the same, where all that a late first look costs is left out as well.
    """
    met = checks(plan, days)
    losses = _with_control if isinstance(plan, oa.ControlPlan) else _against_baseline
    gains, loss, first_day, first_look = losses(plan, met, next(k for k, end in enumerate(met) if end.is_due))
    planned = (0, plan.sizes[0])
    if isinstance(plan, oa.ControlPlan):
        ship = plan.ship_from - 1
        planned = plan.looks[ship] - plan.challenger_items[ship], plan.challenger_items[0]
    strict, lenient = (
        (loss - abs(gains) * np.where(gains > 0, *np.maximum(planned, real))).max() / plan.outlook.worst_loss
        for real in (first_day, first_look)
    )
    return strict, lenient


def _against_baseline(plan: oa.Plan, met: Sequence[Check], first: int) -> tuple[Any, ...]:
    """Gains, their whole losses, and the items that a better and a worse challenger lose for sure."""
    assert plan.sd
    counts = np.array([end.items for end in met])
    sizes = np.diff([0, *counts, plan.items]).tolist()
    gains = EFFECTS * plan.sd / math.sqrt(plan.items)
    if plan.kind == "binary":
        rates = np.clip(plan.break_even + plan.sign * gains, 0, 1)
        gains = plan.sign * (rates - plan.break_even)
        stops = stop_chances(sizes, plan.break_even, plan.sign > 0, list(limits_met(plan, met)), rates)
        loss = gains * (stops @ (plan.items - counts) - plan.items * (gains < 0))
    else:
        cutoffs = [
            max(plan.least_score(look, plan.sd, n) / plan.sd, HARM) if look else HARM for n, look, _ in met
        ]
        rule = oa.Rule.from_cutoffs(oa.Problem(packets=sizes), cutoffs)
        loss = oa.regret(rule, EFFECTS, 1, tolerance=1e-3) * plan.sd * math.sqrt(plan.items)
    return gains, loss, (0, counts[0]), (0, counts[first])


def limits_met(plan: oa.Plan, met: Sequence[Check]) -> Iterator[int]:
    run, is_higher = OffPlanLimits(plan), plan.sign > 0
    for n, look, _ in met:
        bad = int(binom.isf(LEVEL, n, 1 - plan.break_even if is_higher else plan.break_even))
        limits = [n - bad if is_higher else bad, *([run.limit(look, n)] if look else [])]
        yield max(limits) if is_higher else min(limits)


def _with_control(plan: oa.ControlPlan, met: Sequence[Check], first: int) -> tuple[Any, ...]:
    counts = [0, *(end.items for end in met)]
    sizes = np.diff([*counts, plan.items])
    splits = np.array(list(map(plan.split_after, counts[:-1])))
    feet, tops = np.transpose([plan.cutoffs(look, n) if look else (HARM, math.inf) for n, look, _ in met])
    problem = problem_of(sizes.tolist(), splits.tolist(), 1 + int(np.isfinite(tops).argmax()))
    tops[problem.ship_from - 1 :] = np.minimum(tops[problem.ship_from - 1 :], 40)
    rule = oa.Rule.from_cutoffs(problem, np.maximum(feet, HARM), tops)
    ships = next(k for k, end in enumerate(met) if end.is_due and end.look >= plan.ship_from)
    old, new = (np.cumsum(sizes[:-1] * share) for share in (1 - splits, splits))
    loss = oa.regret(rule, EFFECTS, tolerance=1e-3) * math.sqrt(plan.items)
    return EFFECTS / math.sqrt(plan.items), loss, (old[0], new[0]), (old[ships], new[first])


def random_plan(kind: str, rng: np.random.Generator) -> Plan:
    """Equal batches, even looks over a part of the items, or looks that grow from a small one."""
    items = 1000 * round(10 ** rng.uniform(1, 3))
    looks = int(rng.choice([1, 2, 3, 3, 4, 5, 9, 19]))
    shares = [
        np.arange(1, looks + 1) / (looks + 1),
        np.arange(1, looks + 1) / looks * rng.uniform(0.1, 0.5),
        np.geomspace(rng.uniform(0.15, 0.6), rng.choice([0.005, 0.01, 0.02, 0.05, 0.1]), min(looks, 6))[::-1],
    ][rng.choice(3, p=[0.25, 0.25, 0.5])]
    given: dict[str, Any] = {"items": items, "looks": shares, "better": str(rng.choice(["higher", "lower"]))}
    match kind:
        case "default" | "gaussian":
            return oa.plan(**given, baseline=0, sd=1, gaussian=kind == "gaussian")
        case "binary":
            return oa.plan(**given, baseline=10 ** rng.uniform(math.log10(100 / items), -0.3), binary=True)
        case "rule":
            problem = baseline_problem(np.diff(np.rint([0, *1000 * shares, 1000])).astype(int).tolist())
            rule = oa.minimax(problem, tolerance=1e-3).rule
            return oa.plan(items=items, better=given["better"], baseline=0, sd=1, rule=rule)
        case "control":
            return oa.plan(**given, control=True, split=rng.choice([0.5, 0.5, 0.2, 0.05]))
    return oa.plan(**given, control=True, split=np.geomspace(0.5, rng.choice([0.01, 0.1]), len(shares))[::-1])


def random_days(plan: Plan, rng: np.random.Generator) -> list[int]:
    """A hundredth to a seventh of the items on average: steady, or by weekday and with a tenth of noise."""
    sizes = np.full(300, plan.items / 10 ** rng.uniform(math.log10(7), 2))
    if rng.random() < 0.5:
        sizes *= np.resize(np.roll(WEEK, rng.integers(7)), 300) * rng.uniform(0.9, 1.1, 300)
    return list(np.rint(sizes).astype(int).tolist())


def report(plans: int = 100, seed: int = 1) -> str:
    rows = []
    for kind in KINDS:
        rng, found = np.random.default_rng(seed), []
        for plan in (random_plan(kind, rng) for _ in range(plans)):
            for days in (random_days(plan, rng) for _ in range(10)):
                found.append((*excess(plan, days), max(days) / min(plan.sizes[:-1])))
        strict, lenient, length = np.transpose(found)
        most = strict[length <= 0.2].max()
        within = (f"{(ratios <= 1.05).mean():.1%}" for ratios in (strict, lenient))
        rows.append([kind, f"{most:.3f}", f"{np.median(strict):.2f}", *within, f"{lenient.max():.2f}"])
    header = [
        "plan",
        "short days: most",
        "all days: median",
        "within 1.05",
        "less lateness: within 1.05",
        "most",
    ]
    return table(header, rows)


if __name__ == "__main__":
    print(report(*map(int, sys.argv[1:])))
