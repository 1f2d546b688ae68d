"""The two moves of s in a batch, as matrices on the rows: by c·Δ², and then by u ~ β·χ²(m − 1).

Each is a Markov step under the reference. u is integrated in √u, with a Gauss rule on each panel that it
reaches. Δ runs over a lattice, where the trapezoidal rule converges geometrically, unless values are rough in
s. Then it is integrated as u is, and values between the lattice's nodes are interpolated.

One call serves the rows of many stages. `law` is the reference's, and `origins` has a line for each row.
"""

import math

import numpy as np

from oabench_backends.arrays.fast.plane import rows
from oabench_backends.arrays.fast.plane.lattice import HALF, STENCIL
from oabench_backends.arrays.fast.plane.reference import LOG_SHARE, PER_DOF, RATE, VARIANCE, weigh
from oabench_backends.arrays.fast.plane.rows import DEGREE, FIRST, HIGH, LAST, LOW
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, lanes, on_host, primitive, scratch
from oabench_backends.host import kernels
from oabench_backends.numerics.panels import powers
from oabench_backends.numerics.stencils import lagrange
from oabench_backends.numerics.types import Floats, Indices

NODES = DEGREE + 1
GAUSS = 16  # nodes of a rule in √u, and offsets taken at a time: whole vectors
CELL_NODES = 8  # of a Gauss rule in one cell of the lattice
PRODUCTS, BASES = STENCIL * NODES, CELL_NODES * NODES
UNLIKELY = 1e-18
LOG_UNLIKELY = math.log(UNLIKELY)
# The columns of `origins`: s, its degrees of freedom, and the run of panels that it moves to.
S, SEEN, START, END = range(4)
DOF, SPANS = range(4, 6)  # then, for u: its degrees of freedom, and which of `spans` are for them
STEP, RADIUS, CHANCE = range(4, 7)  # or, for √c·Δ: its lattice, and the chance of the law's variances


def _place(panels: Floats2, panel: int, s: float) -> float:
    low, high = panels[panel, LOW], panels[panel, HIGH]
    return min(max((2 * s - (low + high)) / (high - low), -1.0), 1.0)


def _column(origin: Floats1, panels: Floats2, panel: int, node: int) -> int:
    return int(min(panels[panel, FIRST] + node, panels[panel, LAST]) - panels[int(origin[START]), FIRST])


def _basis(to_powers: Floats2, node: int, place: float) -> float:
    total = 0.0
    for power in range(NODES):
        total = total * place + to_powers[DEGREE - power, node]
    return total


def _cut(origin: Floats1, panels: Floats2, panel: int) -> float:
    """The root of the rise that takes s to the start of `panel`."""
    if panel == origin[END]:
        return math.inf
    return math.sqrt(max(panels[panel, LOW] - origin[S], 0.0)) if panel > origin[START] else 0.0


def _log_odds(origin: Floats1, law: Floats2, g: int) -> float:
    return float(law[g, RATE] * origin[S] + law[g, PER_DOF] * origin[SEEN] + law[g, LOG_SHARE])


def _best_log_odds(origin: Floats1, law: Floats2) -> float:
    best = -math.inf
    for g in range(law.shape[0]):
        best = max(best, _log_odds(origin, law, g))
    return best


def _log_ratio(law: Floats2, g: int, dof: float, v: float) -> float:
    """The likelihood of a rise of v² under one variance, against the largest."""
    return float(law[g, RATE] * v * v + law[g, PER_DOF] * dof)


def _densities(origins: Floats, law: Floats, row: Indices, dof: Floats, widest: Floats, v: Floats) -> Floats:
    """From the log density under the `widest` variance. Each column of `v` is for one `row`."""
    logs = law[:, RATE, None, None] * v**2
    logs += widest
    logs += law[:, PER_DOF, None, None] * dof
    posterior, _ = weigh(law, origins[:, S], origins[:, SEEN])
    result: Floats = np.einsum("gij,gj->ij", np.exp(logs, out=logs), posterior[:, row])
    return result


