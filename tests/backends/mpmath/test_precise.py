"""The mpmath backend, against published values, closed forms and the fast solver."""

import math
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oabench as oa
from oabench_backends import progress
from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Cone, Curve, Level, Odds
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.mpmath.precise import precise
from reference import PRIORS
from terminal import pretend_terminal

PAPER, B, C, NIG1, NIG2 = (PRIORS[name] for name in ("paper", "B", "C", "NIG1", "NIG2"))
SLOW = pytest.mark.slow

mp = mpmath.MPContext()
mp.dps = 45


def forced(prior, packets):
    return oa.Problem(packets=packets, prior=prior, first_batch="forced")


def solve(prior, packets, digits, **more):
    return oa.solve(forced(prior, packets), backend="mpmath", digits=digits, **more)


def regret(packets, boundaries, alpha, beta, digits):
    rule = oa.Rule(oa.Problem(packets=packets), 0.0, boundaries)
    return oa.regret(rule, alpha, beta, backend="mpmath", digits=digits)[()]


def agree(found, expected, digits):
    return abs(mp.mpf(found) / mp.mpf(expected) - 1) <= mp.mpf(10) ** -digits


@pytest.mark.parametrize(
    ("prior", "packets", "digits", "risk", "within"),
    [
        (B, [2] * 2, 30, "0.802039378358743151979208137811", 1e-30),
        (B, [3] * 2, 30, "0.802018583328178493536403553869", 1e-30),
        (B, [5] * 2, 30, "0.801979437805742664596278394612", 1e-30),
        (B, [20] * 2, 30, "0.801786181466512077400558363048", 1e-30),
        (C, [2] * 2, 30, "0.422157339711905962675379170035", 1e-30),
        (C, [5] * 2, 30, "0.405316165830548129836101114388", 1e-30),
        (PAPER, [5] * 3, 30, "1.410044144501740811810230610997", 1e-30),
        (PAPER, [5] * 12, 6, "0.4672148050636434474032872793", 1e-27),
        (NIG1, [5] * 2, 30, "0.4438137821521", 1e-13),
        pytest.param(PAPER, [5] * 12, 25, "0.4672148050636434474032872793", 1e-27, marks=SLOW),
        pytest.param(PAPER, [2] * 50, 13, "0.3178792149185", 1e-13, marks=SLOW),
        pytest.param(B, [5] * 3, 10, "0.5886133664168", 1e-13, marks=SLOW),
        pytest.param(NIG1, [2] * 12, 10, "0.27085674448", 1e-10, marks=SLOW),
        pytest.param(NIG2, [5] * 12, 10, "0.32249754412", 1e-10, marks=SLOW),
    ],
)
def test_reference_risks(prior, packets, digits, risk, within):
    result = solve(prior, packets, digits)
    assert abs(mp.mpf(result.risk) - mp.mpf(risk)) <= result.error + within
    assert result.error <= 10.0**-digits * result.risk
    assert (result.backend, result.quadrature) == ("mpmath", "precise")


def test_a_challenger_not_worth_trying_is_skipped():
    result = oa.solve(oa.Problem(batches=3, packets=5, prior=PAPER), backend="mpmath", digits=17)
    assert agree(result.risk, "0.56", 17)
    assert result.rule.skip_probability == 1


@pytest.mark.parametrize(
    ("prior", "packets"),
    [
        (B, [3, 50]),
        (B, [50_000_000, 30_000_000]),
        (PAPER, [2, 10**6, 2, 10**6]),
        (NIG2, [2, 10**7]),
        (NIG2, [2, 3, 40, 2]),
        pytest.param(C, [2, 2, 2], marks=SLOW),
        pytest.param(oa.Atoms([(2, 0.5, 0.5), (-1, 1, 0.5)]), [4, 2, 9], marks=SLOW),
        pytest.param(oa.Atoms([(2, 1, 0.4), (-1.5, 0.9, 0.6)]), [200, 300, 900], marks=SLOW),
    ],
)
def test_a_tolerance_is_met_on_other_schedules(prior, packets):
    problem = forced(prior, packets)
    result, fast = oa.solve(problem, backend="mpmath", tolerance=1e-9), oa.solve(problem, tolerance=1e-9)
    assert result.error <= 1e-9
    assert abs(result.risk - fast.risk) <= result.error + fast.error


def test_a_threshold_among_rare_states_is_as_right_as_any():
    """After the second batch, the data have a chance of 1e-8 of leaving the sign in doubt."""
    problem = forced(oa.Atoms([(6, 1, 0.5), (-6, 1, 0.5)]), [21, 140, 1, 1])
    found, fast = oa.solve(problem, backend="mpmath"), oa.solve(problem, tolerance=1e-10)
    assert found.rule.continue_above_x == pytest.approx(fast.rule.continue_above_x, abs=1e-6)


