"""Reading users' text files, and writing ours whole or not at all."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oabench._checks import one_of
from oabench._errors import InputError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike, most_bytes: int = 200 * 10**6) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise InputError(f"{path} is over the limit of {most_bytes // 10**6} MB. Is it the right file?")
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft to write to, with the same suffix, which takes the place of `path` once it is complete."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file. Give a file name.")
        # Threads, and machines that share a disk, may save to one path at once.
        draft = target.with_name(f".oabench-{os.urandom(8).hex()}{target.suffix}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_figure_name(path: PathLike) -> None:
    one_of(f"The ending of {path}", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
