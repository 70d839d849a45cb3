"""The commands that a dashboard or the command line can send to the engine.

A detached run may have been started by an earlier release, so each command that the first one had
keeps its spelling on the wire: a `name`, and at most the fields `number`, `text` and `words`.
"""

from typing import Any, Self

from msgspec import Struct, field

from ralph_tui.journal.events import HoldDecision


class Command(Struct, frozen=True, tag_field="name"):
    """A request to the engine, which answers with one sentence."""


class OfflineCommand(Command, frozen=True):
    """A command that also works when no run is live."""


class Pause(Command, frozen=True, tag="pause"):
    """Pause after this iteration."""


class Resume(Command, frozen=True, tag="resume"):
    """Go on after a pause, or cut a wait short."""


class Step(Command, frozen=True, tag="step"):
    """Run one iteration, then pause."""


class Abort(Command, frozen=True, tag="abort"):
    """Stop the whole run at once, or only one lane."""

    lane: int = field(default=0, name="number")


class Freeze(Command, frozen=True, tag="freeze"):
    """Suspend the agent and everything that it started."""


class Thaw(Command, frozen=True, tag="thaw"):
    """Let frozen processes go on."""


class ChangeLimit(Command, frozen=True, tag="limit"):
    """Raise or lower the iteration limit."""

    by: int = field(name="number")


class Finish(Command, frozen=True, tag="finish"):
    """End the run after this iteration."""


class Watch(Command, frozen=True, tag="watch"):
    """Stay connected, and receive an update whenever something changes."""


class Detach(Command, frozen=True, tag="detach"):
    """Announce that a dashboard is leaving on purpose, so that the run goes on without it."""


class ChangeSettings(Command, frozen=True, tag="set"):
    """Use these values from the next iteration on. They are as a config would have them."""

    values: dict[str, Any]


class ApplyConfig(Command, frozen=True, tag="apply-config"):
    """Use the edits that were made to ralph-tui.toml during the run."""


class Retry(Command, frozen=True, tag="retry"):
    """Put a fresh iteration in the place of the running one, or of the last."""

    note: str = ""
    keep: bool = False  # its changes
    lane: int = 0


class SplitTask(Command, frozen=True, tag="split"):
    """Have the planner split the current task."""


class DecideHeldTask(Command, frozen=True, tag="rule"):
    """Retry, merge or skip a held task. The note goes into the next prompt."""

    decision_and_key: tuple[HoldDecision, str] = field(name="words")
    note: str = field(default="", name="text")


class KillProcess(Command, frozen=True, tag="kill"):
    """End one process that the agent or a check started, and its children."""

    pid: int = field(name="number")


class LeaveNote(OfflineCommand, frozen=True, tag="note"):
    """Put a note into the next prompt."""

    text: str


class TellNow(OfflineCommand, frozen=True, tag="tell"):
    """Interrupt the agent with a note. With none running, the next prompt gets it."""

    text: str
    lane: int = 0  # 0 for all


class TakeOver(OfflineCommand, frozen=True, tag="take-over"):
    """Pause the run, and stop any agent in this work tree: the user is about to work there."""

    directory: str


class HandBack(OfflineCommand, frozen=True, tag="hand-back"):
    """Record what the user has changed since taking over. The run stays paused."""


class AddSign(OfflineCommand, frozen=True, tag="sign"):
    """Append a lasting note to the file that the agent reads in every iteration."""

    text: str


class TaskCommand(OfflineCommand, frozen=True):
    """A command about one open task. The title finds it, and the key tells twins apart."""

    key: str = field(name="text")
    titles: tuple[str, ...] = field(name="words")

    @classmethod
    def on(cls, key: str, title: str) -> Self:
        return cls(key, (title,))


class ChooseTask(TaskCommand, frozen=True, tag="choose"):
    """Work on this task next."""


class ToggleSkip(TaskCommand, frozen=True, tag="skip"):
    """Mark this task as skipped in the plan, or take the mark off."""


class TickTask(TaskCommand, frozen=True, tag="tick"):
    """Mark this task as done in the plan: the user did it."""


class ToggleBreakpoint(TaskCommand, frozen=True, tag="breakpoint"):
    """Pause before this task, or no longer."""


class SaveEdit(OfflineCommand, frozen=True, tag="edited"):
    """Merge the user's edit of a copy into the real file."""

    path: str = field(name="text")
    blobs: tuple[str, str] = field(name="words")  # the copy as it was opened, and as it was saved


class Undo(OfflineCommand, frozen=True, tag="undo"):
    """Take an iteration back. Number 0 is the last one."""

    number: int = 0
    keep: tuple[str, ...] = field(default=(), name="words")  # paths to leave as they are


class Redo(OfflineCommand, frozen=True, tag="redo"):
    """Take back the latest undo."""


AnyCommand = (
    Pause
    | Resume
    | Step
    | Abort
    | Freeze
    | Thaw
    | ChangeLimit
    | Finish
    | Watch
    | Detach
    | ChangeSettings
    | ApplyConfig
    | Retry
    | TellNow
    | TakeOver
    | HandBack
    | SplitTask
    | DecideHeldTask
    | KillProcess
    | LeaveNote
    | AddSign
    | ChooseTask
    | ToggleSkip
    | TickTask
    | ToggleBreakpoint
    | SaveEdit
    | Undo
    | Redo
)
