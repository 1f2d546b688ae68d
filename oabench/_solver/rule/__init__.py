"""A rule: the chance of never trying the challenger, and where to go on after each batch."""

import json
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from attrs import fields_dict, frozen

from oabench._arrays import elementwise
from oabench._checks import finite, known_keys, listed, positive
from oabench._errors import InputError
from oabench._output.documents import read_json
from oabench._output.files import PathLike, write_text
from oabench._output.results import Picture
from oabench._output.stored import Format
from oabench._output.text import counted
from oabench._problem.file import problem_from_dict
from oabench._problem.problem import Problem
from oabench._problem.units import Units
from oabench._solver.rule.actions import Actions, fits, sds
from oabench._solver.rule.format import boundaries_from_dict, boundaries_to_dict
from oabench._solver.rule.table import rule_rows, rule_text
from oabench_backends.capabilities import Feature
from oabench_backends.model.boundaries import Function, Level
from oabench_backends.model.control import Band
from oabench_backends.model.counts import CountSchedule, Limit
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = Format("oabench rule", versions=(1, 2))


@frozen
class Rule(Actions, Picture):
    """What to do in each state of a `problem`. From `solve`, `minimax`, `load_rule` or a `from_` method.

    `skip_probability` is the chance of never trying the challenger. Methods and properties work in the
    problem's units, which in usual ones `largest_variance`, D̄, fixes. The `boundaries`, one for each look,
    are internal.

    >>> print(oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), continue_above_z=[-1, -0.5, 0]))
    after batch  go on if x is above
    1            -0.5
    2            -0.353553
    3            0
    """

    @classmethod
    def from_cutoffs(
        cls, problem: Problem, continue_above_z: Iterable[float], ship_above_z: Iterable[float] | None = None
    ) -> Self:
        """The rule for `problem` that stops at or below `continue_above_z`, with an entry for each look.

        With a concurrent control it ships above `ship_above_z`, and the last look has one cutoff for both.
        Cutoffs are in standard deviations of x, at the problem's largest variance, and may be infinite.

        >>> oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), [-1, -0.5, 0]).continue_above_x[0]
        -0.5
        """
        if not (
            isinstance(problem, Problem) and problem.schedule.model in (Feature.ONE_ARM, Feature.CONTROL)
        ):
            raise InputError(
                "Cutoffs need a Problem with Gaussian outcomes, and a known or concurrent incumbent."
            )
        feet = _cutoffs("continue_above_z", continue_above_z, problem)
        if problem.incumbent == "known" and ship_above_z is None:
            return cls(problem, 0.0, map(Level, feet))
        bands = list(map(Band, feet, _cutoffs("ship_above_z", ship_above_z, problem)))
        if not all(fits(band, problem.schedule, k) for k, band in enumerate(bands, start=1)):
            raise InputError(
                "ship_above_z needs a concurrent control. It must be inf before ship_from, at least "
                "continue_above_z from then on, and equal to that at the last look."
            )
        return cls(problem, 0.0, bands)

    @classmethod
    def from_limits(cls, problem: Problem, continue_above: Iterable[float]) -> Self:
        """The rule for a Bernoulli `problem` that goes on above `continue_above` successes, by look.

        A limit of −1 never stops. One of 2.25 goes on at 3 successes with the chance 0.75.

        >>> problem = oa.Problem(packets=[10, 90], outcome="bernoulli", baseline=0.5)
        >>> oa.Rule.from_limits(problem, [3]).continues(1, [3, 4]).tolist()
        [False, True]
        """
        if not (isinstance(problem, Problem) and isinstance(problem.schedule, CountSchedule)):
            raise InputError('Limits need a Problem with outcome = "bernoulli" and a baseline.')
        limits = zip(
            _by_look("continue_above", continue_above, "limit", problem),
            problem.schedule.used[1:],
            strict=True,
        )
        return cls(problem, 0.0, [Limit(min(max(limit, -1.0), float(n))) for limit, n in limits])

    @classmethod
    def from_function(
        cls, problem: Problem, function: Callable[..., Any], skip_probability: float = 0.0
    ) -> Self:
        """`function(k, x, s)` says whether, or with what probability, to go on after batch k of `problem`.

        It gets x and s in the problem's units, as arrays if it can take them. It may jump, but must not be
        random. `skip_probability` is the chance of never trying the challenger. Such a rule cannot be saved.

        >>> rule = oa.Rule.from_function(oa.Problem(batches=4, packets=5), lambda k, x, s: x > -0.1 * s**0.5)
        >>> bool(rule.continues(1, x=-0.3, s=4))
        False
        """
        if not (isinstance(problem, Problem) and callable(function)):
            raise InputError("Give a Problem and a function of k, x and s, such as lambda k, x, s: x > -0.3.")
        if problem.schedule.model is not Feature.ONE_ARM:
            raise InputError(f"The model of {problem.model.name} does not offer rules made from functions.")
        chances = (partial(_chance, function, problem.units, k) for k in range(1, problem.batches))
        return cls(problem, skip_probability, map(Function, chances))

    def rows(self) -> list[dict[str, Any]]:
        """The thresholds as records: one for each look or, if the rule reads s, for 21 likely q at each.

        There, s is that of the state on the boundary, or None where the threshold is beyond all states. Two
        unknown Gaussian arms have a record for each count of the first arm's batches.

        >>> oa.Rule.from_cutoffs(oa.Problem(batches=4, packets=5), [-1, -0.5, 0]).rows()[0]
        {'batch': 1, 'continue_above_x': -0.5, 'continue_above_z': -1.0}
        """
        return list(rule_rows(self))

    def __str__(self) -> str:
        return rule_text(self)

    def _draw(self, axes: "Axes") -> None:
        from oabench._solver.rule.plot import draw_rule

        draw_rule(axes, self)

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
        problem = problem_from_dict(stored["problem"])
        variance = stored["largest_variance"]
        return cls(
            problem,
            stored["skip_probability"],
            boundaries_from_dict(stored, problem.schedule),
            None if variance is None else positive("largest_variance", variance),
        )

    def save(self, path: PathLike) -> None:
        """Writes JSON to the file `path`, whole or not at all. `load_rule` reads it."""
        write_text(path, json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n")


def load_rule(path: PathLike) -> Rule:
    """The rule in the JSON file `path`, which `Rule.save` or a command's `-o` wrote, in any release.

    >>> oa.Rule.from_cutoffs(oa.Problem(batches=2, packets=5), continue_above_z=[0]).save("rule.json")
    >>> oa.load_rule("rule.json").continue_above_z
    (0.0,)
    """
    stored = read_json(path, "a rule")
    try:
        return Rule.from_dict(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _by_look(key: str, given: Iterable[float] | None, noun: str, problem: Problem) -> list[float]:
    """A number for each look. It may be infinite."""
    values = listed(given)
    if values is None or len(values) != problem.batches - 1:
        raise InputError(f"{key} must list {counted(problem.batches - 1, noun)}: one for each look.")
    return [value if value in (-math.inf, math.inf) else finite(key, value) for value in values]


def _cutoffs(key: str, given: Iterable[float] | None, problem: Problem) -> list[float]:
    """In x."""
    return list(map(float, _by_look(key, given, "cutoff", problem) * sds(problem, problem.units)))


def _chance(function: Callable[..., Any], units: Units, k: int, x: Floats, s: Floats) -> Floats:
    values = elementwise(partial(function, k), x * float(units.income), s * float(units.squares))
    if (wrong := ~((values >= 0) & (values <= 1))).any():
        raise InputError(f"After batch {k} the rule gave {values[wrong][0]}. Return a chance from 0 to 1.")
    return values
