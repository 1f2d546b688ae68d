"""Bernoulli outcomes. An arm's rate p has the prior Beta(a, b), and it has `successes` in `plays` plays."""

from sympy import Expr, asinh, expand_func, expand_log, factor, gamma, log, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.kernel import Kernel
from oabench_derivations.special import log1p, radical

a, b, successes, failures, plays, expected = symbols("a b successes failures plays expected", positive=True)
rate, baseline, chance, step, tail, term = symbols("rate baseline chance step tail term", positive=True)
gap, won, lost, change, by_success, by_failure = symbols(
    "gap won lost change by_success by_failure", real=True
)

rate_mean = Kernel(
    "rate_mean",
    "The posterior mean of a rate under Beta(a, b): the chance that the next play succeeds.",
    (successes, plays, a, b),
    (a + successes) / (a + b + plays),
)
play_mean = Kernel(
    "play_mean",
    "The mean of a value that is `won` with this chance, and otherwise `lost`.",
    (chance, won, lost),
    lost + chance * (won - lost),
)
lead_on_success = Kernel(
    "lead_on_success",
    "`chance` times an arm's lead in mean after a success, from `gap`. step = 1/(a + b + plays + 1).",
    (chance, gap, step),
    chance * (gap + (1 - chance) * step),
)
log_rate_ratio = Kernel(
    "log_rate_ratio",
    "The log likelihood ratio of `rate` against `baseline`.",
    (successes, failures, rate, baseline),
    successes * by_success - failures * by_failure,
    {
        change: rate - baseline,
        by_success: 2 * asinh(change / (2 * radical(rate * baseline))),
        by_failure: 2 * asinh(change / (2 * radical((1 - rate) * (1 - baseline)))),
    },
)
deviance = Kernel(
    "deviance",
    "The successes' part of a binomial's log likelihood ratio of their own share against the true rate.",
    (successes, expected),
    successes * log1p(change / expected) - change,
    {change: successes - expected},
)
beta_excess = Kernel(
    "beta_excess",
    "E(p − p₀)⁺ under Beta(a, b), of mean `chance` = p₀ + gap. `term` is C(a + b, a)·p₀ᵃ·(1 − p₀)ᵇ.",
    (chance, gap, tail, term),
    gap * tail + chance * (1 - chance) * term,
)
KERNELS = (rate_mean, play_mean, lead_on_success, log_rate_ratio, deviance, beta_excess)

odds, other_odds = symbols("odds other_odds", positive=True)
p, p_0 = odds / (1 + odds), other_odds / (1 + other_odds)  # any numbers between 0 and 1
total = successes + failures


def evidence(wins: Expr, losses: Expr) -> Expr:
    """Euler's integral of pʷ·(1 − p)ˡ against the prior, but for a constant."""
    return gamma(a + wins) * gamma(b + losses) / gamma(a + b + wins + losses)


def next_means() -> tuple[Expr, Expr, Expr]:
    """Now, after a success and after a failure."""
    return rate_mean(0, 0, a, b), rate_mean(1, 1, a, b), rate_mean(0, 1, a, b)


def larger_mean_rise() -> Expr:
    """Over the other arm's mean, when an arm that leads by `gap` will lead only if its play succeeds."""
    now, up, _ = next_means()
    return play_mean(now, up, now - gap) - (now - gap)


def excess_slope() -> Expr:
    """The slope in p₀ of `beta_excess`, whose tail falls by the density. At p₀ = 1 the excess is 0."""
    now, scale = rate_mean(0, 0, a, b), 1 / evidence(0, 0)
    density = scale * baseline ** (a - 1) * (1 - baseline) ** (b - 1)
    binomial = gamma(a + b + 1) / (gamma(a + 1) * gamma(b + 1)) * baseline**a * (1 - baseline) ** b
    excess = beta_excess(now, now - baseline, tail, expand_func(binomial))
    return excess.diff(baseline) - density * excess.diff(tail)


def log_likelihood(at: Expr) -> Expr:
    return successes * log(at) + failures * log(1 - at)


def in_logs(formula: Expr) -> Expr:
    """Each rate is between 0 and 1, so the logarithms of its factors may be taken apart."""
    plain = formula.replace(log1p, lambda z: log(1 + z)).replace(radical, lambda z: sqrt(factor(z)))
    plain = plain.replace(asinh, lambda z: log(z + sqrt(factor(z**2 + 1))))
    return expand_log(plain.replace(log, lambda z: log(factor(z)))).expand()


CHECKS = (
    Check(
        "rate_mean",
        "the posterior mean of a rate",
        lambda: evidence(successes + 1, failures) / evidence(successes, failures),
        rate_mean(successes, total, a, b),
    ),
    Check("play_mean", "the posterior mean is a martingale", lambda: play_mean(*next_means()), a / (a + b)),
    Check(
        "lead_on_success",
        "the larger of two means, after a play that decides their order",
        larger_mean_rise,
        lead_on_success(a / (a + b), gap, 1 / (a + b + 1)),
    ),
    Check(
        "log_rate_ratio",
        "the likelihood ratio of two rates",
        lambda: in_logs(log_likelihood(p) - log_likelihood(p_0)),
        in_logs(log_rate_ratio(successes, failures, p, p_0)),
    ),
    Check(
        "deviance",
        "a binomial term, against the same at the observed rate",
        lambda: in_logs(log_likelihood(successes / total) - log_likelihood(p)),
        in_logs(deviance(successes, total * p) + deviance(failures, total * (1 - p))),
    ),
    Check("beta_excess", "the mean excess of a beta rate falls by its tail", excess_slope, -tail),
)
