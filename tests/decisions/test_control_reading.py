"""Both arms from one table, from summaries, or from each arm's own files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from attrs import evolve

import oabench as oa

PLAN = oa.ControlPlan(
    better="higher", sizes=(600, 600, 1200, 20_000), splits=(0.1, 0.5, 0.5),
    continue_above_z=(-4, -4, 0), ship_above_z=(None, 4, 0),
)  # fmt: skip
ARMS = {"arm": "arm", "challenger": "new"}


def log(days=6):
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(days), 300)
    is_new = rng.random(len(day)) < np.where(day < 2, 0.1, 0.5)
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-29") + pd.to_timedelta(day, "D"),
            "arm": np.where(is_new, "new", "old"),
            "amount": rng.normal(20 + 3 * day + 0.3 * is_new, 4).round(6),
        }
    )


def summaries(table):
    return table.groupby(["day", "arm"]).amount.agg(["count", "mean", "std"]).reset_index()


def figures(decision):
    return decision.action, decision.items, *np.round([decision.difference, decision.standard_error], 8)


def test_every_way_to_give_both_arms_decides_alike(tmp_path):
    table = log()
    new, old = (table[table.arm == arm] for arm in ("new", "old"))
    expected = PLAN.decide(
        [day.amount for _, day in new.groupby("day")], control=[day.amount for _, day in old.groupby("day")]
    )
    shuffled = table.sample(frac=1, random_state=0)
    shuffled.assign(arm=shuffled.arm.mask(shuffled.index % 7 == 0, shuffled.arm.str.upper())).to_csv(
        tmp_path / "log.csv", index=False
    )
    third = pd.concat([table, new.assign(arm="none", amount=99.0)])
    so_far = [table[table.day <= day] for day in table.day.unique()]
    for decision in [
        PLAN.decide(table, by="day", **ARMS),
        PLAN.decide(table, by="day", arm="arm", control="old"),
        PLAN.decide(table.assign(arm=table.arm == "new"), by="day", arm="arm", challenger=True),
        PLAN.decide(pl.DataFrame({name: table[name].to_list() for name in table}), by="day", **ARMS),
        PLAN.decide(tmp_path / "log.csv", by="day", **ARMS),
        PLAN.decide(third, by="day", control="old", **ARMS),
        PLAN.decide([day for _, day in table.groupby("day")], column="amount", **ARMS),
        PLAN.decide(new, control=old, by="day", column="amount"),
        PLAN.decide([new, old], by="day", **ARMS),
        PLAN.decide(summaries(table), **ARMS),
        PLAN.decide(summaries(table).sort_values(["arm", "day"]), **ARMS),
        PLAN.decide(summaries(table)[::-1], by="day", **ARMS),
        PLAN.decide(summaries(new), control=summaries(old)),
        PLAN.decide(shuffled.assign(user=range(len(table))), by="day", unit="user", **ARMS),
        PLAN.decide(table.assign(views=1), by="day", per="views", **ARMS),
    ]:
        assert figures(decision) == figures(expected)
    assert expected.action == "continue"
    totals = PLAN.decide(so_far, column="amount", cumulative=True, **ARMS)
    assert totals.difference == pytest.approx(expected.difference, abs=expected.standard_error)


def test_a_unit_is_compared_with_those_that_entered_with_it():
    """Each user spends again every day, so the early ones, who are nearly all the control's, have more."""
    users = log().assign(user=lambda table: table.index)
    rows = pd.concat([users[users.day <= day].assign(day=day) for day in users.day.unique()])
    days = (users.day.max() - users.day).dt.days + 1
    expected = PLAN.decide(users.assign(amount=users.amount * days), by="day", column="amount", **ARMS)
    decision = PLAN.decide(rows, by="day", unit="user", cumulative=False, **ARMS)
    assert figures(decision) == figures(expected)
    earlier = PLAN.decide(rows[rows.day < rows.day.max()], by="day", unit="user", cumulative=False, **ARMS)
    assert [step.z for step in earlier.path] == pytest.approx([step.z for step in decision.path[:-1]])


def test_a_unit_in_both_arms_is_pointed_out():
    table = log(2).assign(user=lambda table: table.index % 590)
    decision = evolve(PLAN, unit="user").decide(table, by="day", **ARMS)
    both = (table.groupby("user").arm.nunique() > 1).sum()
    assert f"for {both} of them" in decision.warnings[-1]


