"""The expressions of a loop in CUDA C, with their types."""

import ast
import math
from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple

from oabench_backends.arrays.primitives import FLOAT, INT, Kind, global_value, is_kernel

OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.RShift: ">>", ast.LShift: "<<", ast.BitAnd: "&"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "&&", ast.Or: "||", ast.Not: "!", ast.USub: "-", ast.BitOr: "|"},
}


class Term(NamedTuple):
    """A number, or an array as a pointer with its `shape`."""

    text: str
    kind: Kind
    shape: tuple[str, ...] = ()

    @property
    def type(self) -> str:
        return ("Int" if self.kind.integer else "double") + "*" * bool(self.shape)


def variable(name: str, kind: Kind) -> Term:
    """The underscore keeps names apart from C's own."""
    return Term(f"{name}_", kind, tuple(f"{name}_{axis}_size" for axis in range(kind.axes)))


class Expressions:
    """`helper` translates a function that is called, and gives its name and the kind of its result."""

    def __init__(self, function: FunctionType, helper: Callable[[FunctionType], Term]) -> None:
        self.function, self.helper = function, helper
        self.names: dict[str, Term] = {}

    def refusal(self, node: ast.AST, why: str = "A loop cannot have") -> TypeError:
        return TypeError(f"{why} `{ast.unparse(node)}`, in {self.function.__name__}.")

    def term(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name() | ast.Attribute():
                return self._constant(node, global_value(self.function, node))
            case ast.Constant(value):
                return self._constant(node, value)
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(int(axis))):
                return Term(self.term(array).shape[axis], INT)
            case ast.Subscript(array, index):
                return self._element(
                    self.term(array), index.elts if isinstance(index, ast.Tuple) else [index]
                )
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                inner = self.term(operand)
                kind = INT if isinstance(operator, ast.Not) else inner.kind
                return Term(f"({OPERATORS[type(operator)]}{inner.text})", kind)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.BoolOp(operator, operands):
                texts = (self.term(operand).text for operand in operands)
                return Term("(" + f" {OPERATORS[type(operator)]} ".join(texts) + ")", INT)
            case ast.Compare(first, operators, rest) if all(type(one) in OPERATORS for one in operators):
                sides = [self.term(side).text for side in (first, *rest)]
                tests = (
                    f"{sides[i]} {OPERATORS[type(one)]} {sides[i + 1]}" for i, one in enumerate(operators)
                )
                return Term(f"({' && '.join(tests)})", INT)
            case ast.IfExp(test, first, second):
                yes, no = self.term(first), self.term(second)
                return Term(f"({self.term(test).text} ? {yes.text} : {no.text})", _common(yes, no))
            case ast.Call(callee, arguments, []):
                return self._call(callee, [self.term(argument) for argument in arguments])
        raise self.refusal(node)

    def _constant(self, node: ast.expr, value: object) -> Term:
        if isinstance(value, int):
            return Term(f"({int(value)}LL)" if value < 0 else f"{int(value)}LL", INT)
        if not isinstance(value, float):
            raise self.refusal(node, "Nothing here has set a number called")
        text = repr(float(value)).replace("inf", "INFINITY").replace("nan", "(INFINITY * 0.0)")
        return Term(f"({text})" if value < 0 else text, FLOAT)

    def _element(self, array: Term, indices: list[ast.expr]) -> Term:
        offset = ""
        for index, size in zip(indices, array.shape, strict=False):
            if (place := self.term(index)).kind != INT:
                raise self.refusal(index, "An index must be an integer, unlike")
            offset = f"({offset} * {size} + {place.text})" if offset else place.text
        rest = array.shape[len(indices) :]
        text = f"({array.text} + {' * '.join([offset, *rest])})" if rest else f"{array.text}[{offset}]"
        return Term(text, Kind(array.kind.integer, len(rest)), rest)

    def _arithmetic(self, node: ast.BinOp) -> Term:
        left, right = self.term(node.left), self.term(node.right)
        kind = _common(left, right)
        match node.op:
            case ast.Div():
                return Term(f"((double){left.text} / {right.text})", FLOAT)
            case ast.FloorDiv() if kind == INT:
                return Term(f"int_quotient({left.text}, {right.text})", INT)
            case ast.Mod() if kind == INT:
                return Term(f"int_remainder({left.text}, {right.text})", INT)
            case ast.Pow() if kind == FLOAT:
                power = f"pow((double){left.text}, (double){right.text})"
                return Term(f"square({left.text})" if right.text == "2LL" else power, FLOAT)
            case operator if type(operator) in OPERATORS:
                return Term(f"({left.text} {OPERATORS[type(operator)]} {right.text})", kind)
        raise self.refusal(node)

    def _call(self, callee: ast.expr, arguments: list[Term]) -> Term:
        function = global_value(self.function, callee)
        name = ast.unparse(callee).rpartition(".")[2]
        if isinstance(function, FunctionType):
            head = Term(function.__name__, FLOAT) if is_kernel(function) else self.helper(function)
            texts = (text for argument in arguments for text in (argument.text, *argument.shape))
            return Term(f"{head.text}({', '.join(texts)})", head.kind)
        if function is not None and function is getattr(math, name, None):
            text = f"{name}({', '.join(f'(double){argument.text}' for argument in arguments)})"
            whole = name in ("floor", "ceil", "isnan", "isinf", "isfinite")
            return Term(f"((Int){text})", INT) if whole else Term(text, FLOAT)
        match name, arguments:
            case "len", [array]:
                return Term(array.shape[0], INT)
            case "int", [number]:
                return Term(f"((Int){number.text})", INT)
            case "float", [number]:
                return Term(f"((double){number.text})", FLOAT)
            case ("abs", [_]) | ("min" | "max", [_, _]):
                kind = _common(*arguments)
                inside = ", ".join(argument.text for argument in arguments)
                return Term(f"{'int' if kind.integer else 'float'}_{name}({inside})", kind)
        raise self.refusal(callee, "A loop cannot call, with these arguments,")


def _common(*terms: Term) -> Kind:
    return INT if all(term.kind.integer for term in terms) else FLOAT
