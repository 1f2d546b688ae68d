"""Numba's cache of machine code, as far as the disk allows."""

from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def cached(dispatcher: Any) -> Any:
    """As `cache=True` would, but with no folder to write to, each process compiles for itself."""
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(dispatcher.py_func)  # type: ignore[no-untyped-call]
    return dispatcher
