"""Opens a copy of a file in the user's editor, so that what the agent writes meanwhile is kept."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from ralph_tui.errors import RalphError
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Task
from ralph_tui.process.foreground import run_in_foreground
from ralph_tui.ui.state import View

# Editors by how they take a line: "+12 FILE", "FILE:12" or "--goto FILE:12".
_PLUS_LINE = {"vi", "vim", "nvim", "nano", "pico", "emacs", "emacsclient", "micro", "kak", "joe"}
_COLON_LINE = {"hx", "helix", "subl", "zed"}
_GOTO_LINE = {"code", "code-insiders", "codium", "cursor"}
# Without --wait these return at once, before anything is saved.
_NEEDS_WAIT = {*_GOTO_LINE, "subl", "zed"}


class EditTarget(NamedTuple):
    """A file to edit, and the line to open it at."""

    name: str  # relative to the root, if it is inside it
    line: int | None = None


def plan_target(view: View, task: Task | None) -> EditTarget | None:
    """The plan at this task. In a folder of issues, it is the task's own file."""
    if view.plan and FORMATS[view.plan.kind].is_tracker:
        return None
    is_folder = view.plan is not None and view.plan.kind == "issues"
    if view.plan_name and not is_folder:
        return EditTarget(view.plan_name, task.line if task else None)
    if task and task.file:
        return EditTarget(os.path.join(view.plan_name, task.file), task.line)
    return None


def prompt_target(view: View) -> EditTarget | None:
    """The prompt's file, if there is one and it is not the plan itself."""
    name = view.active_run.settings.prompt_file
    if view.ready and view.setup:
        name = view.setup.relative(view.setup.prompt_file)
    if name and name != view.plan_name:
        return EditTarget(name)
    return None


def editor_command() -> list[str]:
    named = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        command = shlex.split(named)
    except ValueError:
        command = [named]
    if not shutil.which(command[0]):
        raise RalphError(f"The editor {command[0]} is not on PATH.", "Set $VISUAL or $EDITOR.")
    return command


def edit_copy(command: list[str], root: Path, target: EditTarget) -> tuple[bytes, bytes]:
    """Blocks until the editor ends. Returns the copy as it was opened, and as it was saved."""
    try:
        opened = (root / target.name).read_bytes()
        with tempfile.TemporaryDirectory(prefix="ralph-tui-") as folder:
            copy = Path(folder, Path(target.name).name)
            copy.write_bytes(opened)
            run_in_foreground(_arguments(command, copy, target.line), root)
            return opened, copy.read_bytes()
    except OSError as error:
        raise RalphError(f"{target.name} could not be edited: {error.strerror}.") from None


def _arguments(command: list[str], path: Path, line: int | None) -> list[str]:
    program = Path(command[0]).name
    if program in _NEEDS_WAIT and not {"-w", "--wait"} & set(command):
        command = [*command, "--wait"]
    if line and program in _PLUS_LINE:
        return [*command, f"+{line}", str(path)]
    if line and program in _COLON_LINE:
        return [*command, f"{path}:{line}"]
    if line and program in _GOTO_LINE:
        return [*command, "--goto", f"{path}:{line}"]
    return [*command, str(path)]
