"""Roots and maxima of many functions at once, each within its own bracket."""

from collections.abc import Callable

import numpy as np

from oabench_backends.numerics.types import Floats, Indices

MOST_STEPS = 100
SUMMIT_STEPS = 3


def bracketed_roots(
    function: Callable[[Indices, Floats], Floats],
    ends: tuple[Floats, Floats],
    values: tuple[Floats, Floats],
    tolerance: float,
) -> Floats:
    """Where `function(which, points)` changes sign, to `tolerance` times each bracket's width.

    Chandrupatla's method: inverse quadratic interpolation where it is safe, and bisection elsewhere.
    """
    (a, b), (fa, fb) = ends, values
    which = np.arange(len(a))
    roots = a.copy()
    allowed = max(tolerance, 1e-14) * np.abs(b - a)
    share = np.clip(fa / (fa - fb), 0.01, 0.99)
    for _ in range(MOST_STEPS):
        if not len(which):
            break
        x = a + share * (b - a)
        fx = function(which, x)
        same = (fx > 0) == (fa > 0)
        c, fc, b, fb = np.where(same, (a, fa, b, fb), (b, fb, a, fa))
        a, fa = x, fx
        with np.errstate(all="ignore"):  # values may repeat, or be infinite
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            fitted = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            share = np.where((phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi), fitted, 0.5)
        roots[which] = a + share * (b - a)
        going = np.abs(share * (b - a)) > allowed
        which, a, b, fa, fb, share, allowed = (part[going] for part in (which, a, b, fa, fb, share, allowed))
    return roots


def summits(function: Callable[[Floats], Floats], places: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The tops of peaks, by parabolas. Each column has three rising places, and is highest at the second."""
    columns = np.arange(places.shape[1])
    for _ in range(SUMMIT_STEPS):
        left, right = np.diff(places, axis=0)
        rise, fall = np.abs(np.diff(values, axis=0))
        top = places[1] + (rise * right**2 - fall * left**2) / (2 * (rise * right + fall * left) + 1e-300)
        places = np.vstack([places, top])
        values = np.vstack([values, function(top)])
        order = places.argsort(axis=0)
        best = values[order[1:3], columns].argmax(axis=0)
        kept = order[best + np.arange(3)[:, None], columns]
        places, values = places[kept, columns], values[kept, columns]
    return places[1], values[1]
