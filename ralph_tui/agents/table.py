"""The known agents, in the order in which they are looked for on PATH."""

import shutil
from collections.abc import Iterator

from ralph_tui.agents.acp.agent import AcpCommand
from ralph_tui.agents.acp.known import Copilot, Cursor, Goose, Kimi, Kiro, Qwen
from ralph_tui.agents.amp import Amp
from ralph_tui.agents.base import Agent
from ralph_tui.agents.claude import Claude
from ralph_tui.agents.codex import Codex
from ralph_tui.agents.custom import Custom
from ralph_tui.agents.gemini import Gemini
from ralph_tui.agents.opencode import OpenCode
from ralph_tui.agents.pi import Pi
from ralph_tui.errors import UsageError

_IN_ORDER = (
    *(Claude(), OpenCode(), Codex(), Gemini()),
    *(Copilot(), Qwen(), Pi(), Cursor(), Amp(), Kiro(), Goose(), Kimi()),
)
AGENTS: dict[str, Agent] = {agent.name: agent for agent in _IN_ORDER}


def agent_for(name: str, command: str = "", acp: str = "") -> Agent:
    """The known agent with this name; or, given either kind of command, an agent that runs it."""
    if command:
        return Custom(command)
    if acp:
        return AcpCommand(acp)
    if name not in AGENTS:
        raise UsageError(
            f"There is no agent called {name!r}.",
            f"Choose one of {', '.join(AGENTS)}, or give --acp or --agent-command.",
        )
    return AGENTS[name]


def installed_agents() -> Iterator[str]:
    """The names of the known agents that are on PATH."""
    return (name for name, agent in AGENTS.items() if shutil.which(agent.program))


def agent_label(agent: str, model: str) -> str:
    """As --fallback takes it: AGENT[:MODEL]."""
    return f"{agent}:{model}" if model else agent
