"""The Bayes risk of atoms with several variances: (21) and (22) on the full state.

    r_k = min((1 − t)·g₁, ε·g₂ + Σ over scales of P(scale | s)·E r_{k+1}),

where g₁ and g₂ are the atoms' bumps in the mean, each weighed by the likelihood of its variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.bands import Band, Layout
from oabench_backends.arrays.fast.plane.choice import choose
from oabench_backends.arrays.fast.plane.crossings import ENTRIES, ROOT_STENCIL
from oabench_backends.arrays.fast.plane.lattice import STENCIL, Lattice, moved
from oabench_backends.arrays.fast.plane.losses import Losses
from oabench_backends.arrays.fast.plane.moments import Moments
from oabench_backends.arrays.fast.plane.odds import rule
from oabench_backends.arrays.fast.plane.probes import Probes
from oabench_backends.arrays.fast.plane.step import Deviations, Matrices, Scale
from oabench_backends.arrays.fast.plane.survey import Survey
from oabench_backends.arrays.fast.plane.trace import Trace
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.contract import Pass
from oabench_backends.errors import InputError
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.stencils import lagrange, step_polynomials
from oabench_backends.numerics.types import Array, Floats

# Over many stages, the boundary sweeps between those of a few variances, and a first pass with no guide is
# seldom good enough. So it is made cheaper, by this factor.
PILOT, PILOT_STAGES, PILOT_VARIANCES = 1.2, 16, 8
WIDEST_RATIO = 1e6
MOST_CROSSINGS = 7  # in one row; any more are integrated to second order


class Notes(NamedTuple):
    """The crossings of all stages, and what else a pass notes there. Each stage fills in its own part."""

    table: Array  # a line for each row
    probes: Array
    moments: list[Array]  # of the watched stages, last first


@define
class Going:
    """The loss of going on at one stage, but for g₂, with what was built ahead for the stages around it."""

    futures: list[Array]  # the risk after the next batch, on each band
    notes: Notes
    matrices: list[Matrices | None]  # of each scale
    bands: range = range(0)
    bumps: Array = None  # of g₁ and g₂, on those bands
    lesser: list[Array] = field(factory=list)  # on each band, once `crossing` has chosen

    def __radd__(self, _: float) -> "Going":
        return self


class PlaneBackward:
    layout: Layout

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        mixture: Mixture,
        resolution: Resolution,
        coarser: Pass | None,
        *,
        of_density: bool = False,
    ) -> None:
        """A mixture `of_density` has other atoms at each refinement."""
        if (ratio := mixture.variances[-1] / mixture.variances[0]) > WIDEST_RATIO * (1 + 1e-9):
            raise InputError(
                f"The variances differ {ratio:.3g}-fold, past the limit of 10^6. Raise the least."
            )
        if len(schedule) > PILOT_STAGES and len(mixture.variances) <= PILOT_VARIANCES:
            resolution = evolve(resolution, fineness=resolution.fineness / PILOT)
        self.arithmetic, self.schedule, self.resolution = arithmetic, schedule, resolution
        self.mixture, self._last = mixture, len(schedule) - 1
        self.floor = resolution.floor(len(schedule), mixture.loss)
        survey, demands, send = None, None, arithmetic.to_device
        if coarser and isinstance(coarser.steps, PlaneBackward):
            demands = coarser.steps.trace(coarser.crossings).demands(resolution)
            survey = None if of_density else coarser.steps.layout.survey
        self.layout = layout = Layout(survey or Survey(schedule, mixture, resolution), resolution, demands)
        self.work, self.memory = layout.work, layout.memory
        self._moments = Moments(arithmetic, layout, risk_only=of_density)
        self.scales = [self._scale(scale) for scale in range(len(layout.batches))]
        self.slots = min(2 * len(mixture.variances), MOST_CROSSINGS)

        self._losses = Losses(arithmetic, layout)
        self._blocks, self._probes = self._losses.blocks(layout.table.size), Probes(layout, self._losses)
        self._choices = self._numbers_of_choices()
        self._tables = send(lagrange(ROOT_STENCIL)), send(step_polynomials(STENCIL)), self._losses.ratios

    def _numbers_of_choices(self) -> list[tuple[float, ...]]:
        """The numbers that `choose` takes for each band."""
        bands, probes = self.layout.table, self._probes
        least = self.resolution.tail * self.mixture.loss / (bands.spacing * bands.size)
        columns = (
            bands.top,
            probes.starts[:-1],
            probes.strides,
            *self.schedule.loss_weights[bands.stage].T,
            least,
        )
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def _scale(self, scale: int) -> Scale:
        layout, rows, batches = self.layout, self.layout.mesh.rows, self.layout.batches[scale]
        reference = layout.reference.part(slice(*layout.scales[scale : scale + 2]))
        dofs = np.append(self._moments.dofs, batches.dof)
        deviations = Deviations(self.arithmetic, self.resolution, reference, rows, dofs)
        self._moments.add(scale, float(reference.shares.sum()), deviations)
        return Scale(deviations, rows, batches, layout.chances[scale])

    def losses(self, k: int) -> tuple[float, float | Going]:
        """From stage 1 on they are left to `crossing`, which builds their bumps for many stages at once."""
        if k == 0:
            gain, loss = (float(self.mixture.stakes[side * self.mixture.alpha > 0].sum()) for side in (1, -1))
            remaining, stake = self.schedule.loss_weights[0].tolist()
            return remaining * gain, stake * loss
        return 0.0, self._at_the_end() if k == self._last else 0.0

    def _at_the_end(self) -> Going:
        empty, zeros = self.arithmetic.empty, self.arithmetic.zeros
        notes = Notes(
            empty(len(self.layout.stage), self.slots, ENTRIES), empty(int(self._probes.starts[-1])), []
        )
        futures = [zeros(bottom - top, size) for top, bottom, *_, size in self.layout.of_stage(self._last)]
        return Going(futures, notes, [None] * len(self.scales))

    def crossing(self, k: int, stop: float, go: Going) -> Notes:
        """The same loop gives the lesser loss, which is left with `go`."""
        arithmetic, (table, probes, moments), go.lesser = self.arithmetic, go.notes, []
        band = self.layout.starts[k + 1]
        for future in reversed(go.futures):
            if (band := band - 1) not in go.bands:
                go.bands = self._blocks[band]
                go.bumps = self._losses.bumps(self.layout.table, go.bands)
            height, size = future.shape
            go.lesser.insert(0, out := arithmetic.empty(height, size))
            arrays = go.bumps, future, table, probes, arithmetic.empty(2, height, size), out
            arithmetic.run(
                choose, height, band - go.bands.start, *self._choices[band], *self._tables, *arrays
            )
        if k in self._moments.weights:
            moments.append(self._moments.of(k, go.lesser))
        return go.notes

    def pull(self, k: int, crossing: Notes, stop: float, go: Going) -> Going | Array:
        if k == 1:
            return crossing.moments[-1]
        layout, held, given, futures = self.layout, go.matrices.copy(), [], []
        for scale, (batches, before, after) in enumerate(layout.moves):
            if (batch := batches[k - 1]) >= 0:
                own = self.scales[scale]
                held[scale] = matrices = own.matrices(batch, held[scale])
                given.append(before[batch])
                futures.append(
                    own.pulled(batch, matrices, *self._read(layout.of_stage(k), go.lesser, after[batch]))
                )
        if given != (bands := layout.of_stage(k - 1)):
            futures = [self._summed(given, futures, band, smooth=True) for band in bands]
        return Going(futures, crossing, held, go.bands, go.bumps)

    def _read(self, bands: Sequence[Band], values: list[Array], target: Band) -> tuple[Array, int, int]:
        """Values with the `target`'s rows and spacing, the node at which it starts in them, and its size."""
        top, bottom, spacing, first, size = target
        for i, (own_top, own_bottom, own_spacing, own_first, _) in enumerate(bands):
            if own_top == top and own_bottom == bottom and own_spacing == spacing:
                return values[i], first - own_first, size
        return self._summed(bands, values, target, smooth=False), 0, size

    def _summed(self, bands: Sequence[Band], values: list[Array], target: Band, smooth: bool) -> Array:
        """On the `target`, the sum of functions that are 0 beyond their `bands`."""
        top, bottom, lattice = *target[:2], Lattice(*target[2:])
        if len(bands) == 1 and bands[0][:2] == (top, bottom):
            return moved(self.arithmetic, values[0], Lattice(*bands[0][2:]), lattice, smooth)
        total = self.arithmetic.zeros(bottom - top, lattice.size)
        for band, own in zip(bands, values, strict=True):
            own_top, own_bottom, source = *band[:2], Lattice(*band[2:])
            if (start := max(top, own_top)) < (end := min(bottom, own_bottom)):
                shared = own[start - own_top : end - own_top, :]
                total[start - top : end - top, :] += moved(self.arithmetic, shared, source, lattice, smooth)
        return total

    def risk(self, values: Array) -> float:
        return values if isinstance(values, float) else float(values[0])

    def stage_risks(self, crossings: Sequence[Notes]) -> Floats:
        return self.arithmetic.rows(crossings[0].moments[::-1], self._moments.count)

    def trace(self, crossings: Sequence[Notes]) -> Trace:
        return Trace.of(self.layout, self.arithmetic.to_host(crossings[0].table))

    def boundaries(self, crossings: Sequence[Notes]) -> list[Boundary]:
        return rule(self.trace(crossings), self._probes, crossings[0].probes)
