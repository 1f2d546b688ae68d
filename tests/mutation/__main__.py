"""The mutation run: `python tests/mutation [WORDS]`. It fails if a planted error survives."""

import argparse
import sys
import time
from functools import cache

from mutants import MUTANTS
from planting import TESTS, first_failure

ANY_MARK = "-m", ""

parser = argparse.ArgumentParser("python tests/mutation", description=__doc__)
parser.add_argument("words", nargs="*", help="plant only the errors whose names have one of these")
parser.add_argument("--narrow", action="store_true", help="do not give a survivor to the whole suite")
options = parser.parse_args()
chosen = [one for one in MUTANTS if any(word in one.name for word in options.words or [""])]
if not chosen:
    sys.exit("No planted error has such a name.")


@cache
def sound(*selection):
    """A test that fails anyway would seem to kill every error."""
    if failure := first_failure(None, *selection):
        sys.exit(f"{failure} fails with no error planted.")
    return selection


sound(*ANY_MARK, *dict.fromkeys(test for one in chosen for test in one.selection))
survivors = 0
for mutant in chosen:
    start, failure = time.monotonic(), first_failure(mutant, *ANY_MARK, *mutant.selection)
    verdict = "killed"
    if not (failure or options.narrow):
        verdict = "killed by a test that it does not name"
        failure = first_failure(mutant, *sound(TESTS, "--ignore", TESTS / "mutation"))
    survivors += not failure
    outcome = f"{verdict}, {failure}" if failure else "SURVIVED"
    print(f"{mutant.name}: {outcome} ({time.monotonic() - start:.0f} s)", flush=True)
print(f"{len(chosen)} planted, {survivors} survived.")
sys.exit(bool(survivors))
