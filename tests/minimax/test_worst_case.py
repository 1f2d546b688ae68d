"""The search for a maximum, on functions whose maximum is known."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oabench._minimax.region import Region
from oabench._minimax.worst_case import worst_case

WIDE = Region((-20.0, 30.0), (0.01, 1.0))


def exactly(function):
    return lambda alpha, beta, _tolerance: (function(alpha, beta), 0.0)


def bump(alpha, beta, at_alpha, at_beta, width):
    return np.exp(
        -((np.log(np.abs(alpha / at_alpha) + 1e-300) / width) ** 2) - np.log(beta / at_beta) ** 2
    ) * (alpha * at_alpha > 0)


@given(
    bad=st.floats(-20, -1),
    good=st.floats(1, 30),
    variances=st.tuples(st.floats(0.01, 1), st.floats(0.01, 1)),
    width=st.floats(0.15, 1),
    lead=st.sampled_from([-1e-6, 1e-6]),
)
def test_it_tells_the_higher_of_two_nearly_level_peaks(bad, good, variances, width, lead):
    def function(alpha, beta):
        return bump(alpha, beta, bad, variances[0], width) + (1 + lead) * bump(
            alpha, beta, good, variances[1], 1
        )

    found = worst_case(exactly(function), WIDE, 1e-8)
    assert -1e-15 <= found.upper - max(1, 1 + lead) <= 2e-8
    place = (good, variances[1]) if lead > 0 else (bad, variances[0])
    assert (found.alpha[0], found.beta[0]) == pytest.approx(place, rel=1e-3)


def test_a_peak_just_beside_the_edge_of_a_box_is_not_cut_off():
    def function(alpha, beta):
        return bump(alpha, beta, -1, 0.51953125, 1) + (1 - 1e-6) * bump(alpha, beta, 1, 1, 1)

    assert 1 - 1e-15 <= worst_case(exactly(function), WIDE, 1e-8).upper <= 1 + 2e-8


def test_it_follows_a_curved_and_nearly_level_ridge():
    def function(alpha, beta):
        return bump(alpha, 1, -3 * beta**0.2, 1, 0.5) - 1e-5 * np.log(beta / 0.123) ** 2

    found = worst_case(exactly(function), WIDE, 1e-8)
    assert 1 <= found.upper <= 1 + 2e-8
    assert found.beta[0] == pytest.approx(0.123, rel=0.05)


def test_a_maximum_in_a_corner_is_found_exactly():
    found = worst_case(exactly(lambda alpha, beta: np.abs(alpha) / beta), WIDE, 1e-6)
    assert (found.alpha[0], found.beta[0], found.heights[0]) == pytest.approx((30, 0.01, 3000), rel=1e-12)


def test_the_error_of_the_values_is_in_the_upper_bound():
    found = worst_case(lambda alpha, beta, _: (bump(alpha, beta, 2, 0.5, 1), 1e-3), WIDE, 1e-3)
    assert 1.001 <= found.upper <= 1.004


def test_an_unbounded_region_widens_until_the_function_dies_out():
    region = Region((-10.0, 10.0), unbounded=True)
    found = worst_case(exactly(lambda alpha, beta: bump(alpha, beta, -25, 1, 0.5)), region, 1e-8)
    assert (found.alpha[0], found.upper) == pytest.approx((-25, 1), rel=1e-4)
    assert worst_case(exactly(lambda alpha, _: np.abs(alpha)), region, 1e-8).upper == math.inf


@pytest.mark.parametrize(("effects", "highest"), [((3.0, 9.0), 3), ((-9.0, -3.0), -3), ((4.0, 4.0), 4)])
def test_effects_of_one_sign(effects, highest):
    found = worst_case(exactly(lambda alpha, _: 1 / np.abs(alpha)), Region(effects), 1e-9)
    assert (found.alpha[0], found.upper) == pytest.approx((highest, 1 / abs(highest)), abs=1e-8)


def recorded(function, calls):
    """Its error is half of the tolerance, and a scan's is 5e-3."""

    def criterion(alpha, beta, tolerance):
        calls.append((tolerance, alpha, beta))
        return function(alpha, beta), min(tolerance / 2, 5e-3)

    return criterion


def cliff_and_plateau(alpha, beta):
    """It is 1 at α = 30 whatever β is. A narrow peak of 0.99 takes several rounds to resolve."""
    return np.maximum(alpha, 0) / 30 + 0.99 * bump(alpha, beta, -12, 0.02, 0.01)


def test_a_plateau_waits_for_rough_boxes_and_is_not_cut_up():
    calls = []
    found = worst_case(recorded(cliff_and_plateau, calls), WIDE, 1e-7, (1, math.inf))
    assert 1 <= found.upper <= 1 + 2e-7
    ((alpha, beta),) = [points for tolerance, *points in calls if tolerance < 1e-6]
    assert alpha.min() > 0
    assert len(set(beta.round(12))) < 100
    assert len(calls) > 2


def test_a_maximum_far_above_the_bracket_is_only_scanned_for():
    calls = []
    found = worst_case(recorded(cliff_and_plateau, calls), WIDE, 1e-7, (0.9, 0.901))
    assert 1 <= found.upper < 1.1
    assert all(tolerance == math.inf for tolerance, *_ in calls)


def test_a_bracket_that_is_too_high_does_not_raise_the_upper_bound():
    found = worst_case(exactly(lambda alpha, beta: bump(alpha, beta, 2, 0.5, 1)), WIDE, 1e-6, (2, 3))
    assert 1 <= found.upper < 1.1


def test_dear_accuracy_is_not_bought_for_a_peak_that_keeps_the_bracket_open():
    def function(alpha, beta):
        return 1.001 * np.maximum(alpha, 0) / 30 * beta

    cheap, dear = [], []
    worst_case(recorded(function, cheap), WIDE, 1e-7, (1, math.inf))
    found = worst_case(recorded(function, dear), WIDE, 1e-7, (1, math.inf), is_dear=True)
    assert 1.001 - 1e-15 <= found.upper < 1.0015
    assert min(call[0] for call in cheap) < 1e-6 < min(call[0] for call in dear)
    closing = worst_case(recorded(function, []), WIDE, 1e-7, (1.001, math.inf), is_dear=True)
    assert 1.001 - 1e-15 <= closing.upper <= 1.001 + 2e-7


def test_a_peak_that_a_scan_suspects_is_checked_roughly():
    def function(alpha, beta):
        return np.maximum(alpha, 0) / 30 + 1.004 * bump(alpha, beta, -12, 0.02, 0.5)

    calls = []
    found = worst_case(recorded(function, calls), WIDE, 1e-7, (1, math.inf), is_dear=True)
    assert 1.004 <= found.upper < 1.005
    assert min(call[0] for call in calls) > 1e-4


def test_a_ridge_is_followed_through_every_row_of_boxes():
    found = worst_case(exactly(lambda alpha, beta: bump(alpha, 1, -3, 1, 0.5) / beta**0.01), WIDE, 1e-6)
    alpha, beta, heights = found.ridges()
    assert alpha[heights > 0.5] == pytest.approx(-3, rel=0.02)
    assert np.diff(np.log(np.sort([*beta[heights > 0.5], 1]))).max() < 1.3
    assert np.count_nonzero(found.heights > 0.5) == 1
