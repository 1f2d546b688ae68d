"""The rows of a regret: panels are halved until they resolve the rule, wherever it bends, folds or jumps.

The test is on integrals of the rule along each row, against a few smooth functions of the mean. What is
rough at one stage leaves a milder roughness at those before, so the mean of these integrals after a batch
is tested too.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.jumps import Jumps
from oabench_backends.arrays.fast.plane.lattice import Lattice
from oabench_backends.arrays.fast.plane.reference import Reference, chi_quantile, weigh
from oabench_backends.arrays.fast.plane.rows import DEGREE, NODES, Rows, Runs, bounds, panel_nodes, parts
from oabench_backends.arrays.fast.plane.step import Deviations
from oabench_backends.arrays.fast.plane.weights import Weights
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.errors import ToleranceError
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Flags, Floats, Indices
from oabench_backends.progress import tracked

PANELS_PER_SD = 0.28  # of s, before any halving
# A panel's error, in tails. The first pass is only compared with, and the second must be far better than it.
ROUGH, ALLOWED, TIGHTENING = 1000.0, 10.0, 10.0
MOST_HALVINGS = 45
MOST_PANELS = 1000  # at one stage. Each kink of a rule takes about ten.
BLOCK = 2**16  # panels times means at a time: enough to repay the calls, and a fraction of a second
SMOOTHING = 3.5  # each packet of a batch hides from the stage before what needs panels so many times narrower


@cache
def _to_legendre() -> Floats:
    return np.linalg.inv(legendre.legvander(NODES, DEGREE)).astype(np.float64)


class Tested(NamedTuple):
    """Panels of any stages, in order, with the test functions' values at their nodes."""

    stage: Indices
    low: Floats
    high: Floats
    values: Floats

    def of_stage(self, k: int) -> "Tested":
        return self.some(slice(*self.stage.searchsorted([k, k + 1])))

    def some(self, own: slice | Indices | Flags) -> "Tested":
        return Tested(self.stage[own], self.low[own], self.high[own], self.values[own])

    def rows(self) -> Rows:
        return Rows.apart(self.low, self.high)


