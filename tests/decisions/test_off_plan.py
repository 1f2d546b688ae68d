import subprocess
import sys
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.stats import binom

import oabench as oa
from oabench._minimax.counts.limits import best_limits


def binary_plan(items, looks, rate, better):
    return oa.plan(items=items, looks=looks, better=better, baseline=rate, binary=True)


def limits_met(plan, counts):
    """By a challenger with no bad outcome."""
    batches = [oa.Summary(b - a, successes=(b - a) * (plan.sign > 0)) for a, b in pairwise([0, *counts])]
    return [round(step.threshold * step.items) for step in plan.decide(batches, cumulative=False).path]


def worst_loss(items, rate, counts, most_errors):
    """Of two looks, by plain sums."""
    rates = rate * np.linspace(0, 8, 801)[:, None]
    errors = np.arange(most_errors[0] + 1)
    arrived = binom.pmf(errors, counts[0], rates)
    first = arrived.sum(axis=1)
    both = (arrived * binom.cdf(most_errors[1] - errors, counts[1] - counts[0], rates)).sum(axis=1)
    given = (counts[1] - counts[0]) * first + (items - counts[1]) * both
    gain = rate - rates[:, 0]
    return (gain * ((items - counts[0]) * (gain > 0) - given)).max()


@pytest.mark.parametrize("first", [990, 1100, 1340, 1900])
def test_a_late_look_has_the_best_of_all_limits(first):
    plan = binary_plan(20_000, [1000, 5000], 0.002, "lower")
    counts = first, 5000
    least = min(worst_loss(20_000, 0.002, counts, each) for each in product(range(1, 8), range(6, 15)))
    assert worst_loss(20_000, 0.002, counts, limits_met(plan, counts)) <= 1.01 * least


@pytest.mark.parametrize(
    ("items", "looks", "rate", "better", "counts"),
    [
        (2000, [20, 100, 500], 0.05, "lower", [27, 131, 640]),
        (50_000, [5000], 0.9993, "higher", [6100]),
        (3000, [300, 900], 0.5, "higher", [361, 884]),
        (10**10, [10**3, 10**7, 10**9], 0.3, "lower", [1200, 13 * 10**6, 12 * 10**8]),
        (10**8, [10**7, 2 * 10**7], 0.02, "higher", [19_699_999, 19_700_000]),
        (10**5, [10**4 * k for k in range(1, 9)], 0.01, "higher", [10**4 * k + 2000 for k in range(1, 4)]),
    ],
)
def test_each_look_is_as_good_as_it_can_know_to_be(items, looks, rate, better, counts):
    limits = limits_met(binary_plan(items, looks, rate, better), counts)
    for taken in range(1, len(counts) + 1):
        sizes = np.diff([0, *counts[:taken], *looks[taken:], items]).tolist()
        own, best = (best_limits(sizes, rate, better == "higher", limits[:k]) for k in (taken, taken - 1))
        assert own.worst_loss <= 1.01 * best.worst_loss


def test_the_limit_decides_and_later_data_leave_it_alone():
    plan = binary_plan(20_000, [200, 1000, 5000], 0.004, "lower")
    limits = limits_met(plan, [260, 1210, 5700])
    assert limits[:2] == limits_met(plan, [260, 1210])
    for more, action in enumerate(["continue", "stop"]):
        batches = [oa.Summary(260, successes=0), oa.Summary(950, successes=limits[1] + more)]
        assert plan.decide(batches).action == action


def test_a_look_that_is_passed_over_is_left_out_of_the_loss():
    plan = binary_plan(20_000, [1000, 2000, 5000], 0.002, "lower")
    first, last = limits_met(plan, [1000, 5600])
    least = min(worst_loss(20_000, 0.002, (1000, 5600), (first, each)) for each in range(20))
    assert worst_loss(20_000, 0.002, (1000, 5600), (first, last)) <= 1.01 * least


def test_deciding_off_plan_imports_neither_scipy_nor_the_solver(tmp_path):
    binary_plan(2000, [100, 500], 0.05, "lower").save(tmp_path / "plan.json")
    script = (
        "import sys, oabench as oa\n"
        "assert oa.load_plan('plan.json').decide([oa.Summary(130, successes=4)]).action == 'continue'\n"
        "assert not {'scipy', 'oabench._solver'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
