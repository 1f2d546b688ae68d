"""How finely the fast quadrature works at one refinement."""

import math
from typing import Any

import numpy as np
from attrs import frozen

from oabench_backends.errors import InputError

GROWTH = 1.35  # of the fineness, from one refinement to the next
MOST_WORK = 1000.0  # seconds on NumPy, for one pass
MOST_MEMORY = 4e8  # numbers held at once
ROUNDING = 4e-16
# The first fineness. At a fixed one, three times as many jobs need a third refinement.
FINENESS_PER_DIGIT, COARSEST, FINEST_FIRST = 0.175, 0.75, 2.3
FEW_STAGES, FEW_STAGES_FINER = 4, 1.25  # they are cheap, and give few numbers to compare


class SizeError(InputError):
    """A mesh past a limit."""


def too_large() -> SizeError:
    return SizeError(
        "The problem is too large. Use fewer batches, batches of less different sizes, a narrower range of "
        "variances, fewer points or a looser tolerance."
    )


def check_memory(numbers: float) -> None:
    if not numbers < MOST_MEMORY:
        raise too_large()


@frozen
class Resolution:
    """`fineness` scales every node count. `tail` is the probability that one stage may cut off."""

    fineness: float
    tail: float
    refinement: int = 0  # how many coarser ones came before
    loss: float = 1.0  # of an item, that the tail allows for

    @classmethod
    def first(cls, tolerance: float, stages: int, loss: float) -> "Resolution":
        """About as coarse as still meets the tolerance on a typical job, so that the next confirms it."""
        fineness = min(max(-FINENESS_PER_DIGIT * math.log10(tolerance), COARSEST), FINEST_FIRST)
        fineness *= FEW_STAGES_FINER if stages <= FEW_STAGES else 1
        # The floor is then an eighth of the tolerance. Thresholds need tails even where losses are tiny.
        return cls(fineness, max(min(tolerance / (50 * stages * loss), 1e-6), 1e-18), 0, loss)

    def finer(self) -> "Resolution":
        return Resolution(self.fineness * GROWTH, self.tail, self.refinement + 1, self.loss)

    @property
    def reach(self) -> float:
        """How many standard deviations of a Gaussian leave less than `tail` outside."""
        # The constant is the logarithm of what Mills' ratio gains on the density, at five of them.
        return math.sqrt(-2 * math.log(self.tail) - 3.5)

    def count(self, plain: Any) -> Any:
        """How many panels to use for `plain` at fineness 1. Refinements with the same panels agree unduly."""
        wanted = plain * self.fineness
        return np.maximum(
            np.ceil(wanted), np.ceil(wanted / GROWTH**self.refinement) + self.refinement
        ).astype(np.intp)

    def floor(self, stages: int, loss: float) -> float:
        """What cut tails and rounding may cost in all, where an item loses about `loss`."""
        # A stage cuts both tails of its step, of its deviations and of its window.
        return loss * (6 * stages * self.tail + ROUNDING * (8 + stages))
