"""The two steps of a batch: f(w) = E v((w + sd·sinh η)/cosh η), where sinh²η = χ²(extra)/χ²(dof).

First the batch's squared deviations raise the sum of squares: sd = 0, and η > 0. Then its mean moves the
location and raises the sum again: extra = 1, and η has either sign. The density of η is smooth and
log-concave. Gauss rules integrate over it, on pieces that end wherever the new ratio enters another panel.
"""

import math
from functools import cache

import numpy as np

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.ratio.panels import (
    NODES,
    chebyshev,
    nodes_of,
    panel_at,
    places_in,
    series,
    used,
    values_in,
)
from oabench_backends.arrays.primitives import Floats1, Floats2, Floats3, lanes, primitive, scratch
from oabench_backends.host import kernels
from oabench_backends.numerics.panels import gauss
from oabench_backends.numerics.types import Array, Floats

STRAIGHT = 40.0  # beyond this η, log cosh η is a straight line and the ratio no longer moves
NO_DOF = 1e-40  # stands for 0, where η is infinite: a lone first packet shows only its sign
LADDER = 4 * 1.12 ** np.arange(48.0)  # distances from the mode at which to look for the tails, in sds
FIRST_PIECE = 12.0  # at fineness 1, in sds
LONGEST_FIRST_PIECE = 1.5  # the density has poles at ±iπ/2
LENGTHENING = 2.5  # of the distance from the mode, from piece to piece

# A step is a row of these, and then the ends of its pieces. PEAK is the log density at the mode.
SD, DOF, EXTRA, PEAK, ENDS = range(5)
# Rows of `rules`. The transform from values to coefficients follows them.
PLACES, ABSCISSAE, WEIGHTS, TRANSFORM = range(4)


@cache
def rules() -> Floats:
    nodes, transform = chebyshev(NODES)
    return np.vstack([nodes, *gauss(NODES), transform])


class Angles:
    """Where the density of η counts, for each of many steps."""

    def __init__(self, sd: Floats, dof: Floats, extra: Floats, tail: Floats, signed: bool) -> None:
        self.mode = np.arcsinh(np.sqrt((extra - 1) / dof))
        self.width = 1 / np.sqrt(dof * np.minimum(extra, 2))
        peak = _log_densities(np, kernels, self.mode, dof, extra)
        tried = np.maximum(self.mode + self.width * np.stack([-LADDER, LADDER])[..., None], 0)
        faint = (_log_densities(np, kernels, tried, dof, extra) < peak + np.log(tail)) | (tried == 0)
        faint[:, -1] = True
        self.low, self.high = np.take_along_axis(tried, faint.argmax(axis=1)[:, None], axis=1)[:, 0]
        if signed:
            self.low = -self.high
        self._heads = np.array([sd, dof, extra, peak])

    def steps(self, fineness: float) -> Floats:
        first = np.minimum(FIRST_PIECE * self.width, LONGEST_FIRST_PIECE) / math.sqrt(fineness)
        first = np.where(self._heads[DOF] > NO_DOF, first, self.high)
        farthest = np.maximum(self.high - self.mode, self.mode - self.low) / first
        count = math.ceil(math.log(farthest.max(initial=1), LENGTHENING))
        distances = LENGTHENING ** np.arange(count + 1.0)
        ends = self.mode + first * np.concatenate([-distances[::-1], [0], distances])[:, None]
        return np.vstack([self._heads, np.minimum(np.maximum(ends, self.low), self.high)]).T.copy()


def _log_densities(xp: Array, kernels: Array, eta: Array, dof: Array, extra: Array) -> Array:
    size = xp.abs(eta)
    bent = xp.minimum(size, STRAIGHT)
    return kernels.log_angle_density(bent + 1e-150, dof, extra) - dof * (size - bent)


