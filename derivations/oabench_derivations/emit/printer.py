"""What the languages share: arithmetic in the order written, and no function that is not listed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import ClassVar

from sympy import Add, Basic, Expr, Mul, Pow, Rational, S
from sympy.printing.codeprinter import CodePrinter
from sympy.printing.precedence import PRECEDENCE

from oabench_derivations.kernel import Kernel

ELEMENTARY = ("asinh", "cosh", "exp", "log", "log1p", "sinh", "sqrt", "tanh")
NOTICE = "Emitted by `python -m oabench_derivations`. Edit the derivations, never this file."
# `verify` compares the text, so a long line must stay whole.
AS_IT_IS = "# fmt: off\n# ruff: noqa: E501, RUF100"


class Printer(CodePrinter):
    """Spaces operators as `ruff format` would. Subclasses list their functions and lay out a module."""

    # sympy's name for a function or constant, and its spelling in the language.
    names: ClassVar[Mapping[str, str]]

    def __init__(self) -> None:
        super().__init__()
        self.used: set[str] = set()

    def function(self, kernel: Kernel) -> str:
        raise NotImplementedError

    def preamble(self) -> str:
        """The imports, given the spellings that were `used`."""
        raise NotImplementedError

    def module(self, kernels: Sequence[Kernel]) -> str:
        functions = [self.function(kernel) for kernel in kernels]
        return "\n\n\n".join([f'"""{NOTICE}"""\n\n{AS_IT_IS}\n\n{self.preamble()}', *functions]) + "\n"

    def formula(self, formula: Expr) -> str:
        return str(self._print(formula))

    def spell(self, name: str) -> str:
        if name not in self.names:
            raise NotImplementedError(f"{type(self).__name__} has no spelling for {name}: add one to `names`")
        self.used.add(self.names[name])
        return self.names[name]

    def call(self, name: str, *arguments: Expr) -> str:
        return f"{self.spell(name)}({', '.join(map(self.formula, arguments))})"

    def power(self, base: Expr, exponent: Expr) -> str:
        operands = [self.parenthesize(part, PRECEDENCE["Pow"]) for part in (base, exponent)]
        is_simple = all(part.isalnum() or part.replace(".", "").isidentifier() for part in operands)
        return ("**" if is_simple else " ** ").join(operands)

    def _print_Function(self, expr: Expr) -> str:
        return self.call(type(expr).__name__, *expr.args)

    _print_Min = _print_Max = _print_Function

    def _print_radical(self, expr: Expr) -> str:
        return self.call("sqrt", *expr.args)

    def _print_Pi(self, expr: Expr) -> str:
        return self.spell("pi")

    def _print_Float(self, expr: Expr) -> str:
        raise NotImplementedError(f"{expr} is rounded already: write it as a Rational")

    def _print_Rational(self, expr: Rational) -> str:
        return f"{self.formula(S(expr.p))} / {self.formula(S(expr.q))}"

    def _print_Add(self, expr: Add) -> str:
        # A leading minus would cost a pass over the array.
        first, *rest = sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        text = self.formula(first)
        for term in rest:
            sign, size = ("-", -term) if term.as_coeff_Mul()[0] < 0 else ("+", term)
            text += f" {sign} {self.parenthesize(size, PRECEDENCE['Add'])}"
        return text

    def _print_Mul(self, expr: Mul) -> str:
        coefficient, factors = expr.as_coeff_mul()
        sides: dict[bool, list[Basic]] = defaultdict(list)
        for above, number in ((True, abs(coefficient.p)), (False, coefficient.q)):
            if number != 1:
                sides[above].append(S(number))
        # Small factors come first, so that they are multiplied before they meet an array.
        for factor in sorted(factors, key=lambda factor: (factor.count_ops(), str(factor))):
            if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                sides[False].append(Pow(factor.base, -factor.exp, evaluate=factor.exp == -1))
            else:
                sides[True].append(factor)
        top, bottom = (
            " * ".join(self.parenthesize(factor, PRECEDENCE["Mul"]) for factor in sides[above])
            for above in (True, False)
        )
        if coefficient < 0 and top and sides[True][0].is_Pow and "**" in self.formula(sides[True][0]):
            leader = self.formula(sides[True][0])
            top = f"({leader}){top.removeprefix(leader)}"
        text = ("-" if coefficient < 0 else "") + (top or self.formula(S.One))
        if not bottom:
            return text
        return f"{text} / ({bottom})" if len(sides[False]) > 1 else f"{text} / {bottom}"

    def _print_Pow(self, expr: Pow) -> str:
        if expr.exp == S.Half:
            return self.call("sqrt", expr.base)
        if expr.exp.is_Rational and expr.exp < 0:
            return self._print_Mul(expr)
        return self.power(expr.base, expr.exp)
