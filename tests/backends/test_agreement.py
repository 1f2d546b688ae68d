"""Every backend against NumPy and mpmath, by the same tests: risks, thresholds and regrets."""

import numpy as np
import pytest
from attrs import astuple, evolve
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from scipy import special

import oabench as oa
import simulated_gpu
import strategies
from oabench_backends.arrays.backend import array_backend
from oabench_backends.model.boundaries import Threshold

B = oa.Atoms([(2, 1, 0.3), (-3, 0.5, 0.4), (1, 0.5, 0.1), (-1.5, 1, 0.2)])
EFFECTS = oa.Atoms([{"effect": 2, "weight": 0.5}, {"effect": -2, "weight": 0.5}])
GRID = {"quadrature": "paper", "grid": {"x_max": 5, "x_step": 0.15, "s_max": 60, "s_step": 1}}
ON_THE_GRID = st.builds(
    oa.Problem,
    packets=strategies.small_schedules,
    prior=strategies.pairs(st.floats(0.5, 1)),
    first_batch=st.just("forced"),
)
# How many problems to draw of each model. The stand-ins for a GPU are slow.
EXAMPLES = {"numba": 40, "cupy": 40, "simulated cupy": 12, "strict": 8}
# The batches, and how many problems. On the full state, mpmath takes a minute for a third batch.
PRECISE = {
    "one variance": (4, 6),
    "normal": (3, 3),
    "several variances": (2, 3),
    "conjugate": (3, 3),
    "control": (4, 5),
    "two arms": (5, 2),
    "counts": (4, 25),
    "two counts": (3, 20),
}


@pytest.fixture(params=["numba", "simulated", "array API", pytest.param("cupy", marks=pytest.mark.gpu)])
def backend(request):
    """The third is a plug-in with no loops, on arrays that allow nothing outside the standard."""
    if request.param == "cupy":
        request.getfixturevalue("device")
    if request.param == "array API":
        return array_backend("strict", evolve(simulated_gpu.arithmetic(), loops=None))
    return simulated_gpu.backend() if request.param == "simulated" else request.param


def thresholds(rule):
    """In standard deviations of x, for sums of squares that the data make likely. Far ones count for less."""
    schedule, found = rule.problem.schedule, []
    if rule.problem.outcome == "bernoulli":
        return np.array(rule.continue_above_x or choices(rule))
    for k, boundary in enumerate(rule.boundaries, start=1):
        if isinstance(boundary, Threshold):
            x = boundary.threshold(schedule.used[k] * np.array([0.7, 1, 1.3]))
        else:
            x = np.ravel(astuple(boundary))
        found += list(x / np.sqrt(schedule.information[schedule.lines(k)] + 1e-300))
    return np.clip(found, -4, 4)


def choices(rule):
    """Of two Bernoulli arms, at every state."""
    counts = np.indices([rule.problem.batches] * 4).reshape(4, -1)
    wins, plays, other_wins, other_plays = counts
    possible = (wins <= plays) & (other_wins <= other_plays) & (plays + other_plays < rule.problem.batches)
    return rule.chance_of_first(*counts[:, possible])


def in_the_model(problem, alpha, beta):
    """With Bernoulli outcomes, the two stand for rates."""
    if problem.outcome == "gaussian":
        return alpha, beta
    return special.expit(np.divide(alpha, 3)), None if problem.baseline else beta - 0.25


def results(problem, points, rule=None, **settings):
    """The solution, and the profile of `rule` or else of its own."""
    solution = oa.solve(problem, **settings)
    return solution, oa.profile(rule or solution.rule, *points, **settings)


def for_drawn(problems, examples):
    """Runs a test of a problem, an effect and a variance."""

    def run(test):
        drawn = given(problems, st.floats(-6, 6), st.floats(0.5, 1))(test)
        seed(0)(settings(max_examples=examples, phases=[Phase.generate])(drawn))()

    return run


def assert_agrees(backend, model):
    """The scheme is NumPy's, so all agrees to rounding."""
    options = GRID if model == "paper" else {"tolerance": 1e-4}
    examples = EXAMPLES[getattr(backend, "name", backend)] // (4 if model == "density" else 1)

    @for_drawn(
        ON_THE_GRID if model == "paper" else strategies.problems(model, 2, 3 if model == "density" else 6),
        examples,
    )
    def _(problem, alpha, beta):
        points = in_the_model(problem, [alpha, alpha + 0.5], beta)
        known, known_profile = results(problem, points, backend="numpy", **options)
        found, profile = results(problem, points, known.rule, backend=backend, **options)
        assert found.risk == pytest.approx(known.risk, abs=1e-11)
        assert thresholds(found.rule) == pytest.approx(thresholds(known.rule), abs=1e-8)
        assert profile.regret == pytest.approx(known_profile.regret, abs=1e-11)
        assert profile.challenger_share == pytest.approx(known_profile.challenger_share, abs=1e-11)


