import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import pytest

import oabench as oa
from oabench._sweep import jobs
from oabench._sweep.cells import read_cells

RELEASED = Path(__file__).parent / "released"
ATOMS = [[3.5, 1, 0.16], [-5, 1, 0.84]]
SOLVES = {"job": "solve", "packets": 5, "prior": {"atoms": ATOMS}, "sweep": {"batches": [2, 12]}}
FILE = """\
job = "solve"
{keys}
[prior]
atoms = [[3.5, 1.0, 0.16], [-5, 1, 0.84]]
[sweep]
packets = [5]
batches = {{ from = 2, to = 9 }}
"""
# A backend that notes each cell's start, and holds or kills the worker at the batches that a file names.
PLUGIN = """\
import os, time
from pathlib import Path
from attrs import evolve
from oabench_backends import numpy
from oabench_backends.contract import Quadrature

HERE = Path(__file__).parent

def backend():
    real = numpy.backend()

    def fast(job):
        batches = len(job.schedule)
        print("chatter")
        with (HERE / "starts").open("a") as file:
            file.write(f"{batches} {os.getpid()} {os.environ['OPENBLAS_NUM_THREADS']}\\n")
        if (HERE / f"die{batches}").exists():
            os._exit(1)
        while (HERE / f"hold{batches}").exists():
            time.sleep(0.01)
        return real.quadratures["fast"].backward(job)

    return evolve(real, quadratures={"fast": Quadrature(fast, fast)})
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def saved_cells(path):
    return sorted(json.loads(line)["cell"] for line in path.read_text().split("\n")[1:-1])


class Watched:
    """A folder with an eight-cell sweep on the backend above."""

    def __init__(self, folder):
        self.folder, self.file, self.journal = folder, folder / "grid.toml", folder / "grid.journal"
        self.file.write_text(FILE.format(keys='backend = "watched"'))
        (folder / "watched.py").write_text(PLUGIN)
        (metadata := folder / "watched-1.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: watched\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text("[oabench.backends]\nwatched = watched:backend\n")
        (folder / "starts").touch()

    def starts(self):
        lines = (self.folder / "starts").read_text().split("\n")[:-1]
        return [tuple(map(int, line.split())) for line in lines]

    def holder(self, batches):
        return psutil.Process(until(lambda: [pid for at, pid, _ in self.starts() if at == batches])[-1])

    @contextmanager
    def running(self, *options):
        command = [sys.executable, "-m", "oabench", "sweep", self.file, *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, start_new_session=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture
def watched(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)
    return Watched(tmp_path)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    """The table of that sweep, from one worker that nothing disturbs."""
    path = tmp_path_factory.mktemp("serial") / "grid.toml"
    path.write_text(FILE.format(keys=""))
    subprocess.run([sys.executable, "-m", "oabench", "sweep", path, "--workers=1"], check=True)
    return read_csv(path.with_suffix(".csv"))


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_the_table_holds_what_solve_gives(serial):
    assert list(serial[0]) == ["packets", "batches", "risk", "error", "skip_probability", "status", "message"]
    assert [int(row["batches"]) for row in serial] == list(range(2, 10))
    for row in serial:
        solution = oa.solve(oa.Problem(batches=int(row["batches"]), packets=5, prior=oa.Atoms(ATOMS)))
        assert float(row["risk"]) == pytest.approx(solution.risk, abs=1e-14)
        assert (row["status"], row["message"]) == ("ok", "")


def test_games_with_a_dotted_key():
    swept = {"first_batch": ["optional", "forced"], "parameters": {"beta": [(0.7, 1)]}}
    keys = {"job": "minimax", "batches": 12, "packets": 5, "parameters": {"alpha": [-5, 5]}, "sweep": swept}
    rows = oa.sweep(keys, workers=2).rows
    for row, value in zip(rows, (0.47926539, 0.48179498), strict=True):
        assert row["lower"] - 2e-8 <= value <= row["upper"] + 2e-8
        assert row["parameters.beta"] == [0.7, 1]
        assert row["worst_prior"][0][:2] == [-5, 1]


CONTROL = {"incumbent": "concurrent", "batches": 4, "packets": 1}
COUNTS = {"outcome": "bernoulli", "batches": 10, "packets": 1}
MODELS = [
    ("solve", CONTROL | {"prior": oa.Normal(0, 3)}, {"split": [0.2, [0.1, 0.3, 0.5]], "ship_from": [1, 2]}),
    ("solve", {"batches": 4, "packets": 1, "prior": oa.Normal(0, 3)}, {"incumbent": ["known", "unknown"]}),
    ("solve", COUNTS | {"prior": oa.Beta(1, 2)}, {"baseline": [0.2, 0.5]}),
    ("solve", COUNTS | {"incumbent": "unknown"}, {"prior": [oa.Beta(1, 1), [oa.Beta(1, 1), oa.Beta(2, 3)]]}),
    ("minimax", CONTROL | {"criterion": "avoidable"}, {"split": [0.2, 0.5]}),
    (
        "minimax",
        {"batches": 4, "packets": 1, "parameters": oa.Parameters(alpha=(-9, 9))},
        {"incumbent": ["unknown"]},
    ),
    ("minimax", COUNTS, {"baseline": [0.2, 0.5]}),
    ("index", {"prior": oa.Beta(1, 1), "discount": 0.9}, {"successes": [0, 2], "failures": [1]}),
]


@pytest.mark.parametrize(("job", "fixed", "swept"), MODELS)
def test_every_model_is_swept(job, fixed, swept):
    cells = read_cells({"job": job, **fixed, "sweep": swept})
    for number, values in enumerate(product(*swept.values())):
        keys = fixed | dict(zip(swept, values, strict=True))
        (row,), failure, *_ = json.loads(json.dumps(jobs.run_cell(job, cells.settings(number))))
        found = oa.index(**keys) if job == "index" else getattr(oa, job)(oa.Problem(**keys))
        key = {"solve": "risk", "minimax": "upper", "index": "value"}[job]
        assert (row[key], failure) == (pytest.approx(getattr(found, key), abs=1e-12), None)


def test_a_game_out_of_time_keeps_its_bracket():
    keys = {"batches": 5, "packets": 5, "parameters": {"alpha": [-5, 5], "beta": [0.7, 1]}}
    (row,), failure, *_ = jobs.run_cell("minimax", keys | {"time_limit": 1e-9})
    assert row["lower"] < 0.84962721 < row["upper"]
    assert "time limit" in failure


def test_simulations_give_a_row_for_each_checkpoint():
    policy = {"name": "epsilon-greedy", "d": 0.1}
    keys = {"job": "simulate", "arms": [0.9, 0.8], "policy": policy, "plays": 200, "checkpoints": [50]}
    rows = oa.sweep(keys | {"sweep": {"policy.c": np.array([0.1, 0.2])}}, workers=1).rows
    assert [(row["policy.c"], row["checkpoint"]) for row in rows] == [
        (0.1, 50),
        (0.1, 200),
        (0.2, 50),
        (0.2, 200),
    ]
    run = oa.simulate([0.9, 0.8], oa.policies.EpsilonGreedy(0.2, 0.1), 200, seed=0, checkpoints=[50])
    assert [row["mean_regret"] for row in rows[2:]] == run.mean_regret.tolist()


def test_infinite_and_long_numbers_survive_the_journal(tmp_path):
    indices = {"job": "index", "horizon": 5, "sweep": {"observed": range(2)}}
    digits = SOLVES | {"backend": "mpmath", "digits": 22, "first_batch": "forced", "sweep": {"batches": [2]}}
    for name, keys in (("indices", indices), ("digits", digits)):
        first, again = (oa.sweep(keys, tmp_path / name, workers=1) for _ in range(2))
        assert (first.failed, first.resumed, again.resumed) == (0, 0, again.cells)
        assert first.rows == again.rows
    assert len(again.rows[0]["risk"]) > 22
    values = [row["value"] for row in oa.sweep(indices, tmp_path / "indices").rows]
    assert values == [np.inf, pytest.approx(oa.index(horizon=5, observed=1).value, abs=1e-14)]


def test_a_failed_cell_does_not_stop_the_rest(oabench, tmp_path):
    (tmp_path / "grid.toml").write_text(FILE.format(keys="").replace("[5]", '["=1+1", 5]'))
    done = oabench("sweep", "grid.toml", "--json", "-o", "out/table.csv")
    result = json.loads(done.stdout)
    assert (done.returncode, result["cells"], result["failed"]) == (3, 16, 8)
    assert "packets must be a number" in result["rows"][0]["message"]
    assert result["rows"][0]["risk"] is None
    assert all(row["risk"] > 0 for row in result["rows"][8:])
    assert read_csv(tmp_path / "out/table.csv")[0]["packets"] == "'=1+1"


@pytest.mark.parametrize(("kill", "how"), [("killpg", signal.SIGINT), ("kill", signal.SIGKILL)])
def test_a_stopped_sweep_resumes(watched, serial, oabench, kill, how):
    """Ctrl-C reaches the workers too. A kill reaches only their parent."""
    (hold := watched.folder / "hold6").touch()
    with watched.running("--workers=2") as process:
        worker = watched.holder(6)
        until(lambda: len(saved_cells(watched.journal)) == 7)
        with pytest.raises(oa.InputError, match="Another sweep"):
            oa.sweep(watched.file)
        getattr(os, kill)(process.pid, how)
        _, messages = process.communicate(timeout=60)
    until(lambda: gone(worker))
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    assert "Traceback" not in messages
    assert not (watched.folder / "grid.csv").exists()

    hold.unlink()
    with watched.journal.open("a") as file:
        file.write('{"cell": 4, "rows": [{"ri')  # as if killed while writing
    assert oabench("sweep", watched.file).returncode == 0
    assert read_csv(watched.folder / "grid.csv") == serial
    assert saved_cells(watched.journal) == list(range(8))
    assert sorted(at for at, _, _ in watched.starts()) == [2, 3, 4, 5, 6, 6, 7, 8, 9]


def test_local_workers_that_die(watched, serial, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    (hold := watched.folder / "hold3").touch()
    (die := watched.folder / "die7").touch()
    with watched.running("--workers=2") as process:
        watched.holder(3).kill()
        hold.unlink()
        process.communicate(timeout=120)
    rows = read_csv(watched.folder / "grid.csv")
    assert process.returncode == 3
    assert "died" in rows[5]["message"]
    assert rows[:5] + rows[6:] == serial[:5] + serial[6:]
    assert {threads for _, _, threads in watched.starts()} == {1}

    die.unlink()
    assert oa.sweep(watched.file).failed == 1
    again = oa.sweep(watched.file, retry_failed=True)
    assert (again.resumed, again.failed, str(again.rows[5]["risk"])) == (7, 0, serial[5]["risk"])
    assert oa.sweep(watched.file).failed == 0


@pytest.fixture
def cluster(watched):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(watched.folder)}
    options["scheduler_kwargs"] = {
        "allowed_failures": 1,
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_a_cluster_with_a_worker_killed_midway(watched, cluster, serial):
    (hold := watched.folder / "hold6").touch()
    with watched.running("--scheduler", cluster.scheduler_address) as process:
        worker = watched.holder(6)
        until(lambda: saved_cells(watched.journal))
        worker.kill()
        hold.unlink()
        process.communicate(timeout=120)
    assert process.returncode == 0
    assert read_csv(watched.folder / "grid.csv") == serial
    assert saved_cells(watched.journal) == list(range(8))
    assert watched.holder(6).pid != worker.pid


def test_a_lost_scheduler_is_one_message(watched):
    pytest.importorskip("distributed")
    address = watched.folder / "scheduler.json"
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host=127.0.0.1", "--port=0"]
    command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file", address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as scheduler:
        try:
            until(lambda: address.exists() and address.read_text().endswith("}"))
            with watched.running("--scheduler", json.loads(address.read_text())["address"]) as process:
                assert any("Receive client connection" in line for line in scheduler.stderr)
                time.sleep(0.5)
                scheduler.kill()
                _, messages = process.communicate(timeout=120)
        finally:
            scheduler.kill()
    assert (process.returncode, messages.count("\n")) == (2, 1), messages
    assert "scheduler" in messages


def test_a_worker_of_another_version_is_refused(watched, cluster):
    def pretend():
        from oabench._sweep import jobs

        jobs.this_version = lambda: "9.9"

    with cluster.get_client() as client:
        client.run(pretend)
    with pytest.raises(oa.InputError, match=r"A worker runs oabench 9\.9"):
        oa.sweep(watched.file, scheduler=cluster.scheduler_address)
    assert saved_cells(watched.journal) == []


@pytest.mark.slow
def test_a_cell_that_kills_every_cluster_worker_fails_alone(watched, cluster):
    (watched.folder / "die3").touch()
    rows = oa.sweep(watched.file, scheduler=cluster.scheduler_address).rows
    assert [row["batches"] for row in rows if row["status"] == "failed"] == [3]


def test_another_sweep_is_refused(tmp_path, monkeypatch):
    journal = tmp_path / "saved"
    oa.sweep(SOLVES, journal, workers=1)
    before = journal.read_text()
    for key, value in (("packets", 6), ("tolerance", 1e-8), ("sweep", {"batches": [2, 13]})):
        with pytest.raises(oa.InputError, match=rf"different sweep \(changed: {key}\)"):
            oa.sweep(SOLVES | {key: value}, journal)
    with monkeypatch.context() as patch:
        patch.setenv("OABENCH_BACKEND", "mpmath")
        with pytest.raises(oa.InputError, match="changed: backend"):
            oa.sweep(SOLVES, journal)
    assert journal.read_text() == before

    respelt = SOLVES | {"packets": 5.0, "sweep": {"batches": {"from": 2, "to": 12, "step": 10}}}
    assert oa.sweep(dict(reversed(respelt.items())), journal).resumed == 2
    for text, message in (
        (before.replace('"version": 1', '"version": 2'), "format 2"),
        (before + "nonsense\n", "Line 4"),
        (before + "[" * 1000 + "\n", "Line 4"),
        (before + '{"cell": 7, "rows": [], "failure": null, "seconds": 0}\n', "Line 4"),
        (before + '{"cell": 1, "rows": [3], "failure": null, "seconds": 0}\n', "Line 4"),
        ("[" * 1000, "not a sweep's journal"),
        ("my notes\n", "not a sweep's journal"),
    ):
        journal.write_text(text)
        with pytest.raises(oa.InputError, match=message):
            oa.sweep(SOLVES, journal)
    with pytest.raises(oa.InputError, match="not a sweep's journal"):
        oa.sweep(SOLVES, journal, restart=True)
    journal.write_text(before)
    assert oa.sweep(SOLVES | {"packets": 6}, journal, workers=1, restart=True).resumed == 0


@pytest.mark.parametrize("name", ["solves", "games", "indices", "policies"])
def test_a_journal_of_the_first_release_opens_whole_with_a_warning(oabench, tmp_path, name):
    """Release 0.1.0 wrote each journal and its table."""
    for suffix in (".toml", ".journal"):
        shutil.copy(RELEASED / f"{name}{suffix}", tmp_path)
    done = oabench("sweep", f"{name}.toml")
    assert re.match(rf"Warning: {name}.journal has \d cells from oabench 0.1.0, and this is", done.stderr)
    assert read_csv(tmp_path / f"{name}.csv") == read_csv(RELEASED / f"{name}.csv")
    assert (tmp_path / f"{name}.journal").read_bytes() == (RELEASED / f"{name}.journal").read_bytes()


def test_an_unfinished_journal_of_the_first_release_is_finished(tmp_path):
    *kept, _ = (RELEASED / "indices.journal").read_text().splitlines(keepends=True)
    (journal := tmp_path / "saved").write_text("".join(kept))
    for resumed in (2, 3):
        with pytest.warns(UserWarning, match=r"has 2 cells from oabench 0\.1\.0,"):
            assert oa.sweep(RELEASED / "indices.toml", journal).resumed == resumed
    with warnings.catch_warnings(action="error"):
        oa.sweep(RELEASED / "indices.toml", journal, restart=True, workers=1)
        assert oa.sweep(RELEASED / "indices.toml", journal).resumed == 3


def test_a_script_without_a_guard_sweeps_while_its_input_is_an_open_pipe(tmp_path):
    (script := tmp_path / "script.py").write_text(f"import oabench\nprint(oabench.sweep({SOLVES}).failed)")
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.read().split() == [b"0"]


def test_a_table_without_a_journal_is_kept(oabench, tmp_path):
    (tmp_path / "grid.toml").write_text(FILE.format(keys=""))
    (tmp_path / "grid.csv").write_text("my data")
    assert oabench("sweep", "grid.toml").returncode == 2
    assert (tmp_path / "grid.csv").read_text() == "my data"


def test_ranges_are_exact():
    cells = read_cells(SOLVES | {"batches": 2, "sweep": {"tolerance": {"from": 0.1, "to": 0.7, "step": 0.2}}})
    assert cells.axes == {"tolerance": [0.1, 0.3, 0.5, 0.7]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"job": None}, "Begin with the job"),
        ({"job": "solv"}, "Did you mean 'solve'"),
        ({"job": "index"}, "Unknown key 'packets'"),
        ({"sweep": {}}, r"Add a table \[sweep\]"),
        ({"sweep": {"batchs": [2]}}, "Did you mean 'batches'"),
        ({"sweep": {"batches": 2}}, "must be a list"),
        ({"sweep": {"batches": []}}, "from 1 to 100,000"),
        ({"sweep": {"batches": {"from": 2}}}, "both from and to"),
        ({"sweep": {"batches": {"from": 9, "to": 2}}}, "lower end first"),
        ({"sweep": {"batches": {"from": 2, "to": 9, "step": 0}}}, "above 0"),
        ({"sweep": {"batches": {"from": 2, "to": 1e30}}}, "from 1 to 100,000"),
        ({"sweep": {"batches": range(1000), "packets": range(1000)}}, "1,000,000 cells"),
        ({"sweep": {"batches": [2], "packets.size": [2]}}, "to be a table"),
        ({"prior": print}, "numbers, text, lists and tables"),
        ({"packets": 0}, "packets must be from 1"),
    ],
)
def test_bad_sweeps_are_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(oa.InputError, match=message):
        oa.sweep(SOLVES | change, tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def test_a_scheduler_needs_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(oa.InputError, match=r"\.\[dask\]"):
        oa.sweep(SOLVES, scheduler="inproc://unused")


def test_the_published_minimax_values():
    page = Path(__file__).parents[2] / "docs" / "minimax-values.md"
    table = read_csv(page.with_suffix(".csv"))
    brackets = {int(row["batches"]): (float(row["lower"]), float(row["upper"])) for row in table}
    cells = read_cells(page.with_suffix(".toml"))
    assert list(brackets) == cells.axes["batches"]
    assert all(0 <= upper - lower <= 1e-6 for lower, upper in brackets.values())
    shown = dict(re.findall(r"^\| (\d+) \| ([\d.]+) ", page.read_text(encoding="utf-8"), re.MULTILINE))
    assert shown
    assert shown == {batches: f"{sum(brackets[int(batches)]) / 2:.6f}" for batches in shown}
    for batches in (2, 10, 15, 46, 200):
        (row,), failure, *_ = jobs.run_cell(cells.job, cells.settings(batches - 2))
        assert not failure
        assert max(row["lower"], brackets[batches][0]) <= min(row["upper"], brackets[batches][1])
