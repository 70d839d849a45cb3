"""A task's page: what it asks for, and what it took."""

from ralph_tui.journal.state import Iteration
from ralph_tui.plans.keys import comparable_id, ids_of, needed_ids
from ralph_tui.plans.model import Plan, Task
from ralph_tui.text import duration, plural, spend
from ralph_tui.ui.details.iteration import commit_line, state_of
from ralph_tui.ui.details.page import BLANK, Line, Page, badge, facts, hint, prose, section, span
from ralph_tui.ui.details.sources import Sources
from ralph_tui.ui.details.subjects import IterationSubject, TaskSubject
from ralph_tui.ui.marks import MARKS, MUTED
from ralph_tui.ui.view import View


def task_page(sources: Sources, view: View, key: str) -> Page:
    plan = view.plan
    task = next((task for task in plan.tasks if task.key == key), None) if plan else None
    if plan is None or task is None:
        return Page(hint("This task is no longer in the plan.", "Choose another in the plan."))
    tries = [
        it
        for _, run in sources.runs(view)
        if run is view.run or run.plan == (view.run.plan or run.plan)
        for it in reversed(run.iterations)
        if _worked_on(it, task, plan)
    ][::-1]
    state = "current" if any(it.end is None for it in tries) and not task.done else _state(task)
    word = {"current": "in progress", "aside": task.aside}.get(state, state)
    place = task.file or view.plan_name
    about = [
        f"{place}:{task.line}" if task.line and place else place,
        " > ".join(task.headings),
        "" if task.priority is None else f"priority {task.priority:g}",
    ]
    status = ((word, f"bold {MARKS[state][1]}"), ("  ", ""), span(facts(about), MUTED))
    lines = [*prose(task.title, "bold"), Line(status, badge(state), wraps=True)]
    if task.detail:
        lines += [BLANK, *prose(task.detail)]
    criteria = [line for text in task.criteria for line in prose(text, "", (("• ", MUTED),))]
    lines += section("Acceptance criteria", criteria)
    needed = [line for id in task.depends_on for line in _needed(plan, id)]
    lines += section("Depends on", needed)
    own_ids = ids_of(task)
    waiting = [other for other in plan.tasks if own_ids & needed_ids(other)]
    lines += section("Needed by", [_related(other, other.id) for other in waiting])
    offer = "" if view.replay else "Press t to take it next."
    untried = "It was done outside any run kept here." if task.done else offer
    taken = [_total(tries), *map(_attempt, tries)] if tries else prose(f"None. {untried}", MUTED)
    lines += section("Iterations", taken)
    commits = [commit for it in tries if it.end for commit in it.end.commits]
    lines += section("Commits", [*map(commit_line, commits)])
    return Page(lines, title=f"Task · {task.id}" if task.id else "")


def _worked_on(it: Iteration, task: Task, plan: Plan) -> bool:
    """The tasks it closed are facts; the one it was expected to take is the next best."""
    refs = (it.end and it.end.closed) or ((it.start.task,) if it.start.task else ())
    return any(
        ref.key == task.key or all(ref.key != other.key for other in plan.tasks)
        for ref in refs
        if ref.names(task.key, task.title)
    )


def _state(task: Task) -> str:
    return "done" if task.done else "aside" if task.aside else "open"


def _needed(plan: Plan, id: str) -> list[Line]:
    named = (task for task in plan.tasks if comparable_id(id) in ids_of(task))
    return [_related(task, task.id) for task in named] or [_related(None, id)]


def _related(task: Task | None, id: str) -> Line:
    if task is None:
        return Line((span(id), (" is not in the plan", MUTED)), badge("warning"))
    row = (span(id, MUTED), (" " * bool(id), ""), span(task.title))
    return Line(row, badge(_state(task)), link=TaskSubject(task.key))


def _total(tries: list[Iteration]) -> Line:
    ends = [it.end for it in tries if it.end]
    cost = spend(sum(e.usage.cost_usd or 0 for e in ends), sum(e.usage.tokens for e in ends))
    seconds = duration(sum(end.seconds for end in ends)) if ends else ""
    shared = "shared with other tasks" * any(len(end.closed) > 1 for end in ends)
    return Line(
        ((facts([plural(len(tries), "iteration"), seconds, cost, shared]), ""),), wraps=True
    )


def _attempt(it: Iteration) -> Line:
    state, end = state_of(it), it.end
    figures = [duration(end.seconds), spend(end.usage.cost_usd, end.usage.tokens)] if end else []
    return Line(
        ((f"{state} ", MARKS[state][1]), span(end.why if end else "", MUTED)),
        ((f"#{it.number} ", MUTED), *badge(state)),
        ((facts(figures), MUTED),),
        link=IterationSubject(it.number),
    )
