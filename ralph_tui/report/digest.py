"""The digest: what a report says about one run, worked out once for all the formats."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.spend import explain_marks, short_limit_warning, spend, total
from ralph_tui.config.bookkeeping import work_test
from ralph_tui.errors import RalphError
from ralph_tui.git.diff import changed_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import head_tree
from ralph_tui.journal.events import Reviewed, TaskRef
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.past_runs import plan_at, read_events, snapshots, undone_numbers
from ralph_tui.journal.state import Change, Iteration, Run
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.journal.tracker_list import read_tracker_list
from ralph_tui.report.redact import private_files, redacted
from ralph_tui.report.reviews import GatedTask, gated, score_words
from ralph_tui.rules.alerts.destroyed import WORK_DESTROYED, still_lost
from ralph_tui.rules.queries import closed_tasks, task_counts, unmerged_tasks
from ralph_tui.rules.verdict import was_cut_off_at_work
from ralph_tui.text import duration, listed, one_line, plural

# In the order in which they are listed.
LABELS = {
    WORK_DESTROYED: "Work destroyed",
    "ignored-committed": "Ignored file committed",
    "merged-anyway": "Merged anyway",
    "placeholder": "Placeholder",
    "tests-weakened": "Weakened tests",
    "empty-tick": "Empty tick",
    "plan-changed": "Plan changed",
    "failing-check": "Failing check",
    "uncommitted": "Uncommitted work",
}
_LONGEST_LOSS = 4000


class Concern(Struct, frozen=True):
    """Something that a person should look at before merging the run's work."""

    kind: str
    evidence: str
    iteration: int | None = None
    file: str | None = None
    line: int | None = None

    @property
    def label(self) -> str:
        return LABELS[self.kind]

    @property
    def text(self) -> str:
        """The evidence, followed by the file and line unless it names them already."""
        place = one_line(":".join(str(part) for part in (self.file, self.line) if part))
        if place in self.evidence:
            return self.evidence
        return f"{self.evidence} ({place})"


def concerns(run: Run) -> list[Concern]:
    """The concerns that the journal alone shows, in the order of `LABELS`."""
    found = [*_destroyed(run), *_from_alerts(run), *_merged_anyway(run), *_failing_checks(run)]
    return sorted(found, key=lambda concern: list(LABELS).index(concern.kind))


def _destroyed(run: Run) -> Iterator[Concern]:
    """These stay listed after an undo, if there is something that it could not bring back."""
    for iteration in run.iterations:
        for alert in iteration.alerts:
            if alert.kind == WORK_DESTROYED and (not iteration.undone or still_lost(iteration)):
                text = alert.evidence.removeprefix(f"#{iteration.number} ")
                text += f" {without_keys(alert.next_move)}"
                yield Concern(alert.kind, one_line(text, _LONGEST_LOSS), iteration.number)


def without_keys(next_move: str) -> str:
    """An alert's next move gives the dashboard's keys in brackets, which mean nothing elsewhere."""
    return re.sub(r" \((?:[a-zA-Z]|space)\)", "", next_move)


def _from_alerts(run: Run) -> Iterator[Concern]:
    kept = [iteration for iteration in run.iterations if not iteration.undone]
    committing = (iteration.number for iteration in kept if iteration.end and iteration.end.commits)
    last_commit = max(committing, default=0)
    for iteration in kept:
        for alert in iteration.alerts:
            committed_later = alert.kind == "uncommitted" and iteration.number < last_commit
            if alert.kind in LABELS and alert.kind != WORK_DESTROYED and not committed_later:
                evidence = one_line(alert.evidence.removeprefix(f"#{iteration.number} "), 500)
                yield Concern(
                    alert.kind, evidence, iteration.number, alert.file or None, alert.line or None
                )


def _merged_anyway(run: Run) -> Iterator[Concern]:
    fault = "was held in its lane" if run.start.review is None else "did not pass the gate"
    for progress in run.task_progress:
        if progress.forced and progress.stage == "merged":
            yield Concern("merged-anyway", f"“{one_line(progress.task.title)}” {fault}.")


def _failing_checks(run: Run) -> Iterator[Concern]:
    checked = [iteration for iteration in run.iterations if iteration.end and iteration.end.checks]
    last = next((iteration.end for iteration in reversed(checked) if not iteration.undone), None)
    results = run.checks
    if checked and checked[-1].undone:  # The latest results judged work that is gone.
        results = last.checks if last else ()
    number = last.number if last else None
    for check in results:
        if not check.passed:
            state = "fails" if check.broken else "has never passed"
            yield Concern("failing-check", f"{one_line(check.command)} {state}.", number)


