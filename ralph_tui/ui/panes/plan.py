"""The plan as a folding checklist that stays on the current task until the user moves."""

from textual.content import Content

from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.queries import current_tasks
from ralph_tui.text import plain
from ralph_tui.ui import gate
from ralph_tui.ui.details.subjects import TaskSubject
from ralph_tui.ui.lines import EMPTY, joined, mark, words
from ralph_tui.ui.marks import ERROR, MUTED, SUCCESS, WARNING
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.panes.outline import Group, Leaf, Outline, ancestors
from ralph_tui.ui.view import View

_BREAK = mark("breakpoint") + Content.styled(" break", ERROR)
_BORDER_CELLS = 4  # around a footnote


class PlanPane(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self._plan: Plan | None = None
        self._outline = Outline(())
        self._rows: list[Group | Leaf] = []
        self._text: list[str] = []
        self._folds: dict[object, bool] = {}  # the user's own; True is open
        self._around_current: set[object] = set()
        self._current: list[str] = []
        self._closed_in: dict[str, int] = {}
        self._all_fit = False
        self._following = True

    def inputs(self, view: View) -> object:
        run = view.run
        marks = run.iterations, run.chosen, run.skipped, run.breakpoints, run.task_progress, run.end
        return id(view.plan), view.plan_name, view.plan_error, marks, view.ready

    @property
    def selected(self) -> Task | None:
        row = self._rows[self.cursor] if self.has_focus and self._rows else None
        return row.task if isinstance(row, Leaf) else None

    @property
    def subject(self) -> TaskSubject | None:
        """For a heading, its first open task."""
        row = self._rows[self.cursor] if self._rows else None
        while isinstance(row, Group):
            row = next(filter(_has_open_task, row.children), row.children[0])
        return TaskSubject(row.key) if row else None

    @property
    def current(self) -> Task | None:
        return self._outline.leaves[self._current[0]].task if self._current else None

    def placeholder(self) -> str:
        if self.view.plan_error:
            return "The plan cannot be read."
        if self.view.plan:
            return "The plan is empty. Add a task: - [ ] Add login"
        return "No plan. Tasks written in PRD.md as - [ ] Add login show up here."

    def rebuild(self) -> None:
        plan = self.view.plan
        if plan is not self._plan:
            self._plan = plan
            self._outline = Outline(plan.tasks if plan else ())
            self._text = plan.text.splitlines() if plan and not plan.tasks else []
        self.border_title = joined([Content("Plan"), words(self.view.plan_name)], Content(" · "))
        self._closed_in = {
            task.key: end.number for end in self.view.run.ended for task in end.closed
        }
        self._current = [task.key for task in current_tasks(self.view.active_run, plan)]
        leaves = self._outline.leaves
        self._around_current = {it.key for key in self._current for it in ancestors(leaves[key])}
        self._lay_out()

    def _is_chosen(self, task: Task) -> bool:
        chosen = self.view.run.chosen
        return chosen is not None and chosen.names(task.key, task.title)

    def _is_set_aside(self, task: Task) -> bool:
        skipped = () if self.view.ready else self.view.run.skipped
        return any(it.task.names(task.key, task.title) for it in skipped)

    def _lay_out(self) -> None:
        under_cursor = self._rows[self.cursor].key if self.cursor < len(self._rows) else None
        height = self.size.height
        self._all_fit = len(self._outline.leaves) <= height and (
            len(self._outline.rows(lambda group: True)) <= height
        )
        self._rows = self._outline.rows(self._is_open)
        wanted = self._current[0] if self._following and self._current else under_cursor
        at = next((at for at, row in enumerate(self._rows) if row.key == wanted), self.cursor)
        if self._following and self._current:
            self.cursor, self.top = at, at - max(1, height // 2 - 1)
        self.set_count(len(self._rows) or len(self._text), at)

    def _is_open(self, group: Group) -> bool:
        return self._folds.get(group.key, self._all_fit or group.key in self._around_current)

    def row(self, index: int) -> Row:
        if self._text:
            return Content(plain(self._text[index][:500]).expandtabs(4)), EMPTY
        row = self._rows[index]
        left, right = self._heading(row) if isinstance(row, Group) else self._task_row(row.task)
        return Content.assemble("  " * min(row.depth, 4), left), right

    def _heading(self, group: Group) -> Row:
        finished = group.done == group.total
        arrow = ("▾ " if self._is_open(group) else "▸ ", MUTED)
        title = words(group.title, MUTED if finished else "bold")
        counts = Content.styled(f"{group.done}/{group.total}", SUCCESS if finished else MUTED)
        return Content.assemble(arrow, title), counts

    def _task_row(self, task: Task) -> Row:
        task_progress = () if self.view.ready else reversed(self.view.run.task_progress)
        progress = next((it for it in task_progress if it.task.key == task.key), None)
        if progress and progress.stage == "held":
            name, style, note = "stuck", "bold", "held"
        elif progress and not progress.settled:
            name, style, note = "current", "bold", progress.stage.replace("ci", "CI")
            note = f"lane {progress.lane}" if progress.lane and not self.view.run.end else note
        elif progress and progress.stage != "merged" and not task.done:
            name, style, note = "aside", MUTED, gate.standing(self.view.run, progress)[1]
        elif task.done:
            number = self._closed_in.get(task.key)
            name, style, note = "done", MUTED, f"#{number}" if number else ""
        elif self._is_chosen(task):
            name, style, note = "chosen", "bold", "next"
        elif self._is_set_aside(task):
            name, style, note = "aside", WARNING, "stuck"
        elif task.key in self._current:
            name, style, note = "current", "bold", task.aside
        else:
            name, style, note = ("aside", MUTED, task.aside) if task.aside else ("open", "", "")
        label = EMPTY if task.label == task.title else words(task.id, MUTED)
        parts = [mark(name), label, words(task.title, style)]
        if not task.done and any(
            it.names(task.key, task.title) for it in self.view.run.breakpoints
        ):
            return joined(parts, Content(" ")), joined([words(note, MUTED), _BREAK], Content(" "))
        return joined(parts, Content(" ")), Content.styled(note, MUTED)

    def footnote(self) -> Content:
        plan = self._plan
        if plan is None:
            return EMPTY
        if not plan.tasks:
            return Content("no tasks")
        count = Content(f"{self.view.done_tasks:,}/{len(plan.tasks):,}")
        if self.view.plan_error:
            return joined([Content.styled("last good state", WARNING), count])
        task = self.selected
        if task is None or task.done or self.view.replay:
            return count
        keys = ("t next", "b break", "S unskip" if task.aside == "skipped" else "S skip")
        full = joined([*map(Content, keys), count])
        fits = full.cell_length <= self.size.width - _BORDER_CELLS
        return full if fits else Content("  ".join(keys))

    def user_moves_to(self, index: int) -> None:
        if self._following:  # Nothing may fold away under the user's cursor.
            self._folds = dict.fromkeys(self._around_current, True) | self._folds
        self._following = False
        super().user_moves_to(index)

    def go_home(self) -> None:
        self._following = True
        self._folds = {}
        self._lay_out()

    def opens_on_click(self) -> bool:
        return bool(self._rows) and isinstance(self._rows[self.cursor], Group)

    def action_choose(self) -> None:
        row = self._rows[self.cursor] if self._rows else None
        if isinstance(row, Group):
            self.user_moves_to(self.cursor)
            self._folds[row.key] = not self._is_open(row)
            self._lay_out()
        else:
            super().action_choose()

    def on_resize(self) -> None:
        self._lay_out()


def _has_open_task(row: Group | Leaf) -> bool:
    return row.done < row.total if isinstance(row, Group) else not row.task.done
