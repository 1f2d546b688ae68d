"""How commands show and save a rule."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from oabench.cli.output import note, print_table

if TYPE_CHECKING:
    from oabench import Rule

SHOWN_BATCHES = 30


def save_rule(rule: "Rule", output: Path | None) -> None:
    if output:
        rule.save(output)
        note(f"Wrote {output}")


def describe_rule(rule: "Rule") -> None:
    if rule.skip_probability == 1:
        print("\nNever try the challenger.")
        return
    if rule.skip_probability > 1e-9:
        print(f"\nWith probability {rule.skip_probability:.4g}, never try the challenger. Otherwise:")
    if rule.problem.outcome == "bernoulli":
        _describe_counts(rule)
        return
    name, thresholds = ("x", rule.continue_above_x) if rule.continue_above_x else ("t", rule.continue_above_t)
    if thresholds is None:
        print(
            "\nWhether to go on depends on both x and s. Save the rule with -o, and ask it with `continues`."
        )
    elif thresholds:
        stride = 1 + len(thresholds) // SHOWN_BATCHES
        print()
        print_table(
            ["after batch", f"go on if {name} is above"], list(enumerate(thresholds, start=1))[::stride]
        )


def _describe_counts(rule: "Rule") -> None:
    if (limits := rule.continue_above_x) is None:
        print(
            "\nThe arm to play depends on four counts. Save the rule with -o, and ask its `chance_of_first`."
        )
    elif limits:
        rows = [
            (k, n, math.floor(x) + 1, f"{1 - x % 1:.6g}")
            for k, (n, x) in enumerate(zip(rule.problem.schedule.used[1:], limits, strict=True), start=1)
        ]
        print()
        print_table(
            ["after batch", "items", "fewest successes to go on", "chance at just those"],
            rows[:: 1 + len(rows) // SHOWN_BATCHES],
        )
