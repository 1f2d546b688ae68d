"""A loop means the same in Python, compiled by Numba, and as CUDA run by several threads."""

import importlib
import math
import pkgutil

import numpy as np
import pytest

import oabench_backends.arrays
from oabench_backends.arrays.primitives import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Primitive,
    lanes,
    prefetch,
    scratch,
)
from oabench_backends.cupy import loops
from oabench_backends.host import kernels

ROOM, SHIFT = 4, -0.5


def horner(coefficients: Floats1, x: float) -> float:
    total = 0.0
    for power in range(coefficients.shape[0] - 1, -1, -1):
        total = total * x + coefficients[power]
    return total


def fill(out: Floats1, value: float) -> None:
    for i in range(out.shape[0]):
        out[i] = value + out[i - 1] if i else value


def last_positive(values: Floats1, marks: Floats1) -> int:
    last = -1
    for i in lanes(0, len(values)):
        last = max(last, i if values[i] > 0 else -1)
    marks[0] += last
    return last


def tour(block: int, scale: float, shift: int, counts: Ints1, values: Floats3, out: Floats2) -> None:
    """Everything that the language has."""
    rows = values[block]
    prefetch(rows[0], 1_000_000)
    shared = scratch(ROOM)
    fill(shared, scale)
    shared[1] += 1
    last_positive(rows[0], shared)
    for i in lanes(2, ROOM):
        shared[i] = rows[0, i] ** 2
    total, most, least = 1.0 * last_positive(rows[1], shared), -1, math.inf
    for i in lanes(0, rows.shape[1]):
        own = scratch(2)
        own[0], own[1] = rows[0, i], kernels.log_scale_ratio(rows[1, i], 3, 2.0, 1.5)
        total += horner(own, SHIFT) * shared[i % ROOM]
        least = min(least, math.exp(own[0]))
        if not -0.5 < own[0] <= 0.5 and (i - shift) // 3 != -1:
            most = max(most, i)
    low, high = 0, counts[block]
    while True:
        low, high = high, low + high + 1
        if high > 20 or low < 0:
            break
    out[block, 0], out[block, 1], out[block, 2] = total, most, least
    out[block, 3] = low / high + math.floor(-scale) + abs(scale) ** 0.5 + (int(scale) >> 1) + (-shift) % 5


def test_a_translated_loop_does_what_python_does(compiled):
    counts, values = np.array([1, 2, 7]), np.random.default_rng(0).normal(size=(3, 2, 37))
    known, found = np.zeros((3, 4)), compiled.zeros(3, 4)
    for block in range(3):
        tour(block, 2.5, 38, counts, values, known)
    compiled.run(Primitive(None, tour), 3, 2.5, 38, *map(compiled.to_device, (counts, values)), found)
    np.testing.assert_allclose(compiled.to_host(found), known, rtol=1e-13)


def leaks(block: int, out: Floats1) -> None:
    last = 0.0
    for i in lanes(0, 4):
        last = out[i]
    out[0] = last


def retypes(block: int, out: Floats1) -> None:
    total = 0
    total += out[0]


def slices(block: int, out: Floats1) -> None:
    out[:2] = 0


def nests(block: int, out: Floats1) -> None:
    for _ in lanes(0, 4):
        last_positive(out, out)


@pytest.mark.parametrize(
    ("loop", "words"),
    [(leaks, "outside"), (nests, "do not nest"), (retypes, "keeps its type"), (slices, ":2")],
)
def test_what_would_mean_something_else_on_a_gpu_is_refused(loop, words):
    with pytest.raises(TypeError, match=words):
        loops.source(Primitive(None, loop))


def test_nvrtc_compiles_every_loop(nvrtc):
    found = pkgutil.walk_packages(oabench_backends.arrays.__path__, "oabench_backends.arrays.")
    values = (value for module in found for value in vars(importlib.import_module(module.name)).values())
    for one in {Primitive(None, tour), *(value for value in values if isinstance(value, Primitive))}:
        assert not nvrtc(loops.source(one)), one.loop.__name__
