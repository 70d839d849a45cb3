"""What the loop needs of a tracker, and how a tracker's program is run."""

import os
import shlex
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import msgspec

from ralph_tui.files import decode_text, end_of
from ralph_tui.git.repo import own_environment
from ralph_tui.plans.model import MAX_BYTES, Plan, PlanError, Task, too_large
from ralph_tui.text import one_line

TIMEOUT_VARIABLE = "RALPH_TRACKER_TIMEOUT"
_TIMEOUT_SECONDS = 60
_Shape = TypeVar("_Shape")


class TrackerError(PlanError):
    """A tracker could not be read, or a task could not be closed."""


class Tracker(ABC):
    """A list of tasks that is kept outside the repo's files."""

    name: str  # as it is shown
    install_hint = ""
    failure_hint = ""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.give_up: Callable[[], bool] = lambda: False  # ends a program that is running

    @abstractmethod
    def read(self, known: Sequence[Task] = ()) -> Plan:
        """The whole list, or TrackerError. Those of `known` that have closed are in it, as done."""

    @abstractmethod
    def close_command(self, task: Task) -> list[str] | None:
        """What closes the task, if that is known."""

    def may_be_its(self, task: Task) -> bool:
        """For a task of an earlier run, which may have had another plan."""
        return True

    def close(self, task: Task) -> None:
        command = self.close_command(task)
        if command is None:
            raise TrackerError("No command closes a task.", "Give one with --close-command.")
        self._output(command)

    def _environment(self) -> dict[str, str]:
        return {**own_environment(), "PWD": str(self.directory)}

    def _output(self, argv: Sequence[str], label: str = "") -> str:
        """What a program prints, if it succeeds in time."""
        from ralph_tui.process.keeper_client import Job, Keeper  # Too slow for a run without one.

        label = label or f"`{shlex.join(argv[:2])}`"
        if os.sep not in argv[0] and not shutil.which(argv[0]):
            raise TrackerError(
                f"{self.name} needs {argv[0]}, which is not on PATH.", self.install_hint
            )
        seconds = float(os.environ.get(TIMEOUT_VARIABLE) or _TIMEOUT_SECONDS)
        with tempfile.TemporaryDirectory() as folder, closing(Keeper()) as keeper:
            out, err = Path(folder, "out"), Path(folder, "err")
            keeper.start(Job(tuple(argv), self.directory, self._environment(), out, err))
            exit_code = keeper.wait_at_most(seconds, self.give_up)
            if exit_code is None:
                raise TrackerError(f"{label} gave no answer in {seconds:g} seconds.")
            if exit_code:
                said = one_line(end_of(err, 300) or end_of(out, 300)) or f"exit code {exit_code}"
                raise TrackerError(f"{label} failed: {said}", self.failure_hint)
            if out.stat().st_size > MAX_BYTES:
                raise too_large(Path(self.name))
            return decode_text(out.read_bytes())

    def _json(self, shape: type[_Shape], argv: Sequence[str]) -> _Shape:
        try:
            return msgspec.json.decode(self._output(argv), type=shape)
        except msgspec.DecodeError as error:
            cause = f"Cannot read the answer of `{shlex.join(argv[:2])}`: {error}."
            raise TrackerError(cause, self.failure_hint) from None
