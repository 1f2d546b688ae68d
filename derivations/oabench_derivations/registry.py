"""Every check that `oabench verify` runs, and every file that is emitted. A new model is listed in both."""

from oabench_derivations.check import Check
from oabench_derivations.emit import Emitted
from oabench_derivations.emit.cuda import Cuda
from oabench_derivations.emit.python import Mpmath, NumPy
from oabench_derivations.models import (
    bandits,
    border,
    conjugate,
    counts,
    evidence,
    factored,
    losses,
    reduced,
    two_arms,
    unequal,
)
from oabench_derivations.paper import invariant, usual

CHECKS: tuple[Check, ...] = (
    *usual.CHECKS,
    *invariant.CHECKS,
    *unequal.CHECKS,
    *factored.CHECKS,
    *reduced.CHECKS,
    *losses.CHECKS,
    *conjugate.CHECKS,
    *border.CHECKS,
    *counts.CHECKS,
    *evidence.CHECKS,
    *two_arms.CHECKS,
    *bandits.CHECKS,
)

KERNELS = (
    *unequal.KERNELS,
    *factored.KERNELS,
    *reduced.KERNELS,
    *losses.KERNELS,
    *conjugate.KERNELS,
    *border.KERNELS,
    *two_arms.KERNELS,
    *counts.KERNELS,
)
SPECIAL_KERNELS = (
    *unequal.SPECIAL_KERNELS,
    *reduced.SPECIAL_KERNELS,
    *two_arms.SPECIAL_KERNELS,
    *evidence.SPECIAL_KERNELS,
)

FILES = (
    Emitted("host/kernels.py", NumPy, KERNELS),
    Emitted("host/special_kernels.py", NumPy, SPECIAL_KERNELS),
    Emitted("cupy/kernels.cu", Cuda, KERNELS),
    Emitted("mpmath/kernels.py", Mpmath, KERNELS),
    Emitted("mpmath/special_kernels.py", Mpmath, SPECIAL_KERNELS),
    Emitted("host/bandit_kernels.py", NumPy, bandits.KERNELS),
)