def _pieces(arithmetic: Arithmetic, w: Array, step: Array, rules: Array, edges: Array) -> tuple[Array, ...]:
    """For each piece, in a column: its panel, its points' places and weights, and which w it is for.

    Last comes a function that adds up the points of each w.
    """
    xp, w, inner = arithmetic.xp, w[:, None], edges[1:-1]
    sd, dof, extra, peak, low, *_, high = arithmetic.listed(step)
    squares = (w - inner) * (w + inner) + sd**2
    root = xp.sqrt(xp.maximum(squares, 0.0))
    root, inner = xp.concat([root, -root], axis=1), xp.concat([inner, inner])
    sines = xp.concat([(sd * inner - w * root), sd * xp.sign(w)], axis=1)
    cosines = xp.concat([(w * inner + sd * root) * xp.abs(xp.sign(root)), xp.abs(w)], axis=1)
    met = xp.where(cosines > 0, xp.asinh(sines / xp.maximum(cosines, 1e-200)), low)
    fixed = xp.broadcast_to(step[ENDS:], (w.shape[0], step.shape[0] - ENDS))
    ends = xp.sort(xp.concat([fixed, xp.minimum(xp.maximum(met, low), high)], axis=1), axis=1, stable=False)
    lengths = ends[:, 1:] - ends[:, :-1]
    real = lengths > 0
    row, length = xp.nonzero(real)[0], lengths[real]
    eta = ends[:, :-1][real] + length * rules[ABSCISSAE, :, None]
    logs = _log_densities(xp, arithmetic.kernels, eta, dof, extra)
    weights = xp.exp(logs - peak) * length * rules[WEIGHTS, :, None]
    bent = xp.minimum(xp.maximum(eta, -STRAIGHT), STRAIGHT) if high > STRAIGHT else eta
    after = arithmetic.kernels.ratio_step(xp.take(w[:, 0], row), sd, bent)
    number = xp.maximum(xp.cumulative_sum(xp.astype(xp.reshape(real, (-1,)), xp.int64)) - 1, 0)

    def by_row(values: Array) -> Array:
        scattered = xp.reshape(xp.take(xp.sum(values, axis=0), number), real.shape)
        return xp.sum(xp.where(real, scattered, 0.0), axis=1)

    return *places_in(arithmetic, edges, after, after[NODES // 2, :]), weights, row, by_row


def _angle_to(w: float, sd: float, edge: float, rising: bool) -> float:
    """With tan ψ = sinh η, the new ratio is a sinusoid in ψ."""
    root = math.sqrt(max((w - edge) * (w + edge) + sd * sd, 0.0)) * (1 if rising else -1)
    return math.asinh((sd * edge - w * root) / max(w * edge + sd * root, 1e-200))


def _ratio_after(w: float, sd: float, eta: float) -> float:
    return kernels.ratio_step(w, sd, min(max(eta, -STRAIGHT), STRAIGHT))  # type: ignore[no-any-return]


def _integrate(w: float, step: Floats1, rules: Floats2, edges: Floats1, table: Floats2, mass: float) -> float:
    """The mean of the series in `table`. Given a `mass`, it sets `table` to the moments of that instead."""
    sd, dof, extra, peak = step[SD], step[DOF], step[EXTRA], step[PEAK]
    weights = scratch(NODES)
    places = scratch(NODES)
    older = scratch(NODES)
    newer = scratch(NODES)
    turn = math.asinh(sd / w) if w != 0 else -math.inf  # the new ratio is monotone on either side of this
    total, mean, start, piece = 0.0, 0.0, step[ENDS], ENDS + 1
    before = _ratio_after(w, sd, start)
    panel = panel_at(edges, before)
    while start < step[len(step) - 1]:
        while step[piece] <= start:
            piece += 1
        stop = turn if start < turn < step[piece] else step[piece]
        after = _ratio_after(w, sd, stop)
        while start < stop:
            low, high, end, onward = edges[panel], edges[panel + 1], stop, 0
            if after > high and edges[panel + 2] < math.inf:
                end = min(max(_angle_to(w, sd, high, True), start), stop)
                onward = 1
            elif after < low and panel > 0:
                end = min(max(_angle_to(w, sd, low, False), start), stop)
                onward = -1
            middle, scale = (low + high) / 2, 2 / (high - low + 1e-300)
            for i in range(NODES):
                eta = start + (end - start) * rules[ABSCISSAE, i]
                bent = min(max(abs(eta), 1e-150), STRAIGHT)
                log = kernels.log_angle_density(bent, dof, extra) - dof * max(abs(eta) - bent, 0.0)
                weights[i] = math.exp(log - peak) * (end - start) * rules[WEIGHTS, i]
                place = (kernels.ratio_step(w, sd, math.copysign(bent, eta)) - middle) * scale
                places[i] = min(max(place, -1.0), 1.0)
            if mass == 0:
                for i in range(NODES):
                    total += weights[i]
                    mean += weights[i] * series(table[panel], NODES, places[i])
            else:
                for i in range(NODES):
                    total += weights[i]
                    older[i], newer[i] = weights[i] * places[i], weights[i]
                for degree in range(NODES):
                    moment = 0.0
                    for i in range(NODES):
                        moment += newer[i]
                        older[i], newer[i] = newer[i], 2 * places[i] * newer[i] - older[i]
                    table[panel, degree] += moment
            start, panel = end, panel + onward
    if mass != 0:
        for panel in range(table.shape[0]):
            for degree in range(NODES):
                table[panel, degree] *= mass / total
    return mean / total


def _pull_series(
    arithmetic: Arithmetic, step: Array, rules: Array, edges: Array, values: Array, targets: Array, out: Array
) -> None:
    xp, w = arithmetic.xp, nodes_of(used(arithmetic, targets), rules[PLACES, :])
    panel, places, weights, _, by_row = _pieces(
        arithmetic, xp.reshape(w, (-1,)), step, rules, used(arithmetic, edges)
    )
    means = by_row(weights * values_in(arithmetic, values, panel, places)) / by_row(weights)
    out[: w.shape[0], :] = xp.reshape(means, w.shape) @ rules[TRANSFORM:, :]


@primitive(_pull_series)
def pull_series(
    panel: int, step: Floats1, rules: Floats2, edges: Floats1, values: Floats2, targets: Floats1, out: Floats2
) -> None:
    """f on the panels between `targets`, from v on those between `edges`."""
    low, high = targets[panel], targets[panel + 1]
    if high < math.inf:
        means = scratch(NODES)
        for i in lanes(0, NODES):
            w = low + (high - low) * (rules[PLACES, i] + 1) / 2
            means[i] = _integrate(w, step, rules, edges, values, 0.0)
        for degree in lanes(0, NODES):
            out[panel, degree] = coefficient(rules, means, degree)


def coefficient(rules: Floats2, values: Floats1, degree: int) -> float:
    total = 0.0
    for i in range(NODES):
        total += values[i] * rules[TRANSFORM + i, degree]
    return total


def _push_masses(
    arithmetic: Arithmetic, step: Array, rules: Array, sources: Array, masses: Array, edges: Array, out: Array
) -> None:
    xp = arithmetic.xp
    w = xp.reshape(nodes_of(sources, rules[PLACES, :]), (-1,))
    panel, places, weights, row, by_row = _pieces(arithmetic, w, step, rules, edges[:-1])
    newer = weights * xp.take(masses / by_row(weights), row)
    older, twice, terms = newer * places, 2 * places, []
    owners = xp.astype(panel[:, None] == xp.arange(out.shape[1], device=arithmetic.device), xp.float64)
    for _ in range(NODES):
        terms.append(newer @ owners)
        older, newer = newer, twice * newer - older
    out[...] = 0.0
    out[0, :, :] = xp.sum(xp.stack(terms, axis=2), axis=0)


@primitive(_push_masses)
def push_masses(
    panel: int, step: Floats1, rules: Floats2, sources: Floats1, masses: Floats1, edges: Floats1, out: Floats3
) -> None:
    """The transpose, from `masses` at the nodes between `sources`. `edges` ends in one infinity.

    The sum of `out` over its first axis has the Chebyshev moments of each panel.
    """
    low, high = sources[panel], sources[panel + 1]
    for i in lanes(0, NODES):
        mass, moments = masses[panel * NODES + i], out[panel * NODES + i]
        for target in range(moments.shape[0]):
            for degree in range(NODES):
                moments[target, degree] = 0.0
        if mass != 0:
            w = low + (high - low) * (rules[PLACES, i] + 1) / 2
            _integrate(w, step, rules, edges, moments, mass)
