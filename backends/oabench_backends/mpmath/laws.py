"""The distributions of one batch, normalised and tabulated from the emitted log densities."""

from collections.abc import Iterable
from math import ceil

from oabench_backends.mpmath import kernels
from oabench_backends.mpmath.calculus import Long, Map, digits_of, integrate, ladder, split, zero
from oabench_backends.mpmath.context import mp
from oabench_backends.mpmath.tables import Table

SPARE = 1000  # a law's errors recur in every integral, so it is this much better than they are


class Law:
    """A distribution with one peak, of about this `width` near `centre`. `low` and `high` cut its tails."""

    def __init__(self, log_density: Map, centre: Long, width: Long, tolerance: Long, positive: bool) -> None:
        self.tolerance = tolerance
        peak = log_density(centre)

        def end(side: int) -> Long:
            def deficit(distance: Long) -> Long:
                return mp.log(tolerance / 10) + peak - log_density(centre + side * distance)

            far = width
            while not (positive and centre + side * far <= 0):
                if deficit(far) > 0:
                    return centre + side * zero(deficit, mp.zero, far, width / 100)
                far *= 2
            return mp.zero

        def shape(x: Long) -> Long:
            # The log density is undefined at 0, though the density has a limit there.
            return mp.exp(log_density(x or width * mp.eps) - peak) / width

        self.low, self.high = end(-1), end(1)
        self.edges = ladder(centre, 16 * width, self.low, self.high)
        panels = ladder(centre, 2 * width, self.low, self.high)
        # Many short series are quicker to read than a few long ones.
        raw = Table.of(shape, panels, tolerance / SPARE / width, width, ceil(0.6 * digits_of(tolerance)) + 6)
        self.density = raw.times(1 / raw.integral()(self.high))
        self._below = self.density.integral()

    def expect(self, f: Map, breaks: Iterable[Long] = ()) -> Long:
        """The mean of f, which is smooth between the breaks."""
        edges = split(self.low, self.high, [*self.edges, *breaks])
        return integrate(lambda x: f(x) * self.density(x), edges, self.tolerance)

    def below(self, x: Long) -> Long:
        return mp.zero if x <= self.low else mp.one if x >= self.high else self._below(x)


class Nothing(Law):
    """All of the mass at 0."""

    def __init__(self) -> None:
        self.low = self.high = mp.zero

    def below(self, x: Long) -> Long:
        return mp.one if x > 0 else mp.zero


def normal(tolerance: Long) -> Law:
    return Law(lambda z: kernels.log_normal_step(z, 1, 1), mp.zero, mp.one, tolerance, positive=False)


def chi(dof: int, tolerance: Long) -> Law:
    if not dof:
        return Nothing()
    return Law(lambda v: kernels.log_root_density(v, dof, 1), mp.sqrt(dof), mp.one, tolerance, positive=True)


def angle(dof: Long, extra: int, tolerance: Long) -> Law:
    """η > 0, where sinh²η = χ²(extra)/χ²(dof)."""
    centre = mp.asinh(mp.sqrt(extra / dof))
    width = 1 / mp.sqrt(dof + extra - 1) if extra > 1 else dof**-0.5
    return Law(
        lambda eta: kernels.log_angle_density(eta, dof, extra), centre, width, tolerance, positive=True
    )
