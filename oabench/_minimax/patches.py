"""A smooth function L on boxes, as Chebyshev interpolants.

On each box L is within a margin of its interpolant: the error of the samples, plus a multiple of the last two
coefficients along each axis.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from attrs import frozen
from numpy.polynomial.chebyshev import chebvander

from oabench._minimax.region import Region
from oabench_backends.numerics.types import Flags, Floats

Criterion: TypeAlias = Callable[[Floats, Floats, float], tuple[Floats, float]]
"""L at arrays of α and β, to a tolerance, and its error. An infinite tolerance asks for a cheap scan."""

DEGREES = 8, 4  # low along β, where each node may cost a pass of its own
NOISE_GAIN = sum(DEGREES)  # from noise in the samples to a margin: a tolerance must allow for it
SAMPLES = 129, 17  # of an interpolant
GAIN = 100  # in the accuracy of an interpolant, that one round can bring
STAGE = 20  # in the tolerance, which makes a pass on the full state several times as long
MOST_PARTS = 8, 3  # that one round cuts a box into, along each axis
SLIGHT = 1e-3  # of the maximum: beyond such an end the regret falls like a Gaussian tail


class Patches:
    """L on some boxes. Arrays run over boxes, then over v, then over u."""

    def __init__(self, criterion: Criterion, region: Region, boxes: Floats, tolerance: float) -> None:
        self.region, self.boxes, self.tolerance = region, boxes, tolerance
        low, high = boxes.transpose(1, 0, 2)
        self.rows = np.arange(len(boxes))
        flat = (low[:, 1] == high[:, 1]).all()
        across = _axis(DEGREES[0], SAMPLES[0])
        down = _axis(0, 3) if flat else _axis(DEGREES[1], SAMPLES[1])
        nodes = np.stack(np.broadcast_arrays(across.nodes, down.nodes[:, None]), axis=-1)
        self.places = low[:, None, None] * (1 - nodes) + high[:, None, None] * nodes
        # Neighbours share their edges.
        distinct, copies = np.unique(self.places.view(complex), return_inverse=True)
        values, self.error = criterion(*region.points(distinct.view(float).reshape(-1, 2)), tolerance)
        self.values = values[copies].reshape(self.places.shape[:-1])
        self.samples = down.to_samples @ self.values @ across.to_samples.T
        self.ridges, u = _highest(self.samples)
        self.heights, v = _highest(self.ridges)
        self.tops = np.column_stack([u[self.rows, self.ridges.argmax(axis=1)], v])  # from 0 to 1 in each box
        self.truncations = np.column_stack(
            [across.truncation(self.values), down.truncation(self.values.transpose(0, 2, 1))]
        )
        self.margins: Floats = self.error + self.truncations.sum(axis=1)
        self.ceilings = self.heights + self.margins

    def die_out(self) -> bool:
        return bool(self.values[np.abs(self.places[..., 0]) == 1].max() <= SLIGHT * self.values.max())

    def accurate(self, needed: float) -> Flags:
        """Whether the interpolant is as good as is `needed`, or as samples to that tolerance allow."""
        if self.tolerance > needed:
            return self.margins <= 1.5 * needed
        result: Flags = self.truncations.max(axis=1) <= max(needed / 4, self.error)
        return result

    def peaks(self, chosen: Flags, axes: int = 2) -> Floats:
        """Rows of u, v and height, for the tops that do not just lean on a neighbour along so many axes."""
        low, high = self.boxes.transpose(1, 0, 2)
        least, most = self.region.box
        leaning = ((self.tops == 0) & (low > least)) | ((self.tops == 1) & (high < most))
        is_peak = ~(leaning & (low < high))[:, :axes].any(axis=1) | (self.heights == self.heights.max())
        rows = np.column_stack([low + self.tops * (high - low), self.heights])
        return rows.compress(chosen & is_peak, axis=0)

    @cached_property
    def slopes(self) -> Floats:
        """1 where the ridge surely rises with β all the way, −1 where it surely falls, and otherwise 0."""
        rises = np.diff(self.ridges) * (self.ridges.shape[1] - 1)
        # A peak may hide between an edge and the next sample, so the slopes at the edges count too.
        rises = np.hstack([rises, 1.5 * rises[:, [0, -1]] - 0.5 * rises[:, [1, -2]]])
        # A scan's error is a generous guess, and what matters of it shows in the last coefficients.
        error = 2 * self.truncations.sum(axis=1) + self.error * math.isfinite(self.tolerance)
        result: Floats = 1.0 * (rises.min(axis=1) > error) - (rises.max(axis=1) < -error)
        return result

    def rise_to_a_neighbour(self) -> Flags:
        """Whether a box is highest on an edge that it shares with one at the next variances."""
        slopes, (least, most) = self.slopes, self.region.box[:, 1]
        inward = np.where(slopes > 0, self.boxes[:, 1, 1] < most, self.boxes[:, 0, 1] > least)
        result: Flags = (slopes != 0) & inward & (self.heights < self.heights.max())
        return result

    @property
    def next_at_least(self) -> float:
        """The tolerance of the next stage, where accuracy is dear."""
        return self.tolerance / STAGE if math.isfinite(self.tolerance) else self.error / GAIN

    def next_tolerances(self, level: float, needed: float) -> Floats:
        """For each box: about enough to show it below `level`, and no finer than an interpolant can use."""
        roughness = self.truncations[:, 1] * (self.slopes == 0)
        tolerances: Floats = np.maximum(np.maximum((level - self.heights) / 3, roughness / GAIN), needed)
        # While a scan is better than its interpolant, another will do.
        tolerances[(self.truncations.sum(axis=1) > self.error) & math.isinf(self.tolerance)] = math.inf
        return tolerances

    def refined(self, i: int, floor: float, tolerance: float) -> Floats:
        """Smaller boxes that hold all that may exceed `floor` in the box `i`, and that suit a `tolerance`."""
        level = min(floor - self.margins[i], self.ridges[i].max())
        samples, slope = self.samples[i], self.slopes[i]
        first, last = _span(self.ridges[i] >= level)
        if slope:
            first = last = last if slope > 0 else first
        # A slanting ridge may peak between two rows, so each row's top counts.
        rows = samples[first : last + 1]
        across = _span((rows >= np.minimum(level, rows.max(axis=1, keepdims=True))).any(axis=0))
        part = np.column_stack([across, (first, last)]) / (np.array(samples.shape[::-1]) - 1)
        # A truncation falls at least as the cube of the length, unless a cliff hides in the box.
        excess = 4 * self.truncations[i] / min(tolerance, self.margins[i])
        counts = np.ceil((part[1] - part[0]) * np.cbrt(excess)).clip(1, MOST_PARTS)
        shares = [np.linspace(start, end, int(n) + 1) for start, end, n in zip(*part, counts, strict=True)]
        u, v = (
            low * (1 - own) + high * own for (low, high), own in zip(self.boxes[i].T, shares, strict=True)
        )
        return np.array([[[a, c], [b, d]] for a, b in pairwise(u) for c, d in pairwise(v)])


@frozen(eq=False)
class Axis:
    """Chebyshev nodes on [0, 1], and matrices that act on values there."""

    nodes: Floats
    to_samples: Floats
    to_errors: Floats

    def truncation(self, values: Floats) -> Floats:
        result: Floats = np.abs(values @ self.to_errors.T).sum(axis=2).max(axis=1)
        return result


@cache
def _axis(degree: int, samples: int) -> Axis:
    nodes = np.sin(np.linspace(-1, 1, degree + 1) * math.pi / 2)
    to_coefficients = np.linalg.inv(chebvander(nodes, degree))
    to_samples = chebvander(np.linspace(-1, 1, samples), degree) @ to_coefficients
    # A parabola through three samples misses by up to a sixteenth of their third difference.
    to_miss = np.diff(to_samples, 3, axis=0)[samples // 2 : samples // 2 + 1] / 16
    # Even across a jump, an interpolant is off by only about its degree times its last coefficients.
    return Axis((nodes + 1) / 2, to_samples, np.vstack([degree * to_coefficients[-2:], 2 * to_miss]))


def _highest(samples: Floats) -> tuple[Floats, Floats]:
    """The maximum along the last axis and its place from 0 to 1, by a parabola through three samples."""
    count = samples.shape[-1]
    middle = np.clip(samples.argmax(axis=-1), 1, count - 2)
    at = middle + count * np.arange(middle.size).reshape(middle.shape)
    before = samples.take(at - 1)
    centre = samples.take(at)
    after = samples.take(at + 1)
    slope = (after - before) / 2
    curvature = after + before - 2 * centre
    move = np.sign(slope)
    np.divide(slope, -curvature, out=move, where=np.abs(slope) < -curvature)
    return centre + move * (slope + curvature * move / 2), (middle + move) / (count - 1)


def _span(contending: Flags) -> tuple[int, int]:
    """From the sample before the first that contends to the one after the last."""
    (where,) = contending.nonzero()
    return max(int(where[0]) - 1, 0), min(int(where[-1]) + 1, len(contending) - 1)
