"""Bandit policies, for `oabench.simulate` or for live rewards through `start`.

The first five are those of Auer, Cesa-Bianchi and Fischer (2002). All break ties at random.

>>> import oabench as oa
>>> oa.simulate([0.9, 0.8], UCB2(alpha=0.1), plays=100).policy
'ucb2(alpha=0.1)'
"""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from attrs import NOTHING, asdict, evolve, field, fields, frozen

from oabench._checks import finite, listed, one_of, positive, whole
from oabench._errors import InputError
from oabench_backends.numerics.types import Floats

if TYPE_CHECKING:
    from oabench._play.agent import Agent

__all__ = [
    "KLUCB",
    "UCB1",
    "UCB2",
    "EpsilonGreedy",
    "Index",
    "Policy",
    "Thompson",
    "Tunable",
    "UCB1Normal",
    "UCB1Tuned",
]

IndexFunction: TypeAlias = Callable[[float, float, float, float], float]
PolicyLike: TypeAlias = "Policy | str | IndexFunction"

MOST_CHOICES = 1_000


def _check_fraction(key: str, value: object) -> None:
    if not 0 < finite(key, value) < 1:
        raise InputError(f"{key} must be above 0 and below 1, not {value}.")


@frozen
class Policy:
    """A policy's settings. It holds no data, so one can serve any number of runs.

    >>> Policy.of("ucb2")
    UCB2(alpha=0.001)
    """

    NAME: ClassVar[str]
    REMEDY: ClassVar[str] = "Rescale the rewards, or use ucb1-normal or Gaussian Thompson sampling."
    # Its function in `_play.scores`, by name, so that making a policy does not load Numba.
    _SCORE: ClassVar[str]

    @staticmethod
    def of(policy: PolicyLike) -> "Policy":
        """The policy that a name or an index function stands for."""
        if isinstance(policy, Policy):
            return policy
        if isinstance(policy, str):
            policy = NAMED[one_of("policy", policy.lower(), NAMED)]  # type: ignore[assignment]
        if isinstance(policy, type) and issubclass(policy, Policy):
            if needed := policy._needed():
                raise InputError(
                    f"{policy.NAME} has no default for {' and '.join(needed)}. "
                    f"Pass oabench.policies.{policy.__name__}({', '.join(f'{key}=...' for key in needed)})."
                )
            return policy()
        return Index(policy)  # type: ignore[arg-type]

    def __str__(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in asdict(self).items())
        return f"{self.NAME}({settings})" if settings else self.NAME

    @property
    def bounded(self) -> bool:
        """Whether it takes rewards in [0, 1] only."""
        return True

    def start(self, arms: int, seed: int | None = None) -> "Agent":
        """An agent that plays this policy on so many `arms`, a step at a time, with its own `seed`."""
        from oabench._play.agent import Agent

        return Agent(self, arms, seed)

    @classmethod
    def _needed(cls) -> list[str]:
        """The settings that have no default."""
        return [setting.name for setting in fields(cls) if setting.default is NOTHING]

    def _for_arms(self, gaussian: bool) -> Self:
        if gaussian and self.bounded:
            raise InputError(f"{self} takes rewards in [0, 1], so not Gaussian arms. {self.REMEDY}")
        return self

    def _scoring(self) -> tuple[Any, Floats]:
        from oabench._play import scores

        return getattr(scores, self._SCORE), np.array([*asdict(self).values()], float)


@frozen
class UCB1(Policy):
    """Each arm once, then the largest mean + √(2 ln n / plays). Rewards are in [0, 1].

    >>> agent = UCB1().start(arms=2, seed=0)
    >>> agent.update(0, reward=1)
    >>> agent.choose()
    1
    """

    NAME, _SCORE = "ucb1", "ucb1"


@frozen
class UCB1Tuned(Policy):
    """UCB1 with a bonus that follows each arm's sample variance. Rewards are in [0, 1].

    >>> agent = UCB1Tuned().start(arms=2, seed=0)
    >>> agent.update(0, reward=1)
    >>> agent.choose()
    1
    """

    NAME, _SCORE = "ucb1-tuned", "ucb1_tuned"


@frozen
class UCB2(Policy):
    """Plays in epochs, each of which raises an arm's plays by the factor 1 + alpha.

    `alpha` is above 0 and below 1. Rewards are in [0, 1].

    >>> print(UCB2(alpha=0.01))
    ucb2(alpha=0.01)
    """

    NAME, _SCORE = "ucb2", "ucb2"
    alpha: float = 0.001

    def __attrs_post_init__(self) -> None:
        _check_fraction("alpha", self.alpha)


