"""A solution checked on a second backend."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import astuple, frozen

from oabench._errors import InputError
from oabench._output.numbers import with_error
from oabench._output.results import Result
from oabench._output.text import counted
from oabench._solver.rule import Rule
from oabench._solver.rule.table import likely_variances
from oabench._solver.solution import Solution, solve
from oabench_backends.contract import Backend, Number
from oabench_backends.model.boundaries import Boundary, Threshold
from oabench_backends.model.counts import Choices, CountSchedule, Limit
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

MOST_DOUBLE_DIGITS = 16
LIKELY = 3.0  # standard deviations of x
LEAST_GAP = 0.05  # that counts as a disagreement: thresholds are rougher where the prior has no mass


@frozen
class Agreement(Result):
    """The `risk` and `error` of a second `backend`, of which `digits` significant digits agree.

    `threshold_gap` is the most by which the two rules' thresholds differ where data are likely, in standard
    deviations of x. `consistent` says that the risks agree within both errors, and that the gap is no more
    than such errors allow. `digits_asked` are those of the second backend.

    >>> solution = oa.solve(oa.Problem(batches=2, packets=1, prior=oa.Normal(0, 2)), tolerance=1e-10)
    >>> print(oa.cross_check(solution, "mpmath", digits=12))
    Check       0.472149..., to 12 digits  (mpmath)
    ... digits agree, and the thresholds to ... sd.
    """

    risk: Number
    error: float | None
    backend: str
    digits: int
    threshold_gap: float
    consistent: bool
    digits_asked: int | None = None

    def __str__(self) -> str:
        risk = with_error(self.risk, self.error, self.digits_asked)
        digits = counted(self.digits, "digit")
        gaps = f"{digits} agree{'s' * (self.digits == 1)}, and the thresholds to {self.threshold_gap:.1g} sd."
        return f"Check       {risk}  ({self.backend})\n{gaps}"


def cross_check(
    solution: Solution, backend: str | Backend = "mpmath", digits: int | None = None
) -> Agreement:
    """Solves the same problem on `backend`: to `digits`, or else somewhat better than `solution` claims.

    >>> oa.cross_check(oa.solve(oa.Problem(batches=3, packets=1, prior=oa.Normal(0, 2))), "mpmath").consistent
    True
    """
    if backend == solution.backend:
        raise InputError(f"The solution is from {backend!r} already. Check it on another backend.")
    problem = solution.rule.problem
    claimed = (solution.error or math.inf) / float(problem.units.income)
    tolerance = None if digits else min(max(claimed / 10, 1e-12), 1e-6)
    second = solve(problem, backend=backend, digits=digits, tolerance=tolerance)
    difference = float(abs(second.risk - solution.risk))
    size = float(abs(second.risk))
    agreeing = math.floor(math.log10(size / difference)) if size and difference else MOST_DOUBLE_DIGITS
    allowed = math.inf if solution.error is None or second.error is None else solution.error + second.error
    gap = _threshold_gap(solution.rule, second.rule)
    # The risk is stationary in the thresholds, so their errors go as the root of its own.
    allowed_gap = LEAST_GAP + 10 * math.sqrt(allowed / size) if size else math.inf
    consistent = difference <= allowed and gap <= allowed_gap
    return Agreement(second.risk, second.error, second.backend, max(agreeing, 0), gap, consistent, digits)


def _threshold_gap(one: Rule, other: Rule) -> float:
    schedule, gaps = one.problem.schedule, [0.0]
    if one.problem.outcome == "bernoulli":
        return _limit_gap(schedule, one.boundaries, other.boundaries)
    variances = np.geomspace(*likely_variances(one), 9)[:, None]
    for k, pair in enumerate(zip(one.boundaries, other.boundaries, strict=True), start=1):
        n, t = schedule.used[k], schedule.information[schedule.lines(k)]
        q = variances * (n + np.array([-0.5, 0, 1]) * math.sqrt(2 * n))
        sd = np.sqrt(t * variances)
        # Beyond √(t·q) there are no states.
        reach = LIKELY * sd if one.variance else np.minimum(LIKELY * sd, np.sqrt(t * q))
        first, second = (np.clip(_thresholds(each, q), -reach, reach) for each in pair)
        gaps.append(float((np.abs(first - second) / np.maximum(sd, 1e-300)).max()))
    return max(gaps)


def _thresholds(boundary: Boundary, q: Floats) -> Floats:
    return boundary.threshold(q) if isinstance(boundary, Threshold) else np.ravel(astuple(boundary))


def _limit_gap(schedule: Schedule, one: Sequence[Boundary], other: Sequence[Boundary]) -> float:
    """In standard deviations of the successes. For one arm, only where those are likely."""
    gaps = [0.0]
    rate = float(schedule.baseline) if isinstance(schedule, CountSchedule) else 0.5
    for n, *pair in zip(schedule.used[1:], one, other, strict=True):
        sd = np.sqrt(n * rate * (1 - rate))
        match pair:
            case Limit(first), Limit(second):
                scores = (np.array([first, second]) - n * rate) / sd
                gaps.append(np.ptp(np.clip(scores, -LIKELY, LIKELY)))
            case Choices() as first, Choices() as second:
                gaps.append(np.abs(first.limits / 2 - second.limits / 2).max() / sd)
    return float(max(gaps))
