"""The examples of the README and the manual, run as a reader would: in order, in one empty folder.

A comment after a `print` is its output, and a text block right after an example has lines that it prints. In
both, "…" stands for anything.
"""

import contextlib
import inspect
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DONE_OR_DECIDED = (0, 10, 11, 12)
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)


def shows(printed, expected):
    pattern = ".*".join(
        r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in expected.strip().split("…")
    )
    return re.search(rf"(?<![\w.-]){pattern}(?![\w]|\.\d)", printed)


def run_python(block, names):
    lines = block.splitlines()

    def checked_print(*values, **options):
        print(*values, **options, file=(text := io.StringIO()))
        print(text.getvalue(), end="")
        caller = inspect.currentframe().f_back
        if caller.f_code.co_filename == name and (
            said := re.search(r"\)  # (.*)", lines[caller.f_lineno - 1])
        ):
            assert shows(text.getvalue(), said[1]), f"{lines[caller.f_lineno - 1]}\nprinted {text.getvalue()}"

    name, names["print"] = f"<example {hash(block)}>", checked_print
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(block, name, "exec"), names)
    return printed.getvalue()


def run_shell(block):
    printed = ""
    for line in re.findall(r"^oabench\b.*", block.replace("\\\n", " "), flags=re.MULTILINE):
        command = [sys.executable, "-m", *shlex.split(line, comments=True)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode in DONE_OR_DECIDED, f"{line}\n{done.stderr}"
        printed += done.stdout + done.stderr
    return printed


def run_examples(text):
    """Writes the named TOML blocks, and runs the Python blocks and the shell blocks' `oabench` lines."""
    names = {}
    for language, block, output in BLOCK.findall(text):
        if language == "toml" and (named := re.match(r"# (\S+\.toml)\n", block)):
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language in ("python", "sh"):
            printed = run_python(block, names) if language == "python" else run_shell(block)
            for line in output.splitlines():
                assert not line.strip() or shows(printed, line), f"{line}\nis not in\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_they_say(page, tmp_path):
    # A process of its own keeps what an example defines or starts away from the other tests.
    done = subprocess.run(
        [sys.executable, __file__, page], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(
    "example",
    [
        "```python\nassert False\n```",
        "```sh\noabench solve absent.toml\n```",
        "```python\nprint(0.125)  # 0.13…\n```",
        "```python\nprint(0.125)  # 0.12\n```",
        "```python\nprint(-12)\n```\n\n```text\n12\n```",
    ],
)
def test_a_broken_example_fails(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError):
        run_examples(example)


if __name__ == "__main__":
    run_examples(Path(sys.argv[1]).read_text(encoding="utf-8"))
