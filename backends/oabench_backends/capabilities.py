"""What each built-in backend can do. Refusals, the manual's table and the tests' skips all read this."""

from enum import Enum


class Feature(Enum):
    ONE_ARM = "a known incumbent"
    CONTROL = "a concurrent control"
    TWO_ARMS = "two Gaussian arms"
    COUNTS = "counts against a known rate"
    TWO_COUNTS = "two Bernoulli arms"
    ATOMS = "priors of atoms"
    DENSITY = "densities"
    NORMAL = "normal priors"
    BETA = "beta priors"
    CONJUGATE = "conjugate priors"
    SCALE_FREE = "priors on the effect α/√β"
    INDEX = "Gaussian indices"
    RATE_INDEX = "Bernoulli indices"
    ONE_PACKET = "batches of one packet"
    FUNCTION = "the regret of a rule made from a function"
    FORWARD = "chances of stopping"
    MINIMAX = "minimax rules"
    DIGITS = "`digits` in place of a tolerance"


EVERYTHING = frozenset(Feature)
OFFERS = {
    "fast": EVERYTHING - {Feature.DIGITS},
    "paper": frozenset({Feature.ONE_ARM, Feature.ATOMS, Feature.DENSITY, Feature.FUNCTION, Feature.FORWARD}),
    "precise": EVERYTHING
    - {
        Feature.DENSITY,
        Feature.SCALE_FREE,
        Feature.INDEX,
        Feature.FUNCTION,
        Feature.FORWARD,
    },
}
QUADRATURES = {
    "numpy": ("fast", "paper"),
    "numba": ("fast", "paper"),
    "cupy": ("fast", "paper"),
    "mpmath": ("precise",),
}


def first_to_offer(feature: Feature) -> tuple[str, str]:
    """A backend, and its quadrature."""
    pairs = ((backend, name) for backend, names in QUADRATURES.items() for name in names)
    return next((backend, name) for backend, name in pairs if feature in OFFERS[name])
