"""The Bayes risk and rule."""

import math
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from oabench._errors import InputError
from oabench._output.numbers import with_error
from oabench._output.results import Picture
from oabench._problem.problem import Problem
from oabench._problem.settings import DEFAULT_TOLERANCE, Overrides, Solver
from oabench._solver.bayes import bayes, invariant_prior
from oabench._solver.rule import Rule
from oabench_backends.contract import Number
from oabench_backends.model.priors import Points

if TYPE_CHECKING:  # a solve needs neither
    from matplotlib.axes import Axes

    from oabench._solver.value import Value


@frozen
class Solution(Picture):
    """The Bayes `risk` and `rule`, and the `backend` and `quadrature` that found them.

    `error` covers the error of the risk. Both are in the problem's units, and a grid that cannot be refined
    gives no error. If `digits` were asked for, the risk is one of mpmath's numbers. `rows` and `plot` show
    the rule.

    >>> print(oa.solve(oa.Problem(batches=2, packets=1, prior=oa.Normal(0, 2)), backend="numpy"))
    Bayes risk  0.472149... ± ...  (numpy, fast)
    ...
    """

    risk: Number
    error: float | None
    rule: Rule
    backend: str
    quadrature: str
    digits: int | None = None

    def posterior(self, k: int, x: float, s: float | None = None, *, count: int | None = None) -> Any:
        """The prior, updated by the total income or score `x` and the squared deviations `s` after batch `k`.

        It is of the same kind and in the same units, and atoms keep their order. With one variance, s may be
        left out. With two unknown arms, `count` is the number of the first arm's batches. With Bernoulli
        outcomes, x counts the successes, and s those of a second arm.

        >>> oa.solve(oa.Problem(batches=4, packets=1, prior=oa.Normal(0, 2))).posterior(1, x=0.5)
        Normal(mean=1.0, sd=1.414...)
        """
        from oabench._solver.posterior import State, posterior

        problem = self.rule.problem
        return posterior(
            problem, invariant_prior(problem, DEFAULT_TOLERANCE), State.of(problem, k, x, s, count)
        )

    def value(
        self,
        k: ArrayLike,
        x: ArrayLike,
        s: ArrayLike | None = None,
        *,
        count: ArrayLike | None = None,
        **settings: Unpack[Overrides],
    ) -> "Value":
        """The expected regret still to come after each action, at the state (`x`, `s`) after batch `k`.

        Arrays broadcast. The state is that of `posterior`, and the settings are those of `solve`. With two
        unknown arms, the first has had `count` batches: `go` plays it next, and `stop` plays the second.
        Atoms of effects do not offer it.

        >>> value = oa.solve(oa.Problem(batches=4, packets=1, prior=oa.Normal(0, 2))).value(1, x=[-0.5, 0.5])
        >>> (value.go < value.stop).tolist()
        [False, True]
        """
        from oabench._solver.value import value

        problem = self.rule.problem
        solver = Solver.of(problem.settings.overridden(settings), problem.units)
        return value(problem, invariant_prior(problem, solver.tolerance), solver, k, x, s, count)

    def rows(self) -> list[dict[str, Any]]:
        return self.rule.rows()

    def _draw(self, axes: "Axes") -> None:
        self.rule.plot(axes)

    def __str__(self) -> str:
        risk = with_error(self.risk, self.error, self.digits)
        return f"Bayes risk  {risk}  ({self.backend}, {self.quadrature})\n\n{self.rule}"


def solve(problem: Problem, **settings: Unpack[Overrides]) -> Solution:
    """The Bayes risk and rule for the prior of `problem`.

    The settings override the problem's own: `backend` and `quadrature`, by name; `tolerance`, the absolute
    error allowed in invariant units, or else significant `digits`; `reduce`; and the `grid` of "paper".

    >>> problem = oa.Problem(batches=12, packets=5, prior=oa.Atoms([(3.5, 1, 0.16), (-5, 1, 0.84)]))
    >>> oa.solve(problem, tolerance=1e-9).risk
    0.467214805...
    """
    if not isinstance(problem, Problem):
        raise InputError("solve takes a Problem. Read one from a file with read_problem.")
    units, schedule = problem.units, problem.schedule
    solver = Solver.of(problem.settings.overridden(settings), units)
    prior = invariant_prior(problem, solver.tolerance)
    estimate = bayes(solver, schedule, prior, problem.forced)
    stop, go = estimate.values
    if isinstance(prior, Points) and isinstance(go, float):  # never returning is a rule too
        alpha, weight = np.array([prior.alpha, prior.weight], dtype=float)
        go = min(go, math.fsum(weight * (float(schedule.forced_shares[0]) * alpha + np.maximum(-alpha, 0))))
    skip = stop < go and not problem.forced
    return Solution(
        units.in_income(abs(stop if skip else go)),  # rounding can carry a risk of 0 below it
        estimate.error and units.in_income(estimate.error),
        Rule(problem, float(skip), estimate.extra),
        solver.backend,
        solver.quadrature,
        solver.digits,
    )
