"""What a search found, in the problem's units and in words."""

import numpy as np
from attrs import frozen

from oabench._errors import ToleranceError
from oabench._minimax.bracket import Bracket
from oabench._minimax.prior import Prior
from oabench._problem.priors import Atom, Atoms, EffectAtom, UsualAtom
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule
from oabench_backends.model.boundaries import Cone
from oabench_backends.numerics.types import Floats

DECISIVE_SHARE = 0.75  # of the value, for the first batch's cost


@frozen
class Game:
    """`lower` is the Bayes risk of `worst_prior`, and `upper` the worst criterion of `rule`, with errors.

    `derivation` says how the rule was made. Its thresholds are those of the Bayes rule for `rule_prior`. If
    there is a `shrinking`, it has (s₀, p) for each batch, and the threshold is multiplied by
    (1 + (s₀/s)^p)^(−1/(2p)).
    """

    lower: float
    upper: float
    worst_prior: Atoms
    rule: Rule
    notes: tuple[str, ...]
    backend: str
    quadrature: str
    derivation: str = ""
    rule_prior: Atoms | None = None
    shrinking: tuple[tuple[float, float], ...] | None = None


class BracketError(ToleranceError):
    """A bracket wider than the tolerance. It still holds, and comes with its rule."""

    def __init__(self, game: Game, ending: str = ".") -> None:
        super().__init__(game, ending)
        self.game, self.worst_prior, self.rule = game, game.worst_prior, game.rule
        self.lower, self.upper, self._ending = game.lower, game.upper, ending

    def __str__(self) -> str:
        ends, width = f"[{self.lower:.9g}, {self.upper:.9g}]", self.upper - self.lower
        return f"The bracket {ends} is {width:.1e} wide, and did not close{self._ending}"


class SearchInterrupt(KeyboardInterrupt):
    """Ctrl-C during a search. `game` has the bracket and the rule so far."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.game = game

    def __str__(self) -> str:
        return f"The bracket so far is [{self.game.lower:.9g}, {self.game.upper:.9g}]."


def game_of(problem: Problem, bracket: Bracket, income: float) -> Game:
    oracle, rule, response = bracket.oracle, bracket.rule, bracket.rule.response
    worst_prior, rule_prior, shrinking = _as_atoms(problem, bracket.prior, oracle.scale_free), None, None
    if response:
        on_t = oracle.scale_free or any(isinstance(boundary, Cone) for boundary in rule.boundaries)
        rule_prior = _as_atoms(problem, response.prior, on_t)
        if response.shrinking is not None:
            shrinking = tuple((s * float(problem.units.squares), p) for s, p in response.shrinking.tolist())
    return Game(
        bracket.lower * income,
        bracket.upper * income,
        worst_prior,
        Rule(problem, rule.skip, rule.boundaries),
        _notes(bracket),
        oracle.solver.backend,
        oracle.solver.quadrature,
        _derivation(worst_prior, rule_prior, shrinking is not None, rule.skip),
        rule_prior,
        shrinking,
    )


def _as_atoms(problem: Problem, prior: Prior, scale_free: bool) -> Atoms:
    order, units = np.lexsort((prior.alpha, -prior.beta)), problem.units
    alpha, beta, weights = prior.alpha[order], prior.beta[order], prior.weights[order]
    if scale_free:
        return Atoms(map(EffectAtom, _tidy(alpha), weights))
    kind = Atom if problem.largest_variance is None else UsualAtom
    return Atoms(map(kind, _tidy(alpha * float(units.mean)), _tidy(beta * float(units.variance)), weights))


def _tidy(values: Floats) -> list[float]:
    """Without the last digits, so that an atom at the end of a range prints as that end."""
    return [float(f"{value:.14g}") for value in values]


def _derivation(worst_prior: Atoms, rule_prior: Atoms | None, shrunk: bool, skip: float) -> str:
    if rule_prior is None:
        return "The rule ignores the data."
    on_t = isinstance(rule_prior.atoms[0], EffectAtom)
    text = "The thresholds are those of the " + ("best rule on the t statistic" if on_t else "Bayes rule")
    if rule_prior == worst_prior:
        text += " for the worst prior."
    else:
        text += " for rule_prior. The worst prior's own rule may do badly where that prior has no weight."
    if shrunk:
        text += " Each is then multiplied by (1 + (s0/s)^p)^(−1/(2p)), with s0 and p from shrinking."
    if 0 < skip < 1:
        text += " The chance of never trying the challenger is set to level the regret at the atoms."
    return text


def _notes(bracket: Bracket) -> tuple[str, ...]:
    oracle, prior, upper, rule = bracket.oracle, bracket.prior, bracket.upper, bracket.rule
    cost = oracle.schedule.unavoidable(prior.alpha).max() * (1 - rule.skip)
    if oracle.avoidable or not cost > DECISIVE_SHARE * upper:
        return ()
    return (
        f"The first batch's cost at the worst effect is {cost / upper:.0%} of the value, so it "
        "decides the rule, which gives up good challengers to save a little of it. "
        'Consider criterion = "avoidable", or a smaller first batch.',
    )
