"""Moving about: the right pane, reviewing a step, zoom, the mouse, the palette and the themes."""

import pytest
from rich.cells import cell_len
from textual.widgets import Input

from ralph_tui.ui import theme
from ralph_tui.ui.pages.page import (
    ChangesSubject,
    CommitSubject,
    IterationSubject,
    NotesSubject,
    NowSubject,
)
from tests.support.stage import checklist, claude_says


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("Alpha", "Beta", "Gamma")})


async def shows(user, subject):
    body = user.app.body
    pane = "DetailPane" if subject else "OutputPane"
    await user.until(lambda: body.subject == subject and type(body.right).__name__ == pane)


async def click(user, text, pane):
    await user.sees(text, pane=pane)
    y, line = next(it for it in enumerate(user.text(pane).splitlines()) if text in it[1])
    await user.pilot.click(pane, offset=(line.index(text), y))


async def test_the_right_pane_follows_the_selection(dashboard, repo, agent):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("COMPLETE", "#3 feat: Gamma")
        assert user.app.body.right is user.app.body.output
        await user.press("2", "j")
        await shows(user, IterationSubject(2))
        await user.sees("Beta", pane="DetailPane")
        await user.press("tab", "enter")
        await shows(user, CommitSubject(repo.git("rev-parse", "HEAD")))
        assert user.app.body.right.has_focus_within
        for key, page in ("C", ChangesSubject), ("P", NotesSubject), ("N", NowSubject):
            await user.press(key)
            await shows(user, page())
        await user.press("escape")
        await shows(user, None)
        assert user.app.body.output.has_focus


async def test_a_step_is_shown_for_review_until_the_run_goes_on(dashboard, agent):
    agent.does("Alpha")
    agent.turn(says_first="At it again", waits=True)
    async with dashboard(size=(80, 24)) as user:
        await user.press("s")
        await shows(user, IterationSubject(1))
        await user.sees("space resume", "u undo", "n note", pane="Footer")
        await user.press("space")
        await shows(user, None)
        await user.sees("At it again")


async def test_a_pause_does_not_take_the_keys_from_a_search(dashboard, agent):
    agent.does("Alpha", waits=True)
    async with dashboard() as user:
        await user.press("s")
        await user.until(agent.is_waiting)
        await user.sees("STEPPING")
        await user.press("slash", "1")
        agent.release()
        await user.sees("PAUSED")
        assert user.app.focused is user.app.body.output.query_one(Input)


async def test_a_breakpoint_is_marked_and_pauses_the_run(dashboard, agent):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard() as user:
        await user.press("1", "G", "b")
        await user.sees("◆ break", pane="PlanPane")
        await user.press("space")
        await user.sees("PAUSED  #2", "Breakpoint before “Gamma”")
        await shows(user, IterationSubject(2))


@pytest.mark.parametrize("keys", [["a"], ["tab", "enter"]])
async def test_an_alert_leads_to_its_iteration(dashboard, agent, keys):
    agent.turn(says="Thinking")
    async with dashboard() as user:
        await user.press("space")
        await shows(user, IterationSubject(3))
        await user.press("escape")
        await shows(user, None)
        await user.press(*keys)
        await shows(user, IterationSubject(3))
        await user.sees("no-progress", pane="AlertBar")


async def test_zoom_follows_the_focus_and_survives_a_resize(dashboard):
    async with dashboard() as user:
        await user.press("1", "f")
        await user.until(lambda: user.app.body.plan.region.width == 120)
        assert "Commits" not in user.text()
        await user.pilot.resize_terminal(80, 24)
        await user.press("tab")
        await user.until(lambda: user.app.body.iterations.region.size == (80, 22))
        await user.press("escape")
        await user.sees("Plan · PRD.md", "Iterations", "Commits", "Ready")


async def test_the_mouse_presses_footer_keys_and_selects_rows(dashboard, agent):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard() as user:
        await click(user, "- limit", "Footer")
        await user.sees("9 iterations")
        await click(user, "start", "Footer")
        await user.sees("COMPLETE")
        await click(user, "Alpha", "IterationsPane")
        await shows(user, IterationSubject(1))


async def test_the_palette_runs_a_command_and_a_refusal_says_why(dashboard):
    async with dashboard() as user:
        await user.press("colon", *"raise", "enter")
        await user.sees("11 iterations")
        await user.press("ctrl+p", *"[/x]")
        await user.sees("No matches found")
        await user.press("enter", "escape", "colon", *"thaw", "enter")
        await user.sees("No agent is running.")


async def test_the_theme_is_guessed_and_then_remembered(dashboard, monkeypatch):
    monkeypatch.setenv("COLORFGBG", "0;default;15")
    async with dashboard() as user:
        assert not user.app.current_theme.dark
        await user.press("L")
        assert user.app.current_theme.dark
    assert not theme.prefers_light()


