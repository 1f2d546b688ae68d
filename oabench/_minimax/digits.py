"""A game to many digits, if its worst prior has one variance: Newton's method, from the game in doubles.

The Jacobian is found once, in doubles, so a step costs one backward pass in long numbers and a few for each
atom, and gains about six digits. The bracket is the Bayes risk below and the rule's highest peak above. A
search in doubles over all of Θ shows that L has no peak near the value but those at the atoms.
"""

import math
from collections.abc import Iterable

import numpy as np
from attrs import evolve

from oabench._errors import BackendError
from oabench._minimax.bracket import Bracket, Candidate
from oabench._minimax.equations import Equations, Evaluation, Longs, Unknowns
from oabench._minimax.game import BracketError, Game, derivation, game_of
from oabench._minimax.prior import Prior
from oabench._minimax.search import search
from oabench._problem.parameters import Parameters
from oabench._problem.priors import Atom, Atoms, UsualAtom
from oabench._problem.problem import Problem
from oabench._problem.settings import Solver
from oabench._solver.rule import Rule
from oabench_backends.contract import Number
from oabench_backends.mpmath.context import lasting
from oabench_backends.numerics.types import exact

GUARD_DIGITS = 12
START_WIDTH = 1e-7  # of the game in doubles, in standard errors
# In doubles, over the largest effect: the tolerance of a pass, and how near the value a peak is in doubt.
PASS_TOLERANCE, DOUBT = 1e-10, 1e-8
SPACING = 2e-4  # of central differences in doubles
SAME_PEAK, SAME_PLACE = 0.01, 1e-9  # relative distances
MOST_STEPS, MOST_EXCHANGES = 60, 6