READ_FIRST = "What to read before merging"
NOTHING_TO_READ = "Nothing was flagged. That is no substitute for reading the diff."
_PATHS_NAMED = 5
_MOST_LEFT_OPEN = 100  # A run's end names no more open tasks than this.


class IterationRow(Struct, frozen=True):
    """One iteration, with the words that a report shows for it."""

    iteration: Iteration
    seconds: float
    review: Reviewed | None = None
    agent: str = ""  # if it is not the one that the run began with

    @property
    def verdict(self) -> str:
        if self.iteration.undone:
            return "undone"
        return self.iteration.verdict or "running"

    @property
    def title(self) -> str:
        role, title = self.iteration.start.role, one_line(self.iteration.title, 120)
        if self.agent:
            title = f"{title} [{one_line(self.agent)}]".strip()
        if self.review:
            return f"review, {score_words(self.review.score)}: {title}"
        if role == "build":
            return title
        return f"{role}: {title}".removesuffix(": ")

    @property
    def spend(self) -> str:
        return _spend([self])

    @property
    def changes(self) -> str:
        end = self.iteration.end
        if not (end and end.work_files):
            return ""
        return f"+{end.added:,} -{end.removed:,}"

    @property
    def alerts(self) -> str:
        return ", ".join(alert.kind for alert in self.iteration.alerts)

    @property
    def wasted(self) -> bool:
        """Whether it achieved nothing. A review is not meant to change anything, so may be idle."""
        end = self.iteration.end
        if self.verdict == "failed" and end and was_cut_off_at_work(end):
            return any(check.broken for check in end.checks)
        idle = self.verdict == "idle" and self.iteration.start.role == "build"
        return idle or self.verdict in ("failed", "aborted", "undone")


class Digest(Struct, frozen=True):
    """All that a report says about a run."""

    run: Run
    concerns: list[Concern]
    closed: list[str]
    left: list[str]  # open and not skipped, as far as their titles are known
    left_count: int
    skipped: list[str]
    seconds: float
    rows: list[IterationRow]

    @property
    def outcome(self) -> str:
        return self.run.end.outcome if self.run.end else self.run.state

    @property
    def reason(self) -> str:
        if not self.run.end:
            return "The run has not ended."
        return one_line(self.run.end.reason, 500)

    @property
    def has_destroyed_work(self) -> bool:
        """If so, the concerns come before all else."""
        return any(concern.kind == WORK_DESTROYED for concern in self.concerns)

    @property
    def gated(self) -> list[GatedTask]:
        return gated(self.run)

    @property
    def reviews_title(self) -> str:
        if self.run.start.review is None:
            return f"Lanes ({self.run.start.parallel} at once)"
        return f"Reviews (pass mark {self.run.start.review})"

    @property
    def wasted(self) -> list[IterationRow]:
        return [row for row in self.rows if row.wasted]

    @property
    def context(self) -> str:
        start = self.run.start
        parts = (local_time(start.at), start.agent, start.model, start.branch, self.run.plan_name)
        return " · ".join(one_line(part) for part in parts if part)

    @property
    def figures(self) -> list[tuple[str, str, str]]:
        """The headline figures, each as a name, a value and a remark."""
        figures = []
        if self.run.plan_name:
            rest = f"{self.left_count:,} left, {len(self.skipped):,} skipped"
            figures.append(("Tasks", f"{len(self.closed):,} closed", rest))
        figures.append(("Time", duration(self.seconds), ""))
        figures.append(("Cost", _spend(self.rows) or "not reported", explain_marks(self.run.usage)))
        if warnings := [end.limit_warning for end in self.run.ended if end.limit_warning]:
            latest = max(reversed(warnings), key=lambda warning: warning.overage)
            figures.append(("Limit", short_limit_warning(latest), ""))
        wasted, lost = self.wasted, []
        if wasted:
            lost = [duration(sum(row.seconds for row in wasted)), _spend(wasted)]
        share = f"{len(wasted):,} of {plural(len(self.rows), 'iteration')}"
        figures.append(("Wasted", share, ", ".join(filter(None, lost))))
        return figures

    @property
    def lists(self) -> list[tuple[str, list[str]]]:
        """The closed, left and skipped tasks and the changes to the run, where there are any."""
        left = list(self.left)
        if self.left_count > len(left):
            left.append(f"{plural(self.left_count - len(left), 'task')} not listed")
        lists = {
            "Closed": self.closed,
            "Left": left,
            "Skipped": self.skipped,
            "Changed during the run": list(map(_change_text, self.run.changes)),
        }
        return [(name, list(map(one_line, items))) for name, items in lists.items() if items]


