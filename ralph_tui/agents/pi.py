"""pi: its command line, and the events of `--mode json`. It has no ACP server of its own."""

from collections.abc import Mapping
from pathlib import Path

from ralph_tui.agents.base import ALLOWS_ANYTHING, Agent, Launch, Needs, Request, within
from ralph_tui.agents.delta_stream import DeltaStream
from ralph_tui.agents.failures import classify
from ralph_tui.agents.json_stream import (
    Json,
    content_text,
    count,
    identifier,
    mapping,
    number,
    string,
)
from ralph_tui.agents.prices import Tokens

_IGNORED_EVENTS = (
    *("agent_", "turn_", "message_", "tool_execution_", "auto_", "compaction_", "entry_"),
    *("queue_", "session_", "thinking_"),
)


class PiStream(DeltaStream):
    def _begin(self) -> None:
        super()._begin()
        self._error = ""  # of the latest reply; pi exits with 0 all the same
        self._unpriced = Tokens()

    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        return {self.model: self._unpriced}

    @property
    def was_cut_off(self) -> bool:
        """Each reply's tokens come with it."""
        return False

    def _event(self, event: Json) -> bool:
        call_id = identifier(event.get("toolCallId"))
        match kind := string(event.get("type")):
            case "session":
                self._name_session(event.get("id"))
            case "message_update":
                self._piece(mapping(event.get("assistantMessageEvent")))
            case "message_end" if mapping(event.get("message")).get("role") == "assistant":
                self._reply(event["message"])
            case "tool_execution_start":
                name, arguments = string(event.get("toolName")), mapping(event.get("args"))
                self._start_call(self._describe_call(call_id, name, arguments))
            case "tool_execution_end":
                output = content_text(mapping(event.get("result")).get("content"))
                self._end_call(call_id, "failed" if event.get("isError") else "ok", output)
            case "auto_retry_start":
                attempt, of = count(event.get("attempt")), count(event.get("maxAttempts"))
                delay = number(event.get("delayMs")) / 1000
                self._note_retry(string(event.get("errorMessage")), attempt, of, delay)
            case "agent_settled":
                self.has_result = True
            case _:
                return kind.startswith(_IGNORED_EVENTS)
        return True

    def _piece(self, update: Json) -> None:
        if update.get("type") == "text_delta":
            self._say_piece(string(update.get("delta")))
        elif update.get("type") == "thinking_end":
            self._think(update.get("content"))

    def _reply(self, message: Json) -> None:
        self._end_message()
        self._error = ""
        if message.get("stopReason") in ("error", "aborted"):
            self._error = string(message.get("errorMessage")) or "The agent reported an error."
        else:
            self.retry, self.model_replied = None, True
        self.model = identifier(message.get("model")) or self.model
        usage = mapping(message.get("usage"))
        tokens = Tokens(
            *(count(usage.get(key)) for key in ("input", "cacheWrite", "cacheRead", "output"))
        )
        self._input += tokens.input + tokens.cache_write
        self._cached += tokens.cache_read
        self._output += tokens.output
        self._context = tokens.total - tokens.output or self._context
        if cost := number(mapping(usage.get("cost")).get("total")):
            self._cost = (self._cost or 0) + cost
        else:
            self._unpriced += tokens

    def _finish(self, exit_code: int) -> None:
        super()._finish(exit_code)
        if self._error:
            self.failure = classify(self._error, self._now)
        elif not exit_code:
            self.final = self._last_message

    def _error_message(self) -> str:
        """Lines of help follow the cause."""
        lines = self._stderr_tail.splitlines()
        no_key = (line for line in lines if line.startswith(("No API key", "No models")))
        return next((f"Not logged in: {line}" for line in no_key), super()._error_message())


class Pi(Agent):
    name = program = "pi"
    reports_cost = reports_tokens = True
    login_hint = "Run `pi` and type /login, or set your provider's API key."
    install_hint = "npm install -g @earendil-works/pi-coding-agent, with Node 22 or later"
    edits_allow = ALLOWS_ANYTHING  # It has no permission checks.
    stream_type = PiStream
    needs = Needs(
        variables=("PI_*", "ANTHROPIC_*", "OPENAI_*", "GEMINI_*", "OPENROUTER_*"),
        folders=(".pi",),
        state=within(".pi/agent", "auth.json sessions/"),
        settings=within(".pi/agent", "models.json AGENTS.md bin extensions prompts skills"),
        copied=(".pi/agent/settings.json",),
        in_project=(".pi",),
    )

    def launch(self, request: Request) -> Launch:
        words = ("pi", "--print", "--mode", "json", *request.session_option("--session"))
        return Launch((*words, *request.model_option, *request.extra))

    def interactive(self, session: str, kept: Path | None) -> Launch:
        return Launch(("pi", "--session", session))