def to_many_digits(problem: Problem, whole: Bracket, solver: Solver) -> Game:
    """On the way it narrows the bracket `whole`, whose oracle works in doubles."""
    if whole.oracle.scale_free:
        raise BackendError("mpmath solves a game only for a range of variances. Give beta in [parameters].")
    largest = whole.region.at_largest_variance()
    size = min(max(map(abs, largest.alpha_range)), math.sqrt(largest.variances[1]))
    search(rough := Bracket(whole.oracle, largest, START_WIDTH * size))
    whole.keep_prior(rough.lower, rough.prior)
    whole.region = evolve(rough.region, variances=whole.region.variances)

    width = solver.tolerance * (rough.upper / 2 if solver.digits else 1)
    digits = solver.digits or math.ceil(math.log10(max(rough.upper / width, 10)))
    doubles = _equations(problem, rough, digits + GUARD_DIGITS, width)
    long = doubles.on(evolve(solver, digits=None, tolerance=width / 4), min(10 ** (-digits / 3), SPACING))
    game = game_of(problem, rough, float(problem.units.income))
    if not (ends := _settled_by_the_first_batch(long, rough, whole, width)):
        found = _refined(doubles, long, _exchange(doubles, _start(doubles, rough), whole), width)
        ends, skip = (found.lower, max(found.peaks)), float(found.unknowns.skip)
        prior = _as_atoms(problem, found.unknowns, doubles.beta)
        rule = Rule(problem, skip, found.boundaries)
        game = evolve(
            game,
            worst_prior=prior,
            rule_prior=prior,
            rule=rule,
            derivation=derivation(prior, prior, False, skip),
        )
    lower, upper = (lasting(problem.units.in_income(end), digits + GUARD_DIGITS // 2) for end in ends)
    game = evolve(game, lower=lower, upper=upper, backend=solver.backend, quadrature=solver.quadrature)
    if ends[1] - ends[0] > width:
        raise BracketError(game, ". Newton's method stalled. Use its rule, or ask for fewer digits.")
    return game


def _equations(problem: Problem, rough: Bracket, digits: int, width: float) -> Equations:
    """The ends of the ranges are read exactly."""
    ranges = problem.parameters or Parameters()
    units, oracle = problem.units, rough.oracle
    beta = lasting(exact((ranges.beta or ranges.variance or [1])[-1]) / exact(units.variance), digits)
    given = ranges.alpha or ranges.effect or ranges.mean
    unit = beta**0.5 if ranges.effect else 1 / lasting(exact(units.mean) if given else 1, digits)
    low, high = (lasting(exact(end), digits) * unit for end in given or rough.region.effects)
    size = float(max(-low, high)) or 1.0
    solver = evolve(oracle.solver, tolerance=PASS_TOLERANCE * size)
    least_weight = min(width / size / 100, 1e-15)
    return Equations(
        solver, oracle.schedule, oracle.forced, oracle.avoidable, (low, high), beta, least_weight, SPACING
    )


def _settled_by_the_first_batch(
    long: Equations, rough: Bracket, whole: Bracket, width: float
) -> tuple[Number, Number] | None:
    """The bracket, if the rule in hand loses no more than every rule must at one end of the effects."""
    low, high = long.effects
    sizes = np.array([max(high, high * 0), max(-low, low * 0)])
    shares = long.schedule.forced_shares
    costs = sizes * shares * (long.forced and not long.avoidable)
    cost, end = max(zip(costs, (high, low), strict=True))
    if not sizes.all() or (long.forced and min(costs + sizes * (1 - sum(shares))) <= cost):
        rounding = cost * width / (4 * rough.upper or 1)
        return cost - rounding, cost + rounding
    if (rough.prior.alpha * float(end) < 0).any():
        return None
    worst = whole.offer_rule(rough.rule, doubt := DOUBT * abs(float(end)))
    if (worst.alpha[worst.heights > rough.lower - doubt] / float(end) < 1 - SAME_PEAK).any():
        return None
    # Paths at that effect are far from the thresholds, so they pass them most often at the largest variance.
    (height,), error = long.criterion(rough.rule.boundaries, np.array([end]), 0)
    return (cost - error, height + error) if height - cost + 2 * error <= width else None


def _start(equations: Equations, rough: Bracket) -> Unknowns:
    """The worst prior. If it lacks effects of one sign, its rule was made with a light atom there."""
    atoms: dict[float, float] = {}
    for alpha, weight in zip(rough.prior.alpha, rough.prior.weights, strict=True):
        place = next((other for other in atoms if abs(alpha / other - 1) < SAME_PEAK), alpha)
        atoms[place] = atoms.get(place, 0) + weight
    for end in rough.region.alpha_range:
        if all(alpha * end < 0 for alpha in atoms):
            light = (
                rough.rule.response.prior if rough.rule.response else Prior(*np.array([[end], [1], [0.5]]))
            )
            heaviest = (light.weights * (light.alpha * end > 0)).argmax()
            atoms[light.alpha[heaviest]] = light.weights[heaviest]
    atoms = dict(sorted(atoms.items(), key=lambda atom: -atom[1]))
    one = equations.beta**0  # as a long number
    weights = one * np.array(list(atoms.values()), dtype=object)
    return Unknowns(weights / weights.sum(), _placed(equations, atoms), rough.rule.skip)


def _placed(equations: Equations, alpha: Iterable[float]) -> Longs:
    """As long numbers. An effect at an end of its range, but for rounding, is that end."""
    ends = {a: equations.effects[int(a > 0)] for a in map(float, alpha)}
    return np.array([end if a / end > 1 - SAME_PLACE else end**0 * a for a, end in ends.items()])


def _exchange(equations: Equations, unknowns: Unknowns, whole: Bracket) -> Evaluation:
    """Solves the equations in doubles, adding an atom at each peak that may be as high as theirs."""
    doubt = DOUBT * float(max(map(abs, equations.effects)))
    for _ in range(MOST_EXCHANGES):
        found = _solved(equations, unknowns)
        unknowns = found.unknowns
        worst = whole.offer_rule(Candidate(float(unknowns.skip), found.boundaries), doubt / 2)
        high = worst.heights > float(max(found.peaks)) - doubt
        if (worst.beta[high] < float(equations.beta) * (1 - SAME_PLACE)).any():
            raise BackendError(
                "mpmath solves a game only if its worst cases lie at the largest variance. "
                "Narrow the range of variances, or give a tolerance in place of digits."
            )
        known = unknowns.alpha.astype(float)
        if not (new := [a for a in worst.alpha[high] if np.abs(known / a - 1).min() > SAME_PEAK]):
            return found
        weights = np.append(unknowns.weights, unknowns.weights.min() / 1000)
        alpha = _placed(equations, new[:1])
        unknowns = Unknowns(weights / weights.sum(), np.append(unknowns.alpha, alpha), unknowns.skip)
    raise BackendError("The worst prior's atoms were not all found. Give a tolerance in place of digits.")


def _solved(equations: Equations, unknowns: Unknowns) -> Evaluation:
    found = equations.at(unknowns)
    for _ in range(MOST_STEPS):
        before, jacobian = found, equations.jacobian(found.unknowns, SPACING)
        found = equations.at(equations.newton_step(found, jacobian))
        if before.gap < 10 * equations.solver.tolerance:
            break
    return found


def _refined(doubles: Equations, long: Equations, start: Evaluation, width: float) -> Evaluation:
    jacobian = doubles.jacobian(start.unknowns, SPACING)
    sloped = doubles.free(start)[len(start.peaks) : -1]
    found, gap = long.at(start.unknowns, sloped), math.inf
    while width < found.gap < gap / 2:
        found, gap = long.at(long.newton_step(found, jacobian), sloped), found.gap
    return found


def _as_atoms(problem: Problem, unknowns: Unknowns, beta: Number) -> Atoms:
    kind = Atom if problem.largest_variance is None else UsualAtom
    units = problem.units
    rows = sorted(zip(unknowns.alpha, unknowns.weights, strict=True))
    return Atoms(kind(alpha * units.mean, beta * units.variance, weight) for alpha, weight in rows)
