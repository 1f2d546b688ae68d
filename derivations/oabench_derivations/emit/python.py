"""Kernels as Python functions: on NumPy arrays, and on mpmath's numbers."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from sympy import Rational

from oabench_derivations.emit.printer import ELEMENTARY, Printer
from oabench_derivations.kernel import Kernel

NUMPY_LACKS = {
    "_half_rise": '''\
def _half_rise(a: Array) -> Array:
    """Γ(a + ½)/Γ(a), by Stirling's series at a + 16. SciPy's `poch` loses five digits near a = 10,000."""
    steps, far = np.add.outer(a, np.arange(16.0)), a + 16
    series = np.polyval([691 / 180224, -31 / 18432, 17 / 14336, -1 / 640, 1 / 192, -1 / 8], far**-2.0)
    return np.sqrt(far) * np.exp(series / far) * np.prod(steps / (steps + 0.5), axis=-1)''',
}
MPMATH_LACKS = {
    "_half_rise": """\
def _half_rise(a: Any) -> Any:
    return mp.rf(a, mp.mpf(1) / 2)""",
    "_stdtr": """\
def _stdtr(dof: Any, z: Any) -> Any:
    tail = mp.betainc(dof / 2, mp.mpf(1) / 2, 0, dof / (dof + z**2), regularized=True) / 2
    return tail if z < 0 else 1 - tail""",
}


class Python(Printer):
    annotation: ClassVar[str]

    def function(self, kernel: Kernel) -> str:
        arguments = ", ".join(f"{argument}: {self.annotation}" for argument in kernel.arguments)
        head = f"def {kernel.name}({arguments}) -> {self.annotation}:"
        return "\n    ".join([head, f'"""{kernel.summary}"""', *self.body(kernel)])

    def body(self, kernel: Kernel) -> Iterator[str]:
        for name, step in kernel.steps.items():
            yield f"{name} = {self.formula(step)}"
        yield f"return {self.formula(kernel.result)}"


class NumPy(Python):
    """Every function is a ufunc, so arguments broadcast."""

    annotation = "Array"
    names: ClassVar[Mapping[str, str]] = {
        **{name: f"np.{name}" for name in (*ELEMENTARY, "pi")},
        "half_rise": "_half_rise",
        "stdtr": "special.stdtr",
        "erfc": "special.erfc",
        "loggamma": "special.gammaln",
        "Max": "np.maximum",
        "Min": "np.minimum",
    }

    def preamble(self) -> str:
        scipy = "\nfrom scipy import special" * any(name.startswith("special.") for name in self.used)
        imports = f"import numpy as np{scipy}\n\nfrom oabench_backends.numerics.types import Array"
        return "\n\n\n".join(
            [imports, *(source for name, source in NUMPY_LACKS.items() if name in self.used)]
        )


class Mpmath(Python):
    """Arguments and fractions become mpmath's numbers before any arithmetic, so no step is in doubles."""

    annotation = "Any"
    names: ClassVar[Mapping[str, str]] = {
        **{name: f"mp.{name}" for name in (*ELEMENTARY, "pi", "erfc", "loggamma")},
        "half_rise": "_half_rise",
        "stdtr": "_stdtr",
        "Max": "max",
        "Min": "min",
    }

    def preamble(self) -> str:
        helpers = [source for name, source in MPMATH_LACKS.items() if name in self.used]
        imports = "from typing import Any\n\nfrom oabench_backends.mpmath.context import mp"
        return "\n\n\n".join([imports, *helpers])

    def body(self, kernel: Kernel) -> Iterator[str]:
        names = ", ".join(map(str, kernel.arguments))
        yield f"{names} = map(mp.convert, ({names}))" if "," in names else f"{names} = mp.convert({names})"
        yield from super().body(kernel)

    def _print_Rational(self, expr: Rational) -> str:
        return f"mp.mpf({expr.p}) / {expr.q}"
