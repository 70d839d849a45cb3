"""OpenCode: its command line, and the events of `opencode run --format json`."""

import json
import os
import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.base import Agent, Launch, Needs, Request, within
from ralph_tui.agents.entries import Retry, Tool, ToolStatus
from ralph_tui.agents.failures import classify, is_subscription_limit
from ralph_tui.agents.json_stream import (
    Json,
    JsonStream,
    clip_diff,
    count,
    identifier,
    mapping,
    number,
    string,
)
from ralph_tui.agents.lines import clip, tail
from ralph_tui.agents.meter import SessionReader
from ralph_tui.text import one_line

_REFUSALS = ("rejected permission", "specified a rule which prevents")
_DATABASE = "opencode.db"
_CONVERSATIONS_IN_SANDBOX = ".opencode-conversations"


class OpenCodeStream(JsonStream):
    def _begin(self) -> None:
        super()._begin()
        self._last_text = ""
        self._step_called_tools = False

    @property
    def omits_usage(self) -> bool:
        return self._used_subagents

    def _event(self, event: Json) -> bool:
        part = mapping(event.get("part"))
        self._name_session(event.get("sessionID"))
        self.has_result = False  # A compaction also ends with "stop", but a text follows at once.
        match event.get("type"):
            case "step_start":
                self.final, self._step_called_tools = "", False
            case "text" if type(part.get("text")) is str:
                self._say(part["text"])
                self._last_text = tail(part["text"]) or self._last_text
            case "reasoning":
                self._think(part.get("text"))
            case "tool_use":
                self._step_called_tools = True
                self._tool(part)
            case "step_finish":
                self._step(part)
            case "error":
                self._error(mapping(event.get("error")))
            case _:
                return False
        self.retry = None
        return True

    def _tool(self, part: Json) -> None:
        """Reads a tool call. OpenCode reports one only when it has ended, with its own times."""
        name, state = string(part.get("tool")), mapping(part.get("state"))
        arguments, metadata = mapping(state.get("input")), mapping(state.get("metadata"))
        status = _status(state, metadata)
        if name == "todowrite" and status == "ok":
            self._list_todos(arguments.get("todos"))
            return
        call = self._describe_call(identifier(part.get("callID")), name, arguments)
        start, end = (number(mapping(state.get("time")).get(key)) for key in ("start", "end"))
        output = string(state.get("output")) or string(state.get("error"))
        self._add_ended_call(
            replace(
                _with_patch(call, arguments),
                status=status,
                output=clip(output, keep_colour=True),
                started=start / 1000 or self._now,
                seconds=max(0, end - start) / 1000 if start else None,
            )
        )

    def _step(self, part: Json) -> None:
        tokens = mapping(part.get("tokens"))
        cache = mapping(tokens.get("cache"))
        fresh = count(tokens.get("input")) + count(cache.get("write"))
        self._input += fresh
        self._cached += count(cache.get("read"))
        self._output += count(tokens.get("output")) + count(tokens.get("reasoning"))
        self._context = fresh + count(cache.get("read"))
        self._cost = (self._cost or 0.0) + number(part.get("cost"))
        self.final = ""
        if part.get("reason") == "stop":
            self.final = self._last_text
            self.has_result = not self._step_called_tools  # or it goes on, whatever the reason
            self.failure = None  # It got over any error, such as a full context.

    def _error(self, error: Json) -> None:
        data, name = mapping(error.get("data")), string(error.get("name"))
        status = count(data.get("statusCode"))
        if name == "ProviderAuthError":
            status = 401
        wait = string(mapping(data.get("responseHeaders")).get("retry-after"))
        resets_at = 0.0
        if re.fullmatch(r"[0-9]{1,9}", wait):
            resets_at = self._now + int(wait)
        message = string(data.get("message")) or name or "The agent reported an error."
        self.final, self.failure = "", classify(message, self._now, status, resets_at)

    def _read_stderr(self, text: str) -> None:
        """Finds retries in its log, the only sign of one, or of a sleep until a limit resets."""
        others: list[str] = []
        for line in text.split("\n"):
            if 'message="stream error"' not in line:
                others.append(line)
                continue
            if others:
                super()._read_stderr("\n".join(others))
                others = []
            # The small model only writes the session's title.
            if "small=true" not in line and not self.failure:
                self._read_stream_error(line)
        if others:
            super()._read_stderr("\n".join(others))

    def _read_stream_error(self, line: str) -> None:
        error = re.search(r'error\.error="(?:AI_\w+: )?((?:[^"\\]|\\.)*)', line)
        reason = error[1] if error else "request failed"
        failure = classify(reason, self._now)
        lasts = failure.kind == "billing" or is_subscription_limit(reason)
        if " mode=subagent " in line and not lasts:  # No event will tell that it got over this.
            self._entries.append(Retry(one_line(reason)))
            return
        attempt = self.retry.attempt + 1 if self.retry else 1
        delay = max(0, failure.resets_at - self._now) if failure.resets_at else 0
        self._note_retry(reason, attempt, delay=delay)


