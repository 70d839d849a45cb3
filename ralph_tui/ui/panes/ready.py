"""The ready screen: what a run would use, and what stands in its way, before anything is spent."""

from collections.abc import Iterator

from textual.content import Content
from textual.reactive import var

from ralph_tui.agents.spend import spend
from ralph_tui.config.options import AGENT_KEYS, BUDGET_KEYS, budget_texts
from ralph_tui.config.setup import Setup, origin_of
from ralph_tui.errors import RalphError
from ralph_tui.journal.state import Run
from ralph_tui.project.survey import ProjectFinding
from ralph_tui.text import duration, one_line, plain, plural
from ralph_tui.ui.pages.page import BLANK, Line, Page
from ralph_tui.ui.rows import EMPTY, GAP, badge, inline, joined, key_hint, muted, spaced
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ERROR, KEY, MUTED, WARNING, colour_of
from ralph_tui.ui.viewer.page_view import PageView
from ralph_tui.ui.viewer.viewer import MARGINS

_LABEL_CELLS = 10
_LONGEST_ERROR = 1000
_OPENING_CELLS = 60
_PLAN_PROBLEMS_LISTED = 3
_KEYS_OF_LABEL = {
    "Plan": ("plan",),
    "Prompt": ("prompt",),
    "Agent": (*AGENT_KEYS, "model"),
    "Fallback": ("fallback",),
    "Escalate": ("escalate",),
    "Allows": ("permissions", "sandbox"),
    "Push": ("allow_push",),
    "Checks": ("check",),
    "Smoke": ("smoke",),
    "Review": ("review",),
    "Lanes": ("parallel",),
    "Setup": ("setup",),
    "Services": ("service",),
    "Limit": ("max_iterations", "timeout"),
    "Budget": BUDGET_KEYS,
    "If stuck": ("on_stuck",),
}


class ReadyPane(PageView):
    view: var[View] = var(View(), init=False)

    def watch_view(self) -> None:
        if self.view.ready:
            self._write_page()

    def on_resize(self) -> None:
        self._write_page()

    def title(self) -> str:
        return "Cannot start" if self.view.problem else "Ready"

    def subtitle(self) -> Content:
        return EMPTY if self.shows_end else Content("j more")

    def _write_page(self) -> None:
        """The settings have blank lines between them if that leaves them all in view."""
        headline = _headline(self.view)
        blocks = [list(_finding_lines(self.view))]
        for label, texts in _settings(self.view):
            blocks.append(_labelled(label, _with_origin(self.view, label, texts)))
        lines = [BLANK, *headline]
        for block in filter(None, blocks):
            lines += [BLANK, *block]
        width, height = self.size
        if sum(len(line.rows(width - MARGINS, wrap_code=True)) for line in lines) > height:
            lines = [*headline, BLANK, *(line for block in blocks for line in block)]
        self.update_page(Page(lines))


def _line(text: Content, gutter: Content = EMPTY) -> Line:
    return Line(text, gutter, overflow="wrap")


def _labelled(label: str, texts: list[Content]) -> list[Line]:
    lines = []
    for text in texts:
        lines.append(_line(text, Content.styled(label.ljust(_LABEL_CELLS), MUTED)))
        label = ""
    return lines


def _headline(view: View) -> list[Line]:
    if error := view.problem or view.start_error:
        return [_line(text) for text in _error_texts(error)]
    if view.starting:
        return [_line(Content("Starting…"))]
    parts = ("Press ", ("space", KEY), " to start, or ", ("s", KEY), " for one iteration.")
    return [_line(Content.assemble(*parts))]


def _error_texts(error: RalphError) -> list[Content]:
    texts = [badge("error") + inline(error.cause, f"bold {ERROR}", _LONGEST_ERROR)]
    if error.hint:
        texts += [EMPTY, inline(error.hint, limit=_LONGEST_ERROR)]
    return texts


def _finding_lines(view: View) -> Iterator[Line]:
    """The survey's findings that call for action, as `doctor` words them."""
    for finding in view.findings:
        if finding.status == "found" or _is_said_elsewhere(finding, view):
            continue
        status = "blocking" if finding.blocks else "warning"
        for problem in finding.lint[:_PLAN_PROBLEMS_LISTED]:
            yield _line(inline(problem.message, colour_of(status)), badge(status))
        unlisted = len(finding.lint) - _PLAN_PROBLEMS_LISTED
        if unlisted > 0:
            yield _line(muted(f"And {unlisted:,} more: `ralph-tui doctor` lists them."), GAP)
        if not finding.lint:
            yield _line(inline(finding.detail, colour_of(status)), badge(status))
        if finding.hint:
            yield _line(muted(finding.hint), GAP)


def _is_said_elsewhere(finding: ProjectFinding, view: View) -> bool:
    """True if the headline or one of the settings already tells the user."""
    if view.problem and view.problem.cause == finding.detail:
        return not finding.lint
    if finding.blocks:
        return False
    if finding.name == "checks":
        return view.setup is None or not view.setup.options.check
    return finding.status == "missing" and finding.name in ("config", "plan", "prompt")


