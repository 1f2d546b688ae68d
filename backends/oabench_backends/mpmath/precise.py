"""The `precise` quadrature: the space that a job needs, the digits of each refinement, and the limits."""

from bisect import bisect
from collections.abc import Generator, Sequence
from functools import cached_property
from math import ceil, inf, log10
from typing import Any

import numpy as np
from attrs import astuple

from oabench_backends.capabilities import Feature
from oabench_backends.contract import Crossing, Job, Pass, Values
from oabench_backends.errors import BackendError, InputError, ToleranceError
from oabench_backends.model.boundaries import Boundary, Cone, Level
from oabench_backends.model.counts import ItemSchedule
from oabench_backends.model.priors import Conjugate, Points
from oabench_backends.mpmath import counts
from oabench_backends.mpmath.arms import Arms
from oabench_backends.mpmath.band import Bands
from oabench_backends.mpmath.calculus import Long
from oabench_backends.mpmath.context import lasting, mp
from oabench_backends.mpmath.line import Line
from oabench_backends.mpmath.plane import Plane
from oabench_backends.mpmath.ratio import Ratio
from oabench_backends.mpmath.space import Space
from oabench_backends.numerics.types import Floats

MOST_DIGITS = 200
MOST_WORKING_DIGITS = 300  # the floor is a float
MOST_SECONDS = 3600
FIRST_MARGIN = 1.5  # digits beyond those asked for
STEP = 1.5  # digits from one refinement to the next
FEWEST_DIGITS = 5
SPACES: dict[Feature, type[Space]] = {Feature.CONTROL: Bands, Feature.TWO_ARMS: Arms}


class Precise:
    """A space that works to 10**−digits of E|α|. Each step runs in the context of its precision."""

    def __init__(self, kind: type[Space], job: Job, digits: float) -> None:
        self.kind, self.job, self.digits = kind, job, digits
        # Rounded up, so that refinements share their Gauss nodes.
        self.working = 10 * ceil((digits + _cancelled(job)) / 10 + 1)

    @cached_property
    def space(self) -> Space:
        return self.kind(self.job, mp.mpf(10) ** -self.digits / len(self.job.schedule))

    @cached_property
    def floor(self) -> float:
        with mp.workdps(self.working):
            return 0.0 if _costless(self.job) else float(self.kind.scale_of(self.job)) * 10**-self.digits

    def losses(self, k: int) -> tuple[Values, Values]:
        with mp.workdps(self.working):
            return self.space.losses(k)

    def crossing(self, k: int, stop: Values, go: Values) -> Crossing:
        rule = self.job.boundaries
        with mp.workdps(self.working):
            return self.space.crossing(k, stop, go) if rule is None else self.space.given(k, rule[k - 1])

    def pull(self, k: int, crossing: Crossing, stop: Values, go: Values) -> Values:
        with mp.workdps(self.working):
            return self.space.pull(k, crossing, stop, go)

    def risk(self, values: Values) -> Long:
        with mp.workdps(self.working):
            return lasting(max(self.space.risk(values), 0), ceil(self.digits) + 2)

    def boundaries(self, crossings: Sequence[Crossing]) -> list[Boundary]:
        with mp.workdps(self.working):
            return [self.space.boundary(k, crossing) for k, crossing in enumerate(crossings, 1)]

    def stage_risks(self, crossings: Sequence[Crossing]) -> Floats:
        return np.empty((0, 0))

    def reached(self, found: Pass) -> float:
        """The significant digits of the result; of the smaller risk, if the first batch is a choice."""
        least = min(found.stop, found.go) if self.job.boundaries is None and not self.job.forced else found.go
        return log10(least / self.floor) if least > self.floor else 0.0


def precise(job: Job) -> Generator[Precise, Pass, None]:
    if isinstance(job.schedule, ItemSchedule):
        return counts.refinements(job)
    kind = _space_for(job)
    # A tolerance is absolute, while digits are relative to a result that is not yet known.
    wanted = job.digits or log10(float(kind.scale_of(job)) / job.tolerance or 1)
    _check_cost(kind, job, wanted)
    return _refinements(kind, job, wanted)


