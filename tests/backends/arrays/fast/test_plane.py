"""Several variances: risks over wide ranges, rules at any state, and the regret of rough rules."""

import math
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import oabench as oa
import raw_packets
import strategies
from oabench._solver.recursion import backward, forward
from oabench_backends import numba, numpy
from oabench_backends.arrays.fast.plane import rule_mesh
from oabench_backends.arrays.fast.plane.lattice import Lattice, moved
from oabench_backends.arrays.fast.resolution import MOST_MEMORY, check_memory
from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Function, Shrunk
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.progress import watched

FOUR = [(0.036, 0.733, 0.157), (-7.338, 0.266, 0.04), (0.856, 0.159, 0.367), (-2.848, 0.887, 0.436)]
GAP = oa.Atoms([(7.23, 0.0839, 0.13), (-8.27, 0.136, 0.51), (7.43, 1, 0.36)])
SMALL_BAD = [(9.8, 1, 0.002), (-9.7, 1, 0.338), (0.29, 1, 0.297), (8.1, 1, 0.295), (-2.76, 0.1, 0.068)]
GRAZING = [(-2.554, 1, 0.5808), (1.845, 1, 0.41872), (-11.57, 0.0105, 8e-5), (-10.01, 0.0105, 4e-4)]
NO_CROSSING = [
    (-2.4, 1, 0.596),
    (0.4, 1, 0.35),
    (0.019, 0.0015, 0.021),
    (-1.2, 0.37, 0.018),
    (-1.7, 0.0015, 0.015),
]
schedules = st.builds(
    lambda first, growth, batches: (
        np.geomspace(first, min(first * growth, 1500), batches).round().astype(int).tolist()
    ),
    strategies.magnitudes(2, 1500),
    st.sampled_from([1, 1, 30]),
    st.integers(2, 8),
)


def forced(atoms, packets):
    return oa.Problem(packets=packets, prior=oa.Atoms(atoms), first_batch="forced")


def posterior(prior, packets, k, x, s):
    """The log weights, with an atom along the last axis."""
    alpha, beta, weight = np.array(prior.atoms).T
    n, x, s = sum(packets[:k]), np.asarray(x)[..., None], np.asarray(s)[..., None]
    t = n / sum(packets)
    return special.log_softmax(
        np.log(weight) - n / 2 * np.log(beta) - (s + (x - alpha * t) ** 2 / t) / (2 * beta), axis=-1
    )


def states(prior, packets, k, count):
    """From data whose variance lies anywhere around the prior's, and whose effect is within ±12."""
    rng, n = np.random.default_rng(0), sum(packets[:k])
    t, variances = n / sum(packets), [atom.beta for atom in prior]
    beta = np.exp(rng.uniform(math.log(min(variances) / 2), math.log(2 * max(variances)), count))
    return rng.normal(rng.uniform(-12, 12, count) * t, np.sqrt(t * beta)), beta * rng.chisquare(n - 1, count)


def log_odds(prior, packets, k, x, s):
    alpha = np.array([atom.alpha for atom in prior])
    stakes = posterior(prior, packets, k, x, s) + np.log(np.abs(alpha))
    return special.logsumexp(stakes[..., alpha > 0], axis=-1) - special.logsumexp(
        stakes[..., alpha < 0], axis=-1
    )


@settings(max_examples=40)
@given(strategies.wide_atoms(), schedules)
@example(GAP, [649, 649])
@example(GAP, [649] * 5)
def test_a_bayes_rule_takes_every_action_that_is_certain(prior, packets):
    rule = oa.solve(forced(prior, packets), tolerance=1e-4).rule
    for k in range(1, len(packets)):
        x, s = states(prior, packets, k, 2000)
        odds, goes_on = log_odds(prior, packets, k, x, s), rule.continues(k, x, s)
        assert goes_on[odds > 1e-6].all()
        assert not goes_on[odds < math.log(packets[k] / sum(packets[k:])) - 1e-6].any()


def test_a_state_between_the_variances():
    assert oa.solve(forced(GAP, [649, 649])).rule.continues(1, 1.0, 188)


