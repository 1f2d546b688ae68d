"""The line under a normal or a flat prior. Each loss is linear in the state."""

from collections.abc import Sequence

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.priors import deepest_without_drift, like_lines
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats1, Floats3, Floats4, Ints3, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.model.priors import Gaussian
from oabench_backends.numerics.types import Array, Floats


class NormalWalk:
    """The walk is the posterior mean. All actions lose g₁ on as many items, so g₁ is taken from both losses.

    That leaves 0 and minus the mean. With no prior, it is flat. There is then no start to speak of, and only
    the boundaries mean anything.
    """

    size, loss, good = 1.0, 1.0, 0

    def __init__(
        self, arithmetic: Arithmetic, t: Floats, resolution: Resolution, prior: Gaussian | None
    ) -> None:
        self.arithmetic = arithmetic
        self.slopes = arithmetic.empty(0)
        self._reach = resolution.reach
        self.centres, self.log_units, self.densities = np.zeros((3, len(t)))
        self._precisions, self._origin, self.gain = np.maximum(t, t[1:2]), 0.0, 0.0
        if prior:
            from oabench_backends.host.special_kernels import normal_gain

            mean, sd = float(prior.mean), float(prior.sd)
            self.centres[0] = mean
            self.gain = float(normal_gain(mean, sd))
            self.size = abs(mean) + sd
            self._precisions = kernels.posterior_kappa(sd**-2, t)
            self._origin = kernels.prior_income(mean, sd**-2)
            spreads = kernels.mean_step_sd(sd**-2, t[1:])
            self.densities[1:] = np.exp(-(np.minimum(abs(mean) / spreads, 1e100) ** 2) / 2) / spreads
        self.shift, self._centres = self.gain, arithmetic.to_device(self.centres)
        self._travel = kernels.mean_step_sd(self._precisions, t.max() - t)

    def sds(self, gained: Floats) -> Floats:
        result: Floats = kernels.mean_step_sd(self._precisions[: gained.shape[-1]], gained)
        return result

    def scores(self, lines: slice, u: Floats) -> Floats:
        return u * self._precisions[lines] - self._origin

    def deepest(self, side: int, odds: Floats) -> Floats:
        return deepest_without_drift(odds, self._travel)

    def farthest(self, side: int, deepest: Floats | float) -> Floats:
        # No later threshold lies more standard deviations out, and these shrink with time.
        result: Floats = (self._reach + np.max(deepest / np.maximum(self._travel, 1e-300))) * self._travel
        return result

    def logs(self, weights: Floats) -> Array:
        return self.arithmetic.empty(len(weights), 0)

    def tabulate(self, first: int, weights: Array, nodes: Sequence[Array], out: Array) -> None:
        self.arithmetic.run(draw_lines, out.shape[0], first, self._centres, weights, *nodes, out)


def _draw_lines(
    arithmetic: Arithmetic,
    first: int,
    centres: Array,
    weights: Array,
    starts: Array,
    spacings: Array,
    sizes: Array,
    out: Array,
) -> None:
    for rows, lines, width in like_lines(arithmetic, first, sizes, out, 1):
        u = starts[lines, 1, :, None] + spacings[lines, None, None] * arithmetic.arange(width)
        losses = arithmetic.kernels.relative_loss(centres[lines, None, None] + u, weights[lines, 1, :, None])
        out[rows, 0, :, :width], out[rows, 1, :, :width] = 0.0, losses


@primitive(_draw_lines)
def draw_lines(
    row: int,
    first: int,
    centres: Floats1,
    weights: Floats3,
    starts: Floats3,
    spacings: Floats1,
    sizes: Ints3,
    out: Floats4,
) -> None:
    """As for `sum_atoms`."""
    line = first + row
    for part in range(2):
        weight = weights[line, 1, part]
        start = centres[line] + starts[line, 1, part]
        spacing = spacings[line]
        for i in lanes(0, sizes[line, 0, part]):
            out[row, 0, part, i] = 0.0
        for i in lanes(0, sizes[line, 1, part]):
            out[row, 1, part, i] = kernels.relative_loss(start + spacing * i, weight)
