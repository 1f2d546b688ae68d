"""CPU time and peak memory of whole processes, on one thread. Needs Linux or macOS."""

import os
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from resource import struct_rusage
from tempfile import TemporaryFile

from oabench._sweep.threads import ONE_THREAD

ROOT = Path(__file__).resolve().parent.parent
MOST_REPEATS = 30
ENOUGH_SECONDS = 1.0
LONG_SECONDS = 30.0


class Failure(Exception):
    """A process that went wrong, with the last line that it wrote."""


def repeated(once: Callable[[], float]) -> list[float]:
    """The first time pays for imports and compilation, so it stands alone only if it dwarfs them."""
    times = [once()]
    while times[0] < LONG_SECONDS and len(times) < MOST_REPEATS and sum(times[1:]) < ENOUGH_SECONDS:
        times.append(once())
    return times


def peak_megabytes(usage: struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def python(arguments: Sequence[str], folder: Path, codes: Collection[int] = (0,)) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of a Python process that ends with one of `codes`."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": paths}
    environment.pop("OABENCH_BACKEND", None)
    with TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=log
        )
        with process:
            try:
                _, status, usage = os.wait4(process.pid, 0)
            except KeyboardInterrupt:
                process.kill()
                raise
        if (code := os.waitstatus_to_exitcode(status)) not in codes:
            log.seek(0)
            raise Failure(log.read().strip().rpartition("\n")[2] or f"exit code {code}")
    return usage.ru_utime + usage.ru_stime, peak_megabytes(usage)