@settings(max_examples=8)
@given(
    effects=st.tuples(st.floats(0.2, 5), st.floats(-5, -0.2)),
    variance=st.floats(0.2, 3),
    packets=st.tuples(st.integers(2, 300), st.integers(2, 300)),
)
def test_the_bayes_rule_s_mean_regret_is_the_risk(effects, variance, packets):
    atoms = [(effects[0], 1, 0.25), (effects[1], variance, 0.75)]
    result = solve(oa.Atoms(atoms), list(packets), 16)
    regrets = [w * regret(list(packets), result.rule.boundaries, a, b, 16) for a, b, w in atoms]
    assert agree(mp.fsum(regrets), result.risk, 15)


@pytest.mark.parametrize(("packets", "digits"), [([2, 7], 30), ([3, 2, 4], 5)])
def test_the_full_state_agrees_with_the_sum(packets, digits):
    full, reduced = solve(PAPER, packets, digits, reduce=False), solve(PAPER, packets, digits)
    assert isinstance(full.rule.boundaries[0], Odds)
    assert abs(full.risk - reduced.risk) <= full.error + reduced.error


@pytest.mark.parametrize("alpha", ["1.3", "-0.7", "30"])
def test_the_regret_of_a_level_has_significant_digits(alpha):
    """At α = 30 it is about 1e-100."""
    t, effect = mp.mpf(1) / 3, mp.mpf(alpha)
    stops = mp.ncdf(mp.mpf("-0.1"), t * effect, mp.sqrt(t * mp.mpf("0.7")))
    expected = effect * (1 - t) * stops if effect > 0 else -effect * (1 - (1 - t) * stops)
    assert agree(regret([3, 6], [Level(-0.1)], float(alpha), 0.7, 30), expected, 30)


def test_the_regret_of_a_cone_follows_the_noncentral_t():
    t, slope = mp.mpf(2) / 5, mp.mpf("-0.3")
    # With v = √s, the rule stops where x < slope·v/√(1 − slope²/t).
    stops = mp.quad(
        lambda v: 2 * mp.npdf(v) * mp.ncdf(slope * v / mp.sqrt(1 - slope**2 / t), 2 * t, mp.sqrt(t)),
        [0, 4, 15],
    )
    assert agree(regret([2, 3], [Cone(-0.3)], 2, 1, 30), 2 * (1 - t) * stops, 30)


def test_a_curve_is_read_as_the_decimals_that_it_stores():
    """The threshold is 0.4 − 0.2·q, partly inside the panel and partly beyond it."""
    curve, t = Curve((1.0, 2.0), 2, (0.2, -0.05, -0.4), (-0.2, -0.2)), mp.mpf(1) / 2
    # At fixed x it stops where s < 2 − 5x − x²/t, and s is χ²(2).
    ends = [(-5 + side * mp.sqrt(41)) / 4 for side in (-1, 1)]
    stops = mp.quad(lambda x: mp.npdf(x, t, mp.sqrt(t)) * -mp.expm1(-(2 - 5 * x - x * x / t) / 2), ends)
    assert agree(regret([3, 3], [curve], 1, 1, 30), (1 - t) * stops, 30)


@pytest.mark.parametrize(
    ("prior", "packets"), [(B, [5, 4]), (PAPER, [5, 2, 9, 4]), pytest.param(B, [5, 4, 6], marks=SLOW)]
)
def test_regrets_of_the_fast_solver_s_rules(prior, packets):
    rule = oa.solve(forced(prior, packets)).rule
    found = oa.regret(rule, [-2, 1.5], 0.8, backend="mpmath", digits=10).astype(float)
    assert found == pytest.approx(oa.regret(rule, [-2, 1.5], 0.8, tolerance=1e-9), abs=1.2e-9)


@pytest.mark.parametrize("kind", [Level, Cone])
def test_rules_that_never_or_always_stop(kind):
    assert regret([2, 6], [kind(-math.inf)], 2, 1, 20) == 0
    assert agree(regret([2, 6], [kind(-math.inf)], -2, 1, 20), 2, 20)
    assert agree(regret([2, 6], [kind(math.inf)], 2, 1, 20), 1.5, 20)
    assert agree(regret([2, 6], [kind(1e200)], 2, 1, 20), 1.5, 20)
    assert regret([2, 6], [kind(0.1)], 0, 1, 20) == 0


