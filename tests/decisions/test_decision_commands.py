import json
import os

import numpy as np
import pytest

import oabench as oa

PLAN = ("plan", "--items", "1e3", "--looks", "1%,5%,25%", "--better", "lower", "-o", "plan.json")


@pytest.fixture
def folder(tmp_path):
    plan = oa.Plan(
        kind="default",
        better="lower",
        sizes=(3, 3, 4),
        baseline=2,
        break_even=2,
        sd=1,
        cutoffs=(-1, 0),
        column="time",
    )
    plan.save(tmp_path / "plan.json")
    for name, times in {"good": (1, 2, 3), "bad": (5, 6, 7), "gap": (1, "", 3)}.items():
        (tmp_path / f"{name}.csv").write_text(
            "arm,time\nold,99\n" + "".join(f"new,{time}\n" for time in times)
        )
    return tmp_path


def test_plan_reads_a_history_and_saves_what_it_prints(oabench, tmp_path):
    (tmp_path / "log.csv").write_text("Arm;Cost $ 1 $\nold;1,5\nnew;9\nold;2,5\nold;\nold;3,5\n")
    done = oabench(
        *PLAN, "--history", "log.csv", "--where", "arm=old", "--missing", "drop", "--json", "--plot", "p.svg"
    )
    printed, plan = json.loads(done.stdout), oa.load_plan(tmp_path / "plan.json")
    assert (plan.baseline, plan.sd, plan.history_rows, plan.sizes) == (2.5, 1, 3, (10, 40, 200, 750))
    assert (printed["thresholds"], printed["outlook"]["dropped"]) == (
        list(plan.thresholds),
        list(plan.outlook.dropped),
    )
    assert "mean Cost $ 1 $" in (tmp_path / "p.svg").read_text()


def test_plan_does_not_overwrite_its_history(oabench, folder):
    before = (folder / "good.csv").read_text()
    done = oabench(*PLAN[:-1], "good.csv", "--history", "good.csv", "--column", "time")
    assert (done.returncode, (folder / "good.csv").read_text()) == (2, before)


@pytest.mark.parametrize(
    ("files", "action", "code"),
    [([], "wait", 11), (["good.csv"], "continue", 0), (["bad.csv", "good.csv"], "stop", 10)],
)
def test_decide_exits_with_its_action(oabench, folder, files, action, code):
    done = oabench("decide", "plan.json", *files, "--where", "arm=new", "--json")
    decision = json.loads(done.stdout)
    assert (decision["action"], done.returncode) == (action, code)
    assert decision.keys() >= {"items", "mean", "sd", "threshold", "warnings"}


def test_summaries_give_the_rows_answer(oabench, folder):
    (folder / "waves.csv").write_text("n,mean,sd\n3,2,1\n3,6,1\n")
    by_rows = oabench(
        "decide", "plan.json", "good.csv", "bad.csv", "--where", "arm=new", "--plot", "path.png"
    )
    assert by_rows.stdout.startswith("stop: After batch 2, the mean of 6 items is 4, above the threshold 2.")
    assert oabench("decide", "plan.json", "--summaries", "waves.csv").stdout == by_rows.stdout
    assert (folder / "path.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["plan.json", "gap.csv"], "gap.csv, line 4"),
        (["plan.json", "good.csv", "./good.csv"], "given twice"),
        (["good.csv", "bad.csv"], "not a plan"),
    ],
)
def test_bad_input_is_never_continue(oabench, folder, arguments, cause):
    done = oabench("decide", *arguments, "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_plan_remembers_how_its_history_was_read(oabench, tmp_path):
    rows = [f"{arm},u{k % 20},{k % 7},{1 + k % 3}" for arm in ("old", "new") for k in range(60)]
    (tmp_path / "log.csv").write_text("\n".join(["arm,user,clicks,views", *rows]))
    metric = ("--column", "clicks", "--unit", "user", "--per", "views", "--cap", "90%")
    printed = oabench(*PLAN, "--history", "log.csv", "--where", "arm=old", *metric).stdout
    assert "20 items of history with arm=old" in printed
    assert "the history's 90% quantile" in printed
    assert "--where arm=LABEL" in oabench("decide", "plan.json", "log.csv").stderr
    piped = oabench(
        "decide", "plan.json", "-", "--where", "arm=new", "--json", input=(tmp_path / "log.csv").read_text()
    )
    plan, decision = oa.load_plan(tmp_path / "plan.json"), json.loads(piped.stdout)
    assert (decision["items"], decision["mean"], decision["sd"]) == pytest.approx(
        (20, plan.baseline, plan.sd)
    )


def test_decide_loads_nothing_heavy(oabench, folder):
    arguments = ("plan.json", "gap.csv", "--where", "arm=new", "--missing", "2")
    done = oabench("decide", *arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert loaded & {"duckdb", "pyarrow", "pandas", "scipy", "matplotlib", "numba", "sympy"} == {"duckdb"}


@pytest.mark.parametrize("incumbent", ["--sd=1", "--binary"])
def test_plan_loads_nothing_heavy(oabench, incumbent):
    done = oabench(*PLAN, "--baseline=0.5", incumbent, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert not loaded & {"duckdb", "scipy.stats", "scipy.signal", "matplotlib"}
    assert ("scipy.optimize" in loaded) == (incumbent == "--binary")  # whose limits need a linear program


def test_backtest_joins_its_files(oabench, folder):
    arguments = ("backtest", "plan.json", "good.csv", "bad.csv", "--where", "arm=new", "--seed", 4)
    result = oa.load_plan(folder / "plan.json").backtest(np.array([1, 2, 3, 5, 6, 7]), seed=4)
    assert oabench(*arguments).stdout == f"{result}\n"
    assert json.loads(oabench(*arguments, "--json").stdout)["strategies"][0]["loss"] == result["plan"].loss
