"""A stand-in for a device, which times the operations that a real one would take off the host."""

from collections.abc import Callable
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import numpy as np
from attrs import evolve

from oabench_backends import numba
from oabench_backends.arrays.arithmetic import Loops
from oabench_backends.cupy.device import BLOCK
from oabench_backends.host import kernels


class Stopwatch:
    """`seconds` adds up the time in loops, kernels, uploads, and functions and operators on its arrays."""

    def __init__(self) -> None:
        self.seconds, on_device = 0.0, self.on_device

        def ufunc(_: Any, function: np.ufunc, method: str, *arguments: Any, **keywords: Any) -> Any:
            return on_device(getattr(function, method))(*arguments, **keywords)

        methods = {"__array_ufunc__": ufunc, "__setitem__": on_device(np.ndarray.__setitem__)}
        self.array = type("DeviceArray", (np.ndarray,), methods)
        self.arithmetic = evolve(
            numba.ARITHMETIC,
            xp=self._namespace(np),
            kernels=self._namespace(kernels),
            to_device=on_device(np.ascontiguousarray),
            block=BLOCK,
            allocate=None,
            loops=Loops(lambda primitive: on_device(numba.ARITHMETIC.loops[primitive])),
        )

    def _namespace(self, module: Any) -> SimpleNamespace:
        functions = {
            name for name, value in vars(module).items() if callable(value) and not isinstance(value, type)
        }
        return SimpleNamespace(
            **vars(module) | {name: self.on_device(getattr(module, name)) for name in functions}
        )

    def on_device(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **keywords: Any) -> Any:
            start = perf_counter()
            result = function(
                *map(_plain, arguments), **{key: _plain(value) for key, value in keywords.items()}
            )
            result = result.view(self.array) if isinstance(result, np.ndarray) else result
            self.seconds += perf_counter() - start
            return result

        return timed


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, np.ndarray) else value
