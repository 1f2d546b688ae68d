"""Every public name is documented, with an example that is true."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import oabench as oa

DOCS = Path(__file__).parent.parent / "docs"
BUILD = runpy.run_path(str(DOCS / "build.py"))
NAMES = dict(BUILD["public_names"]())
MEMBERS = {
    member.__doc__: (f"{name}.{own}", member)
    for name, kind in NAMES.items()
    if inspect.isclass(kind)
    for own, member in BUILD["members"](kind)
}
DOCUMENTED = NAMES | dict(MEMBERS.values())


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_names_every_parameter(name):
    thing = DOCUMENTED[name]
    if hasattr(thing, "__attrs_attrs__") or inspect.isroutine(thing):
        parameters = inspect.signature(thing).parameters.values()
        named = {own.name for own in parameters if own.kind not in (own.VAR_KEYWORD, own.VAR_POSITIONAL)}
        assert not named - {"self", *re.findall(r"\w+", inspect.getdoc(thing))}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstrings_example_is_true(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = DOCUMENTED[name]
    names = {**vars(inspect.getmodule(thing) or oa), "oa": oa}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(
        example
    )
    assert not failed
    assert tried or name not in NAMES


def test_the_reference_is_built_from_todays_docstrings():
    assert (DOCS / "api.md").read_text(encoding="utf-8") == BUILD["reference"](), "Run python docs/build.py"
