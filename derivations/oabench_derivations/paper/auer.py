"""The formulas of Auer, Cesa-Bianchi and Fischer (2002), transcribed as published. Nothing here is derived.

An arm has had `plays` plays, whose rewards sum to `total` and their squares to `squares`.
"""

from sympy import E, Min, Rational, log, pi, sqrt, symbols

total = symbols("total", real=True)
plays, squares, variance, n, arms, gap, alpha, c, d = symbols(
    "plays squares variance n arms gap alpha c d", positive=True
)
mean = total / plays

ucb1 = mean + sqrt(2 * log(n) / plays)
ucb1_tuned = mean + sqrt(
    log(n) / plays * Min(Rational(1, 4), squares / plays - mean**2 + sqrt(2 * log(n) / plays))
)
ucb2 = mean + sqrt((1 + alpha) * log(E * n / plays) / (2 * plays))  # between epochs, when plays = τ(r)
ucb1_normal = mean + sqrt(16 * (squares - plays * mean**2) / (plays - 1) * log(n - 1) / plays)  # at play n
ucb1_normal_quota = 8 * log(n)
greedy_exploration = Min(1, c * arms / (d**2 * n))

# One worse arm's part of each theorem.
ucb1_bound = 8 * log(n) / gap + (1 + pi**2 / 3) * gap
ucb2_constant = (
    1
    + (1 + alpha) * E / alpha**2
    + ((1 + alpha) / alpha) ** (1 + alpha) * (1 + 11 * (1 + alpha) / (5 * alpha**2 * log(1 + alpha)))
)
ucb2_bound = (1 + alpha) * (1 + 4 * alpha) * log(2 * E * gap**2 * n) / (2 * gap) + ucb2_constant / gap
z = (n - 1) * d**2 * sqrt(E) / (c * arms)
greedy_bound = (
    c / (d**2 * n) + 2 * (c / d**2) * log(z) * z ** (-c / (5 * d**2)) + 4 * E / d**2 * z ** (-c / 2)
)
ucb1_normal_bound = 256 * log(n) * variance / gap + (1 + pi**2 / 2 + 8 * log(n)) * gap
