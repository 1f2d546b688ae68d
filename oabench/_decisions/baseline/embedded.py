"""A rule from `solve` or `minimax`, put to work on users' outcomes."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from attrs import frozen

from oabench._errors import InputError
from oabench._solver.rule import Rule


@frozen
class Embedded:
    rule: Rule
    items: int
    given_sd: float | None  # the incumbent's

    @classmethod
    def checked(cls, rule: Rule, items: int | None, sd: float | None) -> Self:
        rule.to_dict()  # refuses a rule that cannot be stored
        problem, packets = rule.problem, sum(rule.problem.sizes)
        items = items or problem.items
        if rule.largest_variance or problem.packet_size > 1:
            if items != problem.items:
                raise InputError(
                    f"The rule is for {problem.items:,} items, not {items:,}. Solve it again for those."
                )
        elif items % packets:
            raise InputError(
                f"The rule has {packets:,} packets of equal size, so items must be a multiple of that."
            )
        if sd is None and not rule.largest_variance and rule.continue_above_t is None:
            raise InputError(
                "The rule is in invariant units. Give sd as well: the sd per item that β = 1 stands for."
            )
        if rule.skip_probability == 1:
            raise InputError(
                "The rule never tries the challenger, so there is nothing to plan. "
                'Keep the incumbent, or solve with first_batch = "forced".'
            )
        return cls(rule, items, sd)

    @cached_property
    def packet_size(self) -> int:
        return self.items // sum(self.rule.problem.sizes)

    @property
    def sizes(self) -> list[int]:
        return [packets * self.packet_size for packets in self.rule.problem.sizes]

    @cached_property
    def reads_spread(self) -> bool:
        return self.rule.continue_above_x is None

    @property
    def unit(self) -> float:
        """The sd per item at β = 1. A rule on the t statistic may take any."""
        variance = self.rule.largest_variance
        return math.sqrt(variance) if variance else self.given_sd or 1.0

    @property
    def sd(self) -> float | None:
        return self.given_sd or (self.unit if self.rule.largest_variance else None)

    def continues(self, look: int, score: Any, sd: Any) -> Any:
        """In the planned state that has this √n·(gain per item) and this sd per item."""
        schedule, units = self.rule.problem.schedule, self.rule.units
        x = score / self.unit * math.sqrt(schedule.elapsed[look])
        s = (schedule.used[look] - 1) * np.minimum(sd / self.unit, 1e100) ** 2
        return self.rule.continues(look, x * float(units.income), s * float(units.squares))

    def least_score(self, look: int, sd: float) -> float:
        """Where stopping turns to going on, at this sd. A Bayes rule may turn more than once, or nowhere."""
        scores = max(self.unit, sd) * np.sinh(np.linspace(-12, 12, 2001))
        for _ in range(5):
            going = self.continues(look, scores, sd)
            turns = np.flatnonzero(going[1:] & ~going[:-1])
            if not turns.size:
                return -math.inf if going[len(going) // 2] else math.inf
            turn = turns[np.abs(scores[turns]).argmin()]
            scores = np.linspace(scores[turn], scores[turn + 1], 500)
        return float(scores[0])
