"""Sends KILL to the engine, the dashboard or the agent, then holds the program to its promises."""

import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from tests.faults.case import SCRIPTS, TASKS, Case
from tests.faults.subreaper import nothing_runs, own_processes, require, wait
from tests.support.stage import RALPH
from tests.support.terminal import Terminal

_RUN = ("run", "--agent-command", shlex.join(["sh", str(SCRIPTS / "agent.sh")]))
_SAFE = {"kept.txt": "committed\n", "secret.env": "ignored\n"}
_LOOSE = {"edited.txt": "edited\n", "untracked.txt": "untracked\n", "staged.txt": "staged\n"}
_SNAPSHOT = {"write-tree": 4, "update-ref": 4}
_LANDING = {"branch": 4, "update-ref": 8, "merge": 2}


@dataclass(frozen=True)
class Scene:
    weight: int
    options: tuple[str, ...]
    events: int  # about how many it journals
    commands: dict[str, int]  # git commands worth aiming at, and about how often each runs


_LANES = {**_SNAPSHOT, **_LANDING, "merge": 3, "worktree": 8, "commit": 1, "*": 150}
_UNDO = {"update-ref": 3, "update-index": 4, "cat-file": 4, "commit-tree": 2, "*": 30}
SCENES = {
    "plain": Scene(5, ("--check", "test -e PRD.md"), 11, {**_SNAPSHOT, "*": 30}),
    "gate": Scene(4, ("--review",), 25, {**_SNAPSHOT, **_LANDING, "checkout": 4, "*": 100}),
    "lanes": Scene(2, ("--parallel", "2"), 20, _LANES),
    "conflict": Scene(2, ("--parallel", "2"), 22, _LANES),
    "undo": Scene(3, (), 1, _UNDO),
    "redo": Scene(2, (), 1, _UNDO),
}


@dataclass(frozen=True)
class Kill:
    scene: str
    victim: str
    aim: str  # "time", "event", or a pattern for the moments in scripts/moment.sh
    nth: int  # for "time", milliseconds after the lock is taken

    @property
    def group(self):
        return f"{self.scene}, {self.victim}"


def choose(random):
    name = random.choices(list(SCENES), [scene.weight for scene in SCENES.values()])[0]
    scene, is_run = SCENES[name], name not in ("undo", "redo")
    victim = random.choices(["engine", "agent", "dashboard"], [7, 2, 1])[0] if is_run else "engine"
    way = random.random()
    if victim == "agent":
        return Kill(name, victim, "agent *", random.randint(1, 13))
    if way < 0.15:
        return Kill(name, victim, "time", random.randint(0, 1000 if is_run else 300))
    if is_run and way < 0.3:
        return Kill(name, victim, "event", random.randint(1, scene.events))
    if is_run and way < 0.45:
        return Kill(name, victim, "agent *", random.randint(1, 13))
    command = random.choice([*scene.commands, "*"])
    when = random.choice(["before", "after"])
    return Kill(name, victim, f"{when} {command}", random.randint(1, scene.commands[command]))


def make_templates(folder):
    """The repo as each scene finds it."""
    for name in SCENES:
        case = Case(folder / name)
        case.create()
        case.write(_users_files(name))
        if name != "gate":
            case.git("add", "staged.txt")
        if name in ("undo", "redo"):
            require(case.finish(case.start(*_RUN)) == 0, case.read("output"))
        if name == "redo":
            require(case.finish(case.start("undo")) == 0, case.read("output"))


