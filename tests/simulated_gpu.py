"""The CuPy backend without a GPU: strict arrays on a device of their own, and CUDA compiled for the host."""

import ctypes
import shutil
import subprocess
import tempfile
from collections import Counter
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import array_api_strict as xp
import numpy as np
import pytest
from attrs import evolve

from oabench._solver.recursion import backward, forward
from oabench_backends.arrays.arithmetic import Loops
from oabench_backends.arrays.backend import array_backend
from oabench_backends.cupy.device import Driver, device_arithmetic

DEVICE = xp.Device("device1")
SHIM = """
#include <math.h>
#define __device__ static
{preamble}
void launch(long size, const double *inputs, double *results) {{
    for (long i = 0; i < size; i++) {{
        double {loads}, result;
        {operation};
        results[i] = result;
    }}
}}
"""
# Coroutines stand for the threads of a block: each runs to the next barrier in turn, the last first. So do
# the blocks, and whatever relies on another order goes wrong.
BLOCKS = """
#include <math.h>
#include <ucontext.h>
#define __device__ static inline
#define __global__ static
#define __shared__ static
static struct {{ unsigned x; }} threadIdx, blockIdx, blockDim;
static ucontext_t scheduler, threads[4];
static char stacks[4][1 << 17];
static int running;
static void __syncthreads(void) {{ if (blockDim.x > 1) swapcontext(threads + threadIdx.x, &scheduler); }}
{source}
static Arguments *given;
static void thread(void) {{ loop(*given); running--; }}
static void start(int i) {{
    getcontext(threads + i);
    threads[i].uc_stack.ss_sp = stacks[i], threads[i].uc_stack.ss_size = sizeof *stacks;
    threads[i].uc_link = &scheduler;
    makecontext(threads + i, thread, 0);
}}
static void resume(int i) {{ threadIdx.x = i; swapcontext(&scheduler, threads + i); }}
void launch(long blocks, long count, Arguments *arguments) {{
    blockDim.x = count, given = arguments, threadIdx.x = 0;
    for (long block = blocks - 1; block >= 0; block--) {{
        blockIdx.x = block;
        if (count == 1) {{ thread(); continue; }}
        for (running = 0; running < count; running++) start(running);
        while (running) for (int i = count - 1; i >= 0; i--) resume(i);
    }}
}}
"""


def memory_of(array):
    assert array.device == DEVICE
    return array._array


def address(array):
    assert memory_of(array).flags.c_contiguous
    return memory_of(array).ctypes.data


def to_host(array):
    return memory_of(array).copy()


@cache
def compiled(source):
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler for the host")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        options = ["-O1", "-Wall", "-Wno-unused", "-Werror", "-shared", "-fPIC"]
        command = [compiler, *options, "-xc", "-", "-o", library, "-lm"]
        subprocess.run(command, input=source.encode(), check=True)
        return ctypes.CDLL(library).launch


class HostKernel:
    """Takes what `cupy.ElementwiseKernel` takes, and refuses what it refuses."""

    def __init__(self, in_params, out_params, operation, name, preamble, options):
        self.inputs = [parameter.removeprefix("float64 ") for parameter in in_params.split(", ")]
        self.operation, self.name, self.preamble = operation, name, preamble
        assert out_params == "float64 result"

    def source(self, template):
        loads = ", ".join(f"{name} = inputs[{row} * size + i]" for row, name in enumerate(self.inputs))
        return template.format(preamble=self.preamble, loads=loads, operation=self.operation, name=self.name)

    def __call__(self, *arguments):
        assert len(arguments) == len(self.inputs)
        arrays = [argument for argument in arguments if not np.isscalar(argument)]
        assert arrays, "a launch needs at least one array"
        assert all(not isinstance(array, np.ndarray) and array.dtype == xp.float64 for array in arrays)
        values = [argument if np.isscalar(argument) else to_host(argument) for argument in arguments]
        inputs = np.array(np.broadcast_arrays(*values), dtype=float, order="C")
        results = np.empty(inputs.shape[1:])
        compiled(self.source(SHIM))(ctypes.c_long(results.size), inputs.ctypes, results.ctypes)
        return xp.asarray(results, device=DEVICE)


class HostLoop:
    """As a compiled `cupy.RawKernel`. `threads` is 1, 2 or 4."""

    def __init__(self, code, name, threads=1):
        self.launch, self.threads = compiled(BLOCKS.format(source=code.replace('extern "C" ', ""))), threads

    def __call__(self, grid, block, arguments):
        (structure,) = arguments
        self.launch(ctypes.c_long(*grid), ctypes.c_long(min(self.threads, *block)), structure.ctypes)


def planting(wrong, right):
    """The parts of a device whose source has `wrong` in place of `right`."""
    return {
        "elementwise": lambda *given, preamble, options: HostKernel(
            *given, preamble.replace(right, wrong), options
        ),
        "raw": lambda code, name: HostLoop(code.replace(right, wrong), name),
    }


def arithmetic(elementwise=HostKernel, raw=HostLoop, to_host=to_host):
    return device_arithmetic(
        xp, DEVICE, Driver(elementwise, raw, partial(xp.empty, device=DEVICE), address, to_host)
    )


def backend(**parts):
    return array_backend("simulated cupy", arithmetic(**parts))


FREE = {"empty", "reshape", "broadcast_to", "permute_dims"}
WAITING = {"nonzero", "repeat", "unique_values", "__bool__", "__float__", "__int__", "__index__"}
OPERATORS = [
    f"__{side}{name}__"
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or")
    for side in ("", "r", "i")
] + [f"__{name}__" for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert", "setitem")]


def costs(job, quadrature="fast"):
    """Of the first pass: its launches for each stage, with those of its set-up, and its waits for the device.

    A launch is a kernel, an array function, an operator or an upload. Views are free.
    """
    counts = Counter()

    def counting(function, name="launch"):
        def counted(*arguments, **keywords):
            counts["waits" if name in WAITING else "launches"] += 1
            return function(*arguments, **keywords)

        return counted if callable(function) and name not in FREE else function

    def ending(method):
        return lambda last: (counts.setdefault("waits at the end", counts["waits"]), method(last))[1]

    plain, array = arithmetic(), type(xp.zeros(1))
    functions = {name: counting(value, name) for name, value in vars(xp).items() if not name.startswith("_")}
    watched = evolve(
        plain,
        xp=SimpleNamespace(**functions),
        kernels=SimpleNamespace(**{name: counting(kernel) for name, kernel in vars(plain.kernels).items()}),
        to_device=counting(plain.to_device),
        to_host=counting(to_host, "__float__"),
        loops=Loops(lambda primitive: counting(plain.loops[primitive])),
    )
    methods = [name for name in (*OPERATORS, *WAITING) if hasattr(array, name)]
    with mock.patch.multiple(array, **{name: counting(getattr(array, name), name) for name in methods}):
        steps = next(array_backend("watched", watched).quadratures[quadrature].backward(job))
        counts["waits"] = 0
        if job.boundaries is None:
            steps.risk = ending(steps.risk)
            backward(steps, len(job.schedule))
        else:
            steps.chances = ending(steps.chances)
            forward(steps, job.schedule, np.array(job.prior.alpha))
    return counts["launches"] / (len(job.schedule) - 1), counts["waits at the end"]
