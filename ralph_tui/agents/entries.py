"""What any agent's output becomes. Entries are stored in transcripts: add fields, never rename."""

from typing import Literal

from msgspec import Struct

from ralph_tui.text import plural

ToolStatus = Literal["running", "ok", "failed", "denied", "interrupted"]
ToolKind = Literal["shell", "read", "edit", "search", "web", "agent", "question", "other"]
FailureKind = Literal[
    "auth",
    "billing",
    "limit",
    "budget",
    "overloaded",  # or another error of the provider's server or gateway
    "network",
    "context",
    "turns",
    "timeout",
    "other",
]
CUT_OFF = ("context", "turns", "timeout")  # The agent ran out of context, turns or time.
LOCKED_OUT = ("auth", "billing")  # No further try can succeed until the user acts.
TEMPORARY = ("limit", "overloaded", "network")  # These are waited out within the iteration.
# No task is to blame, and another iteration would fail alike: any waiting has been done by then.
UNAVAILABLE = (*LOCKED_OUT, *TEMPORARY)


class _Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=str.lower, gc=False):
    parent: str = ""  # the id of the tool call whose subagent produced this


class Text(_Entry, frozen=True):
    """What the agent says."""

    text: str


class Thinking(_Entry, frozen=True):
    """The agent's reasoning, where it shows it."""

    text: str


class Counts(Struct, frozen=True, omit_defaults=True):
    """What a test, build or lint command said of its results."""

    passed: int = 0
    failed: int = 0
    errors: int = 0  # of a compiler or a linter, or outside any test
    failing: bool = False  # Some runners tell of a failure and give no count.

    @property
    def problems(self) -> int:
        return self.failed + self.errors

    @property
    def label(self) -> str:
        """As in "2 failed, 38 passed"; empty if nothing was counted."""
        parts = []
        if self.failed:
            parts.append(f"{self.failed:,} failed")
        if self.errors:
            parts.append(plural(self.errors, "error"))
        if self.passed and self.failing and not parts:  # A whole suite could not be run.
            parts.append("failed")
        if self.passed:
            parts.append(f"{self.passed:,} passed")
        return ", ".join(parts)


class Tool(_Entry, frozen=True):
    """A tool call, with its result once it has ended."""

    id: str
    name: str
    summary: str  # one line: the command, path or pattern
    status: ToolStatus
    kind: ToolKind = "other"
    input: str = ""  # readable; empty when the summary says it all
    output: str = ""
    diff: str = ""  # for edits: lines that start with "+", "-" or " "
    started: float = 0  # epoch seconds
    seconds: float | None = None
    counts: Counts | None = None  # of a command that tests, builds or lints
    description: str = ""  # what the agent says that a command is for


class TodoItem(Struct, frozen=True):
    """One line of the agent's own to-do list."""

    text: str
    status: Literal["pending", "in_progress", "completed"]


class Todos(_Entry, frozen=True):
    """The agent's own to-do list, whole, each time that it changes."""

    items: tuple[TodoItem, ...]
    is_update: bool = False  # of a list that was given before

    @property
    def progress(self) -> str:
        """As in "2/5 Write the tests", with the item that is under way or next."""
        done = sum(item.status == "completed" for item in self.items)
        left = sorted(
            (it for it in self.items if it.status != "completed"), key=lambda it: it.status
        )
        return f"{done}/{len(self.items)} {left[0].text if left else 'all done'}"


class Retry(_Entry, frozen=True):
    """The agent itself is trying a request again."""

    reason: str
    attempt: int = 0
    of: int = 0
    delay: float = 0
    kind: FailureKind = "other"


class Usage(_Entry, frozen=True):
    """Running totals for one agent process."""

    input: int = 0  # without the cached
    cached: int = 0
    output: int = 0
    cost_usd: float | None = None  # only what the agent reported
    context: int = 0  # tokens in the latest request
    estimated_usd: float | None = None  # for the tokens whose cost it did not report
    unpriced: int = 0  # tokens with neither a reported cost nor an estimate
    incomplete: bool = False  # it used more tokens than are known

    @property
    def tokens(self) -> int:
        return self.input + self.cached + self.output

    @property
    def dollars(self) -> float:
        """Reported and estimated together."""
        return (self.cost_usd or 0) + (self.estimated_usd or 0)

    @property
    def cost_is_lower_bound(self) -> bool:
        return self.incomplete or self.unpriced > 0


class LimitWarning(Struct, frozen=True, omit_defaults=True):
    """How much of a subscription's limit is used, or that further use is being billed."""

    limit: str  # as in "5-hour limit"
    used: float | None = None  # the share of it, from 0 to 1
    resets_at: float | None = None  # epoch seconds
    overage: bool = False


class Final(_Entry, frozen=True):
    """The agent's final message. It repeats the last text, so views need not show it."""

    text: str


class Failure(_Entry, frozen=True):
    """Why the agent as a whole failed."""

    kind: FailureKind
    message: str
    resets_at: float | None = None  # epoch seconds, for a limit


class Output(_Entry, frozen=True):
    """Lines that are no known event, or that come from stderr or a check. May hold colour codes."""

    text: str
    source: Literal["stdout", "stderr", "check"] = "stdout"


class Note(_Entry, frozen=True):
    """What the user told a running agent."""

    text: str


class Notice(_Entry, frozen=True):
    """What the loop did between two agent processes, such as falling back."""

    text: str


Entry = Text | Thinking | Tool | Todos | Retry | Usage | Final | Failure | Output | Note | Notice
