"""The indices and regret bounds of Auer, Cesa-Bianchi and Fischer (2002), and steps of their proofs.

An arm has had `plays` plays, with `mean` and `variance` (divisor `plays`), out of n completed plays. Kernels
take log n, which all arms share, and weight = 1/√plays, which changes only when the arm is played.
"""

from functools import partial

from sympy import Expr, Min, S, Sum, Symbol, exp, factor, log, oo, pi, solve, sqrt, symbols

from oabench_derivations.check import Check
from oabench_derivations.densities import squared_deviations
from oabench_derivations.kernel import Kernel
from oabench_derivations.paper import auer
from oabench_derivations.special import defined, log1p, radical

mean, entropy, log_q, log_rest = symbols("mean entropy log_q log_rest", real=True)
plays, variance, weight, log_n, log_plays = symbols("plays variance weight log_n log_plays", positive=True)
n, arms, gap, alpha, c, d, z, e = symbols("n arms gap alpha c d z e", positive=True)
constant, ratio, ceiling = symbols("constant ratio ceiling", positive=True)

ucb1 = Kernel(
    "ucb1",
    "UCB1's index.",
    (mean, weight, log_n),
    mean + weight * radical(2 * log_n),
)
ucb1_tuned = Kernel(
    "ucb1_tuned",
    "UCB1-TUNED's index.",
    (mean, variance, weight, log_n),
    mean + weight * radical(log_n * Min(S(1) / 4, ceiling)),
    {ceiling: ucb1.result.subs(mean, variance)},
)
ucb2 = Kernel(
    "ucb2",
    "UCB2's index between epochs, when plays = τ(r).",
    (mean, weight, log_plays, log_n, alpha),
    mean + weight * radical((1 + alpha) * (1 + log_n - log_plays) / 2),
)
ucb1_normal = Kernel(
    "ucb1_normal",
    "UCB1-NORMAL's index at play n + 1.",
    (mean, variance, plays, log_n),
    mean + radical(16 * variance * log_n / (plays - 1)),
)
ucb1_normal_quota = Kernel(
    "ucb1_normal_quota",
    "At play n, UCB1-NORMAL plays an arm with fewer plays than this.",
    (n,),
    8 * log(n),
)
greedy_exploration = Kernel(
    "greedy_exploration",
    "The chance that εₙ-GREEDY picks an arm at random at play n.",
    (n, arms, c, d),
    Min(1, c * arms / (d**2 * n)),
)
bernoulli_entropy = Kernel(
    "bernoulli_entropy",
    "The entropy of a mean strictly between 0 and 1, for `divergence`.",
    (mean,),
    -mean * log(mean) - (1 - mean) * log(1 - mean),
)
divergence = Kernel(
    "divergence",
    "KL-UCB's kl(mean, q), from the entropy of the mean, log q and log(1 − q).",
    (mean, entropy, log_q, log_rest),
    -entropy - mean * log_q - (1 - mean) * log_rest,
)

ucb1_bound = Kernel(
    "ucb1_bound",
    "Theorem 1: one worse arm's part of the bound on UCB1's regret.",
    (n, gap),
    8 * log(n) / gap + (1 + pi**2 / 3) * gap,
)
ucb2_constant = Kernel(
    "ucb2_constant",
    "c_α in Theorem 2.",
    (alpha,),
    1 + e * ratio / alpha + ratio ** (1 + alpha) * (1 + 11 * ratio / (5 * alpha * log1p(alpha))),
    {e: exp(1, evaluate=False), ratio: (1 + alpha) / alpha},
)
ucb2_bound = Kernel(
    "ucb2_bound",
    "Theorem 2: one worse arm's part of the bound on UCB2's regret, given c_α.",
    (n, gap, alpha, constant),
    (1 + alpha) * (1 + 4 * alpha) * (1 + log(2 * gap**2 * n)) / (2 * gap) + constant / gap,
)
greedy_bound = Kernel(
    "greedy_bound",
    "Theorem 3, as published: a bound on the chance that εₙ-GREEDY's play n is of a given worse arm.",
    (n, arms, c, d),
    ratio / n + 2 * ratio * log(z) * z ** (-ratio / 5) + 4 * e * z ** (-c / 2) / d**2,
    {e: exp(1, evaluate=False), ratio: c / d**2, z: (n - 1) * sqrt(e) / (ratio * arms)},
)
ucb1_normal_bound = Kernel(
    "ucb1_normal_bound",
    "Theorem 4: one worse arm's part of the bound on UCB1-NORMAL's regret.",
    (n, gap, variance),
    256 * log(n) * variance / gap + (1 + pi**2 / 2 + ucb1_normal_quota(n)) * gap,
)

KERNELS = (
    ucb1,
    ucb1_tuned,
    ucb2,
    ucb1_normal,
    ucb1_normal_quota,
    greedy_exploration,
    bernoulli_entropy,
    divergence,
    ucb1_bound,
    ucb2_constant,
    ucb2_bound,
    greedy_bound,
    ucb1_normal_bound,
)

# The proof. At play t, with s plays of the best arm and s_i ≥ ℓ of arm i, UCB1 prefers arm i only if one of
# the two means is off by its bonus, or, the third event, if the gap is below twice arm i's bonus.
t, s, s_i = symbols("t s s_i", positive=True, integer=True)
ENOUGH_PLAYS = 8 * log(n) / gap**2  # ℓ, before rounding up


def bonus(log_time: Expr, count: Expr) -> Expr:
    return ucb1(0, 1 / sqrt(count), log_time).replace(radical, sqrt)