@pytest.mark.parametrize("model", [*strategies.MODELS, "paper"])
def test_risks_thresholds_and_regrets_agree_with_numpy(backend, model):
    assert_agrees(backend, model)


def test_the_bar_after_one_packet_agrees_with_numpy(backend):
    problem = oa.Problem(packets=[1, 2, 4], prior=B)
    found, known = (oa.solve(problem, backend=one, tolerance=1e-4).rule for one in (backend, "numpy"))
    q = np.linspace(0, 4, 41)
    assert found.threshold(1, q=q) == pytest.approx(known.threshold(1, q=q), abs=1e-8)


def assert_agrees_with_mpmath(model, times):
    """It shares no nodes with NumPy, so they agree within their errors."""
    batches, examples = PRECISE[model]
    problems = strategies.problems(model, batches, batches).filter(
        lambda one: one.outcome == "gaussian" or one.items < 300
    )

    @for_drawn(problems, times * examples)
    def _(problem, alpha, beta):
        sides = {"backend": "mpmath", "tolerance": 1e-6}, {"backend": "numpy", "tolerance": 1e-8}
        known, found = (oa.solve(problem, **side) for side in sides)
        assert abs(found.risk - known.risk) <= found.error + known.error
        assert thresholds(found.rule) == pytest.approx(thresholds(known.rule), abs=1e-5)
        if model != "conjugate":  # a cone's regret needs the full state
            known, found = (
                oa.profile(known.rule, *in_the_model(problem, alpha, beta), **side) for side in sides
            )
            assert abs(found.regret - known.regret) <= found.error + known.error


@pytest.mark.parametrize("model", PRECISE)
def test_risks_thresholds_and_regrets_agree_with_mpmath(model):
    assert_agrees_with_mpmath(model, 1)


@pytest.mark.slow
@pytest.mark.parametrize("model", PRECISE)
def test_many_more_problems_agree_with_mpmath(model):
    assert_agrees_with_mpmath(model, 7)


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        ("one variance", "t / 2.0", "t / 2.001"),
        ("several variances", "(2.0 * variance)", "(2.001 * variance)"),
        ("conjugate", "/ cosh(eta)", "/ cosh(1.001 * eta)"),
        ("paper", "(3.0 - n)", "(2.9 - n)"),
    ],
)
def test_a_planted_error_in_a_kernel_is_caught(case, right, wrong):
    with pytest.raises((AssertionError, oa.ToleranceError)):
        assert_agrees(simulated_gpu.backend(**simulated_gpu.planting(wrong, right)), case)


JOBS = {
    "growing batches": lambda **chosen: oa.solve(oa.Problem(packets=[2, 8, 40, 150], prior=B), **chosen).risk,
    "density": lambda **chosen: (
        oa.solve(
            oa.Problem(
                batches=3, packets=4, prior=oa.Density(lambda a, b: 1 + 0 * a, alpha=(-3, 3), beta=(0.7, 1))
            ),
            **chosen,
        ).risk
    ),
    "a user's rule": lambda **chosen: oa.regret(
        oa.Rule.from_function(oa.Problem(batches=3, packets=4), lambda k, x, s: x > -0.1 * np.sqrt(s)),
        [-2, 1],
        [1, 0.8],
        **chosen,
    ),
    "scale-free": lambda **chosen: oa.regret(
        oa.solve(oa.Problem(batches=3, packets=4, prior=EFFECTS), **chosen).rule, [-2, 1], 1, **chosen
    ),
    "minimax": lambda **chosen: (
        oa.minimax(
            oa.Problem(batches=3, packets=4, parameters=oa.Parameters(alpha=(-3, 3), beta=(0.7, 1))), **chosen
        ).upper
    ),
    "scale-free minimax": lambda **chosen: (
        oa.minimax(oa.Problem(packets=[4, 8], criterion="avoidable"), **chosen).upper
    ),
    "index": lambda **chosen: oa.index(observed=5, horizon=3, **chosen).value,
    "index, unknown variance": lambda **chosen: (
        oa.index(observed=5, horizon=3, known_variance=False, **chosen).value
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_every_kind_of_job_runs(backend, job):
    found, known = (JOBS[job](backend=chosen, tolerance=1e-4) for chosen in (backend, "numpy"))
    assert found == pytest.approx(known, abs=1e-6)


def test_a_step_of_whole_nodes_is_the_same_however_it_is_rounded():
    weights = np.array([1, 10, 2, 17, 18]) / 48
    prior = oa.Atoms(zip([0.2, -0.2, 0.2, 0.2, 0.2], [0.1] * 5, weights, strict=True))
    problem = oa.Problem(packets=[3] * 3, prior=prior, tolerance=1e-4)
    found, known = (oa.solve(problem, backend=name).risk for name in ("numba", "numpy"))
    assert found == pytest.approx(known, abs=1e-13)
