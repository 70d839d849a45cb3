"""The ready screen, the footer and the help."""

from textual import events

from ralph_tui.config.load import read_config
from ralph_tui.journal.store import Store, is_locked
from ralph_tui.project.init_plan import start_init
from ralph_tui.project.survey import survey
from ralph_tui.ui.keys import KEYS, MAIN_ACTIONS
from ralph_tui.ui.welcome import AgentChoice, Welcome
from tests.support.stage import checklist


async def test_it_shows_what_it_found_and_spends_nothing(dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("Alpha", "Beta", "Gamma"), "PROMPT.md": "Do PRD.md"})
    agent.pose_as("claude")
    async with dashboard(agent_command="", model="opus", max_iterations=2) as user:
        await user.sees("PRD.md · 3 open, 0 done", "PROMPT.md", "claude · opus", "--model")
        await user.sees("Limit     2 iterations", "3 tasks are open, and the limit is 2")
        await user.press("plus")
        await user.sees("3 iterations")
        await user.no_longer_sees("tasks are open")
        assert not is_locked(Store(repo.path / ".git/ralph-tui"))
    assert agent.calls == []
    assert repo.git("status", "--porcelain") == ""


async def test_the_chosen_plan_and_limit_are_the_ones_that_run(dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("Alpha"), "TODO.md": checklist("Other", "More")})
    agent.does("Other")
    async with dashboard(max_iterations=2) as user:
        await user.sees("switches to TODO.md")
        await user.press("p", "minus")
        await user.sees("Plan · TODO.md", "switches to PRD.md", "1 iteration ")
        await user.press("space")
        await user.sees("LIMIT", "✓ Other")
        await user.press("q")
        await user.has_left()
    async with dashboard() as user:
        await user.sees("READY", "Last run  ■ limit · 1 iteration")


async def test_a_problem_gives_its_fix_and_clears_when_fixed(dashboard, repo):
    async with dashboard() as user:
        await user.sees("Cannot start", "No plan was found", "Write tasks", "No commits yet.")
        assert "space" not in user.text("Footer")
        repo.write({"PRD.md": checklist("Alpha")})
        await user.sees("▶ Alpha", "space start")


async def test_it_shows_the_findings_of_doctor(dashboard, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("Alpha")})
    repo.write({"mine.txt": "not committed\n"})
    doctor = ralph("doctor", "--json", "--review", "--agent-command", agent.command)
    [blocker] = [finding for finding in doctor.json["items"] if finding["blocks"]]
    async with dashboard(size=(200, 40), review=75) as user:
        await user.sees("Cannot start", blocker["detail"], blocker["mend"], "PRD.md · 1 open")
        assert user.text().count(blocker["detail"]) == 1
        repo.git("add", "mine.txt")
        repo.git("commit", "-qm", "Mine")
        await user.sees("Press space to start", "space start")
        repo.write({"PRD.md": checklist("Alpha", "Alpha")})
        await user.sees("Cannot start", "PRD.md · 2 open", "has a duplicate")


async def test_the_plan_shows_though_the_agent_is_missing(dashboard, repo):
    repo.commit({"PRD.md": checklist("Alpha")})
    async with dashboard(agent_command="") as user:
        await user.sees("No coding agent is on PATH", "▶ Alpha")


async def test_a_key_that_does_nothing_says_why(dashboard, repo):
    repo.commit({"PRD.md": checklist("Alpha")})
    async with dashboard() as user:
        await user.press("ctrl+c")
        await user.sees("Nothing is running. Press q to quit.")
        await user.press("z")
        await user.sees("No agent is running.")
        await user.press("p")
        await user.sees("No other plan was found.")


async def test_the_help_lists_every_key_and_scrolls_at_80_by_24(dashboard, repo):
    repo.commit({"PRD.md": checklist("Alpha")})
    async with dashboard(size=(80, 24), parallel=2) as user:
        await user.sees("Ready")
        await user.press("question_mark")
        await user.sees("Keys")
        await user.sees(*(key.help for key in KEYS if key.action in MAIN_ACTIONS))
        helps = [key.help for key in KEYS if key.shown and key.action not in MAIN_ACTIONS]
        for line in helps:
            while line not in user.text():
                assert "✓ done" not in user.text(), line
                await user.press("j")
        await user.press("escape")
        await user.no_longer_sees("This help")


