"""Codex: its command line, and the events of `codex exec --json`."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.base import Agent, Launch, Needs, Request, within
from ralph_tui.agents.codex_sessions import CodexSessions, codex_tokens
from ralph_tui.agents.entries import Tool, ToolStatus, Usage
from ralph_tui.agents.failures import classify
from ralph_tui.agents.json_stream import (
    Json,
    JsonStream,
    content_text,
    identifier,
    mapping,
    mappings,
    relative_path,
    string,
)
from ralph_tui.agents.lines import ENTRY_SIZE, tail
from ralph_tui.agents.meter import SessionReader
from ralph_tui.agents.prices import Tokens


class CodexStream(JsonStream):
    def _begin(self) -> None:
        super()._begin()
        self._last_text = ""
        self._tokens = Tokens()

    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        return {"": self._tokens}

    @property
    def omits_usage(self) -> bool:
        return self._used_subagents or (self.model_replied and not self._tokens.total)

    def includes(self, earlier: Usage) -> bool:
        return self._tokens.total > 0

    def _event(self, event: Json) -> bool:
        kind = event.get("type")
        self.has_result = kind in ("turn.completed", "turn.failed")
        match kind:
            case "item.started" | "item.updated" | "item.completed":
                return self._item(mapping(event.get("item")), ended=kind == "item.completed")
            case "turn.completed":
                self._tokens = tokens = codex_tokens(mapping(event.get("usage")))
                self._input = tokens.input + tokens.cache_write
                self._cached, self._output = tokens.cache_read, tokens.output
                self.final, self.failure, self.retry = self._last_text, None, None
            case "turn.failed":
                message = string(mapping(event.get("error")).get("message")) or "The turn failed."
                self.final, self.failure = "", classify(message, self._now)
            case "error":
                self._error(string(event.get("message")))
            case "thread.started":
                self._name_session(event.get("thread_id"))
            case _:
                return bool(kind == "turn.started")
        return True

    def _error(self, message: str) -> None:
        pattern = r"Reconnecting\.\.\. (?:(\d{1,9})/(\d{1,9}))? ?\(?(.*?)\)?"
        if retry := re.fullmatch(pattern, message[:2_000], re.DOTALL):
            self._note_retry(retry[3] or "reconnecting", int(retry[1] or 0), int(retry[2] or 0))
        else:  # Stands unless the turn goes on to complete.
            self.failure = classify(message or "The agent reported an error.", self._now)

    def _item(self, item: Json, *, ended: bool) -> bool:
        self.retry = None
        match item.get("type"):
            case "agent_message" if type(item.get("text")) is str:
                if ended:
                    self._say(item["text"])
                    self._last_text = tail(item["text"]) or self._last_text
            case "reasoning":
                if ended:
                    self._think(item.get("text"))
            case "todo_list":
                self._list_todos(item.get("items"))
            case "error":  # only a warning
                self._notice(item.get("message"))
            case _:
                return self._tool(item, ended=ended)
        return True

    def _tool(self, item: Json, *, ended: bool) -> bool:
        call = self._call(item)
        if call is None:
            return False
        if call.id not in self._calls:
            self._start_call(call)
        elif not self._calls[call.id].summary:  # A search tells its query only at the end.
            self._calls[call.id] = replace(call, started=self._calls[call.id].started)
        if ended:
            output = (
                string(item.get("aggregated_output"))
                or content_text(mapping(item.get("result")).get("content"))
                or string(mapping(item.get("error")).get("message"))
            )
            self._end_call(call.id, _status(item), output)
        return True

    def _call(self, item: Json) -> Tool | None:
        """The tool call that an item stands for, or None if its type is unknown."""
        arguments: Json
        match item.get("type"):
            case "command_execution":
                name, arguments = "shell", {"command": _unwrap(string(item.get("command")))}
            case "file_change":
                paths = (string(change.get("path")) for change in mappings(item.get("changes")))
                name = "edit"
                arguments = {"path": ", ".join(relative_path(path, self._root) for path in paths)}
            case "web_search":
                name, arguments = "websearch", {"query": string(item.get("query"))}
            case "mcp_tool_call":
                name = f"{string(item.get('server'))}.{string(item.get('tool'))}"
                arguments = mapping(item.get("arguments"))
            case "collab_tool_call":
                name, arguments = string(item.get("tool")), {"prompt": string(item.get("prompt"))}
            case _:
                return None
        return self._describe_call(identifier(item.get("id")), name, arguments)


def _status(item: Json) -> ToolStatus:
    if item.get("status") == "declined":
        return "denied"
    if item.get("status") == "failed" or item.get("exit_code"):
        return "failed"
    return "ok"


def _unwrap(command: str) -> str:
    """The script inside `bash -lc '…'`."""
    if len(command) <= ENTRY_SIZE and re.match(r"\S*sh -l?c ", command):
        try:
            _shell, _flag, script = shlex.split(command)
        except ValueError:
            return command
        return script
    return command


def _provider_keys(config: Path) -> list[str]:
    """The variables from which the user's own model providers take their keys."""
    import tomllib

    try:
        providers = tomllib.loads(config.read_text())["model_providers"].values()
        return [str(provider["env_key"]) for provider in providers if "env_key" in provider]
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return []


