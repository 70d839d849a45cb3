import asyncio
import os
import shutil
from contextlib import asynccontextmanager

import psutil
import pytest
from msgspec.structs import replace
from textual.app import App

from ralph_tui.agents.entries import Tool, Usage
from ralph_tui.control.client import Activity
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.store import Store
from ralph_tui.plans.model import Plan, Task
from ralph_tui.ui.app import Dashboard
from ralph_tui.ui.pages import page as subjects
from ralph_tui.ui.pages.diff import read_diff
from ralph_tui.ui.panes.details import DetailPane
from ralph_tui.ui.state import ReplayPosition, View
from tests.support.stage import checklist, wait_until
from tests.ui.conftest import User


def text_of(line):
    line = line.in_full()
    return line.gutter.plain + line.text.plain


def view_of(repo, **more):
    latest = latest_run(Store(Repo.open(repo.path).state_dir))
    return View(run=latest.run, folder=latest.folder, **more) if latest else View(**more)


@asynccontextmanager
async def details(repo, subject, view=None, killed=None):
    pane = DetailPane(Repo.open(repo.path))

    class Host(App):
        CSS_PATH = Dashboard.CSS_PATH

        def on_detail_pane_kill_requested(self, message):
            killed.append(message.pid)

        def compose(self):
            yield pane

    async with Host().run_test(size=(70, 40)) as pilot:
        pane.show(view or view_of(repo))
        pane.open(subject)
        pane.viewer.focus()
        user = User(pilot)
        user.pane = pane
        yield user


def shown(repo, subject, *texts, view=None):
    async def look():
        async with details(repo, subject, view) as user:
            await user.sees(*texts)
            return user.text()

    return asyncio.run(look())


def test_an_iteration_shows_its_review_prompt_transcript_and_checks(repo, agent, loop):
    repo.commit({"PRD.md": checklist("Buy [/b]"), "PROMPT.md": "Work on PRD.md, kindly.\n"})
    code = {"shop.py": "stock = 3\n# TODO restock\n"}
    agent.turn(writes=code, ticks="Buy [/b]", commits="feat: buy", says="Shelves are full.")
    loop("--check", "echo $((6 * 7)) passed")

    async def story():
        async with details(repo, subjects.IterationSubject(1)) as user:
            await user.sees("Buy [/b]", "✓ done", "shop.py:2", "feat: buy", "1 + stock = 3")
            await user.press("y")
            assert "+stock = 3" in user.app.clipboard
            await user.press("l")
            await user.sees_tab("Prompt")
            await user.sees("Work on PRD.md, kindly.")
            await user.press("l")
            await user.sees_tab("Transcript")
            await user.sees("Shelves are full.")
            await user.press("l")
            await user.sees_tab("Checks")
            await user.sees("42 passed")
            await user.pilot.click("#Review")
            await user.sees_tab("Review")
            await user.sees("stock = 3")

    asyncio.run(story())

    view = view_of(repo)
    it = view.run.iterations[0]
    for end, words in (
        (replace(it.end, after=replace(it.end.after, tree="1" * 40)), "no longer kept"),
        (replace(it.end, after=None), "never recorded"),
    ):
        run = replace(view.run, iterations=(replace(it, end=end, undone=True),))
        shown(repo, subjects.IterationSubject(1), words, "Undone", view=replace(view, run=run))


def test_a_long_commit_is_searched_and_its_files_are_clicked(repo):
    numbers = "".join(f"line {n}\n" for n in range(1, 5001))
    repo.commit({"a.txt": numbers, "b.bin": b"\0\1", "z.py": "needle = 1\n"}, "Root\n\nBecause.")

    async def story():
        async with details(repo, subjects.CommitSubject(repo.git("rev-parse", "HEAD"))) as user:
            await user.sees("Root", "Because.", "test@example.com", "3 files", "+5,001")
            await user.press("G")
            await user.sees("needle = 1", "100%")
            await user.press("slash", *"4321", "enter")
            await user.sees("4321 + line 4321", "match 1 of 1")
            await user.press("g")
            await user.sees("A z.py")
            y = next(y for y, line in enumerate(user.text().split("\n")) if "A z.py" in line)
            await user.pilot.click(offset=(5, y))
            await user.sees("needle = 1", "Binary file.")

    asyncio.run(story())


@pytest.mark.parametrize("name", ["a b.py", 'q"t\t.py', "日本 b/語.py", os.fsdecode(b"\xff.py")])
def test_any_file_name_finds_its_diff_and_code_stays_text(repo, name):
    repo.commit({name: "keep = 1\n-- old\n"})
    repo.commit({name: "keep = 1\n++ \x1b]0;title\x07[/b]\r\n"})
    diff = read_diff(Repo.open(repo.path), *repo.git("rev-parse", "HEAD~", "HEAD").split())
    painted = [text_of(line) for line in diff.lines if line.decorate]
    assert painted == [" 1   keep = 1", " 2 - -- old", " 2 + ++ [/b]"]


