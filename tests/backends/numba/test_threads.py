"""Sharing a loop's blocks among threads."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from attrs import evolve

import oabench as oa
from oabench_backends import numba as backend
from oabench_backends.arrays.arithmetic import Loops
from oabench_backends.arrays.backend import array_backend
from oabench_backends.arrays.primitives import Floats2, lanes, primitive
from oabench_backends.numba import board, threads
from oabench_backends.numba.loops import compiled

THREADS = 3


@primitive(None)
def add(row: int, amount: float, out: Floats2) -> None:
    for i in lanes(0, out.shape[1]):
        out[row, i] += amount * row


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", THREADS)
    monkeypatch.setattr(threads, "WORTH_STARTING", 0)
    monkeypatch.setattr(threads, "LEAST_SHARE", 1e-9)
    threads.crew.cache_clear()


def is_right_with_help(run):
    """Calls until a helper has taken a share. A block that ran twice or never would show in the sums."""
    out, posted = np.zeros((40, 5000)), threads.crew().board
    for calls in range(1, 10**5):
        run(3, 37, 0.5, out)
        if calls >= 50 and posted[board.TOP] < posted[board.SHARES] - 1:
            rows = np.arange(40)
            return (calls * 0.5 * rows * ((rows >= 3) & (rows < 37)) == out.T).all()
    return False


@pytest.mark.usefixtures("eager")
def test_each_block_runs_once_though_several_callers_want_the_helpers():
    with ThreadPoolExecutor(3) as callers:
        assert all(callers.map(is_right_with_help, [compiled(add)] * 3))


@pytest.mark.usefixtures("eager")
def test_idle_helpers_end():
    assert is_right_with_help(compiled(add))
    for helper in threads.crew().helpers.copy():
        helper.join(60)
    assert not threads.crew().helpers


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.usefixtures("eager")
def test_a_forked_child_gets_helpers_of_its_own():
    run = compiled(add)
    assert is_right_with_help(run)
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not is_right_with_help(run)))
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_brief_job_starts_no_helper(monkeypatch):
    monkeypatch.setattr(threads, "perf_counter", iter(np.arange(200) * 2e-5).__next__)
    threads.crew.cache_clear()
    sharing = []
    run = threads.shared_out(lambda _board, present, *_: sharing.append(present), THREADS)
    for _ in range(100):
        run(0, 10)
    assert sharing == [1] * 100


@pytest.mark.usefixtures("eager")
def test_helpers_change_no_digit(monkeypatch):
    problem = oa.Problem(batches=30, packets=5, prior=oa.Atoms([(2, 1, 0.5), (-3, 0.5, 0.5)]))

    def solved():
        solution = oa.solve(
            problem, backend=array_backend("own", evolve(backend.ARITHMETIC, loops=Loops(compiled)))
        )
        return solution.risk, solution.error, solution.rule.boundaries

    shared = solved()
    assert threads.crew().board[board.SHARES] > 1
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    assert solved() == shared
