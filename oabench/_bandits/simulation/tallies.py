"""What is kept of a simulation's runs."""

from typing import NamedTuple

from oabench_backends.numerics.types import Floats


class Tallies(NamedTuple):
    regret: Floats  # by checkpoint and run
    best_plays: Floats  # likewise
    mistakes: Floats  # by checkpoint: the runs in which its own play was of a worse arm
    arm_plays: Floats  # by arm, over all runs
