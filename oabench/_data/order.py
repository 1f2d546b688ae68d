"""The natural order of labels and of files' names: numbers, dates, and counters such as wave 9."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import Any

from oabench._data.labels import BLANKS, folded
from oabench._errors import InputError

DATE_ORDERS = ("day-first", "month-first")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)? ?%?|[1-9]\d{0,2}(,\d{3})+")
_LOCAL_DATE = re.compile(r"(?<![\d/.-])(\d\d?)([/.-])(\d\d?)(?:\2(\d{4}|\d\d)|(?<=/\d)|(?<=/\d\d))(?![\d/])")
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_DATE = re.compile(rf"{_LOCAL_DATE.pattern}|^\d{{4}}\D|(?<![a-z])({_NAMES})|\d ?[ap]m$")
_MONTH = "(jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept?|oct|nov|dec)(ember|ober)?"
_NAMED_DATE = re.compile(rf"(?<![a-z\d])(\d+[- ]?)?({_MONTH})(?![a-z])([-, ]*\d+){{0,2}}")
# Two Mondays that start a leap year. A date that takes its year from them has none of its own.
_YEARS = (datetime(1996, 1, 1), datetime(1968, 1, 1))


def in_order(
    labels: Iterable[str], dates: str | None, as_met: Callable[[], Iterable[str]]
) -> list[list[str]]:
    """The labels in their natural order, with the spellings of each in one list.

    Words, and dates without a year, have an order only if the table agrees: `as_met` gives its own.
    """
    texts = {label: folded(label) for label in labels}
    distinct = sorted(set(texts.values()))
    found, is_sure = _keys(distinct, dates)
    by_text = dict(zip(distinct, found, strict=True))
    keys = {label: by_text[text] for label, text in texts.items()}
    if not is_sure:
        firsts: dict[Any, str] = {}
        for label in as_met():
            firsts.setdefault(keys[label], label)
        for earlier, later in pairwise(firsts):
            if later < earlier:
                raise InputError(
                    f"{firsts[earlier]!r} comes before {firsts[later]!r} in the table, but sorts after it, "
                    "so their order is not clear. Use numbers, or whole dates such as 2024-01-31."
                )
    return [list(same) for _, same in groupby(sorted(keys, key=keys.__getitem__), keys.__getitem__)]


def first_fall(labels: Sequence[str]) -> tuple[str, str] | None:
    """The first two neighbours that are surely out of their order."""
    texts = list(map(folded, labels))
    if not set(texts).isdisjoint(BLANKS):
        return None
    try:
        keys, is_sure = _keys(texts, None)
    except InputError:  # ambiguous dates, which fall only if they do either way
        falls = [_fall(keys, labels) for keys in _readings(texts, None)]
        return falls[0] if all(falls) else None
    return _fall(keys, labels) if is_sure else None


def _fall(keys: Sequence[Any], labels: Sequence[str]) -> tuple[str, str] | None:
    return next(((labels[k], labels[k + 1]) for k in range(len(keys) - 1) if keys[k + 1] < keys[k]), None)


def check_numbered_order(names: Sequence[str], dates: str | None) -> None:
    """Refuses files that differ first in a number or a date, and do not come in the order of those."""
    series = defaultdict[str, dict[str, str]](dict)
    for name in names:
        text = _NAMED_DATE.sub(_as_numbers, folded(name))
        series[re.sub(r"\d+", "0", text)][name] = text
        if not _LOCAL_DATE.search(text):
            for number in re.finditer(r"\d+(?![a-z\d])", text):
                series[text[: number.start()] + "*"][name] = number[0]
    for alike in series.values():
        for keys in _readings(list(alike.values()), dates):
            if fall := _fall(keys, list(alike)):
                raise InputError(
                    f"{fall[0]} is given before {fall[1]}, out of their numbered order. "
                    "Give the files in the order in which they ran, or --as-given if this is it."
                )


def _as_numbers(date: re.Match[str]) -> str:
    from dateutil.parser import parse

    try:
        return parse(date[0], default=_YEARS[0]).date().isoformat()
    except (ValueError, OverflowError):
        return date[0]


def _readings(names: list[str], dates: str | None) -> list[list[Any]]:
    """Keys to sort by: those of the dates in the names, read each way that fits, or else of their numbers."""
    days = [day[0] for day in map(_LOCAL_DATE.search, names) if day and len(day[4] or "") == 4]
    numbers = list(map(_natural, names))
    if len(days) < len(names):
        return [numbers]
    readings = []
    for order in [dates] if dates else DATE_ORDERS:
        with suppress(ValueError):
            readings.append(list(zip(_local_dates(days, order, _YEARS[0]), numbers, strict=True)))
    return readings or [numbers]


def _keys(texts: list[str], dates: str | None) -> tuple[Sequence[Any], bool]:
    """A key to sort each by, and whether that order can be relied on."""
    if _all(r"[0-3]?\d[0-3]\d20\d\d", texts):  # 31012024, or 1312024 once its 0 is lost
        texts = [f"{text[:-6]}/{text[-6:-4]}/{text[-4:]}" for text in texts]
    if all(map(_NUMBER.fullmatch, texts)):
        comma = "" if _all(r"[^,]*|[1-9]\d{0,2}(,\d{3})+", texts) else "."
        numbers = [float(text.rstrip("%").replace(",", comma)) for text in texts]
        return numbers, not _all(r"[0-3]\d\.(0[1-9]|1[0-2])", texts)  # 31.01 may come before 01.02
    if _all(r"(q|h|w|wk|week) ?\d\d?\D+\d{4}", texts):
        return [(text[-4:], _natural(text)) for text in texts], True
    if len(texts) == 1:
        return texts, True
    if all(map(_DATE.search, texts)):
        try:
            first, second = (_dates(texts, dates, year) for year in _YEARS)
        except InputError:
            raise
        except (ValueError, OverflowError):
            pass
        else:
            # Without a year, a few days may be weekdays, and many months may run over New Year.
            return first, first == second or 7 <= (max(first) - min(first)).days < 183
    return list(map(_natural, texts)), _are_counted(texts)


def _are_counted(texts: list[str]) -> bool:
    """Whether they are like 1 pilot and 2 broad, wave 9 and wave 10, 2024-w52 and 2025-w1, or a and b."""
    if _all(r"\d+\D*", texts):
        return True
    # Weeks may run over New Year.
    if _all(r"(w|wk|week|cw|kw) ?\d\d?", texts):
        return all(b - a < 26 for a, b in pairwise(sorted(_natural(text)[1] for text in texts)))
    # Other labels with several numbers, such as part 4 of 2024, may have the least of them first.
    counter = r"^\D*\d{4}.*|\d+([.:]\d+)*|\b[a-z]$"
    return len({re.sub(counter, "0", text, count=1).replace(" ", "") for text in texts}) == 1


def _all(pattern: str, texts: Iterable[str]) -> bool:
    return all(re.fullmatch(pattern, text) for text in texts)


def _natural(text: str) -> tuple[Any, ...]:
    parts = re.split(r"(\d+)", text)
    return tuple(int(part) if place % 2 else part.strip(" -") for place, part in enumerate(parts))


def _dates(texts: list[str], dates: str | None, default: datetime) -> list[datetime]:
    try:
        return [_instant(datetime.fromisoformat(text.upper())) for text in texts]
    except ValueError:
        return _local_dates(texts, dates, default)


def _local_dates(texts: list[str], dates: str | None, default: datetime) -> list[datetime]:
    from dateutil.parser import parse

    matches = [_LOCAL_DATE.search(text) for text in texts]
    day_first = _day_first([match for match in matches if match], dates)
    with warnings.catch_warnings(action="ignore"):  # of a time zone's unknown name
        return [
            _instant(parse(text, default=default, dayfirst=day_first and match is not None))
            for text, match in zip(texts, matches, strict=True)
        ]


def _day_first(matches: list[re.Match[str]], dates: str | None) -> bool:
    shown = {
        order: match[0]
        for match in matches
        for order, day in zip(DATE_ORDERS, (match[1], match[3]), strict=True)
        if int(day) > 12
    }
    if len(shown) == 2 or (dates and shown and dates not in shown):
        said = " and ".join(f"{date} is {order}" for order, date in shown.items())
        raise InputError(f"The dates are not all {dates or 'in one form'}: {said}. Write them as 2024-01-31.")
    years = [int(match[4]) for match in matches if len(match[4] or "") == 2]
    if years and max(years) - min(years) > 1 and not dates:
        raise InputError(f"In {matches[0][0]} the year could come first or last. Write dates as 2024-01-31.")
    unclear = [match[0] for match in matches if match[2] != "." and int(match[1]) != int(match[3])]
    if unclear and not (dates or shown):
        raise InputError(
            f"The date {unclear[0]} is ambiguous: its day or its month could come first. "
            "Give --dates day-first or --dates month-first."
        )
    return (dates or next(iter(shown), "day-first")) == "day-first"


def _instant(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)
