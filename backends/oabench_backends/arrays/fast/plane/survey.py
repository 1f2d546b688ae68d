"""Where the posterior of β changes along s, at every stage. One survey serves all refinements of a prior.

The risk depends on s only through that posterior. Where it is settled, one row stands for a whole panel.
Elsewhere panels equalise the error of interpolation: weight × (width × rate)^DEGREE, where the rate is how
quickly the posterior changes, graded so that neighbouring panels are of like width.

The weight is the mass, plus a floor that keeps the rule right in states that the prior all but rules out.
"""

from typing import NamedTuple

import numpy as np

from oabench_backends.arrays.fast.plane.reference import (
    LOG_SHARE,
    PER_DOF,
    RATE,
    Reference,
    chi_quantile,
    weigh,
)
from oabench_backends.arrays.fast.plane.rows import DEGREE, bounds
from oabench_backends.arrays.fast.plane.step import precisions
from oabench_backends.arrays.fast.resolution import Resolution, too_large
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.schedule import ROUGH_PACKETS, Schedule
from oabench_backends.numerics.types import Flags, Floats, Indices
from oabench_backends.progress import tracked

WIDEST_SCALE = 5.0  # the ratio of variances that share a lattice
NEGLIGIBLE = 1e-4  # a posterior chance that cannot move a threshold by much
PANELS_PER_LOG_ODDS = 0.3
GRADING = 1.0  # the most that the width of panels grows over a unit of s, at weight 1
EARLY = 0.15  # more rows in the first stages, which cost little of the whole and whose boundary moves most
LEAST_RATE = 0.3  # per sd of s. Under nearly equal variances, all mass would lie in a corner of one panel.
BULK = np.linspace(-1, 1, 9)  # of the reach, around a variance
SWITCH = np.outer([-1, 1], [2, 4, 7, 11, 16, 22, 30, 45]).ravel()  # log odds, out to the least tail
MOST_PAIRS = 2e7  # of variances, over all stages
BLOCK = 2**16  # samples times variances at a time, which stay in the cache


class Cells(NamedTuple):
    """Short intervals of s, in order."""

    stage: Indices  # from 0 for stage 1
    band: Indices  # the least scale that is alive
    leader: Indices  # the variance that the posterior has settled on, or −1
    fences: Indices  # a count that changes where a panel must end
    low: Floats
    high: Floats
    density: Floats  # of panels, at fineness 1
    root: Floats  # of the weight
    has_mass: Flags  # where the posterior is in doubt


class Survey:
    """`scales` are as `Reference.scales` gives them, and `dofs` are those of s at each stage from 1."""

    def __init__(self, schedule: Schedule, mixture: Mixture, resolution: Resolution) -> None:
        self.schedule, self.mixture, self.tail = schedule, mixture, resolution.tail
        self.used, self.elapsed = np.array(schedule.used), np.array(schedule.elapsed)
        self.reference = Reference.of(mixture.variances, mixture.shares, schedule.used[-1])
        self.scales = self.reference.scales(WIDEST_SCALE)
        self.precisions = precisions(schedule)
        self.dofs = self.used[1:] - 1.0
        self.unsmoothed = _unsmoothed(np.array(schedule.packets))
        if len(self.dofs) * len(self.reference.variances) ** 2 > MOST_PAIRS:
            raise too_large()
        self.cells = self._cells(np.sort(_samples(self.reference, self.dofs, resolution.reach)))

    def weighed(self, s: Floats, dof: Floats) -> tuple[Floats, Floats, Floats]:
        """As `weigh`, and then the weight."""
        posterior, log_likelihood = weigh(self.reference.law, s, dof)
        return posterior, log_likelihood, self.reference.mass(s, dof, log_likelihood) + self.tail / NEGLIGIBLE

    def _cells(self, samples: Floats) -> Cells:
        distinct, count = np.ones(samples.shape, bool), len(self.scales)
        distinct[:, 1:] = samples[:, 1:] > samples[:, :-1] * (1 + 1e-12)
        stage = distinct.nonzero()[0]
        s = samples[distinct]
        stride = 1 + BLOCK // len(self.reference.variances)
        blocks = [
            self._sampled(s[first : first + stride], self.dofs[stage[first : first + stride]])
            for first in tracked(range(0, len(s), stride), "Meshes")
        ]
        scale, leader, rate, root, has_mass = map(np.concatenate, zip(*blocks, strict=True))
        band = np.minimum.accumulate((scale + count * stage)[::-1])[::-1] % count
        density = PANELS_PER_LOG_ODDS * rate[distinct.cumsum().reshape(samples.shape) - 1]
        density = _graded(samples, density)[distinct] * root
        density *= 1 + min(EARLY * len(self.dofs) ** 0.5, 2) / (1 + stage)

        # Within a stretch where the posterior is settled, only the ends matter.
        kept, ends = leader < 0, bounds(stage, band, leader)
        kept[ends[:-1]] = kept[ends[1:] - 1] = True
        (own,) = np.nonzero(kept)
        i, j = np.array([own[:-1], own[1:]])[:, stage[own[:-1]] == stage[own[1:]]]
        labels = stage[i], band[i], np.where(leader[i] == leader[j], leader[i], -1), np.zeros(len(i), np.intp)
        means = (density[i] + density[j]) / 2, (root[i] + root[j]) / 2
        return Cells(*labels, s[i], s[j], *means, has_mass[i])

    def _sampled(self, s: Floats, dof: Floats) -> tuple[Indices, Indices, Floats, Floats, Flags]:
        """The least scale alive, the leader, the posterior's rate, the weight's root, and `has_mass`."""
        posterior, _, weight = self.weighed(s, dof)
        rates = self.reference.law[:, RATE]
        least, doubt = self.tail / weight, 1 - posterior.max(axis=0)
        leader, (settled,) = np.full(len(s), -1), np.nonzero(doubt < least)
        leader[settled] = posterior[:, settled].argmax(axis=0)
        # Each variance's slope counts as the 8th root of its posterior. Powers cost far less than roots.
        unit = -rates[0] or 1.0
        powers = (rates[:, None] - rates @ posterior) / unit
        for _ in range(3):
            powers *= powers
        powers *= posterior
        steepest = unit * powers.max(axis=0, where=posterior > least, initial=0) ** (1 / 8)
        scale = (np.add.reduceat(posterior, self.scales[:-1]) > least).argmax(axis=0)
        has_mass = doubt > least / NEGLIGIBLE
        sd = np.sqrt(2 * dof + 2) * (self.reference.variances @ posterior)
        rate = np.maximum(steepest, has_mass * LEAST_RATE * np.abs(doubt) ** (1 / DEGREE) / sd)
        return scale, leader, rate, weight ** (1 / DEGREE), has_mass


