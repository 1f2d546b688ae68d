"""The rows of a regret, which resolve the rule wherever it bends, folds or jumps.

The test is on integrals of the rule along each row, against a few smooth functions of the mean. What is
rough at one stage leaves a milder roughness at those before, so the mean of these integrals after a batch
is tested too. The batch needs only the rows that this second test asks for, which are far fewer.
"""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.plane.halving import Halving, Spans, Tested
from oabench_backends.arrays.fast.plane.jumps import Jumps
from oabench_backends.arrays.fast.plane.lattice import Lattice
from oabench_backends.arrays.fast.plane.reference import Reference, chi_quantile
from oabench_backends.arrays.fast.plane.rows import (
    DEGREE,
    TO_POWERS,
    Runs,
    bounds,
    panel_nodes,
    parts,
    places,
)
from oabench_backends.arrays.fast.plane.step import Deviations
from oabench_backends.arrays.fast.plane.weights import Weights
from oabench_backends.arrays.fast.resolution import Resolution, check_memory
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.panels import powers
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

PANELS_PER_SD = 0.28  # of s, before any halving
BLOCK = 2**16  # panels times means at a time: enough to repay the calls, and a fraction of a second
TESTS = 3


class RuleMesh:
    """`rows` has all stages twice: each has one of the `runs`, and one of the coarser `batch_runs`.

    `weights[k]` integrate over the states that go on. `interpolation` has the taps, as `convolve` takes them,
    from a stage's batch run to its run. After the stages in `rough`, a batch is too small to smooth what the
    rule does next. `memory` counts the weights. Its own use of memory is checked as it grows.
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
        self._tests = {k: self._test_functions(k, effects) for k in lattices}
        self._known: dict[tuple[int, float, float], Weights] = {}
        self._held = 0
        self._sizes = np.array([0, *(lattice.size + 50 for lattice in lattices.values())])
        halving, plain = Halving(schedule, resolution, reference), self._plain_panels()
        counts = np.bincount(plain.stage)
        own = halving.resolved(plain, self._rule_integrals)
        inherited = self._inherited(halving, plain, own)
        self.rough = {k for k, found in inherited.items() if len(found.values) > counts[k] + 1}
        coarse = Spans.finest(plain, *(found.spans for found in inherited.values()))
        fine = Spans.finest(own.spans, coarse)
        self.rows = Spans.joined(fine, coarse).rows()
        self.runs, self.batch_runs = self._runs(fine, 0), self._runs(coarse, len(fine.stage))
        self.interpolation = self._interpolation(fine, coarse)
        self.memory, self.weights = self._weights(fine)

    def _test_functions(self, k: int, effects: tuple[float, float]) -> Floats:
        """A plateau over the effects with Gaussian sides, plain and with ripples.

        It rises with the size of the mean, as a wrong chance costs the effects that can come there. The cuts
        of the stages on either side leave edges as sharp as a batch's move, and so are the ripples. A small
        batch leaves kinks too, so they shorten with each refinement.
        """
        schedule, lattice, mean = self.schedule, self.lattices[k], self.lattices[k].means()
        narrow, wide = self.reference.sds[[0, -1]] / math.sqrt(schedule.elapsed[k])
        beyond = np.logaddexp(0, (effects[0] - mean) / wide) + np.logaddexp(0, (mean - effects[1]) / wide)
        tilt = 1 / np.sqrt(1 + self.resolution.loss**2 / (1 + wide**2 + mean**2))
        plateau = tilt * np.exp(-(beyond**2) / 2) * (lattice.spacing / narrow / 2.5)
        sharpness = math.sqrt(schedule.used[k] / min(schedule.packets[k - 1 : k + 1]))
        phase = mean / narrow * self.resolution.fineness * sharpness
        return np.column_stack([plateau, plateau * np.cos(phase), plateau * np.sin(phase)])

    def _plain_panels(self) -> Spans:
        """Even in √s."""
        k = np.array(list(self.lattices))
        sds, reach, dofs = self.reference.sds, self.resolution.reach, np.array(self.schedule.used)[k] - 1.0
        low, high = sds[0] * chi_quantile(dofs, -reach), sds[-1] * chi_quantile(dofs + 1, reach)
        # The stages' errors add up, and each falls about as the sixth power of the width.
        density = PANELS_PER_SD * max(len(k) / 12, 1) ** (1 / 6)
        counts = self.resolution.count(density * (high - low) / math.sqrt(sds[0] * sds[-1] / 2))
        stretch, within = parts(counts)
        low, width = low[stretch], ((high - low) / counts)[stretch]
        return Spans(k[stretch], (low + width * within) ** 2, (low + width * (within + 1)) ** 2)

    def _rule_integrals(self, spans: Spans) -> Floats:
        stage, keys = spans.stage, _keys(spans)
        (new,) = np.nonzero([key not in self._known for key in keys])
        nodes = panel_nodes(spans.low, spans.high)
        values = np.zeros((len(stage), DEGREE + 1, TESTS))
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

    def _inherited(self, halving: Halving, plain: Spans, own: Tested) -> dict[int, Tested]:
        inherited: dict[int, Tested] = {}
        counts = np.bincount(plain.stage)
        for k in tracked(range(len(self.lattices) - 1, 0, -1), "Meshes"):
            # What is inherited twice has been smoothed at least by the move of the mean in between.
            later = [
                (tested, max(self.schedule.packets[k] - 1, moves))
                for moves, tested in enumerate((own.of_stage(k + 1), inherited.get(k + 1)))
                if tested and len(tested.values) > counts[k + 1]
            ]
            if later:
                inherited[k] = halving.resolved(plain.some(plain.at(k)), self._after_batch(k, later))
        return inherited

    def _after_batch(self, k: int, later: list[tuple[Tested, int]]) -> Callable[[Spans], Floats]:
        """Each of the `later` tests comes with the degrees of freedom of the rise in s before it."""
        arithmetic, steps = self.arithmetic, []
        for tested, rise in later:
            rows, dof = tested.spans.rows(), np.array([rise])
            whole = Runs.of(rows, np.array([0]), np.array([len(rows.panels)]))
            deviations = Deviations(arithmetic, self.resolution, self.reference, rows, dof)
            steps.append((deviations, dof, whole, arithmetic.to_device(tested.values.reshape(-1, TESTS))))

        def means(spans: Spans) -> Floats:
            s = panel_nodes(spans.low, spans.high).ravel()
            seen = np.array([self.schedule.used[k]])
            batch = np.zeros(len(s), np.intp)
            total = sum(
                step.matrix(step.origins(s, batch, seen, dof, whole), values.shape[0]) @ values
                for step, dof, whole, values in steps
            )
            return arithmetic.to_host(total).reshape(-1, DEGREE + 1, TESTS)

        return means

    def _runs(self, spans: Spans, first: int) -> Runs:
        ends = first + bounds(spans.stage)
        return Runs.of(self.rows, ends[:-1], ends[1:])

    def _interpolation(self, fine: Spans, coarse: Spans) -> Floats:
        # Complex numbers sort by their real part first.
        within = (coarse.stage + 1j * coarse.low).searchsorted(fine.stage + 1j * fine.low, "right") - 1
        panel = len(fine.stage) + within.repeat(DEGREE + 1)
        basis = powers(places(self.rows.panels, panel, self.rows.s[: len(panel)]), DEGREE).T @ TO_POWERS
        start = panel * (DEGREE + 1) - self.batch_runs.top[fine.stage - 1].repeat(DEGREE + 1)
        # A tap serves both signs of its offset.
        return np.ascontiguousarray(np.column_stack([basis / 2, start]))[:, None]

    def _weights(self, spans: Spans) -> tuple[float, dict[int, Weights]]:
        self._rule_integrals(spans)
        lines = [self._known[key] for key in _keys(spans)]
        stages = [lines[i:j] for i, j in pairwise(bounds(spans.stage))]
        memory = float(self.runs.heights @ [len(Weights.span(own)) for own in stages])
        check_memory(self._held + 2 * memory)
        self._known.clear()
        return memory, dict(zip(self.lattices, map(Weights.stacked, stages), strict=True))


def _keys(spans: Spans) -> list[tuple[int, float, float]]:
    return list(zip(*(column.tolist() for column in spans), strict=True))
