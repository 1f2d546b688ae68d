"""The array quadratures on an NVIDIA GPU, in float64. CuPy is imported only when the backend is chosen."""

from typing import Any

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.backend import array_backend
from oabench_backends.contract import Backend
from oabench_backends.cupy.device import Driver, device_arithmetic
from oabench_backends.errors import BackendError

INSTALL = 'pip install ".[cupy]", in your clone of oabench'


def backend() -> Backend:
    return array_backend("cupy", arithmetic())


def arithmetic() -> Arithmetic:
    try:
        import cupy

        # CuPy's own namespace lacks parts of the array API, such as `vecdot` and `device=`.
        from array_api_compat import cupy as xp
    except ImportError as error:
        raise BackendError(f"The backend 'cupy' is not installed ({error}). Run: {INSTALL}") from error
    try:
        found = device_arithmetic(xp, cupy.cuda.Device(), driver(cupy))
        # The driver, the compiler and cuBLAS are each loaded on first use.
        ones = cupy.ones((2, 2))
        found.to_host(found.kernels.log_tilt(ones, 1, 1, 1) @ ones)
    except Exception as error:  # CuPy's CompileException has no narrower base
        raise BackendError(
            f"The backend 'cupy' has no working CUDA device ({error}). It needs an NVIDIA GPU, its driver "
            f"and the CUDA libraries ({INSTALL}). Without a GPU, choose the backend 'numpy'."
        ) from error
    return found


def driver(cupy: Any) -> Driver:
    def compiled(source: str, name: str) -> Any:
        kernel = cupy.RawKernel(source, name)
        kernel.compile()
        return kernel

    def address(array: Any) -> Any:
        if not array.flags.c_contiguous:
            raise TypeError("A loop needs contiguous arrays.")
        return array.data.ptr

    return Driver(cupy.ElementwiseKernel, compiled, cupy.ndarray, address, cupy.asnumpy)
