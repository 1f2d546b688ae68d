"""g₁ and g₂ for each variance, along the mean: sums of the atoms' Gaussian bumps."""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.lattice import Lattice
from oabench_backends.arrays.fast.plane.reference import FAINTEST
from oabench_backends.arrays.primitives import Floats2, Floats3, Ints1, lanes, on_host, primitive
from oabench_backends.host import kernels
from oabench_backends.model.mixture import Mixture
from oabench_backends.numerics.types import Array, Floats, Indices

ALPHA, BETA, STAKE = range(3)


class Bumps:
    def __init__(self, arithmetic: Arithmetic, mixture: Mixture) -> None:
        self.arithmetic, self.count = arithmetic, len(mixture.variances)
        line = mixture.group + self.count * (mixture.alpha < 0)
        order = line.argsort(kind="stable")
        self._atoms = arithmetic.to_device(
            np.array([mixture.alpha, mixture.beta, mixture.stakes])[:, order].copy()
        )
        self._starts = arithmetic.to_device(
            line[order].searchsorted(np.arange(2 * self.count + 1)).astype(np.int64)
        )

    def at(self, t: float, lattice: Lattice) -> Array:
        """g₁ and g₂, each with a line for each variance."""
        spacing, first, size = lattice
        out = self.arithmetic.empty(2, self.count, size)
        self.arithmetic.run(
            sum_bumps, 2 * self.count, t, first * spacing, spacing, self._atoms, self._starts, out
        )
        return out


@on_host
def _sum_arrays(t: float, low: float, spacing: float, atoms: Floats, starts: Indices, out: Floats) -> None:
    alpha, beta, stakes = atoms[..., None]
    means = low + spacing * np.arange(out.shape[2])
    logs = kernels.log_normal_step(means - alpha, 1 / t, beta)
    bumps = np.exp(np.maximum(logs, FAINTEST, out=logs), out=logs)
    filled = starts[:-1] < starts[1:]
    bumps *= stakes
    out[...] = 0.0
    out.reshape(len(filled), -1)[filled] = np.add.reduceat(bumps, starts[:-1][filled])


@primitive(_sum_arrays)
def sum_bumps(
    line: int, t: float, low: float, spacing: float, atoms: Floats2, starts: Ints1, out: Floats3
) -> None:
    sums = out[line // out.shape[1], line % out.shape[1]]
    for i in lanes(0, out.shape[2]):
        sums[i] = 0.0
    for atom in range(starts[line], starts[line + 1]):
        alpha, beta, stake = atoms[ALPHA, atom], atoms[BETA, atom], atoms[STAKE, atom]
        for i in lanes(0, out.shape[2]):
            log = kernels.log_normal_step(low + spacing * i - alpha, 1 / t, beta)
            sums[i] += stake * math.exp(max(log, FAINTEST))
