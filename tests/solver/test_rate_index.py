"""Gittins indices of Bernoulli arms."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oabench as oa
from oabench._solver import rate_index
from oabench_backends.arrays.backend import array_backend

UNIFORM = oa.Beta(1, 1)
betas = st.builds(oa.Beta, *[st.sampled_from([0.01, 0.5, 1, 3, 400])] * 2)
plays = st.fixed_dictionaries({"horizon": st.integers(1, 25), "discount": st.sampled_from([None, 0, 0.9, 1])})
plays |= st.just({"discount": 0.5})


@pytest.mark.parametrize(
    ("prior", "discount", "value"),
    [(UNIFORM, 0.9, 0.702889194), (UNIFORM, 0.99, 0.869859994), (oa.Beta(2, 5), 0.95, 0.409391679)],
)
def test_known_indices(prior, discount, value):
    found = oa.index(prior=prior, discount=discount)
    assert found.value == pytest.approx(value, abs=1e-9)
    assert found.error < 1e-9


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
def test_short_horizons_by_hand(backend):
    """A second play follows a success: (1/2 + 1/3)/(1 + 1/2). A third adds 1/4 in 1/3 of a play."""
    found = [oa.index(prior=UNIFORM, horizon=horizon, backend=backend).value for horizon in (1, 2, 3)]
    assert found == pytest.approx([Fraction(1, 2), Fraction(5, 9), Fraction(13, 22)], abs=1e-15)


@given(betas, plays)
def test_mpmath_agrees(prior, plays):
    fast, precise = (oa.index(prior=prior, backend=backend, **plays) for backend in ("numpy", "mpmath"))
    assert fast.value == pytest.approx(precise.value, abs=fast.error)


def test_the_loop_agrees_with_its_array_form(compiled):
    @settings(max_examples=3)
    @given(betas, st.sampled_from([{"horizon": 7}, {"discount": 0.8}]))
    def agree(prior, plays):
        backends = "numpy", array_backend("compiled", compiled)
        known, found = (oa.index(prior=prior, successes=[0, 9], backend=each, **plays) for each in backends)
        np.testing.assert_allclose(found.value, known.value, atol=1e-14)

    agree()


def test_the_bayes_rule_tries_the_arm_just_below_its_index():
    value = oa.index(prior=oa.Beta(2, 7), horizon=300).value
    problems = (
        oa.Problem(batches=300, packets=1, outcome="bernoulli", baseline=value + shift, prior=oa.Beta(2, 7))
        for shift in (-1e-9, 1e-9)
    )
    assert [oa.solve(problem).rule.skip_probability for problem in problems] == [0, 1]


def test_a_loose_tolerance_is_met_and_its_error_holds():
    rough, fine = (oa.index(prior=UNIFORM, discount=0.97, tolerance=each) for each in (1e-2, 1e-12))
    assert abs(rough.value - fine.value) <= rough.error <= 1e-2


def test_a_table_holds_the_single_indices(monkeypatch):
    monkeypatch.setattr(rate_index, "ARMS_AT_ONCE", 5)
    table = oa.index(prior=oa.Beta(1, 2), successes=[[0], [1], [30]], failures=range(4), discount=0.7)
    assert table.value.shape == (3, 4)
    for row in table.rows():
        single = oa.index(prior=oa.Beta(1 + row["successes"], 2 + row["failures"]), discount=0.7)
        assert row["value"] == pytest.approx(single.value, abs=table.error)


def test_the_command_prints_a_table(oabench):
    arguments = "index", "--prior", "1,1", "--discount", "0.9", "--successes", "0:1", "--failures", "0,3"
    table = oa.index(prior=UNIFORM, discount=0.9, successes=[[0], [1]], failures=[0, 3], backend="numpy")
    assert oabench(*arguments).stdout == f"{table}\n"
    entries = json.loads(oabench(*arguments, "--json").stdout)["indices"]
    assert [(entry["failures"], entry["value"]) for entry in entries] == [
        (row["failures"], pytest.approx(row["value"])) for row in table.rows()
    ]
    assert "two numbers" in oabench("index", "--prior", "1", "--horizon", "3").stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prior": None}, "Give observed"),
        ({"prior": oa.Normal(0, 1)}, "Beta"),
        ({"known_variance": False}, "no variance"),
        ({"observed": 3}, "Gaussian arm"),
        ({"successes": -1}, "whole numbers"),
        ({"failures": 0.5}, "whole numbers"),
        ({"successes": [1, 2], "failures": [1, 2, 3]}, "broadcast"),
        ({"discount": 1}, "discount"),
        ({"discount": 0.999, "successes": range(10**5)}, "too large"),
        ({"discount": 0.99, "backend": "mpmath"}, "out of reach"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(oa.InputError, match=message):
        oa.index(**{"prior": UNIFORM, "discount": 0.9, **keys})
