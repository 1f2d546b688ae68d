"""One variance: rₖ(x) = min(stopₖ(x), batchₖ(x) + E rₖ₊₁(x + a Gaussian step)), where x is the total income.

Each side of the threshold is a table of Chebyshev series, and each mean an adaptive Gauss rule.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary, Level
from oabench_backends.model.priors import Gaussian
from oabench_backends.mpmath import kernels, laws
from oabench_backends.mpmath.calculus import Long, Map, ladder
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.space import Atom, Lazy, Space, atoms_of, break_even, count_atoms, long
from oabench_backends.mpmath.special_kernels import normal_gain
from oabench_backends.mpmath.tables import Table

DEEPEST = 6  # standard deviations of all the data, from even odds to a threshold


class Line(Space):
    """Values are weighted by the likelihood against one drift, chosen so that none exceeds 1: zero for the
    Bayes risk, and the point's own α for a regret. The state is x less that drift."""

    description = "with one variance"

    @staticmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        terms = 10 if isinstance(job.prior, Gaussian) else count_atoms(job)
        return stages * (0.1 + (digits / 27) ** 3 + terms * digits / 1e4)

    @staticmethod
    def scale_of(job: Job) -> Long:
        if isinstance(prior := job.prior, Gaussian):
            return sum(normal_gain(side * long(prior.mean), long(prior.sd)) for side in (1, -1))
        return Space.scale_of(job)

    def __init__(self, job: Job, tolerance: Long) -> None:
        super().__init__(job, tolerance)
        self.prior = (long(job.prior.mean), long(job.prior.sd)) if isinstance(job.prior, Gaussian) else None
        self.atoms = [] if self.prior else atoms_of(job)
        self.beta = self.atoms[0].beta if self.atoms else mp.one
        self.drift = mp.zero if self.bayes else self.atoms[0].alpha
        self.normal, self.gained = laws.normal(tolerance), self._gained(job)
        self.information = list(accumulate(self.gained, initial=mp.zero))
        self.sd = [mp.sqrt(gained * self.beta) for gained in self.gained]
        # Each table holds all that the one before it can ask for, and the first all that a threshold can.
        steps = [self.normal.high * sd for sd in self.sd]
        steps[0] = max(steps[0], self._farthest_threshold() if self.bayes else 0)
        self.reach = list(accumulate(steps, initial=mp.zero))

    def _gained(self, job: Job) -> list[Long]:
        """The information that each batch adds, at most."""
        return self.share

    def _farthest_threshold(self) -> Long:
        """Thresholds lie near even odds, which a nearly certain prior puts where no data go."""
        k = 1 + self.sd.index(max(self.sd))
        even = max(abs(self.root(k, t, -1, None, mp.one)) for t in self.information)
        return even + DEEPEST * mp.sqrt(self.information[-1] * self.beta)

    def gains(self, t: Long, x: Long) -> list[Long]:
        """g₁ and g₂, at the information t."""
        if self.prior:
            mean = kernels.normal_mean(x, t, *self.prior)
            sd = kernels.normal_sd(t, self.prior[1])
            weight = mp.exp(kernels.log_normal_tilt(x, t, *self.prior)) / self.scale
            return [weight * normal_gain(side * mean, sd) for side in (1, -1)]
        sides = [mp.zero, mp.zero]
        for atom in self.atoms:
            tilt = kernels.log_tilt(x, t, atom.alpha - self.drift, self.beta)
            sides[atom.alpha < 0] += atom.mass * mp.exp(tilt) * bool(atom.alpha)
        return sides

    def loss(self, t: Long, items: Long, split: Long) -> Lazy:
        """Of a share of the items, of which the challenger gets the part `split`."""
        weights = [kernels.split_loss(items, split, *unit) for unit in ((1, 0), (0, 1))]
        return Lazy(lambda x: mp.fdot(weights, self.gains(t, x)))

    def root(self, k: int, t: Long, side: int, saving: Map | None, stakes: Long) -> Long:
        """Where an action that is better at even odds stops being so: above them, or on side −1 below."""
        # The log odds of a normal prior rise at least as fast as those of atoms at ± its posterior sd.
        if self.prior:
            slopes = [kernels.normal_sd(t, self.prior[1])] * 2
        else:
            slopes = [min(abs(a.alpha) for a in self.atoms if a.alpha * sign > 0) for sign in (1, -1)]
        pair = [
            Atom(-side * sign * slope, self.beta, mp.one) for sign, slope in zip((1, -1), slopes, strict=True)
        ]

        def mirrored(function: Callable[[Long], Any]) -> Callable[[Long], Any]:
            return lambda x: function(-side * x)

        def within(x: Long) -> Long:
            return saving(x) if saving and abs(x) < self.reach[k] else -side * x

        odds = mirrored(lambda x: self.gains(t, x))
        tolerance = self.tolerance * self.sd[k - 1]
        return -side * break_even(pair, odds, saving and mirrored(within), stakes, tolerance)

    def _unit(self, k: int, t: Long) -> Long:
        """Of a line's values: small enough to keep half of their digits, however rare its states are.

        The risk would not miss them, but the thresholds before it would.
        """
        if not self.bayes:
            return mp.one
        peak = min(self.gains(t, self.root(k, t, -1, None, mp.one)))
        return min(peak / mp.sqrt(self.tolerance), mp.one)

    def mean(
        self, k: int, t: Long, sd: Long, cuts: Sequence[Long], pieces: Sequence[Lazy]
    ) -> Callable[[Long], Lazy]:
        """Of a function on a line, with `pieces` between `cuts`, after any step about as long as `sd`."""
        reach = self.reach[k]
        ends = [-reach, *(min(max(cut, -reach), reach) for cut in cuts), reach]
        rungs = [
            edge for cut in ends[1:-1] for edge in ladder(cut, 0.75 * self.normal.high * sd, -reach, reach)
        ]
        unit = self._unit(k, t)

        def scaled(piece: Lazy) -> Map:
            return lambda x: piece.at(x) / unit

        # A regret jumps at a cut, so each piece has a table of its own.
        tables = [
            Table.of(
                scaled(piece), sorted({low, high, *(e for e in rungs if low < e < high)}), self.tolerance, sd
            )
            for piece, (low, high) in zip(pieces, pairwise(ends), strict=True)
            if low < high
        ]
        edges = [edge for table in tables for edge in table.edges]

        def value(x: Long) -> Long:
            return next((table for table in tables if x < table.edges[-1]), tables[-1])(x)

        def after(step: Long, x: Long) -> Long:
            breaks = [(edge - x) / step for edge in edges]
            return unit * self.normal.expect(lambda z: value(x + step * z), breaks)

        return lambda step: Lazy(partial(after, step))

    def losses(self, k: int) -> tuple[Any, Any]:
        t = self.information[k]
        return self.loss(t, self.remaining[k], 0), self.loss(t, self.share[k], 1)

    def crossing(self, k: int, stop: Any, go: Any) -> Any:
        saving = (lambda x: stop.at(x) - go.at(x)) if k < len(self.share) - 1 else None
        return self.root(k, self.information[k], -1, saving, self.share[k] / self.remaining[k])

    def given(self, k: int, boundary: Boundary) -> Any:
        assert isinstance(boundary, Level)
        return long(boundary.x) - self.drift * self.information[k]

    def boundary(self, k: int, crossing: Any) -> Boundary:
        return Level(float(crossing))

    def pull(self, k: int, crossing: Any, stop: Any, go: Any) -> Any:
        mean = self.mean(k, self.information[k], max(self.sd[k - 1 : k + 1]), [crossing], [stop, go])
        return mean(self.sd[k - 1])

    def risk(self, values: Any) -> Long:
        return self.scale * values.at(mp.zero)
