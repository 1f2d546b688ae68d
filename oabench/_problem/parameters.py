"""The set Θ of effects and variances."""

from collections.abc import Iterable
from typing import Any

from attrs import asdict, field, frozen

from oabench._checks import interval, moderate
from oabench._errors import InputError
from oabench._problem.units import Units
from oabench_backends.numerics.types import Real

Range = tuple[float, float]
RIVALS = (
    ("alpha", "effect"),
    ("effect", "mean"),
    ("alpha", "mean"),
    ("beta", "variance"),
    ("alpha", "variance"),
    ("beta", "mean"),
)


def as_given(numbers: Real | Iterable[Real] | None) -> Any:
    """Tells a type checker what may be given for a key, which is put in its one form when it is checked."""
    return numbers


@frozen(kw_only=True, repr=False)
class Parameters:
    """Ranges of `alpha` or `effect` = α/√β, and of `beta`; or of `mean` and `variance` in usual units.

    With Bernoulli outcomes, it is a range of the `rate`. One number stands for a range of one point. A range
    that is left out is unbounded, but two Gaussian arms have β = 1 unless it is given.

    >>> Parameters(alpha=(-5, 5), beta=1)
    Parameters(alpha=(-5.0, 5.0), beta=(1.0, 1.0))
    """

    alpha: Range | None = field(default=None, converter=as_given)
    effect: Range | None = field(default=None, converter=as_given)
    mean: Range | None = field(default=None, converter=as_given)
    beta: Range | None = field(default=None, converter=as_given)
    variance: Range | None = field(default=None, converter=as_given)
    rate: Range | None = field(default=None, converter=as_given)

    def __attrs_post_init__(self) -> None:
        given = self.to_dict()
        for key, value in given.items():
            object.__setattr__(self, key, interval(key, value))
            for end in getattr(self, key):
                moderate(key, end, above_zero=key in ("beta", "variance"))
        for one, other in RIVALS:
            if one in given and other in given:
                raise InputError(
                    f"{one} and {other} cannot both be given. "
                    "Use alpha or effect with beta, or mean or effect with variance."
                )
        if self.rate and (len(given) > 1 or not 0 <= self.rate[0] <= self.rate[1] <= 1):
            raise InputError("rate must be a range within 0 to 1, with no other range beside it.")

    def check_variances(self) -> None:
        given = self.to_dict()
        for key, partner in (("alpha", "beta"), ("mean", "variance")):
            if key in given and partner not in given:
                raise InputError(
                    f"{key} needs a range for {partner}. For any variance, give effect = α/√β instead."
                )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, recurse=False, filter=lambda _, value: value is not None)

    def __repr__(self) -> str:
        return f"Parameters({', '.join(f'{key}={value}' for key, value in self.to_dict().items())})"

    @property
    def usual(self) -> bool:
        return self.variance is not None

    @property
    def largest_variance(self) -> float | None:
        return self.variance[1] if self.variance else None

    def in_invariant(self, units: Units) -> "Parameters":
        if self.variance is None:
            return self
        mean, variance = float(units.mean), float(units.variance)
        return Parameters(
            alpha=self.mean and (self.mean[0] / mean, self.mean[1] / mean),
            effect=self.effect,
            beta=(self.variance[0] / variance, self.variance[1] / variance),
        )
