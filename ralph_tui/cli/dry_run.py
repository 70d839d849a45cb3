"""Shows exactly what a run would start, and starts nothing."""

import shlex

from ralph_tui.config.setup import Setup
from ralph_tui.git.log import recent_commits
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run, read_run
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.plans.read import read_plan
from ralph_tui.prompts.compose import base_prompt, build_prompt
from ralph_tui.rules.ending import limit_notice
from ralph_tui.rules.queries import chosen_task
from ralph_tui.text import plain, plural


def print_dry_run(setup: Setup) -> None:
    repo, options = Repo.open(setup.root), setup.options
    store = Store(repo.state_dir)
    earlier = latest.run if (latest := latest_run(store)) else read_run(store.folder(0))
    wishes = Run(notes=earlier.notes, chosen=earlier.chosen, breakpoints=earlier.breakpoints)
    plan = read_plan(setup.plan) if setup.plan else None
    prompt = build_prompt(
        setup,
        base_prompt(setup),
        wishes,
        plan,
        task=chosen_task(wishes, plan.open_tasks if plan else ()),
        commits=recent_commits(repo, 5, stats=False),
    )
    prompt_file = store.folder(earlier.start.run + 1).prompt(earlier.last_number + 1)
    launch = setup.launch(prompt, prompt_file, options.max_cost)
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
    print(
        plain("\n".join(["Dry run: nothing is started or spent.", "", *lines, "", prompt.rstrip()]))
    )
