"""One Bernoulli arm against a known rate."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oabench as oa
import simulated_gpu
from oabench_backends.arrays.fast.counts import refinements
from oabench_backends.model.binomial import binomial, likely_counts

UNIFORM = oa.Beta(1, 1)
rates = st.integers(0, 100).map(lambda percent: percent / 100)
betas = st.builds(oa.Beta, *[st.sampled_from([0.01, 0.5, 1, 2.5, 40])] * 2)
atoms = st.lists(rates, min_size=1, max_size=4).map(
    lambda own: oa.Atoms((rate, 1 / len(own)) for rate in own)
)


def counts(baseline=0.5, **keys):
    return oa.Problem(outcome="bernoulli", baseline=baseline, **keys)


problems = st.builds(
    counts,
    packets=st.lists(st.integers(1, 30), min_size=1, max_size=5),
    baseline=st.sampled_from([0.003, 0.2, 0.5, 0.97]),
    prior=betas | atoms,
    first_batch=st.sampled_from(["optional", "forced"]),
)


def plain_stop_chances(sizes, limits, rate):
    alive, stops = np.ones(1), []
    for size, limit in zip(sizes, limits, strict=False):
        alive = np.convolve(alive, stats.binom.pmf(np.arange(size + 1), size, rate))
        going = np.clip(np.arange(len(alive)) - limit, 0, 1)
        stops.append(alive @ (1 - going))
        alive *= going
    return stops


@pytest.mark.parametrize(
    ("keys", "risk", "within"),
    [
        ({"batches": 100, "packets": 1, "prior": UNIFORM}, 1.17014484134517, 1e-10),
        ({"batches": 1000, "packets": 1, "prior": oa.Beta(2, 18), "baseline": 0.1}, 2.52099785702662, 1e-8),
        ({"packets": [10, 40, 200, 750], "prior": UNIFORM}, 3.90166582821806, 1e-9),
    ],
)
def test_known_risks(keys, risk, within):
    assert oa.solve(counts(**keys)).risk == pytest.approx(risk, abs=within)


def test_two_plays_by_hand():
    """Knowing the rate brings 5/4 successes. Trying once brings 1/2, and then 2/3 or 1/2."""
    found = oa.solve(counts(batches=2, packets=1, prior=UNIFORM), backend="mpmath", digits=60)
    assert abs(found.risk * 6 - 1) < 1e-60
    assert found.rule.continue_above_x == (0,)


def test_mpmath_is_exact_for_atoms():
    """The first play is lost at the rate 1/5, and the second after a misleading outcome."""
    prior = oa.Atoms([(Fraction(1, 5), Fraction(1, 3)), (Fraction(4, 5), Fraction(2, 3))])
    found = oa.solve(counts(batches=2, packets=1, prior=prior), backend="mpmath", digits=150)
    mantissa, exponent = found.risk.man_exp
    assert abs(mantissa * Fraction(2) ** exponent - Fraction(4, 25)) <= found.error < 1e-150


@given(problems)
def test_the_fast_risk_and_rule_are_mpmaths(problem):
    fast, exact = oa.solve(problem), oa.solve(problem, backend="mpmath")
    assert abs(fast.risk - exact.risk) <= fast.error + exact.error
    assert fast.rule.boundaries == exact.rule.boundaries or exact.risk < 1e-12


@given(problems, st.lists(st.floats(-0.2, 1.2), min_size=4, max_size=4), rates, st.sampled_from([0, 0.3, 1]))
def test_any_limits_have_mpmaths_regret(problem, shares, rate, skip):
    limits = [share * n for share, n in zip(shares, np.cumsum(problem.sizes)[:-1], strict=False)]
    rule = oa.Rule(problem, skip * (not problem.forced), oa.Rule.from_limits(problem, limits).boundaries)
    fast = oa.profile(rule, rate)
    assert abs(fast.regret - oa.regret(rule, rate, backend="mpmath")) <= fast.error


def test_the_array_backends_agree():
    problem = counts(packets=[5, 5, 900, 900, 900, 40], prior=oa.Beta(3, 7), baseline=0.3)
    known = oa.solve(problem, backend="numpy")
    for backend in ("numba", simulated_gpu.backend()):
        found = oa.solve(problem, backend=backend)
        assert (found.risk, found.rule) == (pytest.approx(known.risk, abs=known.error), known.rule)
        assert oa.regret(known.rule, 0.31, backend=backend) == pytest.approx(
            oa.regret(known.rule, 0.31), 1e-12
        )


@pytest.mark.parametrize("limits", [[88, 330.5, 1500], [-1, -1, -1], [300, 0, 4000], [10, 900, 1000]])
def test_chances_of_stopping_near_the_baseline_and_far_from_it(limits):
    sizes, points = [300, 900, 3800, 5000], [0, 0.03, 0.2, 0.29, 0.3, 0.31, 0.75, 0.999, 1]
    found = oa.profile(oa.Rule.from_limits(counts(0.3, packets=sizes), limits), points)
    expected = [plain_stop_chances(sizes, limits, rate) for rate in points]
    np.testing.assert_allclose(found.stop_chance[:, 1:], expected, atol=1e-10)


@pytest.mark.parametrize(
    "keys",
    [
        {"packets": [10**6] * 4, "prior": oa.Beta(5e5, 5e5)},
        {"packets": [10, 10**6, 3000, 10**5, 10**7], "baseline": 0.02, "prior": oa.Beta(20, 980)},
        {"packets": [10**4, 10**5, 10**6, 10**7], "prior": oa.Atoms([(0.499, 0.6), (0.5005, 0.4)])},
        {"packets": [10**5] * 4, "prior": oa.Atoms([(0.4, 0.6), (0.7, 0.4)])},
        {"packets": [10**9] * 3, "baseline": 1e-5, "prior": oa.Beta(1e4, 1e9)},
    ],
)
def test_a_thinned_lattice_gives_what_all_counts_give(keys, monkeypatch):
    problem = counts(**keys)
    thinned = oa.solve(problem)
    points = problem.baseline + problem.schedule.sd / problem.items * np.array([-30, -3, -1, 1, 3, 30])
    profile = oa.profile(thinned.rule, points)
    monkeypatch.setattr(refinements, "FINENESSES", [1e9])
    whole = oa.solve(problem)
    assert (thinned.risk, thinned.rule) == (pytest.approx(whole.risk, abs=thinned.error), whole.rule)
    np.testing.assert_allclose(profile.regret, oa.regret(thinned.rule, points), 0, profile.error)


def test_the_largest_trial_is_nearly_gaussian():
    items, effects, weights = 10**10, np.array([1.7, -2.5]), [0.4, 0.6]
    sd = (items * 0.3 * 0.7) ** 0.5
    prior = oa.Atoms(zip(0.3 + effects * sd / items, weights, strict=True))
    found = oa.solve(counts(0.3, batches=10, packets=items // 10, prior=prior))
    normal = oa.solve(
        oa.Problem(batches=10, packets=2, prior=oa.Atoms(zip(effects, [1, 1], weights, strict=True)))
    )
    assert found.risk / sd == pytest.approx(normal.risk, abs=1e-5)
    mean_regret = oa.regret(found.rule, [atom.rate for atom in found.rule.problem.prior]) @ weights
    assert mean_regret == pytest.approx(found.risk, abs=2 * found.error)


def test_limits_stay_right_where_both_atoms_are_all_but_ruled_out():
    """Between mirrored atoms only the lead of successes counts, so the limits repeat a short trial's."""
    prior = oa.Atoms([(0.1, 0.5), (0.9, 0.5)])
    long, short = (oa.solve(counts(batches=k, packets=2, prior=prior)).rule for k in (1100, 100))
    assert long.continue_above_x[-90:] == tuple(np.add(short.continue_above_x[-90:], 1000))