def advantage(prior, packets, k, x, s):
    """log(loss of returning / loss of going on), by a fresh solve from the posterior."""
    alpha, beta, _ = np.array(prior.atoms).T
    weight, alpha = (
        np.exp(posterior(prior, packets, k, x, s)),
        alpha * math.sqrt(sum(packets[k:]) / sum(packets)),
    )
    stop, kept = weight @ np.maximum(alpha, 0), weight > 1e-13
    atoms = np.column_stack([alpha, beta, weight / weight[kept].sum()])[kept].tolist()
    return math.log(stop / oa.solve(forced(atoms, packets[k:]), tolerance=1e-4 * stop).risk)


@settings(max_examples=40)
@given(strategies.wide_atoms(), schedules.filter(lambda packets: len(packets) > 2), st.floats(0, 0.999))
def test_a_threshold_is_where_a_fresh_solve_changes_its_mind(prior, packets, when):
    """Where an atom makes the state likely, closely; and elsewhere as well as two atoms can stand for all."""
    k, (alpha, beta, _) = 1 + int(when * (len(packets) - 2)), np.array(prior.atoms).T
    n, boundary = sum(packets[:k]), oa.solve(forced(prior, packets)).rule.boundaries[k - 1]
    t = n / sum(packets)
    x, s = states(prior, packets, k, 300)
    q = s + x**2 / t
    x = boundary.threshold(q)
    (possible,) = np.nonzero(q > x**2 / t)
    for x_on, s_on in zip(x[possible[:3]], (q - x**2 / t)[possible[:3]], strict=True):
        ratio = s_on / (n * beta)
        surprise = ((x_on - alpha * t) ** 2 / (t * beta) + n * (ratio - 1 - np.log(ratio))) / 2
        likely = max(surprise[alpha > 0].min(), surprise[alpha < 0].min()) < 6
        assert abs(advantage(prior, packets, k, x_on, s_on)) < (2e-3 if likely else 0.25)


@pytest.mark.parametrize(
    ("atoms", "packets", "risk", "within"),
    [
        (FOUR, [3] * 9, 0.21423981, 1e-8),
        ([(8, 0.02, 0.5), (-8, 1, 0.5)], [5] * 2, 2.0, 1e-12),
    ],
)
def test_risks_known_from_elsewhere(atoms, packets, risk, within):
    solution = oa.solve(forced(atoms, packets))
    assert abs(solution.risk - risk) <= solution.error + within <= 1.1e-6


@pytest.mark.parametrize(
    ("atoms", "packets"),
    [
        ([(1.77, 1, 0.88), (-1.41, 0.0208, 0.12)], [3] * 45),
        ([(1, 1, 0.5), (-1, 0.005, 0.5)], [5] * 12),
        ([(1, 1, 0.5), (-1, 1e-6, 0.5)], [5] * 12),
        ([(1.5, 1, 0.5), (-1.5, 0.25, 0.5)], [2, 3, 60]),  # the first boundary runs below s = 0
        (GRAZING, [2, 5, 12, 28, 64]),  # it runs just below s = 0 before its first crossing
        ([(-2, 1, 0.3), (0.073, 0.328, 0.4), (-1.4, 0.214, 0.3)], [7, 2, 60]),  # a small batch comes first
        (SMALL_BAD, [7] * 15),  # values move between the lattices of two scales
        # Between two scales, the boundary runs through states too faint to show it.
        ([(-2.2, 1, 0.549906), (1.5, 1, 0.45), (-0.11, 0.0023, 4.7e-5), (0.062, 0.0023, 4.7e-5)], [5] * 25),
        # No crossing shows the bar, and the two atoms that decide far away would set it too deep.
        (NO_CROSSING, [6, 25, 111, 479, 2065, 8894]),
        (
            [(-1.2, 1, 0.36), (4.6, 1, 0.34), (-2.6, 0.17, 0.26), (0.37, 0.17, 0.04)],
            [25, 95, 368, 1414, 5429, 20842],
        ),
        # Rows without mass have false crossings.
        ([(0.32, 1, 0.639856), (-0.37, 1, 0.36), (-6.9, 0.024, 9.6e-5), (1.2, 0.024, 4.8e-5)], [3] * 20),
    ],
)
def test_the_two_passes_agree_on_the_risk_on_the_plane(atoms, packets):
    solution, (alpha, beta, weight) = oa.solve(forced(atoms, packets)), np.array(atoms).T
    assert weight @ oa.regret(solution.rule, alpha, beta) == pytest.approx(
        solution.risk, abs=solution.error + 1e-6
    )


