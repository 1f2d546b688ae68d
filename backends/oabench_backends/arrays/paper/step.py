"""The double integral in (22), ∬ r(x + y, s + u + δ)·h(s, u, δ) dy du, as sums on a grid; and its transpose.

With σ = s + δ, h(s, u, δ) is h(σ, u, 0) times a factor free of u, so the sum over u is one matrix along s.
And δ depends on x and x′ = x + y only through the offset of x from x′·t/(t + ε), so the sum over y is a
convolution. Between nodes, values are linear. Arrays run along s first, then x.
"""

import math

import numpy as np
from scipy import special

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.paper.convolution import convolve, weigh_offsets
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.host.special_kernels import log_constant
from oabench_backends.model.grid import Grid
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Array, Floats

REACH = 7.0  # standard deviations of the offset


class Nodes:
    """x = 0, ±x_step, …, and s = s_step/2, 3·s_step/2, …, on the host and on the device."""

    def __init__(
        self, arithmetic: Arithmetic, grid: Grid, counts: tuple[int, int], end_correction: bool
    ) -> None:
        self.arithmetic, self.grid, self.end_correction = arithmetic, grid, end_correction
        self.across, self.along = counts
        self.host_x: Floats = grid.x_step * (np.arange(self.across, dtype=float) - self.across // 2)
        self.host_s: Floats = grid.s_step * (np.arange(self.along, dtype=float) + 0.5)
        self.x, self.s = arithmetic.to_device(self.host_x), arithmetic.to_device(self.host_s)

    def first_weight(self, packets: int) -> float:
        """That of the first node in s against the rest, for an integrand that starts as s^((packets − 3)/2).

        The paper's is 1. With few packets the error of that hardly shrinks with the step, so the finer
        grid, whose job is to reveal it, takes off its leading term (Navot's extension of Euler–Maclaurin).
        """
        power = (packets - 3) / 2
        return float(1 - (1 - 2**power) * special.zeta(-power)) if self.end_correction and power < 2 else 1.0


class Step:
    """From stage k ≥ 1 to the next. Values are r times the constant that makes the likelihood a density."""

    def __init__(self, nodes: Nodes, schedule: Schedule, k: int, largest_variance: float) -> None:
        self.arithmetic, grid, along, across = nodes.arithmetic, nodes.grid, nodes.along, nodes.across
        run, empty = self.arithmetic.run, self.arithmetic.empty
        t, share, n, packets = schedule.elapsed[k], schedule.share[k], schedule.used[k], schedule.packets[k]
        constant = log_constant(share, packets) + log_constant(t, n) - log_constant(t + share, n + packets)
        log_half_cell = float(constant) + math.log(grid.x_step * grid.s_step / 2)
        self.over_u, self.shrink = empty(along, along), empty(across, across)
        counts = float(n), float(packets)
        run(sum_over_u, along, nodes.s, *counts, log_half_cell, nodes.first_weight(packets), self.over_u)
        run(share_nodes, across, t / (t + share), self.shrink)

        # δ at an offset of i nodes is i² times that at one.
        delta = kernels.deviation_step(grid.x_step, t, -grid.x_step, share)
        largest = min(REACH**2 * largest_variance, (along - 1) * grid.s_step)
        offsets = min(math.floor(math.sqrt(largest / delta)) + 1, across)
        shifts, fractions = np.divmod(np.arange(offsets) ** 2 * (delta / grid.s_step), 1)
        self.shifts = self.arithmetic.to_device(np.array([shifts, fractions]))
        self.weights = empty(2, offsets, along)
        run(weigh_offsets, offsets, nodes.s, *counts, grid.s_step, self.shifts, self.weights)

    def pull(self, values: Array) -> Array:
        return self._convolved(self.over_u @ values @ self.shrink, transposed=False)

    def push(self, mass: Array) -> Array:
        return self.over_u.T @ self._convolved(mass, transposed=True) @ self.shrink.T

    def _convolved(self, values: Array, transposed: bool) -> Array:
        out = self.arithmetic.empty(*values.shape)
        self.arithmetic.run(convolve, out.shape[0], int(transposed), self.shifts, self.weights, values, out)
        return out


def _sum_over_u(
    arithmetic: Arithmetic, s: Array, n: float, packets: float, log_weight: float, first: float, out: Array
) -> None:
    xp, size = arithmetic.xp, s.shape[0]
    terms = xp.exp(arithmetic.kernels.log_kernel(s[:, None], s, 0.0, n, packets) + log_weight)
    terms[:, 0] *= first
    # Reading the rows back with one entry fewer moves each a step further right than the one before.
    flat = xp.reshape(xp.concat([terms, xp.zeros_like(terms)], axis=1), (-1,))
    below = xp.reshape(flat[: size * (2 * size - 1)], (size, 2 * size - 1))[:, :size]
    out[...] = below
    out[:, 1:] += below[:, : size - 1]


def _term(
    s: Floats1, row: int, node: int, n: float, packets: float, log_weight: float, first: float
) -> float:
    term = math.exp(kernels.log_kernel(s[row], s[max(node, 0)], 0.0, n, packets) + log_weight)
    return term if node > 0 else first * term if node == 0 else 0.0


@primitive(_sum_over_u)
def sum_over_u(
    row: int, s: Floats1, n: float, packets: float, log_weight: float, first: float, out: Floats2
) -> None:
    """h(σ, u, 0)·dy·du, as a matrix from s′ to σ. Each σ + u lies midway between two nodes."""
    for i in lanes(0, len(s)):
        below = _term(s, row, i - row, n, packets, log_weight, first)
        out[row, i] = below + _term(s, row, i - row - 1, n, packets, log_weight, first)


def _share_nodes(arithmetic: Arithmetic, factor: float, out: Array) -> None:
    xp = arithmetic.xp
    places = arithmetic.arange(out.shape[0]) - out.shape[0] // 2
    out[...] = xp.maximum(1 - xp.abs(factor * places[:, None] - places), 0.0)


@primitive(_share_nodes)
def share_nodes(row: int, factor: float, out: Floats2) -> None:
    """Shares each x′ between the two nodes around `factor`·x′."""
    middle = out.shape[0] // 2
    for i in lanes(0, out.shape[1]):
        out[row, i] = max(1 - abs(factor * (row - middle) - (i - middle)), 0.0)
