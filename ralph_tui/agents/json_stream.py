"""The base of the agents that print one JSON event a line.

An event may hold anything, so `string`, `mapping`, `count` and the like read a missing or
wrong-typed value as empty. A tool call is described in the same way whichever agent made it.
"""

import json
import re
from abc import abstractmethod
from itertools import islice
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from ralph_tui.agents.entries import (
    Output,
    Retry,
    Text,
    Thinking,
    TodoItem,
    Todos,
    Tool,
    ToolKind,
    ToolStatus,
    Usage,
)
from ralph_tui.agents.failures import failure_kind
from ralph_tui.agents.lines import ENTRY_SIZE, batches, clip, decode
from ralph_tui.agents.runners import with_results
from ralph_tui.agents.stream import Stream
from ralph_tui.text import one_line

Json = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_LARGEST = 10**15  # sums of these still fit the transcript's 64-bit integers


def parse_object(line: bytes) -> Json | None:
    """The JSON object on a line, or None if the line holds anything else."""
    try:
        value = _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        if not line.lstrip().startswith(b"{"):
            return None
        try:  # Slower, but takes bad bytes, NaN and the half of an emoji that JavaScript cuts.
            value = json.loads(line.decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return None
    if type(value) is not dict:
        return None
    return value


def string(value: object) -> str:
    return value if type(value) is str else ""


def mapping(value: object) -> Json:
    return value if type(value) is dict else {}


def mappings(value: object) -> list[Json]:
    if type(value) is not list:
        return []
    if len(value) == 1 and type(value[0]) is dict:  # nearly every event of a flood
        return value
    return [item for item in value if type(item) is dict]


def number(value: object) -> float:
    if isinstance(value, int | float) and 0 < value < _LARGEST:
        return value
    return 0


def count(value: object) -> int:
    if type(value) is int and 0 < value < _LARGEST:
        return value
    return 0


def content_text(value: object) -> str:
    """A tool's result, which is a string or a list of text and image blocks."""
    if type(value) is str:
        return value
    return "\n".join(
        string(block.get("text")) or f"[{string(block.get('type'))}]" for block in mappings(value)
    )


# --- The stream ---

_MOST_OPEN_CALLS = 200


class JsonStream(Stream):
    """Parses each line as an event for `_event`, and keeps track of tool calls and usage."""

    line_limit = 16 * 2**20  # an event repeats a file that was written, or holds an image

    def _begin(self) -> None:
        self._calls: dict[str, Tool] = {}
        self._todos: dict[str, tuple[TodoItem, ...]] = {}  # of each (sub)agent
        self._input = self._cached = self._output = self._context = 0
        self._cost: float | None = None
        self._used_subagents = False

    @property
    def open_calls(self) -> tuple[Tool, ...]:
        return tuple(self._calls.values())

    @property
    def usage(self) -> Usage:
        return Usage(self._input, self._cached, self._output, self._cost, self._context)

    @property
    def was_cut_off(self) -> bool:
        return self.model_replied and not self.has_result

    @abstractmethod
    def _event(self, event: Json) -> bool:
        """Reads one event. False means that it is unknown, and is to be shown as it came."""

    def _read(self, lines: list[bytes]) -> None:
        not_json: list[bytes] = []
        for line in lines:
            event = parse_object(line)
            if event is None:
                not_json.append(line)
                continue
            if not_json:
                self._show_raw(not_json)
                not_json = []
            try:
                known = self._event(event)
            except RecursionError:  # arguments nested too deeply to describe
                known = False
            if not known:
                self._show_raw([line])
        self._show_raw(not_json)

    def _show_raw(self, lines: list[bytes]) -> None:
        """Shows lines that are no known event as they came."""
        texts = [clip(decode([line]), keep_colour=True) for line in lines if line.strip()]
        if texts:
            self._entries += map(Output, batches("\n".join(texts)))

    def _finish(self, exit_code: int) -> None:
        for call_id in list(self._calls):
            self._end_call(call_id, "interrupted")

    def _name_session(self, value: object) -> None:
        """The id goes on a command line later, where it must not pass for an option."""
        if not self.session_id and re.fullmatch(r"\w[\w.:-]{0,199}", string(value)):
            self.session_id = string(value)

    def _say(self, text: object, parent: str = "") -> None:
        self.model_replied = True
        if said := clip(string(text)):
            self._entries.append(Text(said, parent=parent))

    def _think(self, text: object, parent: str = "") -> None:
        self.model_replied = True
        if thought := clip(string(text)):
            self._entries.append(Thinking(thought, parent=parent))

    def _notice(self, text: object) -> None:
        if notice := clip(string(text)):
            self._entries.append(Output(notice))

    def _list_todos(self, items: object, parent: str = "") -> None:
        old, new = self._todos.get(parent, ()), _todo_items(items)
        if new == old:
            return
        self._todos = {"": self._todos.get("", ()), parent: new}
        is_update = not {item.text for item in old}.isdisjoint(item.text for item in new)
        todos = Todos(new, is_update, parent=parent)
        self._entries.append(todos)
        if not parent:
            self.todo = todos.progress if new else ""

    def _note_retry(
        self, reason: str, attempt: int, of: int = 0, delay: float = 0, status: int = 0
    ) -> None:
        self.retry = Retry(one_line(reason), attempt, of, delay, failure_kind(reason, status))
        self._entries.append(self.retry)

    def _describe_call(self, call_id: str, name: str, arguments: Json, parent: str = "") -> Tool:
        full_name, (name, kind) = name, _name_and_kind(name)
        self.model_replied = True
        self._used_subagents = self._used_subagents or kind == "agent"
        summary, given = _summarize(kind, arguments, self._root)
        diff = _edit_diff(arguments) if kind == "edit" else ""
        if kind == "other" and name != full_name:
            given = clip(f"{one_line(full_name)}\n{given}")
        description = one_line(string(arguments.get("description"))) if kind == "shell" else ""
        call = Tool(call_id, name, summary, "running", kind, given, "", diff, self._now)
        return replace(call, description=description, parent=parent)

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
        self._add_ended_call(replace(call, status=status, output=output, seconds=seconds))

    def _add_ended_call(self, call: Tool) -> None:
        self._entries.append(with_results(call))


def identifier(value: object) -> str:
    """The id of a call or a message, made short and printable."""
    if type(value) is not str:
        return ""
    if len(value) <= 200 and value.isprintable():
        return value
    return one_line(value)


# --- Describing tool calls ---

_TOOL_NAMES: dict[ToolKind, str] = {
    "shell": "bash shell powershell run_shell_command",
    "read": "read read_file read_many_files",
    "edit": "edit multiedit notebookedit write write_file replace patch apply_patch edit_file "
    "create_file",
    "search": "grep glob find ls list list_directory grep_search search_file_content",
    "web": "websearch webfetch codesearch web_search web_fetch google_web_search",
    "agent": "task agent invoke_agent codebase_investigator spawn_agent",
    "question": "askuserquestion question ask_user request_user_input",
}
_TOOL_KINDS = {name: kind for kind, names in _TOOL_NAMES.items() for name in names.split()}
# Gemini's names would fill a narrow pane.
_SHORT_NAMES = {
    "run_shell_command": "Shell",
    "read_file": "Read",
    "read_many_files": "Read",
    "write_file": "Write",
    "create_file": "Write",
    "edit_file": "Edit",
    "replace": "Edit",
    "list_directory": "List",
    "grep_search": "Grep",
    "search_file_content": "Grep",
    "google_web_search": "WebSearch",
    "web_fetch": "WebFetch",
    "websearch": "WebSearch",
    "webfetch": "WebFetch",
    "apply_patch": "Edit",
    "AskUserQuestion": "Question",
    "ask_user": "Question",
    "request_user_input": "Question",
}
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "absolute_path", "dir_path", "path")
_SUBJECT_ARGUMENTS = (
    "command",
    "cmd",
    "pattern",
    "query",
    "url",
    *_PATH_ARGUMENTS,
    "description",
    "objective",
    "prompt",
)
_OLD_TEXT = ("old_string", "oldString", "old_str", "oldText")
_NEW_TEXT = ("new_string", "newString", "new_str", "newText", "content", "new_source")
# As Claude Code, Gemini and Codex put it before the name of the action.
_MCP_SERVER = re.compile(r"^(?:mcp__.+?__|mcp_[^_]+_|[^.]+\.)(?=.)")
_ARGUMENTS_SHOWN = 6
_ARGUMENT_SHOWN = 120  # characters
_MOST_TODOS = 200
_MOST_COMPARED = 1_000  # lines; the comparison is quadratic


