"""Decisions beside a control: the statistic, the looks, and what may go wrong on a ramp."""

import json
import math

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oabench as oa

S = oa.Summary
EVEN = oa.ControlPlan(
    better="higher", sizes=(2000, 2000, 4000, 32_000), splits=(0.5, 0.5, 0.5),
    continue_above_z=(-2, -1, 0), ship_above_z=(2, 1, 0),
)  # fmt: skip
RAMP = oa.ControlPlan(
    better="higher", sizes=(10_000, 10_000, 10_000, 70_000), splits=(0.01, 0.1, 0.5),
    continue_above_z=(-4, -2, 0), ship_above_z=(None, None, 0),
)  # fmt: skip
ERRORS = evolve(EVEN, better="lower")


def decide(plan, *pairs, **options):
    return plan.decide([new for new, _ in pairs], control=[old for _, old in pairs], **options)


def pair(z, n=1000, level=10, sd=2, control=None):
    """A batch whose own difference is z standard errors."""
    control = control or n
    return S(n, level + z * sd * math.sqrt(1 / n + 1 / control), sd), S(control, level, sd)


def counts(bad, n, control_bad, control=None):
    return S(n, successes=bad), S(control or n, successes=control_bad)


def drawn(seed, sizes=((1000, 1000), (1000, 1000)), gain=0.0):
    rng = np.random.default_rng(seed)
    return [
        (rng.normal(10 + 5 * k + gain, 2, a), rng.normal(10 + 5 * k, 2, b)) for k, (a, b) in enumerate(sizes)
    ]


def totals(pairs):
    return [
        tuple(np.concatenate(arm) for arm in zip(*pairs[: k + 1], strict=True)) for k in range(len(pairs))
    ]


@pytest.mark.parametrize(
    ("z", "action", "split"),
    [(-2.01, "stop", 0), (-1.99, "continue", 0.5), (1.99, "continue", 0.5), (2.01, "ship", 1)],
)
def test_the_action_turns_at_the_cutoffs(z, action, split):
    decision = decide(EVEN, pair(z))
    assert (decision.action, decision.split, decision.items, decision.look) == (action, split, 2000, 1)
    assert (decision.difference, decision.standard_error) == pytest.approx((z * 0.0894427, 0.0894427))
    mirror = decide(ERRORS, pair(-z))
    assert (mirror.action, mirror.z, mirror.difference) == (
        action,
        pytest.approx(decision.z),
        pytest.approx(-decision.difference),
    )


def test_the_difference_is_that_of_a_regression_with_a_level_for_each_batch():
    pairs = drawn(0, [(100, 9900), (1000, 9000), (5000, 5000)], gain=0.02)
    rows = [(y, arm == 0, *np.eye(3)[k]) for k, both in enumerate(pairs) for arm in (0, 1) for y in both[arm]]
    y, x = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    (difference, *_), [squares], *_ = np.linalg.lstsq(x, y)
    decision = decide(RAMP, *pairs)
    assert decision.difference == pytest.approx(difference, rel=1e-9)
    assert decision.mean - decision.control_mean == pytest.approx(difference)
    assert decision.standard_error == pytest.approx(
        math.sqrt(squares / len(y) * np.linalg.inv(x.T @ x)[0, 0]), rel=0.02
    )


@pytest.mark.parametrize("drift", [-5, 5])
@pytest.mark.parametrize(("z", "action"), [(-0.5, "stop"), (0.5, "ship")])
def test_drift_on_a_ramp_changes_nothing(drift, z, action):
    sizes = [(100, 9900), (1000, 9000), (5000, 5000)]
    flat, moving = (
        decide(RAMP, *(pair(z, a, 10 + k * step, control=b) for k, (a, b) in enumerate(sizes)))
        for step in (0, drift)
    )
    assert (moving.action, moving.z, moving.warnings) == (action, pytest.approx(flat.z), ())


def test_z_is_students_t_on_the_gaussians_scale():
    plan = evolve(EVEN, sizes=(12, 2000, 4000, 32_000))
    for t in (0.5, 2, 4):
        assert decide(plan, pair(t, n=6)).z == pytest.approx(stats.norm.isf(stats.t.sf(t, 10)), abs=0.02)


def test_the_controls_sd_is_a_floor_and_a_wider_spread_counts_at_a_slope():
    assert decide(EVEN, (S(1000, 9.9, 0.1), S(1000, 10, 2))).standard_error == pytest.approx(
        2 / math.sqrt(500)
    )
    floor, error = 2 / math.sqrt(500), math.sqrt((36 + 4) / 1000)
    edge = -2 * floor - 0.9 * (error - floor)
    actions = [
        decide(EVEN, (S(1000, 10 + edge * factor, 6), S(1000, 10, 2))).action for factor in (0.995, 1.005)
    ]
    assert actions == ["continue", "stop"]


