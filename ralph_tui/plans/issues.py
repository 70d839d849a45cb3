"""A folder of issues: each Markdown file is a task, done once it is moved to `done/`."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from ralph_tui.plans.markdown import criteria_under
from ralph_tui.plans.markdown_outline import MarkdownOutline, read_outline
from ralph_tui.plans.model import Task, comparable_id
from ralph_tui.plans.person_marks import is_marked_task
from ralph_tui.plans.task_text import (
    SKIP_MARK,
    aside_of_task,
    dependencies,
    lower_case_id,
    readable,
    references,
    stated_priority,
)
from ralph_tui.text import one_line, plain

DONE_FOLDER = "done"

_NOT_ISSUES = ("prd.md", "readme.md")
_NUMBERED_NAME = re.compile(r"((?:[A-Za-z]+-)?\d+[a-z]?)(?:[-_. ]+|$)")
_TITLE_FIELD = re.compile(r"(?im)^title:[ \t]*(.+)")
_BLOCKERS = re.compile(r"(?i)\W*(?:blocked by|depends on|dependencies|blockers)\W*$")

_last_read: dict[tuple[str, str], Task] = {}  # by file name and text


def is_issue(relative: str) -> bool:
    """Whether a path, relative to the plan's folder, is an issue's file."""
    *folders, name = relative.casefold().split("/")
    is_markdown = name.endswith((".md", ".markdown")) and not name.startswith(".")
    return is_markdown and name not in _NOT_ISSUES and folders in ([], [DONE_FOLDER])


def issue_tasks(folder: Path, texts: Mapping[str, str]) -> list[Task]:
    """The tasks of an issue folder, given each file's text by its relative path."""
    # A name in both places is one task, and the copy in done/ decides.
    files = {_name(file): file for file in sorted(texts, key=lambda file: ("/" in file, file))}
    in_order = [files[name] for name in sorted(files, key=_order)]
    tasks = _issues(folder, [(file, texts[file]) for file in in_order])
    ids = {comparable_id(task.id): task.id for task in tasks}
    ids |= {_name(task.file): task.id for task in tasks}

    def id_of(reference: str) -> str:
        name = reference
        if reference.endswith(".md"):
            name = _split_name(reference)[0]
        return ids.get(_name(reference)) or ids.get(comparable_id(name), name)

    return [
        replace(task, depends_on=tuple(dict.fromkeys(map(id_of, task.depends_on))))
        for task in tasks
    ]


def _issues(folder: Path, contents: list[tuple[str, str]]) -> list[Task]:
    """The task of each file and text. Only those that changed since the last reading are parsed."""
    known = _last_read.copy()
    read = {content: known.get(content) or read_issue(folder, *content) for content in contents}
    _last_read.clear()
    _last_read.update(read)
    return list(read.values())


def _name(file: str) -> str:
    return file.rpartition("/")[2].casefold()


def _order(name: str) -> str:
    """A sort key that puts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)


def _split_name(file: str) -> tuple[str, str]:
    """An issue's id, and a title made from the rest of its file's name."""
    stem = one_line(PurePosixPath(file).stem)
    issue_id = rest = stem
    if numbered := _NUMBERED_NAME.match(stem):
        issue_id, rest = numbered[1], stem[numbered.end() :]
    words = re.sub(r"[-_]+", " ", rest).strip()
    return issue_id, words[:1].upper() + words[1:] or stem or "(untitled)"


def read_issue(folder: Path, file: str, text: str) -> Task:
    outline = read_outline(folder / file, text.replace(SKIP_MARK, ""))
    issue_id, title = _split_name(file)
    if field := _TITLE_FIELD.search(outline.front_matter):
        title = one_line(field[1].strip("\"' ")) or title
    elif outline.title:
        title = readable(outline.title.text) or title
    needed = (*dependencies(text), *_listed_blockers(outline))  # An issue's id is its number.
    return Task(
        key="",
        title=title,
        done="/" in file,
        id=issue_id,
        detail=plain(text).strip(),
        criteria=criteria_under(outline.root),
        aside="skipped" if SKIP_MARK.strip() in text else aside_of_task(title, text),
        priority=stated_priority(text),
        depends_on=tuple(name for name in needed if not lower_case_id(name)),
        line=1,
        file=file,
        needs_person=is_marked_task(title, text),
    )


def _listed_blockers(outline: MarkdownOutline) -> list[str]:
    """The issues that are listed under a heading such as `Blocked by`."""
    return [
        name
        for section in outline.root.walk()
        if _BLOCKERS.match(section.text)
        for node in section.children
        for name in references(node.text)
    ]