@pytest.mark.parametrize("packets", [[3, 60], [3] * 5, [40] * 20])
@pytest.mark.parametrize("variance", [1e-3, 0.1, 10])
@pytest.mark.parametrize("weight", [1e-9, 1e-30])
def test_a_scale_too_faint_to_have_rows_changes_nothing(packets, variance, weight):
    found = oa.solve(forced([(1.5, 1, 0.5), (-2, 1, 0.5 - weight), (-1.5, variance, weight)], packets))
    without = oa.solve(forced([(1.5, 1, 0.5), (-2, 1, 0.5)], packets), tolerance=1e-9)
    assert abs(found.risk - without.risk) <= found.error + 1e-8
    assert oa.solve(forced([(1.5, 1, 1 - weight), (-1.5, variance, weight)], packets)).risk < 1e-6


def test_two_single_packets_have_a_closed_form():
    """After the first, s is 0, and the better action follows from x alone."""
    (alpha, beta, weight), x = np.array(FOUR).T, np.linspace(-12, 12, 400_001)[:, None]
    densities = np.exp(-((x - alpha / 2) ** 2) / beta) / np.sqrt(np.pi * beta)
    gain, loss = (densities @ (weight * np.maximum(side * alpha, 0)) for side in (1, -1))
    solution = oa.solve(forced(FOUR, [1, 1]))
    assert (
        abs(solution.risk - np.trapezoid(loss + np.minimum(gain, loss), x[:, 0]) / 2) <= solution.error + 1e-9
    )
    clear = np.abs(gain - loss) > 1e-4 * loss
    assert (solution.rule.continues(1, x[:, 0], 0) == (gain > loss))[clear & (loss > 1e-12)].all()


@pytest.mark.parametrize("packets", [[1] * 5, [1, 4, 1, 3]])
def test_single_packets_agree_with_raw_ones(packets):
    solution = oa.solve(forced(FOUR, packets), tolerance=1e-4)
    alpha, beta, weight = np.array(FOUR).T
    regrets = oa.regret(solution.rule, alpha, beta, tolerance=1e-4)
    assert weight @ regrets == pytest.approx(solution.risk, abs=2e-4)
    for effect, variance, regret in zip(alpha, beta, regrets, strict=True):
        mean, error = raw_packets.regret(solution.rule, effect, variance, runs=100_000)
        assert abs(mean - regret) <= 4 * error + 1e-4


def test_a_density_over_a_hundredfold_range_lies_between_its_bounds():
    """Knowing β can only help, and ignoring s cannot."""
    problem = oa.Problem(
        batches=12, packets=5, prior=oa.Density(lambda a, b: 1 + 0 * a, alpha=(-5, 5), beta=(0.01, 1))
    )
    nodes, weights = np.polynomial.legendre.leggauss(12)
    known = [oa.Density(lambda a, b: 1 + 0 * a, alpha=(-5, 5), beta=0.505 + 0.495 * node) for node in nodes]
    solutions = [oa.solve(oa.Problem(batches=12, packets=5, prior=each), tolerance=1e-5) for each in known]
    told = weights / 2 @ [each.risk for each in solutions]
    effects, shares = np.polynomial.legendre.leggauss(40)
    alpha = np.append(2.5 * (effects + 1), -2.5 * (effects + 1))
    blind = (
        weights
        / 2
        @ oa.regret(solutions[6].rule, alpha, 0.505 + 0.495 * nodes[:, None])
        @ np.tile(shares / 4, 2)
    )
    assert told < oa.solve(problem, tolerance=1e-4).risk < blind < told + 0.02


def test_work_grows_as_the_logarithm_of_the_ratio():
    def work(ratio):
        prior = Points([1, -2, 1.5, -1], [1, 1, 1 / ratio, 1 / ratio], [0.25] * 4)
        return next(
            numpy.backend().quadratures["fast"].backward(Job(Schedule.of([10] * 20), prior, 1e-6))
        ).work

    assert work(1e6) < 3 * work(100)


