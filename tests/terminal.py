"""Stand-ins for a terminal, which is where progress is shown."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest


def pretend_terminal(monkeypatch):
    """Call it in a test's body, after which `capsys` catches the bars."""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)


def interrupt_at(words, *arguments, **options):
    """Runs a command with standard error on a terminal, and presses Ctrl-C once `words` appear there."""
    termios = pytest.importorskip("termios")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command, shown = [sys.executable, "-m", "oabench", *map(str, arguments)], b""
    with (
        open(screen, "rb", buffering=0) as reader,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True, **options) as process,
    ):
        os.close(terminal)
        try:
            while words.encode() not in shown:
                shown += reader.read(1024)
            process.send_signal(signal.SIGINT)
            out, _ = process.communicate(timeout=60)
        finally:
            process.kill()
        with suppress(OSError):  # which is how a terminal says that the process has gone
            while more := reader.read(1024):
                shown += more
    return SimpleNamespace(returncode=process.returncode, stdout=out, stderr=shown.decode())
