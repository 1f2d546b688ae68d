"""The part of the Bayes risk's Hessian that comes from the best response moving with the prior.

The unknowns are each atom's relative change of weight and its move, times √wᵢ. In them the Hessian is
symmetric and negative semidefinite, and as large for a light atom as for a heavy one. A shift is what a
change of the rule does to the criterion and its gradient at each atom.
"""

from typing import Self

import numpy as np
from attrs import frozen

from oabench._minimax.bracket import LIGHT
from oabench._minimax.iterate import Iterate, negative
from oabench_backends.numerics.types import Flags, Floats

MOVE_SHARE = 0.3  # about how much a move of one width shifts the rule, beside a factor e in weight
LIGHT_SHARE = 0.3  # likewise for a light atom's weight on the full state, where it has a say in few states
PER_PACKET = 0.7  # more for a move in β, as all packets tell an atom from the others by its variance


@frozen(eq=False)
class Curvature:
    matrix: Floats

    @classmethod
    def guessed(cls, now: Iterate, packets: int, earlier: "Curvature | None" = None) -> Self:
        """A start that takes no pass. `earlier` is from a like game on the first of these atoms."""
        diagonal = np.full(now.trying.shape, -now.bayes_risk)
        diagonal[:, 1:] *= MOVE_SHARE * now.strategies.weights[:, None]
        if now.stencil.axes > 1:
            diagonal[now.strategies.weights < LIGHT, 0] *= LIGHT_SHARE
            diagonal[:, 2] *= 1 + PER_PACKET * packets
        matrix = np.diag(diagonal.ravel())
        if earlier:
            matrix[: len(earlier.matrix), : len(earlier.matrix)] = earlier.matrix
        return cls(matrix)

    @classmethod
    def measured(cls, now: Iterate, packets: int, chosen: Flags, shifts: Floats) -> Self:
        """From the shift for a unit change of each `chosen` unknown."""
        roots = np.sqrt(now.strategies.weights)[chosen.nonzero()[0]]
        block = shifts[:, chosen].T * roots[:, None] / roots
        # Of two entries that should be equal, the heavier atom's column has the clearer one.
        block = np.where(roots[:, None] < roots, block, block.T)
        matrix = cls.guessed(now, packets).matrix
        matrix[np.ix_(chosen.ravel(), chosen.ravel())] = negative((block + block.T) / 2)
        return cls(matrix)

    def updated(self, now: Iterate, change: Floats, shift: Floats) -> Self:
        """By BFGS. The risk is concave, so only noise or a long move gives a shift of the wrong sign."""
        roots = np.sqrt(now.strategies.weights)[:, None]
        step, seen = (roots * change).ravel(), (roots * shift).ravel()
        expected = self.matrix @ step
        if not (step @ seen < 0 and step @ expected < 0):
            return self
        correction = np.outer(seen, seen / (step @ seen)) - np.outer(expected, expected / (step @ expected))
        return type(self)(self.matrix + correction)
