"""Priors on the challenger's mean and variance, or on its rate."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from attrs import field, fields_dict, frozen

from oabench._checks import exact_number, known_keys, listed, moderate
from oabench._errors import InputError
from oabench._problem.parameters import Parameters
from oabench_backends.numerics.types import Real

MOST_ATOMS = 5_000


class Atom(NamedTuple):
    alpha: Real
    beta: Real
    weight: Real


class UsualAtom(NamedTuple):
    mean: Real
    variance: Real
    weight: Real


class EffectAtom(NamedTuple):
    effect: Real
    weight: Real


class RateAtom(NamedTuple):
    rate: Real
    weight: Real


class AlphaAtom(NamedTuple):
    """At β = 1, in a model with one variance."""

    alpha: Real
    weight: Real


class PairAtom(NamedTuple):
    """An α or a rate, as the model says."""

    value: Real
    weight: Real


AnyAtom = Atom | UsualAtom | EffectAtom | RateAtom | AlphaAtom | PairAtom


def _atom(number: int, given: Any) -> AnyAtom:
    where = f"atom {number}"
    if isinstance(given, AnyAtom):
        given = given._asdict()
    elif not isinstance(given, Mapping):
        values = listed(given) or []
        if len(values) not in (2, 3):
            raise InputError(f"atoms: {where} must be (alpha, beta, weight), not {given!r}.")
        given = dict(zip((Atom if len(values) == 3 else PairAtom)._fields, values, strict=True))
    known_keys(where, given, ("alpha", "beta", "mean", "variance", "effect", "rate", "value", "weight"))
    for kind in (Atom, UsualAtom, EffectAtom, RateAtom, AlphaAtom, PairAtom):
        if given.keys() == set(kind._fields):
            numbers = {key: exact_number(f"{key} of {where}", value) for key, value in given.items()}
            for key, value in numbers.items():
                moderate(f"{key} of {where}", value, above_zero=key in ("beta", "variance"))
            if numbers["weight"] < 0:
                raise InputError(f"weight of {where} must be 0 or more, not {given['weight']}.")
            if not 0 <= numbers.get("rate", 0) <= 1:
                raise InputError(f"rate of {where} must be from 0 to 1, not {given['rate']}.")
            return kind(**numbers)
    raise InputError(
        f"{where} has {', '.join(given)}. Give alpha, beta and weight, or mean, variance and weight."
    )


def _atoms(given: Iterable[Any]) -> tuple[AnyAtom, ...]:
    entries = listed(given) or []
    if not 1 <= len(entries) <= MOST_ATOMS:
        raise InputError(f"atoms must be a list of 1 to {MOST_ATOMS:,} atoms.")
    atoms = tuple(_atom(number, atom) for number, atom in enumerate(entries, start=1))
    if len({type(atom) for atom in atoms}) > 1:
        raise InputError("atoms mixes units. Give all atoms the same keys.")
    total = math.fsum(atom.weight for atom in atoms)
    if abs(total - 1) > 1e-9:
        raise InputError(
            f"The atoms' weight values sum to {total:.12g}. Scale the weights so that they sum to 1."
        )
    return atoms


@frozen
class Atoms:
    """A prior on finitely many points.

    Each of the `atoms` is (alpha, beta, weight), or a mapping with those keys, with `mean`, `variance` and
    `weight` for usual units, or with `effect` and `weight` for rules on the t statistic. With two Gaussian
    arms, (alpha, weight) has β = 1. With Bernoulli outcomes, an atom is (rate, weight). The weights sum to 1.

    >>> len(Atoms([(3.5, 1, 0.16), (-5, 1, 0.84)]))
    2
    """

    atoms: tuple[AnyAtom, ...] = field(converter=_atoms)

    def __iter__(self) -> Iterator[AnyAtom]:
        return iter(self.atoms)

    def __len__(self) -> int:
        return len(self.atoms)

    def to_dict(self) -> dict[str, Any]:
        return {"atoms": self.rows()}

    def rows(self) -> list[dict[str, Any]]:
        """A record for each atom."""
        return [dict(zip(atom._fields, map(float, atom), strict=True)) for atom in self]

    @property
    def largest_variance(self) -> Real | None:
        return max((atom.variance for atom in self if isinstance(atom, UsualAtom)), default=None)


class Family:
    """A prior that a few numbers fix. All but a mean are positive."""

    KEY: ClassVar[str]  # in a problem file
    largest_variance = None

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.__annotations__)

    def __attrs_post_init__(self) -> None:
        for key in self.names():
            object.__setattr__(self, key, exact_number(key, getattr(self, key)))
            moderate(key, getattr(self, key), above_zero=key != "mean")

    def to_dict(self) -> dict[str, Any]:
        return {self.KEY: {key: float(getattr(self, key)) for key in self.names()}}


@frozen
class Normal(Family):
    """α ~ Normal(`mean`, `sd`²), with the known variance β = 1, in invariant units.

    >>> Normal(0, 3).sd
    3.0
    """

    mean: Real
    sd: Real
    KEY = "normal"


@frozen
class Beta(Family):
    """An unknown rate of success ~ Beta(`a`, `b`), as if a − 1 successes and b − 1 failures had been seen.

    With two unknown arms, each has this prior. A pair of them gives each arm its own.

    >>> Beta(2, 18).a
    2.0
    """

    a: Real
    b: Real
    KEY = "beta"


@frozen
class BetaPair:
    first: Beta
    second: Beta
    largest_variance = None

    @property
    def differ(self) -> bool:
        """Even as the floats that a rule's file holds."""
        return self.first.to_dict() != self.second.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {Beta.KEY: [arm.to_dict()[Beta.KEY] for arm in (self.first, self.second)]}