class RuleMesh:
    """`rows` has all stages, and `runs` one for each. `weights[k]` integrate over its states that go on.

    After the stages in `rough`, a batch is too small to smooth what the rule does next. `memory` counts the
    weights. Its own use of memory is checked as it grows.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        schedule: Schedule,
        resolution: Resolution,
        reference: Reference,
        jumps: Jumps,
        lattices: Mapping[int, Lattice],
        effects: tuple[float, float],
    ) -> None:
        self.arithmetic, self.schedule = arithmetic, schedule
        self.resolution, self.reference = resolution, reference
        self.jumps, self.lattices = jumps, lattices
        self.dofs = np.array(schedule.used) - 1.0
        self._tests = {
            k: _test_functions(lattice, effects, reference.sds[0] / math.sqrt(schedule.elapsed[k]))
            for k, lattice in lattices.items()
        }
        self._known: dict[tuple[int, float, float], Weights] = {}
        self._held = 0
        self._sizes = np.array([0, *(lattice.size + 50 for lattice in lattices.values())])
        single = np.array(schedule.packets) == 1
        self._single = single | np.roll(single, 1)
        plain = self._plain_panels()
        own = self._halved(*plain, self._rule_integrals)
        inherited = self._inherited(Tested(*plain, plain[1]), own)
        self.rough = {
            k for k, found in inherited.items() if len(found.stage) > np.count_nonzero(plain[0] == k) + 1
        }
        stage, low, high = _finest([own, *inherited.values()])
        self._rule_integrals(stage, low, high)
        self.stage, self.rows = stage, Rows.apart(low, high)
        lines = [self._known[key] for key in zip(stage.tolist(), low.tolist(), high.tolist(), strict=True)]
        ends = stage.searchsorted(np.arange(1, len(lattices) + 2))
        self.runs = Runs.of(self.rows, ends[:-1], ends[1:])
        stages = [lines[i:j] for i, j in pairwise(ends)]
        self.memory = float(self.runs.heights @ [len(Weights.span(own)) for own in stages])
        check_memory(self._held + 2 * self.memory)
        self.weights = dict(zip(lattices, map(Weights.stacked, stages), strict=True))
        self._known.clear()

    def _plain_panels(self) -> tuple[Indices, Floats, Floats]:
        """Even in √s."""
        k = np.array(list(self.lattices))
        sds, reach = self.reference.sds, self.resolution.reach
        low = sds[0] * chi_quantile(self.dofs[k], -reach)
        high = sds[-1] * chi_quantile(self.dofs[k] + 1, reach)
        # The stages' errors add up, and each falls about as the sixth power of the width.
        density = PANELS_PER_SD * max(len(k) / 12, 1) ** (1 / 6)
        counts = self.resolution.count(density * (high - low) / math.sqrt(sds[0] * sds[-1] / 2))
        stretch, within = parts(counts)
        low, width = low[stretch], ((high - low) / counts)[stretch]
        return k[stretch], (low + width * within) ** 2, (low + width * (within + 1)) ** 2

    def _rule_integrals(self, stage: Indices, low: Floats, high: Floats) -> Floats:
        keys = list(zip(stage.tolist(), low.tolist(), high.tolist(), strict=True))
        (new,) = np.nonzero([key not in self._known for key in keys])
        nodes = panel_nodes(low, high)
        values = np.zeros((len(low), DEGREE + 1, 3))
        ends = bounds(np.cumsum(self._sizes[stage[new]]) // BLOCK).tolist()
        for start, end in tracked(list(pairwise(ends)), "Meshes"):
            block = new[start:end]
            by_stage = {int(stage[block[i]]): block[i:j] for i, j in pairwise(bounds(stage[block]))}
            weights = self.jumps.weights(
                {k: nodes[part].ravel() for k, part in by_stage.items()}, self.lattices
            )
            for k, part in by_stage.items():
                lines = weights[k].split(DEGREE + 1)
                self._known.update(zip((keys[i] for i in part.tolist()), lines, strict=True))
                values[part] = weights[k].integrals(self._tests[k]).reshape(len(part), DEGREE + 1, -1)
                self._held += weights[k].core.size
            check_memory(self._held)
        return values

    def _halved(
        self, stage: Indices, low: Floats, high: Floats, function: Callable[[Indices, Floats, Floats], Floats]
    ) -> Tested:
        settled, counts = [], np.zeros(len(self.dofs))
        for halvings in range(MOST_HALVINGS + 1):
            tested = Tested(stage, low, high, function(stage, low, high))
            rough = self._is_rough(tested) & (halvings < MOST_HALVINGS) & (high - low > 1e-13 * high)
            settled.append(tested.some(~rough))
            counts += np.bincount(stage[rough], minlength=len(counts))
            if counts.max() > MOST_PANELS:
                raise ToleranceError(
                    "The rule changes too often with s. Smooth it, or ask for a looser tolerance."
                )
            if not rough.any():
                break
            stage = stage[rough].repeat(2)
            edges = np.array([low, (low + high) / 2, high]).T[rough]
            low, high = edges[:, :2].ravel(), edges[:, 1:].ravel()
        found = Tested(*map(np.concatenate, zip(*settled, strict=True)))
        return found.some(np.lexsort((found.low, found.stage)))

    def _is_rough(self, tested: Tested) -> Flags:
        """Against a smooth density, the error is the Legendre term of about twice the degree.

        Beside a batch of one packet there is no u to smooth the density, and the last term counts in full.
        """
        terms = np.abs(_to_legendre() @ tested.values).sum(axis=2)
        middle, later, last = (terms[:, DEGREE - 5 :: 2] + terms[:, DEGREE - 4 :: 2]).T + 1e-300
        # A step near an end has terms that wave, and the last two may fall in a trough.
        last = np.maximum(last, later * np.minimum(later / middle, 1))
        errors = last * np.where(self._single[tested.stage], 1, np.clip((last / middle) ** 2, 0.003, 1))
        states = (
            np.concatenate([tested.low, (tested.low + tested.high) / 2, tested.high]),
            np.tile(self.dofs[tested.stage], 3),
        )
        mass = (
            self.reference.mass(*states, weigh(self.reference.law, *states)[1]).reshape(3, -1).max(axis=0)
            / self.reference.shares.min()
        )
        refinement = self.resolution.refinement
        allowed = self.resolution.tail * (ALLOWED / TIGHTENING ** (refinement - 1) if refinement else ROUGH)
        result: Flags = errors * np.minimum(mass, 1) * np.minimum(self._widths(tested), 1) > allowed
        return result

    def _widths(self, tested: Tested) -> Floats:
        """In standard deviations of s, about."""
        result: Floats = (np.sqrt(tested.high) - np.sqrt(tested.low)) / self.reference.sds[0]
        return result

    def _inherited(self, plain: Tested, own: Tested) -> dict[int, Tested]:
        inherited: dict[int, Tested] = {}
        for k in tracked(range(len(self.lattices) - 1, 0, -1), "Meshes"):
            packets = self.schedule.packets[k]
            later = (own.of_stage(k + 1), inherited.get(k + 1))
            # What is inherited twice has been smoothed at least by the move of the mean in between.
            steps = [
                (tested, max(packets - 1, moves))
                for moves, tested in enumerate(later)
                if tested and self._widths(tested).min() < SMOOTHING ** (1 - packets)
            ]
            if steps:
                inherited[k] = self._halved(*plain.of_stage(k)[:3], self._after_batch(k, steps))
        return inherited

    def _after_batch(
        self, k: int, later: list[tuple[Tested, int]]
    ) -> Callable[[Indices, Floats, Floats], Floats]:
        """Each of the `later` tests comes with the degrees of freedom of the rise in s before it."""
        arithmetic, steps = self.arithmetic, []
        for tested, rise in later:
            rows, dof = tested.rows(), np.array([rise])
            whole = Runs.of(rows, np.array([0]), np.array([len(rows.panels)]))
            deviations = Deviations(arithmetic, self.resolution, self.reference, rows, dof)
            steps.append((deviations, dof, whole, arithmetic.to_device(tested.values.reshape(-1, 3))))

        def means(stage: Indices, low: Floats, high: Floats) -> Floats:
            s = panel_nodes(low, high).ravel()
            seen = np.array([self.schedule.used[k]])
            batch = np.zeros(len(s), np.intp)
            total = sum(
                step.matrix(step.origins(s, batch, seen, dof, whole), values.shape[0]) @ values
                for step, dof, whole, values in steps
            )
            return arithmetic.to_host(total).reshape(len(low), DEGREE + 1, 3)

        return means


def _finest(meshes: list[Tested]) -> tuple[Indices, Floats, Floats]:
    """All came by halving the same panels, so of those with one start the shortest is wanted."""
    stage, low, high, _ = map(np.concatenate, zip(*meshes, strict=True))
    order = np.lexsort((high, low, stage))
    stage, low, high = stage[order], low[order], high[order]
    first = np.append(True, (stage[1:] != stage[:-1]) | (low[1:] != low[:-1]))
    return stage[first], low[first], high[first]


def _test_functions(lattice: Lattice, effects: tuple[float, float], sd: float) -> Floats:
    """A plateau over the effects with Gaussian sides, plain and with ripples as wide as the data's spread."""
    z = lattice.means() / sd
    beyond = np.logaddexp(0, effects[0] / sd - z) + np.logaddexp(0, z - effects[1] / sd)
    plateau = np.exp(-(beyond**2) / 2) * (lattice.spacing / sd / 2.5)
    return np.column_stack([plateau, plateau * np.cos(z), plateau * np.sin(z)])
