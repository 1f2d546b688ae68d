"""The commands solve, minimax, regret, index and reproduce."""

import csv
import json
import os
import shlex
import subprocess
import sys
import venv
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import pytest

import oabench as oa
from oabench.cli import main
from oabench.cli.options import numbers
from reference import PAPER_REGRETS
from terminal import interrupt_at

ROOT = Path(__file__).parent.parent
PNG = b"\x89PNG"
PAPER = """\
batches = 12
packets = 5
prior.atoms = [[3.5, 1, 0.16], [-5, 1, 0.84]]
parameters = { alpha = [-5, 5], beta = [0.7, 1] }
"""
FILES = {
    "paper.toml": PAPER,
    "two.toml": "batches = 2\npackets = 2\nprior.atoms = [[1.5, 1, 0.5], [-1.5, 0.25, 0.5]]",
    "free.toml": 'packets = [4, 6, 10, 20]\ncriterion = "avoidable"',
    "usual.toml": "batches = 12\npackets = 5\npacket_size = 240\nprior.atoms = [\n"
    "{ mean = 0.0875, variance = 9, weight = 0.16 }, { mean = -0.125, variance = 9, weight = 0.84 }]",
    "sure.toml": "batches = 3\npackets = 2\nprior.atoms = [[1, 1, 1]]",
    "typo.toml": PAPER.replace("packets", "pakets"),
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a folder with `FILES` and the paper's rule."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["oabench", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    run("solve paper.toml --tolerance 1e-9 -o rule.json")
    return run


def answer(done):
    assert done.code == 0, done.err
    return json.loads(done.out, parse_constant=lambda word: pytest.fail(f"{word} is not strict JSON"))


def test_solve(run):
    found = answer(run("solve paper.toml --json -o again.json"))
    assert abs(found["risk"] - 0.467214805064) <= found["error"] <= 1e-6
    assert (found["backend"], found["quadrature"]) == (oa.index(observed=1, horizon=2).backend, "fast")
    assert oa.Rule.from_dict(found["rule"]) == oa.load_rule("again.json")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve paper.toml", ["0.467214", "-0.07688"]),
        ("solve usual.toml", ["168.1973", "-27.67"]),
        ("solve two.toml", ["0.422157", "both x and s"]),
        ("minimax paper.toml", ["0.47926", "0.038", "avoidable"]),
        ("minimax free.toml", ["avoidable regret from 0.31651", "effect", "if t is above"]),
        ("regret rule.json --alpha -5,2 --beta 1", ["0.483247", "Largest here: 0.488936"]),
        ("index --horizon 12 --observed 0,1", ["infinite", "0.80106"]),
    ],
)
def test_what_people_read(run, line, words):
    done = run(line)
    assert (done.code, [word for word in words if word not in done.out]) == (0, [])


def test_long_numbers_and_infinities_are_strings(run):
    found = answer(run("solve two.toml --backend mpmath --digits 18 --json"))
    assert abs(Fraction(found["risk"]) - Fraction("0.422157339711905962675379170035")) < 1e-18
    assert answer(run("solve sure.toml --json"))["rule"]["boundaries"][0]["x"] == "-inf"
    assert answer(run("index --horizon 3 --observed 0 --json"))["value"] == "inf"


def test_text_shows_the_digits_asked_for_and_no_guard_digits(run):
    Path("long.toml").write_text('backend = "mpmath"\ndigits = 18\n' + FILES["two.toml"])
    assert "0.422157339711905963, to 18 digits" in run("solve long.toml -o rule.json").out
    assert "0.42215734, to 8 digits" in run("solve two.toml --check mpmath --digits 8").out
    table = run("regret rule.json --alpha 1 --beta 1 --backend mpmath --digits 8").out
    assert len(table.splitlines()[1].split()[2].lstrip("0.")) == 8


def test_a_check_in_json(run):
    check = answer(run("solve two.toml --check mpmath --digits 10 --json"))["check"]
    assert (check["backend"], check["consistent"], check["digits"] >= 6) == ("mpmath", True, True)


def test_a_flag_overrides_the_file(run):
    Path("set.toml").write_text('backend = "absent"\ntolerance = 1e-30\n' + PAPER)
    assert answer(run("solve set.toml --backend numpy --tolerance 1e-4 --json"))["backend"] == "numpy"


def test_minimax(run):
    game = answer(run("minimax paper.toml --json -o best.json"))
    assert game["lower"] <= 0.47926539 <= game["upper"]
    assert game["worst_prior"]["atoms"][0]["alpha"] == -5
    surface = answer(run("regret best.json --json"))
    assert game["lower"] - 1e-6 <= max(map(max, surface["regret"])) <= game["upper"] + 1e-6


def test_an_open_bracket_is_still_printed_and_saved(run):
    done = run("minimax free.toml --json --tolerance 1e-16 -o open.json")
    assert (done.code, "did not close" in done.err) == (3, True)
    assert oa.Rule.from_dict(json.loads(done.out)["rule"]) == oa.load_rule("open.json")