@pytest.mark.parametrize("nearly", [0.9994, 1 - 1e-9])
def test_two_variances_that_are_nearly_one_do_not_stretch_a_panel(nearly):
    """Their posterior settles only at a huge s, far beyond where that of the others has changed."""
    alpha, beta = [4.39, -7.55, -9.08, 0.76, -8.23, 4.94], [1, 0.001, 0.0013, 0.065, 0.66, nearly]
    prior = Points(alpha, beta, [0.04, 0.126, 0.18, 0.398, 0.178, 0.078])
    schedule = Schedule.of(np.geomspace(3, 8.5, 38).astype(int).tolist())
    refinements = numba.backend().quadratures["fast"].backward(Job(schedule, prior, 1e-6))
    first = backward(next(refinements), 38)
    assert backward(refinements.send(first), 38).go == pytest.approx(first.go, abs=1e-5)


def test_panels_widen_between_a_switch_and_a_far_pair_that_is_never_told_apart():
    def risk(nearly):
        return oa.solve(forced([(1, 1e-3, 0.2), (-1, 1, 0.4), (2, nearly, 0.4)], [5000, 7, 2, 2])).risk

    assert risk(1 - 1e-11) == pytest.approx(risk(1), abs=1e-6)


def test_variances_that_differ_in_the_last_bit_are_as_one():
    def risk(nearly):
        return oa.solve(
            forced([(1, 0.1, 0.25), (-1, 0.1, 0.25), (1, 1, 0.25), (1, nearly, 0.25)], [2] * 3)
        ).risk

    assert risk(1 - 2**-52) == pytest.approx(risk(1), abs=1e-6)


def test_the_limit_on_the_ratio_is_true_on_both_sides():
    assert oa.solve(forced([(1, 1, 0.5), (-1, 1e-6, 0.5)], [2] * 6)).error <= 1e-6
    with pytest.raises(oa.InputError, match=r"1\.1e\+06-fold, past the limit"):
        oa.solve(forced([(1, 1.1, 0.5), (-1, 1e-6, 0.5)], [2] * 6))


def test_the_regret_of_a_jump_in_s():
    rule = oa.Rule.from_function(
        oa.Problem(batches=2, packets=13), lambda k, x, s: x > np.where(s > 4.51, 0.75, 1.15)
    )
    above, (high, low) = (
        special.chdtrc(12, 4.51 / 0.43),
        special.ndtr((0.3655 - np.array([0.75, 1.15])) / math.sqrt(0.215)),
    )
    found = oa.profile(rule, 0.731, 0.43)
    assert abs(found.regret - 0.731 / 2 * (1 - above * high - (1 - above) * low)) <= found.error <= 1e-6
    assert found.regret == pytest.approx(0.31579720, abs=found.error)


@pytest.mark.parametrize("packets", [2, 3, 8])
def test_a_later_jump_in_s_has_a_closed_form(packets):
    rule = oa.Rule.from_function(
        oa.Problem(batches=4, packets=packets), lambda k, x, s: (s < 2 * packets) | (k < 3)
    )
    found = oa.profile(rule, 1.0, 0.8)
    assert abs(found.regret - special.chdtrc(3 * packets - 1, 2 * packets / 0.8) / 4) <= found.error


@pytest.mark.parametrize(
    ("atoms", "packets", "beta", "within"),
    [
        ([(4.663, 1, 0.369), (-9.645, 0.213, 0.631)], [192, 2, 431, 61, 373], 0.29, 2e-5),
        ([(1.008, 0.067, 0.729), (-1.552, 1, 0.271)], [11] * 46, 0.17, 2e-7),
    ],
)
def test_the_first_mesh_follows_a_slanting_boundary_through_small_batches(atoms, packets, beta, within):
    rule, alpha = oa.solve(forced(atoms, packets)).rule, np.linspace(-5, 5, 9)
    schedule, points = rule.problem.schedule, Points(alpha, [beta] * 9, [1] * 9)
    passes = numba.backend().quadratures["fast"].forward(Job(schedule, points, 1e-6, rule.boundaries))
    first, second = (forward(steps, schedule, alpha).astray for steps in islice(passes, 2))
    assert first == pytest.approx(second, abs=within)


