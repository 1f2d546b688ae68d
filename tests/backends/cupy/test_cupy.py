"""The CuPy backend: simulated everywhere, and on a device where there is one."""

import gc
import re
import sys
import weakref
from importlib.resources import files
from unittest import mock

import numpy as np
import pytest
from attrs import evolve

import oabench as oa
import simulated_gpu
from oabench_backends.arrays.arithmetic import Loops
from oabench_backends.arrays.fast.plane import probes
from oabench_backends.contract import Job
from oabench_backends.cupy import device as cupy_device
from oabench_backends.cupy import driver
from oabench_backends.model.boundaries import Cone, Level, certain_rule
from oabench_backends.model.control import ControlSchedule
from oabench_backends.model.grid import Grid
from oabench_backends.model.priors import Conjugate, Effects, Flat, Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import TwoArmSchedule
from oabench_derivations.registry import KERNELS

B = oa.Atoms([(2, 1, 0.3), (-3, 0.5, 0.4), (1, 0.5, 0.1), (-1.5, 1, 0.2)])
PAPER = {"quadrature": "paper", "grid": {"x_max": 5, "x_step": 0.15, "s_max": 60, "s_step": 1}}
GLOBAL = """
{preamble}
extern "C" __global__ void {name}(long size, const double *inputs, double *results) {{
    long i = blockIdx.x * blockDim.x + threadIdx.x;
    double {loads}, result;
    {operation};
    results[i] = result;
}}
"""

TWO = Points(*zip(*B, strict=True))
ONE = Points([3.5, -5], [1, 1], [0.16, 0.84])
EFFECTS = Effects([2, -2], [0.5, 0.5])
EVEN, UNEVEN = Schedule.of([3] * 24), Schedule.of([2, 9, 3, 400, 2, 2, 30, 100] * 3)
CONTROL, ARMS = ControlSchedule.split_by([3] * 24, [0.3] * 23, 3), TwoArmSchedule.of([1] * 8)
LEVELS, CONES = [Level(-0.3)] * 23, [Cone(-0.1)] * 23
# Each is a job and a quadrature.
PASSES = {
    "line": (Job(EVEN, ONE, 1e-6), "fast"),
    "line, uneven": (Job(UNEVEN, ONE, 1e-6), "fast"),
    "line, flat": (Job(EVEN, Flat(known_variance=True), 1e-6), "fast"),
    "line, forward": (Job(UNEVEN, TWO, 1e-6, LEVELS), "fast"),
    "band": (Job(CONTROL, ONE, 1e-6), "fast"),
    "band, forward": (Job(CONTROL, ONE, 1e-6, certain_rule(CONTROL, True)), "fast"),
    "arms": (Job(ARMS, ONE, 1e-4), "fast"),
    "arms, forward": (Job(ARMS, ONE, 1e-4, certain_rule(ARMS, True)), "fast"),
    "ratio": (Job(EVEN, EFFECTS, 1e-4), "fast"),
    "ratio, conjugate": (Job(UNEVEN, Conjugate(0.5, 1, 3, 2), 1e-4), "fast"),
    "ratio, forward": (Job(EVEN, TWO, 1e-4, CONES), "fast"),
    "plane": (Job(EVEN, TWO, 1e-4), "fast"),
    "plane, forward": (Job(EVEN, TWO, 1e-4, [Cone(-0.1, 0.1)] * 23), "fast"),
    "paper": (Job(EVEN, TWO, 1, grid=Grid(4, 0.2, 120, 2)), "paper"),
    "paper, forward": (Job(EVEN, TWO, 1, CONES, grid=Grid(4, 0.2, 120, 2)), "paper"),
}


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_never_waits_and_a_stage_takes_at_most_15_launches(name):
    launches, waits = simulated_gpu.costs(*PASSES[name])
    assert waits == 0
    assert 1 <= launches <= 15


def test_the_counts_see_a_step_that_leaves_the_device(monkeypatch):
    plain = simulated_gpu.arithmetic()
    arrays_only = Loops(lambda primitive: lambda _first, _end, *given: primitive.arrays(plain, *given))
    monkeypatch.setattr(simulated_gpu, "arithmetic", lambda: evolve(plain, loops=arrays_only))
    launches, waits = simulated_gpu.costs(*PASSES["line"])
    assert launches > 15
    assert waits >= 23  # one for each stage


