"""From kernels to source: `printer` spells a formula, and each language wraps functions around it."""

from collections.abc import Sequence

from attrs import frozen

from oabench_derivations.emit.printer import Printer
from oabench_derivations.kernel import Kernel


@frozen
class Emitted:
    """A file of kernels, at `path` within the package `oabench_backends`."""

    path: str
    language: type[Printer]
    kernels: Sequence[Kernel]

    def source(self) -> str:
        return self.language().module(self.kernels)

    def stale(self, installed: str) -> str | None:
        """Where a file's text differs from the `source`, if it does."""
        if installed == self.source():
            return None
        changed = [one.name for one in self.kernels if f"{self.language().function(one)}\n" not in installed]
        return ", ".join(changed) or "what stands around the kernels"
