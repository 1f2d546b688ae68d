"""The rivals of a comparison: the built-in ones that were picked, and the user's own."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from attrs import evolve, frozen

from oabench._checks import listed, one_of, quoted
from oabench._errors import InputError
from oabench.policies import Tunable


@frozen
class Rival:
    """`make(value)` is the policy at one value of its setting.

    If `ordered`, the `choices` explore ever more, so that the worst regret falls and then rises.
    """

    name: str
    make: Callable[[Any], Any]
    setting: str | None = None
    usual: Any = None
    choices: Sequence[Any] = ()
    ordered: bool = True

    @classmethod
    def fixed(cls, name: str, make: Callable[[], Any]) -> "Rival":
        return cls(name, lambda _: make(), usual=0)

    def described(self, value: Any) -> str | None:
        return self.setting and f"{self.setting}={f'{value:g}' if isinstance(value, float) else value}"

    def best_of_all(self, cost: Callable[[Any], float]) -> Any:
        return min(self.choices, key=cost)

    def best_of_ordered(self, cost: Callable[[Any], float]) -> Any:
        cost_at = cache(lambda at: cost(self.choices[at]))
        best = len(self.choices) // 2
        step = 2 ** best.bit_length()
        while step := step // 2:
            near = (at for at in (best - step, best, best + step) if 0 <= at < len(self.choices))
            best = min(near, key=cost_at)
        return self.choices[best]


def rounded(values: Iterable[float]) -> list[float]:
    """So that a setting is exactly what is printed."""
    return [float(f"{value:.3g}") for value in values]


def picked(offered: Sequence[Rival], names: Iterable[str] | str | None) -> list[Rival]:
    if names is None:
        return list(offered)
    given = [names] if isinstance(names, str) else sorted(names) if isinstance(names, set) else listed(names)
    if given is None:
        raise InputError(f'rivals must list names, such as ["ucb1", "thompson"], not {quoted(names)}.')
    known = [rival.name for rival in offered]
    chosen = {one_of("Each of rivals", name, known) for name in given}
    return [rival for rival in offered if rival.name in chosen]


def own(rules: Mapping[str, Any] | None, adapt: Callable[[str, Any], Any]) -> Iterator[Rival]:
    """`adapt(name, policy)` checks a user's policy, and puts it in the form that the comparison runs."""
    if not isinstance(rules, Mapping | None):
        raise InputError('rules must map names to rules or policies, such as {"mine": rule}.')
    for key, given in (rules or {}).items():
        yield _own(str(key), given, adapt)


def _own(name: str, given: Any, adapt: Callable[[str, Any], Any]) -> Rival:
    if not isinstance(given, Tunable):
        policy = adapt(name, given)
        return Rival.fixed(name, lambda: policy)
    rival = Rival(name, lambda value: adapt(name, given.make(value)), given.setting, given.usual)
    rival.make(given.choices[0])  # so that a fault shows before the long work
    return evolve(rival, choices=given.choices, ordered=False)