def play(kill, case, templates):
    if kill.scene == "conflict":
        case.env["CONFLICT"] = "1"
    # A run that ends before its moment proves nothing, so it is tried again with an earlier one.
    while True:
        case.copy(templates / kill.scene)
        if _strike(kill, case):
            break
        require(kill.nth > 1 or kill.aim != "before *", "the kill never landed")
        kill = replace(kill, nth=kill.nth // 2) if kill.nth > 1 else _first_chance(kill)
    _check(kill, case)
    if kill.scene in ("undo", "redo"):
        _finish_reversal(kill.scene, case, Case(templates / kill.scene))
    code = case.finish(case.start(*_RUN, *SCENES[kill.scene].options))
    require(code == 0 and case.latest().end.outcome == "complete", f"the next run exited {code}")
    _check(kill, case)
    for task in TASKS:
        require(case.read(f"repo/{task}.txt") == f"{task}\n", f"the work of {task} is missing")
    require("[ ]" not in case.read("repo/PRD.md"), "a task is still open")
    require(case.git("branch", "--show-current") == "main\n", "it did not return to main")
    if kill.scene == "conflict":
        require("<<<<" not in case.read("repo/shared.txt"), "conflict markers were merged")


def _first_chance(kill):
    return replace(kill, aim="agent *" if kill.victim == "agent" else "before *", nth=1)


def _users_files(scene):
    """The gate refuses to start beside uncommitted work."""
    return _SAFE if scene == "gate" else _SAFE | _LOOSE


def _strike(kill, case):
    """False if the command ended first."""
    env = {"FAULT_AIM": kill.aim, "FAULT_NTH": str(kill.nth)}
    if kill.aim.startswith(("before", "after")):
        env["PATH"] = f"{SCRIPTS}:{case.env['PATH']}"
    is_run = kill.scene not in ("undo", "redo")
    words = (*_RUN, *SCENES[kill.scene].options) if is_run else (kill.scene,)
    is_time = _trigger(kill, case)
    if kill.victim == "dashboard":
        with Terminal([*RALPH, *words], cwd=case.repo, env=case.env | env) as terminal:

            def is_over():
                while terminal.read(0):
                    pass
                return terminal.process.poll() is not None or _has_ended(case)

            landed = _kill_when(is_time, is_over, kill, case, terminal.process)
    else:
        process = case.start(*words, env=env)
        landed = _kill_when(is_time, lambda: process.poll() is not None, kill, case, process)
        code = case.finish(process)
        landed = landed and (kill.victim == "agent" or code < 0)
    wait(nothing_runs, "a process was left", 0.02)
    return landed


def _has_ended(case):
    return '"run-ended"' in case.read("repo/.git/ralph-tui/runs/0001/journal.jsonl")


def _trigger(kill, case):
    if kill.aim == "event":
        return lambda: case.journal_lines() >= kill.nth
    if kill.aim != "time":
        return lambda: case.read("reached").endswith("\n")
    lock, began = case.store.path / "engine.lock", []
    lock.unlink(missing_ok=True)  # the template's

    def is_time():
        if not began and lock.exists():
            began.append(time.monotonic())
        return began and time.monotonic() >= began[0] + kill.nth / 1000

    return is_time


def _kill_when(is_time, is_over, kill, case, process):
    wait(lambda: is_over() or is_time(), "the run hung")
    if is_over():
        (case.folder / "struck").touch()
        return False
    if kill.victim == "agent":
        pid = int(case.read("reached").split()[0])
        next(one for one in own_processes() if one.pid == pid).kill()
    else:
        with suppress(ProcessLookupError):
            process.kill()
    (case.folder / "struck").touch()
    return True


def _finish_reversal(command, case, template):
    """One that was cut short is run again, and must end where an unbroken one would."""
    if case.journal_lines() == template.journal_lines():
        code = case.finish(case.start(command))
        require(code == 0, f"{command} could not be run again")
    _require_reversed(command, case)
    if command == "undo":
        require(case.finish(case.start("redo")) == 0, "the undo could not be redone")
        _require_reversed("redo", case)


def _require_reversed(command, case):
    undone = command == "undo"
    require((case.repo / "B.txt").exists() != undone, f"{command} left B.txt as it was")
    require(("[ ] B" in case.read("repo/PRD.md")) == undone, f"{command} left the plan as it was")
    loose = case.git("status", "--porcelain", "--", "B.txt", "PRD.md")
    require(not loose, f"{command} left uncommitted changes: {loose}")


def _check(kill, case):
    require(nothing_runs(), "a process was left")
    case.git("fsck", "--full", "--strict", "--no-dangling")
    for name, text in _users_files(kill.scene).items():
        require(case.read(f"repo/{name}") == text, f"the user's {name} was lost")
    if kill.scene != "gate":
        staged = case.git("diff", "--cached", "--name-only").split()
        require("staged.txt" in staged, "what the user had staged no longer is")
    case.check_record()
    case.check_locks()
