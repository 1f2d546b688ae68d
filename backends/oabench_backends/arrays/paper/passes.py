"""Theorems 2 and 4 on one grid: rₖ = min((1 − t)·g₁, ε·g₂ + ∬ rₖ₊₁·h dy du), by the midpoint rule.

Values are arrays along s and x, and at stage 0 single numbers.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import frozen
from scipy import special

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.paper.crossing import GOES_ON, STOPS, THRESHOLD, find_crossings
from oabench_backends.arrays.paper.step import Nodes, Step
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive
from oabench_backends.host import kernels
from oabench_backends.host.special_kernels import log_constant
from oabench_backends.model.boundaries import Boundary, Curve, Function, Level, Threshold
from oabench_backends.model.grid import Grid
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Array, Floats

KNOTS = 96  # of a boundary
TAIL = 1e-7  # of s, beyond the knots


@frozen(eq=False)
class Atoms:
    alpha: Floats
    beta: Floats
    weight: Floats

    @classmethod
    def of(cls, points: Points) -> Self:
        return cls(*(np.array(column, dtype=float) for column in (points.alpha, points.beta, points.weight)))


def node_counts(grid: Grid) -> tuple[int, int]:
    """Along x and along s. A last node that only rounding puts outside is kept."""
    half, along = (
        min(steps * (1 + 1e-9), 1e18) for steps in (grid.x_max / grid.x_step, grid.s_max / grid.s_step)
    )
    return 2 * math.floor(half) + 1, max(math.floor(along + 0.5), 1)


class _OnGrid:
    """The density of (x, s) at an atom is a column along s times a row along x, which peaks at 1.

    Atoms with α > 0 come first. At stage k an atom's density counts `factors[k, atom]` times, and the two
    ends of x count `beyond[k, atom]` more.
    """

    def __init__(
        self, nodes: Nodes, schedule: Schedule, atoms: Atoms, floor: float, factors: Floats, beyond: Floats
    ) -> None:
        self.arithmetic, self.nodes, self.schedule, self.floor = nodes.arithmetic, nodes, schedule, floor
        self.order = np.argsort(atoms.alpha <= 0, kind="stable")
        self.good = int((atoms.alpha > 0).sum())
        self.largest_variance = float(atoms.beta.max())
        send = nodes.arithmetic.to_device
        self._atoms = send(np.array([atoms.alpha, atoms.beta])[:, self.order])
        self._factors, self._beyond = send(factors[:, self.order]), send(beyond[:, self.order])
        start = np.ones((nodes.along, 1))
        start[0] = nodes.first_weight(schedule.packets[0])
        self._start = send(start * (nodes.grid.x_step * nodes.grid.s_step))

    def _step(self, k: int) -> Step:
        return Step(self.nodes, self.schedule, k, self.largest_variance)

    def _densities(self, k: int) -> list[tuple[Array, Array]]:
        """Their two factors, a row for each atom: for the good atoms, and for the rest."""
        nodes, t, n = self.nodes, self.schedule.elapsed[k], self.schedule.used[k]
        count = len(self.order)
        along, across = self.arithmetic.empty(count, nodes.along), self.arithmetic.empty(count, nodes.across)
        stage = t, float(n), float(log_constant(t, n)), self._factors[k, :], self._beyond[k, ...]
        self.arithmetic.run(factor_densities, count, *stage, self._atoms, nodes.s, nodes.x, along, across)
        sides = slice(0, self.good), slice(self.good, count) if self.good < count else slice(0, 0)
        return [(along[side, :], across[side, :]) for side in sides]


class GridBackward(_OnGrid):
    def __init__(self, nodes: Nodes, schedule: Schedule, atoms: Atoms, floor: float) -> None:
        stakes = np.array(
            [loss(atoms.alpha, atoms.weight) for loss in (kernels.stop_loss, kernels.batch_loss)]
        )
        factors = schedule.loss_weights @ stakes
        super().__init__(nodes, schedule, atoms, floor, factors, np.zeros((*factors.shape, 2)))
        self._first_losses = (schedule.loss_weights[0] * stakes.sum(axis=1)).tolist()
        t = np.array(schedule.elapsed[1:])
        n = np.array(schedule.used[1:])
        grid = nodes.grid
        least = special.chdtri(n, 1 - TAIL) * atoms.beta.min()
        most = special.chdtri(n, TAIL) * atoms.beta.max()
        most = np.minimum(most, grid.s_max) + np.minimum(np.abs(atoms.alpha).max() * t, grid.x_max) ** 2 / t
        self._roots = np.linspace(np.sqrt(np.minimum(least, most / 2)), np.sqrt(most), KNOTS, axis=1)
        self._roots_on_device = self.arithmetic.to_device(self._roots)

    def losses(self, k: int) -> tuple[Array, Array]:
        stop, batch = (along.T @ across for along, across in self._densities(k)) if k else self._first_losses
        return stop, batch

    def crossing(self, k: int, stop: Array, go: Array) -> Array:
        out, nodes = self.arithmetic.empty(3, KNOTS), self.nodes
        stage = self.schedule.elapsed[k], nodes.grid.s_step, self._roots_on_device[k - 1, :]
        self.arithmetic.run(find_crossings, KNOTS, *stage, nodes.x, stop, go, out)
        return out

    def pull(self, k: int, crossing: Array, stop: Array, go: Array) -> Array:
        values = self.arithmetic.xp.minimum(stop, go)
        return self._step(k - 1).pull(values) if k > 1 else self.arithmetic.xp.sum(values * self._start)

    def risk(self, values: Array) -> float:
        return float(values)

    def boundaries(self, crossings: Sequence[Array]) -> list[Boundary]:
        found = self.arithmetic.rows(crossings, 3 * KNOTS).reshape(-1, 3, KNOTS)
        return [
            Curve(tuple(roots.tolist()), 1, tuple(stage[THRESHOLD].tolist()))
            if stage[STOPS].any() and stage[GOES_ON].any()
            else Level(-math.inf if stage[GOES_ON].any() else math.inf)
            for roots, stage in zip(self._roots, found, strict=False)
        ]

    def stage_risks(self, crossings: Sequence[Array]) -> Floats:
        return np.empty((0, 0))


class GridForward(_OnGrid):
    """What lies beyond either end of x fares as that end does."""

    def __init__(
        self, nodes: Nodes, schedule: Schedule, atoms: Atoms, floor: float, rule: Sequence[Boundary]
    ) -> None:
        t = np.array([1.0, *schedule.elapsed[1:]])[:, None, None]
        step = nodes.grid.x_step
        sd = np.sqrt(t * atoms.beta[:, None])
        means = t * np.outer(atoms.alpha, [-1, 1])
        beyond = special.ndtr((means - nodes.host_x[-1] - step / 2) / sd) * math.sqrt(2 * math.pi) * sd / step
        super().__init__(nodes, schedule, atoms, floor, np.ones(beyond.shape[:2]), beyond)
        self.rule = rule

    def push(self, k: int, kept: Array | None) -> tuple[Array, list[Array]]:
        arrived = self._start if kept is None else self._step(k - 1).push(kept)
        kept = arrived * self.arithmetic.to_device(self._going_on(k))
        sides = zip(self._densities(k), (arrived - kept, kept), strict=True)
        return kept, [self.arithmetic.xp.vecdot(along @ mass, across) for (along, across), mass in sides]

    def chances(self, tallies: Sequence[list[Array]]) -> Floats:
        found = self.arithmetic.rows([side for tally in tallies for side in tally], len(self.order))
        return found[:, np.argsort(self.order)]

    def _going_on(self, k: int) -> Floats:
        """The rule's chance at each node. A threshold cuts a node's cell in proportion."""
        x, s = np.meshgrid(self.nodes.host_x, self.nodes.host_s)
        boundary = self.rule[k - 1]
        if isinstance(boundary, Function):
            return np.broadcast_to(boundary.chance(x, s), x.shape).astype(float)
        assert isinstance(boundary, Threshold)
        threshold = boundary.threshold(kernels.sum_of_squares(x, s, self.schedule.elapsed[k]))
        result: Floats = np.clip((x - threshold) / self.nodes.grid.x_step + 0.5, 0, 1)
        return result


def _factor_densities(
    arithmetic: Arithmetic,
    t: float,
    n: float,
    log_constant: float,
    factors: Array,
    beyond: Array,
    atoms: Array,
    s: Array,
    x: Array,
    along: Array,
    across: Array,
) -> None:
    exp, alpha, beta = arithmetic.xp.exp, atoms[0, :, None], atoms[1, :, None]
    along[...] = factors[:, None] * exp(
        arithmetic.kernels.log_deviations_likelihood(s, n, beta) + log_constant
    )
    across[...] = exp(arithmetic.kernels.log_income_likelihood(x, t, alpha, beta))
    across[:, 0] += beyond[:, 0]
    across[:, -1] += beyond[:, 1]


@primitive(_factor_densities)
def factor_densities(
    atom: int,
    t: float,
    n: float,
    log_constant: float,
    factors: Floats1,
    beyond: Floats2,
    atoms: Floats2,
    s: Floats1,
    x: Floats1,
    along: Floats2,
    across: Floats2,
) -> None:
    alpha, beta = atoms[0, atom], atoms[1, atom]
    for i in lanes(0, len(s)):
        along[atom, i] = factors[atom] * math.exp(
            kernels.log_deviations_likelihood(s[i], n, beta) + log_constant
        )
    for i in lanes(0, len(x)):
        across[atom, i] = math.exp(kernels.log_income_likelihood(x[i], t, alpha, beta))
    across[atom, 0] += beyond[atom, 0]
    across[atom, len(x) - 1] += beyond[atom, 1]
