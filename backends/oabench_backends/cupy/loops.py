"""A primitive's loop as a CUDA kernel: a block of threads for each block, and a thread for each lane.

Outside `lanes` all threads take the same steps, and only the first one writes. Barriers around each write
and each `lanes` loop keep the order of the statements.
"""

import ast
from collections.abc import Iterator
from importlib.resources import files
from itertools import count, pairwise
from textwrap import indent
from types import FunctionType

from oabench_backends.arrays.primitives import INT, Kind, Primitive, definition, global_value, lanes, scratch
from oabench_backends.cupy.expressions import Expressions, Term, variable

BARRIER = "__syncthreads();"


def source(primitive: Primitive) -> str:
    """A program whose kernel `loop` takes one structure, which is quicker to pass than its many fields.

    Those are the first block, the loop's numbers, and then its arrays, each with its shape after it.
    """
    helpers: dict[FunctionType, tuple[Term, str]] = {}
    function = _Function(primitive.loop, helpers, is_loop=True)
    terms = list(function.names.values())
    body = function.text("__device__ void one_block")
    fields = [
        f"{part};" for term in sorted(terms, key=lambda term: bool(term.shape)) for part in _declared(term)
    ]
    given = ", ".join(f"given.{text}" for term in terms for text in (term.text, *term.shape))
    kernel = _braced(
        'extern "C" __global__ void loop(Arguments given)', [f"one_block(blockIdx.x + {given});"]
    )
    fixed = [files(__package__).joinpath(name).read_text("utf-8") for name in ("prelude.cu", "kernels.cu")]
    texts = (text for _, text in helpers.values())
    program = "\n".join([*fixed, *texts, body, _braced("typedef struct", fields) + " Arguments;", kernel])
    return program.encode("ascii", "ignore").decode()  # only comments lose by it


def has_lanes(function: object) -> bool:
    """Of its own, or in a helper."""
    return function is lanes or (
        isinstance(function, FunctionType)
        and any(has_lanes(function.__globals__.get(name)) for name in function.__code__.co_names)
    )


