"""The policies, decision for decision, in the simulator and on live rewards."""

import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

import literal_policies as literal
import oabench as oa
from oabench._bandits.simulation.runs import play_runs
from oabench._play import scores
from oabench._play.arms import Arms
from oabench._play.engine import ARM, LANES, streams, uniform
from oabench.policies import KLUCB, UCB1, UCB2, EpsilonGreedy, Index, Thompson, UCB1Normal, UCB1Tuned

# Gaps all differ, so a step in the regret tells the arm.
BERNOULLI, RARE = ([0.5, 0.7, 0.35, 0.6], None), ([0.97, 0.99, 0.9], None)
GAUSSIAN = ([0.0, 0.3, -0.5], [1.0, 2.0, 0.5])
CASES = [
    (UCB1(), lambda: literal.ucb1, BERNOULLI),
    (UCB1Tuned(), lambda: literal.ucb1_tuned, BERNOULLI),
    (UCB1Tuned(), lambda: literal.ucb1_tuned, RARE),
    (UCB2(), lambda: literal.ucb2(0.001), BERNOULLI),
    (UCB2(0.03), lambda: literal.ucb2(0.03), BERNOULLI),
    (UCB2(0.5), lambda: literal.ucb2(0.5), BERNOULLI),
    (EpsilonGreedy(0.1, 0.1), lambda: literal.greedy(0.1, 0.1), BERNOULLI),
    (EpsilonGreedy(0.05, 0.5), lambda: literal.greedy(0.05, 0.5), ([0.1, 0.2, 0.05], None)),
    (UCB1Normal(), lambda: literal.ucb1_normal, GAUSSIAN),
    (UCB1Normal(), lambda: literal.ucb1_normal, RARE),
    (KLUCB(), lambda: literal.kl_ucb, BERNOULLI),
    (KLUCB(), lambda: literal.kl_ucb, RARE),
]


@pytest.mark.parametrize(("policy", "transcribe", "bandit"), CASES, ids=[str(case[0]) for case in CASES])
def test_the_simulator_decides_as_the_definition(policy, transcribe, bandit):
    # UCB1-TUNED's variance term needs some 250 plays of an arm to fall below 1/4.
    (means, sds), runs, plays = bandit, 3, 1500 if policy == UCB1Tuned() else 400
    arms = Arms.of(means, sds)
    regrets = play_runs(policy._scoring(), arms, None, np.arange(1, plays + 1), runs, seed=3).regret
    decisions = abs(np.diff(regrets, axis=0, prepend=0)[..., None] - arms.gaps).argmin(axis=-1)

    rng, world = streams(3)
    players = [(transcribe(), [[] for _ in means]) for _ in range(runs)]
    key = np.uint64(world.random() * 2**53)
    for n, simulated in enumerate(decisions):
        tied = [choose(rewards, rng) for choose, rewards in players]
        chosen = [literal.break_tie(candidates, rng) for candidates in tied]
        assert chosen == simulated.tolist()
        for run, (arm, (_, rewards)) in enumerate(zip(chosen, players, strict=True)):
            reward = world.normal(means[arm], sds[arm]) if sds else uniform(key, n * LANES + run) < means[arm]
            rewards[arm].append(float(reward))


@pytest.mark.parametrize(("policy", "transcribe", "bandit"), CASES, ids=[str(case[0]) for case in CASES])
def test_a_live_agent_decides_as_the_definition(policy, transcribe, bandit):
    """On fractional rewards, or on ones whose offset would ruin a plain sum of squares."""
    means = bandit[0]
    agent, choose, rewards = policy.start(len(means), seed=5), transcribe(), [[] for _ in means]
    rng, world = streams(5)
    for _ in range(300):
        arm = agent.choose()
        assert arm == literal.break_tie(choose(rewards, rng), rng)
        reward = world.uniform(0, means[arm]) if policy.bounded else world.normal(1e8 + means[arm])
        agent.update(arm, reward)
        rewards[arm].append(reward)
    assert agent.plays.tolist() == [len(own) for own in rewards]
    assert agent.means == pytest.approx([np.mean(own) if own else np.nan for own in rewards], nan_ok=True)


