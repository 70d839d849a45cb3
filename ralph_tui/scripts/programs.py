"""What the programs that build a prompt would print: `cat`, `echo`, `printf` and their kin."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.scripts.conditions import Status
from ralph_tui.scripts.find import AGENT_PROGRAMS
from ralph_tui.scripts.model import Included
from ralph_tui.scripts.repo_files import RepoFiles, matching_files
from ralph_tui.scripts.state import ShellState
from ralph_tui.scripts.values import Values
from ralph_tui.scripts.words import with_c_escapes

# Scripts create these, and agents fill them. What a script writes there is not what it reads.
_NOTES = re.compile(r"(?i)(progress|activity|notes|learnings|memory|status|history)[^/]*$|\.log$")
_CONTEXT_PROGRAMS = {"git", "date", "ls", "tree", "wc", "whoami", "hostname", "uname", "expr", "bc"}
_SILENT_PROGRAMS = {":", "true", "set", "trap", "mkdir", "touch", "rm", "mv", "chmod", "sleep"}
_FILTERS = {"sed", "envsubst", "tr", "perl"}
_FORMAT_FIELD = re.compile(r"%[-+ 0-9.*]*[a-zA-Z%]")


class Programs:
    def __init__(
        self, values: Values, state: ShellState, files: RepoFiles, *, knows_files: bool
    ) -> None:
        self._values = values
        self._state = state
        self._files = files
        self._knows_files = knows_files

    def run(self, words: list[str], stdin: str) -> tuple[str, Status]:
        """What a command prints, and whether it succeeds."""
        name, arguments = os.path.basename(words[0]), words[1:]
        operands = [word for word in arguments if not word.startswith("-")]
        match name:
            case "cat":
                names = [word for word in arguments if word == "-" or word in operands] or ["-"]
                text = "".join(stdin if file == "-" else self.read(file) for file in names)
                return text, not operands or self.test_file(os.path.isfile, operands[0])
            case "echo":
                return _echo(arguments), True
            case "printf":
                return self._printf(arguments), True
            case "tee":
                for file in operands:
                    self.write(file, stdin, appends="-a" in arguments)
                return stdin, True
            case "cp" if len(operands) == 2:
                self.write(operands[1], self.read(operands[0]), appends=False)
                return "", True
            case "mktemp":
                return self._state.new_temporary_file(), True
            case "pwd":
                return str(self._state.cwd), True
            case "cd" | "pushd":
                return "", self._change_directory(operands)
            case "git" if "--show-toplevel" in arguments:
                return str(self._files.root), True
            case "dirname" if operands:
                return os.path.dirname(operands[0]) or ".", True
            case "basename" if operands:
                return os.path.basename(operands[0]).removesuffix("".join(operands[1:2])), True
            case "realpath" | "readlink" if operands:
                return os.path.normpath(self._state.cwd / operands[-1]), True
            case "command" | "which" | "type" | "hash" if operands[:1] and (
                operands[0] in AGENT_PROGRAMS
            ):
                return operands[0], bool(shutil.which(operands[0])) if self._knows_files else None
            case "getopts":
                return "", None if self._state.arguments is None else False
            case "false":
                return "", False
            case silent if silent in _SILENT_PROGRAMS:
                return "", True
        return self._filtered(name, arguments, stdin) or self._unknown(name, words, stdin), None

    def read(self, name: str) -> str:
        if name == "/dev/null":
            return ""
        if (key := self._key(name)) in self._state.written:
            return self._state.written[key]
        if path := self.locate(name):
            guess = self._values.guess if self._values.guess in name else ""
            return self._values.of(Included(path)) + guess
        if (text := self._values.likely(name)) is not None and text:
            return self._values.unknown(f"{text} from outside the repo")
        return name + self._values.unknown(f"the file {name}")

    def write(self, name: str, text: str, *, appends: bool) -> None:
        key, path = self._key(name), self.locate(name)
        is_own_file = path and key not in self._state.written and (appends or _NOTES.search(path))
        if not (is_own_file or name.startswith("/dev/")):
            self._state.written[key] = (self._state.written.get(key, "") if appends else "") + text

    def locate(self, name: str) -> str | None:
        return self._files.locate(self._values.likely(name) or "", self._state.cwd)

    def test_file(self, test: Callable[[Path], bool], name: str) -> Status:
        if self._key(name) in self._state.written:
            return True
        text = self._values.certain(name)
        if text is None or not self._knows_files:
            return None
        path = self.locate(text)
        if path is None:
            return False
        if _NOTES.search(path) or ("*" in path and matching_files(self._files.root, path)):
            return True
        return test(self._files.root / path)

    def _key(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._state.cwd, name.replace(self._values.guess, "")))

    def _change_directory(self, operands: list[str]) -> Status:
        path = self.locate(operands[0]) if operands else None
        if path and os.path.isdir(self._files.root / path):
            self._state.cwd = self._files.root / path
        return True

    def _printf(self, arguments: list[str]) -> str:
        if arguments[:1] == ["-v"] and len(arguments) > 2:
            self._state.assign(arguments[1], [self._printf(arguments[2:])])
            return ""
        template, *items = arguments[arguments[:1] == ["--"] :] or [""]

        def fill(field: re.Match[str]) -> str:
            if field[0] == "%%":
                return "%"
            item = items.pop(0) if items else ""
            return with_c_escapes(item) if field[0] == "%b" else item

        text = ""
        while True:  # The template is used again while there are items left.
            left = len(items)
            text += _FORMAT_FIELD.sub(fill, with_c_escapes(template))
            if len(items) in (0, left):
                return text

    def _filtered(self, name: str, arguments: list[str], stdin: str) -> str | None:
        """A file that is only shortened or edited is still that file."""
        if name not in ("head", "tail", *_FILTERS):
            return None
        last = "".join(arguments[-1:])
        names_a_file = not stdin and self.test_file(os.path.isfile, last) is not False
        text = self.read(last) if names_a_file else stdin
        is_selecting = name in _FILTERS and "-n" in arguments
        match self._values.parts(text.removesuffix("\n")):
            case [Included() as file] if name in _FILTERS and not is_selecting:
                return self._values.of(replace(file, edited_with=name))
            case [Included() as file] if not is_selecting and "-c" not in arguments:
                count = re.search(r"(?:^| )-(?:n ?)?([0-9]{1,6})\b", " ".join(arguments))
                field = "first_lines" if name == "head" else "last_lines"
                return self._values.of(replace(file, **{field: int(count[1]) if count else 10}))
        return None

    def _unknown(self, name: str, words: list[str], stdin: str) -> str:
        counts = (name == "grep" and any(re.fullmatch(r"-\w*c\w*", word) for word in words)) or (
            name == "jq" and any(word.endswith("length") for word in words)
        )
        if name in _CONTEXT_PROGRAMS or counts:
            return self._values.unknown(" ".join(words), "context")
        match self._values.parts(stdin.strip()):
            case [part] if getattr(part, "kind", "") == "context":  # as in `git log | head`
                return stdin
        return self._values.unknown(" ".join(words))


def _echo(arguments: list[str]) -> str:
    flags = ""
    while arguments and re.fullmatch(r"-[neE]+", arguments[0]):
        flags, arguments = flags + arguments[0], arguments[1:]
    text = " ".join(arguments) + ("" if "n" in flags else "\n")
    return with_c_escapes(text) if "e" in flags else text
