"""Standard output and error for every command: safe to show, in any encoding, on any disk."""

import codecs
import io
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

from oabench._errors import InputError
from oabench._output.text import printable

SIGNS = {
    **{"±": "+/-", "−": "-", "–": "-", "—": "-", "×": "x", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="},
    **{"≈": "~", "→": "->", "√": "sqrt ", "∞": "inf", "∫": "integral ", "′": "'", "’": "'", "½": "1/2"},
    **{"²": "^2", "³": "^3", "⁺": "+", "⁻": "-", "λ": "lambda", "Λ": "Lambda", "\u0304": "_bar"},
    **{"\u0303": "_tilde", "€": "EUR", "£": "GBP", "¥": "yen"},
}


def _spelled(character: str) -> str:
    if character in SIGNS:
        return SIGNS[character]
    match unicodedata.name(character, "").split():
        case ["GREEK", case, "LETTER", name]:
            return name.lower() if case == "SMALL" else name.title()
    plain = unicodedata.normalize("NFKC", character)
    return plain if plain.isascii() else ascii(character)[1:-1]


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelled, error.object[error.start : error.end])), error.end


codecs.register_error("oabench.spell", _spell)


class Guarded(io.TextIOBase):
    """Escapes control characters, and spells out the signs that the stream's encoding lacks.

    A failed write is kept in `failure` and not raised, so that the command still saves its files.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self.stream = stream or io.StringIO()
        self.failure: OSError | None = None

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self.stream.encoding or "utf-8"

    def isatty(self) -> bool:
        return not self.failure and self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()

    def write(self, text: str) -> int:
        # A progress bar redraws itself from a leading carriage return.
        safe = text[:1] + printable(text[1:]) if text.startswith("\r") else printable(text)
        if not self.failure:
            try:
                self.stream.write(safe.encode(self.encoding, "oabench.spell").decode(self.encoding))
                self.stream.flush()
            except OSError as error:
                self.failure = error
                with suppress(OSError):  # or Python would try the write again as it exits
                    self.stream.close()
        return len(text)


@contextmanager
def guarded_output() -> Iterator[None]:
    """Raises on leaving if the output was lost, unless its reader wanted no more, as `head` does."""
    output = Guarded(sys.stdout)
    try:
        with redirect_stdout(output):
            yield
    finally:
        if output.failure and not isinstance(output.failure, BrokenPipeError):
            raise InputError(f"Cannot write the output: {output.failure.strerror}.")


def guarded_messages() -> redirect_stderr[Guarded]:
    return redirect_stderr(Guarded(sys.stderr))
