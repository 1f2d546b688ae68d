"""A rule as a table, and in words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oabench._output.tables import table
from oabench._problem.priors import NormalInverseGamma
from oabench._problem.settings import DEFAULT_TOLERANCE
from oabench._solver.rule.actions import Actions
from oabench_backends.model.boundaries import Threshold
from oabench_backends.model.counts import Choices
from oabench_backends.model.two_arms import Switches
from oabench_backends.numerics.types import Floats

SHOWN_ROWS = 30
SPREAD = 3.0  # standard deviations of log s, that a table along q covers beyond the variances
ALONG_Q = 21
HEADINGS = {
    "batch": "after batch",
    "continue_above_x": "go on if x is above",
    "continue_above_t": "go on if t is above",
    "continue_above_z": "stop if z is at most",
    "ship_above_z": "ship if z is above",
}


def likely_variances(rule: Actions) -> tuple[float, float]:
    """The least and the greatest, in invariant units."""
    prior, unit = rule.problem.prior, float(rule.units.variance)
    if isinstance(prior, NormalInverseGamma):
        return float(prior.scale / prior.shape) / 2, 2 * float(prior.scale / prior.shape)
    low, high = rule.problem.variances or (unit, unit)
    return low / unit, high / unit


def likely_squares(rule: Actions, k: int, count: int) -> Floats:
    """Values of q or s after batch k, evenly spaced in their logarithm, in the problem's units."""
    n = rule.problem.schedule.used[k]
    low, high = likely_variances(rule)
    factor = 1 + SPREAD * math.sqrt(2 / n)
    return float(rule.units.squares) * n * np.geomspace(low / factor**2, high * factor, count)


def by_batch(rule: Actions) -> dict[str, tuple[float, ...]]:
    """The columns of a rule that has a number or two for each look. Any other rule has none."""
    names = ("continue_above_x", "continue_above_z", "continue_above_t", "ship_above_x", "ship_above_z")
    return {name: column for name in names if (column := getattr(rule, name))}


def rule_rows(rule: Actions) -> Iterator[dict[str, Any]]:
    columns = by_batch(rule)
    for k, boundary in enumerate(rule.boundaries, start=1):
        if columns:
            yield {"batch": k} | {name: column[k - 1] for name, column in columns.items()}
        elif isinstance(boundary, Switches):
            scores = enumerate(np.multiply(boundary.x, float(rule.units.income)).tolist(), start=1)
            yield from ({"batch": k, "count": count, "first_above_x": x} for count, x in scores)
        elif isinstance(boundary, Threshold):
            q = likely_squares(rule, k, ALONG_Q)
            x = rule.threshold(k, q)
            rows = zip(q.tolist(), x.tolist(), rule.deviations(k, x, q).tolist(), strict=True)
            yield from (
                {"batch": k, "q": q, "continue_above_x": x, "s": s if s >= 0 else None} for q, x, s in rows
            )
        else:
            raise rule.lacks("rows", "chance_of_first" if isinstance(boundary, Choices) else "continues")


def rule_text(rule: Actions) -> str:
    if rule.skip_probability == 1:
        return "Never try the challenger."
    skip = f"With probability {rule.skip_probability:.4g}, never try the challenger. Otherwise:\n\n"
    return skip * (rule.skip_probability > 1e-9) + _looks(rule)


def _looks(rule: Actions) -> str:
    if not rule.boundaries:
        return "Give the one batch to the challenger."
    if not (columns := by_batch(rule)):
        what, method = {
            Switches: ("Which arm is next depends on the arms' counts and on x", "plays_first"),
            Choices: ("Which arm is next depends on the plays and successes of both", "chance_of_first"),
        }.get(type(rule.boundaries[0]), ("Whether to go on depends on both x and s", "continues"))
        return f"{what}. Save the rule, and ask it with `{method}`."
    if rule.problem.outcome == "bernoulli":
        return _limits(rule.problem.schedule.used[1:], columns["continue_above_x"])
    names = ["continue_above_z", "ship_above_z"] if "ship_above_z" in columns else list(columns)[:1]
    units = float(rule.units.income) if names == ["continue_above_x"] else 1.0
    noise = DEFAULT_TOLERANCE * units  # which a threshold of 0 would show as its digits
    cells = ([0.0 if abs(cell) < noise else cell for cell in columns[name]] for name in names)
    rows = list(zip(range(1, rule.problem.batches), *cells, strict=True))
    return _thinned([HEADINGS[name] for name in ("batch", *names)], rows)


def _limits(items: Sequence[int], limits: Sequence[float]) -> str:
    header = ["after batch", "items", "fewest successes to go on", "chance at just those"]
    looks = enumerate(zip(items, limits, strict=True), start=1)
    rows = [(k, f"{n:,}", f"{math.floor(x) + 1:,}", 1 - x % 1) for k, (n, x) in looks]
    shown = 4 if any(row[3] < 1 for row in rows) else 3  # whole limits need no chance
    return _thinned(header[:shown], [row[:shown] for row in rows])


def _thinned(header: list[str], rows: Sequence[Sequence[Any]]) -> str:
    return table(header, rows[:: 1 + len(rows) // SHOWN_ROWS])
