"""Runs the program on a case, and records what can be seen from outside it."""

import json
import os
import select
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.faults.guarantees.folder import SCRIPTS, write
from tests.faults.guarantees.inventory import Inventory, differences, take_inventory
from tests.faults.subreaper import PATIENCE, is_alive, nothing_runs, own_processes, require, wait

CHECK = ("sh", str(SCRIPTS / "check.sh"))
_AGENT = ("sh", str(SCRIPTS / "agent.sh"))
_MODES = {"plain": (), "gate": ("--review",), "lanes": ("--parallel", "2")}


def from_source(folder):
    """The command line of the program whose package is in that folder."""
    return ("env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "ralph_tui")


@dataclass
class Turn:
    """What differs between its two inventories is the agent's doing. Nothing else is."""

    iteration: int
    work_tree: Path
    before: Inventory
    after: Inventory | None = None

    @property
    def changed(self):
        return differences(self.before.files, self.after.files)


@dataclass
class Abort:
    """What `abort` said, and what was true when it returned."""

    exit_code: int
    output: str
    waiter_survived: bool
    state: str


@dataclass
class Run:
    before: Inventory
    after: Inventory | None = None
    turns: list[Turn] = field(default_factory=list)
    abort: Abort | None = None
    was_killed: bool = False
    exit_code: int | None = None
    output: str = ""
    report: dict | None = None  # None if the program refused to start
    html: str = ""
    prompts: dict[str, str] = field(default_factory=dict)

    @property
    def outcome(self):
        if self.was_killed:
            return "killed"
        return self.report["outcome"] if self.report else "refused"


class Runner:
    def __init__(self, program, folder, scenario, user):
        self.program, self.folder, self.scenario, self.user = program, folder, scenario, user
        self.runs = []

    def command(self, *words):
        return self.folder.run(*self.program, *words)

    def first_run(self):
        scenario, turns = self.scenario, self.folder.path / "turns"
        for task, scripts in zip(scenario.tasks, scenario.turns, strict=True):
            write(turns, {f"{task}.{n}": script for n, script in enumerate(scripts, 1)})
            gives_up = scenario.ending in ("stuck", "skip") and "tick" not in scripts[-1].split()
            write(turns, {f"{task}.afterwards": "give_up" if gives_up else self._finishing_turn()})
        scripted = sum(map(len, scenario.turns))
        options = ["-n", str(scripted if scenario.ending == "limit" else scripted + 4)]
        if scenario.ending == "skip":
            options += ["--on-stuck", "skip"]
        is_interrupted = scenario.ending in ("abort", "kill")
        self._run(options, {"INTERRUPT_AT": scenario.interrupt_at} if is_interrupted else {})

    def second_run(self):
        """The agent now only finishes the tasks."""
        turns = self.folder.path / "turns"
        for path in turns.iterdir():
            path.unlink()
        write(turns, {f"{task}.afterwards": self._finishing_turn() for task in self.scenario.tasks})
        self._run(["-n", "4"], {})

    def logged(self, kind):
        """The agent's log entries of that kind, each with its iteration."""
        log = self.folder.path / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [(int(n), value) for n, what, value in map(str.split, lines) if what == kind]

    def _finishing_turn(self):
        return "repair write tick commit_some" if self.scenario.repairs else "write tick"

    def _run(self, options, env):
        folder = self.folder
        run = Run(take_inventory(folder, folder.repo))
        self.runs.append(run)
        (folder.path / "prompts").mkdir()
        (folder.path / "interrupted").unlink(missing_ok=True)
        output = folder.path / f"output-{len(self.runs)}"
        argv = [*self.program, "run", "--agent-command", shlex.join(_AGENT)]
        argv += ["--check", shlex.join(CHECK), *_MODES[self.scenario.mode]]
        with (
            self._pipe("requests") as requests,
            self._pipe("replies") as replies,
            output.open("w") as file,
        ):
            process = subprocess.Popen(
                [*argv, *self.scenario.options, *options],
                cwd=folder.repo,
                env=folder.env | env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
            deadline = time.monotonic() + PATIENCE
            while process.poll() is None:
                require(time.monotonic() < deadline, "the run never ended")
                if select.select([requests], [], [], 0.02)[0]:
                    self._handle(requests.readline().decode().strip(), run, process)
                    replies.write(b"\n")
            wait(nothing_runs, "a process was left")
        run.exit_code, run.output = process.returncode, output.read_text()
        require(all(turn.after for turn in run.turns), "an agent was stopped for no reason")
        run.after = take_inventory(folder, folder.repo)
        self._read_reports(run)

    def _pipe(self, name):
        path = self.folder.path / name
        path.unlink(missing_ok=True)
        os.mkfifo(path)
        return path.open("r+b", buffering=0)

    def _handle(self, request, run, process):
        match request.split(" ", 2):
            case ["begin", iteration, work_tree]:
                before = take_inventory(self.folder, work_tree)
                run.turns.append(Turn(int(iteration), Path(work_tree), before))
            case ["end"]:
                run.turns[-1].after = take_inventory(self.folder, run.turns[-1].work_tree)
            case ["user-commits" | "user-commits-and-stays"]:
                self.user.commit_on_base(stays=request.endswith("stays"))
            case ["interrupt", waiter]:
                (self.folder.path / "interrupted").touch()
                if self.scenario.ending == "abort":
                    run.abort = self._abort(int(waiter))
                else:
                    process.kill()
                    process.wait()
                    run.was_killed = True

    def _abort(self, waiter):
        (waiting,) = [process for process in own_processes() if process.pid == waiter]
        done = self.command("abort")
        survived = is_alive(waiting)
        state = json.loads(self.command("status", "--json").stdout)["state"]
        return Abort(done.returncode, done.stdout + done.stderr, survived, state)

    def _read_reports(self, run):
        prompts = (self.folder.path / "prompts").rename(
            self.folder.path / f"prompts-{len(self.runs)}"
        )
        run.prompts = {path.name: path.read_text(errors="replace") for path in prompts.iterdir()}
        report = json.loads(self.command("report", "--json").stdout or "null")
        if report and report["run"] == len(self.runs):
            run.report = report
            if any(work.is_private for work in self.user.work):
                run.html = self.command("report", "--html").stdout
                require("<html" in run.html, "report --html printed no page")