def digest(repo: Repo, follower: Follower) -> Digest:
    """Works out the digest of a run from its journal and its snapshots."""
    run = with_undone(redacted(repo, follower.run), undone_numbers(Store(repo.state_dir)))
    seen = snapshots(read_events(follower.folder))
    closed = closed_tasks(run)
    skipped = _without((skip.task for skip in run.skipped), closed)
    skipped += _without(_tasks_at(run, "skipped"), skipped)
    skipped += _without(run.end.skipped if run.end else (), skipped)
    still_open, unnamed = _open_tasks(repo, run, seen, follower.folder)
    undone = (iteration.end for iteration in run.iterations if iteration.undone and iteration.end)
    taken_back = (task for end in undone for task in end.closed)
    still_open += _without((*taken_back, *unmerged_tasks(run)), closed + still_open, once=True)
    for_a_person = _tasks_at(run, "open")
    left = [task.title for task in _without(still_open, skipped + for_a_person)]
    reviews = {review.number: review for review in run.reviews}
    now = time.time()
    return Digest(
        run=run,
        concerns=_concerns(repo, run, seen),
        closed=[task.title for task in closed],
        left=left,
        left_count=len(left) + unnamed,
        skipped=[task.title for task in skipped],
        seconds=run.seconds(now),
        rows=[
            IterationRow(
                iteration,
                run.seconds(now, iteration),
                reviews.get(iteration.number),
                _other_agent(run, iteration),
            )
            for iteration in run.iterations
        ],
    )


def _other_agent(run: Run, iteration: Iteration) -> str:
    is_usual = (iteration.agent, iteration.model) == (run.start.agent, run.start.model)
    return "" if is_usual else iteration.agent_label


def _change_text(change: Change) -> str:
    when = f"At #{change.after_iteration}" if change.after_iteration else "At the start"
    text = f"{change.key} = {change.text}" if change.key else change.text
    return f"{when}: {text}"


def _tasks_at(run: Run, stage: str) -> list[TaskRef]:
    return [progress.task for progress in run.task_progress if progress.stage == stage]


def with_undone(run: Run, undone: Collection[int]) -> Run:
    """The run with exactly these iterations marked as undone, which a later run may have done."""
    marked = (replace(iteration, undone=iteration.number in undone) for iteration in run.iterations)
    return replace(run, iterations=tuple(marked))


def local_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def _spend(rows: Sequence[IterationRow]) -> str:
    return spend(total(row.iteration.end.usage for row in rows if row.iteration.end))


def _without(
    tasks: Iterable[TaskRef], others: Sequence[TaskRef], *, once: bool = False
) -> list[TaskRef]:
    """The tasks that share no key or title with the others; with `once`, nor with each other."""
    keys, titles = {task.key for task in others}, {task.title for task in others}
    kept = []
    for task in tasks:
        if task.key not in keys and task.title not in titles:
            kept.append(task)
            if once:
                keys.add(task.key)
                titles.add(task.title)
    return kept


def _open_tasks(
    repo: Repo, run: Run, seen: Sequence[Snapshot], folder: RunFolder
) -> tuple[list[TaskRef], int]:
    """The open tasks whose titles are known, and how many more there are."""
    if run.start.tracker or (seen and run.plan):
        with suppress(RalphError):
            if run.start.tracker:
                plan = read_tracker_list(folder)
            else:
                plan = plan_at(repo, seen[-1], run.plan_paths)
            return [TaskRef(task.key, task.title) for task in plan.open_tasks], 0
    named = list(run.end.left_open) if run.end else []
    done, total = task_counts(run)
    if 0 < len(named) < _MOST_LEFT_OPEN:
        return named, 0
    return named, max(0, total - done - len(named))


def _concerns(repo: Repo, run: Run, seen: Sequence[Snapshot]) -> list[Concern]:
    """The run's concerns. What was left uncommitted is taken from the snapshots, if they exist."""
    found = concerns(run)
    if not seen:
        return found
    try:
        touched = {change.path for change in changed_files(repo, seen[0].tree, seen[-1].tree)}
        dirty = changed_files(repo, head_tree(repo, seen[-1]), seen[-1].tree)
    except RalphError:
        return found
    is_work = work_test(run.own_files, run.start.bookkeeping)
    paths = [change.path for change in dirty if change.path in touched and is_work(change.path)]
    private = private_files(repo, run, paths)
    paths = [path for path in paths if path not in private]
    found = [concern for concern in found if concern.kind != "uncommitted"]
    if not paths:
        return found
    evidence = f"left {one_line(listed(paths, _PATHS_NAMED), 500)} uncommitted."
    ends = (
        iteration.end
        for iteration in reversed(run.iterations)
        if iteration.end and not iteration.undone
    )
    number = next((end.number for end in ends if set(end.work_paths) & set(paths)), None)
    return [*found, Concern("uncommitted", evidence, number, paths[0])]
