"""The paper's scheme, on a grid that the user sets: what it accepts, and how its error is estimated."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np
from attrs import evolve
from scipy import special

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.paper.passes import Atoms, GridBackward, GridForward, node_counts
from oabench_backends.arrays.paper.step import REACH, Nodes
from oabench_backends.contract import Job
from oabench_backends.errors import InputError
from oabench_backends.model.grid import Grid
from oabench_backends.model.priors import Continuous, Points
from oabench_backends.numerics.types import Floats

MOST_NODES = 5000  # along x or s: a stage then holds about 2 GB
MOST_LIKELIHOODS = 5e7  # points of the prior, times nodes along x and s
MOST_CHECKING_WORK = 3e9  # terms summed on the finer grid: under a minute on a CPU
SECONDS_A_TERM = 2.5e-9  # on NumPy
MOST_MISSED = 0.02  # the share of the loss that may fall outside the grid at one stage
LONGEST_STEP = 2.0  # in standard deviations of a batch


def refinements(arithmetic: Arithmetic, job: Job) -> Generator[GridBackward | GridForward, Any, None]:
    """The user's grid, then one with half its steps if that is affordable."""
    grid = job.grid
    if grid is None:
        raise InputError(
            "The quadrature 'paper' needs a grid. The paper's own, in invariant units, is\n"
            "[grid]\nx_max = 2.324\nx_step = 0.019365\ns_max = 120.5\ns_step = 1"
        )
    atoms = _atoms(job, fineness=1)
    if not _fits(grid, atoms):
        across, along = node_counts(grid)
        raise InputError(
            f"grid: {across:.6g} nodes in x and {along:.6g} in s, for {len(atoms.alpha)} points of (α, β), "
            f"would not fit in memory. Lengthen x_step or s_step: the limit is {MOST_NODES} nodes each way, "
            f"and {MOST_LIKELIHOODS:.0e} for nodes times points."
        )
    floor = _missed_loss(job, grid, atoms)
    _refuse_long_steps(job, grid, atoms)
    yield _steps(arithmetic, job, grid, atoms, floor, end_correction=False)

    finer = evolve(grid, x_step=grid.x_step / 2, s_step=grid.s_step / 2)
    atoms = _atoms(job, fineness=2)
    if _fits(finer, atoms) and _work(job, finer, atoms) <= MOST_CHECKING_WORK:
        yield _steps(arithmetic, job, finer, atoms, floor, end_correction=True)


def _steps(
    arithmetic: Arithmetic, job: Job, grid: Grid, atoms: Atoms, floor: float, end_correction: bool
) -> GridBackward | GridForward:
    arithmetic.expect(SECONDS_A_TERM * _work(job, grid, atoms), 0.0)
    nodes = Nodes(arithmetic, grid, node_counts(grid), end_correction)
    if job.boundaries is None:
        return GridBackward(nodes, job.schedule, atoms, floor)
    return GridForward(nodes, job.schedule, atoms, floor, job.boundaries)


def _atoms(job: Job, fineness: float) -> Atoms:
    prior = job.prior.points(fineness) if isinstance(job.prior, Continuous) else job.prior
    assert isinstance(prior, Points)
    return Atoms.of(prior)


def _fits(grid: Grid, atoms: Atoms) -> bool:
    counts = node_counts(grid)
    return max(counts) <= MOST_NODES and sum(counts) * len(atoms.alpha) <= MOST_LIKELIHOODS


def _offset_sds(job: Job) -> Floats:
    """Per √β, the width in x of the step to each stage: of x itself, then of x about its share of x′."""
    t, share = np.array(job.schedule.elapsed[1:-1]), np.array(job.schedule.share[1:-1])
    variances: Floats = np.concatenate([job.schedule.elapsed[1:2], share * t / (t + share)])
    return np.sqrt(variances)


def _work(job: Job, grid: Grid, atoms: Atoms) -> float:
    across, along = node_counts(grid)
    offsets = np.minimum(REACH * math.sqrt(atoms.beta.max()) * _offset_sds(job)[1:] / grid.x_step, across)
    return float(across * along * (offsets + 1).sum())


def _missed_loss(job: Job, grid: Grid, atoms: Atoms) -> float:
    """The loss at stake outside the grid, which no finer grid reveals. Too much of it is refused.

    Past the edge on the side of α a sound rule loses nothing, so only the other side counts.
    """
    schedule, size, beta = job.schedule, np.abs(atoms.alpha), atoms.beta
    combine = np.max if job.boundaries is not None else atoms.weight.dot
    missed = 0.0
    for t, n, remaining in zip(schedule.elapsed[1:], schedule.used[1:], schedule.remaining[1:], strict=True):
        outside = {
            "x_max": special.ndtr(-(grid.x_max + t * size) / np.sqrt(t * beta)),
            "s_max": special.chdtrc(n - 1, grid.s_max / beta),
        }
        for key, chance in outside.items():
            loss = remaining * float(combine(size * chance))
            if loss > MOST_MISSED * combine(size):
                last = schedule.used[-1]
                enough = {
                    "x_max": 4 * math.sqrt(beta.max()),
                    "s_max": beta.max() * special.chdtri(last, 1e-6),
                }
                factor = enough[key] / getattr(grid, key)
                raise InputError(f"grid: the data reach past {key}. Multiply it by {factor:.3g} or more.")
            missed += loss
    return missed


def _refuse_long_steps(job: Job, grid: Grid, atoms: Atoms) -> None:
    if len(job.schedule) == 1:
        return
    if job.boundaries is None:  # a prior's least variances may weigh nothing
        beta = float(np.quantile(atoms.beta, 0.01, weights=atoms.weight, method="inverted_cdf"))
    else:
        beta = float(atoms.beta.min())
    sds = {
        "x_step": math.sqrt(beta) * _offset_sds(job).min(),
        "s_step": beta * math.sqrt(2 * (min(job.schedule.packets[:-1]) - 1)),
    }
    for key, sd in sds.items():
        if (factor := getattr(grid, key) / sd) > LONGEST_STEP:
            raise InputError(f"grid: {key} steps over a whole batch. Divide it by {factor:.3g} or more.")
