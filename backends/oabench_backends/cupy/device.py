"""Arithmetic on a device. CuPy's parts come in as arguments, so that tests can simulate them."""

import re
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic, Loops
from oabench_backends.arrays.primitives import Kind, Primitive, definition
from oabench_backends.cupy import loops
from oabench_backends.errors import BackendError
from oabench_backends.numerics.types import Array, Floats

BLOCK = 2**25  # numbers at a time: enough to fill a GPU, in 256 MB
LANES = 128  # threads in a block, as in prelude.cu
FUNCTION = re.compile(r"__device__ double (\w+)\((.*?)\) \{.*?\}", re.DOTALL)


def device_arithmetic(
    xp: Any,
    device: Any,
    elementwise: Callable[..., Any],
    raw: Callable[[str, str], Any],
    to_host: Callable[[Array], Floats],
) -> Arithmetic:
    """`elementwise` is `cupy.ElementwiseKernel`, and `raw` is `cupy.RawKernel`."""
    kernels = fused(files(__package__).joinpath("kernels.cu").read_text(encoding="utf-8"), elementwise)

    def to_device(array: Any) -> Array:
        return xp.asarray(np.ascontiguousarray(array), device=device)

    compiled = Loops(partial(launcher, xp, raw))
    return Arithmetic(xp, device, kernels, to_device, to_host, partial(correlate, xp), BLOCK, compiled)


def launcher(xp: Any, raw: Callable[[str, str], Any], primitive: Primitive) -> Callable[..., None]:
    kernel = raw(loops.source(primitive), "loop")
    try:
        kernel.compile()
    except Exception as error:  # CuPy's CompileException has no narrower base
        raise BackendError(
            f"CUDA could not compile {primitive.loop.__name__}. Check that CuPy suits the driver, "
            f"or choose the backend 'numba'.\n{error}"
        ) from error
    kinds = [Kind.of(argument.annotation) for argument in definition(primitive.loop).args.args[1:]]
    threads = LANES if "lanes" in primitive.loop.__code__.co_names else 1

    def launch(first: int, end: int, *arguments: Any) -> None:
        flat = [np.int64(first)]
        for kind, argument in zip(kinds, arguments, strict=True):
            flat += _raw_arguments(xp, kind, argument)
        if first < end:
            kernel((end - first,), (threads,), tuple(flat))

    return launch


def _raw_arguments(xp: Any, kind: Kind, argument: Any) -> list[Any]:
    """A raw kernel checks nothing, and would read any other array as this kind."""
    if not kind.axes:
        return [np.int64(argument) if kind.integer else np.float64(argument)]
    contiguous = not hasattr(argument, "flags") or argument.flags.c_contiguous
    if not contiguous or (argument.ndim, argument.dtype) != (
        kind.axes,
        xp.int64 if kind.integer else xp.float64,
    ):
        raise TypeError(f"A loop needs a contiguous array of {kind}, not {argument.dtype}{argument.shape}.")
    return [argument, *map(np.int64, argument.shape)]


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