def test_a_ratio_and_a_cap_apply_to_both_arms():
    table = log(1).assign(views=lambda table: 1 + table.index % 3)
    sums = table.assign(amount=table.amount.clip(upper=22)).groupby("arm")[["amount", "views"]].sum()
    decision = PLAN.decide(table, column="amount", per="views", cap=22, **ARMS)
    assert [decision.mean, decision.control_mean] == pytest.approx((sums.amount / sums.views).tolist())


@pytest.mark.parametrize("present", ["new", "old"])
def test_an_arm_that_a_table_lacks_means_wait(present):
    table = log(3)
    assert PLAN.decide(table[table.arm == present], by="day", **ARMS).action == "wait"
    late = table[(table.arm == present) | (table.day < table.day.max())]
    for given in (late, summaries(late)):
        assert PLAN.decide(given, by="day", **ARMS).action == "wait"
    assert PLAN.decide(summaries(late), **ARMS).action == "wait"
    assert PLAN.decide(table[:0], by="day", **ARMS).action == "wait"


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda table: table, {"by": "day"}, "needs both arms"),
        (lambda table: table, {"by": "day", "arm": "arm"}, "--challenger LABEL.*'new', 'old'"),
        (
            lambda table: table,
            {"by": "day", "arm": "arm", "challenger": "B"},
            "No row has arm=B.*'new', 'old'",
        ),
        (lambda table: table, {"by": "day", "control": "NEW", **ARMS}, "not the same"),
        (lambda table: table, {"by": "day", "control": "odl", **ARMS}, "No row has arm=odl"),
        (lambda table: table, {"by": "day", "control": [[1]], **ARMS}, "not both"),
        (lambda table: table, {"column": "amount", **ARMS}, "one lump"),
        (
            lambda table: table.assign(arm=table.arm.mask(table.index == 4, "b")),
            {"by": "day", **ARMS},
            "more than two arms",
        ),
        (
            lambda table: table.assign(arm=table.arm.mask(table.index == 4)),
            {"by": "day", **ARMS},
            "row 5: this row has no arm",
        ),
        (lambda table: table, {"by": ["day", "arm"], **ARMS}, "name of one column, not a list"),
        (lambda table: table, {"by": log().day, **ARMS}, "name of one column, not a Series"),
        (lambda table: table, {"by": "day", "cumulative": "no", **ARMS}, "True or False, not 'no'"),
        (lambda table: table.assign(amount=None), {"by": "day", **ARMS}, "^Frame 1, row 1"),
        (lambda table: summaries(table).drop(2), ARMS, "Give --by day"),
        (lambda table: summaries(table)[::-1], ARMS, "Give --by day"),
    ],
)
def test_refusals(change, options, cause):
    with pytest.raises(oa.InputError, match=cause):
        PLAN.decide(change(log()), **options)


def test_batches_too_small_to_hold_both_arms_are_named_as_the_cause():
    table = log(3).assign(second=range(900))
    decision = PLAN.decide(table, by="second", column="amount", **ARMS)
    assert any("--by a column such as the day" in note for note in decision.warnings)
    assert "would pass that look" not in decision.reason
    assert not any("such as the day" in note for note in PLAN.decide(log(), by="day", **ARMS).warnings)
    with pytest.raises(oa.InputError, match="--by a column such as the day"):
        PLAN.backtest(table, by="second", column="amount", **ARMS)


@pytest.mark.parametrize(
    ("shift", "cumulative", "doubt"), [(0, False, "Is one a copy?"), (1, True, "snapshots"), (1, False, None)]
)
def test_a_second_summary_for_a_day_brings_a_warning_if_it_may_count_twice(shift, cumulative, doubt):
    first = summaries(log(1))
    table = pd.concat([first, first.assign(mean=first["mean"] + shift)])
    decision = PLAN.decide(table, by="day", cumulative=cumulative, **ARMS)
    notes = [note for note in decision.warnings if "2024-01-29" in note]
    assert decision.items == 600
    assert [doubt in note for note in notes] == [True] * bool(doubt)


def test_one_file_is_not_both_arms_and_a_known_baseline_takes_no_control(tmp_path):
    log().to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(oa.InputError, match="given twice"):
        PLAN.decide(path, control=path, column="amount")
    known = oa.Plan(
        kind="default", better="higher", sizes=(9, 9), baseline=1, break_even=1, sd=1, cutoffs=[0]
    )
    with pytest.raises(oa.InputError, match="made with --control"):
        known.decide(path, **ARMS)
