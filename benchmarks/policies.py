"""The simulator. `python -m benchmarks.policies` sets it beside a plain NumPy loop and river."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from random import Random
from time import process_time

import numpy as np

import oabench as oa
from benchmarks.case import Case
from oabench._bandits.simulation.experiments import SETS
from oabench._output.tables import table

ARMS, PLAYS, RUNS = SETS[12][0], 100_000, 100
run = partial(oa.simulate, ARMS, plays=PLAYS, runs=RUNS, seed=1, threads=1)

AUER = {
    "ucb1": partial(run, "ucb1"),
    "ucb1-tuned": partial(run, "ucb1-tuned"),
    "ucb2": partial(run, "ucb2"),
    "epsilon-greedy": partial(run, oa.policies.EpsilonGreedy(c=0.15, d=0.1)),
    "ucb1-normal": partial(run, "ucb1-normal"),
    "ucb1-normal, Gaussian arms": partial(run, "ucb1-normal", sds=0.4),
}
BASELINES = {name: partial(run, name) for name in ("kl-ucb", "thompson")}
PAPER = oa.Problem(batches=12, packets=5, parameters=oa.Parameters(alpha=(-5, 5), beta=(0.7, 1)))
TWO_ARMS = oa.Problem(batches=100, packets=1, outcome="bernoulli", incumbent="unknown", prior=oa.Beta(1, 1))

CASES = [
    *(Case(f"simulate {name}, set 12", job) for name, job in (AUER | BASELINES).items()),
    Case("simulate ucb1, 10⁹ plays in 1,000 batches", partial(run, "ucb1", plays=10**9, batches=1000)),
    Case("Auer's seven experiments", partial(oa.auer_experiments, threads=1), target=20),
    Case("compare, the paper's example", lambda: oa.compare(PAPER)),
    Case("compare, two Bernoulli arms and 100 plays", lambda: oa.compare(TWO_ARMS)),
    Case("oabench simulate, 1,000 plays", ("simulate", "--arms", "0.9,0.8", "--plays", "1000")),
]


def numpy_ucb1() -> float:
    """All runs at once. It saves time by giving ties to the first arm."""
    rng = np.random.default_rng(1)
    means = np.array(ARMS)
    rows = np.arange(RUNS)
    plays = np.ones((RUNS, len(ARMS)))
    totals = 1.0 * (rng.random((RUNS, len(ARMS))) < means)
    for n in range(len(ARMS), PLAYS):
        arm = (totals / plays + np.sqrt(2 * np.log(n) / plays)).argmax(axis=1)
        plays[rows, arm] += 1
        totals[rows, arm] += rng.random(RUNS) < means[arm]
    return float((plays @ (means.max() - means)).mean())


def river_ucb1() -> float:
    """One run: river's speed per play does not depend on the number of runs."""
    from river import bandit

    policy = bandit.UCB(delta=1, seed=1)
    rng = Random(2)
    names = list(range(len(ARMS)))
    regret = 0.0
    for _ in range(PLAYS):
        arm = policy.pull(names)
        policy.update(arm, float(rng.random() < ARMS[arm]))
        regret += ARMS[0] - ARMS[arm]
    return regret


def _timed(job: Callable[[], float], plays: int) -> tuple[float, float]:
    """The regret, and the most plays per CPU second in three tries. The first may load or compile."""
    speed = 0.0
    for _ in range(3):
        start = process_time()
        regret = job()
        speed = max(speed, plays / (process_time() - start))
    return regret, speed


def main() -> None:
    found = {
        name: _timed(lambda job=job: job().mean_regret[-1], RUNS * PLAYS)
        for name, job in (AUER | BASELINES).items()
    }
    found["ucb1, NumPy loop"] = _timed(numpy_ucb1, RUNS * PLAYS)
    if find_spec("river"):
        found["ucb1, river"] = _timed(river_ucb1, PLAYS)
    rows = [
        (name, f"{regret:.1f}", f"{speed:,.0f}", f"{found['ucb1'][1] / speed:.1f}")
        for name, (regret, speed) in found.items()
    ]
    print(table(["set 12, one thread", "regret", "plays per CPU second", "times slower than ucb1"], rows))


if __name__ == "__main__":
    main()
