"""Kernels as CUDA device functions of doubles. They include no header, since NVRTC has none."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from sympy import Expr, Integer, pi
from sympy.printing.precedence import PRECEDENCE

from oabench_derivations.emit.printer import ELEMENTARY, NOTICE, Printer
from oabench_derivations.kernel import Kernel


class Cuda(Printer):
    names: ClassVar[Mapping[str, str]] = {
        **{name: name for name in (*ELEMENTARY, "pow")},
        "Max": "fmax",
        "Min": "fmin",
        "pi": repr(float(pi)),
    }

    def module(self, kernels: Sequence[Kernel]) -> str:
        return "\n\n".join([f"// {NOTICE}", *map(self.function, kernels)]) + "\n"

    def function(self, kernel: Kernel) -> str:
        arguments = ", ".join(f"double {argument}" for argument in kernel.arguments)
        steps = [f"const double {name} = {self.formula(step)};" for name, step in kernel.steps.items()]
        head = f"// {kernel.summary}\n__device__ double {kernel.name}({arguments}) {{"
        return "\n    ".join([head, *steps, f"return {self.formula(kernel.result)};"]) + "\n}"

    def power(self, base: Expr, exponent: Expr) -> str:
        if exponent == 2:
            factor = self.parenthesize(base, PRECEDENCE["Mul"])
            return f"({factor} * {factor})"
        return self.call("pow", base, exponent)

    def _print_Integer(self, expr: Integer) -> str:
        # An integer literal would truncate a quotient, or overflow.
        return repr(float(expr))

    _print_Zero = _print_One = _print_NegativeOne = _print_Integer
