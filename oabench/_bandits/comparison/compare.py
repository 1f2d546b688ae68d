"""How far each heuristic is from the best possible."""

from collections.abc import Iterable, Mapping
from typing import Any

from oabench._bandits.comparison.one_arm import on_one_arm
from oabench._bandits.comparison.result import Comparison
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
) -> Comparison:
    """Ranks heuristics, at their usual and their best settings, against the optimal rule.

    Args:
        problem: As for `minimax`. Regrets are in its units.
        runs: For a policy that has to be simulated, at each point. Its worst point gets twenty times as many.
        seed: For those runs.
        rules: Your own entries by name: a `Rule`, an index function or `policies.Index`, or a
            `policies.Tunable` that makes one of those.
        rivals: The built-in heuristics to rank, by name; all of them by default.

    >>> import oabench as oa
    >>> problem = oa.Problem(batches=4, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=1))
    >>> [entry.policy for entry in oa.compare(problem, rivals=["greedy"]).entries]
    ['minimax', 'greedy']
    """
    if not isinstance(problem, Problem):
        raise InputError("problem must be a Problem, such as read_problem(path).")
    runs, seed = whole("runs", runs, 100, MOST_RUNS), whole("seed", seed, 0)
    if (problem.incumbent, problem.outcome) != ("known", "gaussian"):
        raise InputError(
            f"The model of {problem.model.name} does not offer compare. "
            "`simulate` plays its rules, and any policy in its batches."
        )
    return on_one_arm(problem, runs, seed, rules, rivals)
