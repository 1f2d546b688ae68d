"""Many runs of one policy, summarised at checkpoints."""

import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from oabench._bandits.simulation.bounds import bound
from oabench._bandits.simulation.result import Simulation
from oabench._checks import finite, listed, whole
from oabench._errors import InputError
from oabench._output.text import counted
from oabench._play.arms import Arms
from oabench.policies import Policy, PolicyLike
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from oabench._solver.rule import Rule

MOST_PLAYS = 10**12
MOST_RUNS = MOST_BATCHES = 10**7
MOST_TALLIES = 10**8  # runs times checkpoints, at 16 bytes each
QUANTILES = (0.05, 0.5, 0.95, 1.0)


def simulate(
    arms: Iterable[float],
    policy: "PolicyLike | Rule",
    plays: int | None = None,
    runs: int = 100,
    seed: int | None = None,
    *,
    sds: float | Iterable[float] | None = None,
    batches: int | Iterable[int] | None = None,
    checkpoints: Iterable[int] | None = None,
    quantiles: Iterable[float] = QUANTILES,
    threads: int | None = None,
) -> Simulation:
    """Runs a policy many times, and gives its regret, in the units of the rewards.

    Args:
        arms: The arms' means. They are Bernoulli unless `sds` is given.
        policy: A name such as "ucb1", one of `oabench.policies`, an index function, or a solved `Rule`.
            A rule plays the incumbent and the challenger, in that order, or its two unknown arms.
        plays: The horizon. A list of batches sets it, and so does a rule, for which a play is an item.
        runs: The number of independent runs.
        seed: Drawn and reported if left out. Neither checkpoints nor threads change what a seed gives.
        sds: One standard deviation, or one for each arm, which makes the arms Gaussian.
        batches: Their number, or a list of their sizes in plays. Each goes whole to the arm that the policy
            chooses at its start.
        checkpoints: The plays to report at: 1, 2, 5, 10, … by default, and always the horizon.
        quantiles: The levels, from 0 to 1, of the quantiles over the runs.
        threads: All cores by default.

    >>> simulate([0.9, 0.8], "ucb1", plays=1000, batches=10, seed=1).plays[-1].item()
    1000
    """
    bandit = Arms.of(arms, sds)
    policy = getattr(policy, "rule", policy)  # a Solution or a Game stands for its rule
    # Only someone who holds a rule has loaded its module, and other simulations are spared that.
    if hasattr(policy, "boundaries"):
        from oabench._bandits.simulation.exact_rules import checked_sizes

        rule, player = cast("Rule", policy), None
        batches = checked_sizes(rule, bandit, plays, batches)
    else:
        player = Policy.of(policy)._for_arms(bandit.gaussian)
    plays, sizes = _horizon(plays, batches)
    points = _checkpoints(checkpoints, plays)
    runs = whole("runs", runs, 1, MOST_RUNS)
    whole(f"With {counted(len(points), 'checkpoint')}, runs", runs, 1, MOST_TALLIES // len(points))
    seed = secrets.randbits(32) if seed is None else whole("seed", seed, 0)
    threads = None if threads is None else whole("threads", threads, 1)
    levels = [finite("Each of quantiles", level) for level in _listed("quantiles", quantiles)]
    if not all(0 <= level <= 1 for level in levels):
        raise InputError(f"quantiles must be from 0 to 1, not {levels}.")

    if player:
        # Bad input is refused before Numba is loaded.
        from oabench._bandits.simulation.runs import play_runs

        found = play_runs(player._scoring(), bandit, sizes, points, runs, seed, threads, str(player))
    else:
        from oabench._bandits.simulation.exact_rules import play_rule

        found = play_rule(rule, bandit, points, runs, seed)
    return Simulation(
        str(player or "rule"),
        tuple(bandit.means.tolist()),
        tuple(bandit.sds.tolist()) if bandit.gaussian else None,
        runs,
        seed,
        points,
        *_summary(found.regret, levels),
        *_summary(np.divide(found.best_plays, points[:, None], out=found.best_plays), levels),
        found.mistakes / runs / max(1, int(np.count_nonzero(bandit.gaps))),
        found.arm_plays / runs,
        bound(player, bandit, points) if player and sizes is None else None,
        None if sizes is None else len(sizes),
    )


def _horizon(plays: int | None, batches: int | Iterable[int] | None) -> tuple[int, NDArray[np.int64] | None]:
    """The plays, and the batches' sizes, or None if there is a choice at every play."""
    if (given := listed(batches)) is not None:
        whole("The number of batches", len(given), 1, MOST_BATCHES)
        sizes = [whole("Each of batches", size, 1, MOST_PLAYS) for size in given]
        total = whole("The total of batches", sum(sizes), 1, MOST_PLAYS)
        if plays is not None and whole("plays", plays, 1) != total:
            raise InputError(f"plays is {int(plays):,}, but the batches add up to {total:,}. Drop plays.")
        return total, np.array(sizes, np.int64) if total > len(sizes) else None
    if plays is None:
        raise InputError("Give plays, or batches as a list of sizes.")
    plays = whole("plays", plays, 1, MOST_PLAYS)
    if batches is None or whole("batches", batches, 1, plays) == plays:
        return plays, None
    count = whole("batches", batches, 1, MOST_BATCHES)
    return plays, plays // count + (np.arange(count) >= count - plays % count)


def _listed(key: str, values: Iterable[float]) -> Iterable[float]:
    if not isinstance(values, Iterable):
        raise InputError(f"{key} must be a list, such as [{values}].")
    return values


def _checkpoints(given: Iterable[int] | None, plays: int) -> NDArray[np.int64]:
    if given is None:
        given = (point for power in range(13) for lead in (1, 2, 5) if (point := lead * 10**power) < plays)
    points = {whole("Each of checkpoints", point, 1, plays) for point in _listed("checkpoints", given)}
    return np.array(sorted({*points, plays}), np.int64)


def _summary(values: Floats, levels: list[float]) -> tuple[Floats, Floats, dict[float, Floats]]:
    """It spoils `values`, as a copy would double the memory."""
    runs, mean = values.shape[1], values.mean(axis=1)
    quantiles = np.quantile(values, levels, axis=1, overwrite_input=True)
    # Measured from one of them, equal runs have an error of exactly 0.
    values -= values[:, :1].copy()
    values -= values.mean(axis=1, keepdims=True)
    error = np.sqrt(np.einsum("ij,ij->i", values, values) / (runs * (runs - 1) or np.nan))
    return mean, error, dict(zip(levels, quantiles, strict=True))
