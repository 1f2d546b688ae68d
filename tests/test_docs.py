"""The examples of the README and the manual, run as a reader would: in order, in one empty folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DONE_OR_DECIDED = (0, 10, 11, 12)


def run_examples(text):
    """Writes the named TOML blocks, and runs the Python blocks and the shell blocks' `oabench` lines."""
    names = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL):
        if language == "toml" and (named := re.match(r"# (\S+\.toml)\n", block)):
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, "<example>", "exec"), names)
        elif language == "sh":
            for line in re.findall(r"^oabench\b.*", block.replace("\\\n", " "), flags=re.MULTILINE):
                command = [sys.executable, "-m", *shlex.split(line, comments=True)]
                done = subprocess.run(command, capture_output=True, text=True, check=False)
                assert done.returncode in DONE_OR_DECIDED, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    # A process of its own keeps what an example defines or starts away from the other tests.
    done = subprocess.run(
        [sys.executable, __file__, page], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]


@pytest.mark.parametrize("example", ["```python\nassert False\n```", "```sh\noabench solve absent.toml\n```"])
def test_a_broken_example_fails(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError):
        run_examples(example)


if __name__ == "__main__":
    run_examples(Path(sys.argv[1]).read_text(encoding="utf-8"))
