"""Which of an iteration's changes are work, which tasks it closed, and whether it moved on."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk
from ralph_tui.journal.events import IterationEnded
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.alerts.source_code import changed_lines
from ralph_tui.rules.excerpt import without_timestamps
from ralph_tui.rules.notes import is_note, is_prose, reports_on, task_asks_for, text_asks_for
from ralph_tui.rules.verdict import plan_change


class Request(Struct, frozen=True):
    """What an iteration was asked for, as far as is known."""

    finished: Sequence[Task] = ()  # closed by it, in the words that they had before
    expected: Task | None = None
    prompt: str = ""  # only in a run with no plan

    @classmethod
    def of(
        cls, prompt: str, expected: Task | None, old: Plan | None, new: Plan | None
    ) -> "Request":
        if old is None:
            return cls(prompt=prompt)
        closed = {task.key for task in tasks_closed(old, new)}
        return cls([task for task in old.open_tasks if task.key in closed], expected)

    def asks_for(self, path: str) -> bool:
        if self.expected and task_asks_for(self.expected, path):
            return True
        if any(task_asks_for(task, path) or reports_on(task, path) for task in self.finished):
            return True
        return text_asks_for(self.prompt, path)


def is_unrequested_note(change: FileChange, request: Request) -> bool:
    """Creating any file that the prompt names is requested: it may be the run's first plan."""
    name = PurePosixPath(change.path).name
    if change.status == "A" and name.lower() in request.prompt.lower():
        return False
    return is_note(change.path) and not request.asks_for(change.path)


def tasks_closed(
    old: Plan | None, new: Plan | None, work: Sequence[FileChange] = ()
) -> tuple[Task, ...]:
    """Ticked tasks, and deleted ones. Tasks that were only split or swapped do not count.

    One that is added already ticked counts only with code, or with a document that it asks for.
    """
    change = plan_change(old, new)
    known = {task.key for task in old.tasks} if old else set()
    has_code = bool(_code(work))

    def counts(task: Task) -> bool:
        return task.key in known or has_code or any(task_asks_for(task, c.path) for c in work)

    fewer = max(0, len(change.vanished) - len(change.added))
    if new and not FORMATS[new.kind].gone_means_closed:
        fewer = 0
    closed = (*filter(counts, change.ticked), *change.vanished[:fewer])
    return closed if len(closed) > len(change.reopened) else ()


def _code(work: Sequence[FileChange]) -> list[FileChange]:
    return [change for change in work if not is_prose(change.path)]


# --- Work that the plan records in words, with no box ticked ---

_SAYS_DONE = re.compile(
    r"(?i)\b(?:completed?|done|finished|implemented|fixed|resolved|shipped|landed)\b|[✅✓✔☑]|\[x\]|~~"
)
_SAYS_NOT_DONE = re.compile(
    r"(?i)\b(?:not|still|almost|nearly|partial(?:ly)?|attempts?|tried|trying|retry|blocked|stuck"
    r"|failing|wip|in.progress)\b|n't\b"
)
_SUBSTANTIAL_LINES = 20


def records_work(
    work: Sequence[FileChange], plan_edit: Sequence[Hunk], previous: IterationEnded | None
) -> bool:
    """Whether an edit of the plan records new code, of this iteration or of the one before.

    Rewriting the same files is not new code, and a note on another attempt is not a record.
    """
    written = _new_lines(plan_edit)
    claims = (line for line in written if _SAYS_DONE.search(line))
    says_done = any(not _SAYS_NOT_DONE.search(line) for line in claims)
    if not work:
        unrecorded = previous and not (previous.closed or previous.recorded)
        return bool(says_done and previous and unrecorded and previous.added > previous.removed)
    code = _code(work)
    growth = sum(change.added - change.removed for change in code)
    if says_done:
        last_changed = previous.work_paths if previous else ()
        return growth > 0 or any(change.path not in last_changed for change in code)
    only_tried = any(map(_SAYS_NOT_DONE.search, written))
    return bool(plan_edit) and growth >= _SUBSTANTIAL_LINES and not only_tried


def _new_lines(edit: Sequence[Hunk]) -> list[str]:
    """The added lines, without those that only moved or had a time of day changed."""
    removed = {without_timestamps(line.text).strip() for line in changed_lines(edit, "-")}
    added = (line.text for line in changed_lines(edit, "+"))
    return [text for text in added if without_timestamps(text).strip() not in removed]


def characters_added(edit: Sequence[Hunk]) -> int:
    """By how much an edit made its files longer."""
    added = sum(len(line.text) for line in changed_lines(edit, "+"))
    return added - sum(len(line.text) for line in changed_lines(edit, "-"))
