"""The commands that steer the live run: `note`, `retry`, `set` and `open`."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ralph_tui.config.live import read_changes
from ralph_tui.config.options import OPTIONS, with_paths
from ralph_tui.control import commands
from ralph_tui.control.edits import write_as_the_user
from ralph_tui.control.guard import refuse_inside_run
from ralph_tui.engine.client import request
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.store import Store
from ralph_tui.project.survey import ProjectSurvey, survey
from ralph_tui.text import plain


def leave_note(directory: Path, text: str, *, as_sign: bool, now: bool, lane: int) -> None:
    if now and as_sign:
        raise UsageError("Both --now and --sign are given.", "Keep one.")
    if lane and not now:
        raise UsageError("--lane says which running agent to tell.", "Add --now.")
    if now:
        print(request(_for_the_user(directory, "note --now"), commands.TellNow(text, lane)))
        return
    command = commands.AddSign(text) if as_sign else commands.LeaveNote(text)
    print(request(survey(directory, {}), command))


def retry_iteration(directory: Path, note: str, *, keep: bool, lane: int) -> None:
    print(plain(request(_for_the_user(directory, "retry"), commands.Retry(note, keep, lane))))


def change_setting(directory: Path, key: str, words: Sequence[str], *, save: bool) -> None:
    project = _for_the_user(directory, "set")
    key = key.replace("-", "_")
    is_list = key in OPTIONS and OPTIONS[key].type.is_list
    changes = read_changes({key: tuple(filter(None, words)) if is_list else " ".join(words)})
    changes = with_paths(changes, lambda path: str(directory / os.path.expanduser(path)))
    print(plain(request(project, commands.ChangeSettings(changes))))
    if save and (latest := latest_run(Store(project.require_repo().state_dir))):
        from ralph_tui.config.save import save_settings

        write = partial(write_as_the_user, project.require_repo())
        print(save_settings(project.root / latest.run.start.folder, changes, write))


def open_conversation(directory: Path, number: int) -> None:
    from ralph_tui.project.visit import conversation

    project = _for_the_user(directory, "open")
    visit = conversation(project.require_repo(), number)
    if number and visit.stops not in (0, number):
        raise RalphError(
            f"#{visit.stops} is running in the same work tree.",
            f"Pause the run first, or take that one over: `ralph-tui open {visit.stops}`.",
        )
    if visit.warning:
        print(f"! {visit.warning}", file=sys.stderr)
        if os.isatty(0) and not _confirms():
            return
    stopping = f"Stopping #{visit.stops}. " if visit.stops else ""
    print(f"{stopping}Opening {visit.what}.", flush=True)
    print(plain(visit.carry_out(partial(request, project))))
    if project.has_live_run:
        print("The run is paused. Go on with `ralph-tui resume`.")


def _confirms() -> bool:
    print("Open it all the same? [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")


def _for_the_user(directory: Path, command: str) -> ProjectSurvey:
    project = survey(directory, {})
    refuse_inside_run(project.require_repo(), command)
    return project
