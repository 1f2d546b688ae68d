"""What a search found, in the problem's units and in words."""

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from oabench._errors import ToleranceError
from oabench._minimax.bracket import Bracket
from oabench._minimax.prior import Prior
from oabench._output.numbers import to_digits
from oabench._output.results import Picture
from oabench._output.tables import record_table, table
from oabench._problem.priors import Atom, Atoms, EffectAtom, UsualAtom
from oabench._problem.problem import Problem
from oabench._solver.rule import Rule
from oabench_backends.contract import Number
from oabench_backends.model.boundaries import Cone
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONG_DIGITS = 15  # that are shown of long numbers found to a tolerance
DECISIVE_SHARE = 0.75  # of the value, for the first batch's cost
WITHOUT_DATA = "The rule ignores the data."


@frozen
class Game(Picture):
    """`lower` is the Bayes risk of `worst_prior`, and `upper` the worst criterion of `rule`, with errors.

    They are in the problem's units, and mpmath's numbers if `digits` were asked for. `notes` are warnings,
    and `backend` and `quadrature` made the result. `plot` draws the criterion, and `rows` lists the worst
    prior.

    `derivation` says how the rule was made. Its thresholds are those of the Bayes rule for `rule_prior`. If
    there is a `shrinking`, it has (s₀, p, c) for each batch, and the threshold is multiplied by
    √(c² + (1 − c²)·(1 + (s₀/s)^p)^(−1/p)).

    >>> game = oa.minimax(oa.Problem(packets=[10, 90], incumbent="concurrent", criterion="avoidable"))
    >>> [round(atom.alpha, 1) for atom in game.worst_prior]
    [-4.8, 4.8]
    """

    lower: Number
    upper: Number
    worst_prior: Atoms
    rule: Rule
    notes: tuple[str, ...]
    backend: str
    quadrature: str
    derivation: str = ""
    rule_prior: Atoms | None = None
    shrinking: tuple[tuple[float, float, float], ...] | None = None
    digits: int | None = None

    def rows(self) -> list[dict[str, Any]]:
        return self.worst_prior.rows()

    @property
    def ends(self) -> list[str]:
        digits = self.digits or (0 if isinstance(self.lower, float) else LONG_DIGITS)
        return [to_digits(end, digits + 1) if digits else f"{end:.9g}" for end in (self.lower, self.upper)]

    def __str__(self) -> str:
        name = "avoidable regret" if self.rule.problem.criterion == "avoidable" else "regret"
        head = f"Minimax {name} from {' to '.join(self.ends)}  ({self.backend}, {self.quadrature})"
        parts = [head, f"Worst prior:\n{record_table(self.rows())}", str(self.rule), self.derivation]
        if self.rule_prior and self.rule_prior != self.worst_prior:
            parts.append(f"rule_prior:\n{record_table(self.rule_prior.rows())}")
        if self.shrinking:
            rows = [(k, *row) for k, row in enumerate(self.shrinking, start=1)]
            parts.append(f"shrinking:\n{table(['after batch', 's0', 'p', 'c'], rows)}")
        return "\n\n".join([*parts, *self.notes])

    def _draw(self, axes: "Axes") -> None:
        from oabench._minimax.plot import draw_game

        draw_game(axes, self.rule, self.worst_prior)


class BracketError(ToleranceError):
    """A bracket wider than the tolerance. It still holds: `lower`, `upper` and `rule` are those of `game`.

    >>> try:
    ...     oa.minimax(oa.Problem(batches=500, packets=5, criterion="avoidable"), time_limit=0.001)
    ... except oa.BracketError as unfinished:
    ...     print(unfinished.lower < unfinished.upper)
    True
    """

    def __init__(self, game: Game, ending: str = ".") -> None:
        super().__init__(game, ending)
        self.game, self.worst_prior, self.rule = game, game.worst_prior, game.rule
        self.lower, self.upper, self._ending = game.lower, game.upper, ending

    def __str__(self) -> str:
        ends = f"[{', '.join(self.game.ends)}]"
        width = float(self.upper - self.lower)
        return f"The bracket {ends} is {width:.1e} wide, and did not close{self._ending}"


class SearchInterrupt(KeyboardInterrupt):
    """Ctrl-C during a search. `game` has the bracket and the rule so far."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self.game = game

    def __str__(self) -> str:
        return f"The bracket so far is [{', '.join(self.game.ends)}]."


def game_of(problem: Problem, bracket: Bracket, income: float) -> Game:
    oracle, rule, response = bracket.oracle, bracket.rule, bracket.rule.response
    worst_prior = _as_atoms(problem, bracket.prior, oracle.scale_free)
    rule_prior, shrinking = None, None
    if response:
        on_t = oracle.scale_free or any(isinstance(boundary, Cone) for boundary in rule.boundaries)
        rule_prior = _as_atoms(problem, response.prior, on_t)
        if response.shrinking is not None:
            shrinking = tuple(
                map(tuple, (response.shrinking * [float(problem.units.squares), 1, 1]).tolist())
            )
    return Game(
        bracket.lower * income,
        bracket.upper * income,
        worst_prior,
        Rule(problem, rule.skip, rule.boundaries),
        _notes(bracket),
        oracle.solver.backend,
        oracle.solver.quadrature,
        derivation(worst_prior, rule_prior, shrinking is not None, rule.skip),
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


def derivation(worst_prior: Atoms, rule_prior: Atoms | None, shrunk: bool, skip: float) -> str:
    if rule_prior is None:
        return WITHOUT_DATA
    on_t = isinstance(rule_prior.atoms[0], EffectAtom)
    text = "The thresholds are those of the " + ("best rule on the t statistic" if on_t else "Bayes rule")
    if rule_prior == worst_prior:
        text += " for the worst prior."
    else:
        text += " for rule_prior. The worst prior's own rule may do badly where that prior has no weight."
    if shrunk:
        text += " Each is then multiplied by √(c² + (1 − c²)·(1 + (s0/s)^p)^(−1/p)), from shrinking."
    if 0 < skip < 1:
        text += " The chance of never trying the challenger is set to level the regret at the atoms."
    return text


def _notes(bracket: Bracket) -> tuple[str, ...]:
    oracle, prior, upper, rule = bracket.oracle, bracket.prior, bracket.upper, bracket.rule
    cost = oracle.schedule.unavoidable(prior.alpha).max() * (1 - rule.skip)
    return () if oracle.avoidable else first_batch_note(cost, upper)


def first_batch_note(cost: float, upper: float) -> tuple[str, ...]:
    if not cost > DECISIVE_SHARE * upper:
        return ()
    return (
        f"The first batch's cost at the worst effect is {cost / upper:.0%} of the value, so it "
        "decides the rule, which gives up good challengers to save a little of it. "
        'Consider criterion = "avoidable", or a smaller first batch.',
    )
