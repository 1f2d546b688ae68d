"""Progress on a terminal, for work that turns out to be long. Nested work shares the outermost line."""

import math
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any, TypeVar

Item = TypeVar("Item")
PATIENCE_SECONDS = 2.0
REFRESH_SECONDS = 0.5


class Line:
    """A bar up to `total`, or else a status. It appears once the work has lasted."""

    def __init__(self, describe: Callable[[], str], total: int | None) -> None:
        self.describe, self.total, self.done = describe, total, 0
        self.due = monotonic() + PATIENCE_SECONDS
        self.bar: Any = None
        self.is_open = True

    def refresh(self) -> None:
        if (now := monotonic()) <= self.due:
            return
        if self.bar is None:
            # A bar costs more than a small solve, so it is made only now.
            from tqdm import tqdm

            form = None if self.total else "{desc}"
            self.bar = tqdm(
                desc=self.describe(), total=self.total, initial=self.done, bar_format=form, leave=False
            )
        self.bar.n, self.due = self.done, now + REFRESH_SECONDS
        self.bar.set_description_str(self.describe())

    def close(self) -> None:
        self.is_open = False
        if self.bar is not None:
            self.bar.close()


_line: ContextVar[Line | None] = ContextVar("line", default=None)
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def progress(describe: Callable[[], str], total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call, often, with how much is done. That also checks the time limit."""
    line, own, deadline = _line.get(), None, _deadline.get()
    if not (line and line.is_open):
        # A loop of one step has nothing to show, and leaves the line to the loops inside it.
        shown = total != 1 and sys.stderr and sys.stderr.isatty()
        line = own = Line(describe, total) if shown else None
        _line.set(line)

    def report(done: int) -> None:
        if deadline < math.inf and monotonic() > deadline:
            raise TimeoutError
        if own:
            own.done = done
        if line:
            line.refresh()

    try:
        yield report
    finally:
        # Generators may close in any order, so a line is marked, and the variable is not reset.
        if own:
            own.close()


def tracked(items: Collection[Item], label: str) -> Iterator[Item]:
    with progress(lambda: label, len(items)) as report:
        for done, item in enumerate(items):
            report(done)
            yield item


@contextmanager
def watched(status: Callable[[], str], time_limit: float) -> Iterator[None]:
    """The loops inside show `status()` in place of their bars, and raise `TimeoutError` at the limit."""
    start = monotonic()
    token = _deadline.set(start + time_limit)
    try:
        with progress(lambda: f"{status()}, after {monotonic() - start:.0f} s"):
            yield
    finally:
        _deadline.reset(token)