@pytest.mark.parametrize("beta", ["0.7,1", "0.7:1:10"], ids=["curves", "map"])
def test_regret_as_json_csv_and_plot(run, beta):
    found = answer(run(f"regret rule.json --alpha -5:5:21 --beta {beta} --json --csv r.csv --plot r.png"))
    assert found["regret"][0][0] == pytest.approx(PAPER_REGRETS[0.7][0], abs=1e-6)
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert [float(row["regret"]) for row in rows] == [value for row in found["regret"] for value in row]
    assert float(rows[0]["stop_after_1"]) == found["stop_chance"][0][0][1]
    assert float(rows[0]["challenger_share"]) == found["challenger_share"][0][0]
    assert Path("r.png").read_bytes().startswith(PNG)


def test_regret_in_usual_units(run):
    run("solve usual.toml --tolerance 1e-9 -o usual.json")
    found = answer(run("regret usual.json --mean 0.05 --variance 9 --json"))
    assert found["regret"] == [[pytest.approx(360 * PAPER_REGRETS[1][4], abs=360e-6)]]


def test_a_table_of_indices(run):
    table = answer(run("index --horizon 2,12 --observed 1:5 --json --csv i.csv"))["indices"]
    assert (table[-1]["horizon"], table[-1]["observed"]) == (12, 5)
    assert table[-1]["value"] == pytest.approx(0.24691683, abs=1e-6)
    assert len(Path("i.csv").read_text().splitlines()) == 1 + len(table) == 11
    unknown = answer(run("index --discount 0.95 --observed 10 --unknown-variance --tolerance 1e-4 --json"))
    assert unknown["value"] == pytest.approx(0.2123, rel=3e-3)


def test_reproduce(run):
    found = answer(run("reproduce --out pictures --json"))
    assert found["risk"] == pytest.approx(0.467214805064, abs=1e-9)
    assert found["largest_regret"] == pytest.approx(0.488962, abs=1e-6)
    assert found["minimax_lower"] <= 0.47926539 <= found["minimax_upper"]
    assert [Path(path).read_bytes()[:4] for path in found["figures"]] == [PNG, PNG]
    assert all(path in run("reproduce --out pictures").out for path in found["figures"])


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("solve absent.toml", 2, "Cannot read absent.toml"),
        ("solve typo.toml", 2, "Did you mean 'packets'"),
        ("solve rule.json", 2, "not valid TOML"),
        ("solve free.toml", 2, "needs a prior"),
        ("solve paper.toml --backend nunpy", 2, "Did you mean 'numpy'"),
        ("solve paper.toml --quadrature paper", 2, "x_step"),
        ("solve paper.toml --tolerance nan", 2, "tolerance"),
        ("solve paper.toml --tolerance 1e-20 -o never.json", 3, "not met"),
        ("solve paper.toml -o paper.toml", 2, "overwritten"),
        ("solve paper.toml -o .", 2, "directory"),
        ("solve paper.toml -o paper.toml/rule.json", 2, "Cannot write"),
        ("minimax usual.toml", 2, "range of effects"),
        ("regret paper.toml", 2, "not a rule"),
        ("regret rule.json --alpha 1,x", 2, "--alpha"),
        ("regret rule.json --alpha 0:1:1e9", 2, "--alpha"),
        ("regret rule.json --beta 0", 2, "beta must be above 0"),
        ("regret rule.json --quadrature paper --grid 3,0.1,100,1,7", 2, "four numbers"),
        ("regret rule.json --csv rule.json", 2, "overwritten"),
        ("regret rule.json --csv r.csv --plot r.txt", 2, "ending"),
        ("plan --items 100 --batches 2 --better higher --baseline 0 --sd 1 -o p.json --plot p", 2, "ending"),
        ("index --observed 1", 2, "horizon"),
        ("index --observed 1:100000 --horizon 1:100000", 2, "number of indices"),
    ],
)
def test_a_refusal_names_its_cause_and_touches_no_file(run, line, code, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(f"{line} --json")
    assert (done.code, done.out) == (code, "")
    assert words in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_nothing_heavy(oabench):
    done = oabench("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("reproduce" in done.stdout, "typer" in imported) == (True, True)
    assert not imported & {"numpy", "scipy", "sympy", "matplotlib", "numba", "mpmath"}


def test_a_long_solve_shows_progress_and_stops_cleanly(tmp_path):
    (tmp_path / "long.toml").write_text(
        "batches = 10000\npackets = 2\nbackend = 'numpy'\nprior.atoms = [[2, 1, 0.5], [-2, 0.5, 0.5]]"
    )
    (tmp_path / "rule.json").write_text("an earlier rule")
    done = interrupt_at("Stages", "solve", "long.toml", "-o", "rule.json", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (130, "", False)
    assert (tmp_path / "rule.json").read_text() == "an earlier rule"


@pytest.mark.slow
def test_an_install_from_a_git_url_reproduces_the_paper(tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([scripts / "pip", "install", "--quiet", f"git+{ROOT.as_uri()}"], check=True)
    shown = subprocess.check_output([scripts / "oabench", "reproduce"], cwd=tmp_path)
    assert b"0.467214805" in shown
    assert (tmp_path / "oabench-figures" / "figure-1.png").read_bytes().startswith(PNG)


def test_an_even_grid_holds_zero_exactly():
    assert numbers("--alpha", "-0.7:1.4:22")[7] == 0
