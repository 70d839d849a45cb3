"""`note --now` and `retry`, in every mode."""

import json
import shlex

import pytest

from tests.support.stage import RALPH, alive, checklist, claude_says, wait_until

NOTE = "Use tabs, not spaces"


def session_began(session):
    init = {"type": "system", "subtype": "init", "session_id": session}
    message = {"id": "m", "content": [{"type": "text", "text": "Starting."}]}
    return "\n".join(map(json.dumps, [init, {"type": "assistant", "message": message}]))


def wait_for_session(ralph):
    wait_until(lambda: any(it["session"] for it in ralph.iterations()))


def test_a_note_continues_the_conversation_in_the_same_iteration(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.pose_as("claude")
    agent.turn(says_first=session_began("abc-1"), writes={"half.txt": "half"}, waits=True)
    agent.does("One", events=claude_says("Done."))
    run = ralph.start("run")
    wait_until(agent.is_waiting)
    wait_for_session(ralph)

    told = ralph("note", "--now", NOTE)

    ended = ralph.finish(run)
    assert (told.exit_code, ended.exit_code) == (0, 0)
    first, second = agent.calls
    assert not alive(first["pid"])
    assert "--resume abc-1" in " ".join(second["argv"])
    assert NOTE in second["prompt"] and "PRD.md" not in second["prompt"]
    assert f"» You: {NOTE}" in ended.out and "✗" not in ended.out
    (iteration,) = ralph.iterations()
    assert (iteration["verdict"], iteration["agent"], iteration["session"]) == (
        "done",
        "claude",
        "abc-1",
    )
    assert repo.git("show", "main:half.txt") == "half"


def test_an_agent_that_cannot_resume_starts_again_with_the_note(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"half.txt": "half"}, waits=True)
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    assert "cannot resume" in ralph("note", "--now", NOTE).out

    assert "starts again with the note" in ralph.finish(run).out
    assert agent.prompts[1].startswith(agent.prompts[0].rstrip()) and NOTE in agent.prompts[1]
    (iteration,) = ralph.iterations()
    assert [iteration[key] for key in ("verdict", "model", "session")] == ["done", None, None]
    assert repo.git("show", "main:half.txt") == "half"


