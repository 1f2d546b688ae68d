"""max L(α, β) over a region, for a smooth L that is cheap at many points at once.

Branch and bound on `patches`. Boxes tile the region, and one call of L samples them all. A box is dropped
once it cannot hold the maximum. Otherwise it contracts to the part that can, is cut as finely as its accuracy
asks, and is sampled again. Boxes that need little accuracy go first, as what they find may drop the others.
"""

import math
from typing import NamedTuple

import numpy as np
from attrs import frozen

from oabench._minimax.patches import Criterion, Patches
from oabench._minimax.region import Region
from oabench_backends.numerics.types import Flags, Floats

FIRST_SIZE = 0.8, 0.7  # of a box, in widths of a peak
MOST_ROUNDS = 30
MOST_WIDENINGS = 4
SPREAD = 30  # of the tolerances that share a call
RELATIVE_ERROR = 0.03  # of the excess over the least that the maximum can be
DEAR_RELATIVE_ERROR = 0.3


@frozen(eq=False)
class WorstCase:
    """The local maxima that were seen, the highest first. Only the highest is sure to be accurate."""

    alpha: Floats
    beta: Floats
    heights: Floats
    upper: float  # the maximum with its margin; infinite if L does not die out in an unbounded region
    region: Region  # as far as it was searched
    scan: Patches

    def ridges(self) -> Floats:
        """Lines of α, β and height, for the first scan's maxima along α. The highest come first."""
        return _by_height(self.region, self.scan.peaks(np.ones(len(self.scan.boxes), bool), axes=1))


class _Pending(NamedTuple):
    patches: Patches
    is_open: Flags  # which of its boxes are neither settled nor refined


def worst_case(
    criterion: Criterion,
    region: Region,
    tolerance: float,
    bracket: tuple[float, float] | None = None,
    first_size: tuple[float, float] = FIRST_SIZE,
    is_dear: bool = False,
) -> WorstCase:
    """The maximum, to `tolerance`. It is known not to lie below a `bracket`, and of no use above it.

    If accuracy `is_dear`, it is gained by stages, as each may show that the next is not needed.
    """
    patches = _first_scan(criterion, region, first_size)
    region, scan = patches.region, patches
    upper = math.inf if region.unbounded and not patches.die_out() else -math.inf
    relative = DEAR_RELATIVE_ERROR if is_dear else RELATIVE_ERROR
    floor, pending, peaks = -math.inf, [], []
    for rounds_left in reversed(range(MOST_ROUNDS)):
        floor = max(floor, float((patches.heights - patches.margins).max()))
        level, needed = floor, tolerance
        if bracket:
            level = max(floor, bracket[0])
            needed = max(tolerance, relative * (floor - bracket[0]), (floor - bracket[1]) / 2)
        pending.append(_Pending(patches, np.ones(len(patches.boxes), bool)))
        for own, is_open in pending:
            done = is_open & ((own.ceilings <= level) | own.accurate(needed) | (not rounds_left))
            upper = max(upper, float(own.ceilings[done].max(initial=-math.inf)))
            peaks.append(own.peaks(done))
            is_open &= ~(done | own.rise_to_a_neighbour())
        if not (pending := [own for own in pending if own.is_open.any()]):
            break
        if bracket and is_dear:  # a peak that is only suspected is checked before any box is made accurate
            highest = max(own.heights[is_open].max() for own, is_open in pending)
            needed = max(needed, relative * (highest - bracket[0]) / 2)
        patches = Patches(criterion, region, *_take_roughest(pending, floor, level, needed, is_dear))
    alpha, beta, heights = _by_height(region, np.concatenate(peaks))
    return WorstCase(alpha, beta, heights, upper, region, scan)


def _by_height(region: Region, peaks: Floats) -> Floats:
    peaks = peaks[np.argsort(-peaks[:, 2])]
    return np.array([*region.points(peaks[:, :2]), peaks[:, 2]])


def _first_scan(criterion: Criterion, region: Region, size: tuple[float, float]) -> Patches:
    patches = Patches(criterion, region, region.cover(size), math.inf)
    for _ in range(MOST_WIDENINGS):
        if not region.unbounded or patches.die_out():
            break
        region = region.widened()
        patches = Patches(criterion, region, region.cover(size), math.inf)
    return patches


def _take_roughest(
    pending: list[_Pending], floor: float, level: float, needed: float, is_dear: bool
) -> tuple[Floats, float]:
    """The parts of the open boxes that need the least accuracy, and the tolerance that serves them all."""
    wanted = [
        np.maximum(own.next_tolerances(level, needed), own.next_at_least * is_dear) for own, _ in pending
    ]
    loosest = max(own[is_open].max() for own, (_, is_open) in zip(wanted, pending, strict=True))
    boxes, finest = [], math.inf
    for tolerances, (own, is_open) in zip(wanted, pending, strict=True):
        for i in np.flatnonzero(is_open & (tolerances >= loosest / SPREAD)).tolist():
            boxes.append(own.refined(i, floor, tolerances[i]))
            is_open[i], finest = False, min(finest, float(tolerances[i]))
    return np.concatenate(boxes), finest
