"""Someone's own version of a formula: reading it, and saying how it differs."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations

import sympy as sp
from attrs import frozen

from oabench_derivations.proof import counterexample, same
from oabench_derivations.simplest import simplest
from oabench_derivations.special import stdtr

MOST_CHARACTERS = 2_000
MOST_EXPONENT = 1_000  # of a power that is a number
FUNCTIONS = "sqrt exp log gamma loggamma erf erfc sinh cosh tanh asinh Abs Max Min pi E"
KNOWN = {name: getattr(sp, name) for name in FUNCTIONS.split()} | {"ln": sp.log, "stdtr": stdtr}
KNOWN |= {name.lower(): KNOWN[name] for name in ("Abs", "Max", "Min")}


class Unreadable(ValueError):
    pass


@frozen
class Difference:
    """How a variant compares with a derived formula. It is true if they are equal.

    `equal` is None if sympy found neither a proof nor a counterexample, and `text` says it all in words.
    Where they differ, `ratio` is the variant over the formula, and `point` has values that show it.

    >>> oa.formulas.derive("delta").check("(epsilon*x - t*y)**2 / (t*(t + epsilon))").ratio
    epsilon
    """

    equal: bool | None
    text: str
    ratio: sp.Expr | None = None
    point: Mapping[sp.Symbol, sp.Expr] | None = None

    def __bool__(self) -> bool:
        return bool(self.equal)

    def __str__(self) -> str:
        return self.text


def read(variant: object, names: Mapping[str, sp.Expr]) -> sp.Expr:
    """Symbols are matched by name, and a decimal is the fraction that it stands for."""
    if isinstance(variant, str):
        if len(variant) > MOST_CHARACTERS:
            raise Unreadable(f"A formula may have {MOST_CHARACTERS:,} characters at most.")
        try:
            variant = _evaluated(ast.parse(variant.strip().replace("^", "**"), mode="eval").body)
        except (SyntaxError, TypeError, RecursionError):
            raise Unreadable("The formula cannot be read. Write it as in Python: 2*sqrt(S)/k**2.") from None
    if not isinstance(variant, sp.Expr | int | float):
        raise Unreadable("The formula must be a sympy expression, or text such as '2*sqrt(S)/k**2'.")
    formula = sp.sympify(variant)
    if unknown := sorted({symbol.name for symbol in formula.free_symbols} - names.keys()):
        raise Unreadable(f"Unknown symbol {unknown[0]!r}. Choose from: {', '.join(names)}.")
    if formula.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise Unreadable("The formula is not finite. It may divide by 0.")
    decimals = {number: sp.Rational(str(number)) for number in formula.atoms(sp.Float)}
    return formula.xreplace(decimals | {symbol: names[symbol.name] for symbol in formula.free_symbols})


def _evaluated(node: ast.expr) -> sp.Expr:
    """Arithmetic and the known functions alone: text is never run as code."""
    match node:
        case ast.Constant(int(value) | float(value)):
            return sp.Rational(str(value))
        case ast.Name(name):
            return KNOWN[name] if name in ("pi", "E") else sp.Symbol(name)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _evaluated(operand) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _evaluated(left) + _evaluated(right) * (-1 if isinstance(sign, ast.Sub) else 1)
        case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
            return _evaluated(left) * _evaluated(right) ** (-1 if isinstance(sign, ast.Div) else 1)
        case ast.BinOp(left, ast.Pow(), right):
            exponent = _evaluated(right)
            if exponent.is_Rational and abs(exponent) > MOST_EXPONENT:
                raise Unreadable(f"A number in an exponent may be {MOST_EXPONENT:,} at most.")
            return _evaluated(left) ** exponent
        case ast.Call(ast.Name(name), arguments, []):
            if name not in KNOWN:
                raise Unreadable(f"Unknown function {name!r}. Choose from: {', '.join(KNOWN)}.")
            return KNOWN[name](*map(_evaluated, arguments))
    raise SyntaxError


def difference(right: sp.Expr, variant: sp.Expr, related: Mapping[sp.Expr, sp.Expr]) -> Difference:
    """`related` writes some symbols in terms of the others."""
    plain, own = right.xreplace(related), variant.xreplace(related)
    point = counterexample(own - plain)
    if point is None:
        if same(own, plain):
            return Difference(True, "It equals the derived formula for all values of the symbols.")
        return Difference(
            None, "sympy found no proof that it equals the derived formula, nor a counterexample."
        )
    ratio = min(simplest(variant / right), simplest(own / plain), key=sp.count_ops)
    gap = simplest(variant - right)
    shorter = f"times {ratio}" if sp.count_ops(ratio) <= sp.count_ops(gap) else f"plus {gap}"
    point = dict.fromkeys(own.free_symbols | plain.free_symbols, sp.S(2)) | point
    where = ", ".join(f"{symbol} = {point[symbol]}" for symbol in sorted(point, key=str))
    values = [formula.xreplace(point).evalf(10) for formula in (own, plain)]
    at = {symbol: symbol.xreplace(related).xreplace(point) for symbol in right.free_symbols}
    slips = (
        words
        for words, slip in _slips(sorted(at, key=str))
        if right.xreplace(at | {old: new.xreplace(at) for old, new in slip.items()}).evalf(10) == values[0]
        and same(right.xreplace(slip).xreplace(related), own)
    )
    sentences = [
        f"It is the derived formula {next(slips, shorter)}.",
        f"At {where} it is {values[0]}, not {values[1]}." if where else "",
    ]
    return Difference(False, " ".join(sentences).strip(), ratio, point)


def _slips(symbols: Sequence[sp.Symbol]) -> Iterator[tuple[str, dict[sp.Symbol, sp.Expr]]]:
    """The ways to mistake one symbol throughout."""
    moves = [(old, new) for old in symbols for new in (old + 1, old - 1, -old)]
    for old, new in (*moves, *permutations(symbols, 2)):
        yield f"with {new} in place of {old}", {old: new}
    for one, other in combinations(symbols, 2):
        yield f"with {one} and {other} exchanged", {one: other, other: one}
