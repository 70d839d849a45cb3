"""Config, flags and what is on disk become one frozen Setup.

Settles on an agent, and refuses one that could not do the run.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS, agent_for, installed_agents
from ralph_tui.config.load import check_prompt_size, read_config, read_prompt_file
from ralph_tui.config.options import Options, merge, refuse_idle_flags, reviewer_options
from ralph_tui.config.paths import in_any_case, is_runnable
from ralph_tui.config.sandbox import check_sandbox
from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.plans.find import PLACES, candidate_paths, find_file, find_plans, names_plan
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.project.starters import is_starter

PROMPT_NAMES = ("PROMPT_build.md", "PROMPT.md", "RALPH_PROMPT.md")


class NothingToRun(RalphError):
    """There is neither a plan nor a prompt."""


class Sources(Struct, frozen=True):
    plan: Plan | None  # may have no tasks: it is then shown as text and counts as no plan
    plans: list[Plan]  # every plan that could be chosen, best first
    prompt_file: Path | None


class Found(Struct, frozen=True):
    setup: Setup
    sources: Sources


def discover(repo: Repo, flags: Mapping[str, Any]) -> Found:
    """Raises RalphError, with the fix, when a run could not start."""
    options = merge(read_config(repo.root), flags)
    sources = find_sources(repo.root, options)
    plan = sources.plan if sources.plan and sources.plan.tasks else None
    has_prompt = bool(options.prompt.strip() or sources.prompt_file)
    if is_starter(sources.plan) and not options.prompt.strip():
        raise NothingToRun(
            "The plan has no tasks yet.", "Write some, or run `ralph-tui plan GOAL`."
        )
    if plan is None and not has_prompt:
        raise _nothing_to_run(sources.plan)
    if plan is None and options.contract:
        raise RalphError(
            f"The {options.contract} contract needs a plan with tasks, and none was found.",
            "Write one with `ralph-tui plan GOAL`, or name it with --plan.",
        )
    setup = Setup(
        root=repo.root,
        git_dirs=tuple(dict.fromkeys((repo.git_dir, repo.common_dir))),
        options=with_agent(options, repo.root),
        plan=plan.path if plan else None,
        plan_kind=plan.kind if plan else None,
        prompt_file=sources.prompt_file,
        contract=options.contract
        or (FORMATS[plan.kind].contract if plan and not has_prompt else ""),
    )
    refuse_idle_flags(options, flags)
    check_sandbox(options, repo.root)
    if options.review is not None or options.parallel:
        _check_the_gate(setup)
    return Found(setup, sources)


def _check_the_gate(setup: Setup) -> None:
    if setup.plan is None:
        raise RalphError(
            "--review and --parallel hand out tasks, and no plan with tasks was found.",
            "Write one with `ralph-tui plan GOAL`, or name it with --plan.",
        )
    with_agent(reviewer_options(setup.options), setup.root)
    if setup.options.review_prompt:
        read_prompt_file(setup.root / setup.options.review_prompt)


def find_sources(root: Path, options: Options) -> Sources:
    check_prompt_size(options.prompt.encode(errors="replace"), "text")
    prompt_file = None if options.prompt else _prompt_file(root, options.prompt_file)
    prompt = read_prompt_file(prompt_file) if prompt_file else options.prompt
    notes = {} if prompt else {path: _text_of(path) for path in _existing(root, "CLAUDE.md")}
    hints = prompt or "\n".join(notes.values())
    plan: Plan | None
    if options.plan:
        plans = [plan := read_plan(in_any_case(root, options.plan))]
    else:
        plans = find_plans(root, hints)
        plan = plans[0] if plans else _plan_without_tasks(root, hints)
    if plan and notes:
        naming = (path for path, text in notes.items() if names_plan(text, plan.path, root))
        prompt_file = next(naming, None)
    return Sources(plan, plans, prompt_file)


def _prompt_file(root: Path, named: str) -> Path | None:
    return in_any_case(root, named) if named else next(iter(_existing(root, *PROMPT_NAMES)), None)


def _existing(root: Path, *names: str) -> list[Path]:
    found = (find_file(root, place + name) for place in PLACES for name in names)
    return [path for path in found if path and path.is_file()]


def _text_of(path: Path) -> str:
    try:
        return read_prompt_file(path)
    except RalphError:
        return ""


def _plan_without_tasks(root: Path, hints: str) -> Plan | None:
    for path in candidate_paths(root, hints):
        try:
            return read_plan(path)
        except RalphError:
            continue
    return None


def _nothing_to_run(plan: Plan | None) -> NothingToRun:
    cause = f"{plan.path.name} has no tasks" if plan else "No plan was found"
    return NothingToRun(
        f"{cause}, and there is no prompt.",
        "Write tasks such as `- [ ] Add login` in PRD.md, name a plan with --plan, "
        "give a prompt with -p, or run `ralph-tui init`.",
    )


def with_agent(options: Options, root: Path) -> Options:
    if not options.agent and not options.agent_command:
        options = replace(options, agent=next(installed_agents(), ""))
        if not options.agent:
            raise RalphError(
                f"No coding agent is on PATH (looked for {', '.join(AGENTS)}).",
                "Install one, name your own with --agent-command, or try `ralph-tui demo`.",
            )
    agent = agent_for(options.agent, options.agent_command)
    found = is_runnable(root, agent.program)
    if not found and options.sandbox in ("", "bwrap"):  # An image brings its own.
        raise RalphError(
            f"The agent {agent.program} is not on PATH, or is not executable.", agent.install_hint
        )
    agent.check(options.permissions)
    _refuse_blind_budgets(agent, options)
    return options


def _refuse_blind_budgets(agent: Agent, options: Options) -> None:
    others = "--max-tokens, --max-time or -n" if agent.reports_tokens else "--max-time or -n"
    for flag, what, blind in (
        ("--max-cost", "cost", options.max_cost and not agent.reports_cost),
        ("--max-tokens", "tokens", options.max_tokens and not agent.reports_tokens),
    ):
        if blind:
            raise UsageError(
                f"{flag} cannot be kept: the {agent.name} agent reports no {what}.",
                f"Use {others}.",
            )
