"""`oabench minimax`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import oabench as oa
from oabench.cli.options import (
    BackendName,
    Check,
    Digits,
    ProblemPath,
    QuadratureName,
    RulePath,
    Tolerance,
    own_digits,
    spare,
)
from oabench.cli.output import AsJson, PlotPath, note, plain, print_json

if TYPE_CHECKING:
    from oabench import Game


def minimax(
    problem: ProblemPath,
    output: RulePath = None,
    backend: BackendName = None,
    quadrature: QuadratureName = None,
    tolerance: Tolerance = None,
    digits: Digits = None,
    check: Check = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Then give the bracket and the rule so far, as Ctrl-C does."),
    ] = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """The rule with the least worst regret over a set of parameters."""
    from oabench._minimax import SearchInterrupt

    def report(game: "Game", second: "Game | None" = None) -> None:
        if as_json:
            print_json({**plain(game), **({"check": _bracket(game, second)} if second else {})})
        else:
            print(game)
            if second:
                print(f"\nCheck: from {' to '.join(second.ends)}  ({second.backend})")

    spare(problem, output, plot)
    stated = oa.read_problem(problem)
    own = own_digits(digits, check, backend or stated.backend)
    try:
        game = oa.minimax(
            stated,
            backend=backend,
            quadrature=quadrature,
            tolerance=tolerance,
            digits=own,
            time_limit=time_limit,
        )
    except (oa.BracketError, SearchInterrupt) as unfinished:
        _write(unfinished.game, output, None)
        report(unfinished.game)
        raise
    _write(game, output, plot)
    second = None
    try:
        if check == game.backend:
            raise oa.InputError(f"The game is from {check!r} already. Check it on another backend.")
        if check:
            accuracy = None if digits and not own else tolerance or stated.tolerance or 1e-6
            second = oa.minimax(
                game.rule.problem, backend=check, digits=None if own else digits, tolerance=accuracy
            )
    finally:
        report(game, second)
    if second and not _bracket(game, second)["consistent"]:
        raise oa.ToleranceError("The two backends' brackets do not overlap.")


def _bracket(game: "Game", second: "Game") -> dict[str, object]:
    overlap = max(game.lower, second.lower) <= min(game.upper, second.upper)
    return {
        "lower": second.lower,
        "upper": second.upper,
        "backend": second.backend,
        "consistent": bool(overlap),
    }


def _write(game: "Game", output: Path | None, plot: Path | None) -> None:
    if output:
        game.rule.save(output)
        note(f"Wrote {output}")
    if plot:
        from oabench._output.figures import figure

        with figure(plot, width=11) as canvas:
            for result, axes in zip((game, game.rule), canvas.subplots(1, 2), strict=True):
                result.plot(axes)
        note(f"Wrote {plot}")
