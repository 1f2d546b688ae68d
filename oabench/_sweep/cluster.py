"""Cells on a Dask cluster."""

import logging
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any

from oabench._errors import InputError
from oabench._sweep.cells import Cells
from oabench._sweep.jobs import DEATH, Outcome, run_cell
from oabench._sweep.version import this_version

CONNECT_SECONDS = 10
MOST_IN_FLIGHT = 4_000


def on_cluster(cells: Cells, numbers: list[int], address: str) -> Generator[tuple[int, Outcome], None, None]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. Run: pip install ".[dask]", in your clone of oabench'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {error}. Give the one that `dask scheduler` prints."
        ) from None
    with _unlogged(), client:
        suspects = []
        for number, outcome in _gather(client, cells, numbers):
            if outcome:
                yield number, outcome
            else:
                suspects.append(number)
        # Dask blames a death on every cell that the worker held, so each suspect gets a trial of its own.
        for number in suspects:
            for _, outcome in _gather(client, cells, [number]):
                yield number, outcome or Outcome.failed(DEATH)


@contextmanager
def _unlogged() -> Iterator[None]:
    """Dask logs tracebacks when it loses its scheduler, which is reported here in a sentence."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def _gather(client: Any, cells: Cells, numbers: list[int]) -> Iterator[tuple[int, Outcome | None]]:
    """None stands for a cell that Dask gave up on, after moving it from one dead worker to the next."""
    from distributed import KilledWorker, as_completed

    waiting, finished = iter(numbers), as_completed(loop=client.loop)
    running: dict[object, int] = {}
    try:
        while True:
            for number in islice(waiting, MOST_IN_FLIGHT - len(running)):
                future = client.submit(run_cell, cells.job, cells.settings(number), pure=False)
                running[future] = number
                finished.add(future)
                if finished.has_ready():
                    break
            if not running:
                return
            future = next(finished)
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = None
            # Workers may join at any time, so each result says which oabench made it.
            if outcome and outcome.oabench != this_version():
                raise InputError(
                    f"A worker runs oabench {outcome.oabench}, and this is {this_version()}. Install the "
                    "same on every machine, restart the workers, and run the sweep again to resume."
                )
            yield running.pop(future), outcome
    except InputError:
        raise
    except CancelledError:
        raise InputError("The scheduler was lost. Start it, and run the sweep again to resume.") from None
    except Exception as error:
        # A cell's own errors come back as outcomes, so this is the cluster's, and no cell is marked failed.
        raise InputError(
            f"The cluster failed: {error!r}. Check that it is up, with this oabench on the scheduler and "
            "on every worker, and run the sweep again to resume."
        ) from error