def _set_for_commands(variables: dict[str, str]) -> list[str]:
    """Options that set these variables even if the user's config lets commands inherit none."""
    options = []
    for name, value in variables.items():
        toml_string = json.dumps(value, ensure_ascii=False)
        options += ["-c", f"shell_environment_policy.set.{name}={toml_string}"]
    return options


def _own_folder() -> str:
    return os.environ.get("CODEX_HOME") or ".codex"


class Codex(Agent):
    name = program = "codex"
    reports_tokens = True
    login_hint = "Run `codex login`, or set your provider's API key."
    install_hint = "npm install -g @openai/codex"
    edits_allow = "May edit this repo, run commands in a sandbox, use the web and commit."
    stream_type = CodexStream

    @property
    def needs(self) -> Needs:
        own = _own_folder()
        return Needs(
            variables=("OPENAI_*", "CODEX_*", *_provider_keys(Path.home() / own / "config.toml")),
            folders=(own,),
            state=within(own, "auth.json sessions/"),
            settings=within(own, "config.toml hooks.json AGENTS.md prompts rules"),
            in_project=(".codex", ".agents"),
        )

    def interactive(self, session: str, kept: Path | None) -> Launch:
        return Launch(("codex", "resume", session))

    def session_reader(self, since: float, kept: Path | None = None) -> SessionReader:
        return CodexSessions(Path.home() / _own_folder() / "sessions", since).read

    def launch(self, request: Request) -> Launch:
        grants = ["--dangerously-bypass-approvals-and-sandbox"]
        if request.permissions == "edits" and request.confined:
            grants = ["--sandbox", "danger-full-access"]  # Its sandbox may not start in ours.
        elif request.permissions == "edits":
            grants = ["--sandbox", "workspace-write"]
            grants += ["-c", "sandbox_workspace_write.network_access=true"]
            grants += request.root_option("--add-dir")
            for git_dir in dict.fromkeys(request.git_dirs):  # read-only by default: no commits
                grants += ["--add-dir", str(git_dir)]
        if request.permissions == "edits":  # or it warns, each time, that it cannot ask
            grants += ["-c", "approval_policy=never"]
        options = (
            *("-c", "web_search=live"),
            *grants,
            *_set_for_commands(request.command_env),
            *request.model_option,
            *request.extra,
        )
        if request.session:  # The subcommand takes few of the options itself.
            return Launch(("codex", "exec", "--json", *options, "resume", request.session, "-"))
        return Launch(("codex", "exec", "--json", "-", *options))
