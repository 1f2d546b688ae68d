"""What a plan against a known baseline fixes: the mean that breaks even, and a threshold at each look."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import field, frozen

from oabench._checks import finite, one_of, positive
from oabench._decisions.baseline import off_count
from oabench._decisions.design import CUTOFF_ERROR, SLOPES, Design
from oabench._errors import InputError

if TYPE_CHECKING:  # the solver is slow to import, and most plans decide without it
    from oabench._decisions.baseline.embedded import Embedded
    from oabench._solver.rule import Rule

# A game's worst prior has no huge effects, so it leaves early cutoffs loose. Raising them to here costs a
# good challenger less than one chance in a million at each look.
LOWEST_CUTOFF = -4.75
FEWEST_FOR_ERROR = 5  # items, whose own sd tells a standard error; with two, that floor would cost 10%
NEAR_TIE = 3  # successes
TIE_COST = 1.01  # times the best limits' worst loss, that letting ties go on may come to


def _cutoffs(cutoffs: Iterable[float]) -> tuple[float, ...]:
    return tuple(finite("A cutoff", cutoff) for cutoff in cutoffs)


@frozen(kw_only=True)
class BaselineDesign(Design):
    baseline: float
    break_even: float  # the baseline, moved by the margin
    max_harm: float | None = None
    cutoffs: tuple[float, ...] = field(default=(), converter=_cutoffs)  # on z, or on t in a Gaussian plan
    exact: bool = False  # whether they stand for whole limits on a count, and apply as they are
    adaptive: bool = False  # whether those limits are chosen afresh once a look is off plan
    rule: "Rule | None" = field(default=None, repr=False)

    def __attrs_post_init__(self) -> None:
        Design.__attrs_post_init__(self)
        one_of("kind", self.kind, ("default", "binary", "gaussian", "rule"))
        finite("baseline", self.baseline)
        finite("break_even", self.break_even)
        if self.kind in ("default", "binary"):
            positive("sd", self.sd)
        if self.max_harm is not None:
            positive("max_harm", self.max_harm)
        if (self.kind == "rule") != (self.rule is not None):
            raise InputError("A plan holds a rule if its kind is 'rule', and only then.")
        if len(self.sizes) < 2 or (self.rule is None and len(self.cutoffs) != len(self.sizes) - 1):
            raise InputError("A plan needs two batches or more, and a cutoff after each but the last.")

    @cached_property
    def safe_cutoffs(self) -> tuple[float, ...]:
        # Those that apply. One that is 0 but for numerical error, or for a few successes, is 0.

        def safe(cutoff: float, n: int) -> float:
            if cutoff >= 0:
                is_near = self.kind == "binary" and cutoff * (self.sd or 0) * math.sqrt(n) <= NEAR_TIE
                return 0.0 if is_near or cutoff < CUTOFF_ERROR else cutoff
            return cutoff if self.kind == "gaussian" and n < FEWEST_FOR_ERROR else max(cutoff, LOWEST_CUTOFF)

        return self.cutoffs if self.counts_exactly else tuple(map(safe, self.cutoffs, self.looks))

    @property
    def counts_exactly(self) -> bool:
        # Whether whole limits decide, and a tie is no exception.
        return self.exact and self.kind == "binary"

    @cached_property
    def limits(self) -> tuple[int, ...] | None:
        """In a binary plan, the fewest 1s with which each look goes on; or, if lower is better, the most."""
        return tuple(starmap(self.limit, enumerate(self.looks, start=1))) if self.kind == "binary" else None

    def limit(self, look: int, n: int) -> int:
        # The same for a look that is taken at n items.
        edge = self.sign * n * self.break_even + float(self.least_score(look, 0, n)) * math.sqrt(n)
        limit = self.sign * math.ceil(edge - 1e-9 - 1e-15 * n)
        return min(max(limit, 0), n + 1) if self.better == "higher" else min(max(limit, -1), n)

    @cached_property
    def thresholds(self) -> tuple[float, ...] | None:
        """On the mean, for batches as planned and the incumbent's sd. None if the plan knows no sd."""
        if self.sd is None:
            return None
        return tuple(self.threshold(look, n, self.sd) for look, n in enumerate(self.looks, start=1))

    @property
    def worse_side(self) -> str:
        # Of a threshold: "below" or "above".
        return "below" if self.better == "higher" else "above"

    @cached_property
    def embedded(self) -> "Embedded | None":
        # The plan's rule in the outcome's units, if it has one.
        if self.rule is None:
            return None
        from oabench._decisions.baseline.embedded import Embedded

        return Embedded(self.rule, self.items, self.sd)

    @property
    def even_mean(self) -> float:
        return self.break_even

    @property
    def packet_size(self) -> int:
        return self.embedded.packet_size if self.embedded and self.reads_spread else 1

    @property
    def reads_spread(self) -> bool:
        # Whether a look is impossible without the challenger's sd.
        return self.embedded.reads_spread if self.embedded else self.kind == "gaussian"

    def stops(self, look: int, n: int, mean: Any, sd: Any) -> Any:
        # Whether to stop with this mean and sd of n items. Arrays broadcast.
        if self.counts_exactly:
            return self.sign * (np.rint(mean * n) - self.limit(look, n)) < 0
        score = self.sign * (mean - self.break_even) * math.sqrt(n)
        if self.embedded:
            return ~self.embedded.continues(look, score - self._rule_shift(look, n, sd), sd)
        # A tie goes on at any cutoff, however the mean was rounded on its way here.
        rounding = 2 * math.ulp(self.break_even) * math.sqrt(n) + 1e-10 * (self.sd or sd)
        return (score + rounding < self.least_score(look, sd, n)) & (abs(score) > rounding)

    def threshold(self, look: int, n: int, sd: float) -> float:
        # The mean of n items at which stopping gives way to going on.
        if self.counts_exactly:
            return self.limit(look, n) / n
        return self.break_even + self.sign * float(self.least_score(look, sd, n)) / math.sqrt(n)

    def cutoff(self, look: int, n: int) -> float:
        # For a look that is taken at n items.
        planned = self.safe_cutoffs[look - 1]
        moved = planned + off_count.shift(self, look, n, self.safe_cutoffs[look - 1 : look + 1])
        return max(moved, min(planned, LOWEST_CUTOFF)) - self.clearance(look, n)

    def _rule_shift(self, look: int, n: int, sd: Any) -> Any:
        # A rule's scores move as a cutoff would that lies where the rule turns, at the incumbent's sd.
        assert self.embedded
        if n == self.looks[look - 1]:
            return 0.0
        unit = self.sd or 1.0
        cutoffs = [
            self.embedded.least_score(k, unit) / unit for k in range(1, len(self.sizes))[look - 1 : look + 1]
        ]
        return (off_count.shift(self, look, n, cutoffs) - self.clearance(look, n)) * (self.sd or sd)

    def _slack(self, look: int) -> float:
        return max(Design._slack(self, look), off_count.slack(self) * self.sizes[look - 1])

    def least_score(self, look: int, sd: Any, n: int | None = None) -> Any:
        # The least √n·(gain per item) that goes on. Without n, the look is on plan.
        n = n or self.looks[look - 1]
        if self.embedded:
            return self.embedded.least_score(look, sd) + self._rule_shift(look, n, sd)
        cutoff = self.cutoff(look, n)
        if self.kind == "gaussian":
            return cutoff * sd
        assert self.sd is not None
        wider = np.maximum(sd - self.sd, 0) if self.kind == "default" else 0
        return cutoff * self.sd + min(max(cutoff, SLOPES[0]), SLOPES[1]) * wider
