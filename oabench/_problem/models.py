"""The models: what is known of the incumbent, what an outcome is, and the keys and priors that each takes."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from oabench._checks import exact_number, listed, one_of, whole
from oabench._errors import InputError
from oabench._problem.parameters import Parameters
from oabench._problem.priors import (
    AlphaAtom,
    Atom,
    Atoms,
    Beta,
    BetaPair,
    Density,
    EffectAtom,
    Normal,
    NormalInverseGamma,
    PairAtom,
    Prior,
    RateAtom,
    UsualAtom,
)
from oabench_backends.numerics.types import Real

LEAST_SPLIT = 1e-6

PRIOR_NAMES: Mapping[type, str] = {
    Atom: "atoms of alpha, beta and weight",
    UsualAtom: "atoms of mean, variance and weight",
    EffectAtom: "atoms of effect and weight",
    AlphaAtom: "atoms of alpha and weight alone",
    PairAtom: "atoms of two numbers",
    RateAtom: "atoms of rate and weight",
    Normal: "a Normal prior",
    NormalInverseGamma: "a NormalInverseGamma prior",
    Density: "a Density",
    Beta: "a Beta prior",
    BetaPair: "two Beta priors",
}


@frozen
class Model:
    name: str
    priors: tuple[type, ...]
    keys: tuple[str, ...] = ()  # that no other model has
    one_variance: bool = False

    def prior(self, given: Prior) -> Prior:
        """With each atom in full, and fit for the model."""
        kind: type = type(given.atoms[0]) if isinstance(given, Atoms) else type(given)
        if isinstance(given, Atoms) and kind is PairAtom and RateAtom in self.priors:
            return Atoms(RateAtom(*atom) for atom in given)
        if isinstance(given, Atoms) and kind in (PairAtom, AlphaAtom) and self.one_variance:
            return Atoms(Atom(atom[0], 1, atom[-1]) for atom in given)
        if kind not in self.priors:
            offered = "; or ".join(PRIOR_NAMES[own] for own in self.priors)
            raise InputError(f"The model of {self.name} does not offer {PRIOR_NAMES[kind]}. Give {offered}.")
        if self.one_variance and isinstance(given, Atoms) and len({atom[1] for atom in given}) > 1:
            raise InputError(
                f"The model of {self.name} does not offer several variances. Give the atoms one."
            )
        return given

    def parameters(self, given: Parameters) -> Parameters:
        keys = given.to_dict()
        on_counts = Beta in self.priors
        if keys and ("rate" in keys) != on_counts:
            wanted = "alpha, or mean and variance" if "rate" in keys else "rate"
            raise InputError(f"The model of {self.name} has no range of {next(iter(keys))}. Give {wanted}.")
        if not self.one_variance:
            given.check_variances()
            return given
        low, high = given.beta or given.variance or (1, 1)
        if low < high:
            raise InputError(f"The model of {self.name} does not offer a range of variances. Give one.")
        if given.mean:
            given.check_variances()
        return given if given.beta or given.variance or not given.alpha else evolve(given, beta=(1, 1))


MODELS = {
    ("known", "gaussian"): Model(
        "a known incumbent", (Atom, UsualAtom, EffectAtom, Normal, NormalInverseGamma, Density)
    ),
    ("concurrent", "gaussian"): Model(
        "a concurrent control", (Atom, UsualAtom, Normal), ("split", "ship_from"), one_variance=True
    ),
    ("unknown", "gaussian"): Model("two Gaussian arms", (Atom, UsualAtom, Normal), one_variance=True),
    ("known", "bernoulli"): Model("counts against a known rate", (Beta, RateAtom), ("baseline",)),
    ("unknown", "bernoulli"): Model("two Bernoulli arms", (Beta, BetaPair)),
}


def model_of(incumbent: object, outcome: object, keys: Mapping[str, Any]) -> Model:
    """`keys` are those that only some models have, given or None."""
    names = (
        one_of("incumbent", incumbent, ("known", "concurrent", "unknown")),
        one_of("outcome", outcome, ("gaussian", "bernoulli")),
    )
    if names not in MODELS:
        raise InputError(
            'A concurrent control does not offer outcome = "bernoulli". Use "gaussian", '
            "with the variance rate·(1 − rate), as `plan --control` does."
        )
    for key, value in keys.items():
        if value is not None and key not in MODELS[names].keys:
            owner = next(own for own, model in MODELS.items() if key in model.keys)
            raise InputError(f'{key} is for incumbent = "{owner[0]}" with outcome = "{owner[1]}". Drop it.')
    return MODELS[names]


def control_keys(batches: int, split: Any, ship_from: Any) -> dict[str, Any]:
    whole("With a concurrent control, the number of batches", batches, 2)
    if (splits := listed(split)) is not None and len(splits) != batches - 1:
        raise InputError(
            f"split lists {len(splits)} parts, and {batches} batches need {batches - 1}: "
            "the last batch goes whole to one arm."
        )
    return {
        "split": tuple(map(_split, splits)) if splits else _split(0.5 if split is None else split),
        "ship_from": whole("ship_from", 1 if ship_from is None else ship_from, 1, batches - 1),
    }


def _split(given: object) -> Real:
    if not LEAST_SPLIT <= (part := exact_number("split", given)) <= 1 - LEAST_SPLIT:
        raise InputError(
            f"split must be from {LEAST_SPLIT:g} to {1 - LEAST_SPLIT:g}, not {given}: each arm needs a part."
        )
    return part


def baseline_rate(given: object) -> Real:
    if given is None:
        raise InputError('Give the known rate as baseline, or incumbent = "unknown" for two unknown arms.')
    if not 0 < (rate := exact_number("baseline", given)) < 1:
        raise InputError(f"baseline must be a rate above 0 and below 1, such as 0.02 for 2%, not {given}.")
    return rate
