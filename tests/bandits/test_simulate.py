"""Simulations: their statistics, bounds and seeds, and the command."""

import csv
import errno
import json
import os
import shutil
import tracemalloc
from functools import partial
from pathlib import Path
from unittest.mock import ANY

import numba
import numpy as np
import pytest

import oabench as oa
import oabench_backends
from oabench._bandits.simulation.experiments import SETS
from oabench.policies import UCB2, EpsilonGreedy
from oabench_backends.caching import cached
from oabench_backends.host import bandit_kernels
from terminal import interrupt_at

POLICIES = ["ucb1", "ucb1-tuned", "ucb2", "ucb1-normal", EpsilonGreedy(0.05, 0.2), "thompson", "kl-ucb"]

# Mean regret at 1,000 plays and its standard error, from an independent simulation: UCB1, UCB1-TUNED, UCB2,
# and greedy at the middle c.
INDEPENDENT = {
    1: [(23.3745, 0.1874), (4.5803, 0.0472), (6.9825, 0.0810), (5.3974, 0.0379)],
    2: [(25.0520, 0.1633), (8.8333, 0.0737), (10.3786, 0.1196), (7.2307, 0.0449)],
    3: [(25.0995, 0.2022), (10.1324, 0.1241), (11.2775, 0.1775), (12.5851, 0.0612)],
    11: [(166.1667, 0.3729), (39.2408, 0.1182), (61.7388, 0.2380), (37.4920, 0.2511)],
    12: [(125.9771, 0.2135), (50.9515, 0.1332), (69.8226, 0.2539), (83.2193, 0.1174)],
    13: [(83.2928, 0.0785), (57.2402, 0.1191), (67.0943, 0.1960), (42.7510, 0.1883)],
    14: [(83.0433, 0.1243), (60.5624, 0.1766), (68.4007, 0.2842), (71.0055, 0.1227)],
}


@pytest.mark.parametrize("number", SETS)
def test_regrets_agree_with_an_independent_simulation(number):
    arms, d, settings = SETS[number]
    policies = ["ucb1", "ucb1-tuned", "ucb2", EpsilonGreedy(settings[1], d)]
    for policy, (regret, error) in zip(policies, INDEPENDENT[number], strict=True):
        run = oa.simulate(arms, policy, 1000, runs=2000, seed=number)
        assert abs(run.mean_regret[-1] - regret) < 4 * np.hypot(error, run.standard_error[-1])


@pytest.mark.parametrize("policy", POLICIES, ids=str)
def test_the_order_of_the_arms_does_not_matter(policy):
    first, second = (
        oa.simulate(arms, policy, 150, runs=3000, seed=seed)
        for seed, arms in enumerate(([0.3, 0.1, 0.2], [0.2, 0.1, 0.3]))
    )
    allowed = 4 * np.hypot(first.standard_error, second.standard_error) + 1e-12
    assert (abs(first.mean_regret - second.mean_regret) <= allowed).all()
    assert first.best_share[0] == pytest.approx(1 / 3, abs=4 * first.best_share_error[0])


@pytest.mark.parametrize("policy", POLICIES, ids=str)
def test_a_seed_fixes_the_result_whatever_the_threads_and_checkpoints(policy):
    def rows(seed, **options):
        return oa.simulate([0.5, 0.6, 0.4], policy, 60, runs=4200, seed=seed, **options).rows()

    alone = rows(7, threads=1)
    assert rows(7, threads=2) == rows(7, threads=5) == alone
    assert rows(7, checkpoints=[13])[-1] == alone[-1]
    assert [row["mean_regret"] for row in rows(8)] != [row["mean_regret"] for row in alone]


@pytest.mark.parametrize("policy", POLICIES, ids=str)
def test_a_batch_goes_whole_to_one_arm_and_checkpoints_may_cut_it(policy):
    run = partial(oa.simulate, [0.2, 0.7], policy, runs=200, seed=2, batches=[10**6, 10**9, 5])
    first = run(checkpoints=[7, 10**6], threads=1)
    assert [values[0] for values in first.regret_quantiles.values()] == [0, ANY, ANY, pytest.approx(3.5)]
    assert first.mean_regret[0] / 7 == pytest.approx(first.mean_regret[1] / 10**6)
    assert first.worse_arm_chance[0] == pytest.approx(1 - first.best_share[0])
    assert (first.arm_plays.sum(), first.bound) == (pytest.approx(first.plays[-1], abs=1e-3), None)
    assert run(threads=2).rows()[-1] == first.rows()[-1]


