"""Minimax rules, with their brackets."""

from functools import partial
from typing import Any

import oabench as oa
from benchmarks.case import Case
from benchmarks.problems import THETA, command


def game(name: str, ranges: dict[str, Any], target: float | None = None, **keys: Any) -> Case:
    problem = oa.Problem(parameters=oa.Parameters(**ranges), **keys)
    return Case(name, partial(oa.minimax, problem), target)


def wide(batches: int, least: float, target: float, tolerance: float = 1e-6) -> Case:
    name = f"beta from {least:g} to 1, K = {batches:,}, to {tolerance:.0e}"
    ranges = {"alpha": (-5, 5), "beta": (least, 1)}
    return game(name, ranges, target, batches=batches, packets=5, tolerance=tolerance)


def ramp(target: float, tolerance: float) -> Case:
    name, packets = f"a ramp with beta from 0.014 to 1, to {tolerance:.0e}", [5, 12, 27, 64, 147, 342]
    ranges = {"beta": (0.014, 1)}
    return game(name, ranges, target, packets=packets, criterion="avoidable", tolerance=tolerance)


def few_packets(target: float, tolerance: float) -> list[Case]:
    two = {"packets": [2, 5, 12, 28, 64], "criterion": "avoidable", "tolerance": tolerance}
    three = {"batches": 56, "packets": 3, "tolerance": tolerance}
    return [
        game(f"a ramp from two packets, to {tolerance:.0e}", {"beta": (0.0105, 1)}, target, **two),
        game(
            f"56 batches of three, to {tolerance:.0e}",
            {"alpha": (-25, 10.6), "beta": (0.0771, 1)},
            target,
            **three,
        ),
    ]


CASES = [
    game("the paper's game, on NumPy", THETA, batches=12, packets=5, backend="numpy"),
    game("the paper's game, compiled", THETA, 1 / 60, batches=12, packets=5, backend="numba"),
    game("scale-free, K = 12", {"effect": (-5, 5)}, 1, batches=12, packets=5, first_batch="forced"),
    game("scale-free and avoidable, K = 12", {}, 1, batches=12, packets=5, criterion="avoidable"),
    game("scale-free, K = 41, M2 = 2", {"effect": (-8.4, 7)}, 2, batches=41, packets=2),
    wide(50, 0.001, 5),
    wide(200, 0.001, 10),
    wide(1000, 0.1, 20, 1e-4),
    wide(1000, 0.1, 200),
    ramp(20, 1e-4),
    ramp(200, 1e-6),
    *few_packets(20, 1e-4),
    *few_packets(200, 1e-6),
    command("minimax paper.toml"),
    command("reproduce"),
    # Inputs that nothing was tuned to.
    game("the paper's set, K = 2", THETA, batches=2, packets=2),
    game("the paper's set, K = 200", THETA, batches=200, packets=5),
    game("a lopsided set, K = 12", {"alpha": (-0.1, 50), "beta": (0.5, 1)}, batches=12, packets=5),
    game("a steep ramp", {"beta": 1}, packets=[3, 70, 600, 2500, 30_000], criterion="avoidable"),
    game("a steep scale-free ramp", {}, packets=[3, 70, 600, 2500], criterion="avoidable"),
]
