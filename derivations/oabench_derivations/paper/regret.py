"""Theorems 3 and 4 from (1), the definition of the regret, by induction over the batches.

The claim at stage k is that the recursion's value is the prior's mean of the likelihood times the regret
still to come. It is trivial at k = K. Given it at k + 1, one step of the printed recursion must give it at k.
"""

from functools import cache

from attrs import frozen
from sympy import Dummy, Expr, Max, S, sqrt, symbols

from oabench_derivations.densities import chi_squared, half_line, normal
from oabench_derivations.proof import cancelled
from oabench_derivations.symbols import M2, D, M, m

# A prior on two arbitrary points stands for any: every formula is linear in the prior.
other_m = symbols("other_m", real=True)
other_D, weight, other_weight = symbols("other_D weight other_weight", positive=True)
# The rule's chance of taking the next batch, and the mean income that it earns after that one.
chance = symbols("sigma", positive=True)
later, other_later = symbols("later other_later", real=True)
OTHER = {m: other_m, D: other_D, later: other_later}


def averaged(formula: Expr, other: dict[Expr, Expr] = OTHER) -> Expr:
    return weight * formula + other_weight * formula.xreplace(other)


@cache
def batch_income() -> Expr:
    """The mean of a batch's income, over its squared deviations and the square of its standard score."""
    square, deviations = Dummy(positive=True), Dummy(positive=True)
    both_signs = sum(M * m + sqrt(M * D) * z for z in (sqrt(square), -sqrt(square)))
    over_income = half_line(normal(sqrt(square), 0, 1) * sqrt(square).diff(square), square)
    return both_signs * over_income * cancelled(half_line(chi_squared(deviations, M2 - 1), deviations))


def regret(batches: Expr, chance: Expr = chance, later: Expr = later) -> Expr:
    """(1) over so many batches. The incumbent's mean income is 0, and a rule that returns to it stays."""
    return batches * M * Max(0, m) - chance * (batch_income() + later)


@frozen
class Recursion:
    """One step of (27) and (28), or of (30) and (31), at one point of the prior."""

    stop_loss: Expr
    batch_loss: Expr
    kernel: Expr
    likelihood: Expr
    likelihood_after: Expr
    density: Expr  # of the batch

    def step(self, regret_after: Expr) -> Expr:
        """`regret_after` is a mean over the batch, so the rest of the integrand must cancel its density."""
        weighting = cancelled(self.kernel * self.likelihood_after / (self.likelihood * self.density))
        going_on = self.batch_loss + weighting * self.likelihood * regret_after
        return (1 - chance) * self.stop_loss + chance * going_on


def regret_after(batches: Expr) -> Expr:
    """The mean of (1) over the batches that follow the next."""
    return (batches - 1) * M * Max(0, m) - later


def losses(batches: Expr) -> tuple[Expr, Expr]:
    """Of returning for so many batches, and of one batch with the challenger."""
    return regret(batches, S.Zero), regret(S.One, S.One, S.Zero)
