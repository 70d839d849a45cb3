"""Shows exactly what a run would start, and starts nothing."""

import shlex

from ralph_tui.config.setup import Setup
from ralph_tui.git.repo import Repo
from ralph_tui.project.next_launch import next_launch
from ralph_tui.rules.ending import limit_notice
from ralph_tui.text import plain, plural


def print_dry_run(setup: Setup) -> None:
    options = setup.options
    upcoming = next_launch(Repo.open(setup.root), setup)
    plan, launch = upcoming.plan, upcoming.launch
    counts = f" ({len(plan.open_tasks):,} open, {plan.done_count:,} done)" if plan else "none"
    rows = {
        "Directory": str(setup.root),
        "Plan": setup.relative(setup.plan) + counts,
        "Agent": f"{setup.agent.name}. {setup.allows}",
        "Checks": "; ".join(options.check) or "none",
        "Review": "" if options.review is None else f"each task, pass mark {options.review}",
        "Lanes": str(options.parallel or ""),
        "Limit": plural(options.max_iterations, "iteration") if options.max_iterations else "none",
        "Note": limit_notice(options.max_iterations, len(plan.waiting) if plan else 0),
        "Command": shlex.join(launch.argv),
        "Prompt": setup.prompt_source + (", on stdin:" if launch.prompt_on_stdin else ":"),
    }
    lines = [f"{name:<11}{value}" for name, value in rows.items() if value]
    blocks = ["Dry run: nothing is started or spent."]
    if upcoming.planner_prompt:
        blocks += ["First, the planner is asked for the order:", upcoming.planner_prompt.rstrip()]
    for progress in upcoming.resumed:
        blocks.append(f"First, “{progress.task.title}” goes on from its {progress.stage} stage.")
    if options.check:
        blocks.append("The output of a check that fails at the start is added to the prompt.")
    blocks += ["\n".join(lines), upcoming.prompt.rstrip()]
    print(plain("\n\n".join(blocks)))
