"""What the agents that print one JSON event a line have in common."""

from abc import abstractmethod

from msgspec.structs import replace

from ralph_tui.agents.entries import Output, Retry, Text, Thinking, Todos, Tool, ToolStatus, Usage
from ralph_tui.agents.failures import kind_of
from ralph_tui.agents.fields import Json, parse_object, string
from ralph_tui.agents.lines import batches, clip, decode
from ralph_tui.agents.stream import Stream
from ralph_tui.agents.tools import describe, diff_of, identify, todo_items
from ralph_tui.text import one_line

_MOST_OPEN_CALLS = 200


class JsonStream(Stream):
    line_limit = 16 * 2**20  # an event repeats a file that was written, or holds an image

    def _begin(self) -> None:
        self._calls: dict[str, Tool] = {}
        self._todos: Todos | None = None
        self._input = self._cached = self._output = self._context = 0
        self._cost: float | None = None

    @property
    def open_calls(self) -> tuple[Tool, ...]:
        return tuple(self._calls.values())

    @property
    def usage(self) -> Usage:
        return Usage(self._input, self._cached, self._output, self._cost, self._context)

    @abstractmethod
    def _event(self, event: Json) -> bool:
        """Reads one event. False means that it is unknown, and is to be shown as it came."""

    def _read(self, lines: list[bytes]) -> None:
        strays: list[bytes] = []
        for line in lines:
            event = parse_object(line)
            if event is None:
                strays.append(line)
                continue
            if strays:
                self._show(strays)
                strays = []
            try:
                known = self._event(event)
            except RecursionError:  # arguments nested too deeply to describe
                known = False
            if not known:
                self._show([line])
        self._show(strays)

    def _show(self, lines: list[bytes]) -> None:
        texts = [clip(decode([line]), keep_colour=True) for line in lines if line.strip()]
        if texts:
            self._entries += map(Output, batches("\n".join(texts)))

    def _finish(self, exit_code: int) -> None:
        for call_id in list(self._calls):
            self._end_call(call_id, "interrupted")

    def _say(self, text: object, parent: str = "") -> None:
        if said := clip(string(text)):
            self._entries.append(Text(said, parent=parent))

    def _think(self, text: object, parent: str = "") -> None:
        if thought := clip(string(text)):
            self._entries.append(Thinking(thought, parent=parent))

    def _notice(self, text: object) -> None:
        if notice := clip(string(text)):
            self._entries.append(Output(notice))

    def _list_todos(self, items: object, parent: str = "") -> None:
        todos = Todos(todo_items(items), parent=parent)
        if todos != self._todos:
            self._todos = todos
            self._entries.append(todos)

    def _retrying(
        self, reason: str, attempt: int, of: int = 0, delay: float = 0, status: int = 0
    ) -> None:
        self.retry = Retry(one_line(reason), attempt, of, delay, kind_of(reason, status))
        self._entries.append(self.retry)

    def _describe_call(self, call_id: str, name: str, arguments: Json, parent: str = "") -> Tool:
        name, kind = identify(name)
        summary, given = describe(kind, arguments, self._root)
        diff = diff_of(arguments) if kind == "edit" else ""
        return Tool(
            call_id, name, summary, "running", kind, given, "", diff, self._now, parent=parent
        )

    def _start_call(self, call: Tool) -> None:
        if call.id in self._calls:
            self._end_call(call.id, "interrupted")
        elif len(self._calls) >= _MOST_OPEN_CALLS:
            self._end_call(next(iter(self._calls)), "interrupted")
        self._calls[call.id] = call
        if call.kind == "agent":  # so that the subagent's entries have something to stand under
            self._entries.append(call)

    def _end_call(self, call_id: str, status: ToolStatus, output: str = "") -> None:
        call = self._calls.pop(call_id, None) or self._describe_call(call_id, "", {})
        seconds = max(0.0, self._now - call.started)
        output = clip(output, keep_colour=True)
        self._entries.append(replace(call, status=status, output=output, seconds=seconds))


def identifier(value: object) -> str:
    if type(value) is not str:
        return ""
    return value if len(value) <= 200 and value.isprintable() else one_line(value)
