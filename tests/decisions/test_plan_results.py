"""What every plan, decision and backtest can do, and the commands for plans with a control."""

import json
import os
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import oabench as oa

NAME = "cost \x1b[2J$x$"
TABLE = pd.DataFrame(
    {
        "day": np.repeat(["wave\x07 1", "wave\x07 2"], 200),
        "arm": ["a", "b"] * 200,
        NAME: np.random.default_rng(0).normal(5, 1, 400),
    }
)


@pytest.fixture(scope="module", params=[False, True], ids=["baseline", "control"])
def results(request):
    plan = oa.plan(
        items=1000, looks=[20, 100], better="higher", history=TABLE, column=NAME, cap=9, control=request.param
    )
    arms = {"arm": "arm", "challenger": "b"} if request.param else {}
    return plan, plan.decide(TABLE, by="day", **arms), plan.backtest(TABLE, resamples=10, by="day", **arms)


def test_results_pickle_and_give_records(results):
    for result, key in zip(results, ("look", "batch", "name"), strict=True):
        copy = pickle.loads(pickle.dumps(result))
        assert (copy, str(copy)) == (result, str(result))
        assert pd.DataFrame(result.rows())[key].is_unique


def test_results_draw_on_given_axes_and_nowhere_else(results):
    for result in results:
        first, second = (canvas := Figure()).subplots(2)
        assert result.plot(second) is second
        assert (second.has_data(), first.has_data(), canvas.legends) == (True, False, [])


def test_control_characters_reach_neither_text_nor_pictures(results, tmp_path):
    assert r"(wave\x07 " in str(results[1])
    for result in results:
        assert str(result).replace("\n", "").isprintable()
        result.plot(tmp_path / "plot.svg")
        ElementTree.parse(tmp_path / "plot.svg")
    assert r"cost \x1b[2J$x$" in results[0].plot(Figure().subplots()).get_ylabel()


def test_one_item_is_singular():
    plan = oa.plan(items=10, looks=[4], better="higher", baseline=0, sd=1)
    texts = [str(plan.decide([values])) for values in ([1], [1, 2, 3], [-9] * 9, [1] * 9)]
    assert all(" 1 item" in text and " 1 items" not in text for text in texts)


@pytest.fixture
def folder(tmp_path):
    oa.ControlPlan(
        better="lower", sizes=(40, 40, 120), splits=(0.5, 0.5), continue_above_z=(-2, 0), ship_above_z=(2, 0)
    ).save(tmp_path / "plan.json")
    for name, shift in {"good": -9, "even": 0, "bad": 9, "old": 0}.items():
        (tmp_path / f"{name}.csv").write_text("ms\n" + "".join(f"{100 + k % 7 + shift}\n" for k in range(20)))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "action", "code"), [("good", "ship", 12), ("even", "continue", 0), ("bad", "stop", 10)]
)
def test_decide_exits_with_its_action_and_loads_nothing_heavy(oabench, folder, name, action, code):
    arguments = ("decide", "plan.json", f"{name}.csv", "--control", "old.csv", "--json")
    done = oabench(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    decision, loaded = (
        json.loads(done.stdout),
        {line.split("|")[-1].strip() for line in done.stderr.splitlines()},
    )
    assert (decision["action"], done.returncode) == (action, code)
    assert decision.keys() >= {"difference", "standard_error", "split", "path"}
    assert not loaded & {"pandas", "scipy", "matplotlib", "numba", "oabench._solver"}


def test_the_commands_print_what_the_results_do(oabench, tmp_path):
    TABLE.rename(columns={NAME: "y"}).to_csv(log := tmp_path / "log.csv", index=False)
    made = oabench(
        "plan",
        "--control",
        "--items=1000",
        "--looks=10%,40%",
        "--split=50%",
        "--better=higher",
        "-o",
        "plan.json",
    )
    plan, options = oa.load_plan(tmp_path / "plan.json"), {"by": "day", "arm": "arm", "challenger": "b"}
    flags = [f"--{key}={value}" for key, value in options.items()]
    assert made.stdout == f"{plan}\n"
    assert oabench("decide", "plan.json", log, *flags).stdout == f"{plan.decide(log, **options)}\n"
    assert oabench("backtest", "plan.json", log, *flags).stdout == f"{plan.backtest(log, **options)}\n"
    printed = json.loads(oabench("backtest", "plan.json", log, *flags, "--json", "--resamples=5").stdout)
    assert printed["in_order"]["action"] == printed["strategies"][0]["in_order_action"]
