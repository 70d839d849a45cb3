"""Options, signs and prompts, as they are read and written."""

import pytest

from ralph_tui.config import values
from ralph_tui.config.options import merge
from ralph_tui.errors import UsageError
from ralph_tui.project.planning import planning_setup
from ralph_tui.project.signs import with_sign
from ralph_tui.project.survey import survey
from ralph_tui.prompts.planner import planner_prompt, planning_job
from tests.support.stage import checklist


def test_a_value_is_read_whole():
    assert [values.DURATION.read(text) for text in ("1h 30m", " 90 s ")] == [5400, 90]
    assert (values.TOKENS.read("0.4"), values.TOKENS.read("0")) == (1, 0)
    for read, text in (
        (values.DURATION.read, "1 30"),
        (values.DOLLARS.read, "1." + "0" * 40 + "x"),
    ):
        with pytest.raises(values.InvalidValue):
            read(text)


def test_another_agent_drops_what_was_meant_for_the_configs_command():
    config = {"agent_command": "aider", "model": "local", "agent_args": ("--yes",)}

    assert (merge(config, {"agent": "codex"}).model, merge(config, {}).model) == ("", "local")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
def test_a_sign_is_written_as_the_notes_are(encoding):
    signed = with_sign("# Notes\n".encode(encoding), "Mind é")

    assert signed.decode(encoding) == "# Notes\n\n## Gotchas\n\n- Mind é\n"


@pytest.mark.parametrize(("named", "told"), [("IMPLEMENTATION_PLAN.md", True), ("@PLAN.md", False)])
def test_the_agent_is_told_of_a_plan_that_its_prompt_does_not_name(repo, ralph, named, told):
    repo.commit({"PLAN.md": checklist("One"), "PROMPT.md": f"Work through {named}."})

    shown = ralph("run", "--dry-run", "--agent-command", "true", "--plan", "PLAN.md").out

    assert ("The plan is PLAN.md." in shown) == told


def test_the_planner_is_told_what_is_really_there(repo, home):
    repo.commit({"TODO": checklist("One"), "specs/001-login/spec.md": "Log in"})
    flags = {"agent_command": "true", "plan": "TODO"}

    setup = planning_setup(survey(repo.path, flags), "")

    prompt = planner_prompt(setup, planning_job(setup, setup.planning))
    assert "A Markdown checklist" in prompt and "specs/*.md and those in its folders" in prompt
    with pytest.raises(UsageError, match="no sandbox"):
        planning_setup(survey(repo.path, {**flags, "sandbox_image": "image"}), "")