def _pieces(
    origins: Floats, spans: Floats, gauss: Floats, panels: Floats
) -> tuple[Indices, Indices, Indices, Floats, Floats]:
    """Gauss rules for the root of a rise in s: each one's row, span and panel, and its nodes and weights."""
    start, end = origins[:, START : END + 1].T.astype(np.intp)
    panel = start[:, None] + np.arange((end - start).max() + 1)
    cuts = np.sqrt(np.maximum(panels[np.minimum(panel, len(panels) - 1), LOW] - origins[:, S, None], 0))
    cuts[:, 0], cuts[panel >= end[:, None]] = 0, np.inf
    cuts = np.minimum(np.maximum(cuts[:, None], spans[..., :1]), spans[..., 1:])
    widths = cuts[..., 1:] - cuts[..., :-1]
    pieces = row, span, panel = np.nonzero(widths)
    width = widths[pieces]
    return row, span, start[row] + panel, cuts[pieces] + width * gauss[0, :, None], width * gauss[1, :, None]


def _tops(origins: Floats, panels: Floats) -> Indices:
    """The row that each one's first column stands for."""
    tops: Indices = panels[origins[:, START].astype(np.intp), FIRST].astype(np.intp)
    return tops


@on_host
def _deviation_arrays(
    origins: Floats, law: Floats, spans: Floats, gauss: Floats, panels: Floats, *rest: Floats
) -> None:
    row, _span, panel, v, weights = _pieces(origins, spans[origins[:, SPANS].astype(np.intp)], gauss, panels)
    dof, out = origins[row, DOF], rest[-1]
    weights *= _densities(origins, law, row, dof, kernels.log_root_density(v, dof, law[-1, VARIANCE]), v)
    sums = np.empty((NODES, len(row)))
    place = rows.places(panels, panel, origins[row, S] + v**2)
    for moment in sums:
        weights.sum(axis=0, out=moment)
        weights *= place
    starts = row * out.shape[1] - _tops(origins, panels)[row]
    matrix = rows.matrix(panels, panel, sums, starts, out.shape)
    np.divide(matrix, matrix.sum(axis=1, keepdims=True) + 1e-300, out=out)


@primitive(_deviation_arrays, lanes=32)
def deviation_step(
    row: int,
    origins: Floats2,
    law: Floats2,
    spans: Floats3,
    gauss: Floats2,
    panels: Floats2,
    to_powers: Floats2,
    out: Floats2,
) -> None:
    """Takes values on the panels to their means at s + u, where √u lies within the `spans`."""
    for column in lanes(0, out.shape[1]):
        out[row, column] = 0.0
    v = scratch(GAUSS)
    widest = scratch(GAUSS)
    weight = scratch(GAUSS)
    place = scratch(GAUSS)
    origin, total, largest = origins[row], 1e-300, law[law.shape[0] - 1, VARIANCE]
    s, dof = origin[S], origin[DOF]
    own = spans[int(origin[SPANS])]
    best = _best_log_odds(origin, law)
    for panel in range(int(origin[START]), int(origin[END])):
        low = _cut(origin, panels, panel)
        high = _cut(origin, panels, panel + 1)
        for span in range(own.shape[0]):
            start = max(low, own[span, 0])
            width = min(high, own[span, 1]) - start
            if width <= 0:
                continue
            for i in lanes(0, GAUSS):
                v[i], weight[i] = start + width * gauss[0, i], 0.0
                widest[i] = kernels.log_root_density(v[i], dof, largest)
                place[i] = _place(panels, panel, s + v[i] * v[i])
            for g in range(law.shape[0]):
                odds = _log_odds(origin, law, g) - best
                if odds > LOG_UNLIKELY:
                    for i in lanes(0, GAUSS):
                        density = math.exp(odds + widest[i] + _log_ratio(law, g, dof, v[i]))
                        weight[i] += width * gauss[1, i] * density
            for node in range(NODES):
                share = 0.0
                for i in lanes(0, GAUSS):
                    share += weight[i] * _basis(to_powers, node, place[i])
                out[row, _column(origin, panels, panel, node)] += share
                total += share
    for column in lanes(0, out.shape[1]):
        out[row, column] /= total


