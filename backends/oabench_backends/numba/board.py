"""The board on which a compiled loop posts its blocks: integers that threads read and change atomically."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils

from oabench_backends.caching import cached

TAKEN, UNCLAIMED, UNFINISHED, TOP, SHARES, FIRST, END, FUNCTION, ARGUMENTS = range(FIELDS := 9)
SHARES_EACH = 4  # for a thread, as blocks are not all alike
PATIENCE = 2**20  # looks at the board, after which a helper with nothing to do ends: about 0.5 ms
INTEGER = ir.IntType(64)
RUNS_BLOCKS = ir.FunctionType(ir.VoidType(), [INTEGER] * 3)  # of the arguments' address, first and end

Compiler: TypeAlias = Callable[[Callable[..., Any]], Any]
jit: Compiler = cast(Any, numba.njit)(error_model="numpy", no_cfunc_wrapper=True, nogil=True, _nrt=False)
intrinsic: Compiler = extending.intrinsic


def _field(builder: Any, board: Any, field: Any) -> Any:
    return builder.gep(builder.inttoptr(board, INTEGER.as_pointer()), [field])


@intrinsic
def _read(_: Any, board: Any, field: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load_atomic(_field(builder, *given), "acquire", 8)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _write(_: Any, board: Any, field: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        builder.store_atomic(given[2], _field(builder, *given[:2]), "release", 8)

    return types.none(types.int64, types.int64, types.int64), generate


@intrinsic
def _add(_: Any, board: Any, field: Any, value: Any) -> Any:
    """Gives what was there before."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.atomic_rmw("add", _field(builder, *given[:2]), given[2], "acq_rel")

    return types.int64(types.int64, types.int64, types.int64), generate


@intrinsic
def _call(_: Any, function: Any, arguments: Any, first: Any, end: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        builder.call(builder.inttoptr(given[0], RUNS_BLOCKS.as_pointer()), given[1:])

    return types.none(*[types.int64] * 4), generate


@intrinsic
def this_call(_: Any) -> Any:
    """Within a loop: the addresses of a function that runs some of its blocks alone, and of its arguments."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        loop, utilities = builder.function, cast(Any, cgutils)
        saved = utilities.alloca_once_value(builder, utilities.make_anonymous_struct(builder, loop.args))
        function = ir.Function(builder.module, RUNS_BLOCKS, loop.name + "_blocks")
        inner, (address, first, end) = ir.IRBuilder(function.append_basic_block()), function.args
        arguments = utilities.unpack_tuple(inner, inner.load(inner.inttoptr(address, saved.type)))
        threads = loop.args.index(context.call_conv.get_arguments(loop)[1])
        arguments[threads : threads + 3] = INTEGER(1), first, end
        inner.call(loop, arguments)
        inner.ret_void()
        return utilities.pack_array(builder, [builder.ptrtoint(one, INTEGER) for one in (function, saved)])

    return cast(Any, types).UniTuple(types.int64, 2)(), generate


@jit
def _run(board: int, share: int) -> None:
    first, shares = _read(board, FIRST), _read(board, SHARES)
    blocks = _read(board, END) - first
    start, end = first + blocks * share // shares, first + blocks * (share + 1) // shares
    _call(_read(board, FUNCTION), _read(board, ARGUMENTS), start, end)


@jit
def posted(board: int, threads: int, first: int, end: int, call: tuple[int, int]) -> bool:
    """Whether it had the blocks run. It does not while another thread's loop has the board."""
    is_free: bool = _add(board, TAKEN, 1) == 0
    if is_free:
        shares, own = min(end - first, SHARES_EACH * threads), 0
        _write(board, FUNCTION, call[0])
        _write(board, ARGUMENTS, call[1])
        _write(board, FIRST, first)
        _write(board, END, end)
        _write(board, SHARES, shares)
        _write(board, TOP, shares - 1)
        _write(board, UNFINISHED, shares)
        _write(board, UNCLAIMED, shares)
        while _add(board, UNCLAIMED, -1) > 0:
            _run(board, own)
            own += 1
        while _read(board, UNFINISHED) > own:
            pass
    _add(board, TAKEN, -1)
    return is_free


def _help(board: int) -> None:
    looks = 0
    while looks < PATIENCE:
        looks += 1
        if _read(board, UNCLAIMED) > 0 and _add(board, UNCLAIMED, -1) > 0:
            _run(board, _add(board, TOP, -1))
            _add(board, UNFINISHED, -1)
            looks = 0


@cache
def helping() -> Any:
    """What a helper runs, given the board's address. It returns when no loop has been posted for a while."""
    helper = cached(jit(_help))
    helper.compile((types.int64,))
    return helper
