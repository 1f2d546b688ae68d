"""Problems from TOML files."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from attrs import fields_dict

from oabench._checks import known_keys, listed
from oabench._errors import InputError
from oabench._output.documents import read_toml
from oabench._output.files import PathLike
from oabench._problem.parameters import Parameters
from oabench._problem.priors import Atoms, Beta, BetaPair, Normal, NormalInverseGamma, Prior
from oabench._problem.problem import Problem

Kind = TypeVar("Kind", bound=Normal | NormalInverseGamma | Beta)
FAMILIES: dict[str, type[Normal | NormalInverseGamma | Beta]] = {
    kind.KEY: kind for kind in (Normal, NormalInverseGamma, Beta)
}


def read_problem(path: PathLike) -> Problem:
    """The problem in the TOML file `path`, which has the keys of `Problem`. Its decimals are read exactly.

    >>> with open("problem.toml", "w") as file:
    ...     print("packets = [2, 8, 40]", file=file)
    >>> oa.read_problem("problem.toml").batches
    3
    """
    table = read_toml(path)
    try:
        return problem_from_dict(table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def problem_from_dict(table: Mapping[str, Any]) -> Problem:
    keys = dict(_table("the problem", table, fields_dict(Problem)))
    if "prior" in keys:
        keys["prior"] = _prior(keys["prior"])
    if "parameters" in keys:
        keys["parameters"] = Parameters(**_table("[parameters]", keys["parameters"], fields_dict(Parameters)))
    return Problem(**keys)


def _table(where: str, value: object, known: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{where} must be a table, with keys from: {', '.join(known)}.")
    if misplaced := [key for key in value if key in fields_dict(Problem) and key not in known]:
        raise InputError(
            f"Unknown key {misplaced[0]!r} in {where}. Move it to the top of the file, above every table."
        )
    known_keys(where, value, known)
    return value


def _prior(value: object) -> Prior:
    table = _table("[prior]", value, ("atoms", *FAMILIES))
    if len(table) != 1:
        raise InputError(f"[prior] needs one of atoms, {', '.join(FAMILIES)}.")
    ((key, given),) = table.items()
    match key, listed(given):
        case "atoms", _:
            return Atoms(given)
        case "beta", [Mapping() | [*_] as first, second]:
            return BetaPair(_family(Beta, first), _family(Beta, second))
    return _family(FAMILIES[key], given)


def _family(kind: type[Kind], given: object) -> Kind:
    """From a table of its numbers, or from a list of them all."""
    keys, numbers = kind.names(), listed(given) or []
    table = (
        dict(zip(keys, numbers, strict=True)) if len(numbers) == len(keys) else _table(kind.KEY, given, keys)
    )
    if missing := [key for key in keys if key not in table]:
        raise InputError(f"{kind.KEY} lacks {', '.join(missing)}. Give all of {', '.join(keys)}.")
    return kind(**table)
