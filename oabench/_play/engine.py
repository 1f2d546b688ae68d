"""The compiled loop: score the arms, pick the best, draw a reward, record it.

Runs advance side by side in `LANES` lanes of fixed-size records, which lets the compiler vectorise across
them. Numba's cache notices changes to a function's own file only, so all that the loop calls is in this one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numba
import numpy as np
from numba import types
from numpy.random import Generator
from numpy.typing import NDArray

from oabench_backends.caching import cached
from oabench_backends.numerics.types import Floats

LANES = 64
# Above any index, so that an arm which must be played is.
URGENT = 1e200

# `total` and `squares` are sums of rewards less `origin`, and `weight` is 1/√plays. The variance has divisor
# `plays`. The notes are for a policy's own use.
FIELDS = ("plays", "origin", "total", "squares", "mean", "variance", "weight", "score")
ARM = np.dtype([*((name, "f8", LANES) for name in FIELDS), ("notes", "f8", (3, LANES))], align=True)
TURN = np.dtype([(name, "i8" if name == "arm" else "f8", LANES) for name in ("arm", "best", "ties", "noise")])

Records: TypeAlias = Any
Integers: TypeAlias = NDArray[np.int64]
Score: TypeAlias = Callable[[Records, int, int, Floats, Generator], float]
"""`score(arms, lanes, n, settings, rng)` fills in every arm's score after n plays. It returns a quota: arms
with fewer plays than that go first, whatever their scores."""

_RNG = numba.typeof(np.random.default_rng(0))  # type: ignore[no-untyped-call]
_FLOATS, _INTEGERS = types.float64[::1], types.int64[::1]
SCORE = types.float64(numba.from_dtype(ARM)[::1], types.int64, types.int64, _FLOATS, _RNG)


def play_signature(in_batches: bool) -> Any:
    return types.void(
        *(types.FunctionType(SCORE), _FLOATS, _RNG),
        *(types.float64[:, ::1], _FLOATS, _RNG, numba.from_dtype(TURN)),
        *(_INTEGERS, _INTEGERS if in_batches else types.none, _INTEGERS),
        *(types.float64[:, :, ::1], _FLOATS, _FLOATS, _INTEGERS, _INTEGERS),
    )


def compiled(function: Callable[..., Any]) -> Any:
    return cached(numba.njit(nogil=True, error_model="numpy")(function))


def inlined(function: Callable[..., Any]) -> Any:
    return cached(numba.njit(forceinline=True, error_model="numpy")(function))


@inlined
def padded(lanes: int) -> int:
    """Whole vectors of eight are quicker than a ragged end. The spare lanes are never read."""
    return lanes if lanes < 4 else (lanes + 7) & -8


@inlined
def new_key(rng: Generator) -> np.uint64:
    return np.uint64(rng.random() * 2**53)


@inlined
def uniform(key: np.uint64, count: int) -> float:
    """A draw of SplitMix64, which vectorises where calls to NumPy's generators cannot."""
    z = key + np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@inlined
def pick(arms: Records, lanes: int, quota: float, turn: Records, rng: Generator) -> None:
    """Sets `turn.arm` to the arm with the highest score. Only a tie draws from `rng`."""
    for lane in range(padded(lanes)):
        turn.best[lane], turn.ties[lane] = -np.inf, 0
    for j in range(len(arms)):
        arm = arms[j]
        for lane in range(padded(lanes)):
            missing, score = quota - arm.plays[lane], arm.score[lane]
            arm.score[lane] = score = URGENT * missing if missing > 0 else score
            best, ties, leader = turn.best[lane], turn.ties[lane], turn.arm[lane]
            turn.ties[lane] = 1.0 if score > best else ties + (score == best)
            turn.arm[lane] = j if score > best else leader
            turn.best[lane] = score if score > best else best
    for lane in range(lanes):
        if turn.ties[lane] > 1:
            passes, j = int(rng.random() * turn.ties[lane]), -1
            while passes >= 0:
                j += 1
                passes -= arms[j].score[lane] == turn.best[lane]
            turn.arm[lane] = j


@inlined
def record(arm: Records, lane: int, reward: float, played: bool) -> None:
    """Adds a reward if `played`. It has no branches, so that a loop over lanes is vectorised."""
    plays, origin = arm.plays[lane] + played, arm.origin[lane]
    # Measuring from the first reward keeps the variance exact under a large offset. Binary rewards stay as
    # they are, so that arms with equal counts tie exactly.
    origin = reward if played & (plays == 1) & (reward != 1) else origin
    excess = reward - origin if played else 0.0
    _store(arm, lane, plays, origin, arm.total[lane] + excess, arm.squares[lane] + excess * excess)


