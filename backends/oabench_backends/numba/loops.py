"""A primitive's loop as machine code, by Numba."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils, event
from numba.core.compiler import Compiler
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from oabench_backends.arrays.primitives import (
    Kind,
    Primitive,
    definition,
    global_value,
    is_kernel,
    prefetch,
    scratch,
)
from oabench_backends.caching import cached
from oabench_backends.errors import BackendError
from oabench_backends.numba import board, elementary
from oabench_backends.numba.threads import shared_out

# A loop allocates nothing, so it need not count references.
jit: Any = partial(cast(Any, numba.njit), error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
# Sums may be regrouped, which lets them vectorise. Infinities and NaN keep their meaning.
REGROUPING = {"contract", "reassoc", "nsz"}
TRANSLATOR = b"".join(Path(name).read_bytes() for name in (__file__, board.__file__, elementary.__file__))
FRAME = """
def loop(_board, _threads, _first, _end):
    if min(_threads, _end - _first) > 1 and _posted(_board, _threads, _first, _end, _this_call()):
        return
    for {block} in range(_first, _end):
        pass
"""


def compiled(primitive: Primitive) -> Callable[..., None]:
    """A function of the first block, the end of the blocks, and the loop's other arguments."""
    source = _Source(primitive.loop)
    tree = source.tree
    block, *arguments = tree.args.args
    signature = (*[types.int64] * 4, *(_type(Kind.of(argument.annotation)) for argument in arguments))
    source.names |= {"_posted": board.posted, "_this_call": board.this_call}
    frame: Any = ast.parse(FRAME.format(block=block.arg)).body[0]
    frame.body[-1].body, tree.body, tree.args.args = tree.body, frame.body, [*frame.args.args, *arguments]
    # Numba's cache sees changes to the loop's own file only, so its name stands for all that it calls.
    tree.name += (
        "_apart" * primitive.apart + "_" + hashlib.sha256(source.text.encode() + TRANSLATOR).hexdigest()[:12]
    )
    pipeline = _Apart if primitive.apart else Compiler
    loop = cached(jit(nogil=True, fastmath=REGROUPING, pipeline_class=pipeline)(source.function()))
    try:
        with event.install_listener("numba:compile", _Notice()):
            loop.compile(signature)
    except NumbaError as error:
        raise BackendError(
            f"Numba could not compile {primitive.loop.__name__}. Choose the backend 'numpy'.\n{error}"
        ) from error
    loop.disable_compile()
    threads = cast(Any, numba.config).NUMBA_NUM_THREADS
    return shared_out(loop, threads) if threads > 1 and block.arg != "_" else partial(loop, 0, 1)


class _Apart(Compiler):
    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()  # type: ignore[no-untyped-call]


class _Source(ast.NodeTransformer):
    """A function with its helpers compiled, and its indices unsigned: a test of their sign stops vectors."""

    def __init__(self, original: FunctionType) -> None:
        self.original = original
        self.names: dict[str, Any] = {**original.__globals__, "_index": numba.uint64}
        self.tree = definition(original)
        self.text = ast.unparse(self.tree)
        self.tree.decorator_list = []
        self.tree.body = [self.visit(statement) for statement in self.tree.body]

    def function(self) -> Any:
        module = ast.fix_missing_locations(ast.Module([self.tree], []))
        exec(compile(module, self.original.__code__.co_filename, "exec"), self.names)
        return self.names[self.tree.name]

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.expr:
        value = global_value(self.original, node)
        if isinstance(value, int | float):
            self.text += repr(value)
        name = ast.unparse(node).replace(".", "_") + "_"
        if callable(value) and value in SUBSTITUTES:
            self.names[name] = SUBSTITUTES[value]
        elif isinstance(value, FunctionType):
            self.names[name], text = _helper(value)
            self.text += text
        else:
            return node
        return ast.copy_location(ast.Name(name, ast.Load()), node)

    visit_Attribute = visit_Name

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.value, ast.Attribute):  # as in a.shape[0]
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            unsigned: list[ast.expr] = [ast.Call(ast.Name("_index", ast.Load()), [i], []) for i in indices]
            node.slice = ast.Tuple(unsigned, ast.Load()) if len(unsigned) > 1 else unsigned[0]
        return node


@cache
def _helper(function: FunctionType) -> tuple[Any, str]:
    source = _Source(function)
    # A kernel's grouping was chosen for its rounding.
    fastmath = {"contract"} if is_kernel(function) else REGROUPING
    return jit(forceinline=True, no_cpython_wrapper=True, fastmath=fastmath)(source.function()), source.text


def _type(kind: Kind) -> Any:
    number = types.int64 if kind.integer else types.float64
    return types.Array(number, kind.axes, "C") if kind.axes else number


@intrinsic(prefer_literal=True)
def _scratch(_: Any, size: Any) -> Any:
    """An array on the stack."""
    kind = types.float64[::1]

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = cast(Any, cgutils).alloca_once(
            builder, context.get_data_type(kind.dtype), size=size.literal_value
        )
        length, width = (context.get_constant(types.intp, number) for number in (size.literal_value, 8))
        context.populate_array(
            array, data=data, shape=[length], strides=[width], itemsize=width, meminfo=None
        )
        return array._getvalue()

    return (kind(size), generate) if isinstance(size, types.IntegerLiteral) else None


@intrinsic
def _prefetch(_: Any, values: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        address = builder.gep(context.make_array(values)(context, builder, given[0]).data, given[1:])
        # To read, into all caches, as data.
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind), arguments)
        return context.get_dummy_value()

    return types.none(values, types.int64), generate


SUBSTITUTES = {scratch: _scratch, prefetch: _prefetch, **elementary.REPLACEMENTS}


class _Notice(event.Listener):
    """Says, once, that code is being compiled. Code that comes from the cache raises no event."""

    said = False

    def on_start(self, _: Any) -> None:
        if not _Notice.said:
            _Notice.said = True
            print("Compiling for this machine, which takes a few seconds the first time.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass
