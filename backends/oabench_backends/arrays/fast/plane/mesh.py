"""The rows of a Bayes risk, for all stages at once: as dense as the survey and a coarser pass ask.

A band is a run of panels with the same least scale of variances alive. It has a lattice of its own, so
that the cost grows as the number of scales, and not as their ratio.
"""

import numpy as np
from attrs import frozen

from oabench_backends.arrays.fast.plane.rows import FIRST, Rows, bounds, parts
from oabench_backends.arrays.fast.plane.survey import Cells, Survey
from oabench_backends.arrays.fast.resolution import Resolution, too_large
from oabench_backends.numerics.types import Floats, Indices

SHORT = 0.6  # of a panel
KEPT = 0.85  # of a coarser mesh's density. With the growth, each panel is then a seventh shorter at least.
MOST_PANELS = 400  # in one stretch


@frozen(eq=False)
class Demands:
    """What a coarser pass asks of the rows: `panels` between two values of s, and edges at `fences`."""

    stage: Indices
    low: Floats
    high: Floats
    panels: Floats
    fence_stage: Indices
    fences: Floats
    coarser: "Mesh"


@frozen(eq=False)
class Mesh:
    rows: Rows
    stage: Indices  # of each panel, from 0 for stage 1
    band: Indices  # the least scale that is alive in it
    measure: Floats

    def density(self, stage: Indices, s: Floats) -> Floats:
        """Of the measure, were each panel's spread evenly. Complex numbers sort by their real part first."""
        low, high = self.rows.panels[:, :FIRST].T
        panel = (self.stage + 1j * low).searchsorted(stage + 1j * s, "right") - 1
        result: Floats = (self.measure / (high - low))[panel]
        return result


def mesh(survey: Survey, resolution: Resolution, demands: Demands | None) -> Mesh:
    return _cut(_meeting(survey.cells, demands) if demands else survey.cells, survey, resolution)


def _meeting(cells: Cells, demands: Demands) -> Cells:
    """The cells, cut where demands begin and end, and as dense as those ask."""
    # Complex numbers sort by their real part first.
    stage = np.concatenate([cells.stage, demands.stage, demands.stage, demands.fence_stage])
    s = np.concatenate([cells.low, demands.low, demands.high, demands.fences])
    order = (stage + 1j * s).argsort(kind="stable")
    # A running sum would carry the rounding of high densities into cells that are 10¹⁵ times as wide.
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    first, end = ranks[len(cells.low) : len(s) - len(demands.fences)].reshape(2, -1)
    demand, within = parts(end - first)
    rate = demands.panels / (demands.high - demands.low)
    asked = np.bincount(first[demand] + within, rate[demand], len(s))
    fences = np.cumsum(order >= len(s) - len(demands.fences))
    cell = np.cumsum(order < len(cells.low)) - 1
    low, high = s[order], cells.high[cell]
    high[:-1] = np.where(cell[1:] == cell[:-1], np.minimum(low[1:], high[:-1]), high[:-1])
    (kept,) = np.nonzero(high > low * (1 + 1e-12))
    low, high, cell = low[kept], high[kept], cell[kept]
    stage, leader = cells.stage[cell], cells.leader[cell]
    # Otherwise a panel may only shed an end where its measure crowds, and keep the error of the rest.
    before = KEPT * demands.coarser.density(stage, (low + high) / 2)
    density = np.maximum(np.maximum(cells.density[cell], asked[kept]), before)
    labels = stage, cells.band[cell], leader, fences[kept] * (leader < 0)
    return Cells(*labels, low, high, density, cells.root[cell], cells.has_mass[cell])


def _cut(cells: Cells, survey: Survey, resolution: Resolution) -> Mesh:
    """Each stretch of cells with the same labels is cut into panels of equal measure."""
    widths, constant = cells.high - cells.low, cells.leader >= 0
    ends = bounds(*cells[:4])
    measure = np.where(constant, 0, cells.density * widths) + 1e-9
    starts = ends[:-1]
    total = np.concatenate([[0], measure.cumsum()])
    lengths = total[ends[1:]] - total[starts]
    # A polynomial spreads its error over the whole panel, so a lone one is judged at its largest weight.
    alone = np.add.reduceat(measure / cells.root, starts) * np.maximum.reduceat(cells.root, starts)
    # A stretch that is short or has no mass is not made to gain a panel at each refinement.
    gains = np.logical_or.reduceat(cells.has_mass, starts) & (alone * resolution.fineness > SHORT)
    counts = np.where(
        gains, resolution.count(lengths), np.ceil(lengths * resolution.fineness).astype(np.intp)
    )
    counts[constant[starts]] = 1
    if counts.max() > MOST_PANELS:
        raise too_large()
    stretch, within = parts(counts)
    marks = total[starts][stretch] + (lengths / counts)[stretch] * within
    inside = total.searchsorted(marks, "right") - 1
    lows = cells.low[inside] + (marks - total[inside]) / measure[inside] * widths[inside]
    highs = np.concatenate([lows[1:], [0]])
    highs[np.cumsum(counts) - 1] = cells.high[ends[1:] - 1]
    stage, band, leader = (labels[starts[stretch]] for labels in cells[:3])
    bulk = np.minimum(np.maximum(survey.reference.variances[leader] * survey.dofs[stage], lows), highs)
    rows = Rows.of(lows, highs, bounds(stage, band)[:-1], np.where(leader < 0, np.nan, bulk))
    return Mesh(rows, stage, band, (lengths / counts)[stretch])
