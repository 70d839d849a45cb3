"""The real command on a real terminal."""

import os
import re
import select
import signal
import termios

import pytest

from tests.support.stage import checklist, wait_until

LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"


class Terminal:
    def __init__(self):
        self.outer, self.inner = os.openpty()
        termios.tcsetwinsize(self.inner, (24, 80))
        self.output = b""

    def has_shown(self, text):
        while select.select([self.outer], [], [], 0)[0]:
            self.output += os.read(self.outer, 65536)
        return text in self.output

    def has_rung(self):
        """The same byte also ends some escapes."""
        return self.has_shown(b"\a") and b"\a" in re.sub(rb"\x1b\][^\a\x1b]*\a", b"", self.output)


@pytest.fixture
def running(repo, agent, ralph, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    repo.commit({"PRD.md": checklist("Alpha", "Beta")})
    agent.does("Alpha", "Beta", says_first="Underway", waits=True)
    terminal = Terminal()
    terminal.modes = termios.tcgetattr(terminal.inner)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.inner)
    process = ralph.start(
        "run", "--agent-command", agent.command, start_new_session=True, **streams
    )
    wait_until(lambda: terminal.has_shown(b"Underway"))
    yield terminal, process
    os.close(terminal.inner)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal(running, number):
    terminal, process = running
    process.send_signal(number)
    wait_until(lambda: terminal.has_shown(LEAVE_ALTERNATE_SCREEN))
    assert process.wait(60) == 128 + number
    assert termios.tcgetattr(terminal.inner) == terminal.modes
    os.close(terminal.outer)


def test_a_closed_terminal_ends_the_dashboard_and_the_spending(running, agent, ralph):
    terminal, process = running
    os.close(terminal.outer)
    assert process.wait(60) != 0
    agent.release()
    wait_until(lambda: ralph("status", "--json").json["state"] in ("idle", "paused"))
    assert ralph.verdicts() == ["done"]


def test_the_title_follows_the_state_and_the_bell_rings_at_the_end(running, agent):
    terminal, _ = running
    wait_until(lambda: terminal.has_shown("\x1b]2;● running #1 · ".encode()))
    assert not terminal.has_rung()
    agent.release()
    agent.release(1)
    wait_until(terminal.has_rung)
    wait_until(lambda: terminal.has_shown("\x1b]2;✓ complete · 2/2 · repo".encode()))
    os.close(terminal.outer)


@pytest.mark.parametrize("keys", [b"/xylo", b"1/xylo", b"2/xylo"])
def test_a_search_typed_in_one_burst_is_text_and_never_an_abort(running, ralph, keys):
    terminal, _ = running
    os.write(terminal.outer, keys)
    wait_until(lambda: terminal.has_shown(b"xylo"))
    assert ralph("status", "--json").json["state"] == "running"


def test_a_note_typed_in_one_burst_is_text_and_never_an_abort(running, ralph):
    terminal, _ = running
    os.write(terminal.outer, b"nfix the box\r")
    wait_until(lambda: terminal.has_shown(b"Next prompt"))
    assert terminal.has_shown(b"fix the box")
    assert ralph("status", "--json").json["state"] == "running"


def test_a_command_typed_in_one_burst_is_the_one_that_runs(running, ralph):
    terminal, _ = running
    os.write(terminal.outer, b":")
    wait_until(lambda: terminal.has_shown(b"Start, pause"))
    os.write(terminal.outer, b"freeze\r")
    wait_until(lambda: ralph("status", "--json").json["state"] != "running")
    assert ralph("status", "--json").json["state"] == "frozen"


def test_escape_is_a_key_of_its_own_and_a_byte_that_is_not_utf8_is_harmless(running, ralph):
    terminal, _ = running
    os.write(terminal.outer, b"\xff?")
    wait_until(lambda: terminal.has_shown(b"j/k scroll"))
    terminal.output = b""
    os.write(terminal.outer, b"\x1b")
    wait_until(lambda: terminal.has_shown(b"Underway"))
    os.write(terminal.outer, b"x")
    ralph.wait_for_state("idle")
    assert ralph.verdicts() == ["aborted"]


@pytest.mark.parametrize(("check", "words"), [("true", b"as asked"), ("false", b"is failing")])
def test_a_good_once_ends_on_its_review(repo, agent, ralph, monkeypatch, check, words):
    monkeypatch.setenv("TERM", "xterm-256color")
    repo.commit({"PRD.md": checklist("Alpha", "Beta")})
    agent.does("Alpha")
    terminal = Terminal()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.inner)
    process = ralph.start("once", "--agent-command", agent.command, "--check", check, **streams)
    wait_until(lambda: terminal.has_shown(words))
    wait_until(lambda: terminal.has_shown(b"DONE") and terminal.has_shown(b"Iteration #1"))
    os.write(terminal.outer, b"q")
    wait_until(lambda: terminal.has_shown(LEAVE_ALTERNATE_SCREEN))
    assert (process.wait(), terminal.has_shown(b"LIMIT")) == (0, False)
    os.close(terminal.inner)
    os.close(terminal.outer)
