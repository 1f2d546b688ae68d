"""How a rule fares at given effects and variances."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oabench._arrays import broadcast
from oabench._checks import exact_number, whole
from oabench._errors import InputError
from oabench._problem.settings import Overrides, Settings, Solver
from oabench._problem.units import invariant
from oabench._solver.bayes import bayes
from oabench._solver.counts import second_rates
from oabench._solver.profile import Profile, axis_names
from oabench._solver.recursion import Estimate, Outcome, backward, forward, refine
from oabench._solver.rule import Rule
from oabench_backends.contract import Backward, Forward, Job, Pass
from oabench_backends.model.boundaries import Boundary, Curve, Function, Odds
from oabench_backends.model.counts import ItemSchedule
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import ROUGH_PACKETS, Course, Schedule
from oabench_backends.numerics.types import Floats, Indices, Real, exact
from oabench_backends.progress import tracked

MOST_POINTS = 1_000_000
MOST_CHANCES = 50_000_000  # points times batches
CHANCES_AT_ONCE = 2_000_000
FEW_KINKS = 4


def regret(
    rule: Rule, alpha: ArrayLike, beta: ArrayLike | None = None, **settings: Unpack[Overrides]
) -> NDArray[Any]:
    """The regret (1) of `rule` at the effects `alpha` and variances `beta`, all in the problem's units.

    Arrays broadcast, and `beta` may be left out if the problem has one variance. With Bernoulli outcomes,
    `alpha` is the challenger's rate; with two such arms, `beta` is the second's. It takes the settings of
    `solve`.

    >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0])
    >>> oa.regret(rule, alpha=[-2, 2], beta=1).round(4).tolist()
    [0.8499, 0.0651]
    """
    return _profile(rule, alpha, beta, settings, chances_count=False).regret


def profile(
    rule: Rule, alpha: ArrayLike, beta: ArrayLike | None = None, **settings: Unpack[Overrides]
) -> Profile:
    """The regret of `rule` at `alpha` and `beta`, as for `regret`, with the chances of each ending.

    >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0])
    >>> float(oa.profile(rule, alpha=-2, beta=1).stop_chance[1].round(4))
    0.5
    """
    return _profile(rule, alpha, beta, settings, chances_count=True)


def _profile(
    rule: Rule, alpha: ArrayLike, beta: ArrayLike | None, settings: Overrides, chances_count: bool
) -> Profile:
    if not isinstance(rule, Rule):
        raise InputError("rule must be a Rule, such as solve(problem).rule or load_rule(path).")
    if on_counts := rule.problem.outcome == "bernoulli":
        beta = second_rates(rule.problem, alpha, beta)
    beta = rule.variance if beta is None else beta
    if beta is None:
        raise InputError("Give beta, the variances to evaluate the rule at.")
    means, variances = broadcast(alpha=alpha, beta=beta)
    if not on_counts and (variances <= 0).any():
        raise InputError(f"beta must be above 0, not {variances.min()}.")
    schedule, units, skip = rule.problem.schedule, rule.units, rule.skip_probability
    whole("The number of points", means.size, 1, min(MOST_POINTS, MOST_CHANCES // len(schedule)))
    solver = Solver.of(Settings().overridden(settings), units)
    scaled: list[Any] = [means.ravel() / float(units.mean), variances.ravel() / float(units.variance)]
    if solver.digits:
        given = np.broadcast_arrays(np.asarray(alpha, dtype=object), np.asarray(beta, dtype=object))
        scaled = [
            [invariant(exact_number(key, value), unit) for value in values.flat]
            for key, values, unit in zip(("alpha", "beta"), given, (units.mean, units.variance), strict=True)
        ]

    def block(points: Indices) -> tuple[float | None, list[Any]]:
        """The error; and the regrets, the chances of stopping and of shipping, and the challenger's share."""
        given = [[column[i] for i in points] if solver.digits else column[points] for column in scaled]
        found = regrets(solver, schedule, rule.boundaries, given[0], given[1], skip, chances_count)
        if solver.digits:
            values = np.array([units.in_income(value) for value in found.values])
        else:
            values = np.maximum(np.array(found.values, float), 0) * float(units.income)
        if not (chances_count and (course := found.extra)):
            return found.error, [values, None, None, None]
        astray = np.clip(course.astray @ schedule.share, 0, 1)
        share = (1 - skip) * np.where(schedule.effects(*map(np.asarray, given)) > 0, 1 - astray, astray)
        stops, ships = _at_each_stage(course.stopped_by, skip), _at_each_stage(course.shipped_by, 0.0)
        return found.error, [values, stops, ships, share]

    # Points of one variance share their passes, so they stay together.
    order = np.lexsort((means.ravel(), variances.ravel()))
    blocks = np.array_split(order, math.ceil(means.size * len(schedule) / CHANCES_AT_ONCE))
    errors, parts = zip(*map(block, tracked(blocks, "Points") if len(blocks) > 1 else blocks), strict=True)
    places = order.argsort().reshape(means.shape)
    regret, stop_chance, ship_chance, share = (
        None if column[0] is None else np.concatenate(column)[places, ...]
        for column in zip(*parts, strict=True)
    )
    assert regret is not None
    error = None if None in errors else units.in_income(max(errors))
    made = solver.backend, solver.quadrature, solver.digits
    return Profile(means, variances, regret, stop_chance, ship_chance, share, error, *made, axis_names(rule))


