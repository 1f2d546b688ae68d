"""A concurrent control, two unknown Gaussian arms, and the normal prior."""

import csv
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import oabench as oa
import strategies
from oabench_backends.arrays.backend import array_backend

FOUR = oa.Atoms([(6, 0.2), (1, 0.3), (-2, 0.4), (-12, 0.1)])
RAMP = {"packets": [5, 5, 5, 5, 80], "split": [0.01, 0.05, 0.25, 0.5]}
SMALL = {
    "known": {"packets": [1, 2, 5]},
    "concurrent": {"packets": [3, 5, 4, 9], "split": [0.1, 0.3, 0.6], "ship_from": 2},
    "unknown": {"batches": 4, "packets": 1},
}


def control(**keys):
    return oa.Problem(incumbent="concurrent", **keys)


def arms(batches, **keys):
    return oa.Problem(batches=batches, packets=1, incumbent="unknown", **keys)


def pair(alpha):
    return oa.Atoms([(alpha, 0.5), (-alpha, 0.5)])


@st.composite
def models(draw):
    if draw(st.booleans()):
        return {"incumbent": "unknown", "batches": draw(st.integers(2, 9)), "packets": 1}
    packets = draw(st.lists(strategies.magnitudes(1, 1e4).map(round), min_size=2, max_size=9))
    looks, splits = len(packets) - 1, st.floats(0.01, 0.99) | st.sampled_from([1e-4, 0.5])
    split = draw(st.lists(splits, min_size=looks, max_size=looks))
    return {
        "incumbent": "concurrent",
        "packets": packets,
        "split": split,
        "ship_from": draw(st.integers(1, looks)),
    }


@pytest.mark.parametrize(
    ("problem", "risk", "within"),
    [
        (control(packets=[10] * 10, prior=pair(3)), 0.754700006478, 1e-11),
        (control(**RAMP, prior=FOUR), 0.838147567961, 1e-11),
        (control(batches=50, packets=2, prior=FOUR), 0.572586616682, 1e-11),
        (arms(50, prior=pair(3.267)), 0.65171833, 5e-8),
        (arms(12, prior=oa.Atoms([(4, 0.3), (-2, 0.5), (-6, 0.2)])), 0.63683314, 5e-8),
    ],
)
def test_bayes_risks(problem, risk, within):
    assert oa.solve(problem, tolerance=within / 2).risk == pytest.approx(risk, abs=within)


@pytest.mark.parametrize(
    ("keys", "value", "ship_above_z"),
    [
        ({"packets": [10, 90]}, 0.967493074, [0]),
        ({"batches": 4, "packets": 10}, 0.440757883, [0.6286, 0.2872, 0]),
        ({"batches": 10, "packets": 10}, 0.606435814, None),
        ({"batches": 50, "packets": 10}, 0.713165208, None),
        ({"packets": [2, 3, 5, 15, 75]}, 0.873313143, [3.364, 1.9197, 1.0321, 0]),
        (RAMP, 1.439001885, None),
    ],
)
def test_minimax_values_of_a_control(keys, value, ship_above_z):
    game = oa.minimax(control(**keys, criterion="avoidable"), tolerance=1e-9)
    assert (game.lower, game.upper) == pytest.approx((value, value), abs=2e-9)
    if ship_above_z:
        assert game.rule.ship_above_z == pytest.approx(ship_above_z, abs=1e-4)
        assert game.rule.continue_above_z == pytest.approx(-np.array(ship_above_z), abs=1e-4)


def test_test_and_roll():
    """Feit and Berman (2019), Table 1."""
    items, rate, sd = 100_000, 0.68, 0.03
    unit = math.sqrt(rate * (1 - rate) * items)
    prior = oa.Normal(0, math.sqrt(2) * sd * items / unit)

    def conversions(per_arm):
        risk = oa.solve(
            control(packets=[2 * per_arm, items - 2 * per_arm], prior=prior), tolerance=1e-10
        ).risk
        return items * (rate + sd / math.sqrt(math.pi)) - risk * unit

    assert max(range(2280, 2289), key=conversions) == 2284
    assert round(conversions(2284)) == 69536


@pytest.mark.parametrize("incumbent", SMALL)
@pytest.mark.parametrize(
    "prior", [oa.Atoms([(3, 0.5, 0.3), (-2, 0.5, 0.5), (0, 0.5, 0.1), (7, 0.5, 0.1)]), oa.Normal(-0.5, 4)]
)
def test_mpmath_agrees(incumbent, prior):
    solution = oa.solve(oa.Problem(**SMALL[incumbent], incumbent=incumbent, prior=prior), tolerance=1e-10)
    check = oa.cross_check(solution, "mpmath", digits=9)
    assert check.digits >= 9
    assert check.threshold_gap < 1e-7
    precise = oa.regret(solution.rule, [-1.3, 2], backend="mpmath", digits=6).astype(float)
    assert oa.regret(solution.rule, [-1.3, 2], tolerance=1e-8) == pytest.approx(precise, rel=1e-6)


