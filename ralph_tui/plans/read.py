"""Reads a plan from the disk, or from bytes that came from elsewhere.

Spares a large plan a second parse when it is unchanged, or only has boxes ticked.
"""

import os
import re
import stat
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.files import decode_text
from ralph_tui.plans.formats import FORMATS, kind_of_suffix
from ralph_tui.plans.issues import DONE_FOLDER, is_issue, issue_tasks
from ralph_tui.plans.keys import with_keys
from ralph_tui.plans.markdown import may_be_legend
from ralph_tui.plans.model import MAX_BYTES, Plan, PlanError, PlanKind, too_large
from ralph_tui.plans.task_text import readable

_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_NAME_ANOTHER = "Name a Markdown, JSON or YAML file, or a folder of issues, with --plan."


def read_plan(path: Path) -> Plan:
    return parse_plan(path, read_plan_files(path))


def read_plan_files(path: Path) -> dict[str, bytes]:
    try:
        return _read_folder(path) if path.is_dir() else {"": _read_file(path)}
    except (FileNotFoundError, NotADirectoryError):
        raise PlanError(
            f"The plan {path} does not exist.", "Create it, or name another with --plan."
        ) from None
    except OSError as error:
        raise PlanError(
            f"Cannot read {error.filename or path}: {error.strerror}.",
            "Check the path and its permissions.",
        ) from None


def parse_plan(path: Path, files: Mapping[str, bytes]) -> Plan:
    """`files` holds a file plan under "", or a folder's files under their relative paths."""
    if "" not in files:
        issues = {name: data for name, data in files.items() if is_issue(name)}
        if sum(map(len, issues.values())) > MAX_BYTES:
            raise too_large(path)
        texts = {name: _text(path / name, data) for name, data in issues.items()}
        return Plan(path, "issues", with_keys(issue_tasks(path, texts)))
    text = _text(path, files[""])
    kind = _kind(path, text)
    parse = FORMATS[kind].parse
    assert parse  # Only a folder has none.
    return recall_or_parse(
        path, kind, text, lambda: Plan(path, kind, with_keys(parse(path, text)), text)
    )


def _kind(path: Path, text: str) -> PlanKind:
    if kind := kind_of_suffix(path):
        return kind
    return "json" if _STARTS_AS_JSON.match(text) else "markdown"


def _text(path: Path, data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise too_large(path)
    text = decode_text(data)
    if "\0" in text or data.startswith((b"%PDF-", b"{\\rtf")):
        raise PlanError(
            f"{path} is not a plain text file.",
            "Save it as UTF-8 text, or name another plan with --plan.",
        )
    return text


def _read_file(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
        raise PlanError(f"{path} is not a regular file.", _NAME_ANOTHER)
    if status.st_size > MAX_BYTES:
        raise too_large(path)
    return path.read_bytes()


def _read_folder(folder: Path) -> dict[str, bytes]:
    # Open issues are read before done/ is listed, so one that moves meanwhile is still seen.
    files = _read_issues(folder, "")
    for name in os.listdir(folder):
        if name.casefold() == DONE_FOLDER and (folder / name).is_dir():
            files |= _read_issues(folder, f"{name}/")
    return files


def _read_issues(folder: Path, prefix: str) -> dict[str, bytes]:
    files = {}
    size = 0
    for name in os.listdir(folder / prefix):
        file = prefix + name
        if is_issue(file) and (folder / file).is_file():
            try:
                files[file] = _read_file(folder / file)
            except FileNotFoundError:
                continue
            size += len(files[file])
            if size > MAX_BYTES:
                raise too_large(folder)
    return files


_WORTH_KEEPING = 10_000  # characters; a smaller plan parses in a few milliseconds
_PLAIN_ITEM = re.compile(r"( *(?:[-*+]|\d+[.)]) )\[([ xX])\] ([^|]+)")

_recent: deque[Plan] = deque(maxlen=3)


def recall_or_parse(path: Path, kind: PlanKind, text: str, parse: Callable[[], Plan]) -> Plan:
    if len(text) < _WORTH_KEEPING:
        return parse()
    alike = [plan for plan in _recent.copy() if (plan.kind, len(plan.text)) == (kind, len(text))]
    if same := next((plan for plan in alike if plan.text == text), None):
        return replace(same, path=path)
    plan = (with_ticks(alike[-1], text) if alike else None) or parse()
    _recent.append(plan)
    return replace(plan, path=path)


def with_ticks(known: Plan, text: str) -> Plan | None:
    """What a parse of `text` would give, if it differs only in the boxes of plain list items."""
    old_lines, new_lines = known.text.split("\n"), text.split("\n")
    if known.kind != "markdown" or len(old_lines) != len(new_lines):
        return None
    tasks = list(known.tasks)
    on_line = {task.line: index for index, task in enumerate(tasks)}
    for line, (old_line, new_line) in enumerate(zip(old_lines, new_lines, strict=True), 1):
        if old_line == new_line:
            continue
        old, new = _PLAIN_ITEM.fullmatch(old_line), _PLAIN_ITEM.fullmatch(new_line)
        if not (old and new and line in on_line and old.group(1, 3) == new.group(1, 3)):
            return None
        task, words = tasks[on_line[line]], readable(new[3])
        is_its_box = words and task.title.startswith(words) and task.done == (old[2] != " ")
        if not is_its_box or may_be_legend(new[3]) or may_be_legend(task.title):
            return None
        tasks[on_line[line]] = replace(task, done=new[2] != " ")
    return replace(known, tasks=tuple(tasks), text=text)
