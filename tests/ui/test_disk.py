"""The plan and the commits follow the disk."""

import json
import shutil
import threading

import pytest

from ralph_tui.ui.watchers import DiskWatcher, WatchedFiles
from tests.support.stage import GitRepo, checklist


def stories(*passes):
    listed = [{"id": f"S{n}", "title": f"Story {n}", "passes": it} for n, it in enumerate(passes)]
    return json.dumps({"userStories": listed}, indent=1)


@pytest.mark.parametrize("polling", ["", "1"])
async def test_edits_and_commits_show_during_an_iteration(
    dashboard, repo, agent, monkeypatch, polling
):
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", polling)
    repo.write({"PRD.md": checklist("Alpha", "Beta")})
    agent.does("Alpha", waits=True)
    async with dashboard() as user:
        await user.sees("No commits yet.")
        await user.press("space")
        await user.sees("✓ Alpha", "#1 feat: Alpha")
        for title in ("Renamed over", "Renamed again"):
            repo.write({"PRD.md~": repo.read("PRD.md") + checklist(title)})
            (repo.path / "PRD.md~").rename(repo.path / "PRD.md")
            await user.sees(title, pane="PlanPane")
        repo.git("commit", "--amend", "-qam", "amended [/b]\x1b]0;title\x07")
        await user.sees("amended [/b] ", pane="CommitsPane")
        assert "feat: Alpha" not in user.text("CommitsPane")
        repo.git("switch", "-qc", "topic/deep")
        await user.sees("Commits · topic/deep")
        repo.commit({"more": "1"}, "on the topic")
        await user.sees("on the topic", "RUNNING  #1")


async def test_a_linked_worktree(dashboard, repo, tmp_path):
    repo.commit({"PRD.md": checklist("Alpha")})
    repo.git("worktree", "add", "-qb", "side", str(tmp_path / "linked"))
    linked = GitRepo(tmp_path / "linked")
    async with dashboard(directory=linked.path) as user:
        await user.sees("Commits · side", "start")
        linked.commit({"PRD.md": "- [x] Alpha\n"}, "by hand")
        await user.sees("by hand", "✓ Alpha")


async def test_an_issue_folder_even_when_it_is_replaced(dashboard, repo, agent):
    repo.commit({"issues/1-a.md": "# Alpha\n", "issues/2-b.md": "# Beta\n"})
    agent.turn(waits=True)
    async with dashboard() as user:
        await user.press("space")
        await user.until(agent.is_waiting)
        (repo.path / "issues/done").mkdir()
        repo.git("mv", "issues/1-a.md", "issues/done")
        await user.sees("1/2 tasks")
        shutil.rmtree(repo.path / "issues")
        await user.sees("last good state")
        repo.write({"issues/3-c.md": "# Gamma\n"})
        await user.sees("Gamma", "0/1 tasks")


@pytest.mark.parametrize("running", [False, True])
async def test_broken_json_keeps_its_last_good_state(dashboard, repo, agent, running):
    repo.commit({"prd.json": stories(False, False)})
    agent.turn(waits=True)
    async with dashboard() as user:
        if running:
            await user.press("space")
            await user.until(agent.is_waiting)
        repo.write({"prd.json": '{\n "userStories": [\n  {"id": oops'})
        await user.sees("last good state", "Story 1", "line 3")
        repo.write({"prd.json": stories(True, False)})
        await user.sees("1/2 tasks")
        await user.no_longer_sees("last good state")


async def test_a_plan_without_tasks_is_shown_as_text(dashboard, repo):
    repo.commit({"PRD.md": "# Shop\n\nSell [bold]things[/bold].\n", "PROMPT.md": "Work."})
    async with dashboard() as user:
        await user.sees("Sell [bold]things[/bold].", "no tasks", pane="PlanPane")


async def test_a_huge_plan_opens_on_the_current_task_and_folds(dashboard, repo):
    lines = ["# Title"]
    for n in range(10_000):
        lines += [f"## Part {n // 100}"] * (n % 100 == 0)
        lines.append(f"- [{'x' if n < 5050 else ' '}] Task {n}")
    repo.commit({"PRD.md": "\n".join(lines)})
    async with dashboard(size=(80, 24)) as user:
        await user.sees("▶ Task 5050", "✓ Task 5049", "5,050/10,000", pane="PlanPane")
        await user.press("tab", "g")
        await user.sees("▌▸ Part 0", "100/100", pane="PlanPane")
        await user.press("enter", "j")
        await user.sees("▾ Part 0", "▌  ✓ Task 0", pane="PlanPane")
        await user.press("G")
        await user.sees("▌▸ Part 99", pane="PlanPane")
        await user.press("escape")
        await user.sees("▶ Task 5050", pane="PlanPane")


async def test_a_new_commit_does_not_move_the_cursor(dashboard, repo):
    repo.commit({"PRD.md": checklist("Alpha")}, "first")
    repo.commit({"a": "1"}, "second")
    async with dashboard() as user:
        await user.sees("second")
        await user.press("tab", "tab", "tab", "j")
        repo.commit({"b": "1"}, "third")
        await user.sees("third")
        [marked] = [line for line in user.text("CommitsPane").splitlines() if "▌" in line]
        assert "first" in marked


def test_a_change_is_not_missed_when_its_watch_is_set_again(tmp_path):
    file, changed, watcher = tmp_path / "PRD.md", threading.Event(), DiskWatcher()
    watched = WatchedFiles((tmp_path,), (file,), changed.set)
    watcher.watch("plan", watched)
    file.write_text("- [ ] Alpha\n")  # while the folder is being read
    watcher.watch("plan", watched)

    threading.Thread(target=watcher.serve, daemon=True).start()
    try:
        assert changed.wait(10)
    finally:
        watcher.close()