@pytest.mark.parametrize(
    ("weight", "changes"), [(0.0083, 1), (0.00835, 1), (0.0084, 3), (0.0086, 3), (0.009, 1)]
)
@pytest.mark.parametrize("tolerance", [1e-6, 1e-9])
def test_after_one_packet_a_narrow_atom_cuts_its_sliver_and_no_other(weight, changes, tolerance):
    alpha, beta, weights = [-2.263, 1.889, -1.807], [1, 1, 0.00522], np.array([0.5355, 0.456, weight])
    weights /= weights.sum()
    problem = forced(np.transpose([alpha, beta, weights]).tolist(), [1, 4, 11])
    rule = oa.solve(problem, tolerance=tolerance).rule
    assert np.count_nonzero(np.diff(rule.continues(1, np.linspace(-0.3, 0.1, 4001), 0))) == changes
    attained = weights @ oa.regret(rule, alpha, beta, tolerance=1e-7)
    assert attained == pytest.approx(oa.solve(problem, tolerance=1e-8).risk, abs=1e-7)


def test_the_second_mesh_resolves_a_thin_set_that_only_the_widest_variance_reaches():
    """Only with s below about 1e-8 does the rule stop at a mean that α = 8 can give."""
    schedule, alpha = Schedule.of([2, 36]), np.array([8.0, 8.0])
    rule = [Shrunk(-0.78, 1e-9, 0.7, schedule.elapsed[1])]
    job = Job(schedule, Points(alpha, [0.084, 0.207], [1, 1]), 3e-7, rule)
    _, second = islice(numba.backend().quadratures["fast"].forward(job), 2)

    def stopping(root):
        x = -0.78 * Shrunk.factor(np.array(root**2), 1e-9, 0.7)
        return stats.halfnorm.pdf(root, scale=0.207**0.5) * stats.norm.cdf(x, 8 / 19, (0.207 / 19) ** 0.5)

    truth, _ = integrate.quad(stopping, 0, 1e-2, points=[1e-7, 1e-6, 1e-5, 1e-4], epsabs=1e-13)
    assert forward(second, schedule, alpha).astray[1, 1] == pytest.approx(truth, abs=3e-7 / 8)


def test_a_rule_cuts_no_sliver_out_where_its_boundary_runs_just_below_the_edge():
    prior = oa.Atoms([(-3.22982, 1, 0.00806), (0.60608, 1, 0.0511), (-0.41357, 0.14521, 0.94084)])
    found = oa.solve(oa.Problem(batches=14, packets=2, prior=prior, first_batch="forced"))
    x = -np.sqrt(np.array([1.5, 1.58, 1.62, 1.66]) / 14)
    value = found.value(1, x, 1e-9)
    assert list(found.rule.continues(1, x, 1e-9)) == list(value.go < value.stop) == [False, True, True, True]


def striped(stripes, batches, calls=None):
    """The steps of a regret with two packets a batch, whose rule jumps many times in s."""

    def chance(x, s):
        if calls is not None:
            calls.append(x.size)
        return 1.0 * (np.sin(np.minimum(s, stripes) * np.pi) > -0.5)

    job = Job(Schedule.of([2] * batches), Points([1], [1], [1]), 1e-6, [Function(chance)] * (batches - 1))
    return next(numba.backend().quadratures["fast"].forward(job))


def test_a_rough_pass_holds_no_more_than_it_forecasts():
    forward(striped(2, 3), Schedule.of([2] * 3), np.ones(1))  # compiles
    steps = striped(5, 4)
    tracemalloc.start()
    forward(steps, Schedule.of([2] * 4), np.ones(1))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert steps.groups[0][1].runs.heights[1] > 500
    assert peak < 8 * steps.memory


def test_a_mesh_is_refused_before_it_is_all_built(monkeypatch):
    monkeypatch.setattr(rule_mesh, "BLOCK", 500)
    striped(8, 4, whole := [])
    monkeypatch.setattr(rule_mesh, "check_memory", lambda numbers: check_memory(numbers * MOST_MEMORY / 500))
    with pytest.raises(oa.InputError, match="too large"):
        striped(8, 4, some := [])
    assert 0 < sum(some) < sum(whole) / 2


def test_the_clock_is_read_while_meshes_are_built():
    prior = Points([1, -1], [1, 0.5], [0.5, 0.5])
    with watched(str, 0):
        with pytest.raises(TimeoutError):
            striped(2, 3)
        with pytest.raises(TimeoutError):
            next(numpy.backend().quadratures["fast"].backward(Job(Schedule.of([5] * 3), prior, 1e-6)))


