"""Reads a plan from the disk, or from bytes that came from elsewhere, such as a snapshot."""

import os
import re
import stat
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.files import decode_text
from ralph_tui.plans.formats import FORMATS, kind_of_suffix
from ralph_tui.plans.issues import DONE_FOLDER, is_issue, issue_tasks
from ralph_tui.plans.markdown import with_ticks
from ralph_tui.plans.model import (
    MAX_BYTES,
    Plan,
    PlanError,
    PlanKind,
    PlanMissing,
    too_large,
    with_keys,
)

_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_NAME_ANOTHER = "Name a Markdown, JSON or YAML file, or a folder of issues, with --plan."
_LEAST_CACHED_CHARACTERS = 10_000  # A smaller plan parses in a few milliseconds.

_recent_plans: deque[Plan] = deque(maxlen=3)


def read_plan(path: Path) -> Plan:
    """Reads a plan's file or folder. Raises PlanError if it is missing or unreadable."""
    return parse_plan(path, read_plan_files(path))


def read_plan_files(path: Path) -> dict[str, bytes]:
    """A file plan's bytes under "", or a folder's issues under their relative paths."""
    try:
        if path.is_dir():
            return _read_folder(path)
        return {"": _read_file(path)}
    except (FileNotFoundError, NotADirectoryError):
        raise PlanMissing(
            f"The plan {path} does not exist.", "Create it, or name another with --plan."
        ) from None
    except OSError as error:
        raise PlanError(
            f"Cannot read {error.filename or path}: {error.strerror}.",
            "Check the path and its permissions.",
        ) from None


def parse_plan(path: Path, files: Mapping[str, bytes]) -> Plan:
    """The plan in `files`, which are as `read_plan_files` gives them."""
    if "" not in files:
        issues = {name: data for name, data in files.items() if is_issue(name)}
        if sum(map(len, issues.values())) > MAX_BYTES:
            raise too_large(path)
        texts = {name: _text(path / name, data) for name, data in issues.items()}
        return Plan(path, "issues", with_keys(issue_tasks(path, texts)))
    text = _text(path, files[""])
    return _parse_with_cache(path, _kind(path, text), text)


def _kind(path: Path, text: str) -> PlanKind:
    if kind := kind_of_suffix(path):
        return kind
    if _STARTS_AS_JSON.match(text):
        return "json"
    return "markdown"


def _parse_with_cache(path: Path, kind: PlanKind, text: str) -> Plan:
    """Spares a large plan a second parse when it is unchanged, or only has boxes ticked."""
    if len(text) < _LEAST_CACHED_CHARACTERS:
        return _parse(path, kind, text)
    same_size = [
        plan for plan in _recent_plans.copy() if plan.kind == kind and len(plan.text) == len(text)
    ]
    for known in same_size:
        if known.text == text:
            return replace(known, path=path)
    plan = None
    if same_size and kind == "markdown":
        plan = with_ticks(same_size[-1], text)
    plan = plan or _parse(path, kind, text)
    _recent_plans.append(plan)
    return replace(plan, path=path)


def _parse(path: Path, kind: PlanKind, text: str) -> Plan:
    parse, warning = FORMATS[kind].parse, FORMATS[kind].warning
    assert parse  # Only a folder has none.
    tasks = with_keys(parse(path, text))
    return Plan(path, kind, tasks, text, warning(path, text) if warning else "")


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
