"""What a rule does in each state."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from attrs import Factory, evolve, field, fields_dict, frozen
from numpy.typing import ArrayLike, NDArray

from oabench._arrays import broadcast
from oabench._checks import finite
from oabench._errors import InputError
from oabench._problem.problem import Problem
from oabench._problem.settings import Settings
from oabench._problem.units import Units
from oabench._solver import counts
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Boundary, Cone, Curve, Function, Level, Odds, Shrunk, margin
from oabench_backends.model.control import Band, ControlSchedule
from oabench_backends.model.counts import Choices, CountSchedule, Limit, TwoCountSchedule
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import Switches, TwoArmSchedule
from oabench_backends.numerics.types import Flags, Floats, Real

HUGE = 1e140  # its square is still finite


def _without_settings(problem: Problem) -> Problem:
    """A rule is the same rule whichever backend found it."""
    given: dict[str, Any] = {key: None for key in fields_dict(Settings) if getattr(problem, key) is not None}
    return evolve(problem, **given) if given else problem


def _as_tuple(boundaries: Iterable[Boundary]) -> tuple[Boundary, ...]:
    return tuple(boundaries)


@frozen
class Actions:
    """`boundaries[k - 1]` decides after batch k. They are in invariant units, unlike the methods."""

    problem: Problem = field(converter=_without_settings)
    skip_probability: float
    boundaries: tuple[Boundary, ...] = field(
        converter=_as_tuple, repr=lambda all_: f"<{len(all_)} boundaries>"
    )
    largest_variance: Real | None = field(
        default=Factory(lambda self: self.problem.largest_variance, takes_self=True), repr=False
    )

    def __attrs_post_init__(self) -> None:
        if not 0 <= finite("skip_probability", self.skip_probability) <= 1:
            raise InputError(f"skip_probability must be from 0 to 1, not {self.skip_probability}.")
        if self.skip_probability and self.problem.forced:
            raise InputError("skip_probability must be 0 when the first batch is forced.")
        if len(self.boundaries) != self.problem.batches - 1:
            raise InputError(f"The rule needs {self.problem.batches - 1} boundaries, one for each look.")
        schedule = self.problem.schedule
        for k, boundary in enumerate(self.boundaries, start=1):
            if not fits(boundary, schedule, k):
                raise InputError(f"The boundary after batch {k} does not fit {self.problem.model.name}.")

    @property
    def units(self) -> Units:
        if self.problem.outcome == "bernoulli":
            return self.problem.units
        return Units.of(self.largest_variance, self.problem.items, self.problem.packet_size)

    @property
    def variance(self) -> float | None:
        variances = self.problem.variances
        return variances[0] if variances and variances[0] == variances[1] else None

    def _at_stages(self, k: ArrayLike, **state: ArrayLike) -> Iterator[tuple[int, Flags, list[Floats]]]:
        """Each stage before the end among k, where it is, and the state there in invariant units."""
        stage, *columns = broadcast(k=k, **state)
        stages = np.unique(np.asarray(k, dtype=float))
        batches, units = self.problem.batches, self.units
        if not np.isin(stages, np.arange(1, batches + 1)).all():
            raise InputError(f"k must be a whole number from 1 to {batches}. For k = 0 see skip_probability.")
        scales = {"x": (units.income, HUGE), "s": (units.squares, HUGE**2), "q": (units.squares, HUGE**2)}
        for number, (name, column) in enumerate(zip(state, columns, strict=True)):
            if name in ("s", "q") and (column < 0).any():
                raise InputError(f"{name} is a sum of squares, and cannot be negative.")
            unit, most = scales.get(name, (1, math.inf))
            columns[number] = np.clip(column, -most, most) / float(unit)
        for j in stages[stages < batches].astype(int).tolist():
            yield j, (now := stage == j), [column[now] for column in columns]

    def lacks(self, method: str, remedy: str) -> InputError:
        remedy = "chance_of_first" if isinstance(self.problem.schedule, TwoCountSchedule) else remedy
        return InputError(
            f"This rule for {self.problem.model.name} does not offer `{method}`. Use `{remedy}`."
        )

    def continues(self, k: ArrayLike, x: ArrayLike, s: ArrayLike | None = None) -> NDArray[Any]:
        """Whether to run another batch after batch `k`, at the total income or score `x`. Arrays broadcast.

        `s`, the squared deviations, may be left out if the rule ignores it. Both are in the problem's units.
        With Bernoulli outcomes, x counts the successes so far.
        A randomised rule gives probabilities. After the last batch there is nothing to go on with.

        >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0])
        >>> rule.continues(1, [-0.6, -0.4]).tolist()
        [False, True]
        """
        if s is None and any(isinstance(b, Cone | Shrunk | Curve | Odds | Function) for b in self.boundaries):
            raise InputError("This rule reads s, the sum of squared deviations. Give it too.")
        state = {"x": x, "s": 0.0 if s is None else s}
        elapsed = self.problem.schedule.elapsed
        chances = np.zeros(broadcast(k=k, **state)[0].shape)
        for j, now, (x, s) in self._at_stages(k, **state):
            match self.boundaries[j - 1]:
                case Function(chance):
                    chances[now] = chance(x, s)
                case Band(low, high):
                    chances[now] = (low < x) & (x <= high)
                case Switches() | Choices():
                    raise self.lacks("continues", "plays_first")
                case Limit() as limit:
                    counts.check_counts(x, self.problem.schedule.used[j])
                    chances[now] = limit.chance(x)
                case boundary:
                    chances[now] = margin(boundary, x, kernels.sum_of_squares(x, s, elapsed[j])) > 0
        return (chances if ((chances > 0) & (chances < 1)).any() else chances > 0)[()]

    def ships(self, k: ArrayLike, x: ArrayLike) -> NDArray[np.bool_]:
        """With a concurrent control: whether to ship the challenger after batch `k`, at the score `x`.

        A rule that neither continues nor ships stops. Arrays broadcast.

        >>> problem = oa.Problem(batches=3, packets=5, incumbent="concurrent")
        >>> rule = oa.Rule.from_cutoffs(problem, continue_above_z=[-1, 0], ship_above_z=[1, 0])
        >>> rule.ships(1, [0.2, 0.4]).tolist()
        [False, True]
        """
        shipped = np.zeros(broadcast(k=k, x=x)[0].shape, dtype=bool)
        for j, now, (score,) in self._at_stages(k, x=x):
            if not isinstance(band := self.boundaries[j - 1], Band):
                raise self.lacks("ships", "continues")
            shipped[now] = score > band.high
        return shipped[()]

    def plays_first(self, k: ArrayLike, count: ArrayLike, x: ArrayLike) -> NDArray[np.bool_]:
        """With two Gaussian arms: whether the batch after batch `k` goes to the first arm. Arrays broadcast.

        That arm has had `count` of the batches. `x` is the score in the problem's units: the difference of
        the arms' means, times t₁t₂/(t₁ + t₂). The first batch goes to the first arm, and the next to the
        other.

        >>> problem = oa.Problem(batches=4, packets=1, incumbent="unknown", prior=oa.Normal(0, 3))
        >>> oa.solve(problem).rule.plays_first(2, 1, [-0.1, 0.1]).tolist()
        [False, True]
        """
        first = np.zeros(broadcast(k=k, count=count, x=x)[0].shape, dtype=bool)
        for j, now, (batches, score) in self._at_stages(k, count=count, x=x):
            if not isinstance(switches := self.boundaries[j - 1], Switches):
                raise self.lacks("plays_first", "continues")
            if not np.isin(batches, np.arange(len(switches.x)) + 1).all():
                raise InputError(
                    f"After batch {j}, count must be a whole number from 1 to {len(switches.x)}."
                )
            first[now] = score > np.take(switches.x, batches.astype(int) - 1)
        return first[()]

    def chance_of_first(
        self, successes_1: ArrayLike, plays_1: ArrayLike, successes_2: ArrayLike, plays_2: ArrayLike
    ) -> Floats:
        """With two Bernoulli arms: the chance that the next play is of the first, after `successes_1` in
        `plays_1` and `successes_2` in `plays_2`. It is 0 or 1, or 0.5 at a tie. Arrays broadcast.

        >>> keys = {"outcome": "bernoulli", "incumbent": "unknown", "prior": oa.Beta(1, 1)}
        >>> rule = oa.solve(oa.Problem(batches=9, packets=1, **keys)).rule
        >>> rule.chance_of_first([0, 0, 1], [0, 1, 1], 0, 0).tolist()
        [0.5, 0.0, 1.0]
        """
        if not (rule := [boundary for boundary in self.boundaries if isinstance(boundary, Choices)]):
            raise self.lacks(
                "chance_of_first", "plays_first" if self.problem.incumbent == "unknown" else "continues"
            )
        return counts.chance_of_first(rule, successes_1, plays_1, successes_2, plays_2)

    def threshold(self, k: ArrayLike, q: ArrayLike | None = None) -> Floats:
        """The x above which the rule goes on after batch `k`, where the plain sum of squares s + x²/t is `q`.

        Both are in the problem's units, and arrays broadcast. States have |x| ≤ √(t·q), so a threshold beyond
        that says that the rule always stops there, or never does. A rule that ignores s needs no q.

        >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0])
        >>> float(rule.threshold(1, q=5))
        -0.5
        """
        if q is None and self.continue_above_x is None and self.problem.incumbent != "unknown":
            raise InputError("This rule's threshold depends on q too. Give it.")
        q = 1.0 if q is None else q
        found = np.full(broadcast(k=k, q=q)[0].shape, math.inf)
        for j, now, (squares,) in self._at_stages(k, q=q):
            if isinstance(boundary := self.boundaries[j - 1], Function | Switches | Choices):
                raise self.lacks(
                    "threshold", "continues" if isinstance(boundary, Function) else "plays_first"
                )
            found[now] = boundary.threshold(squares) * float(self.units.income)
        return found[()]

    def deviations(self, k: int, x: Floats, q: Floats) -> Floats:
        income, squares = float(self.units.income), float(self.units.squares)
        x = np.clip(x / income, -HUGE, HUGE)
        result: Floats = squares * kernels.deviations(x, q / squares, self.problem.schedule.elapsed[k])
        return result

    @property
    def continue_above_x(self) -> tuple[float, ...] | None:
        """The thresholds on the total income or the score, if the rule ignores s. Up to them it stops."""
        if not all(isinstance(boundary, Level | Band | Limit) for boundary in self.boundaries):
            return None
        return tuple(self.threshold(np.arange(1, self.problem.batches), 0).tolist())

    @property
    def ship_above_x(self) -> tuple[float, ...] | None:
        """With a concurrent control, the scores above which it ships. They are infinite where it may not."""
        income = float(self.units.income)
        return tuple(band.high * income for band in self.boundaries if isinstance(band, Band)) or None

    @property
    def continue_above_z(self) -> tuple[float, ...] | None:
        """`continue_above_x` in standard deviations of x, at the problem's largest variance."""
        return self._in_sds(self.continue_above_x) if self.problem.outcome == "gaussian" else None

    @property
    def ship_above_z(self) -> tuple[float, ...] | None:
        """`ship_above_x` in standard deviations of x."""
        return self._in_sds(self.ship_above_x)

    def _in_sds(self, levels: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if not levels:
            return levels
        return tuple((levels / (sds(self.problem, self.units) * float(self.units.income))).tolist())

    @property
    def continue_above_t(self) -> tuple[float, ...] | None:
        """The thresholds on the t statistic x/√(t·s/(n − 1)), if the rule sees nothing else."""
        schedule, thresholds = self.problem.schedule, []
        for boundary, t, n in zip(self.boundaries, schedule.elapsed[1:], schedule.used[1:], strict=True):
            if not (isinstance(boundary, Cone) and boundary.is_scale_free):
                return None
            thresholds.append(boundary.t_statistic(t, n))
        return tuple(thresholds)


def sds(problem: Problem, units: Units) -> Floats:
    """Of x after each batch but the last, in invariant units."""
    beta = problem.variances[1] / float(units.variance) if problem.variances else 1.0
    return np.sqrt(beta * problem.schedule.information[1:])


def fits(boundary: Boundary, schedule: Schedule, k: int) -> bool:
    if isinstance(schedule, ControlSchedule):
        if not isinstance(boundary, Band):
            return False
        if k == len(schedule) - 1:
            return boundary.low == boundary.high
        return boundary.low <= boundary.high and (k >= schedule.ship_from or boundary.high == math.inf)
    if isinstance(schedule, TwoArmSchedule):
        return isinstance(boundary, Switches) and (
            len(boundary.x) == k - 1 or (k, boundary.x) == (1, (math.inf,))
        )
    if isinstance(schedule, CountSchedule):
        return isinstance(boundary, Limit) and -1 <= boundary.x <= schedule.used[k]
    if isinstance(schedule, TwoCountSchedule):
        return isinstance(boundary, Choices) and (boundary.k, boundary.halves) == (k, schedule.halves)
    return not isinstance(boundary, Band | Switches | Limit | Choices)
