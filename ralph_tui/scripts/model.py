"""What is known about a user's own loop, from its script or from another runner's config."""

import re
from collections.abc import Iterable

from msgspec import Struct

_CONFINING = re.compile(
    r"\b(docker (sandbox )?run|podman run|sbx run|bwrap|firejail|sandbox-exec)\b"
)


class Unreadable(Exception):
    """Its text goes on from the file's name, as in "is not a text file"."""


class TooComplex(Unreadable):
    def __init__(self) -> None:
        super().__init__("is too complex to follow")


class NotFollowed(Struct, frozen=True):
    """One thing that the user's own loop does and a run would not, or that is only a guess."""

    what: str  # plan, prompt, agent, model, sentinel or another short word
    why: str


class Included(Struct, frozen=True):
    """A file's text in a prompt."""

    path: str  # relative to the repo's root; it may be a glob
    first_lines: int = 0
    last_lines: int = 0
    fallback: str = ""  # the text if there is no such file
    is_trimmed: bool = False  # of its last line breaks, as by `$(…)`
    edited_with: str = ""  # a command that the script passes it through


class IterationNumber(Struct, frozen=True):
    """The loop's counter in a prompt."""


class IterationLimit(Struct, frozen=True):
    """The loop's bound in a prompt."""


PromptPart = str | Included | IterationNumber | IterationLimit


class OwnLoop(Struct, frozen=True, kw_only=True):
    script: str  # relative to the repo's root, as are all paths here
    agent: str = ""  # it need not be one that we can run
    model: str = ""
    prompt: tuple[PromptPart, ...] = ()  # empty if there is none to follow
    prompt_file: str = ""  # the file that most of the prompt comes from, if any
    prompt_text: str = ""  # what the script itself says in it, even if it cannot be followed
    lacks_prompt_file: bool = False
    can_switch_agent: bool = False
    sentinels: tuple[str, ...] = ()
    named_files: tuple[str, ...] = ()  # The plan is often one of them. They need not exist.
    searched_files: tuple[str, ...] = ()  # those in which it looks for open tasks
    tracker: str = ""  # where its tasks are, if not in a file
    repeats: bool = True  # False for a script that runs one iteration
    directory: str | None = None  # where its agent runs, if it says
    # What is only ever offered to the user.
    limit: int | None = None  # 0 for none
    timeout: str = ""
    checks: tuple[str, ...] = ()
    other_commands: tuple[str, ...] = ()
    agent_args: tuple[str, ...] = ()
    allows_anything: bool = False
    pushes: bool = False
    confined_by: str = ""
    not_followed: tuple[NotFollowed, ...] = ()

    @classmethod
    def unreadable(cls, script: str, problem: str, text: str = "") -> "OwnLoop":
        why = f"{script} {problem}, so nothing is taken from it."
        facts = ("script", "agent", "model", "prompt", "plan", "sentinel")
        confining = _CONFINING.search(text)
        return cls(
            script=script,
            confined_by=confining[0] if confining else "",
            not_followed=tuple(NotFollowed(fact, why) for fact in facts),
        )


def reasons(not_followed: Iterable[NotFollowed]) -> list[str]:
    """Each sentence once: one reason can hold for several things."""
    return list(dict.fromkeys(entry.why for entry in not_followed))
