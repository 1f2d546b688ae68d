"""Deciding whether two formulas are equal. Numbers may refute a claim; only algebra confirms one."""

from random import Random

import sympy as sp
from sympy.core.function import AppliedUndef

from oabench_derivations.special import defined


def same(left: object, right: object) -> bool:
    """Whether sympy proves two formulas, or two tuples of them, equal for all values of their symbols."""
    pairs = zip(sp.flatten([left]), sp.flatten([right]), strict=True)
    return all(_equal(defined(sp.sympify(a)), defined(sp.sympify(b))) for a, b in pairs)


def refuted(left: sp.Expr, right: sp.Expr) -> bool:
    """Whether two formulas differ at some point."""
    return counterexample(defined(sp.sympify(left - right))) is not None


def cancelled(product: sp.Expr) -> sp.Expr:
    """A product of powers in a normal form, which is 1 if all of it cancels."""
    gammas = {part: part.func(sp.expand(part.args[0])) for part in product.atoms(sp.gamma)}
    return sp.exp(_logarithm(product.xreplace(gammas)))


def _equal(left: sp.Expr, right: sp.Expr) -> bool:
    if left - right == 0:
        return True
    if counterexample(left - right) is not None:
        return False
    left, right = _in_fewer_functions(sp.Tuple(left, right))
    ratio = left / right
    return bool(_logarithm(ratio) == 0 or sp.simplify(left - right) == 0 or sp.simplify(ratio) == 1)


def counterexample(gap: sp.Expr) -> dict[sp.Symbol, sp.Expr] | None:
    """A point where `gap` is not 0, which spares a long search for a proof."""
    if gap.has(AppliedUndef, sp.Integral):
        return None
    draw = Random(0)
    for sign in (1, -1):
        point = {}
        for symbol in sorted(gap.free_symbols, key=str):
            size = draw.randint(2, 6) if symbol.is_integer else sp.Rational(draw.randint(200, 300), 97)
            point[symbol] = size if symbol.is_nonnegative else sign * size
        value = gap.subs(point).evalf(15)
        if value.is_comparable and abs(value) > 1e-60:
            return point
    return None


def _in_fewer_functions(formulas: sp.Tuple) -> sp.Tuple:
    power, base = sp.Wild("power"), sp.Wild("base")
    for function, meaning in (
        (sp.exp(power * sp.log(base)), base**power),
        (sp.loggamma, lambda z: sp.log(sp.gamma(z))),
        (sp.gamma, lambda z: sp.expand_func(sp.gamma(sp.expand(z)))),
        (sp.asinh, lambda z: sp.log(sp.factor(z + sp.sqrt(sp.factor(z**2 + 1))))),
        (sp.erfc, lambda z: 1 - sp.erf(z)),
        (sp.tanh, lambda z: sp.sinh(z) / sp.cosh(z)),
        (sp.cosh, lambda z: sp.sqrt(1 + sp.sinh(z) ** 2)),
        (sp.Max, lambda *sides: sp.Max(*sides).rewrite(sp.Abs)),
    ):
        formulas = formulas.replace(function, meaning)
    # Γ is positive wherever it is used, since every batch has more than one packet.
    return formulas.xreplace({part: sp.Dummy(positive=True) for part in formulas.atoms(sp.gamma)})


def _logarithm(ratio: sp.Expr) -> sp.Expr:
    """The log of a product of powers, in a normal form. `simplify` loses its way among symbolic exponents."""
    split = sp.expand_log(sp.log(ratio))
    return sp.cancel(
        sp.expand(split.replace(sp.log, lambda z: sp.expand_log(sp.log(sp.factor(z)), factor=True)))
    )
