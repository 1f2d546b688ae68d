"""`mp`, which stands in for mpmath's own: that one has a single precision for the whole process."""

import copyreg
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from mpmath import MPContext, nstr

RESETTING = {"workdps", "workprec", "extradps", "extraprec"}


class Current(threading.local):
    """The functions and constants of the context that this thread works in.

    A thread has one context for each precision, and a number computes in the context that made it. So a cache
    of numbers takes `mp.context` as part of its key.
    """

    def __init__(self) -> None:
        self._names: dict[int, dict[str, Any]] = {}
        self._enter(15)

    def _enter(self, digits: int) -> None:
        if digits not in self._names:
            context = MPContext()
            context.dps = digits
            public = (name for name in dir(context) if name[0] != "_" and name not in RESETTING)
            self._names[digits] = {name: getattr(context, name) for name in public} | {"context": context}
        # Copied, since forwarding each look-up would slow the innermost loops.
        vars(self).update(self._names[digits])

    @contextmanager
    def workdps(self, digits: int) -> Iterator[None]:
        before = vars(self)["dps"]
        self._enter(digits)
        try:
            yield
        finally:
            self._enter(before)


mp: Any = Current()


def lasting(number: Any, digits: int) -> Any:
    """A result: it computes to this many digits wherever it goes, and it pickles."""
    return _results(digits).convert(number) * 1


@cache
def _results(digits: int) -> Any:
    context = MPContext()
    context.dps = digits
    # pickle looks for a class by its name, which only the numbers of mpmath's own context answer to.
    copyreg.pickle(context.mpf, lambda number: (lasting, (nstr(number, digits + 5), digits)))
    return context
