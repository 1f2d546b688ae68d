"""The line under a prior of atoms. Each loss is a sum of exponentials in the state."""

import math
from collections.abc import Sequence

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.crossing import break_even
from oabench_backends.arrays.fast.line.priors import deepest_without_drift, like_lines
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.arrays.primitives import (
    Floats1,
    Floats2,
    Floats3,
    Floats4,
    Ints3,
    lanes,
    primitive,
    scratch,
)
from oabench_backends.host import kernels
from oabench_backends.model.priors import Points
from oabench_backends.numerics.types import Array, Floats

LARGEST_EXPONENT = 300.0  # a loss so far above its value at u = 0 only says which action is the worse
LEAST_EXPONENT = -500.0  # NumPy takes four times as long over one that underflows
RUN, STEEPEST_RUN = 32, 100.0  # the most nodes in a run, and the most that an exponent changes along it


class AtomWalk:
    """The walk is x/√β at α = 0. Values are relative to its density, so they are at most min(g₁, g₂)."""

    shift = 0.0

    def __init__(self, arithmetic: Arithmetic, t: Floats, resolution: Resolution, prior: Points) -> None:
        atoms = [
            (float(a), float(b), float(w))
            for a, b, w in zip(prior.alpha, prior.beta, prior.weight, strict=True)
        ]
        alpha, beta, weight = np.array(sorted((atom for atom in atoms if atom[0] * atom[2]), reverse=True)).T
        check_memory(3.0 * len(t) * len(alpha))
        self.arithmetic, self._resolution = arithmetic, resolution
        self._sd = math.sqrt(beta[0])
        good = self.good = int(np.count_nonzero(alpha > 0))
        stakes = kernels.stop_loss(alpha, weight) + kernels.batch_loss(alpha, weight)
        slopes = self._slopes = alpha / self._sd
        self.slopes = arithmetic.to_device(slopes)
        self.size = self.loss = float(stakes.sum())
        self.gain = float(stakes[:good].sum())

        logs = np.log(stakes) + kernels.log_tilt(0.0, t[:, None], slopes, 1.0)
        centres = arithmetic.empty(len(t))
        arithmetic.run(break_even, len(t), arithmetic.to_device(logs), self.slopes, good, centres)
        self.centres = arithmetic.to_host(centres)
        self.centres[0] = 0
        logs += self.centres[:, None] * slopes
        # Each side has its own sum as its unit, since rounding may keep the two far apart.
        units = np.logaddexp.reduceat(logs, [0, good], axis=1)
        units[0] = math.log(self.loss)
        self.log_units, self._bad = units[:, 0], (slopes < 0).astype(int)
        self._logs = logs - units[:, self._bad]
        self._device_logs = arithmetic.to_device(self._logs)

        self._order = t.argsort(kind="stable")
        self._left = t.max() - t
        self._root_t = np.sqrt(t)
        root_t = np.append(1, self._root_t[1:])
        self.densities = (
            np.exp(self.log_units - (np.minimum(np.abs(self.centres), 1e100) / root_t) ** 2 / 2) / root_t
        )

    def sds(self, gained: Floats) -> Floats:
        return np.sqrt(gained)

    def scores(self, lines: slice, u: Floats) -> Floats:
        return (self.centres[lines] + u) * self._sd

    def _sides(self, side: int) -> tuple[slice, float, float]:
        """The atoms that prevail on a side, and the least and the most that the others fall there."""
        slopes, good = self._slopes, self.good
        if side > 0:
            return slice(good), -slopes[good], -slopes[-1]
        return slice(good, None), slopes[good - 1], slopes[0]

    def _most(self, values: Floats, direction: int) -> Floats:
        """On each line, the largest up to its time, or with the direction −1 from then on."""
        order, most = self._order[::direction], np.empty(len(values))
        most[order] = np.maximum.accumulate(values[order])
        return most

    def deepest(self, side: int, odds: Floats) -> Floats:
        own, gentlest, steepest = self._sides(side)
        centres = side * self.centres
        logs, slopes = self._logs[:, own], np.abs(self._slopes[own])
        # A steep atom that is light at u = 0 may outweigh the odds long before the tangent of the sum does.
        by_one = ((np.log(odds)[:, None] - logs) / (gentlest + slopes)).min(axis=1)
        outweighed = np.minimum(by_one, np.log(odds) / (gentlest + np.exp(logs) @ slopes))
        drift = self._most(centres, -1) - centres + steepest * self._left
        result: Floats = np.minimum(outweighed, drift + deepest_without_drift(odds, np.sqrt(self._left)))
        return result

    def farthest(self, side: int, deepest: Floats | float) -> Floats:
        """The tightest of several bounds."""
        _, gentlest, steepest = self._sides(side)
        centres = side * self.centres
        reach, root_t = self._resolution.reach, self._root_t
        travel = np.sqrt(self._left)
        past, to_come = self._most(centres + deepest, 1), self._most(centres + deepest, -1)
        unreached = past + reach * root_t
        no_return = to_come + steepest * self._left + reach * travel
        no_round_trip = to_come[0] + reach * root_t * travel / (travel[0] or 1)
        died_out = deepest - math.log(self._resolution.tail) / gentlest
        unvisited = np.minimum(np.minimum(unreached, no_return), no_round_trip) - centres
        result: Floats = np.minimum(unvisited, died_out)
        return result

    def logs(self, weights: Floats) -> Array:
        return self.arithmetic.to_device(self._logs + np.log(weights)[:, self._bad])

    def tabulate(self, first: int, weights: Array, nodes: Sequence[Array], out: Array) -> None:
        atoms = self._device_logs, self.slopes, self.good
        self.arithmetic.run(sum_atoms, out.shape[0], first, *atoms, weights, *nodes, out)


