"""Each policy's scores, in the form that the engine calls. See `engine.Score`."""

import math

from numba.extending import register_jitable
from numpy.random import Generator

from oabench._play import draws
from oabench._play.engine import LANES, URGENT, Records, compiled, inlined, new_key, padded
from oabench_backends.host import bandit_kernels as formulas
from oabench_backends.numerics.types import Floats

for _formula in vars(formulas).values():
    if getattr(_formula, "__module__", None) == formulas.__name__:
        register_jitable(forceinline=True, error_model="numpy")(_formula)

# Which of an arm's notes holds what.
EPOCH_END, LOG_EPOCH_END, UNDER_WAY = range(3)
ENTROPY, ENTROPY_PLAYS, BAR = range(3)
# KL-UCB's indices tie when they are this close.
RESOLUTION = 1e-14


@compiled
def ucb1(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    log_n = math.log(n)
    for arm in arms:
        for lane in range(padded(lanes)):
            arm.score[lane] = formulas.ucb1(arm.mean[lane], arm.weight[lane], log_n)
    return 1.0


@compiled
def ucb1_tuned(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    log_n = math.log(n)
    for arm in arms:
        for lane in range(padded(lanes)):
            arm.score[lane] = formulas.ucb1_tuned(arm.mean[lane], arm.variance[lane], arm.weight[lane], log_n)
    return 1.0


@compiled
def ucb1_normal(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    log_n = math.log(n)
    for arm in arms:
        for lane in range(padded(lanes)):
            arm.score[lane] = formulas.ucb1_normal(arm.mean[lane], arm.variance[lane], arm.plays[lane], log_n)
    return max(2.0, math.ceil(formulas.ucb1_normal_quota(n + 1)))


@inlined
def _epoch_end(plays: float, alpha: float) -> float:
    """The least τ(r) = ⌈(1 + α)^r⌉ that is not below `plays`."""
    if alpha * (plays - 1) <= 1:
        return plays
    growth = math.log1p(alpha)
    return max(plays, math.ceil(math.exp(growth * (math.log(plays - 1) // growth + 1))))


@compiled
def ucb2(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    """An epoch runs to the next τ(r), so none is empty. Batches or late rewards may carry an arm past it."""
    alpha, log_n = settings[0], math.log(n)
    for arm in arms:
        begun = 0
        for lane in range(padded(lanes)):
            begun += arm.plays[lane] > arm.notes[EPOCH_END, lane]
        for lane in range(lanes if begun else 0):
            if arm.plays[lane] > arm.notes[EPOCH_END, lane]:
                end = arm.notes[EPOCH_END, lane]
                end = max(arm.plays[lane], end if arm.notes[UNDER_WAY, lane] else _epoch_end(end + 1, alpha))
                arm.notes[EPOCH_END, lane], arm.notes[LOG_EPOCH_END, lane] = end, math.log(end)
        for lane in range(padded(lanes)):
            index = formulas.ucb2(
                arm.mean[lane], arm.weight[lane], arm.notes[LOG_EPOCH_END, lane], log_n, alpha
            )
            arm.notes[UNDER_WAY, lane] = under_way = 1.0 * (arm.plays[lane] < arm.notes[EPOCH_END, lane])
            arm.score[lane] = URGENT / 2 if under_way else index
    return 1.0


@compiled
def greedy(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    exploration = formulas.greedy_exploration(n + 1, len(arms), settings[0], settings[1])
    for arm in arms:
        for lane in range(padded(lanes)):
            arm.score[lane] = arm.mean[lane]
    for lane in range(lanes):
        if rng.random() < exploration:
            arms[int(rng.random() * len(arms))].score[lane] = URGENT
    return 0.0


@inlined
def _posterior(arm: Records, lane: int) -> tuple[float, float]:
    wins = arm.total[lane] + arm.origin[lane] * arm.plays[lane]
    return 1 + wins, 1 + arm.plays[lane] - wins


@compiled
def thompson_beta(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    key = new_key(rng)
    for j in range(len(arms)):
        arm, unsure = arms[j], 0
        for lane in range(padded(lanes)):
            a, b = _posterior(arm, lane)
            arm.score[lane] = score = draws.quick_beta(a, b, key, (j * LANES + lane) * draws.STRIDE)
            unsure += score == draws.UNSURE
        for lane in range(lanes if unsure else 0):
            if arm.score[lane] == draws.UNSURE:
                a, b = _posterior(arm, lane)
                arm.score[lane] = draws.settled_beta(a, b, key, (j * LANES + lane) * draws.STRIDE, rng)
    return 0.0


@compiled
def thompson_student(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    key = new_key(rng)
    for j in range(len(arms)):
        arm = arms[j]
        for lane in range(padded(lanes)):
            dof = arm.plays[lane] - 1
            draw = draws.student(dof, key, (j * LANES + lane) * draws.STRIDE)
            arm.score[lane] = arm.mean[lane] + math.sqrt(arm.variance[lane] / dof) * draw
    return 2.0


@inlined
def _mark_above(arms: Records, lane: int, bar: float, log_n: float) -> int:
    """Scores 1 where KL-UCB's index reaches `bar`, and counts those arms, less any twins of the first."""
    log_q, log_rest = math.log(bar), math.log(1 - bar)
    count, first_mean, first_plays = 0, -1.0, -1.0
    for arm in arms:
        mean, plays = arm.mean[lane], arm.plays[lane]
        divergence = formulas.divergence(mean, arm.notes[ENTROPY, lane], log_q, log_rest)
        reaches = (mean >= bar) | (plays * divergence <= log_n)
        arm.score[lane] = 1.0 * reaches
        if reaches and (mean != first_mean or plays != first_plays):
            count += 1
            if count == 1:
                first_mean, first_plays = mean, plays
    return count


@compiled
def kl_ucb(arms: Records, lanes: int, n: int, settings: Floats, rng: Generator) -> float:
    """Bisects for a bar that only the highest index clears. The last play's bar usually still serves."""
    log_n = math.log(max(n, 1))
    for arm in arms:
        for lane in range(lanes):
            if arm.notes[ENTROPY_PLAYS, lane] != arm.plays[lane]:
                p = arm.mean[lane]
                arm.notes[ENTROPY, lane] = formulas.bernoulli_entropy(p) if 0 < p < 1 else 0.0
                arm.notes[ENTROPY_PLAYS, lane] = arm.plays[lane]
    for lane in range(lanes):
        low, high, bar = 0.0, 1.0, arms[0].notes[BAR, lane]
        while True:
            count = _mark_above(arms, lane, bar, log_n)
            if count == 1 or (count > 1 and high - low < RESOLUTION):
                break
            low, high = (bar, high) if count else (low, bar)
            bar = low if high - low < RESOLUTION else (low + high) / 2
        arms[0].notes[BAR, lane] = bar
    return 1.0
