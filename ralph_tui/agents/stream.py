"""Turns one agent process's output into entries. Pure: the caller brings bytes and the time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from ralph_tui.agents.entries import Entry, Failure, Final, LimitWarning, Output, Retry, Tool, Usage
from ralph_tui.agents.failures import classify, error_line, exit_message
from ralph_tui.agents.lines import ENTRY_SIZE, LineBuffer, batches, decode
from ralph_tui.agents.prices import Tokens
from ralph_tui.agents.subagents import HeldSubagent, SubagentGrouper
from ralph_tui.text import plain


class Stream(ABC):
    """Parses one agent process's stdout and stderr, fed in chunks that may be cut anywhere.

    `final` and `failure` are certain only after `close`.
    """

    line_limit = ENTRY_SIZE

    def __init__(self, prompt: str = "", root: Path | None = None) -> None:
        self.final = ""
        self.failure: Failure | None = None
        self.retry: Retry | None = None
        self.has_result = False  # The last thing that the agent printed is its final result.
        self.session_id = ""  # of a conversation that the agent can resume
        self.model_replied = False
        self.limit_warning: LimitWarning | None = None
        self.limit_use: LimitWarning | None = None  # the latest figure, however low
        self.model = ""  # of the main agent, if it says
        self.todo = ""  # how far the main agent's to-do list has got
        self._subagents = SubagentGrouper()
        self._result_stands = False
        self._prompt = prompt
        self._root = str(root or "")
        self._now = 0.0
        self._entries: list[Entry] = []
        self._stdout = LineBuffer(self.line_limit)
        self._stderr = LineBuffer()
        self._stderr_tail = ""
        self._begin()

    @property
    def open_calls(self) -> tuple[Tool, ...]:
        """The tool calls that have started and not ended."""
        return ()

    @property
    def held_subagents(self) -> tuple[HeldSubagent, ...]:
        return self._subagents.held

    @property
    def partial(self) -> str:
        """Text whose line has not ended."""
        return ""

    @property
    def usage(self) -> Usage:
        return Usage()

    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        """The tokens whose cost the agent has not reported, by model; "" if it names none."""
        return {}

    @property
    def was_cut_off(self) -> bool:
        """Whether the model has replied since the last result, so that tokens went unreported."""
        return False

    @property
    def omits_usage(self) -> bool:
        """Whether the output leaves out tokens that the agent's session files have."""
        return False

    def includes(self, earlier: Usage) -> bool:
        """Whether `usage` counts what the conversation had used before this process resumed it."""
        return False

    def feed(self, data: bytes, now: float) -> list[Entry]:
        self._now = now
        if not self._result_stands and (lines := self._stdout.feed(data)):
            self._read(lines)
        return self._take()

    def feed_stderr(self, data: bytes, now: float) -> list[Entry]:
        self._now = now
        if lines := self._stderr.feed(data):
            self._read_stderr(decode(lines))
        return self._take()

    def keep_result(self) -> None:
        """The agent is being stopped after its result: ignore further events and the exit code."""
        self._result_stands = True
        self._entries.append(Output("The agent did not exit after its result, and was stopped."))

    def close(self, exit_code: int, now: float) -> list[Entry]:
        """Ends the stream, and returns the last entries. `exit_code` is negative for a signal."""
        self._now = now
        if self._result_stands:
            exit_code = 0
        if lines := self._stdout.flush():
            self._read(lines)
        if lines := self._stderr.flush():
            self._read_stderr(decode(lines))
        self._finish(exit_code)
        if exit_code and not self.failure:
            self.failure = self._failure_from_exit(exit_code)
        self.retry = None
        if self.usage != Usage():
            self._entries.append(self.usage)
        if self.final:
            self._entries.append(Final(self.final))
        if self.failure:
            self._entries.append(self.failure)
        return self._take()

    @abstractmethod
    def _begin(self) -> None:
        """Sets up a subclass's own state."""

    @abstractmethod
    def _read(self, lines: list[bytes]) -> None:
        """Turns whole lines of stdout into entries."""

    @abstractmethod
    def _finish(self, exit_code: int) -> None:
        """Emits what is held back, and sets `final`, and `failure` if the output tells of one."""

    def _read_stderr(self, text: str) -> None:
        self._stderr_tail = f"{self._stderr_tail}{text}\n"[-ENTRY_SIZE:]
        self._entries += (Output(batch, "stderr") for batch in batches(text))

    def _error_message(self) -> str:
        """What the agent last said of an error; empty if nothing."""
        return error_line(plain(self._stderr_tail))

    def _failure_from_exit(self, exit_code: int) -> Failure:
        """Why an agent failed that did not say so in its stream."""
        if self.retry and self.retry.kind != "other":
            return Failure(self.retry.kind, self.retry.reason)
        # What a killed agent last printed is not why it ended.
        if exit_code < 0 or exit_code in (130, 137, 143):
            return Failure("other", exit_message(exit_code))
        return self._diagnose(self._error_message() or exit_message(exit_code))

    def _diagnose(self, message: str) -> Failure:
        """The failure that the agent's last error message describes."""
        return classify(message, self._now)

    def _take(self) -> list[Entry]:
        entries, self._entries = self._entries, []
        return self._subagents.group(entries)
