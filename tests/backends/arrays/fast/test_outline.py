"""The roots of a rule along rows of fixed s, against the rule's own actions."""

import math

import numpy as np
import pytest
from scipy import stats

import oabench as oa
from oabench_backends import numpy
from oabench_backends.arrays.fast.plane.outline import Outline
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.model.boundaries import Cone, Curve, Level, Shrunk, margin, thresholds

NARROW_ATOMS = [(-2.8, 1, 0.6), (2, 1, 0.388999), (-0.5, 0.002, 0.01), (3, 0.004, 1e-3), (-5.7, 0.02, 1e-6)]
ALPHA, BETA = np.array([-8.0, 8.0]), np.array([0.002, 1.0])


def outline_of(schedule, rule):
    return Outline(numpy.ARITHMETIC, schedule, rule, Resolution.first(1e-7, len(schedule), 8), ALPHA, BETA)


def count_and_compare(schedule, rule):
    """The most roots on a row."""
    outline, most = outline_of(schedule, rule), 0
    for k, boundary in enumerate(rule, start=1):
        root_t, chi2 = math.sqrt(schedule.elapsed[k]), stats.chi2(schedule.used[k] - 1)
        s = np.geomspace(BETA[0] * chi2.ppf(0.01), BETA[1] * chi2.isf(0.01), 150)
        z = np.linspace(-1, 1, 1500) * (8 * root_t + 3)
        stage = np.full(len(s), k)
        row, sign, roots = outline.roots(stage, s)
        found = np.tile(1.0 * outline.starts_on(stage, s)[:, None], len(z))
        np.add.at(found, row, sign[:, None] * (z > roots[:, None]))
        every_z, every_s = (own.ravel() for own in np.meshgrid(z, s))
        assert (found.ravel() == (margin(boundary, every_z * root_t, every_s + every_z**2) > 0)).all()
        row, sign, roots = (own[np.abs(roots) < z[-1]] for own in (row, sign, roots))
        for step in (-1e-5, 1e-5):
            beside = roots + step
            assert (
                np.sign(margin(boundary, beside * root_t, s[row] + beside**2)) == np.sign(sign * step)
            ).all()
        most = max(most, np.bincount(row).max(initial=0))
    return most


@pytest.mark.parametrize("packets", [[2] * 6, [3, 30, 300], [10**6] * 3])
def test_rows_meet_every_fold_of_a_bayes_rule(packets):
    problem = oa.Problem(packets=packets, prior=oa.Atoms(NARROW_ATOMS), first_batch="forced")
    most = count_and_compare(problem.schedule, oa.solve(problem, tolerance=1e-4).rule.boundaries)
    assert most >= (3 if packets[0] < 10 else 1)


@pytest.mark.parametrize(
    ("boundary", "roots"),
    [
        (Level(-0.3), 1),
        (Level(math.inf), 0),
        (Level(-math.inf), 0),
        (Cone(-0.4), 1),
        (Cone(-0.9), 0),
        (Cone(0.9), 0),
        (Shrunk(-0.5, 1.0, 2.0, 0.5), 1),
        (Curve((0.0, 1.0, 1.1, 9.0), 1, (-0.1, -0.1, -0.7, -0.7)), 3),
    ],
    ids=str,
)
def test_rows_meet_every_kind_of_threshold(boundary, roots):
    assert count_and_compare(oa.Problem(batches=2, packets=4).schedule, [boundary]) == roots


def test_all_stages_at_once_keep_the_digits_of_each():
    """Variances that hardly differ take a bar's last edge very far out."""
    prior = oa.Atoms([(2, 1, 0.4), (-3, 1 - 1e-9, 0.4), (-1, 0.01, 0.1), (0.5, 0.01, 0.1)])
    rule = oa.solve(oa.Problem(packets=[5, 20, 80, 300], prior=prior, first_batch="forced")).rule.boundaries
    q = np.geomspace(0.01, 200, 500)
    together = thresholds(rule)(np.arange(1, 4).repeat(len(q)), np.tile(q, 3))
    assert together == pytest.approx(np.concatenate([one.threshold(q) for one in rule]), abs=1e-12)