def _name_and_kind(name: str) -> tuple[str, ToolKind]:
    """A tool's name as it is shown, and its kind."""
    kind = _TOOL_KINDS.get(name.lower(), "other")
    if kind == "other":
        return one_line(_MCP_SERVER.sub("", name), 60) or "tool", kind
    return _SHORT_NAMES.get(name) or name[0].upper() + name[1:], kind


def relative_path(path: str, root: str) -> str:
    """A path that the agent gave, relative to its work tree if it is in it."""
    if root and path == root:
        return "."
    return path.removeprefix(f"{root or '.'}/")


def _summarize(kind: ToolKind, arguments: Json, root: str) -> tuple[str, str]:
    """A call's one-line summary, and its input in full if that says more."""
    if kind == "question" and (questions := mappings(arguments.get("questions"))):
        return _summarize_questions(questions)
    for key in _SUBJECT_ARGUMENTS:
        if key in arguments and (subject := string(arguments[key])):
            break
    else:
        key = ""
        subject = ""
    if kind == "other" or not key:  # Which of an unknown tool's arguments matter is not known.
        rest = (_brief_argument(name, value) for name, value in arguments.items() if name != key)
        words = islice(rest, _ARGUMENTS_SHOWN)
        subject = " ".join([relative_path(subject, root), *words]).strip()
    if key in _PATH_ARGUMENTS:
        subject = relative_path(subject, root)
    if kind == "shell":
        summary = one_line(subject.removeprefix(f"cd {root} && "))
        if summary == subject:
            return summary, ""
        return summary, clip(subject)
    subject_is_all = key and len(arguments) == 1 and len(subject) < 200
    if kind == "edit" or not arguments or subject_is_all:
        return one_line(subject), ""
    lines = (f"{name}: {_argument_text(value)}" for name, value in arguments.items())
    return one_line(subject), clip("\n".join(lines))