def literal_regrets(choose, means, sds, sizes, rng):
    rewards = [[] for _ in means]
    for size in sizes:
        arm = literal.break_tie(choose(rewards, rng), rng)
        drawn = rng.normal(means[arm], sds[arm], size) if sds else 1.0 * (rng.random(size) < means[arm])
        rewards[arm] += drawn.tolist()
    return sum((max(means) - mean) * len(own) for mean, own in zip(means, rewards, strict=True))


RAMP = [1, 2, 3, 2, 4, 8, 5, 30, 10, 60]


@pytest.mark.parametrize(
    ("policy", "choose", "bandit", "sizes"),
    [
        (Thompson(), literal.thompson_beta, BERNOULLI, [1] * 30),
        (Thompson(), literal.thompson_student, GAUSSIAN, [1] * 12),
        (Thompson(), literal.thompson_beta, BERNOULLI, RAMP),
        (Thompson(), literal.thompson_student, GAUSSIAN, RAMP),
        (UCB1(), literal.ucb1, BERNOULLI, RAMP),
        (UCB1Tuned(), literal.ucb1_tuned, ([0.1, 0.3], None), RAMP),
        (EpsilonGreedy(0.05, 0.2), literal.greedy(0.05, 0.2), BERNOULLI, RAMP),
        (UCB1Normal(), literal.ucb1_normal, ([0, 1], [3, 1]), [50] * 6),
    ],
    ids=lambda value: str(value)[:12],
)
def test_regrets_agree_with_the_definition_played_item_by_item(policy, choose, bandit, sizes):
    (means, sds), rng = bandit, np.random.default_rng(1)
    regrets = [literal_regrets(choose, means, sds, sizes, rng) for _ in range(600)]
    run = oa.simulate(means, policy, runs=20_000, seed=1, sds=sds, batches=sizes)
    assert run.mean_regret[-1] == pytest.approx(np.mean(regrets), abs=4 * stats.sem(regrets))
    assert run.standard_error[-1] * 20_000**0.5 == pytest.approx(np.std(regrets), rel=0.2)


def thompson_scores(score, count, **state):
    arms, (rng, _) = np.zeros(count // LANES, ARM), streams(2)
    for name, value in state.items():
        arms[name] = value
    score(arms, LANES, 0, np.empty(0), rng)
    return arms["score"].ravel()


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (0, 3), (1, 0), (2.5, 4), (0, 1e6), (1e9, 1e2)])
def test_thompson_draws_from_the_beta_posterior(wins, losses):
    draws = thompson_scores(scores.thompson_beta, 200_000, total=wins, plays=wins + losses)
    levels = stats.beta.cdf(draws, 1 + wins, 1 + losses)
    assert stats.kstest(levels, "uniform").pvalue > 1e-3
    assert [(levels < 0.001).sum(), (levels > 0.999).sum()] == pytest.approx([200, 200], abs=4 * 200**0.5)
    assert abs(np.corrcoef(levels[LANES:], levels[:-LANES])[0, 1]) < 4 / 200_000**0.5


@pytest.mark.parametrize("plays", [2, 5, 1e12])
def test_gaussian_thompson_draws_from_students_t(plays):
    draws = thompson_scores(scores.thompson_student, 200_000, mean=3, variance=4 * (plays - 1), plays=plays)
    assert stats.kstest(draws, stats.t(plays - 1, 3, 2).cdf).pvalue > 1e-3


def test_ucb2_is_not_held_in_an_epoch_by_batches_or_late_rewards():
    agent = UCB2(0.5).start(2, seed=0)
    for _ in range(40):
        arm = agent.choose()
        for _ in range(7):
            agent.update(arm, 0.5)
    assert agent.plays.min() > 100
    run = oa.simulate([0.5, 0.5], UCB2(0.1), 70_000, runs=1, seed=0, batches=1000)
    assert run.arm_plays.min() > 10_000


