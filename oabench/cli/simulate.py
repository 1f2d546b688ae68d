"""`oabench simulate`: bandit policies on many arms."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import oabench as oa
from oabench._checks import one_of
from oabench._errors import InputError
from oabench.cli.options import numbers, spare
from oabench.cli.output import AsJson, CsvPath, PlotPath, note, print_json, print_table, write_records

if TYPE_CHECKING:
    from oabench.policies import Policy

POLICIES = "ucb1 (default), ucb1-tuned, ucb2, ucb1-normal, epsilon-greedy, thompson or kl-ucb; or several."


def _listing(text: str) -> Any:
    return Option(metavar="LIST", help=text)


def simulate(
    arms: Annotated[str | None, _listing("The arms' means, such as 0.9,0.8.")] = None,
    sds: Annotated[str | None, _listing("Makes the arms Gaussian: one sd, or one for each.")] = None,
    policy: Annotated[list[str] | None, _listing(POLICIES)] = None,
    rule: Annotated[list[Path] | None, Option(help="A stored rule to play. May be repeated.")] = None,
    alpha: Annotated[str | None, _listing("For ucb2; 0.001 by default. Each value is run.")] = None,
    c: Annotated[str | None, Option("--c", metavar="LIST", help="For epsilon-greedy: exploration.")] = None,
    d: Annotated[str | None, Option("--d", metavar="LIST", help="For epsilon-greedy: least gap.")] = None,
    plays: Annotated[float | None, Option(metavar="N", help="Plays in each run; 100,000 by default.")] = None,
    batches: Annotated[
        str | None, _listing("The number of batches, or their sizes. Each has one arm.")
    ] = None,
    runs: Annotated[float, Option(metavar="N", help="Independent runs.")] = 100,
    checkpoints: Annotated[str | None, _listing("Plays to report at; 1,2,5,10,… by default.")] = None,
    seed: Annotated[int | None, Option(help="Drawn and reported if left out; 0 for --paper.")] = None,
    threads: Annotated[int | None, Option(help="All cores by default. Results do not depend on it.")] = None,
    paper: Annotated[bool, Option("--paper", help="Rerun the seven experiments of Auer et al.")] = False,
    out: Annotated[Path | None, Option(help="The folder for --paper's figures: oabench-figures.")] = None,
    csv: CsvPath = None,
    plot: PlotPath = None,
    as_json: AsJson = False,
) -> None:
    """Simulate UCB1 and other bandit policies on Bernoulli or Gaussian arms."""
    from attrs import evolve

    from oabench._bandits.simulation.simulate import simulate
    from oabench._play.arms import Arms

    sizes = _numbers("batches", batches) or [None]
    rules = {str(path): oa.load_rule(path) for path in rule or ()}
    for path in rule or ():
        spare(path, csv)
    if plays is None and len(sizes) == 1:
        plays = next((stored.problem.items for stored in rules.values()), 100_000)
    effort: dict[str, Any] = {"plays": plays, "runs": runs, "threads": threads}
    if paper:
        if any((arms, sds, policy, rule, alpha, c, d, batches, checkpoints, plot)):
            raise InputError("--paper fixes the arms, policies, checkpoints and plots. Drop those options.")
        _experiments(effort | {"seed": seed or 0}, out or Path("oabench-figures"), csv, as_json)
        return
    if arms is None:
        raise InputError("Give --arms, such as --arms 0.9,0.8, or --paper.")
    if out:
        raise InputError("--out is the folder for --paper. For one figure, use --plot.")
    means, spreads = _numbers("arms", arms), _numbers("sds", sds)
    gaussian = Arms.of(means, spreads).gaussian
    settings = {"alpha": _numbers("alpha", alpha), "c": _numbers("c", c), "d": _numbers("d", d)}
    names = policy or ["ucb1"] * (not rules)
    players: list[tuple[str, Any]] = [*rules.items()]
    players += (("", player._for_arms(gaussian)) for player in _policies(names, settings))
    effort["batches"] = sizes if len(sizes) > 1 else sizes[0]
    points = _numbers("checkpoints", checkpoints)
    results = []
    for name, player in players:
        result = simulate(means, player, seed=seed, sds=spreads, checkpoints=points, **effort)
        results.append(evolve(result, policy=name or result.policy))
        # One seed gives every policy the same luck.
        seed = result.seed

    if as_json:
        print_json(results[0] if len(results) == 1 else {"simulations": results})
    else:
        print("\n\n".join(map(str, results)))
    if csv:
        write_records(csv, [row for result in results for row in result.rows()])
    if plot:
        from oabench._bandits.simulation.plot import plot_simulations

        plot_simulations(results, plot)
        note(f"Wrote {plot}")


def _numbers(key: str, text: str | None) -> Any:
    return None if text is None else numbers(f"--{key}", text)


def _policies(given: list[str], settings: dict[str, list[float] | None]) -> Iterator["Policy"]:
    from attrs import fields

    from oabench.policies import NAMED

    unused = {key for key, values in settings.items() if values}
    for name in (name for names in given for name in names.split(",")):
        kind = NAMED[one_of("policy", name.strip().lower(), NAMED)]
        chosen = {own.name: values for own in fields(kind) if (values := settings.get(own.name))}
        if needed := [key for key in kind._needed() if key not in chosen]:
            raise InputError(f"{kind.NAME} needs --{' and --'.join(needed)}: there is no sensible default.")
        unused -= chosen.keys()
        for combination in product(*chosen.values()):
            yield kind(**dict(zip(chosen, combination, strict=True)))
    if unused:
        raise InputError(
            f"--{min(unused)} is not a setting of {', '.join(given) or 'a rule'}. "
            "Drop it, or change --policy."
        )


def _experiments(effort: dict[str, Any], out: Path, csv: Path | None, as_json: bool) -> None:
    from oabench._bandits.simulation.experiments import auer_experiments
    from oabench._bandits.simulation.plot import plot_simulations

    sets = auer_experiments(**effort)
    results = [(number, result) for number, found in sets.items() for result in found]
    if as_json:
        print_json({"sets": sets})
    else:
        rows = ([number, run.policy, *run._cells(-1)] for number, run in results)
        print_table(["set", "policy", *results[0][1]._header()], rows)
    if csv:
        write_records(csv, [{"set": number, **row} for number, result in results for row in result.rows()])
    for number, found in sets.items():
        plot_simulations(found, out / f"auer-set-{number}.png", bounds=False)
    note(f"Wrote {len(sets)} figures to {out}")
