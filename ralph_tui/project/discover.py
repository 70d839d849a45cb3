"""Finds the plan, the prompt and the agent that a run would use."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Agent
from ralph_tui.agents.prices import Tokens, estimate_cost
from ralph_tui.agents.table import AGENTS, agent_for, installed_agents
from ralph_tui.config.options import Options
from ralph_tui.config.sandbox import uses_image
from ralph_tui.config.setup import in_any_case, is_runnable, relative_to_root
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.past_runs import plan_path_now
from ralph_tui.journal.store import Store
from ralph_tui.plans.find import PLACES, candidate_paths, find_file, find_plans, names_plan
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.prompts.prompt_file import check_prompt_size, read_prompt_file

PROMPT_NAMES = ("PROMPT_build.md", "PROMPT.md", "RALPH_PROMPT.md")


class Sources(Struct, frozen=True):
    """The plan and the prompt file of a project, or why they cannot be read."""

    plan: Plan | None  # One without tasks is shown as text, and a run does not use it.
    plans: list[Plan]  # every plan that could be chosen, best first
    prompt_file: Path | None
    plan_error: RalphError | None = None
    prompt_error: RalphError | None = None

    def require_readable(self) -> None:
        if error := self.prompt_error or self.plan_error:
            raise error


def find_sources(repo: Repo, options: Options) -> Sources:
    """Like `look_for_sources`, but raises when the prompt or the plan cannot be read."""
    sources = look_for_sources(repo.root, options, repo)
    sources.require_readable()
    return sources


def look_for_sources(root: Path, options: Options, repo: Repo | None) -> Sources:
    """The prompt is read first, because it often names the plan."""
    prompt_file = _find_prompt_file(root, options)
    prompt, prompt_error = "", None
    try:
        prompt = _read_prompt(options, prompt_file)
    except RalphError as error:
        prompt_error = error

    notes = {}
    if not (options.prompt or prompt_file):
        notes = {path: _read_notes(path) for path in _existing_files(root, "CLAUDE.md")}
    try:
        plan, plans = _find_plan(root, options, prompt or "\n".join(notes.values()), repo)
    except RalphError as error:
        return Sources(None, [], prompt_file, plan_error=error, prompt_error=prompt_error)

    for path, text in notes.items():
        if plan and names_plan(text, plan.path, root):
            return Sources(plan, plans, prompt_file=path)
    return Sources(plan, plans, prompt_file, prompt_error=prompt_error)


def _find_prompt_file(root: Path, options: Options) -> Path | None:
    if options.prompt:
        return None
    if options.prompt_file:
        return in_any_case(root, options.prompt_file)
    return next(iter(_existing_files(root, *PROMPT_NAMES)), None)


def _read_prompt(options: Options, prompt_file: Path | None) -> str:
    if prompt_file:
        return read_prompt_file(prompt_file)
    check_prompt_size(options.prompt.encode(errors="replace"), "text")
    return options.prompt


def _read_notes(path: Path) -> str:
    try:
        return read_prompt_file(path)
    except RalphError:
        return ""


def _existing_files(root: Path, *names: str) -> list[Path]:
    paths = (find_file(root, place + name) for place in PLACES for name in names)
    return [path for path in paths if path and path.is_file()]


def _find_plan(
    root: Path, options: Options, prompt: str, repo: Repo | None
) -> tuple[Plan | None, list[Plan]]:
    """The plan to use, and all that could be chosen."""
    if options.plan:
        path = in_any_case(root, options.plan)
        if repo and not os.path.lexists(path):
            path = _moved_plan(repo, named=path) or path
        named = read_plan(path)
        return named, [named]
    plans = find_plans(root, prompt)
    if repo and not any(plan.open_tasks for plan in plans):
        moved = _moved_plan(repo)
        if moved and moved not in [plan.path for plan in plans]:
            plans.insert(0, read_plan(moved))
    if plans:
        return plans[0], plans
    for path in candidate_paths(root, prompt):  # None of them has tasks.
        try:
            return read_plan(path), []
        except RalphError:
            continue
    return None, []


def _moved_plan(repo: Repo, named: Path | None = None) -> Path | None:
    """Where the last run followed the named plan to; or else its plan, if it did not finish it."""
    latest = latest_run(Store(repo.state_dir))
    if latest is None or len(latest.run.plan_paths) < 2:
        return None
    run = latest.run
    if named and relative_to_root(repo.root, named) not in run.plan_paths:
        return None
    if not named and run.end and run.end.outcome == "complete":
        return None
    return plan_path_now(repo.root, run)


def with_agent(options: Options, root: Path) -> Options:
    """Fills in the first installed agent if none is named. Raises if it could not do the run."""
    if not options.agent and not options.agent_command:
        options = replace(options, agent=next(installed_agents(), ""))
        if not options.agent:
            raise RalphError(
                f"No coding agent is on PATH (looked for {', '.join(AGENTS)}).",
                "Install one, name your own with --agent-command, or try `ralph-tui demo`.",
            )
    agent = agent_for(options.agent, options.agent_command)
    if not (uses_image(options) or is_runnable(root, agent.program)):
        raise RalphError(
            f"The agent {agent.program} is not on PATH, or is not executable.", agent.install_hint
        )
    agent.check(options.permissions)
    _check_budgets(agent, options)
    return options


def _can_estimate(agent: Agent, model: str) -> bool:
    return agent.reports_tokens and estimate_cost(model, Tokens()) is not None


def _check_budgets(agent: Agent, options: Options) -> None:
    """A budget needs an agent that reports what it counts."""
    if agent.reports_tokens:
        hint = "Use --max-tokens, --max-time or -n."
    else:
        hint = "Use --max-time or -n."
    if options.max_cost and not (agent.reports_cost or _can_estimate(agent, options.model)):
        if agent.reports_tokens:
            hint += " With a --model whose price is known, the cost is estimated."
        raise UsageError(
            f"--max-cost cannot be kept: the {agent.name} agent reports no cost.", hint
        )
    if options.max_tokens and not agent.reports_tokens:
        raise UsageError(
            f"--max-tokens cannot be kept: the {agent.name} agent reports no tokens.", hint
        )
