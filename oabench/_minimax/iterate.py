"""A prior on a few atoms, its best response, and a quadratic model of the criterion L around each atom.

The Bayes risk is r = Σ wᵢ·L(θᵢ), and the rule is stationary for it. So r changes with wᵢ as L(θᵢ) does, and
with θᵢ as wᵢ·∇L(θᵢ): one forward pass gives the whole gradient.
"""

from collections.abc import Sequence
from functools import cache
from typing import Self

import numpy as np
from attrs import evolve, frozen

from oabench._minimax.oracle import Oracle, Response
from oabench._minimax.prior import Prior
from oabench._minimax.region import Region
from oabench_backends.numerics.types import Flags, Floats

NEIGHBOURHOOD = 0.1  # where an atom's model is trusted, in widths of a peak
SAME_PLACE = 0.01  # likewise: atoms or peaks so close are one
HEAVY = 0.05  # the weight from which an atom belongs on a peak
ROUGHEST = 1e-4  # the tolerance of L at any atom
LOOSER = 30  # times that of the heavy atoms, from which a second pass pays


@frozen(eq=False)
class Strategies:
    """Nature's atoms, and the rule's one random choice: the chance of never trying the challenger."""

    places: Floats
    weights: Floats
    skip: float

    @classmethod
    def of(cls, region: Region, prior: Prior, skip: float) -> Self:
        return cls(region.places(prior.alpha, prior.beta), prior.weights, skip)

    def prior(self, region: Region) -> Prior:
        return Prior(*region.points(self.places), self.weights)

    def within(self, region: Region) -> Self:
        return evolve(self, places=self.places.clip(*region.box))


def criterion_near(
    oracle: Oracle, response: Response, stencils: Sequence["Stencil"], weights: Floats
) -> Floats:
    """L on the stencils, a row for each atom, of which `weights` has as many.

    The barrier holds L at a light atom below the level by the aim over its weight, and it need be no more
    accurate than that. On the full state, where accuracy is dear, light atoms have a pass of their own.
    """
    alpha = np.concatenate([one.alpha for one in stencils])
    beta = np.concatenate([one.beta for one in stencils])
    light = (weights * len(weights) * LOOSER < 1) & (stencils[0].axes > 1)
    values = np.empty(alpha.shape)
    values[~light], _ = oracle.criterion(response.boundaries, alpha[~light], beta[~light])
    if light.any():
        tolerance = oracle.solver.tolerance
        looser = min(tolerance / (len(weights) * weights[light].max()), ROUGHEST)
        rough = oracle.at(max(tolerance, looser), checked=oracle.checked)
        values[light], _ = rough.criterion(response.boundaries, alpha[light], beta[light])
    return values


def peak_widths(oracle: Oracle, region: Region, places: Floats) -> Floats:
    """A rule that uses s can single out an atom. Its peak is then only as wide as the first batch's noise."""
    widths = region.widths(places)
    if not region.has_one_variance:
        alpha, beta = region.points(places)
        widths[..., 0] /= np.sqrt(np.maximum((1 + alpha**2 / beta) * oracle.schedule.share[0], 1))
    return widths


class Stencil:
    """Central differences around each atom, `spacing` widths of a peak apart."""

    def __init__(self, region: Region, places: Floats, widths: Floats, spacing: float) -> None:
        self.axes = 1 if region.has_one_variance else 2
        self.widths = widths
        offsets, to_terms, orders = _differences(self.axes)
        self._to_terms = to_terms / spacing**orders
        self.alpha, self.beta = region.points(places[:, None] + spacing * self.widths[:, None] * offsets)

    def terms(self, values: Floats) -> Floats:
        """For each atom: the value, the gradient and the Hessian."""
        return values @ self._to_terms


@cache
def _differences(axes: int) -> tuple[Floats, Floats, Floats]:
    """At unit spacing: the offsets, the matrix that takes values there to terms, and each term's order."""
    line = (-1.0, 0.0, 1.0)
    by_order = np.array([[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]])
    if axes == 1:
        return np.array([(u, 0.0) for u in line]), by_order.T, np.arange(3.0)
    terms = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (1, 1), (0, 2)]
    to_terms = np.column_stack([np.kron(by_order[i], by_order[j]) for i, j in terms])
    return np.array([(u, v) for u in line for v in line]), to_terms, np.sum(terms, axis=1, dtype=float)


