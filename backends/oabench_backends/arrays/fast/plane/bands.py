"""The lattices of a Bayes risk: one for each band of rows, and one for each scale's convolution."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from oabench_backends.arrays.fast.plane.lattice import HALF, rounded
from oabench_backends.arrays.fast.plane.mesh import Demands, mesh
from oabench_backends.arrays.fast.plane.reference import surprise
from oabench_backends.arrays.fast.plane.rows import FIRST, HIGH, LOW, Runs, bounds
from oabench_backends.arrays.fast.plane.step import Batches, refinement
from oabench_backends.arrays.fast.plane.survey import WIDEST_SCALE, Survey
from oabench_backends.arrays.fast.resolution import GROWTH, Resolution
from oabench_backends.numerics.types import Flags, Floats, Indices

NODES_PER_SD = 1.5
LATTICE_GROWTH = 1.2  # for each refinement. Its error falls far more quickly than that of the rows.
UNSMOOTHED_NODES = 3.0  # more for each sd, at a kink that a batch leaves sharp
ROUGHNESS = 1e-7  # about the error that s = 0 leaves after few packets, at one node for each sd
UNRESOLVED = 100  # tails: a chance of looking like a smaller variance that only early stages can have
RULE_REACH = 5.3  # standard deviations of the mean, for states without mass
WIDEST_FOR_RULE = 3  # times that reach, at the band's own scale


# There are many, and the garbage collector forgets a flat, plain tuple at first sight.
Band: TypeAlias = tuple[int, int, float, int, int]
"""The rows from one up to another, and the fields of their `Lattice`."""


class Bands(NamedTuple):
    """Each field has an entry for each band."""

    stage: Indices
    top: Indices
    bottom: Indices
    spacing: Floats
    low: Floats  # the least mean
    size: Indices

    @property
    def heights(self) -> Indices:
        return self.bottom - self.top

    def some(self, own: Indices | slice) -> "Bands":
        return Bands._make(part[own] for part in self)


class Moves(NamedTuple):
    """A scale's batches: the number of that after each stage, or −1, and the bands on either side."""

    batch: list[int]
    before: list[Band]
    after: list[Band]


