"""A search that is stopped, or that cannot reach its tolerance, still gives a bracket that holds."""

import itertools
import json
import pickle
import re
import sys

import numpy as np
import pytest
from games import PAPER, criterion_of, game_of

import oabench as oa
from oabench._minimax.oracle import Oracle
from oabench.cli import main
from oabench_backends import progress
from terminal import pretend_terminal

VALUE = 0.47926539
RAMP = game_of([5, 12, 27, 64, 147, 342], "avoidable", beta=(0.014, 1))


def interrupt(monkeypatch, when):
    """Ctrl-C comes at the first backward pass whose number and prior satisfy `when`."""
    real, numbers = Oracle.best_response, itertools.count()

    def best_response(oracle, prior):
        if when(next(numbers), oracle):
            raise KeyboardInterrupt
        return real(oracle, prior)

    monkeypatch.setattr(Oracle, "best_response", best_response)


def assert_holds(game, value):
    assert game.lower <= value <= game.upper
    ranges = game.rule.problem.parameters
    alpha, beta = np.linspace(*ranges.alpha, 101), np.linspace(*ranges.beta, 4)[:, None]
    assert criterion_of(game.rule, alpha, beta, 1e-8).max() <= game.upper + 1e-8


@pytest.mark.parametrize("passes", [0, 5, 15])
def test_ctrl_c_carries_the_game_so_far(monkeypatch, passes):
    interrupt(monkeypatch, lambda number, _: number == passes)
    with pytest.raises(KeyboardInterrupt) as caught:
        oa.minimax(game_of([5] * 25, alpha=(-5, 5), beta=1))
    assert_holds(caught.value.game, 0.39186083)
    assert (caught.value.game.upper < 0.4) == (passes == 15)


def test_the_scale_free_rule_is_in_hand_before_the_full_state_is_tried(monkeypatch):
    interrupt(monkeypatch, lambda _, oracle: oracle.background)
    with pytest.raises(KeyboardInterrupt) as caught:
        oa.minimax(RAMP)
    game = caught.value.game
    assert 0.42308 < game.lower < game.upper < 0.424855
    assert "t statistic" in game.derivation
    rebuilt = oa.solve(oa.Problem(packets=RAMP.packets, first_batch="forced", prior=game.rule_prior)).rule
    assert game.rule.continue_above_t == pytest.approx(rebuilt.continue_above_t, abs=1e-3)


def test_the_command_prints_and_saves_after_ctrl_c(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text("batches = 25\npackets = 5\nparameters = { alpha = [-5, 5], beta = 1 }")
    monkeypatch.setattr(sys, "argv", ["oabench", "minimax", "p.toml", "--json", "-o", "rule.json"])
    interrupt(monkeypatch, lambda number, _: number == 15)
    with pytest.raises(SystemExit) as ended:
        main()
    game = json.loads(capsys.readouterr().out)
    assert ended.value.code == 130
    assert 0.39 < game["lower"] < 0.39186083 < game["upper"] < 0.4
    assert oa.Rule.from_dict(game["rule"]) == oa.load_rule("rule.json")


@pytest.mark.parametrize("ticks", [1, 100, 600])
def test_a_time_limit_gives_the_game_so_far(monkeypatch, ticks):
    monkeypatch.setattr(progress, "monotonic", itertools.count().__next__)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", np.inf)
    with pytest.raises(oa.BracketError, match=f"time limit of {ticks} s") as caught:
        oa.minimax(game_of([5] * 25, alpha=(-5, 5), beta=(0.7, 1)), time_limit=ticks)
    assert_holds(caught.value.game, 0.39186083)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.game) == (str(caught.value), caught.value.game)


def test_the_command_takes_a_time_limit(oabench, tmp_path):
    (tmp_path / "p.toml").write_text('packets = [4, 6, 10]\ncriterion = "avoidable"')
    done = oabench("minimax", "p.toml", "--time-limit", 1e-9)
    assert (done.returncode, "time limit" in done.stderr) == (3, True)
    assert "from 0 to inf" in done.stdout


def test_progress_shows_the_bracket(monkeypatch, capsys):
    pretend_terminal(monkeypatch)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", -1)
    monkeypatch.setattr(progress, "REFRESH_SECONDS", -1)
    oa.minimax(PAPER)
    shown = capsys.readouterr()
    brackets = np.array(re.findall(r"Bracket \[(\S+), (\S+)\]", shown.err), dtype=float)
    assert ((brackets[:, 0] <= VALUE) & (brackets[:, 1] >= VALUE)).all()
    assert brackets[-1, 0] == pytest.approx(VALUE, abs=1e-6)
    assert not shown.out


def test_a_tolerance_out_of_reach_is_named_with_one_that_works():
    with pytest.raises(oa.BracketError, match="the tolerance 1e-14") as caught:
        oa.minimax(PAPER, tolerance=1e-14)
    advised = float(re.fullmatch(r".* ask for a tolerance of (\S+)\.", str(caught.value))[1])
    game = oa.minimax(PAPER, tolerance=advised)
    assert advised <= 1e-10
    assert max(game.lower, caught.value.lower) <= min(game.upper, caught.value.upper)


def test_a_search_that_stalls_says_so(monkeypatch):
    monkeypatch.setattr("oabench._minimax.newton.MOST_STEPS", 0)
    with pytest.raises(oa.BracketError, match="stalled") as caught:
        oa.minimax(game_of([5] * 12, alpha=(-5, 5), beta=1))
    assert_holds(caught.value.game, VALUE)
