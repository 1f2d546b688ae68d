"""Numbers to compare between refinements: the risk from a stage on, and its first moments in s.

Under a variance, s has the law β·χ²(n). Differences of such laws in n are that law times Laguerre's
polynomials. Against these, a mesh's errors are about as large as in the risk, but they cancel otherwise. So
all will not agree by chance, as the risk alone can where convergence is slow.
"""

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.bands import Layout
from oabench_backends.arrays.fast.plane.step import Deviations
from oabench_backends.numerics.types import Array, Floats

WATCHED = np.array([1, 2, 4, 8, 16, 32, 128, 512])  # stages. Errors gather in the early ones.
DIFFERENCES = np.array([[1.0, 0, 0, 0], [-1, 1, 0, 0], [1, -2, 1, 0], [-1, 3, -3, 1]])
STEPS_PER_SD = 4  # of the laws. Shorter steps would magnify rounding.


class Moments:
    """Were all batches up to the stage forced. The first is the risk; the rest depend on the reference."""

    def __init__(self, arithmetic: Arithmetic, layout: Layout, risk_only: bool) -> None:
        self.arithmetic, self.layout = arithmetic, layout
        self.count = count = 1 if risk_only else len(DIFFERENCES)
        stages = WATCHED[: WATCHED.searchsorted(len(layout.schedule))]
        orders = np.arange(count)
        dofs = layout.used[stages] - 1
        steps = 2 * np.ceil(np.sqrt(dofs / 2 + 1e-9) / STEPS_PER_SD).astype(np.intp)
        self._stages, self.dofs = stages, dofs[:, None] + steps[:, None] * orders
        squares = np.ones(self.dofs.shape)
        squares[:, 1:] = ((2 * dofs / steps**2)[:, None] + orders[:-1]) / orders[1:]
        self._combinations: Floats = np.sqrt(squares.cumprod(axis=1))[..., None] * DIFFERENCES[:count, :count]
        self.weights: dict[int, list[tuple[slice, Array]]] = {k: [] for k in stages.tolist()}

    def add(self, scale: int, share: float, deviations: Deviations) -> None:
        """The part of a scale, whose `deviations` know the `dofs`."""
        alive = self.layout.stages[scale]
        own, watched = np.nonzero(alive[:, None] == self._stages)
        if not len(own):  # a faint scale may be alive late, or never
            return
        runs = self.layout.runs[scale]
        masses = deviations.masses(self.dofs[watched].ravel(), runs.some(own.repeat(self.count)))
        masses = self.arithmetic.xp.reshape(masses, (len(own), self.count, -1))
        weights = self.arithmetic.to_device(share * self._combinations[watched]) @ masses
        for i, (k, top, bottom) in enumerate(np.array([alive, runs.top, runs.bottom]).T[own].tolist()):
            first = self.layout.of_stage(k)[0][0]
            self.weights[k].append((slice(top - first, bottom - first), weights[i, :, : bottom - top]))

    def of(self, k: int, values: list[Array]) -> Array:
        """`values` are on the bands of stage k."""
        xp, bands = self.arithmetic.xp, self.layout.of_stage(k)
        integrals = xp.concat(
            [xp.sum(own, axis=1) * spacing for own, (_, _, spacing, _, _) in zip(values, bands, strict=True)]
        )
        return sum(weights @ integrals[rows] for rows, weights in self.weights[k])
