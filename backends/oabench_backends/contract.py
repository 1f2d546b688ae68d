"""All that a backend provides. The loops that drive it are in `oabench._solver.recursion`.

A `Backward` or a `Forward` is a job discretised at one refinement. A pass changes nothing in it: whatever
one stage leaves for another is returned, and passed back in.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from attrs import frozen

from oabench_backends.capabilities import EVERYTHING, Feature
from oabench_backends.model.boundaries import Boundary, Function
from oabench_backends.model.grid import Grid
from oabench_backends.model.priors import (
    Betas,
    Conjugate,
    Continuous,
    Effects,
    Flat,
    Gaussian,
    Points,
    Prior,
    Rates,
)
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats

# These three are in the quadrature's own form, and stay where the backend keeps its numbers.
Values: TypeAlias = Any  # a function of the state at one stage; supports +
Crossing: TypeAlias = Any  # where the actions change at one stage, and what else the pass notes there
Tally: TypeAlias = Any  # what the forward pass notes at one stage
Number: TypeAlias = Any  # a float, or the backend's longer number

FEATURES = {
    Points: Feature.ATOMS,
    Continuous: Feature.DENSITY,
    Conjugate: Feature.CONJUGATE,
    Effects: Feature.SCALE_FREE,
    Flat: Feature.INDEX,
    Gaussian: Feature.NORMAL,
    Rates: Feature.ATOMS,
    Betas: Feature.BETA,
}


@frozen
class Job:
    """What to discretise. With `boundaries` (one for each k ≥ 1) the job is that rule's regret at the
    points of `prior`; without them it is the Bayes risk."""

    schedule: Schedule
    prior: Prior
    tolerance: float
    boundaries: Sequence[Boundary] | None = None
    digits: int | None = None
    grid: Grid | None = None
    reduce: bool = True
    forced: bool = False  # the first batch; the risk of never trying the challenger is then of no account

    @property
    def needs(self) -> list[Feature]:
        functions = any(isinstance(boundary, Function) for boundary in self.boundaries or ())
        return [
            self.schedule.model,
            FEATURES[type(self.prior)],
            *[Feature.ONE_PACKET] * (1 in self.schedule.packets),
            *[Feature.FUNCTION] * functions,
            *[Feature.DIGITS] * bool(self.digits),
        ]


class Backward(Protocol):
    """The steps of (21) and (22), for k = K − 1, …, 1. Sequences of crossings start at stage 1."""

    @property
    def floor(self) -> float:
        """The error that comparing refinements may not reveal: cut tails and rounding."""

    def losses(self, k: int) -> tuple[Values, Values]:
        """The loss of returning for good, and that of one more batch: r₁ and ε·g₂ in (22)."""

    def crossing(self, k: int, stop: Values, go: Values) -> Crossing:
        """Where `go` becomes the smaller; in the job of a regret, where the rule goes on."""

    def pull(self, k: int, crossing: Crossing, stop: Values, go: Values) -> Values:
        """The integral in (22), at stage k − 1, of `stop` below the crossing and `go` above it."""

    def risk(self, values: Values) -> Number:
        """The risk that a value at stage 0 stands for."""

    def boundaries(self, crossings: Sequence[Crossing]) -> list[Boundary]:
        """The rule, at as many stages as there are crossings. It may be dear."""

    def stage_risks(self, crossings: Sequence[Crossing]) -> Floats:
        """More numbers, in the risk's units, to compare between refinements: a row a stage, or none."""


class Forward(Protocol):
    """The transpose of (31), for k = 1, …, K − 1: the job's rule at all of its points in one pass."""

    @property
    def floor(self) -> float:
        """As for `Backward`."""

    def push(self, k: int, kept: Values | None) -> tuple[Values, Tally]:
        """What goes on at stage k, of what went on at stage k − 1 (None at the start)."""

    def chances(self, tallies: Sequence[Tally]) -> Floats:
        """Those that the schedule's `course` reads: rows for the stages from 1, and a column a point."""


@frozen(eq=False)
class Pass:
    """What a backward pass found: the risks of never trying the challenger and of trying it."""

    steps: Backward
    stop: Number
    go: Number
    crossings: Sequence[Crossing]

    def boundaries(self) -> list[Boundary]:
        return self.steps.boundaries(self.crossings)


@frozen
class Quadrature:
    """Two generators of ever finer discretisations, which end when the next would cost too much.

    Steps that nothing finer could improve on are yielded twice, and run once: their error is their floor.
    `backward` is sent each pass, which may guide the next. Without `forward`, it is also given the jobs of
    regrets, one point at a time. Either raises `InputError` for a job that is too large.
    """

    backward: Callable[[Job], Generator[Backward, Pass, None]]
    forward: Callable[[Job], Generator[Forward, Any, None]] | None = None
    offers: frozenset[Feature] = EVERYTHING  # a job that needs anything else is refused before it is given


@frozen
class Backend:
    """What the entry points in the group `oabench.backends` return, when called without arguments."""

    name: str
    quadratures: Mapping[str, Quadrature]  # the first is the default
    # h in (24), given rows of x, s, k, y and u; then ε as a fraction, the packets of a batch, and any digits.
    kernel: Callable[..., Any] | None = None
