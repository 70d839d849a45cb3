"""Reads a plan from the disk, or from bytes that came from elsewhere."""

import os
import re
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

from ralph_tui.files import decode_text
from ralph_tui.plans.issues import DONE_FOLDER, is_issue, issue_tasks
from ralph_tui.plans.json_list import json_tasks
from ralph_tui.plans.keys import with_keys
from ralph_tui.plans.limits import MAX_BYTES, too_large
from ralph_tui.plans.markdown import markdown_tasks
from ralph_tui.plans.model import Plan, PlanError, PlanKind, Task
from ralph_tui.plans.recent import recall_or_parse
from ralph_tui.plans.yaml_list import yaml_tasks

FORMATS: dict[PlanKind, tuple[tuple[str, ...], Callable[[Path, str], list[Task]]]] = {
    "markdown": ((".md", ".markdown"), markdown_tasks),
    "json": ((".json",), json_tasks),
    "yaml": ((".yaml", ".yml"), yaml_tasks),
}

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
    _, parse = FORMATS[kind]
    return recall_or_parse(
        path, kind, text, lambda: Plan(path, kind, with_keys(parse(path, text)), text)
    )


def _kind(path: Path, text: str) -> PlanKind:
    for kind, (suffixes, _) in FORMATS.items():
        if path.suffix.casefold() in suffixes:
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
