"""A quick part of `benchmarks.calibration`: reported errors cover the truth."""

import runpy
from pathlib import Path

import pytest

import oabench as oa
from oabench._solver import recursion, regret
from oabench_backends.arrays.fast.plane import mesh, moments, survey

CALIBRATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
solve_trial, regret_trial = CALIBRATION["solve_trial"], CALIBRATION["regret_trial"]
awkward_trial, rule_trial = CALIBRATION["awkward_trial"], CALIBRATION["rule_trial"]
kinked_trial, shrunk_trial = CALIBRATION["kinked_trial"], CALIBRATION["shrunk_trial"]
# A coarse panel holds both a slow change under much mass and a quick one under little.
LOPSIDED = [11001, 11190, 21092, 21191, 41247]
STEP_NEAR_AN_END = [700030, 730255]  # of a panel, whose last Legendre terms are then small by chance
LUCKY_FIRST_MESH = [2000495, 2002815]  # whose error is as small as that of one a little finer
DISTANT_ATOMS = [30402]
SHARP_KINKS = [1479, 3371]  # that a batch of two packets carries to the rows before it
EARLY_KINK = [90146]  # that outweighs many later ones, and has the same error on two coarse lattices
FALSE_CROSSING = [8200411]  # a faint one, between the two ends of a true one in a constant panel
SLIVER = [9000099]  # of wrong actions along s = 0, between two probes


@pytest.mark.parametrize("seed", [*range(60), *LOPSIDED, *DISTANT_ATOMS, 60666, 720747])
def test_the_error_of_a_solve_covers_the_truth(seed):
    assert solve_trial(seed).missed_by < 1


@pytest.mark.parametrize("seed", [*range(20), *SHARP_KINKS, 728])
def test_the_error_covers_the_truth_on_uneven_batches_and_nearly_equal_variances(seed):
    assert awkward_trial(seed).missed_by < 1


@pytest.mark.parametrize("seed", [*range(10), 3895, 50064, *STEP_NEAR_AN_END, *LUCKY_FIRST_MESH])
def test_the_error_of_a_regret_covers_the_truth(seed):
    assert regret_trial(seed).missed_by < 1


@pytest.mark.parametrize("seed", [*range(8), *EARLY_KINK])
def test_the_error_of_a_regret_covers_the_truth_around_a_batch_of_few_packets(seed):
    assert kinked_trial(seed).missed_by < 1


@pytest.mark.parametrize("seed", range(9))
def test_the_error_of_a_shrunk_rules_regret_covers_the_truth(seed):
    assert shrunk_trial(seed).missed_by < 1


@pytest.mark.parametrize("seed", [*range(10), *FALSE_CROSSING, *SLIVER])
def test_a_rule_attains_its_risk(seed):
    assert rule_trial(seed).missed_by < 1


@pytest.mark.parametrize(("trial", "seed"), [(solve_trial, 740261), (regret_trial, 740009)])
def test_errors_cover_the_truth_with_single_packets(trial, seed):
    assert trial(seed, single=True).missed_by < 1


@pytest.mark.parametrize(("trial", "seed"), [(awkward_trial, 728), (regret_trial, 3895)])
def test_a_smaller_margin_misses(monkeypatch, trial, seed):
    monkeypatch.setattr(recursion, "SAFETY", 0.4)
    assert trial(seed).missed_by > 1


def test_lopsided_panels_that_need_not_shrink_miss(monkeypatch):
    monkeypatch.setattr(survey, "LEAST_RATE", 0)
    monkeypatch.setattr(mesh, "KEPT", 0)
    monkeypatch.setattr(survey, "GRADING", 1e6)
    assert solve_trial(11001).missed_by > 1


def test_two_meshes_agree_by_luck_on_a_kink_where_three_do_not(monkeypatch):
    prior = oa.Atoms([(1.3351, 0.4034, 0.1284), (-8.5398, 1, 0.8716)])
    rule = oa.solve(oa.Problem(packets=[26, 2, 70, 2, 10], prior=prior, first_batch="forced")).rule
    guarded, truth = oa.profile(rule, 2.268, 1.02, tolerance=3e-5), 0.5877359
    monkeypatch.setattr(regret, "FEW_KINKS", 0)
    unguarded = oa.profile(rule, 2.268, 1.02, tolerance=3e-5)
    assert abs(guarded.regret - truth) < guarded.error
    assert abs(unguarded.regret - truth) > unguarded.error


def test_risks_agree_by_chance_where_their_moments_do_not(monkeypatch):
    prior = oa.Atoms([(2.663, 0.105, 0.6388), (-3.045, 0.33, 0.0672), (-1.751, 0.896, 0.294)])
    problem, truth = oa.Problem(packets=[2, 2, 284, 26, 487], prior=prior, first_batch="forced"), 0.091047864
    guarded = oa.solve(problem)
    monkeypatch.setattr(moments, "DIFFERENCES", moments.DIFFERENCES[:1])
    unguarded = oa.solve(problem)
    assert abs(guarded.risk - truth) < guarded.error
    assert abs(unguarded.risk - truth) > unguarded.error
