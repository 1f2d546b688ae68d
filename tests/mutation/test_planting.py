"""The mutation run can still plant each of its errors, and tells a killed one from a survivor."""

import pytest
from mutants import MUTANTS
from planting import Mutant, first_failure


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_an_error_has_a_place_and_its_tests_exist(mutant):
    assert mutant.file.suffix in (".py", ".cu")
    assert mutant.selection


def test_an_error_is_planted_in_the_copy_that_the_tests_import():
    test = "integers_do_not_turn_into_doubles_in_mpmath"
    noticed = Mutant("", "oabench_backends/mpmath/kernels.py", "return y**2 / epsilon", "return y / 2", test)
    assert first_failure(noticed, *noticed.selection) == test
    assert first_failure(noticed._replace(wrong="return y * y / epsilon"), *noticed.selection) is None
