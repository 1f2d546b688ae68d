"""The bar where no lattice shows the boundary: in states that every atom all but rules out.

One good and one bad atom decide such a state, and the bar is nearly that of a prior on those two alone. That
depends on the batches left, R, and on the distance z between the two after one batch. For many batches,
Spitzer's identity gives e^(−bar) = R·p², where p is the chance that a good challenger at the boundary is kept
for good, and Siegmund's correction gives p from z. A third term, fitted to exact solves, covers few batches.
The sum is within 0.07 of those on equal batches, and within 0.25 on growing ones. A small batch before a
large one is no sign of many decisions to come, so there one step of look-ahead bounds the bar.
"""

import math

import numpy as np

from oabench_backends.model.mixture import Mixture
from oabench_backends.model.overshoot import chance_kept
from oabench_backends.model.schedule import Schedule
from oabench_backends.numerics.types import Floats, Indices

FEW_BATCHES = 0.41
BISECTIONS = 12
KNOTS = 8  # from each end of a gap
ZOOMS = 3  # times that the steepest changes get more
SAME_PAIR = 0.05  # a change of the estimate within which a known bar nearby still corrects it


def across_gaps(
    mixture: Mixture, schedule: Schedule, k: Indices, q: Floats, bars: Floats
) -> tuple[Floats, Floats]:
    """Knots in q, and the bar at each, with a line for each gap.

    `q` has the gaps' two ends, and `bars` the bar there, or NaN if it is not known.
    """

    def estimated(knots: Floats) -> Floats:
        return _of_two_atoms(mixture, schedule, k.repeat(knots.shape[1]), knots.ravel()).reshape(knots.shape)

    # Other atoms may take over within a few β of an end.
    low, high = q[..., None]
    unit = mixture.variances[0]
    gap = np.arange(len(k))[:, None]
    offsets = unit * np.sinh(np.arcsinh((high - low) / (2 * unit)) * np.linspace(0, 1, KNOTS, endpoint=False))
    knots = np.hstack([low + offsets, (low + high) / 2, high - offsets[:, ::-1]])
    estimates = estimated(knots)
    for _ in range(ZOOMS):
        if (changes := np.abs(np.diff(estimates))).max() > SAME_PAIR:
            steepest = changes.argsort()[:, -2:]
            more = np.linspace(knots[gap, steepest], knots[gap, steepest + 1], 9, axis=2)[..., 1:-1].reshape(
                len(k), -1
            )
            knots = np.hstack([knots, more])
            estimates = np.hstack([estimates, estimated(more)])
            order = knots.argsort()
            knots, estimates = knots[gap, order], estimates[gap, order]
    at_ends = estimates[:, [0, -1]].T[..., None]
    trust = np.exp(-np.abs(estimates - at_ends) / SAME_PAIR) * ~np.isnan(bars[..., None])
    shares = trust * (np.array([high - knots, knots - low]) / (high - low) + 1e-9)
    corrections = (shares * np.nan_to_num(bars[..., None] - at_ends)).sum(axis=0) / (
        shares.sum(axis=0) + 1e-300
    )
    return knots, estimates + trust.max(axis=0) * corrections


def _of_two_atoms(mixture: Mixture, schedule: Schedule, k: Indices, q: Floats) -> Floats:
    t, n, packets = (np.array(part) for part in (schedule.elapsed, schedule.used, schedule.packets))
    t, n, left = t[k], n[k], schedule.batches_left[k]
    (good, narrow), (bad, wide) = mixture.mean_atoms(t, n, q, mixture.break_even(t, n, q, -np.log(left) / 2))
    # Two Gaussians of one variance that are z apart have this Bhattacharyya distance, z²/8.
    per_packet = 2 * (good - bad) ** 2 / (narrow + wide) / packets.sum()
    per_packet += 4 * np.log(np.cosh(np.log(wide / narrow) / 2))
    z = np.sqrt(per_packet * packets[k])
    bar = _on_equal_batches(z, left)
    if len(i := np.flatnonzero(packets.take(k + 1, mode="clip") > packets[k])):
        later = _on_equal_batches(np.sqrt(per_packet[i] * packets[k[i] + 1]), schedule.batches_left[k[i] + 1])
        bar[i] = _no_deeper(bar[i], later, z[i] + 1e-9, left[i])
    return bar


def _on_equal_batches(z: Floats, left: Floats) -> Floats:
    p = chance_kept(z)
    result: Floats = -np.log1p((left - 1) * p**2 + FEW_BATCHES * np.sqrt(left - 1) * p * (1 - p) ** 3)
    return result


def _no_deeper(bar: Floats, later: Floats, z: Floats, left: Floats) -> Floats:
    """After the batch, going on gains at most g₁ − g₂·e^later an item, and the mean of that must repay it."""
    low = bar
    high = np.zeros(len(bar))
    erfc = np.vectorize(math.erfc)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        good, bad = erfc(((later - middle) / z + np.outer([-0.5, 0.5], z)) / math.sqrt(2)) / 2
        repays = (left - 1) * (np.exp(middle) * good - np.exp(later) * bad) > -np.expm1(middle)
        low, high = np.where(repays, low, middle), np.where(repays, middle, high)
    return low
