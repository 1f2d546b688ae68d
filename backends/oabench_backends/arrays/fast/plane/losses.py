"""g₁ and g₂ on bands: sums of the atoms' Gaussian bumps, each weighed by the likelihood of its variance."""

import math

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.bands import Bands, Layout
from oabench_backends.arrays.fast.plane.blocks import blocks
from oabench_backends.arrays.fast.plane.reference import FAINTEST
from oabench_backends.arrays.primitives import Floats2, Floats4, Ints1, lanes, on_host, primitive
from oabench_backends.host import kernels
from oabench_backends.numerics.types import Array, Floats, Indices

ALPHA, BETA, STAKE = range(3)
TIME, LOW, SPACING = range(3)


class Losses:
    def __init__(self, arithmetic: Arithmetic, layout: Layout) -> None:
        mixture, send = layout.mixture, arithmetic.to_device
        self.arithmetic, self.count, self.elapsed = arithmetic, len(mixture.variances), layout.elapsed
        line = mixture.group + self.count * (mixture.alpha < 0)
        order = line.argsort(kind="stable")
        self._atoms = send(np.array([mixture.alpha, mixture.beta, mixture.stakes])[:, order].copy())
        self._starts = send(line[order].searchsorted(np.arange(2 * self.count + 1)).astype(np.int64))
        states = layout.mesh.rows.s, layout.dofs, layout.log_likelihood
        self.ratios = layout.reference.likelihood_ratios(arithmetic, mixture.variances, *states)

    def blocks(self, sizes: Indices, heights: Indices | int = 0) -> list[range]:
        """Of bands, for their `bumps`; or, with their `heights`, for the losses `on` them."""
        return blocks(2 * heights + np.full(len(sizes), self._atoms.shape[1]), sizes, self.arithmetic.block)

    def bumps(self, bands: Bands, block: range) -> Array:
        """By band, loss, variance and node. Each band is padded to the largest."""
        arithmetic, own = self.arithmetic, slice(block.start, block.stop)
        lattices = arithmetic.to_device(
            np.array([self.elapsed[bands.stage[own]], bands.low[own], bands.spacing[own]])
        )
        bumps = arithmetic.empty(len(block), 2, self.count, max(bands.size[own].tolist()))
        arithmetic.run(sum_bumps, len(block) * 2 * self.count, lattices, self._atoms, self._starts, bumps)
        return bumps

    def on(self, bands: Bands, block: range) -> Array:
        """Likewise, by band, loss, row and node."""
        xp, top, bottom = self.arithmetic.xp, bands.top[block, None], bands.bottom[block, None]
        rows = np.minimum(top + np.arange((bottom - top).max()), bottom - 1)
        ratios = xp.take(self.ratios, self.arithmetic.to_device(rows.ravel()), axis=0)
        return xp.reshape(ratios, (len(block), 1, -1, self.count)) @ self.bumps(bands, block)


@on_host
def _sum_arrays(lattices: Floats, atoms: Floats, starts: Indices, out: Floats) -> None:
    (t, low, spacing), (alpha, beta, stakes) = lattices[..., None, None], atoms[..., None]
    means = low + spacing * np.arange(out.shape[3])
    logs = kernels.log_normal_step(means - alpha, 1 / t, beta)
    bumps = np.exp(np.maximum(logs, FAINTEST, out=logs), out=logs)
    filled = starts[:-1] < starts[1:]
    bumps *= stakes
    out[...] = 0.0
    out.reshape(len(out), len(filled), -1)[:, filled] = np.add.reduceat(bumps, starts[:-1][filled], axis=1)


@primitive(_sum_arrays)
def sum_bumps(block: int, lattices: Floats2, atoms: Floats2, starts: Ints1, out: Floats4) -> None:
    """For each lattice, g₁ and g₂ with a line for each variance."""
    band, line = block // (2 * out.shape[2]), block % (2 * out.shape[2])
    t, low, spacing = lattices[TIME, band], lattices[LOW, band], lattices[SPACING, band]
    sums = out[band, line // out.shape[2], line % out.shape[2]]
    for i in lanes(0, len(sums)):
        sums[i] = 0.0
    for atom in range(starts[line], starts[line + 1]):
        alpha, beta, stake = atoms[ALPHA, atom], atoms[BETA, atom], atoms[STAKE, atom]
        for i in lanes(0, len(sums)):
            log = kernels.log_normal_step(low + spacing * i - alpha, 1 / t, beta)
            sums[i] += stake * math.exp(max(log, FAINTEST))
