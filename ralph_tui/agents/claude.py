"""Claude Code: its command line, and the events of `--output-format stream-json`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.base import Agent, Launch, Needs, Permissions, Request, within
from ralph_tui.agents.entries import Failure, LimitWarning, Tool, ToolStatus, Usage
from ralph_tui.agents.failures import classify, failure_kind
from ralph_tui.agents.json_stream import (
    Json,
    JsonStream,
    content_text,
    count,
    identifier,
    mapping,
    mappings,
    number,
    string,
)
from ralph_tui.agents.lines import tail
from ralph_tui.agents.prices import Tokens
from ralph_tui.errors import RalphError
from ralph_tui.text import one_line

_IGNORED_EVENTS = {"stream_event", "tool_progress", "tool_use_summary", "auth_status", "keep_alive"}
_TODO_TOOLS = {"TodoWrite", "TaskCreate", "TaskUpdate"}
# The label of an API error tells its kind when it has no status and its words are new to us.
_STATUS_BY_LABEL = {
    "authentication_failed": 401,
    "billing_error": 402,
    "rate_limit": 429,
    "server_error": 500,
}
_LIMIT_NAMES = {
    "five_hour": "5-hour limit",
    "seven_day": "weekly limit",
    "seven_day_opus": "weekly Opus limit",
    "seven_day_sonnet": "weekly Sonnet limit",
    "overage": "limit on extra usage",
}
_LATEST_RESET = 10**11  # epoch seconds; a later one is no date
_MOST_REMEMBERED = 200  # subagents, to-do calls and tasks
# Older versions mark a refusal only in their result, which a killed agent never prints.
_REFUSAL = re.compile(
    r"Claude requested permissions to |Permission to use .* has been denied"
    r"|(?:This (?:Bash )?command|Compound commands?) .*requires? approval"
)


class ClaudeStream(JsonStream):
    def _begin(self) -> None:
        super()._begin()
        self._counted: dict[str, str] = {}  # the latest message of each (sub)agent
        self._todo_calls: dict[str, str] = {}  # the subject, if the call creates a task
        self._tasks: dict[str, Json] = {}
        self._denied: set[str] = set()
        self._failed: dict[str, Tool] = {}  # the result may yet say that these were refused
        self._resets_at = 0.0
        self._error_label = ""
        self._last_text = ""  # of the main agent
        self._since_result: dict[str, Tokens] = {}
        self._tokens_of_others = 0  # in the result's totals: of subagents and earlier processes

    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        return self._since_result

    def includes(self, earlier: Usage) -> bool:
        """It carries its totals over, unless the earlier process was killed before saving them."""
        return self._tokens_of_others >= earlier.tokens

    def _event(self, event: Json) -> bool:
        match kind := event.get("type"):
            case "assistant":
                return self._assistant(event)
            case "user":
                return self._user(event)
            case "system":
                self._system(event)
            case "result":
                self._result(event)
            case "rate_limit_event":
                self._rate_limit(mapping(event.get("rate_limit_info")))
            case _:
                return string(kind) in _IGNORED_EVENTS
        return True

    def _rate_limit(self, limit: Json) -> None:
        resets_at = number(limit.get("resetsAt"))
        self._resets_at = resets_at if limit.get("status") == "rejected" else 0
        overage = limit.get("isUsingOverage") is True
        use = LimitWarning(
            _LIMIT_NAMES.get(string(limit.get("rateLimitType")), "usage limit"),
            used=min(1.0, number(limit.get("utilization"))) or None,
            resets_at=resets_at if 0 < resets_at < _LATEST_RESET else None,
            overage=overage,
        )
        if overage or limit.get("status") == "allowed_warning":
            self.limit_warning = self.limit_use = use
        elif use.used:
            self.limit_use = use

    def _assistant(self, event: Json) -> bool:
        message = mapping(event.get("message"))
        self._error_label = string(event.get("error"))
        if message.get("model") == "<synthetic>":  # an API error, which the result repeats
            return True
        self.retry, self.has_result, self.model_replied = None, False, True
        parent = identifier(event.get("parent_tool_use_id"))
        self._count(message, parent)
        content = message.get("content")
        blocks = mappings(content)
        known = bool(blocks) or content == []
        for block in blocks:
            match block.get("type"):
                case "text" if type(block.get("text")) is str:
                    self._say(block["text"], parent)
                    if not parent and block["text"].strip():
                        self._last_text = block["text"]
                case "tool_use":
                    self._tool_use(block, parent)
                case "thinking" | "redacted_thinking":
                    self._think(block.get("thinking"), parent)
                case _:
                    known = False
        return known

    def _count(self, message: Json, parent: str) -> None:
        """Adds a message's input tokens, once."""
        # Each block repeats its message's usage, in which the output is only a placeholder.
        message_id = identifier(message.get("id"))
        if self._counted.get(parent) == message_id:
            return
        self._counted[parent] = message_id
        if len(self._counted) > _MOST_REMEMBERED:
            self._counted = {parent: message_id}
        usage, model = mapping(message.get("usage")), identifier(message.get("model"))
        fresh, cached = _input_tokens(usage)
        written = count(usage.get("cache_creation_input_tokens"))
        if model not in self._since_result and len(self._since_result) >= _MOST_REMEMBERED:
            model = ""
        earlier = self._since_result.get(model, Tokens())
        self._since_result[model] = earlier + Tokens(fresh - written, written, cached)
        self._input += fresh
        self._cached += cached
        if not parent:
            self._context, self.model = fresh + cached, model

    def _tool_use(self, block: Json, parent: str) -> None:
        call_id, name = identifier(block.get("id")), string(block.get("name"))
        arguments = mapping(block.get("input"))
        if name not in _TODO_TOOLS or len(self._todo_calls) >= _MOST_REMEMBERED:
            self._start_call(self._describe_call(call_id, name, arguments, parent))
            return
        subject = one_line(string(arguments.get("subject")))
        self._todo_calls[call_id] = subject if name == "TaskCreate" else ""
        if name == "TodoWrite":
            self._list_todos(arguments.get("todos"), parent)
            return
        task_id = string(arguments.get("taskId"))
        if task := self._tasks.get(task_id):
            task["text"] = subject or task["text"]
            task["status"] = identifier(arguments.get("status")) or task["status"]
            if task["status"] == "deleted":
                del self._tasks[task_id]
            self._list_todos(list(self._tasks.values()), parent)

    def _user(self, event: Json) -> bool:
        for block in mappings(mapping(event.get("message")).get("content")):
            if block.get("type") != "tool_result":
                continue
            call_id = identifier(block.get("tool_use_id"))
            output = content_text(block.get("content"))
            if call_id in self._todo_calls:
                self._todo_result(self._todo_calls.pop(call_id), output)
            elif block.get("is_error"):
                output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
                self._end_in_error(call_id, event, output)
            else:
                self._end_call(call_id, "ok", output)
        return True

    def _todo_result(self, subject: str, output: str) -> None:
        created = re.search(r"#(\w{1,40})", output)
        if subject and created and len(self._tasks) < _MOST_REMEMBERED:
            self._tasks[created[1]] = {"text": subject, "status": "pending"}
            self._list_todos(list(self._tasks.values()))

    def _end_in_error(self, call_id: str, event: Json, output: str) -> None:
        status = self._error_status(call_id, event, output)
        if status == "failed" and call_id in self._calls:
            self._failed[call_id] = self._calls[call_id]
            if len(self._failed) > _MOST_REMEMBERED:
                del self._failed[next(iter(self._failed))]
        self._end_call(call_id, status, output)

    def _report_denials(self, denials: list[Json]) -> None:
        """Reports again, as denied, each different call that had seemed only to fail."""
        refused = {}
        for denial in denials:
            call = self._failed.pop(identifier(denial.get("tool_use_id")), None)
            if call and call.kind != "question":
                refused[call.name, call.summary] = replace(call, status="denied")
        self._entries += refused.values()

    def _error_status(self, call_id: str, event: Json, output: str) -> ToolStatus:
        notes = mappings(event.get("tool_result_meta"))
        note = next((note for note in notes if note.get("id") == call_id), {})
        if note.get("call_ended") == "stopped_during_run":
            return "interrupted"
        rejected = mapping(note.get("permission_decision")).get("decision") == "reject"
        if rejected or call_id in self._denied or _REFUSAL.match(output):
            return "denied"
        return "failed"

    def _system(self, event: Json) -> None:
        match event.get("subtype"):
            case "init":  # It comes again if a background task starts another turn.
                self.has_result = False
                self._name_session(event.get("session_id"))
                self._root = string(event.get("cwd")) or self._root
            case "api_retry":
                status = count(event.get("error_status"))
                reason = string(event.get("error")).replace("_", " ") or "request failed"
                if status == 529:  # Some versions label it as a rate limit.
                    reason = "overloaded"
                if status:
                    reason += f" ({status})"
                self._note_retry(
                    reason,
                    count(event.get("attempt")),
                    count(event.get("max_retries")),
                    number(event.get("retry_delay_ms")) / 1000,
                    status,
                )
            case "permission_denied":
                self._denied.add(identifier(event.get("tool_use_id")))
                self._denied.intersection_update(self._calls)
            case "compact_boundary":
                self._notice("The context was full, and has been compacted.")

    def _result(self, event: Json) -> None:
        """Reads a result. There can be several, with cumulative figures: the last one counts."""
        self.retry, self.has_result = None, True
        self._report_denials(mappings(event.get("permission_denials")))
        if "total_cost_usd" in event:
            self._cost, self._since_result = float(number(event["total_cost_usd"])), {}
        # Unlike `usage`, the figures for each model include subagents.
        usage = mapping(event.get("usage"))
        if models := mappings(list(mapping(event.get("modelUsage")).values())):
            fresh, written, self._cached, self._output = (
                sum(count(model.get(f"{key}Tokens")) for model in models)
                for key in ("input", "cacheCreationInput", "cacheReadInput", "output")
            )
            self._input = fresh + written
            own_tokens = sum(_input_tokens(usage)) + count(usage.get("output_tokens"))
            self._tokens_of_others = self.usage.tokens - own_tokens
        elif usage:
            self._input, self._cached = _input_tokens(usage)
            self._output = count(usage.get("output_tokens"))
        text, subtype = string(event.get("result")), string(event.get("subtype"))
        if subtype == "error_max_budget_usd":
            self.final, self.failure = "", Failure("budget", one_line(_error_text(event, subtype)))
        elif subtype == "error_max_turns":
            self.final, self.failure = "", Failure("turns", one_line(_error_text(event, subtype)))
        elif event.get("is_error") or subtype.startswith("error"):
            message = text or _error_text(event, subtype)
            status = count(event.get("api_error_status"))
            if not status and failure_kind(message) == "other":
                status = _STATUS_BY_LABEL.get(self._error_label, 0)
            self.final, self.failure = "", classify(message, self._now, status, self._resets_at)
        else:
            self.final, self.failure = tail(text.strip() or self._last_text), None