class _Function(Expressions):
    """Where `shared`, all the threads of a block run the same statements."""

    def __init__(
        self, function: FunctionType, helpers: dict[FunctionType, tuple[Term, str]], is_loop: bool
    ) -> None:
        super().__init__(function, self._helper)
        self.tree = definition(function)
        self.helpers, self.shared = helpers, is_loop or has_lanes(function)
        self.names = {
            given.arg: variable(given.arg, Kind.of(given.annotation)) for given in self.tree.args.args
        }
        # Numba runs a loop's blocks in one call, so there it cannot return, or set an argument.
        self.is_loop, self.arguments = is_loop, set(self.names)
        self.declarations: list[str] = []
        self.outer: dict[str, str | None] = {}  # names from outside this `lanes` loop, and how they gather
        self.numbers = count()

    def text(self, head: str) -> str:
        parameters = ", ".join(part for term in self.names.values() for part in _declared(term))
        body = self._block(self.tree.body)
        return _braced(f"{head}({parameters})", [*self.declarations, *body]) + "\n"

    def _helper(self, function: FunctionType) -> Term:
        if has_lanes(function) and not self.shared:
            raise self.refusal(ast.Name(function.__name__), "`lanes` loops do not nest, as they would in")
        if function not in self.helpers:
            helper = _Function(function, self.helpers, is_loop=False)
            returns = helper.tree.returns
            nothing = isinstance(returns, ast.Constant)
            name = Term(f"{function.__name__}_{len(self.helpers)}", INT if nothing else Kind.of(returns))
            self.helpers[function] = name, ""
            text = helper.text(f"__device__ {'void' if nothing else name.type} {name.text}")
            del self.helpers[function]  # it must follow its own helpers
            self.helpers[function] = name, text
        return self.helpers[function][0]

    def _block(self, statements: list[ast.stmt]) -> list[str]:
        lines = [line for statement in statements for line in self._statement(statement)]
        return [line for before, line in pairwise(["", *lines]) if not before == line == BARRIER]

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.Expr(ast.Call(callee) as call) if has_lanes(global_value(self.function, callee)):
                yield f"{self.term(call).text};"
            case ast.Expr(call):
                yield from self._write(f"{self.term(call).text};")
            case ast.Assign([ast.Name(name)], ast.Call(callee, [size])) if (
                global_value(self.function, callee) is scratch
            ):
                array = Term(f"{name}_{next(self.numbers)}_room", Kind(False, 1), (self.term(size).text,))
                self.declarations.append(
                    f"{'__shared__ ' * self.shared}double {array.text}[{array.shape[0]}];"
                )
                self.names[name] = array
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                held = [f"held{next(self.numbers)}" for _ in values]
                for name, value in zip(held, values, strict=True):
                    yield from self._assign(ast.Name(name), self.term(value))
                for target, name in zip(targets, held, strict=True):
                    yield from self._assign(target, self.names[name])
            case ast.Assign([target], value):
                self._note_gathering(target, value)
                yield from self._assign(target, self.term(value))
            case ast.AugAssign(target, operator, value):
                yield from self._statement(ast.Assign([target], ast.BinOp(target, operator, value), lineno=0))
            case ast.If(test, body, otherwise):
                yield _braced(f"if ({self.term(test).text})", self._block(body))
                if otherwise:
                    yield _braced("else", self._block(otherwise))
            case ast.While(test, body, []):
                yield _braced(f"while ({self.term(test).text})", self._block(body))
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), limits), body, []):
                yield from self._range(name, limits, body)
            case ast.For(ast.Name(name), ast.Call(ast.Name("lanes"), [low, high]), body, []) if self.shared:
                yield from self._lanes(name, low, high, body)
            case ast.Break() | ast.Continue():
                yield f"{ast.unparse(node)};"
            case ast.Return(value) if not (self.is_loop or self.outer):
                yield f"return {self.term(value).text if value else ''};"
            case _:
                raise self.refusal(node)

    def _write(self, line: str) -> list[str]:
        return [BARRIER, f"if (threadIdx.x == 0) {line}", BARRIER] if self.shared else [line]

    def _assign(self, target: ast.expr, value: Term) -> list[str]:
        if not isinstance(target, ast.Name):
            return self._write(f"{self.term(target).text} = {value.text};")
        if (self.is_loop and target.id in self.arguments) or self.outer.get(target.id, "") is None:
            raise self.refusal(
                target, "An argument, or a name from outside `lanes`, cannot be set like this:"
            )
        if target.id not in self.names:
            self.names[target.id] = variable(f"{target.id}_{next(self.numbers)}", value.kind)
            self.declarations += [f"{part} = 0;" for part in _declared(self.names[target.id])]
        term = self.names[target.id]
        if term.kind != value.kind:
            raise self.refusal(target, "A name keeps its type, unlike")
        return [
            f"{a} = {b};" for a, b in zip((term.text, *term.shape), (value.text, *value.shape), strict=True)
        ]

    def _note_gathering(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name) and target.id in self.outer:
            match value:
                case ast.BinOp(ast.Name(target.id), ast.Add() | ast.Sub()):
                    self.outer[target.id] = "sum"
                case ast.Call(ast.Name("min" | "max" as how), [ast.Name(target.id), _]):
                    self.outer[target.id] = how

    def _range(self, name: str, limits: list[ast.expr], body: list[ast.stmt]) -> Iterator[str]:
        texts = [self.term(limit).text for limit in limits]
        low, high, step = [*(["0"] * (len(texts) == 1)), *texts, "1"][:3]
        at, end = (f"{word}{next(self.numbers)}" for word in ("at", "end"))
        test = f"{at} < {end}" if step == "1" else f"{step} > 0 ? {at} < {end} : {at} > {end}"
        lines = [*self._assign(ast.Name(name), Term(at, INT)), *self._block(body)]
        yield _braced(f"for (Int {at} = {low}, {end} = {high}; {test}; {at} += {step})", lines)
        del self.names[name]

    def _lanes(self, name: str, low: ast.expr, high: ast.expr, body: list[ast.stmt]) -> Iterator[str]:
        at = f"at{next(self.numbers)}"
        start = self.term(low).text
        end = self.term(high).text
        before = dict(self.names)
        self.outer = dict.fromkeys(self.names)
        self.shared = False
        lines = [*self._assign(ast.Name(name), Term(at, INT)), *self._block(body)]
        gathered = {before[outer].text: how for outer, how in self.outer.items() if how}
        self.names, self.outer, self.shared = before, {}, True
        yield BARRIER
        yield from (f"if (threadIdx.x > 0) {text} = 0;" for text, how in gathered.items() if how == "sum")
        yield _braced(f"for (Int {at} = {start} + threadIdx.x; {at} < {end}; {at} += blockDim.x)", lines)
        yield BARRIER
        yield from (f"{text} = gather(GATHER_{how}, {text});" for text, how in gathered.items())


def _declared(term: Term) -> list[str]:
    return [f"{term.type} {term.text}", *(f"Int {size}" for size in term.shape)]


def _braced(head: str, lines: list[str]) -> str:
    return "\n".join([f"{head} {{", *(indent(line, "    ") for line in lines), "}"])
