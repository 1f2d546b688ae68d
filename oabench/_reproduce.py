"""Section 2 of the paper, and what it leaves open."""

from pathlib import Path

import numpy as np
from attrs import frozen

from oabench._minimax import minimax
from oabench._output.figures import colours, figure
from oabench._output.files import PathLike
from oabench._output.results import Result
from oabench._output.tables import table
from oabench._problem.parameters import Parameters
from oabench._problem.priors import Atoms
from oabench._problem.problem import Problem
from oabench._solver.profile import Profile
from oabench._solver.regret import profile
from oabench._solver.rule import Rule
from oabench._solver.solution import solve

EXAMPLE = Problem(
    batches=12,
    packets=5,
    prior=Atoms([(3.5, 1, 0.16), (-5, 1, 0.84)]),
    parameters=Parameters(alpha=(-5, 5), beta=(0.7, 1)),
)
VARIANCES = (1, 0.9, 0.8, 0.7)
PRINTED = {"risk": 0.47, "largest_regret": 0.48}


@frozen(kw_only=True)
class Reproduction(Result):
    """The paper's example, in invariant units: its Bayes `risk` and that one's `error`, and its rule's
    `largest_regret`, at `worst_alpha` and `worst_beta`.

    `minimax_lower` and `minimax_upper` bracket the game's value. `printed` has the paper's own figures, and
    `figures` the paths of two pictures.

    >>> oa.reproduce("figures").printed
    {'risk': 0.47, 'largest_regret': 0.48}
    """

    risk: float
    error: float | None
    largest_regret: float
    worst_alpha: float
    worst_beta: float
    minimax_lower: float
    minimax_upper: float
    printed: dict[str, float]
    figures: tuple[Path, Path]

    def __str__(self) -> str:
        worst = f"{self.largest_regret:.6f}, at alpha = {self.worst_alpha:.2f}, D = {self.worst_beta:g}"
        rows = [
            ("Bayes risk", f"about {self.printed['risk']}", f"{self.risk:.9f} ± {self.error:.0e}"),
            ("Its rule's largest regret", f"about {self.printed['largest_regret']}", worst),
            ("Minimax regret", "not given", f"{self.minimax_lower:.7f} to {self.minimax_upper:.7f}"),
        ]
        return (
            "Kolnogorov (2023), section 2: 12 batches of 5 packets, |alpha| <= 5, 0.7 <= D <= 1.\n\n"
            f"{table(['', 'the paper', 'oabench'], rows)}\n\n"
            f"Fig. 1:    {self.figures[0]}\nBoundary:  {self.figures[1]}"
        )


def reproduce(out: PathLike = "oabench-figures", backend: str | None = None) -> Reproduction:
    """Solves the paper's example, and draws its Fig. 1 and the boundary into the folder `out`.

    `backend` is a name, as for `solve`.

    >>> oa.reproduce("figures").risk
    0.467214805...
    """
    solution = solve(EXAMPLE, backend=backend, tolerance=1e-9)
    game = minimax(EXAMPLE, backend=backend)
    alpha = np.linspace(-5, 5, 10_001)
    curves = profile(solution.rule, alpha, np.array(VARIANCES)[:, None], backend=backend, tolerance=1e-8)
    figures = Path(out, "figure-1.png").resolve(), Path(out, "boundary.png").resolve()
    _figure_1(figures[0], curves, profile(game.rule, alpha[::20], 1, backend=backend))
    _boundaries(figures[1], {"the paper's rule": solution.rule, "the minimax rule": game.rule})
    worst = curves.regret.argmax()
    return Reproduction(
        risk=solution.risk,
        error=solution.error,
        largest_regret=float(curves.regret.flat[worst]),
        worst_alpha=float(curves.alpha.flat[worst]),
        worst_beta=float(curves.beta.flat[worst]),
        minimax_lower=game.lower,
        minimax_upper=game.upper,
        printed=PRINTED,
        figures=figures,
    )


def _figure_1(path: Path, bayes: Profile, minimax: Profile) -> None:
    with figure(path) as canvas:
        axes = canvas.subplots()
        curves = zip(bayes.alpha, VARIANCES, bayes.regret, colours(len(VARIANCES)), strict=True)
        for alpha, beta, regret, colour in curves:
            axes.plot(alpha, regret, color=colour, label=f"the paper's rule, D = {beta:g}")
        axes.plot(minimax.alpha, minimax.regret, "k--", label="the minimax rule, D = 1")
        axes.set(xlabel="α", ylabel="regret / √(D̄N)", title="Fig. 1: 12 batches of 5 packets", ylim=(0, 0.52))
        axes.set_xlim(bayes.alpha.min(), bayes.alpha.max())
        axes.legend(loc="lower left", fontsize="small")


def _boundaries(path: Path, rules: dict[str, Rule]) -> None:
    with figure(path) as canvas:
        axes = canvas.subplots()
        for rule in rules.values():
            rule.plot(axes)
        axes.legend(axes.lines, rules, title="goes on above")
