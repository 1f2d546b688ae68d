"""A loop's blocks on several cores. Blocks are independent, so the result is the same to the last digit.

Most loops end before a sleeping thread could wake. So helpers watch a board, in compiled code, on which a
loop posts itself. Its caller takes shares from the first block up and helpers from the last down, so it waits
only for shares that a helper has begun. Numba's OpenMP threads wait for all, and do not survive a fork.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Thread, current_thread
from time import perf_counter
from typing import Any

import numpy as np

from oabench_backends.numba.board import FIELDS, helping

LEAST_SHARE = 4e-6  # seconds: several times what it takes to post a share and to hand it back
WORTH_STARTING = 2e-3  # seconds that one more helper would have saved. On a busy machine it costs a quarter.


class Crew:
    def __init__(self) -> None:
        self.board = np.zeros(FIELDS, np.int64)
        self.address = self.board.ctypes.data
        self.helpers: set[Thread] = set()
        self.forgone = 0.0

    def want(self, threads: int, seconds: float) -> None:
        """So many could share a loop that is to take `seconds` alone. Each saves less than the one before."""
        for present in range(len(self.helpers) + 1, threads):
            self.forgone += seconds / present - seconds / (present + 1)
            if self.forgone < WORTH_STARTING:
                return
            self.forgone = 0.0
            with suppress(RuntimeError):  # the system may allow no more threads
                Thread(target=self._help, args=[helping()]).start()

    def _help(self, watch: Callable[[int], None]) -> None:
        self.helpers.add(current_thread())
        watch(self.address)
        self.helpers.remove(current_thread())


crew = cache(Crew)
if hasattr(os, "register_at_fork"):  # a child has none of the helpers
    os.register_at_fork(after_in_child=crew.cache_clear)


def shared_out(loop: Callable[..., None], threads: int) -> Callable[..., None]:
    """`loop` takes the address of a board, and how many threads share it."""
    block_seconds = 0.0  # in the last call, as stages are alike

    def run(first: int, end: int, *arguments: Any) -> None:
        nonlocal block_seconds
        if len((own := crew()).helpers) + 1 >= threads:
            loop(own.address, threads, first, end, *arguments)
            return
        blocks = end - first
        seconds = blocks * block_seconds
        own.want(min(int(seconds / LEAST_SHARE), threads, blocks), seconds)
        sharing, start = len(own.helpers) + 1, perf_counter()
        loop(own.address, sharing, first, end, *arguments)
        block_seconds = (perf_counter() - start) * sharing / (blocks or 1)

    return run
