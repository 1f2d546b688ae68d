"""`python -m benchmarks.cores`: what a second core gains on large solves. Run it on an idle machine.

Times are by the wall clock. The bound is Amdahl's, were all the compiled loops shared evenly and at no cost.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from time import perf_counter

from attrs import evolve

from benchmarks.gpu import JOBS
from benchmarks.timing import ROOT
from oabench._sweep.threads import ONE_THREAD
from oabench.cli.output import print_table
from oabench_backends import numba
from oabench_backends.arrays.arithmetic import Loops
from oabench_backends.arrays.primitives import Primitive

TARGET = 1.6
TRIES = 3


def measure(name: str) -> tuple[float, float]:
    """The seconds of the quickest try, and those of them in loops."""
    in_loops = 0.0

    def timed(primitive: Primitive) -> Callable[..., None]:
        def run(*arguments: object) -> None:
            nonlocal in_loops
            start = perf_counter()
            numba.ARITHMETIC.loops[primitive](*arguments)
            in_loops += perf_counter() - start

        return run

    arithmetic, tries = evolve(numba.ARITHMETIC, loops=Loops(timed)), []
    for small in (True, *[False] * TRIES):
        start, in_loops = perf_counter(), 0.0
        JOBS[name](arithmetic, small)
        tries.append((perf_counter() - start, in_loops))
    return min(tries[1:])


def in_a_process(name: str, threads: int) -> list[float]:
    environment = os.environ | ONE_THREAD | {"NUMBA_NUM_THREADS": str(threads)}
    command = [sys.executable, "-m", "benchmarks.cores", name]
    return list(map(float, subprocess.check_output(command, cwd=ROOT, env=environment).split()))


def main() -> None:
    rows = []
    for name in (name for name in JOBS if "paper" not in name):
        (one, in_loops), (two, _) = (in_a_process(name, threads) for threads in (1, 2))
        rows.append((name, *(f"{x:.2f}" for x in (one, two, one / two, one / (one - in_loops / 2), TARGET))))
    print_table(("job", "one core, s", "two, s", "gain", "bound", "target"), rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*measure(sys.argv[1]))
    else:
        main()
