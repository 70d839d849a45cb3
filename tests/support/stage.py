"""A real repo, a scripted agent and the real command."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from ralph_tui.agents.table import AGENTS
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from tests.support import forked

PROJECT = Path(__file__).resolve().parents[2]
SHARED = PROJECT.parent / "shared"
RALPH = [sys.executable, "-P", "-m", "ralph_tui"]
FIRST_FOUR = ["claude", "opencode", "codex", "gemini"]  # These have captures, and a parser each.
COMPLETE = "<promise>COMPLETE</promise>"


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def checklist(*titles):
    return "".join(f"- [ ] {title}\n" for title in titles)


def claude_says(text):
    usage = {"input_tokens": 10, "output_tokens": 5}
    return [{"type": "result", "result": text, "total_cost_usd": 0.25, "usage": usage}]


class GitRepo:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-qb", "main")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, files, message="start"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", message)


class ScriptedAgent:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self._turns = []
        script = Path(__file__).with_name("scripted_agent.py")
        self.command = shlex.join([sys.executable, "-IS", str(script), str(folder)])

    def turn(self, **acts):
        """In order: says_first, writes, ticks (in `plan`), runs, commits, waits, events, says,
        complains, exits."""
        self._turns.append(acts)
        (self.folder / "turns.json").write_text(json.dumps(self._turns))

    def does(self, *titles, **more):
        """One honest turn for each task."""
        for title in titles:
            work = {f"src/{title.lower().replace(' ', '_')}.txt": f"{title}\n"}
            self.turn(**{"writes": work, "ticks": title, "commits": f"feat: {title}", **more})

    def play_only_builds(self):
        """Reviews and the planner's calls then use up no turn, and are not among `calls`."""
        (self.folder / "only-builds").touch()

    def pose_as(self, name):
        """Be found on PATH as one of the known agents."""
        program = self.folder.parent / "bin" / name
        program.write_text(f'#!/bin/sh\nexec {self.command} "$@"\n')
        program.chmod(0o755)

    @property
    def calls(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("call-*.json"))]

    @property
    def prompts(self):
        return [call["prompt"] for call in self.calls]

    def is_waiting(self, index=0):
        return (self.folder / f"waiting-{index}").exists()

    def release(self, index=0):
        (self.folder / f"release-{index}").touch()


@dataclass
class Result:
    exit_code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Ralph:
    """Call it to run a command to its end; `start` leaves one running."""

    def __init__(self, directory):
        self.directory = directory
        self.only_builds = False
        self._started = []

    def __call__(self, *arguments, **popen):
        is_wrapped = RALPH[0] != sys.executable  # as by a test that enters a namespace
        if popen or is_wrapped or not forked.can_fork():
            return self.finish(self.start(*arguments, **popen))
        result = Result(*forked.run_forked(list(map(str, arguments)), self.directory, 150))
        assert "Traceback" not in result.err, result.err
        return result

    def start(self, *arguments, **popen):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        settings = {"cwd": self.directory, "text": True, **pipes, **popen}
        self._started.append(subprocess.Popen([*RALPH, *map(str, arguments)], **settings))
        return self._started[-1]

    def finish(self, process):
        out, err = process.communicate(timeout=150)
        assert "Traceback" not in (err or ""), err
        return Result(process.returncode, out, err)

    def report(self):
        return self("report", "--json").json

    def iterations(self):
        iterations = self.report()["iterations"]
        return [it for it in iterations if it["role"] == "build" or not self.only_builds]

    def verdicts(self):
        return [iteration["verdict"] for iteration in self.iterations()]

    def alerts(self):
        """For each iteration, the level of each kind of alert."""
        iterations = self.iterations()
        return [{alert["kind"]: alert["level"] for alert in it["alerts"]} for it in iterations]

    def wait_for_state(self, state, iteration=None):
        store = Store(Repo.open(self.directory).state_dir)

        def reached():
            run = latest.run if (latest := latest_run(store)) else Run()
            # The command has the last word, but is too slow to poll with.
            if run.state == state and iteration in (None, run.last_number):
                status = self("status", "--json").json
                return status["state"] == state and status
            return False

        return wait_until(reached)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()
        if (self.directory / ".git/ralph-tui/control.sock").exists():
            self("abort")


def path_without_agents():
    """Tests must never reach an agent that is installed on this machine."""
    agents = [agent.program for agent in AGENTS.values()]
    folders = [Path(folder) for folder in os.environ["PATH"].split(os.pathsep) if folder]
    return [str(f) for f in folders if not any((f / agent).exists() for agent in agents)]
