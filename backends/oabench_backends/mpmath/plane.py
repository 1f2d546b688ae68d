"""Several variances, or a rule that looks at q: the full state (x, q), for up to three batches."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from math import inf
from typing import Self

from attrs import frozen

from oabench_backends.contract import Job
from oabench_backends.model.boundaries import Boundary, Curve, Threshold
from oabench_backends.mpmath import borders, kernels, laws
from oabench_backends.mpmath.batches import Approach, Batch, Opening
from oabench_backends.mpmath.borders import Border
from oabench_backends.mpmath.calculus import Long
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.space import Space, atoms_of, break_even, count_atoms
from oabench_backends.mpmath.tables import Table
from oabench_backends.progress import tracked


@frozen
class Loss:
    """Under one atom, per |α|: a constant, and `extra` more if the rule stops after the next batch."""

    constant: Long
    extra: Long = 0
    onward: Callable[[Long], Approach] | None = None  # by q

    def at(self, x: Long, q: Long, tolerance: Long) -> Long:
        if self.onward is None or tolerance >= 1:
            return self.constant
        return self.constant + self.extra * self.onward(q).stops(x, tolerance)


@frozen
class Losses:
    """One for each atom. Only the second term of a sum looks ahead."""

    each: list[Loss]

    def __add__(self, future: Self) -> "Losses":
        pairs = zip(self.each, future.each, strict=True)
        return Losses([Loss(a.constant + b.constant, b.extra, b.onward) for a, b in pairs])


class Plane(Space):
    description = "on the full state (x, s)"

    @staticmethod
    def seconds(job: Job, stages: int, digits: float) -> float:
        if stages > 3:
            return inf
        return count_atoms(job) * (18 * (digits / 13) ** 3 if stages == 3 else (digits / 60) ** 2)

    def __init__(self, job: Job, tolerance: Long) -> None:
        super().__init__(job, tolerance)
        self.atoms = atoms_of(job)
        normal = laws.normal(tolerance)
        chi = cache(lambda packets: laws.chi(packets - 1, tolerance))
        self.batches = [
            [Batch(atom, share, packets, normal, chi(packets)) for atom in self.atoms]
            for share, packets in zip(self.share[:-1], self.packets, strict=False)
        ]

    def _range(self, k: int) -> tuple[Long, Long]:
        """Of √q at stage k."""
        low = high = mp.zero
        for batches in self.batches[:k]:
            low = min(batch.root(low**2, batch.radii(self.tolerance)[0]) for batch in batches)
            high = max(batch.root(high**2, batch.radii(self.tolerance)[1]) for batch in batches)
        return low, high

    def _unit(self, k: int) -> Long:
        """The least distance in x that changes a likelihood much."""
        return min(batch.sd / max(1, abs(batch.drift)) for batch in self.batches[k - 1])

    def losses(self, k: int) -> tuple[Losses, Losses]:
        return (
            Losses([Loss(kernels.stop_loss(mp.sign(atom.alpha), self.remaining[k])) for atom in self.atoms]),
            Losses([Loss(kernels.batch_loss(mp.sign(atom.alpha), self.share[k])) for atom in self.atoms]),
        )

    def _threshold_tolerance(self, k: int) -> Long:
        # The risk is stationary in the threshold, so a costly one is found to half of the digits.
        return self.tolerance if k == len(self.batches) else mp.sqrt(self.tolerance) / 10

    def crossing(self, k: int, stop: Losses, go: Losses) -> Border:
        last = k == len(self.batches)
        unit = self._unit(k)
        stakes = self.share[k] / self.remaining[k]
        tolerance = self._threshold_tolerance(k)

        def threshold(r: Long) -> Long:
            q = r * r
            weights = [
                atom.mass * mp.exp(kernels.log_scale_ratio(q, self.used[k], atom.beta, self.atoms[0].beta))
                for atom in self.atoms
            ]

            def likelihoods(x: Long) -> list[Long]:
                return [
                    weight * mp.exp(kernels.log_tilt(x, self.elapsed[k], atom.alpha, atom.beta))
                    for weight, atom in zip(weights, self.atoms, strict=True)
                ]

            def saving(x: Long) -> Long:
                total = mp.fsum(posterior := likelihoods(x))
                fine = max(tolerance * stakes / 100, self.tolerance) * total
                return mp.fsum(
                    p / total * (stopping.constant - going.at(x, q, fine / p))
                    for p, stopping, going in zip(posterior, stop.each, go.each, strict=True)
                )

            return break_even(
                self.atoms, likelihoods, None if last else saving, stakes, tolerance * unit / 10
            )

        table = Table.of(threshold, mp.linspace(*self._range(k), 2 if last else 5), tolerance * unit, unit)
        return Border.of(table)

    def given(self, k: int, boundary: Boundary) -> Border:
        assert isinstance(boundary, Threshold)
        return borders.tabulate(boundary, *self._range(k), self.tolerance, self._unit(k))

    def boundary(self, k: int, crossing: Border) -> Curve:
        return crossing.stored(self._threshold_tolerance(k), self._unit(k))

    def pull(self, k: int, crossing: Border, stop: Losses, go: Losses) -> Losses:
        rows = list(zip(self.batches[k - 1], stop.each, go.each, strict=True))
        pieces = [
            (index, going.extra, piece)
            for index, (batch, _, going) in enumerate(rows)
            if going.onward
            for piece in Opening(batch, crossing, going.onward).pieces()
        ]
        later = [mp.zero] * len(rows)
        for index, extra, piece in tracked(pieces, "Integrals"):
            later[index] += extra * piece()
        return Losses(
            [
                Loss(going.constant + more, stopping.constant - going.constant, _onward(batch, crossing))
                for (batch, stopping, going), more in zip(rows, later, strict=True)
            ]
        )

    def risk(self, values: Losses) -> Long:
        losses = [loss.at(mp.zero, mp.zero, self.tolerance) for loss in values.each]
        return self.scale * mp.fdot([atom.mass for atom in self.atoms], losses)


def _onward(batch: Batch, border: Border) -> Callable[[Long], Approach]:
    return lru_cache(maxsize=1)(partial(Approach, batch, border))