def test_a_control_with_few_events_condemns_no_single_one():
    plan, zeros = evolve(ERRORS, sizes=(20_000, 2000, 4000, 32_000)), np.zeros(9998)
    for control in ([0, 0], [0, 0.5], [0.4, 0.5]):
        assert decide(plan, ([*zeros, 0, 9], [*zeros, *control])).action == "continue"


@pytest.mark.parametrize(("bad", "control_bad"), [(1, 10), (2, 10), (3, 10), (0, 50), (4, 200)])
def test_z_of_rare_events_in_a_small_arm_follows_the_exact_tail(bad, control_bad):
    law = stats.hypergeom(10_000, bad + control_bad, 100)
    exact = stats.norm.ppf(law.sf(bad) + law.pmf(bad) / 2)
    assert decide(evolve(RAMP, better="lower"), counts(bad, 100, control_bad, 9900)).z == pytest.approx(
        exact, abs=0.55 if not bad else 0.25
    )


def test_a_tie_goes_on_and_ships_at_the_last_look():
    plan = evolve(ERRORS, continue_above_z=(0.01, 0.01, 0.01), ship_above_z=(2, 1, 0.01))
    for tie in (
        counts(0, 1000, 0),
        counts(7, 1000, 7),
        (S(1000, 0.1 + 0.2, 2), S(1000, 0.3, 2)),
        pair(0, sd=0),
    ):
        assert [decide(plan, *[tie] * k, cumulative=False).action for k in (1, 2, 4)] == [
            "continue",
            "continue",
            "ship",
        ]


@pytest.mark.parametrize(
    ("margin", "better", "break_even"),
    [
        ({"margin": -0.5}, "higher", 9.5),
        ({"margin": 0.5}, "lower", 9.5),
        ({"relative_margin": 0.1}, "higher", 11),
        ({"relative_margin": -0.1}, "lower", 11),
    ],
)
def test_margins_move_break_even_with_the_control(margin, better, break_even):
    plan = evolve(EVEN, better=better, **margin)
    for scale, shift, wanted in [
        (2, 0.001, "ship"),
        (2, -0.001, "stop"),
        (0.01, 0.0001, "ship"),
        (0.01, -0.0001, "stop"),
    ]:
        level = 10 * scale
        mean = (break_even * scale if plan.relative_margin else level + break_even - 10) + plan.sign * shift
        assert decide(plan, (S(4000, mean, 2), S(4000, level, 2))).action == wanted


def test_a_tolerance_ships_a_challenger_with_no_errors_once_that_is_telling():
    actions = [decide(evolve(ERRORS, margin=-m), counts(0, 1000, 0)).action for m in (0.0005, 0.005)]
    assert actions == ["continue", "ship"]


@pytest.mark.parametrize(
    ("n", "action", "look", "next_items"),
    [(969, "wait", 0, 62), (970, "continue", 1, 2060), (2000, "continue", 2, 4000)],
)
def test_the_look_follows_the_items_of_both_arms(n, action, look, next_items):
    decision = decide(EVEN, pair(0.5, n))
    assert (decision.action, decision.look, decision.next_items) == (action, look, next_items)


def test_no_look_ships_before_it_may():
    decision = decide(RAMP, pair(30, 100, control=9900))
    assert (decision.action, decision.split, decision.ship_above_z) == ("continue", 0.1, math.inf)
    assert "10% of the next 10,000 items" in decision.reason


def test_an_arm_with_no_rows_means_wait():
    new, old = pair(9)
    for batches, control in [([], []), ([new], []), ([], [old]), ([new], [[]]), ([pair(0)[0], new], [old])]:
        assert EVEN.decide(batches, control=control).action == "wait"
    assert EVEN.decide([]).action == "wait"
    assert decide(EVEN, (S(5000, 11, 2), [10])).action == "wait"


def test_days_before_the_challenger_began_do_not_count():
    decision = decide(EVEN, ([], S(50_000, 3, 2)), pair(1))
    assert (decision.action, decision.items, decision.look) == ("continue", 2000, 1)
    assert "Batch 1 holds one arm only" in decision.warnings[-1]


def test_batches_of_one_pair_are_a_paired_test():
    rng = np.random.default_rng(0)
    old = rng.normal(np.linspace(0, 50, 1000), 2)
    new = old + rng.normal(0.05, 2, 1000)
    decision = decide(EVEN, *zip(new[:, None], old[:, None], strict=True))
    assert decision.difference / decision.standard_error == pytest.approx(stats.ttest_rel(new, old).statistic)


