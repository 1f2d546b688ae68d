"""One run of a policy, a step at a time, through the simulator's own compiled steps."""

from typing import Any, ClassVar, Protocol

import numpy as np

from oabench._checks import finite, whole
from oabench._errors import InputError
from oabench._play import engine
from oabench._play.arms import LARGEST, MOST_ARMS
from oabench_backends.numerics.types import Floats


class Playable(Protocol):
    """What an agent needs of a policy."""

    REMEDY: ClassVar[str]

    @property
    def bounded(self) -> bool: ...

    def _scoring(self) -> tuple[Any, Floats]: ...


class Agent:
    """Call `choose()` for an arm, numbered from 0, and `update(arm, reward)` once its reward is known.

    Rewards may come late, in any order, or from plays that the agent did not choose.
    """

    def __init__(self, policy: Playable, arms: int, seed: int | None) -> None:
        self.policy = policy
        self._arms = np.zeros(whole("arms", arms, 1, MOST_ARMS), engine.ARM)
        self._turn = np.zeros(1, engine.TURN)
        self._score, self._settings = policy._scoring()
        self._rng, _ = engine.streams(None if seed is None else whole("seed", seed, 0))
        self._completed = 0

    def __repr__(self) -> str:
        return f"Agent({self.policy}, plays={self.plays.tolist()})"

    @property
    def plays(self) -> engine.Integers:
        """The number of rewards that each arm has had."""
        return self._arms["plays"][:, 0].astype(np.int64)

    @property
    def means(self) -> Floats:
        """Each arm's mean reward, or NaN before its first."""
        return np.where(self.plays > 0, self._arms["mean"][:, 0], np.nan)

    def choose(self) -> int:
        """The arm to play next."""
        quota = self._score(self._arms, 1, self._completed, self._settings, self._rng)
        engine.pick(self._arms, 1, quota, self._turn[0], self._rng)
        return int(self._turn["arm"][0, 0])

    def update(self, arm: int, reward: float) -> None:
        """Records a `reward` from that `arm`."""
        arm = whole("arm", arm, 0, len(self._arms) - 1)
        reward = finite("reward", int(reward) if isinstance(reward, bool | np.bool_) else reward)
        if self.policy.bounded and not 0 <= reward <= 1:
            raise InputError(f"{self.policy} takes rewards in [0, 1], not {reward}. {self.policy.REMEDY}")
        if abs(reward) > LARGEST:
            raise InputError(f"reward must be within ±{LARGEST}, not {reward}. Use a larger unit.")
        engine.record(self._arms[arm], 0, reward, True)
        self._completed += 1
