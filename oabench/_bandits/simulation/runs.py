"""Shares a simulation's runs among threads, in a way that the result does not depend on."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import numba
import numpy as np

from oabench._bandits.simulation.tallies import Tallies
from oabench._play import engine
from oabench._play.arms import Arms
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import progress

# Each job has its own random streams. Their number follows from the runs alone, never from the threads.
MOST_JOBS = 64


def play_runs(
    scoring: tuple[Any, Floats],
    arms: Arms,
    batches: engine.Integers | None,
    checkpoints: engine.Integers,
    runs: int,
    seed: int | Sequence[int],
    threads: int | None = None,
    label: str = "Runs",
) -> Tallies:
    """`arms.means` may have a row for each block of `engine.LANES` runs."""
    score, settings = scoring
    means = np.atleast_2d(arms.means)
    score.compile(engine.SCORE)
    play = engine.play.compile(engine.play_signature(batches is not None))

    blocks = -(-runs // engine.LANES)
    edges = runs * np.arange(blocks + 1) // blocks
    jobs = np.array_split(np.arange(blocks), min(blocks, MOST_JOBS))
    tallies = np.empty((2, len(checkpoints), runs))
    mistakes = np.zeros((len(jobs), len(checkpoints)))
    arm_plays = np.zeros((len(jobs), means.shape[1]))
    # The counters are written at every play, so each has a cache line to itself.
    halted, *done = counters = np.zeros((1 + len(jobs), 16), np.int64)

    def work(job: int) -> None:
        rng, world = engine.streams(seed, job)
        own_means = means[jobs[job]] if len(means) > 1 else means
        own_edges = edges[jobs[job][0] : jobs[job][-1] + 2]
        turn = np.zeros(1, engine.TURN)[0]
        outputs = (tallies, mistakes[job], arm_plays[job], done[job], halted)
        play(
            score, settings, rng, own_means, arms.sds, world, turn, own_edges, batches, checkpoints, *outputs
        )

    choices = runs * (int(checkpoints[-1]) if batches is None else len(batches))
    # Compiled code is deaf to Ctrl-C, so this thread only waits, and halts the others when it has to leave.
    with (
        ThreadPoolExecutor(threads or numba.config.NUMBA_NUM_THREADS) as pool,  # type: ignore[attr-defined]
        progress(lambda: label, choices) as report,
    ):
        try:
            pending = {pool.submit(work, job) for job in range(len(jobs))}
            while pending:
                finished, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report(int(counters[1:, 0].sum()))
        finally:
            halted[0] = True
    return Tallies(tallies[0], tallies[1], mistakes.sum(axis=0), arm_plays.sum(axis=0))
