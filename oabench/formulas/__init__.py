"""The derived formulas as sympy expressions, their symbols, and the kernels H and h as numbers.

    >>> from oabench import formulas
    >>> formulas.derive("Delta").expression.subs({formulas.X: 0, formulas.k: 1})
    Y**2/(2*M1*M2)

Usual units have X, S, Y, U, m, D and D_max, and invariant ones x, s, y, u, alpha and beta. After k of K
batches of M2 packets of M1 items, t = k/K of them are used, and epsilon = 1/K.
"""

from oabench.formulas._formula import Formula, derive, names
from oabench.formulas._kernel import H, h
from oabench_derivations.symbols import (
    M1,
    M2,
    D,
    D_max,
    K,
    S,
    U,
    X,
    Y,
    alpha,
    beta,
    epsilon,
    k,
    m,
    s,
    t,
    u,
    x,
    y,
)
from oabench_derivations.variant import Difference

__all__ = ["Difference", "Formula", "H", "derive", "h", "names"]
__all__ += ["M1", "M2", "D", "D_max", "K", "S", "U", "X", "Y", "k", "m"]
__all__ += ["alpha", "beta", "epsilon", "s", "t", "u", "x", "y"]