@on_host
def _mean_arrays(origins: Floats, law: Floats, panels: Floats, *rest: Floats) -> None:
    taps, tops = rest[-1], rows.bounds(origins[:, START])
    chances = (weigh(law, origins[:, S], origins[:, SEEN])[0] * origins[:, CHANCE] * origins[:, STEP]).T
    stages = origins[tops[:-1]]
    weights, reached = np.empty((2, *taps.shape[:2]))
    shifts = stages[:, STEP, None] * np.arange(taps.shape[1])
    panel = np.empty(weights.shape, np.intp)
    densities = np.exp(kernels.log_normal_step(shifts[:, None], 1.0, law[:, VARIANCE, None]))
    densities[..., 0] /= 2
    for i, (start, end) in enumerate(stages[:, START : END + 1].astype(np.intp).tolist()):
        own = slice(tops[i], tops[i + 1])
        weights[own] = chances[own] @ densities[i]
        reached[own] = origins[own, S, None] + shifts[i] ** 2
        panel[own] = start + panels[start + 1 : end, LOW].searchsorted(reached[own])
    # A constant panel's one node is at its start, where the others' basis functions are 0.
    reached[(panels[:, FIRST] == panels[:, LAST]).take(panel)] = -np.inf
    terms = powers(rows.places(panels, panel, reached), DEGREE, weights).reshape(NODES, -1)
    np.matmul(terms.T, rows.TO_POWERS, out=taps.reshape(-1, NODES + 1)[:, :NODES])
    taps[..., NODES] = panels[:, FIRST].take(panel) - _tops(origins, panels)[:, None]


@primitive(_mean_arrays, lanes=32)
def mean_step(
    row: int, origins: Floats2, law: Floats2, panels: Floats2, to_powers: Floats2, taps: Floats3
) -> None:
    """For each √c·Δ from 0 to the radius, its chance times the move to s + c·Δ², as `convolve` takes them.

    The tap at 0 is halved, as each serves both signs.
    """
    weight = scratch(GAUSS)
    origin, total, largest = origins[row], 0.0, law[law.shape[0] - 1, VARIANCE]
    panel = int(origin[START])
    step = origin[STEP]
    count = int(origin[RADIUS]) + 1
    best = _best_log_odds(origin, law)
    for g in lanes(0, law.shape[0]):
        total += math.exp(_log_odds(origin, law, g) - best)
    factor = step * origin[CHANCE] / total
    for first in range(0, count, GAUSS):
        for i in lanes(0, GAUSS):
            weight[i] = 0.0
        for g in range(law.shape[0]):
            odds = _log_odds(origin, law, g) - best
            if odds > LOG_UNLIKELY:
                for i in lanes(0, GAUSS):
                    v = (first + i) * step
                    widest = kernels.log_normal_step(v, 1.0, largest)
                    weight[i] += factor * math.exp(odds + widest + _log_ratio(law, g, 1.0, v))
        for offset in range(first, min(first + GAUSS, count)):
            chance = weight[offset - first] / (1 + (offset == 0)) * (weight[offset - first] > UNLIKELY)
            reached = origin[S] + (offset * step) * (offset * step)
            while panel + 1 < origin[END] and reached > panels[panel + 1, LOW]:
                panel += 1
            place = _place(panels, panel, reached)
            constant = panels[panel, FIRST] == panels[panel, LAST]
            for node in lanes(0, NODES):
                taps[row, offset, node] = chance * (
                    1.0 * (node == 0) if constant else _basis(to_powers, node, place)
                )
            taps[row, offset, NODES] = _column(origin, panels, panel, 0)


