"""Slow transcriptions of the policies' definitions, which keep every reward and share no code with oabench.

Each takes the rewards so far, arm by arm, and lists the arms that it is indifferent between.
"""

from math import ceil, e, log, sqrt
from statistics import fmean, variance


def largest(values):
    return [arm for arm, value in enumerate(values) if value == max(values)]


def short_of(quota, rewards):
    fewest = min(map(len, rewards))
    return [arm for arm, own in enumerate(rewards) if len(own) == fewest < quota]


def completed(rewards):
    return sum(map(len, rewards))


def ucb1(rewards, rng):
    n = completed(rewards)
    return short_of(1, rewards) or largest([fmean(x) + sqrt(2 * log(n) / len(x)) for x in rewards])


def ucb1_tuned(rewards, rng):
    n = completed(rewards)

    def index(x):
        v = fmean([reward**2 for reward in x]) - fmean(x) ** 2 + sqrt(2 * log(n) / len(x))
        return fmean(x) + sqrt(log(n) / len(x) * min(1 / 4, v))

    return short_of(1, rewards) or largest([index(x) for x in rewards])


def ucb1_normal(rewards, rng):
    n = completed(rewards) + 1
    return short_of(max(2, ceil(8 * log(n))), rewards) or largest(
        [fmean(x) + sqrt(16 * variance(x) * log(n - 1) / len(x)) for x in rewards]
    )


def ucb2(alpha):
    def tau(r):
        return ceil((1 + alpha) ** r)

    def choose(rewards, rng):
        if opening := short_of(1, rewards):
            return opening
        for arm, x in enumerate(rewards):
            while tau(epochs.setdefault(arm, 0)) < len(x):
                epochs[arm] += 1
            if len(x) < tau(epochs[arm]):
                return [arm]
        n, taus = completed(rewards), [tau(epochs[arm]) for arm in range(len(rewards))]
        return largest(
            [
                fmean(x) + sqrt((1 + alpha) * log(e * n / t) / (2 * t))
                for x, t in zip(rewards, taus, strict=True)
            ]
        )

    epochs = {}
    return choose


def greedy(c, d):
    def choose(rewards, rng):
        arms, n = len(rewards), completed(rewards) + 1
        if rng.random() < min(1, c * arms / (d**2 * n)):
            return [int(rng.random() * arms)]
        return largest([fmean(x) if x else 0 for x in rewards])

    return choose


def kl_ucb(rewards, rng):
    def kl(p, q):
        return sum(a * log(a / b) for a, b in ((p, q), (1 - p, 1 - q)) if a)

    def index(x):
        p = low = fmean(x)
        high = 1.0
        while high - low > 1e-13:
            q = (low + high) / 2
            low, high = (q, high) if len(x) * kl(p, q) <= log(completed(rewards)) else (low, q)
        return low

    return short_of(1, rewards) or largest([index(x) for x in rewards])


def thompson_beta(rewards, rng):
    return largest([rng.beta(1 + sum(x), 1 + len(x) - sum(x)) for x in rewards])


def thompson_student(rewards, rng):
    draws = [
        fmean(x) + sqrt(variance(x) / len(x)) * rng.standard_t(len(x) - 1) for x in rewards if len(x) > 1
    ]
    return short_of(2, rewards) or largest(draws)


def break_tie(arms, rng):
    return arms[int(rng.random() * len(arms))] if len(arms) > 1 else arms[0]
