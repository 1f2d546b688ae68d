"""Bisection of many intervals at once, until a rough function is integrated well on each piece."""

from collections.abc import Callable

import numpy as np
from attrs import frozen

from oabench_backends.errors import ToleranceError
from oabench_backends.numerics.panels import Panels
from oabench_backends.numerics.types import Floats, Indices

MOST_HALVINGS = 48
MOST_PIECES = 2_000_000

# Lobatto nodes include the ends, so a jump cannot hide beside one.
_UNIT = Panels(np.array([0.0, 1.0]), 8)
NODES, WEIGHTS = _UNIT.nodes, _UNIT.integrals(np.ones_like)


@frozen(eq=False)
class Pieces:
    owner: Indices  # the interval that each piece came from
    start: Floats
    width: Floats
    values: Floats  # one row a piece

    @property
    def points(self) -> Floats:
        return self.start[:, None] + self.width[:, None] * NODES

    @property
    def masses(self) -> Floats:
        """What each point adds to the integral."""
        result: Floats = self.values * self.width[:, None] * WEIGHTS
        return result


def subdivide(
    function: Callable[[Indices, Floats], Floats], start: Floats, width: Floats, tolerance: Floats | float
) -> Pieces:
    """Pieces on which the integral of `function(owner, points)` is within the owner's tolerance."""

    def sample(owner: Indices, start: Floats, width: Floats) -> tuple[Indices, Floats, Floats, Floats]:
        return owner, start, width, function(owner[:, None], start[:, None] + width[:, None] * NODES)

    allowed = np.broadcast_to(tolerance, start.shape)
    pending = sample(np.arange(len(start)), start, width)
    settled = []
    for _ in range(MOST_HALVINGS):
        owner, start, width, values = pending
        if len(owner) > MOST_PIECES:
            raise ToleranceError("The function is too rough to integrate. It must not be random or noisy.")
        halves = sample(np.tile(owner, 2), np.append(start, start + width / 2), np.tile(width / 2, 2))
        change = (halves[3] @ WEIGHTS).reshape(2, -1).mean(axis=0) - values @ WEIGHTS
        rough = np.abs(change) * width > allowed[owner]
        settled.append([part[~rough] for part in pending])
        both = np.concatenate([rough, rough])
        pending = tuple(part[both] for part in halves)
        if not rough.any():
            break
    return Pieces(*(np.concatenate(parts) for parts in zip(*settled, pending, strict=True)))