@settings(max_examples=60)
@given(models(), strategies.extreme_atoms())
@example({"incumbent": "unknown", "batches": 8, "packets": 1}, oa.Atoms([(3, 1, 0.5), (-200, 1, 0.5)]))
def test_the_two_passes_agree_on_the_risk(model, prior):
    alpha, _, weight = np.array(prior.atoms).T
    tolerance = 1e-9 * max(np.abs(alpha).max(), 1)
    solution = oa.solve(oa.Problem(**model, prior=prior), tolerance=tolerance)
    risk = oa.regret(solution.rule, alpha, tolerance=tolerance) @ weight
    assert risk == pytest.approx(solution.risk, abs=2 * tolerance)


@given(models(), st.floats(-3, 3), strategies.magnitudes(0.05, 30))
def test_a_normal_prior_has_the_mean_regret_of_its_rule(model, mean, sd):
    solution = oa.solve(oa.Problem(**model, prior=oa.Normal(mean * sd, sd)), tolerance=1e-8)
    nodes, weights = np.polynomial.legendre.leggauss(120)
    sizes, weights = 12 * sd * ((nodes + 1) / 2) ** 2, 6 * sd * (nodes + 1) * weights
    alpha = np.array([-sizes, sizes])
    regrets = oa.regret(solution.rule, alpha, tolerance=1e-8)
    assert (regrets * stats.norm.pdf(alpha, mean * sd, sd) * weights).sum() == pytest.approx(
        solution.risk, abs=2e-8
    )


@pytest.mark.parametrize("incumbent", SMALL)
@pytest.mark.parametrize("prior", [oa.Atoms([(3, 1, 0.4), (-9, 1, 0.6)]), oa.Normal(1, 4)])
def test_loops_agree_with_arrays(compiled, incumbent, prior):
    problem, backend = (
        oa.Problem(**SMALL[incumbent], incumbent=incumbent, prior=prior),
        array_backend("loops", compiled),
    )
    reference, found = (oa.solve(problem, backend=name, tolerance=1e-4) for name in ("numpy", backend))
    assert found.risk == pytest.approx(reference.risk, abs=1e-12)
    regrets = [
        oa.regret(reference.rule, [-40, 0.5, 3], backend=name, tolerance=1e-4) for name in ("numpy", backend)
    ]
    assert regrets[1] == pytest.approx(regrets[0], abs=1e-11)


@pytest.mark.parametrize("look", range(4))
@pytest.mark.parametrize("end", range(2))
def test_no_cutoff_of_a_control_can_be_bettered(look, end):
    solution = oa.solve(
        problem := control(packets=[15] * 5, split=[0.3, 0.3, 0.5, 0.8], prior=FOUR), tolerance=1e-10
    )
    alpha, _, weight = np.array(problem.prior.atoms).T

    def risk(change):
        cutoffs = np.array([solution.rule.continue_above_z, solution.rule.ship_above_z])
        cutoffs[end if look < 3 else slice(None), look] += change
        return oa.regret(oa.Rule.from_cutoffs(problem, *cutoffs), alpha, tolerance=1e-12) @ weight

    assert abs(optimize.minimize_scalar(risk, bounds=(-0.1, 0.13), options={"xatol": 1e-6}).x) < 1e-4


def test_raw_items_with_a_drifting_level_give_a_controls_profile():
    sizes, split, mean, variance, runs = [40, 40, 120, 200], [0.1, 0.25, 0.5], 0.45, 4.0, 100_000
    prior = oa.Atoms({"mean": m, "variance": variance, "weight": 0.5} for m in (0.5, -0.3))
    rule = oa.solve(control(packets=sizes, split=split, ship_from=2, prior=prior)).rule
    rng, x, running, withheld, shipped = np.random.default_rng(0), 0, np.ones(runs, bool), np.zeros(runs), [0]
    for k, (size, part) in enumerate(zip(sizes, split, strict=False), start=1):
        new, old, level = size * part, size * (1 - part), rng.normal(0, 50)
        means = [rng.normal(level + m, math.sqrt(variance / n), runs) for m, n in ((mean, new), (0, old))]
        x, withheld = x + new * old / size * (means[0] - means[1]), withheld + running * old
        goes, ships = rule.continues(k, x), rule.ships(k, x)
        withheld += (running & ~goes & ~ships) * sum(sizes[k:])
        running, shipped = running & goes, [*shipped, (running & ships).mean()]
    profile = oa.profile(rule, mean)
    assert profile.regret == pytest.approx(mean * withheld.mean(), abs=4 * mean * withheld.std() / runs**0.5)
    assert profile.ship_chance == pytest.approx(shipped, abs=2 / runs**0.5)
    assert profile.challenger_share == pytest.approx(1 - profile.regret / mean / sum(sizes))
    assert profile.ship_chance.sum() + profile.stop_chance.sum() == pytest.approx(1)


