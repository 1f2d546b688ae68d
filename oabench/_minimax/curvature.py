"""The part of the Bayes risk's Hessian that comes from the best response moving with the prior.

The unknowns are each atom's relative change of weight and its move, times √wᵢ. In them the Hessian is
symmetric and negative semidefinite, and as large for a light atom as for a heavy one. A shift is what a
change of the rule does to the criterion and its gradient at each atom.
"""

from typing import Self

import numpy as np
from attrs import frozen

from oabench._minimax.iterate import Iterate, negative
from oabench._minimax.sensitivity import sensitivity
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Flags, Floats

MOVE_SHARE = 0.3  # about how much a move of one width shifts the rule, beside a factor e in weight
UNSEEN = 1e-4  # of the risk: curvature that too few paths may hide
MEMORY = 8  # how many of the last steps still correct an estimate


@frozen(eq=False)
class Curvature:
    """`secants` are the last steps that it has learnt from, with the shifts that they caused.

    Their changes are absolute, as the odds are linear in the weights. Atoms that do each other's work
    then still cancel when their weights have changed.
    """

    matrix: Floats
    secants: tuple[tuple[Floats, Floats], ...] = ()

    @classmethod
    def guessed(cls, now: Iterate, earlier: "Curvature | None" = None) -> Self:
        """A start on one axis. `earlier` is from a like game on the first of these atoms."""
        diagonal = np.full(now.trying.shape, -now.bayes_risk)
        diagonal[:, 1:] *= MOVE_SHARE * now.strategies.weights[:, None]
        matrix = np.diag(diagonal.ravel())
        if earlier:
            matrix[: len(earlier.matrix), : len(earlier.matrix)] = earlier.matrix
        return cls(matrix)

    @classmethod
    def simulated(cls, now: Iterate, schedule: Schedule, earlier: "Curvature | None" = None) -> Self:
        """On the full state. `earlier` is from the last iterate."""
        roots = np.sqrt(now.strategies.weights).repeat(now.trying.shape[1])
        matrix = -sensitivity(now, schedule) / np.outer(roots, roots)
        matrix -= UNSEEN * now.bayes_risk * np.eye(len(roots))
        secants = earlier.secants if earlier else ()
        for step, shift in secants:
            matrix = _bfgs(matrix, step / roots, shift * roots)
        return cls(matrix, secants)

    @classmethod
    def measured(cls, now: Iterate, chosen: Flags, shifts: Floats) -> Self:
        """From the shift for a unit change of each `chosen` unknown."""
        roots = np.sqrt(now.strategies.weights)[chosen.nonzero()[0]]
        block = shifts[:, chosen].T * roots[:, None] / roots
        # Of two entries that should be equal, the heavier atom's column has the clearer one.
        block = np.where(roots[:, None] < roots, block, block.T)
        matrix = cls.guessed(now).matrix
        matrix[np.ix_(chosen.ravel(), chosen.ravel())] = negative((block + block.T) / 2)
        return cls(matrix)

    def updated(self, now: Iterate, change: Floats, shift: Floats) -> Self:
        roots = np.sqrt(now.strategies.weights)[:, None]
        secant = (roots**2 * change).ravel(), shift.ravel()
        secants = (*self.secants, secant)[-MEMORY:]
        return type(self)(_bfgs(self.matrix, (roots * change).ravel(), (roots * shift).ravel()), secants)


def _bfgs(matrix: Floats, step: Floats, seen: Floats) -> Floats:
    """The risk is concave, so only noise or a long move gives a shift of the wrong sign."""
    expected = matrix @ step
    if not (step @ seen < 0 and step @ expected < 0):
        return matrix
    correction = np.outer(seen, seen / (step @ seen)) - np.outer(expected, expected / (step @ expected))
    result: Floats = matrix + correction
    return result