@pytest.mark.parametrize("name", ["a b.py", 'q"t\t.py', "日本 b/語.py", os.fsdecode(b"\xff.py")])
def test_a_renamed_file_shows_only_what_changed_in_it(repo, name):
    code = "".join(f"x{n} = {n}\n" for n in range(30))
    repo.commit({"old.py": code, "same.txt": "as it was\n", "gone.txt": "bye\n"})
    repo.git("rm", "-q", "old.py", "same.txt", "gone.txt")
    repo.commit({name: code + "more = 1\n", "moved.txt": "as it was\n", "new.txt": "hello\n"})
    diff = read_diff(Repo.open(repo.path), *repo.git("rev-parse", "HEAD~", "HEAD").split())
    lines = [text_of(line) for line in diff.lines]
    changed = {line.strip() for line in lines if line[2:5] in (" + ", " - ")}
    assert changed == {"31 + more = 1", "1 - bye", "1 + hello"}
    assert {"4 files", "R moved.txt ← same.txt", "Renamed from old.py"} <= set(lines)
    assert not any("Empty file" in line or "Not shown" in line for line in lines)
    assert {"rename from old.py", "+more = 1", "+hello"} <= set(diff.patch.splitlines())


def test_the_final_message_is_whole_and_folds(repo, agent, loop):
    repo.commit({"PRD.md": checklist("Buy")})
    words = "No [/b] database.\n" + "I tried it again.\n" * 15 + "Giving up."
    agent.turn(says=words)
    agent.does("Buy", says=words)
    loop()
    shown(repo, subjects.IterationSubject(1), "It said", "No [/b] database.", "Giving up.")

    async def fold():
        async with details(repo, subjects.IterationSubject(2)) as user:
            await user.sees("No [/b] database.", "Giving up.")
            await user.press("enter")
            await user.sees("enter unfolds", "No [/b] database.")
            assert "Giving up." not in user.text()

    asyncio.run(fold())


def test_a_merge_is_compared_with_its_first_parent(repo):
    repo.commit({"a": "a\n"})
    repo.git("checkout", "-qb", "side")
    repo.commit({"b": "from the side\n"})
    repo.git("checkout", "-q", "main")
    repo.commit({"c": "on main\n"})
    repo.git("merge", "--no-edit", "side")
    assert "on main" not in shown(repo, subjects.CommitSubject("HEAD"), "Merges", "from the side")


def test_changes_are_live_and_leave_the_git_directory_alone(repo):
    repo.commit({"a.py": "old = 1\n"})
    (repo.path / ".git/index.lock").touch()
    before = sorted((repo.path / ".git").rglob("*"))

    async def story():
        async with details(repo, subjects.ChangesSubject()) as user:
            await user.sees("Nothing is uncommitted.")
            repo.write({"a.py": "new = 2\n", "untracked.txt": "fresh\n"})
            await user.sees("- old = 1", "+ new = 2", "+ fresh")

    asyncio.run(story())
    assert sorted((repo.path / ".git").rglob("*")) == before


def test_progress_tasks_and_replay_across_runs(repo, agent, loop):
    notes = "".join(f"old {n}\n" for n in range(100))
    repo.commit({"PRD.md": checklist("Buy"), "progress.txt": notes})
    agent.turn(writes={"a.py": "a = 1\n"}, commits="first try", says="Half way there.")
    agent.turn(writes={"b.py": "b = 1\n", "progress.txt": notes + "learned\n"}, ticks="Buy")
    loop("-n", "1")
    loop("-n", "1")
    repo.write({"progress.txt": notes + "learned\nmine\n"})

    text = shown(repo, subjects.NotesSubject(), "+ learned", "mine", "1 line from #2")
    assert "+ mine" not in text and "+ old" not in text

    key = view_of(repo).run.ended[0].closed[0].key
    task = Task(key, "Buy", True, criteria=("Stock falls",), depends_on=("T9",))
    view = view_of(repo, plan=Plan(repo.path / "PRD.md", "markdown", (task,)))
    wanted = ("Stock falls", "T9 is not in the plan", "2 iterations", "#1 ◐", "#2 ✓", "first try")
    shown(repo, subjects.TaskSubject(key), *wanted, view=view)

    async def earlier_transcript():
        async with details(repo, subjects.IterationSubject(1)) as user:
            await user.press("l", "l")
            await user.sees("Half way there.")

    asyncio.run(earlier_transcript())

    (repo.path / "b.py").unlink()
    past = replace(view, replay=ReplayPosition(2, 2))
    assert "mine" not in shown(repo, subjects.NotesSubject(), "+ learned", view=past)
    shown(repo, subjects.ChangesSubject(), "+ b = 1", view=past)


def test_now_lists_processes_and_kills_the_chosen_one(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("Buy")})
    agent.turn(writes={"half.py": "half = 1\n"}, runs=f"exec {shutil.which('sleep')} 120")
    engine = ralph.start("run", "--agent-command", agent.command)
    pid = wait_until(lambda: agent.calls)[0]["pid"]
    (child,) = wait_until(psutil.Process(pid).children)
    call = Tool("1", "Bash", "make hang", "running")
    view = view_of(repo, activities=(Activity(1, pid, (call,), usage=Usage(context=42000)),))
    killed = []

    async def story():
        async with details(repo, subjects.NowSubject(), view, killed) as user:
            await user.sees("make hang", "context 42k", "└ sleep 120")
            await user.press("j", "K")
            user.pane.open(subjects.IterationSubject(1))
            await user.sees("● running", "+ half = 1")

    asyncio.run(story())
    assert killed == [child.pid]
    ralph("abort")
    ralph.finish(engine)
