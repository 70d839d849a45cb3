"""Sets the stage for the demo: a small project in a new repo, and a `claude` that is a script."""

import math
import os
import shlex
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from ralph_tui.demo import DEMO_MODEL, agent
from ralph_tui.errors import RalphError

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
    flags = {"agent": _PROGRAM, "model": DEMO_MODEL, "max_iterations": 20}
    gate = {"review": review, "check": ("vend-test",), "smoke": ("vend-smoke",)}
    return flags if review is None else flags | gate


def _write_project(root: Path, *, gated: bool) -> None:
    story = agent.read_story()
    plan = ["# Vending machine"]
    told = [task for task in story["tasks"] if "review" in task or not gated]
    for phase, tasks in groupby(told, key=lambda task: task["phase"]):
        plan += ["", f"## {phase}", "", *(f"- [ ] {task['title']}" for task in tasks)]
    for name, text in {**story["files"], agent.PLAN: "\n".join(plan) + "\n"}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def _make_repo(root: Path) -> None:
    _git(root, "init", "--quiet", "--template=")
    _git(root, "symbolic-ref", "HEAD", "refs/heads/demo")
    for key, value in _GIT_SETTINGS.items():
        _git(root, "config", key, value)
    _git(root, "add", "--all")
    _git(root, "commit", "--quiet", "--message", "Plan the vending machine")


def _git(root: Path, *words: str) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(["git", *words], cwd=root, env=env, capture_output=True, check=False)
    if done.returncode:
        raise RalphError(
            f"Cannot make the demo's repo: {done.stderr.decode(errors='replace').strip()}",
            "Check that `git init` and `git commit` work in a temporary directory.",
        )


def _private_path(root: Path, pace: float) -> str:
    private = root / ".git" / "demo-bin"
    private.mkdir()
    script = private / _PROGRAM
    for name, words in {_PROGRAM: ["-IS", agent.__file__, str(root), str(pace)], **_CHECKS}.items():
        command = shlex.join([sys.executable, *words])
        (private / name).write_bytes(os.fsencode(f"#!/bin/sh\nexec {command}\n"))
        (private / name).chmod(0o700)
    if os.pathsep in str(private) or not os.access(script, os.X_OK):
        raise RalphError(
            f"Programs cannot be run from {root}.", "Set TMPDIR to a directory that allows them."
        )
    places = dict.fromkeys(Path(place).absolute() for place in os.get_exec_path())
    others = (_without_agent(place, private / str(index)) for index, place in enumerate(places))
    return os.pathsep.join(map(str, (private, *others)))


def _without_agent(place: Path, stand_in: Path) -> Path:
    """Being first on PATH is not enough: were the script deleted, the real agent would be next."""
    if not os.path.lexists(place / _PROGRAM):
        return place
    stand_in.mkdir()
    for program in place.iterdir():
        if program.name.lower() != _PROGRAM:
            (stand_in / program.name).symlink_to(program)
    return stand_in
