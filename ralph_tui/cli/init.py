"""`init`: asks its questions, creates what is missing, and shows what a run would do."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.cli.run import print_dry_run, run_planner
from ralph_tui.config.setup import relative_to_root
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.marks import MARKS
from ralph_tui.project.init_plan import STEP_NAMES, InitPlan, InitStep, scaffold, start_init
from ralph_tui.project.starters import is_starter
from ralph_tui.project.survey import ProjectSurvey, survey
from ralph_tui.text import one_line


def run_init(directory: Path, flags: Mapping[str, Any], goal: str, *, asks: bool) -> int:
    if asks and not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            "`init` asks questions, and there is no terminal.", "Add --yes to take every offer."
        )
    project = survey(directory, flags)
    init = start_init(project, goal)
    project.require_no_live_run()
    try:
        init = _ask_questions(init) if asks else _take_every_offer(init)
    except (EOFError, KeyboardInterrupt):
        print("\nStopped. Nothing was changed.")
        return 130
    print()

    # Asked before the files are written, which changes the answers.
    runs_planner, commits = init.runs_planner, init.commits_plan
    planner_flags = init.to_save | {"plan": init.plan_name}
    changed = apply_init(init)
    if runs_planner:
        exit_code = run_planner(
            project.directory, planner_flags, init.goal, headless=True, commits=commits
        )
        if exit_code:
            print(f"\nThe rest is set up. To try the plan again: {_plan_command(init)}")
            return exit_code
    elif not changed:
        print("Nothing was changed.")
    _print_outcome(init)
    return 0


def apply_init(init: InitPlan) -> bool:
    """Carries out the steps, printing each. Gives whether anything was changed."""
    changed = False
    for result in scaffold(init):
        if result.changed:
            changed = True
            _print_marked("done", result.message)
        else:
            _print_marked("warning", result.message)
    return changed


def _print_marked(status: str, message: str) -> None:
    print(MARKS[status].glyph, one_line(message, 1000), flush=True)


def _take_every_offer(init: InitPlan) -> InitPlan:
    """All but the identity, which cannot be guessed."""
    init = replace(init, declined=frozenset({"identity"}))
    for step in init.steps():
        if step.name == "identity" and step.state == "offer":
            print(_step_line(InitStep("identity", "lacking", "git has none")))
        else:
            print(_step_line(step))
    return init


def _ask_questions(init: InitPlan) -> InitPlan:
    """Every question comes before the first change, so that stopping leaves nothing half made."""
    project = init.project
    with suppress(ImportError):
        import readline  # noqa: F401 - gives input() its line editing
    if not (init.has_tasks or project.has_specs or init.goal):
        print("What do you want to build? One sentence, or nothing to write the tasks yourself.")
        init = replace(init, goal=input("Goal: "))
        print()
    for name in STEP_NAMES:
        if name == "agent" and init.can_choose_agent and len(project.installed_agents) > 1:
            init = replace(init, agent_name=_ask_agent(project.installed_agents))
        step = init.step(name)
        if step.state != "offer":
            print(_step_line(step))
        elif not _confirm(_step_line(step)):
            init = replace(init, declined=init.declined | {name})
            if name == "repo":
                break
        elif name == "identity":
            init = replace(init, author=(_ask_text("Name"), _ask_text("Email")))
    return init


def _step_line(step: InitStep) -> str:
    return f"{MARKS[step.state].glyph} {step.name:<9} {one_line(step.detail, 500)}"


def _confirm(offer: str) -> bool:
    while True:
        answer = input(f"{offer}? [Y/n] ").strip().lower()
        if answer in ("", "y", "yes"):
            return True
        if answer in ("n", "no"):
            return False
        print("Answer y or n.")


def _ask_text(label: str) -> str:
    while True:
        if answer := one_line(input(f"{'':12}{label}: ")):
            return answer


def _ask_agent(names: tuple[str, ...]) -> str:
    question = f"? {'agent':<9} {', '.join(names)}? [{names[0]}] "
    while True:
        name = input(question).strip().lower() or names[0]
        if name in names:
            return name
        print("Type one of those names.")


def _print_outcome(init: InitPlan) -> None:
    """Surveys the folder again, with no flags, as a bare `run` will see it."""
    project = survey(init.project.directory, {})
    if project.setup:
        with suppress(RalphError):  # The list below gives the cause.
            print()
            print_dry_run(project.setup)
    print()
    if init.goal.strip() and init.has_tasks:
        print(f"The plan has tasks, so the goal was not used. To add it: {_plan_command(init)}")
    for finding in project.findings:
        if finding.name == "tree" and finding.status == "warning":
            _print_marked("warning", f"{finding.detail}. {finding.hint}")
    remaining = _remaining_work(project, init)
    if not remaining:
        print("Ready. `ralph-tui` opens the dashboard; `ralph-tui run` starts at once.")
        return
    print("What remains before a run:")
    for name, advice in remaining.items():
        _print_marked("warning", f"{name}: {advice}")


def _remaining_work(project: ProjectSurvey, init: InitPlan) -> dict[str, str]:
    """What the user must still do, by the name of its finding."""
    remaining = {}
    for finding in project.findings:
        if finding.blocks or (finding.name == "identity" and finding.status == "missing"):
            remaining[finding.name] = f"{finding.detail} {finding.hint}"
    plan = project.sources.plan
    if plan and not plan.tasks and (project.options.plan or is_starter(plan)):
        remaining["plan"] = (
            f"{relative_to_root(project.directory, plan.path)} has no tasks yet. Write some there, "
            f"or have the agent do it: {_plan_command(init)}"
        )
    return remaining


def _plan_command(init: InitPlan) -> str:
    words = ["ralph-tui", "plan"]
    if goal := one_line(init.goal, 1000):
        words.append(goal)
    elif not init.project.has_specs:
        words.append("your goal")
    return shlex.join(words)
