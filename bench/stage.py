"""A fresh repo and home with the stand-in agent, and the means to time a program in it."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.terminal import Terminal

OURS = str(Path(sys.executable).with_name("ralph-tui"))
TITLE = "Build part"
SIZE = (160, 45)


class Stage:
    def __init__(self, root, mode, tasks, variables):
        self.repo, home, programs = root / "repo", root / "home", root / "bin"
        for folder in (self.repo, home, programs):
            folder.mkdir()
        self._log = root / "marks.jsonl"
        self._log.touch()
        agent = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("agent.py"))])
        (programs / "claude").write_text(f'#!/bin/sh\nexec {agent} "$@"\n')
        (programs / "claude").chmod(0o755)
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        self.env = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "BENCH_MODE": mode,
            "BENCH_LOG": str(self._log),
            **{f"BENCH_{name.upper()}": str(value) for name, value in variables.items()},
        }
        stories = [
            {
                "id": f"US-{number}",
                "title": f"{TITLE} {number}",
                "description": "Write its file.",
                "acceptanceCriteria": ["The file exists"],
                "priority": number,
                "dependsOn": [],
                "passes": False,
            }
            for number in range(1, tasks + 1)
        ]
        plan = json.dumps({"name": "Bench", "userStories": stories}, indent=2)
        (self.repo / "prd.json").write_text(plan)
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Plan"]):
            self.run("git", *words)

    def run(self, *argv, check=True):
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True}
        return subprocess.run(argv, cwd=self.repo, env=self.env, check=check, **pipes).stdout

    def terminal(self, *argv):
        return Terminal(argv, self.repo, self.env, SIZE)

    def marks(self, name):
        marks = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [mark for mark in marks if mark["mark"] == name]

    def processes(self):
        """All that were started on this stage, wherever they have moved."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("BENCH_LOG") == str(self._log):
                    found.append(process)
        return found

    def runner_processes(self):
        agents = {mark["pid"] for mark in self.marks("start")}
        agents.update(pid for mark in self.marks("hang") for pid in mark["pids"])
        return [process for process in self.processes() if process.pid not in agents]


@contextmanager
def staged(mode, tasks=5, **variables):
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as root:
        stage = Stage(Path(root), mode, tasks, variables)
        try:
            yield stage
        finally:
            for process in stage.processes():
                with suppress(psutil.Error):
                    process.kill()


def idle(terminal, seconds):
    """Lets time pass while the terminal goes on reading, as a real one would."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        terminal.read()


def arrival(terminal, text, start=0, timeout=60):
    """When the bytes of `text` reached the terminal. It parses no screen, so it costs little."""
    deadline = time.monotonic() + timeout
    while terminal.raw.find(text.encode(), start) < 0:
        if time.monotonic() > deadline:
            return float("inf")
        start = max(start, len(terminal.raw) - len(text))
        terminal.read()
    return time.monotonic()


def answer_ms(terminal, key, text):
    start, pressed = len(terminal.raw), time.monotonic()
    terminal.press(key)
    return (arrival(terminal, text, start, timeout=5) - pressed) * 1000


def cpu_percent(terminal, processes, seconds):
    def used():
        return sum(map(_cpu_seconds, processes))

    before = used()
    idle(terminal, seconds)
    return (used() - before) / seconds * 100


def _cpu_seconds(process):
    """With its ended children's. Its own is read from Linux's CPU clock: a tick is too coarse."""
    with suppress(psutil.Error, OSError):
        return time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
    return 0


def rss_mb(processes):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def table(header, rows):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return "over limit" if value == float("inf") else f"{value:,.1f}"

    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)