def _unsmoothed(packets: Indices) -> Floats:
    """At each stage, from 0 to 1: how far its kink is a large batch's, and is met by a batch of few packets.

    Those hardly smooth it, so the nodes must follow it closely, and converge at a low order.
    """
    before, after = packets[1:-1], packets[2:]
    kink = np.sqrt(np.maximum(after - before, 0) / packets.sum())
    return np.concatenate([[0, 0], np.minimum(2 * kink, 1) * np.minimum(ROUGH_PACKETS / before, 1) ** 2])


def _graded(s: Floats, density: Floats) -> Floats:
    """The least density above the given one whose panels widen no more quickly than `GRADING`, on each line.

    A polynomial spreads its error over its whole panel, so none may be quick at one end and idle elsewhere.
    """
    widths, ramp = 1 / (density + 1e-100), GRADING * s
    rising = np.minimum.accumulate(widths - ramp, axis=1) + ramp
    falling = np.minimum.accumulate((widths + ramp)[:, ::-1], axis=1)[:, ::-1] - ramp
    result: Floats = 1 / np.minimum(rising, falling)
    return result


def _samples(reference: Reference, dofs: Floats, reach: float) -> Floats:
    """Values of s, a line for each stage, that show each variance's bulk and each switch of the posterior."""
    sds, count = reference.sds, len(reference.sds)
    # Variances that the data cannot tell apart show each other's surroundings.
    distinct = np.log(sds[1:] / sds[:-1]) * dofs[-1] ** 0.5 > 1
    distinct[:1] = distinct[-1:] = True
    exposed = np.concatenate([[True], distinct[1:] | distinct[:-1], [True]])[:count]
    bulks = (
        chi_quantile(dofs[:, None, None] + (BULK > 0), reach * BULK) ** 2 * reference.variances[exposed, None]
    )
    columns = [
        np.zeros((len(dofs), 1)),
        dofs[:, None] * reference.variances[~exposed],
        bulks.reshape(len(dofs), -1),
    ]
    if count > 1:
        centre, rate = _switches(reference, dofs)
        middle, unit = centre[:, distinct, None], 1 / rate[:, distinct, None]
        around = middle + SWITCH * unit
        # Other variances may be in doubt far beyond a switch, and graded panels need samples on the way.
        end = np.maximum(around.max(axis=(1, 2)), bulks[:, -1, -1])[:, None, None]
        far = SWITCH[-1] * 3 ** np.arange(1, np.log(max((end / unit).max() / SWITCH[-1], 1)) / np.log(3))
        beyond = np.minimum(middle + np.concatenate([-far, far]) * unit, end)
        # So they do from a bulk, where nearly equal variances stay in doubt far beyond it.
        width = bulks[..., -1:] - bulks[..., :1]
        slowest = np.diff(reference.law[:, RATE]).min()
        steps = width * 3.0 ** np.arange(-np.log(slowest * width.min() + 1e-30) / np.log(3))
        aside = np.minimum(np.concatenate([bulks[..., :1] - steps, bulks[..., -1:] + steps], axis=2), end)
        columns += [centre, *(own.reshape(len(dofs), -1) for own in (around, beyond, aside))]
    result: Floats = np.maximum(np.concatenate(columns, axis=1), 0)
    return result


def _switches(reference: Reference, dofs: Floats) -> tuple[Floats, Floats]:
    """For each stage and split of the variances: the s where the larger take the lead, and how fast."""
    law = reference.law
    offsets = np.outer(dofs, law[:, PER_DOF]) + law[:, LOG_SHARE]
    rates = law[:, RATE]
    splits = np.arange(len(rates) - 1)
    centre = np.full((len(dofs), len(splits)), -np.inf)
    rate = np.ones((len(dofs), len(splits)))
    for smaller in splits:
        # It stays ahead of all beyond a split until the first of them passes it.
        slopes = rates[smaller + 1 :] - rates[smaller]
        passed = (offsets[:, smaller, None] - offsets[:, smaller + 1 :]) / slopes
        first = np.minimum.accumulate(passed[:, ::-1], axis=1)[:, ::-1]
        by = np.where(passed == first, splits[: len(slopes)], len(slopes))
        by = np.minimum.accumulate(by[:, ::-1], axis=1)[:, ::-1]
        later = first > centre[:, smaller:]
        centre[:, smaller:][later], rate[:, smaller:][later] = first[later], slopes[by[later]]
    return centre, rate
