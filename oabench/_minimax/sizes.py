"""The best sizes for a problem's batches, with their number and their total held.

L-BFGS moves the logarithms of a few sizes, and the others follow. A compass search on the looks then settles
whole numbers. A game's value changes as the Bayes risk of its worst prior does, which is far cheaper to find.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, count, pairwise, product
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
from attrs import evolve, frozen

from oabench._checks import finite
from oabench._errors import InputError
from oabench._minimax import BracketError, minimax
from oabench._output.results import Result
from oabench._output.tables import record_table
from oabench._problem.parameters import Parameters
from oabench._problem.priors import Atoms
from oabench._problem.problem import Problem
from oabench._problem.settings import DEFAULT_TOLERANCE, Overrides
from oabench._solver.solution import solve
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

FINE_PACKETS = 10**9  # so many that sizes vary smoothly
STEP = 1e-3  # of a finite difference, in a size's logarithm
KNOTS, MOST_TRIALS = 6, 40
GROWTH = 4.0  # the logarithm of the last size over the first, to start from
SLIGHT = 0.3  # of the tolerance: a gain that is not worth a move
MOST_BATCHES = 200


@frozen
class Sizes(Result):
    """`problem` has the best `packets`. `value` is its Bayes risk or minimax value, and `given` that of the
    problem's own sizes, both in its units.

    >>> print(oa.best_sizes(oa.Problem(batches=2, packets=20, prior=oa.Normal(0, 5))))
    These sizes give 0.4..., and the problem's own 1.0...
    """

    packets: tuple[int, ...]
    value: float
    given: float
    problem: Problem

    def rows(self) -> list[dict[str, Any]]:
        """A record for each batch."""
        ends = enumerate(zip(self.packets, accumulate(self.packets), strict=True), start=1)
        return [{"batch": k, "packets": size, "so far": end} for k, (size, end) in ends]

    def __str__(self) -> str:
        head = f"These sizes give {self.value:.7g}, and the problem's own {self.given:.7g}."
        return f"{head}\n\n{record_table(self.rows())}"


class Trial(NamedTuple):
    value: float
    gap: float  # of a game's bracket
    near: Callable[[Sequence[int]], float]  # at other sizes: no more than the value, and close to it nearby


def best_sizes(problem: Problem, *, max_harm: float = 0.0, **settings: Unpack[Overrides]) -> Sizes:
    """The sizes with the least Bayes risk for `problem.prior`, or without a prior the least minimax value.

    The number of batches and the total of packets are the problem's. The search is local, and starts from its
    sizes or from growing ones. "Avoidable" regret leaves out the first batch, so it needs `max_harm`: the
    −α, in the problem's units, at which that batch's cost is to be counted. A bounded range of α gives
    the default. With a control, the wait of a challenger that is so much better counts if that costs more.
    It takes the settings of `solve`.

    >>> import oabench as oa
    >>> oa.best_sizes(oa.Problem(batches=3, packets=20, prior=oa.Normal(0, 5))).packets
    (4, 10, 46)
    """
    if not isinstance(problem, Problem) or problem.incumbent == "unknown":
        raise InputError("best_sizes takes a Problem with a known or a concurrent incumbent.")
    if problem.batches > MOST_BATCHES:
        raise InputError(f"best_sizes takes at most {MOST_BATCHES} batches, not {problem.batches:,}.")
    if problem.criterion != "avoidable" or problem.prior:
        if max_harm:
            raise InputError('max_harm is only for a game with criterion = "avoidable".')
    elif finite("max_harm", max_harm := max_harm or _largest_harm(problem)) <= 0:
        raise InputError(
            "The first batch would take all items, as it is free of avoidable regret. "
            "Give max_harm, above 0: the largest plausible loss, at which that batch is counted."
        )
    problem = problem.overridden(settings)
    search, sizes = Search(problem, max_harm), problem.sizes
    given = best = search.trial(sizes)
    if problem.batches > 1:
        smooth = search.smooth_optimum()
        best, sizes = min((given, sizes), (search.trial(smooth), smooth), key=lambda pair: pair[0].value)
        best, sizes = search.settled(best, sizes)
    return Sizes(sizes, best.value, given.value, evolve(problem, packets=sizes))


def _largest_harm(problem: Problem) -> float:
    """That the problem's range allows, or 0 without one."""
    ranges = problem.parameters or Parameters()
    low = (ranges.alpha or ranges.mean or ranges.rate or (0.0,))[0]
    return float(problem.baseline) - low if ranges.rate and problem.baseline else -low


