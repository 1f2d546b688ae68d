"""Choosing a backend, adding one, and checking one against another."""

import sys
from pathlib import Path

import pytest
from attrs import evolve

import oabench as oa
from oabench._problem.settings import load_backend
from oabench_backends.capabilities import OFFERS, QUADRATURES, Feature
from oabench_backends.contract import Backend, Quadrature
from reference import problem

SMALL = problem("B", 2, 3, first_batch="forced")
RISK = 0.8020185833281785
PLUG_IN = '''
from oabench_backends import numpy
from oabench_backends.contract import Backend, Quadrature

class Backward:
    """NumPy's quadrature, with only what the contract demands, and a bias in its risks."""

    def __init__(self, inner, bias):
        self.floor, self.losses = inner.floor, inner.losses
        self.crossing, self.pull = inner.crossing, inner.pull
        self.boundaries, self.stage_risks = inner.boundaries, inner.stage_risks
        self.risk = lambda values: inner.risk(values) + bias

def backend(name="abacus", bias=0):
    fast = numpy.backend().quadratures["fast"].backward
    return Backend(name, {"beads": Quadrature(lambda job: (Backward(steps, bias) for steps in fast(job)))})

def biased():
    return backend("biased", 1e-4)
'''


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Another package, as pip would install it, on the path of this process and of its children."""
    (tmp_path / "abacus.py").write_text(PLUG_IN)
    (info := tmp_path / "abacus-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: abacus\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[oabench.backends]\nabacus = abacus:backend\nbiased = abacus:biased\n"
        "broken = absent_library:backend\n"
    )
    (tmp_path / "small.toml").write_text(
        "batches = 2\npackets = 3\nprior.atoms = [[2, 1, 0.5], [-2, 1, 0.5]]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    yield
    sys.modules.pop("abacus", None)


@pytest.mark.parametrize(
    ("environment", "key", "argument", "chosen"),
    [
        ("mpmath", None, None, ("mpmath", "precise")),
        ("mpmath", "numpy", None, ("numpy", "fast")),
        ("numpy", "numpy", "mpmath", ("mpmath", "precise")),
        ("absent", "absent", "numpy", ("numpy", "fast")),
    ],
)
def test_an_argument_overrides_the_key_and_the_key_the_environment(
    monkeypatch, environment, key, argument, chosen
):
    monkeypatch.setenv("OABENCH_BACKEND", environment)
    solution = oa.solve(evolve(SMALL, backend=key), backend=argument)
    assert (solution.backend, solution.quadrature) == chosen
    assert abs(solution.risk - RISK) <= solution.error <= 1e-6


def test_a_tolerance_overrides_the_files_digits():
    assert oa.solve(evolve(SMALL, backend="mpmath", digits=30), backend="numpy", tolerance=1e-4).error <= 1e-4


def test_every_result_names_its_backend():
    game = oa.minimax(
        oa.Problem(batches=2, packets=2, parameters=oa.Parameters(alpha=(-2, 2), beta=1)), backend="numba"
    )
    assert (game.backend, game.quadrature) == ("numba", "fast")
    assert oa.index(observed=1, horizon=2, backend="numpy").backend == "numpy"
    found = oa.profile(game.rule, 1, 1, backend="mpmath")
    assert (found.backend, found.quadrature) == ("mpmath", "precise")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "nunpy"}, "Did you mean 'numpy'"),
        ({"backend": "numpy", "quadrature": "precise"}, "offers: fast, paper"),
        ({"backend": "mpmath", "quadrature": "fast"}, "offers: precise"),
        ({"digits": 20}, "needs the backend 'mpmath'"),
        ({"backend": "mpmath", "digits": 20, "tolerance": 1e-3}, "not both"),
        ({"grid": {"x_max": 3, "x_step": 0.1, "s_max": 9, "s_step": 1}}, 'quadrature = "paper"'),
        ({"tolerence": 1e-3}, "Did you mean 'tolerance'"),
    ],
)
def test_what_is_not_offered_is_refused(settings, message):
    with pytest.raises(oa.InputError, match=message):
        oa.solve(SMALL, **settings)


@pytest.mark.usefixtures("plug_in")
def test_another_package_adds_a_backend(oabench):
    solution = oa.solve(SMALL, backend="abacus")
    assert (solution.backend, solution.quadrature) == ("abacus", "beads")
    assert abs(solution.risk - RISK) <= solution.error
    assert "(abacus, beads)" in oabench("solve", "small.toml", "--backend", "abacus").stdout
    with pytest.raises(oa.BackendError, match="Did you mean 'abacus'"):
        oa.solve(SMALL, backend="abakus")
    with pytest.raises(oa.BackendError, match=r"Install what it lacks.*absent_library"):
        oa.solve(SMALL, backend="broken")


def test_a_cross_check_counts_the_digits_that_agree():
    solution = oa.solve(SMALL, tolerance=1e-11)
    agreement = oa.cross_check(solution, "mpmath", digits=14)
    assert (agreement.backend, agreement.consistent) == ("mpmath", True)
    assert agreement.digits >= 10
    off = oa.cross_check(evolve(solution, risk=RISK + 2e-5), "mpmath")
    assert (off.digits, off.consistent) == (4, False)
    moved = [
        evolve(boundary, log_odds=tuple(bar - 1 for bar in boundary.log_odds), least=-9)
        for boundary in solution.rule.boundaries
    ]
    shifted = oa.cross_check(evolve(solution, rule=evolve(solution.rule, boundaries=moved)), "mpmath")
    assert agreement.threshold_gap < 1e-9 < 0.1 < shifted.threshold_gap
    assert not shifted.consistent
    with pytest.raises(oa.InputError, match="another backend"):
        oa.cross_check(solution, solution.backend)


@pytest.mark.usefixtures("plug_in")
@pytest.mark.parametrize(
    ("backend", "code", "words"), [("mpmath", 0, "digits agree"), ("biased", 3, "3 digits agree")]
)
def test_the_check_option(oabench, backend, code, words):
    done = oabench("solve", "small.toml", "--check", backend)
    assert (done.returncode, words in done.stdout) == (code, True)


def test_minimax_without_a_forward_pass_is_refused():
    game = oa.Problem(batches=2, packets=2, parameters=oa.Parameters(alpha=(-2, 2), beta=1))
    fast = load_backend("numpy").quadratures["fast"]
    with pytest.raises(oa.BackendError, match="does not offer chances of stopping"):
        oa.minimax(game, backend=Backend("halved", {"fast": Quadrature(fast.backward)}))


def test_the_table_of_capabilities_is_what_the_backends_have_and_the_manual_shows():
    for name in QUADRATURES.keys() - {"cupy"}:
        found = load_backend(name).quadratures
        assert tuple(found) == QUADRATURES[name]
        assert all((Feature.FORWARD in OFFERS[key]) == bool(found[key].forward) for key in found)
    manual = (Path(__file__).parents[2] / "docs" / "backends.md").read_text(encoding="utf-8")
    for feature in Feature:
        cells = ["yes" if feature in offered else "no" for offered in OFFERS.values()]
        assert f"| {' | '.join([feature.value, *cells])} |" in manual


def test_a_named_backend_wins_over_a_files_digits():
    problem = oa.Problem(batches=2, packets=1, prior=oa.Normal(0, 2), backend="mpmath", digits=20)
    long, short = oa.solve(problem), oa.solve(problem, backend="numpy")
    assert (long.digits, short.digits, short.backend) == (20, None, "numpy")
    assert short.risk == pytest.approx(float(long.risk), abs=1e-6)
    with pytest.raises(oa.BackendError, match="digits"):
        oa.solve(problem, backend="numpy", digits=20)
