from pathlib import Path

import pytest

from ralph_tui.config.thresholds import DEFAULTS
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.journal.events import IterationEnded, TaskRef
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.alerts.empty_ticks import empty_tick
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.ending import PlanStatus
from ralph_tui.rules.notes import is_note
from ralph_tui.rules.work import Request, records_work, tasks_closed


def task(title, done=False, **more):
    return Task(title, title, done, **more)


def plan(*tasks):
    return Plan(Path("PRD.md"), "markdown", tasks)


@pytest.mark.parametrize(
    "path",
    [
        *("TODO.md", "NOTES.md", "status.md", "REPORT_7.md", "docs/PROJECT_STATUS.md"),
        *("PHASE_2_COMPLETE.md", "SESSION_SUMMARY_2031_04_05_FINAL.md", "docs/handoff.md"),
        *("agent/TODO.md", "agent/WHAT_IS_LEFT.md", ".agent/ideas.md", "reports/tuesday.md"),
        *("docs/checks/health-check-12.md", "ralph-progress.txt", "NEXT_STEPS.md"),
        *("status.json", ".ralph-status.json", "web/test-results/a/trace.zip"),
    ],
)
def test_a_note(path):
    assert is_note(path)


@pytest.mark.parametrize(
    "path",
    [
        *("README.md", "CHANGELOG.md", "RELEASE_NOTES.md", "docs/STATUS_CODES.md", "docs/api.md"),
        *("docs/order-status.md", "docs/cli/status.md", "src/SUMMARY.md", "content/notes.md"),
        *("agent/system_prompt.md", "agent/loop.py", "reports/sales.py", "status.py"),
        *("requirements.txt", "locales/en/status.json", "tests/fixtures/TODO.md"),
    ],
)
def test_not_a_note(path):
    assert not is_note(path)


@pytest.mark.parametrize(
    ("request_", "path", "asked"),
    [
        (Request(expected=task("Fill in STATUS.md")), "STATUS.md", True),
        (Request(expected=task("Write a report on memory use")), "docs/REPORT.md", True),
        (Request(expected=task("Add a status page")), "STATUS.md", False),
        (Request(expected=task("Speed", detail="Figures go in RESULTS.md")), "RESULTS.md", True),
        (Request(expected=task("Speed", detail="Then update NOTES.md")), "NOTES.md", False),
        (Request(finished=[task("Audit the login")]), "FINDINGS.md", True),
        (Request(expected=task("Audit the login")), "SUMMARY.md", False),
        (Request(prompt="Put what you find in AUDIT.md."), "AUDIT.md", True),
        (Request(prompt="Keep your list in agent/TODO.md."), "agent/TODO.md", False),
    ],
)
def test_a_document_that_is_asked_for_is_work(request_, path, asked):
    assert request_.asks_for(path) is asked


@pytest.mark.parametrize(
    ("title", "changed", "closes"),
    [
        ("Health check", [], False),
        ("Health check", ["README.md"], False),
        ("Health check", ["health.py"], True),
        ("Document the API", ["docs/api.md"], True),
    ],
)
def test_a_task_that_is_added_ticked_needs_real_work(title, changed, closes):
    old, new = plan(task("Parse")), plan(task("Parse"), task(title, done=True))
    work = [FileChange(path, "A", 5) for path in changed]

    assert bool(tasks_closed(old, new, work)) is closes


@pytest.mark.parametrize(
    ("line", "change", "recorded"),
    [
        ("## Phase 2 (COMPLETE)", FileChange("app.py", "M", 3), True),
        ("Fixed the crash", FileChange("other.py", "M", 1, 1), True),
        ("Fixed the crash", FileChange("app.py", "M", 1, 1), False),
        ("The cache now lives in cache.py", FileChange("cache.py", "A", 60), True),
        ("Looked at the cache", FileChange("app.py", "M", 3), False),
        ("Still not fixed", FileChange("debug.py", "A", 60), False),
        ("All done", FileChange("README.md", "M", 60), False),
        ("Phase 2: done", None, True),
        ("Looked at the cache", None, False),
    ],
)
def test_the_plan_records_new_code(line, change, recorded):
    edit = [Hunk("PRD.md", "", "", 1, 1, [PatchLine("+", line, 1, 1)])]
    previous = IterationEnded(number=1, verdict="progress", added=9, work_paths=("app.py",))

    assert records_work([change] if change else [], edit, previous) is recorded


def empty_tick_level(story, title="Parse", finished=False, wrote_notes=False):
    """In a story, a digit ticks that many boxes with no work, `w` only works, and `d` does both."""
    history = [
        IterationEnded(
            number=number,
            verdict="done",
            work_files=int(step in "wd"),
            closed=(TaskRef(title, title),) * int({"w": 0, "d": 1}.get(step, step)),
        )
        for number, step in enumerate(story, 1)
    ]
    facts = Facts(
        history=history,
        standing=PlanStatus(expected=True, plan=plan(task("Last", done=finished))),
        closed_in_run=sum(len(iteration.closed) for iteration in history),
        wrote_notes=wrote_notes,
    )
    finding = empty_tick(facts, DEFAULTS["empty-tick"])
    return finding and finding.level


@pytest.mark.parametrize(
    ("story", "more", "level"),
    [
        ("d9", {}, "warning"),
        ("w9", {}, None),
        ("w09", {}, None),
        ("d11111", {}, "stuck"),
        ("d1101101", {}, "stuck"),
        ("d1111d1", {}, "warning"),
        ("d5", {"finished": True}, "stuck"),
        ("3d3d", {"finished": True}, "stuck"),
        ("5wd", {"finished": True}, None),
        ("ddddd5", {"finished": True}, "warning"),
        ("d11", {"wrote_notes": True}, None),
        ("d111", {"wrote_notes": True}, "warning"),
        ("d1", {"wrote_notes": True, "finished": True}, "warning"),
        ("d1", {"title": "4.2 Run the whole suite"}, None),
        ("d1", {"title": "Verify the layout by hand"}, "warning"),
        ("d1", {"title": "Add email verification"}, "warning"),
    ],
)
def test_empty_ticks(story, more, level):
    assert empty_tick_level(story, **more) == level
