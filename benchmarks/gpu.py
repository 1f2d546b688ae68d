"""`python -m benchmarks.gpu`: what bounds a GPU's gain; then, if there is one, its tests and its speed.

Times are by the wall clock, and NumPy has every thread that it wants.
"""

import subprocess
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Annotated

import typer

import oabench as oa
from benchmarks.case import Case
from benchmarks.paper import EXAMPLE, grid
from benchmarks.problems import TWO_VARIANCES
from benchmarks.solver import BELL
from benchmarks.stand_in import Stopwatch
from oabench.cli.output import note, print_table
from oabench_backends import cupy, numpy
from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.backend import array_backend
from oabench_backends.contract import Job
from oabench_backends.model.grid import Grid
from oabench_backends.model.priors import Points

CASES: list[Case] = []  # none can be timed in CPU seconds
TARGET = 20  # times NumPy's speed, on an H100
MOST_ON_HOST = 0.03  # of NumPy's time

Timed = Callable[[Arithmetic, bool], float]


def paper_stage(arithmetic: Arithmetic, small: bool) -> float:
    prior = Points([3.5, -5], [1, 1], [0.16, 0.84])
    job = Job(EXAMPLE.schedule, prior, tolerance=1, grid=Grid(**grid(1 if small else 4)))
    steps = next(array_backend("timed", arithmetic).quadratures["paper"].backward(job))
    stop, go = steps.losses(11)
    values = steps.pull(11, steps.crossing(11, stop, go), stop, go)
    # Asking for a number waits for the device to finish.
    return float(arithmetic.xp.sum(values))


def solving(prior: object, batches: int, packets: int) -> Timed:
    def solve(arithmetic: Arithmetic, small: bool) -> float:
        problem = oa.Problem(batches=12 if small else batches, packets=packets, prior=prior)
        return float(oa.solve(problem, backend=array_backend("timed", arithmetic)).risk)

    return solve


JOBS = {
    "a stage of paper, steps / 4": paper_stage,
    "a density, K = 500, M2 = 10": solving(BELL, 500, 10),
    "two variances, K = 2,000, M2 = 5": solving(TWO_VARIANCES, 2000, 5),
}


def timed(job: Timed, arithmetic: Arithmetic, warm: bool = True) -> tuple[float, float]:
    if warm:
        job(arithmetic, True)  # compiles the kernels
    start = perf_counter()
    value = job(arithmetic, False)
    return perf_counter() - start, value


def host_seconds(job: Timed) -> float:
    """All but the time inside the operations that a device would run."""
    stopwatch = Stopwatch()
    job(stopwatch.arithmetic, True)
    stopwatch.seconds = 0.0
    return timed(job, stopwatch.arithmetic, warm=False)[0] - stopwatch.seconds


def main(part: Annotated[str, typer.Argument(help="A part of a job's name.")] = "") -> None:
    jobs = {name: job for name, job in JOBS.items() if part in name}
    known = {name: timed(job, numpy.ARITHMETIC) for name, job in jobs.items()}
    rows = []
    for name, job in jobs.items():
        slow, host = known[name][0], host_seconds(job)
        rows.append((name, slow, host, f"{host / slow:.1%}", f"{MOST_ON_HOST:.0%}"))
    print_table(("job", "NumPy, s", "on the host, s", "share", "target"), rows)
    try:
        device = cupy.arithmetic()
    except oa.BackendError as error:
        note(f"Nothing was run on a GPU. {error}")
        return
    subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu"], check=True)
    rows = []
    for name, job in jobs.items():
        slow, value = known[name]
        quick, found = timed(job, device)
        rows.append((name, slow, quick, slow / quick, TARGET, abs(found / value - 1)))
    print_table(("job", "NumPy, s", "CuPy, s", "speed-up", "target", "relative difference"), rows)


if __name__ == "__main__":
    typer.run(main)
