"""Two Bernoulli arms, one play at a time."""

import copy
import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oabench as oa
from oabench._problem.settings import Settings, Solver
from oabench._solver.bayes import bayes, invariant_prior
from oabench_backends.arrays.backend import array_backend
from oabench_backends.arrays.fast.counts.index import play
from oabench_backends.arrays.fast.two_counts import backward, forward, step
from oabench_backends.cupy.loops import source

UNIFORM, UNLIKE = oa.Beta(1, 1), (oa.Beta(2, 0.5), oa.Beta(7, 3))
betas = st.builds(oa.Beta, *[st.sampled_from([0.05, 0.5, 1, 3, 40])] * 2)
priors = betas | st.tuples(betas, betas)
rates = st.integers(0, 20).map(lambda step: step / 20)


def two_arms(plays, prior=UNIFORM):
    return oa.Problem(batches=plays, packets=1, outcome="bernoulli", incumbent="unknown", prior=prior)


@pytest.mark.parametrize(
    ("plays", "successes"),
    [
        (60, 38.562343246635564),
        (200, 131.09408101311553),
        (400, 263.84913699847897),
        (600, 396.80076263096805),
    ],
)
def test_binarybandits_successes(plays, successes):
    """P. Jacko's BinaryBandit. One who knows the rates has 2/3 of a success a play."""
    found = oa.solve(two_arms(plays))
    assert found.risk == pytest.approx(2 * plays / 3 - successes, abs=found.error)
    assert found.error < 1e-11


def test_binarybandits_successes_at_two_rates():
    found = oa.regret(oa.solve(two_arms(60)).rule, [0.3, 0.5], [0.5, 0.3])
    assert found == pytest.approx(30 - 27.667781619675154, abs=1e-11)


def test_two_plays_by_hand():
    """4/3 successes if the rates are known; else 1/2, and then 2/3 or 1/2."""
    assert abs(oa.solve(two_arms(2), backend="mpmath", digits=40).risk * 4 - 1) < 1e-40


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize(("first", "second", "lost"), [((2, 1), (1, 1), 1 / 4), ((1, 1), (2, 1), 1 / 12)])
def test_never_to_try_the_first_arm_is_to_keep_the_second(backend, first, second, lost):
    """The larger of the two rates has the mean 3/4."""
    problem = two_arms(6, (oa.Beta(*first), oa.Beta(*second)))
    solver = Solver.of(Settings(backend=backend), problem.units)
    never, _ = bayes(solver, problem.schedule, invariant_prior(problem, solver.tolerance)).values
    assert float(never) == pytest.approx(6 * lost, abs=1e-13)


@settings(max_examples=12)
@given(st.integers(2, 24), priors, rates, rates)
def test_the_fast_risk_rule_and_regret_are_mpmaths(plays, prior, first, second):
    problem = two_arms(plays, prior)
    fast, exact = oa.solve(problem, backend="numpy"), oa.solve(problem, backend="mpmath")
    assert abs(fast.risk - exact.risk) <= fast.error
    assert fast.rule == exact.rule
    found = oa.profile(fast.rule, first, second, backend="numpy")
    assert abs(found.regret - oa.regret(fast.rule, first, second, backend="mpmath")) <= found.error


def test_the_loops_agree_with_their_array_forms(compiled):
    backend = array_backend("compiled", compiled)

    @settings(max_examples=4)
    @given(st.integers(2, 30), priors, rates)
    def agree(plays, prior, rate):
        known, found = (oa.solve(two_arms(plays, prior), backend=each) for each in ("numpy", backend))
        assert (found.risk, found.rule) == (pytest.approx(known.risk, abs=known.error), known.rule)
        regrets = [oa.regret(known.rule, [rate, 0.99], 0.98, backend=each) for each in ("numpy", backend)]
        np.testing.assert_allclose(*regrets, atol=1e-12)

    agree()


@pytest.mark.parametrize(
    "prior",
    [UNIFORM, UNLIKE, (oa.Beta(0.2, 0.3), oa.Beta(400, 300)), (oa.Beta(900, 20), oa.Beta(1, 60))],
    ids=repr,
)
def test_states_that_the_loops_take_as_settled_are(prior):
    """The array forms compare the arms in every state, and these windows are many vectors wide."""
    known, found = (oa.solve(two_arms(130, prior), backend=each) for each in ("numpy", "numba"))
    assert (found.risk, found.rule) == (pytest.approx(known.risk, abs=1e-13), known.rule)


@pytest.mark.parametrize(
    "loop", [step.widen, step.choose, forward.spread, play], ids=lambda p: p.loop.__name__
)
def test_nvrtc_compiles_the_loops(nvrtc, loop):
    assert not nvrtc(source(loop))


