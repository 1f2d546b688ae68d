"""A batch: its items one by one, a digest of them, or a summary that the user made."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import asdict, evolve, field, frozen
from attrs.converters import optional
from numpy.typing import NDArray

from oabench._checks import finite, whole
from oabench._data.cells import Missing
from oabench._data.moments import Moments
from oabench._data.origin import Origin
from oabench._errors import InputError
from oabench._output.text import counted
from oabench_backends.numerics.types import Floats

NOT_BINARY = "is neither 0 nor 1, as a binary plan needs."


def filters(where: Mapping[str, object] | None) -> dict[str, str]:
    if not isinstance(where, Mapping | None):
        raise InputError(f"where must map columns to labels, as {{'arm': 'new'}} does, not {where!r}.")
    return {str(column): str(label) for column, label in (where or {}).items()}


@frozen(kw_only=True)
class Metric:
    """Which rows count, and what number each item stands for."""

    column: str | None = field(default=None, converter=optional(str))
    where: dict[str, str] = field(default=None, converter=filters, hash=False)
    unit: str | None = None  # rows with the same label here add up to one item
    per: str | None = None  # the mean is the sum of `column` over the sum of this
    cap: float | None = None


@frozen(init=False)
class Summary:
    """A batch of `n` items: `mean` and `sd` (divisor n − 1) in the outcome's units, or `successes`.

    >>> oa.Summary(200, successes=50).mean
    0.25
    """

    n: int
    mean: float
    sd: float

    def __init__(
        self, n: int, mean: float | None = None, sd: float | None = None, *, successes: int | None = None
    ) -> None:
        n = whole("n", n, 0, 10**15)
        if successes is not None and mean is None and sd is None:
            mean = whole("successes", successes, 0, n) / max(n, 1)
            sd = math.sqrt(mean * (1 - mean) * n / max(n - 1, 1))
        elif successes is not None or mean is None or sd is None:
            raise InputError("A summary takes n, mean and sd, or n and successes.")
        if finite("sd", sd) < 0:
            raise InputError(f"sd must be at least 0, not {sd}.")
        self.__attrs_init__(n, finite("mean", mean), float(sd))

    @classmethod
    def of(cls, moments: Moments) -> Self:
        # That of items with these moments.
        return cls(moments.n, float(moments.mean), float(moments.sd))

    @property
    def moments(self) -> Moments:
        return Moments(self.n, self.mean, self.sd * math.sqrt(max(self.n - 1, 0)))

    @property
    def binary(self) -> bool:
        """Whether only 0s and 1s give this mean and sd, to rounding."""
        successes = round(self.n * min(max(self.mean, 0), 1))
        exact = Summary(self.n, successes=successes)
        return math.isclose(self.mean, exact.mean) and math.isclose(self.sd, exact.sd)

    def check_binary(self) -> None:
        # Refuses figures that 0s and 1s cannot give, even when rounded.
        variance = self.mean * (1 - self.mean)
        # For figures rounded to two places, with either divisor.
        slack = 0.011 + variance / max(self.n - 1, 1)
        if not 0 <= self.mean <= 1 or abs(self.sd * self.sd - variance) > slack:
            raise InputError(
                f"A mean of {self.mean:g} with sd {self.sd:g} cannot come from 0s and 1s. "
                "For a binary plan, give n and successes."
            )


@frozen(eq=False, kw_only=True)
class Rows:
    """Where a batch's rows came from, and how many were `mended` as `missing` said."""

    source: str
    mended: int = 0
    missing: Missing = None
    is_blank: bool = False  # whether there were rows, and all had to be mended
    origins: tuple[Origin, ...] = field(default=(), repr=False)

    @staticmethod
    def _common(parts: Sequence["Rows"]) -> dict[str, Any]:
        return {
            "source": ", ".join(dict.fromkeys(part.source for part in parts)),
            "mended": sum(part.mended for part in parts),
            "is_blank": all(part.is_blank for part in parts),
            "origins": tuple(origin for part in parts for origin in part.origins),
        }

    def name_value(self, value: float, per: float | None = None) -> str:
        names = (origin.name_item(value, per) for origin in self.origins)
        return next(filter(None, names), self.source)


@frozen(eq=False, kw_only=True)
class Digest(Rows):
    """All that a decision needs of rows that are items as they stand."""

    moments: Moments
    low: float
    high: float

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return evolve(
            parts[0],
            moments=reduce(Moments.pooled, (part.moments for part in parts)),
            low=min(part.low for part in parts),
            high=max(part.high for part in parts),
            **cls._common(parts),
        )


@frozen(eq=False, kw_only=True)
class Outcomes(Rows):
    """A finite value for each item, with its denominator in a ratio, and a hash of its unit's label."""

    values: Floats = field(repr=lambda values: f"<{counted(len(values), 'value')}>")
    per: Floats | None = field(default=None, repr=False)
    units: NDArray[np.uint64] | None = field(default=None, repr=False)
    metric: Metric = Metric()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The values of a unit add up, at the place of its first."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) if len(parts) > 1 else first
            for name in ("values", "per", "units")
            if (first := getattr(parts[0], name)) is not None
        }
        if "units" in columns:
            units, firsts, unit_of = np.unique(columns.pop("units"), return_index=True, return_inverse=True)
            order = firsts.argsort()
            columns = {name: np.bincount(unit_of, column)[order] for name, column in columns.items()}
            columns["units"] = units[order]
        return evolve(parts[0], **columns, **cls._common(parts))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy may outlive the temporary table that its origins read."""
        return partial(type(self), **asdict(evolve(self, origins=()), recurse=False)), ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, items: Any) -> Any:
        """One value, or the batch of some of the items."""
        if not np.ndim(values := self.values[items]):
            return values
        per, units = (None if column is None else column[items] for column in (self.per, self.units))
        return evolve(self, values=values, per=per, units=units)

    @property
    def column(self) -> str | None:
        return self.metric.column

    @property
    def moments(self) -> Moments:
        return Moments.of(self.values)

    def items(self, cap: float | None) -> Floats:
        """The capped values. For a ratio, values with its mean and with its spread by the delta method."""
        values = self.values if cap is None else np.minimum(self.values, cap)
        if self.per is None or not len(self):
            return values
        if not self.per.any():
            raise InputError(f"{self.source}: every {self.metric.per} is 0, so there is no ratio.")
        ratio = values.sum() / self.per.sum()
        linear: Floats = ratio + (values - ratio * self.per) / self.per.mean()
        return linear

    def name_item(self, index: int) -> str:
        if self.units is not None:
            names = (origin.name_unit(int(self.units[index])) for origin in self.origins)
            return next(filter(None, names), self.source)
        if self.origins:
            return self.name_value(self.values[index], None if self.per is None else self.per[index])
        kept = " of those kept" * bool(self.mended and self.missing == "drop")
        return f"{self.source}, item {index + 1:,}{kept}"


Batch: TypeAlias = Outcomes | Digest | Summary


def is_binary(values: Floats) -> NDArray[np.bool_]:
    result: NDArray[np.bool_] = (values == 0) | (values == 1)
    return result


def mending_notes(batches: Sequence[Batch]) -> list[str]:
    counts = Counter[tuple[str, Missing]]()
    for batch in batches:
        if isinstance(batch, Rows) and batch.mended:
            counts[batch.source, batch.missing] += batch.mended
    return [
        f"{source}: {count:,} missing {'value was' if count == 1 else 'values were'} "
        + ("dropped." if missing == "drop" else f"replaced by {missing:g}.")
        for (source, missing), count in counts.items()
    ]
