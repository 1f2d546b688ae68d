"""Whole limits for the counts at which looks really come.

The looks that are past keep their limits, and those to come are taken as planned. This look and the next few
try all limits near their cutoffs, in every combination, for the least worst avoidable loss. Chances are kept
at the break-even rate, and a likelihood ratio turns them into those at any other.

`decide` has no time to import the solver, so this needs only NumPy, and is right to about 0.2% of the loss.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from oabench._decisions.baseline.design import TIE_COST, BaselineDesign
from oabench_backends.model.binomial import binomial, likely_counts, log_ratio
from oabench_backends.numerics.types import Floats, Indices

FREE_LOOKS = 4
ALL_SCALES = 0.004  # the weight of the mean loss over all rates, which keeps early limits from being lax
MOVES = np.array([0, -1, 1, -2, 2])
STEPS = (0.2, 0.06, 0.02, 0.006)  # of a move, in standard deviations of the count; but at least one
STRAYING = 0.003  # of the loss, for each standard deviation
DEPTH = 16.0  # counts whose chance is below e^−DEPTH are left out
FINENESS = 24  # nodes in a standard deviation, from which one count may stand for several
SPACING = 0.1  # of the rates, in asinh α
TABLE = 1024  # counts of a batch at which its distribution is found


class OffPlanLimits:
    """Follows one run of a binary plan."""

    def __init__(self, plan: BaselineDesign) -> None:
        self.plan, self.rate = plan, plan.break_even
        self.variance = plan.break_even * (1 - plan.break_even)
        self.limits = list(plan.limits or ())
        self.past: list[tuple[int, int]] = []  # items and limit
        self.early: list[tuple[int, int]] = []
        self.is_off_plan, self.folded = False, 0
        recent = lru_cache(2 * FREE_LOOKS)
        self.nodes, self.step, self.losses = recent(self._nodes), recent(self._step), recent(self._losses)
        unit = math.sqrt(self.variance / plan.items)
        reach = 10 * (math.sqrt(self.variance / plan.sizes[0]) + 1 / plan.sizes[0])
        ends = np.arcsinh(np.minimum([self.rate, 1 - self.rate], reach) / unit) * [-1, 1]
        places = [np.linspace(0, end, 8 + math.ceil(abs(end) / SPACING))[1:] for end in ends]
        self.effects = unit * np.sinh(np.concatenate(places))
        self.kept = np.ones((1, 1))
        self.lost = np.zeros((1, len(self.effects)))
        self.futures: dict[int, Floats] = {}

    def limit(self, look: int, n: int) -> int:
        """For a look that is taken at n items. Ask for each look that is taken, in order."""
        plan = self.plan
        limit = plan.limit(look, n)
        if n < plan.due[look - 1]:  # of the checks before a look, the last stops most
            self.early = [(n, limit)] * all(n > count for count, _ in self.past[-1:])
            return limit
        is_on_time = n == plan.looks[look - 1]
        if is_on_time and not self.past:  # most often a total, whose earlier looks were passed
            self.past = list(zip(plan.looks[: look - 1], self.limits, strict=False))
        self.is_off_plan |= not is_on_time or look != len(self.past) + 1
        self.past, self.early = self.past + self.early * self.is_off_plan, []
        if self.is_off_plan and n < plan.items:
            later = slice(look, look + FREE_LOOKS - 1)
            limit, *self.limits[later] = self._best(
                look, [n, *plan.looks[later]], [limit, *self.limits[later]]
            )
        self.past.append((n, limit))
        return limit

    def _best(self, look: int, counts: list[int], start: list[int]) -> list[int]:
        before = 0
        for number, (n, limit) in enumerate(self.past):
            if number >= self.folded:
                self.kept, self.lost = self._after(self.kept, self.lost, before, n, np.array([limit]))
            before = n
        self.folded = len(self.past)
        future = self._future(look + len(counts), counts[-1])
        best = np.array(start)
        sds = np.sqrt(np.array(counts) * self.variance)
        for steps in dict.fromkeys(tuple(np.ceil(step * sds).astype(int)) for step in STEPS):
            while True:
                near = best[:, None] + np.outer(steps, MOVES)
                choices = [self._possible(*each) for each in zip(counts, near, strict=True)]
                worst = self._criterion([before, *counts], choices, future)
                worst = (worst.T * self._surcharges(counts[0], choices[0], start[0])).T
                moves = np.unravel_index(worst.argmin(), worst.shape)
                best = np.array([limits[move] for limits, move in zip(choices, moves, strict=True)])
                if worst.min() > worst.flat[0] / (1 + 1e-3) or max(moves) < len(MOVES) - 2:
                    break
        return list(best.tolist())

    def _possible(self, n: int, limits: Indices) -> Indices:
        return np.clip(limits, 0, n + 1) if self.plan.sign > 0 else np.clip(limits, -1, n)

    def _criterion(self, counts: Sequence[int], choices: Sequence[Indices], future: Floats) -> Floats:
        """With an axis for each look's `choices`."""
        kept, lost = self.kept, self.lost
        for before, n, limits in zip(counts, counts[1:], choices, strict=False):
            kept, lost = self._after(kept, lost, before, n, limits)
        lost += kept @ future
        worst: Floats = (lost.max(axis=1) + ALL_SCALES * lost.mean(axis=1)).reshape(
            [len(MOVES)] * len(choices)
        )
        return worst

    def _surcharges(self, n: int, limits: Indices, rounded: int) -> Floats:
        """Factors on the loss: a limit strays from its `rounded` cutoff, or stops a tie, only for a gain."""
        even = n * self.rate
        stops_tie = (abs(even - round(even)) < 1e-6) & (self.plan.sign * (limits - round(even)) > 0)
        strays = np.abs(limits - rounded) / math.sqrt(1 + n * self.variance)
        return (1 + STRAYING * strays) * TIE_COST ** (stops_tie / len(self.limits))

    def _after(
        self, kept: Floats, lost: Floats, before: int, n: int, limits: Indices
    ) -> tuple[Floats, Floats]:
        """A row for each earlier row and each of the `limits`: who goes on, and the loss at each rate."""
        if before:
            lost = lost + (n - before) * (kept @ self.losses(before)[1])
        else:  # what an early first look spares a worse challenger counts, as in the plan's worst loss
            lost = lost + max(self.plan.sizes[0] - n, 0) * np.minimum(self.plan.sign * self.effects, 0)
        arrived = kept @ self.step(before, n)
        going = self._going(n, limits)
        stopped = (arrived[:, None] * (1 - going)).reshape(-1, going.shape[1])
        lost = lost.repeat(len(limits), axis=0) + (self.plan.items - n) * (stopped @ self.losses(n)[0])
        return (arrived[:, None] * going).reshape(stopped.shape), lost

    def _future(self, look: int, n: int) -> Floats:
        """The loss from going on at n items, if the plan holds from this `look`: by node and by rate."""
        plan = self.plan
        if look > len(plan.looks):
            return (plan.items - n) * self.losses(n)[1]
        for number in range(min(self.futures, default=len(plan.sizes)) - 1, look - 1, -1):
            at = plan.looks[number - 1]
            going = self._going(at, np.array([self.limits[number - 1]])).T
            stopping = (plan.items - at) * self.losses(at)[0]
            self.futures[number] = going * self._future(number + 1, at) + (1 - going) * stopping
        at = plan.looks[look - 1]
        return (at - n) * self.losses(n)[1] + self.step(n, at) @ self.futures[look]

    def _nodes(self, n: int) -> tuple[Floats, int]:
        """The counts of 1s that are kept after n items, and the stride between them."""
        low, high = likely_counts([n], self.rate, DEPTH)[:, 0]
        stride = max(int(math.sqrt(n * self.variance) / FINENESS), 1)
        return np.arange(low, high + 1, stride, dtype=float), stride

    def _going(self, n: int, limits: Indices) -> Floats:
        nodes, stride = self.nodes(n)
        return np.clip((self.plan.sign * (nodes - limits[:, None]) + 0.5) / stride + 0.5, 0, 1)

    def _step(self, before: int, n: int) -> Floats:
        """Chances, from node to node. A batch is widened to the stride, or it would fall between nodes."""
        sources = self.nodes(before)[0]
        targets, stride = self.nodes(n)
        size = max(n - before, stride**2 / self.variance * (stride > 1))
        low, high = likely_counts([size], self.rate, 2 * DEPTH)[:, 0]
        table = np.linspace(low, high, min(high - low + 1, TABLE))
        ones = targets - sources[:, None] + (size - (n - before)) * self.rate
        return stride * np.interp(ones, table, binomial(table, size, self.rate), 0, 0)

    def _losses(self, n: int) -> tuple[Floats, Floats]:
        """Of an item, by node and by rate: withheld from the challenger, and given to it."""
        logs = log_ratio(self.nodes(n)[0][:, None], n, self.rate + self.effects, self.rate)
        ratios = np.exp(np.clip(logs, -200, 200))
        gains = self.plan.sign * self.effects
        return ratios * np.maximum(gains, 0), ratios * np.maximum(-gains, 0)
