"""The two passes that the search is made of. No other module of it knows the solver.

Against a prior λ, a backward pass gives the best response and its risk r(λ) = min ∫ L(rule, θ) dλ(θ).
For a rule, a forward pass gives the criterion L(rule, θ) at many θ. Both take the first batch for granted:
never trying the challenger loses α⁺, which needs no pass.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import numpy as np
from attrs import evolve, frozen

from oabench._minimax.background import Background
from oabench._minimax.prior import Prior
from oabench._minimax.shrinking import shrunk
from oabench._problem.settings import Solver
from oabench._solver.bayes import bayes
from oabench._solver.recursion import backward, forward
from oabench._solver.regret import regrets
from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary, Cone
from oabench_backends.model.priors import Effects, Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

DEEPEST = 18.0  # a t threshold passed once in e^18 times is as good as any beyond, and quicker to evaluate
THIN_PACKETS = 3  # in the first batch, with which the density of s does not vanish at 0


@frozen(eq=False)
class Response:
    """The Bayes rule for `prior`, and the risks of never trying the challenger and of trying it."""

    prior: Prior
    foreground: Prior  # as it was before the background joined it
    background: tuple[Background, float] | None
    boundaries: Sequence[Boundary]
    stop: float
    go: float
    error: float
    shrinking: Floats | None


@frozen(eq=False)
class Oracle:
    """Unless it is `checked`, it takes the first refinement on trust, and reports no error."""

    solver: Solver
    schedule: Schedule
    forced: bool
    avoidable: bool
    scale_free: bool  # whether rules see the t statistic alone
    checked: bool = False
    background: tuple[Background, float] | None = None  # that joins every prior, and its share
    shrinking: Floats | None = None  # the table of s₀, p and c, if responses are to be shrunk

    def at(self, tolerance: float, *, checked: bool) -> Self:
        return evolve(self, solver=evolve(self.solver, tolerance=tolerance), checked=checked)

    def unavoidable(self, alpha: Floats) -> Floats:
        return self.avoidable * self.schedule.unavoidable(alpha)

    def best_response(self, prior: Prior) -> Response:
        foreground = prior
        if self.background:
            background, share = self.background
            prior = background.joined(prior, share)
        solver, schedule = self.solver, self.schedule
        beta, weights = prior.beta.tolist(), prior.weights.tolist()
        atoms: Points | Effects = Points(prior.alpha.tolist(), beta, weights)
        if self.scale_free:
            atoms = Effects(prior.alpha.tolist(), weights)
            solver = evolve(solver, reduce=True)
        if self.checked:
            found = bayes(solver, schedule, atoms)
            (stop, go), error, boundaries = found.values, found.error or 0.0, found.extra
        else:
            job = Job(schedule, atoms, solver.tolerance, reduce=solver.reduce)
            refinements = solver.backward(job)
            rough = backward(next(refinements), len(schedule))
            # On a ramp from few packets, one pass may miss the thin sets where a light atom decides.
            if schedule.packets[0] <= THIN_PACKETS < max(schedule.packets) and np.ptp(foreground.beta):
                with suppress(StopIteration):
                    rough = backward(refinements.send(rough), len(schedule))
            stop, go, error, boundaries = rough.stop, rough.go, 0.0, rough.boundaries()
        if self.scale_free:
            cones = zip(boundaries, schedule.elapsed[1:], schedule.used[1:], strict=True)
            boundaries = [b.no_deeper_than(DEEPEST, t, n) for b, t, n in cones if isinstance(b, Cone)]
        if self.shrinking is not None:
            boundaries = shrunk(boundaries, schedule, self.shrinking)
        go = float(go - prior.weights @ self.unavoidable(prior.alpha))
        return Response(
            prior, foreground, self.background, boundaries, float(stop), go, error, self.shrinking
        )

    def criterion(self, boundaries: Sequence[Boundary], alpha: Floats, beta: Floats) -> tuple[Floats, float]:
        """At each point, and the error."""
        solver, schedule = self.solver, self.schedule
        effects = alpha.ravel()
        variances = beta.ravel().tolist()
        if self.checked:
            found = regrets(solver, schedule, boundaries, effects.tolist(), variances)
            values, error = np.array(found.values), found.error or 0.0
        else:
            points = Points(effects.tolist(), variances, [1.0] * alpha.size)
            job = Job(schedule, points, solver.tolerance, boundaries, reduce=solver.reduce)
            course = forward(next(solver.forward(job)), schedule, effects)
            values, error = schedule.regret(effects, course), 0.0
        return values.reshape(alpha.shape) - self.unavoidable(alpha), error