@frozen
class NormalInverseGamma(Family):
    """β ~ InverseGamma(`shape`, `scale`), and α ~ Normal(`mean`, β/`kappa`) given β, in invariant units.

    >>> NormalInverseGamma(mean=0, kappa=0.25, shape=3, scale=2).kappa
    0.25
    """

    mean: Real
    kappa: Real
    shape: Real
    scale: Real
    KEY = "normal_inverse_gamma"

    def __attrs_post_init__(self) -> None:
        Family.__attrs_post_init__(self)
        if self.shape <= 0.5:
            raise InputError(f"shape must be above 0.5, not {self.shape}: otherwise the risk is infinite.")


@frozen(init=False)
class Density:
    """A bounded density `pdf(alpha, beta)`, which need not be normalised, on the ranges of `Parameters`.

    In usual units it is `pdf(mean, variance)`. It may jump. A peak narrower than 1/4,000 of the range of
    effects, or 1/200 of that of variances, can be missed: narrow the ranges, or give it as an atom.

    >>> Density(lambda alpha, beta: 1, alpha=(-5, 5), beta=(0.7, 1)).support
    Parameters(alpha=(-5.0, 5.0), beta=(0.7, 1.0))
    """

    pdf: Callable[..., Any]
    support: Parameters

    def __init__(self, pdf: Callable[..., Any], **ranges: Any) -> None:
        known_keys("Density", ranges, fields_dict(Parameters))
        support = Parameters(**ranges)
        support.check_variances()
        effects = support.alpha or support.effect or support.mean
        if not callable(pdf):
            raise InputError("pdf must be a function of alpha and beta.")
        if not (effects and effects[0] < effects[1] and (support.beta or support.variance)):
            raise InputError("A Density needs bounded ranges, such as alpha=(-5, 5) and beta=(0.7, 1).")
        self.__attrs_init__(pdf, support)

    @property
    def largest_variance(self) -> float | None:
        return self.support.largest_variance


Prior = Atoms | Normal | NormalInverseGamma | Density | Beta | BetaPair