def test_a_number_of_batches_divides_the_plays_evenly():
    run = partial(oa.simulate, [0.5, 0.6], "ucb1", seed=1)
    assert run(11, batches=3).rows() == run(batches=[3, 4, 4]).rows()
    assert run(11, batches=11).rows() == run(batches=[1] * 11).rows() == run(11).rows()


def test_a_fresh_seed_is_reported():
    run = oa.simulate([0.5, 0.6], "ucb1", 100)
    assert oa.simulate([0.5, 0.6], "ucb1", 100, seed=run.seed).rows() == run.rows()


def test_statistics_of_a_coin_toss():
    """An εₙ of 1 plays at random, so the worse arm's plays are Binomial(100, 1/2)."""
    run = oa.simulate([0.25, 0.75], EpsilonGreedy(100, 0.5), 100, runs=40_000, seed=1, quantiles=[0.1, 0.5])
    assert run.plays.tolist() == [1, 2, 5, 10, 20, 50, 100]
    assert run.mean_regret[-1] == pytest.approx(25, abs=4 * 2.5 / 200)
    assert run.standard_error[-1] == pytest.approx(2.5 / 200, rel=0.02)
    assert run.best_share_error[-1] == pytest.approx(0.05 / 200, rel=0.02)
    assert [values[-1] for values in run.regret_quantiles.values()] == [22, 25]
    assert [values[-1] for values in run.best_share_quantiles.values()] == [0.44, 0.5]
    assert run.worse_arm_chance == pytest.approx(0.5, abs=4 * 0.5 / 200)
    assert run.arm_plays == pytest.approx([2 * run.mean_regret[-1], 100 * run.best_share[-1]])


@pytest.mark.parametrize("policy", POLICIES, ids=str)
@pytest.mark.parametrize("arms", [[0.0], [1, 1], [0, 0, 0]])
def test_equal_arms_have_no_regret(policy, arms):
    run = oa.simulate(arms, policy, 50, runs=1, seed=0)
    assert (run.mean_regret[-1], run.best_share[-1], run.bound) == (0, 1, None)


def test_memory_does_not_grow_with_the_plays():
    def peak(plays):
        tracemalloc.start()
        oa.simulate([0.5, 0.6], "ucb2", plays, runs=2, seed=0, checkpoints=[])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(1_000_000) < peak(1000) + 50_000


def test_the_bounds_have_their_published_values():
    assert bandit_kernels.ucb2_constant(0.001) == pytest.approx(2.220797e12, rel=1e-6)
    assert bandit_kernels.ucb2_constant(0.5) == pytest.approx(191.6677, rel=1e-6)
    log_n = np.log(1e5)
    for policy, arms, sds, value in [
        ("ucb1", [0.9, 0.6], None, 308.298),
        (UCB2(0.5), [0.9, 0.6], None, 4.5 * np.log(2 * np.e * 0.09 * 1e5) / 0.6 + 191.6677 / 0.3),
        (EpsilonGreedy(5, 0.1), [0.9, 0.8], None, 0.0081153),
        ("ucb1-normal", [0, 2], [3, 1], 256 * log_n * 9 / 2 + (1 + np.pi**2 / 2 + 8 * log_n) * 2),
    ]:
        run = oa.simulate(arms, policy, 100_000, runs=4, seed=0, sds=sds)
        assert run.bound.values[-1] == pytest.approx(value, rel=1e-5)
        assert not run.bound.vacuous[-1]
        assert getattr(run, run.bound.of)[-1] < value


