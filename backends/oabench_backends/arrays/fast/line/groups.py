"""Points of one variance and like effects form a group, and share the density p at its middle effect.

In standard units, a point whose effect is d more has the density p(x)·exp(dx − d²t/2).
"""

import numpy as np

from oabench_backends.numerics.types import Floats

WIDEST_OFFSET = 16.0  # of an effect from its group's, so that likelihood ratios stay moderate
LONGEST_DRIFT = 2.5  # that an offset adds in one batch, in its standard deviations


class Groups:
    """`order` sorts the points by group and then by effect, and `ends` says where each group starts in it."""

    def __init__(self, alpha: Floats, beta: Floats, longest_step: float) -> None:
        sd = np.sqrt(beta)
        self.order = np.lexsort((alpha / sd, sd))
        effects, sd = (alpha / sd)[self.order], sd[self.order]
        bins = np.round(effects / (2 * min(WIDEST_OFFSET, LONGEST_DRIFT / longest_step)))
        changes = np.flatnonzero((bins[1:] != bins[:-1]) | (sd[1:] != sd[:-1]))
        ends = self.ends = np.concatenate([[0], changes + 1, [len(effects)]])
        self.middles = (effects[ends[:-1]] + effects[ends[1:] - 1]) / 2
        self._sds = sd[ends[:-1]]
        self.offsets = effects - np.repeat(self.middles, np.diff(ends))
        self.widest = float(np.abs(self.offsets).max())

    def by_point(self, sorted_columns: Floats) -> Floats:
        columns = np.empty(sorted_columns.shape)
        columns[:, self.order] = sorted_columns
        return columns

    def limits(self, thresholds: Floats, t: Floats, span: Floats) -> Floats:
        """Thresholds as each group sees them, a column each. One beyond all paths moves to the `span`."""
        result: Floats = np.minimum(
            np.maximum(thresholds[:, None] / self._sds - t[:, None] * self.middles, -span), span
        )
        return result
