"""The files whose content no report, alert or prompt may quote."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct

from ralph_tui.config.generated_files import is_generated
from ralph_tui.git.repo import os_name
from ralph_tui.journal.state import Run
from ralph_tui.journal.user_files import UserFiles

_LARGEST_READ = 32_000
_MOST_READ = 200
_SHORTEST_TELLING_LINE = 10
_LEFT_OUT = "[from a file of yours]"


class Redactor(Struct, frozen=True):
    """Takes the lines of private files out of what an agent or a check has said."""

    lines: frozenset[str]

    def __call__(self, text: str) -> str:
        return "\n".join(map(self._line, text.split("\n"))) if self.lines else text

    def _line(self, line: str) -> str:
        if line.strip() in self.lines:
            return _LEFT_OUT
        return re.sub(r"[^\s`“”]*[^\s`“”.,;:]", lambda word: self._word(word[0]), line)

    def _word(self, word: str) -> str:
        """A line such as KEY=value may be quoted in the middle of a sentence."""
        return _LEFT_OUT if word in self.lines and not word.isalpha() else word


class PrivateFiles(Struct, frozen=True):
    """The user's files and an agent's copies of them, except for the plan and the prompt."""

    user_files: UserFiles = UserFiles()
    copies: frozenset[str] = frozenset()
    exceptions: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Run, user_files: UserFiles) -> Self:
        return cls(user_files, frozenset(run.exposed), run.own_files)

    def __contains__(self, path: str) -> bool:
        if any(f"{path}/".startswith(f"{own}/") for own in self.exceptions):
            return False
        return path in self.copies or path in self.user_files

    def redactor(self, root: Path) -> Redactor:
        """It knows the small files that are on disk now, those nearest to the root first."""
        paths = [path for path in self.user_files.paths if not is_generated(path, ignored=True)]
        paths.sort(key=lambda path: (path.count("/"), path))
        lines: set[str] = set()
        for path in filter(self.__contains__, paths[:_MOST_READ]):
            file = root / os_name(path)
            with suppress(OSError):
                if file.is_file() and file.stat().st_size <= _LARGEST_READ:
                    lines.update(map(str.strip, file.read_text("utf-8", "replace").splitlines()))
        return Redactor(frozenset(line for line in lines if len(line) >= _SHORTEST_TELLING_LINE))
