"""One variance: rₖ(x) = min(stopₖ(x), batchₖ(x) + E rₖ₊₁(x + a Gaussian step)), where x is the total income.

Each side of the threshold is a table of Chebyshev series, and each mean an adaptive Gauss rule.
"""

from itertools import accumulate

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary, Level
from oabench_backends.mpmath import kernels, laws
from oabench_backends.mpmath.calculus import Long, ladder
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.space import Lazy, Space, atoms_of, break_even, count_atoms, long
from oabench_backends.mpmath.tables import Table


class Line(Space):
    """Values are weighted by the likelihood against one drift, chosen so that none exceeds 1: zero for the
    Bayes risk, and the point's own α for a regret. The state is x less that drift."""

    description = "with one variance"

    @staticmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        return stages * (0.1 + (digits / 27) ** 3 + count_atoms(job) * digits / 1e4)

    def __init__(self, job: Job, tolerance: Long) -> None:
        super().__init__(job, tolerance)
        self.atoms = atoms_of(job)
        self.beta = self.atoms[0].beta
        self.drift = mp.zero if self.bayes else self.atoms[0].alpha
        self.normal = laws.normal(tolerance)
        self.sd = [mp.sqrt(share * self.beta) for share in self.share]
        # Each table holds all that the one before it can ask for.
        self.reach = list(accumulate((self.normal.high * sd for sd in self.sd), initial=mp.zero))

    def _likelihoods(self, k: int, x: Long) -> list[Long]:
        return [
            atom.mass * mp.exp(kernels.log_tilt(x, self.elapsed[k], atom.alpha - self.drift, self.beta))
            for atom in self.atoms
        ]

    def losses(self, k: int) -> tuple[Lazy, Lazy]:
        missed = [self.remaining[k] * (atom.alpha > 0) for atom in self.atoms]
        paid = [self.share[k] * (atom.alpha < 0) for atom in self.atoms]
        return (
            Lazy(lambda x: mp.fdot(missed, self._likelihoods(k, x))),
            Lazy(lambda x: mp.fdot(paid, self._likelihoods(k, x))),
        )

    def crossing(self, k: int, stop: Lazy, go: Lazy) -> Long:
        def saving(x: Long) -> Long:
            return stop.at(x) - go.at(x) if abs(x) < self.reach[k] else x

        return break_even(
            self.atoms,
            lambda x: self._likelihoods(k, x),
            saving if k < len(self.share) - 1 else None,
            self.share[k] / self.remaining[k],
            self.tolerance * self.sd[k],
        )

    def given(self, k: int, boundary: Boundary) -> Long:
        assert isinstance(boundary, Level)
        return long(boundary.x) - self.drift * self.elapsed[k]

    def boundary(self, k: int, crossing: Long) -> Level:
        return Level(float(crossing))

    def pull(self, k: int, crossing: Long, stop: Lazy, go: Lazy) -> Lazy:
        reach, sd = self.reach[k], self.sd[k - 1]
        threshold = min(max(crossing, -reach), reach)
        edges = ladder(threshold, 0.75 * self.normal.high * self.sd[k], -reach, reach)
        # A regret jumps at the threshold, so each side has a table of its own.
        below = Table.of(stop.at, [edge for edge in edges if edge <= threshold], self.tolerance, sd)
        above = Table.of(go.at, [edge for edge in edges if edge >= threshold], self.tolerance, sd)

        def mean(x: Long) -> Long:
            def value(z: Long) -> Long:
                after = x + sd * z
                return below(after) if after < threshold else above(after)

            return self.normal.expect(value, [(edge - x) / sd for edge in below.edges + above.edges])

        return Lazy(mean)

    def risk(self, values: Lazy) -> Long:
        return self.scale * values.at(mp.zero)