def _input_tokens(usage: Json) -> tuple[int, int]:
    """The input tokens that were not read from the cache, and those that were."""
    fresh = count(usage.get("input_tokens")) + count(usage.get("cache_creation_input_tokens"))
    return fresh, count(usage.get("cache_read_input_tokens"))


def _error_text(result: Json, subtype: str) -> str:
    if string(result.get("terminal_reason")).startswith("aborted"):
        return "The agent was interrupted."
    errors = result.get("errors")
    if type(errors) is list and (text := " ".join(map(string, errors)).strip()):
        return text
    return subtype.replace("_", " ") or "The agent reported an error."


class Claude(Agent):
    name = program = "claude"
    reports_cost = reports_tokens = True
    usual_model = "claude-sonnet-4-5"
    notes_file = "CLAUDE.md"
    login_hint = "Run `claude` and type /login, or set ANTHROPIC_API_KEY."
    container_login_hint = (
        "Run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set ANTHROPIC_API_KEY: "
        "a container cannot read a login in the macOS Keychain."
    )
    install_hint = "npm install -g @anthropic-ai/claude-code"
    edits_allow = "May edit this repo, run any command, use the web and commit."
    stream_type = ClaudeStream

    @property
    def needs(self) -> Needs:
        moved = os.environ.get("CLAUDE_CONFIG_DIR", "")
        own = moved or ".claude"
        settings = "settings.json CLAUDE.md agents commands hooks plugins rules skills local"
        return Needs(
            variables=("ANTHROPIC_*", "CLAUDE_*", "IS_SANDBOX", "DISABLE_*", "MAX_THINKING_TOKENS"),
            folders=(own,),
            state=within(own, ".credentials.json projects/ todos/"),
            settings=within(own, settings),
            copied=(os.path.join(moved, ".claude.json"),),  # names MCP servers
            in_project=(".claude", ".mcp.json"),
        )

    def check(self, permissions: Permissions) -> None:
        sandboxed = os.environ.get("IS_SANDBOX") == "1"
        if permissions == "all" and os.getuid() == 0 and not sandboxed:
            raise RalphError(
                "Claude Code refuses --permissions all when it runs as root.",
                "Use --permissions edits, run as another user, or set IS_SANDBOX=1 in a container.",
            )

    def interactive(self, session: str, kept: Path | None) -> Launch:
        return Launch(("claude", "--resume", session), unset=("CLAUDECODE",))

    def launch(self, request: Request) -> Launch:
        # A list of tools swallows the bare words after it, so it must not come last.
        grants = {
            "edits": "--allowedTools Bash,WebSearch,WebFetch --permission-mode acceptEdits",
            "all": "--dangerously-skip-permissions",
        }[request.permissions]
        denials = "--disallowedTools ScheduleWakeup"  # After it the agent would idle, or just exit.
        words = f"claude -p --output-format stream-json --verbose {denials} {grants}".split()
        if request.budget_usd > 0:  # It refuses a budget that rounds to nothing.
            words += ["--max-budget-usd", f"{max(request.budget_usd, 0.0001):.4f}"]
        words += request.session_option("--resume")
        return Launch(
            argv=(*words, *request.root_option("--add-dir"), *request.model_option, *request.extra),
            env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},  # or it lingers for them
            unset=("CLAUDECODE",),  # or it takes itself for a nested session
        )
