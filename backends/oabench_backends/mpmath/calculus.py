"""Integrals and roots at mpmath's working precision. Tolerances are absolute."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from math import ceil, sqrt
from typing import Any, TypeAlias

from oabench_backends.mpmath.context import mp

Long: TypeAlias = Any  # an mpf
Map: TypeAlias = Callable[[Long], Long]
DIGITS_PER_BIT = 0.30103


def digits_of(tolerance: Long) -> float:
    return max(-DIGITS_PER_BIT * int(mp.mag(tolerance)), 0)


def tail_of(tolerance: Long) -> Long:
    """The standard deviations beyond which a Gaussian has less mass than the tolerance."""
    return mp.sqrt(-2 * mp.log(tolerance))


def split(low: Long, high: Long, breaks: Iterable[Long]) -> list[Long]:
    """The ends, and between them the breaks that fall inside."""
    return [low, *sorted({edge for edge in breaks if low < edge < high}), high]


def scan(edges: Sequence[Long], count: int) -> list[Long]:
    """The edges, with each gap divided into `count`."""
    return [*(a + (b - a) * i / count for a, b in pairwise(edges) for i in range(count)), edges[-1]]


def ladder(centre: Long, step: Long, low: Long, high: Long) -> list[Long]:
    """Edges from `low` to `high` whose distances from the centre triple."""
    rungs = [centre]
    while centre - step > low or centre + step < high:
        rungs += [centre - step, centre + step]
        step *= 3
    return split(low, high, rungs)


def _legendre(count: int, x: int, bits: int) -> list[int]:
    """The polynomials up to degree `count`, in fixed point."""
    values = [1 << bits, x]
    for n in range(2, count + 1):
        values.append((((2 * n - 1) * x * values[-1] >> bits) - (n - 1) * values[-2]) // n)
    return values


@lru_cache(maxsize=256)
def _gauss(count: int, context: Any) -> tuple[list[Long], list[list[Long]]]:
    """Gauss–Legendre nodes on [0, 1], and the weights that give the mean, two Legendre coefficients of middle
    degree and the last two. `mp.gauss_quadrature` would take longer than the integrals."""
    nodes, columns, bits = [], [], context.prec
    degrees = (0, count // 2 - 2, count // 2 - 1, count - 2, count - 1)
    for index in range(count):
        x = mp.cospi((index + 0.75) / (count + 0.5))
        for _ in range(bits.bit_length()):  # Newton's method doubles the correct bits
            fixed = _legendre(count, x.to_fixed(bits), bits)
            *values, top = (mp.mpf((fixed[n], -bits)) for n in (*degrees, count))
            slope = count * (values[-1] - x * top) / (1 - x * x)
            x -= top / slope
        nodes.append((x + 1) / 2)
        columns.append(
            [(2 * n + 1) * p / ((1 - x * x) * slope**2) for n, p in zip(degrees, values, strict=True)]
        )
    return nodes, [list(row) for row in zip(*columns, strict=True)]


@lru_cache(maxsize=1024)
def _rule(count: int, left: bool, right: bool, context: Any) -> tuple[list[Long], list[list[Long]]]:
    """The same, in a variable whose square is the distance from each singular end."""
    nodes, rows = _gauss(count, context)
    if left and right:
        places = [t * t * (3 - 2 * t) for t in nodes]
        slopes = [6 * t * (1 - t) for t in nodes]
    elif left or right:
        places = [t * t if left else 1 - t * t for t in nodes]
        slopes = [2 * t for t in nodes]
    else:
        return nodes, rows
    return places, [[w * slope for w, slope in zip(row, slopes, strict=True)] for row in rows]


def integrate(
    f: Map, edges: Sequence[Long], tolerance: Long, singular: Collection[Long] = (), span: Long = None
) -> Long:
    """∫f over the edges, to the tolerance on each piece. At a `singular` edge f may go like a square root.

    A piece much shorter than the `span`, by default the whole range, is first tried with fewer nodes.
    """
    most = 4 * ceil(0.33 * digits_of(tolerance) + 1.5)
    span = span or edges[-1] - edges[0]
    pieces = [
        (a, b, min(most, 4 * ceil(most * sqrt((b - a) / span) / 3 + 1))) for a, b in pairwise(edges) if a < b
    ]
    total = mp.zero
    while pieces:
        a, b, count = pieces.pop()
        places, rows = _rule(count, a in singular, b in singular, mp.context)
        width = b - a
        values = [f(a + width * place) for place in places]
        mean, *coefficients = (mp.fdot(row, values) for row in rows)
        middle, last = max(map(abs, coefficients[:2])), max(map(abs, coefficients[2:]))
        # Gauss's error is the coefficient of twice the last degree. Trust half of the decay that is to come.
        if width * (last * last / middle if last < middle else last) <= tolerance:
            total += width * mean
        elif count < most:
            pieces.append((a, b, most))
        else:
            pieces += [(a, a + width / 2, most), (a + width / 2, b, most)]
    return total


def roots(f: Map, grid: Sequence[Long], tolerance: Long) -> list[Long]:
    """One root of f for each change of its sign along the grid."""
    return [
        _root(f, a, b, at_a, at_b, tolerance)
        for (a, at_a), (b, at_b) in pairwise((x, f(x)) for x in grid)
        if (at_a < 0) != (at_b < 0)
    ]


def zero(f: Map, low: Long, high: Long, tolerance: Long) -> Long:
    """Where a rising f passes zero, or else the nearer end."""
    if (at_low := f(low)) >= 0:
        return low
    if (at_high := f(high)) <= 0:
        return high
    return _root(f, low, high, at_low, at_high, tolerance)


def _root(f: Map, a: Long, b: Long, at_a: Long, at_b: Long, tolerance: Long) -> Long:
    """Chandrupatla's method. Unlike `mp.findroot`, it ends on a jump or on noise, and keeps the precision."""
    share = at_a / (at_a - at_b)
    while at_a and at_b and abs(b - a) > 2 * tolerance:
        margin = tolerance / abs(b - a)
        x = a + min(max(share, margin), 1 - margin) * (b - a)
        if x in (a, b):
            break
        at_x = f(x)
        if (at_x < 0) != (at_a < 0):
            a, b, at_a, at_b = b, a, at_b, at_a
        old, at_old, a, at_a = a, at_a, x, at_x
        along, up = (a - b) / (old - b), (at_a - at_b) / (at_old - at_b)
        if up * up < along and (1 - up) ** 2 < 1 - along:
            inner = at_old / (at_b - at_a)
            outer = (old - a) / (b - a) * at_b / (at_old - at_a)
            share = at_a / (at_old - at_b) * (outer - inner)
        else:
            share = mp.mpf(0.5)
    return a if abs(at_a) < abs(at_b) else b
