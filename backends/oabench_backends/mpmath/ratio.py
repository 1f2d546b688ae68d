"""A conjugate prior: rₖ(w) = min(0, E rₖ₊₁(w after a batch) − cₖ·w), by tables and adaptive Gauss rules.

The state w is the posterior mean over the root of the posterior sum of squares.
"""

from attrs import astuple

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Cone
from oabench_backends.model.priors import Conjugate
from oabench_backends.mpmath import kernels, laws, special_kernels
from oabench_backends.mpmath.calculus import Long, ladder, tail_of, zero
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.space import Lazy, Space, long
from oabench_backends.mpmath.tables import Table


class Ratio(Space):
    """Values are losses less that of stopping, per unit of E√β. Both are martingales, and the second takes
    one degree of freedom from the posterior.

    A batch moves w in two independent steps: its own deviations shrink w, and its mean then turns it.
    """

    description = "with a conjugate prior"

    @staticmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        return (stages > 2) * stages * (digits / 12) ** 3

    @staticmethod
    def scale_of(job: Job) -> Long:
        mean, *rest = _parameters(job)
        return 2 * special_kernels.conjugate_gain(mean, *rest) - mean

    def __init__(self, job: Job, tolerance: Long) -> None:
        super().__init__(job, tolerance)
        mean, kappa, shape, scale = self.prior = _parameters(job)
        self.offsets = (
            float(kernels.prior_income(mean, kappa)),
            float(kernels.prior_squares(mean, kappa, scale)),
        )
        self.stopping = special_kernels.conjugate_gain(mean, kappa, shape, scale)
        self.start = kernels.conjugate_ratio(mean, scale)
        self.kappa = [kernels.posterior_kappa(kappa, t) for t in self.elapsed]
        self.dof = [kernels.posterior_dof(shape, n) for n in self.used]
        self.weighted_dof = [kernels.weighted_dof(shape, n) for n in self.used]
        self.unit = self.scale / special_kernels.mean_root_variance(2 * scale, self.dof[0])
        self.step_sd = list(map(kernels.mean_step_sd, self.kappa, self.share))
        self.turns = [
            laws.angle(dof + m - 1, 1, tolerance)
            for dof, m in zip(self.weighted_dof, self.packets[:-1], strict=False)
        ]
        self.reach = [abs(self.start)]
        for step_sd, turn in zip(self.step_sd, self.turns, strict=False):
            last = self.reach[-1]
            self.reach.append(min(mp.hypot(last, step_sd), last + step_sd * mp.tanh(turn.high)))

    def losses(self, k: int) -> tuple[Lazy, Lazy]:
        mean = 1 / (self.unit * special_kernels.mean_root_variance(1, self.dof[k]))  # per unit of w
        rate = kernels.relative_loss(mean, self.share[k])
        return Lazy(lambda w: mp.zero), Lazy(lambda w: rate * w)

    def crossing(self, k: int, stop: Lazy, go: Lazy) -> Long:
        return zero(lambda w: -go.at(w), -self.reach[k], mp.zero, self.tolerance * self._sd(k))

    def boundary(self, k: int, crossing: Long) -> Cone:
        return Cone(float(kernels.cone_slope(crossing, self.kappa[k])), *self.offsets)

    def _sd(self, k: int) -> Long:
        """Roughly, of the step from stage k."""
        return self.step_sd[k] / mp.sqrt(self.dof[k] + self.packets[k])

    def pull(self, k: int, crossing: Long, stop: Lazy, go: Lazy) -> Lazy:
        if len(self.share) == 2:
            # The last batch gains (posterior mean)⁺, and that mean is itself normal-inverse-gamma.
            location, _, shape, scale = self.prior
            gain = special_kernels.conjugate_gain(location, self.step_sd[0] ** -2, shape, scale)
            return Lazy(lambda w: kernels.relative_loss(gain / self.scale, self.share[1]))
        threshold = crossing
        step_sd = self.step_sd[k - 1]
        turn = self.turns[k - 1]
        sd = self._sd(k - 1)
        rung = 0.75 * tail_of(self.tolerance)
        table = Table.of(
            go.at, ladder(threshold, rung * self._sd(k), threshold, self.reach[k]), self.tolerance, sd
        )

        def turned(w: Long) -> Long:
            def value(eta: Long) -> Long:
                ends = kernels.ratio_step(w, step_sd, eta), kernels.ratio_step(w, step_sd, -eta)
                return sum(table(end) for end in ends if end > threshold) / 2

            return turn.expect(value, [eta for edge in table.edges for eta in _angles(w, step_sd, edge)])

        if not (reach := self.reach[k - 1]) or self.packets[k - 1] == 1:
            return Lazy(turned)  # a mean of zero cannot shrink, and one packet has no deviations
        low, high = (-reach, reach) if k > 1 else sorted([self.start, mp.zero])
        between = Table.of(turned, ladder(threshold, rung * sd, low, high), self.tolerance, sd)
        shrink = laws.angle(self.weighted_dof[k - 1], self.packets[k - 1] - 1, self.tolerance)

        def mean(w: Long) -> Long:
            breaks = [mp.acosh(w / edge) for edge in between.edges if edge and w / edge > 1]
            return shrink.expect(lambda eta: between(w / mp.cosh(eta)), breaks)

        return Lazy(mean)

    def risk(self, values: Lazy) -> Long:
        return self.stopping + self.scale * values.at(self.start)


def _parameters(job: Job) -> list[Long]:
    assert isinstance(job.prior, Conjugate)
    return list(map(long, astuple(job.prior)))


def _angles(w: Long, step_sd: Long, target: Long) -> list[Long]:
    """The |η| at which `ratio_step` reaches the target: with sin φ = tanh η, it is a sinusoid in φ."""
    amplitude, phase = mp.hypot(w, step_sd), mp.atan2(step_sd, w)
    if abs(target) >= amplitude:
        return []
    angles = [phase + side * mp.acos(target / amplitude) for side in (-1, 1)]
    return [abs(mp.asinh(mp.tan(phi))) for phi in angles if mp.cos(phi) > 0]