def test_the_uniform_draws_are_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [uniform(np.uint64(1234567), count) for count in (1, 2, 3)] == [
        (z >> 11) / 2**53 for z in published
    ]


def own_ucb1(mean, variance, plays, n):
    return mean + math.sqrt(2 * math.log(n) / plays)


def own_ucb1_through_scipy(mean, variance, plays, n):
    return mean + math.sqrt(special.xlogy(2, n) / plays)


def own_ucb1_with_an_import(mean, variance, plays, n):
    from math import log, sqrt

    return mean + sqrt(2 * log(n) / plays)


def own_ucb1_with_a_named_error(mean, variance, plays, n):
    try:
        return mean + math.sqrt(2 * math.log(n) / plays)
    except ValueError as error:
        raise RuntimeError from error


def own_ucb1_after_an_error(mean, variance, plays, n):
    try:
        return math.log(0 * n)
    except Exception:
        return mean + math.sqrt(2 * math.log(n) / plays)


def own_ucb1_with_long_integers(mean, variance, plays, n):
    return mean + math.sqrt(2 * math.log(n) / math.log2(2 ** int(plays)))


@pytest.mark.parametrize("index", [value for name, value in list(globals().items()) if "own_ucb1" in name])
def test_a_users_index_plays_as_the_built_in_one(index):
    own, built_in = (oa.simulate([0.5, 0.7, 0.6], policy, 200, runs=40, seed=1) for policy in (index, "ucb1"))
    assert own.mean_regret.tolist() == built_in.mean_regret.tolist()
    assert own.policy == index.__name__


def test_a_users_index_sees_the_variance_after_its_opening():
    agent = Index(lambda mean, variance, plays, n: variance / (plays - 1), opening=2).start(2, seed=0)
    for arm, reward in [(0, 5.0), (0, 6.0), (1, -10.0)]:
        agent.update(arm, reward)
    assert agent.choose() == 1
    agent.update(1, -10.5)
    assert agent.choose() == 0


def test_an_index_that_reads_past_an_array_raises():
    bonuses = 1 / np.arange(1.0, 21)
    with pytest.raises(IndexError):
        oa.simulate([0.5, 0.7], lambda mean, variance, plays, n: mean + bonuses[int(plays)], 100)


def test_a_faulty_index_is_reported():
    with pytest.raises(oa.InputError, match="NaN"):
        oa.simulate([0.5, 0.7], lambda mean, variance, plays, n: variance / (plays - 1), 10)
    with pytest.raises(oa.InputError, match=r"\(mean, variance, plays, n\)"):
        Index(lambda mean: mean)


@pytest.mark.parametrize(
    "policy", [UCB1(), UCB1Tuned(), UCB2(), EpsilonGreedy(1, 0.1), KLUCB(), Thompson(False)]
)
def test_policies_for_the_unit_interval_refuse_other_rewards(policy):
    agent = policy.start(2)
    for reward in (-0.1, 1.5, math.nan, "1"):
        with pytest.raises(oa.InputError, match="reward"):
            agent.update(0, reward)
    agent.update(0, np.True_)
    assert agent.plays.tolist() == [1, 0]
    with pytest.raises(oa.InputError, match=r"\[0, 1\]"):
        oa.simulate([0.4, 0.5], policy, 10, sds=0.1)


def test_an_agent_refuses_an_arm_that_it_lacks():
    for arm in (-1, 2, 0.5):
        with pytest.raises(oa.InputError, match="arm must be"):
            UCB1().start(2).update(arm, 1)


def test_a_pickled_agent_goes_on_as_the_original():
    agent = Thompson().start(3, seed=1)
    agent.update(agent.choose(), 1)
    copy = pickle.loads(pickle.dumps(agent))
    choices = [agent.choose() for _ in range(30)]
    assert [copy.choose() for _ in range(30)] == choices
    assert len(set(choices)) == 3
