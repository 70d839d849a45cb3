"""What the loop needs to know of an agent: how to start it and how to read it."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.meter import SessionReader
from ralph_tui.agents.stream import Stream

if TYPE_CHECKING:
    from ralph_tui.process.keeper_client import Job

Permissions = Literal["edits", "all"]

ALLOWS_ANYTHING = "May do anything that you can, anywhere on this machine, without asking."


class Request(Struct, frozen=True):
    """What the loop asks of one agent process."""

    root: Path
    git_dirs: tuple[Path, ...]  # a linked worktree has two
    prompt: str
    prompt_file: Path
    model: str = ""
    permissions: Permissions = "edits"
    extra: tuple[str, ...] = ()  # the words after `--`
    budget_usd: float = 0  # what is left to spend; 0 for no limit
    confined: bool = False  # it runs in our sandbox
    # The part of the agent's environment that must reach every command that it runs.
    command_env: dict[str, str] = {}
    folder: str = ""  # in which it runs, relative to the root
    session: str = ""  # the conversation to continue; `prompt` is then the next message

    def root_option(self, flag: str) -> tuple[str, ...]:
        """Lets an agent that runs in a sub-folder edit the rest of the repo too."""
        return (f"{flag}={self.root}",) if self.folder else ()

    @property
    def model_option(self) -> tuple[str, ...]:
        return ("--model", self.model) if self.model else ()

    def session_option(self, flag: str) -> tuple[str, ...]:
        return (flag, self.session) if self.session else ()


class Launch(Struct, frozen=True):
    """How to start an agent process."""

    argv: tuple[str, ...]
    env: dict[str, str] = {}  # added to the inherited environment
    unset: tuple[str, ...] = ()
    prompt_on_stdin: bool = True
    # Whether stdout is a file opened with O_APPEND, or a pipe. Gemini and OpenCode need a file: on
    # exit they drop what a pipe has no room for. A script needs a pipe: `>/dev/stdout` truncates.
    direct: bool = True
    # A program of ours that starts `argv` and talks to it. It goes before a sandbox's words too.
    client: tuple[str, ...] = ()

    def under_client(self, job: "Job") -> "Job":
        """The job as the keeper is to run it. Any sandbox has been applied."""
        return replace(job, argv=(*self.client, *job.argv))


class Needs(Struct, frozen=True):
    """What an agent needs in a sandbox. Paths start at the home folder."""

    variables: tuple[str, ...] = ()  # `*` matches
    folders: tuple[str, ...] = ()  # its own; they start empty but for what is named below
    state: tuple[str, ...] = ()  # writable; one that ends in / is made if missing
    settings: tuple[str, ...] = ()  # read-only
    copied: tuple[str, ...] = ()  # settings that it writes to, so it gets a copy
    conversations: str = ""  # a folder that each iteration gets for itself, kept with the run
    in_project: tuple[str, ...] = ()  # its settings in the root of a work tree
    insists_on: dict[str, str] = {}  # files there that it always creates, and a text for each


def within(folder: str, names: str) -> tuple[str, ...]:
    """The paths in a folder of each name in a space-separated list."""
    return tuple(f"{folder}/{name}" for name in names.split())


class Agent(ABC):
    """A coding agent's program. Each supported agent is one subclass, listed in `table.py`."""

    name: str
    program: str
    reports_cost = False
    reports_tokens = False
    reports_open_calls = True  # False if it tells of a tool call only when that has ended
    usual_model = ""  # prices the tokens for which no model is named
    notes_file = "AGENTS.md"
    login_hint: str
    container_login_hint = ""  # where the usual login may not reach a container
    install_hint: str
    edits_allow: str  # what the level "edits" means for this agent
    stream_type: type[Stream]

    @property
    def needs(self) -> Needs:
        return Needs()

    def allows(self, permissions: Permissions) -> str:
        """What the agent may do at this permission level, as a sentence for the user."""
        if permissions == "edits":
            return self.edits_allow
        return ALLOWS_ANYTHING

    def check(self, permissions: Permissions) -> None:
        """Raises RalphError if a launch is known to fail."""
        return

    @abstractmethod
    def launch(self, request: Request) -> Launch: ...

    def interactive(self, session: str, kept: Path | None) -> Launch | None:
        """How to open a conversation in the agent's own interface, if it has one.

        `kept` is where a sandbox put the folder that `Needs.conversations` names.
        """
        return None

    def session_reader(self, since: float, kept: Path | None = None) -> SessionReader | None:
        """For an agent whose own files tell of more usage than its output does."""
        return None

    def stream(self, prompt: str, root: Path | None = None) -> Stream:
        """A reader for one process. Paths under `root` are shown relative to it."""
        return self.stream_type(prompt, root)
