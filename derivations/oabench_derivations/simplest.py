"""A short way to write a formula. `simplify` is slow among symbolic exponents, and leaves them long."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import sympy as sp


def simplest(formula: sp.Expr) -> sp.Expr:
    """The shortest of the formula itself and its forms as a product of powers with distinct bases."""
    starts = dict.fromkeys(formula.replace(sp.Max, partial(_positive_part, sign)) for sign in (0, 1, -1))
    tidyings = _as_it_is, sp.factor_terms, _factored
    return _shortest(formula, *(_product(start, tidy) for start in starts for tidy in tidyings))


def _positive_part(sign: int, *sides: sp.Expr) -> sp.Expr:
    """Without its positive factors. With a `sign`, z⁺ and z⁻ are both written in terms of (sign·z)⁺."""
    if len(sides) != 2 or sides[0] != 0:
        return sp.Max(*sides)
    size = sp.Mul(*(part for part in sp.Mul.make_args(sides[1]) if part.is_positive))
    z = sides[1] / size
    return size * (z + sp.Max(0, -z) if (sign * z).could_extract_minus_sign() else sp.Max(0, z))


def _shortest(*forms: sp.Expr) -> sp.Expr:
    return min(forms, key=lambda form: (sp.count_ops(form), len(str(form))))


def _as_it_is(base: sp.Expr) -> sp.Expr:
    return base


def _factored(base: sp.Expr) -> sp.Expr:
    opaque = {part: sp.Dummy() for part in base.atoms(sp.Max, sp.Min, sp.Function)}
    plain = base.xreplace(opaque)
    restored = {dummy: part for part, dummy in opaque.items()}
    return sp.factor(plain).xreplace(restored) if plain.is_rational_function() else base


def _product(formula: sp.Expr, tidy: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(int)
    for base, exponent in _powers(formula, sp.S.One, tidy):
        exponents[base] += exponent
    return sp.Mul(
        *(base ** _shortest(power, _factored(power), power.expand()) for base, power in exponents.items())
    )


def _powers(
    formula: sp.Expr, exponent: sp.Expr, tidy: Callable[[sp.Expr], sp.Expr]
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Bases and exponents. A power is split only where that holds for all values of the symbols."""
    positive = formula.is_positive
    if isinstance(formula, sp.gamma):
        formula = sp.gamma(formula.args[0].expand())
    formula = tidy(formula) if formula.is_Add else formula
    base, inner = formula.as_base_exp()
    signs_known = positive and sum(not part.is_positive for part in sp.Mul.make_args(formula)) <= 1
    if formula.is_Mul and (exponent.is_integer or signs_known):
        for part in formula.args:
            yield from _powers(part, exponent, tidy)
    elif formula.is_Rational and positive:
        yield from (
            (sp.S(prime), exponent * count) for prime, count in sp.factorrat(formula, limit=1000).items()
        )
    elif (
        formula.is_Add
        and formula.could_extract_minus_sign()
        and (exponent.is_even or (exponent.is_integer and tidy is _factored))
    ):
        yield from ((sp.S.NegativeOne, exponent), (-formula, exponent))
    elif inner != 1 and (exponent.is_integer or base.is_positive):
        yield from _powers(base, exponent * inner, tidy)
    else:
        yield formula, exponent
