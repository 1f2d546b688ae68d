"""A loop's blocks on several cores. Blocks are independent, so the result is the same to the last digit."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from time import perf_counter
from typing import Any

LEAST_SHARE = 2e-4  # seconds: a thread takes about a quarter of this to wake and to report back


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, "oabench")


if hasattr(os, "register_at_fork"):  # a child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def shared_out(loop: Callable[..., None], threads: int) -> Callable[..., None]:
    """Stages are alike, so a block's time is forecast from the quicker of the last two calls."""
    latest = block_seconds = 0.0

    def run(first: int, end: int, *arguments: Any) -> None:
        nonlocal latest, block_seconds
        shares = min(int((end - first) * block_seconds / LEAST_SHARE), threads, end - first)
        others = []
        if shares > 1:
            limits = [first + (end - first) * share // shares for share in range(1, shares + 1)]
            others = [_pool(threads).submit(loop, *blocks, *arguments) for blocks in pairwise(limits)]
            end = limits[0]
        start = perf_counter()
        loop(first, end, *arguments)
        before = latest
        latest = (perf_counter() - start) / max(end - first, 1)
        block_seconds = min(before, latest)
        for other in others:
            other.result()

    return run
