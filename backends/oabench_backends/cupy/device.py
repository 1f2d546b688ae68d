"""Arithmetic on a device. CuPy's parts come in as arguments, so that tests can simulate them."""

import re
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import compress
from struct import Struct
from types import SimpleNamespace
from typing import Any

import numpy as np
from attrs import frozen

from oabench_backends.arrays.arithmetic import Arithmetic, Loops
from oabench_backends.arrays.primitives import Kind, Primitive, definition
from oabench_backends.cupy import loops
from oabench_backends.errors import BackendError
from oabench_backends.numerics.types import Array, Floats

BLOCK = 2**23  # numbers at a time: enough to fill a GPU, in 64 MB
TILE = 128  # one for each thread of a block
FUNCTION = re.compile(r"__device__ double (\w+)\((.*?)\) \{.*?\}", re.DOTALL)


@frozen
class Driver:
    """What is needed of CuPy beyond the array API."""

    elementwise: Callable[..., Any]  # as `cupy.ElementwiseKernel`
    compiled: Callable[[str, str], Callable[..., None]]  # from a source and a name, as a `cupy.RawKernel`
    allocate: Callable[[tuple[int, ...]], Array]
    address: Callable[[Array], int]  # of an array in C's order; any other is refused
    to_host: Callable[[Array], Floats]


def device_arithmetic(xp: Any, device: Any, driver: Driver) -> Arithmetic:
    source = files(__package__).joinpath("kernels.cu").read_text(encoding="utf-8")

    def to_device(array: Any) -> Array:
        return xp.asarray(np.ascontiguousarray(array), device=device)

    return Arithmetic(
        xp,
        device,
        fused(source, driver.elementwise),
        to_device,
        driver.to_host,
        partial(correlate, xp),
        BLOCK,
        Loops(partial(launcher, xp, driver)),
        tile=TILE,
        allocate=driver.allocate,
    )


def launcher(xp: Any, driver: Driver, primitive: Primitive) -> Callable[..., None]:
    """Small stages are done sooner than they are launched, so all that can be is worked out here."""
    source = loops.source(primitive)
    try:
        kernel = driver.compiled(source, "loop")
    except Exception as error:  # CuPy's CompileException has no narrower base
        raise BackendError(
            f"CUDA could not compile {primitive.loop.__name__}. Check that CuPy suits the driver, "
            f"or choose the backend 'numba'.\n{error}"
        ) from error
    kinds = [Kind.of(argument.annotation) for argument in definition(primitive.loop).args.args[1:]]
    is_number = [not kind.axes for kind in kinds]
    arrays = [
        (i, xp.result_type(xp.int64 if kind.integer else xp.float64))
        for i, kind in enumerate(kinds)
        if kind.axes
    ]
    numbers = "".join("q" if kind.integer else "d" for kind in compress(kinds, is_number))
    structure = Struct("q" + numbers + "".join("P" + "q" * kind.axes for kind in kinds if kind.axes))
    by_value, address = np.dtype((np.void, structure.size)), driver.address
    threads = (primitive.lanes if loops.has_lanes(primitive.loop) else 1,)

    def launch(first: int, end: int, *arguments: Any) -> None:
        fields = [first, *compress(arguments, is_number)]
        for i, dtype in arrays:
            array = arguments[i]
            if array.dtype != dtype:  # a raw kernel checks nothing
                raise TypeError(f"A loop needs an array of {kinds[i]}, not of {array.dtype}.")
            fields += address(array), *array.shape
        if first < end:
            kernel((end - first,), threads, (np.frombuffer(structure.pack(*fields), by_value),))

    return launch


def fused(source: str, elementwise: Callable[..., Any]) -> SimpleNamespace:
    """Each function in `source` as one kernel launch, which broadcasts over arrays and scalars."""
    kernels = {}
    for function in FUNCTION.finditer(source):
        name, arguments = function.groups()
        # The emitted names will not do: CuPy reserves `n`.
        inputs = [f"in{number}" for number in range(arguments.count(",") + 1)]
        kernels[name] = elementwise(
            ", ".join(f"float64 {argument}" for argument in inputs),
            "float64 result",
            f"result = {name}({', '.join(inputs)})",
            f"oabench_{name}",
            preamble=function.group(),
            options=("--fmad=false",),  # so that a·b − b·a is 0, as in NumPy
        )
    return SimpleNamespace(**kernels)


def correlate(xp: Any, values: Array, taps: Array) -> Array:
    """By direct sums. `cupy.correlate` uses the FFT, whose rounding would swamp the small values."""
    count, width = values.shape[0] - taps.shape[0] + 1, taps.shape[0]
    window = xp.arange(width, device=values.device)
    rows = max(BLOCK // width, 1)
    parts = []
    for start in range(0, count, rows):
        cells = xp.arange(start, min(start + rows, count), device=values.device)[:, None] + window
        parts.append(xp.reshape(xp.take(values, xp.reshape(cells, (-1,))), cells.shape) @ taps)
    return xp.concat(parts)
