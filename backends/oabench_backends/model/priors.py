"""What is believed about the challenger."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from attrs import frozen

from oabench_backends.numerics.types import Real

SKETCH = 0.2  # a fineness that shows the signs and the size of a density's effects


@frozen
class Points:
    """A prior on finitely many (α, β). For regrets, the points to evaluate at, with unused weights."""

    alpha: Sequence[Real]
    beta: Sequence[Real]
    weight: Sequence[Real]


@frozen
class Continuous:
    """A density, as ever finer atoms: `points(fineness)` converges as the fineness grows from 1."""

    points: Callable[[float], Points]


@frozen
class Conjugate:
    """β ~ InverseGamma(shape, scale), and α ~ Normal(mean, β/kappa) given β."""

    mean: Real
    kappa: Real
    shape: Real
    scale: Real


@frozen
class Gaussian:
    """α ~ Normal(mean, sd²), and β = 1."""

    mean: Real
    sd: Real


@frozen
class Effects:
    """Atoms on α/√β, for rules that see the t statistic alone. Losses are per √β."""

    effect: Sequence[float]
    weight: Sequence[float]


@frozen
class Flat:
    """Lebesgue measure on α, with β = 1 or with density 1/β. Only its boundaries mean anything."""

    known_variance: bool


@frozen
class Rates:
    """Atoms on the chance of a success."""

    rate: Sequence[Real]
    weight: Sequence[Real]


@frozen
class Betas:
    """Beta(a, b) on the chance of a success, with an entry for each unknown arm."""

    a: Sequence[Real]
    b: Sequence[Real]


Prior: TypeAlias = Points | Continuous | Conjugate | Gaussian | Effects | Flat | Rates | Betas
