"""The plan as a folding checklist. It stays on the current task until the user moves."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct
from textual.content import Content

from ralph_tui.journal.events import TaskProgress, TaskRef
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.queries import current_tasks
from ralph_tui.text import plain
from ralph_tui.ui import labels
from ralph_tui.ui.pages.page import TaskSubject
from ralph_tui.ui.panes.base import BORDER_CELLS, ListPane
from ralph_tui.ui.rows import EMPTY, GAP, badge, dotted, glyph, inline, joined, muted, spaced
from ralph_tui.ui.theme import ERROR, MUTED, SUCCESS, WARNING
from ralph_tui.ui.viewer.search import Query

_MOST_INDENTS = 4
_BREAKPOINT = badge("breakpoint") + Content.styled("break", ERROR)


class HeadingNode(Struct):
    """A heading in the plan's outline."""

    headings: tuple[str, ...]  # from the outermost to its own
    occurrence: int  # how many before it had the same headings
    parent: "HeadingNode | None" = None
    children: "list[HeadingNode | TaskNode]" = []
    done: int = 0
    total: int = 0

    @property
    def key(self) -> object:
        return self.headings, self.occurrence


class TaskNode(Struct, frozen=True):
    """A task in the plan's outline."""

    task: Task
    parent: HeadingNode

    @property
    def key(self) -> object:
        return self.task.key


