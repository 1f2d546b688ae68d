"""A Gaussian walk that starts on its boundary, by Siegmund's correction to Brownian motion."""

import numpy as np

from oabench_backends.numerics.types import Floats

SIEGMUND = 0.583  # the mean overshoot, in standard deviations of a step


def chance_kept(z: Floats) -> Floats:
    """That it never falls below, if it rises by z/2 standard deviations a step."""
    result: Floats = np.sqrt(-np.expm1(-(z**2) / (2 + 2 * SIEGMUND * z)))
    return result
