"""The Bayes boundary as a line of points in the order of q = s + x²/t, along which it never turns back.

The line tells the next refinement where rows are needed: where the crossings move quickly with s, and at
folds, where two of them meet and a row's integral has a term in |s − s*|^(3/2).
"""

from typing import Self

import numpy as np
from attrs import frozen

from oabench_backends.arrays.fast.plane.bands import Layout
from oabench_backends.arrays.fast.plane.crossings import BAR, LOSS, PLACE, SIGN
from oabench_backends.arrays.fast.plane.mesh import Demands
from oabench_backends.arrays.fast.plane.rows import DEGREE, FIRST, LAST
from oabench_backends.arrays.fast.plane.survey import NEGLIGIBLE
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.numerics.types import Flags, Floats, Indices

PANELS_PER_SD = 0.7  # that a crossing moves
UNSMOOTHED_PANELS = 3  # times as many more, for a kink that a batch leaves sharp
FOLD_ERROR = 1e-3  # of a panel as wide as β that ends on a fold, per unit of weight
FOLD_ALLOWED = 100  # at fineness 1, in tails
LAYERS = 4.0 ** -np.arange(-1, 8)  # widths of the panels that close in on a fold, per β
INHERITED = 2  # stages before a fold that may still feel it
SMOOTHING = 400  # a batch leaves (width/this)^(dof/2) of that error to the stage before
INSET = 0.1  # of a constant panel, left between its points and its neighbours'


@frozen(eq=False)
class Trace:
    layout: Layout
    joined: Flags  # whether the line goes on to the next point
    stage: Indices
    row: Indices
    panel: Indices
    s: Floats
    z: Floats  # x/√t
    bar: Floats
    size: Floats  # the loss there, against the height of a bump

    @classmethod
    def of(cls, layout: Layout, table: Floats) -> Self:
        """`table` holds the crossings of all rows. One in a constant panel gives a point near each end."""
        rows, spacing, first = layout.mesh.rows, layout.spacing, layout.first
        row, slot = np.divmod(np.flatnonzero(table[..., SIGN] != 0), table.shape[1])
        panel = rows.panel[row]
        constant = rows.panels[panel, FIRST] == rows.panels[panel, LAST]
        found, stage = table[row, slot], layout.mesh.stage[panel] + 1
        root_t, sd = np.sqrt(layout.elapsed[stage]), layout.sds(panel)
        z = (first[row] + found[:, PLACE]) * spacing[row] * root_t
        size = found[:, LOSS] * sd / root_t / layout.mixture.loss
        # A faint crossing may be owed to a variance that is all but ruled out, and then it moves with s.
        level = constant & (size > NEGLIGIBLE)
        low, high = rows.panels[panel, :FIRST].T
        inset = INSET * np.minimum(high - low, sd * np.sqrt(high))
        s = np.append(np.where(level, low + inset, rows.s[row]), (high - inset)[level])
        both = np.append(np.arange(len(row)), np.flatnonzero(level))
        order = (stage[both] + 1j * (s + z[both] ** 2)).argsort(kind="stable")  # by the real part first
        s, each = s[order], both[order]
        stage, row, varies = stage[each], row[each], ~constant[each]
        joined = np.zeros(len(row), bool)
        joined[:-1] = (stage[1:] == stage[:-1]) & (np.abs(row[1:] - row[:-1]) <= 1) & varies[1:] & varies[:-1]
        return cls(layout, joined, stage, row, panel[each], s, z[each], found[each, BAR], size[each])

    def _distances(self, points: Indices, rows: Indices) -> Floats:
        """In z, to the nearest crossing on `rows`.

        A window's cut ends leave faint crossings. The line darts out to those on every row, however many
        rows there are, while the boundary stays where it is.
        """
        places, wanted = np.sort(self.row + 1j * self.z, kind="stable"), rows + 1j * self.z[points]
        above = places.searchsorted(wanted)
        gaps = places.take([above - 1, above], mode="clip") - wanted
        result: Floats = np.where(gaps.real == 0, np.abs(gaps), np.inf).min(axis=0)
        return result

    def demands(self, resolution: Resolution) -> Demands:
        s, z, sd = self.s, self.z, self.layout.sds(self.panel)
        weight = self.layout.weights[self.row] * self.size
        (i,) = np.nonzero(self.joined[:-1] & (np.abs(s[1:] - s[:-1]) > 1e-9 * s[1:]))
        is_first = weight[i] > weight[i + 1]
        heavier, lighter = i + ~is_first, i + is_first
        moves = self._distances(heavier, self.row[lighter]) / sd[i] * weight[heavier] ** (1 / DEGREE)
        # Halfway through a batch, the kink after it is on the rows before it.
        unsmoothed = self.layout.survey.unsmoothed
        unsmoothed = np.maximum(unsmoothed, np.append(unsmoothed[1:], 0))[self.stage[i]]
        sweeps = (
            self.stage[i] - 1,
            np.minimum(s[i], s[i + 1]),
            np.maximum(s[i], s[i + 1]),
            PANELS_PER_SD * moves * (1 + UNSMOOTHED_PANELS * unsmoothed),
        )

        # A fold is the tip of the parabola through two points of one row and a neighbour. Without one,
        # it is the parabola of constant q, on which any two atoms of different variances break even.
        (i,) = np.nonzero(self.joined[:-1] & (self.row[1:] == self.row[:-1]))
        other = np.where(self.joined[i - 1], i - 1, i + 1 + self.joined[i + 1])
        across = (z[other] - z[i]) * (z[other] - z[i + 1])
        bend = np.divide(s[other] - s[i], across, out=np.full(len(i), -1.0), where=across != 0)
        side = np.where(bend < 0, 1, -1)
        room = np.abs(self.layout.mesh.rows.s.take(self.row[i] + side, mode="clip") - s[i])
        tip = s[i] + side * np.minimum(np.abs(bend) * (z[i + 1] - z[i]) ** 2 / 4, room)
        variance = sd[i] ** 2
        density = np.maximum(weight[i], weight[i + 1]) / np.sqrt(1 + s[i] / variance)
        used = self.layout.used
        stage = self.stage[i] - np.arange(1 + INHERITED)[:, None]
        dof = np.maximum(used[self.stage[i]] - used[np.maximum(stage, 0)] - 1, 0)[..., None]
        errors = FOLD_ERROR * density[:, None] * LAYERS**2.5 * (LAYERS / SMOOTHING) ** np.minimum(dof / 2, 50)
        back, fold, layer = np.nonzero(
            (errors > FOLD_ALLOWED * resolution.tail / resolution.fineness**6) & (stage > 0)[..., None]
        )
        fences = np.append(tip[fold] - (side * variance)[fold] * LAYERS[layer], tip[fold[layer == 0]])
        stage = np.append(stage[back, fold], stage[back, fold][layer == 0])
        return Demands(*sweeps, stage[fences > 0] - 1, fences[fences > 0], self.layout.mesh)
