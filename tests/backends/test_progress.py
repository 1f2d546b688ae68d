"""Progress: one line, and only on a terminal."""

import pytest

from oabench_backends import progress
from oabench_backends.progress import tracked, watched
from terminal import pretend_terminal


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", -1)
    monkeypatch.setattr(progress, "REFRESH_SECONDS", -1)


def nested_work():
    for _ in tracked(range(3), "Outer"):
        with watched(lambda: "Status", 100):
            assert list(tracked("ab", "Inner")) == ["a", "b"]


def test_nothing_is_written_to_a_file_or_a_pipe(capsys):
    nested_work()
    assert capsys.readouterr() == ("", "")


def test_nested_work_keeps_the_outermost_bar_alive(monkeypatch, capsys):
    pretend_terminal(monkeypatch)
    nested_work()
    shown = capsys.readouterr().err
    assert shown.count("2/3") == 3
    assert ("Inner" in shown, "Status" in shown, "\n" in shown) == (False, False, False)


def test_a_loop_that_is_left_early_frees_the_line(monkeypatch, capsys):
    pretend_terminal(monkeypatch)
    next(tracked(range(3), "First"))
    list(tracked(range(3), "Second"))
    assert "Second" in capsys.readouterr().err


def test_a_time_limit_holds_inside_a_bar_and_ends_with_its_block():
    for _ in tracked(range(2), "Outer"):
        with pytest.raises(TimeoutError), watched(lambda: "Status", -1):
            list(tracked(range(3), "Inner"))
        assert len(list(tracked(range(3), "After"))) == 3
