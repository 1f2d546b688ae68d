"""H in (17) and h in (24) as numbers, from the kernels that a backend runs."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oabench._arrays import broadcast
from oabench._checks import exact_number, whole
from oabench._errors import BackendError, InputError
from oabench._problem.problem import MOST_PACKETS
from oabench._problem.settings import Settings, Solver
from oabench._problem.units import Units
from oabench_backends import numpy
from oabench_backends.capabilities import Feature
from oabench_backends.contract import Backend


def H(
    X: ArrayLike,
    S: ArrayLike,
    k: ArrayLike,
    Y: ArrayLike,
    U: ArrayLike,
    *,
    M2: int,
    backend: str | Backend | None = None,
    digits: int | None = None,
) -> Any:
    """The kernel (17), in usual units. Arrays broadcast.

    After `k` batches of `M2` packets the total income is `X` and the squared deviations are `S`. The next
    batch brings `Y` and `U`. It does not depend on M1. It runs on the `backend`, or with `digits`
    on mpmath.

        >>> print(f"{H(1.0, 4.0, 2, -0.5, 3.0, M2=5):.6f}")
        0.000130
    """
    return _kernel({"X": X, "S": S, "k": k, "Y": Y, "U": U}, None, M2, backend, digits)


def h(
    x: ArrayLike,
    s: ArrayLike,
    t: ArrayLike,
    y: ArrayLike,
    u: ArrayLike,
    *,
    K: int,
    M2: int,
    backend: str | Backend | None = None,
    digits: int | None = None,
) -> Any:
    """The kernel (24): `H` in invariant units, once a share `t` = k/`K` of the batches is used.

    `x`, `s`, `y`, `u`, `M2`, `backend` and `digits` are as there.

    >>> print(h(0, 0, 0, 1, 2, K=12, M2=5, digits=20))
    0.3454941494713354792652
    """
    return _kernel(
        {"x": x, "s": s, "t": t, "y": y, "u": u}, whole("K", K, 1, MOST_PACKETS), M2, backend, digits
    )


def _kernel(
    named: dict[str, ArrayLike],
    batches: int | None,
    packets: int,
    backend: str | Backend | None,
    digits: int | None,
) -> Any:
    """H is h with time counted in packets."""
    packets = whole("M2", packets, 2, MOST_PACKETS)
    solver = Solver.of(Settings(backend=backend or ("mpmath" if digits else None), digits=digits), Units())
    solver.require(*[Feature.DIGITS] * bool(digits))
    chosen = solver.chosen if isinstance(solver.chosen, Backend) else numpy.backend()
    if chosen.kernel is None:
        raise BackendError(f"The backend {chosen.name!r} does not give its kernel. Choose 'numpy'.")
    states = np.array(broadcast(**named))
    _, s_name, time_name, _, u_name = named
    _, s, time, _, u = states
    k = time * (batches or 1)
    if (k < 0).any() or (abs(k - k.round()) > 1e-9 * k).any():
        raise InputError(
            f"{time_name} must be {'a multiple of 1/K' if batches else 'a whole number'}, from 0."
        )
    if ((k > 0) & ((s <= 0) | (u <= 0))).any():
        raise InputError(f"{s_name} and {u_name} are sums of squares, and must be above 0 after a batch.")
    if Feature.DIGITS in solver.method.offers:
        given = np.broadcast_arrays(*(np.asarray(values, dtype=object) for values in named.values()))
        states = np.vectorize(partial(exact_number, "A state"), otypes=[object])(np.stack(given))
    states[2] = k.round()
    share = Fraction(1, batches) if batches else Fraction(packets)
    return chosen.kernel(states.reshape(5, -1), share, packets, solver.digits).reshape(k.shape)[()]
