"""Plans with a control: their cutoffs, their figures, and how `decide` lives up to those."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import oabench as oa
from oabench._decisions.control.outlook import endings

RAW_ITEMS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "raw_items.py"))
OUTCOMES, ramp, simulate = (RAW_ITEMS[name] for name in ("OUTCOMES", "ramp", "simulate"))
BASE = {"items": 10_000, "better": "higher", "control": True}
REVENUE = np.concatenate([np.zeros(4900), np.random.default_rng(0).lognormal(3, 1, 100)])


def problem_of(plan):
    return oa.Problem(
        packets=plan.sizes,
        incumbent="concurrent",
        split=plan.splits,
        ship_from=plan.ship_from,
        criterion="avoidable",
    )


def game(plan):
    return oa.minimax(problem_of(plan), tolerance=1e-4)


@pytest.mark.parametrize(
    ("schedule", "value", "cutoffs"),
    [
        ({"looks": [0.1]}, 0.967493074, [0]),
        ({"batches": 4}, 0.440757883, [0.6286, 0.2872, 0]),
        ({"batches": 10}, 0.606435814, None),
        ({"batches": 50}, 0.713165208, None),
        ({"looks": "2%,5%,10%,25%"}, 0.873313143, [3.364, 1.9197, 1.0321, 0]),
        ({"looks": "5%,10%,15%,20%", "split": "1%,5%,25%,50%", "ship_from": 1}, 1.439001885, None),
    ],
)
def test_a_plan_plays_the_minimax_game(schedule, value, cutoffs):
    plan = oa.plan(**BASE, **schedule, sd=3)
    assert plan.outlook.worst_loss == pytest.approx(value * 3 * 100, rel=1e-3)
    if cutoffs:
        assert plan.ship_above_z == pytest.approx(cutoffs, abs=2e-3)
        assert plan.continue_above_z == pytest.approx(-np.array(cutoffs), abs=2e-3)


@pytest.mark.parametrize(
    "schedule",
    [
        {"looks": [1e-6, 1e-4, 0.01, 0.1]},
        {"looks": [1e-4, 0.05, 0.1, 0.2]},
        {"looks": [0.001, 0.1, 0.2, 0.3, 0.4], "split": [0.01, 0.1, 0.25, 0.5, 0.5]},
        {"batches": 200},
    ],
)
def test_both_boundaries_are_safe_at_little_cost(schedule):
    plan = oa.plan(**BASE | {"items": 10**8}, **schedule)
    assert plan.outlook.worst_loss < 1.01 * game(plan).upper * 10**4
    assert abs(plan.ship_above_z[-1]) < 0.1
    new, old = plan.arm_sizes[0]
    for z, action in [(-5, "stop"), (5, "ship" if plan.ship_from == 1 else "continue")]:
        mean = z * math.sqrt(1 / new + 1 / old)
        assert plan.decide([oa.Summary(new, mean, 1)], control=[oa.Summary(old, 0, 1)]).action == action


def test_a_very_early_look_leaves_the_later_cutoffs_as_they_would_be_without_it():
    early, plain = (
        oa.plan(**BASE | {"items": 10**8}, looks=looks)
        for looks in ([1e-4, 0.05, 0.1, 0.2], [0.05, 0.1, 0.2])
    )
    assert early.ship_above_z[1:] == pytest.approx(plain.ship_above_z, abs=0.4)
    assert early.continue_above_z == pytest.approx(-np.array(early.ship_above_z), abs=0.01)


@pytest.mark.parametrize(
    ("options", "splits", "ship_from"),
    [
        ({}, (0.5, 0.5, 0.5), 1),
        ({"split": "10%"}, (0.1, 0.1, 0.1), 1),
        ({"split": "1%, 25%,25%"}, (0.01, 0.25, 0.25), 2),
        ({"split": [0.01, "5%", 0.5, 1]}, (0.01, 0.05, 0.5), 3),
        ({"split": "1%,5%,50%", "ship_from": 2}, (0.01, 0.05, 0.5), 2),
    ],
)
def test_splits_and_the_first_look_that_may_ship(options, splits, ship_from):
    plan = oa.plan(**BASE, looks="10%,20%,30%", **options)
    assert (plan.splits, plan.ship_from) == (splits, ship_from)


@pytest.mark.parametrize(
    ("given", "margin", "relative"),
    [
        ({"tolerate": 0.5}, -0.5, 0),
        ({"tolerate": "2%"}, 0, -0.02),
        ({"require": "1"}, 1, 0),
        ({"require": "5%", "baseline": 9}, 0, 0.05),
    ],
)
def test_a_percentage_stays_one_of_the_controls_mean(given, margin, relative):
    plan = oa.plan(**BASE, batches=3, **given)
    assert (plan.margin, plan.relative_margin) == (margin, relative)


@pytest.mark.parametrize(
    ("incumbent", "sd"),
    [
        ({}, None),
        ({"sd": 3}, 3),
        ({"baseline": 0.36, "binary": True}, 0.48),
        ({"history": [-1, 1, 3]}, 2),
        ({"binary": True}, None),
        ({"history": [0] * 9}, None),
    ],
)
def test_the_text_is_in_the_users_units_if_there_are_any(incumbent, sd):
    plan = oa.plan(**BASE, batches=4, **incumbent)
    assert plan.outlook.worst_loss == pytest.approx(0.440758 * 100 * (sd or 1), rel=1e-3)
    assert ("* sd" in str(plan)) == (sd is None)
    for part in [
        "-0.63",
        f"{plan.outlook.shipped[2]:.1%}",
        f"{plan.outlook.test_items[1]:,.0f}",
        "no test of significance",
    ]:
        assert part in str(plan)


def test_sizes_for_a_largest_harm_beat_a_usual_ramp():
    sized, usual = (
        oa.plan(**BASE, sd=1, **schedule)
        for schedule in ({"batches": 3, "max_harm": 0.5}, {"looks": "5%,25%"})
    )
    costs = [0.5 * plan.challenger_items[0] + plan.outlook.worst_loss for plan in (sized, usual)]
    assert costs[0] < 0.8 * costs[1]


@pytest.mark.parametrize("options", [{"split": 0.05}, {"split": [0.05, 0.2, 0.5]}, {"ship_from": 3}])
def test_sizes_for_a_largest_harm_do_not_keep_a_better_challenger_waiting(options):
    """That wait is no part of the worst loss, so a test of nearly all items would print the least."""
    plan = oa.plan(**BASE, sd=1, batches=4, max_harm=0.06, **options)
    assert plan.looks[-1] < plan.items / 2
    assert list(plan.sizes) == sorted(plan.sizes)


def test_a_cutoff_just_below_zero_prints_without_a_sign():
    cutoffs = {"continue_above_z": [-0.003], "ship_above_z": [-0.003]}
    assert "-0.00" not in str(oa.ControlPlan(better="higher", sizes=(10, 10), splits=[0.5], **cutoffs))


def test_a_rule_of_ones_own_brings_its_batches_and_cutoffs():
    rule = oa.solve(oa.Problem(packets=[1, 2, 7], incumbent="concurrent", prior=oa.Normal(-1, 5))).rule
    plan = oa.plan(**BASE, rule=rule)
    assert (plan.sizes, plan.ship_above_z) == ((1000, 2000, 7000), pytest.approx(rule.ship_above_z, abs=1e-6))
    with pytest.raises(oa.InputError, match="without --control"):
        oa.plan(better="higher", baseline=0, sd=1, rule=rule)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"split": 50}, "such as 50% or 0.5"),
        ({"split": "half"}, "'half' is not"),
        ({"split": "100%"}, "below 100%"),
        ({"split": "1%,5%"}, "2 splits for 3 looks"),
        ({"ship_from": 4}, "from 1 to 3"),
        ({"ship_from": 0}, "from 1 to 3"),
        ({"max_harm": 1}, "needs the spread"),
        ({"baseline": 0.5, "binary": True, "require": 0.6}, "rate to 1.1"),
        ({"gaussian": True}, "not both"),
        ({"cap": "99%"}, "need a --history"),
        ({"control": [[1, 2]]}, "go to decide"),
        ({"control": False, "split": 0.5, "baseline": 1, "sd": 1}, "Give --control too"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(oa.InputError, match=cause):
        oa.plan(**BASE | {"batches": 4} | arguments)


@pytest.mark.parametrize("runs", [200, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["Gaussian", "binary, 10%", "revenue, 95% zeros"])
def test_raw_items_on_a_ramp_with_drift_match_the_figures(name, runs):
    plan = ramp(OUTCOMES[name])
    outlook = plan.outlook
    for gain, chance, items in zip(outlook.gains, outlook.shipped, outlook.test_items, strict=True):
        ships, tested, _ = simulate(plan, OUTCOMES[name], gain, runs)
        assert ships.mean() == pytest.approx(
            chance, abs=0.015 + 3.5 * math.sqrt(chance * (1 - chance) / runs)
        )
        assert tested.mean() == pytest.approx(items, abs=0.01 * items + 3.5 * tested.std() / math.sqrt(runs))


@pytest.mark.parametrize(
    ("name", "items", "shipped"),
    [("revenue, 95% zeros", 100_000, 0.879), ("lognormal latency", 10_000, 0.910)],
)
def test_a_multiple_of_the_control_has_its_own_sd_in_the_figures(name, items, shipped):
    """The chances are from 20,000 runs of `simulate` with no drift. One sd in both arms would give 89.6%."""
    assert ramp(OUTCOMES[name], items).outlook.shipped[2] == pytest.approx(shipped, abs=0.006)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("ship_from", [1, 3, 5])
def test_effects_of_every_size_fare_together_as_they_do_alone(backend, ship_from):
    problem = oa.Problem(packets=[2, 300, 5, 40_000, 90, 60_000], incumbent="concurrent", ship_from=ship_from)
    ships = [math.inf] * (ship_from - 1) + [4, 3, 3, 1, 0][ship_from - 1 :]
    rule = oa.Rule.from_cutoffs(problem, continue_above_z=[-4, -3, -3, -1, 0], ship_above_z=ships)
    alpha = np.sinh(np.linspace(-10, 10, 16))
    together = oa.profile(rule, alpha, backend=backend, tolerance=1e-7)
    alone = [oa.profile(rule, effect, backend=backend, tolerance=1e-7) for effect in alpha]
    for key in ("regret", "stop_chance", "ship_chance"):
        assert getattr(together, key) == pytest.approx(
            np.array([getattr(one, key) for one in alone]), abs=2e-7
        )


@pytest.mark.parametrize(
    ("sizes", "options", "error"),
    [
        ([100] * 30, {}, 1e-6),
        ([2, 300, 50, 40_000, 9000], {"ship_from": 4}, 1e-6),
        ([10, 1000, 10**5, 10**6], {"split": [0.001, 0.01, 0.5, 0.99], "ship_from": 1}, 1e-6),
        ([10**5, 2, 3, 10**5, 2, 10**5], {}, 1e-3),
    ],
    ids=["even", "late shipping", "steep", "slivers"],
)
def test_the_figures_are_the_solvers(sizes, options, error):
    plan = oa.plan(**BASE | {"items": 4 * sum(sizes)}, looks=np.cumsum(sizes), **options)
    cutoffs = {"continue_above_z": plan.continue_above_z, "ship_above_z": plan.ship_above_z}
    rule = oa.Rule.from_cutoffs(problem_of(plan), **cutoffs)
    alpha = np.append(np.sinh(np.linspace(-10, 10, 41)), plan.outlook.worst_gain * math.sqrt(plan.items))
    exact = oa.profile(rule, alpha, tolerance=1e-6)
    stopped, shipped = endings(plan, alpha)
    assert stopped == pytest.approx(exact.stop_chance[:, 1:], abs=error)
    assert shipped == pytest.approx(exact.ship_chance[:, 1:], abs=error)
    losses = (exact.regret - rule.problem.schedule.unavoidable(alpha)) * math.sqrt(plan.items)
    assert plan.outlook.worst_loss == pytest.approx(losses.max(), rel=10 * error)


def test_a_look_after_two_more_items_in_a_billion_changes_nothing():
    plain, extra = (
        oa.plan(**BASE | {"items": 10**10}, looks=looks).outlook
        for looks in ([10**9, 2 * 10**9], [10**9, 10**9 + 2, 2 * 10**9])
    )
    assert extra.worst_loss == pytest.approx(plain.worst_loss, rel=2e-3)
    assert extra.shipped == pytest.approx(plain.shipped, abs=2e-3)


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([104, 30, 1452, 18_658], {"split": [0.077, 0.196, 0.5], "ship_from": 2}),
        ([5, 4, 4, 5, 800_000, *[5] * 11, 800_000, 5, 5, 5, 56_000], {"split": 0.3, "ship_from": 7}),
        ([10**5, 10**4, 10**4, 10**6], {"split": [0.5, 0.9999, 1e-4], "ship_from": 1}),
        ([3341, 108_570, 592, 184_458, 370, 11_792], {"split": [0.001, 0.01, 0.05, 0.5, 0.9]}),
    ],
    ids=["a slight first look", "runs of slivers", "much served and little told", "dear slivers"],
)
def test_a_schedule_that_stands_in_for_the_plans_leaves_it_minimax(sizes, options):
    plan = oa.plan(**BASE | {"items": sum(sizes)}, looks=np.cumsum(sizes), **options)
    assert plan.outlook.worst_loss == pytest.approx(game(plan).upper * math.sqrt(plan.items), rel=3e-3)


def test_looks_that_add_next_to_nothing_leave_the_plan_minimax():
    sizes = np.rint(10 ** np.random.default_rng(7).uniform(1, 5, 20))
    plan = oa.plan(**BASE | {"items": 10**6}, looks=sizes.cumsum(), split=np.geomspace(0.01, 0.5, 20))
    assert plan.outlook.worst_loss == pytest.approx(game(plan).upper * 1000, rel=3e-3)


@pytest.mark.parametrize(
    ("incumbent", "draw"),
    [
        ({"history": REVENUE}, lambda rng, mean, n: rng.choice(REVENUE, n) * mean / REVENUE.mean()),
        ({"baseline": 0.004, "binary": True, "better": "lower"}, lambda rng, mean, n: rng.random(n) < mean),
    ],
    ids=["history", "rate"],
)
def test_with_few_events_the_figures_come_from_the_items(incumbent, draw):
    plan, rng, runs = (
        oa.plan(**BASE | {"items": 4000} | incumbent, looks="5%,10%,25%"),
        np.random.default_rng(1),
        1000,
    )
    outlook, served = plan.outlook, []
    for _ in range(runs):
        mean = plan.baseline + plan.sign * outlook.worst_gain
        new, old = ([draw(rng, level, n // 2) for n in plan.sizes[:-1]] for level in (mean, plan.baseline))
        decision = plan.decide(new, control=old, cumulative=False)
        served.append(decision.items / 2 + (decision.action == "ship") * (plan.items - decision.items))
    losses = outlook.worst_gain * ((3900 if outlook.worst_gain > 0 else 100) - np.array(served))
    assert outlook.worst_loss == pytest.approx(losses.mean(), abs=3.5 * losses.std() / math.sqrt(runs))
    assert outlook.worst_loss > 1.25 * evolve(plan, baseline=None).outlook.worst_loss
    assert "simulated" in str(plan)
