"""The one reader of TOML and the one of JSON. What is past a limit is refused before it costs much."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any

from oabench._checks import MOST_DIGITS, is_overlong
from oabench._errors import InputError
from oabench._output.files import PathLike, read_text

MOST_TOML_BYTES = 4 * 10**6
MOST_JSON_BYTES = 200 * 10**6
MOST_DEPTH = 32

# A string may lack its end, so that no match fails late and the scan stays linear.
STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|"(?:\\.|[^"\\\n])*+"?|'''
    r"""'''.*?(?:'{3,5}|\Z)|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
LONG_KEY = re.compile(rf"(?:\.[^.,=\n]*+){{{MOST_DEPTH}}}")


def read_toml(path: PathLike) -> dict[str, Any]:
    """Its decimals are read exactly, as `Decimal`, and `finite` refuses those that are too long."""
    text = read_text(path, MOST_TOML_BYTES)
    # The parser's time and memory grow as the square of a dotted key's length.
    if LONG_KEY.search(STRING_OR_COMMENT.sub("", text)):
        raise _too_deep(str(path))
    try:
        table: dict[str, Any] = _parsed(partial(tomllib.loads, parse_float=Decimal), text, str(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return table


def read_json(path: PathLike, kind: str) -> Any:
    """`kind` is what the file should be, such as "a rule"."""
    return parse_json(read_text(path, MOST_JSON_BYTES), str(path), kind)


def parse_json(text: str, subject: str, kind: str) -> Any:
    try:
        return _parsed(json.loads, text, subject)
    except json.JSONDecodeError as error:
        raise InputError(f"{subject} is not {kind}: it is not valid JSON ({error}).") from None


def check_nesting(document: object, subject: str) -> None:
    """Refuses lists and tables that are nested too deep, and integers that are too long."""
    level = [document]
    for _ in range(MOST_DEPTH + 1):
        below: list[object] = []
        for value in level:
            if isinstance(value, list | tuple | Mapping):
                entries = value.values() if isinstance(value, Mapping) else value
                below += [entry for entry in entries if type(entry) is not float]
            elif isinstance(value, int) and is_overlong(value):
                raise _too_long(subject)
        if not (level := below):
            return
    raise _too_deep(subject)


def _parsed(parse: Callable[[str], Any], text: str, subject: str) -> Any:
    try:
        document = parse(text)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError):
        raise
    except RecursionError:
        raise _too_deep(subject) from None
    except (ValueError, InvalidOperation):  # Python's own limits on integers and on exponents
        raise _too_long(subject) from None
    check_nesting(document, subject)
    return document


def _too_deep(subject: str) -> InputError:
    return InputError(f"{subject} nests its lists, tables or dotted keys more than {MOST_DEPTH} deep.")


def _too_long(subject: str) -> InputError:
    return InputError(f"{subject} has a number that would take more than {MOST_DIGITS:,} digits to write.")
