"""What a script has set so far: its variables, arguments, folder, output and temporary files."""

from copy import copy
from pathlib import Path

from ralph_tui.scripts.model import TooComplex
from ralph_tui.scripts.values import Values

LONGEST_VALUE = 1_000_000
_MOST_ITEMS = 10_000
_PROCESS_DETAILS = ("?", "$", "!", "-", "RANDOM", "SECONDS", "USER", "OSTYPE", "PIPESTATUS")


class ShellState:
    """The user's environment is not read: a variable that the script does not set is unset."""

    def __init__(self, values: Values, script: Path, cwd: Path, *, knows_arguments: bool) -> None:
        self._values = values
        self.script = script
        self.cwd = cwd
        self.variables: dict[str, list[str]] = {}  # All are arrays, most with one item.
        self.arguments: list[str] | None = [] if knows_arguments else None
        self.written: dict[str, str] = {}  # the text of each file that it wrote, by path
        self.output = ""
        self.names_read: list[str] = []  # in order; every snapshot shares this list

    def lookup(self, name: str) -> list[str] | None:
        """None for an unset variable."""
        self.names_read.append(name)
        if name in ("0", "BASH_SOURCE"):
            return [str(self.script)]
        if name == "PWD":
            return [str(self.cwd)]
        if name == "HOME":
            return ["~"]
        if name in _PROCESS_DETAILS:
            return [self._values.unknown(f"${name}", "context")]
        if name not in ("@", "*", "#") and not (name.isdecimal() and len(name) < 9):
            return self.variables.get(name)
        if self.arguments is None:
            return [self._values.unknown(f"${name}")]
        if name == "#":
            return [str(len(self.arguments))]
        if name in ("@", "*"):
            return self.arguments
        return self.arguments[int(name) - 1 : int(name)] or None

    def assign(self, name: str, items: list[str]) -> None:
        if len(items) > _MOST_ITEMS or sum(map(len, items)) > LONGEST_VALUE:
            raise TooComplex
        self.variables[name] = items

    def require(self, names: list[str]) -> None:
        """The script refuses to run without these, so the user must be giving the empty ones."""
        for name in dict.fromkeys(names):
            if self._values.certain("".join(self.lookup(name) or ())) != "":
                continue
            given = self._values.unknown(f"${name}")
            if not name.isdecimal():
                self.assign(name, [given])
            elif self.arguments is not None and int(name) == len(self.arguments) + 1:
                self.arguments = [*self.arguments, given]

    def new_temporary_file(self, text: str = "") -> str:
        name = f"/tmp/temporary-{len(self.written)}"
        self.written[name] = text
        return name

    def snapshot(self) -> "ShellState":
        saved = copy(self)
        saved.variables, saved.written = dict(self.variables), dict(self.written)
        return saved

    def restore(self, saved: "ShellState") -> None:
        vars(self).update(vars(saved.snapshot()))

    def merge(self, outcomes: list["ShellState"]) -> None:
        """Takes the first of several possible states, and marks where the others differ."""
        self.restore(outcomes[0])
        guess = self._values.guess
        for other in outcomes[1:]:
            for name, items in other.variables.items():
                own = self.variables.get(name, [])
                if own != items:
                    self.variables[name] = _guessed(own if any(own) else items, guess)
            for name, text in other.written.items():
                if self.written.get(name, text) != text:
                    self.written[name] += guess
                self.written.setdefault(name, text)
            if other.output != self.output:
                self.output += guess


def _guessed(items: list[str], guess: str) -> list[str]:
    return [item if item.endswith(guess) else item + guess for item in items]