async def test_abort_and_help_fit_any_footer(dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("Alpha")})
    agent.turn(waits=True)
    async with dashboard(size=(24, 8)) as user:
        await user.press("space")
        await user.sees("RUNNING", "x abort", "? help")


async def test_after_a_run_the_limit_key_shows_the_next_run_and_escape_goes_back(
    dashboard, repo, agent
):
    repo.commit({"PRD.md": checklist("Alpha", "Beta")})
    agent.does("Alpha", "Beta", says="One down")
    async with dashboard(max_iterations=2) as user:
        await user.press("space")
        await user.sees("COMPLETE")
        await user.press("plus")
        await user.sees("READY", "3 iterations", "Last run")
        await user.press("escape")
        await user.sees("COMPLETE", "One down")


async def test_tasks_set_aside_do_not_count_against_the_limit(dashboard, repo):
    repo.commit({"PRD.md": checklist("Alpha") + "\n## Future work\n\n" + checklist(*"BCD")})
    async with dashboard(max_iterations=2) as user:
        await user.until(lambda: user.app.view.findings)
        assert "tasks are open" not in user.text()


async def test_the_wheel_scrolls_it_both_ways(dashboard, repo):
    repo.commit({"PRD.md": checklist("Alpha")})
    async with dashboard(size=(80, 12)) as user:
        await user.sees("j more")
        pane = user.app.body.ready
        pane.post_message(events.MouseScrollDown(pane, 1, 1, 0, 0, 0, False, False, False))
        await user.no_longer_sees("Press space")
        pane.post_message(events.MouseScrollUp(pane, 1, 1, 0, 0, 0, False, False, False))
        await user.sees("Press space")


async def test_the_welcome_does_not_go_on_with_an_agent_that_it_refused(repo, agent):
    agent.pose_as("claude")
    agent.pose_as("codex")
    app = Welcome(start_init(survey(repo.path, {"max_cost": 5})))
    async with app.run_test() as pilot:
        app.query_one(AgentChoice).focus()
        await pilot.press("right", "enter")
        assert app.return_value is None
        await pilot.press("left", "enter")
    assert app.return_value.to_save["agent"] == "claude"


async def test_it_shows_what_comes_from_the_script_and_what_does_not(dashboard, repo, agent):
    script = 'while :; do docker sandbox run claude -m "[b]x" -p "Do PRD.md"; make lint; done'
    repo.commit({"PRD.md": checklist("Alpha"), "ralph.sh": script})
    agent.pose_as("claude")
    async with dashboard(agent_command="") as user:
        await user.sees("NOT confined", "[b]x  , settings  from ralph.sh", "named in the prompt")
        await user.sees("c uses make lint")


async def test_the_last_settings_are_shown_used_and_saved(dashboard, repo, agent, loop):
    repo.commit({"PRD.md": checklist("Alpha", "Beta"), "ralph-tui.toml": "# Mine\nmax_time = 5\n"})
    agent.does("Alpha")
    loop("-n", 1, "--max-time", "2h", "--plan", "PRD.md")
    async with dashboard() as user:
        await user.sees("--max-time 2h00m", "A uses these", "10 iterations")
        await user.press("A")
        await user.sees("Limit     1 iteration ", "Budget    2h00m")
        await user.press("ctrl+s")
        await user.sees("Saved")
    assert repo.read("ralph-tui.toml").startswith("# Mine\nmax_time = 7200\n")
    saved = read_config(repo.path)
    assert (saved["plan"], saved["max_iterations"]) == ("PRD.md", 1)


async def test_it_names_the_package_of_a_monorepo(dashboard, repo, agent):
    repo.commit({"TODO.md": checklist("Theirs"), "mailer/PRD.md": checklist("Alpha")})
    agent.does("Alpha")
    async with dashboard(directory=repo.path / "mailer") as user:
        await user.sees("Folder    mailer", "mailer/PRD.md")
        await user.press("space")
        await user.sees("COMPLETE")
