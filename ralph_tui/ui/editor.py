"""Opens a copy of a file in the user's editor, so that what the agent writes meanwhile is kept."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.plans.model import Task
from ralph_tui.ui.view import View

_PLUS_LINE = {"vi", "vim", "nvim", "nano", "pico", "emacs", "emacsclient", "micro", "kak", "joe"}
_COLON_LINE = {"hx", "helix", "subl", "zed"}
_GOTO_LINE = {"code", "code-insiders", "codium", "cursor"}


class Place(Struct, frozen=True):
    name: str  # relative to the root when inside it
    line: int = 0


class Edit(Struct, frozen=True):
    name: str
    opened: bytes
    saved: bytes


def places(view: View, task: Task | None) -> dict[str, Place]:
    """What can be edited, under "plan" and "prompt"."""
    found: dict[str, Place] = {}
    if view.plan_name and not (view.plan and view.plan.kind == "issues"):
        found["plan"] = Place(view.plan_name, task.line if task else 0)
    elif task and task.file:
        found["plan"] = Place(os.path.join(view.plan_name, task.file), task.line)
    prompt = view.run.start.prompt_file
    if view.ready:
        prompt = view.found.setup.relative(view.found.setup.prompt_file) if view.found else ""
    if prompt and prompt != view.plan_name:
        found["prompt"] = Place(prompt)
    return found


def editor_command() -> list[str]:
    named = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        command = shlex.split(named)
    except ValueError:
        command = [named]
    if not shutil.which(command[0]):
        raise RalphError(f"The editor {command[0]} is not on PATH.", "Set $VISUAL or $EDITOR.")
    return command


def arguments(command: list[str], path: Path, line: int) -> list[str]:
    program = Path(command[0]).name
    # Without it these return at once, before anything is saved.
    if program in {*_GOTO_LINE, "subl", "zed"} and not {"-w", "--wait"} & set(command):
        command = [*command, "--wait"]
    if line and program in _PLUS_LINE:
        return [*command, f"+{line}", str(path)]
    if line and program in _COLON_LINE | _GOTO_LINE:
        return [*command, *["--goto"] * (program in _GOTO_LINE), f"{path}:{line}"]
    return [*command, str(path)]


def edit(command: list[str], root: Path, place: Place) -> Edit:
    """Blocks until the editor ends."""
    # The terminal's ctrl+c is the editor's now. A handler, unlike SIG_IGN, is not inherited.
    before = {it: signal.signal(it, lambda *_: None) for it in (signal.SIGINT, signal.SIGQUIT)}
    try:
        opened = (root / place.name).read_bytes()
        with tempfile.TemporaryDirectory(prefix="ralph-tui-") as folder:
            copy = Path(folder, Path(place.name).name)
            copy.write_bytes(opened)
            subprocess.run(arguments(command, copy, place.line), cwd=root, check=False)
            return Edit(place.name, opened, copy.read_bytes())
    except OSError as error:
        raise RalphError(f"{place.name} could not be edited: {error.strerror}.") from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
