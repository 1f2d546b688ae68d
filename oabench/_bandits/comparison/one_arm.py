"""Heuristics on the one-armed Gaussian problem, beside its minimax rule."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from attrs import evolve

from oabench._bandits.comparison.batched import Chooser
from oabench._bandits.comparison.evaluation import TOLERANCE, Evaluation
from oabench._bandits.comparison.heuristics import heuristics, index_chooser
from oabench._bandits.comparison.result import Comparison, Entry
from oabench._bandits.comparison.rivals import Rival, own, picked
from oabench._errors import InputError
from oabench._minimax import minimax
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule
from oabench.policies import Index, Policy
from oabench_backends.progress import tracked

# Tuning, the curves and the worst point each take fresh draws, so no choice flatters the figure after it.
TUNING, CURVES, WORST = range(3)
WORST_REGRET = attrgetter("worst_regret")


def on_one_arm(
    problem: Problem, runs: int, seed: int, rules: Mapping[str, Any] | None, names: Iterable[str] | None
) -> Comparison:
    if not (problem.parameters and problem.parameters.usual):
        # The prior plays no part, and must not lend its units to a scale-free game.
        problem = evolve(problem, prior=None)
    rivals = [*own(rules, partial(_adapted, problem)), *picked(heuristics(problem), names)]
    game = minimax(problem, tolerance=problem.tolerance or TOLERANCE / 10)
    evaluation, value = Evaluation.of(problem), float(game.upper)

    def entry_at(rival: Rival, choice: Any) -> Entry:
        entry = _entry(rival.name, evaluation, rival.make(choice), value, runs, seed)
        return evolve(entry, setting=rival.described(choice))

    entries = [_entry("minimax", evaluation, game.rule, value, runs, seed)]
    for rival in tracked(rivals, "Rivals"):
        usual = [] if rival.usual is None else [entry_at(rival, rival.usual)]
        entries += usual
        if rival.choices:
            tuned = entry_at(rival, _tuned(rival, evaluation, runs // 2, (seed, TUNING)))
            # Where the usual setting is the best, noise in the search can just miss it.
            entries.append(evolve(min([*usual, tuned], key=WORST_REGRET), tuned=True))
    units = problem.units
    return Comparison(
        value,
        problem.criterion,
        evaluation.scale_free,
        problem.largest_variance is not None,
        runs,
        seed,
        evaluation.alpha[0] * float(units.mean),
        float(evaluation.beta[0, 0] * units.variance),
        (entries[0], *sorted(entries[1:], key=WORST_REGRET)),
    )


def _adapted(problem: Problem, name: str, given: Any) -> Rule | Chooser:
    if isinstance(given, Rule):
        if (given.problem.schedule, given.units) != (problem.schedule, problem.units):
            raise InputError(f"{name} must be a Rule with the problem's batches, packets and units.")
        if given.skip_probability and problem.forced:
            raise InputError(f"{name} may skip the first batch, which this problem forces.")
        return given
    if (isinstance(given, Index) or callable(given)) and isinstance(policy := Policy.of(given), Index):
        return index_chooser(policy)
    raise InputError(f"{name} must be a Rule, an index or a Tunable. Built-in policies are named in rivals.")


def _tuned(rival: Rival, evaluation: Evaluation, runs: int, seed: tuple[int, int]) -> Any:
    """The choice with the least worst regret."""

    def on_grid(choice: Any) -> float:
        if evaluation.endless_side(policy := rival.make(choice), runs, seed):
            return math.inf
        points = evaluation.alpha[:, ::2], evaluation.beta[:, ::2]
        return float(evaluation.criterion(policy, *points, runs, seed)[0].max())

    if rival.ordered:
        return rival.best_of_ordered(on_grid)
    # The grid gives a floor for each choice, so only the few that might be best need a full search.
    floors = [on_grid(choice) for choice in rival.choices]
    least, best = math.inf, int(np.argmin(floors))
    for at in np.argsort(floors).tolist():
        if floors[at] >= least or not isinstance(rule := rival.make(rival.choices[at]), Rule):
            break
        worst = evaluation.worst_case(rule, runs, seed, 0).heights[0]
        least, best = min((least, best), (worst, at))
    return rival.choices[best]


def _entry(
    name: str, evaluation: Evaluation, policy: Rule | Chooser, value: float, runs: int, seed: int
) -> Entry:
    exact, units = isinstance(policy, Rule), evaluation.problem.units
    curve, errors = evaluation.criterion(
        policy, evaluation.alpha[0], evaluation.beta[0], runs, (seed, CURVES)
    )
    if side := evaluation.endless_side(policy, runs, (seed, CURVES)):
        worst, error = math.inf, 0.0
        alpha = side * math.inf
        beta = evaluation.beta[0, 0]
    else:
        peaks = evaluation.worst_case(policy, runs, (seed, CURVES), float(errors.max()))
        # Tuning leaves the two sides of α = 0 nearly level, so the highest of each is measured afresh.
        highest = np.unique(peaks.alpha > 0, return_index=True)[1]
        points = peaks.alpha[highest], peaks.beta[highest]
        values, spreads = evaluation.criterion(policy, *points, 20 * runs, (seed, WORST))
        worst, error, alpha, beta = (column[values.argmax()] for column in (values, spreads, *points))
    income = float(units.income)
    return Entry(
        policy=name,
        exact=exact,
        worst_regret=float(worst) * income,
        worst_error=float(error) * income,
        multiple=float(worst) * income / value if value > TOLERANCE * income else math.nan,
        worst_alpha=float(alpha * units.mean),
        worst_beta=float(beta * units.variance),
        regret=curve * income,
        standard_error=errors * income,
    )