@pytest.mark.parametrize("size", [300, 10**7])
def test_one_outcome_rules_out_an_atom_at_the_rate_0_or_1(size):
    rules = (
        oa.solve(counts(0.5, batches=3, packets=size, prior=oa.Atoms([(sure, 0.5), (other, 0.5)]))).rule
        for sure, other in ((0, 0.55), (1, 0.45))
    )
    assert [rule.continue_above_x for rule in rules] == [(0, 0), (size - 1, 2 * size - 1)]


@pytest.mark.parametrize(
    ("trials", "rate"), [(7, 0.5), (200, 1e-9), (10**6, 0.01), (10**10, 0.6), (50, 1), (9, 0)]
)
def test_binomial_terms_and_their_window(trials, rate):
    ((low,), (high,)) = likely_counts([trials], rate, 30)
    assert stats.binom.cdf(low - 1, trials, rate) + stats.binom.sf(high, trials, rate) < 2 * np.exp(-30)
    assert high - low <= 16 * (trials * rate * (1 - rate)) ** 0.5 + 2
    some = np.linspace(low, high, 9).round()
    np.testing.assert_allclose(
        binomial(some, trials, rate), stats.binom.pmf(some, trials, rate), 1e-9, 1e-100
    )


def test_a_rule_is_asked_saved_and_loaded(tmp_path):
    rule = oa.Rule.from_limits(counts(packets=[4, 6, 90]), [-np.inf, 2.25])
    assert rule.continues([[1], [2]], [0, 2, 3, 4]).tolist() == [[1, 1, 1, 1], [0, 0, 0.75, 1]]
    rule.save(tmp_path / "rule.json")
    assert oa.load_rule(tmp_path / "rule.json") == rule
    stored = rule.to_dict()
    stored["boundaries"][0]["x"] = 5
    with pytest.raises(oa.InputError, match="does not fit"):
        oa.Rule.from_dict(stored)


