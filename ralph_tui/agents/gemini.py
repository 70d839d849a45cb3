"""Gemini CLI: its command line, and the events of `--output-format stream-json`."""

import re
from collections.abc import Mapping
from pathlib import Path

from ralph_tui.agents.base import Agent, Launch, Needs, Request, within
from ralph_tui.agents.delta_stream import DeltaStream
from ralph_tui.agents.entries import ToolStatus
from ralph_tui.agents.failures import classify
from ralph_tui.agents.gemini_sessions import GeminiSession, find_log
from ralph_tui.agents.json_stream import Json, count, identifier, mapping, string
from ralph_tui.agents.lines import ENTRY_SIZE
from ralph_tui.agents.meter import SessionReader
from ralph_tui.agents.prices import Tokens

# It exits with the HTTP status modulo 256, and with 41 when it has no login.
_STATUSES = (401, 402, 403, 429, 500, 502, 503, 504, 529)
_STATUS_BY_EXIT = {status % 256: status for status in _STATUSES} | {41: 401}
_RETRY = r"Attempt (\d{1,9})(?:/(\d{1,9}))? failed:? ?(.*?)\.* Retrying(?: after (\d{1,9})ms)?"
_IGNORED_STDERR = (
    r"YOLO mode is enabled|Loaded cached credentials|Ripgrep is not available"
    r"|Warning: (?:--allowed-tools|Basic terminal|(?:256-color|True color).* not detected)"
    r"|\s+at |  status: \d+$|}$"  # the stack trace after each failed request
)
_CONVERSATIONS = ".gemini/tmp"


class GeminiStream(DeltaStream):
    def _begin(self) -> None:
        super()._begin()
        self._error = ""  # why the turn failed
        self._last_error_event = ""
        self._todo_call: str | None = None
        self._by_model: dict[str, Tokens] = {}

    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        return self._by_model

    def _event(self, event: Json) -> bool:
        match event.get("type"):
            case "message" if event.get("role") != "assistant":  # the prompt, echoed
                return True
            case "message" if type(event.get("content")) is str:
                self._say_piece(event["content"])
            case "tool_use":
                self._tool_use(event)
            case "tool_result":
                self._tool_result(event)
            case "error":  # A fatal one is followed by a result that says so.
                self._notice(event.get("message"))
                self._last_error_event = string(event.get("message"))
            case "result":
                self._result(event)
            case kind:
                self.model = identifier(event.get("model")) or self.model
                self._name_session(event.get("session_id"))
                return bool(kind == "init")
        self.retry = None
        return True

    def _tool_use(self, event: Json) -> None:
        self._end_message()
        call_id, name = identifier(event.get("tool_id")), string(event.get("tool_name"))
        arguments = mapping(event.get("parameters"))
        if name == "write_todos":
            self._todo_call = call_id
            self._list_todos(arguments.get("todos"))
        else:
            self._start_call(self._describe_call(call_id, name, arguments))

    def _tool_result(self, event: Json) -> None:
        call_id, error = identifier(event.get("tool_id")), mapping(event.get("error"))
        if call_id == self._todo_call:
            return
        output = string(event.get("output")) or string(error.get("message"))
        self._end_call(call_id, _status(event, error, output), output)

    def _result(self, event: Json) -> None:
        self._end_message()
        self.has_result = True
        stats = mapping(event.get("stats"))
        tokens = _tokens(stats)
        self._input, self._cached, self._output = tokens.input, tokens.cache_read, tokens.output
        models = mapping(stats.get("models")) or {"": stats}
        self._by_model = {name: _tokens(mapping(used)) for name, used in models.items()}
        if event.get("status") == "success":
            self.final, self._error = self._last_message, ""
        else:
            # For a blocked or empty reply, the result gives no reason.
            message = string(mapping(event.get("error")).get("message")) or self._last_error_event
            self.final, self._error = "", message[:ENTRY_SIZE] or "The agent reported an error."

    def _read_stderr(self, text: str) -> None:
        """Turns its notices of a retry into entries, and drops its routine warnings."""
        others: list[str] = []
        for line in text.split("\n"):
            if retry := re.match(_RETRY, line):
                if others:
                    super()._read_stderr("\n".join(others))
                    others = []
                attempt, of, delay = (int(retry[group] or 0) for group in (1, 2, 4))
                self._note_retry(retry[3].removeprefix("with "), attempt, of, delay / 1000)
            elif not re.match(_IGNORED_STDERR, line):
                others.append(line)
        if others:
            super()._read_stderr("\n".join(others))

    def _finish(self, exit_code: int) -> None:
        super()._finish(exit_code)
        status = _STATUS_BY_EXIT.get(exit_code, 0)
        if self._error or status:
            message = self._error or self._failure_from_exit(exit_code).message
            self.failure = classify(message, self._now, status)


def _tokens(stats: Json) -> Tokens:
    fresh, cached = count(stats.get("input")), count(stats.get("cached"))
    # Thinking is billed as output, but is counted only in the total.
    beyond_input = count(stats.get("total_tokens")) - fresh - cached
    return Tokens(fresh, 0, cached, max(count(stats.get("output_tokens")), beyond_input))


def _status(result: Json, error: Json, output: str) -> ToolStatus:
    if error.get("type") == "policy_violation":
        return "denied"
    if error and output.startswith("Path not in workspace"):
        return "denied"
    # A command's exit code is given only when it printed nothing.
    if result.get("status") == "error" or re.match(r"Command exited with code:? [1-9]", output):
        return "failed"
    return "ok"


class Gemini(Agent):
    name = program = "gemini"
    reports_tokens = True
    notes_file = "GEMINI.md"
    login_hint = "Run `gemini` and sign in, or set GEMINI_API_KEY."
    install_hint = "npm install -g @google/gemini-cli"
    edits_allow = "May edit this repo, run commands without $(…), use the web and commit."
    stream_type = GeminiStream

    @property
    def needs(self) -> Needs:
        settings = "settings.json .env GEMINI.md commands extensions hooks policies skills"
        return Needs(
            variables=(
                "GEMINI_*",
                "GOOGLE_API_KEY",
                "GOOGLE_GEMINI_*",
                "GOOGLE_GENAI_*",
                "GOOGLE_CLOUD_PROJECT",
                "GOOGLE_CLOUD_LOCATION",
            ),
            folders=(".gemini",),
            state=within(".gemini", "oauth_creds.json google_accounts.json"),
            settings=within(".gemini", settings),
            conversations=_CONVERSATIONS,
            in_project=(".gemini",),
        )

    def interactive(self, session: str, kept: Path | None) -> Launch:
        """--resume would find only a conversation of this very folder, and none of a sandbox."""
        if log := find_log(kept or Path.home() / _CONVERSATIONS, session):
            return Launch(("gemini", "--skip-trust", "--session-file", str(log)))
        return Launch(("gemini", "--skip-trust", "--resume", session))

    def session_reader(self, since: float, kept: Path | None = None) -> SessionReader:
        return GeminiSession(kept or Path.home() / _CONVERSATIONS).read

    def launch(self, request: Request) -> Launch:
        # auto_edit allows the web but no shell. --allowed-tools takes a list, so is not last.
        grants = {
            "edits": "--allowed-tools run_shell_command --approval-mode auto_edit",
            "all": "--approval-mode yolo",
        }[request.permissions]
        words = f"gemini --output-format stream-json --skip-trust {grants}".split()
        words += request.root_option("--include-directories")
        words += request.session_option("--resume")
        return Launch(argv=(*words, *request.model_option, *request.extra))
