"""The paper's own scheme, on its grid and on others."""

import math

import numpy as np
import pytest

import oabench as oa
from oabench._solver.recursion import SAFETY
from oabench_backends.arrays.paper.step import Nodes, Step
from oabench_backends.host import kernels
from oabench_backends.host.special_kernels import log_constant
from oabench_backends.model.grid import Grid
from oabench_backends.model.schedule import Schedule
from oabench_backends.numpy import ARITHMETIC
from reference import PRIORS

EXAMPLE, B, C = (PRIORS[name] for name in ("paper", "B", "C"))


def paper(steps=1.0, **changes):
    """The paper's grid in invariant units, with its steps multiplied by `steps`."""
    grid = {"x_max": 18 / 60**0.5, "x_step": steps * 0.15 / 60**0.5, "s_max": 120.5, "s_step": steps}
    return {"quadrature": "paper", "grid": grid | changes}


def twelve(prior, packets=5):
    return oa.Problem(batches=12, packets=packets, prior=prior)


def test_the_papers_grid_gives_about_047_in_the_papers_units():
    unit = 1 / math.sqrt(60)
    atoms = [
        {"mean": 3.5 * unit, "variance": 1, "weight": 0.16},
        {"mean": -5 * unit, "variance": 1, "weight": 0.84},
    ]
    grid = {"x_max": 18, "x_step": 0.15, "s_max": 120.5, "s_step": 1}
    result = oa.solve(twelve(oa.Atoms(atoms)), quadrature="paper", grid=grid)
    assert round(result.risk * unit, 2) == 0.47
    assert abs(result.risk * unit - 0.4672148) <= result.error * unit < 0.005
    assert result.quadrature == "paper"
    for k, threshold in [(1, -0.07688), (6, -0.31994), (11, -0.45045)]:
        x = (threshold + np.array([-9, -0.002, 0.002, 9])) / unit
        assert result.rule.continues(k, x, 5 * k).tolist() == [False, False, True, True]


@pytest.mark.parametrize(("prior", "truth"), [(EXAMPLE, 0.467214805), (B, 0.345314475)], ids=["example", "B"])
def test_the_error_falls_as_the_square_of_the_steps(prior, truth, monkeypatch):
    monkeypatch.setattr("oabench_backends.arrays.paper.refinements.MOST_CHECKING_WORK", 0)
    results = [oa.solve(twelve(prior), **paper(steps)) for steps in (1, 0.5)]
    errors = np.array([result.risk for result in results]) - truth
    assert errors[0] / errors[1] == pytest.approx(4, abs=0.2)
    assert [result.error for result in results] == [None, None]


@pytest.mark.parametrize(
    ("problem", "settings", "truth", "most"),
    [
        (twelve(C), paper(x_step=0.05), 0.13617, 0.006),
        (twelve(B, 2), paper(x_step=0.05, s_max=70), 0.353839109, 0.11),
        (twelve(B, 100), paper(x_max=3, x_step=0.06, s_max=1400, s_step=6), 0.30563817, 0.0002),
        (oa.Problem(packets=[2, 8, 40, 150], prior=B), paper(x_max=3, s_step=0.5), 0.38810868, 0.07),
    ],
    ids=["C", "two packets", "n = 1200", "unequal"],
)
def test_the_estimate_covers_the_error(problem, settings, truth, most):
    result = oa.solve(problem, **settings)
    miss = abs(result.risk - truth)
    assert miss < most
    assert miss <= result.error <= 1.1 * SAFETY * miss


def test_a_density_and_a_single_batch():
    density = oa.Density(lambda alpha, beta: beta + 0 * alpha, alpha=(-3, 4), beta=(0.7, 1))
    for batches in (1, 3):
        problem = oa.Problem(batches=batches, packets=6, prior=density)
        result = oa.solve(problem, **paper(x_max=4, x_step=0.1, s_max=60))
        assert abs(result.risk - oa.solve(problem, tolerance=1e-4).risk) <= result.error + 1e-4 < 0.005


def test_regrets_of_the_papers_rule():
    rule = oa.solve(twelve(EXAMPLE), tolerance=1e-9).rule
    found = oa.profile(rule, [-5, -0.5, 2, 5], [[1], [0.7]], **paper(x_step=0.04))
    truth = [[0.483247, 0.178784, 0.488936, 0.217822], [0.456649, 0.182337, 0.368856, 0.098542]]
    assert np.abs(found.regret - truth).max() <= min(found.error, 0.02)


def test_paths_that_leave_the_grid_in_x_still_count():
    never_stops = oa.Rule.from_function(twelve(EXAMPLE, 9), lambda k, x, s: 1.0 + 0 * x)
    regrets = oa.regret(never_stops, [-8, 8], 1, **paper(x_step=0.1, s_max=200))
    assert regrets == pytest.approx([8, 0], abs=0.02)


def test_a_step_is_the_papers_double_sum_and_push_is_its_transpose():
    schedule, grid, k = Schedule.of([6, 8, 6]), Grid(x_max=5, x_step=0.05, s_max=70, s_step=0.25), 1
    nodes = Nodes(ARITHMETIC, grid, (201, 280), end_correction=False)
    step, t, share = Step(nodes, schedule, k, 1.0), schedule.elapsed[k], schedule.share[k]

    def risk(x, s):
        return np.exp(-((x - 0.3) ** 2)) * s**5.5 * np.exp(-s / 1.8)

    x, s = nodes.x[110], nodes.s[20]
    y, u = nodes.x - x, nodes.s[:, None]
    delta = kernels.deviation_step(x, t, y, share)
    h = np.exp(log_constant(share, 8) + kernels.log_kernel(s, u, delta, 6, 8))
    double_sum = (risk(x + y, s + u + delta) * h).sum() * grid.x_step * grid.s_step
    values = risk(nodes.x, nodes.s[:, None])
    pulled = step.pull(values)
    assert pulled[20, 110] * np.exp(log_constant(t + share, 14) - log_constant(t, 6)) == pytest.approx(
        double_sum, rel=2e-3
    )
    mass = np.random.default_rng(0).random(values.shape) * (np.abs(nodes.x) < 2)
    assert (mass * pulled).sum() == pytest.approx((step.push(mass) * values).sum(), rel=1e-9)


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        (twelve(B), {"quadrature": "paper"}, r"needs a grid(.|\n)*x_step = "),
        (twelve(B), paper(x_step=1e-9), "would not fit in memory"),
        (twelve(B), paper(s_max=1e30, s_step=1e-30), "would not fit in memory"),
        (twelve(B, 10**6), paper(), "reach past s_max. Multiply"),
        (twelve(B), paper(x_max=0.2), "reach past x_max. Multiply"),
        (twelve(B), paper(x_step=1), "x_step steps over a whole batch"),
        (twelve(B), paper(s_step=10), "s_step steps over a whole batch"),
        (twelve(B), paper() | {"digits": 20}, "digits.*needs the backend 'mpmath'"),
        (
            twelve(oa.NormalInverseGamma(mean=0, kappa=1, shape=3, scale=2)),
            paper(),
            "conjugate priors.*'fast'",
        ),
    ],
)
def test_refusals(problem, settings, message):
    with pytest.raises(oa.InputError, match=message):
        oa.solve(problem, **settings)
