"""Plants an error in a copy of the packages, and runs tests on that copy."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

TESTS = Path(__file__).parents[1]
PACKAGES = {
    name: Path(find_spec(name).origin).parent
    for name in ("oabench", "oabench_backends", "oabench_derivations")
}
PASSED, FAILED = 0, 1  # pytest's exit codes


class Mutant(NamedTuple):
    """`right` stands once in the file or folder `where`. `tests` name the functions likeliest to notice."""

    name: str
    where: str
    right: str
    wrong: str
    tests: str

    @property
    def file(self):
        """Within the folder that holds its package."""
        package, _, rest = self.where.partition("/")
        places = [
            path for path, text in _sources(PACKAGES[package] / rest) for _ in range(text.count(self.right))
        ]
        if len(places) != 1:
            raise LookupError(
                f"{self.name}: {self.right!r} stands {len(places)} times in {self.where}, not once."
            )
        return places[0].relative_to(PACKAGES[package].parent)

    @property
    def selection(self):
        return [_located(test.strip()) for test in self.tests.split(";")]


@cache
def _sources(top):
    return [(path, path.read_text("utf-8")) for path in ([top] if top.is_file() else top.rglob("*.py"))]


@cache
def _homes():
    found = {}
    for path in sorted(TESTS.rglob("test_*.py")):
        for name in re.findall(r"^def test_(\w+)", path.read_text("utf-8"), re.MULTILINE):
            found |= {
                name: None if name in found else path,
                f"{path.stem.removeprefix('test_')}.{name}": path,
            }
    return found


def _located(test):
    """From `name` or `name[case]`. Where two files have that name, `line.name` is the one in test_line.py."""
    name, bracket, case = test.partition("[")
    if not (home := _homes().get(name)):
        raise LookupError(f"There is no single test called test_{name}.")
    return f"{home}::test_{name.rpartition('.')[2]}{bracket}{case}"


def first_failure(mutant, *arguments):
    """The first of these tests that fails, or None. Without a mutant the copy is left as it is."""
    with TemporaryDirectory() as folder:
        for name, path in PACKAGES.items():
            shutil.copytree(path, Path(folder, name))
        if mutant:
            file = Path(folder, mutant.file)
            file.write_text(file.read_text("utf-8").replace(mutant.right, mutant.wrong), "utf-8")
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-x",
            "-q",
            "--tb=no",
            "-p",
            "no:cacheprovider",
            *arguments,
        ]
        environment = os.environ | {"PYTHONPATH": folder, "OPENBLAS_NUM_THREADS": "1"}
        run = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
    if run.returncode == PASSED:
        return None
    # An error that stops an import or a fixture shows nothing about the tests.
    if run.returncode != FAILED or not (
        failed := re.search(r"^FAILED \S*?::test_(.*?)( - |$)", run.stdout, re.MULTILINE)
    ):
        raise RuntimeError(f"The tests did not run.\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return failed[1]