def test_the_rule_plays_the_arm_with_more_successes_to_come():
    (a, b), (c, d), plays = (2, 0.5), (7, 3), 14

    @cache
    def values(s, n, t, m):
        if n + m == plays:
            return 0, 0
        first, second = (a + s) / (a + b + n), (c + t) / (c + d + m)
        return (
            first * (1 + max(values(s + 1, n + 1, t, m))) + (1 - first) * max(values(s, n + 1, t, m)),
            second * (1 + max(values(s, n, t + 1, m + 1))) + (1 - second) * max(values(s, n, t, m + 1)),
        )

    states = [(s, n, t, m) for s, n, t, m in np.ndindex(*[plays] * 4) if s <= n and t <= m and n + m < plays]
    expected = [(1 + np.sign(round(np.subtract(*values(*state)), 11))) / 2 for state in states]
    assert oa.solve(two_arms(plays, UNLIKE)).rule.chance_of_first(*np.transpose(states)).tolist() == expected


def test_the_mean_successes_over_the_prior_are_the_bayes_rules():
    """They are a polynomial in the rates, which Gauss's rule integrates exactly."""
    plays, (nodes, weights) = 150, np.polynomial.legendre.leggauss(80)
    found, points = oa.solve(two_arms(plays, (UNIFORM, oa.Beta(2, 1)))), (nodes + 1) / 2
    successes = plays * np.maximum(points[:, None], points) - oa.regret(found.rule, points[:, None], points)
    mean = weights / 2 @ successes @ (weights / 2 * stats.beta.pdf(points, 2, 1))
    assert plays * 3 / 4 - mean == pytest.approx(found.risk, abs=1e-10)
    alone = oa.regret(found.rule, points[60], points[20])
    assert plays * points[60] - alone == pytest.approx(successes[60, 20], abs=1e-10)


def test_scattered_rates_are_taken_in_parts(monkeypatch):
    rule, points = oa.solve(two_arms(12, UNLIKE)).rule, np.random.default_rng(0).random((2, 11))
    together = oa.profile(rule, *points)
    monkeypatch.setattr(forward, "RATES_AT_ONCE", 4)
    np.testing.assert_allclose(oa.regret(rule, *points), together.regret, atol=1e-14)
    assert oa.profile(rule, 1, 0).challenger_share == 1


def test_a_layer_may_outgrow_its_forecast(monkeypatch):
    known = oa.solve(two_arms(30))
    monkeypatch.setattr(backward, "WIDTH", 0.01)
    assert oa.solve(two_arms(30)).risk == known.risk


@pytest.mark.parametrize("prior", [UNIFORM, UNLIKE])
def test_a_rule_is_stored_in_under_four_bits_a_row(prior, tmp_path):
    rule = oa.solve(two_arms(150, prior)).rule
    rule.save(path := tmp_path / "rule.json")
    assert oa.load_rule(path) == rule
    assert path.stat().st_size < sum(len(choices.limits) for choices in rule.boundaries) / 2


@pytest.mark.parametrize(
    ("place", "change"),
    [
        (0, {"opening": 1}),
        (1, {"opening": 0.5}),
        (3, {"limits": "AAAA"}),
        (3, {"limits": 7}),
        (3, {"limits": "é"}),
        (3, {"extra": 1}),
        (3, 0),
        (0, 3),
    ],
)
def test_a_damaged_rule_is_refused(place, change):
    stored = json.loads(json.dumps(oa.solve(two_arms(6)).rule.to_dict()))
    boundaries = stored["boundaries"]
    boundaries[place] = (
        boundaries[place] | change if isinstance(change, dict) else copy.copy(boundaries[change])
    )
    with pytest.raises(oa.InputError, match="damaged"):
        oa.Rule.from_dict(stored)


def test_the_commands(oabench, tmp_path):
    text = 'batches = 20\npackets = 1\noutcome = "bernoulli"\nincumbent = "unknown"\n'
    text += "[prior]\nbeta = [[1, 1], [2, 3]]"
    (tmp_path / "p.toml").write_text(text)
    assert oabench("solve", "p.toml", "-o", "rule.json", "--check", "mpmath").returncode == 0
    shown = json.loads(
        oabench("regret", "rule.json", "--rate", "0.3", "--second-rate", "0.5", "--json").stdout
    )
    assert np.squeeze(shown["regret"]) == pytest.approx(
        oa.regret(oa.load_rule(tmp_path / "rule.json"), 0.3, 0.5)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: oa.solve(two_arms(10_000)), r"GB of memory.*the most is 2,\d\d\d plays"),
        (lambda _: oa.solve(two_arms(400), backend="mpmath"), "400 plays are out of reach"),
        (lambda _: oa.solve(two_arms(1)), "at least 2"),
        (lambda rule: oa.solve(rule.problem, quadrature="paper"), "does not offer two Bernoulli arms"),
        (lambda rule: oa.minimax(rule.problem), "does not offer minimax rules"),
        (lambda rule: oa.regret(rule, 0.5), "both arms"),
        (lambda rule: oa.regret(rule, 0.5, -0.1), "from 0 to 1"),
        (lambda rule: rule.continues(1, 1), "Use `chance_of_first`"),
        (lambda rule: rule.chance_of_first(2, 1, 0, 0), "whole numbers"),
        (lambda rule: rule.chance_of_first(0, 3, 0, 3), "5 at most"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(oa.InputError, match=message):
        call(oa.solve(two_arms(6)).rule)