@inlined
def _store(arm: Records, lane: int, plays: float, origin: float, total: float, squares: float) -> None:
    shift, inverse = total / max(plays, 1.0), 1 / max(plays, 1.0)
    arm.plays[lane], arm.origin[lane], arm.total[lane], arm.squares[lane] = plays, origin, total, squares
    arm.mean[lane] = origin + shift
    arm.variance[lane] = max(squares - total * shift, 0.0) * inverse
    arm.weight[lane] = math.sqrt(inverse)


@inlined
def reward_of(mean: float, sd: float, noise: float) -> float:
    return mean + sd * noise if sd else 1.0 * (noise < mean)


@inlined
def record_batch(arm: Records, lane: int, size: int, mean: float, sd: float, world: Generator) -> None:
    """Draws only the sums of a batch's rewards, so that its size costs nothing."""
    if sd:
        average = mean + sd * world.standard_normal() / math.sqrt(size)
        origin = arm.origin[lane] if arm.plays[lane] else average
        total = size * (average - origin)
        squares = total * (average - origin) + 2 * sd * sd * world.standard_gamma((size - 1) / 2)
    else:
        origin, total = 0.0, float(world.binomial(size, mean))
        squares = total
    _store(arm, lane, arm.plays[lane] + size, origin, arm.total[lane] + total, arm.squares[lane] + squares)


@inlined
def tally(arms: Records, lane: int, last: int, surplus: int, gaps: Floats) -> tuple[float, float]:
    """The regret and the number of plays of a best arm, before the `last` arm's latest `surplus` plays."""
    regret = best_plays = 0.0
    for j in range(len(arms)):
        plays = arms[j].plays[lane] - surplus * (j == last)
        regret += gaps[j] * plays
        best_plays += (gaps[j] == 0) * plays
    return regret, best_plays


@compiled
def play(
    score: Score,
    settings: Floats,
    rng: Generator,
    block_means: Floats,
    sds: Floats,
    world: Generator,
    turn: Records,
    edges: Integers,
    batches: Integers | None,
    checkpoints: Integers,
    tallies: Floats,
    mistakes: Floats,
    arm_plays: Floats,
    done: Integers,
    halted: Integers,
) -> None:
    """Plays the runs between each two `edges` together, and fills `tallies[:, checkpoint, run]`.

    `block_means` has a row for each block of runs, or one for all. Arms are Bernoulli if their sds are 0.
    `mistakes` counts the runs in which a checkpoint's own play was of a worse arm. Another thread may read
    `done[0]` and set `halted[0]`.
    """
    gaussian = sds[0] > 0
    for block in range(len(edges) - 1):
        means, best = block_means[block % len(block_means)], 0
        for j in range(len(means)):
            best = j if means[j] > means[best] else best
        gaps, best_mean, best_sd = means[best] - means, means[best], sds[best]
        arms = np.zeros(len(means), ARM)
        lanes = edges[block + 1] - edges[block]
        favourite, key = arms[best], new_key(world)
        n = batch = point = 0
        while point < len(checkpoints) and not halted[0]:
            pick(arms, lanes, score(arms, lanes, n, settings, rng), turn, rng)
            size = 1
            if batches is not None:
                size, batch = batches[batch], batch + 1
                for lane in range(lanes):
                    j = turn.arm[lane]
                    record_batch(arms[j], lane, size, means[j], sds[j], world)
            else:
                if gaussian:
                    for lane in range(lanes):
                        turn.noise[lane] = world.standard_normal()
                else:
                    for lane in range(padded(lanes)):
                        turn.noise[lane] = uniform(key, n * LANES + lane)
                # Most lanes play the best arm, and those are recorded all at once.
                for lane in range(padded(lanes)):
                    reward = reward_of(best_mean, best_sd, turn.noise[lane])
                    record(favourite, lane, reward, turn.arm[lane] == best)
                for lane in range(lanes):
                    j = turn.arm[lane]
                    if j != best:
                        record(arms[j], lane, reward_of(means[j], sds[j], turn.noise[lane]), True)
            n += size
            done[0] += lanes
            while point < len(checkpoints) and checkpoints[point] <= n:
                for lane in range(lanes):
                    last = turn.arm[lane]
                    mistakes[point] += gaps[last] > 0
                    for row, value in enumerate(tally(arms, lane, last, n - checkpoints[point], gaps)):
                        tallies[row, point, edges[block] + lane] = value
                point += 1
        for j in range(len(arms)):
            for lane in range(lanes):
                arm_plays[j] += arms[j].plays[lane]


def streams(seed: int | Sequence[int] | None, job: int = 0) -> tuple[Generator, Generator]:
    """A job's random numbers: the policy's, and the rewards'."""
    rng, world = (
        Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(job, use)))) for use in range(2)
    )
    return rng, world