def test_a_sweep_and_the_commands(oabench, tmp_path):
    text = 'packets = [10, 40, 200, 750]\noutcome = "bernoulli"\nbaseline = 0.5\n[prior]\nbeta = [1, 1]\n'
    (tmp_path / "p.toml").write_text(text)
    solved = oabench("solve", "p.toml", "-o", "rule.json", "--check", "mpmath")
    assert (solved.returncode, "3.901665828" in solved.stdout) == (0, True)
    shown = json.loads(oabench("regret", "rule.json", "--rate", "0.4,0.6", "--json").stdout)
    rule = oa.load_rule(tmp_path / "rule.json")
    assert np.ravel(shown["regret"]) == pytest.approx(oa.regret(rule, [0.4, 0.6]))
    swept = oa.sweep({**rule.problem.to_dict(), "job": "solve", "sweep": {"baseline": [0.5, 0.6]}}, workers=1)
    assert [row["risk"] for row in swept.rows()] == pytest.approx(
        [oa.solve(counts(rate, packets=rule.problem.sizes, prior=UNIFORM)).risk for rate in (0.5, 0.6)]
    )


RULE = oa.Rule.from_limits(counts(packets=[4, 6]), [1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oa.regret(RULE, 1.2), "from 0 to 1"),
        (lambda: oa.regret(RULE, 0.2, 0.5), "rates alone"),
        (lambda: oa.regret(RULE, 0.2, quadrature="paper"), "does not offer counts against a known rate"),
        (lambda: RULE.continues(1, 5), "whole numbers, from 0"),
        (lambda: RULE.continues(1, 0.5), "whole numbers, from 0"),
        (lambda: RULE.chance_of_first(0, 0, 0, 0), "Use `continues`"),
        (lambda: oa.Rule.from_limits(RULE.problem, [1, 2]), "1 limit"),
        (lambda: oa.Rule.from_limits(RULE.problem, [np.nan]), "finite"),
        (lambda: oa.Rule.from_limits(oa.Problem(packets=[4, 6]), [1]), "bernoulli"),
        (lambda: oa.solve(counts(batches=2, packets=900, prior=UNIFORM), backend="mpmath"), "1,800 items"),
        (lambda: oa.solve(counts(packets=[10**8, 1] * 99, prior=UNIFORM)), "too large"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(oa.InputError, match=message):
        call()
