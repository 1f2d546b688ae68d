"""A pass over a table: its rows checked, grouped by their labels, and reduced to a few figures.

A quick pass knows only plain numbers in whole rows. If it meets anything else, a careful pass follows with
every check, so only the files that need those pay for them.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from oabench._data.cells import Check
from oabench._data.faults import all_checks, no_match, quick_checks, refuse_faults
from oabench._data.selection import Group, Selection
from oabench._data.totals import refuse_totals
from oabench._errors import InputError

MOST_GROUPS, MOST_BATCHES = 1_000_000, 100_000


class Scan(NamedTuple):
    groups: list[Group]
    chosen: list[Group]
    columns: dict[str, Any]  # arrays over the chosen rows


def scan(selection: Selection, columns: Collection[str] = ()) -> Scan:
    """No row leaves DuckDB, but for the `columns` of `selection.rows()` that are asked for."""
    # A quick pass would take the point in 1.234 for decimal, and numbers no rows.
    careful = selection.unusual_mark == "." or "row" in columns
    if not careful:
        broken, unusual = checks = quick_checks(selection)
        found = _pass(selection, checks, columns, careful=False)
        careful = any(broken in group.found for group in found.groups)
        careful |= any(unusual in group.found for group in found.chosen)
    if careful:
        found = _pass(selection, all_checks(selection), columns, careful=True)
    refuse_totals(selection, found.chosen)
    if careful:
        refuse_faults(selection, found.groups, found.chosen)
    if found.groups and not found.chosen:
        raise no_match(selection, found.groups)
    return found


def _pass(selection: Selection, checks: Sequence[Check], columns: Collection[str], careful: bool) -> Scan:
    number = selection.numbers[0]
    x = uncapped = number.name
    labels = [f"c{place}" for place in selection.labelled]
    kept = [*labels, "key", *(each.name for each in selection.numbers), *columns]
    if number.cap is not None:
        uncapped = "uncapped"
        kept.append(f"{number.uncapped} as uncapped")
    if careful:
        kept += ["row", f"{selection.mended} as mended"]
    flags = [f"{check.condition} as flag{k}" for k, check in enumerate(checks)]
    rows = f"(select {', '.join([*dict.fromkeys(kept), *flags])} from {selection.rows(careful)})"
    firsts = [f"min(if(flag{k}, row, null))" if careful else f"bool_or(flag{k})" for k in range(len(checks))]
    most_chosen = MOST_BATCHES * (1 if selection.arm is None else 2)
    most = MOST_GROUPS if selection.where else most_chosen
    with selection.table.session() as cursor:
        if columns:
            cursor.execute(f"create temp table kept as from {rows}")
        records = cursor.execute(
            f"""select {selection.key}, [{", ".join(f"{label}::varchar" for label in labels)}],
            [{", ".join(firsts)}], {"count_if(mended)" if careful else 0},
            count({x}), favg({x}), var_pop({x}), min({uncapped}), max({uncapped}), sum({uncapped})
            from {"kept" if columns else rows} group by ({", ".join(labels)})
            having count(*) > 0 limit {most + 1}"""
        ).fetchall()
        if len(records) > most:
            raise _too_many(selection, most)
        groups = [
            Group(
                key,
                {place: (text or "").strip() for place, text in zip(selection.labelled, texts, strict=True)},
                {check: row for check, row in zip(checks, found, strict=True) if row},
                *figures,
            )
            for key, texts, found, *figures in records
        ]
        chosen = [group for group in groups if selection.chooses(group.labels)]
        if len(chosen) > most_chosen:
            raise _too_many(selection, most_chosen)
        if not columns:
            return Scan(groups, chosen, {})
        within = selection.within(None if len(chosen) == len(groups) else [group.key for group in chosen])
        arrays = cursor.execute(f"select {', '.join(columns)} from kept where {within}").fetchnumpy()
    return Scan(groups, chosen, arrays)


def _too_many(selection: Selection, most: int) -> InputError:
    names = " and ".join(selection.table.header[place] for place in selection.labelled)
    return InputError(
        f"{selection.table.name} has more than {most:,} labels in {names}. "
        "Take a coarser column, such as the day."
    )
