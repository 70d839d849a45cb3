"""One GitHub issue: what is asked about it, whether its text is trusted, and its task."""

import re
from collections.abc import Set
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from ralph_tui.plans.issues import read_issue
from ralph_tui.plans.model import Task, comparable_id
from ralph_tui.plans.person_marks import is_marked_field
from ralph_tui.plans.task_text import TITLE_WIDTH, aside_of_status, rank
from ralph_tui.text import one_line, plain

FIELDS = """number title body lastEditedAt author { login }
labels(first: 30) { nodes { name } }
comments(last: 30) { nodes { body author { login } } }
userContentEdits(first: 20) { totalCount nodes { editedAt editor { login } } }
timelineItems(last: 40, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes { __typename
  ... on LabeledEvent { createdAt actor { login } label { name } }
  ... on RenamedTitleEvent { createdAt actor { login } } } }"""
# Older GitHub Enterprise servers lack these.
LINK_FIELDS = """blockedBy(first: 50) { nodes { number state repository { nameWithOwner } } }
subIssues(first: 100) { nodes { number state repository { nameWithOwner } } }"""

_REJECTED = {"duplicate", "invalid", "spam", "wontfix"}
_PRIORITY_PREFIX = re.compile(r"(?i)^prio(?:rity)?\W*|\W*priority$")
_Node = TypeVar("_Node")


class _List(Struct, Generic[_Node], rename="camel"):
    nodes: list[_Node] = []
    total_count: int = 0


class _User(Struct):
    login: str


class _Label(Struct):
    name: str


class _Comment(Struct):
    body: str
    author: _User | None


class _Edit(Struct, rename="camel"):
    edited_at: str  # ISO 8601 in UTC, so it sorts as text
    editor: _User | None


class _Event(Struct, rename="camel"):
    created_at: str
    actor: _User | None
    label: _Label | None = None  # None for a change of title


class _Repository(Struct, rename="camel"):
    name_with_owner: str


class Blocker(Struct):
    number: int
    state: str
    repository: _Repository


def _is_in(user: _User | None, writers: Set[str]) -> bool:
    return user is not None and user.login in writers


class Issue(Struct, rename="camel"):
    number: int
    title: str
    body: str
    last_edited_at: str | None
    author: _User | None
    labels: _List[_Label]
    comments: _List[_Comment]
    edits: _List[_Edit] = field(name="userContentEdits")
    events: _List[_Event] = field(name="timelineItems")
    blocked_by: _List[Blocker] | None = None
    sub_issues: _List[Blocker] | None = None

    @property
    def label_names(self) -> set[str]:
        return {label.name.casefold() for label in self.labels.nodes}

    @property
    def is_rejected(self) -> bool:
        return not _REJECTED.isdisjoint(self.label_names)

    @property
    def open_blockers(self) -> list[Blocker]:
        links = (it for links in (self.blocked_by, self.sub_issues) if links for it in links.nodes)
        return [link for link in links if link.state == "OPEN"]

    def is_trusted(self, writers: Set[str], label: str) -> bool:
        """Opened by a writer; or given the label (with none, any) by one, as it now reads."""
        if _is_in(self.author, writers):
            return True
        wanted = {label.casefold()} if label else self.label_names
        approvals = [
            event.created_at
            for event in self.events.nodes
            if event.label and event.label.name.casefold() in wanted
            if _is_in(event.actor, writers)
        ]
        return bool(approvals) and self._last_edit_by_outsider(writers) < max(approvals)

    def as_task(self, writers: Set[str] | None) -> Task:
        """Only the comments of `writers` are part of it; with None, all are."""
        title = one_line(self.title, TITLE_WIDTH) or "(untitled)"
        read = read_issue(Path(), f"{self.number}.md", f"# {title}\n\n{plain(self.body)}")
        comments = [
            f"A comment: {comment.body.strip()}"
            for comment in self.comments.nodes
            if writers is None or _is_in(comment.author, writers)
        ]
        labels = sorted(self.label_names)
        ranks = (rank(_PRIORITY_PREFIX.sub("", label)) for label in labels if not label.isdigit())
        numbers = filter(str.isdecimal, map(comparable_id, read.depends_on))
        return replace(
            read,
            key=f"#{self.number}",
            id=f"#{self.number}",
            title=title,
            detail=plain("\n\n".join([self.body.strip(), *comments])).strip(),
            priority=min((it for it in ranks if it is not None), default=read.priority),
            depends_on=tuple(f"#{number}" for number in numbers),
            aside=read.aside or next(filter(None, map(aside_of_status, labels)), ""),
            needs_person=read.needs_person or any(is_marked_field("labels", it) for it in labels),
            file="",
            line=0,
        )

    def _last_edit_by_outsider(self, writers: Set[str]) -> str:
        edits, events = self.edits, self.events.nodes
        times = [edit.edited_at for edit in edits.nodes if not _is_in(edit.editor, writers)]
        times += [it.created_at for it in events if not (it.label or _is_in(it.actor, writers))]
        if not edits.nodes or edits.total_count > len(edits.nodes):  # Who edited is not known.
            times.append(self.last_edited_at or "")
        return max(times, default="")
