from ralph_tui.project.planning import planning_setup
from ralph_tui.project.survey import survey
from tests.support.stage import checklist


async def test_one_key_has_the_planner_split_an_overrunning_task(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("Build everything")})
    for number in range(6):
        agent.turn(writes={f"part{number}.py": f"part = {number}\n"})
    agent.turn(writes={"PRD.md": checklist("Front half", "Back half")})
    async with dashboard() as user:
        await user.press("space")
        await user.sees("STUCK", "v split")
        await user.press("v")
        await user.sees("PAUSED", "Front half", "0/2 tasks")

    assert agent.calls[6]["env"]["RALPH_ROLE"] == "plan"
    assert "failed to finish this task: Build everything" in agent.prompts[6]


async def test_the_contract_is_switched_before_and_between_iterations(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two")
    async with dashboard() as user:
        await user.press("m")
        await user.sees("● orchestrator")
        await user.press("j", "enter")
        await user.sees("built in (ticketed)")
        await user.press("s")
        await user.sees("PAUSED")
        await user.press("m", "j", "enter")
        await user.sees("contract = tdd")
        await user.press("space")
        await user.sees("COMPLETE")

    assert "highest-priority open story" in agent.prompts[0]
    assert "test for it first" in agent.prompts[1]


async def test_a_stray_press_of_m_keeps_the_users_prompt(repo, agent, dashboard):
    repo.commit({"PRD.md": checklist("One"), "PROMPT.md": "My own words."})
    agent.does("One")
    async with dashboard() as user:
        await user.press("m")
        await user.sees("● your own", "PROMPT.md")
        await user.press("escape", "space")
        await user.sees("COMPLETE")

    assert agent.prompts[0].startswith("My own words.")


async def test_a_finished_plan_leads_to_the_ready_screen(repo, agent, dashboard):
    repo.commit({"README.md": "A shop.\n"})
    agent.turn(writes={"PRD.md": checklist("One")})
    flags = {"agent_command": agent.command, "plan": str(repo.path / "PRD.md")}
    setup = planning_setup(survey(repo.path, flags), "a shop")
    async with dashboard(first_run=setup) as user:
        await user.sees("PLAN READY", "space go on")
        await user.press("space")
        await user.sees("Press space to start", "1 open")
    assert len(agent.calls) == 1