@pytest.mark.parametrize("ratio", [7 / 5 / 2**24, 4 / 7 / 2**7, 6 / 7, 5 / 4, 7 / 6 * 2**9])
def test_a_cubic_moves_between_spacings_however_unlike(ratio):
    coarser = max(ratio, 1.0) / 100
    source, target = Lattice.over(-20 * coarser, 23 * coarser, 0.01), Lattice(0.01 * ratio, -3, 7)
    (found,) = moved(numpy.ARITHMETIC, (source.means()[None] - 1) ** 3, source, target, smooth=True)
    assert found == pytest.approx((target.means() - 1) ** 3, rel=1e-11)


@pytest.mark.parametrize("ratio", [5 / 7 / 256, 0.31, 0.5, 0.84, 1, 1.19, 10 / 7, 7.3, 7 / 6 * 64])
def test_a_kink_keeps_its_moments_on_another_lattice(ratio):
    source = Lattice(0.1, -60, 121)
    target, values = (
        Lattice.over(-14, 14, 0.1 * ratio).widened(8),
        np.maximum(1 - np.abs(source.means() - 0.23), 0)[None],
    )
    (found,) = moved(numpy.ARITHMETIC, values, source, target, smooth=False)
    for power in range(3):
        assert target.spacing * found @ target.means() ** power == pytest.approx(
            0.1 * values[0] @ source.means() ** power, abs=1e-12
        )


@pytest.mark.parametrize(
    ("packets", "atoms", "risk"),
    [
        ([156, 2, 69], [(0.734, 0.714, 0.579), (-0.837, 0.79, 0.421)], 0.28781091),
        ([7, 2, 445], [(4.118, 0.394, 0.103), (-3.404, 0.396, 0.652), (4.967, 0.196, 0.245)], 0.53385649),
    ],
)
def test_the_error_holds_where_a_few_packets_come_before_a_large_batch(packets, atoms, risk):
    found = oa.solve(oa.Problem(packets=packets, prior=oa.Atoms(atoms), first_batch="forced"))
    assert abs(found.risk - risk) <= found.error


def test_faint_crossings_at_the_ends_of_windows_ask_for_no_rows():
    """Variances this close are in doubt up to s = 10¹⁵, and each row on the way has such crossings."""
    effects, weights = [0.93, -1.62, -2.91, -1.82, 1.84], [0.1, 0.5, 0.16, 0.17, 0.07]

    def solved(gap):
        atoms = oa.Atoms(zip(effects, 1 - gap * np.array([9, 10, 0, 5, 12]), weights, strict=True))
        packets = np.geomspace(30, 495, 50).astype(int).tolist()
        return oa.solve(oa.Problem(packets=packets, prior=atoms, first_batch="forced"), tolerance=1e-5)

    near, equal = solved(1e-15), solved(0)
    assert abs(near.risk - equal.risk) <= near.error + equal.error


@pytest.mark.parametrize("packets", [1, 5, 10**8])
@pytest.mark.parametrize("variance", [0.9 * (1 - 1e-12), np.nextafter(0.9, 0), np.nextafter(0.9, 1)])
@pytest.mark.parametrize("others", [[], [(2, 1, 0.2)]])
def test_variances_that_hardly_differ_give_the_risk_of_equal_ones(packets, variance, others):
    def solved(beta):
        atoms = [(1.4, 0.9, 0.2 if others else 0.4), (-0.53, beta, 0.6), *others]
        return oa.solve(oa.Problem(batches=4, packets=packets, prior=oa.Atoms(atoms)))

    near, equal = solved(float(variance)), solved(0.9)
    assert abs(near.risk - equal.risk) <= near.error + equal.error


@pytest.mark.parametrize("variance", [0.0016, 0.00161, 0.0123, 0.3])
def test_variances_whose_likelihoods_round_to_the_same_give_the_risk_of_equal_ones(variance):
    def solved(beta):
        atoms = [(2, 1, 0.3), (-3, 1, 0.3), (-0.5, variance, 0.2), (0.3, beta, 0.2)]
        return oa.solve(oa.Problem(batches=4, packets=5, prior=oa.Atoms(atoms)))

    near, equal = solved(float(np.nextafter(variance, 1))), solved(variance)
    assert abs(near.risk - equal.risk) <= near.error + equal.error