def hoeffding(count: Expr) -> Expr:
    """The bound exp(−2·count·a²) on the chance that a mean of rewards in [0, 1] is off by a, one way."""
    return exp(-2 * count * bonus(log(t), count) ** 2)


def room_for_third_event() -> tuple[Expr, Expr]:
    """Δ² − (2·bonus)² at t = n and s_i = ℓ, and its negative part at every t ≤ n and s_i ≥ ℓ."""
    earlier, more = Symbol("earlier", nonnegative=True), Symbol("more", nonnegative=True)
    room = gap**2 - 4 * bonus(log(n) / (1 + earlier), ENOUGH_PLAYS * (1 + more)) ** 2
    return room.subs({earlier: 0, more: 0}), Min(factor(room), 0)


def mistakes() -> Expr:
    """The chances of the two events, summed over s, s_i and t."""
    return Sum((hoeffding(s) + hoeffding(s_i)).simplify(), (s, 1, t), (s_i, 1, t), (t, 1, oo)).doit()


def gaussian_steps() -> tuple[Expr, Expr, Expr]:
    """Theorem 4 rests on two conjectures: P(Student > a) ≤ exp(−a²/4), and P(χ²ₛ > 4s) ≤ exp(−(s + 1)/2).

    These are the first at the bonus, the second at the quota, and the plays at which twice the bonus is the
    gap, if the sample variance is at most four times the true one.
    """
    log_t, count = Symbol("log_t", positive=True), 1 + s
    bonus = defined(ucb1_normal(0, variance * s / count, count, log_t))
    (enough,) = solve((2 * bonus.subs(variance, 4 * variance)) ** 2 - gap**2, s)
    overshoot = exp(-(bonus**2) / (variance / count) / 4).subs(log_t, log(t))
    return overshoot, exp(-ucb1_normal_quota(t) / 2), (1 + enough).subs(log_t, log(n))


def gaussian_bound() -> Expr:
    """The two means may overshoot, and so may the variance."""
    overshoot, too_wide, enough = gaussian_steps()
    later = Sum(t**2 * (2 * overshoot + too_wide), (t, 1, oo)).doit()
    return gap * (enough + ucb1_normal_quota(n) + 1 + later)


def kl(p: Expr, q: Expr) -> Expr:
    return sum(own * log(own / other) for own, other in ((p, q), (1 - p, 1 - q)))


# What the engine keeps of an arm, and two chances as odds, which tells sympy that they lie between 0 and 1.
kept_variance, kept_weight = squared_deviations(auer.total, auer.squares, plays) / plays, 1 / sqrt(plays)
p, q = (odds / (1 + odds) for odds in symbols("p q", positive=True))
AS_PUBLISHED = (
    (ucb1(auer.mean, kept_weight, log(n)), ucb1),
    (ucb1_tuned(auer.mean, kept_variance, kept_weight, log(n)), ucb1_tuned),
    (ucb2(auer.mean, kept_weight, log(plays), log(n), alpha), ucb2),
    (ucb1_normal(auer.mean, kept_variance, plays, log(n - 1)), ucb1_normal),
    (ucb1_normal_quota(n), ucb1_normal_quota),
    (greedy_exploration(n, arms, c, d), greedy_exploration),
    (ucb1_bound(n, gap), ucb1_bound),
    (ucb2_constant(alpha), ucb2_constant),
    (ucb2_bound(n, gap, alpha, ucb2_constant(alpha)), ucb2_bound),
    (greedy_bound(n, arms, c, d), greedy_bound),
    (ucb1_normal_bound(n, gap, variance), ucb1_normal_bound),
)

CHECKS = (
    *(
        Check(kernel.name, "it is the published formula", partial(getattr, auer, kernel.name), emitted)
        for emitted, kernel in AS_PUBLISHED
    ),
    Check(
        "bernoulli_entropy",
        "log 2, less the divergence from ½",
        lambda: log(2) - kl(p, S.Half),
        bernoulli_entropy(p),
    ),
    Check(
        "divergence",
        "the mean log likelihood ratio",
        lambda: kl(p, q),
        divergence(p, bernoulli_entropy(p), log(q), log(1 - q)),
    ),
    Check(
        "Auer 1",
        "Hoeffding bounds each mean's overshoot by t⁻⁴",
        lambda: (hoeffding(s), hoeffding(s_i)),
        (t**-4, t**-4),
    ),
    Check("Auer 1", "the third event ends at 8 ln n/Δ² plays", room_for_third_event, (S.Zero, S.Zero)),
    Check("Auer 1", "the overshoots sum to π²/3", mistakes, pi**2 / 3),
    Check(
        "Auer 1",
        "the steps add up to UCB1's bound",
        lambda: gap * (ENOUGH_PLAYS + 1 + mistakes()),
        ucb1_bound(n, gap),
    ),
    Check(
        "Auer 2",
        "Hoeffding bounds an overshoot of UCB2's bonus by (τ/en)^(1 + α)",
        lambda: exp(-2 * plays * defined(ucb2(0, kept_weight, log(plays), log(n), alpha)) ** 2),
        (plays / (exp(1) * n)) ** (1 + alpha),
    ),
    Check(
        "Auer 4",
        "each conjectured tail is t⁻⁴, and the last event ends at 256σ² ln n/Δ² plays",
        gaussian_steps,
        (t**-4, t**-4, 256 * variance * log(n) / gap**2),
    ),
    Check(
        "Auer 4",
        "the steps add up to UCB1-NORMAL's bound",
        gaussian_bound,
        ucb1_normal_bound(n, gap, variance),
    ),
)
