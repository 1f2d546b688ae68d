"""The seven experiments of Auer, Cesa-Bianchi and Fischer (2002)."""

from oabench._bandits.simulation.result import Simulation
from oabench._bandits.simulation.simulate import simulate
from oabench.policies import UCB1, UCB2, EpsilonGreedy, UCB1Tuned

# By the paper's numbers: the Bernoulli arms, their least gap d, and the values of c that it plots.
SETS = {
    1: ((0.9, 0.6), 0.3, (0.10, 0.15, 0.20)),
    2: ((0.9, 0.8), 0.1, (0.05, 0.10, 0.15)),
    3: ((0.55, 0.45), 0.1, (0.15, 0.20, 0.30)),
    11: ((0.9, *[0.6] * 9), 0.3, (0.05, 0.10, 0.15)),
    12: ((0.9, *[0.8] * 3, *[0.7] * 3, *[0.6] * 3), 0.1, (0.10, 0.15, 0.20)),
    13: ((0.9, *[0.8] * 9), 0.1, (0.05, 0.10, 0.15)),
    14: ((0.55, *[0.45] * 9), 0.1, (0.20, 0.30, 0.40)),
}


def auer_experiments(
    plays: int = 100_000, runs: int = 100, seed: int = 0, threads: int | None = None
) -> dict[int, list[Simulation]]:
    """UCB1, UCB1-TUNED, UCB2 and three settings of εₙ-GREEDY on each of the paper's sets of arms.

    The results are keyed by the sets' numbers. `plays`, `runs`, `seed` and `threads` are as for `simulate`.

    >>> list(auer_experiments(plays=10, runs=2))
    [1, 2, 3, 11, 12, 13, 14]
    """
    return {
        number: [
            simulate(arms, policy, plays, runs, seed, threads=threads)
            for policy in (UCB1(), UCB1Tuned(), UCB2(), *(EpsilonGreedy(c, d) for c in settings))
        ]
        for number, (arms, d, settings) in SETS.items()
    }
