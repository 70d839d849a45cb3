"""Shell completion. Click's scripts ask the program for the candidates on every Tab.

They do not complete `--flag=value`, so the classes here add that.
"""

import glob
import os

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
)

from ralph_tui.cli.parsing import COMPLETION_VARIABLE, PROGRAM
from ralph_tui.errors import UsageError


class _Bash(BashComplete):
    def get_completion_args(self) -> tuple[list[str], str]:
        """Bash makes three words of `--flag=value`."""
        words, incomplete = super().get_completion_args()
        return [word for word in words if word != "="], incomplete


class _WholeWordComplete(ShellComplete):
    """For a shell that replaces all of `--flag=value`: each candidate must start with the flag."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        items = super().get_completions(args, incomplete)
        flag, equals, start = incomplete.partition("=")
        if not (equals and flag.startswith("-")):
            return items
        candidates = []
        for item in items:
            if item.type == "plain":
                candidates.append(item.value)
            else:
                candidates += sorted(glob.glob(glob.escape(os.path.expanduser(start)) + "*"))
        return [CompletionItem(f"{flag}={candidate}") for candidate in candidates]


class _Zsh(_WholeWordComplete, ZshComplete):
    pass


class _Fish(_WholeWordComplete, FishComplete):
    pass


_SHELLS: dict[str, type[ShellComplete]] = {"bash": _Bash, "zsh": _Zsh, "fish": _Fish}


def completion_script(cli: click.Command, shell: str) -> str:
    return _SHELLS[shell](cli, {}, PROGRAM, COMPLETION_VARIABLE).source()


def complete(cli: click.Command, request: str) -> int:
    """Answers a script's request, such as "bash_complete"."""
    shell = _SHELLS.get(request.removesuffix("_complete"))
    if shell is None:
        raise UsageError(
            f"{COMPLETION_VARIABLE} is set, but not by a completion script.", "Unset it."
        )
    print(shell(cli, {}, PROGRAM, COMPLETION_VARIABLE).complete())
    return 0
