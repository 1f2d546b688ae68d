"""One step of a Gaussian random walk, between evenly spaced nodes: f(x) = ∫ v(y)·φ((y − x)/σ) dy/σ.

The trapezoidal rule gives it to rounding with two nodes for each σ, if v is as smooth as φ. Where v changes
from one smooth function to another, the nodes of a stencil share the two (see `step_polynomials`), and the
error is that of interpolating a Gaussian on the stencil.
"""

import math
from typing import NamedTuple

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive, scratch
from oabench_backends.numerics.types import Array, Floats

STENCIL = 16
HALF = STENCIL // 2
NODES_PER_SD = 2.3
SPACING_RATIO = math.sqrt(2)  # stages of like batches share a spacing, which makes their step a convolution
WHOLE_GAUSSIAN = 8.5  # standard deviations, beyond which only rounding is left
RELAY_NODES_PER_SD = 3.0  # two Gaussians of half the variance meet there
MOST_TAPS = 256


class Nodes(NamedTuple):
    spacing: float
    size: int


def inner_cell(cell: int, size: int) -> int:
    """The nearest one with a whole stencil around it, among `size` nodes."""
    return min(max(cell, HALF - 1), size - HALF - 1)


def share_above(shares: Floats2, node: int, place: float) -> float:
    """The weight of a stencil's node in an integral from `place` in its cell upwards. Others weigh 0 or 1."""
    weight = 0.0
    for power in range(STENCIL if 0 <= node < STENCIL else -1, -1, -1):
        weight = weight * place + shares[power, node]
    return weight if node < STENCIL else 1.0


def shares_above(arithmetic: Arithmetic, shares: Array, first: int, place: float, size: int) -> Array:
    """The same for `size` nodes, where the stencil starts at number `first`."""
    weights = arithmetic.zeros(size)
    weights[first : first + STENCIL] = place ** arithmetic.arange(STENCIL + 1) @ shares
    weights[first + STENCIL :] = 1.0
    return weights


def spacings(sds: Floats, resolution: Resolution) -> Floats:
    """For each stage, one that suits the batches before and after it. Stage 0 has that of stage 1."""
    needed = sds.copy()
    np.minimum(sds[:-1], sds[1:], out=needed[:-1])
    least = needed.min()
    rungs = np.floor(np.log(needed / least) / math.log(SPACING_RATIO))
    found = least / (NODES_PER_SD * resolution.fineness) * SPACING_RATIO**rungs
    return np.concatenate([found[:1], found])


def step(
    arithmetic: Arithmetic,
    values: Array,
    spacing: float,
    starts: Array,
    target: Nodes,
    sd: float,
    reach: float,
) -> Array:
    """f on the `target`, whose first node is at `starts`, for each row of `values`, whose first is at 0."""
    coarse = sd / RELAY_NODES_PER_SD
    if 4 * max(spacing, target.spacing) < coarse and target.size > 1:
        # A long step between two fine lattices is cheaper as two halves, through a coarse one.
        sd /= math.sqrt(2)
        margin = reach * sd
        relay = Nodes(coarse, math.ceil((target.size * target.spacing + 2 * margin) / coarse))
        values = step(arithmetic, values, spacing, starts - margin, relay, sd, reach)
        spacing, starts = coarse, arithmetic.zeros(values.shape[0]) + margin
    out = arithmetic.empty(values.shape[0], target.size)
    arithmetic.run(gaussian_sums, out.shape[0], values, spacing, starts, target.spacing, sd, reach, out)
    return out


def _gaussian_sums(
    arithmetic: Arithmetic,
    values: Array,
    spacing: float,
    starts: Array,
    out_spacing: float,
    sd: float,
    reach: float,
    out: Array,
) -> None:
    for row, start in enumerate(arithmetic.listed(starts)):
        out[row, :] = sum_gaussians(
            arithmetic, values[row, :], out.shape[1], spacing, start, out_spacing, sd, reach
        )


def sum_gaussians(
    arithmetic: Arithmetic,
    values: Array,
    count: int,
    spacing: float,
    start: float,
    out_spacing: float,
    sd: float,
    reach: float,
) -> Array:
    """The array form of one row's step."""
    xp = arithmetic.xp
    radius = math.ceil(reach * sd / spacing)
    ratio = out_spacing / spacing
    rate = -((spacing / sd) ** 2) / 2
    log_weight = math.log(spacing / sd / math.sqrt(2 * math.pi))
    offsets = arithmetic.arange(2 * radius)
    first, place = divmod(start / spacing + (1 - radius), 1)
    padded = _section(arithmetic, values, int(first), math.ceil(count * ratio) + 2 * radius + 1)
    if ratio == 1:
        taps = xp.exp(xp.square(offsets - (place + radius - 1)) * rate + log_weight)
        return arithmetic.correlate(padded[: count + 2 * radius - 1], taps)
    out = arithmetic.empty(count)
    for part in arithmetic.parts(count, 2 * radius):
        places = (place + ratio * arithmetic.arange(count)[part])[:, None]
        nodes = xp.floor(places) + offsets
        near = xp.reshape(xp.take(padded, xp.astype(xp.reshape(nodes, (-1,)), xp.int64)), nodes.shape)
        out[part] = xp.vecdot(xp.exp(xp.square(nodes - (places + radius - 1)) * rate + log_weight), near)
    return out


def _section(arithmetic: Arithmetic, values: Array, first: int, size: int) -> Array:
    """`size` nodes from `first`, with zeros where `values` has none."""
    section = arithmetic.zeros(size)
    low = max(first, 0)
    high = min(first + size, values.shape[0])
    if low < high:
        section[low - first : high - first] = values[low:high]
    return section


@primitive(_gaussian_sums)
def gaussian_sums(
    row: int,
    values: Floats2,
    spacing: float,
    starts: Floats1,
    out_spacing: float,
    sd: float,
    reach: float,
    out: Floats2,
) -> None:
    size, count = values.shape[1], out.shape[1]
    radius = math.ceil(reach * sd / spacing)
    rate = -((spacing / sd) ** 2) / 2
    log_weight = math.log(spacing / sd / math.sqrt(2 * math.pi))
    start = starts[row] / spacing
    if out_spacing == spacing and 2 * radius <= MOST_TAPS:
        first, taps = math.floor(start) + 1 - radius, 2 * radius
        weights = scratch(MOST_TAPS)
        for tap in lanes(0, taps):
            weights[tap] = math.exp((first + tap - start) ** 2 * rate + log_weight)
        for i in lanes(0, count):
            out[row, i] = 0.0
        for tap in range(taps):
            for i in lanes(max(-first - tap, 0), min(size - first - tap, count)):
                out[row, i] += weights[tap] * values[row, first + tap + i]
    else:
        for i in lanes(0, count):
            place, total = start + out_spacing / spacing * i, 0.0
            for node in range(
                max(math.floor(place) + 1 - radius, 0), min(math.floor(place) + 1 + radius, size)
            ):
                total += math.exp((node - place) ** 2 * rate + log_weight) * values[row, node]
            out[row, i] = total