def test_bounds_are_shown_only_where_they_hold_and_marked_when_vacuous():
    def bound(policy, arms=(0.9, 0.8)):
        return oa.simulate(arms, policy, 2000, runs=1, seed=0, checkpoints=[49, 50, 1000, 1001]).bound

    assert np.isnan(bound("ucb2").values).tolist() == [True, False, False, False, False]
    assert bound("ucb2").vacuous[1:].all()
    assert np.isnan(bound(EpsilonGreedy(5, 0.1)).values).tolist() == [True, True, True, False, False]
    assert bound(EpsilonGreedy(0.15, 0.1)).vacuous[-1]
    assert bound("ucb1", (0.9, 0.5)).vacuous.tolist() == [True, True, False, False, False]
    assert bound(EpsilonGreedy(5, 0.11)) is bound("ucb1-normal") is bound("ucb1-tuned") is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": [0.5, 1.5]}, "give sds"),
        ({"arms": []}, "arms must list"),
        ({"arms": 2}, "arms must list"),
        ({"arms": [0.5, np.nan]}, "finite"),
        ({"sds": [1, 2, 3]}, "3 values for 2 arms"),
        ({"sds": [1, 0]}, "above 0"),
        ({"policy": "ucb1_tuned"}, "Did you mean 'ucb1-tuned'"),
        ({"policy": "epsilon-greedy"}, "no default for c and d"),
        ({"plays": 0}, "plays must be"),
        ({"runs": 25_000_000}, "runs must be from 1 to 10,000,000"),
        ({"runs": 10**7, "plays": 10**6}, "With 19 checkpoints"),
        ({"plays": None}, "Give plays"),
        ({"batches": 11}, "batches must be from 1 to 10,"),
        ({"batches": [4, 0]}, "Each of batches"),
        ({"batches": [4, 5]}, "add up to 9"),
        ({"seed": -1}, "seed must be"),
        ({"checkpoints": [11]}, "checkpoints must be"),
        ({"quantiles": [50]}, "quantiles must be"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(oa.InputError, match=message):
        oa.simulate(**{"arms": [0.5, 0.6], "policy": "ucb1", "plays": 10, **change})


def test_the_command_reports_what_python_does(oabench):
    done = oabench(
        "simulate", "--arms", "-1,0.3", "--sds", "1,2", "--policy", "thompson", "--plays", "1e2", "--json"
    )
    found = json.loads(done.stdout)
    run = oa.simulate([-1, 0.3], "thompson", 100, seed=found["seed"], sds=[1, 2])
    assert found["mean_regret"] == run.mean_regret.tolist()
    assert found["regret_quantiles"]["0.5"] == run.regret_quantiles[0.5].tolist()


def test_the_command_runs_several_policies(oabench, tmp_path):
    policies = ["--policy", "ucb1,epsilon-greedy", "--c", "0.1,0.2", "--d", "0.1"]
    done = oabench(
        "simulate", "--arms", "0.9,0.6", *policies, "--plays", 1000, "--csv", "a.csv", "--plot", "a.svg"
    )
    assert "(vacuous)" in done.stdout
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert len({row["policy"] for row in rows}) == 3
    assert len({row["seed"] for row in rows}) == 1
    assert "Theorem 1" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give --arms"),
        ("--arms 0.9;0.8", "commas"),
        ("--arms 0.9,0.8 --policy epsilon-greedy --c 1", "needs --d"),
        ("--arms 0.9,0.8 --alpha 0.1", "not a setting"),
        ("--arms 0.9,0.8 --plot a.txt", "ending"),
        ("--paper --arms 0.9,0.8", "--paper fixes"),
    ],
)
def test_the_command_refuses_bad_options(oabench, arguments, message):
    done = oabench("simulate", *arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_papers_experiments_are_drawn(oabench, tmp_path):
    done = oabench("simulate", "--paper", "--plays", 100, "--runs", 4, "--out", "figures", "--json")
    sets = json.loads(done.stdout)["sets"]
    assert {number: len(runs) for number, runs in sets.items()} == dict.fromkeys(map(str, SETS), 6)
    assert len(list((tmp_path / "figures").glob("*.png"))) == 7


def test_a_second_process_compiles_nothing(oabench):
    oa.simulate([0.5, 0.6], "ucb1", 10)
    done = oabench(
        "simulate", "--arms", "0.5,0.6", "--plays", 10, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    )
    assert done.stdout.count("data loaded") == 2
    assert "saved" not in done.stdout


@pytest.mark.parametrize(
    "arguments", ["simulate --arms 0.5,0.6 --plays 10 --plot a.png", "solve p.toml --backend numba"]
)
def test_an_install_that_cannot_be_written_to_runs_with_no_home(oabench, tmp_path, arguments):
    """Even for root, no folder can be made where a file stands."""
    for package in (oa, oabench_backends):
        source = Path(package.__path__[0])
        copy = shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        for module in copy.rglob("__init__.py"):
            (module.parent / "__pycache__").touch()
    (file := tmp_path / "p.toml").write_text(
        "batches = 3\npackets = 2\nprior.atoms = [[1, 1, 0.5], [-1, 2, 0.5]]"
    )
    kept = {
        key: value for key, value in os.environ.items() if not key.startswith(("XDG", "NUMBA_CACHE", "MPL"))
    }
    done = oabench(*arguments.split(), env=kept | {"HOME": str(file), "USERPROFILE": str(file)})
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_compiled_code_runs_when_its_cache_is_on_a_full_disk(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "save", full)
    assert cached(numba.njit(lambda x: 2 * x))(2) == 4


def test_ctrl_c_stops_a_long_run_that_shows_progress():
    done = interrupt_at("ucb1", "simulate", "--arms", "0.5,0.6", "--plays", "1e11", "--threads", 1)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)
