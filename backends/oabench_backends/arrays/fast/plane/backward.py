"""The Bayes risk of atoms with several variances: (21) and (22) on the full state.

    r_k = min((1 − t)·g₁, ε·g₂ + Σ over scales of P(scale | s)·E r_{k+1}),

where g₁ and g₂ are the atoms' bumps in the mean, each weighed by the likelihood of its variance.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import evolve

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.bands import Band, Layout
from oabench_backends.arrays.fast.plane.crossings import ENTRIES, ROOT_STENCIL, find_crossings, lesser_loss
from oabench_backends.arrays.fast.plane.lattice import STENCIL, moved
from oabench_backends.arrays.fast.plane.losses import Bumps
from oabench_backends.arrays.fast.plane.moments import Moments
from oabench_backends.arrays.fast.plane.odds import rule
from oabench_backends.arrays.fast.plane.probes import Probes, stride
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


class Future(NamedTuple):
    """The risk after the next batch on each band, and each scale's latest matrices."""

    risks: list[Array]
    matrices: list[Matrices | None]


class Loss(NamedTuple):
    """g₁ and g₂ on each band, and what follows the next batch if it is taken."""

    now: list[Array]
    future: Future | None = None

    def __add__(self, future: Future) -> "Loss":  # type: ignore[override]
        return Loss(self.now, future)


