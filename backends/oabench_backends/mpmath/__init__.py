"""The backend for many digits. It shares formulas with the others, and no nodes."""

from oabench_backends.capabilities import OFFERS
from oabench_backends.contract import Backend, Quadrature


def backend() -> Backend:
    from oabench_backends.mpmath.kernel import kernel
    from oabench_backends.mpmath.precise import precise

    return Backend("mpmath", {"precise": Quadrature(precise, offers=OFFERS["precise"])}, kernel)
