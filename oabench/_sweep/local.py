"""Cells on this machine's cores, through loky, which needs no guard in the user's script.

Each worker is a pool of its own with one cell at a time, so a death is traced to its cell and harms no other.
"""

import os
import signal
import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from oabench._sweep.cells import Cells
from oabench._sweep.jobs import DEATH, Outcome, run_cell
from oabench._sweep.threads import ONE_THREAD

# A safe path keeps a user's file, such as signal.py, from standing in for a module as a worker starts.
ENVIRONMENT = ONE_THREAD | {"TQDM_DISABLE": "1", "PYTHONSAFEPATH": "1"}


def on_cores(
    cells: Cells, numbers: list[int], count: int | None
) -> Generator[tuple[int, Outcome], None, None]:
    from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

    count = count or cpu_count()  # which heeds a container's or a batch system's share
    waiting, suspects = deque(numbers), set()
    workers: list[Any] = []
    idle: list[Any] = []
    busy: dict[Future[Outcome], tuple[Any, int]] = {}
    lifeline, held = Pipe(duplex=False)
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                if not idle:
                    workers.append(
                        ProcessPoolExecutor(1, initializer=_attach, initargs=(lifeline,), env=ENVIRONMENT)
                    )
                    idle.append(workers[-1])
                worker = idle.pop()
                # One that died while idle is dropped, through no cell's fault.
                with suppress(BrokenProcessPool), _ctrl_c_deferred():
                    future = worker.submit(run_cell, cells.job, cells.settings(waiting[0]))
                    busy[future] = worker, waiting.popleft()
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                worker, number = busy.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(worker)
                    yield number, future.result()
                    continue
                workers.remove(worker)
                worker.shutdown()
                if number in suspects:
                    yield number, Outcome.failed(DEATH)
                else:
                    suspects.add(number)
                    waiting.appendleft(number)
    finally:
        with lifeline, held:
            for worker in workers:
                worker.shutdown(kill_workers=True)


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """A worker that starts meanwhile inherits the mask, and so is deaf to Ctrl-C even as it loads."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # or it would start later, and clear the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _attach(lifeline: Connection) -> None:
    """Makes a worker leave Ctrl-C and standard output to its parent, and end with it even in mid-cell."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def end_with_parent() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(0)

    Thread(target=end_with_parent, daemon=True).start()
