"""A density as atoms: Gauss rules for the density itself, so that its peaks and jumps cost little."""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
from attrs import evolve

from oabench._arrays import elementwise
from oabench._errors import InputError, ToleranceError
from oabench._problem.priors import Density
from oabench._problem.units import Units
from oabench_backends.model.priors import Continuous, Points
from oabench_backends.numerics.adaptive import Pieces, subdivide
from oabench_backends.numerics.types import Floats, Indices

FIRST_PIECES = 24
SCAN_EFFECTS, SCAN_VARIANCES, MOST_PEAKS = 4097, 65, 24
SKETCH_SIZE = 400
MOST_VARIANCES, MOST_EFFECTS = 170, 200


class Discretiser:
    """Works in log β, and in the place along the range of α, which is α/√β if `effect` bounds the density."""

    def __init__(self, density: Density, units: Units, packets: int, tolerance: float) -> None:
        self.density, self.units, self.packets = density, units, packets
        support = density.support.in_invariant(units)
        effects, self.power = (support.alpha, 0.0) if support.alpha else (support.effect, 0.5)
        assert effects
        assert support.beta
        self.effects = effects
        self.low, self.high = map(math.log, support.beta)
        # Each side of 0 gets rules of its own, as the losses have a kink there.
        sides = list(pairwise(sorted({*effects, min(max(0.0, effects[0]), effects[1])})))
        self.variance_nodes = 2.5 + (self.high - self.low) * (1.15 * math.sqrt(packets / 2) + 3)
        widest = max(high - low for low, high in sides) * math.exp(self.low * (self.power - 0.5))
        self.effect_nodes = 2.5 + 1.1 * widest
        if self.variance_nodes > MOST_VARIANCES or self.effect_nodes > MOST_EFFECTS:
            raise InputError(
                "The density's ranges are too wide for this many packets. Narrow beta or alpha, use fewer "
                "and larger packets, or give atoms."
            )
        self.height = 1.0  # `_pdf` divides by it, so it is set before the scan that finds it
        places = np.linspace(*effects, SCAN_EFFECTS)
        sample = self._pdf(places, np.unique(np.linspace(self.low, self.high, SCAN_VARIANCES))[:, None])
        if not sample.any():
            raise InputError("pdf is 0 all over its ranges. Narrow them to where it has mass.")
        self.height = sample.max()
        mass = (sample / self.height).mean() * (effects[1] - effects[0])
        self.precision = max(1e-4 * tolerance / max(1, widest / 10), 1e-13)
        self.accuracy = self.precision * mass / FIRST_PIECES
        # A narrow peak cannot hide from a piece that ends on it.
        peaks = places[_peaks(sample.max(axis=0))]
        self.sides = [
            np.union1d(np.linspace(low, high, FIRST_PIECES + 1), np.clip(peaks, low, high))
            for low, high in sides
        ]
        self.variances = self._variances()

    def _pdf(self, place: Floats, log_beta: Floats) -> Floats:
        beta = np.exp(log_beta)
        alpha, units = place * beta**self.power, self.units
        values = elementwise(self.density.pdf, alpha * float(units.mean), beta * float(units.variance))
        if not (np.isfinite(values) & (values >= 0)).all():
            raise InputError("pdf must be finite and 0 or more all over its ranges, their ends included.")
        result: Floats = values / self.height * beta ** (1 + self.power)
        return result

    def _along_effects(self, edges: Floats, log_beta: Floats) -> Pieces:
        """Each piece is owned by the index of its variance."""
        count = len(edges) - 1
        pieces = subdivide(
            lambda owner, place: self._pdf(place, log_beta[owner // count]),
            np.tile(edges[:-1], len(log_beta)),
            np.tile(np.diff(edges), len(log_beta)),
            self.accuracy / 10,
        )
        return evolve(pieces, owner=pieces.owner // count)

    def _rows(self, log_beta: Floats) -> list[Pieces]:
        return [self._along_effects(side, log_beta) for side in self.sides]

    def _probe(self, rows: list[Pieces], log_beta: Floats) -> Floats:
        """Each row's integral of an arbitrary function, which shows if its mass changes or moves."""
        total = np.zeros(len(log_beta))
        for part in rows:
            z = part.points * np.exp(log_beta[part.owner, None] * (self.power - 0.5))
            total += _totals(part, 2 + np.sin(1 + np.abs(z) + z / 2))
        return total

    def _variances(self) -> Callable[[float], tuple[Floats, Floats]]:
        """Nodes in log β and their shares, for any fineness."""
        if self.low == self.high:
            return lambda _: (np.array([self.low]), np.ones(1))
        count = max(FIRST_PIECES, round(self.variance_nodes))
        starts, width = np.linspace(self.low, self.high, count, endpoint=False, retstep=True)
        pieces = subdivide(
            lambda _, at: self._probe(self._rows(at.ravel()), at.ravel()).reshape(at.shape),
            starts,
            np.full(count, width),
            self.accuracy * (self.high - self.low),
        )
        log_beta = pieces.points.ravel()
        rows = self._rows(log_beta)
        masses = evolve(pieces, values=_masses(rows).reshape(pieces.values.shape)).masses.ravel()

        def gauss(fineness: float) -> tuple[Floats, Floats]:
            return _gauss_rule(log_beta, masses, math.ceil(self.variance_nodes * fineness))

        # A Gauss rule serves only if the effects' law changes smoothly with β.
        nodes, shares = gauss(2.5)
        tried = self._rows(nodes)
        probed = shares @ (self._probe(tried, nodes) / np.maximum(_masses(tried), 1e-300))
        if abs(probed / pieces.masses.sum() - 1) < 30 * self.precision:
            return gauss
        kept, shares = _fewest_rows(self._sketch(rows, log_beta), masses, self.precision)
        return lambda _: (log_beta[kept], shares)

    def _sketch(self, rows: list[Pieces], log_beta: Floats) -> Floats:
        """For each row, random sums of the density that it gives to all the data's x and s."""
        rng, beta = np.random.default_rng(0), np.exp(log_beta)

        def mixed(columns: Floats) -> Floats:
            return columns @ rng.standard_normal((columns.shape[1], SKETCH_SIZE))

        along_x, sd = [], np.sqrt(beta)
        for part in rows:
            alpha = part.points * beta[part.owner, None] ** self.power
            spread = sd[part.owner, None]
            for x in np.arange(alpha.min() - 3 * sd.max(), alpha.max() + 3 * sd.max(), 0.6 * sd.min()):
                along_x.append(_totals(part, np.exp(-(((alpha - x) / spread) ** 2) / 2) / spread))
        width = math.sqrt(2 / self.packets)
        ratio = np.arange(self.low - 3 * width, self.high + 3 * width, 0.6 * width) - log_beta[:, None]
        along_s = np.exp((ratio - np.expm1(ratio)) / width**2)
        return mixed(np.transpose(along_x) / np.maximum(_masses(rows), 1e-300)[:, None]) * mixed(along_s)

    def points(self, fineness: float) -> Points:
        log_beta, shares = self.variances(fineness)
        parts = self._rows(log_beta)
        columns, count = [], math.ceil(self.effect_nodes * fineness)
        for row, (beta, share) in enumerate(zip(np.exp(log_beta), shares, strict=True)):
            own = [(part, part.owner == row) for part in parts]
            rules = [
                _gauss_rule(part.points[mine].ravel(), part.masses[mine].ravel(), count) for part, mine in own
            ]
            place, weight = np.concatenate(rules, axis=1)
            if len(place):
                columns.append(
                    [place * beta**self.power, np.full(len(place), beta), share * weight / weight.sum()]
                )
        alpha, beta, weight = np.concatenate(columns, axis=1)
        return Points(alpha.tolist(), beta.tolist(), (weight / weight.sum()).tolist())


def discretise(density: Density, units: Units, packets: int, tolerance: float) -> Continuous:
    return Continuous(cache(Discretiser(density, units, packets, tolerance).points))


def _totals(part: Pieces, factor: Floats | float = 1.0) -> Floats:
    return np.bincount(part.owner, (part.masses * factor).sum(axis=1)).astype(float)


def _masses(rows: list[Pieces]) -> Floats:
    result: Floats = np.sum([_totals(part) for part in rows], axis=0)
    return result


def _fewest_rows(features: Floats, masses: Floats, precision: float) -> tuple[Indices, Floats]:
    """A few rows, and positive shares with which they have the mean features of all (Carathéodory)."""
    from scipy.optimize import nnls

    (held,) = np.nonzero(masses > 1e-6 * precision * masses.sum())
    basis, sizes, _ = np.linalg.svd(features[held], full_matrices=False)
    basis = basis[:, sizes > precision * sizes[0]]
    if basis.shape[1] == SKETCH_SIZE:
        raise ToleranceError("pdf has too much detail. Smooth it, give atoms, or ask for a looser tolerance.")
    shares, _ = nnls(basis.T, basis.T @ masses[held] / masses.sum(), maxiter=100 * len(held))
    return held[shares > 0], shares[shares > 0]


def _peaks(values: Floats) -> Indices:
    """The highest local maxima inside a row."""
    found = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    return found[np.argsort(-values[found])[:MOST_PEAKS]]


def _gauss_rule(points: Floats, masses: Floats, count: int) -> tuple[Floats, Floats]:
    """At most `count` nodes and weights with the moments of a discrete measure, by Lanczos iteration."""
    total = masses.sum()
    if total == 0:
        return np.zeros(0), np.zeros(0)
    vectors = np.zeros((count, len(points)))
    vectors[0] = np.sqrt(masses / total)
    shortest = 1e-11 * np.abs(points).max()
    for done in range(1, count):
        vector = points * vectors[done - 1]
        for _ in range(2):  # the second pass removes what rounding left
            vector -= (vectors[:done] @ vector) @ vectors[:done]
        length = math.sqrt(vector @ vector)
        if length <= shortest:
            vectors = vectors[:done]
            break
        vectors[done] = vector / length
    nodes, basis = np.linalg.eigh((vectors * points) @ vectors.T)
    return nodes, total * basis[0] ** 2
