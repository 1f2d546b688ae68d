"""Atoms as arrays, in invariant units: the one form that a prior takes inside the search."""

from typing import Self

import numpy as np
from attrs import frozen

from oabench_backends.numerics.types import Floats, Indices


@frozen(eq=False)
class Prior:
    alpha: Floats
    beta: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def mixed(self, other: "Prior", share: float) -> "Prior":
        """With `other`, which takes that share of the weight."""
        return Prior(
            np.concatenate([self.alpha, other.alpha]),
            np.concatenate([self.beta, other.beta]),
            np.concatenate([self.weights * (1 - share), other.weights * share]),
        )

    def scaled(self, factor: float) -> Self:
        """The same α/√β, at `factor` times the variances."""
        return type(self)(self.alpha * factor**0.5, self.beta * factor, self.weights)

    def only(self, kept: Indices) -> Self:
        return type(self)(self.alpha[kept], self.beta[kept], self.weights[kept] / self.weights[kept].sum())
