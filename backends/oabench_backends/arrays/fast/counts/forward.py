"""The chances of stopping at many rates, from one pass at a reference rate and their likelihood ratios.

The same pass blends a mixture of rules into one.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.counts.lattice import TAIL_DEPTH, Lattice
from oabench_backends.model.binomial import LEAST_RATE, LEAST_RATIO, log_ratio
from oabench_backends.model.counts import CountSchedule
from oabench_backends.numerics.types import Flags, Floats, Indices

MOST_GAIN = 30.0  # the log of a likelihood ratio at a limit, by which the lattice must reach deeper
BLENDING_FINENESS = 8
BLOCK = 2**16  # rates times nodes


@frozen(eq=False)
class Group:
    """Points that share a lattice. Those `above` its rate tally who stops, and the others who goes on.

    Either way the likelihood ratio is largest at the limit. `gains` has its logarithm there, by stage.
    """

    lattice: Lattice
    points: Indices
    above: Flags
    gains: Floats


class CountForward:
    """The baseline serves all rates, unless limits lie far from it."""

    def __init__(
        self, arithmetic: Arithmetic, schedule: CountSchedule, limits: Floats, rates: Floats, fineness: float
    ) -> None:
        self.limits, self.rates = limits, rates
        self.good = rates > float(schedule.baseline)
        self.groups: list[Group] = []
        trials, points = np.array(schedule.used[1:])[:, None], rates.argsort()
        reference = float(schedule.baseline)
        while len(points):
            above = rates[points] > reference
            edges = np.where(above, np.ceil(limits)[:, None], np.floor(limits)[:, None] + 1)
            gains = log_ratio(np.clip(edges, 0, trials), trials, rates[points], reference)
            gains[(edges < 0) | (edges > trials)] = -np.inf
            if (near := gains.max(axis=0, initial=0) <= MOST_GAIN).any():
                depth = TAIL_DEPTH + gains[:, near].max(initial=0)
                lattice = Lattice(arithmetic, schedule, reference, depth, fineness)
                self.groups.append(Group(lattice, points[near], above[near], gains[:, near]))
            if len(points := points[~near]):
                reference = min(max(rates[points[len(points) // 2]], LEAST_RATE), 1 - LEAST_RATIO)
        lattices = [group.lattice for group in self.groups]
        self.exact = all(lattice.exact for lattice in lattices)
        self.floor = lattices[0].floor
        self.memory = sum(4.0 * max(lattice.sizes) for lattice in lattices)
        self.work = sum(
            g.lattice.products * 5e-10 + g.lattice.nodes * len(g.points) * 2e-9 for g in self.groups
        )

    def push(self, k: int, kept: list[Floats] | None) -> tuple[list[Floats], Floats]:
        tally, after = np.zeros(len(self.rates)), []
        for number, group in enumerate(self.groups):
            lattice = group.lattice
            arrived = _arrived(lattice, k, kept[number] if kept else None)
            going = lattice.going(k, self.limits[k - 1])
            after.append(arrived * going)
            counts = lattice.counts(k)
            matter = group.gains[k - 1] > -TAIL_DEPTH
            for side, chances in ((group.above, arrived * (1 - going)), (~group.above, after[-1])):
                points, nodes = group.points[side & matter], chances.nonzero()[0]
                width = 1 + BLOCK // (1 + len(nodes))
                for part in (points[start : start + width] for start in range(0, len(points), width)):
                    logs = log_ratio(
                        counts[nodes], lattice.schedule.used[k], self.rates[part, None], lattice.rate
                    )
                    tally[part] = np.exp(np.maximum(logs, -600)) @ chances[nodes] * lattice.strides[k]
        return after, tally

    def chances(self, tallies: Sequence[Floats]) -> Floats:
        found = np.array(tallies)
        for group in self.groups:
            good = self.good[group.points]
            stopping, going = group.points[group.above & ~good], group.points[~group.above & good]
            found[:, stopping] = 1 - np.cumsum(found[:, stopping], axis=0)
            found[:, going] = -np.diff(found[:, going], axis=0, prepend=1)
        return found


def _arrived(lattice: Lattice, k: int, kept: Floats | None) -> Floats:
    return lattice.step(np.array([1 / lattice.strides[0]]) if kept is None else kept, k - 1, k)


def blended(arithmetic: Arithmetic, schedule: CountSchedule, rules: Floats, weights: Floats) -> list[float]:
    """Limits that stop at each stage as often, at the baseline, as a random choice among `rules` does.

    They stop the lowest counts first, so at every other rate they do at least as well.
    """
    from scipy.optimize import brentq

    lattice = Lattice(
        arithmetic, schedule, float(schedule.baseline), TAIL_DEPTH + MOST_GAIN, BLENDING_FINENESS
    )
    kept: list[Floats | None] = [None] * (len(rules) + 1)
    found = []
    for k, limits in enumerate(rules.T.tolist(), start=1):
        *theirs, own = arrived = [_arrived(lattice, k, each) for each in kept]

        def stopped(chances: Floats, limit: float, k: int = k) -> float:
            return float(chances @ (1 - lattice.going(k, limit)))

        wanted = weights @ list(map(stopped, theirs, limits))
        low = min(limits)
        high = max(limits)
        if stopped(own, low) < wanted < stopped(own, high):
            found.append(brentq(lambda x, own=own, wanted=wanted: stopped(own, x) - wanted, low, high))
        else:
            found.append(low if wanted <= stopped(own, low) else high)
        kept = [each * lattice.going(k, x) for each, x in zip(arrived, [*limits, found[-1]], strict=True)]
    return found
