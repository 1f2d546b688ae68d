"""The minimax rule. The best mixture of rules is blended into one, and both bounds are then found afresh."""

import math
from itertools import islice

import numpy as np
from attrs import evolve

from oabench._errors import ToleranceError
from oabench._minimax.counts.mixtures import Pool, Round
from oabench._minimax.game import WITHOUT_DATA, Game, first_batch_note
from oabench._minimax.region import Region
from oabench._minimax.worst_case import worst_case
from oabench._problem.priors import Atoms, RateAtom
from oabench._problem.problem import Problem
from oabench._problem.settings import Solver
from oabench._solver.bayes import bayes
from oabench._solver.regret import regrets
from oabench._solver.rule import Rule
from oabench_backends import numpy
from oabench_backends.arrays.fast.counts.forward import blended
from oabench_backends.model.counts import CountSchedule, Limit
from oabench_backends.model.priors import Rates
from oabench_backends.numerics.types import Floats

MOST_ROUNDS = 300
WIDTH, DEGREE = 0.35, 12  # of the interpolants, which are then right to about 1e-10 of the value
SHARE = 1 / 6  # of the tolerance: for the search, the ladder, and each error of the bounds
SAME_PLACE = 0.05
DERIVATION = "The rule mixes Bayes rules for the worst prior. Where they differ, it goes on with a chance."


def game_schedule(problem: Problem) -> CountSchedule:
    """Under the avoidable criterion the first batch is free."""
    schedule = problem.schedule
    assert isinstance(schedule, CountSchedule)
    return (
        evolve(schedule, stake=(0.0, *schedule.stake[1:])) if problem.criterion == "avoidable" else schedule
    )


class CountBracket:
    """`lower` and `upper` are the search's own estimates, until `game` has checked them."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        self.problem, self.solver = problem, solver
        self.schedule = game_schedule(problem)
        self.range = (problem.parameters and problem.parameters.rate) or (0.0, 1.0)
        self.baseline = float(self.schedule.baseline)
        self.aim = SHARE * solver.tolerance
        self.lower, self.upper = 0.0, math.inf
        self.found: tuple[Pool, Round] | None = None

    def close(self) -> str:
        """Gives the reason, should the bracket stay open."""
        if self.range[0] < self.baseline < self.range[1]:
            pool = Pool(self.solver, self.schedule, self.range, WIDTH, DEGREE)
            if not self.problem.forced:
                pool.add(None)
            most_value = 1 + self.schedule.sd + self.schedule.stake[0] * (self.baseline - self.range[0])
            # The rule comes from the game with the ladder, and the worst prior from that without it.
            for ladder in (self.aim / most_value, 0.0):
                rounds = pool.rounds(ladder, start=self.found[1].prior if self.found else None)
                for found in islice(rounds, MOST_ROUNDS):
                    best = self.found[1] if self.found and (found.upper > self.upper or not ladder) else found
                    self.found = pool, evolve(best, prior=found.prior)
                    self.lower, self.upper = found.lower, best.upper
                    if self.upper - self.lower <= self.aim * (1 if ladder else 3):
                        break
        return "The search stalled. Use its rule, or ask for a looser tolerance."

    def game(self) -> Game:
        skip, limits, priors = self._from_search(*self.found) if self.found else self._without_data()
        rule = Rule(self.problem, skip, map(Limit, limits))
        while True:
            try:
                return self._checked(rule, priors)
            except ToleranceError:  # the passes are not that accurate, and the bracket will say so
                self.aim *= 10

    def _checked(self, rule: Rule, priors: list[tuple[Floats, Floats]]) -> Game:
        solver = evolve(self.solver, tolerance=self.aim)
        self.upper = self._worst(rule)
        for rates, weights in priors:
            risk = bayes(solver, self.schedule, Rates(rates.tolist(), weights.tolist()))
            least = risk.values[1] if self.problem.forced else min(risk.values)
            lower = max(least - (risk.error or 0), 0.0)
            # The tolerance need not cover the rounding of a huge value.
            self.lower = lower + 4 * self.schedule.rounding * self.upper
            if self.upper - self.lower <= self.solver.tolerance:
                break
        cost = self.schedule.unavoidable(rates - self.baseline).max() * (1 - rule.skip_probability)
        return Game(
            lower,
            self.upper,
            Atoms(map(RateAtom, rates.tolist(), weights.tolist())),
            rule,
            first_batch_note(cost, self.upper) if self.found and self.problem.criterion == "regret" else (),
            solver.backend,
            solver.quadrature,
            DERIVATION if self.found else WITHOUT_DATA,
        )

    def _worst(self, rule: Rule) -> float:
        unit = self.schedule.standard_error

        def criterion(alpha: Floats, _: Floats, tolerance: float) -> tuple[Floats, float]:
            rates = np.clip(self.baseline + unit * alpha, *self.range).tolist()
            solver = evolve(self.solver, tolerance=max(tolerance, self.aim))
            known = [self.baseline] * len(rates)
            found = regrets(solver, self.schedule, rule.boundaries, rates, known, rule.skip_probability)
            return np.array(found.values), found.error or 0.0

        low, high = ((rate - self.baseline) / unit for rate in self.range)
        bracket = (self.lower, math.inf) if self.found else None
        return worst_case(criterion, Region((low, high)), self.aim, bracket).upper

    def _without_data(self) -> tuple[float, list[float], list[tuple[Floats, Floats]]]:
        """It is the minimax rule if all rates lie on one side of the baseline."""
        keeps = self.range[1] > self.baseline
        limits = [-1.0 if keeps else float(n) for n in self.schedule.used[1:]]
        return float(not (keeps or self.problem.forced)), limits, [(np.array(self.range[:1]), np.ones(1))]

    def _from_search(
        self, pool: Pool, found: Round
    ) -> tuple[float, list[float], list[tuple[Floats, Floats]]]:
        """The chance of skipping, the limits, and the prior: with neighbouring atoms merged, and as it is."""
        tried = np.array([trial.limits is not None for trial in found.trials])
        rules = [trial.limits for trial in found.trials if trial.limits is not None]
        weights = found.weights[tried]
        limits = self._without_data()[1]
        if rules:
            limits = blended(
                numpy.ARITHMETIC, self.schedule, np.array(rules, dtype=float), weights / weights.sum()
            )
        places, chances = found.prior
        cluster = np.cumsum(np.diff(places, prepend=places[0]) > SAME_PLACE)
        totals = np.bincount(cluster, chances).astype(float)
        merged = pool.rates(np.bincount(cluster, chances * places) / totals), totals
        return min(float(found.weights[~tried].sum()), 1), limits, [merged, (pool.rates(places), chances)]