class Crossings(NamedTuple):
    tables: list[Array]  # one for each band
    futures: list[Array]  # likewise, at the probes
    moments: Array | None  # if the stage is watched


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
        self.mixture = mixture
        self.floor = resolution.floor(len(schedule), mixture.loss)
        survey, demands, send = None, None, arithmetic.to_device
        if coarser and isinstance(coarser.steps, PlaneBackward):
            demands = coarser.steps.trace(coarser.crossings).demands(resolution)
            survey = None if of_density else coarser.steps.layout.survey
        self.layout = layout = Layout(survey or Survey(schedule, mixture, resolution), resolution, demands)
        self.work, self.memory = layout.work, layout.memory
        rows, reference = layout.mesh.rows, layout.reference
        self._moments = Moments(arithmetic, layout, risk_only=of_density)
        self.scales = [self._scale(scale) for scale in range(len(layout.batches))]
        self.slots = min(2 * len(mixture.variances), MOST_CROSSINGS)

        states = rows.s, layout.dofs, layout.log_likelihood
        self._ratios = reference.likelihood_ratios(arithmetic, mixture.variances, *states)
        self._bumps = Bumps(arithmetic, mixture)
        self._negligible = resolution.tail * mixture.loss
        self._remaining, self._stake = schedule.loss_weights.T.tolist()
        self._root_stencil, self._steps = send(lagrange(ROOT_STENCIL)), send(step_polynomials(STENCIL))
        self._moved = partial(moved, arithmetic, send(lagrange(STENCIL)))

    def _scale(self, scale: int) -> Scale:
        layout, rows, batches = self.layout, self.layout.mesh.rows, self.layout.batches[scale]
        reference = layout.reference.part(slice(*layout.scales[scale : scale + 2]))
        dofs = np.append(self._moments.dofs, batches.dof)
        deviations = Deviations(self.arithmetic, self.resolution, reference, rows, dofs)
        self._moments.add(scale, float(reference.shares.sum()), deviations)
        return Scale(deviations, rows, batches, layout.chances[scale])

    def losses(self, k: int) -> tuple[Loss, Loss] | tuple[float, float]:
        if k == 0:
            gain, loss = (float(self.mixture.stakes[side * self.mixture.alpha > 0].sum()) for side in (1, -1))
            return self._remaining[0] * gain, self._stake[0] * loss
        t, bumps = self.schedule.elapsed[k], self._bumps
        both = Loss(
            [self._ratios[top:bottom, :] @ bumps.at(t, on) for top, bottom, on in self.layout.bands[k]]
        )
        return both, both

    def _future(self, go: Loss) -> Future:
        return go.future or Future(
            [self.arithmetic.zeros(*now.shape[1:]) for now in go.now], [None] * len(self.scales)
        )

    def crossing(self, k: int, stop: Loss, go: Loss) -> Crossings:
        arithmetic, futures, tables, probed = self.arithmetic, self._future(go).risks, [], []
        remaining, stake = self._remaining[k], self._stake[k]
        for i, (top, bottom, (spacing, _, size)) in enumerate(self.layout.bands[k]):
            tables.append(table := arithmetic.empty(bottom - top, self.slots, ENTRIES))
            least, now, future = self._negligible / (spacing * size), go.now[i], futures[i]
            arithmetic.run(
                find_crossings, bottom - top, remaining, stake, least, now, future, self._root_stencil, table
            )
            probed.append(arithmetic.xp.asarray(future[:, :: stride(self.layout, k, size)], copy=True))
        moments = None
        if k in self._moments.weights:
            moments = self._moments.of(k, self._lesser_losses(k, tables, go))
        return Crossings(tables, probed, moments)

    def _lesser_losses(self, k: int, tables: list[Array], go: Loss) -> list[Array]:
        arithmetic, weights, values = self.arithmetic, (self._remaining[k], self._stake[k]), []
        for now, future, table in zip(go.now, self._future(go).risks, tables, strict=True):
            values.append(out := arithmetic.empty(*future.shape))
            arithmetic.run(lesser_loss, out.shape[0], *weights, now, future, table, self._steps, out)
        return values

    def pull(self, k: int, crossing: Crossings, stop: Loss, go: Loss) -> Future | Array:
        if k == 1:
            return crossing.moments
        bands, values = self.layout.bands, self._lesser_losses(k, crossing.tables, go)
        held, given, expected = self._future(go).matrices.copy(), [], []
        for scale, batch, before, after in self.layout.parts[k - 1]:
            held[scale] = matrices = self.scales[scale].matrices(batch, held[scale])
            given.append(before)
            expected.append(
                self.scales[scale].pulled(batch, matrices, self._summed(bands[k], values, after, False))
            )
        return Future([self._summed(given, expected, band, True) for band in bands[k - 1]], held)

    def _summed(self, bands: list[Band], values: list[Array], target: Band, smooth: bool) -> Array:
        """On the `target`, the sum of functions that are 0 beyond their `bands`."""
        top, bottom, lattice = target
        if len(bands) == 1 and bands[0].top == top and bands[0].bottom == bottom:
            return self._moved(values[0], bands[0].lattice, lattice, smooth)
        total = self.arithmetic.zeros(bottom - top, lattice.size)
        for band, own in zip(bands, values, strict=True):
            if (start := max(top, band.top)) < (end := min(bottom, band.bottom)):
                shared = own[start - band.top : end - band.top, :]
                total[start - top : end - top, :] += self._moved(shared, band.lattice, lattice, smooth)
        return total

    def risk(self, values: Array) -> float:
        return values if isinstance(values, float) else float(values[0])

    def stage_risks(self, crossings: Sequence[Crossings]) -> Floats:
        watched = [stage.moments for stage in crossings if stage.moments is not None]
        return self.arithmetic.rows(watched, self._moments.count)

    def trace(self, crossings: Sequence[Crossings]) -> Trace:
        tables = [table for stage in crossings for table in stage.tables]
        return Trace.of(self.layout, self.arithmetic.to_host(self.arithmetic.xp.concat(tables)))

    def boundaries(self, crossings: Sequence[Crossings]) -> list[Boundary]:
        return rule(self.trace(crossings), partial(self._probes, crossings))

    def _probes(self, crossings: Sequence[Crossings], k: int, rows_end: int) -> Iterator[Probes]:
        t, to_host = self.schedule.elapsed[k], self.arithmetic.to_host
        for (top, bottom, lattice), future in zip(
            self.layout.bands[k], crossings[k - 1].futures, strict=True
        ):
            if top < (end := min(bottom, rows_end)):
                own = slice(None, None, stride(self.layout, k, lattice.size))
                now = to_host(self._ratios[top:end, :] @ self._bumps.at(t, lattice)[..., own])
                row, z = np.broadcast_arrays(np.arange(top, end)[:, None], lattice.means()[own] * t**0.5)
                yield Probes(row.ravel(), *map(np.ravel, (z, *now, to_host(future)[: end - top])))
