"""How far each heuristic is from the best possible."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oabench._bandits.comparison.one_arm import on_one_arm
from oabench._bandits.comparison.ranking import Ranking
from oabench._bandits.comparison.result import Comparison
from oabench._bandits.comparison.two_arms import on_two_arms
from oabench._checks import whole
from oabench._errors import InputError
from oabench._problem.problem import Problem

MOST_RUNS = 10**8


def compare(
    problem: Problem,
    runs: int = 10_000,
    seed: int = 0,
    rules: Mapping[str, Any] | None = None,
    *,
    rivals: Iterable[str] | None = None,
    rates: Iterable[Sequence[float]] | None = None,
) -> Comparison | Ranking:
    """Ranks heuristics against the optimal rule.

    With a known incumbent and Gaussian outcomes, that is the minimax rule, and the result a `Comparison`.
    With two Bernoulli arms, it is the Bayes rule, and the result a `Ranking`.

    Args:
        problem: As for `minimax`, or with two arms as for `solve`. Regrets are in its units.
        runs: For a policy that has to be simulated, about the number at each point.
        seed: For those runs.
        rules: Your own entries by name: a `Rule`, an index function or `policies.Index`, or a
            `policies.Tunable` that makes one of those. On two arms, any policy will do.
        rivals: The built-in heuristics to rank, by name; all of them by default.
        rates: On two arms, pairs of rates to give each regret at.

    >>> import oabench as oa
    >>> problem = oa.Problem(batches=4, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=1))
    >>> [entry.policy for entry in oa.compare(problem, rivals=["greedy"]).entries]
    ['minimax', 'greedy']
    """
    if not isinstance(problem, Problem):
        raise InputError("problem must be a Problem, such as read_problem(path).")
    runs, seed = whole("runs", runs, 100, MOST_RUNS), whole("seed", seed, 0)
    if (problem.incumbent, problem.outcome) == ("unknown", "bernoulli"):
        return on_two_arms(problem, runs, seed, rules, rivals, rates)
    if rates is not None:
        raise InputError("rates is for two Bernoulli arms. Drop it.")
    if (problem.incumbent, problem.outcome) != ("known", "gaussian"):
        raise InputError(
            f"The model of {problem.model.name} does not offer compare. "
            "`simulate` plays its rules, and any policy in its batches."
        )
    return on_one_arm(problem, runs, seed, rules, rivals)