def _status(state: Json, metadata: Json) -> ToolStatus:
    if state.get("status") == "error":
        error = string(state.get("error"))
        if any(words in error for words in _REFUSALS):
            return "denied"
        return "failed"
    if metadata.get("exit", 0) != 0:  # It is null after a timeout.
        return "failed"
    return "ok"


def _with_patch(call: Tool, arguments: Json) -> Tool:
    """The call with the files and diff of its patch, which is how OpenAI's models edit."""
    patch = string(arguments.get("patchText"))
    if not patch:
        return call
    paths = re.findall(r"^\*\*\* \w+ File: (.+)", patch, re.MULTILINE)
    lines = [line for line in patch.splitlines() if line.startswith(("+", "-", " "))]
    return replace(call, summary=one_line(", ".join(paths)), diff=clip_diff(lines))


def _data_folder() -> str:
    return (os.environ.get("XDG_DATA_HOME") or ".local/share") + "/opencode"


class OpenCode(Agent):
    name = program = "opencode"
    reports_cost = reports_tokens = True
    login_hint = "Run `opencode auth login`."
    install_hint = "npm install -g opencode-ai"
    edits_allow = "May edit this repo, run any command, use the web and commit."
    reports_open_calls = False
    stream_type = OpenCodeStream

    @property
    def needs(self) -> Needs:
        config = (os.environ.get("XDG_CONFIG_HOME") or ".config") + "/opencode"
        keys = ("ANTHROPIC_*", "OPENAI_*", "OPENROUTER_API_KEY", "GEMINI_API_KEY")
        settings = (
            "opencode.json opencode.jsonc config.json AGENTS.md agent agents command commands "
            "plugin plugins skill skills tool tools"
        )
        return Needs(
            variables=("OPENCODE_*", "XDG_CONFIG_HOME", "XDG_DATA_HOME", *keys),
            folders=(config,),
            state=within(_data_folder(), "auth.json"),
            settings=within(config, settings),
            conversations=_CONVERSATIONS_IN_SANDBOX,
            in_project=(".opencode", "opencode.json", "opencode.jsonc"),
            insists_on={".opencode/.gitignore": ".gitignore\n"},
        )

    def interactive(self, session: str, kept: Path | None) -> Launch:
        env = {"OPENCODE_DB": str(kept / _DATABASE)} if kept else {}
        return Launch(("opencode", "-s", session), env)

    def session_reader(self, since: float, kept: Path | None = None) -> SessionReader:
        from ralph_tui.agents.opencode_sessions import read_session  # It imports sqlite3.

        if kept:
            return partial(read_session, kept / _DATABASE, since)
        name = os.environ.get("OPENCODE_DB") or _DATABASE
        return partial(read_session, Path.home() / _data_folder() / name, since)

    def launch(self, request: Request) -> Launch:
        defaults = {
            "OPENCODE_ENABLE_EXA": "1",  # offers the websearch tool with every provider
            # Without this, one refused read outside the repo ends the whole iteration.
            "OPENCODE_CONFIG_CONTENT": json.dumps(
                {"experimental": {"continue_loop_on_deny": True}}
            ),
        }
        words = ["opencode", "run", "--format", "json", "--thinking"]
        words += ["--dir", str(request.root / request.folder)]  # or it works in $PWD
        words += ["--print-logs", "--log-level", "ERROR"]
        if request.permissions == "all":
            words.append("--auto")
        words += request.session_option("-s")
        env = {name: value for name, value in defaults.items() if name not in os.environ}
        if request.confined:
            env["OPENCODE_DB"] = str(Path.home().resolve() / _CONVERSATIONS_IN_SANDBOX / _DATABASE)
        return Launch((*words, *request.model_option, *request.extra), env)
