"""Formulas as text and as LaTeX, with exponents over one denominator, as the paper has them."""

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

SPELLING = {"D_max": r"\overline{D}", "epsilon": r"\varepsilon"}
GREEK = {"alpha", "beta", "delta", "eta", "kappa", "rho", "sigma"}


def _as_written(power: sp.Pow) -> sp.Pow:
    if (
        power.exp.is_even
        and power.base.is_Add
        and power.base.as_ordered_terms()[0].could_extract_minus_sign()
    ):
        return sp.Pow(-power.base, power.exp, evaluate=False)
    return sp.Pow(power.base, sp.factor(power.exp), evaluate=False) if power.exp.is_Add else power


class _Text(StrPrinter):
    def _print_Pow(self, power: sp.Pow, *options: Any) -> Any:
        return super()._print_Pow(_as_written(power), *options)

    def _print_gamma(self, call: sp.gamma) -> str:
        return f"gamma({self._print(sp.factor(call.args[0]))})"


class _Latex(LatexPrinter):
    def _print_Pow(self, power: sp.Pow) -> Any:
        return super()._print_Pow(_as_written(power))

    def _print_gamma(self, call: sp.gamma, exp: str | None = None) -> Any:
        return super()._print_gamma(sp.gamma(sp.factor(call.args[0]), evaluate=False), exp)

    def _print_Symbol(self, symbol: sp.Symbol) -> Any:
        if len(symbol.name) <= 2 or symbol.name in GREEK:
            return super()._print_Symbol(symbol)
        return SPELLING.get(symbol.name, r"\mathit{" + symbol.name.replace("_", r"\_") + "}")


def text(formula: sp.Expr) -> str:
    return str(_Text().doprint(formula))


def latex(formula: sp.Expr) -> str:
    return str(_Latex().doprint(formula))
