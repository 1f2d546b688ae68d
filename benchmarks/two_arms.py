"""A concurrent control, two unknown Gaussian arms, and the normal prior."""

from functools import partial
from typing import Any

import oabench as oa
from benchmarks.case import Case

NORMAL = oa.Normal(-0.5, 4)


def control(batches: int, **keys: Any) -> oa.Problem:
    return oa.Problem(batches=batches, packets=1, incumbent="concurrent", **keys)


def arms(batches: int, **keys: Any) -> oa.Problem:
    return oa.Problem(batches=batches, packets=1, incumbent="unknown", **keys)


CASES = [
    Case("a control's game, K = 20", partial(oa.minimax, control(20, criterion="avoidable")), 1),
    Case("a control's game, K = 200", partial(oa.minimax, control(200, criterion="avoidable")), 10),
    Case(
        "two arms' game, K = 50", partial(oa.minimax, arms(50, parameters=oa.Parameters(alpha=(-10, 10)))), 10
    ),
    # Inputs that nothing was tuned to.
    Case("a control with a normal prior, K = 10,000", partial(oa.solve, control(10_000, prior=NORMAL))),
    Case("two arms with a normal prior, K = 12", partial(oa.solve, arms(12, prior=NORMAL))),
    Case("two arms with a normal prior, K = 100", partial(oa.solve, arms(100, prior=NORMAL))),
    Case(
        "one arm with a normal prior, K = 1,000",
        partial(oa.solve, oa.Problem(batches=1000, packets=1, prior=NORMAL)),
    ),
]
