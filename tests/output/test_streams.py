"""What reaches the terminal, in any encoding, and what happens when it cannot be written."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from oabench._output.text import counted
from oabench.cli import app
from oabench.cli.streams import Guarded

PROBLEM = "batches = 3\npackets = 2\nprior.atoms = [[1, 1, 0.5], [-1, 1, 0.5]]"


def shown(text, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    Guarded(stream).write(text)
    return stream.buffer.getvalue().decode(encoding)


def test_signs_are_spelled_out_only_where_the_encoding_lacks_them():
    text = "λ ± √β ≤ Θ₁… é 名"
    assert shown(text, "utf-8") == text
    assert shown(text, "cp1252") == "lambda ± sqrt beta <= Theta1… é \\u540d"
    assert shown(text, "ascii") == "lambda +/- sqrt beta <= Theta1... \\xe9 \\u540d"


def test_control_characters_are_escaped():
    assert shown("a\x1b[2J\a\r\x9b\u202e\udcff\tb", "utf-8") == r"a\x1b[2J\x07\r\x9b\u202e\udcff" + "\tb"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_command_prints_in_a_narrow_encoding(oabench, tmp_path, encoding):
    (tmp_path / "p.toml").write_text(PROBLEM)
    options = {"env": os.environ | {"PYTHONIOENCODING": encoding}, "encoding": encoding}
    done = oabench("solve", "p.toml", "-o", "λ\x1b.json", **options)
    assert (done.returncode, "lambda\\x1b.json" in done.stderr) == (0, True)
    assert ("+/-" if encoding == "ascii" else "±") in done.stdout


def test_every_command_has_help_in_ascii(monkeypatch):
    from oabench.cli import main

    for command in app.registered_commands:
        monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
        monkeypatch.setattr(sys, "argv", ["oabench", command.callback.__name__, "--help"])
        with pytest.raises(SystemExit, match="0"):
            main()
        assert "\\u" not in (text := stream.buffer.getvalue().decode("ascii"))
        assert "Usage" in text


def solve_into(stdout, folder):
    (folder / "p.toml").write_text(PROBLEM)
    command = [sys.executable, "-m", "oabench", "solve", "p.toml", "-o", "rule.json"]
    done = subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    assert (folder / "rule.json").exists()
    return done.returncode, done.stderr.splitlines()[-1]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_an_error_and_files_are_still_saved(tmp_path):
    with Path("/dev/full").open("w") as full:
        assert solve_into(full, tmp_path) == (2, "Error: Cannot write the output: No space left on device.")


@pytest.mark.skipif(os.name != "posix", reason="closes a POSIX pipe")
def test_a_reader_that_wants_no_more_is_no_error(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert solve_into(pipe, tmp_path) == (0, "Wrote rule.json")


def test_counts_agree_with_their_nouns():
    pairs = [(1, "item"), (0, "item"), (2000, "batch"), (2, "success"), (1, "more row")]
    assert [counted(*pair) for pair in pairs] == [
        *("1 item", "0 items", "2,000 batches", "2 successes", "1 more row")
    ]