def _settings(view: View) -> Iterator[tuple[str, list[Content]]]:
    """Each label, and the paragraphs beside it. One that has none is not shown."""
    if setup := view.setup:
        options = setup.options
        yield "Folder", [inline(setup.folder, "bold")] if setup.folder else []
        yield "Plan", _plan(view, setup)
        yield "Prompt", _prompt(setup)
        agent = joined([inline(setup.agent.name, "bold"), inline(options.model)])
        yield "Agent", [agent + GAP + key_hint(",", "settings")]
        yield "Fallback", [inline(", then ".join(options.fallback))] if options.fallback else []
        yield (
            "Escalate",
            [inline(f"a stuck task goes to {options.escalate}")] if options.escalate else [],
        )
        yield "Allows", [inline(setup.allows, WARNING if options.permissions == "all" else "")]
        yield "Push", [_push(setup)]
        yield "Checks", [inline(check) for check in options.check] or [_no_check(view)]
        yield "Smoke", [inline(command) for command in options.smoke]
        if options.review is not None:
            yield "Review", [inline(sentence) for sentence in _review_gate(setup)]
        if options.parallel:
            tasks = plural(options.parallel, "task")
            yield "Lanes", [Content(f"up to {tasks} at once, each in its own worktree")]
            yield "Setup", [inline(command) for command in options.setup]
        yield "Services", [inline(service) for service in options.service]
        yield "Limit", _limit(setup)
        yield "Budget", _budget(setup)
        if options.on_stuck == "skip":
            yield "If stuck", [Content("sets the task aside and goes on")]
        yield "Command", _command(setup)
    yield "Last run", _last_run(view.run) + _last_settings(view)


def _with_origin(view: View, label: str, texts: list[Content]) -> list[Content]:
    origin = view.setup and origin_of(view.setup.origins, *_KEYS_OF_LABEL.get(label, ()))
    if not (origin and texts):
        return texts
    return [texts[0] + GAP + muted(origin), *texts[1:]]


def _plan(view: View, setup: Setup) -> list[Content]:
    if not setup.plan_name or view.plan is None:
        return [Content("none: the run ends when the agent gives the sentinel")]
    counts = f"{len(view.plan.open_tasks):,} open, {view.plan.done_count:,} done"
    texts = [joined([inline(setup.plan_name, "bold"), Content(counts)])]
    if setup.tracker:
        closer = "The loop closes each on merge." if setup.options.closes_on_merge else None
        texts.append(muted(closer or "The agent closes each itself."))
    if view.other_plans:
        others = muted(f"switches to {', '.join(view.other_plans)}")
        texts.append(spaced(inline("p", KEY), others))
    return texts


def _prompt(setup: Setup) -> list[Content]:
    if not setup.contract and setup.prompt_source == setup.script:
        opening = " ".join(part for part in setup.script_prompt if isinstance(part, str))
        return [Content(f"“{one_line(opening, _OPENING_CELLS)}”")]
    if not setup.contract:
        return [inline(setup.prompt_source)]
    about = f"built in ({setup.contract}): build, test, tick and commit one task. m chooses."
    return [Content(about), muted("Write a PROMPT.md to use your own.")]


def _push(setup: Setup) -> Content:
    if setup.options.allow_push:
        return inline("allowed", WARNING)
    return Content("blocked for the agent" if setup.options.pr else "blocked")


def _no_check(view: View) -> Content:
    if view.suggested_check is None:
        return Content("none") + GAP + muted("--check CMD sets one")
    offer = spaced(key_hint("c", "uses"), inline(view.suggested_check, "bold"))
    return inline("none", WARNING) + GAP + offer


def _review_gate(setup: Setup) -> Iterator[str]:
    options = setup.options
    reviewer = f"{options.review_agent or setup.agent.name} {options.review_model}".strip()
    yield (
        f"Each task gets a branch, and needs {options.review} of 100 from a fresh {reviewer} "
        f"within {plural(options.review_rounds, 'round')}."
    )
    if options.pr and options.no_merge:
        yield "Then the loop pushes it and opens a pull request, left for you to merge."
    elif options.pr:
        yield "Then the loop pushes it and opens a pull request, merged on green CI."
    elif options.no_merge:
        yield "Then it is left for you to merge."
    else:
        yield "Then it merges locally."


def _limit(setup: Setup) -> list[Content]:
    options = setup.options
    limit = plural(options.max_iterations, "iteration") if options.max_iterations else "none"
    texts = [Content.assemble(limit, "  ", ("+", KEY), ("/", MUTED), ("-", KEY))]
    if options.timeout:
        texts.append(Content(f"{duration(options.timeout)} for each"))
    return texts


def _budget(setup: Setup) -> list[Content]:
    budgets = budget_texts(setup.options)
    return [joined(map(Content, budgets))] if budgets else []


def _command(setup: Setup) -> list[Content]:
    try:
        return [Content.styled(plain(setup.command_line()).replace("\n", "⏎"), MUTED)]
    except RalphError as error:
        return _error_texts(error)


def _last_run(run: Run) -> list[Content]:
    if run.end is None:
        return []
    outcome = badge(run.end.outcome) + inline(run.end.outcome, colour_of(run.end.outcome))
    figures = (plural(len(run.iterations), "iteration"), spend(run.usage))
    texts = [joined([outcome, *map(Content, figures)])]
    if run.end.reason:
        texts.append(muted(run.end.reason))
    return texts


def _last_settings(view: View) -> list[Content]:
    if not view.last_settings:
        return []
    keys = joined([key_hint("A", "uses these"), key_hint("ctrl+s", "saves them")], GAP)
    return [inline(view.last_settings, limit=_LONGEST_ERROR), keys]
