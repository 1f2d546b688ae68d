"""Builds api.md from the docstrings, and with `--examples FOLDER` writes each page's Python for mypy."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import oabench

DOCS = Path(__file__).parent
HEAD = """# API reference

`python docs/build.py` makes this page from the docstrings. Examples start with `import oabench as oa`.
[Reference](reference.md) has the keys of problems, the settings, the formats and the limits.
"""


def public_names(module: ModuleType = oabench, prefix: str = "oa") -> Iterator[tuple[str, Any]]:
    for name in sorted(module.__all__, key=str.lower):
        found = getattr(module, name)
        if inspect.ismodule(found) or callable(found):
            yield f"{prefix}.{name}", found
        if inspect.ismodule(found) and hasattr(found, "__all__"):
            yield from public_names(found, f"{prefix}.{name}")


def members(kind: type) -> Iterator[tuple[str, Any]]:
    """The methods and properties of ours that have a docstring, which is what makes them public."""
    for name in sorted(
        {name for base in kind.__mro__ if "oabench" in base.__module__ for name in vars(base)}
    ):
        member = getattr(kind, name, None)
        if name[0] != "_" and (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__:
            yield name, member


def signature(thing: Any) -> str:
    if not inspect.isroutine(thing):
        return ""
    kept = (own for own in inspect.signature(thing).parameters.values() if own.name != "self")
    return str(inspect.Signature([own.replace(annotation=own.empty) for own in kept]))


def entry(level: int, name: str, thing: Any) -> str:
    text = re.sub(
        r"^>>> .*?(?=\n\n|\Z)", r"```pycon\n\g<0>\n```", inspect.getdoc(thing) or "", flags=re.M | re.S
    )
    return f"{'#' * level} `{name}{signature(thing)}`\n\n{text}\n"


def reference() -> str:
    entries = [HEAD]
    for name, thing in public_names():
        entries.append(entry(2, name, thing))
        if inspect.isclass(thing):
            entries += [entry(3, f"{thing.__name__}.{own}", member) for own, member in members(thing)]
    return "\n".join(entries)


def write_examples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        blocks = re.findall(r"^```python\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)
        (folder / f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(blocks), encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--examples"]:
        write_examples(Path(sys.argv[2]))
    else:
        (DOCS / "api.md").write_text(reference(), encoding="utf-8")
