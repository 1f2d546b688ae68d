"""One batch under one atom, from a state (x, q) to a border.

In standard units the batch brings z ~ N(drift, 1) and v ~ χ(m − 1), and adds β·ρ² to q, where ρ² = z² + v².
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.borders import Border
from oabench_backends.mpmath.calculus import Long, integrate, roots, scan, split, tail_of
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.laws import Law
from oabench_backends.mpmath.space import Atom

PARTS = 4  # into which a range of ρ is divided at least
SCAN = 8  # points in each part at which to look for a change of sign or of pattern


class Batch:
    def __init__(self, atom: Atom, share: Long, packets: int, normal: Law, chi: Law) -> None:
        self.normal, self.chi, self.tolerance = normal, chi, normal.tolerance
        self.beta = atom.beta
        self.sigma = mp.sqrt(atom.beta)
        self.sd = mp.sqrt(atom.beta * share)
        self.drift = atom.alpha * share / self.sd
        self.square = kernels.square_step(atom.alpha * share, share) / atom.beta + packets  # Eρ²

    def radii(self, tolerance: Long) -> tuple[Long, Long]:
        """Bounds on ρ. As the length of a Gaussian vector, it has tails no heavier than one component's."""
        tail = tail_of(tolerance)
        return max(mp.sqrt(self.square - 1) - tail, mp.zero), mp.sqrt(self.square) + tail

    def root(self, q: Long, rho: Long) -> Long:
        """√q, after the batch."""
        return kernels.root_after(q, rho, self.sigma)

    def parts(self, q: Long, border: Border) -> list[Long]:
        """Edges in ρ, between which both the batch's density and the border are smooth."""
        low, high = self.radii(self.tolerance)
        breaks = [mp.sqrt(r * r - q) / self.sigma for r in border.x.edges if r * r > q]
        return split(low, high, [*breaks, *scan([low, high], PARTS)])


class Approach:
    """How a batch meets a border from the states with one q.

    The batches with v = 0 bound what can be reached. They end on the border if x is `_start(q, z)`, so the
    chance of stopping is smooth in x except at the `singularities`, where that function turns.
    """

    def __init__(self, batch: Batch, border: Border, q: Long) -> None:
        self.batch, self.border, self.q = batch, border, q
        self.branches: list[list[Long]] = []
        self.singularities: list[Long] = []
        if not batch.chi.low:  # otherwise v = 0 has no mass
            radii = scan(batch.parts(q, border), SCAN)
            for grid in radii, [-rho for rho in radii]:
                turns = roots(self._start_slope, grid, batch.tolerance)
                self.branches.append([grid[0], *turns, grid[-1]])
                self.singularities += map(self._start, turns)

    def _start(self, z: Long) -> Long:
        return self.border.x(self.batch.root(self.q, z)) - self.batch.sd * z

    def _start_slope(self, z: Long) -> Long:
        z = z or mp.eps
        r = self.batch.root(self.q, z)
        return self.border.slope(r) * self.batch.sigma**2 * z / r - self.batch.sd

    def _grazes(self, x: Long) -> list[Long]:
        """The r at which the border enters or leaves what can be reached from x."""
        return [
            self.batch.root(self.q, z)
            for branch in self.branches
            for z in roots(lambda z: self._start(z) - x, branch, self.batch.tolerance / 100)
        ]

    def stops(self, x: Long, tolerance: Long) -> Long:
        """The chance of ending below the border.

        By Green's theorem, it is P(Z < z) at the border's start plus ∫ P(V > v)·dP(Z < z) along the border.
        """
        batch, border, normal = self.batch, self.border, self.batch.normal
        tail = tail_of(tolerance)
        centre = x + batch.drift * batch.sd

        def score(r: Long) -> Long:
            return (border.x(r) - centre) / batch.sd

        def deviations(r: Long, score: Long) -> Long:
            return kernels.deviations_to(r, self.q, score + batch.drift, batch.beta)

        def element(r: Long) -> Long:
            squares = deviations(r, z := score(r))
            beyond = 1 - batch.chi.below(mp.sqrt(squares)) if squares > 0 else 1
            return kernels.border_element(beyond, normal.density(z), border.slope(r), batch.sd)

        low, high = (batch.root(self.q, rho) for rho in batch.radii(tolerance))
        monotone = split(low, high, border.turns)
        roughly = mp.sqrt(mp.eps) * high
        exits = roots(lambda r: score(r) - tail, monotone, roughly)
        exits += roots(lambda r: score(r) + tail, monotone, roughly)
        grazes = self._grazes(x)
        chance = normal.below(score(low))
        for a, b in pairwise(split(low, high, [*exits, *grazes])):
            z = score(middle := (a + b) / 2)
            if abs(z) >= tail:
                continue
            if self.branches and deviations(middle, z) < 0:
                chance += normal.below(score(b)) - normal.below(score(a))
            else:
                edges = split(a, b, border.x.edges)
                chance += integrate(element, edges, tolerance, grazes)
        return chance