def test_values_that_only_stand_in_never_ship():
    blank, some = [math.nan] * 1000, np.arange(1000) % 10 == 0
    assert decide(ERRORS, (blank, some), missing=0).action == "wait"
    assert decide(ERRORS, (some, blank), missing=1).action == "wait"
    assert decide(ERRORS, (some, some), (blank, some), missing=1).action == "stop"
    with pytest.raises(oa.InputError, match="Every value is missing"):
        decide(ERRORS, (blank, some), missing=1)


@pytest.mark.parametrize(("challenger", "warns"), [(1060, False), (1080, True), (900, True)])
def test_a_split_beyond_chance_brings_a_warning(challenger, warns):
    decision = decide(EVEN, pair(0, challenger, control=2000 - challenger))
    assert ["Split mismatch" in text for text in decision.warnings] == [True] * warns


@pytest.mark.parametrize(
    "sizes",
    [[(1100, 18_900)], [(6100, 23_900)], [(15_000, 15_000)], [(100, 9900), (3500, 11_500)], [(600, 14_400)]],
)
def test_a_lump_over_several_splits_is_refused(sizes):
    with pytest.raises(oa.InputError, match=r"one lump.*--by"):
        decide(RAMP, *(pair(0, a, control=b) for a, b in sizes), cumulative=False)


@pytest.mark.parametrize(
    "sizes", [[(150, 14_850)], [(250, 24_750)], [(80, 7920), (1200, 10_800)], [(100, 9900), (1500, 13_500)]]
)
def test_a_batch_that_runs_past_a_look_at_one_split_is_no_lump(sizes):
    assert decide(RAMP, *(pair(0, a, control=b) for a, b in sizes), cumulative=False).action == "continue"


def test_running_totals_under_one_split_are_read_as_they_stand():
    """The outcomes grow, so that no second batch could lie between these."""
    first, second = counts(100, 1000, 100), counts(1500, 2000, 1490)
    decision = decide(EVEN, first, second, cumulative=True)
    assert (decision.z, decision.items, decision.warnings) == (
        pytest.approx(decide(EVEN, second).z),
        4000,
        (),
    )


def test_running_totals_are_taken_apart_where_the_split_changes():
    pairs = drawn(1, [(100, 9900), (1000, 9000), (5000, 5000)])
    expected, decision = decide(RAMP, *pairs), decide(RAMP, *totals(pairs), cumulative=True)
    assert (decision.action, decision.z) == (expected.action, pytest.approx(expected.z))
    assert "taken apart" in decision.warnings[0]
    unplanned = drawn(1, [(500, 500), (100, 900)])
    assert decide(EVEN, *totals(unplanned), cumulative=True).z == pytest.approx(decide(EVEN, *unplanned).z)
    with pytest.raises(oa.InputError, match="If outcomes keep growing"):
        decide(RAMP, counts(10, 100, 990, 9900), counts(700, 1100, 12_000, 18_900), cumulative=True)


@pytest.mark.parametrize("summarised", [False, True])
@pytest.mark.parametrize(
    ("plan", "sizes"), [(EVEN, [(1000, 1000)] * 2), (RAMP, [(100, 9900), (1000, 9000)])], ids=["even", "ramp"]
)
def test_running_totals_are_not_added_unasked(plan, sizes, summarised):
    def given(pairs):
        return [
            [S(len(arm), arm.mean(), arm.std(ddof=1)) if summarised else arm for arm in each]
            for each in pairs
        ]

    assert decide(plan, *given(drawn(2, sizes))).items == sum(map(sum, sizes))
    with pytest.raises(oa.InputError, match="--cumulative"):
        decide(plan, *given(totals(drawn(2, sizes))))


@pytest.mark.parametrize("seed", range(4))
def test_shifts_and_scales_change_nothing(seed):
    pairs = drawn(seed, gain=0.03)
    decision = decide(EVEN, *pairs)
    for shift, scale in [(1e9, 1), (0, 1e-200), (0, 1e200), (-10, 1)]:
        twin = decide(EVEN, *((shift + scale * new, shift + scale * old) for new, old in pairs))
        assert (twin.action, twin.z) == (decision.action, pytest.approx(decision.z, abs=1e-4))
        assert twin.standard_error / scale == pytest.approx(decision.standard_error)


@given(st.integers(0, 10**6), st.sampled_from([0, 10]))
def test_a_worse_item_never_rescues_the_challenger(seed, level):
    new, old = np.random.default_rng(seed).normal([[level - 0.2], [level]], 1, (2, 30))
    plan, harms = evolve(EVEN, sizes=(60, 60, 60, 600)), [0, 1, 3, *np.logspace(1, 9, 17), 1e299]
    stops = [decide(plan, (new - harm * (np.arange(30) == 0), old)).action == "stop" for harm in harms]
    assert stops == sorted(stops)
    assert stops[-1]


