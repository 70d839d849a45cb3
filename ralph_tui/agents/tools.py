"""Describes a tool call in the same way, whichever agent made it."""

import json
from typing import Literal

from ralph_tui.agents.entries import TodoItem, ToolKind
from ralph_tui.agents.fields import Json, mappings, string
from ralph_tui.agents.lines import ENTRY_SIZE, clip
from ralph_tui.text import one_line

_NAMES: dict[ToolKind, str] = {
    "shell": "bash shell powershell run_shell_command",
    "read": "read read_file read_many_files",
    "edit": "edit multiedit notebookedit write write_file replace patch apply_patch",
    "search": "grep glob ls list list_directory grep_search search_file_content",
    "web": "websearch webfetch codesearch web_search web_fetch google_web_search",
    "agent": "task agent invoke_agent codebase_investigator spawn_agent",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# Gemini's names would fill a narrow pane.
_SHORT_NAMES = {
    "run_shell_command": "Shell",
    "read_file": "Read",
    "read_many_files": "Read",
    "write_file": "Write",
    "replace": "Edit",
    "list_directory": "List",
    "grep_search": "Grep",
    "search_file_content": "Grep",
    "google_web_search": "WebSearch",
    "web_fetch": "WebFetch",
    "websearch": "WebSearch",
    "webfetch": "WebFetch",
    "apply_patch": "Edit",
}
_PATHS = ("file_path", "filePath", "notebook_path", "absolute_path", "dir_path", "path")
_SUBJECTS = ("command", "pattern", "query", "url", *_PATHS, "description", "objective", "prompt")
_MOST_TODOS = 200
_MOST_COMPARED = 1_000  # lines; the comparison is quadratic


def identify(name: str) -> tuple[str, ToolKind]:
    """The name to show, and the kind."""
    kind = _KINDS.get(name.lower(), "other")
    if kind == "other":
        return one_line(name.removeprefix("mcp__").replace("__", "."), 60) or "tool", kind
    return _SHORT_NAMES.get(name) or name[0].upper() + name[1:], kind


def relative(path: str, root: str) -> str:
    return "." if root and path == root else path.removeprefix(f"{root or '.'}/")


def describe(kind: ToolKind, arguments: Json, root: str) -> tuple[str, str]:
    """A one-line summary, and the input in full if that says more."""
    for key in _SUBJECTS:
        if key in arguments and (subject := string(arguments[key])):
            break
    else:
        key = ""
        subject = " ".join(value for value in arguments.values() if type(value) is str)
    if key in _PATHS:
        subject = relative(subject, root)
    if kind == "shell":
        summary = one_line(subject.removeprefix(f"cd {root} && "))
        return summary, "" if summary == subject else clip(subject)
    if kind == "edit" or not arguments or (key and len(arguments) == 1 and len(subject) < 200):
        return one_line(subject), ""
    return one_line(subject), clip(
        "\n".join(
            f"{name}: {value if type(value) is str else json.dumps(value, ensure_ascii=False)}"
            for name, value in arguments.items()
        )
    )


def diff_of(arguments: Json) -> str:
    """What an edit asks for. Overwriting a file shows as additions: the old text is not told."""
    lines: list[str] = []
    for edit in mappings(arguments.get("edits")) or [arguments]:
        old = string(edit.get("old_string") or edit.get("oldString"))
        keys = ("new_string", "newString", "content", "new_source")
        new = next((string(edit[key]) for key in keys if key in edit), "")
        lines += _compare(old.splitlines(), new.splitlines())
    return clip_diff(lines)


def _compare(old: list[str], new: list[str]) -> list[str]:
    if not old or not new or len(old) + len(new) > _MOST_COMPARED:
        return [f"-{line}" for line in old] + [f"+{line}" for line in new]
    from difflib import unified_diff

    return [" …" if line[0] == "@" else line for line in list(unified_diff(old, new))[3:]]


def clip_diff(lines: list[str]) -> str:
    """Keeps whole lines, so that each still starts with its sign."""
    size = 0
    for index, line in enumerate(lines):
        size += min(len(line), 1_000) + 1
        if size > ENTRY_SIZE - 100:
            lines = [*lines[:index], f" … {len(lines) - index:,} more lines"]
            break
    return clip("\n".join(line if len(line) <= 1_000 else line[:999] + "…" for line in lines))


def todo_item(text: str, status: object) -> TodoItem:
    state: Literal["pending", "in_progress", "completed"] = "pending"
    if status == "in_progress":
        state = "in_progress"
    elif status in ("completed", True):
        state = "completed"
    return TodoItem(one_line(text), state)


def todo_items(value: object) -> tuple[TodoItem, ...]:
    return tuple(
        todo_item(
            string(item.get("content") or item.get("description") or item.get("text")),
            item.get("status", item.get("completed")),
        )
        for item in mappings(value)[:_MOST_TODOS]
        if item.get("status") != "cancelled"
    )
