import pytest

from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all
from ralph_tui.report.reviews import is_link
from ralph_tui.ui import labels
from tests.support.stage import checklist
from tests.ui.test_replay import replaying

LOW = "- [bold]No[/bold] stock check.\n\n<score>40</score>"
HIGH = "Fine.\n\n<score>90</score>"


def held_task(repo, agent):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One")
    agent.turn(says=LOW, writes={"scribble.txt": "mine\n"})


async def test_a_held_task_is_retried_with_a_note(repo, agent, dashboard):
    held_task(repo, agent)
    agent.turn(writes={"fix.txt": "fixed\n"}, commits=True, waits=True)
    agent.turn(says=HIGH)
    async with dashboard(size=(100, 24), review=75, review_rounds=1, max_iterations=2) as user:
        await user.sees("Each task gets a branch")
        await user.press("space")
        await user.sees("STUCK", "0/2 tasks", "R retry", "M merge anyway", "S skip")
        await user.sees("40<75 held", pane="PipelinePane")
        await user.sees("[bold]No[/bold] stock check.", "scribble.txt")
        await user.press("R", *"count", "enter")
        await user.sees("RUNNING  fix")
        agent.release(2)
        await user.sees("✓ One", "90≥75", pane="PipelinePane")
    assert "count" in agent.prompts[2]


async def test_merging_anyway_asks_first_and_is_on_record(repo, agent, dashboard, ralph):
    held_task(repo, agent)
    agent.does("Two")
    agent.turn(says=LOW)
    async with dashboard(size=(160, 45), review=75, review_rounds=1) as user:
        await user.press("space")
        await user.sees("STUCK", "M merge anyway")
        await user.press("M")
        await user.sees("Merge anyway?")
        await user.press("escape")
        await user.no_longer_sees("Merge anyway?")
        assert "feat: One" not in repo.git("log", "main")
        await user.press("M", "y")
        await user.sees("merged anyway", "held", pane="PipelinePane")
        await user.sees("STUCK")
        await user.press("S")
        await user.sees("skipped", pane="PipelinePane")
        await user.until(lambda: not user.app.view.live or user.app.view.run.state == "paused")

    report = ralph.report()
    one, two = report["tracks"]
    assert (one["merged_anyway"], one["branch_kept"], two["stage"]) == (True, False, "skipped")
    assert [(it["score"], it["passed"]) for it in report["reviews"]] == [(40, False)] * 2
    assert (report["closed"], report["wasted"]) == (["One"], [])
    assert [it["kind"] for it in report["read_before_merging"]] == ["merged-anyway"]
    for form in ((), ("--markdown",), ("--html",)):
        reviews = ralph("report", *form).out.partition("What to read before merging")[0]
        for fact in ("merged anyway", "score 40", "stock check", "scribble.txt", two["branch"]):
            assert fact in reviews
    async with replaying(repo) as user:
        await user.press("end", "4", "j")
        await user.sees("Review gate", "merged anyway", "Review 1 · #2")


@pytest.mark.parametrize(
    ("stage", "shown"),
    [
        ("smoke", "✓branch ✓build ▶smoke review CI merge"),
        ("fix", "✓branch ✓build ✗smoke review ▶fix CI merge"),
        ("ci", "✓branch ✓build ✓smoke ✓review ▶CI merge"),
        ("open", "✓branch ✓build ✓smoke ✓review ✓CI merge"),
    ],
)
def test_the_stages_follow_the_runs_options(stage, shown):
    progress = ev.TaskProgress(
        task=ev.TaskRef("a", "A"), branch="ralph/a", base="main", stage=stage
    )
    started = ev.RunStarted(run=1, review=75, smoke=("true",), pr=True)
    assert labels.stage_strip(fold_all([started]), progress, len(shown)).plain == shown


def test_only_a_web_address_becomes_a_link():
    assert is_link("https://forge.example/a/b/pull/12")
    assert not is_link("javascript:alert(1)") and not is_link("https://a> <b")
