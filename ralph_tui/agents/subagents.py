"""Keeps each subagent's entries together, though several report at once.

A transcript is only ever appended to. So one subagent at a time writes to it, and the entries of
the others are held back until it has ended. Meanwhile the dashboard shows the latest of those.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.entries import Entry, Tool

_MOST_HELD = 500  # entries of one subagent; it then takes its turn early
_MOST_REMEMBERED = 200
_LATEST_SHOWN = 2


class HeldSubagent(Struct, frozen=True):
    """One whose entries are not in the transcript yet."""

    call: Tool  # as it started, or as it ended
    latest: tuple[Tool, ...] = ()  # of its own calls


class SubagentGrouper:
    def __init__(self) -> None:
        self._starts: dict[str, Tool] = {}  # by id
        self._writing = ""  # the id of the running subagent whose entries pass at once
        self._held: dict[str, list[Entry]] = {}  # in the order in which they began
        self._ends: dict[str, Tool] = {}  # of those that are held
        self._last_written = ""  # whose entry the transcript ends with
        self._passed: list[Entry] = []

    @property
    def held(self) -> tuple[HeldSubagent, ...]:
        return tuple(
            HeldSubagent(self._ends.get(id) or self._starts[id], _latest_calls(entries))
            for id, entries in self._held.items()
        )

    def group(self, entries: list[Entry]) -> list[Entry]:
        """The entries that can be written now, in their order."""
        if not self._starts and not any(map(_is_subagent_call, entries)):
            return entries
        for entry in entries:
            if isinstance(entry, Tool) and _is_subagent_call(entry) and not entry.parent:
                self._start_or_end(entry)
            elif (owner := self._owner(entry)) in self._held:
                self._held[owner].append(entry)
                if len(self._held[owner]) >= _MOST_HELD:
                    self._write(owner, self._held[owner])
                    self._held[owner] = []
            else:
                self._write(owner, [entry])
        passed, self._passed = self._passed, []
        return passed

    def _start_or_end(self, call: Tool) -> None:
        if call.status == "running":
            self._remember(call)
            self._held[call.id] = []
        elif call.id in self._held:
            self._ends[call.id] = call
        else:
            self._write("", [call])
            if call.id == self._writing:
                self._writing = ""
        while self._held and not self._writing:
            id = next(iter(self._held))
            self._write(id, self._held.pop(id))
            if end := self._ends.pop(id, None):
                self._write("", [end])
            else:
                self._writing = id

    def _owner(self, entry: Entry) -> str:
        """The outermost subagent above an entry."""
        if isinstance(entry, Tool) and _is_subagent_call(entry) and entry.status == "running":
            self._remember(entry)
        owner = entry.parent
        for _ in self._starts:
            if owner not in self._starts or not self._starts[owner].parent:
                break
            owner = self._starts[owner].parent
        return owner

    def _remember(self, call: Tool) -> None:
        self._starts[call.id] = call
        if len(self._starts) > _MOST_REMEMBERED:
            idle = (id for id in self._starts if id != self._writing and id not in self._held)
            self._starts.pop(next(idle, ""), None)

    def _write(self, owner: str, entries: Iterable[Entry]) -> None:
        """A subagent's start is its heading, which comes again if another spoke in between."""
        if owner != self._last_written and owner in self._starts:
            self._passed.append(self._starts[owner])
        self._last_written = owner
        self._passed += entries


def _is_subagent_call(entry: Entry) -> bool:
    return type(entry) is Tool and entry.kind == "agent"


def _latest_calls(entries: list[Entry]) -> tuple[Tool, ...]:
    calls = [entry for entry in entries[-10:] if isinstance(entry, Tool)]
    return tuple(replace(call, input="", output="", diff="") for call in calls[-_LATEST_SHOWN:])
