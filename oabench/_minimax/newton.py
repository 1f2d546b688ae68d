"""The worst prior on a few movable atoms:

    maximise  min over p of [p·stop(w, θ) + (1 − p)·go(w, θ)] + μ·Σ log wᵢ,

where p is the chance of never trying the challenger. At the optimum the rule's criterion L is level at the
atoms, up to the barrier's slack μ/wᵢ, and each heavy atom is on a peak of L. The barrier keeps an atom that
the prior hardly needs just heavy enough to hold L down around it.

The method is quasi-Newton in a trust region. How the best response moves L is learnt by BFGS. On one axis it
is measured by finite differences when two steps in a row fail. On the full state, where passes are dear, it
is estimated at every iterate from simulated paths.
"""

import math

import numpy as np
from attrs import evolve, frozen

from oabench._minimax.curvature import Curvature
from oabench._minimax.iterate import SAME_PLACE, Iterate, Strategies, criterion_near
from oabench._minimax.oracle import Oracle
from oabench._minimax.region import Region
from oabench._minimax.step import Step, best_step, free_unknowns, gradient
from oabench_backends.numerics.types import Flags, Floats

MOST_STEPS = 60
FINITE_DIFFERENCE = 0.01


@frozen
class Newton:
    """Brings the gap of an iterate below `aim`, half of which goes to the barrier."""

    oracle: Oracle
    region: Region
    aim: float
    loose: int | None = None  # if given, light atoms after so many are anchored where they are

    def solve(self, start: Strategies, curvature: Curvature | None = None) -> tuple[Iterate, Curvature]:
        """It also ends when steps no longer help. The `curvature` of a like problem saves passes."""
        now, radius, failures = self._iterate(start), 1.0, 0
        curvature = self._first_curvature(now, curvature)
        for _ in range(MOST_STEPS):
            if now.gap(self.loose) <= self.aim or radius * now.scale < self.aim:
                break
            barrier = self.aim / (2 * len(now.trying))
            free = free_unknowns(now, barrier, self.loose)
            step = best_step(now, curvature, free, barrier, radius, may_skip=not self.oracle.forced)
            trial = self._iterate(now.moved(step.change, step.skip).within(self.region), now)
            gain = self._gain(now, trial, step, barrier)
            if gain > 0 or trial.gap(self.loose) <= self.aim:
                if gain > step.gain / 2:
                    radius = min(max(radius, 3 * step.length), 1.0)
                elif gain < step.gain / 10:
                    radius = min(radius, step.length) / 2
                now, curvature, failures = trial, curvature.updated(now, step.change, trial.shift), 0
                if merged := _merged(now):
                    now = self._iterate(merged)
                    curvature = self._first_curvature(now)
                elif now.on_full_state and now.gap(self.loose) > self.aim:
                    curvature = Curvature.simulated(now, self.oracle.schedule, curvature)
                continue
            radius = min(radius, step.length) / 2
            failures = failures + 1
            if failures == 2 and not now.on_full_state:
                curvature = self._measured(now, free, radius)
            elif failures > 2 and step.length < FINITE_DIFFERENCE and not self.oracle.checked:
                # So short a step fails only where the passes' errors jump.
                return evolve(self, oracle=self.oracle.at(self.aim / 3, checked=True)).solve(now.strategies)
            else:
                curvature = curvature.updated(now, step.change, trial.shift)
        return now, curvature

    def _first_curvature(self, now: Iterate, earlier: Curvature | None = None) -> Curvature:
        if now.on_full_state:
            return Curvature.simulated(now, self.oracle.schedule)
        return Curvature.guessed(now, earlier)

    def _iterate(self, strategies: Strategies, last: Iterate | None = None) -> Iterate:
        return Iterate.of(self.oracle, self.region, strategies, self.aim, last)

    def _measured(self, now: Iterate, free: Flags, radius: float) -> Curvature:
        """Each free unknown takes a backward and a forward pass."""
        # The difference is short beside the trust region, and long beside the noise.
        size = min(FINITE_DIFFERENCE, max(radius, math.sqrt(self.aim / now.scale)) / 10)

        def shift(unknown: int) -> Floats:
            change = np.zeros(free.shape)
            change.flat[unknown] = size
            response = self.oracle.best_response(now.moved(change, 0.0).prior(self.region))
            values = criterion_near(self.oracle, response, [now.stencil], now.strategies.weights)
            return now.shift_to(values) / size

        shifts = np.array([shift(unknown) for unknown in np.flatnonzero(free).tolist()])
        return Curvature.measured(now, free, shifts.reshape(-1, *free.shape))

    def _gain(self, now: Iterate, trial: Iterate, step: Step, barrier: float) -> float:
        """In the objective at the new p. One too small for the risks to show comes from their gradients."""
        gain = trial.risk(step.skip) - now.risk(step.skip)
        if abs(gain) < 2 * self.aim:
            final = gradient(trial, step.skip, 0.0)
            final[:, 0] /= 1 + step.change[:, 0]
            gain = float(np.vdot(gradient(now, step.skip, 0.0) + final, step.change)) / 2
        # Where p is far from settled, the Bayes risk itself may rise while the objective at p falls.
        gain += max(now.risk(step.skip) - now.bayes_risk - trial.risk(step.skip) + trial.bayes_risk, 0)
        return gain + barrier * float(np.log(trial.strategies.weights / now.strategies.weights).sum())


def _merged(now: Iterate) -> Strategies | None:
    """If atoms have met, they become one."""
    places, weights = now.strategies.places.copy(), now.strategies.weights.copy()
    near = (np.abs(places[:, None] - places) / now.stencil.widths).max(axis=2) < SAME_PLACE
    for one, other in zip(*near.nonzero(), strict=True):
        if one < other and weights[one] and weights[other]:
            places[one] = np.average(places[[one, other]], axis=0, weights=weights[[one, other]])
            weights[one], weights[other] = weights[one] + weights[other], 0
    return (
        None if weights.all() else Strategies(places[weights > 0], weights[weights > 0], now.strategies.skip)
    )
