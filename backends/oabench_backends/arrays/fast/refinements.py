"""The default quadrature: picks the smallest state that the job allows, and refines it again and again.

The larger state spaces are imported when a job needs them: that takes longer than a solve on the line.
"""

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np
from attrs import evolve

from oabench_backends.arrays.arithmetic import Arithmetic
from oabench_backends.arrays.fast.line.atoms import AtomWalk
from oabench_backends.arrays.fast.line.backward import LineBackward
from oabench_backends.arrays.fast.line.forward import LineForward
from oabench_backends.arrays.fast.line.normal import NormalWalk
from oabench_backends.arrays.fast.line.priors import Walk
from oabench_backends.arrays.fast.resolution import (
    GROWTH,
    MOST_MEMORY,
    MOST_WORK,
    Resolution,
    SizeError,
    too_large,
)
from oabench_backends.contract import Job, Pass
from oabench_backends.errors import InputError, ToleranceError
from oabench_backends.model.boundaries import Level
from oabench_backends.model.control import Band, ControlSchedule
from oabench_backends.model.counts import ItemSchedule
from oabench_backends.model.mixture import Mixture
from oabench_backends.model.priors import SKETCH, Conjugate, Continuous, Effects, Flat, Gaussian, Points
from oabench_backends.model.two_arms import Switches, TwoArmSchedule

FINEST = 24.0

Discretise: TypeAlias = Callable[[Resolution, Pass | None], Any]
"""Gives the steps of a pass, guided by the coarser pass. They forecast their `work`, in seconds on NumPy, and
their `memory`, in numbers held at once."""


def refinements(arithmetic: Arithmetic, job: Job) -> Generator[Any, Any, None]:
    if isinstance(job.schedule, ItemSchedule):
        from oabench_backends.arrays.fast.counts import refinements as counts

        yield from counts.refinements(arithmetic, job)
        return
    resolution = Resolution.first(job.tolerance, len(job.schedule), _loss(job))
    coarser = None
    discretise = (_backward if job.boundaries is None else _forward)(arithmetic, job, resolution)
    while resolution.fineness <= FINEST:
        try:
            steps = discretise(resolution, coarser)
        except (SizeError, ToleranceError):
            if resolution.refinement < 2:
                raise
            return  # two passes have an error, which tells what tolerance to ask for
        # A job is of no use without the next refinement, which confirms the first.
        if resolution.refinement == 0 and (
            steps.work * GROWTH**4 > MOST_WORK or steps.memory * GROWTH**3 > MOST_MEMORY
        ):
            raise too_large()
        if steps.work > MOST_WORK or steps.memory > MOST_MEMORY:
            return
        arithmetic.expect(steps.work, 0.0 if coarser is not None else steps.work * GROWTH**3)
        coarser = yield steps
        resolution = resolution.finer()


def _loss(job: Job) -> float:
    """The size of an item's loss, which turns a probability into a risk."""
    match job.prior:
        case Points(alpha=effects, weight=weights) | Effects(effect=effects, weight=weights):
            sizes = np.abs(np.array(effects, dtype=float))
            # Chances of stopping do not shrink with the effects, as regrets do.
            loss = (
                max(sizes.max(), 1) if job.boundaries is not None else sizes @ np.array(weights, dtype=float)
            )
        case Continuous(points=points):
            loss = Mixture(points(SKETCH)).loss
        case Conjugate(mean=mean, kappa=kappa, shape=shape, scale=scale):
            loss = abs(float(mean)) + math.sqrt(scale / kappa) * max(
                1 / math.sqrt(shape), 0.6 / (shape - 0.5)
            )
        case Gaussian(mean=mean, sd=sd):
            loss = abs(float(mean)) + float(sd)
        case Flat():
            loss = 1.0
    return max(float(loss), 1e-300)


