"""What holds for every prior and schedule."""

import math

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import oabench as oa
import strategies
from oabench_backends.model.boundaries import Level

PAPERS_MODEL = strategies.problems("several variances", 2, 5) | strategies.problems("one variance", 2, 5)


def mean_regret(rule, prior, **settings):
    *points, weight = np.array(prior.atoms).T
    found = oa.profile(rule, *points, **settings)
    return weight @ found.regret, found.error


@given(PAPERS_MODEL, st.floats(1e-4, 1e6), st.integers(1, 10**5))
def test_usual_and_invariant_units_agree(problem, largest, packet_size):
    items = sum(problem.sizes) * packet_size
    income, widest = math.sqrt(largest * items), max(atom.beta for atom in problem.prior)
    problem = evolve(problem, prior=oa.Atoms((a, b / widest, w) for a, b, w in problem.prior))
    atoms = [{"mean": a * income / items, "variance": b * largest, "weight": w} for a, b, w in problem.prior]
    plain, usual = (
        oa.solve(problem),
        oa.solve(evolve(problem, prior=oa.Atoms(atoms), packet_size=packet_size)),
    )
    assert usual.risk == pytest.approx(income * plain.risk, abs=usual.error + income * plain.error)
    x, s = np.linspace(-1.013, 1, 41)[:, None], np.array([0.3, 2, 9])
    assert (
        usual.rule.continues(1, x * income, s * largest * packet_size) == plain.rule.continues(1, x, s)
    ).all()
    found = oa.regret(usual.rule, 1.5 * income / items, 0.8 * largest) / income
    assert found == pytest.approx(oa.regret(plain.rule, 1.5, 0.8), abs=2e-6)


@pytest.mark.parametrize("model", ["one variance", "several variances", "control", "two arms", "counts"])
@given(st.data())
def test_the_bayes_rules_mean_regret_is_the_risk(model, data):
    problem = data.draw(strategies.problems(model, 2, 6).filter(lambda one: isinstance(one.prior, oa.Atoms)))
    solution = oa.solve(problem)
    mean, error = mean_regret(solution.rule, problem.prior)
    assert mean == pytest.approx(solution.risk, abs=solution.error + error)


@given(
    PAPERS_MODEL,
    st.lists(st.floats(-0.3, 0.3), min_size=4, max_size=4),
    st.floats(-0.02, 0.02),
    st.floats(0, 1),
)
def test_no_perturbed_rule_beats_it(problem, shifts, tilt, skip):
    def moved(boundary, shift):
        if isinstance(boundary, Level):
            return Level(boundary.x + shift)
        return evolve(
            boundary,
            log_odds=tuple(bar + shift + tilt * math.sin(i / 4) for i, bar in enumerate(boundary.log_odds)),
        )

    solution = oa.solve(problem)
    shifted = evolve(solution.rule, boundaries=map(moved, solution.rule.boundaries, shifts))
    for rule in (shifted, evolve(solution.rule, skip_probability=0 if problem.forced else skip)):
        mean, error = mean_regret(rule, problem.prior, tolerance=1e-5)
        assert mean >= solution.risk - solution.error - error


@pytest.mark.parametrize("model", strategies.MODELS)
@given(st.data(), st.sampled_from([1e-2, 1e-4, 1e-6]))
def test_the_error_covers_the_distance_to_a_closer_solve(model, data, tolerance):
    problem = data.draw(strategies.problems(model, 2, 3 if model == "density" else 5))
    rough, close = oa.solve(problem, tolerance=tolerance), oa.solve(problem, tolerance=1e-9)
    assert abs(rough.risk - close.risk) <= rough.error + close.error
    assert rough.error <= tolerance


@pytest.mark.parametrize("model", ["one variance", "normal", "several variances", "conjugate", "counts"])
@given(st.data())
def test_another_look_never_hurts(model, data):
    problem = data.draw(strategies.problems(model, 2, 5))
    first, second, *rest = problem.sizes
    fewer, more = oa.solve(evolve(problem, batches=None, packets=[first + second, *rest])), oa.solve(problem)
    assert more.risk <= fewer.risk + fewer.error + more.error
