"""Finds the plan, the prompt and the agent that a run would use."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Agent
from ralph_tui.agents.prices import Tokens, estimate_cost
from ralph_tui.agents.table import AGENTS, installed_agents
from ralph_tui.config.options import Options, other_agents
from ralph_tui.config.sandbox import uses_image
from ralph_tui.config.setup import in_any_case, is_runnable, relative_to_root
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.past_runs import plan_path_now
from ralph_tui.journal.store import Store
from ralph_tui.plans.find import names_plan
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.tracker_names import COMMAND, is_tracker_name
from ralph_tui.project.plan_choice import PlanChoice, choose_plan
from ralph_tui.project.prompt_choice import (
    claude_files,
    find_prompt_file,
    is_loop_prompt,
    read_or_nothing,
)
from ralph_tui.prompts.prompt_file import check_prompt_size, read_prompt_file
from ralph_tui.prompts.script_prompt import fill_script_prompt
from ralph_tui.scripts.model import Included, OwnLoop, PromptPart

_BY_NAME = "found by name"


class Sources(Struct, frozen=True, kw_only=True):
    """The plan and the prompt of a project, or why they cannot be read."""

    choice: PlanChoice = PlanChoice(None)
    prompt_file: Path | None = None
    script_prompt: tuple[PromptPart, ...] = ()  # unless it is simply the prompt file
    prompt_origin: str = ""  # if no option gives the prompt
    prompt_is_scripts: bool = False
    prompt: str = ""  # the user's own text
    plan_error: RalphError | None = None
    prompt_error: RalphError | None = None

    @property
    def plan(self) -> Plan | None:
        """One without tasks is shown as text, and a run does not use it."""
        return self.choice.plan

    def require_readable(self) -> None:
        if error := self.prompt_error or self.plan_error:
            raise error


def look_for_sources(
    root: Path, directory: Path, options: Options, loop: OwnLoop | None, repo: Repo | None
) -> Sources:
    """The prompt is read first, because it often names the plan."""
    sources = _find_prompt(root, directory, options, loop)
    try:
        sources = replace(sources, prompt=_read_prompt(root, options, sources))
    except RalphError as error:
        sources = replace(sources, prompt_error=error)

    notes = {}
    if not (options.prompt or sources.prompt_file or sources.script_prompt):
        notes = {path: read_or_nothing(path) for path in claude_files(directory)}
    try:
        if options.plan_command:
            choice = PlanChoice(None, tracker=COMMAND)
        elif options.plan:
            choice = _named_plan(directory, options.plan, repo)
        else:
            text = sources.prompt or "\n".join(notes.values())
            is_notes = bool(notes) and not any(map(is_loop_prompt, notes.values()))
            choice = choose_plan(root, directory, text, loop, is_notes=is_notes)
            choice = _with_moved_plan(choice, directory, repo)
    except RalphError as error:
        return replace(sources, plan_error=error)

    for path, text in notes.items():
        if choice.plan and is_loop_prompt(text) and names_plan(text, choice.plan.path, directory):
            return Sources(choice=choice, prompt_file=path, prompt=text, prompt_origin=_BY_NAME)
    return replace(sources, choice=choice)


def _find_prompt(root: Path, directory: Path, options: Options, loop: OwnLoop | None) -> Sources:
    if options.prompt:
        return Sources()
    if options.prompt_file:
        return Sources(prompt_file=in_any_case(directory, options.prompt_file))
    if loop and loop.prompt:
        first, *rest = [part for part in loop.prompt if not isinstance(part, str) or part.strip()]
        is_cut = isinstance(first, Included) and (first.first_lines or first.last_lines)
        is_one_file = loop.prompt_file and not (rest or is_cut)
        return Sources(
            prompt_file=root / loop.prompt_file if loop.prompt_file else None,
            script_prompt=() if is_one_file else loop.prompt,
            prompt_origin=f"from {loop.script}",
            prompt_is_scripts=True,
        )
    agent = "" if options.own_command else options.agent or next(installed_agents(), "")
    path = find_prompt_file(directory, agent)
    return Sources(prompt_file=path, prompt_origin=_BY_NAME if path else "")


def _read_prompt(root: Path, options: Options, sources: Sources) -> str:
    if sources.script_prompt:
        return fill_script_prompt(root, sources.script_prompt, 1, options.max_iterations)
    if sources.prompt_file:
        return read_prompt_file(sources.prompt_file)
    check_prompt_size(options.prompt.encode(errors="replace"), "text")
    return options.prompt


def _named_plan(directory: Path, name: str, repo: Repo | None) -> PlanChoice:
    path = in_any_case(directory, name)
    if is_tracker_name(name) and not os.path.lexists(path):
        return PlanChoice(None, tracker=name)
    if repo and not os.path.lexists(path):
        path = _moved_plan(repo, named=path) or path
    plan = read_plan(path)
    return PlanChoice(plan, [plan])


def _with_moved_plan(choice: PlanChoice, directory: Path, repo: Repo | None) -> PlanChoice:
    if repo is None or choice.tracker or any(plan.open_tasks for plan in choice.plans):
        return choice
    moved = _moved_plan(repo)
    is_found = moved in [plan.path for plan in choice.plans]
    if not moved or is_found or (directory != repo.root and not moved.is_relative_to(directory)):
        return choice
    plan = read_plan(moved)
    return PlanChoice(plan, [plan, *choice.plans], "where the last run left it")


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


def with_agent(options: Options, directory: Path) -> Options:
    """Fills in the first installed agent if none is named. Raises if it could not do the run."""
    if not options.names_agent:
        options = replace(options, agent=next(installed_agents(), ""))
        if not options.agent:
            raise RalphError(
                f"No coding agent is on PATH (looked for {', '.join(AGENTS)}).",
                "Install one, give yours with --acp or --agent-command, or try `ralph-tui demo`.",
            )
    agent = options.chosen_agent
    if not (uses_image(options) or is_runnable(directory, agent.program)):
        raise RalphError(
            f"The agent {agent.program} is not on PATH, or is not executable.", agent.install_hint
        )
    agent.check(options.permissions)
    _check_budgets(agent, options)
    return options


def with_agents(options: Options, directory: Path) -> Options:
    """Like `with_agent`, and also raises if a reviewer, a fallback or the like could not work."""
    options = with_agent(options, directory)
    for other in other_agents(options):
        with_agent(other, directory)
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