def test_raw_batches_give_the_regret_of_two_arms():
    batches, alpha, runs, rng = 10, -2.5, 200_000, np.random.default_rng(0)
    rule = oa.solve(arms(batches, prior=oa.Normal(0.5, 3))).rule
    counts, sums, first = np.zeros((2, runs)), np.zeros((2, runs)), np.ones(runs, bool)
    for k in range(1, batches + 1):
        played = np.array([first, ~first])
        counts, sums = counts + played, sums + played * rng.normal(7 + alpha * first, math.sqrt(batches))
        first = rule.plays_first(k, counts[0], (sums[0] * counts[1] - sums[1] * counts[0]) / k / batches)
    losses = -alpha * counts[0] / batches
    assert oa.regret(rule, alpha) == pytest.approx(losses.mean(), abs=4 * losses.std() / runs**0.5)


@pytest.mark.parametrize(
    "problem",
    [
        arms(8, parameters=oa.Parameters(alpha=(-6, 4))),
        arms(2, parameters=oa.Parameters(alpha=(-6, 4))),
        control(**RAMP, ship_from=3, parameters=oa.Parameters(alpha=(-20, 9), beta=0.5)),
        control(**RAMP, ship_from=3, parameters=oa.Parameters(alpha=(1, 9))),
    ],
)
def test_a_games_bracket_holds(problem):
    game = oa.minimax(problem)
    worst = oa.regret(game.rule, np.linspace(*problem.parameters.alpha, 2001), tolerance=1e-8).max()
    assert game.upper - 1e-5 < worst < game.upper + 1e-8
    keys = {key: getattr(problem, key) for key in ("batches", "packets", "incumbent", "split", "ship_from")}
    assert oa.solve(oa.Problem(**keys, prior=game.worst_prior), tolerance=1e-8).risk > game.lower - 1e-8


@pytest.mark.parametrize("incumbent", SMALL)
def test_rules_are_saved_whole(incumbent, tmp_path):
    rule = oa.solve(oa.Problem(**SMALL[incumbent], incumbent=incumbent, prior=oa.Normal(0.2, 3))).rule
    rule.save(tmp_path / "rule.json")
    assert oa.load_rule(tmp_path / "rule.json") == rule


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (lambda: control(packets=[5, 5], prior=oa.Atoms([(1, 1, 0.5), (-1, 2, 0.5)])), "several variances"),
        (lambda: control(packets=[5, 5], parameters=oa.Parameters(beta=(1, 2))), "a range of variances"),
        (lambda: control(packets=[5, 5], prior=oa.NormalInverseGamma(0, 1, 3, 2)), "NormalInverseGamma"),
        (lambda: control(packets=[5, 5, 5], split=[0.5] * 3), "need 2"),
        (lambda: control(packets=[5, 5], split=1), "each arm needs a part"),
        (lambda: control(packets=[5, 5], ship_from=2), "ship_from must be from 1 to 1"),
        (lambda: control(packets=[5, 5], first_batch="optional"), "forces the first batch"),
        (lambda: control(packets=[5, 5], outcome="bernoulli"), "does not offer outcome"),
        (lambda: oa.Problem(packets=[5, 5], split=0.5), 'split is for incumbent = "concurrent"'),
        (lambda: oa.Problem(packets=[5, 6], incumbent="unknown"), "unequal batches"),
        (lambda: oa.solve(arms(3, prior=pair(1)), quadrature="paper"), "does not offer two Gaussian arms"),
        (lambda: oa.solve(arms(3, prior=pair(1)), reduce=False), "it has no s"),
        (lambda: oa.solve(arms(3, prior=pair(1))).rule.continues(2, 0), "Use `plays_first`"),
        (lambda: oa.Rule.from_cutoffs(control(packets=[5, 5]), [0], [1]), "equal to that at the last look"),
        (lambda: oa.Rule.from_function(arms(3), lambda k, x, s: x > 0), "rules made from functions"),
    ],
)
def test_what_is_not_offered_is_refused_by_name(job, cause):
    with pytest.raises(oa.InputError, match=cause):
        job()


def test_the_published_values_of_two_arms():
    page = Path(__file__).parents[2] / "docs" / "two-arms.md"
    shown = dict(re.findall(r"^\| (\d+) \| ([\d.]+) ", page.read_text(encoding="utf-8"), re.MULTILINE))
    with page.with_name("two-arm-values.csv").open() as file:
        found = {
            row["batches"]: (float(row["lower"]) + float(row["upper"])) / 2 for row in csv.DictReader(file)
        }
    assert shown == {batches: f"{value:.6f}" for batches, value in found.items()}
    for batches in (3, 12, 25):
        game = oa.minimax(arms(batches, parameters=oa.Parameters(alpha=(-5, 5))))
        assert game.upper == pytest.approx(found[str(batches)], abs=1e-6)
