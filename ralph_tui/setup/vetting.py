"""Settles on an agent, and refuses one that could not do the run."""

from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS, agent_for, installed_agents
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.setup.options import Options
from ralph_tui.setup.places import is_runnable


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
