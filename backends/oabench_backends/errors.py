"""What can go wrong. Every message names the cause and a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that is malformed, inconsistent or past a stated limit.

    >>> oa.Problem(batches=0, packets=5)
    Traceback (most recent call last):
    oabench_backends.errors.InputError: batches must be from 1 to 10,000, not 0.
    """


class BackendError(InputError):
    """A backend that is unknown, not installed, without a device, or unfit for the job.

    >>> oa.index(observed=1, horizon=5, backend="nunpy")
    Traceback (most recent call last):
    oabench_backends.errors.BackendError: No backend 'nunpy' is installed. Did you mean 'numpy'?
    """


class ToleranceError(ArithmeticError):
    """An accuracy that could not be reached.

    >>> oa.solve(oa.Problem(batches=3, packets=1, prior=oa.Normal(0, 1)), tolerance=1e-20)
    Traceback (most recent call last):
    oabench_backends.errors.ToleranceError: The tolerance 1.0e-20 was not met. ...
    """


@contextmanager
def memory_explained() -> Iterator[None]:
    """NumPy and CuPy both raise a `MemoryError` when they cannot allocate."""
    try:
        yield
    except MemoryError as error:
        raise BackendError(
            f"The backend ran out of memory ({error}). Use a looser tolerance, a coarser grid or fewer "
            "points; on a GPU, free some of its memory or choose the backend 'numba'."
        ) from error