@on_host
def _rough_mean_arrays(origins: Floats, law: Floats, gauss: Floats, panels: Floats, *rest: Floats) -> None:
    taps, step = rest[-1], origins[0, STEP]
    cells = step * (np.arange(taps.shape[1] - HALF)[:, None] + [0, 1])
    row, cell, panel, v, weights = _pieces(origins, cells, gauss, panels)
    widest = kernels.log_normal_step(v, 1.0, law[-1, VARIANCE])
    weights *= _densities(origins, law, row, np.ones(1), widest, v) * origins[row, CHANCE]
    shares = lagrange(STENCIL).T @ powers(v / step - cell, STENCIL - 1).transpose(2, 0, 1)
    moments = powers(rows.places(panels, panel, origins[row, S] + v**2), DEGREE, weights)
    lines = row[:, None] * taps.shape[1] + np.abs(cell[:, None] + np.arange(1 - HALF, 1 + HALF))
    starts = lines.ravel() * taps.shape[2] - _tops(origins, panels)[0]
    sums = (shares @ moments.T).transpose(2, 0, 1).reshape(NODES, -1)
    taps[...] = rows.matrix(panels, panel.repeat(STENCIL), sums, starts, taps.shape)


@primitive(_rough_mean_arrays)
def rough_mean_step(
    row: int,
    origins: Floats2,
    law: Floats2,
    gauss: Floats2,
    panels: Floats2,
    to_powers: Floats2,
    cardinal: Floats2,
    taps: Floats3,
) -> None:
    """`mean_step` by product integration, for rows of one stage. Its taps are whole lines.

    `cardinal` is `lagrange(STENCIL)`.
    """
    for offset in range(taps.shape[1]):
        for column in lanes(0, taps.shape[2]):
            taps[row, offset, column] = 0.0
    v = scratch(CELL_NODES)
    widest = scratch(CELL_NODES)
    weight = scratch(CELL_NODES)
    place = scratch(CELL_NODES)
    bases = scratch(BASES)
    sums = scratch(PRODUCTS)
    origin, total, largest = origins[row], 0.0, law[law.shape[0] - 1, VARIANCE]
    s, step, best = origin[S], origin[STEP], _best_log_odds(origin, law)
    for g in lanes(0, law.shape[0]):
        total += math.exp(_log_odds(origin, law, g) - best)
    factor = step * origin[CHANCE] / total
    for panel in range(int(origin[START]), int(origin[END])):
        low = _cut(origin, panels, panel) / step
        high = min(_cut(origin, panels, panel + 1) / step, 1.0 * (taps.shape[1] - HALF))
        column = _column(origin, panels, panel, 0)
        for cell in range(int(min(low, high)), math.ceil(high) * (low < high)):
            start = max(low, 1.0 * cell)
            width = min(high, cell + 1.0) - start
            for i in lanes(0, gauss.shape[1]):
                v[i], weight[i] = (start + width * gauss[0, i]) * step, 0.0
                widest[i] = kernels.log_normal_step(v[i], 1.0, largest)
                place[i] = _place(panels, panel, s + v[i] * v[i])
            for g in range(law.shape[0]):
                odds = _log_odds(origin, law, g) - best
                for i in lanes(0, gauss.shape[1]):
                    weight[i] += math.exp(odds + widest[i] + _log_ratio(law, g, 1.0, v[i]))
            for node in range(NODES):
                for i in lanes(0, gauss.shape[1]):
                    mass = weight[i] * width * factor * gauss[1, i]
                    bases[node * CELL_NODES + i] = mass * _basis(to_powers, node, place[i])
            for i in lanes(0, PRODUCTS):
                sums[i] = 0.0
            for point in range(CELL_NODES):
                within = start + width * gauss[0, point] - cell
                for near in lanes(0, cardinal.shape[1]):
                    share = 0.0
                    for power in range(STENCIL):
                        share = share * within + cardinal[STENCIL - 1 - power, near]
                    for node in range(NODES):
                        sums[node * STENCIL + near] += bases[node * CELL_NODES + point] * share
            for near in range(STENCIL):
                line = taps[row, abs(cell + near + 1 - HALF)]
                for node in lanes(0, NODES):
                    line[column + node] += sums[node * STENCIL + near]
