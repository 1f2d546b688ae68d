"""What the array quadratures need from an array library."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from oabench_backends.arrays.primitives import Primitive
from oabench_backends.numerics.types import Array, Floats

WIDEST_TILE = 512  # a few rows of it stay in a CPU's nearest cache

# Freeing one large array teaches glibc to keep so much memory. Otherwise each stage's arrays are mapped
# afresh, which takes a sixth of a small solve. Its pages are never touched.
np.empty(2**21)


@frozen
class Arithmetic:
    xp: Any  # an array API namespace
    device: Any
    kernels: Any  # the emitted kernels, for arrays on that device
    to_device: Callable[[Any], Array]  # from a NumPy array, keeping its dtype
    to_host: Callable[[Array], Floats]
    correlate: Callable[[Array, Array], Array]  # of two vectors, where they overlap fully
    block: int = 2**14  # how many numbers to work on at a time
    loops: Mapping[Primitive, Callable[..., None]] | None = None  # compiled; each takes a range of blocks
    # Is told before each pass how many seconds it would take on NumPy, and how many more may follow.
    expect: Callable[[float, float], None] = lambda now, later: None
    tile: int = WIDEST_TILE  # columns in one block of a loop that cuts its rows up
    allocate: Callable[[tuple[int, ...]], Array] | None = None  # floats, if more quickly than `xp.empty`

    def run(self, primitive: Primitive, blocks: int, *arguments: Any) -> None:
        if self.loops is None:
            primitive.arrays(self, *arguments)
        else:
            self.loops[primitive](0, blocks, *arguments)

    def empty(self, *shape: int) -> Array:
        if self.allocate:
            return self.allocate(shape)
        return self.xp.empty(shape, dtype=self.xp.float64, device=self.device)

    def zeros(self, *shape: int) -> Array:
        return self.xp.zeros(shape, dtype=self.xp.float64, device=self.device)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, dtype=self.xp.float64, device=self.device)

    def listed(self, array: Array) -> Any:
        return self.to_host(array).tolist()

    def rows(self, records: Sequence[Array], width: int) -> Floats:
        """Brings a pass's records, which are alike in shape, to the host at once."""
        return (self.to_host(self.xp.concat(records)) if records else np.empty(0)).reshape(-1, width)

    def parts(self, end: int, width: int, start: int = 0) -> list[slice]:
        """Of rows so wide, as many at a time as a block holds."""
        rows = max(self.block // width, 1)
        return [slice(first, min(first + rows, end)) for first in range(start, end, rows)]


class Loops(dict[Primitive, Callable[..., None]]):
    """Compiles each primitive when it is first asked for."""

    def __init__(self, compiler: Callable[[Primitive], Callable[..., None]]) -> None:
        self.compiler = compiler

    def __missing__(self, primitive: Primitive) -> Callable[..., None]:
        return self.setdefault(primitive, self.compiler(primitive))