def test_never_trying_the_challenger_costs_exactly_what_it_would_have_gained():
    rule = oa.Rule(oa.Problem(packets=[3, 3]), 1.0, [Level(0.1)])
    nothing, still_nothing, gain = oa.regret(rule, [-1, 0, 0.1], 1, backend="mpmath", digits=30)
    assert nothing == still_nothing == 0
    assert agree(gain, "0.1", 30)


def test_digits_of_a_forced_first_batch_ignore_the_risk_of_skipping_it():
    nearly_sure = oa.Atoms([(1, 1, 1e-305), (-1, 1, 1)])
    assert agree(solve(nearly_sure, [3, 3], 10).risk, 0.5, 10)


@SLOW
def test_a_regret_too_small_for_digits_says_so():
    with pytest.raises(oa.ToleranceError, match="Give a tolerance"):
        regret([2, 2], [Level(0.0)], 1000, 1, 10)


def test_results_keep_their_digits_and_leave_mpmath_alone():
    with mpmath.workdps(7):
        risk = solve(C, [2, 2], 30).risk
        assert mpmath.mp.dps == 7
        assert agree(risk * 3, 3 * mp.mpf("0.422157339711905962675379170035"), 29)
        assert pickle.loads(pickle.dumps(risk)) / 3 == risk / 3


def test_long_inputs_are_taken_exactly():
    """Rounded to doubles, they would leave 16 digits."""
    effect, t = mp.pi / 2, mp.mpf(1) / 2
    prior = oa.Atoms([(effect, mp.e, 0.5), (-effect, mp.e, 0.5)])
    stops = mp.ncdf(-effect * mp.sqrt(t / mp.e))
    assert agree(solve(prior, [2, 2], 30).risk, effect * (t / 2 + t * stops), 30)
    assert agree(regret([2, 2], [Level(0.0)], effect, mp.e, 30), effect * t * stops, 30)


def test_threads_at_different_precisions_do_not_disturb_each_other():
    jobs = [(C, [2, 2], 30), (PAPER, [5] * 3, 4), (C, [2, 2], 29), (NIG2, [2, 3, 2], 3)]
    alone = [solve(*job).risk for job in jobs]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            assert list(pool.map(lambda job: solve(*job).risk, jobs)) == alone
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(("prior", "batches", "digits"), [(B, 12, 10), (B, 3, 100), (PAPER, 2000, 60)])
def test_a_hopeless_job_is_refused_with_what_is_feasible(prior, batches, digits):
    with pytest.raises(oa.InputError, match="out of reach") as refusal:
        solve(prior, [5] * batches, digits)
    offers = re.findall(r"(\d+) digits at (\d+) batches", str(refusal.value).split("Feasible")[1])
    assert offers
    points = Points(*zip(*prior, strict=True))
    for fewer_digits, fewer_batches in offers:
        job = Job(
            Schedule.of([5] * int(fewer_batches)), points, 10.0 ** -int(fewer_digits), None, int(fewer_digits)
        )
        assert next(precise(job)).floor < job.tolerance


def test_what_has_no_exact_form_is_refused():
    problem = oa.Problem(batches=2, packets=3)
    with pytest.raises(oa.BackendError, match="function"):
        oa.regret(oa.Rule.from_function(problem, lambda k, x, s: x > 0), 1, 1, backend="mpmath")
    with pytest.raises(oa.BackendError, match="densities"):
        solve(oa.Density(lambda alpha, beta: 1.0, alpha=(-1, 1), beta=(0.5, 1)), [3, 3], 5)
    with pytest.raises(oa.BackendError, match="reduce"):
        solve(NIG1, [3, 3], 5, reduce=False)


def test_long_steps_show_progress(monkeypatch, capsys):
    pretend_terminal(monkeypatch)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", -1)
    regret([3, 3, 3], [Cone(0.1), Level(0.0)], -1, 1, 2)
    shown = capsys.readouterr()
    assert "Stages" in shown.err
    assert not shown.out


@pytest.mark.parametrize(
    ("atoms", "threshold"),
    [([(0.05, 1, 0.01), (-0.2, 1, 0.99)], 23.72074), ([(1, 1, 1 - 1e-9), (-1, 1, 1e-9)], -10.53811)],
)
def test_a_threshold_that_no_data_reach_is_right(atoms, threshold):
    problem = oa.Problem(packets=[3, 4, 5], prior=oa.Atoms(atoms), first_batch="forced")
    for keys in ({"backend": "numpy"}, {"backend": "mpmath", "digits": 8}):
        assert oa.solve(problem, **keys).rule.threshold(1, 2) == pytest.approx(threshold, abs=1e-5)
