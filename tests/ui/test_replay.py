from contextlib import asynccontextmanager, closing

from ralph_tui.git.repo import Repo
from ralph_tui.journal.past_runs import find_run
from ralph_tui.journal.store import Store
from ralph_tui.ui.replay import ReplayDashboard, ReplaySession
from tests.support.stage import checklist, wait_until
from tests.ui.conftest import User


@asynccontextmanager
async def replaying(repo):
    opened = Repo.open(repo.path)
    with closing(ReplaySession(opened, find_run(Store(opened.state_dir), None))) as session:
        async with ReplayDashboard(session).run_test(size=(140, 40), notifications=True) as pilot:
            yield User(pilot)


def files(repo):
    return {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}


async def test_each_step_is_as_it_was_and_nothing_changes(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", says="first words")
    agent.does("Two", says="second words")
    loop()
    ralph("undo")
    repo.commit({"PRD.md": checklist("Later")}, "afterwards")
    before = files(repo)
    async with replaying(repo) as user:
        await user.sees("REPLAY 0 of 3", "0/2 tasks", "first/last", "The start of the run.")
        await user.press("space", "right")
        await user.sees("REPLAY 2 of 3", "2/2 tasks", "feat: Two", "second words")
        await user.press("left")
        await user.sees("REPLAY 1 of 3", "1/2 tasks", "feat: One", "first words")
        await user.no_longer_sees("second words")
        assert "feat: Two" not in user.text()
        await user.press("end")
        await user.sees("REPLAY 3 of 3", "1/2 tasks", "Revert")
        assert "afterwards" not in user.text()
        await user.press("home")
        await user.sees("REPLAY 0 of 3")
        await user.press(*"sxzw+-pcnuUetSbd")
        await user.sees("This is a replay")
        await user.press("q")
        await user.has_left()
    assert files(repo) == before


async def test_a_replay_offers_no_key_that_it_refuses(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    for _ in range(3):
        agent.turn(says="Nothing doing.")
    loop()
    async with replaying(repo) as user:
        await user.press("end", "2")
        await user.sees("REPLAY 3 of 3", "no-progress", "It changed no file.")
        assert "(n)" not in user.text() and "(e)" not in user.text()
        await user.press("1", "G")
        await user.sees("None.")
        assert "t next" not in user.text() and "Press t" not in user.text()


async def test_replaying_a_live_run_leaves_it_alone(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", waits=True)
    agent.does("Two")
    engine = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    async with replaying(repo) as user:
        await user.press("end", "x")
        await user.sees("REPLAY 1 of 1", "This is a replay")
        await user.press("ctrl+c")
        await user.has_left()
    agent.release()
    assert ralph.finish(engine).exit_code == 0


async def test_a_replay_outlives_its_snapshots(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", commits=False, says="first words")
    loop()
    for ref in repo.git("for-each-ref", "--format=%(refname)", "refs/ralph-tui").split():
        repo.git("update-ref", "-d", ref)
    repo.git("gc", "-q", "--prune=now")
    async with replaying(repo) as user:
        await user.press("end")
        await user.sees("REPLAY 1 of 1", "was pruned", "first words")
