"""`oabench derive`."""

from typing import Annotated

import typer

from oabench._errors import InputError
from oabench.cli.output import AsJson, print_json, print_table


def derive(
    name: Annotated[
        str | None, typer.Argument(help="A name such as H, or an equation's number. Without one, a list.")
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Write LaTeX in place of text.")] = False,
    check: Annotated[
        str | None,
        typer.Option(metavar="FORMULA", help="Say how your own version differs. Exits with 3 if it does."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """A formula as sympy derives it, beside the paper's."""
    if check is not None and name is None:
        raise InputError("--check needs the name of a formula, as in: oabench derive Delta --check '...'.")
    from oabench import formulas
    from oabench_derivations import writing

    if name is None:
        return _list(as_json)
    found = list(map(formulas.derive, formulas.names(name)))
    verdict = None if check is None else found[0].check(check)
    found = found if verdict is None else found[:1]
    if as_json:
        write = writing.latex if latex else writing.text
        records = [
            {
                "name": one.name,
                "equations": one.equations,
                "summary": one.summary,
                "derived": write(one.expression),
                "paper": None if one.printed is None else write(one.printed),
                "correction": one.correction,
            }
            for one in found
        ]
        checked = {} if verdict is None else {"equal": verdict.equal, "difference": verdict.text}
        print_json({"formulas": records} | checked)
    else:
        print("\n\n".join(one.describe(latex) for one in found))
        if verdict is not None:
            print(f"\n{'% ' * latex}Your version: {verdict}")
    if verdict is not None and not verdict:
        raise typer.Exit(3)
    return None


def _list(as_json: bool) -> None:
    from oabench_derivations.catalogue import ENTRIES

    if as_json:
        keys = "name", "equations", "summary"
        print_json({"formulas": [{key: getattr(one, key) for key in keys} for one in ENTRIES.values()]})
    else:
        rows = [
            (one.name, " ".join(f"({n})" for n in one.equations), one.summary) for one in ENTRIES.values()
        ]
        print_table(["name", "equations", "what it is"], rows)
