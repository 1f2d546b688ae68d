"""What every comparison says of one policy."""

from attrs import field, frozen

from oabench_backends.numerics.types import Floats


@frozen(eq=False, kw_only=True)
class Line:
    """Errors are standard errors, and 0 if the regrets are `exact`."""

    policy: str
    setting: str | None = None
    tuned: bool = False
    exact: bool
    worst_regret: float
    worst_error: float
    multiple: float
    regret: Floats = field(repr=False)
    standard_error: Floats = field(repr=False)

    @property
    def label(self) -> str:
        return f"{self.policy} ({self.setting})" if self.setting else self.policy

    @property
    def _heading(self) -> list[str]:
        return [self.policy, (self.setting or "") + ", tuned" * self.tuned]
