"""A user's index as machine code, which gives what Python would, and runs as Python where it might not."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numba
import numpy as np
from numba.core import ir
from numpy.random import Generator

from oabench._errors import InputError
from oabench._play.engine import URGENT, Records, Score
from oabench_backends.numerics.types import Array, Floats

IndexFunction: TypeAlias = Callable[[float, float, float, float], float]

SIGNATURE = "float64(float64, float64, float64, float64)"
UNDEFINED = "The index is NaN for an arm. If it needs more plays first, raise `opening`."
POWERS = (operator.pow, operator.ipow, pow, np.power, operator.lshift, operator.ilshift)

checked: Any = partial(numba.njit, forceinline=True, error_model="numpy", boundscheck=True)


def _compiled(function: IndexFunction) -> Any:
    try:
        own = checked(getattr(function, "py_func", function))
        # The outer function fixes the types, and leaves any further arguments their defaults.
        index = checked(SIGNATURE)(lambda mean, variance, plays, n: own(mean, variance, plays, n))
    except Exception:  # Numba has many ways to say that it cannot compile a function
        return _interpreted(function)
    return _interpreted(function) if _may_differ(own) else index


def _may_differ(dispatcher: Any) -> bool:
    """Compiled arithmetic raises nothing for a `try` to catch, and its integer powers wrap round."""
    (built,) = dispatcher.overloads.values()
    return bool(dispatcher.py_func.__code__.co_exceptiontable) or any(
        isinstance(step, ir.Expr) and _is_power(step, built.fndesc.typemap)
        for step, signature in built.fndesc.calltypes.items()
        if isinstance(signature.return_type, numba.types.Integer)
    )


def _is_power(step: Any, types: dict[str, Any]) -> bool:
    """Squares are let through: they are common, and in range."""
    if step.op == "call":
        return getattr(types[step.func.name], "typing_key", None) in POWERS
    return step.op.endswith("binop") and step.fn in POWERS and step.static_rhs != 2


def _interpreted(function: IndexFunction) -> Any:
    @numba.njit(SIGNATURE)
    def index(mean: float, variance: float, plays: float, n: float) -> float:
        with numba.objmode(value="float64"):
            value = float(function(mean, variance, plays, n))
        return value  # noqa: RET504 (Numba cannot return from inside the block)

    return index


def scores(function: IndexFunction) -> Score:
    """For the engine. `settings[0]` is the number of opening plays of each arm."""
    index = _compiled(function)

    @numba.njit(error_model="numpy")
    def score(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
        opening, undefined = settings[0], False
        for arm in arms:
            for lane in range(lanes):
                plays = arm.plays[lane]
                if plays >= opening:
                    value = index(arm.mean[lane], arm.variance[lane], plays, float(n))
                    undefined |= value != value
                    arm.score[lane] = min(value, URGENT / 2)
        if undefined:
            raise InputError(UNDEFINED)
        return float(opening)

    return score


def on_arrays(function: IndexFunction, opening: int) -> Callable[[Array, Array, Array, int], Floats]:
    """The index over matrices of means, variances and plays. It is infinite during the opening."""
    index = _compiled(function)

    def values(mean: Array, variance: Array, plays: Array, n: int) -> Floats:
        found = np.full(plays.shape, np.inf)
        for at in np.ndindex(plays.shape):
            if plays[at] >= opening:
                found[at] = index(mean[at], variance[at], plays[at], n)
                if found[at] != found[at]:
                    raise InputError(UNDEFINED)
        return found

    return numba.njit()(values)
