"""A problem: the batches, and what is believed or assumed about the challenger."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast

from attrs import Factory, field, fields_dict, frozen

from oabench._checks import listed, one_of, whole
from oabench._errors import InputError
from oabench._problem.models import Model, baseline_rate, control_keys, model_of
from oabench._problem.parameters import Parameters, as_given
from oabench._problem.priors import Beta, BetaPair, Density, Normal, Prior
from oabench._problem.settings import Settings
from oabench._problem.units import Units
from oabench_backends.model.control import ControlSchedule
from oabench_backends.model.counts import CountSchedule, TwoCountSchedule
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import TwoArmSchedule
from oabench_backends.numerics.types import Real

MOST_BATCHES = 10_000
MOST_TWO_ARM_BATCHES = 250
MOST_PACKETS = 10**10
MOST_PACKET_SIZE = 10**12
MODEL_KEYS = ("split", "ship_from", "baseline")


def _paired(prior: Prior | Sequence[Beta] | None) -> Prior | None:
    match prior:
        case [Beta() as first, Beta() as second]:
            return BetaPair(first, second)
    return cast(Prior | None, prior)


@frozen(kw_only=True, repr=False)
class Problem(Settings):
    """`batches` batches of `packets` packets each, or `packets` alone as a list with an entry for each batch.

    A packet has `packet_size` items. `solve` needs a `prior`. `minimax` reads `parameters`, and the
    `criterion` "regret" or "avoidable". `first_batch` is "optional" or "forced".

    The `incumbent` has a "known" mean; or is "concurrent", and runs beside the challenger, which has the part
    `split` of each batch and may be shipped from the look `ship_from`; or is "unknown", and each batch goes
    whole to either arm. An `outcome` is "gaussian" or "bernoulli", where the known rate is `baseline`.

    `backend`, `quadrature`, `tolerance`, `digits`, `reduce` and `grid` are the settings of `solve`, whose
    arguments override them.

    >>> Problem(packets=[10, 40, 50], incumbent="concurrent", split=[0.1, 0.5]).batches
    3
    """

    batches: int = None  # type: ignore[assignment]
    packets: int | tuple[int, ...] = field(default=None, converter=as_given)
    packet_size: int = 1
    incumbent: str = "known"
    outcome: str = "gaussian"
    split: Real | tuple[Real, ...] | None = field(default=None, converter=as_given)
    ship_from: int | None = None
    baseline: Real | None = None
    criterion: str = "regret"
    first_batch: str = field(
        default=Factory(lambda self: "forced" if self._forcing_key else "optional", takes_self=True)
    )
    prior: Prior | None = field(default=None, converter=_paired)
    parameters: Parameters | None = None

    def __attrs_post_init__(self) -> None:
        Settings.__attrs_post_init__(self)
        for key, value in self._checked():
            object.__setattr__(self, key, value)
        whole("The total of packets", sum(self.sizes), 1, MOST_PACKETS)
        one_of("criterion", self.criterion, ("regret", "avoidable"))
        one_of("first_batch", self.first_batch, ("optional", "forced"))
        if (key := self._forcing_key) and not self.forced:
            raise InputError(
                f'{key} = "{getattr(self, key)}" forces the first batch. Drop first_batch = "optional".'
            )
        if self.outcome == "bernoulli" and self.packet_size > 1:
            raise InputError("With Bernoulli outcomes a packet is one item. Drop packet_size.")
        if self.incumbent == "unknown":
            self._check_two_arms()
        ranges = self.parameters
        has_units = ranges and (ranges.beta or ranges.variance)
        if self.prior and ranges and has_units and ranges.usual == (self.prior.largest_variance is None):
            raise InputError(
                "prior and parameters mix units. Use alpha and beta in both, or mean and variance."
            )

    def _checked(self) -> Iterator[tuple[str, Any]]:
        """Each key in its one form. A key may read those before it."""
        yield from zip(("batches", "packets"), _batches(self.batches, self.packets), strict=True)
        yield "packet_size", whole("packet_size", self.packet_size, 1, MOST_PACKET_SIZE)
        model = self.model
        if "split" in model.keys:
            yield from control_keys(self.batches, self.split, self.ship_from).items()
        if "baseline" in model.keys:
            yield "baseline", baseline_rate(self.baseline)
        if not isinstance(self.prior, Prior | None):
            raise InputError("prior must be Atoms, Normal, NormalInverseGamma, Density or Beta.")
        if not isinstance(self.parameters, Parameters | None):
            raise InputError(
                "parameters must be Parameters, such as Parameters(alpha=(-5, 5), beta=(0.7, 1))."
            )
        yield "prior", self.prior and model.prior(self.prior)
        yield "parameters", self.parameters and model.parameters(self.parameters)

    def _check_two_arms(self) -> None:
        sizes = set(self.sizes)
        if self.outcome == "bernoulli" and sizes != {1}:
            raise InputError("Two Bernoulli arms do not offer batches of several items. Give packets = 1.")
        if len(sizes) > 1:
            raise InputError("Two Gaussian arms do not offer unequal batches. Give batches and one packets.")
        if self.outcome == "gaussian":
            whole("With two Gaussian arms, the number of batches", self.batches, 2, MOST_TWO_ARM_BATCHES)
        whole("With two arms, the number of batches", self.batches, 2)

    @property
    def _forcing_key(self) -> str:
        """That which forces the first batch, if any does."""
        if self.incumbent != "known":
            return "incumbent"
        return "criterion" if self.criterion == "avoidable" else ""

    @cached_property
    def settings(self) -> Settings:
        return Settings(**{key: getattr(self, key) for key in fields_dict(Settings)})

    @cached_property
    def model(self) -> Model:
        return model_of(self.incumbent, self.outcome, {key: getattr(self, key) for key in MODEL_KEYS})

    def __repr__(self) -> str:
        given = {key: getattr(self, key) for key in [*self.to_dict(), "prior", *fields_dict(Settings)]}
        return (
            f"Problem({', '.join(f'{key}={value!r}' for key, value in given.items() if value is not None)})"
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        """The packets in each batch."""
        return (self.packets,) * self.batches if isinstance(self.packets, int) else self.packets

    @property
    def items(self) -> int:
        return sum(self.sizes) * self.packet_size

    @property
    def forced(self) -> bool:
        return self.first_batch == "forced"

    @cached_property
    def schedule(self) -> Schedule:
        if self.baseline is not None:
            return CountSchedule.in_items(self.sizes, self.baseline)
        if self.outcome == "bernoulli":
            halves = 2 if isinstance(self.prior, BetaPair) and self.prior.differ else 1
            return TwoCountSchedule.in_items(self.sizes, halves)
        if self.split is not None and self.ship_from is not None:
            splits = self.split if isinstance(self.split, tuple) else (self.split,) * (self.batches - 1)
            return ControlSchedule.split_by(self.sizes, splits, self.ship_from)
        return (TwoArmSchedule if self.incumbent == "unknown" else Schedule).of(self.sizes)

    @property
    def largest_variance(self) -> Real | None:
        """D̄ in usual units; None in invariant ones."""
        found = (part.largest_variance for part in (self.prior, self.parameters) if part)
        return max(filter(None, found), default=None)

    @property
    def variances(self) -> tuple[float, float] | None:
        """The least and the greatest that the prior and the parameters name, in the problem's units."""
        named = [float(atom[1]) for atom in getattr(self.prior, "atoms", ()) if len(atom) == 3]
        if ranges := self.ranges:
            named += ranges.beta or ranges.variance or ()
        if isinstance(self.prior, Normal) or (self.model.one_variance and not named):
            named.append(1.0)
        return (min(named), max(named)) if named else None

    @property
    def ranges(self) -> Parameters | None:
        """`parameters`, or else a density's own."""
        return self.parameters or (self.prior.support if isinstance(self.prior, Density) else None)

    @property
    def units(self) -> Units:
        if isinstance(self.schedule, CountSchedule):
            return Units(accuracy=self.schedule.accuracy)
        return Units.of(self.largest_variance, self.items, self.packet_size)

    def to_dict(self) -> dict[str, Any]:
        """The keys of a problem file, less the settings. A density is code: only its ranges are kept."""
        table = {
            key: getattr(self, key)
            for key in ("batches", "packets", "packet_size", "first_batch", "criterion")
        }
        if (self.incumbent, self.outcome) != ("known", "gaussian"):
            table |= {"incumbent": self.incumbent, "outcome": self.outcome}
            table |= {key: _plain(getattr(self, key)) for key in self.model.keys}
        if self.prior and not isinstance(self.prior, Density):
            table["prior"] = self.prior.to_dict()
        if ranges := self.ranges:
            table["parameters"] = ranges.to_dict()
        return table


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(float, value))
    return value if isinstance(value, int) else float(value)


def _batches(batches: Any, packets: Any) -> tuple[int, int | tuple[int, ...]]:
    if (sizes := listed(packets)) is not None:
        whole("The number of entries in packets", len(sizes), 1, MOST_BATCHES)
        if batches is not None and batches != len(sizes):
            raise InputError(f"batches is {batches}, but packets lists {len(sizes)} batches. Drop batches.")
        return len(sizes), tuple(whole("packets", size, 1, MOST_PACKETS) for size in sizes)
    if batches is None or packets is None:
        raise InputError("Give batches and packets, or packets alone as a list with an entry for each batch.")
    return whole("batches", batches, 1, MOST_BATCHES), whole("packets", packets, 1, MOST_PACKETS)