def _refinements(kind: type[Space], job: Job, wanted: float) -> Generator[Precise, Pass, None]:
    digits = max(wanted + FIRST_MARGIN, FEWEST_DIGITS)
    yield Precise(kind, job, digits)
    digits += STEP
    while digits < MOST_WORKING_DIGITS and kind.seconds(job, len(job.schedule), digits) <= MOST_SECONDS:
        found = yield (steps := Precise(kind, job, digits))
        # A result far below E|α| takes more digits. One that is not yet seen may take any number.
        reached = steps.reached(found) if job.digits else inf
        digits += max(STEP, wanted + FIRST_MARGIN - reached, 0 if reached else digits / 2)
    if not reached:
        raise ToleranceError(
            f"A risk or regret is below {steps.floor:.0e}, too small to find its significant digits. "
            "Give a tolerance in place of digits."
        )


def _space_for(job: Job) -> type[Space]:
    prior, rule = job.prior, job.boundaries
    if isinstance(prior, Conjugate):
        if not job.reduce:
            raise BackendError("mpmath solves a conjugate prior in one dimension only. Drop reduce = false.")
        return Ratio
    if isinstance(prior, Points) and rule is not None and len(prior.alpha) > 1:
        raise BackendError("mpmath gives a regret at one point at a time. Make a job for each.")
    if job.schedule.model in SPACES or not isinstance(prior, Points):
        return SPACES.get(job.schedule.model, Line)
    variances = {beta for alpha, beta in zip(prior.alpha, prior.beta, strict=True) if alpha}
    levels = all(isinstance(boundary, Level) for boundary in rule or ())
    return Line if job.reduce and len(variances) <= 1 and levels else Plane


def _check_cost(kind: type[Space], job: Job, wanted: float) -> None:
    def hopeless(stages: int, digits: float) -> bool:
        seconds = 2 * kind.seconds(job, stages, max(digits + FIRST_MARGIN, FEWEST_DIGITS) + STEP)
        return digits > MOST_DIGITS or seconds > MOST_SECONDS

    def most_batches(digits: float) -> int:
        return bisect(range(1, len(job.schedule) + 1), False, key=lambda stages: hopeless(stages, digits))

    def most_digits(stages: int) -> int:
        return bisect(range(1, MOST_DIGITS + 1), False, key=lambda digits: hopeless(stages, digits))

    if hopeless(len(job.schedule), wanted):
        sizes = {most_batches(FEWEST_DIGITS), most_batches(wanted)} - {0, 1}
        options = [f"{most_digits(stages)} digits at {stages} batches" for stages in sorted(sizes)]
        raise InputError(
            f"{max(ceil(wanted), 1)} digits at {len(job.schedule)} batches are out of reach for mpmath "
            f"{kind.description}. Feasible within an hour: {', or '.join(options) or 'fewer atoms'}. "
            "For many batches, use the backend 'numpy'."
        )


def _cancelled(job: Job) -> float:
    """The digits that large packet counts, extreme parameters and steep boundaries may cancel."""
    prior = job.prior
    sizes: Sequence[Any] = (*prior.alpha, *prior.beta) if isinstance(prior, Points) else astuple(prior)
    slopes = [b.slope for b in job.boundaries or () if isinstance(b, Cone) and 1 < abs(b.slope) < inf]
    extreme = max(abs(log10(abs(size))) for size in (*sizes, *slopes) if size)
    return 2 * (extreme + log10(sum(job.schedule.packets)))


def _costless(job: Job) -> bool:
    """Whether the job is the regret of never stopping, at α > 0, which is exactly zero."""
    return (
        job.boundaries is not None
        and isinstance(job.prior, Points)
        and job.prior.alpha[0] > 0
        and job.schedule.model is Feature.ONE_ARM
        and all(b == Level(-inf) or (isinstance(b, Cone) and b.slope == -inf) for b in job.boundaries)
    )
