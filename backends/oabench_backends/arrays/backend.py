"""A backend from an array library."""

from collections.abc import Generator
from importlib import import_module
from typing import Any

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.capabilities import OFFERS, QUADRATURES
from oabench_backends.contract import Backend, Job, Quadrature
from oabench_backends.errors import memory_explained


def array_backend(name: str, arithmetic: Arithmetic) -> Backend:
    def quadrature(key: str) -> Quadrature:
        def refinements(job: Job) -> Generator[Any, Any, None]:
            """Of a backward or a forward pass, as the job says."""
            # `paper` needs SciPy, which takes longer to import than most solves take.
            module = import_module(f"oabench_backends.arrays.{key}.refinements")
            with memory_explained():
                yield from module.refinements(arithmetic, job)

        return Quadrature(refinements, refinements, OFFERS[key])

    def kernel(*arguments: Any) -> Any:
        return import_module("oabench_backends.arrays.kernel").kernel(arithmetic, *arguments)

    return Backend(name, {key: quadrature(key) for key in QUADRATURES["numpy"]}, kernel)
