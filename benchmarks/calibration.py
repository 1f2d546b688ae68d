"""`python -m benchmarks.calibration`: does `error` cover the truth, on problems drawn at random?

No truth shares nodes with the result that it judges. One variance is judged on the full state, a function's
regret over two batches by SciPy's quadrature, and the rest at a tolerance far below the reported error, where
every mesh, window and cut tail is another.
"""

import math
import resource
from collections.abc import Callable, Iterable
from time import process_time
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from scipy import integrate, special, stats
from tqdm import tqdm

import oabench as oa
from oabench.cli.output import print_table
from oabench_backends.model.boundaries import Level, Shrunk
from oabench_backends.progress import watched

Rng = np.random.Generator
TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-6, 1e-6)
CLOSER, CLOSEST = 15, 1e-10  # the truth's tolerance: so many times below the error, but not below this
RULE_TOLERANCE = 1e-6
TRUTH_SECONDS = 100  # after which a trial is left unjudged


class Trial(NamedTuple):
    kind: str
    seed: int
    seconds: float
    missed_by: float | None  # the distance from the truth, in errors. None if there is no truth.
    refusal: str = ""


def log_uniform(rng: Rng, low: float, high: float, size: int | None = None) -> Any:
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def schedule(rng: Rng, most_batches: int, single: bool = False) -> list[int]:
    """Equal or growing batches of 2 to 1,000 packets. Half start with few, which is the hard kind.

    If `single`, they are scaled down to start with one.
    """
    batches = int(log_uniform(rng, 2, most_batches + 1))
    first = log_uniform(rng, 2, rng.choice([12, 1000]))
    last = first if rng.random() < 0.6 else log_uniform(rng, first, 1000)
    sizes = np.geomspace(first, last, batches).astype(int).clip(2)
    return (sizes // sizes[0] if single else sizes).tolist()


def uneven_schedule(rng: Rng) -> list[int]:
    """A few batches in any order, one of which has few packets and comes before a larger one."""
    sizes = log_uniform(rng, 2, 700, rng.integers(3, 7)).astype(int)
    few = rng.integers(1, len(sizes) - 1)
    sizes[few : few + 2] = rng.choice([2, 2, 3, 4, 6]), max(sizes[few + 1], 20)
    return sizes.tolist()


def atoms(rng: Rng, ratio: float) -> oa.Atoms:
    count = rng.integers(2, 7)
    alpha = rng.uniform(-10, 10, count) * rng.choice([1, 1, 0.3])
    alpha[:2] = abs(alpha[0]), -abs(alpha[1])
    beta = log_uniform(rng, 1 / ratio, 1, count)
    beta = rng.choice(beta[:2], count) if rng.random() < 0.3 else beta
    return oa.Atoms(np.column_stack([alpha, beta / beta.max(), rng.dirichlet(np.ones(count))]).tolist())


def conjugate(rng: Rng) -> oa.NormalInverseGamma:
    shape = log_uniform(rng, 0.7, 1e4)
    return oa.NormalInverseGamma(
        rng.normal(), log_uniform(rng, 0.02, 5), shape, shape * log_uniform(rng, 0.3, 3)
    )


PRIORS: dict[str, Callable[[Rng], Any]] = {
    "variances within 1,000": lambda rng: atoms(rng, 1000),
    "variances within 10": lambda rng: atoms(rng, 10),
    "variances within 100": lambda rng: atoms(rng, 100),
    "one variance": lambda rng: atoms(rng, 1),
    "conjugate": conjugate,
}


def solve_trial(seed: int, single: bool = False) -> Trial:
    rng = np.random.default_rng([0, seed])
    kind = list(PRIORS)[seed % len(PRIORS)]
    problem = oa.Problem(packets=schedule(rng, 50, single), prior=PRIORS[kind](rng), first_batch="forced")

    def risk(tolerance: float, judging: bool) -> tuple[float, float]:
        found = oa.solve(problem, tolerance=tolerance, reduce=not (judging and kind == "one variance"))
        return found.risk, found.error

    return _trial(kind, seed, rng.choice(TOLERANCES), risk)


def awkward_trial(seed: int, single: bool = False) -> Trial:
    """Where convergence is slow, or the first meshes say little."""
    rng = np.random.default_rng([2, seed])
    if seed % 4:
        kind = "uneven batches"
        packets = uneven_schedule(rng)
        prior = atoms(rng, rng.choice([7, 7, 100]))
    else:
        ratio = 1 + log_uniform(rng, rng.choice([1e-3, 1e-14]), 0.05)
        kind = "nearly equal variances"
        packets = schedule(rng, 50)
        prior = atoms(rng, ratio)
    problem = oa.Problem(packets=[1] * single + packets, prior=prior, first_batch="forced")

    def risk(tolerance: float, _judging: bool) -> tuple[float, float]:
        found = oa.solve(problem, tolerance=tolerance)
        return found.risk, found.error

    return _trial(kind, seed, rng.choice(TOLERANCES), risk)


def rule_trial(seed: int, single: bool = False) -> Trial:
    """A rule's regret, averaged over its prior, is the risk. Light atoms make its boundary wind."""
    rng, rows = np.random.default_rng([3, seed]), []
    for beta in (1, *log_uniform(rng, 1e-3, 1, rng.integers(1, 4))):
        signs = (-1, 1) if beta == 1 or rng.random() < 0.6 else (rng.choice([-1, 1]),)
        weight = log_uniform(rng, 1e-7, 1) if rng.random() < 0.7 else 1
        effects = [sign * log_uniform(rng, 0.3, 10) * rng.choice([math.sqrt(beta), 1]) for sign in signs]
        rows += [(alpha, beta, weight * log_uniform(rng, 0.1, 1)) for alpha in effects]
    alpha, beta, weights = np.transpose(rows)
    weights /= weights.sum()
    prior = oa.Atoms(np.column_stack([alpha, beta, weights]).tolist())
    ramp = log_uniform(rng, 2, 30) * log_uniform(rng, 1.2, 5) ** np.arange(rng.integers(3, 7))
    packets = [1] * single + ramp.astype(int).tolist() if seed % 2 else schedule(rng, 25, single)
    problem = oa.Problem(packets=packets, prior=prior, first_batch="forced")
    start = process_time()
    found = oa.solve(problem, tolerance=RULE_TOLERANCE)
    seconds = process_time() - start
    regrets = [
        oa.regret(found.rule, *atom, tolerance=min(RULE_TOLERANCE / CLOSER / weight, 0.01))
        for *atom, weight in zip(alpha, beta, weights, strict=True)
    ]
    return Trial("rules, in tolerances", seed, seconds, abs(weights @ regrets - found.risk) / RULE_TOLERANCE)


class Drawn(NamedTuple):
    """A rule that goes on with the chance `floor` + (1 − `floor`)·Φ((z − threshold)/`softness`).

    z is x/√t, and `threshold` a function of s/n that may jump at `jump`.
    """

    threshold: Callable[[Any], Any]
    jump: float = 1.0
    softness: float = 0.0
    floor: float = 0.0

    def rule(self, problem: oa.Problem) -> oa.Rule:
        def chance(k: int, x: Any, s: Any) -> Any:
            lead = x / math.sqrt(problem.schedule.elapsed[k]) - self.threshold(s / problem.schedule.used[k])
            return self.floor + (1 - self.floor) * (
                special.ndtr(lead / self.softness) if self.softness else lead > 0
            )

        return oa.Rule.from_function(problem, chance)

    def regret_of_two_batches(self, problem: oa.Problem, alpha: float, beta: float) -> tuple[float, float]:
        t, n = problem.schedule.elapsed[1], problem.sizes[0]
        law = stats.chi(n - 1, scale=math.sqrt(beta))
        sd = math.sqrt(beta + self.softness**2)
        low, high = law.ppf(1e-15), law.isf(1e-15)
        going_on, error = integrate.quad(
            lambda root: (
                law.pdf(root) * special.ndtr((alpha * math.sqrt(t) - self.threshold(root**2 / n)) / sd)
            ),
            low,
            high,
            points=[*np.linspace(low, high, 12)[1:-1], np.clip(math.sqrt(self.jump * n), low, high)],
            epsabs=1e-12,
            limit=500,
        )
        share = t + (1 - t) * (self.floor + (1 - self.floor) * going_on)
        return max(alpha, 0) - alpha * share, abs(alpha) * error


def function(rng: Rng, kind: str) -> Drawn:
    low, high = rng.uniform(-1.5, 1, 2)
    place = rng.uniform(0.3, 1.2)
    slope = rng.choice([-1, 1]) * log_uniform(rng, 3, 100)
    match kind:
        case "steep":
            return Drawn(lambda variance: low + slope * (variance - place), place)
        case "jump in x":
            return Drawn(lambda variance: low * np.sqrt(variance))
        case "jump in s":
            return Drawn(lambda variance: np.where(variance > place, low, high), place)
    return Drawn(
        lambda variance: low + high * variance, place, log_uniform(rng, 0.02, 1), rng.choice([0, 0.2])
    )


RULES = ("saved", "steep", "jump in x", "jump in s", "randomised")


def regret_trial(seed: int, single: bool = False) -> Trial:
    rng = np.random.default_rng([1, seed])
    kind = RULES[seed % len(RULES)]
    problem = oa.Problem(
        packets=schedule(rng, 12, single), prior=atoms(rng, rng.choice([10, 1000])), first_batch="forced"
    )
    alpha = rng.uniform(-5, 5)
    beta = log_uniform(rng, 0.3, 1.3)
    drawn = function(rng, kind)
    if kind == "saved":
        rule = oa.Rule.from_dict(oa.solve(problem).rule.to_dict())
        beta = beta * rng.choice(problem.prior.atoms)[1]
    else:
        rule = drawn.rule(problem)

    def regret(tolerance: float, judging: bool) -> tuple[float, float]:
        if judging and kind != "saved" and problem.batches == 2 and not single:
            return drawn.regret_of_two_batches(problem, alpha, beta)
        found = oa.profile(rule, alpha, beta, tolerance=tolerance)
        return float(found.regret), found.error

    return _trial(f"regret: {kind}", seed, rng.choice(TOLERANCES), regret)


def kinked_trial(seed: int, single: bool = False) -> Trial:
    """A saved rule, at variances off its prior too, with a batch of few packets between two looks."""
    rng, packets = np.random.default_rng([5, seed]), [2]
    while min(packets[1:-1], default=math.inf) > 6:
        packets = uneven_schedule(rng) if seed % 2 else schedule(rng, 10)
    prior = atoms(rng, rng.choice([10, 100, 1000]))
    rule = oa.solve(oa.Problem(packets=[1] * single + packets, prior=prior, first_batch="forced")).rule
    alpha, beta = rng.uniform(-5, 5), log_uniform(rng, 0.3, 1.3)
    beta *= rng.choice(prior.atoms)[1] if rng.random() < 0.5 else 1
    return _trial("regret: saved, few packets", seed, rng.choice(TOLERANCES), _regret(rule, alpha, beta))


def shrunk_trial(seed: int, single: bool = False) -> Trial:
    """A rule like those of games: thresholds that shrink towards 0 where s is small."""
    rng = np.random.default_rng([6, seed])
    packets = [schedule(rng, 20), [2] * rng.integers(3, 30), uneven_schedule(rng)][seed % 3]
    problem = oa.Problem(packets=[1] * single + packets, first_batch="forced")
    depth, boundaries = rng.uniform(-1.4, 0.4), []
    for t, n in zip(problem.schedule.elapsed[1:], problem.schedule.used[1:], strict=True):
        x, start = depth * math.sqrt(t * (1 - t)), (n - 1) * log_uniform(rng, 0.02, 0.5)
        boundaries.append(
            Shrunk(x, start, math.sqrt((n - 1) / 2), t, rng.uniform(0, 0.7)) if start else Level(x)
        )
    regret = _regret(oa.Rule(problem, 0.0, boundaries), rng.uniform(-5, 5), log_uniform(rng, 0.01, 1))
    return _trial("regret: shrunk", seed, rng.choice(TOLERANCES), regret)


def _regret(rule: oa.Rule, alpha: float, beta: float) -> Callable[[float, bool], tuple[float, float]]:
    def regret(tolerance: float, _judging: bool) -> tuple[float, float]:
        found = oa.profile(rule, alpha, beta, tolerance=tolerance)
        return float(found.regret), found.error

    return regret


def _trial(
    kind: str, seed: int, tolerance: float, compute: Callable[[float, bool], tuple[float, float]]
) -> Trial:
    start = process_time()
    try:
        value, error = compute(tolerance, False)
    except (oa.InputError, oa.ToleranceError) as refusal:
        return Trial(kind, seed, process_time() - start, None, str(refusal))
    seconds = process_time() - start
    try:
        with watched(lambda: f"The truth for seed {seed}", TRUTH_SECONDS):
            truth, doubt = compute(max(error / CLOSER, CLOSEST), True)
    except (oa.InputError, oa.ToleranceError, TimeoutError):
        return Trial(kind, seed, seconds, None)
    return Trial(kind, seed, seconds, abs(value - truth) / (error + doubt))


def report(trials: Iterable[Trial]) -> bool:
    """Prints a line for each kind, and says whether every error held."""
    kinds: dict[str, list[Trial]] = {}
    for trial in trials:
        kinds.setdefault(trial.kind, []).append(trial)
        if trial.missed_by is None or trial.missed_by > 1:
            tqdm.write(str(trial))
    rows = []
    for kind, own in kinds.items():
        judged = {trial.seed: trial.missed_by for trial in own if trial.missed_by is not None}
        seconds, worst = [trial.seconds for trial in own], max(judged, key=judged.get)
        counts = (
            len(own),
            sum(bool(trial.refusal) for trial in own),
            len(judged),
            sum(by > 1 for by in judged.values()),
        )
        rows.append(
            (
                kind,
                *counts,
                f"{judged[worst]:.2f} (seed {worst})",
                f"{np.median(seconds):.3f}",
                f"{max(seconds):.2f}",
            )
        )
    print_table(
        ("kind", "drawn", "refused", "judged", "missed", "worst, in errors", "median, s", "most, s"), rows
    )
    print(f"Peak memory, truths included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    return all(row[2] == row[4] == 0 for row in rows)


def main(
    solves: int = 2000,
    awkward: int = 2000,
    regrets: int = 500,
    kinked: int = 500,
    shrunk: int = 500,
    rules: int = 1000,
    seed: Annotated[int, typer.Option(help="Of the first trial. Each later one has the next.")] = 0,
    single: Annotated[bool, typer.Option(help="Start each schedule with a single packet.")] = False,
) -> None:
    """Exits with 3 if a job is refused, or misses the truth by more than its error."""
    counts = {solve_trial: solves, awkward_trial: awkward, rule_trial: rules}
    counts |= {regret_trial: regrets, kinked_trial: kinked, shrunk_trial: shrunk}
    jobs = [(trial, seed + i) for trial, count in counts.items() for i in range(count)]
    if not report(trial(own, single) for trial, own in tqdm(jobs, leave=False, disable=None)):
        raise typer.Exit(3)


if __name__ == "__main__":
    typer.run(main)
