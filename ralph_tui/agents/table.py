"""The known agents, in the order in which they are looked for on PATH."""

import shutil
from collections.abc import Iterator

from ralph_tui.agents.base import Agent
from ralph_tui.agents.claude import Claude
from ralph_tui.agents.codex import Codex
from ralph_tui.agents.custom import Custom
from ralph_tui.agents.gemini import Gemini
from ralph_tui.agents.opencode import OpenCode
from ralph_tui.errors import UsageError

AGENTS: dict[str, Agent] = {
    agent.name: agent for agent in (Claude(), OpenCode(), Codex(), Gemini())
}


def agent_for(name: str, command: str = "") -> Agent:
    """The known agent with this name; or, given a command, an agent that runs it."""
    if command:
        return Custom(command)
    if name not in AGENTS:
        raise UsageError(
            f"There is no agent called {name!r}.",
            f"Choose one of {', '.join(AGENTS)}, or give --agent-command.",
        )
    return AGENTS[name]


def installed_agents() -> Iterator[str]:
    """The names of the known agents that are on PATH."""
    return (name for name, agent in AGENTS.items() if shutil.which(agent.program))


def agent_label(agent: str, model: str) -> str:
    """As --fallback takes it: AGENT[:MODEL]."""
    return f"{agent}:{model}" if model else agent
