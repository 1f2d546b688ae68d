"""What the state spaces share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from attrs import frozen

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary
from oabench_backends.model.priors import Points
from oabench_backends.mpmath.calculus import Long, zero
from oabench_backends.mpmath.context import mp
from oabench_backends.numerics.types import Real, exact


def long(number: Real) -> Long:
    return mp.mpf(number) if abs(number) == float("inf") else mp.convert(exact(number))


@frozen
class Lazy:
    """A function of the state, evaluated on demand."""

    at: Callable[..., Long]

    def __add__(self, other: Self) -> "Lazy":
        return Lazy(lambda *state: self.at(*state) + other.at(*state))


@frozen
class ArmValues:
    """For each count of the first arm's plays or batches, the values of playing it next and the second."""

    pairs: list[tuple[Any, Any]]

    def __add__(self, other: Self) -> "ArmValues":
        return ArmValues([(a + c, b + d) for (a, b), (c, d) in zip(self.pairs, other.pairs, strict=True)])


class Space(ABC):
    """A quadrature that computes at mpmath's working precision, and adds an error of about `tolerance` times
    `scale` with each stage."""

    description: ClassVar[str]

    def __init__(self, job: Job, tolerance: Long) -> None:
        schedule, total = job.schedule, mp.mpf(sum(job.schedule.packets))
        self.tolerance = tolerance
        self.scale = self.scale_of(job)
        self.bayes = job.boundaries is None
        self.packets, self.used = schedule.packets, schedule.used
        self.share = [m / total for m in schedule.packets]
        self.elapsed = [n / total for n in schedule.used]
        self.remaining = [(total - n) / total for n in schedule.used]

    @staticmethod
    def scale_of(job: Job) -> Long:
        """E|α|."""
        return mp.fsum(abs(alpha) * weight for alpha, _, weight in _rows(job))

    @staticmethod
    @abstractmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        """A rough forecast of one pass, fitted to timings."""

    @abstractmethod
    def losses(self, k: int) -> tuple[Any, Any]: ...

    @abstractmethod
    def crossing(self, k: int, stop: Any, go: Any) -> Any: ...

    def given(self, k: int, boundary: Boundary) -> Any:
        """The crossing of a rule's boundary, in the spaces that give regrets."""
        raise NotImplementedError

    @abstractmethod
    def boundary(self, k: int, crossing: Any) -> Boundary: ...

    @abstractmethod
    def pull(self, k: int, crossing: Any, stop: Any, go: Any) -> Any: ...

    @abstractmethod
    def risk(self, values: Any) -> Long: ...


@frozen
class Atom:
    alpha: Long
    beta: Long
    mass: Long  # its share of E|α|


def _rows(job: Job) -> list[list[Long]]:
    prior = job.prior
    assert isinstance(prior, Points)
    weights = prior.weight if job.boundaries is None else [1.0]
    return [list(map(long, row)) for row in zip(prior.alpha, prior.beta, weights, strict=True)]


def count_atoms(job: Job) -> int:
    assert isinstance(job.prior, Points)
    return len(job.prior.alpha)


def atoms_of(job: Job) -> list[Atom]:
    """Those that add to E|α|: where α = 0, no action loses. If there are none, any atom will do."""
    rows, scale = _rows(job), Space.scale_of(job)
    return [Atom(a, b, abs(a) * w / scale) for a, b, w in rows if a * w] or [Atom(*rows[0])]


def break_even(
    atoms: Sequence[Atom],
    likelihoods: Callable[[Long], list[Long]],
    saving: Callable[[Long], Long] | None,
    stakes: Long,
    tolerance: Long,
) -> Long:
    """The x where going on begins to pay: the root of `saving`, which is None at the last stage.

    The odds on α > 0, weighted by |α|, are there at most 1, and at least `stakes`: the next batch's share of
    all that remain.
    """

    def log_odds(x: Long) -> Long:
        sides = [mp.zero, mp.zero]
        for atom, likelihood in zip(atoms, likelihoods(x), strict=True):
            sides[atom.alpha > 0] += likelihood
        return mp.log(sides[1] / sides[0])

    def reaching(target: Long) -> Long:
        # The log odds rise at least this fast.
        rate = sum(min(abs(a.alpha) / a.beta for a in atoms if (a.alpha > 0) == side) for side in (0, 1))
        ends = sorted([mp.zero, (target - log_odds(mp.zero)) / rate])
        return zero(lambda x: log_odds(x) - target, ends[0], ends[1], tolerance)

    if saving is None:
        return reaching(mp.zero)
    return zero(saving, reaching(mp.log(stakes)), reaching(mp.zero), tolerance)
