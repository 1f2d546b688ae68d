"""Hypothesis strategies for schedules, priors and whole problems."""

import math
from functools import partial

import numpy as np
from hypothesis import strategies as st

import oabench as oa

ONE = st.just(1.0)


def magnitudes(least, most):
    """Evenly spread over their logarithms, with both ends."""
    return st.sampled_from([least, most]) | st.floats(math.log(least), math.log(most)).map(math.exp)


small_schedules = st.lists(st.integers(3, 9), min_size=2, max_size=4)
uneven_schedules = st.lists(magnitudes(2, 10_000).map(round), min_size=2, max_size=6)
schedules = uneven_schedules | st.builds(lambda m, k: [m] * k, st.integers(2, 9), st.integers(2, 30))

conjugate_priors = st.builds(
    oa.NormalInverseGamma,
    mean=st.floats(-1, 1),
    kappa=st.floats(0.1, 2),
    shape=st.floats(2, 6),
    scale=st.floats(1, 4),
)
extreme_conjugate_priors = st.builds(
    oa.NormalInverseGamma,
    mean=st.floats(-10, 10),
    kappa=magnitudes(1e-3, 100),
    shape=magnitudes(0.6, 100),
    scale=magnitudes(0.1, 10),
)


@st.composite
def pairs(draw, variances=ONE):
    """A good atom with one of these variances, and a bad one with the variance 1."""
    weight = draw(st.integers(2, 8)) / 10
    good, bad = draw(st.floats(0.5, 4)), draw(st.floats(-4, -0.5))
    return oa.Atoms([(good, draw(variances), weight), (bad, 1.0, round(1 - weight, 1))])


@st.composite
def extreme_atoms(draw, largest=300, smallest=0.01, lightest=1e-12):
    """Of one variance and both signs, with effects from tiny to huge, and light weights."""
    signs = [1, -1, *draw(st.lists(st.sampled_from([1, -1]), max_size=3))]
    effects = [sign * draw(magnitudes(smallest, largest)) for sign in signs]
    weights = np.array([draw(magnitudes(lightest, 1)) for _ in signs])
    return oa.Atoms(zip(effects, [1] * len(signs), weights / weights.sum(), strict=True))


@st.composite
def wide_atoms(draw, ratio=1000):
    """Up to six, of both signs, with variances up to `ratio` apart."""
    signs = [1, -1, *draw(st.lists(st.sampled_from([1, -1]), max_size=4))]
    weights = np.array([draw(st.integers(1, 20)) for _ in signs])
    atoms = [(sign * draw(st.floats(0.2, 10)), draw(magnitudes(1 / ratio, 1))) for sign in signs]
    return oa.Atoms((*atom, weight) for atom, weight in zip(atoms, weights / weights.sum(), strict=True))


def as_effects(atoms):
    return oa.Atoms([{"effect": alpha, "weight": weight} for alpha, _, weight in atoms])


def with_variance(atoms, beta):
    return oa.Atoms((alpha, beta, weight) for alpha, _, weight in atoms)


@st.composite
def densities(draw):
    """A tilted bump on a rectangle."""
    centre, tilt = draw(st.floats(-1, 1)), draw(st.floats(-1, 1))
    ranges = {
        "alpha": (-draw(st.floats(1, 5)), draw(st.floats(1, 5))),
        "beta": (draw(st.floats(0.5, 0.9)), 1),
    }
    return oa.Density(lambda alpha, beta: np.exp(tilt * beta - (alpha - centre) ** 2 / 8), **ranges)


ordinary_atoms = extreme_atoms(largest=12, smallest=0.2, lightest=0.02)
one_variance_atoms = st.builds(with_variance, ordinary_atoms, ONE | magnitudes(0.2, 4))
normal_priors = st.builds(lambda z, sd: oa.Normal(z * sd, sd), st.floats(-1.5, 1.5), magnitudes(0.3, 10))


def batch_sizes(batches, least_packets=2):
    """Equal, growing or uneven. `batches` is the range of their number."""
    counts, sizes = st.sampled_from(batches), st.integers(least_packets, 9)
    return (
        st.builds(lambda packets, count: [packets] * count, sizes, counts)
        | st.builds(lambda first, count: [first * 3**k for k in range(count)], sizes, counts)
        | st.lists(magnitudes(least_packets, 500).map(round), min_size=batches[0], max_size=batches[-1])
    )


def known_incumbents(batches, least_packets=2):
    """This and the next few give the keys of a problem, less its prior."""
    first_batch = st.sampled_from(["forced", "forced", "optional"])
    return st.fixed_dictionaries({"packets": batch_sizes(batches, least_packets), "first_batch": first_batch})


@st.composite
def concurrent_controls(draw, batches):
    looks = len(packets := draw(batch_sizes(batches, least_packets=1))) - 1
    parts = st.floats(0.02, 0.98)
    split = draw(parts | st.lists(parts, min_size=looks, max_size=looks))
    return {
        "incumbent": "concurrent",
        "packets": packets,
        "split": split,
        "ship_from": draw(st.integers(1, looks)),
    }


def two_arms(batches):
    keys = {
        "incumbent": st.just("unknown"),
        "batches": st.sampled_from(batches),
        "packets": st.integers(1, 9),
    }
    return st.fixed_dictionaries(keys)


beta_priors = st.builds(oa.Beta, magnitudes(0.3, 30), magnitudes(0.3, 30))


@st.composite
def count_problems(draw, batches):
    """The prior lies around the known rate."""
    baseline = draw(magnitudes(0.01, 0.5) | st.floats(0.5, 0.95))
    near = st.builds(lambda z: baseline / (baseline + (1 - baseline) * math.exp(-z)), st.floats(-1, 1))
    spread = st.builds(lambda mean, size: oa.Beta(mean * size, (1 - mean) * size), near, magnitudes(1, 300))
    odds = baseline / (1 - baseline)
    atoms = ordinary_atoms.map(
        lambda some: oa.Atoms((1 / (1 + math.exp(-a / 5) / odds), w) for a, _, w in some)
    )
    keys = draw(known_incumbents(batches, least_packets=1))
    return oa.Problem(**keys, outcome="bernoulli", baseline=baseline, prior=draw(spread | atoms))


def two_count_problems(batches):
    """A batch is one play here, so there are up to four times as many."""
    model = partial(oa.Problem, outcome="bernoulli", incumbent="unknown", packets=1)
    return st.builds(
        model,
        batches=st.integers(batches[0], 4 * batches[-1]),
        prior=beta_priors | st.tuples(beta_priors, beta_priors),
    )


def gaussian_problems(keys, priors, batches):
    return st.builds(lambda given, prior: oa.Problem(**given, prior=prior), keys(batches), priors)


GAUSSIAN = {
    "one variance": (partial(known_incumbents, least_packets=1), one_variance_atoms),
    "normal": (partial(known_incumbents, least_packets=1), normal_priors),
    "several variances": (known_incumbents, wide_atoms(ratio=10)),
    "density": (known_incumbents, densities()),
    "conjugate": (known_incumbents, conjugate_priors),
    "scale-free": (known_incumbents, ordinary_atoms.map(as_effects)),
    "control": (concurrent_controls, one_variance_atoms | normal_priors),
    "two arms": (two_arms, one_variance_atoms | normal_priors),
}
MODELS = {name: partial(gaussian_problems, *parts) for name, parts in GAUSSIAN.items()}
MODELS |= {"counts": count_problems, "two counts": two_count_problems}


def problems(model, fewest, most):
    """Of one of the `MODELS`, with so many batches."""
    return MODELS[model](range(fewest, most + 1))
