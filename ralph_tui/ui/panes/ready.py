"""What a run would use, shown before anything is spent."""

from collections.abc import Iterator

from textual.content import Content

from ralph_tui.errors import RalphError
from ralph_tui.journal.state import Run
from ralph_tui.project.discover import Found
from ralph_tui.text import duration, plain, plural, spend
from ralph_tui.ui.lines import EMPTY, joined, mark, words
from ralph_tui.ui.marks import ACCENT, ERROR, MARKS, MUTED, WARNING
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.view import View

_LABEL = 10
Fact = tuple[str, list[Content]]


class ReadyPane(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self._lines: list[Content] = []

    def inputs(self, view: View) -> object:
        return (
            id(view.found),
            view.problem,
            view.start_error,
            view.starting,
            view.run.end,
            view.suggested_check,
        )

    def placeholder(self) -> str:
        return ""

    def rebuild(self) -> None:
        view, width = self.view, max(_LABEL + 10, self.size.width - 2)
        self.border_title = Content("Cannot start" if view.problem else "Ready")
        if not self.size.width:  # Hidden, or not laid out yet: a resize follows.
            return
        error = view.problem or view.start_error
        opening = _error(error) if error else [_invitation(view)]
        head = [line for paragraph in opening for line in _wrap(paragraph, width)]
        facts = [
            *(_facts(view.found, view.suggested_check) if view.found else ()),
            *_last_run(view.run),
        ]
        blocks = [list(_fact_lines(fact, width)) for fact in facts]
        airy = len(head) + sum(map(len, blocks)) + len(blocks) + 1 <= self.size.height
        self._lines = [EMPTY, *head] if airy else head
        for index, block in enumerate(blocks):
            self._lines += [EMPTY, *block] if airy or not index else block
        self.set_count(len(self._lines), self.cursor)

    def row(self, index: int) -> Row:
        return self._lines[index], EMPTY

    def is_marked(self, index: int) -> bool:
        return False

    def user_moves_to(self, index: int) -> None:
        """It is a page, not a list: the keys scroll it."""
        self.top = max(0, min(index, self.count - self.size.height))
        self.move_to(self.top)

    def _wheel(self, lines: int) -> None:
        self.user_moves_to(self.top + lines)

    def footnote(self) -> Content:
        return Content("j more") if self.top + self.size.height < self.count else EMPTY

    def on_resize(self) -> None:
        self.rebuild()


def _wrap(text: Content, width: int) -> list[Content]:
    return text.wrap(width) if text.cell_length > width else [text]


def _fact_lines(fact: Fact, width: int) -> Iterator[Content]:
    label, paragraphs = fact
    for paragraph in paragraphs:
        for line in _wrap(paragraph, width - _LABEL):
            yield Content.assemble((label.ljust(_LABEL), MUTED), line)
            label = ""


def _key(name: str) -> tuple[str, str]:
    return name, f"bold {ACCENT}"


def _invitation(view: View) -> Content:
    if view.starting:
        return Content("Starting…")
    return Content.assemble(
        "Press ", _key("space"), " to start, or ", _key("s"), " for one iteration."
    )


def _error(error: RalphError) -> list[Content]:
    cause = Content.assemble(mark("error"), " ", words(error.cause, f"bold {ERROR}", 1000))
    return [cause, EMPTY, words(error.hint, limit=1000)] if error.hint else [cause]


def _facts(found: Found, suggested_check: str) -> Iterator[Fact]:
    setup, options = found.setup, found.setup.options
    yield "Plan", list(_plan(found))
    yield "Prompt", _prompt(found)
    yield "Agent", [joined([words(setup.agent.name, "bold"), words(options.model)])]
    allows = setup.allows
    yield "Allows", [words(allows, WARNING if options.permissions == "all" else "")]
    blocked = "blocked for the agent" if options.pr else "blocked"
    yield "Push", [words("allowed", WARNING) if options.allow_push else words(blocked)]
    yield "Checks", [words(check) for check in options.check] or _no_check(suggested_check)
    if options.smoke:
        yield "Smoke", [words(command) for command in options.smoke]
    if options.review is not None:
        yield "Review", [words(sentence) for sentence in _gate(found)]
    if options.parallel:
        yield (
            "Lanes",
            [
                Content(
                    f"up to {plural(options.parallel, 'task')} at once, each in its own worktree"
                )
            ],
        )
    if options.parallel and options.setup:
        yield "Setup", [words(command) for command in options.setup]
    if options.service:
        yield "Services", [words(service) for service in options.service]
    yield "Limit", list(_limit(found))
    budgets = (
        spend(options.max_cost, 0),
        spend(None, options.max_tokens),
        duration(options.max_time) if options.max_time else "",
    )
    if any(budgets):
        yield "Budget", [joined(map(Content, budgets))]
    if options.on_stuck == "skip":
        yield "If stuck", [Content("sets the task aside and goes on")]
    try:
        yield "Command", [Content.styled(plain(setup.command_line()).replace("\n", "⏎"), MUTED)]
    except RalphError as error:
        yield "Command", _error(error)


def _gate(found: Found) -> Iterator[str]:
    options = found.setup.options
    reviewer = f"{options.review_agent or found.setup.agent.name} {options.review_model}".strip()
    yield (
        f"Each task gets a branch, and needs {options.review} of 100 from a fresh {reviewer} "
        f"within {plural(options.review_rounds, 'round')}."
    )
    if options.pr:
        then = "left for you to merge" if options.no_merge else "merged on green CI"
        yield f"Then the loop pushes it and opens a pull request, {then}."
    else:
        yield "Then it is left for you to merge." if options.no_merge else "Then it merges locally."


def _prompt(found: Found) -> list[Content]:
    setup = found.setup
    if not setup.contract:
        return [words(setup.prompt_source)]
    about = f"built in ({setup.contract}): build, test, tick and commit one task. m switches."
    return [Content(about), Content.styled("Write a PROMPT.md to use your own.", MUTED)]


def _no_check(suggested: str) -> list[Content]:
    if not suggested:
        return [Content.assemble("none  ", ("--check CMD sets one", MUTED))]
    return [Content.assemble(("none  ", WARNING), _key("c"), " uses ", words(suggested, "bold"))]


def _plan(found: Found) -> Iterator[Content]:
    plan = found.sources.plan
    if plan is None or not plan.tasks:
        yield Content("none: the run ends when the agent gives the sentinel")
        return
    counts = f"{len(plan.open_tasks):,} open, {plan.done_count:,} done"
    yield joined([words(found.setup.relative(plan.path), "bold"), Content(counts)])
    others = [found.setup.relative(it.path) for it in found.sources.plans if it.path != plan.path]
    if others:
        yield Content.assemble(_key("p"), " ", words(f"switches to {', '.join(others)}", MUTED))


def _limit(found: Found) -> Iterator[Content]:
    options, plan = found.setup.options, found.sources.plan
    limit = options.max_iterations
    yield Content.assemble(
        plural(limit, "iteration") if limit else "none", "  ", _key("+"), ("/", MUTED), _key("-")
    )
    if options.timeout:
        yield Content(f"{duration(options.timeout)} for each")
    if plan and 0 < limit < len(plan.waiting):
        warning = f"Fewer than the {len(plan.waiting):,} open tasks."
        yield Content.assemble(mark("warning"), " ", (warning, WARNING))


def _last_run(run: Run) -> Iterator[Fact]:
    if run.end:
        glyph, colour = MARKS[run.end.outcome]
        figures = (plural(len(run.iterations), "iteration"), spend(run.cost_usd, run.tokens))
        outcome = Content.styled(f"{glyph} {run.end.outcome}", colour)
        lines = [joined([outcome, *map(Content, figures)]), words(run.end.reason, MUTED)]
        yield "Last run", list(filter(None, lines))
