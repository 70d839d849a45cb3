"""A task's pages: what it asks for and what it took, and how its branch fares in the gate."""

from collections.abc import Iterator

from textual.content import Content

from ralph_tui.agents.spend import spend, total
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.plans.model import Plan, Task, comparable_id, ids_of, needed_ids
from ralph_tui.text import duration, plural
from ralph_tui.ui import labels
from ralph_tui.ui.pages.commit import commit_line
from ralph_tui.ui.pages.iteration import finding_lines
from ralph_tui.ui.pages.page import (
    BLANK,
    BranchSubject,
    Copyable,
    IterationSubject,
    Line,
    Page,
    TaskSubject,
    caption,
    heading,
    placeholder,
    prose,
    section,
)
from ralph_tui.ui.pages.sources import PageSources
from ralph_tui.ui.rows import GAP, badge, dotted, glyph, inline, joined, muted, spaced
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ACCENT, MUTED, colour_of


def task_page(sources: PageSources, view: View, key: str) -> Page:
    plan, task = view.plan, view.task(key)
    if plan is None or task is None:
        advice = "Choose another in the plan."
        return Page(placeholder("This task is no longer in the plan.", advice))
    attempts = _attempts(sources, view, plan, task)
    lines = [*prose(task.title, "bold"), _status_line(task, attempts, view.plan_name)]
    if task.detail:
        lines += [BLANK, *prose(task.detail)]
    criteria = [line for text in task.criteria for line in prose(text, gutter=caption("•"))]
    lines += section("Acceptance criteria", criteria)
    lines += section("Depends on", list(_dependency_lines(plan, task)))
    own_ids = ids_of(task)
    dependents = [other for other in plan.tasks if own_ids & needed_ids(other)]
    lines += section("Needed by", [_task_line(other) for other in dependents])
    lines += section("Iterations", _attempt_lines(view, task, attempts))
    commits = [commit for attempt in attempts if attempt.end for commit in attempt.end.commits]
    lines += section("Commits", [commit_line(commit) for commit in commits])
    return Page(lines, title=dotted("Task", task.id))


def _attempts(sources: PageSources, view: View, plan: Plan, task: Task) -> list[Iteration]:
    """The iterations that worked on a task, in every run of this plan, the oldest first."""
    attempts = []
    for _, run in reversed(list(sources.runs(view))):
        if not view.run.plan or run.plan in view.run.plan_paths:
            attempts += [each for each in run.iterations if _worked_on(each, task, plan)]
    return attempts


def _worked_on(iteration: Iteration, task: Task, plan: Plan) -> bool:
    """True if it closed the task or, having closed none, was expected to take it."""
    if iteration.end and iteration.end.closed:
        refs = iteration.end.closed
    elif iteration.start.task:
        refs = (iteration.start.task,)
    else:
        return False
    # The title is enough only if no other task has that key.
    return any(
        ref.key == task.key or all(ref.key != other.key for other in plan.tasks)
        for ref in refs
        if ref.names(task.key, task.title)
    )


def _task_status(task: Task) -> str:
    if task.done:
        return "done"
    return "aside" if task.aside else "open"


def _status_line(task: Task, attempts: list[Iteration], plan_name: str) -> Line:
    status = _task_status(task)
    label = task.aside if status == "aside" else status
    if not task.done and any(attempt.end is None for attempt in attempts):
        status, label = "current", "in progress"
    place = task.file or plan_name
    if place and task.line:
        place += f":{task.line}"
    facts = [place, " > ".join(task.headings)]
    if task.priority is not None:
        facts.append(f"priority {task.priority:g}")
    text = inline(label, f"bold {colour_of(status)}") + GAP + muted(dotted(*facts))
    return Line(text, badge(status), overflow="wrap")


def _dependency_lines(plan: Plan, task: Task) -> Iterator[Line]:
    for task_id in task.depends_on:
        named = [other for other in plan.tasks if comparable_id(task_id) in ids_of(other)]
        yield from map(_task_line, named)
        if not named:
            yield Line(spaced(inline(task_id), muted("is not in the plan")), badge("warning"))


