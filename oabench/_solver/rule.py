"""A rule: the chance of never trying the challenger, and where to go on after each batch."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from attrs import Factory, evolve, field, fields_dict, frozen
from numpy.typing import ArrayLike, NDArray

from oabench._arrays import broadcast, elementwise
from oabench._checks import finite, known_keys, listed, positive
from oabench._errors import InputError
from oabench._output.documents import read_json
from oabench._output.files import PathLike, write_text
from oabench._output.stored import Format
from oabench._output.text import counted
from oabench._problem.file import problem_from_dict
from oabench._problem.problem import Problem
from oabench._problem.settings import Settings
from oabench._problem.units import Units
from oabench._solver import counts
from oabench._solver.boundary_format import boundaries_from_dict, boundaries_to_dict
from oabench_backends.capabilities import Feature
from oabench_backends.host import kernels
from oabench_backends.model.boundaries import Boundary, Cone, Function, Level, margin
from oabench_backends.model.control import Band, ControlSchedule
from oabench_backends.model.counts import Choices, CountSchedule, Limit, TwoCountSchedule
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import Switches, TwoArmSchedule
from oabench_backends.numerics.types import Flags, Floats, Real

FORMAT = Format("oabench rule", versions=(1, 2))
HUGE = 1e140  # its square is still finite


def _without_settings(problem: Problem) -> Problem:
    """A rule is the same rule whichever backend found it."""
    given: dict[str, Any] = {key: None for key in fields_dict(Settings) if getattr(problem, key) is not None}
    return evolve(problem, **given) if given else problem


def _as_tuple(boundaries: Iterable[Boundary]) -> tuple[Boundary, ...]:
    return tuple(boundaries)


@frozen
class Rule:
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
            if not _fits(boundary, schedule, k):
                raise InputError(f"The boundary after batch {k} does not fit {self.problem.model.name}.")

    @classmethod
    def from_cutoffs(
        cls, problem: Problem, continue_above_z: Iterable[float], ship_above_z: Iterable[float] | None = None
    ) -> Self:
        """The rule for `problem` that stops at or below `continue_above_z`, with an entry for each look.

        With a concurrent control it ships above `ship_above_z`, and the last look has one cutoff for both.
        Cutoffs are in standard deviations of x, at the problem's largest variance, and may be infinite.

        >>> import oabench as oa
        >>> oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), [-1, -0.5, 0]).continue_above_x[0]
        -0.5
        """
        if (
            not isinstance(problem, Problem)
            or problem.incumbent == "unknown"
            or problem.outcome != "gaussian"
        ):
            raise InputError(
                "Cutoffs need a Problem with Gaussian outcomes, and a known or concurrent incumbent."
            )
        feet = _cutoffs("continue_above_z", continue_above_z, problem)
        if problem.incumbent == "known" and ship_above_z is None:
            return cls(problem, 0.0, map(Level, feet))
        bands = list(map(Band, feet, _cutoffs("ship_above_z", ship_above_z, problem)))
        if not all(_fits(band, problem.schedule, k) for k, band in enumerate(bands, start=1)):
            raise InputError(
                "ship_above_z needs a concurrent control. It must be inf before ship_from, at least "
                "continue_above_z from then on, and equal to that at the last look."
            )
        return cls(problem, 0.0, bands)

    @classmethod
    def from_limits(cls, problem: Problem, continue_above: Iterable[float]) -> Self:
        """The rule for a Bernoulli `problem` that goes on above `continue_above` successes, by look.

        A limit of −1 never stops. One of 2.25 goes on at 3 successes with the chance 0.75.

        >>> import oabench as oa
        >>> problem = oa.Problem(packets=[10, 90], outcome="bernoulli", baseline=0.5)
        >>> oa.Rule.from_limits(problem, [3]).continues(1, [3, 4]).tolist()
        [False, True]
        """
        return cls(problem, 0.0, counts.limits_for(problem, continue_above))

    @classmethod
    def from_function(
        cls, problem: Problem, function: Callable[..., Any], skip_probability: float = 0.0
    ) -> Self:
        """`function(k, x, s)` says whether, or with what probability, to go on after batch k."""
        if not (isinstance(problem, Problem) and callable(function)):
            raise InputError("Give a Problem and a function of k, x and s, such as lambda k, x, s: x > -0.3.")
        if problem.schedule.model is not Feature.ONE_ARM:
            raise InputError(f"The model of {problem.model.name} does not offer rules made from functions.")
        income, squares = float(problem.units.income), float(problem.units.squares)

        def chance(k: int, x: Floats, s: Floats) -> Floats:
            values = elementwise(partial(function, k), x * income, s * squares)
            wrong = ~((values >= 0) & (values <= 1))
            if wrong.any():
                raise InputError(
                    f"After batch {k} the rule gave {values[wrong][0]}. Return a chance from 0 to 1."
                )
            return values

        return cls(
            problem, skip_probability, [Function(partial(chance, k)) for k in range(1, problem.batches)]
        )

    @property
    def units(self) -> Units:
        if self.problem.outcome == "bernoulli":
            return self.problem.units
        return Units.of(self.largest_variance, self.problem.items, self.problem.packet_size)

    @property
    def variance(self) -> float | None:
        """The problem's variance, if it has just one, in its units."""
        variances = self.problem.variances
        return variances[0] if variances and variances[0] == variances[1] else None

    def _at_stages(self, k: ArrayLike, **state: ArrayLike) -> Iterator[tuple[int, Flags, list[Floats]]]:
        """Each stage before the end among k, where it is, and the state there in invariant units."""
        stage, *columns = broadcast(k=k, **state)
        stages, batches, units = np.unique(np.asarray(k, dtype=float)), self.problem.batches, self.units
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

    def _lacks(self, method: str, remedy: str) -> InputError:
        remedy = "chance_of_first" if isinstance(self.problem.schedule, TwoCountSchedule) else remedy
        return InputError(
            f"This rule for {self.problem.model.name} does not offer `{method}`. Use `{remedy}`."
        )

    def continues(self, k: ArrayLike, x: ArrayLike, s: ArrayLike | None = None) -> NDArray[Any]:
        """Whether to run another batch after batch `k`, at the total income or score `x`. Arrays broadcast.

        `s`, the squared deviations, may be left out if the rule ignores it. Both are in the problem's units.
        With Bernoulli outcomes, x counts the successes so far.
        A randomised rule gives probabilities. After the last batch there is nothing to go on with.

        >>> import oabench as oa
        >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0])
        >>> rule.continues(1, [-0.6, -0.4]).tolist()
        [False, True]
        """
        if s is None and not all(
            isinstance(b, Level | Band | Switches | Limit | Choices) for b in self.boundaries
        ):
            raise InputError("This rule reads s, the sum of squared deviations. Give it too.")
        state, elapsed = {"x": x, "s": 0.0 if s is None else s}, self.problem.schedule.elapsed
        chances = np.zeros(broadcast(k=k, **state)[0].shape)
        for j, now, (x, s) in self._at_stages(k, **state):
            match self.boundaries[j - 1]:
                case Function(chance):
                    chances[now] = chance(x, s)
                case Band(low, high):
                    chances[now] = (low < x) & (x <= high)
                case Switches() | Choices():
                    raise self._lacks("continues", "plays_first")
                case Limit() as limit:
                    counts.check_counts(x, self.problem.schedule.used[j])
                    chances[now] = limit.chance(x)
                case boundary:
                    chances[now] = margin(boundary, x, kernels.sum_of_squares(x, s, elapsed[j])) > 0
        return (chances if ((chances > 0) & (chances < 1)).any() else chances > 0)[()]

    def ships(self, k: ArrayLike, x: ArrayLike) -> NDArray[np.bool_]:
        """With a concurrent control: whether to ship the challenger after batch `k`, at the score `x`.

        A rule that neither continues nor ships stops. Arrays broadcast.

        >>> import oabench as oa
        >>> problem = oa.Problem(batches=3, packets=5, incumbent="concurrent")
        >>> rule = oa.Rule.from_cutoffs(problem, continue_above_z=[-1, 0], ship_above_z=[1, 0])
        >>> rule.ships(1, [0.2, 0.4]).tolist()
        [False, True]
        """
        shipped = np.zeros(broadcast(k=k, x=x)[0].shape, dtype=bool)
        for j, now, (score,) in self._at_stages(k, x=x):
            if not isinstance(band := self.boundaries[j - 1], Band):
                raise self._lacks("ships", "continues")
            shipped[now] = score > band.high
        return shipped[()]

    def plays_first(self, k: ArrayLike, count: ArrayLike, x: ArrayLike) -> NDArray[np.bool_]:
        """With two Gaussian arms: whether the batch after batch `k` goes to the first arm. Arrays broadcast.

        That arm has had `count` of the batches. `x` is the score in the problem's units: the difference of
        the arms' means, times t₁t₂/(t₁ + t₂). The first batch goes to the first arm, and the next to the
        other.

        >>> import oabench as oa
        >>> problem = oa.Problem(batches=4, packets=1, incumbent="unknown", prior=oa.Normal(0, 3))
        >>> oa.solve(problem).rule.plays_first(2, 1, [-0.1, 0.1]).tolist()
        [False, True]
        """
        first = np.zeros(broadcast(k=k, count=count, x=x)[0].shape, dtype=bool)
        for j, now, (batches, score) in self._at_stages(k, count=count, x=x):
            if not isinstance(switches := self.boundaries[j - 1], Switches):
                raise self._lacks("plays_first", "continues")
            if not np.isin(batches, np.arange(len(switches.x)) + 1).all():
                raise InputError(
                    f"After batch {j}, count must be a whole number from 1 to {len(switches.x)}."
                )
            first[now] = score > np.take(switches.x, batches.astype(int) - 1)
        return first[()]

    def chance_of_first(
        self, successes_1: ArrayLike, plays_1: ArrayLike, successes_2: ArrayLike, plays_2: ArrayLike
    ) -> Floats:
        """With two Bernoulli arms: the chance that the next play is of the first, given each arm's successes
        and plays so far. It is 0 or 1, or 0.5 where both are equally good. Arrays broadcast.

        >>> import oabench as oa
        >>> keys = {"outcome": "bernoulli", "incumbent": "unknown", "prior": oa.Beta(1, 1)}
        >>> rule = oa.solve(oa.Problem(batches=9, packets=1, **keys)).rule
        >>> rule.chance_of_first([0, 0, 1], [0, 1, 1], 0, 0).tolist()
        [0.5, 0.0, 1.0]
        """
        if not (rule := [boundary for boundary in self.boundaries if isinstance(boundary, Choices)]):
            raise self._lacks(
                "chance_of_first", "plays_first" if self.problem.incumbent == "unknown" else "continues"
            )
        return counts.chance_of_first(rule, successes_1, plays_1, successes_2, plays_2)

    def threshold(self, k: ArrayLike, q: ArrayLike) -> Floats:
        """The x above which the rule goes on after batch `k`, where the plain sum of squares s + x²/t is `q`.

        Both are in the problem's units, and arrays broadcast. States have |x| ≤ √(t·q), so a threshold beyond
        that says that the rule always stops there, or never does.

        >>> import oabench as oa
        >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0])
        >>> float(rule.threshold(1, q=5))
        -0.5
        """
        found = np.full(broadcast(k=k, q=q)[0].shape, math.inf)
        for j, now, (squares,) in self._at_stages(k, q=q):
            if isinstance(boundary := self.boundaries[j - 1], Function | Switches | Choices):
                raise self._lacks(
                    "threshold", "continues" if isinstance(boundary, Function) else "plays_first"
                )
            found[now] = boundary.threshold(squares) * float(self.units.income)
        return found[()]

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
        return levels and tuple(
            (levels / (_sds(self.problem, self.units) * float(self.units.income))).tolist()
        )

    @property
    def continue_above_t(self) -> tuple[float, ...] | None:
        """The thresholds on the t statistic x/√(t·s/(n − 1)), if the rule sees nothing else."""
        schedule, thresholds = self.problem.schedule, []
        for boundary, t, n in zip(self.boundaries, schedule.elapsed[1:], schedule.used[1:], strict=True):
            if not (isinstance(boundary, Cone) and boundary.is_scale_free):
                return None
            thresholds.append(boundary.t_statistic(t, n))
        return tuple(thresholds)

    def to_dict(self) -> dict[str, Any]:
        return FORMAT.header | {
            "problem": self.problem.to_dict(),
            "largest_variance": self.largest_variance and float(self.largest_variance),
            "skip_probability": self.skip_probability,
            **boundaries_to_dict(self.boundaries),
        }

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        if not FORMAT.describes(stored):
            raise InputError("This is not a rule. Make one with `oabench solve -o` or `oabench minimax -o`.")
        stored, keys = FORMAT.body(stored, "The rule"), fields_dict(cls)
        known_keys("the rule", stored, [*keys, "priors"])
        if keys.keys() - stored.keys() or not isinstance(stored["boundaries"], list):
            raise InputError(f"The rule is incomplete. It needs {', '.join(keys)}.")
        problem, variance = problem_from_dict(stored["problem"]), stored["largest_variance"]
        return cls(
            problem,
            stored["skip_probability"],
            boundaries_from_dict(stored, problem.schedule),
            None if variance is None else positive("largest_variance", variance),
        )

    def save(self, path: PathLike) -> None:
        write_text(path, json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n")


def load_rule(path: PathLike) -> Rule:
    """The rule in the JSON file `path`, which `Rule.save` or a command's `-o` wrote, in any release.

    >>> import oabench as oa
    >>> oa.Rule.from_cutoffs(oa.Problem(batches=2, packets=5), continue_above_z=[0]).save("rule.json")
    >>> oa.load_rule("rule.json").continue_above_z
    (0.0,)
    """
    stored = read_json(path, "a rule")
    try:
        return Rule.from_dict(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _sds(problem: Problem, units: Units) -> Floats:
    """Of x after each batch but the last, in invariant units."""
    beta = problem.variances[1] / float(units.variance) if problem.variances else 1.0
    return np.sqrt(beta * problem.schedule.information[1:])


def _cutoffs(key: str, given: Iterable[float] | None, problem: Problem) -> list[float]:
    values = listed(given)
    if values is None or len(values) != problem.batches - 1:
        raise InputError(f"{key} must list {counted(problem.batches - 1, 'cutoff')}: one for each look.")
    z = [value if value in (-math.inf, math.inf) else finite(key, value) for value in values]
    return list(map(float, z * _sds(problem, problem.units)))


def _fits(boundary: Boundary, schedule: Schedule, k: int) -> bool:
    if isinstance(schedule, ControlSchedule):
        may_ship, is_last = k >= schedule.ship_from, k == len(schedule) - 1
        return isinstance(boundary, Band) and (
            boundary.low == boundary.high
            if is_last
            else boundary.low <= boundary.high and (may_ship or boundary.high == math.inf)
        )
    if isinstance(schedule, TwoArmSchedule):
        return isinstance(boundary, Switches) and (
            len(boundary.x) == k - 1 or (k, boundary.x) == (1, (math.inf,))
        )
    if isinstance(schedule, CountSchedule):
        return isinstance(boundary, Limit) and -1 <= boundary.x <= schedule.used[k]
    if isinstance(schedule, TwoCountSchedule):
        return isinstance(boundary, Choices) and (boundary.k, boundary.halves) == (k, schedule.halves)
    return not isinstance(boundary, Band | Switches | Limit | Choices)
