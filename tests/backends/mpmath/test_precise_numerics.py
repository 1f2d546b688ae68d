"""The integrals, roots and tables under the mpmath backend."""

import pytest

from oabench_backends.mpmath import laws
from oabench_backends.mpmath.calculus import integrate, roots, zero
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.tables import Table

TOLERANCE = mp.mpf(1e-30)


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(45):
        yield


def test_integrals_with_singular_ends_and_a_hidden_kink():
    ends = [mp.zero, mp.one]
    assert abs(integrate(lambda x: mp.sqrt(x * (1 - x)), ends, TOLERANCE, ends) - mp.pi / 8) < TOLERANCE
    assert abs(integrate(lambda x: 1 / mp.sqrt(1 - x), ends, TOLERANCE, ends[1:]) - 2) < TOLERANCE
    assert abs(integrate(lambda x: abs(3 * x - 1), ends, TOLERANCE) - mp.mpf(5) / 6) < 10 * TOLERANCE


def test_roots_are_found_on_smooth_functions_and_jumps():
    found = roots(mp.sin, mp.linspace(1, 10, 8), TOLERANCE)
    assert [abs(root - n * mp.pi) < 2 * TOLERANCE for n, root in enumerate(found, 1)] == [True] * 3
    assert abs(zero(lambda x: mp.sign(x - mp.e), mp.zero, mp.mpf(5), TOLERANCE) - mp.e) < 2 * TOLERANCE
    assert zero(mp.exp, mp.zero, mp.one, TOLERANCE) == 0


def test_a_table_gives_values_slopes_and_integrals():
    table = Table.of(lambda x: 1 / (1 + x * x), [mp.mpf(-3), mp.mpf(20)], TOLERANCE, 1)
    integral = table.integral()
    for x in mp.linspace(-3, 20, 37):
        assert abs(table(x) - 1 / (1 + x * x)) < TOLERANCE
        assert abs(table.derivative()(x) + 2 * x / (1 + x * x) ** 2) < 1e4 * TOLERANCE
        assert abs(integral(x) - mp.atan(x) - mp.atan(3)) < TOLERANCE


@pytest.mark.parametrize("dof", [1, 2, 9, 10**8])
def test_chi_has_the_right_mean_square(dof):
    assert abs(laws.chi(dof, TOLERANCE).expect(lambda v: v * v / dof) - 1) < 100 * TOLERANCE


def test_a_coarse_table_has_no_jumps():
    """An integral along a border would miss them."""
    table = Table.of(mp.exp, mp.linspace(0, 3, 5), mp.mpf(1e-4), 1)
    assert abs(table.derivative().integral()(mp.mpf(3)) - mp.expm1(3)) < TOLERANCE