@frozen
class EpsilonGreedy(Policy):
    """At play n of K arms, a random arm with chance c·K/(d²·n), else the best mean. d is the least gap.

    `c` is above 0. `d` is in the units of the rewards, which are in [0, 1].

    >>> print(EpsilonGreedy(c=0.15, d=0.1))
    epsilon-greedy(c=0.15, d=0.1)
    """

    NAME, _SCORE = "epsilon-greedy", "greedy"
    c: float
    d: float

    def __attrs_post_init__(self) -> None:
        positive("c", self.c)
        _check_fraction("d", self.d)


@frozen
class UCB1Normal(Policy):
    """For Gaussian rewards of unknown variance. It keeps every arm's plays up to 8 ln n.

    >>> agent = UCB1Normal().start(arms=2, seed=0)
    >>> agent.update(0, reward=1)
    >>> agent.choose()
    1
    """

    NAME, _SCORE = "ucb1-normal", "ucb1_normal"

    @property
    def bounded(self) -> bool:
        """It takes any rewards."""
        return False


@frozen
class KLUCB(Policy):
    """The largest q with plays·kl(mean, q) ≤ ln n, after Garivier and Cappé (2011). Rewards are in [0, 1].

    >>> agent = KLUCB().start(arms=2, seed=0)
    >>> agent.update(0, reward=1)
    >>> agent.choose()
    1
    """

    NAME, _SCORE = "kl-ucb", "kl_ucb"


@frozen
class Thompson(Policy):
    """The largest posterior draw: Beta from a uniform prior or, if `gaussian`, Student's t from 1/σ.

    By default a simulation follows its arms, and a live agent takes rewards in [0, 1].

    >>> Thompson(gaussian=True).bounded
    False
    """

    NAME = "thompson"
    REMEDY = "For other rewards, use Thompson(gaussian=True)."
    gaussian: bool | None = None

    def __str__(self) -> str:
        return f"{self.NAME}(gaussian)" if self.gaussian else self.NAME

    @property
    def bounded(self) -> bool:
        """Whether it takes rewards in [0, 1] only."""
        return not self.gaussian

    def _for_arms(self, gaussian: bool) -> Self:
        return evolve(self, gaussian=gaussian) if self.gaussian is None else super()._for_arms(gaussian)

    def _scoring(self) -> tuple[Any, Floats]:
        from oabench._play import scores

        return scores.thompson_student if self.gaussian else scores.thompson_beta, np.empty(0)


@frozen
class Index(Policy):
    """Each arm `opening` times, then the largest `function(mean, variance, plays, n)`.

    The arguments are floats: the arm's mean, variance (divisor `plays`) and plays, and all arms' plays.
    If `bounded`, rewards outside [0, 1] are refused.

    >>> Index(lambda mean, variance, plays, n: mean + (variance / (plays - 1)) ** 0.5, opening=2).opening
    2
    """

    NAME = "index"
    REMEDY = "Rescale the rewards, or leave out bounded=True."
    function: IndexFunction
    opening: int = 1
    bounded: bool = False

    def __attrs_post_init__(self) -> None:
        whole("opening", self.opening, 1)
        try:
            inspect.signature(self.function).bind(*range(4))
        except TypeError:
            raise InputError(
                f"An index must be a function of (mean, variance, plays, n), and {self.function!r} is not."
            ) from None

    def __str__(self) -> str:
        return getattr(self.function, "__name__", self.NAME).replace("<lambda>", self.NAME)

    def _scoring(self) -> tuple[Any, Floats]:
        from oabench._play import user_index

        return user_index.scores(self.function), np.array([self.opening], float)


def _choices(given: Any) -> tuple[Any, ...]:
    if not (values := listed(given)) or len(values) > MOST_CHOICES:
        raise InputError(f"choices must list from 1 to {MOST_CHOICES:,} values of the setting.")
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


@frozen
class Tunable:
    """A rule or a policy with a setting, which `oabench.compare` tunes for the least worst regret.

    Args:
        make: Gives the `Rule`, the policy or the index function for a value of the setting.
        choices: The values to try, in any order.
        setting: Its name in the table.
        usual: A value to rank untuned too.

    >>> Tunable(lambda alpha: UCB2(alpha), [0.01, 0.1], "alpha").choices
    (0.01, 0.1)
    """

    make: Callable[[Any], Any]
    choices: tuple[Any, ...] = field(converter=_choices)
    setting: str = "setting"
    usual: Any = None

    def __attrs_post_init__(self) -> None:
        if not callable(self.make):
            raise InputError("make must be a function that takes a value of the setting.")


NAMED: dict[str, type[Policy]] = {
    policy.NAME: policy for policy in (UCB1, UCB1Tuned, UCB2, UCB1Normal, EpsilonGreedy, Thompson, KLUCB)
}
