"""Amp: its command line, and how `--stream-json` differs from Claude Code's events."""

from collections.abc import Mapping
from pathlib import Path

from ralph_tui.agents.base import Agent, Launch, Needs, Request, within
from ralph_tui.agents.claude import ClaudeStream
from ralph_tui.agents.entries import Usage
from ralph_tui.agents.json_stream import Json, count, mapping, string
from ralph_tui.agents.prices import Tokens


class AmpStream(ClaudeStream):
    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        """It names no model, and bills in its own way."""
        return {}

    @property
    def omits_usage(self) -> bool:
        return self._used_subagents

    def includes(self, earlier: Usage) -> bool:
        return False

    def _count(self, message: Json, parent: str) -> None:
        """A message has no id, comes once, and has its final figures."""
        self._counted.clear()
        super()._count(message, parent)
        self._output += count(mapping(message.get("usage")).get("output_tokens"))

    def _tool_use(self, block: Json, parent: str) -> None:
        if block.get("name") == "todo_write":
            block = block | {"name": "TodoWrite"}
        super()._tool_use(block, parent)

    def _result(self, event: Json) -> None:
        super()._result(event | {"errors": [string(event.get("error"))], "usage": None})


class Amp(Agent):
    name = program = "amp"
    reports_tokens = True
    login_hint = "Run `amp login`, or set AMP_API_KEY."
    install_hint = "npm install -g @ampcode/cli"
    edits_allow = "May do what your Amp permission rules allow without asking."
    stream_type = AmpStream
    needs = Needs(
        variables=("AMP_*",),
        state=(".local/share/amp/secrets.json",),
        settings=within(".config/amp", "settings.json AGENTS.md"),
        in_project=(".amp",),
    )

    def launch(self, request: Request) -> Launch:
        """Amp picks its own models, by a mode."""
        words = ["amp", "threads", "continue", request.session] if request.session else ["amp"]
        words += ["--execute", "--stream-json"]
        if request.permissions == "all":
            words.append("--dangerously-allow-all")
        if request.model:
            words += ["--mode", request.model]
        return Launch((*words, *request.extra))

    def interactive(self, session: str, kept: Path | None) -> Launch:
        return Launch(("amp", "threads", "continue", session))