def test_a_conversation_that_is_lost_is_begun_again(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.pose_as("claude")
    agent.turn(says_first=session_began("abc-1"), waits=True)
    agent.turn(complains="No conversation found", exits=1)
    agent.does("One", events=claude_says("Done."))
    run = ralph.start("run")
    wait_until(agent.is_waiting)
    wait_for_session(ralph)

    ralph("note", "--now", NOTE)

    assert ralph.finish(run).exit_code == 0
    assert "--resume" not in agent.calls[2]["argv"]
    assert NOTE in agent.prompts[2] and "PRD.md" in agent.prompts[2]
    assert ralph.verdicts() == ["done"]


def test_with_no_agent_running_the_next_prompt_gets_the_note(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")

    assert "No agent is running" in ralph("note", "--now", NOTE).out

    loop()
    assert NOTE in agent.prompts[0]


def test_a_note_that_never_arrived_survives_a_crash(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(complains="Usage limit reached. Try again in 2 hours.", exits=1)
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command)
    ralph.wait_for_state("waiting")
    assert "when the wait is over" in ralph("note", "--now", NOTE).out

    run.kill()
    run.communicate()

    assert loop().exit_code == 0
    assert NOTE in agent.prompts[1]


def test_one_lane_is_told_and_retried_while_the_other_works_on(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    script = repo.path.parent / "lane.sh"
    script.write_text(f"""
        [ "$RALPH_ROLE" = build ] || {{ echo '{{"1": [], "2": []}}'; exit; }}
        cd_to={repo.path.parent}; cat >> "$cd_to/$RALPH_TASK.prompts"
        echo x >> "$cd_to/$RALPH_TASK.starts"
        until [ -e "$cd_to/go" ]; do sleep 0.02; done
        sed -i "s/\\[ \\] $RALPH_TASK/[x] $RALPH_TASK/" PRD.md; echo 1 > "$RALPH_TASK.py"
    """)

    def starts(title):
        path = repo.path.parent / f"{title}.starts"
        return path.read_text().count("x") if path.exists() else 0

    run = ralph.start("run", "--agent-command", f"sh {script}", "--parallel", "2")
    wait_until(lambda: starts("One") and starts("Two"))

    unclear = ralph("retry")
    assert (unclear.exit_code, "--lane" in unclear.err) == (1, True)
    ralph("note", "--now", "--lane", "2", "first note")
    wait_until(lambda: starts("Two") == 2)
    ralph("retry", "--lane", "2", "second note")
    wait_until(lambda: starts("Two") == 3)
    repo.write({"../go": ""})

    assert ralph.finish(run).exit_code == 0
    assert starts("One") == 1 and "note from the user" not in repo.read("../One.prompts")
    assert "first note" in repo.read("../Two.prompts") and "second note" in repo.read(
        "../Two.prompts"
    )


@pytest.mark.parametrize("keep", [False, True])
def test_retry_stops_the_iteration_and_starts_a_fresh_one(mode, keep, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(
        writes={"wrong.py": "1"}, runs="git add -A; git commit -qm no; echo 2 >loose.py", waits=True
    )
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command, "-n", "1")
    wait_until(agent.is_waiting)

    retried = ralph("retry", NOTE, *["--keep"] * keep)

    assert (retried.exit_code, ralph.finish(run).exit_code) == (0, 0)
    assert NOTE in agent.prompts[1]
    assert [(it["verdict"], it["undone"]) for it in ralph.iterations()] == [
        ("aborted", not keep),
        ("done", False),
    ]
    assert [(repo.path / name).exists() for name in ("wrong.py", "loose.py")] == [keep, keep]
    assert len(ralph("runs", "--json").json["runs"]) == 1


def test_retry_in_a_pause_takes_the_last_iteration_and_pauses_again(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.turn(writes={"wrong.py": "1"}, ticks="One")
    agent.does("One", "Two")
    run = ralph.start("run", "--agent-command", agent.command, "--pause-after", "1")
    ralph.wait_for_state("paused")

    assert "Its changes are undone" in ralph("retry", NOTE).out

    wait_until(lambda: ralph.verdicts() == ["done", "done"])
    ralph.wait_for_state("paused")
    assert len(agent.calls) == 2 and NOTE in agent.prompts[1]
    ralph("resume")
    assert ralph.finish(run).exit_code == 0
    assert not (repo.path / "wrong.py").exists() and NOTE not in agent.prompts[2]


def test_a_kept_task_that_is_ticked_still_gets_the_fresh_iteration(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", waits=True)
    agent.turn(writes={"more.py": "1"}, commits=True)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    ralph("retry", "--keep", NOTE)

    assert ralph.finish(run).exit_code == 0
    assert NOTE in agent.prompts[1] and repo.read("more.py") == "1"


def test_a_retry_that_would_lose_the_users_edit_changes_nothing(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One")
    ralph.start("run", "--agent-command", agent.command, "--pause-after", "1")
    ralph.wait_for_state("paused")
    repo.write({"src/one.txt": "mine\n"})

    refused = ralph("retry", NOTE)

    assert (refused.exit_code, "src/one.txt" in refused.err, "--keep" in refused.err) == (
        1,
        True,
        True,
    )
    ralph.wait_for_state("paused")
    assert (len(agent.calls), repo.read("src/one.txt")) == (1, "mine\n")


def test_a_running_review_is_retried_with_the_note(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    agent.turn(waits=True)
    agent.turn(says="<score>90</score>")
    run = ralph.start("run", "--agent-command", agent.command, "--review")
    wait_until(lambda: agent.is_waiting(1))

    ralph("retry", NOTE)

    assert ralph.finish(run).exit_code == 0
    assert ralph.verdicts() == ["done", "aborted", "progress"]
    assert NOTE in agent.prompts[2]


def test_the_runs_own_agents_and_checks_cannot_steer_it(mode, repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One")})
    log = repo.path.parent / "log"
    commands = ["set max_iterations 99", "retry", "note --now go", "open"]
    attempts = [f"{shlex.join(RALPH)} {words} 2>>{log}; echo exit $? >>{log}" for words in commands]
    agent.does("One", runs="; ".join(attempts))

    assert loop("--check", attempts[0]).exit_code == 0

    said = log.read_text()
    assert said.count("own agents or checks") == said.count("exit 1") == said.count("exit ") >= 5
    assert ralph.report()["changes"] == []
