"""A claim about one equation, and its verdict."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from attrs import frozen
from sympy import Expr, sympify

from oabench_derivations.proof import refuted, same

Formulas: TypeAlias = Expr | tuple[Expr, ...]


@frozen
class Misprint:
    """`slip` is the `correction` in reverse: it makes the `printed` formula out of the right one."""

    printed: Expr
    slip: Callable[[Expr], Expr]
    correction: str

    def explains(self, right: Expr) -> bool:
        """Whether the printed formula differs from the right one, and in exactly this way."""
        return same(self.slip(right), self.printed) and refuted(right, self.printed)


@frozen
class Check:
    """`derive()` must equal `stated`, term by term if they are tuples.

    Where the paper has a misprint, `stated` is the corrected formula.
    """

    equation: str  # its number in the paper, or the kernel's name
    subject: str
    derive: Callable[[], Formulas]
    stated: Formulas
    misprint: Misprint | None = None

    def verdict(self) -> Literal["holds", "misprint", "fails"]:
        if not same(self.derive(), self.stated):
            return "fails"
        if self.misprint is None:
            return "holds"
        return "misprint" if self.misprint.explains(sympify(self.stated)) else "fails"