class Opening:
    """The first batch, integrated over the states that go on: in ρ, and at each ρ in the angle of (v, z)."""

    def __init__(self, batch: Batch, border: Border, onward: Callable[[Long], Approach]) -> None:
        self.batch, self.border, self.onward = batch, border, onward

    def _arc(self, rho: Long) -> tuple[Long, Long, Long]:
        """The least and greatest z that have mass, and the border's z."""
        batch = self.batch
        widest = mp.sqrt(max(rho**2 - batch.chi.low**2, 0))
        low = max(-widest, batch.drift + batch.normal.low)
        high = min(widest, batch.drift + batch.normal.high)
        return low, high, self.border.x(batch.sigma * rho) / batch.sd

    def _pattern(self, rho: Long) -> tuple[bool, bool, int]:
        low, high, threshold = self._arc(rho)
        singularities = self.onward((self.batch.sigma * rho) ** 2).singularities
        return (
            threshold < low,
            threshold > high,
            sum(max(low, threshold) < singularity / self.batch.sd < high for singularity in singularities),
        )

    def _changes(self, a: Long, b: Long, at_a: object, at_b: object) -> list[Long]:
        if at_a == at_b:
            return []
        middle = (a + b) / 2
        if b - a < self.batch.tolerance:
            return [middle]
        between = self._pattern(middle)
        return self._changes(a, middle, at_a, between) + self._changes(middle, b, between, at_b)

    def pieces(self) -> list[Callable[[], Long]]:
        """Integrals that add up to the chance of going on now and stopping after the next batch."""
        edges = self.batch.parts(mp.zero, self.border)
        if not self.batch.chi.high:
            return self._along_z(edges) + self._along_z([-rho for rho in edges[::-1]])
        seen = [(rho, self._pattern(rho)) for rho in scan(edges, SCAN)]
        singular = [rho for (a, p), (b, q) in pairwise(seen) for rho in self._changes(a, b, p, q)]
        low, high = edges[0], edges[-1]
        over = partial(
            integrate, self._circle, tolerance=self.batch.tolerance, singular=singular, span=high - low
        )
        return [partial(over, ends) for ends in pairwise(split(low, high, edges + singular))]

    def _along_z(self, edges: list[Long]) -> list[Callable[[], Long]]:
        """The same for a batch of one packet, where v = 0."""
        batch = self.batch

        def margin(z: Long) -> Long:
            return batch.sd * z - self.border.x(batch.sigma * abs(z))

        def element(z: Long) -> Long:
            if not batch.normal.low < z - batch.drift < batch.normal.high:
                return mp.zero
            stops = self.onward((batch.sigma * z) ** 2).stops(batch.sd * z, batch.tolerance)
            return batch.normal.density(z - batch.drift) * stops

        cuts = split(edges[0], edges[-1], edges + roots(margin, scan(edges, SCAN), batch.tolerance))
        going_on = [(a, b) for a, b in pairwise(cuts) if margin((a + b) / 2) > 0]
        return [partial(integrate, element, ends, batch.tolerance) for ends in going_on]

    def _circle(self, rho: Long) -> Long:
        batch = self.batch
        low, high, threshold = self._arc(rho)
        if (low := max(low, threshold)) >= high:
            return mp.zero
        approach = self.onward((batch.sigma * rho) ** 2)

        def element(angle: Long) -> Long:
            v, z = (rho * part for part in mp.cos_sin(angle))
            normal = batch.normal.density(z - batch.drift)
            chi = batch.chi.density(v) if v < batch.chi.high else 0
            density = normal * chi
            if 10 * density <= batch.tolerance:
                return mp.zero
            # A rare state needs fewer digits.
            stops = approach.stops(batch.sd * z, batch.tolerance / min(10 * density, 1))
            return kernels.polar_density(rho, normal, chi) * stops

        singularities = [
            mp.asin(z / rho)
            for singularity in approach.singularities
            if low < (z := singularity / batch.sd) < high
        ]
        tails = [side * mp.acos(batch.chi.high / rho) for side in (-1, 1) if batch.chi.high < rho]
        first, last = (mp.asin(min(max(z / rho, -1), 1)) for z in (low, high))
        return integrate(element, split(first, last, singularities + tails), batch.tolerance, singularities)