def _task_line(task: Task) -> Line:
    text = spaced(muted(task.id), inline(task.title))
    return Line(text, badge(_task_status(task)), link=TaskSubject(task.key))


def _attempt_lines(view: View, task: Task, attempts: list[Iteration]) -> list[Line]:
    if attempts:
        return [*prose(_totals(attempts)), *map(_attempt_line, attempts)]
    if task.done:
        return prose("None. It was done outside any run kept here.", MUTED)
    if view.replay:
        return prose("None.", MUTED)
    return prose("None. Press t to take it next.", MUTED)


def _totals(attempts: list[Iteration]) -> str:
    ends = [attempt.end for attempt in attempts if attempt.end]
    facts = [plural(len(attempts), "iteration")]
    if ends:
        usage = total(end.usage for end in ends)
        facts += [duration(sum(end.seconds for end in ends)), spend(usage)]
    if any(len(end.closed) > 1 for end in ends):
        facts.append("shared with other tasks")
    return dotted(*facts)


def _attempt_line(iteration: Iteration) -> Line:
    status = "undone" if iteration.undone else iteration.verdict or "running"
    text, figures = inline(status, colour_of(status)), None
    if end := iteration.end:
        text = spaced(text, muted(end.why))
        figures = dotted(duration(end.seconds), spend(end.usage))
    gutter = caption(f"#{iteration.number}") + badge(status)
    return Line(text, gutter, muted(figures), link=IterationSubject(iteration.number))


def branch_page(run: Run, subject: BranchSubject) -> Page:
    progress = subject.progress_in(run)
    if progress is None:
        return Page(placeholder("This task has no branch here.", "Choose one in the pipeline."))
    lines = [*_branch_summary(run, progress), *_review_lines(run, progress)]
    if progress.url:
        return Page(lines, copyable=Copyable(progress.url, "the pull request's link"))
    return Page(lines)


def _branch_summary(run: Run, progress: TaskProgress) -> Iterator[Line]:
    yield from prose(progress.task.title, "bold")
    stage = labels.stage_label(run, progress)
    status = [(badge(stage.status) + inline(stage.text, stage.colour)).stylize("bold")]
    if run.start.review is not None:
        rounds = f"round {labels.round_of(progress)} of {run.start.review_rounds}"
        status.append(muted(dotted(rounds, f"pass mark {run.start.review}")))
    yield Line(joined(status, GAP), overflow="wrap")
    stages = [
        glyph(status) + Content.styled(name, colour_of(status))
        for name, status in labels.stage_statuses(run, progress).items()
    ]
    yield Line(spaced(*stages), overflow="wrap")
    branches = f"{progress.branch} → {progress.base}"
    if progress.stage in ("held", "open", "skipped"):
        branches += " (kept)"
    yield from prose(branches, gutter=caption("Branch"))
    yield from prose(progress.url, ACCENT, caption("Pull request"))
    if progress.stage not in ("merged", "open"):
        yield from prose(progress.directory, gutter=caption("Worktree"))
    yield from section("Why it was held", prose(progress.why_held))


def _review_lines(run: Run, progress: TaskProgress) -> Iterator[Line]:
    """What is left to fix, unless the last review says so itself; then each review."""
    reviews = labels.reviews_of(run, progress)
    last_findings = reviews[-1].findings.strip() if reviews else None
    repeats_review = last_findings and last_findings in progress.feedback
    if not progress.settled and not repeats_review:
        yield from section("To fix", prose(progress.feedback))
    for nth, review in reversed(list(enumerate(reviews, 1))):
        score = labels.score_label(run, review.score)
        yield BLANK
        yield heading(f"Review {nth} · #{review.number}", score, IterationSubject(review.number))
        yield from finding_lines(review)
    if not reviews and run.start.review is not None:
        yield BLANK
        yield from prose("No review yet.", MUTED)
