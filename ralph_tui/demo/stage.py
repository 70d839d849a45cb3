"""Sets up the demo: a small project in a new repo, and a `claude` that is a script."""

import math
import os
import shlex
import shutil
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from ralph_tui.demo import DEMO_MODEL, agent
from ralph_tui.errors import RalphError
from ralph_tui.git.init import create_isolated_repo
from ralph_tui.git.repo import GitError

_PROGRAM = "claude"
_CHECKS = {
    "vend-test": ["-BES", "-m", "unittest"],
    "vend-smoke": ["-BES", "-c", "from vend.machine import Machine; print('Started', Machine())"],
}
_GIT_SETTINGS = {
    "user.name": "Demo Agent",
    "user.email": "demo@example.invalid",
    "commit.gpgSign": "false",
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "core.autocrlf": "false",
    "core.fsmonitor": "false",
    "maintenance.auto": "false",
}


def prepare_demo(directory: Path, pace: float = 1.0, review: int | None = None) -> dict[str, Any]:
    """Fill an empty directory, and return the flags of the run. `pace` scales the agent's waits.

    From then on, this process's PATH leads to the script and to no other `claude`.
    """
    if not (math.isfinite(pace) and pace >= 0):
        raise RalphError(f"The demo's pace cannot be {pace}.", "Give 0 or more; 1 is normal.")
    if not shutil.which("git"):
        raise RalphError("The demo needs git, which is not on PATH.", "Install git.")
    root = directory.resolve()
    try:
        root.mkdir(parents=True, exist_ok=True)
        if any(root.iterdir()):
            raise RalphError(f"{root} is not empty.", "The demo needs a directory of its own.")
        _write_project(root, gated=review is not None)
        _make_repo(root)
        os.environ["PATH"] = _private_path(root, pace)
    except OSError as error:
        raise RalphError(
            f"Cannot set up the demo in {root}: {error.strerror}.",
            "Set TMPDIR to a directory that you can write to.",
        ) from error
    flags: dict[str, Any] = {"agent": _PROGRAM, "model": DEMO_MODEL, "max_iterations": 20}
    if review is not None:
        flags |= {"review": review, "check": ("vend-test",), "smoke": ("vend-smoke",)}
    return flags


def _write_project(root: Path, *, gated: bool) -> None:
    story = agent.read_story()
    plan = ["# Vending machine"]
    included = [task for task in story["tasks"] if "review" in task or not gated]
    for phase, tasks in groupby(included, key=lambda task: task["phase"]):
        plan += ["", f"## {phase}", "", *(f"- [ ] {task['title']}" for task in tasks)]
    for name, text in {**story["files"], agent.PLAN: "\n".join(plan) + "\n"}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def _make_repo(root: Path) -> None:
    try:
        create_isolated_repo(root, "demo", _GIT_SETTINGS, "Plan the vending machine")
    except GitError as error:
        raise RalphError(
            f"Cannot make the demo's repo: {error.cause}",
            "Check that `git init` and `git commit` work in a temporary directory.",
        ) from error


def _private_path(root: Path, pace: float) -> str:
    """Writes the scripted `claude` and the checks, and returns a PATH that leads to them."""
    private = root / ".git" / "demo-bin"
    private.mkdir()
    script = private / _PROGRAM
    for name, words in {_PROGRAM: ["-IS", agent.__file__, str(root), str(pace)], **_CHECKS}.items():
        command = shlex.join([sys.executable, *words])
        (private / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
        (private / name).chmod(0o700)
    if os.pathsep in str(private) or not os.access(script, os.X_OK):
        raise RalphError(
            f"Programs cannot be run from {root}.", "Set TMPDIR to a directory that allows them."
        )
    folders = dict.fromkeys(Path(folder).absolute() for folder in os.get_exec_path())
    others = (_without_agent(folder, private / str(index)) for index, folder in enumerate(folders))
    return os.pathsep.join(map(str, (private, *others)))


def _without_agent(folder: Path, stand_in: Path) -> Path:
    """A folder of PATH, or if it holds the real agent, a stand-in with its other programs.

    Being first on PATH is not enough: were the script deleted, the real agent would be next.
    """
    if not os.path.lexists(folder / _PROGRAM):
        return folder
    stand_in.mkdir()
    for program in folder.iterdir():
        if program.name.lower() != _PROGRAM:
            (stand_in / program.name).symlink_to(program)
    return stand_in
