"""Policies on two Bernoulli arms, beside the Bayes rule, which no policy beats under the prior."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from attrs import evolve

from oabench._bandits.comparison.ranking import Ranking, Standing
from oabench._bandits.comparison.rates import (
    BLOCK,
    Sampler,
    bayes_risk,
    grid,
    race,
    regret_at,
    with_nearby_gaps,
)
from oabench._bandits.comparison.rivals import Rival, own, picked, rounded
from oabench._bandits.simulation.exact_rules import play_rule
from oabench._checks import finite, listed
from oabench._errors import InputError
from oabench._play.arms import Arms
from oabench._problem.priors import Beta, BetaPair
from oabench._problem.problem import Problem
from oabench._solver.regret import regret
from oabench._solver.rule import Rule
from oabench._solver.solution import solve
from oabench.policies import KLUCB, UCB1, UCB2, EpsilonGreedy, Policy, Thompson, UCB1Normal, UCB1Tuned
from oabench_backends.numerics.types import Floats
from oabench_backends.progress import tracked

MOST_RATES = 1_000
EXACT_PLACES = 7  # an exact regret is dear, so simulation picks the few rates that get one
# Each use takes fresh draws, so no choice flatters the figure after it.
TUNING, RISK, SEARCH, POINTS = range(4)


def on_two_arms(
    problem: Problem,
    runs: int,
    seed: int,
    rules: Mapping[str, Any] | None,
    names: Iterable[str] | None,
    rates: Iterable[Sequence[float]] | None,
) -> Ranking:
    prior, plays, asked = problem.prior, problem.batches, _pairs(rates)
    if not isinstance(prior, Beta | BetaPair):
        raise InputError("Two Bernoulli arms are compared under a prior. Give one, such as beta = [1, 1].")
    rivals = [*own(rules, partial(_adapted, problem)), *picked(_built_in(plays), names)]
    arms = (prior, prior) if isinstance(prior, Beta) else (prior.first, prior.second)
    shapes = np.array([(arm.a, arm.b) for arm in arms], float)
    span = (problem.parameters and problem.parameters.rate) or (0.0, 1.0)

    def worst_rates(policy: Rule | Policy, sample: Sampler, runs: int, use: int) -> tuple[Floats, float]:
        symmetric = isinstance(policy, Policy) or isinstance(policy.problem.prior, Beta)
        places = EXACT_PLACES if isinstance(policy, Rule) else 1
        return race(sample, grid(plays, span, symmetric), runs, (seed, use), places)

    def standing(name: str, policy: Rule | Policy, risk: tuple[float, float] | None = None) -> Standing:
        sample = _sampler(policy, plays)
        risk = risk or bayes_risk(sample, shapes, 10 * runs, (seed, RISK))
        leaders = worst_rates(policy, sample, runs, SEARCH)[0]
        if isinstance(policy, Rule):
            points = np.vstack([asked, with_nearby_gaps(leaders, span)])
            values = regret(policy, *points.T)
            errors = np.zeros(len(points))
        else:
            points = np.vstack([asked, leaders])
            values, errors = regret_at(sample, points, 2 * runs, (seed, POINTS))
        in_span = ((span[0] <= points) & (points <= span[1])).all(axis=1)
        worst = int(np.where(in_span, values, -1).argmax())
        return Standing(
            policy=name,
            exact=isinstance(policy, Rule),
            bayes_risk=risk[0],
            bayes_error=risk[1],
            multiple=risk[0] / least_risk,
            worst_regret=float(values[worst]),
            worst_error=float(errors[worst]),
            worst_rates=tuple(points[worst].tolist()),
            regret=values[: len(asked)],
            standard_error=errors[: len(asked)],
        )

    def at(rival: Rival, choice: Any, tuned: bool = False) -> Standing:
        return evolve(standing(rival.name, rival.make(choice)), setting=rival.described(choice), tuned=tuned)

    def cost(rival: Rival, choice: Any) -> float:
        policy = rival.make(choice)
        return worst_rates(policy, _sampler(policy, plays), runs // 4, TUNING)[1]

    solution = solve(problem)
    least_risk, entries = float(solution.risk), []
    for rival in tracked(rivals, "Rivals"):
        if rival.usual is not None:
            entries.append(at(rival, rival.usual))
        if rival.choices:
            search = rival.best_of_ordered if rival.ordered else rival.best_of_all
            entries.append(at(rival, search(partial(cost, rival)), tuned=True))
    optimum = standing("optimum", solution.rule, (least_risk, 0.0))
    entries.sort(key=attrgetter("bayes_risk"))
    return Ranking(plays, runs, seed, tuple(map(tuple, asked.tolist())), (optimum, *entries))


def _built_in(plays: int) -> list[Rival]:
    fixed = (UCB1, UCB1Tuned, UCB2, UCB1Normal, KLUCB, Thompson)
    # Only c/d² matters. At half the plays, it explores throughout.
    settings = rounded(np.geomspace(1 / 8, max(plays / 2, 1), 63))
    return [
        *(Rival.fixed(policy.NAME, policy) for policy in fixed),
        Rival(EpsilonGreedy.NAME, lambda ratio: EpsilonGreedy(ratio / 4, 0.5), "c/d²", None, settings),
    ]


def _adapted(problem: Problem, name: str, given: Any) -> Rule | Policy:
    if not isinstance(given, Rule):
        return Policy.of(given)._for_arms(gaussian=False)
    if (given.problem.model, given.problem.batches) != (problem.model, problem.batches):
        raise InputError(f"{name} must be a Rule for two Bernoulli arms, with the problem's plays.")
    return given


def _pairs(given: Iterable[Sequence[float]] | None) -> Floats:
    entries = [] if given is None else listed(given)
    pairs = [listed(entry) or () for entry in entries or ()]
    if entries is None or len(pairs) > MOST_RATES or any(len(pair) != 2 for pair in pairs):
        raise InputError(f"rates must list up to {MOST_RATES:,} pairs of rates, such as [(0.9, 0.8)].")
    rates = np.array([[finite("Each of rates", rate) for rate in pair] for pair in pairs]).reshape(-1, 2)
    if ((rates < 0) | (rates > 1)).any():
        raise InputError("Each of rates must be from 0 to 1.")
    return rates


def _sampler(policy: Rule | Policy, plays: int) -> Sampler:
    from oabench._bandits.simulation.runs import play_runs

    horizon = np.array([plays])
    scoring = policy._scoring() if isinstance(policy, Policy) else None

    def sample(rates: Floats, seed: Sequence[int]) -> Floats:
        runs = BLOCK * len(rates)
        if isinstance(policy, Rule):
            found = play_rule(policy, Arms(rates.repeat(BLOCK, axis=0), np.zeros(2)), horizon, runs, seed)
        else:
            assert scoring
            found = play_runs(scoring, Arms(rates, np.zeros(2)), None, horizon, runs, seed)
        return found.regret.reshape(-1, BLOCK)

    return sample
