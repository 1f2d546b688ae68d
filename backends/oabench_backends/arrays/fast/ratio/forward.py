"""The forward pass on the ratio, for a rule on the t statistic whose thresholds are not far in the tails.

It carries the paths at α = 0 that are still going on, as masses at the nodes: the transpose of the backward
step. At any effect, a chance is their sum against the likelihood ratio. That is accurate where the ratio
falls away from the threshold: below it for a positive effect, and above it for a negative one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.ratio.chain import Mesh
from oabench_backends.arrays.fast.ratio.likelihood import (
    TERMS,
    inexactness,
    log_mean_tilt,
    log_mean_tilts,
    remainder,
)
from oabench_backends.arrays.fast.ratio.panels import BROADEST, LIMIT, NODES, chebyshev, nodes_of
from oabench_backends.arrays.fast.ratio.priors import null_chain
from oabench_backends.arrays.fast.ratio.step import NO_DOF, push_masses
from oabench_backends.arrays.fast.resolution import Resolution
from oabench_backends.arrays.primitives import Floats1, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Boundary, Cone
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Array, Floats

DEEPEST = 20.0  # −log of the chance, at α = 0, of passing a threshold
BROADEST_PANEL = 6.0  # at fineness 1, in standard errors, if no threshold is deep
JUMP = 0.0  # the order of the singularity at a threshold
LARGEST_EXPONENT = 600.0


class Masses(NamedTuple):
    edges: Array
    at_nodes: Array


def depth_of(schedule: Schedule, rule: Sequence[Boundary]) -> float:
    """That of the deepest threshold; infinite if the rule sees more than the t statistic."""
    stages = zip(rule, schedule.elapsed[1:], schedule.used[1:], strict=True)
    return max(b.depth(t, n) if isinstance(b, Cone) and b.is_scale_free else math.inf for b, t, n in stages)


class RatioForward:
    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        resolution: Resolution,
        rule: Sequence[Boundary],
        alpha: Floats,
        beta: Floats,
    ) -> None:
        self.arithmetic, self.schedule, self.good = arithmetic, schedule, alpha > 0
        t = np.array(schedule.elapsed[1:])
        n = np.array(schedule.used[1:])
        send = arithmetic.to_device
        remainders = np.array(list(map(remainder, schedule.used[1:])))
        loss = float(np.abs(alpha).max())
        self.floor = resolution.floor(len(schedule), loss) + loss * inexactness(remainders)
        self._effects = send(alpha / np.sqrt(beta))
        self._remainders = send(remainders)
        self._transform = send(chebyshev(NODES)[1].T)

        # At a deep threshold, few paths at α = 0 stand for many at another effect.
        depth = depth_of(schedule, rule)
        resolution = evolve(resolution, tail=resolution.tail * math.exp(-depth))
        chain = null_chain(schedule, resolution.tail)
        limits = np.sqrt(-t * np.expm1(-((resolution.reach + 1) ** 2) / np.maximum(n - 1, NO_DOF)))
        chain.gradings[1:, :, LIMIT] = limits[:, None]
        chain.gradings[1:, :, BROADEST] = (BROADEST_PANEL * np.sqrt(t / n / max(1, depth / 2)))[:, None]
        self.mesh = Mesh(arithmetic, chain, resolution)
        self.work = self.mesh.work + 2e-6 * len(alpha) * len(schedule) * resolution.fineness
        self.memory = self.mesh.memory + 3 * len(alpha) * len(schedule)

        cones = [cone for cone in rule if isinstance(cone, Cone)]
        self._slopes = np.array([cone.slope for cone in cones])
        self._certain = np.array(list(map(Cone.is_certain, cones, schedule.elapsed[1:])))
        # The likelihood ratio of an effect that puts its data at the threshold changes over this distance.
        slopes = np.where(self._certain, 0, self._slopes)
        scales = (t - slopes**2) / (n * np.abs(slopes) + 1e-300)
        self._lay_out(send(np.array([self._slopes, scales, 0 * t, 0 * t]).T))

    def _lay_out(self, crossings: Array) -> None:
        """Singularities come from later stages, so all panels are laid out before the pass."""
        mesh, singularities, found = self.mesh, self.mesh.no_singularities(), []
        for k in range(len(self._slopes), 0, -1):
            found.append(mesh.own_edges(k, crossings[k - 1, :], singularities))
            between, singularities = mesh.edges_before(k, crossings[k - 1, :], singularities, JUMP)
            found.append(between)
        edges = self.arithmetic.rows(found, mesh.capacity + 2)[::-1]
        counts = np.count_nonzero(edges < math.inf, axis=1)
        self._edges = [row[: count + 1] for row, count in zip(found[::-1], counts.tolist(), strict=True)]
        own, panels = edges[1::2, : counts.max()], counts[1::2] - 1
        self._stopping = np.minimum(np.count_nonzero(own < self._slopes[:, None], axis=1), panels).tolist()
        nodes = nodes_of(np.minimum(own, 1), chebyshev(NODES)[0])
        self._nodes = self.arithmetic.to_device(nodes.reshape(len(own), -1))

    def push(self, k: int, kept: Masses | None) -> tuple[Masses, Array]:
        arithmetic, mesh = self.arithmetic, self.mesh
        between, own = self._edges[2 * k - 2 : 2 * k]
        kept = kept or Masses(arithmetic.zeros(2), arithmetic.zeros(NODES) + 1 / NODES)
        if mesh.chain.has_deviations[k - 1]:
            kept = Masses(between[:-1], self._moved(mesh.deviations[k - 1, :], kept, between))
        masses = self._moved(mesh.means[k - 1, :], kept, own)
        stopping = self._stopping[k - 1]
        stage = self.schedule.elapsed[k], float(self.schedule.used[k]), self._remainders[k - 1, :]
        paths = self._nodes[k - 1, : masses.shape[0]], masses, stopping * NODES
        chances = arithmetic.empty(len(self.good))
        arithmetic.run(weigh_paths, len(self.good), *stage, self._effects, *paths, chances)
        going_on = masses[stopping * NODES :] if stopping * NODES < masses.shape[0] else masses[:0]
        return Masses(own[stopping:-1], going_on), chances

    def _moved(self, step: Array, sources: Masses, edges: Array) -> Array:
        arithmetic, xp, panels = self.arithmetic, self.arithmetic.xp, edges.shape[0] - 2
        if not (blocks := sources.edges.shape[0] - 1):
            return arithmetic.zeros(panels * NODES)
        moments = arithmetic.empty(blocks * NODES, panels, NODES)
        arithmetic.run(push_masses, blocks, step, self.mesh.rules, *sources, edges, moments)
        return xp.reshape(xp.sum(moments, axis=0) @ self._transform, (-1,))

    def chances(self, tallies: Sequence[Array]) -> Floats:
        chances = self.arithmetic.rows(tallies, len(self.good))
        # Where all paths do the same, those far from α = 0 count too, and they are the ones that were left.
        for row in np.flatnonzero(self._certain):
            left = np.where(self.good, 1 - chances[:row].sum(axis=0), chances[row - 1] if row else 1)
            chances[row] = np.where(self.good == (self._slopes[row] > 0), left, 0)
        return chances


def _weigh_paths(
    arithmetic: Arithmetic,
    t: float,
    n: float,
    remainder: Array,
    effects: Array,
    w: Array,
    masses: Array,
    stopping: int,
    out: Array,
) -> None:
    xp = arithmetic.xp
    for part in arithmetic.parts(out.shape[0], w.shape[0]):
        effect = effects[part, None]
        z = arithmetic.kernels.laplace_argument(1.0, n, effect) * w
        logs = log_mean_tilts(arithmetic, z, n, remainder) + arithmetic.kernels.log_tilt(0.0, t, effect, 1.0)
        counted = (effect > 0) == (arithmetic.arange(w.shape[0]) < stopping)
        out[part] = xp.where(counted, xp.exp(xp.minimum(logs, LARGEST_EXPONENT)), 0.0) @ masses


@primitive(_weigh_paths)
def weigh_paths(
    point: int,
    t: float,
    n: float,
    remainder: Floats1,
    effects: Floats1,
    w: Floats1,
    masses: Floats1,
    stopping: int,
    out: Floats1,
) -> None:
    """Over the first `stopping` nodes for a positive effect, and over the rest for any other."""
    effect, total = effects[point], 0.0
    tilt = kernels.log_tilt(0.0, t, effect, 1.0)
    slope = kernels.laplace_argument(1.0, n, effect)
    for i in lanes(0 if effect > 0 else stopping, stopping if effect > 0 else len(w)):
        log = tilt + log_mean_tilt(slope * w[i], n, remainder, TERMS)
        total += masses[i] * math.exp(min(log, LARGEST_EXPONENT))
    out[point] = total
