"""A rule's regret and chances at many points, and the points at which a rule is shown by default."""

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from oabench._output.numbers import to_digits
from oabench._output.results import Picture
from oabench._output.tables import records, table
from oabench._problem.parameters import Parameters, Range
from oabench._solver.rule import Rule
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_STAGES = 12
STANDARD_ERRORS = 5.0  # that a range of effects has on each side, unless the problem gives one


@frozen(eq=False)
class Profile(Picture):
    """Arrays over the points (`alpha`, `beta`), whose `names` depend on the model and the units.

    `regret` is in the problem's units, within `error` or to `digits`. `stop_chance[..., k]` is the chance of
    returning after exactly k batches, `ship_chance` likewise with a concurrent control, and
    `challenger_share` the expected share of the items. What a model, or a `backend` and its `quadrature`,
    cannot give is None.

    >>> rule = oa.Rule.from_cutoffs(oa.Problem(batches=2, packets=5), continue_above_z=[0])
    >>> print(oa.profile(rule, alpha=0, beta=1))
    alpha  beta  regret  challenger_share  stop 0  stop 1
    0      1     0       0.7500            0.0000  0.5000
    Largest here: 0, at alpha = 0 and beta = 1.
    """

    alpha: Floats
    beta: Floats
    regret: NDArray[Any]
    stop_chance: Floats | None
    ship_chance: Floats | None
    challenger_share: Floats | None
    error: float | None
    backend: str
    quadrature: str
    digits: int | None
    names: tuple[str, str]

    def _columns(self, stages: int | None = None) -> dict[str, Any]:
        columns = dict(zip((*self.names, "regret"), (self.alpha, self.beta, self.regret), strict=True))
        endings = {"stop": self.stop_chance, "ship": self.ship_chance}
        given = {
            name: np.moveaxis(chances, -1, 0)[:stages]
            for name, chances in endings.items()
            if chances is not None
        }
        by_stage = {
            f"{name}_after_{k}": chance for name, chances in given.items() for k, chance in enumerate(chances)
        }
        return columns | {"challenger_share": self.challenger_share} | by_stage

    def rows(self) -> list[dict[str, Any]]:
        """A record for each point, with the columns of `oabench regret --csv`."""
        return records(self._columns())

    @property
    def summary(self) -> str:
        at = self.regret.argmax()
        place = f"{self.names[0]} = {self.alpha.flat[at]:g} and {self.names[1]} = {self.beta.flat[at]:g}"
        return f"Largest here: {float(self.regret.flat[at]):.6g}, at {place}."

    def __str__(self) -> str:
        stages = SHOWN_STAGES // (1 + (self.ship_chance is not None))
        rows = records(self._columns(stages))
        shown = [
            [
                first,
                second,
                to_digits(regret, self.digits) if self.digits else regret,
                *(f"{p:.4f}" for p in chances),
            ]
            for first, second, regret, *chances in map(dict.values, rows)
        ]
        is_cut = self.stop_chance is not None and self.stop_chance.shape[-1] > stages
        more = ["Later batches are in rows(), --csv and --json."] * is_cut
        return "\n".join(
            [table([name.replace("_after_", " ") for name in rows[0]], shown), *more, self.summary]
        )

    def _draw(self, axes: "Axes") -> None:
        from oabench._solver.plots import draw_values

        draw_values(axes, self.names, self.alpha, self.beta, self.regret.astype(float), "regret")


def axis_names(rule: Rule) -> tuple[str, str]:
    if rule.problem.outcome == "bernoulli":
        return "rate", "baseline" if rule.problem.baseline else "second_rate"
    return ("alpha", "beta") if rule.largest_variance is None else ("mean", "variance")


def shown_ranges(rule: Rule) -> tuple[Range, Range]:
    """The problem's set of parameters, or else its variances and a few standard errors."""
    problem, units = rule.problem, rule.units
    given = problem.ranges or Parameters()
    if problem.baseline is not None:
        rate = float(problem.baseline)
        reach = STANDARD_ERRORS * (rate * (1 - rate) / problem.items) ** 0.5
        return given.rate or (max(rate - reach, 0), min(rate + reach, 1)), (rate, rate)
    if problem.outcome == "bernoulli":
        return given.rate or (0, 1), given.rate or (0.2, 0.8)
    variances = given.beta or given.variance or problem.variances or (float(units.variance),) * 2
    reach = STANDARD_ERRORS * problem.schedule.effect_scale
    low, high = given.effect or (-reach, reach)
    unit = float(units.mean) * (variances[1] / float(units.variance)) ** 0.5
    return given.alpha or given.mean or (low * unit, high * unit), variances
