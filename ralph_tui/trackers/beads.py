"""The issues of beads, through `bd`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from ralph_tui.plans.model import Aside, Plan, Task
from ralph_tui.plans.person_marks import is_marked_field, is_marked_task
from ralph_tui.plans.task_text import TITLE_WIDTH
from ralph_tui.plans.tracker_names import BEADS
from ralph_tui.text import one_line, plain
from ralph_tui.trackers.base import Tracker, TrackerError

_LIST = ("bd", "list", "--json", "--all", "--limit", "0")  # It stops at 50 otherwise.
_BLOCKING = ("blocks", "conditional-blocks", "waits-for")
_NOT_WORK = ("merge-request", "gate", "molecule", "message", "agent", "role", "rig", "event")
_NOT_LISTED = ("pinned", "tombstone")  # a standing note; deleted


class _Link(Struct):
    depends_on_id: str = ""
    type: str = ""


class _Issue(Struct):
    id: str
    title: str = ""
    description: str = ""
    design: str = ""
    acceptance_criteria: str = ""
    notes: str = ""
    status: str = "open"
    priority: int = 0
    issue_type: str = ""
    labels: list[str] | None = None
    defer_until: datetime | None = None
    dependencies: list[_Link] | None = None

    def linked(self, *types: str) -> list[str]:
        return [link.depends_on_id for link in self.dependencies or () if link.type in types]


class _Envelope(Struct):
    data: list[_Issue] | None


class Beads(Tracker):
    name = BEADS
    install_hint = "Install beads, or name a plan file with --plan."
    failure_hint = "See what `bd list` says."

    def __init__(self, directory: Path, *, is_sandboxed: bool) -> None:
        super().__init__(directory)
        self._is_sandboxed = is_sandboxed

    def read(self, known: Sequence[Task] = ()) -> Plan:
        """Closed issues are listed too, so one that is missing was deleted."""
        answer: _Envelope | list[_Issue] | None
        answer = self._json(_Envelope | list[_Issue] | None, _LIST)  # type: ignore[arg-type]
        listed = (answer.data if isinstance(answer, _Envelope) else answer) or []
        issues = {issue.id: issue for issue in listed if issue.status not in _NOT_LISTED}
        parents = {parent for issue in issues.values() for parent in issue.linked("parent-child")}
        # An epic is only the heading of its children.
        headings = {id for id in parents & issues.keys() if issues[id].issue_type == "epic"}
        others = {issue.id for issue in issues.values() if issue.issue_type in _NOT_WORK}
        tasks = (
            _task(issue, issues, headings, others)
            for issue in issues.values()
            if issue.id not in headings and issue.id not in others
        )
        return Plan(Path(self.name), "tracker", tuple(tasks))

    def close_command(self, task: Task) -> list[str]:
        return ["bd", "close", task.id]

    def close(self, task: Task) -> None:
        """`bd` runs the hooks in the work tree, which a sandboxed agent may have written."""
        folders = (self.directory, *self.directory.parents) if self._is_sandboxed else ()
        for pattern in (".beads/hooks/on_*", ".beads/redirect"):
            if found := [path for folder in folders for path in folder.glob(pattern)]:
                cause = f"`bd close` would follow {found[0]} outside the sandbox."
                raise TrackerError(cause, "Close the task yourself.")
        super().close(task)


def _task(
    issue: _Issue, issues: Mapping[str, _Issue], headings: set[str], others: set[str]
) -> Task:
    above = list(_ancestors(issue, issues))
    epics = [parent for parent in above if parent.id in headings]
    blockers = [id for it in (issue, *above) for id in it.linked(*_BLOCKING) if id in issues]
    waits_outside = any(id in others and issues[id].status != "closed" for id in blockers)
    title = one_line(issue.title, TITLE_WIDTH) or issue.id
    parts = {
        "": issue.description,
        "Design: ": issue.design,
        "Acceptance criteria: ": issue.acceptance_criteria,
        "Notes: ": issue.notes,
    }
    detail = plain("\n\n".join(label + text.strip() for label, text in parts.items() if text))
    is_marked = any(is_marked_field("labels", label) for label in issue.labels or ())
    return Task(
        key=issue.id,
        id=issue.id,
        title=title,
        done=issue.status == "closed",
        detail=detail,
        headings=tuple(one_line(epic.title, TITLE_WIDTH) for epic in reversed(epics)),
        group_ids=tuple(epic.id for epic in epics),
        aside="blocked" if waits_outside else next(filter(None, map(_aside, (issue, *above))), ""),
        priority=issue.priority,
        depends_on=tuple(dict.fromkeys(id for id in blockers if id not in others)),
        needs_person=is_marked or "human" in (issue.labels or ()) or is_marked_task(title, detail),
    )


def _ancestors(issue: _Issue, issues: Mapping[str, _Issue]) -> Iterator[_Issue]:
    """The nearest first."""
    seen = {issue.id}
    while parents := [id for id in issue.linked("parent-child") if id in issues and id not in seen]:
        issue = issues[parents[0]]
        seen.add(issue.id)
        yield issue


def _aside(issue: _Issue) -> Aside:
    until = issue.defer_until
    if issue.status == "deferred" or (until and until.astimezone(UTC) > datetime.now(UTC)):
        return "skipped"
    return "blocked" if issue.status == "blocked" else ""
