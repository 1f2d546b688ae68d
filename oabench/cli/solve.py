"""`oabench solve`."""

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


def solve(
    problem: ProblemPath,
    output: RulePath = None,
    backend: BackendName = None,
    quadrature: QuadratureName = None,
    tolerance: Tolerance = None,
    digits: Digits = None,
    check: Check = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """The Bayes risk and rule for a prior."""
    spare(problem, output, plot)
    stated = oa.read_problem(problem)
    own = own_digits(digits, check, backend or stated.backend)
    solution = oa.solve(stated, backend=backend, quadrature=quadrature, tolerance=tolerance, digits=own)
    for path, write in (output, solution.rule.save), (plot, solution.plot):
        if path:
            write(path)
            note(f"Wrote {path}")
    agreement = oa.cross_check(solution, backend=check, digits=None if own else digits) if check else None
    if as_json:
        print_json({**plain(solution), **({"check": agreement} if agreement else {})})
    else:
        print(solution, *[agreement] * bool(agreement), sep="\n\n")
    if agreement and not agreement.consistent:
        raise oa.ToleranceError("The two backends differ by more than their errors allow.")
