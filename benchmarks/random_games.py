"""`python -m benchmarks.random_games`: do games drawn at random close, how soon, and does `upper` hold?"""

import resource
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from time import process_time
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from tqdm import tqdm

import oabench as oa
from benchmarks.calibration import Rng, log_uniform, uneven_schedule
from benchmarks.timing import peak_megabytes
from oabench.cli.output import print_table

Keys = dict[str, Any]
FARTHEST_EFFECT = 30.0  # that is checked, where the effects have no range
CHECKED_POINTS, CHECK_TOLERANCE = (200, 20), 1e-4


class Played(NamedTuple):
    kind: str
    seed: int
    seconds: float
    game: oa.Game

    @property
    def width(self) -> float:
        return self.game.upper - self.game.lower

    @property
    def is_at_largest_variance(self) -> bool:
        return all(atom.beta == 1 for atom in self.game.worst_prior)

    def exceeds_upper(self) -> bool:
        """At any of many random points, by more than the error there."""
        rng, problem = np.random.default_rng(self.seed), self.game.rule.problem
        ends = np.arcsinh(problem.parameters.alpha or (-FARTHEST_EFFECT, FARTHEST_EFFECT))
        alpha = np.sinh(rng.uniform(*ends, CHECKED_POINTS[0]))
        beta = log_uniform(rng, *problem.parameters.beta, CHECKED_POINTS[1])
        found = oa.profile(self.game.rule, alpha, beta[:, None], tolerance=CHECK_TOLERANCE)
        criterion = found.regret - (problem.criterion == "avoidable") * problem.schedule.unavoidable(alpha)
        return bool(criterion.max() - found.error > self.game.upper)


def ramp(rng: Rng, first: float) -> list[int]:
    return (first * log_uniform(rng, 1.3, 4) ** np.arange(rng.integers(3, 8))).astype(int).tolist()


def over(packets: Sequence[int], least: float, alpha: tuple[float, float] | None = None, **keys: Any) -> Keys:
    """Without a range of effects, the criterion is the avoidable regret."""
    keys |= {} if alpha else {"criterion": "avoidable"}
    return {"packets": packets, "parameters": oa.Parameters(alpha=alpha, beta=(least, 1)), **keys}


def any_ranges(rng: Rng, packets: Sequence[int]) -> Keys:
    least, (harm, gain) = log_uniform(rng, 1e-3, 0.8), log_uniform(rng, 0.5, 20, 2)
    if rng.random() < 0.25:
        return over(packets, least)
    return over(packets, least, (-harm, gain), first_batch=str(rng.choice(["optional", "forced"])))


def ordinary_packets(rng: Rng) -> list[int]:
    if rng.random() < 0.25:
        return ramp(rng, log_uniform(rng, 2, 50))
    return [int(log_uniform(rng, 2, 200))] * int(log_uniform(rng, 2, 61))


def lopsided(rng: Rng) -> Keys:
    packets = [int(rng.integers(2, 4))] * rng.integers(15, 61)
    return over(packets, log_uniform(rng, 1e-3, 0.1), (-rng.uniform(8, 40), log_uniform(rng, 1, 10)))


def hardest(rng: Rng) -> Keys:
    alpha = -rng.uniform(28, 40), rng.uniform(3.5, 7)
    return over([2] * rng.integers(45, 61), rng.uniform(1e-3, 2e-3), alpha)


def single_packet(rng: Rng) -> Keys:
    packets = ordinary_packets(rng)
    return any_ranges(rng, [size // packets[0] for size in packets])


KINDS: dict[str, Callable[[Rng], Keys]] = {
    "ordinary": lambda rng: any_ranges(rng, ordinary_packets(rng)),
    "steep": lambda rng: over(ramp(rng, rng.uniform(2, 5)), log_uniform(rng, 1e-3, 0.02)),
    "lopsided": lopsided,
    "uneven": lambda rng: any_ranges(rng, uneven_schedule(rng)),
    "hardest": hardest,
    "single": single_packet,
}


def drawn(kind: str, seed: int) -> oa.Problem:
    return oa.Problem(**KINDS[kind](np.random.default_rng([list(KINDS).index(kind), seed])))


def play(kind: str, seed: int, tolerance: float, time_limit: float) -> Played:
    problem, start = drawn(kind, seed), process_time()
    try:
        game = oa.minimax(problem, tolerance=tolerance, time_limit=time_limit)
    except oa.BracketError as unfinished:
        game = unfinished.game
    return Played(kind, seed, process_time() - start, game)


def main(
    ordinary: int = 1000,
    steep: int = 30,
    lopsided: int = 30,
    uneven: int = 60,
    hardest: int = 8,
    single: int = 100,
    seed: Annotated[int, typer.Option(help="Of each kind's first game. Each later one has the next.")] = 0,
    tolerance: float = 1e-6,
    time_limit: float = 150,
) -> None:
    """Exits with 3 if a bracket stays open, or a rule does worse than its `upper`."""
    counts = zip(KINDS, (ordinary, steep, lopsided, uneven, hardest, single), strict=True)
    jobs = [(kind, seed + i) for kind, count in counts for i in range(count)]
    played = [play(*job, tolerance, time_limit) for job in tqdm(jobs, leave=False, disable=None)]
    print(f"Peak memory: {peak_megabytes(resource.getrusage(resource.RUSAGE_SELF)):.0f} MB")
    rows = []
    for kind, own in groupby(played, attrgetter("kind")):
        games = list(own)
        unclosed = [f"{one.seed} ({one.width:.0e})" for one in games if one.width > tolerance]
        exceeded = [str(one.seed) for one in games if one.exceeds_upper()]
        seconds = np.quantile([one.seconds for one in games], [0.5, 0.9, 1]).tolist()
        seconds.append(max((one.seconds for one in games if one.is_at_largest_variance), default=0))
        rows.append(
            (kind, len(games), ", ".join(unclosed), ", ".join(exceeded), *(f"{x:.3g}" for x in seconds))
        )
    times = "median, s", "nine tenths", "slowest", "at the largest variance"
    print_table(("kind", "drawn", "seeds left open", "seeds over upper", *times), rows)
    if any(row[2] or row[3] for row in rows):
        raise typer.Exit(3)


if __name__ == "__main__":
    typer.run(main)