def _sum_atoms(
    arithmetic: Arithmetic,
    first: int,
    logs: Array,
    slopes: Array,
    good: int,
    weights: Array,
    starts: Array,
    spacings: Array,
    sizes: Array,
    out: Array,
) -> None:
    xp, sides = arithmetic.xp, [slice(0, good), slice(good, slopes.shape[0])]
    for rows, lines, width in like_lines(arithmetic, first, sizes, out, slopes.shape[0]):
        u = starts[lines, :, :, None] + spacings[lines, None, None, None] * arithmetic.arange(width)
        for g, atoms in enumerate(sides):
            exponents = logs[lines, atoms, None, None] + slopes[atoms, None, None] * u[:, None, g, :, :]
            terms = xp.exp(xp.minimum(xp.maximum(exponents, LEAST_EXPONENT), LARGEST_EXPONENT))
            sums = xp.sum(terms, axis=1) if terms.shape[1] > 1 else terms[:, 0, ...]
            out[rows, g, :, :width] = sums * weights[lines, g, :, None]


@primitive(_sum_atoms)
def sum_atoms(
    row: int,
    first: int,
    logs: Floats2,
    slopes: Floats1,
    good: int,
    weights: Floats3,
    starts: Floats3,
    spacings: Floats1,
    sizes: Ints3,
    out: Floats4,
) -> None:
    """It may leave the nodes beyond `sizes` unset. An atom's runs of nodes are multiples of each other."""
    line = first + row
    rises = scratch(RUN)
    for g in range(2):
        for part in range(2):
            sums, start, spacing = out[row, g, part], starts[line, g, part], spacings[line]
            size, weight = sizes[line, g, part], weights[line, g, part]
            for i in lanes(0, size):
                sums[i] = 0.0
            for atom in range(good if g else 0, slopes.shape[0] if g else good):
                log, slope = logs[line, atom], slopes[atom]
                run = min(int(STEEPEST_RUN / max(abs(slope * spacing), STEEPEST_RUN / RUN)) + 1, RUN)
                for i in lanes(0, run):
                    rises[i] = weight * math.exp(slope * spacing * i)
                head = 0
                while head < size:
                    exponent = min(log + slope * (start + spacing * head), LARGEST_EXPONENT + STEEPEST_RUN)
                    level, most = math.exp(exponent), weight * math.exp(LARGEST_EXPONENT)
                    for i in lanes(0, min(run, size - head)):
                        sums[head + i] += min(level * rises[i], most)
                    head += run
