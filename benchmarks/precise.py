"""Many digits on mpmath, error estimate included."""

from functools import partial

import oabench as oa
from benchmarks.case import Case
from benchmarks.problems import ONE_VARIANCE, TWO_VARIANCES

MINUTE = 85  # in Y, roughly
CONJUGATE = oa.NormalInverseGamma(mean=-0.5, kappa=0.1, shape=5, scale=4)
GAME = oa.Problem(batches=12, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=(0.7, 1)))


def case(
    name: str, prior: oa.Atoms | oa.NormalInverseGamma, batches: int, digits: int, target: float | None = None
) -> Case:
    problem = oa.Problem(batches=batches, packets=5, prior=prior, first_batch="forced")
    job = partial(oa.solve, problem, backend="mpmath", digits=digits)
    return Case(f"{name}, {batches} batches, {digits} digits", job, target)


CASES = [
    case("two variances", TWO_VARIANCES, 2, 30, MINUTE),
    case("two variances", TWO_VARIANCES, 3, 10, 10 * MINUTE),
    case("one variance", ONE_VARIANCE, 12, 25, 2 * MINUTE),
    case("a conjugate prior", CONJUGATE, 2, 30, MINUTE),
    case("a conjugate prior", CONJUGATE, 12, 10),
    Case("the paper's game, 15 digits", partial(oa.minimax, GAME, backend="mpmath", digits=15), 5 * MINUTE),
]
