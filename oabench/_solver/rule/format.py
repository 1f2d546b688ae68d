"""Boundaries in JSON's types."""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import asdict

from oabench._checks import finite, positive, whole
from oabench._errors import InputError
from oabench_backends.model.boundaries import Boundary, Cone, Curve, Function, Level, Odds, Shrunk
from oabench_backends.model.control import Band
from oabench_backends.model.counts import LIMITS, Choices, Limit, TwoCountSchedule, row_count
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.priors import Points
from oabench_backends.model.schedule import Schedule
from oabench_backends.model.two_arms import Switches

MOST_DEGREE = 20


def boundaries_to_dict(rule: Sequence[Boundary]) -> dict[str, Any]:
    """The atoms that boundaries share are stored once, as `priors`."""
    mixtures = list(dict.fromkeys(boundary.mixture for boundary in rule if isinstance(boundary, Odds)))
    priors = {"priors": [list(map(list, mixture.atoms)) for mixture in mixtures]} if mixtures else {}
    return {"boundaries": [_to_dict(boundary, mixtures) for boundary in rule], **priors}


def _to_dict(boundary: Boundary, mixtures: list[Mixture]) -> dict[str, Any]:
    if isinstance(boundary, Function):
        raise InputError(
            "A rule made from a function is code, and cannot be saved. Keep the function instead."
        )
    if isinstance(boundary, Choices):
        return _choices_to_dict(boundary)
    if isinstance(boundary, Odds):
        table = {
            "edges": list(boundary.edges),
            "degree": boundary.degree,
            "log_odds": list(boundary.log_odds),
        }
        return {"kind": "odds", "prior": mixtures.index(boundary.mixture), **table}
    return {
        "kind": type(boundary).__name__.lower(),
        **{key: _plain(value) for key, value in asdict(boundary).items()},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return str(value) if value in (-math.inf, math.inf) else value


def boundaries_from_dict(stored: Mapping[str, Any], schedule: Schedule) -> list[Boundary]:
    priors = stored.get("priors", [])
    mixtures = list(map(_mixture, priors if isinstance(priors, list) else [priors]))
    # The rule itself objects to too many boundaries.
    stages = (min(k, len(schedule) - 1) for k, _ in enumerate(stored["boundaries"], start=1))
    return [
        _from_dict(each, mixtures, schedule, k) for each, k in zip(stored["boundaries"], stages, strict=True)
    ]


def _from_dict(stored: Any, mixtures: list[Mixture], schedule: Schedule, k: int) -> Boundary:
    match stored:
        case {"kind": "level", "x": x, **rest} if not rest:
            return Level(_extended("x", x))
        case {"kind": "limit", "x": x, **rest} if not rest:
            return Limit(finite("x", x))
        case {"kind": "choices", **rest} if isinstance(schedule, TwoCountSchedule):
            if choices := _choices_from_dict(rest, schedule, k):
                return choices
        case {"kind": "band", "low": low, "high": high, **rest} if not rest:
            return Band(_extended("low", low), _extended("high", high))
        case {"kind": "switches", "x": [*thresholds], **rest} if not rest:
            return Switches(tuple(_extended("x", x) for x in thresholds))
        case {"kind": "cone", "slope": slope, "x_offset": x_offset, "q_offset": q_offset, **rest} if not rest:
            return Cone(
                _extended("slope", slope), finite("x_offset", x_offset), abs(finite("q_offset", q_offset))
            )
        case {"kind": "shrunk", "x": x, "s_start": s_start, "power": power, "t": t, **rest} if x:
            least = finite("least", rest.pop("least", 0))
            if 0 <= least < 1 and not rest:
                s_start, power, t = map(positive, ("s_start", "power", "t"), (s_start, power, t))
                return Shrunk(finite("x", x), s_start, power, t, least)
        case {"kind": "curve", "slopes": [below, above], **rest}:
            return Curve(*_table(rest, "x"), (finite("slopes", below), finite("slopes", above)))
        case {"kind": "odds", "prior": int(prior), **rest} if 0 <= prior < len(mixtures):
            edges, _, log_odds = _table(rest, "log_odds")
            return Odds.at(mixtures[prior], schedule, k, edges, log_odds)
    raise _damaged(stored)


def _table(stored: dict[Any, Any], key: str) -> tuple[tuple[float, ...], int, tuple[float, ...]]:
    """The edges, the degree and the values of piecewise polynomials."""
    match stored.get("edges"), stored.get("degree"), stored.get(key):
        case [_, _, *_] as given, degree, [*values] if len(stored) == 3:
            edges = tuple(finite("edges", edge) for edge in given)
            degree = whole("degree", degree, 1, MOST_DEGREE)
            rising = all(low < high for low, high in pairwise(edges))
            if rising and len(values) == (len(edges) - 1) * degree + 1:
                return edges, degree, tuple(finite(key, value) for value in values)
    raise _damaged(stored)


def _mixture(atoms: Any) -> Mixture:
    if not (isinstance(atoms, list) and all(isinstance(atom, list) and len(atom) == 3 for atom in atoms)):
        raise _damaged(atoms)
    alpha, beta, weight = ([finite("priors", atom[column]) for atom in atoms] for column in range(3))
    if not (min(alpha, default=0) < 0 < max(alpha) and min(beta) > 0 and min(weight) > 0):
        raise _damaged(atoms)
    return Mixture(Points(alpha, beta, weight))


def _damaged(stored: Any) -> InputError:
    return InputError(f"A boundary is damaged: {str(stored)[:80]}. Solve the problem again.")


def _extended(key: str, value: object) -> float:
    return float(value) if isinstance(value, str) and value in ("inf", "-inf") else finite(key, value)


def _choices_to_dict(choices: Choices) -> dict[str, Any]:
    """A limit differs little from the one before it, so their differences pack well."""
    by_half = choices.limits.reshape(-1, choices.halves).T
    steps = np.ascontiguousarray(np.diff(by_half, prepend=LIMITS.type(0)), LIMITS)
    packed = zlib.compress(steps.view(np.uint8).reshape(-1, LIMITS.itemsize).T.tobytes(), 4)
    opening = {} if choices.opening is None else {"opening": choices.opening}
    return {"kind": "choices", **opening, "limits": base64.b64encode(packed).decode()}


def _choices_from_dict(stored: dict[Any, Any], schedule: TwoCountSchedule, k: int) -> Choices | None:
    """None if it is damaged."""
    size = row_count(k, schedule.halves) * LIMITS.itemsize
    unpacker = zlib.decompressobj()
    try:
        planes = unpacker.decompress(base64.b64decode(stored["limits"], validate=True), size + 1)
    except (KeyError, TypeError, ValueError, zlib.error):
        return None
    is_whole = unpacker.eof and len(planes) == size
    keys = {"limits", "opening"} if k == 1 else {"limits"}
    openings = [0.5] if schedule.halves == 1 else [0, 0.5, 1]
    if not is_whole or stored.keys() != keys or stored.get("opening", 0.5) not in openings:
        return None
    steps = np.frombuffer(planes, np.uint8).reshape(LIMITS.itemsize, -1).T.copy().view(LIMITS)
    limits = np.cumsum(steps.reshape(schedule.halves, -1), axis=1).astype(LIMITS)
    return Choices(k, stored.get("opening"), limits.T.tobytes())