@frozen(eq=False)
class Iterate:
    """Arrays have a row for each atom. A row of `trying`, `skipping` or `shift` is L and its gradient."""

    strategies: Strategies
    stencil: Stencil
    response: Response
    trying: Floats
    skipping: Floats
    hessians: Floats  # made negative, so that a step climbs
    room: Floats  # how far down and up an atom may move along each axis, in widths
    rises: Floats  # that L promises within the neighbourhood
    scale: float  # about the most that L changes with a log weight or a move
    bayes_risk: float
    shift: Floats  # from the last iterate's rule to this one's, at the last one's atoms

    @classmethod
    def of(
        cls, oracle: Oracle, region: Region, strategies: Strategies, aim: float, last: "Iterate | None"
    ) -> Self:
        prior, weights = strategies.prior(region), strategies.weights
        scale = float(weights @ (np.abs(prior.alpha) + np.sqrt(prior.beta)))
        # A central difference over h misplaces a peak by h², and so loses h⁴ of its height.
        spacing = min((aim / scale) ** 0.25 / 3, NEIGHBOURHOOD / 5)
        stencil = Stencil(region, strategies.places, peak_widths(oracle, region, strategies.places), spacing)
        response, axes, count = oracle.best_response(prior), stencil.axes, len(weights)
        both = (stencil, last.stencil) if last else (stencil,)
        values = criterion_near(oracle, response, both, np.tile(weights, len(both)))
        trying = stencil.terms(values[:count])
        skipping = stencil.terms(np.maximum(stencil.alpha, 0))

        mixed = trying + strategies.skip * (skipping - trying)
        gradients = mixed[:, 1 : 1 + axes]
        hessians = negative(mixed[:, 1 + axes :].reshape(-1, axes, axes))
        room = region.room(strategies.places)[..., :axes] / stencil.widths[:, :axes]
        rises = _rises(gradients, hessians, room)
        risk = float(min(weights @ trying[:, 0], np.inf if oracle.forced else weights @ skipping[:, 0]))
        trying, skipping = trying[:, : 1 + axes], skipping[:, : 1 + axes]
        shift = last.shift_to(values[count:]) if last else np.zeros(trying.shape)
        return cls(strategies, stencil, response, trying, skipping, hessians, room, rises, scale, risk, shift)

    def gap(self, loose: int | None) -> float:
        """From the Bayes risk to the highest L at any atom, or around one that may move."""
        heights = self.criterion(self.strategies.skip)[:, 0] + self.rises * self.movable(loose)
        return float(heights.max() - self.bayes_risk)

    @property
    def on_full_state(self) -> bool:
        return self.stencil.axes > 1

    def movable(self, loose: int | None) -> Flags:
        """The heavy atoms, and the first `loose` ones."""
        movable = self.strategies.weights > HEAVY
        movable[:loose] = True
        return movable

    def criterion(self, skip: float) -> Floats:
        """L and its gradient."""
        return self.trying + skip * (self.skipping - self.trying)

    def risk(self, skip: float) -> float:
        """The forward pass's. Unlike the backward pass's, it is of second order in the rule's error."""
        return float(self.strategies.weights @ self.criterion(skip)[:, 0])

    def shift_to(self, values: Floats) -> Floats:
        """From this rule to one that has `values` on the stencil."""
        return self.stencil.terms(values)[:, : 1 + self.stencil.axes] - self.trying

    def moved(self, change: Floats, skip: float) -> Strategies:
        """By each atom's relative change of weight, and its move in widths."""
        places = self.strategies.places.copy()
        weights = self.strategies.weights * (1 + change[:, 0])
        axes = self.stencil.axes
        places[:, :axes] += change[:, 1:] * self.stencil.widths[:, :axes]
        return Strategies(places, weights / weights.sum(), skip)


def _rises(gradients: Floats, hessians: Floats, room: Floats) -> Floats:
    curvatures = -hessians.diagonal(axis1=1, axis2=2)
    least = np.abs(gradients) / NEIGHBOURHOOD + 1e-300
    moves = (gradients / np.maximum(curvatures, least)).clip(*room)
    result: Floats = (moves * (gradients - curvatures * moves / 2)).sum(axis=1)
    return result


def negative(matrices: Floats) -> Floats:
    """Symmetric matrices, with the sign of each positive eigenvalue changed."""
    if matrices.shape[-1] == 1:
        return -np.abs(matrices)
    values, vectors = np.linalg.eigh(matrices)
    result: Floats = -(vectors * np.abs(values)[..., None, :]) @ vectors.swapaxes(-1, -2)
    return result
