"""The double oracle method, as the Bayes risk has kinks in the prior.

A linear program solves the game between some rules and some rates. The Bayes rule for its prior joins the
rules, and the peaks of its mixture's criterion join the rates. A place is asinh α, where α counts standard
errors of all items from the baseline. Each rule's criterion is smooth there, and is interpolated.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, frozen
from scipy.optimize import linprog

from oabench._errors import ToleranceError
from oabench._minimax.background import every_effect
from oabench._minimax.region import Region
from oabench._minimax.search import TYPICAL
from oabench._problem.settings import Solver
from oabench._solver.recursion import backward, forward
from oabench_backends.contract import Job
from oabench_backends.model.counts import CountSchedule, Limit
from oabench_backends.model.priors import Points, Rates
from oabench_backends.numerics.panels import Panels
from oabench_backends.numerics.roots import summits
from oabench_backends.numerics.types import Floats, Indices

CONTENDING = 0.5  # of the highest peak, for another to join the rates
HALVES = 0.5 ** np.arange(5, 20)
CROWDED = np.unique([*HALVES, *np.linspace(0, 1, 17), *(1 - HALVES)])
PRECISE: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}

Prior: TypeAlias = tuple[Floats, Floats]  # places and weights


@frozen(eq=False)
class Trial:
    """A rule that needs no coin. Without `limits` it never tries the challenger."""

    limits: Indices | None
    values: Floats  # its criterion at the nodes
    on_ladder: float  # and its mean on the rungs
    stops: Floats  # the chance at the baseline, at each look


@frozen(eq=False)
class Round:
    """A mixture of rules with its worst criterion, and the prior with the highest Bayes risk so far."""

    trials: list[Trial]
    weights: Floats
    upper: float
    prior: Prior
    lower: float


class Pool:
    """The rules that have been tried. `rates` lie on both sides of the baseline.

    A worst prior has no say in limits that only other effects would meet. So a ladder of effects, of all
    scales, may join every prior and every criterion with a small weight.
    """

    def __init__(
        self, solver: Solver, schedule: CountSchedule, rates: tuple[float, float], width: float, degree: int
    ) -> None:
        self.solver, self.schedule, self.range = solver, schedule, rates
        self.baseline, self.unit = float(schedule.baseline), schedule.standard_error
        least, most = ((rate - self.baseline) / self.unit for rate in rates)
        low, high = math.asinh(least), math.asinh(most)
        sides = [np.linspace(a, b, 1 + math.ceil((b - a) / width)) for a, b in pairwise([low, 0, high])]
        self.panels = Panels(np.union1d(*sides), degree)
        self.rungs = np.arcsinh(np.unique(every_effect(schedule, Region((least, most))).alpha))
        self.trials: dict[bytes | None, Trial] = {}

    def rates(self, places: Floats) -> Floats:
        return np.clip(self.baseline + self.unit * np.sinh(places), *self.range)

    def criterion(self, limits: Sequence[float] | Floats | Indices, rates: Floats) -> tuple[Floats, Floats]:
        """And the chances of having stopped. Neither is checked by a second pass."""
        points = Points(rates.tolist(), [self.baseline] * len(rates), [1.0] * len(rates))
        effects = rates - self.baseline
        job = Job(self.schedule, points, self.solver.tolerance, [Limit(float(x)) for x in limits])
        course = forward(next(self.solver.forward(job)), self.schedule, effects)
        assert course.stopped_by is not None
        return self.schedule.regret(effects, course), course.stopped_by

    def add(self, limits: Indices | None) -> Trial:
        if (key := None if limits is None else limits.tobytes()) not in self.trials:
            rates = self.rates(self.panels.nodes)
            values = self.schedule.remaining[0] * np.maximum(rates - self.baseline, 0)
            stops = np.zeros(0)
            if limits is not None:
                values, stopped_by = self.criterion(limits, rates)
                stops = np.diff(stopped_by[np.abs(self.panels.nodes).argmin()])
            self.trials[key] = Trial(
                limits, values, self.panels.interpolant(values)(self.rungs).mean(), stops
            )
        return self.trials[key]

    def peaks(self, values: Floats) -> tuple[Floats, Floats]:
        """The places and heights of those that contend."""
        nodes, padded = self.panels.nodes, np.pad(values, 1, constant_values=-np.inf)
        (tops,) = np.nonzero(
            (values >= padded[:-2]) & (values > padded[2:]) & (values >= CONTENDING * values.max())
        )
        function = self.panels.interpolant(values)
        middle = np.clip(tops, 1, len(nodes) - 2)
        # A peak may lie as close as it likes to an end of the rates, so the grid crowds there.
        grid = nodes[middle - 1] + CROWDED[:, None] * (nodes[middle + 1] - nodes[middle - 1])
        best, last = function(grid).argmax(axis=0), len(CROWDED) - 1
        near = np.take_along_axis(grid, np.clip(best, 1, last - 1) + np.arange(-1, 2)[:, None], axis=0)
        places = np.where(best % last, summits(function, near, function(near))[0], nodes[tops])
        return places, function(places)

    def respond(self, prior: Prior, ladder: float, allowed: Indices | None) -> tuple[Trial, float]:
        """The Bayes rule within the `allowed` limits, and its risk."""
        weights = np.append(prior[1], np.full(len(self.rungs), ladder / len(self.rungs)))
        atoms = Rates(self.rates(np.append(prior[0], self.rungs)).tolist(), weights.tolist())
        job = Job(evolve(self.schedule, allowed=allowed), atoms, self.solver.tolerance)
        found = backward(next(self.solver.backward(job)), len(self.schedule))
        risk = min(found.go, found.stop) if None in self.trials else found.go
        return self.add(np.array([limit.x for limit in found.crossings], dtype=np.intp)), risk * weights.sum()

    def rounds(
        self, ladder: float, allowed: Indices | None = None, start: Prior | None = None
    ) -> Iterator[Round]:
        """Ever closer bounds on the game within the `allowed` limits. They end when nothing new turns up."""
        trials = [
            trial
            for trial in self.trials.values()
            if allowed is None or ((allowed[0] <= trial.limits) & (trial.limits <= allowed[1])).all()
        ]
        ends = self.panels.edges[[0, -1]]
        prior = best = start or (np.clip(np.arcsinh(TYPICAL.alpha), *ends), TYPICAL.weights)
        places, lower, solved_with = np.union1d(prior[0], self.rungs), -math.inf, 0
        while True:
            response, risk = self.respond(prior, ladder, allowed)
            lower, best = max((lower, best), (risk, prior), key=lambda pair: pair[0])
            if not (known := response in trials):
                trials.append(response)
            values = np.array([trial.values + ladder * trial.on_ladder for trial in trials])
            weights, chances = _solved(
                np.column_stack([self.panels.interpolant(own)(places) for own in values])
            )
            prior = (places[chances > 0], chances[chances > 0])
            used = np.flatnonzero(weights)
            tops, heights = self.peaks(weights @ values)
            yield Round([trials[i] for i in used], weights[used], float(heights.max()), best, lower)
            if known and len(places) == solved_with:
                return
            solved_with, places = len(places), np.union1d(places, tops)


def _solved(table: Floats) -> tuple[Floats, Floats]:
    """The mixture of columns whose worst row is least, and the mixture of rows that shows it."""
    rows, columns = table.shape
    scaled = np.column_stack([table / max(table.max(axis=0).min(), 1e-300) - 1, -np.ones(rows)])
    value = np.append(np.zeros(columns), 1)
    bounds = [(0, None)] * columns + [(None, None)]
    found = linprog(value, scaled, np.zeros(rows), [1 - value], [1], bounds, options=PRECISE)
    if found.x is None or not found.success:
        raise ToleranceError(f"A linear program failed: {found.message} Ask for a looser tolerance.")
    weights = np.maximum(found.x[:-1], 0)
    chances = np.maximum(-found.ineqlin.marginals, 0)
    return weights / weights.sum(), chances / chances.sum()
