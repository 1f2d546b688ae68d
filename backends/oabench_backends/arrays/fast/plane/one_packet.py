"""The bar after a first batch of one packet, when every state has s = 0.

An atom of small variance can then cut a sliver out of one action that is narrower than a cell, and yet holds
much of its mass. So crossings do not show the bar. Each state has its own, log(go/((1 − t)·g₂)), which gives
its action. Two states share each q, and the bar of the one nearer to a tie is right for both.
"""

import numpy as np

from oabench_backends.arrays.fast.plane.bands import Bands
from oabench_backends.arrays.fast.plane.crossings import TINY
from oabench_backends.arrays.fast.plane.lattice import HALF, Lattice, moved
from oabench_backends.arrays.fast.plane.marks import FAINTEST, NOISE, Marks
from oabench_backends.arrays.fast.plane.probes import Probes, per_error
from oabench_backends.arrays.fast.plane.rows import bounds
from oabench_backends.numerics.types import Array, Floats

PARTS = 8  # marks in a cell, which is one piece
NEAR_A_TIE = 0.5  # in log odds. Farther off, an estimate of the bar gives the right action.


def with_own_bars(marks: Marks, probes: Probes, futures: Array) -> Marks:
    """The `marks`, with those of the states near a tie in place of the first stage's crossings."""
    layout = probes.layout
    cells = Lattice(*layout.bands[0][2:])
    inner = cells.widened(-HALF)
    fine = Lattice(cells.spacing / PARTS, inner.first * PARTS, max(inner.size - 1, 0) * PARTS + 1)
    gain, loss, future = _losses(probes, futures, cells, fine)
    remaining, stake = layout.schedule.loss_weights[1]
    go = stake * loss + future
    margin = np.abs(np.log(remaining * gain / go))
    left_out = FAINTEST / (go * per_error(layout, np.zeros(1, np.intp)))
    (own,) = np.nonzero((margin < NEAR_A_TIE) & (left_out < FAINTEST))
    if not len(own):
        return marks
    own = own[np.lexsort((margin[own], np.abs(fine.first + own)))]
    own = own[bounds(np.abs(fine.first + own))[:-1]]
    node = np.abs(fine.first + own)
    covered = np.append(np.diff(node) == 1, False)
    is_inner = (node % PARTS > 0) & covered & np.roll(covered, 1)
    place = 1 + 1j * node * fine.spacing * np.sqrt(layout.elapsed[1])
    bars = Marks(place, np.log(go / (remaining * loss))[own], NOISE + left_out[own] / 10, is_inner, covered)
    others = marks.some((marks.place.real > 1) | np.isnan(marks.bar))
    others.covered[0] = False
    return others.merged(bars)


def _losses(probes: Probes, futures: Array, cells: Lattice, fine: Lattice) -> Floats:
    """g₁, g₂ and the future, on the first row."""
    arithmetic = probes.losses.arithmetic
    row = Bands(*(np.array([field]) for field in (1, 0, 1, fine.spacing, fine.low, fine.size)))
    losses = probes.losses.on(row, range(1))[0, :, 0, :]
    future = moved(arithmetic, futures[: cells.size][None, :], cells, fine, smooth=True)
    return np.maximum(arithmetic.to_host(arithmetic.xp.concat([losses, future])), TINY)