class Layout:
    """Of the `bands`, which are also a `table`, those from `starts[k]` hold the values of stage k.

    For each scale, `runs` has the panels on which it is alive at its `stages`, `batches` join those, and
    `moves` say where they do so.
    `work` is in seconds on NumPy, and `memory` in numbers held at once.
    """

    def __init__(self, survey: Survey, resolution: Resolution, demands: Demands | None) -> None:
        self.survey, self.resolution = survey, resolution
        self.mesh = mesh(survey, resolution, demands)
        self.schedule, self.mixture, self.reference = survey.schedule, survey.mixture, survey.reference
        self.used, self.elapsed, self.scales = survey.used, survey.elapsed, survey.scales
        self.nodes_per_sd = (
            NODES_PER_SD * resolution.fineness * (LATTICE_GROWTH / GROWTH) ** resolution.refinement
        )
        self.unit = self.reference.sds[0] / self.nodes_per_sd
        runs, stage, lattices = self._bands()
        self.bands = _listed(runs, lattices)
        self.starts: list[int] = stage.searchsorted(np.arange(len(self.schedule) + 1)).tolist()
        spacing, first, sizes = lattices
        self.table = Bands(stage, runs.top, runs.bottom, spacing, first * spacing, sizes.astype(np.intp))

        # These have an entry for each row.
        self.stage, self.spacing, self.first = (part.repeat(runs.heights) for part in (stage, spacing, first))
        self.dofs = self.used[self.stage] - 1.0
        posterior, self.log_likelihood, self.weights = survey.weighed(self.mesh.rows.s, self.dofs)
        self.chances = np.add.reduceat(posterior, self.scales[:-1])

        # At each stage, for each sd of the mean so far.
        lowest = bounds(stage)[:-1]
        spreads = self.sds(runs.start[lowest]) / np.sqrt(self.elapsed[1:])
        self.nodes_per_spread = np.append(0.0, spreads / spacing[lowest])

        self.stages, self.runs = zip(*map(self._alive, self.chances), strict=True)
        atoms = len(self.mixture.alpha)
        self.work = 3e-9 * (10.0 * runs.heights + atoms) @ sizes
        held = ((8.0 * runs.heights + 3 * atoms) * sizes).max()
        largest = 0.0
        self.batches: list[Batches] = []
        self.moves: list[Moves] = []
        for scale in range(len(self.chances)):
            k, batches, own = self._batches(scale, runs, lattices)
            self.batches.append(batches)
            self.work += batches.seconds(own[2]).sum()
            largest = batches.numbers(own[2]).max(initial=largest)
            padded = own + np.outer([0, -1, 2], batches.radius)
            batch = np.full(len(self.schedule), -1)
            batch[k] = np.arange(len(k))
            self.moves.append(
                Moves(batch.tolist(), _listed(batches.before, own), _listed(batches.after, padded))
            )
        self.memory = held + largest

    def of_stage(self, k: int) -> list[Band]:
        return self.bands[self.starts[k] : self.starts[k + 1]]

    def sds(self, panel: Indices) -> Floats:
        """The least that counts in each panel."""
        return self.reference.sds[self.scales[self.mesh.band[panel]]]

    def _alive(self, chances: Floats) -> tuple[Indices, Runs]:
        alive, rows = chances * self.weights > self.resolution.tail, self.mesh.rows
        first, last = rows.panels[:, FIRST:].T.astype(np.intp)
        (panels,) = np.nonzero(np.logical_or.reduceat(alive, first) | alive[last])
        stage = self.mesh.stage[panels]
        ends = bounds(stage)
        return stage[ends[:-1]] + 1, Runs.of(rows, panels[ends[:-1]], panels[ends[1:] - 1] + 1)

    def _spacing(self, sd: Floats, precision: Floats, k: Indices) -> Floats:
        """`k` is the stage whose density is to be resolved."""
        k = np.minimum(np.maximum(k, 2), len(self.schedule) - 1)
        nodes = self.nodes_per_sd + self.survey.unsmoothed[k] * UNSMOOTHED_NODES * self.resolution.fineness
        nodes = np.maximum(nodes, refinement(self.resolution, (self.used[k] + 3) / 2, ROUGHNESS))
        return rounded(sd / np.sqrt(precision) / nodes, self.unit)

    def _bands(self) -> tuple[Runs, Indices, Floats]:
        """Their rows, stages and lattices. Such a table of lattices has a line for each field."""
        mesh, panels = self.mesh, self.mesh.rows.panels
        last_stage = len(self.schedule) - 1
        ends = bounds(mesh.stage, mesh.band)
        runs = Runs.of(mesh.rows, ends[:-1], ends[1:])
        k, scale = mesh.stage[runs.start] + 1, mesh.band[runs.start]
        after = np.where(k < last_stage, self.survey.precisions[k], self.elapsed[k])
        spacing = self._spacing(
            self.reference.sds[self.scales[scale]], np.maximum(self.survey.precisions[k - 1], after), k
        )
        low, high = self._windows(k, scale, panels[runs.start, LOW], panels[runs.end - 1, HIGH])
        first = np.floor(low / spacing)
        last = np.ceil(high / spacing)
        # A window is narrow between atoms that are far apart. Then the greater loss soars just outside it,
        # and a kink's correction needs its whole stencil.
        spare = np.minimum(np.maximum(2 * HALF - (last - first) // 2, 0), HALF)
        return runs, k, np.array([spacing, first - spare, last - first + 1 + 2 * spare])

    def _windows(self, k: Indices, scale: Indices, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """The means at which both losses count, on the rows between each of `lows` and `highs`."""
        mixture, good = self.mixture, self.mixture.alpha > 0
        dof, t = self.used[k, None] - 1.0, self.elapsed[k, None]
        nearest = np.minimum(np.maximum(dof * mixture.variances, lows[:, None]), highs[:, None])
        depths = -math.log(self.resolution.tail) - 1.75 - surprise(nearest / mixture.variances, dof)
        # Equal shares of the tail for each variance, as far as its atoms are as heavy as its heaviest.
        heaviest = np.zeros(len(mixture.variances))
        np.maximum.at(heaviest, mixture.group, mixture.stakes)
        order, sides = good.argsort(kind="stable"), [0, int(np.count_nonzero(~good))]
        alpha, beta, group = mixture.alpha[order], mixture.beta[order], mixture.group[order]
        depths = depths.take(group, axis=1) + np.log(mixture.stakes[order] / heaviest[group])
        sds = np.sqrt(beta) / np.sqrt(t)

        def overlap(reach: Floats, counted: Flags) -> tuple[Floats, Floats]:
            reach[~counted] = -np.inf
            below = np.minimum.reduceat(alpha - reach, sides, axis=1)
            above = np.maximum.reduceat(alpha + reach, sides, axis=1)
            return np.maximum(*below.T), np.minimum(*above.T)

        with_mass = overlap(np.sqrt(2 * np.abs(depths)) * sds, depths > 0)
        least, most = (self.reference.variances[self.scales[scale + i] - i, None] for i in (0, 1))
        widest = WIDEST_FOR_RULE * RULE_REACH * np.sqrt(most / t)[:, 0]
        low, high = overlap(RULE_REACH * sds, beta >= least)
        for_rule = np.maximum(low, -widest), np.minimum(high, widest)
        low, high = np.array([with_mass, for_rule]).transpose(1, 0, 2)
        low, high = (
            np.where(low < high, low, np.inf).min(axis=0),
            np.where(low < high, high, -np.inf).max(axis=0),
        )
        return np.where(low < high, low, 0), np.where(low < high, high, 0)

    def _batches(self, scale: int, bands: Runs, lattices: Floats) -> tuple[Indices, Batches, Floats]:
        """The stages that they start from, the batches, and the lattices that they give."""
        stages, runs, sds = self.stages[scale], self.runs[scale], self.reference.sds
        (i,) = np.nonzero(stages[1:] == stages[:-1] + 1)
        k, before, after = stages[i], runs.some(i), runs.some(i + 1)
        spacing = self._spacing_of_move(scale, k)
        step = spacing * np.sqrt(self.survey.precisions[k])
        radius = np.ceil(self.resolution.reach * sds[self.scales[scale + 1] - 1] / step).astype(np.intp)
        batches = Batches(before, after, self.used[k] - 1, self.used[k + 1] - self.used[k] - 1, step, radius)

        # The lattice spans those of the bands that it meets, with room to interpolate unless it is theirs.
        start, end = bands.bottom.searchsorted(before.top, "right"), bands.top.searchsorted(before.bottom)
        met = np.minimum(start + np.arange((end - start).max(initial=1))[:, None], end - 1)
        spacings, firsts, sizes = lattices[:, met]
        ratios = spacings / spacing
        first = np.floor(firsts * ratios).min(axis=0)
        last = np.ceil((firsts + sizes - 1) * ratios).max(axis=0)
        room = HALF * (ratios != 1).any(axis=0)
        return k, batches, np.array([spacing, first - room, last - first + 1 + 2 * room])

    def _spacing_of_move(self, scale: int, k: Indices) -> Floats:
        sds, start = self.reference.sds, self.scales[scale]
        # A smaller variance counts as far as this one's data can look like it (Chernoff's information).
        depth = self.resolution.refinement - math.log(UNRESOLVED * self.resolution.tail)
        ratios = (sds[start] / sds[:start]) ** 2
        share = 1 - self.used[k + 1, None] * surprise(np.log(ratios) / (ratios - 1), 1) / depth
        sd = (sds[:start] / np.maximum(share, 1e-9)).min(axis=1, initial=WIDEST_SCALE * sds[start])
        for_smaller = rounded(sd / np.sqrt(self.survey.precisions[k]) / self.nodes_per_sd, self.unit)
        return np.minimum(self._spacing(sds[start], self.survey.precisions[k], k + 1), for_smaller)


def _listed(runs: Runs, lattices: Floats) -> list[Band]:
    columns = runs.top, runs.bottom, lattices[0], *lattices[1:].astype(np.intp)
    return list(zip(*(column.tolist() for column in columns), strict=True))
