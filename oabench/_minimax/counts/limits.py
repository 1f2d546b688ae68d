"""The whole limits with the least worst avoidable loss, by branch and bound.

Within bounds on the limits, the game in which rules may randomise gives a lower bound, and each rule that it
tries is a candidate. Where its mixture is much better than any candidate, the look at which the mixed rules
differ most is split in two.

A limit that falls from look to look lets a doomed challenger go on. That can balance two coarse steps, so a
second and shorter search allows it.
"""

import heapq
from collections.abc import Sequence
from itertools import count

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from oabench._minimax.counts.bracket import game_schedule
from oabench._minimax.counts.mixtures import Pool, Prior, Round, Trial
from oabench._problem.problem import Problem
from oabench._problem.settings import Settings, Solver
from oabench._solver.regret import profile
from oabench._solver.rule import Rule
from oabench_backends.numerics.types import Floats, Indices

WIDTH, DEGREE = 0.6, 7  # of the interpolants, which are then right to about 1e-4 of the value
LADDER = 0.004
# The gap to the lower bound that is aimed at, until the rules tried have so many stages in all. With the
# ladder, the second is within 2%. The last ends the search after about a minute.
GAPS = (400, 0.001), (300_000, 0.015), (np.inf, 1e9)
FALLING_GAPS = (2000, 0.003), (np.inf, 1e9)
NEAR_BEST = 1.015  # times the least loss found, that plainer limits may come to


@frozen
class Limits:
    """`limits` are the fewest successes with which to go on at each look; or, if lower is better, the most.

    `worst_loss` is in successes. No whole limits that never fall lose less than `lower`, and none that were
    tried lose less than `least`.
    """

    limits: tuple[int, ...]
    worst_loss: float
    lower: float
    least: float


def best_limits(sizes: Sequence[int], baseline: float, higher: bool, fixed: Sequence[int] = ()) -> Limits:
    """For batches of these `sizes`, with a look after each but the last. The first limits may be `fixed`."""
    problem = _problem(sizes, baseline, higher)
    schedule = game_schedule(problem)
    solver = Solver.of(Settings(backend="numpy"), problem.units)
    pool = Pool(solver, schedule, (0.0, 1.0), WIDTH, DEGREE)
    used = np.array(schedule.used[1:], dtype=np.intp)
    allowed = np.array([np.full(len(used), -1), used])
    allowed[:, : len(fixed)] = np.clip(_above(fixed, used, higher), -1, used[: len(fixed)])
    plain, lower = _search(pool, allowed, len(fixed), GAPS)
    found = [_judged(pool, trial) for trial in (plain, _search(pool, allowed, len(used), FALLING_GAPS)[0])]
    (above, loss), least = found[found[0][1] > NEAR_BEST * found[1][1]], min(loss for _, loss in found)
    limits = above + 1 if higher else used - above - 1
    return Limits(tuple(limits.tolist()), loss, lower / (1 + LADDER), least)


def _judged(pool: Pool, trial: Trial) -> tuple[Indices, float]:
    assert trial.limits is not None
    return trial.limits, float(pool.criterion(trial.limits, pool.rates(pool.peaks(trial.values)[0]))[0].max())


def stop_chances(
    sizes: Sequence[int], baseline: float, higher: bool, limits: Sequence[int], rates: ArrayLike
) -> Floats:
    """At each of the `rates`, the chance of stopping at each look, along a last axis."""
    problem = _problem(sizes, baseline, higher)
    given = np.asarray(rates, dtype=float)
    rule = Rule.from_limits(problem, _above(limits, np.array(problem.schedule.used[1:]), higher).tolist())
    found = profile(rule, given if higher else 1 - given, backend="numpy").stop_chance
    assert found is not None
    return found[..., 1:]


def _problem(sizes: Sequence[int], baseline: float, higher: bool) -> Problem:
    return Problem(
        packets=tuple(sizes),
        outcome="bernoulli",
        baseline=baseline if higher else 1 - baseline,
        criterion="avoidable",
    )


def _above(limits: Sequence[int], used: Indices, higher: bool) -> Indices:
    """The good outcomes above which to go on."""
    given = np.array(limits, dtype=np.intp)
    return (given if higher else used[: len(given)] - given) - 1


def _search(
    pool: Pool, allowed: Indices, free: int, gaps: Sequence[tuple[float, float]]
) -> tuple[Trial, float]:
    """The best rule and a lower bound. After the first `free` looks, limits never fall."""
    worst: dict[Trial, float] = {}

    def bar() -> float:
        """A branch whose bound reaches it is closed."""
        for trial in pool.trials.values():
            if trial not in worst:
                worst[trial] = float(pool.peaks(trial.values)[1].max()) + LADDER * trial.on_ladder
        gap = next(gap for stages, gap in gaps if len(worst) * len(pool.schedule) < stages)
        return min(worst.values(), default=np.inf) / (1 + gap)

    order, closed = count(), np.inf
    branches: list[tuple[float, int, Indices, Prior | None]] = [(0.0, next(order), allowed, None)]
    while branches and branches[0][0] < bar():
        bound, _, allowed, start = heapq.heappop(branches)
        for found in pool.rounds(LADDER, allowed, start):
            if found.lower >= bar() or 2 * found.upper - found.lower < bar():
                break
        else:  # no rule and no rate is missing, so the mixture solves the game
            bound = max(bound, found.upper)
        bound, halves = max(bound, found.lower), _halves(pool, found, allowed)
        if bound >= bar() or not halves:
            closed = min(closed, bound)
            continue
        for half in halves:
            half[:, free:] = _rising(half[:, free:], np.array(pool.schedule.used[1 + free :]))
            if (half[0] <= half[1]).all():
                heapq.heappush(branches, (bound, -next(order), half, found.prior))
    return min(worst, key=worst.__getitem__), float(min([closed, *(branch[0] for branch in branches)]))


def _rising(allowed: Indices, used: Indices) -> Indices:
    """Tighter bounds, as neither the successes nor the failures at a limit may fall from look to look."""
    low = np.maximum.accumulate(allowed[0])
    high = used + np.minimum.accumulate(allowed[1] - used)
    low = used + np.maximum.accumulate((low - used)[::-1])[::-1]
    return np.array([low, np.minimum.accumulate(high[::-1])[::-1]])


def _halves(pool: Pool, found: Round, allowed: Indices) -> list[Indices]:
    """Each leaves out some rule of the mixture. The mixture's limits, rounded, are a candidate too."""
    limits = np.array([trial.limits for trial in found.trials])
    stops = np.array([trial.stops for trial in found.trials])
    if len(limits) == 1:
        return []
    mean = found.weights @ limits
    pool.add(np.rint(mean).astype(np.intp))
    spread = found.weights @ np.abs(stops - found.weights @ stops) * pool.schedule.remaining[1:]
    look = int(np.where(np.ptp(limits, axis=0) > 0, spread, -1).argmax())
    below, above = allowed.copy(), allowed.copy()
    below[1, look] = np.clip(np.floor(mean[look]), limits[:, look].min(), limits[:, look].max() - 1)
    above[0, look] = below[1, look] + 1
    return [below, above]
