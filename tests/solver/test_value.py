"""The posterior, and the value of each action."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import oabench as oa
from reference import PRIORS

BELL = oa.Density(lambda alpha, beta: np.exp(-(alpha**2) / 8) / beta, alpha=(-4, 5), beta=(0.7, 1))
SIZES = [2, 3, 5, 10]


def likelihood(x, s, alpha, beta, k=2):
    n = sum(SIZES[:k])
    return stats.norm.pdf(x, alpha * n / 20, np.sqrt(beta * n / 20)) * stats.chi2.pdf(s, n - 1, scale=beta)


def rescaled(prior, scale):
    if isinstance(prior, oa.Atoms):
        return oa.Atoms((scale * alpha, beta, weight) for alpha, beta, weight in prior)
    if isinstance(prior, oa.Normal):
        return oa.Normal(scale * prior.mean, scale * prior.sd)
    if isinstance(prior, oa.Density):
        support = {"alpha": np.multiply(scale, prior.support.alpha), "beta": prior.support.beta}
        return oa.Density(lambda alpha, beta: prior.pdf(alpha / scale, beta), **support)
    return oa.NormalInverseGamma(scale * prior.mean, prior.kappa / scale**2, prior.shape, prior.scale)


def test_atoms_keep_their_order_and_follow_bayes_rule():
    prior = oa.Atoms([(2, 1, 0.3), (9, 0.2, 0), (-3, 0.5, 0.7)])
    alpha, beta, weight = np.array(prior.atoms).T
    found = oa.solve(oa.Problem(packets=SIZES, prior=prior)).posterior(2, 0.3, 2.5)
    expected = weight * likelihood(0.3, 2.5, alpha, beta)
    assert np.array(found.atoms) == pytest.approx(np.column_stack([alpha, beta, expected / expected.sum()]))


def test_a_posterior_on_effects_follows_the_noncentral_t():
    solution = oa.solve(
        oa.Problem(packets=SIZES, prior=oa.Atoms({"effect": e, "weight": 0.5} for e in (2, -3)))
    )
    weights = stats.nct.pdf(0.3 / math.sqrt(0.25 * 2.5 / 4), 4, np.array([2, -3]) * 0.5)
    assert [atom.weight for atom in solution.posterior(2, 0.3, 2.5)] == pytest.approx(weights / weights.sum())


def test_a_conjugate_posterior_and_its_evidence():
    def density(prior, alpha, beta):
        spread = stats.invgamma.pdf(beta, prior.shape, scale=prior.scale)
        return spread * stats.norm.pdf(alpha, prior.mean, np.sqrt(beta / prior.kappa))

    solution = oa.solve(oa.Problem(packets=SIZES, prior=PRIORS["NIG2"]))
    alpha, beta = np.array([-2, 0.5, 3]), np.array([0.4, 1, 2])
    tilde = beta**-1.5 * np.exp(-((0.3 - alpha / 4) ** 2) / (beta / 2)) * (2.5 / beta) * np.exp(-1.25 / beta)
    evidence = (
        tilde * density(PRIORS["NIG2"], alpha, beta) / density(solution.posterior(2, 0.3, 2.5), alpha, beta)
    )
    assert np.log(evidence) == pytest.approx([float(solution.value(2, 0.3, 2.5).log_evidence)] * 3)


def test_posteriors_of_counts_and_of_two_arms():
    counts = {"outcome": "bernoulli", "prior": oa.Beta(2, 3)}
    assert oa.solve(oa.Problem(packets=SIZES, baseline=0.4, **counts)).posterior(2, 4) == oa.Beta(6, 4)
    both = oa.solve(oa.Problem(batches=9, packets=1, incumbent="unknown", **counts)).posterior(
        7, 1, 3, count=2
    )
    assert (both.first, both.second) == (oa.Beta(3, 4), oa.Beta(5, 5))
    arms = oa.solve(oa.Problem(batches=6, packets=1, incumbent="unknown", prior=oa.Normal(0, 3)))
    assert arms.posterior(3, 0.2, count=1).sd == pytest.approx((1 / 9 + 1 / 9) ** -0.5)


@pytest.mark.parametrize("prior", [PRIORS["paper"], PRIORS["B"], PRIORS["NIG2"], oa.Normal(-1, 3), BELL])
@pytest.mark.parametrize(("k", "x", "s"), [(1, -0.2, 0.4), (2, 0.3, 6), (3, -1.5, 7)])
def test_a_value_is_the_risk_of_a_fresh_solve(prior, k, x, s):
    solution, scale = oa.solve(oa.Problem(packets=SIZES, prior=prior)), math.sqrt(sum(SIZES[k:]) / 20)
    value, rest = solution.value(k, x, s), rescaled(solution.posterior(k, x, s), scale)
    fresh = [
        oa.solve(oa.Problem(packets=SIZES[k:], prior=rest, first_batch=how)) for how in ("forced", "optional")
    ]
    assert [value.go, min(value.go, value.stop)] == pytest.approx(
        [scale * own.risk for own in fresh], abs=2e-6
    )
    assert (value.go < value.stop) == solution.rule.continues(k, x, s)


@given(st.integers(1, 11))
def test_the_actions_break_even_at_the_threshold(k):
    solution = oa.solve(oa.Problem(batches=12, packets=5, prior=PRIORS["paper"]), tolerance=1e-10)
    value = solution.value(k, solution.rule.continue_above_x[k - 1], tolerance=1e-9)
    assert value.go == pytest.approx(value.stop, abs=1e-8)


def test_the_papers_r_satisfies_its_recursion():
    """(22) at the start, with h = c(M2). With one variance, s integrates out."""
    solution = oa.solve(oa.Problem(batches=3, packets=5, prior=PRIORS["paper"], first_batch="forced"))
    c, over_s = (2**5 * math.pi / 3) ** -0.5 / math.gamma(2), 4 * math.gamma(2) / (2 * math.exp(-1))
    (threshold, _), (nodes, weights) = solution.rule.continue_above_x, np.polynomial.legendre.leggauss(60)
    sides = [solution.value(1, threshold + side * 3 * (nodes + 1), 2.0).r @ (3 * weights) for side in (-1, 1)]
    assert 0.84 * 5 / 3 + c * over_s * sum(sides) == pytest.approx(solution.risk, abs=2e-6)


def test_usual_units_give_the_papers_capital_r():
    size, variance, items, (m, X, S) = 4, 2.5, 80, (np.array([0.3, -0.4]), 3.0, 30.0)
    prior = oa.Atoms({"mean": mean, "variance": variance, "weight": 0.5} for mean in m)
    value = oa.solve(oa.Problem(packets=SIZES, packet_size=size, prior=prior)).value(3, X, S)
    mean, spread = m * size, variance * size
    tilde = (
        spread**-1.5
        * np.exp(-((X - 10 * mean) ** 2) / (20 * spread))
        * (S / spread) ** 3.5
        * math.exp(-S / spread / 2)
    )
    assert float(value.R) == pytest.approx(min(items / 2 * np.abs(m) * tilde / 2))


def test_many_states_agree_with_each_alone():
    solution = oa.solve(oa.Problem(packets=SIZES, prior=PRIORS["NIG2"]))
    x, s = np.linspace(-0.3, 0.4, 60), np.linspace(3, 6, 40)[:, None]
    surface = solution.value(2, x, s, tolerance=1e-5)
    alone = solution.value(2, x[7::17], s[3::12], tolerance=1e-8)
    assert np.abs(surface.go[3::12, 7::17] - alone.go).max() <= surface.error <= 1e-5
    assert surface.log_evidence[3::12, 7::17] == pytest.approx(alone.log_evidence, abs=1e-8)


def test_a_controls_three_values():
    problem = oa.Problem(
        packets=SIZES, incumbent="concurrent", split=0.3, ship_from=2, prior=oa.Normal(0.5, 4)
    )
    solution = oa.solve(problem)
    foot, top = (
        solution.value([1, 2, 3], ends)
        for ends in (solution.rule.continue_above_x, [0, *solution.rule.ship_above_x[1:]])
    )
    assert foot.go == pytest.approx(foot.stop, abs=2e-6)
    assert top.ship == pytest.approx([math.inf, *top.go[1:]], abs=2e-6)
    assert solution.value(0, 0).go == pytest.approx(solution.risk, abs=2e-6)


def test_many_packets_overflow_only_the_papers_normalisation():
    value = oa.solve(oa.Problem(batches=3, packets=400, prior=PRIORS["B"])).value(1, 0.1, 390)
    assert (0 < value.go < value.stop < 2, value.r, 700 < value.log_evidence < 1000) == (True, math.inf, True)


def test_the_value_of_counts():
    solution = oa.solve(oa.Problem(packets=[4, 6], outcome="bernoulli", baseline=0.4, prior=oa.Beta(1, 1)))
    loss = integrate.quad(lambda rate: 6 * (0.4 - rate) * stats.beta.pdf(rate, 2, 4), 0, 0.4)[0]
    assert solution.value(1, [0, 1]).go[1] == pytest.approx(loss)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda solution: solution.posterior(1, 0.2), "depends on s"),
        (lambda solution: solution.value(5, 0.2, 1), "k must be from 0 to 4"),
        (lambda solution: solution.value(1, 0.2, [1, -1]), "cannot be negative"),
        (lambda solution: solution.value(1, 0.2, 1, backend="mpmath", digits=9), "many digits"),
    ],
)
def test_a_bad_state_is_refused(ask, cause):
    with pytest.raises(oa.InputError, match=cause):
        ask(oa.solve(oa.Problem(packets=SIZES, prior=PRIORS["B"])))


@pytest.mark.parametrize("prior", [oa.Normal(0.7, 3), oa.Atoms([(2, 1, 0.3), (-3, 1, 0.7)])])
def test_two_gaussian_arms_are_worth_the_same_where_the_rule_switches(prior):
    solution = oa.solve(oa.Problem(batches=7, packets=1, incumbent="unknown", prior=prior), tolerance=1e-9)
    k, count, x = np.array([list(row.values()) for row in solution.rows()[1:]]).T
    found = solution.value(k, x + np.array([[-0.05], [0], [0.05]]), count=count, tolerance=1e-8)
    below, at, above = found.go - found.stop
    assert at == pytest.approx(0, abs=1e-6)
    assert min(*below, *-above) > 1e-4


def test_the_values_of_two_gaussian_arms_average_to_the_risk():
    solution = oa.solve(oa.Problem(batches=6, packets=1, incumbent="unknown", prior=oa.Normal(0, 3)))
    t, (nodes, weights) = 1 / 12, np.polynomial.legendre.leggauss(40)
    sd = math.sqrt(t + 9 * t**2)
    x = 4 * sd * (nodes + 1)
    later = 8 * sd * weights @ (stats.norm.pdf(x, 0, sd) * solution.value(2, x, count=1).go)
    assert 3 * math.sqrt(2 / math.pi) / 6 + later == pytest.approx(solution.risk, abs=2e-6)


def test_the_values_of_two_bernoulli_arms():
    keys = {"packets": 1, "outcome": "bernoulli", "incumbent": "unknown"}
    solution = oa.solve(oa.Problem(batches=8, prior=oa.Beta(1, 1), **keys))
    start, last = solution.value(0, 0, 0, count=0), solution.value(7, 7, 0, count=7)
    assert [start.go, start.stop] == pytest.approx([solution.risk] * 2, abs=1e-12)
    # Beta(8, 1) against Beta(1, 1): the larger has the mean 9/10.
    assert [last.go, last.stop] == pytest.approx([9 / 10 - 8 / 9, 9 / 10 - 1 / 2], abs=1e-12)
    wins, other = np.indices((4, 3))
    found = solution.value(5, wins, other, count=3)
    assert ((found.go < found.stop) == solution.rule.chance_of_first(wins, 3, other, 2)).all()