def _summarize_questions(questions: list[Json]) -> tuple[str, str]:
    """What the agent asks the user, and each question with its choices."""
    lines = []
    for question in questions:
        lines.append(string(question.get("question")))
        lines += (
            f"- {string(choice.get('label'))}" for choice in mappings(question.get("options"))
        )
    asked = " ".join(string(question.get("question")) for question in questions)
    return one_line(asked), clip("\n".join(lines))


def _brief_argument(name: str, value: object) -> str:
    """A text speaks for itself; a number or a flag needs its name."""
    text = _argument_text(value)[:_ARGUMENT_SHOWN]
    return text if isinstance(value, str) else f"{name}={text}"


def _argument_text(value: object) -> str:
    if type(value) is str:
        return value
    return json.dumps(value, ensure_ascii=False)


def _edit_diff(arguments: Json) -> str:
    """The diff that an edit asks for. A file that is overwritten shows as additions only."""
    lines: list[str] = []
    for edit in mappings(arguments.get("edits")) or [arguments]:
        old = next((string(edit[key]) for key in _OLD_TEXT if key in edit), "")
        new = next((string(edit[key]) for key in _NEW_TEXT if key in edit), "")
        lines += _diff_lines(old.splitlines(), new.splitlines())
    return clip_diff(lines)


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    if not old or not new or len(old) + len(new) > _MOST_COMPARED:
        return [f"-{line}" for line in old] + [f"+{line}" for line in new]
    from difflib import unified_diff

    return [" …" if line[0] == "@" else line for line in list(unified_diff(old, new))[3:]]


def clip_diff(lines: list[str]) -> str:
    """A diff cut to fit an entry, in whole lines, so that each still starts with its sign."""
    size = 0
    for index, line in enumerate(lines):
        size += min(len(line), 1_000) + 1
        if size > ENTRY_SIZE - 100:
            lines = [*lines[:index], f" … {len(lines) - index:,} more lines"]
            break
    return clip("\n".join(map(_clip_diff_line, lines)))


def _clip_diff_line(line: str) -> str:
    if len(line) > 1_000:
        return line[:999] + "…"
    return line


def _todo_item(text: str, status: object) -> TodoItem:
    state: Literal["pending", "in_progress", "completed"] = "pending"
    if status == "in_progress":
        state = "in_progress"
    elif status in ("completed", True):
        state = "completed"
    return TodoItem(one_line(text), state)


def _todo_items(value: object) -> tuple[TodoItem, ...]:
    return tuple(
        _todo_item(
            string(item.get("content") or item.get("description") or item.get("text")),
            item.get("status", item.get("completed")),
        )
        for item in mappings(value)[:_MOST_TODOS]
        if item.get("status") != "cancelled"
    )
