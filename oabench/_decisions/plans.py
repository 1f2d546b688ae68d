"""Stored plans of either kind."""

from typing import Any

from attrs import fields_dict

from oabench._checks import known_keys
from oabench._decisions.baseline.plan import Plan
from oabench._decisions.control.plan import ControlPlan
from oabench._decisions.design import FORMAT
from oabench._decisions.shape import Shape
from oabench._errors import InputError
from oabench._output.documents import read_json
from oabench._output.files import PathLike

_ADDED_IN_2 = ("unit", "per", "cap", "cap_quantile", "where", "shape")
_OPTIONAL = ("exact", "adaptive")
_UNREAD = ("slack", "leniency")


def load_plan(path: PathLike) -> Plan | ControlPlan:
    """Reads the file at `path` that a plan's `save` or `oabench plan` wrote.

    >>> oa.plan(items=1000, batches=4, better="lower", control=True).save("plan.json")
    >>> oa.load_plan("plan.json").looks
    (250, 500, 750)
    """
    stored = read_json(path, "a plan")
    if not FORMAT.describes(stored):
        raise InputError(f"{path} is not a plan. Give the file that `oabench plan -o` wrote.")
    added: dict[str, Any] = dict.fromkeys(_ADDED_IN_2) if stored.get("version") == 1 else {}
    stored = added | FORMAT.body(stored, str(path))
    stored = {key: value for key, value in stored.items() if key not in _UNREAD}
    kind = ControlPlan if stored.pop("control", False) else Plan
    try:
        known_keys("the plan", stored, keys := fields_dict(kind))
        if lost := [key for key in keys if key not in (*stored, *_OPTIONAL)]:
            raise InputError(f"It lacks {', '.join(lost)}.")
        if stored.get("rule") is not None:
            from oabench._solver.rule import Rule

            stored["rule"] = Rule.from_dict(stored["rule"])
        if stored["shape"] is not None:
            stored["shape"] = Shape(**stored["shape"])
        return kind(**stored)
    except (InputError, TypeError) as error:
        raise InputError(f"{path} is damaged; make the plan again. {error}") from None
