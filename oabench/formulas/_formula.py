"""A derived formula, beside the paper's."""

import difflib
import re

from attrs import field, frozen
from sympy import Expr, Symbol, sympify

from oabench._checks import quoted
from oabench._errors import InputError
from oabench_derivations import writing
from oabench_derivations.catalogue import ABBREVIATIONS, ENTRIES, RELATED
from oabench_derivations.simplest import simplest
from oabench_derivations.special import defined
from oabench_derivations.variant import Difference, Unreadable, difference, read

GREEK = {"Δ": "Delta", "δ": "delta"}


@frozen
class Formula:
    """What `derive` gives. Printing it shows both versions.

    It has a `name` and a `summary`, and `expression` is its simplest form. `equations` are its numbers in
    the paper, `printed` is the paper's version, and `correction` says what is wrong with that, if anything.
    A kernel has none of these three.

        >>> derive(9).correction
        'm, not m′, in the exponent'
    """

    name: str
    equations: tuple[int, ...]
    summary: str = field(repr=False)
    expression: Expr
    printed: Expr | None = field(repr=False)
    correction: str | None = field(repr=False)

    @property
    def symbols(self) -> dict[str, Symbol]:
        """Those of `expression`, by name.

        >>> list(oa.formulas.derive("delta").symbols)
        ['epsilon', 't', 'x', 'y']
        """
        return {symbol.name: symbol for symbol in sorted(self.expression.free_symbols, key=str)}

    def check(self, variant: Expr | str) -> Difference:
        """Whether `variant` is the same formula, and if not, how it differs.

        It is a sympy expression, whose symbols are matched by name, or text. For one of the paper's formulas
        it may use any of the paper's symbols, and M, N, n, m_prime, D_prime, Delta, delta, C and c.

            >>> derive("Delta").check("(X - k*Y)**2 / (M*k**2)").ratio
            (k + 1)/k
        """
        known, related = (ABBREVIATIONS, RELATED) if self.equations else ({}, {})
        try:
            return difference(self.expression, read(variant, known | self.symbols), related)
        except Unreadable as error:
            raise InputError(str(error)) from None

    def describe(self, latex: bool = False) -> str:
        """What `oabench derive` prints: as text, or with `latex` as LaTeX, with the words in comments.

        >>> print(derive("risk_scale").describe())
        risk_scale (26): R/r at k = 0.
        derived:  sqrt(D_max)*sqrt(K)*sqrt(M1)*sqrt(M2)
        paper:    sqrt(D_max)*sqrt(K)*sqrt(M1)*sqrt(M2)
        They are equal.
        """
        mark = "% " * latex
        lines = [f"{mark}{self.name}{''.join(f' ({number})' for number in self.equations)}: {self.summary}"]
        for source, formula in (("derived:", self.expression), ("paper:", self.printed)):
            if formula is not None:
                lines.append(
                    f"% {source}\n\\[ {writing.latex(formula)} \\]"
                    if latex
                    else f"{source:10}{writing.text(formula)}"
                )
        if self.correction:
            lines.append(f"{mark}The paper has a misprint: {self.correction}.")
        elif self.printed is not None:
            found = self.check(self.printed)
            lines.append(mark + ("They are equal." if found else f"The paper's differs. {found}"))
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.describe()

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {writing.latex(self.expression)}$"


def names(equation: int | str | None = None) -> list[str]:
    """The names that `derive` takes: all of them, or those of the `equation` with this number in the paper.

    >>> names(17)
    ['H', 'C']
    """
    if equation is None:
        return list(ENTRIES)
    key = str(equation).strip() if isinstance(equation, int | str) else ""
    if (name := GREEK.get(key, key)) in ENTRIES:
        return [name]
    if number := re.fullmatch(r"\(?([0-9]{1,9})\)?", key):
        if found := [name for name, entry in ENTRIES.items() if int(number[1]) in entry.equations]:
            return found
        numbers = sorted({number for entry in ENTRIES.values() for number in entry.equations})
        raise InputError(
            f"No formula is derived for ({number[1]}). Choose from: {', '.join(map(str, numbers))}."
        )
    nearest = [name for name in ENTRIES if name.lower() == key.lower()] or difflib.get_close_matches(
        key, ENTRIES
    )
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    raise InputError(f"No formula is called {quoted(equation)}. {hint}`oabench derive` lists them.")


def derive(name: int | str) -> Formula:
    """The formula with this `name`, or the first one in the equation with this number in the paper.

    >>> derive(25).expression
    (epsilon*x - t*y)**2/(epsilon*t*(epsilon + t))
    """
    entry = ENTRIES[names("" if name is None else name)[0]]
    expression = simplest(defined(sympify(entry.derive())))
    return Formula(entry.name, entry.equations, entry.summary, expression, entry.printed, entry.correction)