def test_the_simulated_device_catches_a_host_array():
    arithmetic = simulated_gpu.arithmetic()
    there, here = arithmetic.to_device(np.ones(3)), np.ones(3)
    for mix_up in (
        lambda: there + here,
        lambda: np.exp(there),
        lambda: arithmetic.kernels.deviations(there, here, 1),
    ):
        with pytest.raises((AssertionError, TypeError, RuntimeError, BufferError, ValueError)):
            mix_up()


@pytest.mark.parametrize("options", [{"tolerance": 1e-3}, PAPER], ids=["fast", "paper"])
def test_the_device_holds_no_more_values_as_batches_are_added(options, monkeypatch):
    """Only a crossing stays from each stage, with a bounded number of probes on each row."""
    monkeypatch.setattr(probes, "MOST_PROBES", 3)
    array = type(simulated_gpu.xp.zeros(1))
    make, alive, sizes = array._new, weakref.WeakValueDictionary(), []

    def counted(*arguments, **keywords):
        made = make(*arguments, **keywords)
        if made._array.base is None and made.ndim == 2 and min(made.shape) > 3:
            alive[id(made)] = made
            sizes.append(len(alive))
        return made

    def most_alive(batches):
        gc.collect()
        sizes.clear()
        oa.solve(oa.Problem(batches=batches, packets=3, prior=B), backend=simulated_gpu.backend(), **options)
        return max(sizes)

    monkeypatch.setattr(array, "_new", staticmethod(counted))
    assert most_alive(14) < most_alive(4) + 8


def test_running_out_of_memory_is_an_error_that_says_so(monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError("Out of memory allocating 8,000 bytes")

    problem = oa.Problem(batches=3, packets=5, prior=B)
    # The first is needed to set a pass up, and the second only within it.
    for function in ("asarray", "empty"):
        with monkeypatch.context() as patch:
            patch.setattr(simulated_gpu.xp, function, exhausted)
            with pytest.raises(oa.BackendError, match=r"ran out of memory.*8,000 bytes.*'numba'"):
                oa.solve(problem, backend=simulated_gpu.backend(), **PAPER)


def test_a_kernel_that_does_not_compile_is_an_error_that_says_so():
    broken = simulated_gpu.backend(**simulated_gpu.planting("typedef nothing", right="typedef long long"))
    with pytest.raises(oa.BackendError, match="CUDA could not compile"):
        oa.index(observed=1, horizon=3, backend=broken)


def test_correlation_keeps_small_values_beside_huge_ones(monkeypatch):
    monkeypatch.setattr(cupy_device, "BLOCK", 64)
    arithmetic, values, taps = simulated_gpu.arithmetic(), np.exp(np.arange(-100.0, 100)), np.arange(1.0, 8)
    found = arithmetic.correlate(arithmetic.to_device(values), arithmetic.to_device(taps))
    np.testing.assert_allclose(arithmetic.to_host(found), np.correlate(values, taps), rtol=1e-14)


def test_nvrtc_compiles_every_kernel(nvrtc):
    kernels = vars(simulated_gpu.arithmetic().kernels)
    assert set(kernels) == {kernel.name for kernel in KERNELS}
    source = "".join(kernel.source(GLOBAL) for kernel in kernels.values())
    assert source.isascii()
    assert not nvrtc(source)
    assert "M_PI" in nvrtc(source.replace("2.0", "M_PI"))


def test_cupy_has_what_the_array_code_uses():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed; this check needs no device")
    xp = pytest.importorskip("array_api_compat.cupy")
    code = "".join(path.read_text(encoding="utf-8") for path in files("oabench_backends").rglob("*.py"))
    assert not [name for name in set(re.findall(r"\bxp\.(\w+)", code)) if not hasattr(xp, name)]
    kernels = cupy_device.device_arithmetic(xp, None, driver(cupy)).kernels
    assert all(getattr(kernels, kernel.name).nin == len(kernel.arguments) for kernel in KERNELS)


def test_without_cupy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(oa.BackendError, match=r"not installed.*\.\[cupy\]"):
        oa.solve(oa.Problem(batches=2, packets=5, prior=B), backend="cupy")


def test_without_a_device_there_is_an_error_and_no_fallback(monkeypatch):
    cupy = mock.Mock()
    cupy.cuda.Device.side_effect = RuntimeError("cudaErrorNoDevice")
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "array_api_compat", mock.Mock())
    with pytest.raises(oa.BackendError, match=r"no working CUDA device \(cudaErrorNoDevice\).*driver"):
        oa.solve(oa.Problem(batches=2, packets=5, prior=B), backend="cupy")
