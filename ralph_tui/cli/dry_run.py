"""Shows exactly what a run would start, and starts nothing."""

import shlex
from collections.abc import Iterator

from ralph_tui.agents.base import Launch
from ralph_tui.config.setup import Setup
from ralph_tui.git.repo import Repo
from ralph_tui.plans.model import Plan
from ralph_tui.project.next_launch import next_launch
from ralph_tui.rules.ending import limit_notice
from ralph_tui.text import plain, plural


def print_dry_run(setup: Setup) -> None:
    upcoming = next_launch(Repo.open(setup.root), setup)
    blocks = ["Dry run: nothing is started or spent."]
    if upcoming.planner_prompt:
        blocks += ["First, the planner is asked for the order:", upcoming.planner_prompt.rstrip()]
    for progress in upcoming.resumed:
        blocks.append(f"First, “{progress.task.title}” goes on from its {progress.stage} stage.")
    if setup.options.check:
        blocks.append("The output of a check that fails at the start is added to the prompt.")
    rows = _rows(setup, upcoming.plan, upcoming.launch)
    blocks.append("\n".join(f"{label:<11}{value}" for label, value in rows))
    blocks.append(upcoming.prompt.rstrip())
    print(plain("\n\n".join(blocks)))


def _rows(setup: Setup, plan: Plan | None, launch: Launch) -> Iterator[tuple[str, str]]:
    options = setup.options
    yield "Directory", str(setup.root)
    if plan:
        counts = f"{len(plan.open_tasks):,} open, {plan.done_count:,} done"
        yield "Plan", f"{setup.relative(setup.plan)} ({counts})"
    else:
        yield "Plan", "none"
    yield "Agent", f"{setup.agent.name}. {setup.allows}"
    yield "Checks", "; ".join(options.check) or "none"
    if options.review is not None:
        yield "Review", f"each task, pass mark {options.review}"
    if options.parallel:
        yield "Lanes", str(options.parallel)
    if options.max_iterations:
        yield "Limit", plural(options.max_iterations, "iteration")
    else:
        yield "Limit", "none"
    if plan and (notice := limit_notice(options.max_iterations, len(plan.waiting))):
        yield "Note", notice
    yield "Command", shlex.join(launch.argv)
    if launch.prompt_on_stdin:
        yield "Prompt", f"{setup.prompt_source}, on stdin:"
    else:
        yield "Prompt", f"{setup.prompt_source}:"
