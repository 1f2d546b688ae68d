"""How a problem is solved: the backend, the quadrature and the accuracy."""

import os
from collections.abc import Generator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypedDict, cast

from attrs import asdict, evolve, fields_dict, frozen

from oabench._checks import known_keys, positive, suggestion, whole
from oabench._errors import BackendError, InputError
from oabench._problem.units import Units
from oabench_backends.capabilities import QUADRATURES, Feature, first_to_offer
from oabench_backends.contract import Backend, Backward, Forward, Job, Pass, Quadrature
from oabench_backends.model.grid import Grid

if TYPE_CHECKING:
    from oabench_backends.automatic import Automatic

AUTOMATIC = "auto"
DEFAULT_TOLERANCE = 1e-6
MOST_DIGITS = 200
WITHOUT_S = (Feature.CONTROL, Feature.TWO_ARMS, Feature.COUNTS, Feature.TWO_COUNTS)


class Overrides(TypedDict, total=False):
    backend: str | Backend | None
    quadrature: str | None
    tolerance: float | None
    digits: int | None
    reduce: bool | None
    grid: Grid | Mapping[str, float] | None


@frozen(kw_only=True)
class Settings:
    backend: str | Backend | None = None
    quadrature: str | None = None
    tolerance: float | None = None
    digits: int | None = None
    reduce: bool | None = None
    grid: Grid | None = None

    def __attrs_post_init__(self) -> None:
        if self.tolerance is not None:
            object.__setattr__(self, "tolerance", positive("tolerance", self.tolerance))
        if self.digits is not None:
            object.__setattr__(self, "digits", whole("digits", self.digits, 1, MOST_DIGITS))
        if self.grid is not None:
            object.__setattr__(self, "grid", _grid(self.grid))
        if not isinstance(self.reduce, bool | None):
            raise InputError(f"reduce must be true or false, not {self.reduce!r}.")
        if not (isinstance(self.backend, str | Backend | None) and isinstance(self.quadrature, str | None)):
            raise InputError('backend and quadrature must be names, such as "numpy" and "fast".')

    def overridden(self, overrides: Overrides) -> Self:
        """These settings with `overrides` on top. An accuracy in either form replaces both forms.

        A backend that has no digits replaces them too, and the quadrature that went with them.
        """
        known_keys("the settings", overrides, fields_dict(Settings))
        changes: dict[str, Any] = {key: value for key, value in overrides.items() if value is not None}
        if changes.keys() & {"tolerance", "digits"}:
            changes = {"tolerance": None, "digits": None, **changes}
        elif self.digits and (named := changes.get("backend")):
            backend = named if isinstance(named, Backend) else load_backend(str(named))
            if not any(Feature.DIGITS in method.offers for method in backend.quadratures.values()):
                changes = {"digits": None, "quadrature": None, **changes}
        return evolve(self, **changes) if changes else self


def _grid(given: Any) -> Grid:
    table = asdict(given) if isinstance(given, Grid) else given
    keys = fields_dict(Grid)
    if isinstance(table, Mapping):
        known_keys("grid", table, keys)
    if not isinstance(table, Mapping) or len(table) < len(keys):
        raise InputError(f"grid needs all of {', '.join(keys)}.")
    return Grid(**{key: positive(key, value) for key, value in table.items()})


@frozen
class Solver:
    """Settings with every choice made, in invariant units."""

    chosen: "Backend | Automatic"
    quadrature: str
    method: Quadrature
    tolerance: float
    digits: int | None
    reduce: bool
    grid: Grid | None

    @classmethod
    def of(cls, settings: Settings, units: Units) -> Self:
        choice = settings.backend or os.environ.get("OABENCH_BACKEND") or AUTOMATIC
        backend = choice if isinstance(choice, Backend) else load_backend(choice)
        quadrature = settings.quadrature or next(iter(backend.quadratures))
        if quadrature not in backend.quadratures:
            raise BackendError(
                f"The backend {backend.name!r} has no quadrature {quadrature!r}. "
                f"It offers: {', '.join(backend.quadratures)}."
            )
        if settings.digits and settings.tolerance:
            raise InputError("Give tolerance or digits, not both.")
        tolerance = 10.0**-settings.digits if settings.digits else settings.tolerance or DEFAULT_TOLERANCE
        tolerance *= 1 if settings.digits else units.accuracy
        grid, income, squares = settings.grid, float(units.income), float(units.squares)
        if grid and quadrature == "paper":
            grid = Grid(
                grid.x_max / income, grid.x_step / income, grid.s_max / squares, grid.s_step / squares
            )
        elif grid and not (settings.quadrature or settings.backend):
            raise InputError(
                'grid is for quadrature = "paper". Name the quadrature that you want, or drop grid.'
            )
        else:
            grid = None
        method, reduce = backend.quadratures[quadrature], settings.reduce is not False
        return cls(backend, quadrature, method, tolerance, settings.digits, reduce, grid)

    @property
    def backend(self) -> str:
        """Its name. An automatic choice is known only after the passes."""
        return self.chosen.name

    def backward(self, job: Job) -> Generator[Backward, Pass, None]:
        self.require(*job.needs)
        return self.method.backward(job)

    def forward(self, job: Job) -> Generator[Forward, Any, None]:
        self.require(*job.needs)
        if self.method.forward is None:
            raise self._refusal(Feature.FORWARD)
        return self.method.forward(job)

    def require(self, *features: Feature) -> None:
        for feature in features:
            if not self.reduce and feature in WITHOUT_S:
                raise InputError(f"The model of {feature.value} does not offer reduce = false: it has no s.")
            if feature not in self.method.offers:
                raise self._refusal(feature)

    def _refusal(self, feature: Feature) -> BackendError:
        backend, quadrature = first_to_offer(feature)
        return BackendError(
            f"The quadrature {self.quadrature!r} of {self.backend!r} does not offer {feature.value}. "
            f"That needs the backend {backend!r}, with the quadrature {quadrature!r}."
        )


def load_backend(name: str) -> "Backend | Automatic":
    if name == AUTOMATIC:
        return cast("Automatic", import_module("oabench_backends.automatic").Automatic())
    if name in QUADRATURES:
        return cast(Backend, import_module(f"oabench_backends.{name}").backend())
    # Reading every package's metadata takes longer than a solve, so built-in names do not.
    from importlib.metadata import entry_points

    added = entry_points(group="oabench.backends")
    if name not in added.names:
        known = [AUTOMATIC, *QUADRATURES, *sorted(added.names)]
        raise BackendError(f"No backend {name!r} is installed. {suggestion(name, known)}")
    try:
        return cast(Backend, added[name].load()())
    except ImportError as error:
        raise BackendError(
            f"The backend {name!r} cannot be loaded. Install what it lacks: {error}."
        ) from error
