import pytest

from ralph_tui.control import commands
from ralph_tui.engine.client import request
from ralph_tui.project.signs import with_sign
from ralph_tui.project.survey import survey
from tests.support.stage import COMPLETE, checklist, wait_until


def ask(repo, command):
    return request(survey(repo.path, {}), command)


def test_a_note_goes_into_the_next_prompt_only(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two", "Three")})
    agent.does("One", waits=True)
    agent.does("Two", "Three")
    assert ralph("note", "before the run").exit_code == 0
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    ralph("note", "use", "tabs")
    agent.release()

    assert ralph.finish(run).exit_code == 0
    carried = [("before the run" in prompt, "use tabs" in prompt) for prompt in agent.prompts]
    assert carried == [(True, False), (False, True), (False, False)]


def test_a_sign_left_during_an_iteration_is_not_undone_with_it(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One"), "CLAUDE.md": "# Notes\n"})
    agent.pose_as("claude")
    agent.turn(writes={"a.py": "1"}, ticks="One", waits=True)
    run = ralph.start("run")
    wait_until(agent.is_waiting)
    ralph("note", "--sign", "Never mock the clock")
    agent.release()
    ralph.finish(run)

    assert ralph("undo").exit_code == 0

    assert repo.read("CLAUDE.md") == "# Notes\n\n## Gotchas\n\n- Never mock the clock\n"
    assert repo.read("PRD.md") == checklist("One")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"", b"## Gotchas\n\n- new\n"),
        (b"# Gotchas\r\n- a\r\n\r\n# Build\r\n", b"# Gotchas\r\n- a\r\n- new\r\n\r\n# Build\r\n"),
        (b"```\n# Gotchas\n```\xe9", b"```\n# Gotchas\n```\xe9\n\n## Gotchas\n\n- new\n"),
        ("## Gotchas\n".encode("utf-16"), "## Gotchas\n- new\n".encode("utf-16")),
    ],
)
def test_a_sign_keeps_the_rest_of_the_file(old, new):
    assert with_sign(old, "new") == new


def test_a_task_that_the_user_skips_may_stay_open(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Hard")})
    agent.does("One", waits=True, says=COMPLETE)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    ask(repo, commands.ToggleSkip.on("", "Hard"))
    agent.release()

    assert ralph.finish(run).exit_code == 0
    assert ralph.report()["left_open"][0].startswith("Hard")


def test_a_chosen_task_is_named_once(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("Two", "One")
    ask(repo, commands.ChooseTask.on("", "Two"))

    loop()

    assert ["only this one: Two" in prompt for prompt in agent.prompts] == [True, False]


def test_an_edit_merges_with_what_the_agent_wrote_meanwhile(repo):
    repo.commit({"PRD.md": checklist("One", "Two"), "copy": checklist("One", "Second")})
    opened, saved = repo.git("rev-parse", "HEAD:PRD.md", "HEAD:copy").split()
    repo.write({"PRD.md": "- [x] One\n- [ ] Two\n"})

    ask(repo, commands.SaveEdit("PRD.md", (opened, saved)))

    assert repo.read("PRD.md") == "- [x] One\n- [ ] Second\n"
