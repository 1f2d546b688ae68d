"""Results print as their commands do, show in a notebook, pickle, give rows and draw themselves."""

import io
import pickle
import re
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure

import oabench as oa
from reference import PRIORS

THETA = oa.Parameters(alpha=(-5, 5), beta=(0.7, 1))
COUNTS = {"packets": [4, 10, 30], "outcome": "bernoulli", "baseline": 0.3}
PROBLEM = """
batches = 4
packets = 5
prior.atoms = [[2, 1, 0.4], [-3, 1, 0.6]]
parameters = { alpha = [-5, 5], beta = 1 }
"""


def steep(k, x, s):
    return x > -0.1 * np.sqrt(s / k)


def solved(prior, batches=5, **keys):
    return oa.solve(oa.Problem(batches=batches, packets=4, prior=prior, **keys), tolerance=1e-3)


MAKERS = {
    "levels": lambda: solved(PRIORS["paper"], first_batch="forced"),
    "odds": lambda: solved(PRIORS["C"]),
    "many odds": lambda: solved(PRIORS["B"], 15),
    "cones": lambda: solved(PRIORS["NIG1"]).rule,
    "one packet": lambda: oa.solve(oa.Problem(batches=4, packets=1, prior=PRIORS["NIG1"])),
    "bands": lambda: solved(oa.Normal(0, 4), incumbent="concurrent", ship_from=2),
    "switches": lambda: solved(oa.Normal(0, 4), incumbent="unknown"),
    "limits": lambda: oa.solve(oa.Problem(**COUNTS, prior=oa.Beta(1, 1))),
    "game": lambda: oa.minimax(oa.Problem(batches=4, packets=5, parameters=THETA)),
    "scale-free game": lambda: oa.minimax(oa.Problem(batches=3, packets=5, criterion="avoidable")),
    "game on counts": lambda: oa.minimax(oa.Problem(**COUNTS, criterion="avoidable")),
    "curves": lambda: oa.profile(made("levels").rule, np.linspace(-4, 4, 9), [[0.5], [0.8], [1]]),
    "surface": lambda: oa.profile(
        made("levels").rule, np.linspace(-4, 4, 11), np.linspace(0.5, 1, 9)[:, None]
    ),
}


@cache
def made(name):
    return MAKERS[name]()


@pytest.mark.parametrize("name", MAKERS)
def test_a_result_pickles_shows_and_has_rows(name):
    result = made(name)
    copy = pickle.loads(pickle.dumps(result))
    assert (str(copy), copy.rows()) == (str(result), result.rows())
    assert len({tuple(row) for row in result.rows()}) == 1
    assert str(result).splitlines()[0][:10] in result._repr_html_()


@pytest.mark.parametrize("name", MAKERS)
def test_a_result_draws_on_the_given_axes_in_different_colours(name):
    axes = Figure().subplots()
    assert made(name).plot(axes) is axes
    assert axes.has_data()
    axes.figure.savefig(io.BytesIO(), format="svg")
    assert all((axes.get_xlabel(), axes.get_ylabel()))
    assert len({str(line.get_color()) for line in axes.lines}) == len(axes.lines)


def test_a_drawn_boundary_and_its_table_are_where_the_action_changes():
    rule = made("odds").rule
    drawn = [
        (k, *line.get_xydata().T) for k, line in enumerate(rule.plot(Figure().subplots()).lines, start=1)
    ]
    listed = [(row["batch"], row["continue_above_x"], row["s"]) for row in rule.rows() if row["s"]]
    assert (len(drawn), len(listed) > 20) == (4, True)
    for k, *curve in drawn + listed:
        x, s = np.array(curve).reshape(2, -1)[
            :, np.isfinite(np.ravel(curve[0])) & (np.ravel(curve[1]) > 0.01)
        ]
        for side in (-1e-4, 1e-4):
            assert (rule.continues(k, x + side, s + (x**2 - (x + side) ** 2) * 5 / k) == (side > 0)).all()


def test_a_games_surface_marks_its_maximum_and_its_worst_prior():
    game = made("game")
    *_, peak, prior = game.plot(Figure().subplots()).collections
    assert prior.get_offsets().tolist() == [[atom.alpha, atom.beta] for atom in game.worst_prior]
    assert peak.get_offsets().tolist()[0] in prior.get_offsets().tolist()
    assert peak.get_label() == f"largest: {game.upper:.4g}"


def test_a_function_rule_draws_and_pickles():
    rule = pickle.loads(pickle.dumps(oa.Rule.from_function(oa.Problem(batches=3, packets=5), steep)))
    x, s = rule.plot(Figure().subplots()).collections[1].get_paths()[0].vertices.T
    assert x == pytest.approx(-0.1 * np.sqrt(s / 2), abs=0.01)


@pytest.mark.parametrize("command", ["solve", "minimax"])
def test_a_command_prints_its_result_and_draws_it(oabench, tmp_path, command):
    (tmp_path / "problem.toml").write_text(PROBLEM)
    done = oabench(command, "problem.toml", "--backend", "numpy", "--plot", "rule.pdf", "-o", "rule.json")
    result = getattr(oa, command)(oa.read_problem(tmp_path / "problem.toml"), backend="numpy")
    assert done.stdout == f"{result}\n"
    assert not re.search(rb"/Type3", (tmp_path / "rule.pdf").read_bytes())
    shown = oabench("regret", "rule.json", "--alpha", "-1,2").stdout
    assert shown == f"{oa.profile(result.rule, [[-1, 2]], 1)}\n"


def test_many_points_are_taken_a_block_at_a_time(monkeypatch):
    rule, (alpha, beta) = (
        made("levels").rule,
        np.random.default_rng(0).uniform(0.5, 1, (2, 7, 5)) - [[[0.7]], [[0]]],
    )
    whole = oa.profile(rule, alpha, beta, tolerance=1e-10)
    monkeypatch.setattr("oabench._solver.regret.CHANCES_AT_ONCE", 40)
    parts = oa.profile(rule, alpha, beta, tolerance=1e-10)
    assert parts.regret == pytest.approx(whole.regret, abs=2e-10)
    assert parts.stop_chance == pytest.approx(whole.stop_chance, abs=2e-10)
    assert whole.regret[3, 2] == pytest.approx(oa.regret(rule, alpha[3, 2], beta[3, 2]), abs=1e-6)