def test_overwhelming_harm_stops_at_any_time():
    assert [decide(EVEN, pair(z, 400)).action for z in (-4.6, -4.9)] == ["wait", "stop"]
    good = pair(1.9)
    assert [decide(RAMP, pair(30, 100, control=9900), pair(z, 50, control=450)).action for z in (-6, -8)] == [
        "continue",
        "stop",
    ]
    assert decide(EVEN, good, pair(-5.5, 100)).action == "continue"


@pytest.mark.parametrize("pieces", [1, 3])
def test_harm_in_counts_is_fishers_test(pieces):
    for bad in range(3, 40):
        chances = np.ones(1)
        for _ in range(pieces):
            chances = np.convolve(chances, stats.hypergeom.pmf(np.arange(bad + 2), 400, bad + 1, 200))
        decision = decide(ERRORS, *[counts(bad, 200, 1)] * pieces, cumulative=False)
        assert (decision.action == "stop") == (chances[bad * pieces :].sum() <= 1e-6)


def test_one_catastrophic_item_stops_before_the_first_look():
    new, old = np.random.default_rng(0).normal(100, 20, (2, 50))
    decision = decide(ERRORS, ([*new, 60_000], old))
    assert (decision.action, "Batch 1, item 51" in decision.reason) == ("stop", True)
    assert decide(ERRORS, (new, [*old, 60_000])).action == "wait"


@pytest.mark.parametrize("split", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("zeros", [0, 0.99])
@pytest.mark.parametrize("better", ["higher", "lower"])
def test_skewed_items_raise_few_false_alarms(split, zeros, better):
    plan = evolve(EVEN, better=better, sizes=(10**6,) * 4, splits=(split,) * 3)
    rng, n = np.random.default_rng(0), round(200 * split)
    runs = rng.lognormal(0, 1.5, (60, 10, 200)) * (rng.random((60, 10, 200)) >= zeros)
    assert {
        plan.decide(list(run[:, :n]), control=list(run[:, n:]), cumulative=False).action for run in runs
    } == {"wait"}


def test_a_stop_stays_and_so_does_a_ship_without_overwhelming_harm():
    assert decide(EVEN, pair(-3), pair(50)).action == "stop"
    later = decide(EVEN, pair(3), pair(-4), pair(0))
    assert (later.action, later.batch, later.z) == ("ship", 1, decide(EVEN, pair(3)).z)


def test_harm_after_a_ship_stops_however_good_the_start():
    assert decide(EVEN, pair(30), pair(-3, level=20), pair(-3, level=30)).action == "ship"
    decision = decide(EVEN, pair(30), *(pair(-3, level=level) for level in (20, 30, 40, 50)))
    assert (decision.action, decision.batch, decision.items) == ("stop", 4, 8000)
    assert "since the ship" in decision.reason


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize(("later", "action"), [(900, "ship"), (1700, "ship"), (2600, "stop"), (9000, "stop")])
def test_after_a_ship_with_no_control_only_a_break_stops(later, action, cumulative):
    """The control had 5% of errors."""
    after = S(20_000 + 1000 * cumulative, successes=later + 20 * cumulative)
    decision = ERRORS.decide(
        [S(1000, successes=20), after], control=[S(1000, successes=50)], cumulative=cumulative
    )
    assert decision.action == action
    assert ("no control after the ship" in "".join(decision.warnings)) == (action == "ship")


def test_drift_that_the_control_showed_is_no_break():
    new, old = zip(pair(0, level=100), pair(4, level=95), strict=True)
    actions = [
        EVEN.decide([*new, *(S(5000, level, 2) for level in levels)], control=old).action
        for levels in ([90, 85, 80], [60])
    ]
    assert actions == ["ship", "stop"]


def test_a_stored_plan_is_the_same_plan(tmp_path):
    RAMP.save(tmp_path / "plan.json")
    assert oa.load_plan(tmp_path / "plan.json") == RAMP


@pytest.mark.parametrize(
    "change",
    [{"splits": [0.5]}, {"splits": [0, 0.5, 1]}, {"ship_above_z": [None] * 3},
     {"continue_above_z": [-1, None, 0]}, {"ship_above_z": [-5, 1, 0]}, {"margin": "1%"},
     {"kind": "gaussian"}, {"control": False}],
)  # fmt: skip
def test_a_damaged_plan_is_refused(tmp_path, change):
    (tmp_path / "plan.json").write_text(json.dumps(RAMP.to_dict() | change))
    with pytest.raises(oa.InputError, match="damaged"):
        oa.load_plan(tmp_path / "plan.json")