async def test_wide_characters_keep_the_columns_and_cost_fits_80_columns(dashboard, repo, agent):
    titles = (
        "在庫を読み込む機能を追加してテストする",
        "Ship 🚀 the cafe\u0301 👩‍💻 menu at long last",
    )
    repo.commit({"PRD.md": checklist(*titles)})
    agent.pose_as("claude")
    for title in titles:
        agent.turn(writes={"a.txt": title}, ticks=title, commits=title, events=claude_says("ok"))
    async with dashboard(size=(80, 24), agent_command="") as user:
        await user.press("space")
        await user.sees("COMPLETE")
        await user.press("1")
        await user.sees("#2 Ship")
        await user.sees("$0.25", "cost ▇▇", pane="IterationsPane")
        rows = [line for line in user.text().splitlines() if "││" in line]
        assert {cell_len(line.partition("││")[0]) for line in rows} == {31}


async def test_two_dashboards_watch_and_steer_one_run(dashboard, agent, ralph):
    agent.turn(says_first="Underway", waits=True)
    async with dashboard() as first:
        await first.press("space")
        await first.sees("Underway")
        async with dashboard() as second:
            await second.sees("RUNNING", "Underway")
            await second.press("plus")
            await first.sees("1 of 11")
        await first.press("x")
        await first.sees("ABORTED")


async def test_after_someone_elses_run_space_first_shows_what_would_run(dashboard, agent, ralph):
    agent.turn(waits=True)
    ralph.start("run", "--agent-command", agent.command)
    async with dashboard() as user:
        await user.sees("RUNNING  #1")
        await user.until(agent.is_waiting)
        await user.press("x")
        await user.sees("ABORTED")
        await user.press("space")
        await user.sees("READY", "Write a PROMPT.md")
    assert len(agent.calls) == 1


async def test_the_notice_of_a_low_limit_follows_the_limit(dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("Alpha", "Beta", "Gamma", "Delta")})
    agent.turn(waits=True)
    async with dashboard(max_iterations=2) as user:
        await user.press("space")
        await user.sees("The limit of 2 iterations is")
        await user.press("plus")
        await user.sees("The limit of 3 iterations is")
        await user.press("plus")
        await user.no_longer_sees("The limit of")


async def test_a_failed_start_gives_its_fix_once(dashboard):
    async with dashboard(agent_command="", size=(200, 40)) as user:
        await user.press("space")
        await user.sees("The run did not start.")
        assert user.text().count(user.app.view.problem.hint[:20]) == 1


async def test_tabs_and_copy_work_from_the_lists(dashboard, repo, agent):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard(size=(80, 24)) as user:
        await user.press("1")
        await user.sees("t next  b break  S skip ")
        await user.press("space")
        await user.sees("COMPLETE", "feat: Gamma")
        await user.press("2")
        await user.sees_tab("Review")
        await user.press("l", "l", "j")
        await user.sees("Iteration #2")
        await user.sees_tab("Transcript")
        await user.press("3", "j", "y")
        await user.until(lambda: user.app.clipboard == repo.git("rev-parse", "HEAD~"))


async def test_a_search_from_a_list_looks_in_the_page_beside_it(dashboard, agent):
    agent.does("Alpha")
    async with dashboard() as user:
        await user.press("s")
        await shows(user, IterationSubject(1))
        await user.press("3")
        await user.sees("src/alpha.txt", pane="DetailPane")
        await user.press("slash", *"alpha.txt", "enter")
        await user.sees("match 1 of", pane="DetailPane")


async def test_escape_closes_a_search_before_it_leaves_the_page(dashboard):
    async with dashboard() as user:
        await user.sees("start", pane="CommitsPane")
        await user.press("3", "enter")
        await user.sees("+ - [ ] Gamma", pane="DetailPane")
        await user.press("slash", *"] ", "enter", "right_square_bracket")
        await user.sees("match 2 of 3")
        await user.press("escape")
        await user.no_longer_sees("match 2 of 3")
        assert "Gamma" in user.text("DetailPane")
        await user.press("escape")
        await user.sees("Press space to start")


async def test_the_help_opens_at_its_top_each_time(dashboard):
    async with dashboard(size=(80, 24)) as user:
        await user.press("question_mark", "G")
        await user.sees("This help")
        await user.press("escape")
        await user.no_longer_sees("This help")
        await user.press("question_mark")
        await user.sees("Start, pause after this iteration")


async def test_a_search_from_the_first_checks_takes_in_the_iteration_below(dashboard, agent):
    agent.does("Alpha", "Beta", "Gamma", says="\n".join(["needle", *["hay"] * 50]))
    async with dashboard(check=("true",)) as user:
        await user.press("space")
        await user.sees("COMPLETE")
        await user.press("g", "slash", *"straw", "enter")
        await user.sees("Output · checks", "no match in #1")
        await user.press("slash", *"needle", "enter")
        await user.sees("Output · #1", "] [ esc")


async def test_the_help_wraps_under_its_own_column(dashboard):
    async with dashboard(size=(50, 16)) as user:
        await user.press("question_mark")
        await user.sees("space  Start, pause after this", f"│{' ' * 17}iteration, resume")