def _at_each_stage(by_stage: Floats | None, at_start: float) -> Floats | None:
    if by_stage is None:
        return None
    return np.maximum(np.diff(np.clip(at_start + (1 - at_start) * by_stage, 0, 1), prepend=0), 0)


def regrets(
    solver: Solver,
    schedule: Schedule,
    boundaries: Sequence[Boundary],
    alpha: Sequence[Real],
    beta: Sequence[Real],
    skip: float = 0.0,
    chances_count: bool = False,
) -> Estimate[Course | None]:
    """Regrets in invariant units, and the course of the trial if the backend has a forward pass."""

    def job_at(alpha: Sequence[Real], beta: Sequence[Real]) -> Job:
        points = Points(alpha, beta, [1.0] * len(alpha))
        return Job(schedule, points, solver.tolerance, boundaries, solver.digits, solver.grid, solver.reduce)

    def in_one_pass(steps: Forward) -> Outcome[Course]:
        effects = schedule.effects(np.asarray(alpha, dtype=float), np.asarray(beta, dtype=float))
        course = forward(steps, schedule, effects)
        # The regret up to each stage is compared too, as the stages' errors may cancel by chance.
        parts = (
            course.astray
            if chances_count
            else np.cumsum(course.astray * np.outer(effects, schedule.stake), axis=1)
        )
        return Outcome(schedule.regret(effects, course, skip), parts.T, course)

    def at_one_point(steps: Backward) -> Outcome[Pass]:
        found, chance = backward(steps, len(schedule)), exact(skip)
        return Outcome.of(found, [found.go + (found.stop - found.go) * chance.numerator / chance.denominator])

    def at_one_job(job: Job) -> Estimate[Any]:
        # Never trying the challenger has a closed form, and its 0 has no digits to refine.
        if skip == 1 and not isinstance(schedule, ItemSchedule):
            return bayes(solver, schedule, job.prior)
        return refine(job, solver.backward(job), at_one_point)

    if solver.method.forward is None:
        jobs = [job_at([a], [b]) for a, b in zip(alpha, beta, strict=True)]
        parts = [at_one_job(job) for job in tracked(jobs, "Points")]
        return Estimate([part.values[0] for part in parts], max(part.error or 0 for part in parts), None)
    job = job_at(alpha, beta)
    found = refine(job, solver.forward(job), in_one_pass, _is_erratic(schedule, boundaries))
    return Estimate(found.values, found.error, found.extra)


def _is_erratic(schedule: Schedule, boundaries: Sequence[Boundary]) -> bool:
    """Between two looks at s, a batch of few packets leaves a kink, whose error changes sign at random.

    Many kinks give many numbers to compare, which will not all agree by luck.
    """
    kinks = sum(
        isinstance(boundary, Curve | Odds | Function) and schedule.packets[k] <= ROUGH_PACKETS
        for k, boundary in enumerate(boundaries[1:], start=1)
    )
    return 0 < kinks <= FEW_KINKS
