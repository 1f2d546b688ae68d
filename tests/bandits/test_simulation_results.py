"""Simulations, comparisons and sweeps as a notebook's user meets them."""

import pickle
from html import escape
from xml.etree import ElementTree

import pandas as pd
import pytest
from attrs import evolve
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import oabench as oa

PROBLEM = oa.Problem(batches=4, packets=5, parameters=oa.Parameters(alpha=(-4, 4), beta=1))
TWO_ARMS = oa.Problem(batches=9, packets=1, outcome="bernoulli", incumbent="unknown", prior=oa.Beta(1, 1))
RULE = oa.Rule.from_cutoffs(PROBLEM, [-1, -0.5, 0])
RESULTS = {
    "simulation": lambda: oa.simulate([0.9, 0.5], "ucb1", 2000, runs=1, seed=1),
    "comparison": lambda: oa.compare(PROBLEM, 100, rules={"greedy": RULE, "_<b>$x$\x1b": RULE}),
    "ranking": lambda: oa.compare(TWO_ARMS, 100, rules={"_<b>$x$\x1b": "ucb1"}, rates=[(0.9, 0.6)]),
    "sweep": lambda: oa.sweep({"job": "index", "horizon": 5, "sweep": {"observed": [1, 2]}}, workers=1),
}


@pytest.fixture(scope="module", params=RESULTS)
def result(request):
    return RESULTS[request.param]()


def colours_on(axes):
    return [to_hex(line.get_color()) for line in axes.lines]


def test_a_result_shows_pickles_and_has_rows(result):
    copy = pickle.loads(pickle.dumps(result))
    assert (str(copy), copy.rows()) == (str(result), result.rows())
    assert escape(str(result)) in result._repr_html_()
    assert len(pd.DataFrame(result.rows())) == len(result.rows()) > 1
    assert ("1 runs" in str(result), "\x1b" in str(result)) == (False, False)


def test_a_result_draws_itself_with_no_colour_twice(result, tmp_path):
    if isinstance(result, oa.Sweep):
        assert result.rows[0] == result.rows()[0]
        return
    axes = Figure().subplots()
    assert result.plot(axes) is axes
    assert len(set(colours_on(axes))) == len(colours_on(axes)) > 1
    for axes in result.plot(tmp_path / "a.svg").figure.axes:
        assert len(set(colours_on(axes))) == len(colours_on(axes))
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


def test_many_simulations_share_axes_but_no_colour():
    axes, run = Figure().subplots(), RESULTS["simulation"]()
    for number in range(12):
        evolve(run, policy=f"_{number}").plot(axes)
    assert len(set(colours_on(axes))) == len(axes.get_legend().texts) == 24
