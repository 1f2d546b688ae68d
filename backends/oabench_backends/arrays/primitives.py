"""Primitives: the few steps that a backend may run as compiled loops.

Each has an array form, which is the reference, and one loop, which Numba and CUDA both translate when it is
first run. Both forms write their results into arrays that the caller made. The decorator is all it takes:

    def _scale_arrays(arithmetic: Arithmetic, factors: Array, values: Array, out: Array) -> None:
        out[...] = factors[:, None] * values

    @primitive(_scale_arrays)
    def scale(row: int, factors: Floats1, values: Floats2, out: Floats2) -> None:
        for i in lanes(0, values.shape[1]):
            out[row, i] = factors[row] * values[row, i]

    arithmetic.run(scale, len(factors), factors, values, out)

A loop's first argument numbers its block, and is `_` if there is only one. Blocks run at once, so none may
read what another writes. Within a block, statements take effect in order, but the turns of a `lanes` loop run
at once: as vectors on a CPU, and as threads on a GPU. A name first set inside such a loop belongs to one
turn. One from outside may only gather the turns, by `total += …`, `most = max(most, …)` or its like.

A loop is written in this part of Python:

| what | allowed |
|---|---|
| arguments | `int`, `float`, and C-contiguous `Floats1` to `Floats4` and `Ints1` to `Ints4` |
| statements | assignments, `if`, `while`, `for` over `range` or `lanes`, `break`, `continue` |
| arrays | `a[i, j]` with no negative index, rows as `a[i]`, `a.shape[0]`, `name = scratch(16)`, `prefetch` |
| functions | `min`, `max`, `abs`, `int`, `float`, `len`, those of `math`, and `kernels.…` from `host` |
| globals | numbers, and helpers: annotated functions in this language, which may `return` |

A name keeps the type that it was first given. `lanes` loops do not nest, and nothing breaks out of one.
Beside them, a helper that writes and has none is called as a statement of its own. For a few scalar steps,
`serial` needs no array form. One that is in plain NumPy is wrapped in `on_host`.
"""

import ast
import inspect
from collections.abc import Callable
from textwrap import dedent
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen

# The translators go by these names.
Floats1: TypeAlias = Any
Floats2: TypeAlias = Any
Floats3: TypeAlias = Any
Floats4: TypeAlias = Any
Ints1: TypeAlias = Any
Ints2: TypeAlias = Any
Ints3: TypeAlias = Any
Ints4: TypeAlias = Any

lanes = range


def scratch(size: int) -> Floats1:
    """Room for a constant number of floats, not yet set. Made outside `lanes`, it is shared by the turns."""
    return np.empty(size)


def prefetch(values: Floats1, place: int) -> None:
    """Asks a CPU for the cache line of `values[place]`, and does not wait. The place may lie outside."""


@frozen(eq=False)
class Primitive:
    """If `apart`, no two of its arrays ever overlap, and compiled code need not test that.

    A GPU gives each block so many `lanes`, at most 512.
    """

    arrays: Callable[..., None]
    loop: Any
    apart: bool = False
    lanes: int = 128


def primitive(arrays: Callable[..., None], **options: Any) -> Callable[[Callable[..., None]], Primitive]:
    return lambda loop: Primitive(arrays, loop, **options)


def on_host(arrays: Callable[..., None]) -> Callable[..., None]:
    """An array form from one in plain NumPy, which takes no `Arithmetic` and fills its last argument."""

    def anywhere(arithmetic: Any, *arguments: Any) -> None:
        if isinstance(arguments[-1], np.ndarray):
            arrays(*arguments)
        else:
            hosted = [arithmetic.to_host(given) if hasattr(given, "ndim") else given for given in arguments]
            arrays(*hosted)
            arguments[-1][...] = arithmetic.to_device(hosted[-1])

    return anywhere


def serial(loop: Callable[..., None]) -> Primitive:
    """For one block of a few scalar steps, which fill the last argument: Python runs the loop itself.

    Vectors are then lists, so it takes their `len` and not their shape.
    """

    def on_lists(*arguments: Any) -> None:
        listed = [given.tolist() if getattr(given, "ndim", 2) < 2 else given for given in arguments]
        loop(0, *listed)
        arguments[-1][...] = listed[-1]

    return Primitive(on_host(on_lists), loop)


@frozen
class Kind:
    """The type of a name in a loop. A number has no axes."""

    integer: bool
    axes: int = 0

    @classmethod
    def of(cls, annotation: ast.expr | None) -> "Kind":
        name = ast.unparse(annotation) if annotation else "nothing"
        if name not in KINDS:
            raise TypeError(f"A loop cannot take {name}. Use one of: {', '.join(KINDS)}.")
        return KINDS[name]


INT, FLOAT = Kind(integer=True), Kind(integer=False)
KINDS = {"int": INT, "bool": INT, "float": FLOAT} | {
    f"{name}{axes}": Kind(name == "Ints", axes) for name in ("Floats", "Ints") for axes in range(1, 5)
}


def definition(function: FunctionType) -> ast.FunctionDef:
    lines, first = inspect.getsourcelines(function)
    (tree,) = ast.increment_lineno(ast.parse(dedent("".join(lines))), first - 1).body
    assert isinstance(tree, ast.FunctionDef)
    return tree


def global_value(function: FunctionType, node: ast.expr) -> Any:
    """What a name such as `HALF` or `math.exp` means in `function`. None for a local or a built-in."""
    if isinstance(node, ast.Attribute):
        owner = global_value(function, node.value)
        return getattr(owner, node.attr) if inspect.ismodule(owner) else None
    if isinstance(node, ast.Name) and node.id not in function.__code__.co_varnames:
        return function.__globals__.get(node.id)
    return None


def is_kernel(function: Any) -> bool:
    return getattr(function, "__module__", None) == "oabench_backends.host.kernels"
