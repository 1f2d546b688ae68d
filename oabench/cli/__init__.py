"""The command line. Commands import the library inside their bodies, which keeps `--help` quick."""

import sys
import warnings

import typer

from oabench._errors import InputError, ToleranceError
from oabench.cli.backtest import backtest
from oabench.cli.compare import compare
from oabench.cli.decide import decide
from oabench.cli.derive import derive
from oabench.cli.index import index
from oabench.cli.minimax import minimax
from oabench.cli.plan import plan
from oabench.cli.regret import regret
from oabench.cli.reproduce import reproduce
from oabench.cli.simulate import simulate
from oabench.cli.solve import solve
from oabench.cli.streams import guarded_messages, guarded_output
from oabench.cli.sweep import sweep
from oabench.cli.verify import verify

app = typer.Typer(
    help="Go on with the challenger, or return for good? Optimal rules for the batched one-armed bandit.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"terminal_width": 110, "help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for command in (
    reproduce,
    verify,
    derive,
    solve,
    minimax,
    regret,
    plan,
    decide,
    backtest,
    index,
    simulate,
    compare,
    sweep,
):
    app.command()(command)


def main() -> None:
    with guarded_messages(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
        try:
            with guarded_output():
                app(prog_name="oabench")
        except (InputError, ToleranceError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2 if isinstance(error, InputError) else 3)
        except MemoryError:
            print("Error: Out of memory. Make the job smaller, or allow it more.", file=sys.stderr)
            sys.exit(2)