def _backward(arithmetic: Arithmetic, job: Job, first: Resolution) -> Discretise:
    schedule, prior = job.schedule, job.prior
    if isinstance(prior, Continuous):
        # Gauss rules converge more quickly than meshes do.
        return lambda resolution, coarser: _of_atoms(
            arithmetic, job, prior.points(math.sqrt(first.fineness * resolution.fineness)), first
        )(resolution, coarser)
    if isinstance(prior, Points):
        return _of_atoms(arithmetic, job, prior, first)
    if not job.reduce:
        raise InputError(
            "reduce = false needs atoms or a density: this prior has no bounded range of variances."
        )
    if isinstance(prior, Gaussian) or prior == Flat(known_variance=True):
        normal = prior if isinstance(prior, Gaussian) else None
        return _on_lines(arithmetic, job, NormalWalk(arithmetic, schedule.information, first, normal))
    from oabench_backends.arrays.fast.ratio.backward import RatioBackward
    from oabench_backends.arrays.fast.ratio.priors import FLAT, ConjugateModel, EffectModel

    if isinstance(prior, Effects):
        return partial(RatioBackward, arithmetic, schedule, EffectModel(schedule, first.tail, prior))
    assert isinstance(prior, Conjugate | Flat)
    model = ConjugateModel(schedule, first.tail, FLAT if isinstance(prior, Flat) else prior)
    return partial(RatioBackward, arithmetic, schedule, model)


def _of_atoms(arithmetic: Arithmetic, job: Job, atoms: Points, first: Resolution) -> Discretise:
    rows = zip(atoms.alpha, atoms.beta, atoms.weight, strict=True)
    if len(job.schedule) == 1:  # nothing is learnt, so the variances do not matter
        atoms = evolve(atoms, beta=[1.0] * len(atoms.beta))
    elif not job.reduce or len({beta for alpha, beta, weight in rows if alpha * weight}) > 1:
        from oabench_backends.arrays.fast.plane.backward import PlaneBackward

        of_density = isinstance(job.prior, Continuous)
        return partial(PlaneBackward, arithmetic, job.schedule, Mixture(atoms), of_density=of_density)
    return _on_lines(arithmetic, job, AtomWalk(arithmetic, job.schedule.information, first, atoms))


def _on_lines(arithmetic: Arithmetic, job: Job, walk: Walk) -> Discretise:
    match job.schedule:
        case ControlSchedule() as schedule:
            from oabench_backends.arrays.fast.band.backward import BandBackward

            return partial(BandBackward, arithmetic, schedule, walk)
        case TwoArmSchedule() as schedule:
            from oabench_backends.arrays.fast.arms.backward import ArmsBackward

            return partial(ArmsBackward, arithmetic, schedule, walk)
    return partial(LineBackward, arithmetic, job.schedule, walk)


def _forward(arithmetic: Arithmetic, job: Job, first: Resolution) -> Discretise:
    assert isinstance(job.prior, Points)
    rule = job.boundaries or ()
    alpha, beta = np.array([job.prior.alpha, job.prior.beta], dtype=float)
    match job.schedule:
        case ControlSchedule() as control:
            from oabench_backends.arrays.fast.band.forward import BandForward

            bands = cast(Sequence[Band], rule)
            return lambda resolution, _: BandForward(arithmetic, control, resolution, bands, alpha, beta)
        case TwoArmSchedule() as arms:
            from oabench_backends.arrays.fast.arms.forward import ArmsForward

            switches = cast(Sequence[Switches], rule)
            return lambda resolution, _: ArmsForward(arithmetic, arms, resolution, switches, alpha, beta)
    levels = np.array([boundary.x for boundary in rule if isinstance(boundary, Level)])
    if len(levels) == len(rule) and (job.reduce or not rule):
        return lambda resolution, _: LineForward(arithmetic, job.schedule, resolution, levels, alpha, beta)
    from oabench_backends.arrays.fast.ratio.forward import DEEPEST, RatioForward, depth_of

    if job.reduce and depth_of(job.schedule, rule) <= DEEPEST:
        return lambda resolution, _: RatioForward(arithmetic, job.schedule, resolution, rule, alpha, beta)
    from oabench_backends.arrays.fast.plane.forward import PlaneForward
    from oabench_backends.arrays.fast.plane.jumps import Jumps
    from oabench_backends.arrays.fast.plane.outline import Outline

    jumps = Jumps(job.schedule, rule, Outline(arithmetic, job.schedule, rule, first, alpha, beta), first.tail)
    return lambda resolution, _: PlaneForward(arithmetic, job.schedule, resolution, jumps, alpha, beta)