def whole_sizes(total: int, ends: Sequence[float], least: int) -> tuple[int, ...]:
    """The sizes that come nearest to these cumulative counts."""
    counts = [0]
    for left, end in zip(range(len(ends), 0, -1), ends, strict=True):
        counts.append(min(max(round(end), counts[-1] + least), total - least * left))
    return tuple(later - earlier for earlier, later in pairwise([*counts, total]))


class Search:
    def __init__(self, problem: Problem, harm: float) -> None:
        self.problem, self.harm, self.total = problem, harm, sum(problem.sizes)
        self.least = min(2, *problem.sizes)
        self.tolerance = problem.tolerance or DEFAULT_TOLERANCE
        # With one variance, in invariant units, only the batches' shares count.
        by_shares = len(set(problem.variances or ())) == 1 and problem.largest_variance is None
        self.fine_total = max(FINE_PACKETS, self.total) if by_shares else self.total

    def _first_cost(self, problem: Problem, prior: Atoms) -> float:
        """The first batch's cost at the largest harm, less what the risk under a game's `prior` has of it."""
        if problem.criterion != "avoidable":
            return 0.0
        places, *_, weights = np.array(prior.atoms, dtype=float).T
        effects = places - float(problem.baseline or 0)
        unavoidable = problem.schedule.unavoidable
        costs = unavoidable(np.array([-self.harm, self.harm])).max() - unavoidable(effects) @ weights
        return float(costs * problem.units.income / problem.units.mean)

    def trial(self, sizes: Sequence[int]) -> Trial:
        prior, gap = self.problem.prior, 0.0
        if prior is None:
            try:
                game = minimax(evolve(self.problem, packets=tuple(sizes)))
            except BracketError as error:
                game = error.game
            prior, gap = game.worst_prior, game.upper - game.lower

        def near(sizes: Sequence[int]) -> float:
            # Differences need more digits than the value does.
            tolerance = self.tolerance / (1000 if self.fine_total > self.total else 1)
            problem = evolve(self.problem, packets=tuple(sizes), prior=prior, tolerance=max(tolerance, 1e-10))
            extra = 0.0 if self.problem.prior else self._first_cost(problem, cast(Atoms, prior))
            return float(solve(problem).risk) + extra

        return Trial(near(sizes), gap, near)

    def smooth_optimum(self) -> tuple[int, ...]:
        from scipy.optimize import minimize

        batches = self.problem.batches
        ticks = tracked(range(MOST_TRIALS), "Batch sizes")
        least = max(self.least / self.total, 1e-6)
        # Good sizes grow much as a power of the batch's number does, so a few of them fix the rest.
        numbers = np.log(np.arange(1, batches + 1))
        knots = np.log(np.unique(np.rint([*np.geomspace(1, batches - 1, KNOTS), batches])))

        def sizes(logs: Floats, total: int = self.fine_total) -> tuple[int, ...]:
            weights = np.exp(np.interp(numbers, knots, np.append(logs, 0)))
            shares = least + (1 - least * batches) * weights / weights.sum()
            return whole_sizes(total, np.cumsum(total * shares[:-1]).tolist(), self.least)

        def cost(logs: Floats) -> tuple[float, Floats]:
            next(ticks, None)
            trial, step = self.trial(now := sizes(logs)), max(STEP, 2 / min(now))
            moved = np.array([trial.near(sizes(logs + step * axis)) for axis in np.eye(len(logs))])
            unclosed = max(trial.gap / unit - self.tolerance, 0)  # a game's value may be this much higher
            return trial.value / unit + unclosed, (moved - trial.value) / step / unit

        unit = float(self.problem.units.income)
        start = GROWTH * (knots[:-1] / knots[-1] - 1)
        options = {"gtol": 3 * self.tolerance, "ftol": self.tolerance / 3, "maxfun": MOST_TRIALS, "maxls": 5}
        bounds = [(-20, 5)] * len(start)
        found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=cast(Any, options))
        return sizes(found.x, self.total)

    def settled(self, best: Trial, sizes: tuple[int, ...]) -> tuple[Trial, tuple[int, ...]]:
        """Moves each look by a packet, and then by twice as many, while that gains anything worth having."""
        worth = SLIGHT * self.tolerance * float(self.problem.units.income)
        moved = True
        while moved:
            moved = False
            for look, side in tracked(list(product(range(len(sizes) - 1), (1, -1))), "Looks"):
                for doublings in count():
                    step, tried = side * 2**doublings, list(sizes)
                    tried[look : look + 2] = sizes[look] + step, sizes[look + 1] - step
                    if min(tried) < self.least or best.near(tried) > best.value - worth:
                        break
                    if (trial := self.trial(tried)).value > best.value - worth:
                        break
                    best, sizes, moved = trial, tuple(tried), True
        return best, sizes
