"""The threshold on w, by the secant method within a bracket, and the lesser loss on panels around it.

A loss is Σ exp(log weight + log_mean_tilt(z·w)) over its effects, exact at any w. Only the future is
interpolated. With no effects, the prior is conjugate: returning loses 0, and a batch its weight times w.
"""

import math

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.ratio.likelihood import TERMS, log_mean_tilt, log_mean_tilts, terms_of
from oabench_backends.arrays.fast.ratio.panels import (
    FINEST,
    FUTURE_AT_0,
    LIMIT,
    LOG_UNIT,
    NODES,
    SCALE,
    THRESHOLD,
    nodes_of,
    places_in,
    used,
    value_at,
    values_in,
)
from oabench_backends.arrays.fast.ratio.step import PLACES, TRANSFORM, coefficient
from oabench_backends.arrays.primitives import Floats1, Floats2, lanes, primitive, scratch, serial
from oabench_backends.numerics.types import Array

MOST_STEPS = 200
LAST_STEP = 1e-9  # of the finest feature; the secant method leaves far less than that
LAST_SAVING = 1e-7  # a huge effect makes the losses far steeper than any feature
LARGEST_EXPONENT = 300.0


def _log_loss(
    logs: Floats1, z: Floats1, first: int, n: float, remainder: Floats1, terms: int, w: float
) -> float:
    top, total = -math.inf, 0.0
    for atom in range(len(logs)):
        log = logs[atom] + log_mean_tilt(z[first + atom] * w, n, remainder, terms)
        total = total * math.exp(min(top - log, 0.0)) + math.exp(min(log - top, 0.0))
        top = max(top, log)
    return top + math.log(total)


@serial
def find_crossing(
    _: int,
    grading: Floats1,
    n: float,
    z: Floats1,
    remainder: Floats1,
    stop: Floats1,
    batch: Floats1,
    edges: Floats1,
    future: Floats2,
    later: Floats1,
    out: Floats1,
) -> None:
    """The future is in the units of the `later` crossing. Where the losses never cross, it is at a limit."""
    limit, unit, terms = grading[LIMIT], later[LOG_UNIT], terms_of(remainder)
    low, high, known_low, known_high = -limit, limit, False, False
    w = min(max(later[THRESHOLD], low), high)
    before, saved, stopping, paying = math.nan, 0.0, 0.0, 0.0
    for step in range(MOST_STEPS):
        ahead = value_at(edges, future, w)
        saving = -batch[0] * w - ahead
        if len(z):
            stopping = _log_loss(stop, z, 0, n, remainder, terms, w)
            paying = _log_loss(batch, z, len(stop), n, remainder, terms, w)
            ahead_per_batch = max(ahead, 0.0) * math.exp(min(unit - paying, LARGEST_EXPONENT))
            saving = stopping - paying - math.log1p(ahead_per_batch)
        if saving > 0:
            high, known_high = w, True
        else:
            low, known_low = w, True
        settled = abs(w - before) <= LAST_STEP * grading[FINEST] and abs(saving) <= LAST_SAVING
        if settled or saving == 0 or low == high or w == before:
            break
        moved = w - math.copysign(grading[FINEST], saving)
        if step and saving != saved:
            moved = w - saving * (w - before) / (saving - saved)
        if not low <= moved <= high:
            moved = (low + high) / 2 if known_low and known_high else high if known_low else low
        w, before, saved = moved, w, saving
    steepest = 0.0
    for atom in range(len(z)):
        log = stop[atom] - stopping if atom < len(stop) else batch[atom - len(stop)] - paying
        share = min(log + log_mean_tilt(z[atom] * w, n, remainder, terms), 0.0)
        # An atom's error on a panel goes as its share, times its slope to the power of the nodes.
        steepest = max(steepest, 2 * n * abs(z[atom]) * math.exp(math.asinh(z[atom] * w) + share / NODES))
    out[THRESHOLD], out[SCALE] = w, 1 / steepest if steepest else math.inf
    out[LOG_UNIT] = min(stopping, paying)
    out[FUTURE_AT_0] = value_at(edges, future, 0.0) * math.exp(unit)


def _lesser_loss(
    arithmetic: Arithmetic,
    rules: Array,
    n: float,
    z: Array,
    remainder: Array,
    crossing: Array,
    stop: Array,
    batch: Array,
    edges: Array,
    future: Array,
    later: Array,
    targets: Array,
    out: Array,
) -> None:
    xp, w = arithmetic.xp, nodes_of(used(arithmetic, targets), rules[PLACES, :])
    threshold, _, unit, _ = arithmetic.listed(crossing)
    flat = xp.reshape(w, (-1,))
    ahead = values_in(arithmetic, future, *places_in(arithmetic, used(arithmetic, edges), flat, flat))
    ahead = ahead * math.exp(min(float(later[LOG_UNIT]) - unit, LARGEST_EXPONENT))
    stopping, paying = 0.0, batch[0] * flat
    if z.shape[0]:
        tilts = log_mean_tilts(arithmetic, z[:, None] * flat, n, remainder)
        logs = (xp.concat([stop, batch]) - unit)[:, None] + tilts
        terms = xp.exp(xp.minimum(logs, LARGEST_EXPONENT))
        stopping = xp.sum(terms[: stop.shape[0], :], axis=0)
        paying = xp.sum(terms[stop.shape[0] :, :], axis=0)
    going_on = xp.repeat(targets[: w.shape[0]] >= threshold, NODES)
    out[: w.shape[0], :] = (
        xp.reshape(xp.where(going_on, paying + ahead, stopping), w.shape) @ rules[TRANSFORM:, :]
    )


@primitive(_lesser_loss)
def lesser_loss(
    panel: int,
    rules: Floats2,
    n: float,
    z: Floats1,
    remainder: Floats1,
    crossing: Floats1,
    stop: Floats1,
    batch: Floats1,
    edges: Floats1,
    future: Floats2,
    later: Floats1,
    targets: Floats1,
    out: Floats2,
) -> None:
    """On the panels between `targets`, of which the threshold is one, and in the crossing's units."""
    low, high, unit = targets[panel], targets[panel + 1], crossing[LOG_UNIT]
    if high < math.inf:
        w = scratch(NODES)
        values = scratch(NODES)
        going_on = low >= crossing[THRESHOLD]
        factor = math.exp(min(later[LOG_UNIT] - unit, LARGEST_EXPONENT))
        for i in lanes(0, NODES):
            w[i] = low + (high - low) * (rules[PLACES, i] + 1) / 2
            values[i] = 0.0
            if going_on:
                values[i] = factor * value_at(edges, future, w[i]) + (0.0 if len(z) else batch[0] * w[i])
        for atom in range(len(stop) if going_on else 0, len(z) if going_on else len(stop)):
            log = (batch[atom - len(stop)] if going_on else stop[atom]) - unit
            slope = z[atom]
            for i in lanes(0, NODES):
                values[i] += math.exp(
                    min(log + log_mean_tilt(slope * w[i], n, remainder, TERMS), LARGEST_EXPONENT)
                )
        for degree in lanes(0, NODES):
            out[panel, degree] = coefficient(rules, values, degree)
