"""The Bayes pass: value = min((items left)·g₁, (batch)·g₂ + E next value), on a `Lattice`."""

import math
from functools import cached_property

import numpy as np
from attrs import frozen

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.counts.lattice import BELOW, STENCIL, Lattice, cell_basis
from oabench_backends.arrays.fast.counts.priors import NOTHING, AtomLosses, BetaLosses
from oabench_backends.model.counts import Counting, CountSchedule, Limit
from oabench_backends.model.priors import Betas, Rates
from oabench_backends.numerics.types import Floats, Indices

DEPTH = 200.0  # 20 standard deviations: limits are wanted well beyond the counts that the risk needs
TIE = 1e-12  # in the log of the ratio of the two actions' values; a tie stops


@frozen(eq=False)
class Logs:
    """Values as logarithms. Between atoms far apart, they would underflow even at the limit."""

    values: Floats
    batch: Floats | None = None  # the part of them that is the next batch's loss

    def __add__(self, other: "Logs") -> "Logs":
        return Logs(np.logaddexp(self.values, other.values), self.values)


class CountBackward(Counting):
    def __init__(
        self, arithmetic: Arithmetic, schedule: CountSchedule, prior: Betas | Rates, fineness: float
    ) -> None:
        baseline = float(schedule.baseline)
        self.prior = BetaLosses(prior, baseline) if isinstance(prior, Betas) else AtomLosses(prior, baseline)
        self.schedule = schedule
        self.log_weights = np.log(np.maximum(schedule.loss_weights, 1e-300))
        self.lattice = lattice = Lattice(arithmetic, schedule, self.prior.reference, DEPTH, fineness)
        self.exact, self.memory = lattice.exact, 20.0 * max(lattice.sizes)
        self.work = lattice.nodes * self.prior.cost + lattice.products * 5e-10
        self.floor = lattice.floor

    def losses(self, k: int) -> tuple[Logs, Logs]:
        gain, harm = self.prior.logs(self.lattice.counts(k), self.schedule.used[k])
        return Logs(gain + self.log_weights[k, 0]), Logs(harm + self.log_weights[k, 1])

    def crossing(self, k: int, stop: Logs, go: Logs) -> Limit:
        """The most successes with which it stops. Near the lattice's ends, the future is cut short."""
        lattice, margins = self.lattice, stop.values - go.values
        stride, stops = lattice.strides[k], np.flatnonzero(margins <= TIE)
        node = int(stops[-1]) if len(stops) else -1
        limit = (lattice.firsts[k] + node) * stride
        if stride > 1 and BELOW <= node <= len(margins) + BELOW - STENCIL:
            limit += int(np.count_nonzero(cell_basis(stride)[1:] @ margins[node - BELOW :][:STENCIL] <= TIE))
        at_once = stop.values[[0, -1]] - (go.values if go.batch is None else go.batch)[[0, -1]]
        if at_once[0] > 0 or at_once[1] < math.log(self.schedule.batches_left[k]):
            limit = min(max(limit, self._certain[0, k]), self._certain[1, k])
        if (allowed := self.schedule.allowed) is not None:
            limit = min(max(limit, allowed[0, k - 1]), allowed[1, k - 1])
        return Limit(float(limit))

    @cached_property
    def _certain(self) -> Indices:
        """Bounds on each limit: stopping is right if it loses less than one batch, and wrong if g₁ > g₂."""
        trials = np.tile(self.schedule.used, 2)
        bars = TIE - np.outer([1, 0], np.log(self.schedule.batches_left)).ravel()
        low, high = np.full(len(trials), -1), trials
        for _ in range(int(trials[-1] + 1).bit_length()):
            middle = (low + high + 1) // 2
            gain, harm = self.prior.logs(np.maximum(middle, 0.0), trials)
            low, high = np.where(gain - harm <= bars, (middle, high), (low, np.maximum(middle - 1, low)))
        return low.reshape(2, -1)

    def pull(self, k: int, crossing: Limit, stop: Logs, go: Logs) -> Logs:
        going = self.lattice.going(k, crossing.x)
        scale = np.where(going > 0.5, go.values, stop.values).max()
        stopped, kept = (np.exp(np.clip(action.values - scale, -600, 600)) for action in (stop, go))
        means = self.lattice.step(stopped * (1 - going) + kept * going, k, k - 1)
        return Logs(scale + np.log(means, out=np.full(len(means), NOTHING), where=means > 0))

    def risk(self, values: Logs) -> float:
        return math.exp(values.values[0])