class PlanOutline:
    """A plan's tasks as a tree under their headings."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks: dict[str, TaskNode] = {}
        self._root = HeadingNode((), 0)
        shared = _count_shared_headings(tasks)
        occurrences: Counter[tuple[str, ...]] = Counter()
        path = [self._root]
        for task in tasks:
            headings = task.headings[shared:]
            while path[-1].headings != headings[: len(path) - 1]:
                path.pop()
            while len(path) <= len(headings):
                outer_headings = headings[: len(path)]
                heading = HeadingNode(outer_headings, occurrences[outer_headings], path[-1])
                occurrences[outer_headings] += 1
                path[-1].children.append(heading)
                path.append(heading)
            node = self.tasks[task.key] = TaskNode(task, path[-1])
            path[-1].children.append(node)
            for heading in path:
                heading.total += 1
                heading.done += task.done

    def visible_nodes(self, is_open: Callable[[HeadingNode], bool]) -> list[HeadingNode | TaskNode]:
        def nodes_under(heading: HeadingNode) -> Iterator[HeadingNode | TaskNode]:
            for child in heading.children:
                yield child
                if isinstance(child, HeadingNode) and is_open(child):
                    yield from nodes_under(child)

        return list(nodes_under(self._root))


class _TaskLook(NamedTuple):
    status: str  # a key of `MARKS`
    title_style: str = ""
    note: str | None = None


class PlanPane(ListPane):
    """The checklist, or the plain text of a plan that has no tasks."""

    def __init__(self) -> None:
        super().__init__()
        self._plan: Plan | None = None
        self._outline = PlanOutline(())
        self._outline_filter: Query | None = None
        self._shown_nodes: list[HeadingNode | TaskNode] = []
        self._text_lines: list[str] = []
        self._current: list[Task] = []
        self._done_count = 0
        self._closed_in: dict[str, int] = {}  # the iteration that closed each task
        self._following = True
        # Which headings are open: by the user's choice, else all that fit or hold a current task.
        self._opened_by_user: dict[object, bool] = {}
        self._around_current: set[object] = set()
        self._everything_fits = False

    def watch_view(self) -> None:
        plan, run = self.view.plan, self.view.run
        if plan is not self._plan or self.filter is not self._outline_filter:
            self._plan, self._outline_filter = plan, self.filter
            self._outline = PlanOutline(list(filter(self._is_wanted, plan.tasks if plan else ())))
            lines = plan.text.splitlines() if plan and not plan.tasks else []
            self._text_lines = list(filter(self.passes_filter, lines))
        current = current_tasks(self.view.active_run, plan)
        self._current = [task for task in current if task.key in self._outline.tasks]
        self._done_count = self.view.task_counts.done
        self._closed_in = {task.key: end.number for end in run.ended for task in end.closed}
        self._around_current = {
            heading.key
            for task in self._current
            for heading in _headings_above(self._outline.tasks[task.key])
        }
        self._fold()

    def _is_wanted(self, task: Task) -> bool:
        return self.filter is None or self.passes_filter(*task.headings, task.label)

    @property
    def current_task(self) -> Task | None:
        return next(iter(self._current), None)

    @property
    def selected_task(self) -> Task | None:
        """The task under the cursor, while this pane has the focus."""
        node = self._selected_node
        if isinstance(node, TaskNode) and self.screen.focused is self:
            return node.task
        return None

    @property
    def subject(self) -> TaskSubject | None:
        """The selected task or, for a heading, its first open one."""
        node = self._selected_node
        while isinstance(node, HeadingNode):
            node = next(filter(_has_open_task, node.children), node.children[0])
        return TaskSubject(node.task.key) if node else None

    @property
    def _selected_node(self) -> HeadingNode | TaskNode | None:
        return self._shown_nodes[self.cursor] if self._shown_nodes else None

    # Folding and moving

    def _fold(self) -> None:
        """Works out which nodes are shown, and where the cursor is among them."""
        height, outline = self.size.height, self._outline
        wanted = self._selected_node
        self._everything_fits = (
            len(outline.tasks) <= height and len(outline.visible_nodes(lambda _: True)) <= height
        )
        self._shown_nodes = outline.visible_nodes(self._is_open)
        follows_task = self._following and self._current
        if follows_task:
            wanted = outline.tasks[self._current[0].key]
        keys = [node.key for node in self._shown_nodes]
        cursor = keys.index(wanted.key) if wanted and wanted.key in keys else self.cursor
        if follows_task:  # Put it just above the middle.
            self.cursor, self.top = cursor, cursor - max(1, height // 2 - 1)
        self.set_count(len(self._shown_nodes) or len(self._text_lines), cursor)

    def _is_open(self, heading: HeadingNode) -> bool:
        by_default = (
            self._everything_fits or bool(self.filter) or heading.key in self._around_current
        )
        return self._opened_by_user.get(heading.key, by_default)

    def user_moves_to(self, index: int) -> None:
        if self._following:  # From now on, nothing may fold away under the user's cursor.
            self._opened_by_user = dict.fromkeys(self._around_current, True) | self._opened_by_user
        self._following = False
        super().user_moves_to(index)

    def reset(self) -> None:
        self._following = True
        self._opened_by_user = {}
        self._fold()

    def opens_on_single_click(self) -> bool:
        return isinstance(self._selected_node, HeadingNode)

    def action_choose(self) -> None:
        node = self._selected_node
        if isinstance(node, HeadingNode):
            self.user_moves_to(self.cursor)
            self._opened_by_user[node.key] = not self._is_open(node)
            self._fold()
        else:
            super().action_choose()

    def on_resize(self) -> None:
        self._fold()

    # Drawing

    def title(self) -> str:
        return self.with_filter(dotted("Plan", self.view.plan_name))

    def subtitle(self) -> Content:
        if self._plan is None:
            return EMPTY
        if not self._plan.tasks:
            return Content("no tasks")
        count = Content(f"{self._done_count:,}/{len(self._plan.tasks):,}")
        if self.view.plan_error:
            return joined([inline("last good state", WARNING), count])
        task = self.selected_task
        if task is None or task.done or self.view.replay:
            return count
        skip = "S unskip" if task.aside == "skipped" else "S skip"
        keys = [Content(hint) for hint in ("t next", "b break", skip)]
        with_count = joined([*keys, count])
        if with_count.cell_length <= self.size.width - BORDER_CELLS:
            return with_count
        return joined(keys, GAP)

    def placeholder(self) -> str:
        if self.view.plan_error:
            return "The plan cannot be read."
        if self.view.plan:
            return "The plan is empty. Add a task: - [ ] Add login"
        return "No plan. Tasks written in PRD.md as - [ ] Add login show up here."

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        if self._text_lines:
            return Content(plain(self._text_lines[index][:500])), EMPTY
        node = self._shown_nodes[index]
        if isinstance(node, HeadingNode):
            left, right = self._heading_item(node)
        else:
            left, right = self._task_item(node.task)
        depth = len(list(_headings_above(node)))
        return Content("  " * min(depth, _MOST_INDENTS)) + left, right

    def _heading_item(self, heading: HeadingNode) -> tuple[Content, Content]:
        arrow = muted("▾" if self._is_open(heading) else "▸")
        title, counts = heading.headings[-1], f"{heading.done}/{heading.total}"
        if heading.done == heading.total:
            return spaced(arrow, muted(title)), inline(counts, SUCCESS)
        return spaced(arrow, inline(title, "bold")), muted(counts)

    def _task_item(self, task: Task) -> tuple[Content, Content]:
        look = self._look_of(task)
        parts = [glyph(look.status), inline(task.title, look.title_style)]
        if task.label != task.title:
            parts.insert(1, muted(task.id))
        right = muted(look.note)
        if not task.done and any(_is(task, ref) for ref in self.view.run.breakpoints):
            right = spaced(right, _BREAKPOINT)
        return spaced(*parts), right

    def _look_of(self, task: Task) -> _TaskLook:
        run = self.view.active_run
        progress = labels.latest_progress(run, task.key)
        if progress and not progress.settled:
            return self._look_on_branch(progress)
        if task.done:
            number = self._closed_in.get(task.key)
            return _TaskLook("done", MUTED, f"#{number}" if number else None)
        if progress and progress.stage != "merged":
            return _TaskLook("aside", MUTED, labels.stage_label(run, progress).text)
        if run.chosen and _is(task, run.chosen):
            return _TaskLook("chosen", "bold", "next")
        if any(_is(task, skip.task) for skip in run.skipped):
            return _TaskLook("aside", WARNING, "stuck")
        if any(task.key == current.key for current in self._current):
            return _TaskLook("current", "bold", task.aside)
        if task.aside:
            return _TaskLook("aside", MUTED, task.aside)
        return _TaskLook("open")

    def _look_on_branch(self, progress: TaskProgress) -> _TaskLook:
        if progress.stage == "held":
            return _TaskLook("stuck", "bold", "held")
        if progress.lane and not self.view.run.end:
            return _TaskLook("current", "bold", labels.lane_name(progress))
        return _TaskLook("current", "bold", labels.stage_name(progress.stage))


def _is(task: Task, ref: TaskRef) -> bool:
    return ref.names(task.key, task.title)


def _headings_above(node: HeadingNode | TaskNode) -> Iterator[HeadingNode]:
    heading = node.parent
    while heading and heading.parent:  # The root stands for the whole plan.
        yield heading
        heading = heading.parent


def _has_open_task(node: HeadingNode | TaskNode) -> bool:
    if isinstance(node, HeadingNode):
        return node.done < node.total
    return not node.task.done


def _count_shared_headings(tasks: Sequence[Task]) -> int:
    """How many headings stand over every task, like the document's title. They get no row."""
    levels = zip(*{task.headings for task in tasks}, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
