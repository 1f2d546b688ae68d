"""The forward pass of a concurrent control: the line's, where paths also end above each band's top.

Large effects end at early looks, so later stages follow ever fewer groups of points.
"""

import math
from collections.abc import Sequence

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.forward import LineForward
from oabench_backends.arrays.fast.line.groups import Groups
from oabench_backends.arrays.fast.line.walk import STENCIL, share_above, shares_above
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats1, Floats2, Ints1, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.model.control import Band
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.stencils import step_polynomials
from oabench_backends.numerics.types import Array, Floats


class BandForward(LineForward):
    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        resolution: Resolution,
        bands: Sequence[Band],
        alpha: Floats,
        beta: Floats,
    ) -> None:
        feet, tops = np.array([(band.low, band.high) for band in bands]).T
        super().__init__(arithmetic, schedule, resolution, feet, alpha, beta, tops)
        self._ships = tops < np.inf
        self._shares = arithmetic.to_device(step_polynomials(STENCIL))
        self._device_widths = arithmetic.to_device(self._widths)
        self.work = 2 * self.work
        self._followed = _in_doubt(self._groups, schedule.information[1:], resolution.reach, feet, tops)

    def push(self, k: int, kept: Array | None) -> tuple[Array, Array]:
        groups = self._followed[k - 1]
        if kept is not None:
            first = self._followed[k - 2].start
            kept = kept[groups.start - first : groups.stop - first, :]
        arithmetic, arrived = self.arithmetic, self._arrive(k, kept)
        in_band, running = self._room(k)
        if self._ships[k - 1]:
            band = self._shares, self._device_widths[k - 1, groups], *self._points(k)
            arithmetic.run(keep_band, arrived.shape[0], *self._nodes(k), *band, arrived, in_band, running)
        above, stopped = self._stop(k, arrived)
        return (in_band, (stopped, running)) if self._ships[k - 1] else (above, (stopped, stopped))

    def _room(self, k: int) -> tuple[Array, Array]:
        """A point that is no longer followed neither stops nor runs on: if it has not stopped, it ships."""
        return super()._room(k)[0], self.arithmetic.zeros(len(self.good))

    def chances(self, tallies: Sequence[Array]) -> Floats:
        chances = self._by_point([part for tally in tallies for part in tally])
        # Where nothing ships, the paths that never come down again are not followed.
        for stage in np.flatnonzero(~self._ships):
            chances[2 * stage + 1] = (chances[2 * stage - 1] if stage else 1) - chances[2 * stage]
        return chances


def _in_doubt(groups: Groups, t: Floats, reach: float, feet: Floats, tops: Floats) -> list[slice]:
    """At each look, the groups that earlier looks have not settled."""
    span = (groups.widest * t + reach * np.sqrt(t))[:, None]
    low, high = (groups.limits(ends, t, span) for ends in (feet, tops))
    settled = (low >= span) | (high <= -span)
    will_ship = np.zeros(len(groups.middles), bool)
    for k in reversed(range(len(t))):
        settled[k] |= will_ship
        will_ship = (high[k] <= -span[k]) | (will_ship & (low[k] <= -span[k]) & (tops[k] == np.inf))
    found = [slice(0, len(will_ship))]
    for row in np.logical_or.accumulate(settled)[:-1]:
        needed = np.flatnonzero(~row).tolist() or [found[-1].start]
        found.append(slice(needed[0], needed[-1] + 1))
    return found


def _keep_band(
    arithmetic: Arithmetic,
    firsts: Array,
    spacing: float,
    t: float,
    shares: Array,
    widths: Array,
    ends: Array,
    offsets: Array,
    arrived: Array,
    kept: Array,
    running: Array,
) -> None:
    xp, size, limits = arithmetic.xp, kept.shape[1], arithmetic.listed(ends)
    low = arrived.shape[1] - size
    above_foot = shares_above(arithmetic, shares, 0, 0.0, size)
    for group, width in enumerate(arithmetic.listed(widths)):
        above_top = shares_above(arithmetic, shares, math.floor(width), width % 1, size)
        kept[group, :] = arrived[group, low:] * (above_foot - above_top)
        x = firsts[group] + spacing * (low + arithmetic.arange(size))
        for part in arithmetic.parts(limits[group + 1], size, limits[group]):
            tilts = xp.exp(arithmetic.kernels.log_tilt(x, t, offsets[part, None], 1.0))
            running[part] = spacing * (tilts @ kept[group, :])


@primitive(_keep_band)
def keep_band(
    group: int,
    firsts: Floats1,
    spacing: float,
    t: float,
    shares: Floats2,
    widths: Floats1,
    ends: Ints1,
    offsets: Floats1,
    arrived: Floats2,
    kept: Floats2,
    running: Floats1,
) -> None:
    """Keeps what `arrived` in a band so many nodes wide, and gives each point's chance of that."""
    low, cell = arrived.shape[1] - kept.shape[1], math.floor(widths[group])
    for i in lanes(0, kept.shape[1]):
        share = share_above(shares, i, 0.0) - share_above(shares, i - cell, widths[group] - cell)
        kept[group, i] = arrived[group, low + i] * share
    for point in lanes(ends[group], ends[group + 1]):
        total, first, offset = 0.0, firsts[group] + spacing * low, offsets[point]
        for i in range(min(cell + STENCIL, kept.shape[1])):
            total += kept[group, i] * math.exp(kernels.log_tilt(first + spacing * i, t, offset, 1.0))
        running[point] = spacing * total
