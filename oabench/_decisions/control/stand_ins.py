"""Schedules that stand in for a plan's own where its cutoffs are solved for.

A backward pass needs nodes as fine as a batch's own noise, over a range as wide as that of all before it.
These schedules bound that ratio, and so the cost of a look, whatever the plan's batches are.
"""

import math

import numpy as np

from oabench._decisions.control.planning import problem_of
from oabench._problem.problem import MOST_PACKETS, Problem
from oabench_backends.numerics.types import Flags, Floats

LEAST_GAIN = 3e-4  # in information, by a batch
SLIVER = 0.03  # the most that one adds to the items and to the information


def padded(problem: Problem) -> Problem:
    """With the same looks. A batch that tells too little gets a more even split, or else more items."""
    sizes, splits, so_far = list(problem.sizes), _splits(problem).tolist(), 0.0
    for k, split in enumerate(splits):
        gain = sizes[k] * split * (1 - split)
        if gain < LEAST_GAIN * so_far:
            gain = LEAST_GAIN * so_far
            sizes[k] = max(sizes[k], math.ceil(4 * gain))
            splits[k] = _split_for(sizes[k], gain, like=split)
        so_far += gain
    room = min((MOST_PACKETS - len(sizes)) / sum(sizes), 1)  # only the sizes' ratios matter
    return problem_of([math.ceil(room * size) for size in sizes], splits, problem.ship_from or 1)


def thinned(problem: Problem) -> Problem:
    """Without the looks that hardly move the worst prior. Joined batches keep their items and information."""
    kept, sizes, splits = _looks_that_matter(problem), np.array(problem.sizes[:-1]), _splits(problem)
    parts = sizes * np.array([np.ones(len(sizes)), splits * (1 - splits), splits])
    joined = np.add.reduceat(parts, np.flatnonzero([True, *kept[:-1]]), axis=1).T.tolist()
    return problem_of(
        [*(round(size) for size, _, _ in joined), problem.sizes[-1]],
        [_split_for(size, gain, like=served / size) for size, gain, served in joined],
        int(kept[: (problem.ship_from or 1) - 1].sum()) + 1,
    )


def _looks_that_matter(problem: Problem) -> Flags:
    """The last, and those that a batch of some weight follows."""
    added = np.array([problem.schedule.share, problem.schedule.batch_information])
    is_sliver = (added <= SLIVER * added.cumsum(axis=1)).all(axis=0)
    return np.append(~is_sliver[1:-1], True)


def _splits(problem: Problem) -> Floats:
    return np.broadcast_to(np.array(problem.split, dtype=float), problem.batches - 1)


def _split_for(size: float, gain: float, like: float) -> float:
    """The p with size·p·(1 − p) = gain, on the side of a half where `like` is."""
    smaller = gain / size / (0.5 + math.sqrt(max(0.25 - gain / size, 0)))
    return smaller if like < 0.5 else 1 - smaller
