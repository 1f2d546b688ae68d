"""Each emitted kernel against mpmath at 50 digits, and mpmath's against the formula that was proved."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import simulated_gpu
from oabench_backends.host import kernels, special_kernels
from oabench_backends.mpmath import kernels as mp_kernels
from oabench_backends.mpmath import special_kernels as mp_special_kernels
from oabench_backends.mpmath.context import mp
from oabench_derivations.registry import KERNELS, SPECIAL_KERNELS
from oabench_derivations.special import defined, stdtr
from strategies import magnitudes

ALL = (*KERNELS, *SPECIAL_KERNELS)
NUMPY = vars(kernels) | vars(special_kernels)
MPMATH = vars(mp_kernels) | vars(mp_special_kernels)
ROUNDING = 16 * 2.0**-53
SPECIAL_ROUNDING = 1e-13  # the two terms of the gain cancel far in its tail


def signed(most):
    return st.tuples(st.sampled_from([-1, 0, 1]), magnitudes(1e-6, most)).map(math.prod)


RANGES = {
    "x y w z alpha mean total low high": signed(1e3),
    "t epsilon low_weight high_weight": magnitudes(1e-8, 1.0),
    "s q u delta squares": magnitudes(1e-8, 1e9),
    "n packets dof extra": magnitudes(2.0, 1e8).map(round),
    "beta reference kappa scale sd v": magnitudes(1e-6, 1e4),
    "shape": magnitudes(0.6, 5e7),
    "eta": magnitudes(1e-8, 30.0),
    "a b successes failures plays expected": magnitudes(1e-2, 1e9),
    "rate baseline chance step tail term": magnitudes(1e-6, 0.999),
}
# The size of terms that cancel within a kernel, whose rounding its users allow for.
CANCELLING = {
    "log_laplace_remainder": lambda d, n, place: n * abs(d),
}
BELOW_ONE = {"rate", "baseline", "place", "slope", "chance", "split"}
COUNTS = {"n", "packets", "dof", "shape"}
BY_NAME = {name: strategy for names, strategy in RANGES.items() for name in names.split()}
# Arguments that are bound by the others, from a number between 0 and 1.
WITHIN_DOMAIN = {
    "normal_gain": lambda part, sd, **_: {"mean": 60 * (part - 0.5) * sd},
    "cone_statistic": lambda part, t, **_: {"slope": -part * math.sqrt(t)},
    "log_laplace_remainder": lambda part, n, **_: {
        "d": (part - 0.5) / math.sqrt(n),
        "place": 2 * part - 0.99,
    },
}


@st.composite
def arguments_of(draw, kernel):
    values = {
        argument.name: draw(
            BY_NAME.get(argument.name, magnitudes(1e-6, 1.0) if argument.is_positive else signed(1e3))
        )
        for argument in kernel.arguments
    }
    # The gain underflows far from the centre.
    if kernel.name == "conjugate_gain":
        values["mean"] = draw(signed(30)) * math.sqrt(values["scale"] / (values["kappa"] * values["shape"]))
    if kernel.name in WITHIN_DOMAIN:
        values |= WITHIN_DOMAIN[kernel.name](draw(st.floats(0, 0.99)), **values)
    return list(values.values())


def ordinary(kernel):
    """Distinct fractions within its domain."""
    return [
        sp.Rational(7 + 3 * place, 3 + place**2) / (5 if argument.name in BELOW_ONE else 1)
        + 2 * (argument.name in COUNTS)
        for place, argument in enumerate(kernel.arguments)
    ]


def on(arithmetic, name):
    def call(first, *rest):
        return arithmetic.to_host(
            getattr(arithmetic.kernels, name)(arithmetic.to_device([float(first)]), *rest)
        )[0]

    return call


def assert_agrees(kernel, function):
    """The error may be what a few roundings of each argument would cause, and no more."""

    @settings(max_examples=40, phases=[Phase.generate])
    @given(arguments_of(kernel))
    @mp.workdps(50)
    def agrees(values):
        reference, nudge = MPMATH[kernel.name], mp.mpf(10) ** -20
        exact = reference(*values)
        moved = (
            reference(*values[:i], value * (1 + nudge), *values[i + 1 :]) for i, value in enumerate(values)
        )
        size = abs(exact) + sum(abs(other - exact) for other in moved) / nudge + kernel.name.startswith("log")
        size += CANCELLING.get(kernel.name, lambda *_: 0)(*values)
        assert abs(float(function(*values)) - exact) <= size * (
            SPECIAL_ROUNDING if kernel in SPECIAL_KERNELS else ROUNDING
        )

    agrees()


def each(table):
    return pytest.mark.parametrize("kernel", table, ids=lambda kernel: kernel.name)


@each(ALL)
def test_numpy_agrees_with_mpmath(kernel):
    assert_agrees(kernel, NUMPY[kernel.name])


@each(KERNELS)
def test_cuda_compiled_for_the_host_agrees_with_mpmath(kernel):
    assert_agrees(kernel, on(simulated_gpu.arithmetic(), kernel.name))


@pytest.mark.gpu
@each(KERNELS)
def test_cuda_on_a_device_agrees_with_mpmath(kernel, device):
    assert_agrees(kernel, on(device, kernel.name))


@each(KERNELS)
def test_cuda_compiled_for_the_host_broadcasts_as_numpy_does(kernel):
    arithmetic, random = simulated_gpu.arithmetic(), np.random.default_rng(0)
    shapes = [(5, 1), (7,)] * len(kernel.arguments)
    values = [
        float(value) * random.uniform(0.98, 1.02, shape)
        for value, shape in zip(ordinary(kernel), shapes, strict=False)
    ]
    found = getattr(arithmetic.kernels, kernel.name)(*map(arithmetic.to_device, values))
    np.testing.assert_allclose(arithmetic.to_host(found), NUMPY[kernel.name](*values), rtol=1e-13, atol=1e-14)


@each(ALL)
@mp.workdps(50)
def test_mpmath_gives_the_proved_formula_to_50_digits(kernel):
    values, z = ordinary(kernel), sp.Dummy()

    def by_integration(dof, end):
        density = mpmath.workdps(60)(sp.lambdify(z, stdtr(dof, z).diff(z), "mpmath"))
        return sp.Float(0.5 + mp.quad(density, [0, mp.mpf(end.evalf(55))]), 55)

    formula = defined(kernel(*values)).replace(stdtr, by_integration)
    found = MPMATH[kernel.name](*(mp.mpf(value.p) / value.q for value in values))
    assert abs(found - mp.mpf(formula.evalf(55))) <= 1e-47 * abs(found)


@mp.workdps(50)
def test_integers_do_not_turn_into_doubles_in_mpmath():
    assert mp_kernels.square_step(1, 3) == mp.mpf(1) / 3


def test_a_planted_error_is_caught():
    kernel = next(kernel for kernel in KERNELS if kernel.name == "log_kernel")
    wrong = simulated_gpu.arithmetic(**simulated_gpu.planting("(3.000001 - n)", right="(3.0 - n)"))
    with pytest.raises(AssertionError):
        assert_agrees(kernel, on(wrong, kernel.name))
    with pytest.raises(AssertionError):
        assert_agrees(kernel, lambda *values: kernels.log_kernel(*values) * (1 + 1e-12))
